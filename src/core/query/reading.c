/*-------------------------------------------------------------------------
 * reading.c
 *		How one mention of a relata table is read, and the conditions for that.
 *
 * Every way of reading comes down to plain comparisons of the four timestamps,
 * which the planner can push down, estimate and give to indexes.
 *
 * A RelataReading describes one range table entry: its time predicate, or else
 * the read context that applies to it, and whether it needs history and
 * segments.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/read_context.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/query/reading.h"
#include "core/query/shard.h"
#include "core/store/horizon.h"

static bool
is_set(const RelataReading *reading, RelataAxis axis)
{
	return reading->is_set[axis];
}

static bool
any_is_set(const RelataReading *reading)
{
	return is_set(reading, RELATA_SYSTEM_AXIS) || is_set(reading, RELATA_VALID_AXIS);
}

/* Does its predicate, if it has one, leave this axis for the read context to fill? */
bool
relata_reading_leaves_unnamed(const RelataReading *reading, RelataAxis axis)
{
	if (reading->predicate == NULL)
		return true;
	if (axis == RELATA_SYSTEM_AXIS || reading->predicate->is_cut_from_all)
		return relata_names_only_valid_time(reading->predicate->kind);
	return reading->predicate->kind == RELATA_AS_OF_SYSTEM ||
		   reading->predicate->kind == RELATA_SYSTEM_BETWEEN;
}

/* Must this mention of a table read history as well as the live rows? */
bool
relata_reading_needs_history(const RelataReading *reading)
{
	if (reading->predicate != NULL)
		return reading->predicate->kind != RELATA_AS_OF_CURRENT;
	return reading->mode != RELATA_READ_LIVE || any_is_set(reading);
}

/* Could it show a version that is no longer believed? */
bool
relata_reading_needs_closed(const RelataReading *reading)
{
	if (!reading->with_history || is_set(reading, RELATA_SYSTEM_AXIS))
		return reading->with_history;
	if (reading->predicate != NULL)
		return !relata_names_only_valid_time(reading->predicate->kind);
	return reading->mode == RELATA_READ_ALL && !is_set(reading, RELATA_VALID_AXIS);
}

/* Does it leave system time unnamed?  Its live rows are then those of the present. */
bool
relata_reading_is_of_present(const RelataReading *reading)
{
	return !is_set(reading, RELATA_SYSTEM_AXIS) &&
		   (reading->predicate == NULL || relata_names_only_valid_time(reading->predicate->kind));
}

/*
 * Decide whether this reading shows the successors that DELETE leaves.  With a
 * valid time it always does, since a successor is what says that the row was
 * valid until it was deleted.
 */
static RelataShardRows
rows_wanted(const RelataReading *reading)
{
	const RelataPredicate *predicate = reading->predicate;

	if (is_set(reading, RELATA_VALID_AXIS))
		return RELATA_SHARD_ALL_VERSIONS;
	if (predicate != NULL &&
		(predicate->kind == RELATA_AS_OF_SYSTEM || predicate->kind == RELATA_SYSTEM_BETWEEN))
		return reading->first_rules || predicate->is_cut_from_all ? RELATA_SHARD_ALL_VERSIONS :
																	RELATA_SHARD_BY_OPTION;
	if (predicate != NULL)
		return relata_predicate_shard_rows(predicate);
	if (reading->mode == RELATA_READ_KNOWN || reading->first_rules)
		return RELATA_SHARD_BY_OPTION;
	if (is_set(reading, RELATA_SYSTEM_AXIS))
		return RELATA_SHARD_WERE_LIVE;
	return reading->mode == RELATA_READ_LIVE ? RELATA_SHARD_ARE_LIVE : RELATA_SHARD_ALL_VERSIONS;
}

/* A column as seen from where the conditions go, which may be above an outer join. */
static Expr *
make_column(const RelataReading *reading, AttrNumber attnum, Oid type)
{
	Var *var = makeVar((int) reading->rti, attnum, type, -1, InvalidOid, 0);

	if (reading->own_predicate)
		compat_null_like(var, reading->predicate->row);
	return (Expr *) var;
}

