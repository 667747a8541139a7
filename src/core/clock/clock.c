/*-------------------------------------------------------------------------
 * clock.c
 *		The commit clock and the row id counter of each database.
 *
 * Stamps are unique and increase.  Nothing here is durable: each backend raises
 * its database's clock to the end of the commit log before it first uses it,
 * which covers a restart, a promotion and a system clock that stepped back.
 *
 * A stamp is unfinished from when it is taken until its transaction is visible
 * or has aborted.  COMMIT PREPARED has no callback, so a prepared transaction's
 * stamp is dropped by whoever next finds that its xid has ended.
 *
 * Whoever drops a stamp notes how far WAL must be safe for that end to last.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/clock/commit_log.h"
#include "core/clock/wal.h"

/* Tables share these slots; a collision costs an index probe, no more. */
#define ENDED_SLOTS 32

/* A Bloom filter of table ids.  They are random, so their own bits serve as hashes. */
#define FILTER_HASHES 4
#define FILTER_HASH_BITS 9
#define FILTER_BITS (1 << FILTER_HASH_BITS)

typedef struct TableFilter
{
	uint64 words[FILTER_BITS / 64];
} TableFilter;

typedef struct DatabaseClock
{
	Oid database;
	int backends; /* at 0, another database may take the slot */
	TimestampTz last_stamp;
	TimestampTz closed_until; /* a reader was told that no stamp up to here is still to come */
	RelataDurability durability;
	pg_atomic_uint64 next_row_id;
	pg_atomic_uint64 last_ended[ENDED_SLOTS];
} DatabaseClock;

typedef struct Unfinished
{
	Oid database;
	TransactionId xid;
	TimestampTz stamp;
	bool prepared;
	TableFilter written; /* of no use once it is prepared: then the commit log tells */
} Unfinished;

typedef struct SharedClock
{
	XLogRecPtr ended_lsn; /* past the last record of every stamp that has been dropped */
	int nunfinished;
	Unfinished unfinished[FLEXIBLE_ARRAY_MEMBER];
} SharedClock;

static LWLock *lock; /* guards all but the atomics */
static SharedClock *shared;
static DatabaseClock *databases; /* MaxBackends of them */

static DatabaseClock *my_clock = NULL;
static bool loaded = false;
static TimestampTz my_stamp = DT_NOBEGIN;
static TimestampTz my_watermark;
static TableFilter my_tables;
static TimestampTz last_commit = DT_NOBEGIN;

/*
 * Size of the array of unfinished stamps.  A backend can need two entries: one
 * for its own stamp, and one for a commit log that it is restoring.
 */
static int
most_unfinished(void)
{
	return 2 * MaxBackends + max_prepared_xacts;
}

static Size
shared_size(void)
{
	return offsetof(SharedClock, unfinished) + sizeof(Unfinished) * most_unfinished();
}

/* Request the clock's shared memory and LWLock.  Called from shmem_request_hook. */
void
relata_clock_request_memory(void)
{
	RequestAddinShmemSpace(shared_size() + sizeof(DatabaseClock) * MaxBackends);
	RequestNamedLWLockTranche("relata_clock", 1);
}

/* Find or initialize the clock in shared memory.  Called from shmem_startup_hook. */
void
relata_clock_attach_memory(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche("relata_clock")->lock;
	shared = ShmemInitStruct("relata stamps", shared_size(), &found);
	databases = ShmemInitStruct("relata clocks", sizeof(DatabaseClock) * MaxBackends, &found);
	if (!found)
	{
		shared->ended_lsn = InvalidXLogRecPtr;
		shared->nunfinished = 0;
		memset(databases, 0, sizeof(DatabaseClock) * MaxBackends);
	}
	LWLockRelease(AddinShmemInitLock);
}

static void
raise_to(pg_atomic_uint64 *value, int64 floor)
{
	uint64 seen = pg_atomic_read_u64(value);

	while ((int64) seen < floor && !pg_atomic_compare_exchange_u64(value, &seen, floor))
		;
}

static void
detach(int code, Datum arg)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	my_clock->backends--;
	LWLockRelease(lock);
}

