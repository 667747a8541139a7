/*-------------------------------------------------------------------------
 * reading.c
 *		How one mention of a relata table is read, and the conditions for that.
 *
 * Every way of reading comes down to plain comparisons of the four timestamps,
 * which the planner can push down, estimate and give to indexes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/viewpoint.h"
#include "compat.h"
#include "query/expression.h"
#include "query/reading.h"
#include "store/horizon.h"

static bool
is_set(const RelataReading *reading, RelataAxis axis)
{
	return reading->follows_settings && relata_viewpoint_is_set(axis);
}

bool
relata_reading_needs_history(const RelataReading *reading)
{
	if (reading->predicate != NULL)
		return reading->predicate->kind != RELATA_AS_OF_CURRENT;
	return !reading->current || is_set(reading, RELATA_SYSTEM_AXIS) || is_set(reading, RELATA_VALID_AXIS);
}

/* Could it show a version that is no longer believed? */
bool
relata_reading_needs_closed(const RelataReading *reading)
{
	return reading->with_history &&
		   (reading->predicate == NULL || reading->predicate->kind != RELATA_AS_OF_VALID || is_set(reading, RELATA_SYSTEM_AXIS));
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
	return make_column(reading, reading->table.attnums[which], TIMESTAMPTZOID);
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
	return list_make2(relata_compare_times(column(reading, from), BTLessEqualStrategyNumber, starts_by),
					  relata_compare_times(column(reading, from + 1), BTGreaterStrategyNumber, copyObject(outlasts)));
}

static List *
contains(const RelataReading *reading, RelataColumn from, Expr *time)
{
	return spans(reading, from, time, time);
}

static Expr *
viewpoint_bound(RelataBound bound, bool current)
{
	const Oid types[] = {INT4OID, BOOLOID};
	List *arguments = list_make2(makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(bound), false, true),
								 makeBoolConst(current, false));

	return relata_evaluate_once(relata_call(relata_extension_function("viewpoint_bound", 2, types), arguments));
}

static List *
system_setting(const RelataReading *reading, bool current)
{
	return spans(reading, RELATA_SYSTEM_FROM, viewpoint_bound(RELATA_BOUND_SYSTEM_FROM, current),
				 viewpoint_bound(RELATA_BOUND_SYSTEM_TO, current));
}

static List *
valid_setting(const RelataReading *reading)
{
	if (!is_set(reading, RELATA_VALID_AXIS))
		return NIL;
	return spans(reading, RELATA_VALID_FROM, viewpoint_bound(RELATA_BOUND_VALID_FROM, false),
				 viewpoint_bound(RELATA_BOUND_VALID_TO, false));
}

/* The flag is true, or else the viewpoint shows more than live rows. */
static List *
unless_all_shown(const RelataReading *reading, AttrNumber attnum)
{
	const Oid type = BOOLOID;
	Expr *shows_all = relata_call(relata_extension_function("viewpoint_shows_all", 1, &type),
								  list_make1(makeBoolConst(reading->current, false)));

	return list_make1(make_orclause(list_make2(flag(reading, attnum), relata_evaluate_once(shows_all))));
}

/* Saying that history's share was never live lets its key indexes go straight there. */
static List *
known_now(const RelataReading *reading)
{
	Expr *believed = relata_compare_times(column(reading, RELATA_SYSTEM_TO), BTEqualStrategyNumber, relata_time_constant(DT_NOEND));
	Expr *ended = make_notclause(flag(reading, RELATA_WAS_LIVE_COLUMN(reading)));

	if (is_set(reading, RELATA_SYSTEM_AXIS))
		return system_setting(reading, true);
	if (!reading->with_history)
		return reading->on_shards ? list_make1(believed) : NIL;
	return list_make2(believed, make_orclause(list_make2(flag(reading, RELATA_IS_LIVE_COLUMN(reading)), ended)));
}

static List *
known_between(const RelataReading *reading, Expr *from, Expr *to)
{
	return list_make3(relata_compare_times(column(reading, RELATA_SYSTEM_FROM), BTLessStrategyNumber, to),
					  relata_compare_times(column(reading, RELATA_SYSTEM_TO), BTGreaterStrategyNumber, from),
					  relata_compare_times(copyObject(from), BTLessStrategyNumber, copyObject(to)));
}

