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
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "catalog/mirror.h"
#include "clock/clock.h"
#include "clock/commit_log.h"

/* Tables share these slots; a collision costs an index probe, no more. */
#define ENDED_SLOTS 32

typedef struct DatabaseClock
{
	Oid database;
	int backends; /* at 0, another database may take the slot */
	TimestampTz last_stamp;
	pg_atomic_uint64 next_row_id;
	pg_atomic_uint64 last_ended[ENDED_SLOTS];
} DatabaseClock;

typedef struct Unfinished
{
	Oid database;
	TransactionId xid;
	TimestampTz stamp;
	bool prepared;
} Unfinished;

typedef struct SharedClock
{
	int nunfinished;
	Unfinished unfinished[FLEXIBLE_ARRAY_MEMBER];
} SharedClock;

static LWLock *lock; /* guards all but the atomics */
static SharedClock *shared;
static DatabaseClock *databases; /* MaxBackends of them */

static DatabaseClock *my_clock = NULL;
static bool loaded = false;
static TimestampTz my_stamp = DT_NOBEGIN;
static TimestampTz last_commit = DT_NOBEGIN;

static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

/* A backend can have a stamp, and be restoring a commit log too. */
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

static void
request_memory(void)
{
	if (next_shmem_request)
		next_shmem_request();
	RequestAddinShmemSpace(shared_size() + sizeof(DatabaseClock) * MaxBackends);
	RequestNamedLWLockTranche("relata_clock", 1);
}

static void
start_memory(void)
{
	bool found;

	if (next_shmem_startup)
		next_shmem_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche("relata_clock")->lock;
	shared = ShmemInitStruct("relata stamps", shared_size(), &found);
	databases = ShmemInitStruct("relata clocks", sizeof(DatabaseClock) * MaxBackends, &found);
	if (!found)
	{
		shared->nunfinished = 0;
		memset(databases, 0, sizeof(DatabaseClock) * MaxBackends);
	}
	LWLockRelease(AddinShmemInitLock);
}

void
relata_clock_init(void)
{
	next_shmem_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = start_memory;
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

static void
claim_database_slot(void)
{
	DatabaseClock *slot = NULL;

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
		slot->last_stamp = DT_NOBEGIN;
		pg_atomic_init_u64(&slot->next_row_id, 1);
		for (int i = 0; i < ENDED_SLOTS; i++)
			pg_atomic_init_u64(&slot->last_ended[i], 0);
		my_clock = slot;
	}
	my_clock->backends++;
	LWLockRelease(lock);
	on_shmem_exit(detach, (Datum) 0);
}

/* The caller holds the lock exclusively, here and in the next four. */
static void
drop_ended_prepared(void)
{
	for (int i = shared->nunfinished - 1; i >= 0; i--)
		if (shared->unfinished[i].prepared && !TransactionIdIsInProgress(shared->unfinished[i].xid))
			shared->unfinished[i] = shared->unfinished[--shared->nunfinished];
}

static Unfinished *
find_unfinished(TimestampTz stamp)
{
	for (int i = 0; i < shared->nunfinished; i++)
		if (shared->unfinished[i].database == MyDatabaseId && shared->unfinished[i].stamp == stamp)
			return &shared->unfinished[i];
	return NULL;
}

static void
add_unfinished(TransactionId xid, TimestampTz stamp, bool prepared)
{
	if (shared->nunfinished == most_unfinished())
		elog(ERROR, "more unfinished relata stamps than there are transactions");
	shared->unfinished[shared->nunfinished++] = (Unfinished){MyDatabaseId, xid, stamp, prepared};
}

