/*-------------------------------------------------------------------------
 * plot.c
 *		relata.plot(): read one key's versions, and lay them out on the two axes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/common/sql_text.h"
#include "core/store/key_object.h"
#include "feature/periods/plot.h"
#include "feature/periods/subject.h"

#define MAX_BOXES 200
#define MAX_VALUE_LENGTH 40

/* The columns of our query, from 1. */
enum
{
	COLUMN_VALID = 1,
	COLUMN_SYSTEM = 3,
	COLUMN_LIVE = 5,
	COLUMN_VALUES
};

/* Those that the key does not fix. */
static List *
value_columns(const Subject *subject, Jsonb *key)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, subject->columns)
	{
		const char *name = NameStr(((Form_pg_attribute) lfirst(cell))->attname);

		if (!relata_subject_in_period(subject, lfirst(cell)) &&
			getKeyJsonValueFromContainer(&key->root, name, (int) strlen(name), NULL) == NULL)
			names = lappend(names, pstrdup(quote_identifier(name)));
	}
	return names;
}

/* With no "until", the plot ends at relata.system_time, when later versions had yet to end any. */
static void
read_versions(const Subject *subject, const char *condition, const List *columns, TimestampTz since,
			  TimestampTz until)
{
	StringInfo select = makeStringInfo();
	TimestampTz seen_from = DT_NOEND;
	const char *const *own = subject->own;
	const char *drawn = psprintf("%s AND %s" SQL_LT "%s", condition, own[RELATA_SYSTEM_FROM],
								 own[RELATA_SYSTEM_TO]);

	if (until == DT_NOEND && relata_read_context_time(RELATA_SYSTEM_AXIS, &seen_from) &&
		seen_from < END_TIMESTAMP - 1)
		until = seen_from + (seen_from != DT_NOBEGIN);
	appendStringInfo(select,
					 "SELECT %1$s, %2$s, %3$s,"
					 " CASE WHEN %4$s" SQL_GT "%5$s THEN 'infinity' ELSE %4$s END, "
					 "relata.is_live(t.*)",
					 own[RELATA_VALID_FROM], own[RELATA_VALID_TO], own[RELATA_SYSTEM_FROM],
					 own[RELATA_SYSTEM_TO], relata_time_literal(seen_from));
	foreach_ptr(char, column, columns)
		appendStringInfo(select,
						 ", pg_catalog.left(coalesce(relata_internal.as_json(t.%s), "
						 "'null')::pg_catalog.text, %d)",
						 column, MAX_VALUE_LENGTH + 1);
	relata_sql_run(psprintf("%1$s FROM %2$s t WHERE relata.system_between(t.*, %3$s, %4$s) AND "
							"relata.is_live(t.*) AND %6$s"
							" UNION ALL %1$s FROM %5$s AND %8$s" SQL_LT "%4$s AND %3$s" SQL_LT "%4$"
							"s "
							"AND"
							" %"
							"6$s"
							" ORDER BY 3, 1 LIMIT %7$d",
							select->data, subject->name, relata_time_literal(since),
							relata_time_literal(until),
							relata_subject_deleted(subject, since, until), drawn, MAX_BOXES + 1,
							own[RELATA_SYSTEM_FROM]),
				   &(SPIExecuteOptions){.read_only = false});
	if (SPI_processed > MAX_BOXES)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot plot more than %d versions", MAX_BOXES),
				 errhint("Choose a stretch of system time with since and until.")));
}

static char *
time_label(TimestampTz time)
{
	char *label = pstrdup(time == RELATA_PROVISIONAL ? "uncommitted" : timestamptz_to_str(time));
	char *midnight = strstr(label, " 00:00:00");

	if (midnight != NULL && strchr(midnight, '.') == NULL && strstr(midnight, "BC") == NULL)
		*midnight = '\0';
	return label;
}

static int
compare_times(const void *a, const void *b)
{
	return timestamp_cmp_internal(*(const TimestampTz *) a, *(const TimestampTz *) b);
}

/* Also gives each box its start and then its end in edges[], as places on the axis. */
static PlotAxis
lay_out_axis(int count, int column, int *edges)
{
	size_t nedges = 2 * (size_t) count;
	TimestampTz *times = palloc_array(TimestampTz, nedges);
	PlotAxis axis = {0, palloc(sizeof(char *) * nedges)};

	for (int i = 0; i < 2 * count; i++)
		times[i] = DatumGetTimestampTz(relata_result(i / 2, column + i % 2));
	qsort(times, nedges, sizeof(TimestampTz), compare_times);
	axis.count = (int) qunique(times, nedges, sizeof(TimestampTz), compare_times);
	for (int place = 0; place < axis.count; place++)
	{
		axis.labels[place] = time_label(times[place]);
		for (int i = 0; i < 2 * count; i++)
			if (DatumGetTimestampTz(relata_result(i / 2, column + i % 2)) == times[place])
				edges[i] = place;
	}
	return axis;
}

