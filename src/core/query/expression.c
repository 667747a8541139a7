/*-------------------------------------------------------------------------
 * expression.c
 *		Build the expression nodes that the planner hook needs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "core/query/expression.h"

Query *
relata_empty_select(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

Expr *
relata_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/* For a function that trusts its arguments.  The parser gives this format only to built-in ones. */
Expr *
relata_private_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_SQL_SYNTAX);
}

/* An argument of type internal would not do: older minor releases let anyone pass NULL for it. */
void
relata_require_private_call(const FmgrInfo *function)
{
	if (function->fn_expr == NULL || !IsA(function->fn_expr, FuncExpr) ||
		((const FuncExpr *) function->fn_expr)->funcformat != COERCE_SQL_SYNTAX)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("function relata.%s() cannot be called directly",
						get_func_name(function->fn_oid)),
				 errhint("Use relata.provenance().")));
}

Expr *
relata_integer_constant(int32 value)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

Expr *
relata_time_constant(TimestampTz time)
{
	return (Expr *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
							  TimestampTzGetDatum(time), false, FLOAT8PASSBYVAL);
}

Expr *
relata_compare_times(Expr *left, StrategyNumber strategy, Expr *right)
{
	Oid family = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	Oid operator= get_opfamily_member(family, TIMESTAMPTZOID, TIMESTAMPTZOID, (int16) strategy);
	Expr *comparison = make_opclause(operator, BOOLOID, false, left, right, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) comparison);
	return comparison;
}

/*
 * (SELECT expression), which uses no column from outside.  It is computed once in the leader,
 * and parallel workers are given the result.
 */
Expr *
relata_evaluate_once(Expr *expression)
{
	SubLink *link = makeNode(SubLink);
	Query *query = relata_empty_select();

	IncrementVarSublevelsUp((Node *) expression, 1, 0);
	query->hasSubLinks = checkExprHasSubLink((Node *) expression);
	query->targetList = list_make1(makeTargetEntry(expression, 1, pstrdup("value"), false));
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = (Node *) query;
	link->location = -1;
	return (Expr *) link;
}

Expr *
relata_is_not_null(Expr *expression)
{
	NullTest *test = makeNode(NullTest);

	test->arg = expression;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Expr *) test;
}

/* Another column of the same row, seen from the same place. */
Var *
relata_sibling_var(const Var *var, AttrNumber attnum, Oid type, int32 typmod, Oid collation)
{
	Var *sibling = copyObjectImpl(var);

	sibling->varattno = sibling->varattnosyn = attnum;
	sibling->varnosyn = sibling->varno;
	sibling->vartype = type;
	sibling->vartypmod = typmod;
	sibling->varcollid = collation;
	return sibling;
}
