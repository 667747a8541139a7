/*-------------------------------------------------------------------------
 * worker.c
 *		The process that runs one task in one database.
 *
 * It stays for the next run if that is soon and nobody needs its place.  An
 * error ends it, so that no run inherits anything from one that failed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/worker/schedule.h"

#define LINGER_MS 2000
#define LINGER_NAP_MS 50
#define FIRST_RETRY_MS 1000L
#define LONGEST_RETRY_MS 300000L

PGDLLEXPORT void relata_worker_main(Datum ticket);

/* The owner of a database chooses its defaults, and must not steer a superuser with them. */
static const char *const fixed_settings[][2] = {
	{"role", "none"},
	{"search_path", "pg_catalog, pg_temp"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"default_transaction_deferrable", "off"},
	{"default_table_access_method", "heap"},
	{"standard_conforming_strings", "on"},
	{"array_nulls", "on"},
	{"transform_null_equals", "off"},
	{"check_function_bodies", "on"},
	{"row_security", "on"},
	{"exit_on_error", "off"},
	{"lock_timeout", "10s"},
	{"transaction_timeout", "0"},
	{"max_parallel_workers_per_gather", "0"},
	{"jit", "off"},
	{"relata.system_time", ""},
	{"relata.valid_time", ""},
	{"relata.purpose", ""},
};

WorkerSlot *relata_worker_slot = NULL;

static WorkerSlot *slot;
static bool connected = false;
static bool running = false;
static ErrorData *failure = NULL;

/*
 * Start a worker process, and give it a slot.  Returns false if the server has
 * no process to spare.  The caller holds relata_schedule_lock exclusively.
 */
bool
relata_worker_launch(WorkerSlot wanted)
{
	BackgroundWorker worker = {
		.bgw_type = "relata worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "relata",
		.bgw_function_name = "relata_worker_main",
	};

	Assert(LWLockHeldByMeInMode(relata_schedule_lock, LW_EXCLUSIVE));
	wanted.ticket = ++relata_schedule->last_ticket;
	wanted.launched = GetCurrentTimestamp();
	worker.bgw_main_arg = UInt32GetDatum(wanted.ticket);
	snprintf(worker.bgw_name, BGW_MAXLEN, "relata worker for %s in database %u",
			 wanted.task == SCHEDULE_VISIT ? "start-up" : relata_tasks[wanted.task]->name,
			 wanted.database);
	for (int i = 0; i < max_worker_processes; i++)
	{
		if (OidIsValid(relata_schedule->workers[i].database))
			continue;
		if (!RegisterDynamicBackgroundWorker(&worker, NULL))
			return false;
		relata_schedule->workers[i] = wanted;
		if (wanted.task != SCHEDULE_VISIT && !wanted.is_job_worker)
			relata_schedule_find(wanted.database)->tasks[wanted.task].has_worker = true;
		return true;
	}
	return false;
}

static void
record_failure(TaskState *state)
{
	const char *message = failure->message;

	state->failures++;
	state->ended = state->started;
	state->last_failure = GetCurrentTimestamp();
	state->sqlstate = failure->sqlerrcode;
	strlcpy(state->error, message,
			pg_mbcliplen(message, (int) strlen(message), sizeof(state->error) - 1) + 1);
	state->due = relata_task_time_after(
		Min(FIRST_RETRY_MS << Min(state->failures - 1, 10), LONGEST_RETRY_MS));
}

/*
 * Exit callback: give up the worker's slot.  However the process ends, work
 * that it did not finish stays due.
 */
static void
leave(int code, Datum arg)
{
	DatabaseState *entry;

	LWLockReleaseAll();
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	if (slot->task == SCHEDULE_VISIT && code != 0)
		relata_schedule_all(slot->database);
	entry = slot->is_job_worker ? relata_schedule_enter(slot->database) :
								  relata_schedule_find(slot->database);
	if (entry != NULL && slot->is_job_worker)
		relata_schedule_at(&entry->tasks[slot->task],
						   TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   code != 0 ? FIRST_RETRY_MS : 0));
	else if (entry != NULL && slot->task != SCHEDULE_VISIT && code != 0)
	{
		TaskState *state = &entry->tasks[slot->task];

		if (failure != NULL)
			record_failure(state);
		else if (running || !connected)
		{
			state->due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FIRST_RETRY_MS);
			state->forced = false;
		}
	}
	relata_schedule->databases_changed |= !connected;
	relata_schedule_release(slot);
	LWLockRelease(relata_schedule_lock);
}

