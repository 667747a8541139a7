/*-------------------------------------------------------------------------
 * order.c
 *		Make a query's result independent of the order in which rows are read.
 *
 * What depends on an order that the query does not give is refused.  Where it
 * gives one that may have ties, sort keys are added until rows that still tie are
 * equal, which picks one of the results that the query allowed anyway.
 *
 * That is all for a link of format 1.  For later ones "breaks_ties" is true: ties.c
 * will order the rows that are equal, and can do so where this file cannot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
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
#include "utils/syscache.h"

#include "compat.h"
#include "feature/exhibit/order.h"
#include "feature/exhibit/spelling.h"

#define WHOLE_PARTITION \
	(FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING)

/* Raise the error "cannot seal a query that <what>", for one that might not replay. */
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

	get_sort_group_operators(type, false, false, false, &clause->sortop, &clause->eqop, NULL,
							 &clause->hashable);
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

	if (IsA(key, Const))
		return;
	if (ascending(exprType((Node *) key)) == NULL)
		key = as_text(key);
	foreach_ptr(TargetEntry, target, *targets)
		if (entry == NULL && equal(target->expr, key))
			entry = target;
	if (entry == NULL)
	{
		entry = makeTargetEntry(copyObject(key), (AttrNumber) (list_length(*targets) + 1), NULL,
								true);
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
	foreach_ptr(Expr, expr, get_tlist_exprs(*targets, false))
		add_key(order, targets, expr);
}

/*
 * Make a query's LIMIT, OFFSET or DISTINCT ON independent of the order of its
 * input, or refuse it.  "as_array" says that its rows become the elements of an
 * array, so that their order matters too.  Returns whether a sort key was
 * added.
 */
bool
relata_order_query(Query *query, bool as_array, bool breaks_ties)
{
	bool with_ties = query->limitOption == LIMIT_OPTION_WITH_TIES;
	bool no_count = query->limitCount == NULL ||
					(IsA(query->limitCount, Const) && ((Const *) query->limitCount)->constisnull);
	bool limited = query->limitOffset != NULL || (!no_count && !with_ties);
	int columns = list_length(query->targetList);
	int keys = list_length(query->sortClause);

	if (breaks_ties && with_ties &&
		relata_with_spellings(get_sortgrouplist_exprs(query->distinctClause,
													  query->targetList)) != NIL)
		relata_exhibit_refuse("has both DISTINCT and WITH TIES", "Do the DISTINCT in a subquery.");
	if (!limited && !as_array && !query->hasDistinctOn)
		return false;
	if (query->hasDistinctOn && keys <= list_length(query->distinctClause))
		relata_exhibit_refuse("has DISTINCT ON with no order among the rows of a group",
							  "Continue ORDER BY with the columns that choose the row.");
	if (keys == 0)
		relata_exhibit_refuse(limited ? "has LIMIT or OFFSET with no ORDER BY" :
										"has ARRAY(SELECT ...) with no ORDER BY",
							  "Add an ORDER BY clause.");
	if (with_ties)
		relata_exhibit_refuse("depends on the order of the rows that WITH TIES keeps",
							  "Use LIMIT instead.");
	if (breaks_ties && query->setOperations != NULL)
		return false;
	add_outputs(&query->sortClause, &query->targetList);
	if (query->setOperations != NULL && list_length(query->targetList) > columns)
		relata_exhibit_refuse("depends on the order of a UNION whose columns cannot be sorted",
							  "Cast those columns to text.");
	return list_length(query->sortClause) > keys;
}

/* Does it give the value that an operator sorts first, as min() and max() do? */
static bool
is_extreme(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	bool has_operator;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	has_operator = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);
	ReleaseSysCache(tuple);
	return has_operator;
}

