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

static bool
is_procedural(Oid function)
{
	HeapTuple tuple = function >= FirstNormalObjectId ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Oid language;

	if (tuple == NULL)
		return false;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != INTERNALlanguageId && language != ClanguageId;
}

/* Is this node a call of a function that a user wrote, perhaps as an operator? */
bool
relata_policy_may_read_tables(Node *call)
{
	if (IsA(call, OpExpr))
		return ((OpExpr *) call)->opno >= FirstNormalObjectId && is_procedural(get_opcode(((OpExpr *) call)->opno));
	return IsA(call, FuncExpr) && is_procedural(((FuncExpr *) call)->funcid);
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
		OpExpr *operator=(OpExpr *) node;

		node = (Node *) makeFuncExpr(get_opcode(operator->opno), operator->opresulttype, operator->args, operator->opcollid,
																										 operator->inputcollid, CALLED_BY_POLICY);
		((FuncExpr *) node)->funcretset = operator->opretset;
	}
	((FuncExpr *) node)->funcformat = CALLED_BY_POLICY;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	marked = list_append_unique_oid(marked, ((FuncExpr *) node)->funcid);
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
		return is_procedural(function) && relata_extension() != NULL;
	return !simplifying && list_member_oid(marked, function);
}

static void
around_call(FmgrHookEventType event, FmgrInfo *function, Datum *arg)
{
	const Node *call = function->fn_expr;

	if (next_hook)
		next_hook(event, function, arg);
	if (call != NULL && IsA(call, FuncExpr) && ((const FuncExpr *) call)->funcformat == CALLED_BY_POLICY)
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
