/*-------------------------------------------------------------------------
 * indirect.c
 *		Find the functions that an expression runs, and make a call of one that is no call.
 *
 * calls.c can change the read context only around a call of a function that is not built in.  But
 * tables are also read by a domain's CHECK, by an operator with ANY, and by query_to_xml().
 * Such a node is given to evaluate(), which is a function of the right kind.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/query/indirect.h"

/* What a call of evaluate() keeps from row to row. */
typedef struct Evaluation
{
	ExprState *state;
	ExprContext *context;
} Evaluation;

/* Is it one of the server's own functions that run a query? */
bool
relata_is_built_in_reader(Oid function)
{
	switch (function)
	{
		case F_DATABASE_TO_XML:
		case F_DATABASE_TO_XML_AND_XMLSCHEMA:
		case F_QUERY_TO_XML:
		case F_QUERY_TO_XML_AND_XMLSCHEMA:
		case F_SCHEMA_TO_XML:
		case F_SCHEMA_TO_XML_AND_XMLSCHEMA:
		case F_TABLE_TO_XML:
		case F_TABLE_TO_XML_AND_XMLSCHEMA:
		case F_TS_REWRITE_TSQUERY_TEXT:
		case F_TS_STAT_TEXT:
		case F_TS_STAT_TEXT_TEXT:
			return true;
		default:
			return false;
	}
}

static List *
add_function(List *functions, Oid function)
{
	if (function < FirstUnpinnedObjectId && !relata_is_built_in_reader(function))
		return functions;
	return lappend_oid(functions, function);
}

static List *
functions_of_operator(Oid opno)
{
	return opno >= FirstUnpinnedObjectId ? add_function(NIL, get_opcode(opno)) : NIL;
}

/*
 * List an aggregate's support functions.  NIL if it is built in, or is a plain
 * window function.
 */
static List *
functions_of_aggregate(Oid aggregate)
{
	HeapTuple tuple;
	Form_pg_aggregate form;
	List *functions;

	if (aggregate < FirstUnpinnedObjectId)
		return NIL;
	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	if (tuple == NULL)
		return NIL;
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	functions = add_function(add_function(NIL, form->aggtransfn), form->aggfinalfn);
	functions = add_function(add_function(functions, form->aggcombinefn), form->aggmtransfn);
	functions = add_function(add_function(functions, form->aggminvtransfn), form->aggmfinalfn);
	ReleaseSysCache(tuple);
	return functions;
}

static bool
collect_functions(Node *node, List **functions)
{
	if (node == NULL)
		return false;
	*functions = list_concat(*functions, relata_functions_run(node));
	return expression_tree_walker(node, collect_functions, functions);
}

/* Like relata_functions_run(), for the checks of a type.  NIL if it is no domain. */
List *
relata_functions_of_domain(Oid type)
{
	DomainConstraintRef *checks;
	List *functions = NIL;

	if (type < FirstNormalObjectId || !DomainHasConstraints(type))
		return NIL;
	checks = palloc_object(DomainConstraintRef);
	InitDomainConstraintRef(type, checks, CurrentMemoryContext, false);
	foreach_node(DomainConstraintState, constraint, checks->constraints)
		collect_functions((Node *) constraint->check_expr,
						  &functions);
	return functions;
}

/*
 * The OIDs of the functions that a node runs by itself, not through its arguments.  Those that
 * are built in are left out, unless they run a query.
 */
List *
relata_functions_run(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return add_function(NIL, ((FuncExpr *) node)->funcid);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return functions_of_operator(((OpExpr *) node)->opno);
		case T_ScalarArrayOpExpr:
			return functions_of_operator(((ScalarArrayOpExpr *) node)->opno);
		case T_Aggref:
			return functions_of_aggregate(((Aggref *) node)->aggfnoid);
		case T_WindowFunc:
			return functions_of_aggregate(((WindowFunc *) node)->winfnoid);
		case T_CoerceToDomain:
			return relata_functions_of_domain(((CoerceToDomain *) node)->resulttype);
		default:
			return NIL;
	}
}

/* Move an argument to the list, and leave a parameter in its place. */
static Node *
take_argument(Node *node, List **arguments)
{
	Param *parameter;

	if (node == NULL || IsA(node, List))
		return expression_tree_mutator(node, take_argument, arguments);
	*arguments = lappend(*arguments, node);
	parameter = makeNode(Param);
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = list_length(*arguments);
	parameter->paramtype = exprType(node);
	parameter->paramtypmod = exprTypmod(node);
	parameter->paramcollid = exprCollation(node);
	parameter->location = -1;
	return (Node *) parameter;
}

/*
 * A call of evaluate() that does what the node does.  The node must return no set, and
 * compute all its arguments first.  The caller must give the call a mark.
 */
FuncExpr *
relata_as_call(Node *node)
{
	const Oid types[] = {ANYOID};
	List *arguments = NIL;
	Node *rest = expression_tree_mutator(node, take_argument, &arguments);
	Const *stored;

	fix_opfuncids(rest);
	stored = makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(nodeToString(rest)), false,
					   false);
	return makeFuncExpr(relata_extension_function("evaluate", lengthof(types), types),
						exprType(node), lcons(stored, arguments), exprCollation(node), InvalidOid,
						COERCE_EXPLICIT_CALL);
}

/*
 * Compile the expression in evaluate()'s first argument.  That is trusted, so
 * the call must have a format that the parser cannot give it.
 */
static Evaluation *
begin_evaluation(FunctionCallInfo fcinfo)
{
	const Node *call = fcinfo->flinfo->fn_expr;
	MemoryContext caller;
	Evaluation *evaluation;

	if (call == NULL || !IsA(call, FuncExpr) ||
		((const FuncExpr *) call)->funcformat < COERCE_SQL_SYNTAX)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("function relata_internal.evaluate() cannot be called directly")));
	caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	evaluation = palloc_object(Evaluation);
	evaluation->state = ExecInitExpr(stringToNode(text_to_cstring(PG_GETARG_TEXT_PP(0))), NULL);
	evaluation->context = CreateStandaloneExprContext();
	evaluation->context->ecxt_param_list_info = makeParamList(PG_NARGS() - 1);
	MemoryContextSwitchTo(caller);
	return evaluation;
}

PG_FUNCTION_INFO_V1(relata_evaluate);
/*
 * SQL function relata_internal.evaluate(): run the expression that
 * relata_as_call() stored in the first argument, with the other arguments as
 * its parameters.
 */
Datum
relata_evaluate(PG_FUNCTION_ARGS)
{
	Evaluation *evaluation = fcinfo->flinfo->fn_extra;
	ParamExternData *parameters;

	if (evaluation == NULL)
		fcinfo->flinfo->fn_extra = evaluation = begin_evaluation(fcinfo);
	parameters = evaluation->context->ecxt_param_list_info->params;
	for (int i = 1; i < PG_NARGS(); i++)
		parameters[i - 1] = (ParamExternData){.value = PG_GETARG_DATUM(i),
											  .isnull = PG_ARGISNULL(i),
											  .ptype = get_fn_expr_argtype(fcinfo->flinfo, i)};
	return ExecEvalExpr(evaluation->state, evaluation->context, &fcinfo->isnull);
}
