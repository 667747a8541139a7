/*-------------------------------------------------------------------------
 * databases.c
 *		Keep workers out of the way of what is done to a whole database.
 *
 * A statement that needs a database to itself first takes the lock that it would
 * take anyway, which keeps new workers from connecting, and then ends those that
 * are there.  It does so only for a user who may run it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "tcop/utility.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/loading.h"
#include "core/worker/schedule.h"

/* A parallel restore has moments with no session. */
#define RESTORE_GRACE_MS 10000
#define STOP_TIMEOUT_MS 5000
#define STOP_NAP_MS 5

static bool restoring = false;

/* What this transaction's commit makes out of date. */
static bool databases_changed = false;
static bool roles_dropped = false;
static Oid reconfigured = InvalidOid;

/* Ask the database's workers to end, adding them to *pids.  False if there are none. */
static bool
signal_workers(Oid database, bool job_workers_too, List **pids)
{
	bool found = false;

	LWLockAcquire(relata_schedule_lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerSlot *slot = &relata_schedule->workers[i];

		if (slot->database != database || slot->pid == MyProcPid ||
			(slot->is_job_worker && !job_workers_too))
			continue;
		if (slot->pid != 0 && !list_member_int(*pids, slot->pid))
		{
			(void) kill(slot->pid, SIGTERM);
			*pids = lappend_int(*pids, slot->pid);
		}
		found = true;
	}
	LWLockRelease(relata_schedule_lock);
	return found;
}

/* A process leaves its slot a moment before it leaves the database. */
static void
stop_workers(Oid database, bool job_workers_too)
{
	List *pids = NIL;

	for (int waited = 0; waited < STOP_TIMEOUT_MS; waited += STOP_NAP_MS)
	{
		while (pids != NIL && BackendPidGetProc(linitial_int(pids)) == NULL)
			pids = list_delete_first(pids);
		if (!signal_workers(database, job_workers_too, &pids) && pids == NIL)
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, STOP_NAP_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static bool
may_create_database(void)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	bool allowed = tuple != NULL && ((Form_pg_authid) GETSTRUCT(tuple))->rolcreatedb;

	if (tuple != NULL)
		ReleaseSysCache(tuple);
	return allowed;
}

static bool
may_use(Oid database, bool as_template)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database form;
	bool allowed;

	if (tuple == NULL)
		return false;
	form = (Form_pg_database) GETSTRUCT(tuple);
	allowed = has_privs_of_role(GetUserId(), form->datdba) ||
			  (as_template && form->datistemplate && may_create_database());
	ReleaseSysCache(tuple);
	return allowed;
}

static void
vacate(const char *name, LOCKMODE lockmode)
{
	Oid database = get_database_oid(name, true);

	databases_changed = true;
	if (!may_use(database, lockmode == ShareLock))
		return;
	LockSharedObject(DatabaseRelationId, database, 0, lockmode);
	stop_workers(database, true);
}

static const char *
option_value(List *options, const char *name)
{
	foreach_node(DefElem, option, options)
		if (strcmp(option->defname, name) == 0 && option->arg != NULL)
			return defGetString(option);
	return NULL;
}

/* A worker reads its database's settings only as it connects. */
static void
reconfigure(const AlterDatabaseSetStmt *stmt)
{
	const VariableSetStmt *set = stmt->setstmt;

	if (!superuser() || (set->kind != VAR_RESET_ALL &&
						 pg_strncasecmp(set->name, "relata.", strlen("relata.")) != 0))
		return;
	reconfigured = get_database_oid(stmt->dbname, false);

	/* The lock keeps users from connecting too, so it is not for a transaction that may be long. */
	if (!IsTransactionBlock())
		LockSharedObject(DatabaseRelationId, reconfigured, 0, ShareLock);
	stop_workers(reconfigured, false);
}

/*
 * Is this a superuser's DROP EXTENSION relata?  It and a task would lock the
 * extension's tables in different orders.
 */
static bool
drops_extension(const DropStmt *stmt)
{
	return stmt->removeType == OBJECT_EXTENSION &&
		   list_member(stmt->objects, makeString("relata")) && superuser();
}