static List *
without_predicate(const RelataReading *reading)
{
	if (is_set(reading, RELATA_SYSTEM_AXIS) || is_set(reading, RELATA_VALID_AXIS))
		return list_concat(list_concat(system_setting(reading, reading->current), valid_setting(reading)),
						   unless_all_shown(reading, RELATA_WAS_LIVE_COLUMN(reading)));
	if (reading->with_history && reading->may_run_in_policy)
		return unless_all_shown(reading, RELATA_IS_LIVE_COLUMN(reading));
	return NIL;
}

/* Would evaluating this for each row be slow, or give different answers? */
static bool
calls_costly_function(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid >= FirstNormalObjectId ||
								func_volatile(((FuncExpr *) node)->funcid) == PROVOLATILE_VOLATILE))
		return true;
	return expression_tree_walker(node, calls_costly_function, context);
}

static bool
depends_on_rows(Node *node, void *context)
{
	return node != NULL && (IsA(node, Var) || IsA(node, SubLink) || expression_tree_walker(node, depends_on_rows, context));
}

static Expr *
nth_time(List *times, int n)
{
	Node *time = copyObject(list_nth(times, n));

	return calls_costly_function(time, NULL) && !depends_on_rows(time, NULL) ? relata_evaluate_once((Expr *) time) : (Expr *) time;
}

static Expr *
kept_time(const RelataReading *reading, RelataQuestion question, Expr *time)
{
	const Oid types[] = {REGCLASSOID, INT4OID, TIMESTAMPTZOID};
	List *arguments = list_make3(makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(reading->table.root), false, true),
								 makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(question), false, true), time);

	return relata_call(relata_extension_function("kept_time", lengthof(types), types), arguments);
}

/*
 * The conditions that refuse a time from before what retention has kept.  They are
 * tested once, even if no row is found; a time that comes from a row is replaced
 * by one that checks itself.
 */
static List *
within_horizon(const RelataReading *reading, List *times)
{
	static const int questions[][2] = {
		[RELATA_AS_OF_VALID] = {RELATA_ASKS_VALID_TIME, -1},
		[RELATA_AS_OF_BOTH] = {RELATA_ASKS_VALID_TIME, RELATA_ASKS_SYSTEM_TIME},
		[RELATA_AS_OF_SYSTEM] = {RELATA_ASKS_SYSTEM_TIME, -1},
		[RELATA_AS_OF_CURRENT] = {-1, -1},
		[RELATA_SYSTEM_BETWEEN] = {RELATA_ASKS_SINCE, -1},
		[RELATA_ALL_VERSIONS] = {-1, -1},
		[RELATA_FOR_COORDINATOR] = {RELATA_ASKS_VALID_TIME, RELATA_ASKS_SINCE},
	};
	RelataPredicateKind kind = reading->predicate != NULL ? reading->predicate->kind : RELATA_AS_OF_CURRENT;
	List *checks = NIL;
	ListCell *cell;

	for (int i = 0; i < 2 && questions[kind][i] >= 0; i++)
	{
		if (depends_on_rows(list_nth(times, i), NULL))
			lfirst(list_nth_cell(times, i)) = kept_time(reading, questions[kind][i], list_nth(times, i));
		else
			checks = lappend(checks, kept_time(reading, questions[kind][i], nth_time(times, i)));
	}
	if (is_set(reading, RELATA_SYSTEM_AXIS) && (reading->predicate == NULL || kind == RELATA_AS_OF_VALID))
		checks = lappend(checks, kept_time(reading, RELATA_ASKS_SYSTEM_TIME, viewpoint_bound(RELATA_BOUND_SYSTEM_FROM, false)));
	if (is_set(reading, RELATA_VALID_AXIS) && (reading->predicate == NULL || kind == RELATA_AS_OF_SYSTEM || kind == RELATA_SYSTEM_BETWEEN))
		checks = lappend(checks, kept_time(reading, RELATA_ASKS_VALID_TIME, viewpoint_bound(RELATA_BOUND_VALID_FROM, false)));
	foreach(cell, checks)
		lfirst(cell) = relata_is_not_null(lfirst(cell));
	return checks;
}

