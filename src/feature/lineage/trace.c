/*-------------------------------------------------------------------------
 * trace.c
 *		Build the expression that leads from a query's row to the versions behind it.
 *
 * It is made of each table's own columns, so the query keeps its rows, and time
 * predicates and policies apply as ever.  A subquery hands its share up in a new
 * column.  Where nothing is found, nothing has been changed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/query/expression.h"
#include "feature/lineage/trace.h"
#include "feature/lineage/widen.h"

/* The subqueries that give values to a select list. */
typedef struct Values
{
	List *grouped;
	bool of_input;
	List *links[2]; /* by of_input: evaluated for each result row, or before grouping */
} Values;

static AttrNumber trace_query(RelataLineageTrace *trace, Query *query);

static void
refuse(const char *what, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot trace provenance through %s", what),
			 errhint("%s", hint)));
}

/* Its arguments' types pick the function. */
static Expr *
call(const char *name, List *arguments)
{
	Oid types[FUNC_MAX_ARGS];
	ListCell *cell;

	foreach(cell, arguments)
		types[foreach_current_index(cell)] = exprType(lfirst(cell));
	return relata_private_call(relata_extension_function(name, list_length(arguments), types),
							   arguments);
}

static Const *
number(Oid type, Datum value)
{
	return makeConst(type, -1, InvalidOid, sizeof(int32), value, false, true);
}

static Expr *
column(int rti, AttrNumber attnum, Oid type, const Bitmapset *outer_joins)
{
	Var *var = makeVar(rti, attnum, type, -1, InvalidOid, 0);

	compat_null_by(var, outer_joins);
	return (Expr *) var;
}

/* The planner goes on to replace this call.  As it is private, it asks for no privilege. */
static Expr *
companion_column(Expr *row, RelataColumn which)
{
	return call(strchr(relata_columns[which].function, '.') + 1, list_make1(row));
}

static Expr *
combine(const RelataLineageTrace *trace, Expr *first, Expr *second)
{
	CoalesceExpr *either;

	if (first == NULL || second == NULL)
		return first != NULL ? first : second;
	if (trace->kind == RELATA_TRACE_ALL)
		return call("trail_join", list_make2(first, second));
	either = makeNode(CoalesceExpr);
	either->coalescetype = BYTEAOID;
	either->args = list_make2(first, second);
	either->location = -1;
	return (Expr *) either;
}

static Expr *
merge_group(Query *query, Expr *trail)
{
	const Oid type = BYTEAOID;
	Aggref *merge = makeNode(Aggref);

	merge->aggfnoid = relata_extension_function("trail_merge", 1, &type);
	merge->aggtype = type;
	merge->aggargtypes = list_make1_oid(type);
	merge->args = list_make1(makeTargetEntry(trail, 1, NULL, false));
	merge->aggkind = AGGKIND_NORMAL;
	merge->aggsplit = AGGSPLIT_SIMPLE;
	merge->aggno = merge->aggtransno = merge->location = -1;
	query->hasAggs = true;
	return (Expr *) merge;
}

static Expr *
trace_table(RelataLineageTrace *trace, int rti, const Bitmapset *outer_joins)
{
	Query *query = linitial(trace->levels);
	RangeTblEntry *rte = rt_fetch(rti, query->rtable);
	const RelataTable *table = rte->rtekind == RTE_RELATION ? relata_table(rte->relid) : NULL;
	Expr *columns[RELATA_COLUMN_COUNT];
	List *arguments;
	Oid reader;
	Oid asker;

	if (table == NULL || !(table->has_columns || table->has_companion) ||
		(table->adopting && trace->kind == RELATA_TRACE_ORIGIN))
		return NULL;
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		columns[i] = table->has_columns ?
						 column(rti, table->attnums[i], relata_columns[i].type, outer_joins) :
						 companion_column(column(rti, InvalidAttrNumber, RECORDOID, outer_joins),
										  i);
	reader = compat_rte_privileges(query, rte)->checkAsUser;
	asker = trace->in_view ? trace->asker : reader;
	arguments = list_make4(
		makeNullConst(INTERNALOID, -1, InvalidOid), number(OIDOID, ObjectIdGetDatum(rte->relid)),
		number(OIDOID, ObjectIdGetDatum(asker)), number(OIDOID, ObjectIdGetDatum(reader)));
	if (trace->kind == RELATA_TRACE_ORIGIN)
		return call("copy_origin", list_concat(arguments, list_make2(columns[RELATA_ROW_ID],
																	 columns[RELATA_SYSTEM_FROM])));
	return call(
		"trail",
		list_concat(arguments, list_make5(number(INT4OID, Int32GetDatum(++trace->mentions)),
										  columns[RELATA_SYSTEM_FROM], columns[RELATA_SYSTEM_TO],
										  columns[RELATA_ROW_ID], columns[RELATA_TAG])));
}

