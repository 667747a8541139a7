/*-------------------------------------------------------------------------
 * policy.c
 *		Keep the functions that a policy calls in the present.
 *
 * A policy that asks a function "is this user a member?" must be answered from
 * live rows: not from a past that the user chose, nor from every version, where a
 * membership that was revoked is still to be found.
 *
 * The planner hook marks each such call, and the function manager's hook raises
 * relata_present_only while a marked call runs.  The mark is a call format that
 * the parser gives only to built-in functions; it reaches parallel workers.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "catalog/viewpoint.h"
#include "compat.h"
#include "query/policy.h"

#define CALLED_BY_POLICY COERCE_SQL_SYNTAX

/* The functions that this backend has marked calls of.  These are never inlined. */
static List *marked = NIL;
static bool simplifying = false;

static needs_fmgr_hook_type next_needs_hook;
static fmgr_hook_type next_hook;

/* One that a user wrote, or one of ours that returns rows. */
static bool
may_read_tables(Oid function)
{
	HeapTuple tuple = function >= FirstNormalObjectId ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Form_pg_proc form;
	bool may;

	if (tuple == NULL)
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	may = (form->prolang != INTERNALlanguageId && form->prolang != ClanguageId) || (form->proretset && form->pronamespace == relata_extension()->schema);
	ReleaseSysCache(tuple);
	return may;
}

/* These uses of an operator cannot be written as a call, so they bear no mark. */
static Oid
unmarkable_operator(const Node *node)
{
	if (IsA(node, ScalarArrayOpExpr))
		return ((const ScalarArrayOpExpr *) node)->opno;
	return IsA(node, DistinctExpr) || IsA(node, NullIfExpr) ? ((const OpExpr *) node)->opno : InvalidOid;
}

/* InvalidOid if there is none, or it is a built-in operator's. */
static Oid
function_called(const Node *node)
{
	Oid opno = IsA(node, OpExpr) ? ((const OpExpr *) node)->opno : unmarkable_operator(node);

	if (IsA(node, FuncExpr))
		return ((const FuncExpr *) node)->funcid;
	return opno >= FirstNormalObjectId ? get_opcode(opno) : InvalidOid;
}

/* Is this node a call of such a function, perhaps as an operator? */
bool
relata_policy_may_read_tables(Node *call)
{
	return may_read_tables(function_called(call));
}

static Node *
mark_calls(Node *node, void *context)
{
	MemoryContext caller;

	if (node == NULL || IsA(node, Query))
		return node;
	node = expression_tree_mutator(node, mark_calls, context);
	if (!relata_policy_may_read_tables(node))
		return node;
	if (IsA(node, OpExpr))
	{
		const OpExpr *operation = (OpExpr *) node;

		node = (Node *) makeFuncExpr(function_called(node), operation->opresulttype, operation->args, operation->opcollid, operation->inputcollid, CALLED_BY_POLICY);
		((FuncExpr *) node)->funcretset = operation->opretset;
	}
	if (IsA(node, FuncExpr))
		((FuncExpr *) node)->funcformat = CALLED_BY_POLICY;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	marked = list_append_unique_oid(marked, function_called(node));
	MemoryContextSwitchTo(caller);
	return node;
}

/* Inline first, so that a function that reads no table costs what it always did. */
Node *
relata_policy_shield(PlannerInfo *root, Node *call)
{
	bool was_simplifying = simplifying;

	simplifying = true;
	relata_present_only++;
	PG_TRY();
	{
		call = eval_const_expressions(root, call);
	}
	PG_FINALLY();
	{
		simplifying = was_simplifying;
		relata_present_only--;
	}
	PG_END_TRY();
	return mark_calls(call, NULL);
}

/* A worker gets a finished plan, so any function in it may be marked. */
static bool
needs_hook(Oid function)
{
	if (next_needs_hook && next_needs_hook(function))
		return true;
	if (IsParallelWorker())
		return relata_extension() != NULL && may_read_tables(function);
	return !simplifying && list_member_oid(marked, function);
}

/* Where a call can bear no mark, it is taken for a policy's. */
static void
around_call(FmgrHookEventType event, FmgrInfo *function, Datum *arg)
{
	const Node *call = function->fn_expr;

	if (next_hook)
		next_hook(event, function, arg);
	if (call != NULL && (IsA(call, FuncExpr) ? ((const FuncExpr *) call)->funcformat == CALLED_BY_POLICY : OidIsValid(unmarkable_operator(call))))
		relata_present_only += event == FHET_START ? 1 : -1;
}

void
relata_policy_init(void)
{
	next_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_hook;
	next_hook = fmgr_hook;
	fmgr_hook = around_call;
}
