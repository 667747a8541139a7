/*-------------------------------------------------------------------------
 * plot_svg.c
 *		A plot as an SVG document.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/xml.h"

#include "feature/periods/plot.h"

#define CELL_WIDTH 110
#define CELL_HEIGHT 48
#define LINE_HEIGHT 18
#define CHARACTER_WIDTH 8
#define PADDING 12
#define TOP (PADDING + 2 * LINE_HEIGHT)

typedef struct Drawing
{
	const Plot *plot;
	StringInfo out;
	int left;
	int bottom;
} Drawing;

/* XML cannot hold control characters at all, and the name of a column may. */
static char *
escaped(const char *text)
{
	char *safe = escape_xml(text);

	for (char *c = safe; *c != '\0'; c++)
		if ((unsigned char) *c < ' ')
			*c = '?';
	return safe;
}

static int
text_width(const char *text)
{
	return pg_mbstrlen(text) * CHARACTER_WIDTH;
}

static void
put_text(const Drawing *drawing, int x, int y, const char *anchor, const char *text)
{
	appendStringInfo(drawing->out, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y,
					 anchor, escaped(text));
}

static char *
caption(const PlotBox *box)
{
	return psprintf("%s: %s", box->name, box->values);
}

static void
draw_box(const Drawing *drawing, const PlotBox *box)
{
	int x = drawing->left + box->left * CELL_WIDTH;
	int y = drawing->bottom - box->top * CELL_HEIGHT;
	int width = (box->right - box->left) * CELL_WIDTH;
	int height = (box->top - box->bottom) * CELL_HEIGHT;

	appendStringInfo(drawing->out,
					 "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\" "
					 "stroke=\"#345\"><title>%s</title></rect>\n",
					 x, y, width, height, box->deleted ? "#e4e4e4" : "#cfe3f5",
					 escaped(caption(box)));
	put_text(drawing, x + width / 2, y + height / 2 + 4, "middle",
			 text_width(caption(box)) < width ? caption(box) : box->name);
}

/* The labels of valid time take turns on three lines, since one can be nearly three cells wide. */
static void
label_axes(const Drawing *drawing)
{
	const Plot *plot = drawing->plot;

	put_text(drawing, drawing->left - PADDING, TOP - LINE_HEIGHT, "end", "system time");
	for (int i = 0; i < plot->system.count; i++)
		put_text(drawing, drawing->left - PADDING, drawing->bottom - i * CELL_HEIGHT + 4, "end",
				 plot->system.labels[i]);
	put_text(drawing, drawing->left - PADDING, drawing->bottom + 3 * LINE_HEIGHT, "end",
			 "valid time");
	for (int i = 0; i < plot->valid.count; i++)
	{
		int x = drawing->left + i * CELL_WIDTH;
		int y = drawing->bottom + (1 + i % 3) * LINE_HEIGHT;

		appendStringInfo(drawing->out, "<path d=\"M%d %dV%d\" stroke=\"#aaa\"/>\n", x,
						 drawing->bottom, y);
		put_text(drawing, x + 3, y, "start", plot->valid.labels[i]);
	}
}

/* Append the plot to "out" as an SVG document, with a legend of its versions. */
void
relata_plot_svg(const Plot *plot, StringInfo out)
{
	Drawing drawing = {plot, out, text_width("system time"),
					   TOP + (plot->system.count - 1) * CELL_HEIGHT};
	int legend = drawing.bottom + 5 * LINE_HEIGHT;
	int width = 0;

	for (int i = 0; i < plot->system.count; i++)
		drawing.left = Max(drawing.left, text_width(plot->system.labels[i]));
	drawing.left += 2 * PADDING;
	for (int i = 0; i < plot->valid.count; i++)
		width = Max(width, drawing.left + i * CELL_WIDTH + text_width(plot->valid.labels[i]));
	for (int i = 0; i < plot->count; i++)
		width = Max(width, PADDING + text_width(caption(&plot->boxes[i])));

	appendStringInfo(out,
					 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
					 "font-family=\"monospace\" font-size=\"13\">\n",
					 width + PADDING, legend + plot->count * LINE_HEIGHT);
	appendStringInfoString(out, "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n");
	label_axes(&drawing);
	for (int i = 0; i < plot->count; i++)
	{
		draw_box(&drawing, &plot->boxes[i]);
		put_text(&drawing, PADDING, legend + i * LINE_HEIGHT, "start", caption(&plot->boxes[i]));
	}
	appendStringInfoString(out, "</svg>");
}
