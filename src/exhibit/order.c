/*-------------------------------------------------------------------------
 * order.c
 *		Make a query's result independent of the order in which rows are read.
 *
 * What depends on an order that the query does not give is refused.  Where it
 * gives one that may have ties, sort keys are added until rows that still tie are
 * interchangeable, which picks one of the results that the query allowed anyway.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exhibit/order.h"

#define WHOLE_PARTITION (FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING)

typedef enum Sensitivity
{
	ANY_ORDER,
	ROUNDS_BY_ORDER, /* only in its last digits */
	NEEDS_ORDER
} Sensitivity;

void
relata_exhibit_refuse(const char *what, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot seal a query that %s", what),
			 errdetail("It might give another result when it is replayed."),
			 errhint("%s", hint)));
}

static SortGroupClause *
ascending(Oid type)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	get_sort_group_operators(type, false, false, false, &clause->sortop, &clause->eqop, NULL, &clause->hashable);
	return OidIsValid(clause->sortop) ? clause : NULL;
}

static Expr *
as_text(Expr *value)
{
	CoerceViaIO *cast = makeNode(CoerceViaIO);

	cast->arg = value;
	cast->resulttype = TEXTOID;
	cast->resultcollid = C_COLLATION_OID;
	cast->coerceformat = COERCE_EXPLICIT_CAST;
	cast->location = -1;
	return (Expr *) cast;
}

/* Sort by this too.  A value with no order of its own is sorted as text. */
static void
add_key(List **order, List **targets, Expr *key)
{
	SortGroupClause *clause;
	TargetEntry *entry = NULL;
	ListCell *cell;

	if (IsA(key, Const))
		return;
	if (ascending(exprType((Node *) key)) == NULL)
		key = as_text(key);
	foreach(cell, *targets)
		if (entry == NULL && equal(lfirst_node(TargetEntry, cell)->expr, key))
			entry = lfirst(cell);
	if (entry == NULL)
	{
		entry = makeTargetEntry(copyObject(key), (AttrNumber) (list_length(*targets) + 1), NULL, true);
		*targets = lappend(*targets, entry);
	}
	if (targetIsInSortList(entry, InvalidOid, *order))
		return;
	clause = ascending(exprType((Node *) key));
	clause->tleSortGroupRef = assignSortGroupRef(entry, *targets);
	*order = lappend(*order, clause);
}

static void
add_outputs(List **order, List **targets)
{
	ListCell *cell;

	foreach(cell, get_tlist_exprs(*targets, false))
		add_key(order, targets, lfirst(cell));
}

/* "as_array" says that the rows become the elements of an array. */
bool
relata_order_query(Query *query, bool as_array)
{
	bool with_ties = query->limitOption == LIMIT_OPTION_WITH_TIES;
	bool no_count = query->limitCount == NULL || (IsA(query->limitCount, Const) && ((Const *) query->limitCount)->constisnull);
	bool limited = query->limitOffset != NULL || (!no_count && !with_ties);
	int columns = list_length(query->targetList);
	int keys = list_length(query->sortClause);

	if (!limited && !as_array && !query->hasDistinctOn)
		return false;
	if (query->hasDistinctOn && keys <= list_length(query->distinctClause))
		relata_exhibit_refuse("has DISTINCT ON with no order among the rows of a group",
							  "Continue ORDER BY with the columns that choose the row.");
	if (keys == 0)
		relata_exhibit_refuse(limited ? "has LIMIT or OFFSET with no ORDER BY" : "has ARRAY(SELECT ...) with no ORDER BY",
							  "Add an ORDER BY clause.");
	if (with_ties)
		relata_exhibit_refuse("depends on the order of the rows that WITH TIES keeps", "Use LIMIT instead.");
	add_outputs(&query->sortClause, &query->targetList);
	if (query->setOperations != NULL && list_length(query->targetList) > columns)
		relata_exhibit_refuse("depends on the order of a UNION whose columns cannot be sorted",
							  "Cast those columns to text.");
	return list_length(query->sortClause) > keys;
}

static Sensitivity
sensitivity(Oid aggregate)
{
	static const char *const commutative[] = {"count", "min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or",
											  "bit_xor", "regr_count", "range_agg", "range_intersect_agg"};
	static const char *const arithmetic[] = {"sum", "avg", "stddev", "var", "corr", "covar_", "regr_"};
	const char *name = get_func_name(aggregate);
	Oid result = get_func_rettype(aggregate);

	if (aggregate >= FirstNormalObjectId)
		return NEEDS_ORDER;
	for (size_t i = 0; i < lengthof(commutative); i++)
		if (strcmp(name, commutative[i]) == 0)
			return ANY_ORDER;
	for (size_t i = 0; i < lengthof(arithmetic); i++)
		if (strncmp(name, arithmetic[i], strlen(arithmetic[i])) == 0)
			return result == FLOAT4OID || result == FLOAT8OID ? ROUNDS_BY_ORDER : ANY_ORDER;
	return NEEDS_ORDER;
}

