/*-------------------------------------------------------------------------
 * read_rows.c
 *		Read and lock the rows that a commit wrote to one table, and make a change of each.
 *
 * Values are read by ordinary queries of the caller's.  Under row security the versions are also
 * counted in the store, since a row cannot be judged by some of them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/common/sql_text.h"
#include "core/store/removed_rows.h"
#include "feature/feed/commits.h"
#include "feature/periods/changed_columns.h"
#include "feature/undo/judge.h"
#include "feature/undo/revert.h"

/* The query gives the row id, the table's columns, and then these. */
enum
{
	FIELD_VALID_FROM,
	FIELD_VALID_TO,
	FIELD_SYSTEM_FROM,
	FIELD_SYSTEM_TO,
	FIELD_TAG,
	FIELD_LEAF,
	FIELD_TID
};

typedef struct Reading
{
	Undo *undo;
	int place;
	const UndoTable *table;
	RelataIdSet erased_rows;
	MemoryContext window_context;
	MemoryContext row_context;
	int64 row_ids[UNDO_WINDOW];
	int count;

	/* These last for one query. */
	Portal cursor;
	SPITupleTable *fetched; /* NULL at the end */
	uint64 next;
	RelataVersionScan *all_versions; /* NULL unless policies apply */
	List *changed_columns;
} Reading;

/* A version with the tuple that its values point into, in one piece of memory. */
typedef struct Copy
{
	UndoVersion version;
	HeapTupleData tuple;
} Copy;

static char *
query(const Reading *reading, int from)
{
	const UndoTable *table = reading->table;
	const char *const *own = table->subject.own;

	return psprintf("SELECT %1$s, %2$s, %3$s, %4$s, %5$s, %6$s, t.tableoid, t.ctid FROM %7$s t"
					" WHERE relata.all_versions(t.*) AND %8$s AND %9$s" SQL_LE "%5$s"
					" ORDER BY 1, %4$s",
					relata_undo_select_list(table), own[RELATA_VALID_FROM], own[RELATA_VALID_TO],
					own[RELATA_SYSTEM_FROM], own[RELATA_SYSTEM_TO], own[RELATA_TAG],
					table->subject.name,
					relata_undo_among(table, reading->row_ids + from, reading->count - from),
					relata_time_literal(reading->undo->stamp));
}

static void
fetch(Reading *reading)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_freetuptable(reading->fetched);
	SPI_cursor_fetch(reading->cursor, true, 16);
	reading->fetched = SPI_tuptable;
	reading->next = 0;
	if (SPI_processed == 0)
	{
		SPI_freetuptable(reading->fetched);
		reading->fetched = NULL;
	}
	MemoryContextSwitchTo(caller);
}

/* The next version of a row, which pfree() frees, or NULL. */
static UndoVersion *
next_version(Reading *reading, int64 row_id)
{
	int ncolumns = reading->table->ncolumns;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];
	const Datum *fields = values + 1 + ncolumns;
	HeapTuple tuple;
	Copy *copy;

	if (reading->fetched != NULL && reading->next == reading->fetched->numvals)
		fetch(reading);
	if (reading->fetched == NULL ||
		DatumGetInt64(relata_result_in(reading->fetched, reading->next, 1)) != row_id)
		return NULL;
	tuple = reading->fetched->vals[reading->next++];
	copy = palloc0(MAXALIGN(sizeof(Copy)) + MAXALIGN(tuple->t_len) +
				   sizeof(NullableDatum) * ncolumns);
	copy->tuple = *tuple;
	copy->tuple.t_data = memcpy((char *) copy + MAXALIGN(sizeof(Copy)), tuple->t_data,
								tuple->t_len);
	heap_deform_tuple(&copy->tuple, reading->fetched->tupdesc, values, nulls);
	copy->version.values = (NullableDatum *) ((char *) copy->tuple.t_data + MAXALIGN(tuple->t_len));
	for (int i = 0; i < ncolumns; i++)
		copy->version.values[i] = (NullableDatum){values[1 + i], nulls[1 + i]};
	copy->version.own = (RelataVersion){DatumGetTimestampTz(fields[FIELD_VALID_FROM]),
										DatumGetTimestampTz(fields[FIELD_VALID_TO]),
										DatumGetTimestampTz(fields[FIELD_SYSTEM_FROM]),
										DatumGetTimestampTz(fields[FIELD_SYSTEM_TO]),
										row_id,
										relata_tag_decode(fields[FIELD_TAG])};
	if (copy->version.own.system_to == DT_NOEND &&
		!(copy->version.own.tag.flags & RELATA_TAG_ENDED))
	{
		copy->version.leaf = DatumGetObjectId(fields[FIELD_LEAF]);
		copy->version.tid = *(ItemPointer) DatumGetPointer(fields[FIELD_TID]);
	}
	return &copy->version;
}

