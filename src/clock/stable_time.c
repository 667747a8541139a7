/*-------------------------------------------------------------------------
 * stable_time.c
 *		The time up to which the past can no longer change.
 *
 * It is worked out from the commit log as a snapshot sees it, so it is right in
 * an old snapshot and on a standby.  A visible commit vouches for its watermark.
 * From there the time moves over each visible commit that has nothing unknown
 * before it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/mirror.h"
#include "clock/commit_log.h"
#include "clock/stable_time.h"

#define LONGEST_NAP_MS 100
#define NOTICE_AFTER_MS 2000

/* The newest commit that the snapshot sees; all DT_NOBEGIN if there is none. */
static RelataStamp
newest_visible(Snapshot snapshot, XLogRecPtr *unflushed)
{
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	RelataStamp newest = {DT_NOBEGIN, DT_NOBEGIN, DT_NOBEGIN, 0};
	RelataCommit commit;

	*unflushed = InvalidXLogRecPtr;
	if (relata_commit_scan_next(scan, BackwardScanDirection, &commit))
	{
		newest = commit.clock;
		*unflushed = relata_commit_scan_unflushed(scan);
	}
	relata_commit_scan_end(scan);
	return newest;
}

/*
 * A standby has no list of unfinished stamps.  But whoever holds one has written
 * WAL before taking it, so while no known transaction is running, every stamp up to
 * the newest commit has finished.  On a busy primary the next watermark says so.
 */
static TimestampTz
finished_on_standby(Snapshot snapshot)
{
	static TimestampTz finished = DT_NOBEGIN;
	XLogRecPtr unflushed;

	if (snapshot->xmin == ReadNextTransactionId())
		finished = newest_visible(snapshot, &unflushed).stamp;
	return finished;
}

TimestampTz
relata_stable_time_in(Snapshot snapshot)
{
	bool standby = RecoveryInProgress();

	/* A transaction that aborts after taking its stamp leaves no row to show for it.  A mirror cannot know of those. */
	TimestampTz finished = relata_database_is_mirror() ? DT_NOBEGIN : standby ? finished_on_standby(snapshot) :
																				relata_clock_finished(NULL);
	XLogRecPtr unflushed;
	RelataStamp newest = newest_visible(snapshot, &unflushed);
	TimestampTz stable = newest.watermark;

	if (stable < newest.stamp)
	{
		RelataCommitScan *scan = relata_commit_scan_begin(stable, snapshot);
		RelataCommit commit;

		while (relata_commit_scan_next(scan, ForwardScanDirection, &commit) && !TransactionIdIsValid(commit.unseen) &&
			   (commit.clock.predecessor <= stable || commit.clock.stamp <= finished))
		{
			XLogRecPtr lsn = relata_commit_scan_unflushed(scan);

			stable = commit.clock.stamp;
			unflushed = Max(unflushed, lsn);
		}
		relata_commit_scan_end(scan);
	}

	/* An asynchronous commit is visible while a crash could still undo it. */
	if (!standby && !XLogRecPtrIsInvalid(unflushed))
		XLogFlush(unflushed);
	return stable;
}

static void
report_holder(void)
{
	TransactionId holder = InvalidTransactionId;

	if (!RecoveryInProgress())
		relata_clock_finished(&holder);
	ereport(NOTICE,
			(errmsg("waiting for an earlier transaction to finish"),
			 TransactionIdIsValid(holder) ? errdetail("Transaction %u holds the stable time back.", holder) : 0,
			 errhint("Look for it in pg_prepared_xacts or pg_stat_activity on the primary.")));
}

/* Wait until the stable time covers every commit so far, and return it. */
TimestampTz
relata_wait_for_stable(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	XLogRecPtr unflushed;
	TimestampTz target = newest_visible(snapshot, &unflushed).stamp;
	TimestampTz stable;
	long waited = 0;

	while ((stable = relata_stable_time_in(snapshot)) < target)
	{
		long nap = Min(waited + 1, LONGEST_NAP_MS);

		UnregisterSnapshot(snapshot);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (waited < NOTICE_AFTER_MS && waited + nap >= NOTICE_AFTER_MS)
			report_holder();
		waited += nap;
		snapshot = RegisterSnapshot(GetLatestSnapshot());
	}
	UnregisterSnapshot(snapshot);
	return stable;
}

/*
 * One statement must get one answer, and may ask for every row.  Two snapshots
 * of a statement see the same commits if they agree on xmax and on how many
 * transactions below it are running.
 */
PG_FUNCTION_INFO_V1(relata_stable_time);
Datum
relata_stable_time(PG_FUNCTION_ARGS)
{
	static TimestampTz statement = DT_NOBEGIN;
	static TransactionId xmax;
	static int64 running;
	static TimestampTz answer;
	Snapshot snapshot = GetActiveSnapshot();
	int64 now_running = (int64) snapshot->xcnt + snapshot->subxcnt;

	if (statement != GetCurrentStatementStartTimestamp() || xmax != snapshot->xmax || running != now_running)
	{
		answer = relata_stable_time_in(snapshot);
		statement = GetCurrentStatementStartTimestamp();
		xmax = snapshot->xmax;
		running = now_running;
	}
	PG_RETURN_TIMESTAMPTZ(answer);
}

PG_FUNCTION_INFO_V1(relata_wait_stable);
Datum
relata_wait_stable(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(relata_wait_for_stable());
}
