/*-------------------------------------------------------------------------
 * hooks.c
 *		Every place where the server calls relata, and the order of what happens there.
 *
 * Each server hook is installed here, once, and does nothing but call stages.  A stage lives in
 * the file that is named beside it, under core/ or feature/, and returns at once from what does
 * not concern it.  Writes of rows come in by another door, the table access method of
 * core/table/access_method.c.  doc/architecture.md follows three statements through both.
 *
 * Where stages surround the server's work they are in an array, outermost first: each runs the
 * rest, as hooks.h describes, and the last is the server or the extension that was loaded before
 * relata.  Elsewhere they are plain calls.  To add a stage, add a line that says why it is there.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "storage/ipc.h"

#include "compat.h"
#include "core/audit/purpose.h"
#include "core/catalog/clock_literals.h"
#include "core/catalog/outdated.h"
#include "core/clock/clock.h"
#include "core/common/role_ref.h"
#include "core/ddl/guard.h"
#include "core/ddl/needless_checks.h"
#include "core/ddl/standard_clauses.h"
#include "core/ddl/utility.h"
#include "core/query/calls.h"
#include "core/query/executor.h"
#include "core/query/implied_columns.h"
#include "core/query/paths.h"
#include "core/query/planner.h"
#include "core/query/row_times.h"
#include "core/query/running.h"
#include "core/table/commit.h"
#include "core/table/copy.h"
#include "core/table/period.h"
#include "core/table/splits.h"
#include "core/table/statement.h"
#include "core/table/subscribed.h"
#include "core/worker/schedule.h"
#include "feature/compaction/reclaim.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/planning.h"
#include "feature/foreign_key/foreign_key.h"
#include "feature/jobs/job_reads.h"
#include "feature/ledger/signing.h"
#include "feature/portion/portion.h"
#include "feature/replication/replication.h"
#include "feature/undo/effects.h"
#include "hooks.h"

/* What each hook was before relata was loaded. */
static post_parse_analyze_hook_type next_analyzed;
static planner_hook_type next_planner;
static get_relation_info_hook_type next_relation_info;
static get_relation_stats_hook_type next_relation_stats;
static set_rel_pathlist_hook_type next_pathlist;
static join_search_hook_type next_join_search;
static ExecutorStart_hook_type next_start;
static ExecutorCheckPerms_hook_type next_check;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access;
static needs_fmgr_hook_type next_needs_fmgr;
static fmgr_hook_type next_fmgr;
static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

/*
 * Parsing
 */

static void
on_analyzed(ParseState *state, Query *query, JumbleState *jumble)
{
	if (next_analyzed)
		next_analyzed(state, query, jumble);
	relata_refuse_implied_columns(query, state->p_sourcetext); /* query/implied_columns.c */
	relata_keep_clock_literals(query, state);				   /* catalog/clock_literals.c */
}

/*
 * Planning
 *
 * Here and in the executor, the statement's purpose comes first, so that whatever the other
 * stages read is read under it.
 */

static PlannedStmt *
server_plan(RelataPlanning *call)
{
	return next_planner(call->query, call->text, call->options, call->parameters);
}

static PlannedStmt *(*const planner_stages[])(RelataPlanning *) = {
	relata_purpose_plan, /* audit/purpose.c */
	relata_portion_plan, /* portion/portion_plan.c: takes out portion() before reads are judged */
	relata_planner_plan, /* query/planner.c: gives each table its times, and its history */
	relata_sealed_plan,	 /* exhibit/planning.c: breaks ties, once all grouping keys are there */
	relata_period_plan,	 /* table/period_plan.c: completes each period, a portion's too */
	server_plan,
};

static PlannedStmt *
on_planner(Query *query, const char *text, int options, ParamListInfo parameters)
{
	return relata_planning_run(&(RelataPlanning){planner_stages, query, text, options, parameters});
}