/* Returns the number of versions.  A row may have very many, so few are kept. */
static int64
read_story(Reading *reading, int64 row_id, UndoStory *story)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata undo version",
												  ALLOCSET_SMALL_SIZES);
	UndoVersion *version;
	int64 count = 0;

	for (; (version = next_version(reading, row_id)) != NULL; count++)
	{
		const UndoVersion *unneeded = story->last;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (!relata_story_add(story, version))
			unneeded = version;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (unneeded != NULL && unneeded != story->before && unneeded != story->after)
			pfree(unconstify(UndoVersion *, unneeded));
	}
	return count;
}

static int64
count_stored(const Reading *reading, int64 row_id)
{
	const RelataVersion *version;
	int64 count = 0;

	relata_version_scan_rows(reading->all_versions, row_id, row_id);
	while ((version = relata_version_scan_next(reading->all_versions)) != NULL)
		count += version->system_to >= reading->undo->stamp;
	return count;
}

static List *
find_lost_values(const Reading *reading)
{
	const UndoTable *table = reading->table;
	bool retyped = false;
	List *row_ids = NIL;

	for (int i = 0; i < table->ncolumns; i++)
		retyped |= table->columns[i].retyped;
	if (!retyped)
		return NIL;
	for (int i = 0; i < reading->count; i++)
		row_ids = lappend(row_ids, unconstify(int64 *, &reading->row_ids[i]));
	return relata_changed_columns(&table->subject, reading->undo->stamp - 1, row_ids);
}

static Bitmapset *
lost_columns(const Reading *reading, int64 row_id)
{
	Bitmapset *columns = NULL;

	for (int i = 0; reading->changed_columns != NIL && i < reading->table->ncolumns; i++)
	{
		const ChangedColumn *changed = relata_changed_column(reading->changed_columns,
															 reading->table->columns[i].attr);

		if (changed != NULL && changed->lost_rows != NULL &&
			strstr(psprintf("%s,", changed->lost_rows->data),
				   psprintf(",%lld,", (long long) row_id)) != NULL)
			columns = bms_add_member(columns, i);
	}
	return columns;
}

/* Returns false if the row has changed since the query's snapshot, and must be read again. */
static bool
lock_row(Oid relid, ItemPointerData tid)
{
	Relation leaf = table_open(relid, RowExclusiveLock);
	TupleTableSlot *slot = table_slot_create(leaf, NULL);
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(leaf, &tid, GetActiveSnapshot(), slot,
										GetCurrentCommandId(true), LockTupleNoKeyExclusive,
										LockWaitBlock, 0, &failure);

	ExecDropSingleTupleTableSlot(slot);
	table_close(leaf, NoLock);
	if (result != TM_Ok && IsolationUsesXactSnapshot())
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent update")));
	return result == TM_Ok;
}

