/*-------------------------------------------------------------------------
 * diff.c
 *		relata.diff(): what differs between two times, on either axis.
 *
 * A version that is there at both times cannot differ, so each side reads only those
 * that are not, which an index can find.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/catalog/privileges.h"
#include "core/catalog/read_context.h"
#include "core/common/sql_text.h"
#include "core/store/key_object.h"
#include "feature/periods/subject.h"

typedef struct Diff
{
	Subject subject;
	bool valid_axis;
	bool with_ended;
	const char *chosen; /* " AND" and a condition on t that the key gives, or empty */
} Diff;

#define ARG_KEY 5

/* Are the two sides matched by the table's key, and not by row id? */
static bool
pairs_by_key(const Diff *diff)
{
	return diff->valid_axis && diff->subject.key != NULL;
}

/*
 * A key names each row of which some version has had it, so a change of key is an update.  Versions
 * after the reader's system time do not count, unless the diff reaches them: it ends at "last".
 */
static char *
rows_with_key(const Diff *diff, Jsonb *key, TimestampTz last)
{
	const Subject *subject = &diff->subject;
	const char *versions = psprintf("%s t WHERE relata.all_versions(t.*) AND %s", subject->name,
									relata_key_condition(subject->relid, key));
	StringInfo columns = makeStringInfo();
	TimestampTz known;

	if (relata_read_context_time(RELATA_SYSTEM_AXIS, &known))
		versions = psprintf("%s AND %s" SQL_LE "%s", versions, subject->own[RELATA_SYSTEM_FROM],
							relata_time_literal(diff->valid_axis ? known : Max(known, last)));
	if (!pairs_by_key(diff))
		return psprintf(" AND %1$s" SQL_EQ "ANY (ARRAY(SELECT DISTINCT %1$s FROM %2$s))",
						subject->own[RELATA_ROW_ID], versions);
	foreach_ptr(const FormData_pg_attribute, column, subject->columns)
		if (relata_subject_in_key(subject, column))
			appendStringInfo(columns, "%s%s", columns->len > 0 ? ", " : "",
							 relata_subject_value(subject, column));
	return psprintf(" AND EXISTS (SELECT FROM (SELECT %s FROM %s) k WHERE %s)", columns->data,
					versions, relata_subject_same_key(subject, "k", "t"));
}

/* Leave out the user's columns that the caller may not read.  Those of the key are needed. */
static void
keep_readable_columns(Subject *subject)
{
	List *readable = NIL;

	foreach_ptr(FormData_pg_attribute, column, subject->columns)
		if (relata_subject_own(subject, column) != RELATA_COLUMN_COUNT ||
			relata_subject_in_key(subject, column) ||
			relata_may_read_column(subject->relid, column->attnum, GetUserId()))
			readable = lappend(readable, column);
	subject->columns = readable;
}

/* The versions that are there at one time and not at the other. */
static char *
only_at(const Diff *diff, TimestampTz time, TimestampTz other)
{
	const char *const *own = diff->subject.own;
	const char *from = own[diff->valid_axis ? RELATA_VALID_FROM : RELATA_SYSTEM_FROM];
	const char *to = own[diff->valid_axis ? RELATA_VALID_TO : RELATA_SYSTEM_TO];
	const char *absent = psprintf("%s%s%s%s", time < other ? to : from,
								  time < other ? SQL_LE : SQL_GT, relata_time_literal(other),
								  diff->chosen);
	StringInfo select = makeStringInfo();
	char *sql;

	appendStringInfo(select,
					 "SELECT %s AS _relata_id, relata.is_live(t.*) AS " RELATA_WAS_LIVE_NAME,
					 own[RELATA_ROW_ID]);
	foreach_ptr(const FormData_pg_attribute, column, diff->subject.columns)
		appendStringInfo(select, ", %s", relata_subject_value(&diff->subject, column));
	sql =
		psprintf("%s FROM %s t WHERE relata.%s(t.*, %s) AND %s%s", select->data, diff->subject.name,
				 diff->valid_axis ? "as_of" : "as_of_system", relata_time_literal(time), absent,
				 diff->valid_axis ? "" : " AND relata.is_live(t.*)");
	if (diff->valid_axis || !diff->with_ended)
		return sql;
	return psprintf("%s UNION ALL %s FROM %s AND %s", sql, select->data,
					relata_subject_deleted(&diff->subject, time, time), absent);
}

