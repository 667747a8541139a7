/*-------------------------------------------------------------------------
 * revert.c
 *		relata.revert(): undo chosen commits, as new versions.
 *
 * Commits are undone from the newest to the oldest, each in a subtransaction that either undoes all
 * of it or is rolled back, locks included.  A dry run does the same and rolls everything back, so
 * that it meets the same triggers and constraints.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/common/own_sql.h"
#include "core/provenance/settings.h"
#include "core/value/json_value.h"
#include "core/value/text_settings.h"
#include "feature/undo/revert.h"

/* An error lists no more. */
#define CONFLICTS_SHOWN 10

enum
{
	OUT_TABLE_NAME,
	OUT_KEY,
	OUT_ACTION,
	OUT_CONFLICT,
	OUT_COLUMNS,
	OUT_ROW_ID,
	OUT_SYSTEM_TIME,
	OUT_REVERTED,
	OUT_COUNT
};

typedef struct Revert
{
	ReturnSetInfo *result;
	Datum *stamps; /* the newest first */
	int count;
	bool goes_on; /* after a commit with a conflict */
	List *kept_tables;
	List *kept_columns;
	Undo *undo; /* the commit at hand */
} Revert;

static const char *const action_names[] = {
	[UNDO_RETRACT_ENDED] = "correct",
	[UNDO_RETRACT] = "delete",
	[UNDO_DELETE] = "delete",
	[UNDO_UPDATE] = "update",
	[UNDO_END_AGAIN] = "correct",
	[UNDO_RETURN] = "insert",
	[UNDO_NOTHING] = NULL,
};

/* The key that the row has before the revert, or last had.  NULL if the table has none. */
static Jsonb *
key_of(const UndoTable *table, const UndoRow *row)
{
	const Subject *subject = &table->subject;
	JsonbValue key = relata_json_object(table->ncolumns);

	if (subject->key == NULL)
		return NULL;
	for (int i = 0; i < table->ncolumns; i++)
	{
		const UndoColumn *column = &table->columns[i];
		const char *name = NameStr(column->attr->attname);

		if (relata_subject_in_key(subject, column->attr) ||
			(subject->key->timeline &&
			 strcmp(name, relata_table_start_column(relata_table(subject->relid))) == 0))
			relata_json_put(&key, name,
							row->now[i].isnull ?
								RELATA_JSON_NULL :
								relata_json_value(row->now[i].value, column->type));
	}
	return JsonbValueToJsonb(&key);
}

static Datum
updated_columns(const UndoTable *table, const UndoRow *row)
{
	Datum *names = palloc_array(Datum, table->ncolumns);
	int count = 0;

	for (int i = 0; i < table->ncolumns; i++)
		if (row->states[i] == COLUMN_IS_SET)
			names[count++] = CStringGetTextDatum(NameStr(table->columns[i].attr->attname));
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static Datum
text_or_none(const char *text)
{
	return text != NULL ? CStringGetTextDatum(text) : (Datum) 0;
}

/* "change" is NULL for a conflict of the whole commit. */
static void
put_row(const Revert *revert, const UndoChange *change, const char *conflict)
{
	Undo *undo = revert->undo;
	Datum values[OUT_COUNT] = {[OUT_CONFLICT] = text_or_none(conflict),
							   [OUT_SYSTEM_TIME] = TimestampTzGetDatum(undo->stamp),
							   [OUT_REVERTED] = BoolGetDatum(undo->nconflicts == 0)};
	bool nulls[OUT_COUNT] = {0};

	if (change != NULL)
	{
		const UndoTable *table = list_nth(undo->tables, change->table);
		UndoRow row = relata_undo_row(undo, change);

		values[OUT_TABLE_NAME] = ObjectIdGetDatum(table->subject.relid);
		values[OUT_KEY] = PointerGetDatum(key_of(table, &row));
		values[OUT_ACTION] = text_or_none(action_names[change->action]);
		values[OUT_ROW_ID] = Int64GetDatum(change->row_id);
		if (change->action == UNDO_UPDATE)
			values[OUT_COLUMNS] = updated_columns(table, &row);
	}
	for (int i = 0; i <= OUT_ROW_ID; i++)
		nulls[i] = values[i] == (Datum) 0;
	tuplestore_putvalues(revert->result->setResult, revert->result->setDesc, values, nulls);
}

static void
put_rows(const Revert *revert)
{
	Undo *undo = revert->undo;
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata undo row",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int level = relata_text_settings_pin();

	foreach_ptr(const char, conflict, undo->general_conflicts)
		put_row(revert, NULL, conflict);
	for (int64 i = 0; i < undo->count; i++, MemoryContextReset(scratch))
	{
		UndoChange change = relata_undo_change(undo, i);

		if (change.action != UNDO_NOTHING || change.conflict != 0)
			put_row(revert, &change, relata_undo_conflict_of(undo, &change));
	}
	AtEOXact_GUC(true, level);
	MemoryContextSwitchTo(caller);
}

/* Errors reach the server's log, so this one names rows by their ids. */
static void
raise_conflicts(Undo *undo)
{
	StringInfo detail = makeStringInfo();
	int shown = list_length(undo->general_conflicts);

	foreach_ptr(const char, conflict, undo->general_conflicts)
		appendStringInfo(detail, "\nIn the commit as a whole: %s.", conflict);
	for (int64 i = 0; i < undo->count && shown < CONFLICTS_SHOWN; i++)
	{
		UndoChange change = relata_undo_change(undo, i);
		const UndoTable *table = list_nth(undo->tables, change.table);

		if (change.conflict == 0)
			continue;
		appendStringInfo(detail, "\nIn row %lld of table \"%s\": %s.", (long long) change.row_id,
						 get_rel_name(table->subject.relid),
						 relata_undo_conflict_of(undo, &change));
		shown++;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
			 errmsg("could not revert the commit of %s, because of a conflict",
					timestamptz_to_str(undo->stamp)),
			 errdetail_internal("%s", detail->data + 1),
			 errhint("dry_run => true lists every conflict with its key, and on_conflict => 'skip' "
					 "passes over such commits. keep_columns and keep_tables name what is to be "
					 "left as it is, such as a timestamp or a total.")));
}

