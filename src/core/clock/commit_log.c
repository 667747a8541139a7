/*-------------------------------------------------------------------------
 * commit_log.c
 *		The commit log: a row for each transaction that took a stamp.
 *
 * Scans read every tuple, and test it here.  That can show transactions in progress,
 * and takes no predicate lock: one here would put a serializable reader in conflict
 * with every writer.
 *
 * Erasure updates rows.  The transaction that wrote such a tuple is not the commit
 * that it describes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"

enum
{
	LOG_STAMP,
	LOG_WATERMARK,
	LOG_PREDECESSOR,
	LOG_NEXT_ROW_ID,
	LOG_PART,
	LOG_CHANGES,
	LOG_PROVENANCE,
	LOG_COLUMNS
};

struct RelataCommitScan
{
	Relation log;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	Snapshot snapshot; /* NULL for none */
	bool with_unseen;
};

/*
 * Insert one row into the commit log.  A commit's parts are numbered from 0.
 * "provenance" may be NULL.
 */
void
relata_commit_log_append(const RelataStamp *clock, int32 part, bytea *changes, bytea *provenance)
{
	bool nulls[LOG_COLUMNS] = {[LOG_PROVENANCE] = provenance == NULL};
	Datum values[LOG_COLUMNS] = {
		[LOG_STAMP] = TimestampTzGetDatum(clock->stamp),
		[LOG_WATERMARK] = TimestampTzGetDatum(clock->watermark),
		[LOG_PREDECESSOR] = TimestampTzGetDatum(clock->predecessor),
		[LOG_NEXT_ROW_ID] = Int64GetDatum(clock->next_row_id),
		[LOG_PART] = Int32GetDatum(part),
		[LOG_CHANGES] = PointerGetDatum(changes),
		[LOG_PROVENANCE] = PointerGetDatum(provenance),
	};

	Assert(relata_clock_has_stamp());
	Assert(clock->watermark <= clock->stamp && clock->predecessor < clock->stamp);
	relata_extension_insert("commit_log", values, nulls);
}

static RelataCommitScan *
begin_scan(StrategyNumber strategy, RegProcedure comparison, TimestampTz stamp, Snapshot snapshot,
		   bool with_unseen)
{
	RelataCommitScan *scan = palloc_object(RelataCommitScan);
	ScanKeyData key;

	scan->log = relata_extension_open("commit_log", AccessShareLock);
	scan->index = index_open(relata_extension_relid("commit_log_pkey"), AccessShareLock);
	scan->slot = table_slot_create(scan->log, NULL);
	scan->scan = index_beginscan(scan->log, scan->index, SnapshotAny, NULL, 1, 0);
	scan->snapshot = snapshot;
	scan->with_unseen = with_unseen;
	ScanKeyInit(&key, 1, strategy, comparison, TimestampTzGetDatum(stamp));
	index_rescan(scan->scan, &key, 1, NULL, 0);
	return scan;
}

/*
 * Begin a scan of the commit log's rows with a stamp later than "after", in
 * order of stamp and part.
 *
 * Rows that the snapshot does not see are returned too, unless they aborted,
 * with their xid in RelataCommit.unseen.  With a NULL snapshot, "unseen" marks
 * transactions in progress, and a row that erasure has updated may be returned
 * more than once.
 */
RelataCommitScan *
relata_commit_scan_begin(TimestampTz after, Snapshot snapshot)
{
	return begin_scan(BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, after, snapshot, true);
}

/* Like relata_commit_scan_begin(), but return only the rows that the snapshot sees. */
RelataCommitScan *
relata_commit_scan_seen(TimestampTz after, Snapshot snapshot)
{
	return begin_scan(BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, after, snapshot, false);
}

/*
 * Begin a scan of the parts of one commit.  It needs a snapshot because erasure
 * updates them.
 */
RelataCommitScan *
relata_commit_scan_one(TimestampTz stamp, Snapshot snapshot)
{
	return begin_scan(BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ, stamp, snapshot, false);
}

