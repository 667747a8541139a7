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

#include "core/base/support.h"
#include "core/query/expression.h"

/* Make a SELECT with no targets and an empty FROM, for the caller to fill in. */
Query *
relata_empty_select(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

/* Make a call of a function that takes and returns no collatable type. */
Expr *
relata_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * Like relata_call(), for a function that trusts its arguments.  The call gets
 * a display format that the parser gives only to built-in functions, so that no
 * user can write one like it.
 */
Expr *
relata_private_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_SQL_SYNTAX);
}

/*
 * Raise an error unless this call was made by relata_private_call().  An
 * argument of type internal would not be protection enough: older minor
 * releases let anyone pass NULL for it.
 */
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

/* Make a Const of type integer. */
Expr *
relata_integer_constant(int32 value)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

/* Make a Const of type timestamptz. */
Expr *
relata_time_constant(TimestampTz time)
{
	return (Expr *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
							  TimestampTzGetDatum(time), false, FLOAT8PASSBYVAL);
}

/* Make a comparison of two timestamptz expressions, by the operator of this btree strategy. */
Expr *
relata_compare_times(Expr *left, StrategyNumber strategy, Expr *right)
{
	Expr *comparison = make_opclause(relata_time_operator(strategy), BOOLOID, false, left, right,
									 InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) comparison);
	return comparison;
}

/*
 * Wrap an expression as (SELECT expression), so that it is computed once in the
 * leader, and parallel workers are given the result.  It must use no column
 * from outside, and is modified in place.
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

/* Make the test "expression IS NOT NULL". */
Expr *
relata_is_not_null(Expr *expression)
{
	NullTest *test = makeNode(NullTest);

	test->arg = expression;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Expr *) test;
}

/*
 * Make a Var for another column of var's relation, at the same level and under
 * the same joins.
 */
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
