/*-------------------------------------------------------------------------
 * calls.c
 *		Give a function the read context of the place that calls it.
 *
 * A policy that asks a function "is this user a member?" must be answered from live rows:
 * not from a past that the user chose, nor from every version, where a membership that was
 * revoked is still to be found.  Barrier views, definer functions and event triggers decide
 * from live rows too.  And a view that is read at some time must pass that time on.
 *
 * The planner hook marks each such call, and the function manager's hook changes the
 * read context while a marked call runs.  The mark is a call format that the parser never gives
 * to a user's function; it reaches parallel workers.
 *
 * The function manager's hook cannot see arguments.  So a predicate's times are left for it
 * by pass_times(), which wraps the last argument to be computed, just before the call.
 *
 * The executor makes the calls of an aggregate's functions itself, so their marks are kept in a
 * list that the plan carries.  Whatever else is no call is made into one by indirect.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_depend.h"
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

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/read_context.h"
#include "core/query/calls.h"
#include "core/query/expression.h"
#include "core/query/indirect.h"
#include "core/query/reading.h"
#include "core/query/running.h"

/* Kept in a call's funcformat. */
typedef enum Mark
{
	MARK_NONE = COERCE_EXPLICIT_CALL,
	MARK_POLICY = COERCE_SQL_SYNTAX,
	MARK_BARRIER,
	MARK_TIMES_PASSED,
	MARK_TIMES_PAST_BARRIER, /* the same, from outside the barrier view that calls it */
	MARK_OUT_OF_REACH		 /* it cannot get its read context, so may read no relata table */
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
	RelataReadContext outer;
	RelataImposedTime passed[2];
	bool is_definer;
	RelataCallerSettings settings; /* if so */
} Running;

/* The functions that this backend has marked calls of.  These are never inlined. */
static List *marked = NIL;
static bool simplifying = false;

static RelataImposedTime passed[2];
static List *running = NIL;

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

/*
 * Is this one of relata's own functions, and not one of the few that take a
 * time from the read context?  For functions that return no rows.
 */
static bool
is_ours_and_timeless(Oid function)
{
	return relata_extension_function_name(function) != NULL &&
		   !relata_function_is(function, "exhibit_add", "open_snapshot", "submit_job");
}

/* A compiled function that returns no rows is trusted if it is immutable. */
static bool
may_read_tables(Oid function)
{
	FormData_pg_proc form;

	if (!describe(function, &form))
		return relata_is_built_in_reader(function);
	return !is_compiled(&form) || form.proretset ||
		   (form.provolatile != PROVOLATILE_IMMUTABLE && form.prokind == PROKIND_FUNCTION &&
			!is_ours_and_timeless(function));
}

static bool
any_may_read_tables(const List *functions, bool even_immutable)
{
	foreach_oid(function, functions)
		if (may_read_tables(function) &&
			(even_immutable || func_volatile(function) != PROVOLATILE_IMMUTABLE))
			return true;
	return false;
}

/*
 * Does the node run a function that might read a relata table?  Immutable ones
 * count only with "even_immutable".  An operator in compiled code never counts:
 * it must stay as it is, since an index may serve it.
 */
static bool
node_may_read_tables(Node *node, bool even_immutable)
{
	List *functions = relata_functions_run(node);
	FormData_pg_proc form;

	if (functions != NIL && (IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr)) &&
		describe(linitial_oid(functions), &form) && is_compiled(&form) && !form.proretset)
		return false;
	return any_may_read_tables(functions, even_immutable);
}

static bool
is_aggregate(const Node *node)
{
	return IsA(node, Aggref) || IsA(node, WindowFunc);
}

/* Is it used by an index, a partition key or a generated column? */
static bool
is_in_stored_expression(Oid function)
{
	bool found = false;

	foreach_ptr(FormData_pg_depend, user, relata_scan_dependents(ProcedureRelationId, function))
		found |= user->classid == RelationRelationId;
	return found;
}

/* Does it read relata tables, or their logs, in a way that no time can be passed to? */
static bool
ignores_times(const FuncExpr *call)
{
	return relata_is_call_of(call, "audit", "changes", "diff", "lineage", "plot", "versions");
}

/* Does this node itself run a function that might read a relata table? */
bool
relata_call_may_read_tables(Node *call)
{
	return node_may_read_tables(call, true);
}

/*
 * Is this node's result expected to depend on the read context?  Like
 * relata_call_may_read_tables(), but a function that is declared immutable is
 * normally taken at its word.
 */
bool
relata_call_follows_read_context(Node *call)
{
	return (IsA(call, FuncExpr) && ignores_times((FuncExpr *) call)) ||
		   node_may_read_tables(call, false);
}

