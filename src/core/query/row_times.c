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
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/clock/settled.h"
#include "core/query/row_times.h"
#include "core/store/horizon.h"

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
	ExprState *checks; /* for each row of the input, if no one scan could make them */
	ExprContext *context;
} WatchedJoin;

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
	}
}

/*
 * Does this path of one input look its rows up by the other's, which has the partners of their
 * times?  It would never meet the rows that have none.
 */
static bool
looks_up_by_partner(PlannerInfo *root, const Path *path, const RelOptInfo *other)
{
	const RelOptInfo *rel = path->parent;

	foreach_ptr(const RestrictInfo, info, rel->joininfo)
	{
		FuncExpr *time = compared_time(info->clause);
		Relids sources = time != NULL ? pull_varnos(root, (Node *) time) : NULL;

		if (bms_overlap(sources, rel->relids) &&
			bms_overlap(bms_difference(info->clause_relids, sources), other->relids) &&
			asks_limited_past(time))
			return bms_overlap(bms_difference(PATH_REQ_OUTER(path), rel->lateral_relids),
							   other->relids);
	}
	return false;
}

static bool
remove_loops_by_partner(PlannerInfo *root, List **paths)
{
	int before = list_length(*paths);
	ListCell *cell;

	foreach(cell, *paths)
	{
		const JoinPath *path = lfirst(cell);

		if (IsA(path, NestPath) &&
			looks_up_by_partner(root, path->innerjoinpath, path->outerjoinpath->parent))
			*paths = foreach_delete_current(*paths, cell);
	}
	return list_length(*paths) < before;
}

/* Returns the relation's paths for a nested loop as they were. */
static List *
hide_lookups_by_partner(PlannerInfo *root, RelOptInfo *rel, const RelOptInfo *other)
{
	List *all = rel->cheapest_parameterized_paths;

	rel->cheapest_parameterized_paths = NIL;
	foreach_ptr(Path, path, all)
		if (!looks_up_by_partner(root, path, other))
			rel->cheapest_parameterized_paths = lappend(rel->cheapest_parameterized_paths, path);
	return all;
}

static void
join_again(PlannerInfo *root, RelOptInfo *left, RelOptInfo *right)
{
	List *of_left = hide_lookups_by_partner(root, left, right);
	List *of_right = hide_lookups_by_partner(root, right, left);

	make_join_rel(root, left, right);
	left->cheapest_parameterized_paths = of_left;
	right->cheapest_parameterized_paths = of_right;
}

/*
 * Once two inputs have given a join its paths: remove those that skip times for want of partners.
 * They may have displaced others, so those are made again, from these inputs and from each
 * smaller join that lacks one table.
 */
void
relata_row_times_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner)
{
	bool removed = remove_loops_by_partner(root, &join->pathlist);

	if (!remove_loops_by_partner(root, &join->partial_pathlist) && !removed)
		return;
	join_again(root, outer, inner);
	foreach_ptr(RelOptInfo, smaller, root->join_rel_list)
	{
		Relids lacking = bms_int_members(bms_difference(join->relids, smaller->relids),
										 root->all_baserels);
		int last;

		if (smaller->cheapest_total_path != NULL && bms_is_subset(smaller->relids, join->relids) &&
			bms_get_singleton_member(lacking, &last))
			join_again(root, smaller, find_base_rel(root, last));
	}
}

static bool
compares_row_time(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, compares_row_time, context,
								 QTW_IGNORE_JOINALIASES);
	return compared_time((Expr *) node) != NULL ||
		   expression_tree_walker(node, compares_row_time, context);
}

/*
 * Run the later stages of planning.  A parallel hash join sets its own routine as it starts, so it
 * could not be watched: a query with times from rows gets none.
 */
PlannedStmt *
relata_row_times_run_planner(RelataPlanning *planning)
{
	PlannedStmt *volatile plan = NULL;

	if (!compares_row_time((Node *) planning->query, NULL))
		return relata_planning_run(planning);
	RELATA_WITH(enable_parallel_hash, false, plan = relata_planning_run(planning));
	return plan;
}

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

static void
watch_join(PlanState *join, const Expr *clause, TimestampTz asked_at)
{
	PlanState *input = input_to_finish(join, clause, asked_at);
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
	watched->checks = ExecInitQual(checks_left_to_join((Join *) join->plan, clause), NULL);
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
	if (IsA(node, NestLoopState) || IsA(node, HashJoinState) || IsA(node, MergeJoinState))
		foreach_ptr(const Expr, expr, ((Join *) node->plan)->joinqual)
			watch_join(node, expr, *asked_at);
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
