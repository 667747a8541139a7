/*-------------------------------------------------------------------------
 * planning.c
 *		Plan a sealed query, and the queries of the functions that it calls.
 *
 * A function's queries are planned as it runs, so only a planner hook reaches them.  This one
 * comes after that of query/, which adds keys of its own to a GROUP BY.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "fmgr.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "feature/exhibit/guards.h"
#include "feature/exhibit/planning.h"
#include "feature/exhibit/ties.h"

/* These would put a key after a tie key, or take the rows of a group in parts. */
const char *const relata_unsealable_plans[] = {
	"enable_distinct_reordering", "enable_group_by_reordering", "enable_partitionwise_aggregate",
	"enable_presorted_aggregate", NULL};

static RelataSealedPlanning planning;

static planner_hook_type next_planner;
static needs_fmgr_hook_type next_needs_hook;

/* Returns the state before, which the caller must put back, even after an error. */
RelataSealedPlanning
relata_sealed_planning(RelataSealedPlanning wanted)
{
	RelataSealedPlanning before = planning;

	if (wanted.statement != before.statement)
		ResetPlanCache();
	planning = wanted;
	return before;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	if (planning.statement != NULL && query->commandType == CMD_SELECT)
	{
		if (planning.guarded)
			relata_add_guards(query);

		/* The order of the sealed rows is not sealed, but a function's rows may be numbered. */
		relata_break_ties(query, text != planning.statement);
	}
	return next_planner(query, text, options, parameters);
}

/* This keeps the planner from inlining a scalar function, whose body would then get no guards. */
static bool
needs_own_plan(Oid function)
{
	if (next_needs_hook != NULL && next_needs_hook(function))
		return true;
	return planning.guarded && function >= FirstUnpinnedObjectId && !get_func_retset(function);
}

/* Call this before relata_planner_init(). */
void
relata_sealed_planning_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
	next_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_own_plan;
}
