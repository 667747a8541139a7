/*-------------------------------------------------------------------------
 * calls.c
 *		Give a function the viewpoint of the place that calls it.
 *
 * A policy that asks a function "is this user a member?" must be answered from live rows:
 * not from a past that the user chose, nor from every version, where a membership that was
 * revoked is still to be found.  Barrier views, definer functions and event triggers decide
 * from live rows too.  And a view that is read at some time must pass that time on.
 *
 * The planner hook marks each such call, and the function manager's hook changes the
 * viewpoint while a marked call runs.  The mark is a call format that the parser never gives
 * to a user's function; it reaches parallel workers.
 *
 * The function manager's hook cannot see arguments.  So a predicate's times are left for it
 * by relata.pass_times(), which wraps the last argument to be computed, just before the call.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/viewpoint.h"
#include "compat.h"
#include "query/calls.h"
#include "query/expression.h"
#include "query/reading.h"

/* Kept in a call's funcformat. */
typedef enum Mark
{
	MARK_POLICY = COERCE_SQL_SYNTAX,
	MARK_BARRIER,
	MARK_TIMES_PASSED,
	MARK_TIMES_PAST_BARRIER, /* the same, from outside the barrier view that calls it */
	MARK_NO_PLACE_FOR_TIMES	 /* it returns a set, and has no argument to wrap */
} Mark;

typedef struct Marking
{
	Mark mark;
	RelataPredicateKind kind;
	List *times;
} Marking;

/* A call that has begun, and what to put back when it ends. */
typedef struct Running
{
	RelataViewpoint outer;
	RelataImposedTime passed[2];
	bool is_definer;
	RelataCallerSettings settings; /* if so */
} Running;

/* The functions that this backend has marked calls of.  These are never inlined. */
static List *marked = NIL;
static bool simplifying = false;

static RelataImposedTime passed[2];
static List *running = NIL;

static needs_fmgr_hook_type next_needs_hook;
static fmgr_hook_type next_hook;

/* The fixed part of a function's row in pg_proc; false if it is built in. */
static bool
describe(Oid function, FormData_pg_proc *form)
{
	HeapTuple tuple = function >= FirstUnpinnedObjectId ?
						  SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) :
						  NULL;

	if (tuple == NULL)
		return false;
	memcpy(form, GETSTRUCT(tuple), offsetof(FormData_pg_proc, proargtypes));
	ReleaseSysCache(tuple);
	return true;
}

static bool
is_compiled(const FormData_pg_proc *form)
{
	return form->prolang == INTERNALlanguageId || form->prolang == ClanguageId;
}

/* One that a user wrote, or a compiled one that returns rows, like paths_between(). */
static bool
may_read_tables(Oid function)
{
	FormData_pg_proc form;

	return describe(function, &form) && (!is_compiled(&form) || form.proretset);
}

/* These uses of an operator cannot be written as a call, so they bear no mark. */
static Oid
unmarkable_operator(const Node *node)
{
	if (IsA(node, ScalarArrayOpExpr))
		return ((const ScalarArrayOpExpr *) node)->opno;
	return IsA(node, DistinctExpr) || IsA(node, NullIfExpr) ? ((const OpExpr *) node)->opno :
															  InvalidOid;
}

/* InvalidOid if there is none, or it is a built-in operator's. */
static Oid
function_called(const Node *node)
{
	Oid opno = IsA(node, OpExpr) ? ((const OpExpr *) node)->opno : unmarkable_operator(node);

	if (IsA(node, FuncExpr))
		return ((const FuncExpr *) node)->funcid;
	return opno >= FirstUnpinnedObjectId ? get_opcode(opno) : InvalidOid;
}

/* Does it read relata tables, or their logs, in a way that no time can be passed to? */
static bool
ignores_times(const FuncExpr *call)
{
	static const char *const ours[] = {"audit", "changes", "diff", "lineage", "plot", "versions"};
	static const Oid built_in[] = {F_DATABASE_TO_XML, F_DATABASE_TO_XML_AND_XMLSCHEMA,
								   F_QUERY_TO_XML, F_QUERY_TO_XML_AND_XMLSCHEMA,
								   F_SCHEMA_TO_XML, F_SCHEMA_TO_XML_AND_XMLSCHEMA,
								   F_TABLE_TO_XML, F_TABLE_TO_XML_AND_XMLSCHEMA,
								   F_TS_STAT_TEXT, F_TS_STAT_TEXT_TEXT};
	const char *name = relata_extension_function_name(call->funcid);

	for (size_t i = 0; name != NULL && i < lengthof(ours); i++)
		if (strcmp(name, ours[i]) == 0)
			return true;
	for (size_t i = 0; i < lengthof(built_in); i++)
		if (call->funcid == built_in[i])
			return true;
	return false;
}

