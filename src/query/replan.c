/*-------------------------------------------------------------------------
 * replan.c
 *		Plan again if a table has been compacted for the first time.
 *
 * A plan for a table that has no segments does not look for any.  Compaction takes no lock
 * that would keep out such a plan, so it may be run under a snapshot in which versions have
 * moved.  It therefore carries its query, in an entry of its range table that nothing scans.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "query/replan.h"
#include "segment/relation.h"

#define ENTRY_NAME "*RELATA*"

/* "histories" are those that the plan takes to have no segments. */
void
relata_replan_prepare(PlannedStmt *plan, Query *original, int options, List *histories)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_RESULT;
	rte->eref = makeAlias(ENTRY_NAME, NIL);
	rte->subquery = original;
	rte->values_lists = list_make2(histories, makeInteger(options));
	plan->rtable = lappend(plan->rtable, rte);
}

/* Before the executor starts. */
void
relata_replan_if_compacted(QueryDesc *query)
{
	const RangeTblEntry *rte = query->plannedstmt->rtable != NIL ? llast(query->plannedstmt->rtable) : NULL;
	ListCell *cell;

	if (rte == NULL || rte->rtekind != RTE_RESULT || rte->values_lists == NIL || strcmp(rte->eref->aliasname, ENTRY_NAME) != 0)
		return;
	foreach(cell, (List *) linitial(rte->values_lists))
	{
		if (relata_segments_exist_in(lfirst_oid(cell), query->snapshot))
		{
			query->plannedstmt = planner(copyObject(rte->subquery), query->sourceText, intVal(lsecond(rte->values_lists)), query->params);
			relata_replan_if_compacted(query);
			return;
		}
	}
}