static Expr *
column(const RelataReading *reading, RelataColumn which)
{
	Expr *var = make_column(reading, reading->table.attnums[which], TIMESTAMPTZOID);

	if (reading->table.has_companion && !reading->with_history)
		return relata_own_column(&reading->table, (Var *) var, which);
	return var;
}

static Expr *
flag(const RelataReading *reading, AttrNumber attnum)
{
	return make_column(reading, attnum, BOOLOID);
}

/* The period that begins with column "from" starts by one time, and outlasts another. */
static List *
spans(const RelataReading *reading, RelataColumn from, Expr *starts_by, Expr *outlasts)
{
	return list_make2(relata_compare_times(column(reading, from), BTLessEqualStrategyNumber,
										   starts_by),
					  relata_compare_times(column(reading, from + 1), BTGreaterStrategyNumber,
										   copyObject(outlasts)));
}

static List *
contains(const RelataReading *reading, RelataColumn from, Expr *time)
{
	return spans(reading, from, time, time);
}

static Expr *
viewpoint_bound(const RelataReading *reading, RelataBound bound)
{
	const Oid types[] = {INT4OID, BOOLOID};
	bool by_clock = bound == RELATA_BOUND_VALID_FROM && reading->table.period.type == TIMESTAMPOID;
	List *arguments = list_make2(relata_integer_constant(bound), makeBoolConst(by_clock, false));

	return relata_evaluate_once(
		relata_call(relata_extension_function("viewpoint_bound", 2, types), arguments));
}

/* A real time, as the valid periods of the table are to be compared with it. */
static Expr *
period_time(const RelataReading *reading, Expr *real)
{
	Expr *time = relata_period_time_expression(&reading->table.period, real, false);

	return time == real ? real : relata_reading_time(list_make1(time), 0);
}

static List *
valid_setting(const RelataReading *reading)
{
	if (!is_set(reading, RELATA_VALID_AXIS))
		return NIL;
	return spans(reading, RELATA_VALID_FROM,
				 period_time(reading, viewpoint_bound(reading, RELATA_BOUND_VALID_FROM)),
				 period_time(reading, viewpoint_bound(reading, RELATA_BOUND_VALID_TO)));
}

/* The condition that leaves out deleted rows, if they are not wanted. */
static List *
without_deleted(const RelataReading *reading)
{
	RelataShardRows wanted = rows_wanted(reading);

	if (!reading->with_history || wanted == RELATA_SHARD_ALL_VERSIONS ||
		(wanted == RELATA_SHARD_BY_OPTION && !reading->table.reads_current))
		return NIL;
	return list_make1(flag(reading, RELATA_WAS_LIVE_COLUMN(reading)));
}

/*
 * Return the conditions for the versions that are believed now, or at the
 * system time in force.  The added test that those in history were never live
 * is redundant, but lets history's key indexes go straight to them.
 */
static List *
known_now(const RelataReading *reading)
{
	Expr *believed = relata_compare_times(column(reading, RELATA_SYSTEM_TO), BTEqualStrategyNumber,
										  relata_time_constant(DT_NOEND));
	Expr *ended = make_notclause(flag(reading, RELATA_WAS_LIVE_COLUMN(reading)));

	if (is_set(reading, RELATA_SYSTEM_AXIS))
		return spans(reading, RELATA_SYSTEM_FROM,
					 viewpoint_bound(reading, RELATA_BOUND_SYSTEM_FROM),
					 viewpoint_bound(reading, RELATA_BOUND_SYSTEM_TO));
	if (!reading->with_history)
		return reading->on_shards ? list_make1(believed) : NIL;
	return list_make2(believed,
					  make_orclause(
						  list_make2(flag(reading, RELATA_IS_LIVE_COLUMN(reading)), ended)));
}

/* A copy of a time, without the check that within_horizon() may have put around it. */
static Expr *
unchecked(const Expr *time)
{
	return copyObjectImpl(relata_is_kept_time((const Node *) time) ?
							  lthird(((const FuncExpr *) time)->args) :
							  time);
}

