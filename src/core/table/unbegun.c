/*-------------------------------------------------------------------------
 * unbegun.c
 *		The rows that a concurrent adoption has not reached yet.
 *
 * While a table is being adopted, a row that has none in the companion has not begun.  Either the
 * adoption begins it or its next writer does, and a lock on its range of pages decides which.
 *
 * The adoption takes that lock, then looks at who is writing the rows, and holds the lock until it
 * commits.  A writer changes the heap, then waits for the lock, and then looks in the companion.
 * So either the adoption sees the writer and leaves the row alone, or the writer sees the row that
 * the adoption added.  The adoption locks no row, and waits for no writer while it holds a range.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/table/history.h"
#include "core/table/history_shape.h"
#include "core/table/journal.h"
#include "core/table/unbegun.h"

/* So many rows go to the companion at once. */
#define GROUP_ROWS 64

/* A range is locked as an object, with its table in place of a catalog. */
static LOCKTAG
range_tag(Relation rel, BlockNumber block)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationGetRelid(rel), block / RELATA_RANGE_PAGES, 0);
	return tag;
}

/*
 * relata_companion_take(), for a table that is being adopted.  If this returns false, the row has
 * not begun, and the adoption will leave it to the caller.
 */
bool
relata_unbegun_take(RelataCompanion *companion, TupleTableSlot *row, CommandId command)
{
	LOCKTAG tag = range_tag(companion->table, ItemPointerGetBlockNumber(&row->tts_tid));

	LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
	return relata_companion_take(companion, row, command);
}

/* Is the tuple still the row, with no one replacing it?  If someone is, *writer says who. */
static bool
is_left_alone(Relation rel, TupleTableSlot *row, TransactionId *writer)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	if (!table_tuple_satisfies_snapshot(rel, row, &dirty))
		return false;
	if (TransactionIdIsValid(dirty.xmax))
		*writer = dirty.xmax;
	return !TransactionIdIsValid(dirty.xmax);
}

static void
begin_rows(RelataCompanion *companion, TupleTableSlot **rows, int count)
{
	RelataVersion versions[GROUP_ROWS];

	for (int i = 0; i < count; i++)
		versions[i] = relata_version_first(companion->stored.adopted_from, RELATA_TAG_ADOPTED);
	if (count > 0)
		relata_companion_insert(companion, rows, versions, count, GetCurrentCommandId(true));
}

/*
 * Begin the rows of the range of pages that starts at "first", and return how many.  Writers of
 * that range wait from now until the transaction ends.
 *
 * A row that is being written is left out, and *writer is set.  That transaction may roll back, so
 * the range must be done again once it has ended.
 *
 * The caller keeps out other adoptions, and provides a short-lived memory context.  The active
 * snapshot must see all earlier calls for this range.
 */
int
relata_unbegun_begin_range(RelataCompanion *companion, BlockNumber first, TransactionId *writer)
{
	Relation rel = companion->table;
	LOCKTAG tag = range_tag(rel, first);
	TupleTableSlot *scanned = table_slot_create(rel, NULL);
	TupleTableSlot *rows[GROUP_ROWS];
	ItemPointerData from;
	ItemPointerData to;
	TableScanDesc scan;
	int count = 0;

	Assert(companion->stored.adopting && first % RELATA_RANGE_PAGES == 0);
	LockAcquire(&tag, ExclusiveLock, false, false);
	for (int i = 0; i < GROUP_ROWS; i++)
		rows[i] = table_slot_create(rel, NULL);
	ItemPointerSet(&from, first, FirstOffsetNumber);
	ItemPointerSet(&to, first + RELATA_RANGE_PAGES - 1, MaxOffsetNumber);
	scan = table_beginscan_tidrange(rel, GetActiveSnapshot(), &from, &to);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, scanned))
	{
		if (relata_companion_find(companion, scanned, GetActiveSnapshot()) ||
			!is_left_alone(rel, scanned, writer))
			continue;
		ExecCopySlot(rows[count++ % GROUP_ROWS], scanned);
		if (count % GROUP_ROWS == 0)
			begin_rows(companion, rows, GROUP_ROWS);
	}
	begin_rows(companion, rows, count % GROUP_ROWS);
	table_endscan(scan);
	for (int i = 0; i < GROUP_ROWS; i++)
		ExecDropSingleTupleTableSlot(rows[i]);
	ExecDropSingleTupleTableSlot(scanned);
	return count;
}

/* Count the rows of a table or partition that have begun; or else all those of its companion. */
static int64
count_rows(Oid relid, bool in_companion, Snapshot snapshot)
{
	Relation rel = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	int64 count = 0;

	foreach_row(rows, in_companion ? companion->rel : rel, snapshot)
		count += in_companion || relata_companion_find(companion, rows.slot, snapshot);
	relata_companion_close(companion);
	table_close(rel, NoLock);
	return count;
}

static bool
has_strays(Oid relid)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 strays = count_rows(relid, true, snapshot);

	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
		strays -= count_rows(leaf, false, snapshot);
	UnregisterSnapshot(snapshot);
	return strays != 0;
}

/* Move every row of a companion that has whole rows to history.  Writers are kept out. */
static void
close_copies(RelataCompanion *companion)
{
	RelataHistoryWriter *history = relata_history_begin(companion->table,
														relata_table(companion->stored.root));
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(companion->table),
												   &TTSOpsVirtual);
	AttrMap *map = relata_columns_by_name(RelationGetDescr(companion->rel),
										  row->tts_tupleDescriptor);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	foreach_row(rows, companion->rel, snapshot)
	{
		RelataVersion version = relata_version_get(rows.slot, companion->stored.attnums);

		if (version.system_from != RELATA_PROVISIONAL)
		{
			relata_journal_stamp_after(version.system_from);
			version.system_to = RELATA_PROVISIONAL;
			version.tag.ended_by = relata_record_current();
			relata_history_add(history, execute_attr_map_slot(map, rows.slot, row), &version,
							   GetCurrentCommandId(true));
		}
		ExecCopySlot(companion->slot, rows.slot);
		relata_companion_delete(companion, GetCurrentCommandId(true));
	}
	UnregisterSnapshot(snapshot);
	ExecDropSingleTupleTableSlot(row);
	relata_history_end(history);
}

/*
 * Before going on with an adoption that was interrupted, or giving it up.
 *
 * Until a table with no key is adopted, only a row's place tells whether it has begun.  If the rows
 * have moved meanwhile, as in VACUUM FULL or a restore, then all their versions are closed, and
 * they must begin again.  Only then do writers wait.  The caller's locks keep out such moves.
 */
void
relata_unbegun_close_strays(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);

	if (companion->shape->place != InvalidAttrNumber && has_strays(relid))
	{
		LockRelationOid(relid, ShareRowExclusiveLock);
		relata_table_leaves(relid, ShareRowExclusiveLock);
		close_copies(companion);
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
	CommandCounterIncrement();
}
