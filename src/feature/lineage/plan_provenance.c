/*-------------------------------------------------------------------------
 * plan_provenance.c
 *		Plan relata.provenance(), and the origins of the rows of INSERT ... SELECT.
 *
 * This runs while each relata table is still one entry of a range table, and
 * works from the innermost query outwards.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/tables.h"
#include "core/query/expression.h"
#include "core/query/planner.h"
#include "core/query/screen.h"
#include "feature/lineage/plan_provenance.h"
#include "feature/lineage/trace.h"
#include "feature/lineage/widen.h"

typedef struct Survey
{
	PlannerInfo *root;
	bool has_work;
} Survey;

/* What the calls of one query become. */
typedef struct Calls
{
	List *grouped;
	bool of_input; /* are we in a clause that is evaluated before grouping? */
	Expr *trails[2];
} Calls;

static bool
is_call(const Node *node)
{
	return relata_is_call_of(node, "provenance") && ((const FuncExpr *) node)->args == NIL;
}

/* Those of subqueries are their own affair. */
static bool
has_call(Node *node, void *context)
{
	return node != NULL && (is_call(node) ||
							(!IsA(node, Query) && expression_tree_walker(node, has_call, context)));
}

/* Does a statement name its own origins or times, as those of a restore and an import do? */
static bool
gives_version(Node *node, void *context)
{
	if (node == NULL || relata_is_call_of(node, "give_origin", "import_version"))
		return node != NULL;
	return IsA(node, Query) ? query_tree_walker((Query *) node, gives_version, context, 0) :
							  expression_tree_walker(node, gives_version, context);
}

/* The target of an INSERT ... SELECT that leaves the system columns to us, or NULL. */
static const RelataTable *
deriving_table(Query *query)
{
	const RelataTable *table;

	if (query->commandType != CMD_INSERT || query->jointree->fromlist == NIL)
		return NULL;
	table = relata_table(rt_fetch(query->resultRelation, query->rtable)->relid);
	if (table != NULL && table->has_companion)
		return gives_version((Node *) query, NULL) ? NULL : table;
	if (table == NULL || !table->has_columns)
		return NULL;
	for (int i = RELATA_SYSTEM_FROM; i < RELATA_COLUMN_COUNT; i++)
		if (get_tle_by_resno(query->targetList, table->attnums[i]) != NULL)
			return NULL;
	return table;
}

/* A function that is inlined may have a call in its body, or tables to trace. */
static bool
survey(Node *node, Survey *found)
{
	if (node == NULL)
		return false;
	found->has_work |= is_call(node);
	if (!IsA(node, Query))
		return expression_tree_walker(node, survey, found);
	found->has_work |= deriving_table((Query *) node) != NULL;
	relata_inline_functions((Query *) node, found->root);
	return query_tree_walker((Query *) node, survey, found, 0);
}

static Node *
replace_calls(Node *node, Calls *calls)
{
	const Oid types[] = {INTERNALOID, BYTEAOID};

	if (node == NULL || IsA(node, Query) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup > 0))
		return node;
	if (!calls->of_input && (IsA(node, Aggref) || list_member(calls->grouped, node)))
	{
		calls->of_input = true;
		node = replace_calls(node, calls);
		calls->of_input = false;
		return node;
	}
	if (!is_call(node))
		return expression_tree_mutator(node, replace_calls, calls);
	node = copyObjectImpl(calls->trails[calls->of_input]);
	return (Node *)
		relata_private_call(relata_extension_function("trail_provenance", lengthof(types), types),
							list_make2(makeNullConst(INTERNALOID, -1, InvalidOid),
									   node ? node :
											  (Node *) makeNullConst(BYTEAOID, -1, InvalidOid)));
}

/* A column that is just the call does not keep rows apart: it tells of all that DISTINCT merged. */
static void
merge_distinct_rows(Query *query)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, query->distinctClause)
		if (!is_call(get_sortgroupclause_expr(lfirst(cell), query->targetList)))
			others = lappend(others, lfirst(cell));
	if (!query->hasDistinctOn && others != NIL &&
		list_length(others) < list_length(query->distinctClause) &&
		!relata_distinct_to_groups(query, others))
		relata_refuse_traced_distinct();
}

