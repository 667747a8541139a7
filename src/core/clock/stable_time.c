/*-------------------------------------------------------------------------
 * stable_time.c
 *		The time up to which the past can no longer change.
 *
 * It is worked out from the commit log as a snapshot sees it, so it is right in
 * an old snapshot and on a standby.  A visible commit vouches for its watermark.
 * From there the time moves over each visible commit that has nothing unknown
 * before it, and stops where the commits are not known to be durable.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "fmgr.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/mirror.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/stable_time.h"

#define NOTICE_AFTER_MS 2000

/*
 * Return the time up to which a standby knows that every stamp has finished.
 *
 * A standby has no list of unfinished stamps.  But whoever holds one has written
 * WAL before taking it, so while no known transaction is running, every stamp up to
 * the newest commit has finished.  On a busy primary the next watermark says so.
 */
static TimestampTz
finished_on_standby(Snapshot snapshot)
{
	static TimestampTz finished = DT_NOBEGIN;

	if (snapshot->xmin == ReadNextTransactionId())
		finished = relata_commit_newest(snapshot).stamp;
	return finished;
}

/*
 * Return the time up to which every stamp is known to have finished, or
 * DT_NOBEGIN.  The log alone cannot tell, as a transaction that aborts after
 * taking its stamp leaves no row.
 */
static TimestampTz
known_finished(Snapshot snapshot)
{
	if (relata_database_is_mirror())
		return DT_NOBEGIN;
	return RecoveryInProgress() ? finished_on_standby(snapshot) : relata_clock_finished(NULL);
}

/* The time up to which a snapshot sees every commit that there will ever be, durable or not. */
TimestampTz
relata_visible_time_in(Snapshot snapshot)
{
	TimestampTz finished = known_finished(snapshot);
	RelataStamp newest = relata_commit_newest(snapshot);
	TimestampTz visible = newest.watermark;

	if (visible < newest.stamp)
	{
		RelataCommitScan *scan = relata_commit_scan_begin(visible, snapshot);
		RelataCommit commit;

		while (relata_commit_scan_next(scan, ForwardScanDirection, &commit) &&
			   !TransactionIdIsValid(commit.unseen) &&
			   (commit.clock.predecessor <= visible || commit.clock.stamp <= finished))
			visible = commit.clock.stamp;
		relata_commit_scan_end(scan);
	}
	return visible;
}

/*
 * Return the stable time for a snapshot: it sees every commit up to then, and
 * all of those are durable.  This may flush WAL, and wait briefly for a
 * synchronous standby.
 */
TimestampTz
relata_stable_time_in(Snapshot snapshot)
{
	return relata_make_durable(relata_visible_time_in(snapshot), snapshot);
}

/*
 * Send a NOTICE that says what keeps the stable time before "stamp": a
 * synchronous standby or an unfinished transaction.  "waiting" is the first
 * words of the message.
 */
void
relata_report_held_back(const char *waiting, TimestampTz stamp)
{
	TransactionId holder = InvalidTransactionId;

	if (!RecoveryInProgress() && !relata_database_is_mirror() &&
		relata_clock_finished(&holder) >= stamp)
		ereport(NOTICE,
				(errmsg("%s for a synchronous standby", waiting),
				 errdetail("A failover could still take back commits that it has not confirmed."),
				 errhint("Compare pg_stat_replication with synchronous_standby_names.")));
	else
		ereport(NOTICE,
				(errmsg("%s for an earlier transaction to finish", waiting),
				 TransactionIdIsValid(holder) ?
					 errdetail("Transaction %u holds the stable time back.", holder) :
					 0,
				 errhint("Look for it in pg_prepared_xacts or pg_stat_activity on the primary.")));
}

/* Wait until the stable time covers every commit so far, and return it. */
TimestampTz
relata_wait_for_stable(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TimestampTz target = relata_commit_newest(snapshot).stamp;
	TimestampTz stable;
	long waited = 0;

	while ((stable = relata_stable_time_in(snapshot)) < target)
	{
		long before = waited;

		UnregisterSnapshot(snapshot);
		waited = relata_nap(waited);
		if (before < NOTICE_AFTER_MS && waited >= NOTICE_AFTER_MS)
			relata_report_held_back("waiting", target);
		snapshot = RegisterSnapshot(GetLatestSnapshot());
	}
	UnregisterSnapshot(snapshot);
	return stable;
}

/*
 * Wait until every stamp up to a past time has finished, and then do as
 * relata_wait_for_stable().  If the result is earlier than "time", no commit
 * lies between the two.  Not for use on a standby; raises an error in a mirror.
 */
TimestampTz
relata_wait_for_stable_at(TimestampTz time)
{
	TransactionId holder;

	if (relata_database_is_mirror())
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not pin a query to a system time that is not settled"),
				 errdetail("This server cannot tell that it has received every commit up to that "
						   "time."),
				 errhint("Ask for a time no later than relata.stable_time().")));
	while (relata_clock_finished(&holder) < time && TransactionIdIsValid(holder) &&
		   !TransactionIdIsCurrentTransactionId(holder))
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
	return relata_wait_for_stable();
}

PG_FUNCTION_INFO_V1(relata_stable_time);
/*
 * SQL function relata.stable_time(): the latest time up to which every commit
 * is durable and visible.  One statement must get one answer, and may ask for
 * every row.  Two snapshots of a statement see the same commits if they agree
 * on xmax and on how many transactions below it are running.
 */
Datum
relata_stable_time(PG_FUNCTION_ARGS)
{
	static TimestampTz statement = DT_NOBEGIN;
	static TransactionId xmax;
	static int64 running;
	static TimestampTz answer;
	Snapshot snapshot = GetActiveSnapshot();
	int64 now_running = (int64) snapshot->xcnt + snapshot->subxcnt;

	if (statement != GetCurrentStatementStartTimestamp() || xmax != snapshot->xmax ||
		running != now_running)
	{
		answer = relata_stable_time_in(snapshot);
		statement = GetCurrentStatementStartTimestamp();
		xmax = snapshot->xmax;
		running = now_running;
	}
	PG_RETURN_TIMESTAMPTZ(answer);
}

PG_FUNCTION_INFO_V1(relata_wait_stable);
/*
 * SQL function relata.wait_stable(): wait until the stable time covers all
 * commits so far, and return it.
 */
Datum
relata_wait_stable(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(relata_wait_for_stable());
}
