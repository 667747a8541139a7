/*-------------------------------------------------------------------------
 * lock_together.c
 *		Lock several tables that are in use, without holding up their users for long.
 *
 * Whoever waits for a lock makes all who come later wait too, and deadlocks with those who take the
 * same tables in another order.  So we queue only for a short time, and then let go of everything.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/try.h"
#include "core/ddl/lock_together.h"

#define ATTEMPTS 20

typedef struct Attempt
{
	List *relids;
	LOCKMODE mode;
	TimestampTz deadline;
} Attempt;

static void
lock_by(Oid relid, const Attempt *attempt)
{
	long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), attempt->deadline);

	RELATA_WITH(LockTimeout, (int) Max(left, 1), LockRelationOid(relid, attempt->mode));

	/* The time may have run out just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
}

static void
lock_all(void *argument)
{
	const Attempt *attempt = argument;

	foreach_oid(relid, attempt->relids)
		lock_by(relid, attempt);
}

/*
 * Take a lock on all these relations, or on none.  Others wait for an attempt that fails for at
 * most "patience" milliseconds.  Returns false after many of those.
 *
 * The caller holds ShareUpdateExclusiveLock on each, which has sent autovacuum away.
 */
bool
relata_lock_together(List *relids, LOCKMODE mode, int patience)
{
	List *tags = NIL;

	foreach_oid(relid, relids)
	{
		LOCKTAG *tag = palloc_object(LOCKTAG);

		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, relid);
		tags = lappend(tags, tag);
	}
	for (int i = 0; i < ATTEMPTS; i++)
	{
		Attempt attempt = {relids, mode, 0};
		ErrorData *error;

		/* This outlasts a long transaction without a place in the queue. */
		WaitForLockersMultiple(tags, mode, false);
		attempt.deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience);
		error = relata_try(RELATA_TRY_AND_KEEP, lock_all, &attempt);
		if (error == NULL)
			return true;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
	}
	return false;
}