/* Is it a call of a SECURITY DEFINER function, which never follows its caller's time? */
bool
relata_call_is_definer(Node *call)
{
	FormData_pg_proc form;

	return IsA(call, FuncExpr) && describe(((FuncExpr *) call)->funcid, &form) && form.prosecdef;
}

/* Might the checks of a domain read a relata table?  False for any other type. */
bool
relata_domain_may_read_tables(Oid type)
{
	return any_may_read_tables(relata_functions_of_domain(type), false);
}

static void
refuse_call(Oid function, bool under_predicate)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 under_predicate ?
				 errmsg("time predicate cannot reach function %s()", get_func_name(function)) :
				 errmsg("cannot use function %s() in a policy or a barrier view",
						get_func_name(function)),
			 errdetail("It finds its rows by itself."),
			 under_predicate ? errhint("Put the predicate on the tables, or call the function "
									   "outside the view or subquery.") :
							   errhint("Call it from a function of your own.")));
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
		call->funcformat = (CoercionForm) MARK_OUT_OF_REACH;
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

/*
 * Must this call be marked?  Many functions that look a value up are declared
 * immutable, so in a policy none is trusted.  Elsewhere we trust operators, and
 * functions that may have to be matched with an index expression.
 */
static bool
needs_mark(Node *node, Mark mark)
{
	const FuncExpr *call = IsA(node, FuncExpr) ? (FuncExpr *) node : NULL;

	if (is_aggregate(node) || (call != NULL && (int) call->funcformat >= MARK_POLICY) ||
		!node_may_read_tables(node, true))
		return false;
	return mark == MARK_POLICY || node_may_read_tables(node, false) ||
		   (call != NULL && relata_extension_function_name(call->funcid) == NULL &&
			!is_in_stored_expression(call->funcid));
}

static void
remember_marked(Oid function)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	marked = list_append_unique_oid(marked, function);
	MemoryContextSwitchTo(caller);
}

static bool
comes_with_times(int mark)
{
	return mark == MARK_TIMES_PASSED || mark == MARK_TIMES_PAST_BARRIER;
}

/* A call that does what the node does, and that the function manager's hook can be told of. */
static FuncExpr *
hookable_call(Node *node, Mark mark)
{
	const OpExpr *operation = IsA(node, OpExpr) ? (OpExpr *) node : NULL;
	FuncExpr *call = IsA(node, FuncExpr) ? (FuncExpr *) node : NULL;

	if (operation != NULL)
	{
		call = makeFuncExpr(get_opcode(operation->opno), operation->opresulttype, operation->args,
							operation->opcollid, operation->inputcollid, COERCE_EXPLICIT_CALL);
		call->funcretset = operation->opretset;
	}
	if (call == NULL)
		return relata_as_call(node);
	if (!relata_is_built_in_reader(call->funcid))
		return call;
	if (call->funcretset)
		refuse_call(call->funcid, comes_with_times(mark));
	return relata_as_call((Node *) call);
}

static Node *
mark_calls(Node *node, Marking *marking)
{
	FuncExpr *call;

	if (node == NULL || IsA(node, Query) || relata_is_call_of(node, "pass_times"))
		return node;
	node = expression_tree_mutator(node, mark_calls, marking);
	if (!needs_mark(node, marking->mark))
		return node;
	call = hookable_call(node, marking->mark);
	call->funcformat = (CoercionForm) marking->mark;
	remember_marked(call->funcid);
	return comes_with_times(marking->mark) ? with_times(call, marking) : (Node *) call;
}

static RelataImposedTime
imposed_time(RelataAxis axis, bool is_set, TimestampTz time, const char *refusal)
{
	RelataImposedTime imposed = relata_read_context_capture(axis);

	imposed.is_set = is_set;
	imposed.time = time;
	imposed.refusal = refusal;
	return imposed;
}

/* Make it an error to read a relata table on this axis without naming a time. */
static void
refuse_reads(RelataAxis axis, const char *hint)
{
	RelataImposedTime refused = imposed_time(axis, false, 0, hint);

	relata_read_context_impose(axis, &refused);
}

static Node *
simplify(PlannerInfo *root, Node *call, Mark mark)
{
	Node *volatile simplified = NULL;

	for (int axis = 0; comes_with_times(mark) && axis < 2; axis++)
		refuse_reads(axis, "A function that reads a table must be STABLE, not IMMUTABLE.");
	RELATA_WITH(simplifying, true, simplified = eval_const_expressions(root, call));
	return simplified;
}

