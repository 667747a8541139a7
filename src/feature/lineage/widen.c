/*-------------------------------------------------------------------------
 * widen.c
 *		Add a column to a subquery, unnoticed by the rest of the statement.
 *
 * The new column is a bytea and comes last, so only a whole-row reference could
 * see it.  Those are spelled out beforehand, and the range tables catch up after.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "core/query/expression.h"
#include "core/query/predicate.h"
#include "feature/lineage/widen.h"

#define COLUMN_NAME "provenance"

/* Find the WITH query that an RTE refers to.  "levels" lists the Querys, innermost first. */
CommonTableExpr *
relata_find_cte(const RangeTblEntry *rte, const List *levels)
{
	foreach_node(CommonTableExpr, cte,
				 list_nth_node(Query, levels, (int) rte->ctelevelsup)->cteList)
		if (strcmp(cte->ctename, rte->ctename) == 0)
			return cte;
	elog(ERROR, "could not find CTE \"%s\"", rte->ctename);
}

static List *
output_of(const Query *query)
{
	return query->commandType == CMD_SELECT ? query->targetList : query->returningList;
}

static int
width_of(const Query *query)
{
	return count_nonjunk_tlist_entries(output_of(query));
}

/* The query behind an entry of the range table, or NULL. */
static const Query *
query_of(const RangeTblEntry *rte, const List *levels)
{
	if (rte->rtekind == RTE_CTE)
		return castNode(Query, relata_find_cte(rte, levels)->ctequery);
	return rte->rtekind == RTE_SUBQUERY ? rte->subquery : NULL;
}

/* The columns that the row has now; NULL as a whole if an outer join found no row. */
static Node *
spell_row(Var *var, const RangeTblEntry *rte, const Query *query)
{
	RowExpr *row = makeNode(RowExpr);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	for (int i = 0; i < width_of(query); i++)
	{
		const Node *value = (Node *) list_nth_node(TargetEntry, output_of(query), i)->expr;

		row->args = lappend(row->args,
							relata_sibling_var(var, (AttrNumber) (i + 1), exprType(value),
											   exprTypmod(value), exprCollation(value)));
	}
	row->colnames = var->vartype == RECORDOID ? copyObject(rte->eref->colnames) : NIL;
	row->row_typeid = choice->casetype = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = when->location = choice->location = -1;
	when->expr = relata_is_not_null(
		(Expr *) relata_sibling_var(var, InvalidAttrNumber, RECORDOID, -1, InvalidOid));
	when->result = (Expr *) row;
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(var->vartype, -1, InvalidOid);
	return (Node *) choice;
}

static Node *
spell_rows(Node *node, List *levels)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, spell_rows,
										   lcons(node, list_copy(levels)), QTW_DONT_COPY_QUERY);
	if (IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
	{
		Var *var = (Var *) node;
		List *outer = list_copy_tail(levels, (int) var->varlevelsup);
		const RangeTblEntry *rte = rt_fetch(var->varno, linitial_node(Query, outer)->rtable);
		const Query *query = query_of(rte, outer);

		return query != NULL ? spell_row(var, rte, query) : node;
	}

	/* A time predicate needs its row as it is, and does not evaluate it. */
	if (IsA(node, FuncExpr) && relata_is_predicate((FuncExpr *) node))
	{
		ListCell *cell;

		foreach(cell, ((FuncExpr *) node)->args)
			if (exprType(lfirst(cell)) == TIMESTAMPTZOID)
				lfirst(cell) = spell_rows(lfirst(cell), levels);
		return node;
	}
	return expression_tree_mutator(node, spell_rows, levels);
}

/*
 * Spell out a statement's whole-row references, before any column is added.
 * Pointers into the statement do not survive this.
 */
void
relata_widen_begin(Query *statement)
{
	spell_rows((Node *) statement, NIL);
}

/*
 * Add an output column to a query, and return its number.  Junk columns are
 * renumbered after it.
 */
