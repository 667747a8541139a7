/*-------------------------------------------------------------------------
 * write_times.c
 *		Recognize the columns, such as updated_at, that a trigger sets to the time of each write.
 *
 * No revert can put such a column back, and a later change to it is nobody's choice.  So it is no
 * conflict.  Any other column that a trigger sets is one, since its value may depend on the writes
 * that are undone.
 *
 * Only a trial tells what a trigger does.  A row is given an old time behind the triggers' back,
 * the caller updates it, and both are rolled back.  That tells updated_at from a created_at that a
 * trigger preserves, even in a row of this very transaction.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/catalog/privileges.h"
#include "core/common/sql_text.h"
#include "feature/undo/revert.h"

#define DAYS_AGO 1000

typedef struct Trial
{
	const UndoTable *table;
	const UndoColumn *column;
	Oid leaf;
	ItemPointerData tid;
	bool changes_row; /* some triggers pass over an update that does not, others one that does */
	WriteTime verdict;
} Trial;

static bool
has_times(const UndoColumn *column)
{
	return column->type == TIMESTAMPTZOID || column->type == TIMESTAMPOID ||
		   column->type == DATEOID;
}

/* Is this a time during the transaction?  It may be rounded, or be that of any zone. */
bool
relata_undo_is_present(const UndoColumn *column, NullableDatum datum)
{
	int64 slack = column->type == TIMESTAMPTZOID ? USECS_PER_SEC : 2 * USECS_PER_DAY;
	int64 first = GetCurrentTransactionStartTimestamp() - slack;
	int64 last = GetCurrentTimestamp() + slack;

	if (datum.isnull || !has_times(column))
		return false;
	if (column->type == DATEOID)
		return DatumGetDateADT(datum.value) >= first / USECS_PER_DAY &&
			   DatumGetDateADT(datum.value) <= last / USECS_PER_DAY;
	return DatumGetTimestamp(datum.value) >= first && DatumGetTimestamp(datum.value) <= last;
}

/* Has the caller the privilege to name this column in an UPDATE? */
bool
relata_undo_may_set(const UndoTable *table, AttrNumber attnum)
{
	return relata_has_table_privileges(table->subject.relid, GetUserId(), ACL_UPDATE) ||
		   pg_attribute_aclcheck(table->subject.relid, attnum, GetUserId(), ACL_UPDATE) ==
			   ACLCHECK_OK;
}

/* Returns where the row is then. */
static ItemPointerData
backdate(Relation leaf, const Trial *trial)
{
	TupleTableSlot *stored = table_slot_create(leaf, NULL);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(leaf), &TTSOpsVirtual);
	int place = get_attnum(trial->leaf, NameStr(trial->column->attr->attname)) - 1;
	int64 day = GetCurrentTransactionStartTimestamp() / USECS_PER_DAY - DAYS_AGO;
	ItemPointerData tid = trial->tid;
	TU_UpdateIndexes indexes;

	if (!table_tuple_fetch_row_version(leaf, &tid, SnapshotSelf, stored))
		elog(ERROR, "could not fetch a locked row of \"%s\"", RelationGetRelationName(leaf));
	ExecCopySlot(row, stored);
	row->tts_isnull[place] = false;
	row->tts_values[place] = trial->column->type == DATEOID ?
								 DateADTGetDatum((DateADT) day) :
								 TimestampGetDatum(day * USECS_PER_DAY);
	CommandCounterIncrement();
	simple_table_tuple_update(leaf, &tid, row, GetActiveSnapshot(), &indexes);
	tid = row->tts_tid;
	ExecDropSingleTupleTableSlot(row);
	ExecDropSingleTupleTableSlot(stored);
	return tid;
}

/* It names all the columns that it may, for the sake of UPDATE OF. */
static char *
assignments(const Trial *trial)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < trial->table->ncolumns; i++)
	{
		const UndoColumn *column = &trial->table->columns[i];

		if (column->in_period || column->attr->attgenerated ||
			column->attr->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ||
			!relata_undo_may_set(trial->table, column->attr->attnum))
			continue;
		appendStringInfo(list, "%1$s%2$s = t.%2$s", list->len > 0 ? ", " : "",
						 relata_subject_column(column->attr));
		if (column == trial->column && trial->changes_row)
			appendStringInfoString(list, " OPERATOR(pg_catalog.-) '1 day'::pg_catalog.interval");
	}
	return list->data;
}

/* Its AFTER triggers are queued for a query that never ends. */
static void
run_trial(void *argument)
{
	Trial *trial = argument;
	Relation leaf = table_open(trial->leaf, RowExclusiveLock);
	ItemPointerData tid = backdate(leaf, trial);
	NullableDatum result;

	table_close(leaf, NoLock);
	SPI_connect();
	AfterTriggerBeginQuery();
	SPI_execute_snapshot(
		SPI_prepare(psprintf("UPDATE %s t SET %s WHERE t.tableoid" SQL_EQ "$1 AND t.ctid" SQL_EQ
							 "$2 RETURNING t.%s",
							 trial->table->subject.name, assignments(trial),
							 relata_subject_column(trial->column->attr)),
					2, (Oid[]){OIDOID, TIDOID}),
		(Datum[]){ObjectIdGetDatum(trial->leaf), PointerGetDatum(&tid)}, NULL, InvalidSnapshot,
		InvalidSnapshot, false, false, 0);
	if (SPI_processed > 0)
	{
		result.value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1,
									 &result.isnull);
		if (relata_undo_is_present(trial->column, result))
			trial->verdict = WRITE_TIME_YES;
	}
	SPI_finish();
}

static bool
has_row_triggers(Oid relid)
{
	Relation leaf = table_open(relid, RowExclusiveLock);
	bool found = leaf->trigdesc != NULL && leaf->trigdesc->trig_update_before_row;

	table_close(leaf, NoLock);
	return found;
}

/*
 * Does a trigger set this column to the time of each write?  The first call that has a live row
 * finds that out on it, and must hold its lock.  Otherwise "leaf" is InvalidOid.
 */
bool
relata_undo_is_write_time(const UndoTable *table, int place, Oid leaf, ItemPointerData tid)
{
	UndoColumn *column = &table->columns[place];
	Trial trial = {table, column, leaf, tid, .verdict = WRITE_TIME_NO};

	if (column->write_time != WRITE_TIME_UNKNOWN || !OidIsValid(leaf) || !has_times(column) ||
		column->in_period || !has_row_triggers(leaf))
		return column->write_time == WRITE_TIME_YES;
	for (int i = 0; i < 2 && trial.verdict == WRITE_TIME_NO; i++, trial.changes_row = true)
	{
		ErrorData *error = relata_try(RELATA_TRY_AND_FREE, run_trial, &trial);

		if (error != NULL && relata_error_is_transient(error->sqlerrcode))
			ReThrowError(error);
	}
	column->write_time = trial.verdict;
	return trial.verdict == WRITE_TIME_YES;
}
