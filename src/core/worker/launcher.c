/*-------------------------------------------------------------------------
 * launcher.c
 *		The process that starts a worker for each task that is due.
 *
 * It connects to no database, and sleeps while nothing is due.  It starts once
 * recovery is over, and has each database visited once, to learn whether the
 * extension is there.  Tasks go in the order in which they fell due, and no
 * database may have all the workers.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/worker/schedule.h"

#define RESTART_SECONDS 5
#define NO_PROCESS_RETRY_MS 200
#define START_TIMEOUT_MS 10000

PGDLLEXPORT void relata_launcher_main(Datum argument);

static List *known_databases = NIL;
static List *unvisited = NIL;

/* Register the launcher with the postmaster.  Called at library load. */
void
relata_launcher_init(void)
{
	BackgroundWorker launcher = {
		.bgw_name = "relata launcher",
		.bgw_type = "relata launcher",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "relata",
		.bgw_function_name = "relata_launcher_main",
	};

	RegisterBackgroundWorker(&launcher);
}

/* The databases that take connections, and in *ordinary those that are not templates. */
static List *
list_databases(List **ordinary)
{
	List *all = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!database->datallowconn || database_is_invalid_form(database))
			continue;
		all = lappend_oid(all, database->oid);
		if (!database->datistemplate)
			*ordinary = lappend_oid(*ordinary, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	return all;
}

static void
follow_databases(void)
{
	List *ordinary = NIL;
	List *entered = NIL;
	List *all;
	ListCell *cell;

	/* An entry made after this may be for a database that is too new for the list. */
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	relata_schedule->databases_changed = false;
	for (int i = 0; i < relata_max_databases; i++)
		if (OidIsValid(relata_schedule->databases[i].database))
			entered = lappend_oid(entered, relata_schedule->databases[i].database);
	LWLockRelease(relata_schedule_lock);

	all = list_databases(&ordinary);
	foreach_oid(relid, ordinary)
		if (!list_member_oid(known_databases, relid))
			unvisited = lappend_oid(unvisited, relid);
	foreach(cell, unvisited)
	{
		if (!list_member_oid(ordinary, lfirst_oid(cell)))
			unvisited = foreach_delete_current(unvisited, cell);
	}
	list_free(known_databases);
	known_databases = ordinary;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	foreach_oid(relid, entered)
	{
		DatabaseState *entry = list_member_oid(all, relid) ?
								   NULL :
								   relata_schedule_find(relid);

		if (entry != NULL)
			entry->database = InvalidOid;
	}
	LWLockRelease(relata_schedule_lock);
	list_free(entered);
	list_free(all);
}

/* Free the slots of processes that the postmaster failed to start.  Returns when to look again. */
static TimestampTz
reclaim_slots(TimestampTz now)
{
	TimestampTz next = DT_NOEND;

	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerSlot *slot = &relata_schedule->workers[i];
		TimestampTz deadline = TimestampTzPlusMilliseconds(slot->launched, START_TIMEOUT_MS);

		if (!OidIsValid(slot->database) || slot->pid != 0)
			continue;
		if (deadline > now)
			next = Min(next, deadline);
		else
		{
			relata_schedule_all(slot->database);
			relata_schedule_release(slot);
		}
	}
	return next;
}

/* When the next task that lacks a worker is due, and which it is. */
static TimestampTz
choose_task(TimestampTz now, Oid *database, int *task)
{
	TimestampTz first = DT_NOEND;

	for (int i = 0; i < relata_max_databases; i++)
	{
		const DatabaseState *entry = &relata_schedule->databases[i];

		for (int candidate = 0; OidIsValid(entry->database) && candidate < relata_task_count;
			 candidate++)
		{
			TimestampTz due = relata_schedule_due(entry, candidate);

			if (due >= first || entry->tasks[candidate].has_worker)
				continue;
			if (due <= now &&
				relata_schedule_count(entry->database, false) >= Max(relata_max_workers - 1, 1))
			{
				relata_schedule->crowded = true;
				continue;
			}
			first = due;
			*database = entry->database;
			*task = candidate;
		}
	}
	return first;
}

/* Start what is due.  Returns when to come back, unless woken sooner. */
static TimestampTz
launch_workers(TimestampTz now)
{
	relata_schedule->crowded = false;
	for (;;)
	{
		Oid database = InvalidOid;
		int task = SCHEDULE_VISIT;
		TimestampTz due = choose_task(now, &database, &task);

		if (due > now)
		{
			if (unvisited == NIL)
				return due;
			database = linitial_oid(unvisited);
			task = SCHEDULE_VISIT;
		}
		if (relata_schedule_count(InvalidOid, false) >= relata_max_workers)
		{
			relata_schedule->crowded = true;
			return DT_NOEND;
		}
		if (!relata_worker_launch((WorkerSlot){.database = database, .task = task}))
		{
			relata_schedule->crowded = true;
			return TimestampTzPlusMilliseconds(now, NO_PROCESS_RETRY_MS);
		}
		if (task == SCHEDULE_VISIT)
			unvisited = list_delete_first(unvisited);
	}
}

/*
 * Reload the configuration, and schedule every task.  Only a worker sees the
 * settings of its database, so each must look again.
 */
static void
reload_settings(void)
{
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	for (int i = 0; i < relata_max_databases; i++)
		if (OidIsValid(relata_schedule->databases[i].database))
			relata_schedule_all(relata_schedule->databases[i].database);
	LWLockRelease(relata_schedule_lock);
}

static void
set_launcher(int code, Datum latch)
{
	LWLockReleaseAll();
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	relata_schedule->launcher = (Latch *) DatumGetPointer(latch);
	relata_schedule->databases_changed = true;
	LWLockRelease(relata_schedule_lock);
}

/* Main function of the launcher process: start the workers that are due, and sleep. */
void
relata_launcher_main(Datum argument)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	before_shmem_exit(set_launcher, PointerGetDatum(NULL));
	set_launcher(0, PointerGetDatum(MyLatch));

	while (!ShutdownRequestPending)
	{
		TimestampTz now;
		TimestampTz next;
		TimestampTz reclaim;

		if (ConfigReloadPending)
			reload_settings();
		if (relata_schedule->databases_changed)
			follow_databases();

		now = GetCurrentTimestamp();
		LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
		next = launch_workers(now);
		reclaim = reclaim_slots(now);
		LWLockRelease(relata_schedule_lock);

		next = Min(Min(next, reclaim), now + USECS_PER_HOUR);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TimestampDifferenceMilliseconds(now, next), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}

	/* With 0 the postmaster would not start another after pg_terminate_backend(). */
	proc_exit(1);
}
