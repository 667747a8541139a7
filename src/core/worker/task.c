/*-------------------------------------------------------------------------
 * task.c
 *		The list of tasks, their settings, and requests to run them.
 *
 * A request is passed on once its transaction is visible, so the run that it
 * leads to sees what the transaction did.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/clock/clock.h"
#include "core/worker/gateway_supervisor.h"
#include "core/worker/schedule.h"

int relata_max_databases;
int relata_max_workers;
int relata_max_job_workers;
int relata_task_count = 0;
const RelataTask *relata_tasks[RELATA_MAX_TASKS];

static char *disabled_tasks;
static int max_delay_ms;

/* Sets of tasks, a bit for each. */
static uint32 after_commits = 0;
static uint32 at_this_commit = 0;

/*
 * Add a task to the list.  This must be done at library load, so that every
 * process gives it the same number.  The struct is not copied.
 */
void
relata_task_register(const RelataTask *task)
{
	if (relata_task_count == RELATA_MAX_TASKS)
		elog(ERROR, "too many relata tasks");
	if (task->after_commits)
		after_commits |= 1 << relata_task_count;
	relata_tasks[relata_task_count++] = task;
}

/* Return a registered task's index in relata_tasks and in the shared schedule. */
int
relata_task_number(const RelataTask *task)
{
	for (int i = 0; i < relata_task_count; i++)
		if (relata_tasks[i] == task)
			return i;
	elog(ERROR, "task \"%s\" is not registered", task->name);
}

static bool
check_task_list(char **text, void **extra, GucSource source)
{
	List *names;

	if (SplitIdentifierString(pstrdup(*text), ',', &names))
		return true;
	GUC_check_errdetail("List syntax is invalid.");
	return false;
}

/* Does relata.disabled_tasks cover the task with this number? */
bool
relata_task_is_disabled(int task)
{
	List *names;
	ListCell *cell;

	SplitIdentifierString(pstrdup(disabled_tasks), ',', &names);
	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), "all") == 0 || strcmp(lfirst(cell), relata_tasks[task]->name) == 0)
			return true;
	}
	return false;
}

/*
 * Return when a task is due that wants to wait delay_ms, as limited by
 * relata.task_max_delay.  A negative delay means until it is requested, and
 * gives infinity.
 */
TimestampTz
relata_task_time_after(long delay_ms)
{
	if (delay_ms < 0)
		return DT_NOEND;
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
									   max_delay_ms >= 0 ? Min(delay_ms, Max(max_delay_ms, 1)) :
														   delay_ms);
}

static void
request(int task, bool by_name)
{
	static DatabaseState *entry = NULL;
	const int *delay_ms = relata_tasks[task]->delay_ms;

	/* A worker clears the flag before it takes a snapshot. */
	pg_memory_barrier();
	if (entry != NULL &&
		(entry->tasks[task].requested || (entry->tasks[task].unused && !by_name)) &&
		entry->database == MyDatabaseId)
		return;
	if (IsBinaryUpgrade || RecoveryInProgress())
		return;
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	if (entry == NULL || entry->database != MyDatabaseId)
		entry = relata_schedule_enter(MyDatabaseId);
	if (entry != NULL && (by_name || !entry->tasks[task].unused))
		relata_schedule_at(&entry->tasks[task], relata_task_time_after(delay_ms ? *delay_ms : 0));
	LWLockRelease(relata_schedule_lock);
}

/*
 * Like relata_task_request(), but without waiting for a commit.  The task's own
 * delay still applies.
 */
void
relata_task_request_now(const RelataTask *task)
{
	request(relata_task_number(task), true);
}

/* Ask for a run of a task in this database, if and when this transaction commits. */
void
relata_task_request(const RelataTask *task)
{
	at_this_commit |= 1 << relata_task_number(task);
}

/* Pass on the requests that waited for this commit.  It must still have its stamp. */
void
relata_task_on_transaction(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT)
	{
		uint32 wanted = at_this_commit | (relata_clock_has_stamp() ? after_commits : 0);

		for (int task = 0; wanted >> task != 0; task++)
			if (wanted & (1 << task))
				request(task, (at_this_commit & (1 << task)) != 0);
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		at_this_commit = 0;
}

/* Start a transaction that has a snapshot.  The caller's memory context stays current. */
void
relata_task_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(caller);
}

/* Pop the snapshot of a task's transaction, and commit.  The memory context is preserved. */
void
relata_task_commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/*
 * Call "step" in a transaction of its own, for a task that goes through the tables of many
 * owners.  If it fails, the task goes on to the next, and so one owner's table cannot keep the
 * others from their turn.  *failure gets the first error, which the task raises as it ends.
 *
 * A step that meets a lock is given up too, but is no failure.  Workers are few, and one that
 * waited for a migration would be missed in other databases.  Returns true if the step committed.
 */
bool
relata_task_try(void (*step)(void *argument), void *argument, ErrorData **failure)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool succeeded = true;

	PG_TRY();
	{
		relata_task_begin();
		relata_set_config("lock_timeout", RELATA_BRIEF_WAIT, GUC_ACTION_LOCAL);
		step(argument);
		relata_task_commit();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
		{
			if (*failure == NULL)
				*failure = CopyErrorData();
			else
				EmitErrorReport();
		}
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(caller);
		succeeded = false;
	}
	PG_END_TRY();
	return succeeded;
}

/*
 * Define the settings of background tasks, and register the launcher.  Called
 * at library load.
 */
void
relata_worker_init(void)
{
	DefineCustomIntVariable("relata.max_databases",
							"Sets how many databases can have background tasks waiting.", NULL,
							&relata_max_databases, 256, 1, 100000, PGC_POSTMASTER, 0, NULL, NULL,
							NULL);
	DefineCustomIntVariable("relata.max_workers", "Sets how many background tasks can run at once.",
							"They count against max_worker_processes.", &relata_max_workers, 3, 1,
							1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("relata.max_job_workers", "Sets how many query jobs can run at once.",
							"They count against max_worker_processes.", &relata_max_job_workers, 3,
							0, 1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("relata.disabled_tasks",
							   "Lists the background tasks that do not run.",
							   "\"all\" stands for every task.", &disabled_tasks, "", PGC_SUSET,
							   GUC_LIST_INPUT, check_task_list, NULL, NULL);
	DefineCustomIntVariable("relata.task_max_delay",
							"Sets the longest that a background task waits between runs.",
							"-1 leaves it to each task.", &max_delay_ms, -1, -1, INT_MAX, PGC_SUSET,
							GUC_UNIT_MS, NULL, NULL, NULL);
	relata_dropped_roles_init();
	if (!IsBinaryUpgrade)
		relata_launcher_init();
	relata_gateway_supervisor_init();
}