static AttrNumber
trace_subquery(RelataLineageTrace *trace, RangeTblEntry *rte)
{
	const RTEPermissionInfo *view = trace->in_view ?
										NULL :
										compat_rte_privileges(linitial(trace->levels), rte);
	AttrNumber attnum;

	if (trace->kind == RELATA_TRACE_ORIGIN && rte->security_barrier)
		return InvalidAttrNumber;
	if (view == NULL)
		return trace_query(trace, rte->subquery);
	trace->in_view = true;
	trace->asker = view->checkAsUser;
	attnum = trace_query(trace, rte->subquery);
	trace->in_view = false;
	return attnum;
}

static bool
may_reach_table(Node *node, void *context)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return rte->rtekind == RTE_CTE ||
			   (rte->rtekind == RTE_RELATION && relata_table(rte->relid) != NULL);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, may_reach_table, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, may_reach_table, context);
}

/* A recursive one reads its own new column, so each row has the trail of its whole path. */
static AttrNumber
trace_cte(RelataLineageTrace *trace, const RangeTblEntry *rte)
{
	CommonTableExpr *cte = relata_find_cte(rte, trace->levels);
	List *levels = trace->levels;
	int index = 0;
	AttrNumber attnum;

	for (; index < list_length(trace->ctes); index++)
		if (list_nth(trace->ctes, index) == cte)
			return (AttrNumber) list_nth_int(trace->cte_columns, index);
	if (cte->cterecursive && trace->kind == RELATA_TRACE_ORIGIN)
		return InvalidAttrNumber;
	trace->ctes = lappend(trace->ctes, cte);
	trace->cte_columns = lappend_int(trace->cte_columns, InvalidAttrNumber);
	trace->levels = list_copy_tail(levels, (int) rte->ctelevelsup);

	/* Trace a copy first, to learn whether there will be such a column. */
	attnum = trace_query(trace, castNode(Query, cte->cterecursive ? copyObjectImpl(cte->ctequery) :
																	cte->ctequery));
	lfirst_int(list_nth_cell(trace->cte_columns, index)) = attnum;
	if (cte->cterecursive && attnum != InvalidAttrNumber)
		trace_query(trace, castNode(Query, cte->ctequery));
	trace->levels = levels;
	if (attnum != InvalidAttrNumber)
		relata_widen_cte(cte);
	return attnum;
}

static Expr *
trace_source(RelataLineageTrace *trace, int rti, const Bitmapset *outer_joins)
{
	RangeTblEntry *rte = rt_fetch(rti, linitial_node(Query, trace->levels)->rtable);
	AttrNumber attnum;

	if (rte->rtekind != RTE_SUBQUERY && rte->rtekind != RTE_CTE)
		return trace_table(trace, rti, outer_joins);
	attnum = rte->rtekind == RTE_CTE ? trace_cte(trace, rte) : trace_subquery(trace, rte);
	return attnum != InvalidAttrNumber ? column(rti, attnum, BYTEAOID, outer_joins) : NULL;
}

/* "outer_joins" are those above the node that can make its columns NULL. */
static Expr *
trace_jointree(RelataLineageTrace *trace, Node *node, const Bitmapset *outer_joins)
{
	Expr *result = NULL;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return trace_source(trace, ((RangeTblRef *) node)->rtindex, outer_joins);
	if (IsA(node, JoinExpr))
	{
		const JoinExpr *join = (JoinExpr *) node;
		const Bitmapset *with_this = bms_add_member(bms_copy(outer_joins), join->rtindex);

		result = trace_jointree(trace, join->larg,
								join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL ?
									with_this :
									outer_joins);
		return combine(trace, result,
					   trace_jointree(trace, join->rarg,
									  join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL ?
										  with_this :
										  outer_joins));
	}
	foreach_ptr(Node, from_item, castNode(FromExpr, node)->fromlist)
		result = combine(trace, result, trace_jointree(trace, from_item, outer_joins));
	return result;
}

/* Build the expression that leads from a row of the query's FROM to the versions behind it. */
Expr *
relata_trace_input(RelataLineageTrace *trace)
{
	return trace_jointree(trace, (Node *) linitial_node(Query, trace->levels)->jointree, NULL);
}

/* A subquery in an expression has one column, so a second run of it gives the trail. */
static Expr *
trace_link(RelataLineageTrace *trace, const SubLink *link)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *reference = makeNode(RangeTblRef);
	Query *outer = relata_empty_select();
	SubLink *second = makeNode(SubLink);
	AttrNumber attnum;

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = (Query *) copyObjectImpl(link->subselect);
	rte->eref = makeAlias("traced", NIL);
	attnum = trace_query(trace, rte->subquery);
	if (attnum == InvalidAttrNumber)
		return NULL;
	if (contain_volatile_functions(link->subselect))
		refuse("a subquery in the select list that calls a volatile function",
			   "Move the subquery to FROM, with LATERAL.");
	IncrementVarSublevelsUp((Node *) rte->subquery, 1, 1);
	reference->rtindex = 1;
	outer->rtable = list_make1(rte);
	outer->jointree->fromlist = list_make1(reference);
	relata_widen_query(outer, merge_group(outer, column(1, attnum, BYTEAOID, NULL)));
	second->subLinkType = EXPR_SUBLINK;
	second->subselect = (Node *) outer;
	second->location = -1;
	return (Expr *) second;
}