AttrNumber
relata_widen_query(Query *query, Expr *value)
{
	List **output = query->commandType == CMD_SELECT ? &query->targetList : &query->returningList;
	int width = width_of(query);

	*output = list_insert_nth(*output, width,
							  makeTargetEntry(value, 0, pstrdup(COLUMN_NAME), false));
	foreach_node(TargetEntry, entry, *output)
		entry->resno = (AttrNumber) (foreach_current_index(entry) + 1);
	return (AttrNumber) (width + 1);
}

static List *
branches_of(const Query *query, Node *node)
{
	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return list_make1(rt_fetch(((RangeTblRef *) node)->rtindex, query->rtable)->subquery);
	return list_concat(branches_of(query, castNode(SetOperationStmt, node)->larg),
					   branches_of(query, castNode(SetOperationStmt, node)->rarg));
}

static SortGroupClause *
bytea_comparison(void)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	get_sort_group_operators(BYTEAOID, true, true, false, &clause->sortop, &clause->eqop, NULL,
							 &clause->hashable);
	return clause;
}

/* One that compares rows is widened only with NULLs, which change no comparison. */
static void
widen_operations(Node *node)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;

	check_stack_depth();
	if (!IsA(node, SetOperationStmt))
		return;
	operation->colTypes = lappend_oid(operation->colTypes, BYTEAOID);
	operation->colTypmods = lappend_int(operation->colTypmods, -1);
	operation->colCollations = lappend_oid(operation->colCollations, InvalidOid);
	if (operation->groupClauses != NIL)
		operation->groupClauses = lappend(operation->groupClauses, bytea_comparison());
	widen_operations(operation->larg);
	widen_operations(operation->rarg);
}

/*
 * Add the column to a set operation, and return its number.  Some of its
 * branches may have been widened already; the others give NULL.
 */
AttrNumber
relata_widen_union(Query *query)
{
	int width = width_of(query);
	Node *leftmost = query->setOperations;

	foreach_ptr(Query, branch, branches_of(query, query->setOperations))
	{
		if (width_of(branch) > width)
			continue;
		if (branch->setOperations != NULL)
			relata_widen_union(branch);
		else
			relata_widen_query(branch, (Expr *) makeNullConst(BYTEAOID, -1, InvalidOid));
	}
	widen_operations(query->setOperations);
	while (IsA(leftmost, SetOperationStmt))
		leftmost = ((SetOperationStmt *) leftmost)->larg;
	return relata_widen_query(query, (Expr *) makeVar(castNode(RangeTblRef, leftmost)->rtindex,
													  (AttrNumber) (width + 1), BYTEAOID, -1,
													  InvalidOid, 0));
}

/* Add the column to a WITH query's description, once its query has been widened. */
void
relata_widen_cte(CommonTableExpr *cte)
{
	cte->ctecolnames = lappend(cte->ctecolnames, makeString(pstrdup(COLUMN_NAME)));
	cte->ctecoltypes = lappend_oid(cte->ctecoltypes, BYTEAOID);
	cte->ctecoltypmods = lappend_int(cte->ctecoltypmods, -1);
	cte->ctecolcollations = lappend_oid(cte->ctecolcollations, InvalidOid);
}

static bool
update_range_tables(Node *node, List *levels)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, update_range_tables, levels);
	levels = lcons(node, list_copy(levels));
	foreach_ptr(RangeTblEntry, rte, ((Query *) node)->rtable)
	{
		const Query *query = query_of(rte, levels);

		while (query != NULL && list_length(rte->eref->colnames) < width_of(query))
			rte->eref->colnames = lappend(rte->eref->colnames, makeString(pstrdup(COLUMN_NAME)));
		if (rte->rtekind == RTE_CTE)
		{
			const CommonTableExpr *cte = relata_find_cte(rte, levels);

			rte->coltypes = list_copy(cte->ctecoltypes);
			rte->coltypmods = list_copy(cte->ctecoltypmods);
			rte->colcollations = list_copy(cte->ctecolcollations);
		}
	}
	return query_tree_walker((Query *) node, update_range_tables, levels, 0);
}

/* Bring the statement's range tables up to date, once all new columns have been added. */
void
relata_widen_end(Query *statement)
{
	update_range_tables((Node *) statement, NIL);
}
