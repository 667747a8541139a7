/*-------------------------------------------------------------------------
 * plot_text.c
 *		A plot in ASCII.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "feature/periods/plot.h"

#define CELL_WIDTH 6
#define CELL_HEIGHT 2

typedef struct Canvas
{
	int width;
	int height;
	char *cells; /* the bottom line first */
} Canvas;

static char *
cell_at(const Canvas *canvas, int x, int y)
{
	return &canvas->cells[y * canvas->width + x];
}

static void
stroke(const Canvas *canvas, int x, int y, char line)
{
	char *cell = cell_at(canvas, x, y);

	if (*cell == ' ')
		*cell = line;
	else if (*cell != line)
		*cell = '+';
}

static void
draw_box(const Canvas *canvas, const PlotBox *box)
{
	int left = box->left * CELL_WIDTH;
	int right = box->right * CELL_WIDTH;
	int bottom = box->bottom * CELL_HEIGHT;
	int top = box->top * CELL_HEIGHT;

	for (int x = left; x <= right; x++)
	{
		stroke(canvas, x, bottom, '-');
		stroke(canvas, x, top, '-');
	}
	for (int y = bottom; y <= top; y++)
	{
		stroke(canvas, left, y, '|');
		stroke(canvas, right, y, '|');
	}
	for (int i = 0; box->name[i] != '\0'; i++)
		*cell_at(canvas, (left + right) / 2 + i, (bottom + top) / 2) = box->name[i];
}

static void
end_line(StringInfo out)
{
	while (out->len > 0 && out->data[out->len - 1] == ' ')
		out->len--;
	appendStringInfoChar(out, '\n');
}

/* Each label hangs from its edge, on a line of its own. */
static void
label_valid_time(const Plot *plot, int margin, StringInfo out)
{
	for (int place = plot->valid.count - 1; place >= 0; place--)
	{
		appendStringInfo(out, "%*s ", margin, place == 0 ? "valid time" : "");
		for (int i = 0; i < place; i++)
			appendStringInfo(out, "%-*s", CELL_WIDTH, ":");
		appendStringInfo(out, "%s\n", plot->valid.labels[place]);
	}
}

/* Append the plot to "out" as ASCII art, with a legend of its versions. */
void
relata_plot_text(const Plot *plot, StringInfo out)
{
	Canvas canvas = {.width = (plot->valid.count - 1) * CELL_WIDTH + 1,
					 .height = (plot->system.count - 1) * CELL_HEIGHT + 1};
	size_t size = (size_t) canvas.width * canvas.height;
	int margin = (int) strlen("system time");

	canvas.cells = memset(palloc(size), ' ', size);
	for (int i = 0; i < plot->count; i++)
		draw_box(&canvas, &plot->boxes[i]);
	for (int i = 0; i < plot->system.count; i++)
		margin = Max(margin, (int) strlen(plot->system.labels[i]));

	appendStringInfo(out, "%*s\n", margin, "system time");
	for (int y = canvas.height - 1; y >= 0; y--)
	{
		appendStringInfo(out, "%*s ", margin,
						 y % CELL_HEIGHT == 0 ? plot->system.labels[y / CELL_HEIGHT] : "");
		appendBinaryStringInfo(out, cell_at(&canvas, 0, y), canvas.width);
		end_line(out);
	}
	label_valid_time(plot, margin, out);
	for (int i = 0; i < plot->count; i++)
		appendStringInfo(out, "\n%s: %s", plot->boxes[i].name, plot->boxes[i].values);
}
