/*-------------------------------------------------------------------------
 * nodes.c
 *		Make and extend the nodes of queries and plans.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "core/base/nodes.h"

/* Append a column to a query's target list. */
void
relata_add_target(Query *query, Expr *value, const char *name, bool junk)
{
	AttrNumber number = (AttrNumber) (list_length(query->targetList) + 1);

	query->targetList = lappend(query->targetList,
								makeTargetEntry(value, number, pstrdup(name), junk));
}

/* Append a subquery to a query's range table, and return a reference to it. */
RangeTblRef *
relata_add_subquery(Query *query, Query *subquery, const char *alias, List *columns)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *reference = makeNode(RangeTblRef);

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = subquery;
	rte->eref = makeAlias(alias, columns);
	query->rtable = lappend(query->rtable, rte);
	reference->rtindex = list_length(query->rtable);
	return reference;
}

/* The zeroed state of a custom scan: a struct of this size that begins with a CustomScanState. */
Node *
relata_custom_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *state = palloc0(size);

	NodeSetTag(state, T_CustomScanState);
	state->methods = methods;
	return (Node *) state;
}
