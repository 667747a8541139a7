/*-------------------------------------------------------------------------
 * settled.c
 *		Whether a snapshot has the final answer about a table at a system time.
 *
 * It has if it sees every commit to that table with a stamp up to that time, and none is still to
 * come.  A commit that it misses is on its way from its stamp to its rows of the commit log, or has
 * those rows: it is then about to be visible, or prepared, or later than the snapshot.
 *
 * A primary's clock knows the first kind.  A standby or a mirror can only tell from the log that it
 * has been sent, where each row names the latest stamp that was unfinished before it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/mirror.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/settled.h"
#include "core/clock/stable_time.h"

#define REMEMBERED_TABLES 64

/* How long a standby watches the primary's running transactions before it gives up. */
#define REPLAY_PATIENCE_MS 100

/* What is settled for one snapshot is so for every later one. */
typedef struct Remembered
{
	uint64 table_id;
	TransactionId xmax;
	int64 running;
	TimestampTz until;
} Remembered;

static Remembered remembered[REMEMBERED_TABLES];

static int64
running_in(Snapshot snapshot)
{
	return snapshot->takenDuringRecovery ? snapshot->subxcnt : (int64) snapshot->xcnt;
}

/*
 * Return the time that was last found settled for the table, provided that this
 * snapshot is no older than the one used then; otherwise DT_NOBEGIN.  A later
 * snapshot has a greater xmax, or the same xmax and no more running
 * transactions.
 */
static TimestampTz
recall(const Remembered *entry, uint64 table_id, Snapshot snapshot)
{
	bool as_new = TransactionIdFollows(snapshot->xmax, entry->xmax) ||
				  (snapshot->xmax == entry->xmax && running_in(snapshot) <= entry->running);

	return entry->table_id == table_id && as_new ? entry->until : DT_NOBEGIN;
}

static bool
lists_table(const RelataCommit *commit, uint64 table_id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata commit", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool found = false;

	foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit->changes))
		found |= changes->table_id == table_id;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return found;
}

/*
 * Look through the commits after "from" and up to "time" for one to the table that the snapshot
 * misses.  Unless the caller knows that all such have their rows, the log must prove that too.
 */
static RelataSettled
search_log(uint64 table_id, TimestampTz from, TimestampTz time, Snapshot snapshot, bool complete)
{
	RelataCommitScan *scan = relata_commit_scan_begin(from, snapshot);
	RelataSettled result = {from, InvalidTransactionId};
	TimestampTz whole_until = from; /* no stamp up to here lacks its row */
	bool listed_all = true;			/* has the last commit named all its tables? */
	RelataCommit commit;

	while (!TransactionIdIsValid(result.holder) &&
		   relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		bool missed = TransactionIdIsValid(commit.unseen) &&
					  !TransactionIdIsCurrentTransactionId(commit.unseen);

		if (!complete && commit.part == 0 &&
			(commit.clock.predecessor > whole_until || !listed_all))
			break;
		whole_until = commit.clock.stamp;
		if (commit.clock.stamp > time)
			break;
		if (missed && lists_table(&commit, table_id))
			result.holder = commit.unseen;

		/* Provenance is written after the last table. */
		listed_all = !missed || commit.provenance != (Datum) 0;
	}
	relata_commit_scan_end(scan);
	if (!TransactionIdIsValid(result.holder) && (complete || (whole_until >= time && listed_all)))
		result.until = time;
	return result;
}

/*
 * Has a standby replayed the end of every stamp up to a time?  Whoever takes a stamp has written
 * WAL before, so once any later commit has been replayed, all such holders are known to it.
 */
static bool
has_replayed(TimestampTz time, Snapshot snapshot)
{
	TransactionId xid = snapshot->xmin;
	TransactionId next;
	long waited = 0;

	if (!RecoveryInProgress() || GetLatestXTime() <= time)
		return false;
	next = ReadNextTransactionId();
	while (TransactionIdPrecedes(xid, next) && waited < REPLAY_PATIENCE_MS)
	{
		CHECK_FOR_INTERRUPTS();
		if (TransactionIdIsInProgress(xid))
			waited = relata_nap(waited);
		else
			TransactionIdAdvance(xid);
	}
	return !TransactionIdPrecedes(xid, next);
}

/* Try to show that "time" is settled, given that the earlier time "from" is. */
static RelataSettled
settle_recent(uint64 table_id, TimestampTz from, TimestampTz time, Snapshot snapshot)
{
	RelataSettled result = {from, InvalidTransactionId};
	bool complete = false;

	if (RecoveryInProgress() || relata_database_is_mirror())
	{
		result = search_log(table_id, from, time, snapshot, false);
		if (result.until < time && !TransactionIdIsValid(result.holder))
			complete = !relata_database_is_mirror() && has_replayed(time, snapshot);
	}
	else
	{
		result.holder = relata_clock_close_until(time, table_id, snapshot);
		complete = !TransactionIdIsValid(result.holder);
	}
	return complete ? search_log(table_id, from, time, snapshot, true) : result;
}

/*
 * Is a time settled for a table, as an MVCC snapshot sees it?  The time must be in the past.
 *
 * If so it stays so: later stamps are kept above it, and the commits up to it are flushed.  A time
 * no later than one that this backend has found settled costs a few comparisons.
 */
RelataSettled
relata_settled(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	Remembered *entry = &remembered[table_id % REMEMBERED_TABLES];
	RelataSettled result = {recall(entry, table_id, snapshot), InvalidTransactionId};
	TimestampTz visible;
	TimestampTz flushed;

	Assert(IsMVCCSnapshot(snapshot));
	if (time <= result.until)
		return result;
	visible = relata_visible_time_in(snapshot);
	result.until = Max(result.until, visible);
	if (time > result.until)
		result = settle_recent(table_id, result.until, time, snapshot);
	if (time > result.until)
		return result;
	flushed = relata_flush_commits(time, snapshot);
	result.until = Min(result.until, flushed);
	*entry = (Remembered){table_id, snapshot->xmax, running_in(snapshot), result.until};
	return result;
}