/* Is this node a call of a function that might read a relata table, perhaps as an operator? */
bool
relata_call_may_read_tables(Node *call)
{
	return may_read_tables(function_called(call));
}

/*
 * Must this node be passed a predicate's times, or refuse them?  An immutable function is
 * taken to read no table, which only a policy doubts.
 */
bool
relata_call_follows_viewpoint(Node *call)
{
	if (IsA(call, FuncExpr) && ignores_times((FuncExpr *) call))
		return true;
	return relata_call_may_read_tables(call) &&
		   func_volatile(function_called(call)) != PROVOLATILE_IMMUTABLE;
}

static void
refuse_predicate_over(Oid function, const char *reason)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("time predicate cannot reach function %s()", get_func_name(function)),
			 errdetail("%s", reason),
			 errhint("Put the predicate on the tables, or call the function outside the view or subquery.")));
}

/* An expression that gives "value", having left the predicate's times for the next call. */
static Expr *
pass_times(Expr *value, const Marking *marking)
{
	const Oid types[] = {ANYELEMENTOID, INT4OID, TIMESTAMPTZOID, TIMESTAMPTZOID};
	List *arguments = list_make2(value, relata_integer_constant(marking->kind));

	for (int i = 0; i < 2; i++)
		arguments = lappend(arguments, i < list_length(marking->times) ?
										   relata_reading_time(marking->times, i) :
										   relata_call(F_STATEMENT_TIMESTAMP, NIL));
	return (Expr *) makeFuncExpr(relata_extension_function("pass_times", lengthof(types), types),
								 exprType((Node *) value), arguments, exprCollation((Node *) value),
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

static bool
passes_times(const Node *node)
{
	const char *name = IsA(node, FuncExpr) ?
						   relata_extension_function_name(((const FuncExpr *) node)->funcid) :
						   NULL;

	return name != NULL && strcmp(name, "pass_times") == 0;
}

static Node *
with_times(FuncExpr *call, const Marking *marking)
{
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);
	int last = list_length(call->args) - 1;

	/* Constants run no code, and one of unknown type must stay a constant. */
	while (last > 0 && IsA(list_nth(call->args, last), Const))
		last--;
	if (last >= 0)
	{
		lfirst(list_nth_cell(call->args, last)) = pass_times(list_nth(call->args, last), marking);
		return (Node *) call;
	}
	if (call->funcretset)
	{
		call->funcformat = (CoercionForm) MARK_NO_PLACE_FOR_TIMES;
		return (Node *) call;
	}
	when->expr = pass_times((Expr *) makeBoolConst(true, false), marking);
	when->result = (Expr *) call;
	choice->casetype = call->funcresulttype;
	choice->casecollid = call->funccollid;
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(call->funcresulttype, -1, call->funccollid);
	when->location = choice->location = -1;
	return (Node *) choice;
}

static bool
needs_mark(Node *node, Mark mark)
{
	if (IsA(node, FuncExpr) && (int) ((FuncExpr *) node)->funcformat >= MARK_POLICY)
		return false;
	return relata_call_may_read_tables(node) &&
		   (mark == MARK_POLICY || relata_call_follows_viewpoint(node));
}

static bool
comes_with_times(int mark)
{
	return mark == MARK_TIMES_PASSED || mark == MARK_TIMES_PAST_BARRIER;
}

static Node *
mark_calls(Node *node, Marking *marking)
{
	MemoryContext caller;

	if (node == NULL || IsA(node, Query) || passes_times(node))
		return node;
	node = expression_tree_mutator(node, mark_calls, marking);
	if (!needs_mark(node, marking->mark))
		return node;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	marked = list_append_unique_oid(marked, function_called(node));
	MemoryContextSwitchTo(caller);
	if (IsA(node, OpExpr))
	{
		const OpExpr *operation = (OpExpr *) node;

		node = (Node *) makeFuncExpr(function_called(node), operation->opresulttype,
									 operation->args, operation->opcollid, operation->inputcollid,
									 COERCE_EXPLICIT_CALL);
		((FuncExpr *) node)->funcretset = operation->opretset;
	}
	if (!IsA(node, FuncExpr) && comes_with_times(marking->mark))
		refuse_predicate_over(function_called(node),
							  "Its operator is used with ANY, ALL, IS DISTINCT FROM or NULLIF.");
	if (!IsA(node, FuncExpr))
		return node;
	((FuncExpr *) node)->funcformat = (CoercionForm) marking->mark;
	return comes_with_times(marking->mark) ? with_times((FuncExpr *) node, marking) : node;
}

/* Inline first, so that a function that reads no table costs what it always did. */
static Node *
simplify_and_mark(PlannerInfo *root, Node *call, Marking marking)
{
	bool was_simplifying = simplifying;
	Node *volatile simplified = NULL;
	RelataViewpoint outer;

	if (!needs_mark(call, marking.mark))
		return call;
	outer = relata_viewpoint_enter(marking.mark == MARK_POLICY ? RELATA_READ_PRESENT :
																 RELATA_READ_LIVE);
	simplifying = true;
	PG_TRY();
	{
		simplified = eval_const_expressions(root, call);
	}
	PG_FINALLY();
	{
		simplifying = was_simplifying;
		relata_viewpoint_leave(&outer);
	}
	PG_END_TRY();
	return mark_calls(simplified, &marking);
}

/*
 * These three take any node of an expression, whose children have been through them, and
 * return what is to stand in its place.  A policy's calls read the present.
 */
Node *
relata_call_in_policy(PlannerInfo *root, Node *call)
{
	return simplify_and_mark(root, call, (Marking){.mark = MARK_POLICY});
}

/* A barrier view's calls read live rows, and follow the settings as its tables do. */
Node *
relata_call_in_barrier(PlannerInfo *root, Node *call)
{
	return simplify_and_mark(root, call, (Marking){.mark = MARK_BARRIER});
}

/*
 * The times of a predicate, as seen from the call's query level, hold in it as settings would.
 * "past_barrier" says that the call is in a barrier view.
 */
Node *
relata_call_under_predicate(PlannerInfo *root, Node *call, RelataPredicateKind kind, List *times,
							bool past_barrier)
{
	Mark mark = past_barrier ? MARK_TIMES_PAST_BARRIER : MARK_TIMES_PASSED;

	if (IsA(call, FuncExpr) && ignores_times((FuncExpr *) call))
		refuse_predicate_over(((FuncExpr *) call)->funcid, "It finds its rows by itself.");
	return simplify_and_mark(root, call, (Marking){mark, kind, times});
}

static RelataImposedTime
imposed_time(RelataAxis axis, bool is_set, TimestampTz time, const char *refusal)
{
	RelataImposedTime imposed = relata_viewpoint_capture(axis);

	imposed.is_set = is_set;
	imposed.time = time;
	imposed.refusal = refusal;
	return imposed;
}

/* A NULL time finds no version, and neither does -infinity. */
static void
pass_argument(FunctionCallInfo fcinfo, int number, RelataAxis axis)
{
	passed[axis] = imposed_time(
		axis, true, PG_ARGISNULL(number) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(number), NULL);
}

PG_FUNCTION_INFO_V1(relata_pass_times);
Datum
relata_pass_times(PG_FUNCTION_ARGS)
{
	RelataPredicateKind kind = PG_GETARG_INT32(1);

	passed[RELATA_SYSTEM_AXIS].user = passed[RELATA_VALID_AXIS].user = InvalidOid;
	if (kind == RELATA_AS_OF_VALID || kind == RELATA_AS_OF_BOTH || kind == RELATA_AS_OF_CURRENT)
		pass_argument(fcinfo, 2, RELATA_VALID_AXIS);
	if (kind == RELATA_AS_OF_BOTH || kind == RELATA_AS_OF_SYSTEM)
		pass_argument(fcinfo, kind == RELATA_AS_OF_BOTH ? 3 : 2, RELATA_SYSTEM_AXIS);
	else if (kind == RELATA_AS_OF_CURRENT)
		passed[RELATA_SYSTEM_AXIS] = imposed_time(RELATA_SYSTEM_AXIS, false, 0, NULL);
	else if (kind != RELATA_AS_OF_VALID)
		passed[RELATA_SYSTEM_AXIS] =
			imposed_time(RELATA_SYSTEM_AXIS, false, 0,
						 "A function can be called at one time, not over many. Give the table in "
						 "it a predicate of its own.");
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

/* A worker gets a finished plan, so any function in it may be marked. */
static bool
needs_hook(Oid function)
{
	FormData_pg_proc form;

	if (next_needs_hook && next_needs_hook(function))
		return true;
	if (relata_extension() == NULL)
		return false;
	if (IsParallelWorker())
		return may_read_tables(function);
	if (list_member_oid(marked, function))
		return !simplifying;
	return describe(function, &form) && form.prorettype == EVENT_TRIGGEROID && !is_compiled(&form);
}

/* Where a call can bear no mark, it is taken for a policy's. */
static int
mark_of(const Node *call)
{
	if (call != NULL && IsA(call, FuncExpr))
		return (int) ((const FuncExpr *) call)->funcformat;
	return call != NULL && OidIsValid(unmarkable_operator(call)) ? MARK_POLICY :
																   COERCE_EXPLICIT_CALL;
}

/* Note that the time in force on an axis, if there is one, has entered a barrier view. */
static void
pass_barrier(RelataAxis axis)
{
	RelataImposedTime time = relata_viewpoint_capture(axis);

	time.past_barrier = true;
	if (time.is_set)
		relata_viewpoint_impose(axis, &time);
}

static void
begin_call(const FmgrInfo *function)
{
	FormData_pg_proc form = {0};
	bool decides = describe(function->fn_oid, &form) &&
				   (form.prosecdef || form.prorettype == EVENT_TRIGGEROID);
	int mark = mark_of(function->fn_expr);
	bool in_barrier = mark == MARK_BARRIER || mark == MARK_TIMES_PAST_BARRIER;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Running *call = palloc(sizeof(Running));

	*call = (Running){relata_viewpoint_save(), {passed[0], passed[1]}, .is_definer = form.prosecdef};
	running = lappend(running, call);
	MemoryContextSwitchTo(caller);

	if (call->is_definer)
		relata_viewpoint_enter_definer(function->fn_oid, &call->settings);
	if (mark == MARK_POLICY)
		relata_viewpoint_enter(RELATA_READ_PRESENT);
	if (in_barrier || decides)
		relata_viewpoint_enter(RELATA_READ_LIVE);
	for (int axis = 0; axis < 2; axis++)
	{
		if (decides)
			relata_viewpoint_impose(axis, NULL);
		else if (comes_with_times(mark) && OidIsValid(passed[axis].user))
			relata_viewpoint_impose(axis, &passed[axis]);
		else if (mark == MARK_NO_PLACE_FOR_TIMES)
		{
			RelataImposedTime refused = imposed_time(
				axis, false, 0,
				"A time predicate cannot reach a set-returning function that has no arguments. "
				"Set relata.system_time or relata.valid_time instead.");

			relata_viewpoint_impose(axis, &refused);
		}
		if (in_barrier && !decides)
			pass_barrier(axis);
	}
}

/* A function that returns a set is called again with no new arguments, so its times stay. */
static void
end_call(bool returned)
{
	Running call = *(Running *) llast(running);

	pfree(llast(running));
	running = list_delete_last(running);
	relata_viewpoint_leave(&call.outer);
	memcpy(passed, call.passed, sizeof(passed));

	/* After an error, the rollback does this. */
	if (returned && call.is_definer)
		relata_viewpoint_restore_settings(&call.settings);
}

/* The server calls this around every SECURITY DEFINER function, needed or not. */
static void
around_call(FmgrHookEventType event, FmgrInfo *function, Datum *arg)
{
	if (event != FHET_START)
		end_call(event == FHET_END);
	if (next_hook)
		next_hook(event, function, arg);
	if (event == FHET_START)
		begin_call(function);
}

void
relata_calls_init(void)
{
	next_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_hook;
	next_hook = fmgr_hook;
	fmgr_hook = around_call;
}