/* Of the row "side", or NULL if there is none. */
static char *
as_json(const Diff *diff, const char *side, bool key_only)
{
	StringInfo list = makeStringInfo();

	foreach_ptr(const FormData_pg_attribute, column, diff->subject.columns)
		if (!key_only || relata_subject_in_key(&diff->subject, column))
			appendStringInfo(list, "%s%s.%s", list->len > 0 ? ", " : "", side,
							 relata_subject_column(column));
	if (list->len == 0)
		return "NULL::pg_catalog.jsonb";
	return psprintf("(SELECT relata_internal.as_json(x.*) FROM (SELECT %s) x"
					" WHERE %s._relata_id IS NOT NULL)",
					list->data, side);
}

/*
 * Stored bytes are compared, as any type has those.  Across valid time the periods always differ.
 */
static char *
changed_columns(const Diff *diff)
{
	StringInfo list = makeStringInfo();
	ListCell *cell;

	foreach(cell, diff->subject.columns)
	{
		Form_pg_attribute attr = lfirst(cell);

		if (!diff->valid_axis ||
			!relata_subject_in_period(&diff->subject, attr))
			appendStringInfo(list,
							 ", CASE WHEN pg_catalog.record_image_ne(ROW(b.%1$s), ROW(a.%1$s)) "
							 "THEN %2$s END",
							 relata_subject_column(attr),
							 quote_literal_cstr(NameStr(attr->attname)));
	}
	return psprintf("pg_catalog.array_remove(ARRAY[NULL::pg_catalog.text%s], NULL)", list->data);
}

static char *
diff_sql(const Diff *diff, TimestampTz from, TimestampTz to)
{
	const char *same_row = "b._relata_id" SQL_EQ "a._relata_id";
	const char *was_ended = diff->valid_axis ? "false" :
											   "b." RELATA_WAS_LIVE_NAME
											   " AND NOT a." RELATA_WAS_LIVE_NAME;

	if (pairs_by_key(diff))
		same_row = relata_subject_same_key(&diff->subject, "b", "a");
	return psprintf("SELECT coalesce(a._relata_id, b._relata_id), coalesce(%s, %s),"
					" CASE WHEN b._relata_id IS NULL THEN 'insert' WHEN a._relata_id IS NULL OR %s "
					"THEN "
					"'delete' ELSE 'update' END,"
					" CASE WHEN a._relata_id IS NOT NULL AND b._relata_id IS NOT NULL THEN %s END, "
					"%s, %s"
					" FROM (%s) b FULL JOIN (%s) a ON %s"
					" WHERE a._relata_id IS NULL OR b._relata_id IS NULL OR %s OR %s" SQL_NE "'{}' "
					"ORDER"
					" BY "
					"1",
					as_json(diff, "a", true), as_json(diff, "b", true), was_ended,
					changed_columns(diff), as_json(diff, "b", false), as_json(diff, "a", false),
					only_at(diff, from, to), only_at(diff, to, from), same_row, was_ended,
					changed_columns(diff));
}

PG_FUNCTION_INFO_V1(relata_diff);
/* SQL function relata.diff(): the rows that differ between two times. */
Datum
relata_diff(PG_FUNCTION_ARGS)
{
	const char *axis;
	Diff diff;

	for (int i = 0; i < ARG_KEY; i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("arguments of relata.diff() must not be NULL"),
					 errhint("For the present, give now() or relata.stable_time().")));
	axis = text_to_cstring(PG_GETARG_TEXT_PP(3));
	diff = (Diff){relata_subject(PG_GETARG_OID(0), AccessShareLock), strcmp(axis, "valid") == 0,
				  PG_GETARG_BOOL(4), ""};
	if (!diff.valid_axis && strcmp(axis, "system") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid axis \"%s\"", axis),
				 errhint("The axes are \"system\" and \"valid\".")));
	keep_readable_columns(&diff.subject);
	if (!PG_ARGISNULL(ARG_KEY))
		diff.chosen = rows_with_key(&diff, PG_GETARG_JSONB_P(ARG_KEY),
									Max(PG_GETARG_TIMESTAMPTZ(1), PG_GETARG_TIMESTAMPTZ(2)));
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();

	/* Not read-only: the query needs a snapshot of its own to wait for a time to settle. */
	relata_sql_return(fcinfo, diff_sql(&diff, PG_GETARG_TIMESTAMPTZ(1), PG_GETARG_TIMESTAMPTZ(2)),
					  false);
	SPI_finish();
	return (Datum) 0;
}