/* Point my_clock at this database's shared clock, taking over an unused slot if it has none. */
static void
claim_database_slot(void)
{
	DatabaseClock *slot = NULL;

	if (my_clock != NULL)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	for (int i = 0; i < MaxBackends && my_clock == NULL; i++)
	{
		if (databases[i].database == MyDatabaseId)
			my_clock = &databases[i];
		else if (databases[i].backends == 0 && (slot == NULL || OidIsValid(slot->database)))
			slot = &databases[i];
	}
	if (my_clock == NULL)
	{
		if (slot == NULL)
			elog(ERROR, "more relata clocks in use than there are backends");
		slot->database = MyDatabaseId;
		slot->last_stamp = slot->closed_until = DT_NOBEGIN;
		slot->durability = (RelataDurability){.durable = DT_NOBEGIN};
		pg_atomic_init_u64(&slot->next_row_id, 1);
		for (int i = 0; i < ENDED_SLOTS; i++)
			pg_atomic_init_u64(&slot->last_ended[i], 0);
		my_clock = slot;
	}
	my_clock->backends++;
	LWLockRelease(lock);
	on_shmem_exit(detach, (Datum) 0);
}

/*
 * Note that a transaction has ended whose commit record is at an LSN that we do
 * not know.  The present end of WAL is certainly past it.
 *
 * The caller holds the clock's lock exclusively, here and in the next five
 * functions.
 */
static void
note_ended_elsewhere(void)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	shared->ended_lsn = relata_wal_end();
}

static void
drop_ended_prepared(void)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	for (int i = shared->nunfinished - 1; i >= 0; i--)
	{
		if (shared->unfinished[i].prepared && !TransactionIdIsInProgress(shared->unfinished[i].xid))
		{
			shared->unfinished[i] = shared->unfinished[--shared->nunfinished];
			note_ended_elsewhere();
		}
	}
}

static Unfinished *
find_unfinished(TimestampTz stamp)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	for (int i = 0; i < shared->nunfinished; i++)
		if (shared->unfinished[i].database == MyDatabaseId && shared->unfinished[i].stamp == stamp)
			return &shared->unfinished[i];
	return NULL;
}

static void
add_unfinished(TransactionId xid, TimestampTz stamp, bool prepared)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	if (shared->nunfinished == most_unfinished())
		elog(ERROR, "more unfinished relata stamps than there are transactions");
	shared->unfinished[shared->nunfinished++] = (Unfinished){MyDatabaseId, xid, stamp, prepared,
															 my_tables};
}

/*
 * Record a stamp that was found in the commit log, and whose transaction is
 * still running.  A restore writes many rows of the log in one transaction;
 * only its earliest stamp is kept, as that holds back the rest.
 */
static void
note_in_progress(TransactionId xid, TimestampTz stamp)
{
	drop_ended_prepared();
	for (Unfinished *known = shared->unfinished; known < shared->unfinished + shared->nunfinished;
		 known++)
	{
		if (known->xid == xid && known->prepared)
		{
			known->stamp = Min(known->stamp, stamp);
			return;
		}
	}
	add_unfinished(xid, stamp, true);
}

/* The oldest unfinished stamp of this database, and in *latest the newest. */
static const Unfinished *
oldest_unfinished(TimestampTz *latest)
{
	const Unfinished *oldest = NULL;

	drop_ended_prepared();
	*latest = DT_NOBEGIN;
	for (int i = 0; i < shared->nunfinished; i++)
	{
		const Unfinished *other = &shared->unfinished[i];

		if (other->database != MyDatabaseId)
			continue;
		if (oldest == NULL || other->stamp < oldest->stamp)
			oldest = other;
		*latest = Max(*latest, other->stamp);
	}
	return oldest;
}

/*
 * Advance the shared clock and the row id counter past everything in the commit
 * log.
 *
 * This is the clock's recovery.  The log is read backwards, as far as the
 * latest committed watermark.  A row whose transaction is still in progress,
 * and whose stamp we do not know, was prepared before a restart; its stamp is
 * entered as unfinished.  The caller is in a transaction.
 */
void
relata_clock_reload(void)
{
	RelataCommitScan *scan = relata_commit_scan_begin(DT_NOBEGIN, NULL);
	TimestampTz watermark = DT_NOBEGIN;
	RelataCommit commit;

	claim_database_slot();
	while (relata_commit_scan_next(scan, BackwardScanDirection, &commit) &&
		   commit.clock.stamp > watermark)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		if (commit.clock.stamp > my_clock->last_stamp)
		{
			my_clock->last_stamp = commit.clock.stamp;
			note_ended_elsewhere();
		}
		if (TransactionIdIsValid(commit.unseen) && find_unfinished(commit.clock.stamp) == NULL)
			note_in_progress(commit.unseen, commit.clock.stamp);
		LWLockRelease(lock);

		raise_to(&my_clock->next_row_id, commit.clock.next_row_id);
		for (int i = 0; i < ENDED_SLOTS; i++)
			raise_to(&my_clock->last_ended[i], commit.clock.stamp);
		if (!TransactionIdIsValid(commit.unseen))
			watermark = Max(watermark, commit.clock.watermark);
	}
	relata_commit_scan_end(scan);
	loaded = true;
}