static void
on_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	if (next_relation_info)
		next_relation_info(root, relid, inherited, rel);
	relata_paths_open_relation(root, relid, rel); /* query/paths.c */
	relata_ended_scan_allow_nulls(root, rel);	  /* portion/ended_scan.c */
}

static bool
on_relation_stats(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attnum, VariableStatData *data)
{
	return relata_paths_lend_statistics(root, rte, attnum, data) || /* query/paths.c */
		   (next_relation_stats && next_relation_stats(root, rte, attnum, data));
}

static void
on_pathlist(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (next_pathlist)
		next_pathlist(root, rel, rti, rte);
	relata_paths_add(root, rel, rte);				/* query/paths.c: offers the custom scans */
	relata_timeline_scan_add_paths(root, rel, rti); /* portion/timeline_scan.c */
	relata_ended_scan_add_paths(root, rel, rti);	/* portion/ended_scan.c: wraps them all */
}

static RelOptInfo *
server_join_search(PlannerInfo *root, int count, List *rels)
{
	if (next_join_search)
		return next_join_search(root, count, rels);
	return enable_geqo && count >= geqo_threshold ? geqo(root, count, rels) :
													standard_join_search(root, count, rels);
}

static RelOptInfo *
on_join_search(PlannerInfo *root, int count, List *rels)
{
	return relata_row_times_search(root, rels, server_join_search); /* query/row_times_order.c */
}

/*
 * Execution
 */

static void
server_start(RelataExecution *call)
{
	next_start(call->query, call->flags);
}

static void (*const start_stages[])(RelataExecution *) = {
	relata_purpose_start,		  /* audit/purpose.c */
	relata_running_start,		  /* query/running.c: the read context, for all that follow */
	relata_portion_start,		  /* portion/portion_start.c: locks rows; may rerun the rest */
	relata_on_conflict_start,	  /* portion/on_conflict.c: skips rows that overlap */
	relata_needless_checks_start, /* ddl/needless_checks.c: spares foreign-key checks after DDL */
	relata_executor_start,		  /* query/executor.c: awaits and checks the times asked for */
	relata_statement_start,		  /* table/statement.c: writes history that the plan will read */
	server_start,
};

static void
on_executor_start(QueryDesc *query, int flags)
{
	relata_execution_run(&(RelataExecution){start_stages, query, .flags = flags});
}

/* The server's own check has passed by now. */
static bool
server_check(RelataPrivilegeCheck *call)
{
	return next_check == NULL || next_check(COMPAT_CHECK_PERMS_ARGS(call->));
}

static bool (*const check_stages[])(RelataPrivilegeCheck *) = {
	relata_job_reads_relations,		  /* jobs/job_reads.c: first, to pass over the others' checks */
	relata_purpose_note_reads,		  /* audit/purpose.c: logs the reads that the rest allow */
	relata_executor_check_privileges, /* query/executor.c: guards relata's own relations */
	server_check,
};

static bool
on_check_permissions(COMPAT_CHECK_PERMS_PARAMS)
{
	return relata_privilege_check_run(
		&(RelataPrivilegeCheck){check_stages, privileges, report, COMPAT_CHECK_PERMS_RANGE_TABLE});
}

static void
server_run(RelataExecution *call)
{
	next_run(COMPAT_EXECUTOR_RUN_ARGS(call->));
}

static void (*const run_stages[])(RelataExecution *) = {
	relata_purpose_run,	  /* audit/purpose.c */
	relata_running_run,	  /* query/running.c: the read context that the query started with */
	relata_statement_run, /* table/statement.c: writes history that a rollback has discarded */
	server_run,
};

static void
on_executor_run(COMPAT_EXECUTOR_RUN_PARAMS)
{
	relata_execution_run(&(RelataExecution){run_stages, .query = COMPAT_EXECUTOR_RUN_ARGS()});
}

static void
server_finish(RelataExecution *call)
{
	next_finish(call->query);
}

