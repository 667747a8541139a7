/*-------------------------------------------------------------------------
 * screen.c
 *		Tell which queries concern relata, and bring their tables into sight.
 *
 * The planner stage starts here.  Most queries mention nothing of relata's, and
 * must pay only for one walk of the tree.  In the others, set-returning SQL
 * functions are inlined early, so that their tables can be rewritten too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/query/calls.h"
#include "core/query/scan_commits.h"
#include "core/query/screen.h"
#include "core/query/shard.h"

static bool
calls_user_code(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, calls_user_code, context, 0);
	return relata_call_may_read_tables(node) ||
		   expression_tree_walker(node, calls_user_code, context);
}

static bool
may_be_inlined(const RangeTblEntry *rte)
{
	Node *call = rte->rtekind == RTE_FUNCTION ?
					 linitial_node(RangeTblFunction, rte->functions)->funcexpr :
					 NULL;

	return call != NULL && IsA(call, FuncExpr) && ((FuncExpr *) call)->funcretset &&
		   relata_call_may_read_tables(call);
}

/*
 * Does this entry read a history relation by name, and so include its segments?
 * Not if it says ONLY, as pg_dump does.
 */
bool
relata_names_history(const RangeTblEntry *rte)
{
	const RelataTable *table = rte->rtekind == RTE_RELATION && rte->inh &&
									   rte->rellockmode == AccessShareLock ?
								   relata_relation(rte->relid) :
								   NULL;

	return table != NULL && table->is_history && table->has_columns;
}

static bool
is_on_shards(const RangeTblEntry *rte)
{
	RelataTable shards;

	return relata_describe_shards(rte->relid, rte->relkind, &shards);
}

/*
 * Might the plan being made ever run with a time in force?  Cached plans are
 * dropped when the session first has a time.  But a SQL function may keep its
 * plans by itself, until the statement that called it ends.
 */
static bool
may_meet_time(void)
{
	return relata_read_context_has_moved() || ActivePortal != NULL;
}

static bool
depends_on_read_context(const RangeTblEntry *rte)
{
	const RelataTable *table;

	if (rte->rtekind != RTE_RELATION || !rte->inh)
		return false;
	table = relata_table(rte->relid);
	return table != NULL ? !table->reads_current || may_meet_time() : is_on_shards(rte);
}

/*
 * Walker for relata_needs_processing().  Most queries need nothing from us, and
 * should pay only for this walk.
 */
static bool
needs_processing(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		/* The rows of INSERT ... SELECT may derive from others. */
		if (query->commandType == CMD_INSERT && query->jointree->fromlist != NIL &&
			relata_table(rt_fetch(query->resultRelation, query->rtable)->relid) != NULL)
			return true;
		foreach_ptr(const RangeTblEntry, rte, query->rtable)
		{
			if (foreach_current_index(rte) + 1 != query->resultRelation &&
				depends_on_read_context(rte))
				return true;
			if (rte->security_barrier && calls_user_code((Node *) rte->subquery, NULL))
				return true;
			if (relata_names_history(rte) || relata_names_only_loose_commits(rte) ||
				may_be_inlined(rte) || calls_user_code((Node *) rte->securityQuals, NULL))
				return true;
		}
		return calls_user_code((Node *) query->withCheckOptions, NULL) ||
			   query_tree_walker(query, needs_processing, context, 0);
	}
	if (IsA(node, FuncExpr) && relata_extension_function_name(((FuncExpr *) node)->funcid) != NULL)
		return true;
	return expression_tree_walker(node, needs_processing, context);
}

/* Does the query, at any level, have anything that relata's planner stage must look at? */
bool
relata_needs_processing(Query *query)
{
	return needs_processing((Node *) query, NULL);
}

static bool
may_read_versions(Node *node, void *context)
{
	const RangeTblEntry *rte = (const RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return rte->rtekind == RTE_RELATION ?
				   relata_relation(rte->relid) != NULL || is_on_shards(rte) :
				   rte->rtekind == RTE_CTE && !rte->self_reference;
	if (relata_call_follows_read_context(node))
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, may_read_versions, context,
								 QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, may_read_versions, context);
}

/* Does it name a relata table, or a WITH query or a function that might read one? */
bool
relata_may_read_versions(Node *query)
{
	return may_read_versions(query, NULL);
}

static bool
writes_or_locks(Node *node, void *context)
{
	const Query *query = (const Query *) node;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, writes_or_locks, context);
	return query->commandType != CMD_SELECT || query->rowMarks != NIL ||
		   query->querySource == QSRC_INSTEAD_RULE ||
		   query->querySource == QSRC_QUAL_INSTEAD_RULE ||
		   query->querySource == QSRC_NON_INSTEAD_RULE ||
		   query_tree_walker((Query *) node, writes_or_locks, context, 0);
}

/* Does any part of the statement change or lock rows, or is it what a rule made of such a one? */
bool
relata_writes_or_locks(Query *statement)
{
	return writes_or_locks((Node *) statement, NULL);
}

static bool
has_predicate(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_predicate, context, 0);
	return (IsA(node, FuncExpr) && relata_is_predicate((FuncExpr *) node)) ||
		   expression_tree_walker(node, has_predicate, context);
}

/*
 * Turn an inlined set-returning function back into a call, if its body has time
 * predicates.  This is for an entry that an outer predicate reaches: that would
 * apply to the body's tables as to a view's, and each table can have only one.
 */
void
relata_uninline_if_timed(RangeTblEntry *rte)
{
	const RangeTblFunction *function =
		rte->rtekind == RTE_SUBQUERY && rte->functions != NIL ? linitial(rte->functions) : NULL;

	/* Provenance may have added columns, which a call would not give. */
	if (function == NULL ||
		ExecCleanTargetListLength(rte->subquery->targetList) != function->funccolcount ||
		!relata_call_follows_read_context(function->funcexpr) ||
		!has_predicate((Node *) rte->subquery, NULL))
		return;
	rte->rtekind = RTE_FUNCTION;
	rte->subquery = NULL;
}

/*
 * Inline the set-returning SQL functions in a query's FROM.  The planner would
 * do so only after our hook has run, and we would miss their tables.
 */
void
relata_inline_functions(Query *query, PlannerInfo *root)
{
	foreach_ptr(RangeTblEntry, rte, query->rtable)
	{
		RangeTblEntry simplified = *rte;
		Query *body;

		if (!may_be_inlined(rte))
			continue;
		simplified.functions = (List *) eval_const_expressions(root, (Node *) rte->functions);
		body = inline_set_returning_function(root, &simplified);
		if (body == NULL)
			continue;
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = body;
	}
}