/* Returns false if it must be read again. */
static bool
add_change(Reading *reading, int64 row_id)
{
	Undo *undo = reading->undo;
	UndoStory story = relata_story_begin(reading->table, undo->stamp);
	UndoChange change = {reading->place, UNDO_NOTHING, row_id, .system_from = DT_NOBEGIN};
	UndoRow row = relata_undo_row_create(reading->table);
	int64 seen = read_story(reading, row_id, &story);
	const char *conflict;

	if (reading->all_versions != NULL && count_stored(reading, row_id) != seen)
		relata_undo_conflict(undo, NO_CHANGE, "row security hides some of what the commit wrote");
	else if (!story.is_listed && !relata_id_set_overlaps(&reading->erased_rows, row_id, row_id))
		relata_undo_conflict(undo, NO_CHANGE,
							 psprintf("table \"%s\" no longer keeps the history of that time",
									  get_rel_name(reading->table->subject.relid)));
	else if (story.before != NULL || story.after != NULL)
	{
		if (OidIsValid(story.last->leaf) && !lock_row(story.last->leaf, story.last->tid))
			return false;
		story.lost = lost_columns(reading, row_id);
		conflict = relata_story_judge(&story, &change, &row);
		relata_undo_add(undo, &change, &row);
		if (conflict != NULL)
			relata_undo_conflict(undo, undo->count - 1, conflict);
	}
	return true;
}

/* Read the window's rows from one on, in a new snapshot.  Returns how far it got. */
static int
read_from(Reading *reading, int from)
{
	MemoryContext caller = CurrentMemoryContext;
	const UndoTable *table = reading->table;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	reading->cursor = SPI_cursor_open_with_args(NULL, query(reading, from), 0, NULL, NULL, NULL,
												true, CURSOR_OPT_NO_SCROLL);
	MemoryContextSwitchTo(caller);
	reading->fetched = NULL;
	fetch(reading);
	reading->all_versions = relata_policies_apply(table->subject.relid, GetUserId()) ?
								relata_version_scan_begin(table->stored, GetActiveSnapshot()) :
								NULL;
	MemoryContextSwitchTo(reading->row_context);
	for (; from < reading->count && add_change(reading, reading->row_ids[from]); from++)
		MemoryContextReset(reading->row_context);
	MemoryContextSwitchTo(caller);
	if (reading->all_versions != NULL)
		relata_version_scan_end(reading->all_versions);
	SPI_freetuptable(reading->fetched);
	SPI_cursor_close(reading->cursor);
	PopActiveSnapshot();
	return from;
}

static void
read_window(Reading *reading)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->window_context);

	reading->changed_columns = reading->count > 0 ? find_lost_values(reading) : NIL;
	for (int done = 0; done < reading->count;)
		done = read_from(reading, done);
	reading->count = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reading->window_context);
}

/* Read the rows that the commit log lists after one.  Returns how far that list went. */
static int64
read_listed(Reading *reading, int64 after)
{
	TimestampTz stamp = reading->undo->stamp;
	RelataTableCommits *commits = relata_table_commits_begin(&reading->table->subject.table_id, 1,
															 stamp - 1, GetActiveSnapshot());
	const List *shares = relata_table_commits_next(commits, after);
	const RelataTableCommit *share = shares != NIL ? linitial(shares) : NULL;
	int64 listed_upto;

	if (share == NULL || share->stamp != stamp)
		relata_history_missing("is not in the table's log", stamp);
	for (int i = 0; i < share->rows.count; i++)
	{
		for (int64 id = Max(share->rows.ranges[i].first, after + 1);
			 id <= share->rows.ranges[i].last; id++)
		{
			reading->row_ids[reading->count++] = id;
			if (reading->count == UNDO_WINDOW)
				read_window(reading);
		}
	}
	listed_upto = share->listed_upto;
	relata_table_commits_end(commits);
	return listed_upto;
}

/* Add the changes for one of undo->tables.  Its live rows stay locked. */
void
relata_undo_read_rows(Undo *undo, int place)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata undo table",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Reading *reading = palloc0_object(Reading);

	reading->undo = undo;
	reading->place = place;
	reading->table = list_nth(undo->tables, place);
	PushActiveSnapshot(GetLatestSnapshot());
	reading->erased_rows = relata_removed_rows_after(undo->stamp, reading->table->subject.table_id,
													 GetActiveSnapshot());
	PopActiveSnapshot();
	reading->window_context = AllocSetContextCreate(context, "relata undo window",
													ALLOCSET_DEFAULT_SIZES);
	reading->row_context = AllocSetContextCreate(context, "relata undo row",
												 ALLOCSET_DEFAULT_SIZES);
	for (int64 after = 0; after != PG_INT64_MAX;)
		after = read_listed(reading, after);
	read_window(reading);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
