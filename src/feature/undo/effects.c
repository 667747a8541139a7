/*-------------------------------------------------------------------------
 * effects.c
 *		Find out what triggers and foreign keys have made of a revert's writes.
 *
 * Afterwards each row that the commit wrote must be as it was meant to be, and the journal must
 * have no other.  What a trigger writes to a plain table is its own business.  But a foreign key
 * that acts there would destroy what has no history, so its statements are watched.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/common/sql_text.h"
#include "core/table/journal.h"
#include "core/table/key_check.h"
#include "feature/undo/effects.h"
#include "feature/undo/revert.h"

UndoEffects *relata_undo_effects = NULL;

/* The attempt has a conflict, in one change or in NO_CHANGE. */
void
relata_undo_fail(UndoEffects *effects, int64 number, const char *text)
{
	effects->failed = true;
	if (effects->names_conflicts)
		relata_undo_conflict(effects->undo, number, text);
}

/*
 * Note a statement of a foreign key that has deleted rows, or has updated some where the journal
 * does not tell which.  A revert deletes children before their parents.
 */
void
relata_undo_note_cascade(RelataExecution *execution)
{
	const QueryDesc *query = execution->query;

	if (unlikely(relata_undo_effects != NULL) && InNoForceRLSOperation() &&
		query->estate->es_processed > 0 &&
		(query->operation == CMD_UPDATE || query->operation == CMD_DELETE))
	{
		Oid relid = linitial_node(RangeTblEntry, query->plannedstmt->rtable)->relid;
		const RelataTable *table = relata_table(relid);

		if (query->operation == CMD_DELETE || table == NULL ||
			relata_undo_table(relata_undo_effects->undo, table->id) == NULL)
			relata_undo_effects->cascaded = relid;
	}
	relata_execution_run(execution);
}

/* The row that a journal entry is about, or 0 if another entry tells, or it is a deleted one. */
static int64
row_of(const JournalEntry *entry)
{
	const RelataTable *table = relata_table(entry->relation->root);
	ItemPointerData tid = entry->tid;
	RelataTable holder;
	Relation rel;
	TupleTableSlot *slot;
	bool isnull;
	int64 row_id = 0;

	if (table == NULL || entry->relation->relid == table->history)
		return 0;
	if (table->has_companion && entry->relation->relid != table->companion)
	{
		if (!(entry->flags & (JOURNAL_CLOSE | JOURNAL_END)))
			return 0;
		tid = entry->beside;
	}
	else if (!(entry->flags & (JOURNAL_OPEN | JOURNAL_CLOSE | JOURNAL_END)))
		return 0;
	holder = table->has_companion ? relata_companion_as_table(table) :
									*relata_table(entry->relation->relid);
	rel = table_open(holder.relid, AccessShareLock);
	slot = table_slot_create(rel, NULL);
	if (table_tuple_fetch_row_version(rel, &tid, SnapshotAny, slot))
		row_id = DatumGetInt64(slot_getattr(slot, holder.attnums[RELATA_ROW_ID], &isnull));
	ExecDropSingleTupleTableSlot(slot);
	table_close(rel, NoLock);
	return row_id;
}

static void
report_others(UndoEffects *effects, int64 number, const char *cause, Oid relid)
{
	relata_undo_fail(effects, number,
					 relata_may_read_some(relid, GetUserId()) ?
						 psprintf("%s would change other rows of table \"%s\"", cause,
								  get_rel_name(relid)) :
						 psprintf("%s would change rows of another table", cause));
}

/* Have other rows been written since the last call?  That is a conflict of this change. */
void
relata_undo_check_others(UndoEffects *effects, int64 number)
{
	JournalReader reader;
	const JournalEntry *entry;

	if (OidIsValid(effects->cascaded))
		report_others(effects, number, "a foreign key", effects->cascaded);
	relata_journal_read(&reader, effects->checked);
	while (!OidIsValid(effects->cascaded) && (entry = relata_journal_next(&reader)) != NULL)
	{
		int64 row_id = list_member_oid(effects->undo->kept_tables, entry->relation->root) ?
						   0 :
						   row_of(entry);

		if (row_id != 0 && !relata_undo_has_row(effects->undo, entry->relation->table_id, row_id))
		{
			report_others(effects, number, "a trigger or a foreign key", entry->relation->root);
			break;
		}
	}
	effects->cascaded = InvalidOid;
	effects->checked = relata_journal_length();
}

