/*-------------------------------------------------------------------------
 * commit_log.c
 *		The commit log: a row for each transaction that took a stamp.
 *
 * Scans read every tuple, and test it here.  That can show transactions in progress,
 * and takes no predicate lock: one here would put a serializable reader in conflict
 * with every writer.
 *
 * The oldest rows are in packs, and the rest are loose.  A row is moved by one transaction, and the
 * packs hold a prefix of the log.  So a scan reads the packs that its snapshot sees, and the loose
 * rows beyond the last of them.  It never meets the dead rows that packing has left.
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
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"
#include "core/clock/pack_table.h"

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

/* A scan of the loose rows or of the packs, in order of key. */
typedef struct Tier
{
	Relation rel; /* NULL until it is needed */
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;

	/* The key that was last returned. */
	TimestampTz stamp;
	int32 part;
} Tier;

typedef enum Stage
{
	STAGE_START,
	STAGE_PACKS,
	STAGE_LOOSE,
	STAGE_END
} Stage;

struct RelataCommitScan
{
	MemoryContext context;
	Snapshot snapshot; /* NULL for none */
	bool registered;
	bool with_unseen;
	bool with_packs;
	TimestampTz after;
	TimestampTz until;
	Stage stage;
	TimestampTz packed_until; /* going forward, as far as is known */
	Tier loose;
	Tier packs;

	/* The pack that was last opened.  Its rows from "first" and before "end" are yet to come. */
	RelataPack *pack;
	ItemPointerData pack_tid;
	int first;
	int end;
	int current;
	bool is_last;
	StringInfoData room;
	RelataCommit *edited; /* all its rows, if some have been changed */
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

/* Give a commit's row as the values of relata.commit_log's columns. */
void
relata_commit_deform(const RelataCommit *commit, Datum *values, bool *nulls)
{
	values[LOG_STAMP] = TimestampTzGetDatum(commit->clock.stamp);
	values[LOG_WATERMARK] = TimestampTzGetDatum(commit->clock.watermark);
	values[LOG_PREDECESSOR] = TimestampTzGetDatum(commit->clock.predecessor);
	values[LOG_NEXT_ROW_ID] = Int64GetDatum(commit->clock.next_row_id);
	values[LOG_PART] = Int32GetDatum(commit->part);
	values[LOG_CHANGES] = commit->changes;
	values[LOG_PROVENANCE] = commit->provenance;
	memset(nulls, false, sizeof(bool) * LOG_COLUMNS);
	nulls[LOG_PROVENANCE] = commit->provenance == (Datum) 0;
}

static void
tier_open(Tier *tier, const RelataCommitScan *scan, const char *table, const char *index)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	tier->rel = relata_extension_open(table, AccessShareLock);
	tier->index = index_open(relata_extension_relid(index), AccessShareLock);
	tier->slot = table_slot_create(tier->rel, NULL);
	tier->scan = index_beginscan(tier->rel, tier->index, SnapshotAny, NULL, 2, 0);
	MemoryContextSwitchTo(caller);
}

/* Start again, on the tuples with a stamp in (after, until]. */
static void
tier_seek(Tier *tier, TimestampTz after, TimestampTz until)
{
	ScanKeyData keys[] = {KEY_AFTER(1, after),
						  relata_scan_key(1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
										  TimestampTzGetDatum(until))};

	index_rescan(tier->scan, keys, lengthof(keys), NULL, 0);
	tier->stamp = DT_NOBEGIN;
}

/*
 * Is a visible tuple another version of the last?  An erasure updates the latest version, and an
 * older snapshot of its transaction then sees both the result and the version that it saw before.
 */
static bool
tier_repeats(Tier *tier, Datum stamp, Datum part)
{
	bool repeats = tier->stamp == DatumGetTimestampTz(stamp) && tier->part == DatumGetInt32(part);

	tier->stamp = DatumGetTimestampTz(stamp);
	tier->part = DatumGetInt32(part);
	return repeats;
}

static void
tier_close(Tier *tier)
{
	if (tier->rel == NULL)
		return;
	ExecDropSingleTupleTableSlot(tier->slot);
	index_endscan(tier->scan);
	index_close(tier->index, AccessShareLock);
	table_close(tier->rel, AccessShareLock);
}

static RelataCommitScan *
begin_scan(TimestampTz after, TimestampTz until, Snapshot snapshot, bool with_unseen)
{
	RelataCommitScan *scan = palloc_object(RelataCommitScan);

	*scan = (RelataCommitScan){.context = CurrentMemoryContext,
							   .snapshot = snapshot,
							   .with_unseen = with_unseen,
							   .after = after,
							   .until = until};
	tier_open(&scan->loose, scan, "commit_log", "commit_log_pkey");

	/* Rows could move behind the back of any other kind.  This one is new, and any process may. */
	scan->registered = snapshot != NULL && !IsMVCCSnapshot(snapshot);
	if (scan->registered)
		scan->snapshot = RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(scan->loose.rel)));
	scan->with_packs = snapshot != NULL && OidIsValid(relata_extension_relid("commit_packs"));
	return scan;
}