/* How an aggregate's result depends on the order of its rows. */
RelataSensitivity
relata_sensitivity(Oid aggregate)
{
	static const char *const commutative[] = {"count", "bool_and", "bool_or", "every", "bit_and",
											  "bit_or", "bit_xor", "regr_count"};
	static const char *const arithmetic[] = {"sum", "avg", "stddev", "var",
											 "corr", "covar_", "regr_"};
	const char *name = get_func_name(aggregate);
	Oid result = get_func_rettype(aggregate);

	if (is_extreme(aggregate))
		return RELATA_PICKS_BY_ORDER;
	if (aggregate >= FirstUnpinnedObjectId)
		return RELATA_NEEDS_ORDER;
	if (strcmp(name, "range_agg") == 0 || strcmp(name, "range_intersect_agg") == 0)
		return RELATA_PICKS_BY_ORDER;
	for (size_t i = 0; i < lengthof(commutative); i++)
		if (strcmp(name, commutative[i]) == 0)
			return RELATA_ANY_ORDER;
	for (size_t i = 0; i < lengthof(arithmetic); i++)
		if (strncmp(name, arithmetic[i], strlen(arithmetic[i])) == 0)
			return result == FLOAT4OID || result == FLOAT8OID ?
					   RELATA_ROUNDS_BY_ORDER :
					   RELATA_ANY_ORDER;
	return RELATA_NEEDS_ORDER;
}

/* Keys of this file cannot help a pick among equal values.  Format 1 knows only built-in ones. */
static RelataSensitivity
without_picks(RelataSensitivity needs, Oid aggregate, bool breaks_ties)
{
	if (needs != RELATA_PICKS_BY_ORDER)
		return needs;
	return breaks_ties || aggregate < FirstUnpinnedObjectId ? RELATA_ANY_ORDER : RELATA_NEEDS_ORDER;
}

/*
 * Make an aggregate call independent of the order of its input, by adding its
 * arguments to its ORDER BY.  Refuses one that needs an order and has none.
 * Returns whether a sort key was added.
 */
bool
relata_order_aggregate(Aggref *aggregate, bool breaks_ties)
{
	Oid function = aggregate->aggfnoid;
	RelataSensitivity needs = without_picks(relata_sensitivity(function), function, breaks_ties);
	int keys = list_length(aggregate->aggorder);

	/* Both of these sort by every argument. */
	if (needs == RELATA_ANY_ORDER || AGGKIND_IS_ORDERED_SET(aggregate->aggkind) ||
		aggregate->aggdistinct != NIL)
		return false;
	if (needs == RELATA_NEEDS_ORDER && keys == 0)
		relata_exhibit_refuse(psprintf("calls %s() with no ORDER BY", get_func_name(function)),
							  "Put an ORDER BY clause after the aggregate's arguments.");
	add_outputs(&aggregate->aggorder, &aggregate->args);
	return list_length(aggregate->aggorder) > keys;
}

/* Would the call mean something else if rows that tie were no longer peers? */
static bool
depends_on_peers(const WindowFunc *call, int frame)
{
	const char *name = call->winfnoid < FirstUnpinnedObjectId ? get_func_name(call->winfnoid) : "";

	if (frame & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES))
		return true;
	if ((frame & FRAMEOPTION_ROWS) || (frame & WHOLE_PARTITION) == WHOLE_PARTITION)
		return false;
	if (frame & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET))
		return true;
	if (strcmp(name, "first_value") == 0)
		return !(frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING);
	return strcmp(name, "row_number") != 0 && strcmp(name, "ntile") != 0 &&
		   strcmp(name, "lag") != 0 && strcmp(name, "lead") != 0;
}

/* What tells apart the rows that enter the query's windows. */
List *
relata_window_inputs(Query *query)
{
	List *inputs;

	if (query->hasAggs || query->groupClause != NIL)
		return get_sortgrouplist_exprs(query->groupClause, query->targetList);
	inputs = copyObject(pull_vars_of_level((Node *) query->targetList, 0));

	/* One that a subquery uses is written as that sees it. */
	foreach_node(Var, input, inputs)
		input->varlevelsup = 0;
	return inputs;
}

static bool
collect_window_calls(Node *node, List **calls)
{
	if (node != NULL && IsA(node, WindowFunc))
		*calls = lappend(*calls, node);
	return node != NULL && expression_tree_walker(node, collect_window_calls, calls);
}

