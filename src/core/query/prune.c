/*-------------------------------------------------------------------------
 * prune.c
 *		Drop from a table's union the columns that the query does not use.
 *
 * The planner copies and walks each branch's list of columns many times, which is much of the
 * cost of a lookup.  The union is made with all the table's columns, so that every Var of the
 * table is one of the union as it stands.  This comes last, and numbers them afresh.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "core/query/prune.h"

typedef struct Uses
{
	const Query *query;
	const Query *all; /* the union */
	Index rti;
	Index depth;
	List *vars;
	List *attnums; /* that each had; one Var may be met twice */
	bool of_join;  /* is there a Var of a join, but for a column that USING merges? */
} Uses;

static bool
is_of_union(const Node *node, const Uses *uses)
{
	return node != NULL && IsA(node, Var) && ((const Var *) node)->varno == (int) uses->rti &&
		   ((const Var *) node)->varlevelsup == uses->depth;
}

static bool
find_uses(Node *node, Uses *uses)
{
	if (node == NULL || node == (const Node *) uses->all)
		return false;
	if (is_of_union(node, uses))
	{
		uses->vars = lappend(uses->vars, node);
		uses->attnums = lappend_int(uses->attnums, ((Var *) node)->varattno);
	}
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == uses->depth)
	{
		const Var *var = (const Var *) node;
		const RangeTblEntry *rte = rt_fetch(var->varno, uses->query->rtable);

		uses->of_join |=
			rte->rtekind == RTE_JOIN && (var->varattno <= 0 || var->varattno > rte->joinmergedcols);
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, find_uses, uses);
	uses->depth++;
	query_tree_walker((Query *) node, find_uses, uses, 0);
	uses->depth--;
	return false;
}

/*
 * A join lists all its inputs' columns.  The query mostly refers to the inputs directly, and
 * needs that list only for the columns that USING merges, which come first.  Blank the others.
 */
static void
find_uses_in_joins(Uses *uses)
{
	bool all_needed = uses->of_join;

	foreach_node(RangeTblEntry, rte, uses->query->rtable)
	{
		ListCell *cell;

		foreach(cell, rte->joinaliasvars)
		{
			const Var *var = lfirst(cell);

			if (all_needed || foreach_current_index(cell) < rte->joinmergedcols ||
				!is_of_union(lfirst(cell), uses))
				find_uses(lfirst(cell), uses);
			else
				lfirst(cell) = makeNullConst(var->vartype, var->vartypmod, var->varcollid);
		}
	}
}

/* Return a new list, of any kind, with only the members whose numbers are kept. */
static List *
kept_members(const List *list, const Bitmapset *kept)
{
	List *copy = list_copy(list);
	int count = 0;

	for (int attnum = -1; (attnum = bms_next_member(kept, attnum)) >= 0;)
		*list_nth_cell(copy, count++) = *list_nth_cell(list, attnum - 1);
	return list_truncate(copy, count);
}

static void
prune_targets(Query *query, const Bitmapset *kept)
{
	query->targetList = kept_members(query->targetList, kept);
	foreach_node(TargetEntry, entry, query->targetList)
		entry->resno = (AttrNumber) (foreach_current_index(entry) + 1);
}

static void
prune_union(RangeTblEntry *rte, const Bitmapset *kept)
{
	Query *all = rte->subquery;

	rte->eref->colnames = kept_members(rte->eref->colnames, kept);
	if (rte->alias != NULL)
		rte->alias = makeAlias(rte->alias->aliasname, NIL);
	prune_targets(all, kept);
	foreach_node(TargetEntry, entry, all->targetList)
		castNode(Var, entry->expr)->varattno = castNode(Var, entry->expr)->varattnosyn =
			entry->resno;
	foreach_node(RangeTblEntry, branch, all->rtable)
	{
		branch->eref->colnames = rte->eref->colnames;
		prune_targets(branch->subquery, kept);

		/* Nothing shows these names, and each copy of the branch would copy them. */
		foreach_node(TargetEntry, entry, branch->subquery->targetList)
			entry->resname = NULL;
	}
	for (Node *node = all->setOperations; IsA(node, SetOperationStmt);)
	{
		SetOperationStmt *operation = (SetOperationStmt *) node;

		operation->colTypes = kept_members(operation->colTypes, kept);
		operation->colTypmods = kept_members(operation->colTypmods, kept);
		operation->colCollations = kept_members(operation->colCollations, kept);
		node = operation->larg;
	}
}

/*
 * Prune the union that relata_versions_expand() made of an entry.  Nothing may add a Var of it to
 * the query afterwards.
 */
void
relata_union_prune(Query *query, Index rti)
{
	RangeTblEntry *rte = rt_fetch(rti, query->rtable);
	Uses uses = {.query = query, .all = rte->subquery, .rti = rti};
	Bitmapset *kept = NULL;

	query_tree_walker(query, find_uses, &uses, QTW_IGNORE_JOINALIASES);
	find_uses_in_joins(&uses);
	foreach_int(attnum, uses.attnums)
	{
		if (attnum <= 0)
			return;
		kept = bms_add_member(kept, attnum);
	}

	/* A union needs a column.  The planner will not compute it. */
	if (kept == NULL)
		kept = bms_make_singleton(1);
	foreach_node(Var, var, uses.vars)
	{
		var->varattno = (AttrNumber) (1 + bms_member_index(
											  kept, list_nth_int(uses.attnums,
																 foreach_current_index(var))));
		if (var->varnosyn == rti)
			var->varattnosyn = var->varattno;
	}
	prune_union(rte, kept);
}
