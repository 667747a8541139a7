/*-------------------------------------------------------------------------
 * ties.c
 *		Give rows an order that cannot change, wherever a query's result depends on one.
 *
 * The order in which a table gives its rows changes with writes, compaction, a restore and
 * the plan.  It shows in the result wherever one row stands for several that are equal, or
 * rows that tie are counted off.  Each such step gets a tie key (see spelling.c), after which
 * rows that still tie are identical.  That picks one of the results that the query allowed
 * anyway.  Nothing is refused here: order.c has done that.
 *
 * The keys are part of the format of a link.  A change to them can change a seal.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_agg.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "feature/exhibit/order.h"
#include "feature/exhibit/set_operations.h"
#include "feature/exhibit/spelling.h"
#include "feature/exhibit/ties.h"

static bool break_ties_within(Node *node, void *context);

/* Add a tie key to "keys", unless rows that agree on those have identical "values". */
static void
complete_order(List **keys, List **targets, List *values)
{
	List *sorted = get_sortgrouplist_exprs(*keys, *targets);
	List *exact = list_difference_ptr(sorted, relata_with_spellings(sorted));
	List *open = list_difference(values, exact);

	if (open != NIL && !list_member(sorted, relata_spelling_of(open)))
		*keys = lappend(*keys, relata_tie_key(targets, open));
}

static bool
needs_tie_key(RelataSensitivity needs, const List *arguments, bool has_order)
{
	if (needs == RELATA_PICKS_BY_ORDER)
		return relata_with_spellings(arguments) != NIL;

	/* With no order it is in code that is taken at its word, and may rely on its input's. */
	return needs == RELATA_ROUNDS_BY_ORDER || (needs == RELATA_NEEDS_ORDER && has_order);
}

static void
order_aggregate(Aggref *call)
{
	List *arguments = get_tlist_exprs(call->args, false);

	/* These sort by their one argument.  guards.c looks after types other than floats. */
	if (AGGKIND_IS_ORDERED_SET(call->aggkind))
	{
		TargetEntry *argument = linitial(call->args);

		if (call->aggkind == AGGKIND_ORDERED_SET && relata_is_float((Node *) argument->expr))
			argument->expr = relata_plainly_spelt(argument->expr);
	}
	else if (call->aggdistinct != NIL)
	{
		if (call->aggfnoid != F_COUNT_ANY)
			complete_order(&call->aggdistinct, &call->args, arguments);
	}
	else if (needs_tie_key(relata_sensitivity(call->aggfnoid), arguments, call->aggorder != NIL))
		complete_order(&call->aggorder, &call->args, arguments);
}

/* Do for one call of the query what relata_break_ties() does for all. */
void
relata_break_window_ties(Query *query, WindowFunc *call)
{
	WindowClause *window = relata_window_of(query, call);
	RelataSensitivity needs = relata_window_sensitivity(call, window);
	List *values = call->args;

	if (!needs_tie_key(needs, call->args, window->orderClause != NIL))
		return;
	if (relata_window_takes_one_key(window))
	{
		if (needs == RELATA_PICKS_BY_ORDER)
			linitial(call->args) = relata_plainly_spelt(linitial(call->args));
		return;
	}
	if (needs == RELATA_NEEDS_ORDER)
		values = relata_window_inputs(query);
	window = relata_window_make_own(query, call);
	complete_order(&window->orderClause, &query->targetList, values);
}

/*
 * Break the ties of a query's windows.  Identical rows are interchangeable only
 * if all windows take them in the same order.
 */
static void
order_windows(Query *query)
{
	List *counting = NIL;
	SortGroupClause *mark;

	foreach_ptr(WindowFunc, call, relata_window_calls(query))
	{
		WindowClause *window;

		relata_break_window_ties(query, call);
		window = relata_window_of(query, call);
		if (relata_window_sensitivity(call, window) == RELATA_NEEDS_ORDER &&
			window->orderClause != NIL && !relata_window_takes_one_key(window))
			counting = lappend(counting, window);
	}
	if (list_length(counting) < 2)
		return;
	mark = relata_row_mark_key(&query->targetList);
	foreach_ptr(WindowClause, window, counting)
		window->orderClause = lappend(window->orderClause, copyObject(mark));
}

