/*-------------------------------------------------------------------------
 * durable.c
 *		Which visible commits neither a crash nor a failover can take back.
 *
 * Local WAL is flushed on demand.  A synchronous standby can only be waited for, and may be down,
 *so the clock remembers the last time that was confirmed.  On a standby, all that is visible was
 *flushed before it was replayed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "core/base/support.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/wal.h"
#include "upcalls.h"

#define LONGEST_NAP_MS 100

/* A standby that has owed an answer for this long is not waited for. */
#define STANDBY_PATIENCE_MS 250

/* Sleep in a polling loop, the longer the more milliseconds it has waited.  Returns the new sum. */
long
relata_nap(long waited)
{
	long nap = Min(waited + 1, LONGEST_NAP_MS);

	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return waited + nap;
}

/* Flush all the commits that a snapshot sees, and return a place in WAL that is past them. */
static XLogRecPtr
flush_visible(Snapshot snapshot)
{
	XLogRecPtr lsn = relata_clock_wal_covering(relata_commit_newest(snapshot).stamp, snapshot);

	XLogFlush(lsn);
	return lsn;
}

/*
 * Returns "time" once the commits up to it are durable; the snapshot must see them all.  If a
 * synchronous standby does not confirm them soon, returns the latest earlier time that is durable.
 */
TimestampTz
relata_make_durable(TimestampTz time, Snapshot snapshot)
{
	RelataDurability known;
	XLogRecPtr lsn;
	long waited = 0;

	if (RecoveryInProgress() || time <= relata_clock_durable())
		return time;
	lsn = flush_visible(snapshot);
	while ((known = relata_clock_note_wal(time, lsn)).durable < time &&
		   waited < STANDBY_PATIENCE_MS &&
		   !TimestampDifferenceExceeds(known.awaited_since, GetCurrentTimestamp(),
									   STANDBY_PATIENCE_MS))
		waited = relata_nap(waited);
	if (known.durable == DT_NOBEGIN && !IsInParallelMode())
		known = relata_clock_note_wal(relata_upcalls.stored_stable_time(), InvalidXLogRecPtr);
	return Min(time, known.durable);
}

/*
 * Make the commits up to a time that a snapshot sees survive a crash, without waiting for a
 * standby.  Returns how far that now holds, which is no earlier than "time".
 */
TimestampTz
relata_flush_commits(TimestampTz time, Snapshot snapshot)
{
	TimestampTz durable = RecoveryInProgress() ? DT_NOEND : relata_clock_durable();

	if (time <= durable)
		return durable;
	flush_visible(snapshot);
	return DT_NOEND;
}

/* Wait until a commit that has become visible is durable, however long a standby takes. */
void
relata_wait_for_durable(TimestampTz stamp)
{
	Snapshot snapshot;
	XLogRecPtr lsn;
	long waited = 0;

	if (RecoveryInProgress() || stamp <= relata_clock_durable())
		return;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	lsn = flush_visible(snapshot);
	UnregisterSnapshot(snapshot);
	while (relata_wal_safe() < lsn)
		waited = relata_nap(waited);
}

/* Let this transaction's COMMIT return only once it is durable, whatever the session has set. */
void
relata_commit_durably(void)
{
	if (synchronous_commit < SYNCHRONOUS_COMMIT_REMOTE_FLUSH)
		relata_set_config("synchronous_commit", "on", GUC_ACTION_LOCAL);
}