/* The period that begins with column "start" overlaps the one between a predicate's two times. */
static List *
overlaps(const RelataReading *reading, RelataColumn start, List *times)
{
	Expr *from = relata_reading_time(times, 0);
	Expr *to = relata_reading_time(times, 1);

	return list_make3(relata_compare_times(column(reading, start), BTLessStrategyNumber, to),
					  relata_compare_times(column(reading, start + 1),
										   BTGreaterStrategyNumber, from),
					  relata_compare_times(unchecked(from), BTLessStrategyNumber, unchecked(to)));
}

static List *
without_predicate(const RelataReading *reading)
{
	if (!any_is_set(reading) && reading->mode != RELATA_READ_KNOWN)
		return NIL;
	return list_concat(known_now(reading), valid_setting(reading));
}

/* Would evaluating this for each row be slow, or give different answers? */
static bool
calls_costly_function(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid >= FirstUnpinnedObjectId ||
								func_volatile(((FuncExpr *) node)->funcid) == PROVOLATILE_VOLATILE))
		return true;
	return expression_tree_walker(node, calls_costly_function, context);
}

static bool
depends_on_rows(Node *node, void *context)
{
	return node != NULL && (IsA(node, Var) || IsA(node, SubLink) ||
							expression_tree_walker(node, depends_on_rows, context));
}

static bool
uses_outer_column(Node *node, int *depth)
{
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return (int) ((Var *) node)->varlevelsup >= *depth;
	if (!IsA(node, Query))
		return expression_tree_walker(node, uses_outer_column, depth);
	++*depth;
	found = query_tree_walker((Query *) node, uses_outer_column, depth, 0);
	--*depth;
	return found;
}

/*
 * Does a time use a column from outside itself?  Unlike depends_on_rows(), this
 * is false for an uncorrelated subquery.
 */
static bool
varies_by_row(Node *time)
{
	return uses_outer_column(time, &(int){0});
}

/*
 * Return a copy of a predicate's nth time.  A costly one that is the same for
 * all rows is wrapped so that it is computed only once.
 */
Expr *
relata_reading_time(List *times, int n)
{
	Node *time = copyObject(list_nth(times, n));

	return calls_costly_function(time, NULL) && !depends_on_rows(time, NULL) ?
			   relata_evaluate_once((Expr *) time) :
			   (Expr *) time;
}

static Expr *
kept_time(const RelataReading *reading, RelataQuestion question, Expr *time)
{
	const Oid types[] = {REGCLASSOID, INT4OID, TIMESTAMPTZOID};
	List *arguments = list_make3(makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
										   ObjectIdGetDatum(reading->table.root), false, true),
								 relata_integer_constant(question), time);

	return relata_call(relata_extension_function("kept_time", lengthof(types), types), arguments);
}

/* Add the condition that checks a time, unless no time could fail it. */
static List *
add_check(List *checks, const RelataReading *reading, RelataQuestion question, Expr *time)
{
	if (!relata_question_may_fail(&reading->table, question))
		return checks;
	return lappend(checks, relata_is_not_null(kept_time(reading, question, time)));
}

/*
 * The conditions that refuse a time for which there is no true answer: see core/store/horizon.c.
 * They are tested even if no version is found: once, or for each row that gives a time (see
 * row_times.c).  Such a time is also replaced by one that checks itself wherever it is compared.
 */