/* Calls in other clauses stay, and raise an error when they run. */
static void
plan_calls(List *levels)
{
	Query *query = linitial(levels);
	RelataLineageTrace trace = {.kind = RELATA_TRACE_ALL, .levels = levels};
	Calls calls = {0};

	merge_distinct_rows(query);
	calls.grouped = compat_grouped_expressions(query);
	calls.trails[true] = relata_trace_input(&trace);
	calls.trails[false] = relata_trace_output(&trace, calls.trails[true]);
	query->targetList = (List *) replace_calls((Node *) query->targetList, &calls);
	query->havingQual = replace_calls(query->havingQual, &calls);
	calls.of_input = true;
	query->jointree->quals = replace_calls(query->jointree->quals, &calls);
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		List **grouped = compat_group_entry_expressions(rte);

		if (grouped != NULL)
			*grouped = (List *) replace_calls((Node *) *grouped, &calls);
	}
}

/*
 * Have the origin given as each row is computed: see given_version.c.  An INSERT can have no junk
 * column, so its first value becomes CASE WHEN give_origin(...) THEN value END.
 */
static void
give_origin(TargetEntry *first, const RelataTable *table, Expr *origin)
{
	const Oid types[] = {INT8OID, BYTEAOID, BOOLOID};
	Const *id = makeConst(INT8OID, -1, InvalidOid, sizeof(int64), UInt64GetDatum(table->id), false,
						  FLOAT8PASSBYVAL);
	Node *value = (Node *) first->expr;
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr =
		relata_private_call(relata_extension_function("give_origin", lengthof(types), types),
							list_make3(id, origin, makeBoolConst(false, false)));
	when->result = first->expr;
	choice->casetype = exprType(value);
	choice->casecollid = exprCollation(value);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(choice->casetype, exprTypmod(value), choice->casecollid);
	choice->location = when->location = -1;
	first->expr = (Expr *) choice;
}

/* The access method takes the origin out of the opaque column, if the table has one. */
static void
plan_derivation(List *levels, const RelataTable *table)
{
	AttrNumber tag = table->attnums[RELATA_TAG];
	Query *query = linitial(levels);
	RelataLineageTrace trace = {.kind = RELATA_TRACE_ORIGIN, .levels = levels};
	Expr *origin = relata_trace_input(&trace);
	int place = 0;

	if (origin != NULL && table->has_companion && query->targetList != NIL)
		give_origin(linitial(query->targetList), table, origin);
	if (origin == NULL || table->has_companion)
		return;
	while (place < list_length(query->targetList) &&
		   list_nth_node(TargetEntry, query->targetList, place)->resno < tag)
		place++;
	query->targetList = list_insert_nth(query->targetList, place,
										makeTargetEntry(origin, tag,
														pstrdup(relata_columns[RELATA_TAG].name),
														false));
}

static bool
rewrite(Node *node, List *levels)
{
	Query *query = (Query *) node;
	const RelataTable *table;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, rewrite, levels);
	levels = lcons(query, list_copy(levels));
	query_tree_walker(query, rewrite, levels, 0);
	table = deriving_table(query);
	if (table != NULL)
		plan_derivation(levels, table);
	else if (query->commandType == CMD_SELECT &&
			 (has_call((Node *) list_make3(query->targetList, query->havingQual,
										   query->jointree->quals),
					   NULL) ||
			  has_call((Node *) compat_grouped_expressions(query), NULL)))
		plan_calls(levels);
	return false;
}

/* Rewrite the calls of provenance() in a statement, and have its INSERT note origins. */
void
relata_plan_provenance(Query *statement, PlannerInfo *root)
{
	Survey found = {root, false};

	survey((Node *) statement, &found);
	if (!found.has_work)
		return;
	relata_widen_begin(statement);
	rewrite((Node *) statement, NIL);
	relata_widen_end(statement);
}
