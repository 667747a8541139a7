/*-------------------------------------------------------------------------
 * row_times.c
 *		Check a time that comes from a row, whether or not the row finds a partner.
 *
 * In a point-in-time join, the partner may be the very version that retention removed, or that
 * the snapshot misses.  So each time has a condition of its own, kept_time(...) IS NOT NULL, which
 * does not mention the partner: see reading.c.  This file sees to it that the condition is tested
 * in the scan that reads the time, after that scan's other conditions, and that the join does not
 * skip any of that scan for want of partners.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "core/clock/settled.h"
#include "core/query/row_times.h"
#include "core/store/horizon.h"

/* A running join, one of whose inputs has times to check. */
typedef struct WatchedJoin
{
	dlist_node link;
	MemoryContextCallback ended;
	PlanState *node; /* itself; or its Gather, as a parallel hash join cannot be wrapped */
	PlanState *join;
	PlanState *input; /* for a Hash, what it reads */
	ExecProcNodeMtd next_of_node;
	ExecProcNodeMtd next_of_input;
	bool input_ended;
	ExprState *checks; /* for each row of the input, if no one scan could make them */
	ExprContext *context;
} WatchedJoin;

typedef struct Walk
{
	TimestampTz asked_at;
	PlanState *gather; /* the one above, if any */
} Walk;

static dlist_head joins = DLIST_STATIC_INIT(joins);

static bool
is_check(const Expr *clause)
{
	return IsA(clause, NullTest) && relata_is_kept_time((Node *) ((const NullTest *) clause)->arg);
}

/* The call in a comparison of a version's period with a checked time, or NULL. */
static FuncExpr *
compared_time(const Expr *clause)
{
	Node *time = is_opclause(clause) ? get_rightop(clause) : NULL;

	return time != NULL && relata_is_kept_time(time) ? (FuncExpr *) time : NULL;
}

static const RelataTable *
table_asked(const FuncExpr *call)
{
	return relata_table(DatumGetObjectId(linitial_node(Const, call->args)->constvalue));
}

static RelataQuestion
question_asked(const FuncExpr *call)
{
	return DatumGetInt32(lsecond_node(Const, call->args)->constvalue) & ~RELATA_CHECKED_ELSEWHERE;
}

static bool
asks_limited_past(const FuncExpr *call)
{
	const RelataTable *table = table_asked(call);

	/* Nothing is known here of the past of shards. */
	return table == NULL || relata_past_is_limited(table, question_asked(call));
}

/* A copy of a join's clause for the scan of "rel", or NULL if it needs more than that scan has. */
static Expr *
clause_for_scan(const Expr *original, const RelOptInfo *rel)
{
	Expr *clause = copyObjectImpl(original);

	foreach_ptr(Var, var, pull_var_clause((Node *) clause, PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!IsA(var, Var) || (Index) var->varno != rel->relid)
			return NULL;
		compat_null_by(var, NULL);
	}
	return clause;
}

static Expr *
is_not_true(Expr *clause)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = clause;
	test->booltesttype = IS_NOT_TRUE;
	test->location = -1;
	return (Expr *) test;
}

/*
 * An outer join keeps its conditions to itself.  Give the scan a copy of a check that is always
 * true, and that spares the rows which the join's conditions on this relation alone rule out.
 */
static void
copy_check_to_scan(RelOptInfo *rel, const RestrictInfo *check)
{
	Expr *clause = clause_for_scan(check->clause, rel);
	List *arms = NIL;
	RestrictInfo *copy;

	if (clause == NULL)
		return;
	foreach_ptr(const RestrictInfo, other, rel->joininfo)
	{
		Expr *guard = clause_for_scan(other->clause, rel);

		if (guard != NULL && !is_check(guard) && !contain_volatile_functions((Node *) guard) &&
			bms_equal(other->required_relids, check->required_relids))
			arms = lappend(arms, is_not_true(guard));
	}
	copy = makeNode(RestrictInfo);
	copy->clause = make_orclause(lappend(lappend(arms, clause), makeBoolConst(true, false)));
	copy->is_pushed_down = true;
	copy->security_level = UINT_MAX;
	copy->clause_relids = copy->required_relids = rel->relids;
	copy->eval_cost.startup = -1;
	copy->norm_selec = copy->outer_selec = 1;
	rel->baserestrictinfo = lappend(list_copy(rel->baserestrictinfo), copy);
	foreach_ptr(IndexOptInfo, index, rel->indexlist)
		index->indrestrictinfo = lappend(list_copy(index->indrestrictinfo), copy);
}