/*
 * Load the clock from the commit log, unless this backend has done so already.
 * Do not call this on a standby, where replay would keep adding commits that
 * the clock does not know.
 */
static void
attach(void)
{
	if (!loaded)
		relata_clock_reload();
}

static int
filter_bit(uint64 table_id, int hash)
{
	return (int) ((table_id >> (hash * FILTER_HASH_BITS)) % FILTER_BITS);
}

static bool
filter_has(const TableFilter *filter, uint64 table_id)
{
	for (int i = 0; i < FILTER_HASHES; i++)
		if (!(filter->words[filter_bit(table_id, i) / 64] & UINT64CONST(1)
																<< filter_bit(table_id, i) % 64))
			return false;
	return true;
}

/* Say, just before taking a stamp, that the transaction has changed this table's versions. */
void
relata_clock_note_written(uint64 table_id)
{
	for (int i = 0; i < FILTER_HASHES; i++)
		my_tables.words[filter_bit(table_id, i) / 64] |= UINT64CONST(1)
														 << filter_bit(table_id, i) % 64;
}

/*
 * Take this transaction's stamp.  It is the current time, unless it must be
 * later to follow the previous stamp, "after", or a time that a reader has
 * closed with relata_clock_close_until().
 *
 * The stamp holds back the stable time until relata_clock_finish(), so the
 * caller should already have every lock that it could wait long for.  A
 * transaction calls this at most once.  Raises an error in a mirror.
 */
RelataStamp
relata_clock_take(TimestampTz after)
{
	TransactionId xid = GetTopTransactionId();
	TimestampTz now = GetCurrentTimestamp();
	const Unfinished *oldest;
	RelataStamp result;

	Assert(!relata_clock_has_stamp() && !RecoveryInProgress());
	if (relata_database_is_mirror())
		relata_mirror_refuse("commit a change of history");
	attach();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	after = Max(after, my_clock->closed_until);
	result.stamp = Max(now, Max(my_clock->last_stamp, after) + 1);
	oldest = oldest_unfinished(&result.predecessor);
	result.watermark = oldest ? oldest->stamp - 1 : result.stamp;
	result.next_row_id = (int64) pg_atomic_read_u64(&my_clock->next_row_id);
	add_unfinished(xid, result.stamp, false);
	my_clock->last_stamp = my_stamp = result.stamp;
	LWLockRelease(lock);
	my_watermark = result.watermark;
	my_tables = (TableFilter){0};
	return result;
}

/* Has the current transaction taken its stamp? */
bool
relata_clock_has_stamp(void)
{
	return my_stamp != DT_NOBEGIN;
}

/*
 * Mark this transaction's stamp, if it has one, as finished, which lets the
 * stable time pass it.  The stamp of a prepared transaction stays unfinished
 * until its xid ends.
 *
 * Must be called only once other backends can see that the transaction has
 * committed, aborted or been prepared.
 */
void
relata_clock_finish(bool committed, bool prepared)
{
	Unfinished *mine;
	XLogRecPtr safe;

	if (my_stamp == DT_NOBEGIN)
		return;
	safe = committed ? relata_wal_safe() : InvalidXLogRecPtr;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	mine = find_unfinished(my_stamp);
	Assert(mine != NULL && !mine->prepared);
	if (prepared)
		mine->prepared = true;
	else
		*mine = shared->unfinished[--shared->nunfinished];
	if (committed)
	{
		shared->ended_lsn = Max(shared->ended_lsn, XactLastCommitEnd);
		if (shared->ended_lsn <= safe)
			my_clock->durability.durable = Max(my_clock->durability.durable, my_watermark);
	}
	LWLockRelease(lock);
	if (committed || prepared)
		last_commit = my_stamp;
	my_stamp = DT_NOBEGIN;
}

/*
 * Return the time up to which every stamp of this database has finished.  If
 * "holder" is not NULL, it is set to the transaction with the oldest unfinished
 * stamp, or to InvalidTransactionId.  Not for use on a standby.
 */
TimestampTz
relata_clock_finished(TransactionId *holder)
{
	const Unfinished *oldest;
	TimestampTz latest;
	TimestampTz finished;

	attach();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	oldest = oldest_unfinished(&latest);
	finished = oldest ? oldest->stamp - 1 : my_clock->last_stamp;
	if (holder != NULL)
		*holder = oldest ? oldest->xid : InvalidTransactionId;
	LWLockRelease(lock);
	return finished;
}

/*
 * Give out no more stamps up to a time, which must be in the past.
 *
 * Returns a transaction that has such a stamp, has written to the table, and is committing out of
 * the snapshot's sight; or InvalidTransactionId.  Every other holder of such a stamp has already
 * written its rows of the commit log.  Not on a standby or a mirror.
 */
