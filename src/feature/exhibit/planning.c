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

static RelataSealedPlanning sealed;

/*
 * Say which sealed query, if any, is being planned.  Returns the previous
 * state, which the caller must put back, even after an error.
 */
RelataSealedPlanning
relata_sealed_planning(RelataSealedPlanning wanted)
{
	RelataSealedPlanning before = sealed;

	if (wanted.statement != before.statement)
		ResetPlanCache();
	sealed = wanted;
	return before;
}

/* Make a query give the same rows at each replay, if one is being sealed or replayed. */
PlannedStmt *
relata_sealed_plan(RelataPlanning *planning)
{
	Query *query = planning->query;

	if (sealed.statement != NULL && query->commandType == CMD_SELECT)
	{
		if (sealed.guarded)
			relata_add_guards(query);

		/* The order of the sealed rows is not sealed, but a function's rows may be numbered. */
		relata_break_ties(query, planning->text != sealed.statement);
	}
	return relata_planning_run(planning);
}

/*
 * Must this function be kept from being inlined?  The body of an inlined scalar
 * function would get no guards.
 */
bool
relata_sealed_needs_own_plan(Oid function)
{
	return sealed.guarded && function >= FirstUnpinnedObjectId && !get_func_retset(function);
}
