/*-------------------------------------------------------------------------
 * set_operations.c
 *		Restate UNION, INTERSECT and EXCEPT in forms that can take a tie key.
 *
 * A set operation has no place for a hidden column.  So one that chooses among equal rows
 * becomes a GROUP BY over the UNION ALL of its two sides, which counts the rows of each.
 *
 * Each function that returns a query gives one that can stand directly in the range table of
 * the query that is being restated.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/query/expression.h"
#include "feature/exhibit/set_operations.h"
#include "feature/exhibit/spelling.h"

#define LEFT_ROWS "pg_catalog.count(*) FILTER (WHERE on_left)"
#define RIGHT_ROWS "pg_catalog.count(*) FILTER (WHERE NOT on_left)"
#define MINUS " OPERATOR(pg_catalog.-) "

static bool
picks_spelling(const SetOperationStmt *operation)
{
	if (operation->op == SETOP_UNION && operation->all)
		return false;
	for (int i = 0; i < list_length(operation->colTypes); i++)
		if (relata_has_spellings(list_nth_oid(operation->colTypes, i),
								 list_nth_int(operation->colTypmods, i),
								 list_nth_oid(operation->colCollations, i)))
			return true;
	return false;
}

/* Does an operation in this tree let one row stand for others that are equal but differ? */
bool
relata_set_operation_picks(const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;

	check_stack_depth();
	return IsA(node, SetOperationStmt) &&
		   (picks_spelling(operation) || relata_set_operation_picks(operation->larg) ||
			relata_set_operation_picks(operation->rarg));
}

static RangeTblRef *
add_subquery(Query *query, Query *subquery)
{
	List *names = NIL;

	for (int i = 1; i <= count_nonjunk_tlist_entries(subquery->targetList); i++)
		names = lappend(names, makeString(psprintf("c%d", i)));
	return relata_add_subquery(query, subquery, "operand", names);
}

static Query *
one_level_down(Query *query)
{
	IncrementVarSublevelsUp((Node *) query, 1, 1);
	return query;
}

static void
add_column(Query *query, void *value)
{
	relata_add_target(query, value, psprintf("c%d", list_length(query->targetList) + 1), false);
}

/* SELECT c1, c2, ... FROM subquery, for as many columns as the operation has. */
static Query *
select_from(Query *subquery, const SetOperationStmt *operation)
{
	Query *query = relata_empty_select();

	query->jointree->fromlist = list_make1(add_subquery(query, one_level_down(subquery)));
	for (int i = 0; i < list_length(operation->colTypes); i++)
		add_column(query, makeVarFromTargetEntry(1, list_nth(subquery->targetList, i)));
	return query;
}

static Query *
combine(SetOperationStmt *operation, Query *left, Query *right)
{
	Query *query = relata_empty_select();

	operation->larg = (Node *) add_subquery(query, one_level_down(left));
	operation->rarg = (Node *) add_subquery(query, one_level_down(right));
	query->setOperations = (Node *) operation;
	for (int i = 0; i < list_length(operation->colTypes); i++)
		add_column(query, makeVar(1, (AttrNumber) (i + 1), list_nth_oid(operation->colTypes, i),
								  list_nth_int(operation->colTypmods, i),
								  list_nth_oid(operation->colCollations, i), 0));
	return query;
}

/* The rows of both sides, with a last column that says which side each is from. */
static Query *
both_sides(const SetOperationStmt *operation, Query *left, Query *right)
{
	SetOperationStmt *all = makeNode(SetOperationStmt);

	all->op = SETOP_UNION;
	all->all = true;
	all->colTypes = lappend_oid(list_copy(operation->colTypes), BOOLOID);
	all->colTypmods = lappend_int(list_copy(operation->colTypmods), -1);
	all->colCollations = lappend_oid(list_copy(operation->colCollations), InvalidOid);
	left = select_from(left, operation);
	right = select_from(right, operation);
	add_column(left, makeBoolConst(true, false));
	add_column(right, makeBoolConst(false, false));
	return combine(all, left, right);
}