static bool
has_wanted_value(const UndoChange *change, const UndoTable *table, const UndoRow *row, int place,
				 HeapTuple found, TupleDesc desc)
{
	const UndoColumn *column = &table->columns[place];
	NullableDatum value;
	bool isnull;

	if (row->states[place] == COLUMN_IS_FREE || column->free)
		return true;
	value.value = SPI_getbinval(found, desc, place + 2, &value.isnull);
	if (row->states[place] == COLUMN_IS_TIMED)
		return change->action == UNDO_NOTHING || relata_undo_is_present(column, value);
	return relata_undo_values_equal(column, value, row->wanted[place]) ||
		   (relata_undo_is_present(column, value) &&
			relata_undo_is_write_time(table, place,
									  DatumGetObjectId(SPI_getbinval(found, desc, desc->natts - 1,
																	 &isnull)),
									  *(ItemPointer) DatumGetPointer(SPI_getbinval(found, desc,
																				   desc->natts,
																				   &isnull))));
}

/* "found" is the live row, between its id and its place, or NULL.  Returns a conflict, or NULL. */
static const char *
compare_row(Undo *undo, const UndoChange *change, HeapTuple found, TupleDesc desc)
{
	const UndoTable *table = list_nth(undo->tables, change->table);
	bool stays = change->action == UNDO_UPDATE || change->action == UNDO_NOTHING;
	Bitmapset *wrong = NULL;
	UndoRow row;

	if (!(change->action == UNDO_RETURN || (stays && change->is_live)))
		return found != NULL ? "a trigger or a policy would keep the row" : NULL;
	if (found == NULL)
		return "a trigger or a foreign key would leave the row deleted";
	row = relata_undo_row(undo, change);
	for (int i = 0; i < table->ncolumns; i++)
		if (!has_wanted_value(change, table, &row, i, found, desc))
			wrong = bms_add_member(wrong, i);
	if (wrong == NULL)
		return NULL;
	return psprintf("a trigger or a policy would leave another value in %s",
					relata_undo_name_columns(table, wrong));
}

static void
check_window(UndoEffects *effects, const UndoTable *table, int64 first, int count)
{
	MemoryContext window = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(window, "relata undo row",
												  ALLOCSET_DEFAULT_SIZES);
	int64 *row_ids = palloc_array(int64, count);
	Portal cursor;

	for (int i = 0; i < count; i++)
		row_ids[i] = relata_undo_change(effects->undo, first + i).row_id;
	cursor = SPI_cursor_open_with_args(NULL,
									   psprintf("SELECT %s, t.tableoid, t.ctid"
												" FROM %s AND %s ORDER BY 1",
												relata_undo_select_list(table),
												relata_sql_live_rows(table->subject.relid),
												relata_undo_among(table, row_ids, count)),
									   0, NULL, NULL, NULL, false, CURSOR_OPT_NO_SCROLL);
	SPI_cursor_fetch(cursor, true, 1);
	for (int i = 0; i < count; i++, MemoryContextReset(scratch))
	{
		UndoChange change = relata_undo_change(effects->undo, first + i);
		bool found = SPI_processed > 0 && DatumGetInt64(relata_result(0, 1)) == change.row_id;
		const char *conflict;

		MemoryContextSwitchTo(scratch);
		conflict = compare_row(effects->undo, &change, found ? SPI_tuptable->vals[0] : NULL,
							   SPI_tuptable->tupdesc);
		if (conflict != NULL)
			relata_undo_fail(effects, first + i, conflict);
		if (found)
		{
			SPI_freetuptable(SPI_tuptable);
			SPI_cursor_fetch(cursor, true, 1);
		}
		MemoryContextSwitchTo(window);
	}
	SPI_freetuptable(SPI_tuptable);
	SPI_cursor_close(cursor);
	relata_undo_check_parents(effects, table, first, count);
}

/* Run the triggers and checks that wait for the commit.  The caller must roll this back. */
void
relata_undo_run_deferred(void *unused)
{
	CommandCounterIncrement();
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
	relata_check_keys(relata_journal_marks[JOURNAL_MARK_DEFERRED], true);
}

/*
 * Check the outcome of all the writes, as it will be at commit.  That takes the deferred triggers,
 * so the caller must roll this back.  The argument is the UndoEffects.
 */
void
relata_undo_check_outcome(void *argument)
{
	UndoEffects *effects = argument;
	MemoryContext window = AllocSetContextCreate(CurrentMemoryContext, "relata undo window",
												 ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(window);
	relata_undo_run_deferred(NULL);
	relata_undo_check_others(effects, NO_CHANGE);
	foreach_ptr(const UndoTable, table, effects->undo->tables)
	{
		for (int64 done = 0; done < table->count; done += UNDO_WINDOW)
		{
			MemoryContextReset(window);
			check_window(effects, table, table->first + done,
						 (int) Min(table->count - done, UNDO_WINDOW));
		}
	}
}
