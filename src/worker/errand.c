/*-------------------------------------------------------------------------
 * errand.c
 *		Start, list and stop the errands of a task in this database.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"

#include "worker/errand.h"
#include "worker/schedule.h"

static bool
is_errand_of(const WorkerSlot *slot, int task)
{
	return slot->database == MyDatabaseId && slot->is_errand && slot->task == task;
}

/* False if there is no room now.  No database may have all the places. */
bool
relata_errand_start(const RelataTask *task, int64 argument)
{
	WorkerSlot wanted = {.database = MyDatabaseId, .task = relata_task_number(task), .is_errand = true, .argument = argument};
	bool started;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	started = relata_schedule_count(InvalidOid, true) < relata_max_errands &&
			  relata_schedule_count(MyDatabaseId, true) < Max(relata_max_errands - 1, 1) && relata_worker_launch(wanted);

	/* It is the launcher that notices a process which never starts. */
	if (started)
		relata_schedule_wake_launcher();
	LWLockRelease(relata_schedule_lock);
	return started;
}

/* Does not wait.  An errand that has yet to start is left alone. */
void
relata_errand_stop(const RelataTask *task, int64 argument)
{
	int number = relata_task_number(task);

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_errand_of(slot, number) && slot->argument == argument && slot->pid != 0)
			(void) kill(slot->pid, SIGTERM);
	}
	LWLockRelease(relata_schedule_lock);
}

/* A RelataErrand for each. */
List *
relata_errands(const RelataTask *task)
{
	int number = relata_task_number(task);
	List *errands = NIL;

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (is_errand_of(slot, number))
		{
			RelataErrand *errand = palloc(sizeof(RelataErrand));

			*errand = (RelataErrand){slot->argument, slot->progress, slot->pid};
			errands = lappend(errands, errand);
		}
	}
	LWLockRelease(relata_schedule_lock);
	return errands;
}

/* In the errand.  The figure is only shown, so it is written without the lock. */
void
relata_errand_report(int64 progress)
{
	relata_worker_slot->progress = progress;
}