/*
 * Should the scan return its current tuple?  Aborted tuples are skipped, and so
 * are the results of updates that the snapshot does not see.  Sets *unseen as
 * in RelataCommit.
 */
static bool
judge_tuple(RelataCommitScan *scan, TransactionId *unseen)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(scan->slot, false, NULL)->t_data;
	TransactionId xid = HeapTupleHeaderGetXmin(header);
	bool running;

	*unseen = InvalidTransactionId;
	if (scan->snapshot != NULL ?
			table_tuple_satisfies_snapshot(scan->log, scan->slot, scan->snapshot) :
			HeapTupleHeaderXminCommitted(header) || TransactionIdIsCurrentTransactionId(xid))
		return true;
	if (!scan->with_unseen || HeapTupleHeaderXminInvalid(header) ||
		(scan->snapshot != NULL && !XidInMVCCSnapshot(xid, scan->snapshot)))
		return false;
	running = TransactionIdIsInProgress(xid);
	if (!running && !TransactionIdDidCommit(xid))
		return false;
	if (!running && scan->snapshot == NULL)
		return true;
	*unseen = xid;
	return !(header->t_infomask & HEAP_UPDATED);
}

/*
 * Fetch the next row into *commit, or return false at the end.  Its Datums
 * point into the scan's buffer, and are valid until the next call.
 */
bool
relata_commit_scan_next(RelataCommitScan *scan, ScanDirection direction, RelataCommit *commit)
{
	Datum *values = scan->slot->tts_values;

	CHECK_FOR_INTERRUPTS();
	do
	{
		if (!index_getnext_slot(scan->scan, direction, scan->slot))
			return false;
	} while (!judge_tuple(scan, &commit->unseen));
	slot_getallattrs(scan->slot);
	commit->clock.stamp = DatumGetTimestampTz(values[LOG_STAMP]);
	commit->clock.watermark = DatumGetTimestampTz(values[LOG_WATERMARK]);
	commit->clock.predecessor = DatumGetTimestampTz(values[LOG_PREDECESSOR]);
	commit->clock.next_row_id = DatumGetInt64(values[LOG_NEXT_ROW_ID]);
	commit->part = DatumGetInt32(values[LOG_PART]);
	commit->changes = values[LOG_CHANGES];
	commit->provenance = scan->slot->tts_isnull[LOG_PROVENANCE] ? (Datum) 0 :
																  values[LOG_PROVENANCE];
	return true;
}

/*
 * Update the row that the scan last returned, to have other provenance records.
 * For erasure.
 */
void
relata_commit_scan_set_provenance(RelataCommitScan *scan, bytea *provenance)
{
	Relation log = relata_extension_open("commit_log", RowExclusiveLock);
	int column = LOG_PROVENANCE + 1;
	Datum value = PointerGetDatum(provenance);
	bool isnull = false;
	HeapTuple tuple = heap_modify_tuple_by_cols(ExecFetchSlotHeapTuple(scan->slot, false, NULL),
												RelationGetDescr(log), 1, &column, &value, &isnull);

	CatalogTupleUpdate(log, &scan->slot->tts_tid, tuple);
	heap_freetuple(tuple);
	table_close(log, NoLock);
}

/* End a scan of the commit log, release its AccessShareLock, and free it. */
void
relata_commit_scan_end(RelataCommitScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, AccessShareLock);
	table_close(scan->log, AccessShareLock);
	pfree(scan);
}

/* The newest commit that a snapshot sees; all DT_NOBEGIN if there is none. */
RelataStamp
relata_commit_newest(Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	RelataStamp newest = {DT_NOBEGIN, DT_NOBEGIN, DT_NOBEGIN, 0};
	RelataCommit commit;

	if (relata_commit_scan_next(scan, BackwardScanDirection, &commit))
		newest = commit.clock;
	relata_commit_scan_end(scan);
	return newest;
}