/*
 * Mark a call if it needs that.  It is inlined first if possible, so that a SQL
 * function that reads no table costs no more than usual.
 */
static Node *
simplify_and_mark(PlannerInfo *root, Node *call, Marking marking)
{
	Node *volatile simplified = NULL;

	if (!needs_mark(call, marking.mark))
		return call;
	RELATA_READ_AS(marking.mark == MARK_POLICY ? RELATA_READ_PRESENT : RELATA_READ_LIVE,
				   simplified = simplify(root, call, marking.mark));
	return mark_calls(simplified, &marking);
}

/*
 * Mark a call in a row security policy, so that it reads the present.
 *
 * This and the next two functions take any expression node whose children they
 * have already processed, and return the node to put in its place.
 */
Node *
relata_call_in_policy(PlannerInfo *root, Node *call)
{
	return simplify_and_mark(root, call, (Marking){.mark = MARK_POLICY});
}

/* Mark a call in a barrier view, so that it reads live rows and follows the time settings. */
Node *
relata_call_in_barrier(PlannerInfo *root, Node *call)
{
	return simplify_and_mark(root, call, (Marking){.mark = MARK_BARRIER});
}

/*
 * Mark a call that a time predicate reaches, so that the predicate's times are
 * in force while it runs.  "times" are as seen from the call's query level.
 * "past_barrier" says that the call is in a barrier view.
 */
Node *
relata_call_under_predicate(PlannerInfo *root, Node *call, RelataPredicateKind kind, List *times,
							bool past_barrier)
{
	Mark mark = past_barrier ? MARK_TIMES_PAST_BARRIER : MARK_TIMES_PASSED;

	if (IsA(call, FuncExpr) && ignores_times((FuncExpr *) call))
		refuse_call(((FuncExpr *) call)->funcid, true);
	return simplify_and_mark(root, call, (Marking){mark, kind, times});
}

/*
 * Add the node's functions to a list for the plan to carry, if it is an aggregate.  Each member
 * is a list of a function and its mark.  One that is used in two kinds of place can have neither.
 */
List *
relata_note_aggregate(List *noted, Node *node, RelataCallPlace place)
{
	static const Mark marks[] = {[RELATA_PLACE_ORDINARY] = MARK_NONE,
								 [RELATA_PLACE_POLICY] = MARK_POLICY,
								 [RELATA_PLACE_BARRIER] = MARK_BARRIER,
								 [RELATA_PLACE_PREDICATE] = MARK_OUT_OF_REACH};

	if (!is_aggregate(node) || !node_may_read_tables(node, place == RELATA_PLACE_POLICY))
		return noted;
	foreach_oid(function, relata_functions_run(node))
	{
		noted = list_append_unique(noted, list_make2_oid(function, marks[place]));
		if (place != RELATA_PLACE_ORDINARY)
			remember_marked(function);
	}
	return noted;
}

/*
 * Does any function in a list from relata_note_aggregate() have a mark?  Then
 * the plan must carry the list, and cannot use parallel workers, which would
 * not get it.
 */
bool
relata_aggregates_have_marks(const List *noted)
{
	ListCell *cell;

	foreach(cell, noted)
		if (lsecond_oid(lfirst(cell)) != MARK_NONE)
			return true;
	return false;
}

/* A NULL time finds no version, and neither does -infinity. */
static void
pass_argument(FunctionCallInfo fcinfo, int number, RelataAxis axis)
{
	passed[axis] = imposed_time(
		axis, true, PG_ARGISNULL(number) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(number), NULL);
}

PG_FUNCTION_INFO_V1(relata_pass_times);
/*
 * SQL function relata_internal.pass_times(): return the first argument, and
 * leave a predicate's times for the marked call that is about to begin.
 */
