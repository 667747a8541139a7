/*-------------------------------------------------------------------------
 * executor.c
 *		Checks on a plan as it starts, which a cached plan must meet each time.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/nodeSubplan.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/query/executor.h"
#include "core/query/replan.h"
#include "core/query/row_times.h"
#include "core/query/shard.h"
#include "core/store/asked_times.h"
#include "core/store/old_snapshot.h"
#include "core/store/own_privileges.h"

#define WRITE_PRIVILEGES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)

static const RelataTable *
relation_named(const RTEPermissionInfo *privileges)
{
	return privileges->requiredPerms != 0 && OidIsValid(privileges->relid) ?
			   relata_relation(privileges->relid) :
			   NULL;
}

/* Refuse a write while another time is set, and guard relata's own relations. */
bool
relata_executor_check_privileges(RelataPrivilegeCheck *check)
{
	if (relata_extension() != NULL)
	{
		foreach_ptr(const RTEPermissionInfo, needed, check->privileges)
		{
			const RelataTable *table = relation_named(needed);

			if (table == NULL && check->report && (needed->requiredPerms & WRITE_PRIVILEGES))
				relata_shards_require_present(needed->relid);

			/* The access method refuses too, but would not hear of a write of no rows. */
			if (table != NULL && !table->is_history && (needed->requiredPerms & WRITE_PRIVILEGES) &&
				check->report)
				relata_read_context_require_present(table->relid);
			if (!relata_check_own_relation(needed, check->report))
				return false;
		}
	}
	return relata_privilege_check_run(check);
}

static void
check_snapshot(const QueryDesc *query)
{
	foreach_ptr(const RangeTblEntry, rte, query->plannedstmt->rtable)
	{
		const RelataTable *table = rte->rtekind == RTE_RELATION ? relata_relation(rte->relid) :
																  NULL;

		if (table != NULL && table->is_history && table->belongs_to == 0)
			relata_require_fresh_snapshot(table->relid, query->snapshot);
	}
}

/* A cursor keeps the read context that it was opened with, whoever fetches from it. */
static void
fix_read_context(const QueryDesc *query)
{
	for (int i = 0; i < list_length(query->plannedstmt->paramExecTypes); i++)
	{
		SubPlanState *subplan = query->estate->es_param_exec_vals[i].execPlan;
		const Plan *plan = subplan != NULL ? subplan->planstate->plan : NULL;
		const Expr *value = plan != NULL && IsA(plan, Result) && plan->targetlist != NIL ?
								linitial_node(TargetEntry, plan->targetlist)->expr :
								NULL;

		if (relata_is_call_of(value, "viewpoint_bound"))
			ExecSetParamPlan(subplan, GetPerTupleExprContext(query->estate));
	}
}

/* Wait for the times that a plan asks for, start it, and check that they can be answered. */
void
relata_executor_start(RelataExecution *execution)
{
	QueryDesc *query = execution->query;
	int flags = execution->flags;
	TimestampTz asked_at = relata_asked_times_await(query, flags);

	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		relata_replan_if_compacted(query);
	if (query->plannedstmt->parallelModeNeeded && relata_read_context_is_local())
	{
		query->plannedstmt = relata_copy(*query->plannedstmt);
		query->plannedstmt->parallelModeNeeded = false;
	}
	relata_execution_run(execution);
	relata_asked_times_started(query, asked_at);
	relata_row_times_start(query, asked_at);
	if (relata_extension() == NULL || (flags & EXEC_FLAG_EXPLAIN_ONLY) || IsParallelWorker())
		return;
	check_snapshot(query);
	if (relata_read_context_has_moved())
		fix_read_context(query);
}
