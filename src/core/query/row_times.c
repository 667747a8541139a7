/*-------------------------------------------------------------------------
 * row_times.c
 *		Check a time that comes from a row, whether or not the row finds a partner.
 *
 * In a point-in-time join, the partner may be the very version that retention removed, or that
 * the snapshot misses.  So each time has a condition of its own, kept_time(...) IS NOT NULL, which
 * does not mention the partner: see reading.c.  This file has that condition tested last.
 * row_times_order.c keeps a plan from finding rows by their partners, and row_times_watch.c has
 * a running join test all of its rows.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/query/row_times.h"

/* The call in a condition that checks a time, or NULL. */
FuncExpr *
relata_checked_time(const Expr *clause)
{
	Node *time = IsA(clause, NullTest) ? (Node *) ((const NullTest *) clause)->arg : NULL;

	return time != NULL && relata_is_kept_time(time) ? (FuncExpr *) time : NULL;
}

/* The call in a comparison of a version's period with a checked time, or NULL. */
FuncExpr *
relata_compared_time(const Expr *clause)
{
	Node *time = is_opclause(clause) ? get_rightop(clause) : NULL;

	return time != NULL && relata_is_kept_time(time) ? (FuncExpr *) time : NULL;
}

/* The table whose past such a call asks for; NULL for shards. */
const RelataTable *
relata_table_asked(const FuncExpr *call)
{
	return relata_table(DatumGetObjectId(linitial_node(Const, call->args)->constvalue));
}

static RelataQuestion
question_asked(const FuncExpr *call)
{
	return DatumGetInt32(lsecond_node(Const, call->args)->constvalue) & ~RELATA_CHECKED_ELSEWHERE;
}

/* Could the call refuse a time as too early? */
bool
relata_asks_limited_past(const FuncExpr *call)
{
	const RelataTable *table = relata_table_asked(call);

	/* Nothing is known here of the past of shards. */
	return table == NULL || relata_past_is_limited(table, question_asked(call));
}

/* The relations whose columns such a call's time is made from. */
Relids
relata_time_sources(PlannerInfo *root, const FuncExpr *call)
{
	return bms_int_members(pull_varnos(root, (Node *) call), root->all_baserels);
}

/*
 * Switch off the check inside a comparison, which may be evaluated before the conditions that rule
 * the row out.  A time from several relations keeps it, as the order of joins may be forced.
 */
static void
leave_check_to_condition(PlannerInfo *root, const RestrictInfo *comparison)
{
	FuncExpr *time = relata_compared_time(comparison->clause);

	if (time != NULL && bms_membership(relata_time_sources(root, time)) == BMS_SINGLETON)
		lsecond_node(Const, time->args)->constvalue = Int32GetDatum(question_asked(time) |
																	RELATA_CHECKED_ELSEWHERE);
}

/* Put the checks among a relation's conditions last.  Call it once the relation has its paths. */
void
relata_row_times_plan(PlannerInfo *root, RelOptInfo *rel)
{
	/* Conditions are tested in the order of their security levels. */
	foreach_ptr(RestrictInfo, info, rel->baserestrictinfo)
		if (relata_checked_time(info->clause) != NULL)
			info->security_level = UINT_MAX;
	foreach_ptr(RestrictInfo, info, rel->joininfo)
	{
		if (relata_checked_time(info->clause) != NULL)
			info->security_level = UINT_MAX;
		leave_check_to_condition(root, info);
	}
}

static bool
compares_row_time(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, compares_row_time, context,
								 QTW_IGNORE_JOINALIASES);
	return relata_compared_time((Expr *) node) != NULL ||
		   expression_tree_walker(node, compares_row_time, context);
}

/*
 * Run the later stages of planning.  A parallel hash join sets its own routine as it starts, so it
 * could not be watched: a query with times from rows gets none.
 */
PlannedStmt *
relata_row_times_run_planner(RelataPlanning *planning)
{
	PlannedStmt *volatile plan = NULL;

	if (!compares_row_time((Node *) planning->query, NULL))
		return relata_planning_run(planning);
	RELATA_WITH(enable_parallel_hash, false, plan = relata_planning_run(planning));
	return plan;
}