Datum
relata_pass_times(PG_FUNCTION_ARGS)
{
	RelataPredicateKind kind = PG_GETARG_INT32(1);
	RelataAxis spanned = kind == RELATA_VALID_BETWEEN ? RELATA_VALID_AXIS : RELATA_SYSTEM_AXIS;

	passed[RELATA_SYSTEM_AXIS].user = passed[RELATA_VALID_AXIS].user = InvalidOid;
	if (kind == RELATA_AS_OF_VALID || kind == RELATA_AS_OF_BOTH || kind == RELATA_AS_OF_CURRENT)
		pass_argument(fcinfo, 2, RELATA_VALID_AXIS);
	if (kind == RELATA_AS_OF_BOTH || kind == RELATA_AS_OF_SYSTEM)
		pass_argument(fcinfo, kind == RELATA_AS_OF_BOTH ? 3 : 2, RELATA_SYSTEM_AXIS);
	else if (kind == RELATA_AS_OF_CURRENT)
		passed[RELATA_SYSTEM_AXIS] = imposed_time(RELATA_SYSTEM_AXIS, false, 0, NULL);
	else if (kind != RELATA_AS_OF_VALID)
		passed[spanned] =
			imposed_time(spanned, false, 0,
						 "A function can be called at one time, not over many. Give the table in "
						 "it a predicate of its own.");
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

/*
 * For needs_fmgr_hook: might a call of this function have to change the read
 * context?  A parallel worker gets a finished plan, so there any function that
 * may read tables counts.
 */
bool
relata_calls_wants(Oid function)
{
	FormData_pg_proc form;

	if (relata_extension() == NULL)
		return false;
	if (IsParallelWorker())
		return may_read_tables(function);
	if (list_member_oid(marked, function))
		return !simplifying;
	return describe(function, &form) && form.prorettype == EVENT_TRIGGEROID && !is_compiled(&form);
}

/* The executor gives such a call parameters with no number. */
static bool
is_called_by_aggregate(const FuncExpr *call)
{
	return call->args != NIL && IsA(linitial(call->args), Param) &&
		   linitial_node(Param, call->args)->paramid == -1;
}

static int
mark_of(const FmgrInfo *function)
{
	const FuncExpr *call = (const FuncExpr *) function->fn_expr;
	int mark = MARK_NONE;
	int found = 0;
	ListCell *cell;

	if (call == NULL || !IsA(call, FuncExpr))
		return MARK_NONE;
	if (!is_called_by_aggregate(call))
		return (int) call->funcformat;
	foreach(cell, relata_running_aggregates(function->fn_mcxt))
		if (linitial_oid(lfirst(cell)) == function->fn_oid)
			mark = ++found == 1 ? (int) lsecond_oid(lfirst(cell)) : MARK_OUT_OF_REACH;
	return mark;
}

/* Note that the time in force on an axis, if there is one, has entered a barrier view. */
static void
pass_barrier(RelataAxis axis)
{
	RelataImposedTime time = relata_read_context_capture(axis);

	time.past_barrier = true;
	if (time.is_set)
		relata_read_context_impose(axis, &time);
}

/*
 * For fmgr_hook, as a call starts: save the read context, and enter the one
 * that the call's mark asks for.  The server also calls the hook for every
 * SECURITY DEFINER function, wanted or not.  relata_calls_end() must follow,
 * even after an error.
 */
void
relata_calls_begin(const FmgrInfo *function)
{
	FormData_pg_proc form = {0};
	bool decides = describe(function->fn_oid, &form) &&
				   (form.prosecdef || form.prorettype == EVENT_TRIGGEROID);
	int mark = mark_of(function);
	bool in_barrier = mark == MARK_BARRIER || mark == MARK_TIMES_PAST_BARRIER;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Running *call = palloc_object(Running);

	*call =
		(Running){relata_read_context_save(), {passed[0], passed[1]}, .is_definer = form.prosecdef};
	running = lappend(running, call);
	MemoryContextSwitchTo(caller);

	if (call->is_definer)
		relata_read_context_enter_definer(function->fn_oid, &call->settings);
	if (mark == MARK_POLICY)
		relata_read_context_enter(RELATA_READ_PRESENT);
	if (in_barrier || decides)
		relata_read_context_enter(RELATA_READ_LIVE);
	for (int axis = 0; axis < 2; axis++)
	{
		if (decides)
			relata_read_context_impose(axis, NULL);
		else if (comes_with_times(mark) && OidIsValid(passed[axis].user))
			relata_read_context_impose(axis, &passed[axis]);
		else if (mark == MARK_OUT_OF_REACH)
			refuse_reads(axis, "A time predicate cannot reach an aggregate, or a set-returning "
							   "function that has no arguments. Set relata.system_time or "
							   "relata.valid_time instead.");
		if (in_barrier && !decides)
			pass_barrier(axis);
	}
}

/*
 * For fmgr_hook, as a call ends: restore the read context.  "returned" is false
 * after an error.  The times that were passed to the call are restored too,
 * because a set-returning function is called again without its arguments being
 * computed again.
 */
void
relata_calls_end(bool returned)
{
	Running call = *(Running *) llast(running);

	pfree(llast(running));
	running = list_delete_last(running);
	relata_read_context_leave(&call.outer);
	memcpy(passed, call.passed, sizeof(passed));

	/* After an error, the rollback does this. */
	if (returned && call.is_definer)
		relata_read_context_restore_settings(&call.settings);
}