/*
 * Begin a scan of the commit log's rows with a stamp later than "after", in
 * order of stamp and part.
 *
 * Rows that the snapshot does not see are returned too, unless they aborted,
 * with their xid in RelataCommit.unseen.  With a NULL snapshot, "unseen" marks
 * transactions in progress, and a row that erasure has updated may be returned
 * more than once.  Such a scan is for the end of the log, and leaves out the packs.
 */
RelataCommitScan *
relata_commit_scan_begin(TimestampTz after, Snapshot snapshot)
{
	return begin_scan(after, DT_NOEND, snapshot, true);
}

/* Like relata_commit_scan_begin(), but return only the rows that the snapshot sees. */
RelataCommitScan *
relata_commit_scan_seen(TimestampTz after, Snapshot snapshot)
{
	return begin_scan(after, DT_NOEND, snapshot, false);
}

/*
 * Begin a scan of the parts of one commit.  It needs a snapshot because erasure
 * updates them.
 */
RelataCommitScan *
relata_commit_scan_one(TimestampTz stamp, Snapshot snapshot)
{
	return begin_scan(TIMESTAMP_IS_NOBEGIN(stamp) ? stamp : stamp - 1, stamp, snapshot, false);
}

/* Begin a scan of the loose rows that others pass over for the packs.  Only tampering makes any. */
RelataCommitScan *
relata_commit_scan_hidden(Snapshot snapshot)
{
	TimestampTz packed_until = relata_commit_pack_end(DT_NOBEGIN, BackwardScanDirection, snapshot);
	RelataCommitScan *scan = begin_scan(DT_NOBEGIN, packed_until, snapshot, false);

	scan->with_packs = false;
	return scan;
}

/* Start a scan again, on the rows with a stamp in (after, until]. */
void
relata_commit_scan_seek(RelataCommitScan *scan, TimestampTz after, TimestampTz until)
{
	scan->after = after;
	scan->until = until;
	scan->stage = STAGE_START;
}

/*
 * Should the scan return its current tuple?  Aborted tuples are skipped, and so
 * are the results of updates that the snapshot does not see.  Sets *unseen as
 * in RelataCommit.
 */
static bool
judge_tuple(RelataCommitScan *scan, TransactionId *unseen)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(scan->loose.slot, false, NULL)->t_data;
	TransactionId xid = HeapTupleHeaderGetXmin(header);
	bool running;

	*unseen = InvalidTransactionId;
	if (scan->snapshot != NULL ?
			table_tuple_satisfies_snapshot(scan->loose.rel, scan->loose.slot, scan->snapshot) :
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

static bool
next_loose(RelataCommitScan *scan, ScanDirection direction, RelataCommit *commit)
{
	TupleTableSlot *slot = scan->loose.slot;
	const Datum *values = slot->tts_values;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (!index_getnext_slot(scan->loose.scan, direction, slot))
			return false;
		if (!judge_tuple(scan, &commit->unseen))
			continue;
		slot_getallattrs(slot);
		if (scan->with_unseen || !tier_repeats(&scan->loose, values[LOG_STAMP], values[LOG_PART]))
			break;
	}
	commit->clock.stamp = DatumGetTimestampTz(values[LOG_STAMP]);
	commit->clock.watermark = DatumGetTimestampTz(values[LOG_WATERMARK]);
	commit->clock.predecessor = DatumGetTimestampTz(values[LOG_PREDECESSOR]);
	commit->clock.next_row_id = DatumGetInt64(values[LOG_NEXT_ROW_ID]);
	commit->part = DatumGetInt32(values[LOG_PART]);
	commit->changes = values[LOG_CHANGES];
	commit->provenance = slot->tts_isnull[LOG_PROVENANCE] ? (Datum) 0 : values[LOG_PROVENANCE];
	return true;
}

static TimestampTz
pack_stamp(const RelataCommitScan *scan)
{
	return DatumGetTimestampTz(scan->packs.slot->tts_values[PACK_STAMP]);
}

/*
 * An erasure updates the latest packs, whatever its transaction's snapshot.  That then sees what
 * was written, even if it is older than the pack.  For such a snapshot the rows are still loose.
 */
