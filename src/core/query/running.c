/*-------------------------------------------------------------------------
 * running.c
 *		Give a statement its read context, while it runs.
 *
 * A plan has settled what its own tables mean.  The functions that it calls have plans of
 * their own, and learn from here whether they serve a write.  A cursor gives them the
 * read context that it was opened with, whoever fetches from it.
 *
 * COPY of a table and a materialized view would pass a time by, and are made to follow it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/copy.h"
#include "commands/prepare.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/query/barrier.h"
#include "core/query/calls.h"
#include "core/query/replan.h"
#include "core/query/running.h"
#include "core/query/screen.h"

/* The read context that a query began with. */
typedef struct Opened
{
	const QueryDesc *query;
	RelataReadMode mode;
	RelataImposedTime times[2];
	dlist_node link;
	MemoryContextCallback cleanup;
} Opened;

static dlist_head opened = DLIST_STATIC_INIT(opened);

/* A SELECT that cannot set the command's tag is the action of a rule on a write. */
static bool
writes_or_locks(const PlannedStmt *plan)
{
	return plan->commandType != CMD_SELECT || plan->hasModifyingCTE || plan->rowMarks != NIL ||
		   !plan->canSetTag;
}

/* A plan lists the functions that it calls, other than those that are built in. */
static bool
may_call_functions(const PlannedStmt *plan)
{
	return plan->invalItems != NIL;
}

static void
forget_opened(void *arg)
{
	dlist_delete(&((Opened *) arg)->link);
}

static void
start_and_remember(RelataExecution *execution)
{
	QueryDesc *query = execution->query;
	Opened begun = {.query = query, .mode = relata_read_context_mode()};
	Opened *kept;

	relata_replan_for_read_context(query, execution->flags);
	for (int axis = 0; may_call_functions(query->plannedstmt) && axis < 2; axis++)
		begun.times[axis] = relata_read_context_capture(axis);
	relata_execution_run(execution);
	relata_barrier_check(relata_plan_moved_past_barrier(query->plannedstmt), execution->flags);
	if (!OidIsValid(begun.times[0].user))
		return;
	kept = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(Opened));
	*kept = begun;
	kept->cleanup = (MemoryContextCallback){.func = forget_opened, .arg = kept};
	dlist_push_head(&opened, &kept->link);
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt, &kept->cleanup);
}

/* The server checked the values that a client bound before it knew that they were for a write. */
static void
check_bound_domains(const QueryDesc *query)
{
	ParamListInfo bound = ActivePortal != NULL ? ActivePortal->portalParams : NULL;

	if (bound == NULL || bound != query->params || bound->paramFetch != NULL)
		return;
	for (int i = 0; i < bound->numParams; i++)
	{
		const ParamExternData *parameter = &bound->params[i];

		if (relata_domain_may_read_tables(parameter->ptype))
			domain_check(parameter->value, parameter->isnull, parameter->ptype, NULL, NULL);
	}
}

static void
start_write(RelataExecution *execution)
{
	check_bound_domains(execution->query);
	start_and_remember(execution);
}

/* Start a query in its read context, and remember that for the fetches that follow. */
void
relata_running_start(RelataExecution *execution)
{
	if (relata_extension() == NULL)
		relata_execution_run(execution);
	else if (writes_or_locks(execution->query->plannedstmt))
		RELATA_READ_AS(RELATA_READ_LIVE, start_write(execution));
	else
		start_and_remember(execution);
}

static const Opened *
find_opened(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach(iter, &opened)
		if (dlist_container(Opened, link, iter.cur)->query == query)
			return dlist_container(Opened, link, iter.cur);
	return NULL;
}

/* Return relata_plan_aggregates() of the running query that has this es_query_cxt, or NIL. */
List *
relata_running_aggregates(MemoryContext query_context)
{
	dlist_iter iter;

	dlist_foreach(iter, &opened)
	{
		const QueryDesc *query = dlist_container(Opened, link, iter.cur)->query;

		if (query->estate->es_query_cxt == query_context)
			return relata_plan_aggregates(query->plannedstmt);
	}
	return NIL;
}