bool
relata_order_aggregate(Aggref *aggregate)
{
	Sensitivity needs = sensitivity(aggregate->aggfnoid);
	int keys = list_length(aggregate->aggorder);

	/* Both of these sort by every argument. */
	if (needs == ANY_ORDER || AGGKIND_IS_ORDERED_SET(aggregate->aggkind) || aggregate->aggdistinct != NIL)
		return false;
	if (needs == NEEDS_ORDER && keys == 0)
		relata_exhibit_refuse(psprintf("calls %s() with no ORDER BY", get_func_name(aggregate->aggfnoid)),
							  "Put an ORDER BY clause after the aggregate's arguments.");
	add_outputs(&aggregate->aggorder, &aggregate->args);
	return list_length(aggregate->aggorder) > keys;
}

/* Would the call mean something else if rows that tie were no longer peers? */
static bool
depends_on_peers(const WindowFunc *call, int frame)
{
	const char *name = call->winfnoid < FirstNormalObjectId ? get_func_name(call->winfnoid) : "";

	if (frame & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES))
		return true;
	if ((frame & FRAMEOPTION_ROWS) || (frame & WHOLE_PARTITION) == WHOLE_PARTITION)
		return false;
	if (frame & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET))
		return true;
	if (strcmp(name, "first_value") == 0)
		return !(frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING);
	return strcmp(name, "row_number") != 0 && strcmp(name, "ntile") != 0 && strcmp(name, "lag") != 0 && strcmp(name, "lead") != 0;
}

/* What tells apart the rows that enter the query's windows. */
static List *
window_inputs(Query *query)
{
	if (query->hasAggs || query->groupClause != NIL)
		return get_sortgrouplist_exprs(query->groupClause, query->targetList);
	return pull_vars_of_level((Node *) query->targetList, 0);
}

static bool
is_rank(Oid function)
{
	return function == F_RANK_ || function == F_DENSE_RANK_ || function == F_PERCENT_RANK_ || function == F_CUME_DIST_;
}

/* The call gets a window of its own, since others that share it may count peers. */
bool
relata_order_window(Query *query, WindowFunc *call)
{
	WindowClause *window = copyObject(list_nth_node(WindowClause, query->windowClause, (int) call->winref - 1));
	Sensitivity needs = call->winagg ? sensitivity(call->winfnoid) : NEEDS_ORDER;
	bool by_rows = (window->frameOptions & FRAMEOPTION_ROWS) && (window->frameOptions & WHOLE_PARTITION) != WHOLE_PARTITION;
	const char *name = get_func_name(call->winfnoid);
	ListCell *cell;

	if (is_rank(call->winfnoid) || (needs == ANY_ORDER && !by_rows))
		return false;
	if (window->orderClause == NIL && (needs == NEEDS_ORDER || by_rows))
		relata_exhibit_refuse(psprintf("calls %s() over a window with no ORDER BY", name), "Add ORDER BY to the window.");
	if (window->orderClause == NIL && !(window->frameOptions & (FRAMEOPTION_EXCLUSION | FRAMEOPTION_GROUPS)))
		window->frameOptions = FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS | FRAMEOPTION_BETWEEN | WHOLE_PARTITION;
	if (depends_on_peers(call, window->frameOptions) || query->groupingSets != NIL)
		relata_exhibit_refuse(psprintf("calls %s() over a window in which the order of ties matters", name),
							  "Give the window a ROWS frame, and do any GROUPING SETS in a subquery.");
	foreach(cell, window_inputs(query))
	{
		Var *var = IsA(lfirst(cell), Var) ? copyObject(lfirst(cell)) : NULL;

		/* One that a subquery uses is written as that sees it. */
		if (var != NULL && !query->hasAggs && query->groupClause == NIL)
			var->varlevelsup = 0;
		add_key(&window->orderClause, &query->targetList, var != NULL ? (Expr *) var : lfirst(cell));
	}
	window->name = window->refname = NULL;
	window->copiedOrder = false;
	window->winref = call->winref = list_length(query->windowClause) + 1;
	query->windowClause = lappend(query->windowClause, window);
	return true;
}