static bool
is_packed_since_snapshot(const RelataCommitScan *scan)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(scan->packs.slot, false, NULL)->t_data;
	RelataCommitScan *loose;
	RelataCommit commit;
	bool found;

	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)))
		return false;
	loose = relata_commit_scan_one(pack_stamp(scan), scan->snapshot);
	loose->with_packs = false;
	loose->with_unseen = true;
	found = relata_commit_scan_next(loose, ForwardScanDirection, &commit);
	relata_commit_scan_end(loose);
	return found;
}

/* Move to the next pack that the snapshot sees, but do not open it. */
static bool
find_pack(RelataCommitScan *scan, ScanDirection direction)
{
	Tier *packs = &scan->packs;

	while (index_getnext_slot(packs->scan, direction, packs->slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (!table_tuple_satisfies_snapshot(packs->rel, packs->slot, scan->snapshot))
			continue;
		slot_getallattrs(packs->slot);
		if (!is_packed_since_snapshot(scan) &&
			!tier_repeats(packs, packs->slot->tts_values[PACK_STAMP],
						  packs->slot->tts_values[PACK_PART]))
			return true;
	}
	return false;
}

/* Find the first or the last of the packs that end in (after, until]. */
static bool
seek_pack(RelataCommitScan *scan, TimestampTz after, TimestampTz until, ScanDirection direction)
{
	if (!scan->with_packs || after >= until)
		return false;
	if (scan->packs.rel == NULL)
		tier_open(&scan->packs, scan, "commit_packs", "commit_packs_pkey");
	tier_seek(&scan->packs, after, until);
	return find_pack(scan, direction);
}

/* Free the open pack, and first store it if it was changed. */
static void
close_pack(RelataCommitScan *scan)
{
	if (scan->edited != NULL)
	{
		relata_pack_store(scan->edited, relata_pack_count(scan->pack), &scan->pack_tid);
		MemoryContextDelete(GetMemoryChunkContext(scan->edited));
	}
	if (scan->pack != NULL)
		pfree(scan->pack);
	scan->edited = NULL;
	scan->pack = NULL;
}

/* Open the pack that was found, unless it is open, and choose the rows that are wanted. */
static void
open_pack(RelataCommitScan *scan, ScanDirection direction)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (scan->pack == NULL || !ItemPointerEquals(&scan->pack_tid, &scan->packs.slot->tts_tid))
	{
		close_pack(scan);
		scan->pack = relata_pack_fetch(scan->packs.rel, scan->packs.slot);
		scan->pack_tid = scan->packs.slot->tts_tid;
	}
	if (scan->room.data == NULL)
		initStringInfo(&scan->room);
	MemoryContextSwitchTo(caller);
	scan->stage = STAGE_PACKS;
	scan->packed_until = pack_stamp(scan);
	scan->first = relata_pack_count_until(scan->pack, scan->after);
	scan->end = relata_pack_count_until(scan->pack, scan->until);
	scan->is_last = ScanDirectionIsForward(direction) ? scan->packed_until > scan->until :
														scan->first > 0;
}

static void
begin_loose(RelataCommitScan *scan, TimestampTz packed_until)
{
	tier_seek(&scan->loose, Max(scan->after, packed_until), scan->until);
	scan->packed_until = packed_until;
	scan->stage = STAGE_LOOSE;
}

/* Go on to the next pack or stage, once the present one has no more rows. */
static void
step_forward(RelataCommitScan *scan)
{
	Stage stage = scan->stage;

	if (stage == STAGE_LOOSE || (stage == STAGE_PACKS && scan->is_last))
		scan->stage = STAGE_END;
	else if (stage == STAGE_PACKS ? find_pack(scan, ForwardScanDirection) :
									seek_pack(scan, scan->after, DT_NOEND, ForwardScanDirection))
		open_pack(scan, ForwardScanDirection);
	else
		begin_loose(scan, stage == STAGE_PACKS ? scan->packed_until : DT_NOBEGIN);
}

static void
step_backward(RelataCommitScan *scan)
{
	const ScanDirection backward = BackwardScanDirection;

	if (scan->stage == STAGE_START && seek_pack(scan, scan->until, DT_NOEND, ForwardScanDirection))
	{
		/* This pack ends too late, but may begin in time. */
		open_pack(scan, backward);
		tier_seek(&scan->packs, scan->after, scan->until);
	}
	else if (scan->stage == STAGE_START)
		begin_loose(scan, seek_pack(scan, scan->after, scan->until, backward) ? pack_stamp(scan) :
																				DT_NOBEGIN);
	else if (scan->stage == STAGE_LOOSE ? !TIMESTAMP_IS_NOBEGIN(scan->packed_until) :
										  !scan->is_last && find_pack(scan, backward))
		open_pack(scan, backward);
	else
		scan->stage = STAGE_END;
}

/*
 * Fetch the next row into *commit, or return false at the end.  Its Datums are valid until the
 * next call.  The direction must not change, unless the scan is started again.
 */
