/*-------------------------------------------------------------------------
 * schedule.c
 *		The shared record of which tasks are due in which database.
 *
 * Nothing here is durable.  Each task keeps its own backlog in its database, and
 * finds it again in the run that follows a restart.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "core/worker/schedule.h"

Schedule *relata_schedule;
LWLock *relata_schedule_lock;

static Size
schedule_size(void)
{
	return MAXALIGN(sizeof(Schedule)) + sizeof(DatabaseState) * relata_max_databases +
		   sizeof(WorkerSlot) * max_worker_processes;
}

/* Request the schedule's shared memory and LWLock.  Called from shmem_request_hook. */
void
relata_schedule_request_memory(void)
{
	RequestAddinShmemSpace(schedule_size());
	RequestNamedLWLockTranche("relata_schedule", 1);
}

/* Find or initialize the schedule in shared memory.  Called from shmem_startup_hook. */
void
relata_schedule_attach_memory(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	relata_schedule_lock = &GetNamedLWLockTranche("relata_schedule")->lock;
	relata_schedule = ShmemInitStruct("relata schedule", schedule_size(), &found);
	if (!found)
	{
		memset(relata_schedule, 0, schedule_size());
		relata_schedule->databases =
			(DatabaseState *) ((char *) relata_schedule + MAXALIGN(sizeof(Schedule)));
		relata_schedule->workers =
			(WorkerSlot *) (relata_schedule->databases + relata_max_databases);
	}
	LWLockRelease(AddinShmemInitLock);
}

/* Return a database's entry, or NULL.  The caller holds relata_schedule_lock. */
DatabaseState *
relata_schedule_find(Oid database)
{
	for (int i = 0; i < relata_max_databases; i++)
		if (relata_schedule->databases[i].database == database)
			return &relata_schedule->databases[i];
	return NULL;
}

/* An entry that holds nothing but a record of past runs. */
static DatabaseState *
find_idle(void)
{
	for (int i = 0; i < relata_max_databases; i++)
	{
		DatabaseState *entry = &relata_schedule->databases[i];
		bool idle = entry->restorers == 0;

		for (int task = 0; idle && task < relata_task_count; task++)
			idle = entry->tasks[task].due == DT_NOEND && !entry->tasks[task].has_worker &&
				   !entry->tasks[task].disabled;
		if (idle)
			return entry;
	}
	return NULL;
}

/*
 * Find or make a database's entry.  The caller holds relata_schedule_lock
 * exclusively.  Commits come here, so if there is no room it only warns, and
 * returns NULL.
 */
DatabaseState *
relata_schedule_enter(Oid database)
{
	static bool warned = false;
	DatabaseState *entry = relata_schedule_find(database);

	if (entry != NULL)
		return entry;
	entry = relata_schedule_find(InvalidOid);
	if (entry == NULL)
		entry = find_idle();
	if (entry == NULL)
	{
		if (!warned)
			ereport(WARNING,
					(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					 errmsg("could not schedule relata's background tasks in database %u",
							database),
					 errhint("Increase \"relata.max_databases\".")));
		warned = true;
		return NULL;
	}
	memset(entry, 0, sizeof(DatabaseState));
	for (int task = 0; task < RELATA_MAX_TASKS; task++)
		entry->tasks[task].due = DT_NOEND;
	entry->database = database;
	return entry;
}

/* Set the launcher's latch, if it is running.  The caller holds relata_schedule_lock. */
void
relata_schedule_wake_launcher(void)
{
	if (relata_schedule->launcher != NULL)
		SetLatch(relata_schedule->launcher);
}

/* Have the task run no later than "due", unless it is waiting to be retried. */
void
relata_schedule_at(TaskState *state, TimestampTz due)
{
	state->requested = true;
	if (due >= state->due || (state->failures > 0 && state->due != DT_NOEND))
		return;
	state->due = due;
	if (!state->has_worker)
		relata_schedule_wake_launcher();
}

/*
 * Schedule every task of a database as if it had been requested, and forget
 * which were found disabled.  The caller holds relata_schedule_lock
 * exclusively.
 */
void
relata_schedule_all(Oid database)
{
	DatabaseState *entry = relata_schedule_enter(database);

	for (int task = 0; entry != NULL && task < relata_task_count; task++)
	{
		const int *delay_ms = relata_tasks[task]->delay_ms;

		entry->tasks[task].disabled = false;
		relata_schedule_at(&entry->tasks[task], relata_task_time_after(delay_ms ? *delay_ms : 0));
	}
	relata_schedule_wake_launcher();
}

/* When the task may next run, all things considered. */
TimestampTz
relata_schedule_due(const DatabaseState *entry, int task)
{
	const TaskState *state = &entry->tasks[task];

	if (entry->restorers > 0)
		return DT_NOEND;
	if (state->forced)
		return DT_NOBEGIN;
	return state->disabled ? DT_NOEND : Max(state->due, entry->paused_until);
}

/* The workers or job workers in one database, or with InvalidOid in all. */
int
relata_schedule_count(Oid database, bool job_workers)
{
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		count += OidIsValid(slot->database) && slot->is_job_worker == job_workers &&
				 (!OidIsValid(database) || slot->database == database);
	}
	return count;
}

/*
 * Free a worker's slot, and wake the launcher so that it can be used again.
 * The caller holds relata_schedule_lock exclusively.
 */
void
relata_schedule_release(WorkerSlot *slot)
{
	DatabaseState *entry = relata_schedule_find(slot->database);

	if (entry != NULL && slot->task != SCHEDULE_VISIT && !slot->is_job_worker)
		entry->tasks[slot->task].has_worker = false;
	memset(slot, 0, sizeof(WorkerSlot));
	relata_schedule_wake_launcher();
}