/* The WindowFuncs of one query level. */
List *
relata_window_calls(Query *query)
{
	List *calls = NIL;

	collect_window_calls((Node *) query->targetList, &calls);
	return calls;
}

/* The window that one of the query's calls runs over. */
WindowClause *
relata_window_of(const Query *query, const WindowFunc *call)
{
	return list_nth_node(WindowClause, query->windowClause, (int) call->winref - 1);
}

/* Give the call a copy of its window to change, since others that share it may count peers. */
WindowClause *
relata_window_make_own(Query *query, WindowFunc *call)
{
	WindowClause *window = copyObject(relata_window_of(query, call));

	window->name = window->refname = NULL;
	window->copiedOrder = false;
	window->winref = call->winref = list_length(query->windowClause) + 1;
	query->windowClause = lappend(query->windowClause, window);
	return window;
}

/* A RANGE frame with an offset measures that on its one sort key, and allows no other. */
bool
relata_window_takes_one_key(const WindowClause *window)
{
	return (window->frameOptions & FRAMEOPTION_RANGE) &&
		   (window->frameOptions & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET));
}

static bool
is_rank(Oid function)
{
	return function == F_RANK_ || function == F_DENSE_RANK_ || function == F_PERCENT_RANK_ ||
		   function == F_CUME_DIST_;
}

/* How the call's result depends on the order of rows that are peers in its window. */
RelataSensitivity
relata_window_sensitivity(const WindowFunc *call, const WindowClause *window)
{
	int frame = window->frameOptions;

	if (is_rank(call->winfnoid))
		return RELATA_ANY_ORDER;
	if (!call->winagg ||
		((frame & FRAMEOPTION_ROWS) && (frame & WHOLE_PARTITION) != WHOLE_PARTITION))
		return RELATA_NEEDS_ORDER;
	return relata_sensitivity(call->winfnoid);
}

static void
refuse_ties(const WindowFunc *call)
{
	relata_exhibit_refuse(psprintf("calls %s() over a window in which the order of ties matters",
								   get_func_name(call->winfnoid)),
						  "Give the window a ROWS frame, and do any GROUPING SETS in a subquery.");
}

/*
 * Make a window function call independent of the order of its input.  The call
 * gets a window of its own, whose ORDER BY is extended with the window's
 * inputs; it is refused if that could change its meaning.  Returns whether the
 * window was extended.
 */
bool
relata_order_window(Query *query, WindowFunc *call, bool breaks_ties)
{
	WindowClause *window = relata_window_of(query, call);
	RelataSensitivity needs = relata_window_sensitivity(call, window);
	bool takes_tie_key = breaks_ties && !relata_window_takes_one_key(window);

	if (needs == RELATA_PICKS_BY_ORDER && breaks_ties && !takes_tie_key &&
		relata_with_spellings(call->args) != NIL &&
		relata_plainly_spelt(linitial(call->args)) == linitial(call->args))
		refuse_ties(call);
	needs = without_picks(needs, call->winfnoid, breaks_ties);
	if (needs == RELATA_ANY_ORDER)
		return false;
	if (window->orderClause == NIL && needs == RELATA_NEEDS_ORDER)
		relata_exhibit_refuse(psprintf("calls %s() over a window with no ORDER BY",
									   get_func_name(call->winfnoid)),
							  "Add ORDER BY to the window.");
	window = relata_window_make_own(query, call);
	if (window->orderClause == NIL &&
		!(window->frameOptions & (FRAMEOPTION_EXCLUSION | FRAMEOPTION_GROUPS)))
		window->frameOptions = FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS | FRAMEOPTION_BETWEEN |
							   WHOLE_PARTITION;
	if (query->groupingSets != NIL ||
		(depends_on_peers(call, window->frameOptions) && !takes_tie_key))
		refuse_ties(call);
	if (depends_on_peers(call, window->frameOptions))
		return false;
	foreach_ptr(Expr, input, relata_window_inputs(query))
		add_key(&window->orderClause, &query->targetList, input);
	return true;
}