bool
relata_commit_scan_next(RelataCommitScan *scan, ScanDirection direction, RelataCommit *commit)
{
	bool forward = ScanDirectionIsForward(direction);

	while (scan->stage != STAGE_PACKS || scan->first >= scan->end)
	{
		if (scan->stage == STAGE_END)
			return false;
		if (scan->stage == STAGE_LOOSE && next_loose(scan, direction, commit))
			return true;
		if (forward)
			step_forward(scan);
		else
			step_backward(scan);
	}
	scan->current = forward ? scan->first++ : --scan->end;
	if (scan->edited != NULL)
		*commit = scan->edited[scan->current];
	else
		relata_pack_row(scan->pack, scan->current, &scan->room, commit);
	return true;
}

static void
set_packed_provenance(RelataCommitScan *scan, Datum provenance)
{
	MemoryContext caller = MemoryContextSwitchTo(
		scan->edited != NULL ?
			GetMemoryChunkContext(scan->edited) :
			AllocSetContextCreate(scan->context, "relata pack", ALLOCSET_DEFAULT_SIZES));

	if (scan->edited == NULL)
	{
		scan->edited = palloc_array(RelataCommit, relata_pack_count(scan->pack));
		for (int i = 0; i < relata_pack_count(scan->pack); i++)
			relata_pack_row(scan->pack, i, makeStringInfo(), &scan->edited[i]);
	}
	scan->edited[scan->current].provenance = datumCopy(provenance, false, -1);
	MemoryContextSwitchTo(caller);
}

/*
 * Update the row that the scan last returned, to have other provenance records.  For erasure,
 * which holds relata_commit_log_lock() and took the scan's snapshot after that.  A pack is written
 * once, when the scan leaves it or ends, so the scan may only move on to later stamps.
 */
void
relata_commit_scan_set_provenance(RelataCommitScan *scan, bytea *provenance)
{
	TupleTableSlot *slot = scan->loose.slot;
	int column = LOG_PROVENANCE + 1;
	Datum value = PointerGetDatum(provenance);
	bool isnull = false;
	Relation log;
	HeapTuple tuple;

	if (scan->stage == STAGE_PACKS)
	{
		set_packed_provenance(scan, value);
		return;
	}
	log = relata_extension_open("commit_log", RowExclusiveLock);
	tuple = heap_modify_tuple_by_cols(ExecFetchSlotHeapTuple(slot, false, NULL),
									  RelationGetDescr(log), 1, &column, &value, &isnull);
	CatalogTupleUpdate(log, &slot->tts_tid, tuple);
	heap_freetuple(tuple);
	table_close(log, NoLock);
}

/* Delete the loose row that the scan last returned.  The caller has locked the log for writing. */
void
relata_commit_scan_delete(RelataCommitScan *scan)
{
	Assert(scan->stage == STAGE_LOOSE);
	Assert(CheckRelationLockedByMe(scan->loose.rel, RowExclusiveLock, true));
	CatalogTupleDelete(scan->loose.rel, &scan->loose.slot->tts_tid);
}

/* End a scan of the commit log, release its AccessShareLocks, and free it. */
void
relata_commit_scan_end(RelataCommitScan *scan)
{
	close_pack(scan);
	tier_close(&scan->packs);
	tier_close(&scan->loose);
	if (scan->registered)
		UnregisterSnapshot(scan->snapshot);
	if (scan->room.data != NULL)
		pfree(scan->room.data);
	pfree(scan);
}

/*
 * The last stamp in the first pack that ends after a time or, going backward, in the last pack.
 * DT_NOBEGIN if there is none.  No pack is opened.
 */
TimestampTz
relata_commit_pack_end(TimestampTz after, ScanDirection direction, Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_seen(after, snapshot);
	TimestampTz stamp = seek_pack(scan, after, DT_NOEND, direction) ? pack_stamp(scan) : DT_NOBEGIN;

	relata_commit_scan_end(scan);
	return stamp;
}

/*
 * Take the lock of those who change or move rows of the log, until the transaction ends.  Commits
 * and readers do not wait for it.  Returns false if it is not free and we may not wait.
 */
bool
relata_commit_log_lock(bool wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, relata_extension_relid("commit_log"),
					   0);
	return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

/* The newest commit that a snapshot sees; all DT_NOBEGIN if there is none. */
RelataStamp
relata_commit_newest(Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	RelataStamp newest = {DT_NOBEGIN, DT_NOBEGIN, DT_NOBEGIN, 0};
	RelataCommit commit;

	/* A commit is packed only once there is a later one. */
	scan->with_packs = false;
	if (relata_commit_scan_next(scan, BackwardScanDirection, &commit))
		newest = commit.clock;
	relata_commit_scan_end(scan);
	return newest;
}