/* Enter the read context of a query that has started.  Returns false if there is nothing to do. */
static bool
resume(const QueryDesc *query, RelataReadContext *outer)
{
	const Opened *begun = may_call_functions(query->plannedstmt) ? find_opened(query) : NULL;
	bool live =
		writes_or_locks(query->plannedstmt) || (begun != NULL && begun->mode == RELATA_READ_LIVE);

	if (!live && (begun == NULL || !relata_read_context_has_moved()))
		return false;
	*outer = live ? relata_read_context_enter(RELATA_READ_LIVE) : relata_read_context_save();
	for (int axis = 0; begun != NULL && axis < 2; axis++)
		relata_read_context_resume(axis, &begun->times[axis]);
	return true;
}

static void
run_with_workers(RelataExecution *execution)
{
	int guc_level = 0;

	if (execution->query->plannedstmt->parallelModeNeeded &&
		relata_read_context_mode() != RELATA_READ_ALL)
	{
		guc_level = NewGUCNestLevel();
		relata_read_context_tell_workers();
	}
	relata_execution_run(execution);
	if (guc_level != 0)
		AtEOXact_GUC(true, guc_level);
}

/* Run a query in the read context that it started with. */
void
relata_running_run(RelataExecution *execution)
{
	RelataReadContext outer;

	if (relata_extension() == NULL)
		relata_execution_run(execution);
	else if (resume(execution->query, &outer))
		RELATA_READ_AND_LEAVE(&outer, run_with_workers(execution));
	else
		run_with_workers(execution);
}

/*
 * ExecutorFinish stage: run the remaining data-modifying WITH queries in live
 * mode.  AFTER triggers also run here, but need nothing from us.
 */
void
relata_running_finish(RelataExecution *execution)
{
	if (execution->query->plannedstmt->hasModifyingCTE)
		RELATA_READ_AS(RELATA_READ_LIVE, relata_execution_run(execution));
	else
		relata_execution_run(execution);
}

/* The arguments of such an EXECUTE are part of the write. */
static bool
executes_write(const ExecuteStmt *stmt)
{
	const PreparedStatement *prepared = FetchPreparedStatement(stmt->name, false);

	if (prepared == NULL)
		return false;
	foreach_node(Query, query, prepared->plansource->query_list)
		if (query->commandType != CMD_UTILITY &&
			relata_writes_or_locks(query))
			return true;
	return false;
}

/* Does the statement leave the mode to the queries that it runs?  Any other may be deciding. */
static bool
only_runs_queries(const Node *stmt)
{
	switch (nodeTag(stmt))
	{
		case T_CallStmt:
		case T_CreateTableAsStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_FetchStmt:
		case T_RefreshMatViewStmt:
		case T_TransactionStmt:
			return true;
		case T_ExecuteStmt:
			return ((const ExecuteStmt *) stmt)->params == NIL ||
				   !executes_write((const ExecuteStmt *) stmt);
		case T_ExplainStmt:
			stmt = ((const ExplainStmt *) stmt)->query;
			stmt = IsA(stmt, Query) ? ((const Query *) stmt)->utilityStmt : NULL;
			return stmt == NULL || only_runs_queries(stmt);
		case T_CopyStmt:
			return !((const CopyStmt *) stmt)->is_from;
		default:
			return false;
	}
}

static bool
any_time_in_force(void)
{
	return (relata_read_context_shape() &
			(RELATA_SHAPE_AXIS(RELATA_SYSTEM_AXIS) | RELATA_SHAPE_AXIS(RELATA_VALID_AXIS))) != 0;
}

