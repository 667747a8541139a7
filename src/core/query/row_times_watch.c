/*-------------------------------------------------------------------------
 * row_times_watch.c
 *		Have a running join check the time of every row of its input: see row_times.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/settled.h"
#include "core/query/row_times.h"

#define BOTH_SIDES INDEX_VAR

/* A running join, one of whose inputs has times to check. */
typedef struct WatchedJoin
{
	dlist_node link;
	MemoryContextCallback ended;
	PlanState *join;
	PlanState *input; /* for a Hash, what it reads */
	ExecProcNodeMtd next_of_node;
	ExecProcNodeMtd next_of_input;
	bool input_ended;
	ExprState *checks; /* for each row of the input, if the join has them */
	ExprContext *context;
} WatchedJoin;

static dlist_head joins = DLIST_STATIC_INIT(joins);

static WatchedJoin *
find_join(const PlanState *node, bool by_input)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &joins)
	{
		WatchedJoin *join = dlist_container(WatchedJoin, link, iterator.cur);

		if ((by_input ? join->input : join->join) == node)
			return join;
	}
	return NULL;
}

static TupleTableSlot *
next_of_input(PlanState *input)
{
	WatchedJoin *join = find_join(input, true);
	TupleTableSlot *slot = join->next_of_input(input);

	join->input_ended = TupIsNull(slot);
	if (!join->input_ended && join->checks != NULL)
	{
		join->context->ecxt_outertuple = join->context->ecxt_innertuple = slot;
		ExecQualAndReset(join->checks, join->context);
	}
	return slot;
}

/* A join ends as soon as it runs out of partners.  Then read what it has left of the times. */
static void
finish_input(const WatchedJoin *watched)
{
	PlanState *join = watched->join;
	PlanState *child = watched->input == outerPlanState(join) ? watched->input :
																innerPlanState(join);
	bool rewinds = child == innerPlanState(join) && !IsA(join, MergeJoinState);
	TupleTableSlot *slot;

	if (watched->input_ended && child->chgParam == NULL)
		return;
	if (rewinds)
		ExecReScan(child);
	do
		slot = ExecProcNode(watched->input);
	while (!TupIsNull(slot));
	if (rewinds)
		ExecReScan(child);
}

static TupleTableSlot *
next_of_join(PlanState *node)
{
	TupleTableSlot *slot = find_join(node, false)->next_of_node(node);
	dlist_iter iterator;

	if (!TupIsNull(slot))
		return slot;
	dlist_foreach(iterator, &joins)
	{
		const WatchedJoin *watched = dlist_container(WatchedJoin, link, iterator.cur);

		if (watched->join == node)
			finish_input(watched);
	}
	return slot;
}

static void
forget_join(void *argument)
{
	dlist_delete(&((WatchedJoin *) argument)->link);
}

/* Could the time be refused in this run of the query? */
static bool
may_be_refused(const FuncExpr *time, const PlanState *node, TimestampTz asked_at)
{
	return relata_asks_limited_past(time) || RecoveryInProgress() ||
		   TransactionIdIsValid(relata_settled(relata_table_asked(time)->id, asked_at,
											   node->state->es_snapshot)
									.holder);
}

/* OUTER_VAR or INNER_VAR if a join's expression uses that input alone; 0 if it uses neither. */
static int
side_of(const void *expression)
{
	int side = 0;

	foreach_node(Var, var, pull_var_clause((Node *) expression, 0))
		side = side == 0 || side == var->varno ? var->varno : BOTH_SIDES;
	return side;
}

/* The input on a side, unless it is looked up by the other one's rows. */
static PlanState *
input_on(PlanState *join, int side)
{
	PlanState *inner = innerPlanState(join);

	if (side == OUTER_VAR)
		return outerPlanState(join);
	if (side != INNER_VAR ||
		(IsA(join, NestLoopState) && ((NestLoop *) join->plan)->nestParams != NIL))
		return NULL;
	return IsA(inner, HashState) ? outerPlanState(inner) : inner;
}

/* A subplan is told only once that its parameters have changed, so it can fill only one table. */
static bool
hashes_changing_subplan(Node *node, EState *estate)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) && ((SubPlan *) node)->useHashTable &&
		!bms_is_empty(exec_subplan_get_plan(estate->es_plannedstmt, (SubPlan *) node)->extParam))
		return true;
	return expression_tree_walker(node, hashes_changing_subplan, estate);
}

/*
 * An outer join keeps the checks to itself, and would test them only on rows that find a partner.
 * Prepare them for each row of an input, after the join's other conditions on that input alone.
 */
static ExprState *
checks_left_to_join(const PlanState *join, int side)
{
	/* Subplans need a parent, and the join itself would promise its own kinds of slot. */
	PlanState *parent =
		relata_copy(((PlanState){.type = T_ResultState, .plan = join->plan, .state = join->state}));
	List *clauses = NIL;
	bool any = false;

	foreach_ptr(Expr, clause, ((const Join *) join->plan)->joinqual)
	{
		bool is_check = relata_checked_time(clause) != NULL;

		if ((side_of(clause) != side && side_of(clause) != 0) ||
			(!is_check && contain_volatile_functions((Node *) clause)) ||
			hashes_changing_subplan((Node *) clause, join->state))
			continue;
		clauses = lappend(clauses, clause);
		any |= is_check;
	}
	return any ? ExecInitQual(clauses, parent) : NULL;
}

static void
watch_join(PlanState *join, int side)
{
	PlanState *input = input_on(join, side);
	MemoryContext context = join->state->es_query_cxt;
	const WatchedJoin *other = find_join(join, false);
	WatchedJoin *watched;

	if (input == NULL || find_join(input, true) != NULL)
		return;
	watched = MemoryContextAlloc(context, sizeof(WatchedJoin));
	*watched = (WatchedJoin){.ended = {.func = forget_join, .arg = watched},
							 .join = join,
							 .input = input,
							 .next_of_node = other != NULL ? other->next_of_node :
															 join->ExecProcNodeReal,
							 .next_of_input = input->ExecProcNodeReal};
	watched->checks = checks_left_to_join(join, side);
	watched->context = CreateExprContext(join->state);
	dlist_push_head(&joins, &watched->link);
	MemoryContextRegisterResetCallback(context, &watched->ended);
	ExecSetExecProcNode(join, next_of_join);
	ExecSetExecProcNode(input, next_of_input);
}

static bool
watch_joins(PlanState *node, TimestampTz *asked_at)
{
	planstate_tree_walker(node, watch_joins, asked_at);
	if (!IsA(node, NestLoopState) && !IsA(node, HashJoinState) && !IsA(node, MergeJoinState))
		return false;
	foreach_ptr(const Expr, clause, ((Join *) node->plan)->joinqual)
	{
		const FuncExpr *checked = relata_checked_time(clause);
		const FuncExpr *compared = relata_compared_time(clause);

		if (checked != NULL || (compared != NULL && may_be_refused(compared, node, *asked_at)))
			watch_join(node, side_of(checked != NULL ? checked : compared));
	}
	return false;
}

/*
 * Once the executor has started: have each point-in-time join read all of its times.
 * "asked_at" is what relata_asked_times_await() returned.
 */
void
relata_row_times_start(QueryDesc *query, TimestampTz asked_at)
{
	MemoryContext caller;

	if (asked_at == DT_NOBEGIN)
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	watch_joins(query->planstate, &asked_at);
	MemoryContextSwitchTo(caller);
}