/*
 * The planner sorts once for a chain of sets that contain each other, and puts the keys of the
 * smaller ones first.  A key that is in just one set is therefore the last of its chain.
 */
static void
order_grouping_sets(Query *query)
{
	List *sets = NIL;
	ListCell *cell;

	foreach(cell, expand_grouping_sets(query->groupingSets, query->groupDistinct, -1))
	{
		List *set = list_copy(lfirst(cell));
		List *values = NIL;

		foreach_int(number, set)
			values =
				lappend(values, get_sortgroupref_tle(number, query->targetList)->expr);
		values = relata_with_spellings(values);
		if (values != NIL)
		{
			/* Equal expressions would be taken for one. */
			Const *number = makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
									  Int32GetDatum(list_length(sets)), false, true);
			SortGroupClause *key = relata_tie_key(&query->targetList, lappend(values, number));

			query->groupClause = lappend(query->groupClause, key);
			set = lappend_int(set, (int) key->tleSortGroupRef);
		}
		sets = lappend(sets, makeGroupingSet(set != NIL ? GROUPING_SET_SIMPLE : GROUPING_SET_EMPTY,
											 set, -1));
	}
	query->groupingSets = list_make1(makeGroupingSet(GROUPING_SET_SETS, sets, -1));
}

static List *
keys_with_spellings(List *keys, const Query *query)
{
	return relata_with_spellings(get_sortgrouplist_exprs(keys, query->targetList));
}

static void
order_groups(Query *query)
{
	List *values = keys_with_spellings(query->groupClause, query);

	if (values != NIL && query->groupingSets != NIL)
		order_grouping_sets(query);
	else if (values != NIL)
		query->groupClause =
			lappend(query->groupClause, relata_tie_key(&query->targetList, values));
}

/*
 * Turn DISTINCT into DISTINCT ON, if equal values can print differently.
 *
 * DISTINCT takes no notice of a key's own equality operator, but DISTINCT ON keeps the first row
 * in a longer order.  The parser has put the keys of any ORDER BY first among those of DISTINCT.
 */
static void
order_distinct(Query *query)
{
	if (query->hasDistinctOn || query->limitOption == LIMIT_OPTION_WITH_TIES ||
		keys_with_spellings(query->distinctClause, query) == NIL)
		return;
	query->hasDistinctOn = true;
	query->sortClause = copyObject(query->distinctClause);
}

/* Can the order of rows that tie in ORDER BY decide which are kept, or where? */
static bool
counts_rows_off(const Query *query, bool order_counts)
{
	if (query->sortClause == NIL || query->limitOption == LIMIT_OPTION_WITH_TIES)
		return false;
	return order_counts || query->hasDistinctOn || query->limitCount != NULL ||
		   query->limitOffset != NULL;
}

/*
 * Change a rewritten query and its subqueries in place.  "order_counts" says that its rows may be
 * numbered, or become the elements of an array.  It must be planned under the settings of
 * planning.c.
 */
void
relata_break_ties(Query *query, bool order_counts)
{
	check_stack_depth();
	if (query->setOperations != NULL &&
		(counts_rows_off(query, order_counts) || relata_set_operation_picks(query->setOperations)))
		relata_set_operation_restate(query);
	order_windows(query);
	order_distinct(query);
	if (counts_rows_off(query, order_counts))
		complete_order(&query->sortClause, &query->targetList,
					   get_tlist_exprs(query->targetList, false));
	order_groups(query);
	query_tree_walker(query, break_ties_within, NULL, 0);
}

static bool
break_ties_within(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		relata_break_ties((Query *) node, false);
		return false;
	}
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ARRAY_SUBLINK)
	{
		relata_break_ties(castNode(Query, ((SubLink *) node)->subselect), true);
		return false;
	}
	if (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cterecursive)
	{
		Query *query = castNode(Query, ((CommonTableExpr *) node)->ctequery);

		if (relata_set_operation_picks(query->setOperations))
			relata_set_operation_order_terms(query);
		return query_tree_walker(query, break_ties_within, context, 0);
	}
	if (IsA(node, Aggref))
		order_aggregate((Aggref *) node);
	return expression_tree_walker(node, break_ties_within, context);
}