/* How many times the operation gives a row. */
static const char *
copies(const SetOperationStmt *operation)
{
	if (operation->op == SETOP_UNION)
		return "1";
	if (operation->op == SETOP_INTERSECT)
		return psprintf("least(" LEFT_ROWS ", " RIGHT_ROWS "%s)", operation->all ? "" : ", 1");
	return operation->all ? LEFT_ROWS MINUS RIGHT_ROWS : "least(" LEFT_ROWS ", 1)" MINUS RIGHT_ROWS;
}

/* $n is a NULL like the operation's nth column. */
static Node *
stand_in(ParseState *state, ParamRef *parameter)
{
	const SetOperationStmt *operation = state->p_ref_hook_state;
	int i = parameter->number - 1;

	return (Node *) makeNullConst(list_nth_oid(operation->colTypes, i),
								  list_nth_int(operation->colTypmods, i),
								  list_nth_oid(operation->colCollations, i));
}

static void
use_stand_ins(ParseState *state, void *operation)
{
	state->p_paramref_hook = stand_in;
	state->p_ref_hook_state = operation;
}

static Query *
as_grouping(SetOperationStmt *operation, Query *left, Query *right)
{
	StringInfo names = makeStringInfo();
	StringInfo stand_ins = makeStringInfo();
	const char *sql;
	Query *query;

	for (int i = 1; i <= list_length(operation->colTypes); i++)
	{
		appendStringInfo(names, "%sc%d", i > 1 ? ", " : "", i);
		appendStringInfo(stand_ins, "$%d AS c%d, ", i, i);
	}
	sql = psprintf("SELECT %s, pg_catalog.generate_series(1, %s)"
				   " FROM (SELECT %s true AS on_left) sides GROUP BY %s",
				   names->data, copies(operation), stand_ins->data, names->data);
	query = parse_analyze_withcb(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql, use_stand_ins,
								 operation, NULL);
	rt_fetch(1, query->rtable)->subquery = one_level_down(both_sides(operation, left, right));
	return select_from(query, operation);
}

/* Takes the leaves out of the range table, in which other entries may hold a view's privileges. */
static Query *
as_query(Query *parent, Node *node)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;
	Query *left;
	Query *right;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		RangeTblEntry *rte = rt_fetch(((RangeTblRef *) node)->rtindex, parent->rtable);
		Query *leaf = rte->subquery;

		rte->subquery = relata_empty_select();
		return leaf;
	}
	left = as_query(parent, operation->larg);
	right = as_query(parent, operation->rarg);
	return (picks_spelling(operation) ? as_grouping : combine)(operation, left, right);
}

static void
take_columns_from(Query *query, const RangeTblRef *source)
{
	foreach_node(TargetEntry, entry, query->targetList)
	{
		Var *var = castNode(Var, entry->expr);

		var->varno = source->rtindex;
		var->varnosyn = source->rtindex;
	}
}

/* Make a plain SELECT of a query that has set operations and is not a recursive WITH query. */
void
relata_set_operation_restate(Query *query)
{
	RangeTblRef *rows = add_subquery(query, as_query(query, query->setOperations));

	query->setOperations = NULL;
	query->jointree = makeFromExpr(list_make1(rows), NULL);
	take_columns_from(query, rows);
}

static Node *
ordered_term(Query *query, const SetOperationStmt *operation, Node *term)
{
	Query *rows = select_from(as_query(query, term), operation);
	List *values = get_tlist_exprs(rows->targetList, false);

	rows->sortClause = list_make1(relata_tie_key(&rows->targetList, values));
	return (Node *) add_subquery(query, rows);
}

/* A recursive UNION keeps the first of equal rows, so each of its terms is sorted. */
void
relata_set_operation_order_terms(Query *query)
{
	SetOperationStmt *operation = castNode(SetOperationStmt, query->setOperations);

	operation->larg = ordered_term(query, operation, operation->larg);
	operation->rarg = ordered_term(query, operation, operation->rarg);
	take_columns_from(query, (RangeTblRef *) operation->larg);
}