static List *
with_predicate(const RelataReading *reading, List *times)
{
	switch (reading->predicate->kind)
	{
		case RELATA_AS_OF_VALID:
			return list_concat(contains(reading, RELATA_VALID_FROM, nth_time(times, 0)), known_now(reading));
		case RELATA_AS_OF_BOTH:
			return list_concat(contains(reading, RELATA_VALID_FROM, nth_time(times, 0)),
							   contains(reading, RELATA_SYSTEM_FROM, nth_time(times, 1)));
		case RELATA_AS_OF_SYSTEM:
			return list_concat(contains(reading, RELATA_SYSTEM_FROM, nth_time(times, 0)), valid_setting(reading));
		case RELATA_AS_OF_CURRENT:
			return contains(reading, RELATA_VALID_FROM, reading->on_shards ? linitial(times) : relata_call(F_STATEMENT_TIMESTAMP, NIL));
		case RELATA_ALL_VERSIONS:
		case RELATA_FOR_COORDINATOR:
			return list_make1(makeBoolConst(true, false));
		case RELATA_SYSTEM_BETWEEN:
			return list_concat(known_between(reading, nth_time(times, 0), nth_time(times, 1)), valid_setting(reading));
	}
	pg_unreachable();
}

/* A time that comes from a row cannot be told to the shard. */
static Expr *
time_for_shard(List *times, int n)
{
	return n < 0 || depends_on_rows(list_nth(times, n), NULL) ? relata_time_constant(DT_NOBEGIN) : copyObject(list_nth(times, n));
}

/* The times become parameters, which postgres_fdw ships whatever they are made from. */
static List *
on_shards(const RelataReading *reading, List *times)
{
	const Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID};
	RelataPredicateKind kind = reading->predicate->kind;
	int valid = kind == RELATA_AS_OF_VALID || kind == RELATA_AS_OF_BOTH ? 0 : -1;
	int system = kind == RELATA_AS_OF_VALID || kind == RELATA_ALL_VERSIONS ? -1 : valid + 1;
	List *arguments;
	ListCell *cell;

	times = kind == RELATA_AS_OF_CURRENT ? list_make1(relata_call(F_STATEMENT_TIMESTAMP, NIL)) : list_copy(times);
	arguments = list_make3(column(reading, RELATA_SYSTEM_FROM), time_for_shard(times, valid), time_for_shard(times, kind == RELATA_AS_OF_CURRENT ? -1 : system));
	foreach(cell, times)
		if (!IsA(lfirst(cell), Const) && !depends_on_rows(lfirst(cell), NULL))
			lfirst(cell) = relata_evaluate_once(copyObject(lfirst(cell)));
	for_each_from(cell, arguments, 1)
		if (!IsA(lfirst(cell), Const))
			lfirst(cell) = relata_evaluate_once(lfirst(cell));
	if (kind == RELATA_AS_OF_CURRENT)
		return list_concat(with_predicate(reading, times), list_make1(relata_compare_times(column(reading, RELATA_SYSTEM_TO), BTEqualStrategyNumber, relata_time_constant(DT_NOEND))));
	if (reading->written)
		return with_predicate(reading, times);
	return lappend(with_predicate(reading, times), relata_call(relata_extension_function("shard_versions", lengthof(types), types), arguments));
}

/*
 * The condition that picks the versions, or NULL if all are wanted.  "times" are
 * the predicate's, as seen from the table's query level.
 */
Node *
relata_reading_condition(const RelataReading *reading, List *times)
{
	List *checked = list_copy(times);
	List *checks = reading->table.has_horizon ? within_horizon(reading, checked) : NIL;
	List *conditions;

	if (reading->on_shards)
		conditions = on_shards(reading, times);
	else
		conditions = list_concat(reading->predicate != NULL ? with_predicate(reading, checked) : without_predicate(reading), checks);

	return conditions != NIL ? (Node *) make_ands_explicit(conditions) : NULL;
}

/* Does it show each row at just one time, on either axis? */
bool
relata_reading_is_at_one_time(const RelataReading *reading)
{
	if (reading->predicate != NULL)
		return reading->predicate->kind != RELATA_SYSTEM_BETWEEN &&
			   reading->predicate->kind != RELATA_ALL_VERSIONS;
	return is_set(reading, RELATA_SYSTEM_AXIS) || is_set(reading, RELATA_VALID_AXIS);
}