static List *
within_horizon(const RelataReading *reading, List *times)
{
	static const struct
	{
		RelataPredicateKind kind;
		int argument;
		RelataQuestion question;
	} questions[] = {
		{RELATA_AS_OF_VALID, 0, RELATA_ASKS_VALID_TIME},
		{RELATA_VALID_BETWEEN, 0, RELATA_ASKS_VALID_TIME},
		{RELATA_AS_OF_BOTH, 0, RELATA_ASKS_VALID_TIME},
		{RELATA_AS_OF_BOTH, 1, RELATA_ASKS_SYSTEM_TIME},
		{RELATA_AS_OF_SYSTEM, 0, RELATA_ASKS_SYSTEM_TIME},
		{RELATA_SYSTEM_BETWEEN, 0, RELATA_ASKS_SINCE},
		{RELATA_SYSTEM_BETWEEN, 1, RELATA_ASKS_SETTLED},
		{RELATA_FOR_COORDINATOR, 0, RELATA_ASKS_VALID_TIME},
		{RELATA_FOR_COORDINATOR, 1, RELATA_ASKS_SETTLED},
		{RELATA_FOR_COORDINATOR, 1, RELATA_ASKS_SINCE},
	};
	List *checks = NIL;

	for (size_t i = 0; reading->predicate != NULL && i < lengthof(questions); i++)
	{
		RelataQuestion question = questions[i].question;
		int n = questions[i].argument;

		if (questions[i].kind != reading->predicate->kind)
			continue;

		/* Older history that was imported has valid times of its own. */
		if (questions[i].kind == RELATA_AS_OF_BOTH && question == RELATA_ASKS_VALID_TIME &&
			!relata_past_is_limited(&reading->table, RELATA_ASKS_SYSTEM_TIME))
			continue;
		checks = add_check(checks, reading, question, relata_reading_time(times, n));
		if (varies_by_row(list_nth(times, n)) &&
			relata_question_may_fail(&reading->table, question))
			lfirst(list_nth_cell(times, n)) = kept_time(reading, question, list_nth(times, n));
	}
	if (is_set(reading, RELATA_SYSTEM_AXIS))
		checks = add_check(checks, reading, RELATA_ASKS_SYSTEM_TIME,
						   viewpoint_bound(reading, RELATA_BOUND_SYSTEM_FROM));
	if (is_set(reading, RELATA_VALID_AXIS))
		checks = add_check(checks, reading, RELATA_ASKS_VALID_TIME,
						   period_time(reading, viewpoint_bound(reading, RELATA_BOUND_VALID_FROM)));
	return checks;
}

static List *
with_predicate(const RelataReading *reading, List *times)
{
	switch (reading->predicate->kind)
	{
		case RELATA_AS_OF_VALID:
			return list_concat(contains(reading, RELATA_VALID_FROM, relata_reading_time(times, 0)),
							   known_now(reading));
		case RELATA_AS_OF_BOTH:
			return list_concat(
				contains(reading, RELATA_VALID_FROM, relata_reading_time(times, 0)),
				contains(reading, RELATA_SYSTEM_FROM, relata_reading_time(times, 1)));
		case RELATA_AS_OF_SYSTEM:
			return list_concat(contains(reading, RELATA_SYSTEM_FROM, relata_reading_time(times, 0)),
							   valid_setting(reading));
		case RELATA_AS_OF_CURRENT:
			if (reading->on_shards)
				return contains(reading, RELATA_VALID_FROM, linitial(times));
			return contains(reading, RELATA_VALID_FROM,
							period_time(reading, relata_call(F_STATEMENT_TIMESTAMP, NIL)));
		case RELATA_ALL_VERSIONS:
		case RELATA_FOR_COORDINATOR:
			return list_make1(makeBoolConst(true, false));
		case RELATA_SYSTEM_BETWEEN:
			return list_concat(overlaps(reading, RELATA_SYSTEM_FROM, times),
							   valid_setting(reading));
		case RELATA_VALID_BETWEEN:
			return list_concat(overlaps(reading, RELATA_VALID_FROM, times), known_now(reading));
	}
	pg_unreachable();
}

/* The time that the shard is to check on an axis, or NULL. */
static Node *
time_on_axis(const RelataReading *reading, RelataAxis axis, List *times)
{
	RelataPredicateKind kind =
		reading->predicate != NULL ? reading->predicate->kind : RELATA_ALL_VERSIONS;

	if (kind == RELATA_AS_OF_BOTH || kind == RELATA_FOR_COORDINATOR)
		return axis == RELATA_VALID_AXIS ? linitial(times) : lsecond(times);
	if (times != NIL && relata_names_only_valid_time(kind) == (axis == RELATA_VALID_AXIS))
		return linitial(times);
	return NULL;
}

/*
 * Return the time on one axis to send to a shard, or -infinity if there is none
 * to send.  For a time that comes from a row, see check_on_shards().
 */
static Expr *
time_for_shard(const RelataReading *reading, RelataAxis axis, List *times)
{
	Node *time = time_on_axis(reading, axis, times);

	if (is_set(reading, axis))
		return viewpoint_bound(reading, axis == RELATA_SYSTEM_AXIS ? RELATA_BOUND_SYSTEM_FROM :
																	 RELATA_BOUND_VALID_FROM);
	if (time == NULL || (varies_by_row(time) && reading->predicate->kind != RELATA_FOR_COORDINATOR))
		return relata_time_constant(DT_NOBEGIN);
	return IsA(time, Const) ? copyObjectImpl(time) : relata_evaluate_once(copyObjectImpl(time));
}