static bool
find_values(Node *node, Values *values)
{
	if (node == NULL || IsA(node, Query) ||
		(IsA(node, TargetEntry) && ((TargetEntry *) node)->resjunk))
		return false;
	if (!values->of_input && (IsA(node, Aggref) || list_member(values->grouped, node)))
	{
		values->of_input = true;
		find_values(node, values);
		values->of_input = false;
		return false;
	}
	if (IsA(node, SubLink) && (((SubLink *) node)->subLinkType == EXPR_SUBLINK ||
							   ((SubLink *) node)->subLinkType == ARRAY_SUBLINK))
		values->links[values->of_input] = list_append_unique(values->links[values->of_input], node);
	return expression_tree_walker(node, find_values, values);
}

static Expr *
add_links(RelataLineageTrace *trace, Expr *trail, const List *links)
{
	foreach_ptr(const SubLink, link, links)
		trail = combine(trace, trail, trace_link(trace, link));
	return trail;
}

static bool
is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* Build that expression for a result row, ahead of DISTINCT, from relata_trace_input()'s. */
Expr *
relata_trace_output(RelataLineageTrace *trace, Expr *input)
{
	Query *query = linitial(trace->levels);
	Values values = {.grouped = compat_grouped_expressions(query)};
	Expr *trail;

	if (trace->kind == RELATA_TRACE_ALL && query->hasSubLinks)
	{
		find_values((Node *) values.grouped, &values);
		find_values((Node *) query->targetList, &values);
	}
	trail = add_links(trace, input, values.links[true]);
	if (trail != NULL && is_grouped(query))
		trail = merge_group(query, trail);
	return add_links(trace, trail, values.links[false]);
}

/* Raise the error that provenance cannot be traced through this use of DISTINCT. */
void
relata_refuse_traced_distinct(void)
{
	refuse("DISTINCT in a query that also has aggregates, window functions or set-returning "
		   "functions",
		   "Put the rest of that query in a subquery.");
}

/*
 * Say DISTINCT as GROUP BY, so that the trails of equal rows can be merged.  False if it cannot be.
 */
bool
relata_distinct_to_groups(Query *query, List *clauses)
{
	if (clauses == NIL || is_grouped(query) || query->hasWindowFuncs || query->hasTargetSRFs)
		return false;
	query->groupClause = clauses;
	query->distinctClause = NIL;
	return true;
}

/* Has any branch under this node of a set operation been given a column? */
static bool
trace_branches(RelataLineageTrace *trace, const Query *query, const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;
	bool compares_rows;
	bool found;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return trace_subquery(trace, rt_fetch(((const RangeTblRef *) node)->rtindex,
											  query->rtable)) != InvalidAttrNumber;
	compares_rows = operation->op != SETOP_UNION || !operation->all;
	if (compares_rows && trace->kind == RELATA_TRACE_ORIGIN)
		return false;
	found = trace_branches(trace, query, operation->larg);
	found |= trace_branches(trace, query, operation->rarg);
	if (found && compares_rows)
		refuse("UNION, INTERSECT or EXCEPT", "Use UNION ALL, with DISTINCT around it if need be.");
	return found;
}

static Expr *
trace_select(RelataLineageTrace *trace, Query *query)
{
	bool distinct = query->distinctClause != NIL && !query->hasDistinctOn;
	List *clauses = query->distinctClause;
	bool regrouped;
	Expr *trail;

	if (trace->kind == RELATA_TRACE_ORIGIN)
		return distinct || is_grouped(query) ? NULL : relata_trace_input(trace);
	regrouped = distinct && relata_distinct_to_groups(query, clauses);
	trail = relata_trace_output(trace, relata_trace_input(trace));
	if (trail != NULL && distinct && !regrouped)
		relata_refuse_traced_distinct();
	if (trail == NULL && regrouped)
	{
		query->groupClause = NIL;
		query->distinctClause = clauses;
	}
	return trail;
}

/* Give an inner query a column for the trace, and return its number if that is needed. */
static AttrNumber
trace_query(RelataLineageTrace *trace, Query *query)
{
	List *levels = trace->levels;
	AttrNumber attnum = InvalidAttrNumber;
	Expr *value = NULL;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	trace->levels = lcons(query, list_copy(levels));
	if (query->setOperations != NULL)
		attnum = trace_branches(trace, query, query->setOperations) ? relata_widen_union(query) :
																	  InvalidAttrNumber;
	else if (query->commandType == CMD_SELECT)
		value = trace_select(trace, query);
	else if (trace->kind == RELATA_TRACE_ORIGIN)
		value = trace_table(trace, query->resultRelation, NULL);
	else if (may_reach_table((Node *) query, NULL))
		refuse("RETURNING", "Read the provenance in a statement of its own.");
	trace->levels = levels;
	if (value != NULL)
		attnum = relata_widen_query(query, value);
	return attnum;
}
