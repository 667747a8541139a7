/*-------------------------------------------------------------------------
 * functions.c
 *		The SQL functions that show the tasks of a database, and run one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "core/base/call.h"
#include "core/worker/schedule.h"

#define RUN_NAP_MS 5

static const char *
state_name(const DatabaseState *entry, int task, int pid)
{
	const TaskState *state = &entry->tasks[task];

	if (RecoveryInProgress())
		return "standby";
	if (pid != 0 && state->ended != state->started)
		return "running";
	if (state->disabled)
		return "disabled";
	if (entry->restorers > 0 || entry->paused_until > GetCurrentTimestamp())
		return "restoring";
	if (state->failures > 0)
		return "failing";
	return state->due == DT_NOEND ? "idle" : "waiting";
}

PG_FUNCTION_INFO_V1(relata_task_states);
/* SQL function relata_internal.task_states(): behind the view relata.tasks. */
Datum
relata_task_states(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	DatabaseState entry = {0};
	const DatabaseState *shared;
	int pids[RELATA_MAX_TASKS] = {0};

	InitMaterializedSRF(fcinfo, 0);
	for (int task = 0; task < relata_task_count; task++)
		entry.tasks[task].due = DT_NOEND;

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	shared = relata_schedule_find(MyDatabaseId);
	if (shared != NULL)
		entry = *shared;
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (slot->database == MyDatabaseId && slot->task != SCHEDULE_VISIT && !slot->is_job_worker)
			pids[slot->task] = slot->pid;
	}
	LWLockRelease(relata_schedule_lock);

	for (int task = 0; task < relata_task_count; task++)
	{
		const TaskState *state = &entry.tasks[task];
		bool never_failed = state->last_failure == 0;
		Datum values[] = {CStringGetTextDatum(relata_tasks[task]->name),
						  CStringGetTextDatum(state_name(&entry, task, pids[task])),
						  Int32GetDatum(pids[task]),
						  TimestampTzGetDatum(state->due),
						  Int64GetDatum(state->started),
						  TimestampTzGetDatum(state->last_success),
						  Int32GetDatum(state->failures),
						  TimestampTzGetDatum(state->last_failure),
						  CStringGetTextDatum(state->error)};
		bool nulls[] = {false, false, pids[task] == 0, state->due == DT_NOEND, false,
						state->last_success == 0, false, never_failed, never_failed};

		relata_return_row(result, values, nulls);
	}
	return (Datum) 0;
}

/* Find a registered task by name, or raise an error. */
const RelataTask *
relata_task_named(const char *name)
{
	for (int task = 0; task < relata_task_count; task++)
		if (strcmp(relata_tasks[task]->name, name) == 0)
			return relata_tasks[task];
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("task \"%s\" does not exist", name),
			 errhint("The view relata.tasks lists the tasks.")));
}

PG_FUNCTION_INFO_V1(relata_run_task);
/*
 * SQL function relata.run_task(): run a background task once, now, and wait for
 * it.  Waits for a run that starts after the call.
 */
Datum
relata_run_task(PG_FUNCTION_ARGS)
{
	int task = relata_task_number(relata_task_named(text_to_cstring(PG_GETARG_TEXT_PP(0))));
	uint64 before = PG_UINT64_MAX;
	TaskState seen;

	PreventCommandDuringRecovery("relata.run_task()");
	for (;;)
	{
		DatabaseState *entry;

		LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
		entry = relata_schedule_enter(MyDatabaseId);
		if (entry == NULL || entry->restorers > 0 || IsBinaryUpgrade || max_worker_processes < 2)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("could not run task \"%s\"", relata_tasks[task]->name),
					 errdetail("The database is being restored, or the server has no room for a "
							   "worker.")));
		seen = entry->tasks[task];
		before = Min(before, seen.started);
		if (seen.ended <= before && !seen.forced && (seen.started == before || !seen.has_worker))
		{
			entry->tasks[task].forced = true;
			relata_schedule_wake_launcher();
		}
		LWLockRelease(relata_schedule_lock);
		if (seen.ended > before)
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RUN_NAP_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	if (seen.failures > 0)
		ereport(ERROR,
				(errcode(seen.sqlstate),
				 errmsg("task \"%s\" failed: %s", relata_tasks[task]->name, seen.error)));
	PG_RETURN_VOID();
}