/* The call that tells a shard which versions to compare. */
static Expr *
call_for_shard(const RelataReading *reading, List *times)
{
	const Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID, INT4OID};
	RelataShardRows wanted = rows_wanted(reading);
	List *arguments = list_make3(column(reading, RELATA_SYSTEM_FROM),
								 time_for_shard(reading, RELATA_VALID_AXIS, times),
								 time_for_shard(reading, RELATA_SYSTEM_AXIS, times));

	relata_require_shards_with_relata(reading->table.relid);
	if (wanted == RELATA_SHARD_ALL_VERSIONS)
		return relata_call(relata_extension_function("shard_versions", 3, types), arguments);
	return relata_call(relata_extension_function("shard_rows", 4, types),
					   lappend(arguments, relata_integer_constant(wanted)));
}

/* A subquery that finds no row, and has every shard check a time.  The time is consumed. */
static Expr *
ask_shards(const RelataReading *reading, RelataAxis axis, Expr *time)
{
	const Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID};
	Expr *start = (Expr *) makeVar(1, reading->table.attnums[RELATA_SYSTEM_FROM], TIMESTAMPTZOID,
								   -1, InvalidOid, 0);
	Expr *link = relata_evaluate_once(relata_time_constant(DT_NOEND));
	Query *query = castNode(Query, castNode(SubLink, link)->subselect);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *from = makeNode(RangeTblRef);
	List *arguments = list_make3(copyObject(start), relata_time_constant(DT_NOBEGIN),
								 relata_time_constant(DT_NOBEGIN));

	rte->rtekind = RTE_RELATION;
	rte->relid = reading->shards->relid;
	rte->relkind = reading->shards->relkind;
	rte->eref = copyObjectImpl(reading->shards->eref);
	rte->rellockmode = AccessShareLock;
	rte->inh = true;
	query->rtable = list_make1(rte);
	from->rtindex = 1;
	compat_needs_no_privileges(query, rte);
	compat_rte_privileges(query, rte)->checkAsUser = reading->shard_user;

	IncrementVarSublevelsUp((Node *) time, 1, 0);
	lfirst(list_nth_cell(arguments, axis == RELATA_VALID_AXIS ? 1 : 2)) =
		relata_evaluate_once(time);
	query->hasSubLinks = true;
	query->jointree =
		makeFromExpr(list_make1(from),
					 (Node *) make_andclause(
						 list_make2(relata_call(relata_extension_function("shard_versions",
																		  lengthof(types), types),
												arguments),
									relata_compare_times(start, BTGreaterStrategyNumber,
														 relata_time_constant(DT_NOEND)))));
	return link;
}

/*
 * The conditions that check a time from a row, or NIL.  The first is
 * kept_time(coalesce(CASE WHEN the time is new THEN ask the shards END, time)) IS NOT NULL,
 * where the outer call does nothing but mark it for row_times.c.  The second marks the join, by
 * repeating a comparison that must stay plain to be shipped.
 */
static List *
check_on_shards(const RelataReading *reading, RelataAxis axis, List *times)
{
	Node *time = time_on_axis(reading, axis, times);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *ask = makeNode(CaseExpr);
	CoalesceExpr *result = makeNode(CoalesceExpr);

	if (time == NULL || !varies_by_row(time) || reading->predicate->kind == RELATA_FOR_COORDINATOR)
		return NIL;
	when->expr = relata_is_not_null(kept_time(reading, RELATA_ASKS_IF_NEW, copyObjectImpl(time)));
	when->result = ask_shards(reading, axis, copyObjectImpl(time));
	ask->casetype = result->coalescetype = TIMESTAMPTZOID;
	ask->args = list_make1(when);
	ask->defresult = (Expr *) makeNullConst(TIMESTAMPTZOID, -1, InvalidOid);
	result->args = list_make2(ask, copyObjectImpl(time));
	when->location = ask->location = result->location = -1;
	return list_make2(relata_is_not_null(kept_time(reading, RELATA_ASKS_SINCE, (Expr *) result)),
					  relata_compare_times(column(reading, axis == RELATA_VALID_AXIS ?
															   RELATA_VALID_TO :
															   RELATA_SYSTEM_TO),
										   BTGreaterStrategyNumber,
										   kept_time(reading, RELATA_ASKS_SINCE,
													 copyObjectImpl(time))));
}

