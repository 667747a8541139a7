/*-------------------------------------------------------------------------
 * returning.c
 *		Let a row that has left its table come back under its own row id.
 *
 * A row has at most one version that is believed.  So the new version closes the successor that
 * DELETE left, and a row that still has some other version gets a new id instead.  That is a
 * change to the past, which no INSERT may make by itself: only restore and revert set the mode,
 * and it does not reach into their triggers.
 *
 * The version counts as a first one, so the logs and the streams have an insert.  If this
 * transaction has itself closed the row's last live version, they have an update.
 *
 * Where no writer sets valid time, that goes on saying when the row was in the table.  The row
 * then starts now, and what was true until its deletion is kept as a piece.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/clock/commit_log.h"
#include "core/clock/event_log.h"
#include "core/store/returning.h"
#include "core/table/commit.h"
#include "core/table/ended_version.h"
#include "core/table/history.h"
#include "core/table/history_shape.h"

static int
trigger_depth(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

static bool
is_seen(TimestampTz stamp)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, GetActiveSnapshot());
	RelataCommit commit;
	bool found = relata_commit_scan_next(scan, ForwardScanDirection, &commit);

	relata_commit_scan_end(scan);
	return found;
}

/* A snapshot from before an erasure still has the values, which must not be written back. */
static void
require_erasures_seen(uint64 table_id)
{
	TimestampTz last = DT_NOBEGIN;

	foreach_ptr(const RelataLoggedEvent, event, relata_events_of(table_id))
		if (strcmp(event->kind, "forget") == 0 || strcmp(event->kind, "forget_columns") == 0 ||
			strcmp(event->kind, "purge") == 0)
			last = event->stamp;
	if (!TIMESTAMP_IS_NOBEGIN(last) && !is_seen(last))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent erasure")));
}

/*
 * Keep others from bringing back rows of this table, until the transaction ends.  A row that is
 * gone may have no tuple to lock.  Call this before reading what is to come back, with a lock on
 * the table that keeps out erasure.
 */
void
relata_returning_lock(Oid relid)
{
	LockDatabaseObject(RelationRelationId, relata_table(relid)->root, 1, ExclusiveLock);
	if (IsolationUsesXactSnapshot())
		require_erasures_seen(relata_table(relid)->id);
}

/* The scan sees all that this transaction has written, and will write. */
static RelataVersionScan *
current_versions(RelataReturning *returning)
{
	if (returning->scan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(returning->context);
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

		snapshot->curcid = InvalidCommandId;
		returning->scan =
			relata_version_scan_begin(relata_stored_table(returning->table_id, snapshot), snapshot);
		MemoryContextSwitchTo(caller);
	}
	relata_flush_history();
	return returning->scan;
}

static void
keep_as_piece(Relation rel, TupleTableSlot *stored, const RelataVersion *ended)
{
	const RelataTable *table = relata_table(RelationGetRelid(rel));
	RelataHistoryWriter *writer = relata_history_begin(rel, table);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	RelataVersion piece = relata_version_first(ended->valid_from,
											   RELATA_TAG_PIECE | RELATA_TAG_ENDED);

	piece.valid_to = ended->valid_to;
	piece.tag.has_origin = true;
	piece.tag.derived_from = (RelataRef){table->id, ended->row_id, ended->system_from};
	execute_attr_map_slot(relata_columns_by_name(stored->tts_tupleDescriptor,
												 RelationGetDescr(rel)),
						  stored, row);
	relata_history_add(writer, row, &piece, GetCurrentCommandId(true));
	relata_history_end(writer);
	ExecDropSingleTupleTableSlot(row);
}

/* Close the scan's current version, an ended one. */
static void
close_ended(Relation rel, RelataVersionScan *scan, bool keeps_piece)
{
	const RelataVersion *ended = relata_version_scan_current(scan);
	Relation history = table_open(relata_table(RelationGetRelid(rel))->history, RowExclusiveLock);
	TupleTableSlot *stored = table_slot_create(history, NULL);
	ItemPointerData tid = relata_version_scan_slot(scan)->tts_tid;
	RelataRewriter *rewriter;
	TM_FailureData failure;

	if (ended->system_from == RELATA_PROVISIONAL)
		table_tuple_fetch_row_version(history, &tid, SnapshotAny, stored);
	else if (table_tuple_lock(history, &tid, GetActiveSnapshot(), stored, GetCurrentCommandId(true),
							  LockTupleExclusive, LockWaitBlock, 0, &failure) != TM_Ok ||
			 (IsolationUsesXactSnapshot() &&
			  !table_tuple_satisfies_snapshot(history, stored, GetTransactionSnapshot())))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent update of a deleted row")));
	if (keeps_piece)
		keep_as_piece(rel, stored, ended);
	rewriter = relata_rewriter_begin(history);
	relata_ended_version_close(rewriter, stored);
	relata_rewriter_end(rewriter);
	ExecDropSingleTupleTableSlot(stored);
	table_close(history, NoLock);
}

/* Has this transaction closed a version of the row that was live? */
static bool
has_just_left(RelataVersionScan *scan, int64 row_id)
{
	const RelataVersion *version;
	bool found = false;

	relata_version_scan_commit(scan, row_id, row_id, RELATA_PROVISIONAL);
	while ((version = relata_version_scan_next(scan)) != NULL)
		found |=
			version->system_to == RELATA_PROVISIONAL && !(version->tag.flags & RELATA_TAG_ENDED);
	return found;
}

/* Give the first version of a row that is being inserted into "rel" the row id of its origin. */
static void
give_id(RelataIdGiver *giver, Relation rel, RelataVersion *version)
{
	RelataReturning *returning = (RelataReturning *) giver;
	RelataTable table = *relata_table(RelationGetRelid(rel));
	bool starts_now = table.has_companion && !relata_has_period(&table);
	int64 row_id = version->tag.derived_from.row_id;
	const RelataVersion *believed;
	RelataVersionScan *scan;

	if (returning->table_id != table.id || !version->tag.has_origin ||
		version->tag.derived_from.table_id != table.id ||
		returning->trigger_depth != trigger_depth())
		return;
	scan = current_versions(returning);
	relata_version_scan_known(scan, row_id, row_id, DT_NOEND);
	believed = relata_version_scan_next(scan);
	if (believed != NULL)
	{
		bool own = believed->system_from == RELATA_PROVISIONAL;

		if (relata_version_scan_is_in_table(scan) ||
			!(starts_now || believed->system_from == returning->replaces))
		{
			returning->was_refused = true;
			return;
		}
		if (starts_now && own)
			version->valid_from = believed->valid_from;
		close_ended(rel, scan, starts_now && !own);
	}
	version->row_id = row_id;
	if (has_just_left(scan, row_id))
		version->tag.flags &= ~RELATA_TAG_FIRST;
}

/* Make a value for the mode.  The caller has called relata_returning_lock(). */
RelataReturning
relata_returning_begin(uint64 table_id)
{
	return (RelataReturning){.giver.give = give_id,
							 .table_id = table_id,
							 .replaces = DT_NOBEGIN,
							 .trigger_depth = trigger_depth(),
							 .context = CurrentMemoryContext};
}

/* Release what it has acquired, in the subtransaction that used it. */
void
relata_returning_end(RelataReturning *returning)
{
	Snapshot snapshot;

	if (returning->scan == NULL)
		return;
	snapshot = relata_version_scan_snapshot(returning->scan);
	relata_version_scan_end(returning->scan);
	UnregisterSnapshot(snapshot);
	returning->scan = NULL;
}