static void (*const finish_stages[])(RelataExecution *) = {
	relata_purpose_finish,	  /* audit/purpose.c */
	relata_running_finish,	  /* query/running.c: writes in WITH see live rows */
	relata_statement_end,	  /* table/statement.c: checks timeline keys */
	relata_undo_note_cascade, /* undo/effects.c: watches foreign keys during a revert */
	server_finish,
};

static void
on_executor_finish(QueryDesc *query)
{
	relata_execution_run(&(RelataExecution){finish_stages, .query = query});
}

/*
 * Utility statements, and the objects that they reach
 */

static void
server_utility(RelataUtility *call)
{
	next_utility(call->plan, call->text, call->read_only_tree, call->context, call->parameters,
				 call->environment, call->destination, call->completion);
}

static void (*const utility_stages[])(RelataUtility *) = {
	relata_purpose_utility,			 /* audit/purpose.c */
	relata_standard_clauses_utility, /* ddl/standard_clauses.c: before others see its marks */
	relata_replication_utility,		 /* replication/replication.c: a subscriber copies live rows */
	relata_reclaim_utility,			 /* compaction/reclaim.c: shrinks indexes after VACUUM */
	relata_databases_utility,		 /* worker/databases.c: gets workers out of the way */
	relata_running_utility,			 /* query/running.c: the read context, for all that follow */
	relata_statement_utility,		 /* table/statement.c: writes history before a savepoint */
	relata_foreign_key_guard,		 /* foreign_key/guard.c: checks the rows that the rest change */
	relata_foreign_key_alter,		 /* foreign_key/alter.c: lifts triggers that bar a retype */
	relata_ddl_utility,				 /* ddl/utility.c: hands the statement to its handler */
	relata_copy_utility,			 /* table/copy.c: completes the rows of COPY FROM */
	server_utility,
};

static void
on_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	relata_utility_run(&(RelataUtility){utility_stages, plan, text, read_only_tree, context,
										parameters, environment, destination, completion});
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (next_access)
		next_access(access, catalog, object, column, arg);
	if (access == OAT_FUNCTION_EXECUTE)
	{
		relata_call_watch_check(object, false); /* exhibit/call_watch.c: may a replay run it? */
		relata_job_reads_function(object);		/* jobs/job_reads.c */
	}
	else
		relata_guard_access(access, catalog, object, column, arg); /* ddl/guard.c: cascades */
}

/*
 * Calls of functions
 *
 * The function manager asks about most functions that are not built in, as it looks them up.  It
 * then tells of each call of those that we want, and of those that are SECURITY DEFINER or have
 * settings, about which it does not ask.  So a stage that must see them all is in both hooks.
 */

static bool
on_function_lookup(Oid function)
{
	relata_job_reads_inlined(function);		 /* jobs/job_reads.c */
	relata_call_watch_check(function, true); /* exhibit/call_watch.c */
	relata_outdated_check_call(function);	 /* catalog/outdated.c: is the extension updated? */
	return (next_needs_fmgr && next_needs_fmgr(function)) ||
		   relata_period_trigger_wants(function) ||	 /* table/period_trigger.c */
		   relata_sealed_needs_own_plan(function) || /* exhibit/planning.c */
		   relata_calls_wants(function);			 /* query/calls.c */
}

/* If a stage fails at the start, no end is reported.  So the one that needs its end comes last. */
static void
on_function_call(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (event == FHET_START)
	{
		relata_call_watch_call(function->fn_oid);
		relata_outdated_check_call(function->fn_oid);
	}
	else
		relata_calls_end(event == FHET_END);
	if (next_fmgr)
		next_fmgr(event, function, private);
	if (event == FHET_START)
	{
		relata_period_trigger_call(function); /* completes the row that a trigger returns */
		relata_calls_begin(function);		  /* enters the read context of the place that calls */
	}
}

/*
 * Transactions and shared memory
 */