/* A restore writes many rows of the log in one transaction.  Its earliest stands for all. */
static void
note_in_progress(TransactionId xid, TimestampTz stamp)
{
	drop_ended_prepared();
	for (Unfinished *known = shared->unfinished; known < shared->unfinished + shared->nunfinished; known++)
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
 * Catch up with the end of the commit log.  A row there whose transaction is in
 * progress, and whose stamp we do not know, was prepared before a restart.
 */
void
relata_clock_reload(void)
{
	RelataCommitScan *scan = relata_commit_scan_begin(DT_NOBEGIN, NULL);
	TimestampTz watermark = DT_NOBEGIN;
	RelataCommit commit;

	if (my_clock == NULL)
		claim_database_slot();
	while (relata_commit_scan_next(scan, BackwardScanDirection, &commit) && commit.clock.stamp > watermark)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		my_clock->last_stamp = Max(my_clock->last_stamp, commit.clock.stamp);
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

/* Not on a standby, whose log is still growing under it. */
void
relata_clock_attach(void)
{
	if (!loaded)
		relata_clock_reload();
}

/* Take this transaction's stamp, which will be later than "after". */
RelataStamp
relata_clock_take(TimestampTz after)
{
	TransactionId xid = GetTopTransactionId();
	TimestampTz now = GetCurrentTimestamp();
	const Unfinished *oldest;
	RelataStamp result;

	if (relata_database_is_mirror())
		relata_mirror_refuse("commit a change of history");
	relata_clock_attach();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	result.stamp = Max(now, Max(my_clock->last_stamp, after) + 1);
	oldest = oldest_unfinished(&result.predecessor);
	result.watermark = oldest ? oldest->stamp - 1 : result.stamp;
	result.next_row_id = (int64) pg_atomic_read_u64(&my_clock->next_row_id);
	add_unfinished(xid, result.stamp, false);
	my_clock->last_stamp = my_stamp = result.stamp;
	LWLockRelease(lock);
	return result;
}

bool
relata_clock_has_stamp(void)
{
	return my_stamp != DT_NOBEGIN;
}

/* Called once others can see that this transaction has ended, or is prepared. */
void
relata_clock_finish(bool committed, bool prepared)
{
	Unfinished *mine;

	if (my_stamp == DT_NOBEGIN)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	mine = find_unfinished(my_stamp);
	if (prepared)
		mine->prepared = true;
	else
		*mine = shared->unfinished[--shared->nunfinished];
	LWLockRelease(lock);
	if (committed || prepared)
		last_commit = my_stamp;
	my_stamp = DT_NOBEGIN;
}

/*
 * The time up to which every stamp has finished.  *holder, if wanted, is the
 * transaction with the next one, or InvalidTransactionId.
 */
TimestampTz
relata_clock_finished(TransactionId *holder)
{
	const Unfinished *oldest;
	TimestampTz latest;
	TimestampTz finished;

	relata_clock_attach();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	oldest = oldest_unfinished(&latest);
	finished = oldest ? oldest->stamp - 1 : my_clock->last_stamp;
	if (holder != NULL)
		*holder = oldest ? oldest->xid : InvalidTransactionId;
	LWLockRelease(lock);
	return finished;
}

/* The first of "count" new row ids.  A sequence would disturb lastval(). */
int64
relata_row_ids_take(int64 count)
{
	relata_clock_attach();
	return (int64) pg_atomic_fetch_add_u64(&my_clock->next_row_id, count);
}

/* Never hand out an id up to "used". */
void
relata_row_ids_skip(int64 used)
{
	relata_clock_attach();
	raise_to(&my_clock->next_row_id, used + 1);
}

/* Say that a DELETE has ended the validity of a row of this table. */
void
relata_clock_note_ended(uint64 table_id, TimestampTz when)
{
	relata_clock_attach();
	raise_to(&my_clock->last_ended[table_id % ENDED_SLOTS], when);
}

/* No DELETE has ended a row of this table later than this. */
TimestampTz
relata_clock_last_ended(uint64 table_id)
{
	relata_clock_attach();
	return (TimestampTz) pg_atomic_read_u64(&my_clock->last_ended[table_id % ENDED_SLOTS]);
}

PG_FUNCTION_INFO_V1(relata_last_commit_time);
Datum
relata_last_commit_time(PG_FUNCTION_ARGS)
{
	if (last_commit == DT_NOBEGIN)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(last_commit);
}