/* The times become parameters, which postgres_fdw ships whatever they are made from. */
static List *
on_shards(const RelataReading *reading, List *times)
{
	List *parameters = list_copy(times);
	List *conditions;
	ListCell *cell;

	if (reading->predicate == NULL && !any_is_set(reading) && reading->mode == RELATA_READ_ALL)
		return NIL;
	if (reading->predicate == NULL)
		return lappend(without_predicate(reading), call_for_shard(reading, NIL));
	if (reading->predicate->kind == RELATA_AS_OF_CURRENT)
		return list_concat(with_predicate(reading, list_make1(relata_evaluate_once(
													   relata_call(F_STATEMENT_TIMESTAMP, NIL)))),
						   known_now(reading));
	foreach(cell, parameters)
		if (!IsA(lfirst(cell), Const) && !depends_on_rows(lfirst(cell), NULL))
			lfirst(cell) = relata_evaluate_once(copyObject(lfirst(cell)));
	if (reading->written)
		return with_predicate(reading, parameters);
	conditions = lappend(with_predicate(reading, parameters), call_for_shard(reading, times));
	for (int axis = 0; axis < 2; axis++)
		conditions = list_concat(conditions, check_on_shards(reading, axis, times));
	return conditions;
}

/* How many of a predicate's times, from the first on, are valid times. */
static int
valid_times_of(const RelataPredicate *predicate)
{
	if (predicate == NULL)
		return 0;
	if (predicate->kind == RELATA_VALID_BETWEEN)
		return 2;
	return predicate->kind == RELATA_AS_OF_VALID || predicate->kind == RELATA_AS_OF_BOTH ||
		   predicate->kind == RELATA_FOR_COORDINATOR;
}

static List *
in_period_time(const RelataReading *reading, List *times)
{
	List *converted = list_copy(times);

	for (int i = 0; i < valid_times_of(reading->predicate); i++)
		lfirst(list_nth_cell(converted, i)) =
			relata_period_time_expression(&reading->table.period, list_nth(times, i), false);
	return converted;
}

/* The user's columns of which the conditions tell, numbered as for a check of privileges. */
Bitmapset *
relata_reading_compared_columns(const RelataReading *reading)
{
	const RelataPredicate *predicate = reading->predicate;

	if (relata_has_period(&reading->table) &&
		(valid_times_of(predicate) > 0 || is_set(reading, RELATA_VALID_AXIS) ||
		 (predicate != NULL && predicate->kind == RELATA_AS_OF_CURRENT)))
		return relata_table_period_columns(&reading->table);
	return NULL;
}

/*
 * The condition that picks the versions, or NULL if all are wanted.  "times" are
 * the predicate's, as seen from the table's query level.
 */
Node *
relata_reading_condition(const RelataReading *reading, List *times)
{
	List *checked = in_period_time(reading, times);
	List *checks = reading->on_shards ? NIL : within_horizon(reading, checked);
	List *conditions;

	if (reading->on_shards)
		conditions = on_shards(reading, times);
	else
	{
		conditions = reading->predicate != NULL ? with_predicate(reading, checked) :
												  without_predicate(reading);
		conditions = list_concat(list_concat(conditions, without_deleted(reading)), checks);
	}
	return conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
}

/* Does it show each row at just one time, on either axis? */
bool
relata_reading_is_at_one_time(const RelataReading *reading)
{
	if (reading->predicate != NULL)
		return reading->predicate->kind != RELATA_SYSTEM_BETWEEN &&
			   reading->predicate->kind != RELATA_VALID_BETWEEN &&
			   reading->predicate->kind != RELATA_ALL_VERSIONS;
	return any_is_set(reading) || reading->mode != RELATA_READ_ALL;
}