static void
revert_commit(void *argument)
{
	Revert *revert = argument;
	Undo *undo = revert->undo;
	bool done;

	SPI_connect();
	MemoryContextSwitchTo(undo->context);
	PushActiveSnapshot(GetTransactionSnapshot());
	relata_undo_open_tables(undo);
	for (int i = 0; i < list_length(undo->tables); i++)
		relata_undo_read_rows(undo, i);
	done = relata_undo_attempt(undo, revert->goes_on);
	if (revert->goes_on || done)
		put_rows(revert);
	if (!done)
		raise_conflicts(undo);
	PopActiveSnapshot();
	SPI_finish();
}

static void
revert_commits(void *argument)
{
	Revert *revert = argument;
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata undo",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int i = 0; i < revert->count; i++, MemoryContextReset(context))
	{
		ErrorData *error;

		if (i > 0 && revert->stamps[i] == revert->stamps[i - 1])
			continue;
		revert->undo = relata_undo_create(DatumGetTimestampTz(revert->stamps[i]),
										  revert->kept_tables, revert->kept_columns);
		error = relata_try(RELATA_TRY_AND_KEEP, revert_commit, revert);
		if (error != NULL && !(revert->goes_on && revert->undo->nconflicts > 0 &&
							   error->sqlerrcode == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION))
			ReThrowError(error);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static Datum *
elements(FunctionCallInfo fcinfo, int argument, int *count)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(argument);
	Datum *values;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &values, NULL,
					  count);
	return values;
}

static int
compare_stamps(const void *a, const void *b)
{
	return timestamptz_cmp_internal(DatumGetTimestampTz(*(const Datum *) b),
									DatumGetTimestampTz(*(const Datum *) a));
}

/* A misspelt name would have the column reverted. */
static char *
kept_column(Name name)
{
	foreach_oid(relid, relata_stored_table_relids())
		if (get_attnum(relid, NameStr(*name)) > 0)
			return NameStr(*name);
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_COLUMN),
			 errmsg("no relata table has a column \"%s\" to keep", NameStr(*name))));
}

static Revert
read_arguments(FunctionCallInfo fcinfo)
{
	Revert revert = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	const char *on_conflict;
	const Datum *values;
	int count;

	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("arguments of relata.revert() must not be NULL")));
	on_conflict = text_to_cstring(PG_GETARG_TEXT_PP(2));
	if (strcmp(on_conflict, "error") != 0 && strcmp(on_conflict, "skip") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid value for on_conflict: \"%s\"", on_conflict),
				 errhint("It is 'error' or 'skip'.")));
	revert.goes_on = PG_GETARG_BOOL(1) || strcmp(on_conflict, "skip") == 0;
	revert.stamps = elements(fcinfo, 0, &revert.count);
	qsort(revert.stamps, revert.count, sizeof(Datum), compare_stamps);
	values = elements(fcinfo, 3, &count);
	for (int i = 0; i < count; i++)
		revert.kept_columns = lappend(revert.kept_columns, kept_column(DatumGetName(values[i])));
	values = elements(fcinfo, 4, &count);
	for (int i = 0; i < count; i++)
		revert.kept_tables = lappend_oid(revert.kept_tables,
										 relata_table_required(DatumGetObjectId(values[i]))->root);
	return revert;
}

PG_FUNCTION_INFO_V1(relata_revert);
/* SQL function relata.revert(): undo commits in every table, column by column. */
Datum
relata_revert(PG_FUNCTION_ARGS)
{
	Revert revert = read_arguments(fcinfo);
	int method_level;
	ErrorData *error = NULL;

	PreventCommandIfReadOnly("relata.revert()");
	InitMaterializedSRF(fcinfo, 0);
	method_level = NewGUCNestLevel();
	if (relata_settings.method[0] == '\0')
		relata_set_config("relata.method", "revert", GUC_ACTION_SAVE);
	if (PG_GETARG_BOOL(1))
		error = relata_try(RELATA_TRY_AND_UNDO, revert_commits, &revert);
	else
		revert_commits(&revert);
	if (error != NULL)
		ReThrowError(error);
	AtEOXact_GUC(true, method_level);
	return (Datum) 0;
}
