/*-------------------------------------------------------------------------
 * predicate.c
 *		Recognize the time predicates in a query.
 *
 * A predicate counts only in WHERE or ON, joined by AND, because it decides what
 * its table means for the whole query.  The dialect's translator has no WHERE
 * clause to put it in, and so writes it in a lateral subquery with no FROM.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/query/predicate.h"

static const struct
{
	const char *name;
	int nargs;
} signatures[] = {
	[RELATA_AS_OF_VALID] = {"as_of", 2},
	[RELATA_AS_OF_BOTH] = {"as_of", 3},
	[RELATA_AS_OF_SYSTEM] = {"as_of_system", 2},
	[RELATA_AS_OF_CURRENT] = {"as_of_current", 1},
	[RELATA_SYSTEM_BETWEEN] = {"system_between", 3},
	[RELATA_ALL_VERSIONS] = {"all_versions", 1},
	[RELATA_VALID_BETWEEN] = {"valid_between", 3},
	[RELATA_FOR_COORDINATOR] = {"shard_versions", 3},
};

typedef struct Search
{
	Query *query; /* the one being searched */
	int levels_down;
	List *found;
} Search;

static int
kind_of(const FuncExpr *call)
{
	const char *name = relata_extension_function_name(call->funcid);

	for (int kind = 0; name != NULL && kind < (int) lengthof(signatures); kind++)
		if (list_length(call->args) == signatures[kind].nargs &&
			strcmp(name, signatures[kind].name) == 0)
			return kind;
	return name != NULL && strcmp(name, "shard_rows") == 0 ? RELATA_FOR_COORDINATOR : -1;
}

/* Is this a call of one of the time predicates, such as relata.as_of()? */
bool
relata_is_predicate(const FuncExpr *call)
{
	return kind_of(call) >= 0;
}

/* Is this the kind of predicate that stays in a plan, for a foreign server to run? */
bool
relata_is_for_shard(const FuncExpr *call)
{
	return kind_of(call) == RELATA_FOR_COORDINATOR;
}

/* Which versions a coordinator's predicate asks for; all of them, for any other predicate. */
RelataShardRows
relata_predicate_shard_rows(const RelataPredicate *predicate)
{
	const Const *which;

	if (predicate->kind != RELATA_FOR_COORDINATOR || list_length(predicate->times) < 3)
		return RELATA_SHARD_ALL_VERSIONS;
	which = lthird(predicate->times);
	if (!IsA(which, Const) || which->constisnull ||
		DatumGetUInt32(which->constvalue) > RELATA_SHARD_ARE_LIVE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("relata.shard_rows() was asked for rows of an unknown kind"),
				 errhint("Update relata on the shards before the server that queries them.")));
	return DatumGetInt32(which->constvalue);
}

/* The arguments in their declared order, even if some were given by name. */
static List *
positional_arguments(const FuncExpr *call)
{
	List *arguments = list_copy(call->args);

	foreach_ptr(NamedArgExpr, argument, call->args)
		if (IsA(argument, NamedArgExpr))
			lfirst(list_nth_cell(arguments, argument->argnumber)) =
				argument->arg;
	return arguments;
}

static void
search_condition(Search *search, Node **place)
{
	RelataPredicate *predicate;
	List *arguments;
	const Var *row;
	ListCell *cell;

	check_stack_depth();
	if (*place != NULL && is_andclause(*place))
	{
		foreach(cell, castNode(BoolExpr, *place)->args)
			search_condition(search, (Node **) &lfirst(cell));
		return;
	}
	if (*place == NULL || !IsA(*place, FuncExpr) || !relata_is_predicate((FuncExpr *) *place))
		return;
	arguments = positional_arguments((FuncExpr *) *place);
	row = linitial(arguments);
	if (!IsA(row, Var) || (int) row->varlevelsup != search->levels_down ||
		(row->varattno != InvalidAttrNumber &&
		 kind_of((FuncExpr *) *place) != RELATA_FOR_COORDINATOR))
		return;
	predicate = palloc_object(RelataPredicate);
	*predicate = (RelataPredicate){kind_of((FuncExpr *) *place),
								   row->varno,
								   row,
								   list_delete_first(arguments),
								   ((FuncExpr *) *place)->funcformat == COERCE_SQL_SYNTAX,
								   search->query,
								   search->levels_down,
								   place,
								   false};
	if (search->levels_down > 0)
		IncrementVarSublevelsUp((Node *) predicate->times, -search->levels_down,
								search->levels_down);
	search->found = lappend(search->found, predicate);
}

/* The relations under a jointree node; *blocked if "rti" cannot see "used". */
static Bitmapset *
check_joins(Node *node, int rti, const Bitmapset *used, bool *blocked)
{
	Bitmapset *relations = NULL;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		relations = bms_make_singleton(((RangeTblRef *) node)->rtindex);
	else if (IsA(node, FromExpr))
	{
		foreach_ptr(Node, from_item, ((FromExpr *) node)->fromlist)
			relations = bms_join(relations, check_joins(from_item, rti, used, blocked));
	}
	else
	{
		JoinExpr *join = castNode(JoinExpr, node);
		Bitmapset *left = check_joins(join->larg, rti, used, blocked);
		Bitmapset *right = check_joins(join->rarg, rti, used, blocked);

		*blocked |= (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL) &&
					bms_is_member(rti, right) && bms_overlap(left, used);
		relations = bms_add_member(bms_join(left, right), join->rtindex);
	}
	return relations;
}