/* A scan that looks its rows up by their partners would never meet those that have none. */
static void
forbid_lookup_by_partner(PlannerInfo *root, RelOptInfo *rel, const RestrictInfo *comparison)
{
	FuncExpr *time = compared_time(comparison->clause);
	Relids sources = time != NULL ? pull_varnos(root, (Node *) time) : NULL;
	Relids partners;
	ListCell *cell;

	if (!bms_overlap(sources, rel->relids) || !asks_limited_past(time))
		return;
	partners = bms_difference(comparison->clause_relids, bms_union(sources, rel->lateral_relids));
	foreach(cell, rel->pathlist)
	{
		if (bms_overlap(PATH_REQ_OUTER((Path *) lfirst(cell)), partners))
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
}

/*
 * Switch off the check inside a comparison's kept_time(), if the scan that
 * supplies the time checks it.  The comparison may be evaluated before the
 * conditions that rule the row out.
 */
static void
leave_check_to_scan(PlannerInfo *root, const RestrictInfo *comparison)
{
	FuncExpr *time = compared_time(comparison->clause);
	int source;

	if (time == NULL ||
		!bms_get_singleton_member(bms_intersect(pull_varnos(root, (Node *) time),
												root->all_baserels),
								  &source) ||
		clause_for_scan((Expr *) time, root->simple_rel_array[source]) == NULL)
		return;
	lsecond_node(Const, time->args)->constvalue = Int32GetDatum(question_asked(time) |
																RELATA_CHECKED_ELSEWHERE);
}

/*
 * Have a relation's scan check the times that it gives.  Call it once the relation has its paths.
 */
void
relata_row_times_plan(PlannerInfo *root, RelOptInfo *rel)
{
	/* Conditions are tested in the order of their security levels. */
	foreach_ptr(RestrictInfo, info, rel->baserestrictinfo)
		if (is_check(info->clause))
			info->security_level = UINT_MAX;
	foreach_ptr(RestrictInfo, info, rel->joininfo)
	{
		if (is_check(info->clause))
		{
			info->security_level = UINT_MAX;
			copy_check_to_scan(rel, info);
		}
		leave_check_to_scan(root, info);
		forbid_lookup_by_partner(root, rel, info);
	}
}

static WatchedJoin *
find_join(const PlanState *node, bool by_input)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &joins)
	{
		WatchedJoin *join = dlist_container(WatchedJoin, link, iterator.cur);

		if ((by_input ? join->input : join->node) == node)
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

		if (watched->node == node)
			finish_input(watched);
	}
	return slot;
}

static void
forget_join(void *argument)
{
	dlist_delete(&((WatchedJoin *) argument)->link);
}

/* The input that gives a join's clause its time, if that time could be refused; or else NULL. */
static PlanState *
input_to_finish(PlanState *node, const Expr *clause, TimestampTz asked_at)
{
	FuncExpr *time = compared_time(clause);
	List *columns = time != NULL ? pull_var_clause((Node *) time, 0) : NIL;
	PlanState *inner = innerPlanState(node);

	if (columns == NIL)
		return NULL;
	if (!asks_limited_past(time) && !RecoveryInProgress() &&
		!TransactionIdIsValid(
			relata_settled(table_asked(time)->id, asked_at, node->state->es_snapshot).holder))
		return NULL;
	if (linitial_node(Var, columns)->varno == OUTER_VAR)
		return outerPlanState(node);
	if (IsA(node, NestLoopState) && ((NestLoop *) node->plan)->nestParams != NIL)
		return NULL;
	return IsA(inner, HashState) ? outerPlanState(inner) : inner;
}

/*
 * The conditions of an outer join that use only the input which gives a time.  The checks come
 * last among them.  They are needed if that time is made from several relations.
 */
static List *
checks_left_to_join(const Join *plan, const Expr *comparison)
{
	FuncExpr *time = compared_time(comparison);
	const Var *source = linitial(pull_var_clause((Node *) time, 0));
	List *clauses = NIL;
	ListCell *cell;

	if (DatumGetInt32(lsecond_node(Const, time->args)->constvalue) & RELATA_CHECKED_ELSEWHERE)
		return NIL;
	if (!IS_OUTER_JOIN(plan->jointype))
		return clauses;
	foreach(cell, plan->joinqual)
	{
		bool usable = !contain_subplans(lfirst(cell)) && !contain_volatile_functions(lfirst(cell));

		foreach_node(Var, var, pull_var_clause(lfirst(cell), 0))
			usable &= var->varno == source->varno;
		if (usable)
			clauses = lappend(clauses, lfirst(cell));
	}
	return clauses;
}

static bool
is_parallel_hash_join(const PlanState *node)
{
	return IsA(node, HashJoinState) && node->plan->parallel_aware;
}

static void
watch_join(PlanState *join, const Expr *clause, const Walk *walk)
{
	PlanState *input = input_to_finish(join, clause, walk->asked_at);
	PlanState *gather = walk->gather;
	PlanState *node = is_parallel_hash_join(join) ? gather : join;
	MemoryContext context = join->state->es_query_cxt;
	const WatchedJoin *other = find_join(node, false);
	WatchedJoin *watched;

	if (node == NULL || input == NULL || is_parallel_hash_join(input) ||
		find_join(input, true) != NULL)
		return;

	/* A shared hash table is always built. */
	if (node == gather && input != outerPlanState(join))
		return;
	watched = MemoryContextAlloc(context, sizeof(WatchedJoin));
	*watched = (WatchedJoin){.ended = {.func = forget_join, .arg = watched},
							 .node = node,
							 .join = join,
							 .input = input,
							 .next_of_node = other != NULL ? other->next_of_node :
															 node->ExecProcNodeReal,
							 .next_of_input = input->ExecProcNodeReal};
	watched->checks = ExecInitQual(checks_left_to_join((Join *) join->plan, clause), NULL);
	watched->context = CreateExprContext(join->state);
	dlist_push_head(&joins, &watched->link);
	MemoryContextRegisterResetCallback(context, &watched->ended);
	ExecSetExecProcNode(node, next_of_join);
	ExecSetExecProcNode(input, next_of_input);
}

static bool
watch_joins(PlanState *node, Walk *outer)
{
	bool is_join = IsA(node, NestLoopState) || IsA(node, HashJoinState) ||
				   IsA(node, MergeJoinState);
	Walk walk = *outer;

	if (IsA(node, GatherState) || IsA(node, GatherMergeState))
		walk.gather = node;
	planstate_tree_walker(node, watch_joins, &walk);
	if (!is_join)
		return false;
	foreach_ptr(const Expr, expr, ((Join *) node->plan)->joinqual)
		watch_join(node, expr, &walk);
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
	watch_joins(query->planstate, &(Walk){.asked_at = asked_at});
	MemoryContextSwitchTo(caller);
}