static void
before_statement(Node *stmt)
{
	if (IsA(stmt, CreatedbStmt))
	{
		const char *source = option_value(((CreatedbStmt *) stmt)->options, "template");

		vacate(source != NULL ? source : "template1", ShareLock);
	}
	else if (IsA(stmt, DropdbStmt))
		vacate(((DropdbStmt *) stmt)->dbname, AccessExclusiveLock);
	else if (IsA(stmt, RenameStmt) && ((RenameStmt *) stmt)->renameType == OBJECT_DATABASE)
		vacate(((RenameStmt *) stmt)->subname, AccessExclusiveLock);
	else if (IsA(stmt, AlterDatabaseStmt) &&
			 option_value(((AlterDatabaseStmt *) stmt)->options, "tablespace") != NULL)
		vacate(((AlterDatabaseStmt *) stmt)->dbname, AccessExclusiveLock);
	else if (IsA(stmt, AlterDatabaseStmt))
		databases_changed = true;
	else if (IsA(stmt, AlterDatabaseSetStmt))
		reconfigure((AlterDatabaseSetStmt *) stmt);
	else if (IsA(stmt, DropStmt) && drops_extension((DropStmt *) stmt))
		stop_workers(MyDatabaseId, true);
	else if (IsA(stmt, DropRoleStmt))
		roles_dropped = true;
	else if (IsA(stmt, AlterExtensionStmt) && superuser())
		reconfigured = MyDatabaseId; /* tasks that failed on the old objects need not wait */
}

static void
set_restoring(bool value)
{
	DatabaseState *entry;

	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	entry = relata_schedule_enter(MyDatabaseId);
	if (entry != NULL)
	{
		entry->restorers = Max(entry->restorers + (value ? 1 : -1), 0);
		entry->paused_until = relata_task_time_after(RESTORE_GRACE_MS);
		relata_schedule_all(MyDatabaseId);
	}
	restoring = value && entry != NULL;
	LWLockRelease(relata_schedule_lock);
}

static void
end_restore(int code, Datum arg)
{
	LWLockReleaseAll();
	if (restoring)
		set_restoring(false);
}

/*
 * Keep the database's workers stopped while this session is restoring it.
 * Anyone can imitate a restore, so only one by the owner of the database
 * counts.
 */
static void
follow_restore(const Node *stmt)
{
	static bool registered = false;

	if (!relata_session_has_dump_settings())
	{
		if (restoring)
			set_restoring(false);
	}
	else if (!restoring && (IsA(stmt, CreateExtensionStmt) || relata_extension() != NULL) &&
			 may_use(MyDatabaseId, false))
	{
		if (!registered)
			before_shmem_exit(end_restore, (Datum) 0);
		registered = true;
		set_restoring(true);
		stop_workers(MyDatabaseId, true);
	}
}

/* A prepared transaction's requests were lost with its session's memory. */
static void
after_commit_prepared(void)
{
	if (relata_extension() == NULL)
		return;
	for (int task = 0; task < relata_task_count; task++)
		relata_task_request_now(relata_tasks[task]);
}

/* Stop the workers that are in a statement's way.  There are none under pg_upgrade. */
void
relata_databases_utility(RelataUtility *utility)
{
	Node *stmt = utility->plan->utilityStmt;
	bool is_control = IsA(stmt, TransactionStmt);
	bool commits_prepared = is_control &&
							((TransactionStmt *) stmt)->kind == TRANS_STMT_COMMIT_PREPARED;
	bool is_setting = IsA(stmt, VariableSetStmt) || IsA(stmt, DiscardStmt);
	bool watched = !is_control && !RecoveryInProgress() && !IsBinaryUpgrade;

	if (watched && !XactReadOnly)
		before_statement(stmt);
	if (watched && !is_setting && utility->context == PROCESS_UTILITY_TOPLEVEL)
		follow_restore(stmt);
	relata_utility_run(utility);
	if (watched && is_setting && utility->context == PROCESS_UTILITY_TOPLEVEL)
		follow_restore(stmt);
	if (commits_prepared)
		after_commit_prepared();
}

/* Tell the launcher what the transaction has made out of date. */
void
relata_databases_on_transaction(XactEvent event)
{
	DatabaseState *entry;

	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT)
		return;
	if (!databases_changed && !roles_dropped && !OidIsValid(reconfigured))
		return;
	LWLockAcquire(relata_schedule_lock, LW_EXCLUSIVE);
	if (roles_dropped && event == XACT_EVENT_COMMIT)
		relata_dropped_roles_request();
	relata_schedule->databases_changed |= databases_changed;
	entry = OidIsValid(reconfigured) ? relata_schedule_find(reconfigured) : NULL;
	for (int task = 0; entry != NULL && task < relata_task_count; task++)
	{
		entry->tasks[task].disabled = false;
		entry->tasks[task].due = GetCurrentTimestamp();
	}
	relata_schedule_wake_launcher();
	LWLockRelease(relata_schedule_lock);
	databases_changed = roles_dropped = false;
	reconfigured = InvalidOid;
}