/* Search the condition of a join that keeps all rows of one side, or of both. */
static void
search_join_condition(Search *search, Node **place, Node *kept, Node *also_kept)
{
	int known = list_length(search->found);
	bool blocked = false;
	ListCell *cell;

	search_condition(search, place);
	for_each_from(cell, search->found, known)
	{
		RelataPredicate *predicate = lfirst(cell);

		predicate->in_vain =
			(kept != NULL &&
			 bms_is_member((int) predicate->rti, check_joins(kept, 0, NULL, &blocked))) ||
			(also_kept != NULL &&
			 bms_is_member((int) predicate->rti, check_joins(also_kept, 0, NULL, &blocked)));
	}
}

/* A MERGE that acts on rows with no match keeps all of its source. */
static Node *
kept_by_merge(const Query *query)
{
	foreach_node(MergeAction, action, query->mergeActionList)
		if (action->commandType == CMD_INSERT)
			return llast(query->jointree->fromlist);
	return NULL;
}

/*
 * Return a reference to a MERGE's target if it has WHEN NOT MATCHED BY SOURCE,
 * which keeps all the target's rows in the join.  Otherwise NULL.
 */
static Node *
target_kept_by_merge(const Query *query)
{
	RangeTblRef *target = makeNode(RangeTblRef);

	target->rtindex = query->resultRelation;
	foreach_node(MergeAction, action, query->mergeActionList)
		if (compat_is_not_matched_by_source(action))
			return (Node *) target;
	return NULL;
}

static void
search_jointree(Search *search, Node *node)
{
	check_stack_depth();
	if (node != NULL && IsA(node, FromExpr))
	{
		foreach_ptr(Node, from_item, ((FromExpr *) node)->fromlist)
			search_jointree(search, from_item);
		search_join_condition(search, &((FromExpr *) node)->quals, kept_by_merge(search->query),
							  NULL);
	}
	else if (node != NULL && IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		search_jointree(search, join->larg);
		search_jointree(search, join->rarg);
		search_join_condition(search, &join->quals,
							  join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL ?
								  join->larg :
								  NULL,
							  join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL ?
								  join->rarg :
								  NULL);
	}
}

/* Find the time predicates on this query level's range table, as a list of RelataPredicate. */
List *
relata_find_predicates(Query *query)
{
	Search search = {query, 0, NIL};
	Node **merge_condition = compat_merge_condition(query);

	search_jointree(&search, (Node *) query->jointree);
	if (merge_condition != NULL)
		search_join_condition(&search, merge_condition, kept_by_merge(query),
							  target_kept_by_merge(query));
	search.levels_down = 1;
	foreach_ptr(const RangeTblEntry, rte, query->rtable)
	{
		search.query = rte->rtekind == RTE_SUBQUERY && rte->lateral ? rte->subquery : NULL;
		if (search.query != NULL && search.query->rtable == NIL)
			search_jointree(&search, (Node *) search.query->jointree);
	}
	return search.found;
}

static void
refuse_misplaced(Oid function)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("relata.%s() cannot be used here", get_func_name(function)),
			 errdetail("A time predicate stands in WHERE or ON, joined by AND, and names a table "
					   "or view of that query."),
			 errhint(
				 "Elsewhere, compare valid_from, valid_to, system_from and system_to yourself.")));
}

/* Raise the error for a time predicate in a place where it has no meaning. */
void
relata_refuse_misplaced_predicate(const FuncExpr *call)
{
	refuse_misplaced(call->funcid);
}

PG_FUNCTION_INFO_V1(relata_time_predicate);
/*
 * The SQL function behind every time predicate, such as relata.as_of().  The
 * planner stage removes each call that is in a valid place, so this only raises
 * an error.  Reached only from an expression that is never planned, such as a
 * CHECK.
 */
Datum
relata_time_predicate(PG_FUNCTION_ARGS)
{
	refuse_misplaced(fcinfo->flinfo->fn_oid);
	PG_RETURN_NULL();
}

/* Raise the error that more than one time predicate applies to a range table entry. */
void
relata_refuse_second_predicate(const RangeTblEntry *rte)
{
	ereport(ERROR,
			(errcode(ERRCODE_SYNTAX_ERROR),
			 errmsg("more than one time predicate applies to \"%s\"", rte->eref->aliasname),
			 errhint("To name both axes, use relata.as_of(table, valid_time, system_time).")));
}

/*
 * Refuse a predicate whose times use a column of this query level.  This is for
 * a predicate whose conditions must be applied at its table's place in FROM,
 * where no other table is visible.
 */
void
relata_require_own_times(const Query *query, const RelataPredicate *predicate)
{
	if (contain_vars_of_level((Node *) predicate->times, 0))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				 errmsg("time of \"%s\" cannot use a column in a join that keeps all its rows",
						rt_fetch(predicate->rti, query->rtable)->eref->aliasname),
				 errhint("Put the predicate in WHERE, or in the ON of an inner join.")));
}

/*
 * A predicate on a view goes inside it.  If its time comes from another table,
 * the view becomes LATERAL, under the same rules as if the user had said so.
 */
void
relata_prepare_lateral_predicate(Query *query, const RelataPredicate *predicate)
{
	RangeTblEntry *rte = rt_fetch(predicate->rti, query->rtable);
	Bitmapset *used = NULL;
	bool blocked = false;

	foreach_node(Var, var, pull_vars_of_level((Node *) predicate->times, 0))
	{
		used = bms_add_member(used, var->varno);
		blocked |= var->varno >= (int) predicate->rti;
	}
	if (used == NULL)
		return;
	check_joins((Node *) query->jointree, (int) predicate->rti, used, &blocked);
	if (blocked || bms_is_member(query->resultRelation, used))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				 errmsg("time of \"%s\" refers to a table that it cannot see",
						rte->eref->aliasname),
				 errhint("Put that table before the view in FROM, with an inner or left join "
						 "between them.")));
	rte->lateral = true;
}