/* SELECT of the columns that a COPY of the table would give. */
static Node *
select_for_copy(Oid relid, List *columns)
{
	Relation rel = table_open(relid, NoLock);
	SelectStmt *select = makeNode(SelectStmt);

	foreach_int(attnum, CopyGetAttnums(RelationGetDescr(rel), rel, columns))
	{
		ColumnRef *column = makeNode(ColumnRef);
		ResTarget *target = makeNode(ResTarget);

		column->fields =
			list_make1(makeString(get_attname(relid, (AttrNumber) attnum, false)));
		target->val = (Node *) column;
		column->location = target->location = -1;
		select->targetList = lappend(select->targetList, target);
	}
	select->fromClause = list_make1(
		makeRangeVar(get_namespace_name(RelationGetNamespace(rel)), get_rel_name(relid), -1));
	table_close(rel, NoLock);
	return (Node *) select;
}

/*
 * Turn COPY TO of a relata table into COPY of a query, which follows the time
 * in force.  Any other COPY is returned as it is.
 */
static PlannedStmt *
copy_in_time(PlannedStmt *plan)
{
	const CopyStmt *stmt = castNode(CopyStmt, plan->utilityStmt);
	Oid relid = stmt->relation != NULL ? RangeVarGetRelid(stmt->relation, AccessShareLock, false) :
										 InvalidOid;
	const RelataTable *table = OidIsValid(relid) ? relata_relation(relid) : NULL;
	CopyStmt *changed;

	if (table == NULL || get_rel_relkind(relid) != RELKIND_RELATION)
		return plan;

	/* This stops a dump, which would give past versions for live rows. */
	if (table->is_history ||
		list_member(stmt->attlist, makeString(pstrdup(relata_columns[RELATA_TAG].name))))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot copy \"%s\" as it is stored while another time is set",
						get_rel_name(relid)),
				 errhint("Reset relata.system_time and relata.valid_time for a dump, or use COPY "
						 "of a query.")));
	plan = copyObject(plan);
	changed = castNode(CopyStmt, plan->utilityStmt);
	changed->query = select_for_copy(relid, changed->attlist);
	changed->relation = NULL;
	changed->attlist = NIL;
	return plan;
}

/* The role that the statement will fill a materialized view as, if it fills one. */
static Oid
filling_role(const Node *stmt)
{
	const RefreshMatViewStmt *refresh =
		IsA(stmt, RefreshMatViewStmt) ? (const RefreshMatViewStmt *) stmt : NULL;

	if (IsA(stmt, CreateTableAsStmt) &&
		((const CreateTableAsStmt *) stmt)->objtype == OBJECT_MATVIEW)
		return GetUserId();
	if (refresh == NULL)
		return InvalidOid;
	return relata_relation_owner(RangeVarGetRelid(refresh->relation, NoLock, true));
}

/* The server fills the view as its owner, whom the caller's settings would not reach. */
static void
pass_times_to(Oid owner)
{
	for (int axis = 0; axis < 2; axis++)
	{
		RelataImposedTime imposed = relata_read_context_capture(axis);

		if (imposed.is_set && !has_privs_of_role(GetUserId(), owner))
			imposed.refusal =
				"Only the owner of a materialized view may refresh it at another time.";
		imposed.user = owner;
		relata_read_context_impose(axis, &imposed);
	}
}

/* Run a utility statement on live rows, unless all that it does is run queries. */
void
relata_running_utility(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;
	RelataReadContext outer;
	Oid filler = InvalidOid;

	/* ROLLBACK may come in a failed transaction, where the catalogs are closed. */
	if (!IsA(stmt, TransactionStmt) && only_runs_queries(stmt) && relata_extension() != NULL &&
		any_time_in_force())
	{
		if (IsA(stmt, CopyStmt))
			utility->plan = copy_in_time(utility->plan);
		filler = filling_role(stmt);
	}
	outer = only_runs_queries(stmt) ? relata_read_context_save() :
									  relata_read_context_enter(RELATA_READ_LIVE);
	if (OidIsValid(filler))
		pass_times_to(filler);
	RELATA_READ_AND_LEAVE(&outer, relata_utility_run(utility));
}