static bool
has_extension(void)
{
	bool found;

	relata_task_begin();
	found = relata_extension() != NULL;
	relata_task_commit();
	return found;
}

/* Wait for the task's next run and mark its start.  False if this process should end instead. */
static bool
start_run(bool first)
{
	TimestampTz patience = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LINGER_MS);

	for (;;)
	{
		bool disabled = relata_task_is_disabled(slot->task);
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz due = DT_NOEND;
		DatabaseState *entry;
		bool stay;

		LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
		entry = relata_schedule_find(slot->database);
		stay = entry != NULL && !ConfigReloadPending && (first || !relata_schedule->crowded);
		if (stay)
		{
			TaskState *state = &entry->tasks[slot->task];

			state->disabled = disabled;
			due = relata_schedule_due(entry, slot->task);
			if (due <= now)
			{
				state->due = DT_NOEND;
				state->requested = state->forced = state->unused = false;
				state->started++;
				running = true;
			}

			/* An idle task that commits request is likely to be wanted again. */
			stay = now < patience && !disabled && entry->restorers == 0 &&
				   (due <= patience || (due == DT_NOEND && state->started > 1 && !state->unused &&
										relata_tasks[slot->task]->after_commits));
		}
		LWLockRelease(relata_schedule_lock);
		if (running || !stay)
			return running;

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 due == DT_NOEND ?
							 LINGER_NAP_MS :
							 Min(TimestampDifferenceMilliseconds(now, due), LINGER_NAP_MS),
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
end_run(long delay_ms)
{
	TimestampTz due = relata_task_time_after(delay_ms);
	DatabaseState *entry;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	entry = relata_schedule_find(slot->database);
	if (entry != NULL)
	{
		TaskState *state = &entry->tasks[slot->task];

		state->failures = 0;
		state->ended = state->started;
		state->last_success = GetCurrentTimestamp();
		state->due = Min(state->due, due);
		state->unused = delay_ms == RELATA_TASK_UNUSED;
	}
	running = false;
	LWLockRelease(relata_schedule_lock);
}

static void
run_task(const RelataTask *task)
{
	MemoryContext context = AllocSetContextCreate(TopMemoryContext, "relata task",
												  ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);
	for (bool first = true; start_run(first); first = false)
	{
		pgstat_report_activity(STATE_RUNNING, task->name);
		end_run(has_extension() ? task->run() : RELATA_TASK_IDLE);
		pgstat_report_stat(true);
		pgstat_report_activity(STATE_IDLE, NULL);
		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
	}
}

static void
visit(void)
{
	if (!has_extension())
		return;
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	relata_schedule_all(MyDatabaseId);
	LWLockRelease(relata_schedule_lock);
}

static void
connect_to_database(void)
{
	BackgroundWorkerInitializeConnectionByOid(slot->database, InvalidOid, 0);
	connected = true;
	StartTransactionCommand();
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		if (GetConfigOption(fixed_settings[i][0], true, false) != NULL)
			SetConfigOption(fixed_settings[i][0], fixed_settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	CommitTransactionCommand();
}

/*
 * Main function of a worker process.  It finds its slot by the launcher's
 * ticket, connects to that database, and does what the slot says: look for the
 * extension, run a job, or run a task.
 */
void
relata_worker_main(Datum ticket)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes && slot == NULL; i++)
	{
		if (OidIsValid(relata_schedule->workers[i].database) &&
			relata_schedule->workers[i].ticket == DatumGetUInt32(ticket))
		{
			relata_worker_slot = slot = &relata_schedule->workers[i];
			slot->pid = MyProcPid;
			before_shmem_exit(leave, (Datum) 0);
		}
	}
	LWLockRelease(relata_schedule_lock);
	if (slot == NULL)
		return;

	connect_to_database();
	MemoryContextSwitchTo(TopMemoryContext);
	PG_TRY();
	{
		if (slot->task == SCHEDULE_VISIT)
			visit();
		else if (slot->is_job_worker)
			relata_tasks[slot->task]->job_worker(slot->argument);
		else
			run_task(relata_tasks[slot->task]);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		failure = CopyErrorData();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