static char *
cell_text(int row, int column)
{
	char *value = TextDatumGetCString(relata_result(row, column));

	if (pg_mbstrlen(value) <= MAX_VALUE_LENGTH)
		return value;
	return psprintf("%.*s...", pg_mbcharcliplen(value, (int) strlen(value), MAX_VALUE_LENGTH),
					value);
}

/* The legend has the columns that tell versions apart or, if none does, all. */
static void
describe_boxes(Plot *plot, const List *columns)
{
	Bitmapset *varying = NULL;

	for (int c = 0; c < list_length(columns); c++)
		for (int i = 1; i < plot->count && !bms_is_member(c, varying); i++)
			if (strcmp(cell_text(0, COLUMN_VALUES + c), cell_text(i, COLUMN_VALUES + c)) != 0)
				varying = bms_add_member(varying, c);
	for (int i = 0; i < plot->count; i++)
	{
		PlotBox *box = &plot->boxes[i];
		StringInfo values = makeStringInfo();

		for (int c = 0; c < list_length(columns); c++)
			if (varying == NULL || bms_is_member(c, varying))
				appendStringInfo(values, "%s%s=%s", values->len > 0 ? ", " : "",
								 (char *) list_nth(columns, c), cell_text(i, COLUMN_VALUES + c));
		box->deleted = !DatumGetBool(relata_result(i, COLUMN_LIVE));
		box->values = psprintf("%s%s", values->data, box->deleted ? " (deleted)" : "");
		if (i < 26)
			box->name[0] = (char) ('A' + i);
		else
			snprintf(box->name, sizeof(box->name), "%c%c", 'A' + i / 26 - 1, 'A' + i % 26);
	}
}

static void
refuse_overlaps(const Plot *plot)
{
	for (const PlotBox *a = plot->boxes; a < plot->boxes + plot->count; a++)
		for (const PlotBox *b = plot->boxes; b < a; b++)
			if (a->left < b->right && b->left < a->right && a->bottom < b->top &&
				b->bottom < a->top)
				ereport(ERROR,
						(errcode(ERRCODE_CARDINALITY_VIOLATION),
						 errmsg("key matches more than one row at a time"),
						 errhint("Add columns to the key, or give a _row_id.")));
}

static Plot
lay_out(const List *columns)
{
	Plot plot = {.count = (int) SPI_processed, .boxes = palloc0_array(PlotBox, SPI_processed)};
	int across[MAX_BOXES][2] = {0};
	int up[MAX_BOXES][2] = {0};

	plot.valid = lay_out_axis(plot.count, COLUMN_VALID, (int *) across);
	plot.system = lay_out_axis(plot.count, COLUMN_SYSTEM, (int *) up);
	for (int i = 0; i < plot.count; i++)
		plot.boxes[i] = (PlotBox){.left = across[i][0],
								  .right = across[i][1],
								  .bottom = up[i][0],
								  .top = up[i][1]};
	refuse_overlaps(&plot);
	describe_boxes(&plot, columns);
	return plot;
}

PG_FUNCTION_INFO_V1(relata_plot);
/* SQL function relata.plot(): draw the versions of a key on the two axes, as text or SVG. */
Datum
relata_plot(PG_FUNCTION_ARGS)
{
	Subject subject = relata_subject(PG_GETARG_OID(0), AccessShareLock);
	const char *condition = relata_key_condition(subject.relid, PG_GETARG_JSONB_P(1));
	List *columns = value_columns(&subject, PG_GETARG_JSONB_P(1));
	const char *format = text_to_cstring(PG_GETARG_TEXT_PP(2));
	bool svg = strcmp(format, "svg") == 0;
	StringInfo out = makeStringInfo();

	if (!svg && strcmp(format, "text") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid format \"%s\"", format),
				 errhint("The formats are \"text\" and \"svg\".")));
	SPI_connect();
	read_versions(&subject, condition, columns, PG_GETARG_TIMESTAMPTZ(3), PG_GETARG_TIMESTAMPTZ(4));
	if (SPI_processed > 0)
	{
		Plot plot = lay_out(columns);

		(svg ? relata_plot_svg : relata_plot_text)(&plot, out);
	}
	SPI_finish();
	if (out->len == 0)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(out->data));
}
