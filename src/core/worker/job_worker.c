/*-------------------------------------------------------------------------
 * job_worker.c
 *		Start, list and stop the job workers of a task in this database.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/worker/job_worker.h"
#include "core/worker/schedule.h"

#define SLOW_MS 1000

static bool
is_job_worker_of(const WorkerSlot *slot, int task)
{
	return slot->database == MyDatabaseId && slot->is_job_worker && slot->task == task;
}

static int
count_job_workers_of(Oid role)
{
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
		count +=
			relata_schedule->workers[i].is_job_worker && relata_schedule->workers[i].role == role;
	return count;
}

/*
 * Must the job worker in "slot" give up its place to the wanted one?
 *
 * A role must give up all its places but one, and a role with no grants even that.  But one
 * with no grants takes nothing from one that has some.
 */
static bool
must_make_way(const WorkerSlot *slot, const WorkerSlot *wanted)
{
	if (slot->has_grants != wanted->has_grants)
		return wanted->has_grants;
	return count_job_workers_of(slot->role) > 1;
}

/*
 * The job worker to displace, in one database or with InvalidOid in any: the one that loses least.
 */
static WorkerSlot *
choose_displaced(const WorkerSlot *wanted, Oid database)
{
	WorkerSlot *chosen = NULL;

	if (count_job_workers_of(wanted->role) > 0)
		return NULL;
	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerSlot *slot = &relata_schedule->workers[i];

		if (!slot->is_job_worker || (OidIsValid(database) && slot->database != database))
			continue;
		if (slot->displaced)
			return slot;
		if (must_make_way(slot, wanted) && (chosen == NULL || slot->launched > chosen->launched))
			chosen = slot;
	}
	return chosen;
}

/* Send SIGTERM to a job worker.  One that has yet to start is left alone. */
static void
end_job_worker(WorkerSlot *slot, bool displaced)
{
	if (slot->pid == 0)
		return;
	slot->displaced = displaced;
	(void) kill(slot->pid, SIGTERM);
}

/*
 * Start a job worker for a role, or else make room for it if that role has none running.
 * No database may have all the places.
 */
RelataJobWorkerStart
relata_job_worker_start(const RelataTask *task, int64 argument, Oid role, bool has_grants)
{
	WorkerSlot wanted = {.database = MyDatabaseId,
						 .task = relata_task_number(task),
						 .is_job_worker = true,
						 .argument = argument,
						 .role = role,
						 .has_grants = has_grants};
	RelataJobWorkerStart result = RELATA_JOB_WORKER_NO_ROOM;
	bool full_here;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	full_here = relata_schedule_count(MyDatabaseId, true) >= Max(relata_max_job_workers - 1, 1);
	if (full_here || relata_schedule_count(InvalidOid, true) >= relata_max_job_workers)
	{
		WorkerSlot *slot = choose_displaced(&wanted, full_here ? MyDatabaseId : InvalidOid);

		if (slot != NULL)
		{
			end_job_worker(slot, true);
			result = RELATA_JOB_WORKER_MAKING_ROOM;
		}
	}
	else if (relata_worker_launch(wanted))
	{
		/* It is the launcher that notices a process which never starts. */
		relata_schedule_wake_launcher();
		result = RELATA_JOB_WORKER_STARTED;
	}
	LWLockRelease(relata_schedule_lock);
	return result;
}

static void
end_job_worker_of(const RelataTask *task, int64 argument, bool displaced)
{
	int number = relata_task_number(task);

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_job_worker_of(slot, number) && slot->argument == argument)
			end_job_worker(slot, displaced);
	}
	LWLockRelease(relata_schedule_lock);
}

/* End a job worker that is no longer wanted.  Does not wait. */
void
relata_job_worker_stop(const RelataTask *task, int64 argument)
{
	end_job_worker_of(task, argument, false);
}

/* End a job worker that is in someone's way, and is to be started again.  Does not wait. */
void
relata_job_worker_displace(const RelataTask *task, int64 argument)
{
	end_job_worker_of(task, argument, true);
}

/*
 * Was this job worker told to stop because it was displaced?  Called as it
 * exits; the flag is set before the signal is sent.
 */
bool
relata_job_worker_is_displaced(void)
{
	return relata_worker_slot->displaced;
}

/* A RelataJobWorker for each. */
List *
relata_job_workers(const RelataTask *task)
{
	int number = relata_task_number(task);
	TimestampTz now = GetCurrentTimestamp();
	List *job_workers = NIL;

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_job_worker_of(slot, number))
		{
			RelataJobWorker *job_worker = palloc_object(RelataJobWorker);

			*job_worker =
				(RelataJobWorker){slot->argument, slot->progress, slot->pid,
								  TimestampDifferenceExceeds(slot->launched, now, SLOW_MS)};
			job_workers = lappend(job_workers, job_worker);
		}
	}
	LWLockRelease(relata_schedule_lock);
	return job_workers;
}

/* The one with this argument in a list from relata_job_workers(), or NULL. */
const RelataJobWorker *
relata_job_worker_find(const List *job_workers, int64 argument)
{
	foreach_ptr(RelataJobWorker, worker, job_workers)
		if (worker->argument == argument)
			return worker;
	return NULL;
}

/*
 * Publish this job worker's progress.  The figure is only shown, so it is
 * written without the lock.
 */
void
relata_job_worker_report(int64 progress)
{
	relata_worker_slot->progress = progress;
}
