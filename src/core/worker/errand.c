/*-------------------------------------------------------------------------
 * errand.c
 *		Start, list and stop the errands of a task in this database.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "core/worker/errand.h"
#include "core/worker/schedule.h"

#define SLOW_MS 1000

static bool
is_errand_of(const WorkerSlot *slot, int task)
{
	return slot->database == MyDatabaseId && slot->is_errand && slot->task == task;
}

static int
count_errands_of(Oid role)
{
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
		count += relata_schedule->workers[i].is_errand && relata_schedule->workers[i].role == role;
	return count;
}

/*
 * A role must give up all its places but one, and a role with no grants even that.  But one
 * with no grants takes nothing from one that has some.
 */
static bool
must_make_way(const WorkerSlot *slot, const WorkerSlot *wanted)
{
	if (slot->has_grants != wanted->has_grants)
		return wanted->has_grants;
	return count_errands_of(slot->role) > 1;
}

/* The errand to displace, in one database or with InvalidOid in any: the one that loses least. */
static WorkerSlot *
choose_displaced(const WorkerSlot *wanted, Oid database)
{
	WorkerSlot *chosen = NULL;

	if (count_errands_of(wanted->role) > 0)
		return NULL;
	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerSlot *slot = &relata_schedule->workers[i];

		if (!slot->is_errand || (OidIsValid(database) && slot->database != database))
			continue;
		if (slot->displaced)
			return slot;
		if (must_make_way(slot, wanted) && (chosen == NULL || slot->launched > chosen->launched))
			chosen = slot;
	}
	return chosen;
}

/* One that has yet to start is left alone. */
static void
end_errand(WorkerSlot *slot, bool displaced)
{
	if (slot->pid == 0)
		return;
	slot->displaced = displaced;
	(void) kill(slot->pid, SIGTERM);
}

/*
 * Start an errand for a role, or else make room for it if that role has none running.
 * No database may have all the places.
 */
RelataErrandStart
relata_errand_start(const RelataTask *task, int64 argument, Oid role, bool has_grants)
{
	WorkerSlot wanted = {.database = MyDatabaseId,
						 .task = relata_task_number(task),
						 .is_errand = true,
						 .argument = argument,
						 .role = role,
						 .has_grants = has_grants};
	RelataErrandStart result = RELATA_ERRAND_NO_ROOM;
	bool full_here;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	full_here = relata_schedule_count(MyDatabaseId, true) >= Max(relata_max_errands - 1, 1);
	if (full_here || relata_schedule_count(InvalidOid, true) >= relata_max_errands)
	{
		WorkerSlot *slot = choose_displaced(&wanted, full_here ? MyDatabaseId : InvalidOid);

		if (slot != NULL)
		{
			end_errand(slot, true);
			result = RELATA_ERRAND_MAKING_ROOM;
		}
	}
	else if (relata_worker_launch(wanted))
	{
		/* It is the launcher that notices a process which never starts. */
		relata_schedule_wake_launcher();
		result = RELATA_ERRAND_STARTED;
	}
	LWLockRelease(relata_schedule_lock);
	return result;
}

static void
end_errand_of(const RelataTask *task, int64 argument, bool displaced)
{
	int number = relata_task_number(task);

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_errand_of(slot, number) && slot->argument == argument)
			end_errand(slot, displaced);
	}
	LWLockRelease(relata_schedule_lock);
}

/* End an errand that is no longer wanted.  Does not wait. */
void
relata_errand_stop(const RelataTask *task, int64 argument)
{
	end_errand_of(task, argument, false);
}

/* End an errand that is in someone's way, and is to be started again.  Does not wait. */
void
relata_errand_displace(const RelataTask *task, int64 argument)
{
	end_errand_of(task, argument, true);
}

/* In the errand, as it exits.  The flag is set before the signal is sent. */
bool
relata_errand_is_displaced(void)
{
	return relata_worker_slot->displaced;
}

/* A RelataErrand for each. */
List *
relata_errands(const RelataTask *task)
{
	int number = relata_task_number(task);
	TimestampTz now = GetCurrentTimestamp();
	List *errands = NIL;

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_errand_of(slot, number))
		{
			RelataErrand *errand = palloc(sizeof(RelataErrand));

			*errand = (RelataErrand){slot->argument, slot->progress, slot->pid,
									 TimestampDifferenceExceeds(slot->launched, now, SLOW_MS)};
			errands = lappend(errands, errand);
		}
	}
	LWLockRelease(relata_schedule_lock);
	return errands;
}

/* The one with this argument in a list from relata_errands(), or NULL. */
const RelataErrand *
relata_errand_find(const List *errands, int64 argument)
{
	ListCell *cell;

	foreach(cell, errands)
	{
		if (((const RelataErrand *) lfirst(cell))->argument == argument)
			return lfirst(cell);
	}
	return NULL;
}

/* In the errand.  The figure is only shown, so it is written without the lock. */
void
relata_errand_report(int64 progress)
{
	relata_worker_slot->progress = progress;
}
