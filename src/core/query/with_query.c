/*-------------------------------------------------------------------------
 * with_query.c
 *		Let a time predicate reach the tables inside a WITH query.
 *
 * A WITH query may serve several mentions, each with a time of its own.  So a mention that has a
 * time becomes the subquery (WITH w AS (a copy) SELECT * FROM w), which is then read like any
 * other.  That form holds a recursive query too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "core/query/with_query.h"

typedef struct Move
{
	const char *name;
	Index levels; /* by which the copy is deeper than its original */
	Index depth;  /* of the walk, below the query that has the copy */
} Move;

/* A recursive query's mentions of itself must mean the copy, not the original. */
static bool
follow_copy(Node *node, Move *move)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *rte = (RangeTblEntry *) node;

		if (rte->rtekind == RTE_CTE && rte->ctelevelsup == move->depth + move->levels &&
			strcmp(rte->ctename, move->name) == 0)
			rte->ctelevelsup = move->depth;
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, follow_copy, move);
	move->depth++;
	(void) query_tree_walker((Query *) node, follow_copy, move, QTW_EXAMINE_RTES_BEFORE);
	move->depth--;
	return false;
}

/*
 * Turn a mention of a WITH query into a subquery that has its own copy.  "definition" must be as
 * the rewriter left it.  The mention must be outside it.
 */
void
relata_with_query_to_subquery(RangeTblEntry *rte, const CommonTableExpr *definition)
{
	Move move = {.name = definition->ctename, .levels = rte->ctelevelsup + 1};
	CommonTableExpr *copy = (CommonTableExpr *) copyObject(definition);
	RangeTblEntry *mention = copyObject(rte);
	RangeTblRef *from = makeNode(RangeTblRef);
	Query *query = makeNode(Query);

	if (castNode(Query, copy->ctequery)->commandType != CMD_SELECT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("time predicate cannot reach WITH query \"%s\", which changes a table",
						copy->ctename),
				 errhint("Put the predicate on the tables that it reads.")));
	IncrementVarSublevelsUp(copy->ctequery, (int) move.levels, 1);
	(void) follow_copy(copy->ctequery, &move);
	copy->cterefcount = 1;
	mention->ctelevelsup = 0;
	from->rtindex = 1;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->hasRecursive = copy->cterecursive;
	query->cteList = list_make1(copy);
	query->rtable = list_make1(mention);
	query->jointree = makeFromExpr(list_make1(from), NULL);
	for (int i = 0; i < list_length(rte->coltypes); i++)
	{
		AttrNumber attnum = (AttrNumber) (i + 1);
		Var *column = makeVar(1, attnum, list_nth_oid(rte->coltypes, i),
							  list_nth_int(rte->coltypmods, i),
							  list_nth_oid(rte->colcollations, i), 0);
		char *name = strVal(list_nth(rte->eref->colnames, i));

		query->targetList = lappend(query->targetList,
									makeTargetEntry((Expr *) column, attnum, name, false));
	}

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = query;
	rte->ctename = NULL;
	rte->ctelevelsup = 0;
	rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
}
