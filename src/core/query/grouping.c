/*-------------------------------------------------------------------------
 * grouping.c
 *		GROUP BY a primary key, on a table that is read with its history.
 *
 * The parser lets other columns through, trusting that a group is one row.  At one
 * time that is nearly so, and grouping by the version too makes it so.  Over many
 * versions the query has no meaning.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "core/query/expression.h"
#include "core/query/grouping.h"

typedef struct Use
{
	Index rti;
	Index depth;
	List *grouped;
} Use;

/* The query names the constraints that it relies on, but not for which mention of a table. */
static bool
uses_ungrouped(Node *node, Use *use)
{
	bool found;

	if (node == NULL || (use->depth == 0 && list_member(use->grouped, node)) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == use->depth))
		return false;
	if (IsA(node, Var))
	{
		Var var = *(Var *) node;

		found = var.varno == (int) use->rti && var.varlevelsup == use->depth;
		var.varlevelsup = 0;
		return found && !list_member(use->grouped, &var);
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, uses_ungrouped, use);
	use->depth++;
	found = query_tree_walker((Query *) node, uses_ungrouped, use, 0);
	use->depth--;
	return found;
}

static void
group_by(Query *query, Expr *expression)
{
	TargetEntry *entry =
		makeTargetEntry(expression, (AttrNumber) (list_length(query->targetList) + 1), NULL, true);
	SortGroupClause *clause = makeNode(SortGroupClause);

	query->targetList = lappend(query->targetList, entry);
	clause->tleSortGroupRef = assignSortGroupRef(entry, query->targetList);
	get_sort_group_operators(exprType((Node *) expression), true, true, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
	query->groupClause = lappend(query->groupClause, clause);
}

/*
 * If a query relies on a table's primary key to select ungrouped columns, add
 * the row id and system_from to its GROUP BY.  Raises an error if the table is
 * read at more than one time, or with grouping sets.
 */
void
relata_check_grouping(Query *query, const RelataReading *reading)
{
	const RangeTblEntry *rte = rt_fetch(reading->rti, query->rtable);
	List *grouped = compat_grouped_expressions(query);
	List *constraints = NIL;
	Use use = {reading->rti, 0, grouped};
	ListCell *cell;

	if (!check_functional_grouping(rte->relid, reading->rti, 0, grouped, &constraints) ||
		!list_member_oid(query->constraintDeps, linitial_oid(constraints)) ||
		!uses_ungrouped((Node *) list_make2(query->targetList, query->havingQual), &use))
		return;
	if (!relata_reading_is_at_one_time(reading) || query->groupingSets != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_GROUPING_ERROR),
				 errmsg("primary key of \"%s\" does not determine its other columns across "
						"versions",
						rte->eref->aliasname),
				 errhint("Add those columns to GROUP BY, or choose one version of each row with a "
						 "time predicate.")));

	/* Start from a grouped column, to be nulled by the same outer joins. */
	foreach(cell, grouped)
	{
		Var *var = copyObject(lfirst(cell));

		if (IsA(var, Var) && var->varno == (int) reading->rti && var->varlevelsup == 0)
		{
			group_by(query, (Expr *) relata_sibling_var(var, reading->table.attnums[RELATA_ROW_ID],
														INT8OID, -1, InvalidOid));
			group_by(query,
					 (Expr *) relata_sibling_var(var, reading->table.attnums[RELATA_SYSTEM_FROM],
												 TIMESTAMPTZOID, -1, InvalidOid));
			break;
		}
	}
}