/* The commit's stage takes the stamp and later drops it, so the others come before it. */
static void
on_transaction(XactEvent event, void *arg)
{
	relata_role_refs_on_transaction(event);	   /* common/role_ref.c: may wait for a row */
	relata_subscription_on_transaction(event); /* table/subscribed.c: may ask the publisher */
	relata_databases_on_transaction(event);	   /* worker/databases.c */
	if (!IsBinaryUpgrade)
		relata_task_on_transaction(event); /* worker/task.c: wakes tasks, if there is a stamp */
	relata_commit_on_transaction(event);   /* table/commit.c: plays the journal */
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	relata_commit_on_subtransaction(event, id); /* table/commit.c: cuts off the journal's end */
}

static void
on_shmem_request(void)
{
	if (next_shmem_request)
		next_shmem_request();
	relata_clock_request_memory();	  /* clock/clock.c */
	relata_splits_request_memory();	  /* table/splits.c */
	relata_schedule_request_memory(); /* worker/schedule.c */
}

static void
on_shmem_startup(void)
{
	if (next_shmem_startup)
		next_shmem_startup();
	relata_clock_attach_memory();
	relata_splits_attach_memory();
	relata_schedule_attach_memory();
	relata_signing_start_server(); /* ledger/signing.c: makes the first key */
}

/*
 * Running the later stages
 *
 * The next stage gets a copy, so its caller's arguments stay as they were, to be run again.
 */

/* Run the remaining stages of planning, and return their plan. */
PlannedStmt *
relata_planning_run(const RelataPlanning *planning)
{
	RelataPlanning copy = *planning;

	copy.later++;
	return (*planning->later)(&copy);
}

/* Run the remaining stages of an executor hook. */
void
relata_execution_run(const RelataExecution *execution)
{
	RelataExecution copy = *execution;

	copy.later++;
	(*execution->later)(&copy);
}

/* Run the remaining stages of a permission check, and return whether they allow the access. */
bool
relata_privilege_check_run(const RelataPrivilegeCheck *check)
{
	RelataPrivilegeCheck copy = *check;

	copy.later++;
	return (*check->later)(&copy);
}

/* Run the remaining stages of a utility statement.  The last of them executes it. */
void
relata_utility_run(const RelataUtility *utility)
{
	RelataUtility copy = *utility;

	copy.later++;
	(*utility->later)(&copy);
}

/* Put "ours" in a hook, and in "next" what was there, or else "standard". */
#define INSTALL(hook, ours, next, standard) ((next) = (hook) ? (hook) : (standard), (hook) = (ours))

/* Install every server hook and transaction callback.  Called once, from _PG_init(). */
void
relata_hooks_install(void)
{
	INSTALL(post_parse_analyze_hook, on_analyzed, next_analyzed, NULL);
	INSTALL(planner_hook, on_planner, next_planner, standard_planner);
	INSTALL(get_relation_info_hook, on_relation_info, next_relation_info, NULL);
	INSTALL(get_relation_stats_hook, on_relation_stats, next_relation_stats, NULL);
	INSTALL(set_rel_pathlist_hook, on_pathlist, next_pathlist, NULL);
	INSTALL(join_search_hook, on_join_search, next_join_search, NULL);
	INSTALL(ExecutorStart_hook, on_executor_start, next_start, standard_ExecutorStart);
	INSTALL(ExecutorCheckPerms_hook, on_check_permissions, next_check, NULL);
	INSTALL(ExecutorRun_hook, on_executor_run, next_run, standard_ExecutorRun);
	INSTALL(ExecutorFinish_hook, on_executor_finish, next_finish, standard_ExecutorFinish);
	INSTALL(ProcessUtility_hook, on_utility, next_utility, standard_ProcessUtility);
	INSTALL(object_access_hook, on_object_access, next_access, NULL);
	INSTALL(needs_fmgr_hook, on_function_lookup, next_needs_fmgr, NULL);
	INSTALL(fmgr_hook, on_function_call, next_fmgr, NULL);
	INSTALL(shmem_request_hook, on_shmem_request, next_shmem_request, NULL);
	INSTALL(shmem_startup_hook, on_shmem_startup, next_shmem_startup, NULL);
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