TransactionId
relata_clock_close_until(TimestampTz time, uint64 table_id, Snapshot snapshot)
{
	TransactionId holder = InvalidTransactionId;

	attach();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	my_clock->closed_until = Max(my_clock->closed_until, time);
	for (int i = 0; i < shared->nunfinished && !TransactionIdIsValid(holder); i++)
	{
		const Unfinished *other = &shared->unfinished[i];

		if (other->database == MyDatabaseId && !other->prepared && other->stamp <= time &&
			other->xid != GetTopTransactionIdIfAny() && filter_has(&other->written, table_id) &&
			XidInMVCCSnapshot(other->xid, snapshot))
			holder = other->xid;
	}
	LWLockRelease(lock);
	return holder;
}

/*
 * Return the time up to which every commit is known to survive a crash and a
 * failover.  This and the next two functions are not for use on a standby.
 */
TimestampTz
relata_clock_durable(void)
{
	TimestampTz durable;

	claim_database_slot();
	LWLockAcquire(lock, LW_SHARED);
	durable = my_clock->durability.durable;
	LWLockRelease(lock);
	return durable;
}

/*
 * Return an LSN that is past the commit record of every commit that the
 * snapshot sees.  "newest" is the stamp of the last of them.  The end of WAL
 * would always do, but an earlier LSN is more often flushed already.
 */
XLogRecPtr
relata_clock_wal_covering(TimestampTz newest, Snapshot snapshot)
{
	XLogRecPtr lsn;
	bool all_noted;

	claim_database_slot();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	drop_ended_prepared();
	lsn = shared->ended_lsn;

	/* A restore and a subscription add commits that took no stamp here. */
	all_noted = newest <= my_clock->last_stamp;

	/* A commit is visible a moment before it drops its stamp. */
	for (int i = 0; i < shared->nunfinished; i++)
		if (shared->unfinished[i].database == MyDatabaseId)
			all_noted &= XidInMVCCSnapshot(shared->unfinished[i].xid, snapshot);
	LWLockRelease(lock);
	return all_noted ? lsn : relata_wal_end();
}

/*
 * Record that every commit up to "time" is durable once WAL is safe up to
 * "lsn", and return what is now known to be durable.  If the LSN is not safe
 * yet, the claim is kept for a later call to confirm, unless an older one is
 * waiting.
 */
RelataDurability
relata_clock_note_wal(TimestampTz time, XLogRecPtr lsn)
{
	XLogRecPtr safe = relata_wal_safe();
	TimestampTz now = GetCurrentTimestamp();
	RelataDurability known;

	claim_database_slot();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	known = my_clock->durability;
	if (!XLogRecPtrIsInvalid(known.awaited_lsn) && known.awaited_lsn <= safe)
		known = (RelataDurability){.durable = Max(known.durable, known.awaited)};
	if (lsn <= safe)
		known.durable = Max(known.durable, time);
	else if (XLogRecPtrIsInvalid(known.awaited_lsn))
		known = (RelataDurability){known.durable, time, lsn, now};
	my_clock->durability = known;
	LWLockRelease(lock);
	return known;
}

/*
 * Reserve "count" consecutive row ids, and return the first.  A rollback does
 * not give them back.  They do not come from a sequence, because that would
 * change the session's lastval().
 */
int64
relata_row_ids_take(int64 count)
{
	attach();
	return (int64) pg_atomic_fetch_add_u64(&my_clock->next_row_id, count);
}

/* Advance the row id counter past "used", an id that a loaded version brought with it. */
void
relata_row_ids_skip(int64 used)
{
	attach();
	raise_to(&my_clock->next_row_id, used + 1);
}

/* Say that a DELETE has ended the validity of a row of this table. */
void
relata_clock_note_ended(uint64 table_id, TimestampTz when)
{
	attach();
	raise_to(&my_clock->last_ended[table_id % ENDED_SLOTS], when);
}

/*
 * Return an upper bound on the valid times at which DELETEs have ended rows of
 * this table.  Tables share slots, so it can be too late.  It lets key_check.c
 * skip most searches of history.
 */
TimestampTz
relata_clock_last_ended(uint64 table_id)
{
	attach();
	return (TimestampTz) pg_atomic_read_u64(&my_clock->last_ended[table_id % ENDED_SLOTS]);
}

PG_FUNCTION_INFO_V1(relata_last_commit_time);
/*
 * SQL function relata.last_commit_time(): the stamp of the last transaction of
 * this session that had one.
 */
Datum
relata_last_commit_time(PG_FUNCTION_ARGS)
{
	if (last_commit == DT_NOBEGIN)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(last_commit);
}
