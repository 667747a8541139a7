/*-------------------------------------------------------------------------
 * pin.c
 *		Make a query read the database as it stood at one system time.
 *
 * relata.system_time chooses the versions of tables that name no system time.  That
 * is not enough for a result that never changes: a predicate may name a later time,
 * and a version's system_to changes when it is closed.  This file mends those in the
 * rewritten query, and refuses what it cannot mend.  It leaves policies alone.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parsetree.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/tables.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/query/predicate.h"
#include "core/query/screen.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/calls.h"
#include "feature/exhibit/order.h"
#include "feature/exhibit/pin.h"
#include "feature/exhibit/ties.h"

typedef struct Walk
{
	RelataPinning *pinning;
	List *levels;	 /* range tables, the innermost first */
	List *functions; /* whose bodies we are in, the innermost first */
	bool numbered;	 /* in a function in FROM whose rows are numbered, or paired with another's */
} Walk;

static void pin_query(Query *query, Walk walk, SubLinkType use);
static Node *pin_expression(Node *node, Walk *walk);

/*
 * Called where the query must be changed.  Refuses that inside a function's
 * body, which is planned apart from the query, and so can only be checked.
 */
static void
note_change(const Walk *walk, const char *what)
{
	if (walk->functions != NIL)
		relata_exhibit_refuse(psprintf("calls function %s, which %s",
									   format_procedure(linitial_oid(walk->functions)), what),
							  "Move that part into the query or into a view.");
}

/*
 * Like note_change(), for added sort keys.  If ties are broken, planning.c
 * orders the rows in a function's body too, and nothing is refused.
 */
static void
note_order(const Walk *walk, const char *what)
{
	if (!walk->pinning->breaks_ties)
		note_change(walk, what);
}

static RelataPinnedTable *
note_table(RelataPinning *pinning, Oid relid)
{
	RelataPinnedTable *table;

	foreach_ptr(RelataPinnedTable, known, pinning->tables)
		if (known->relid == relid)
			return known;
	table = palloc0_object(RelataPinnedTable);
	table->relid = relid;
	pinning->tables = lappend(pinning->tables, table);
	return table;
}

/* CASE WHEN condition THEN a ELSE b END */
static Expr *
choose_time(Expr *condition, Expr *a, Expr *b)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = a;
	choice->casetype = TIMESTAMPTZOID;
	choice->args = list_make1(when);
	choice->defresult = b;
	choice->location = when->location = -1;
	return (Expr *) choice;
}

static const RangeTblEntry *
source_of(const Var *var, const Walk *walk)
{
	return rt_fetch(var->varno, list_nth(walk->levels, (int) var->varlevelsup));
}

/* "value" reads one of relata's columns, or else "column" is RELATA_COLUMN_COUNT. */
static Node *
pin_own_column(Expr *value, RelataColumn column, const Walk *walk)
{
	/* The tag changes when its version is closed, and holds the row's secret. */
	if (column == RELATA_TAG)
	{
		note_change(walk, "reads _relata");
		return (Node *) makeNullConst(BYTEAOID, -1, InvalidOid);
	}
	if (column != RELATA_SYSTEM_TO)
		return (Node *) value;
	note_change(walk, "reads system_to");
	return (Node *)
		choose_time(relata_compare_times(value, BTGreaterStrategyNumber,
										 relata_time_constant(walk->pinning->system_time)),
					relata_time_constant(DT_NOEND), copyObject(value));
}

/* Is this a call such as relata.system_from(t), on a table's alias? */
static bool
asks_for_own_column(const FuncExpr *call, const Walk *walk)
{
	const Var *row = relata_column_asked_by(call) != RELATA_COLUMN_COUNT ? linitial(call->args) :
																		   NULL;

	return row != NULL && IsA(row, Var) && row->varattno == InvalidAttrNumber &&
		   source_of(row, walk)->rtekind == RTE_RELATION;
}

static Node *
pin_var(Var *var, const Walk *walk)
{
	const RangeTblEntry *rte = source_of(var, walk);
	RelataColumn column = 0;
	const RelataTable *table = rte->rtekind == RTE_RELATION ? relata_table(rte->relid) : NULL;
	RelataPinnedTable *pinned;

	if (var->varattno == InvalidAttrNumber && (table != NULL || rte->rtekind == RTE_JOIN))
		relata_exhibit_refuse(psprintf("uses the whole row of \"%s\" as a value",
									   rte->eref->aliasname),
							  "Name its columns, or take the row from a subquery.");
	if (table == NULL)
		return (Node *) var;
	if (var->varattno < 0)
		relata_exhibit_refuse(psprintf("reads system column %s",
									   get_attname(rte->relid, var->varattno, false)),
							  "A version is named by _row_id and system_from.");
	pinned = note_table(walk->pinning, rte->relid);
	pinned->columns = bms_add_member(pinned->columns, var->varattno);
	while (column < RELATA_COLUMN_COUNT && table->attnums[column] != var->varattno)
		column++;
	return pin_own_column((Expr *) var, column, walk);
}

static Expr *
no_later_than(Expr *time, TimestampTz limit)
{
	return relata_call(F_TIMESTAMPTZ_SMALLER, list_make2(time, relata_time_constant(limit)));
}

/*
 * Rewrite a time predicate so that it reads no system time after the pin.  At
 * the pin, every later time looked like the pin itself.
 */
static Node *
pin_predicate(FuncExpr *call, Walk *walk)
{
	const char *name = relata_extension_function_name(call->funcid);
	const Oid types[] = {RECORDOID, TIMESTAMPTZOID, TIMESTAMPTZOID};
	TimestampTz pin = walk->pinning->system_time;
	Expr *args[3] = {0};

	for (int i = 0; i < list_length(call->args); i++)
		args[i] = i > 0 ? (Expr *) pin_expression(list_nth(call->args, i), walk) :
						  linitial(call->args);
	if (strcmp(name, "as_of") == 0 && args[2] == NULL)
		return (Node *) relata_call(call->funcid, list_make2(args[0], args[1]));
	if (strcmp(name, "valid_between") == 0)
		return (Node *) relata_call(call->funcid, list_make3(args[0], args[1], args[2]));
	note_change(walk, psprintf("uses relata.%s() for system time", name));
	if (strcmp(name, "as_of_current") == 0)
		return (Node *) relata_call(relata_extension_function("as_of", 3, types),
									list_make3(args[0], relata_time_constant(walk->pinning->now),
											   relata_time_constant(pin)));
	walk->pinning->reads_earlier = true;
	if (strcmp(name, "as_of_system") == 0)
		call->args = list_make2(args[0], no_later_than(args[1], pin));
	else if (strcmp(name, "all_versions") == 0) /* a private call keeps the deleted rows */
		return (Node *) relata_private_call(relata_extension_function("system_between", 3, types),
											list_make3(args[0], relata_time_constant(DT_NOBEGIN),
													   relata_time_constant(pin + 1)));
	else if (strcmp(name, "as_of") == 0)
		call->args = list_make3(args[0], args[1], no_later_than(args[2], pin));
	else
		call->args =
			list_make3(args[0],
					   choose_time(relata_compare_times(copyObject(args[1]), BTLessStrategyNumber,
														copyObject(args[2])),
								   no_later_than(args[1], pin), relata_time_constant(DT_NOEND)),
					   no_later_than(args[2], pin + 1));
	return (Node *) call;
}

static void
check_call(Oid function, Node *call, const Walk *walk)
{
	Walk body = {walk->pinning, NIL, lcons_oid(function, list_copy(walk->functions)), false};

	if (list_member_oid(walk->functions, function))
		return;
	foreach_ptr(Query, query, relata_call_check(function, call, walk->pinning))
	{
		if (walk->numbered && query->sortClause == NIL && get_func_retset(function) &&
			relata_may_read_versions((Node *) query))
			relata_exhibit_refuse(psprintf("numbers the rows of function %s, which has no ORDER BY",
										   format_procedure(function)),
								  "Add an ORDER BY clause to the function's query.");
		pin_query(query, body, ANY_SUBLINK);
	}
}

static bool
collect_function(Oid function, void *functions)
{
	*(List **) functions = lappend_oid(*(List **) functions, function);
	return false;
}

/* The values of these types are numbers that differ from one database to the next. */
static void
check_type(Oid type)
{
	if (type < FirstUnpinnedObjectId && type != REGCONFIGOID &&
		strncmp(format_type_be(type), "reg", strlen("reg")) == 0)
		relata_exhibit_refuse(psprintf("uses type %s", format_type_be(type)),
							  "Write the name as text.");
}

static bool
has_input(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Var) || IsA(node, Param) || IsA(node, SubLink) || IsA(node, CaseTestExpr) ||
			expression_tree_walker(node, has_input, context));
}

static void
check_node(Node *node, const Walk *walk)
{
	List *functions = NIL;

	if (IsA(node, SQLValueFunction))
		relata_exhibit_refuse("reads the clock or the state of the session",
							  "Write the value into the query.");
	else if (IsA(node, Const) || IsA(node, RelabelType))
		check_type(exprType(node));
	else if (IsA(node, CoerceToDomain))
		relata_call_require_trusted_type(exprType(node));
	else if (IsA(node, CoerceViaIO))
	{
		char category;
		bool preferred;

		check_type(exprType(node));
		relata_call_require_trusted_type(exprType(node));
		get_type_category_preferred(exprType(node), &category, &preferred);
		if (category == TYPCATEGORY_DATETIME && !has_input(node, NULL))
			relata_exhibit_refuse("turns text into a time as it runs, which can read the clock",
								  "Write the time as a literal.");
	}
	else
		check_functions_in_node(node, collect_function, &functions);
	foreach_oid(function, functions)
		check_call(function, node, walk);
}

static bool
is_liveness_test(const FuncExpr *call)
{
	return relata_is_call_of(call, "is_live") && IsA(linitial(call->args), Var);
}

static Node *
pin_expression(Node *node, Walk *walk)
{
	if (node == NULL)
		return NULL;
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, Var))
		return pin_var((Var *) node, walk);
	if (IsA(node, Query))
	{
		pin_query((Query *) node, *walk, ANY_SUBLINK);
		return node;
	}
	if (IsA(node, SubLink))
	{
		SubLink *link = (SubLink *) node;

		link->testexpr = pin_expression(link->testexpr, walk);
		pin_query(castNode(Query, link->subselect), *walk, link->subLinkType);
		return node;
	}
	if (IsA(node, FuncExpr))
		relata_call_expand_arguments((FuncExpr *) node);
	if (IsA(node, FuncExpr) && relata_is_predicate((FuncExpr *) node))
		return pin_predicate((FuncExpr *) node, walk);
	if (IsA(node, FuncExpr) && is_liveness_test((FuncExpr *) node))
		return node;
	if (IsA(node, FuncExpr) && asks_for_own_column((FuncExpr *) node, walk))
		return pin_own_column((Expr *) node, relata_column_asked_by((FuncExpr *) node), walk);
	check_node(node, walk);
	if (IsA(node, Aggref) && relata_order_aggregate((Aggref *) node, walk->pinning->breaks_ties))
		note_order(walk, "depends on the order of an aggregate's rows");
	return expression_tree_mutator(node, pin_expression, walk);
}

static void
check_relation(const RangeTblEntry *rte, RelataPinning *pinning)
{
	const RelataTable *table = relata_table(rte->relid);
	const char *name = get_rel_name(rte->relid);

	if (table == NULL || !(table->has_columns || table->has_companion))
		relata_exhibit_refuse(psprintf("reads \"%s\", which is not a relata table", name),
							  "Use relata.adopt() to keep a table's history.");
	if (table->root != table->relid)
		relata_exhibit_refuse(psprintf("reads partition \"%s\"", name),
							  "Read the partitioned table.");
	if (!rte->inh)
		relata_exhibit_refuse(psprintf("reads ONLY \"%s\", which always means the present", name),
							  "Leave out ONLY.");
	if (rte->tablesample != NULL)
		relata_exhibit_refuse(psprintf("samples \"%s\"", name), "Choose rows with WHERE.");
	note_table(pinning, rte->relid);
}

/* The planner will inline this function, so we may do so first and mend its body. */
static void
inline_function(RangeTblEntry *rte, const Walk *walk)
{
	FuncExpr *call = (FuncExpr *) linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	PlannerInfo *root = makeNode(PlannerInfo);
	RangeTblEntry expanded;
	Query *body;

	if (!IsA(call, FuncExpr) || call->funcid < FirstUnpinnedObjectId || walk->functions != NIL ||
		relata_extension_function_name(call->funcid) != NULL)
		return;
	relata_call_expand_arguments(call);
	expanded = *rte;
	root->glob = makeNode(PlannerGlobal);
	body = inline_set_returning_function(root, &expanded);
	if (body == NULL)
		return;
	(void) relata_call_check(call->funcid, (Node *) call, walk->pinning);
	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = body;
	rte->functions = NIL;
}

static void
note_view(Oid view, RelataPinning *pinning)
{
	const char *name = relata_qualified_name(view);
	const char *query =
		TextDatumGetCString(OidFunctionCall1(F_PG_GET_VIEWDEF_OID, ObjectIdGetDatum(view)));

	relata_definition_add(pinning, psprintf("view %s", name), query,
						  psprintf("CREATE VIEW %s AS\n%s", name, query));
}

static char *
policy_definition(Oid relid, const RowSecurityPolicy *policy)
{
	const Oid *roles = (const Oid *) ARR_DATA_PTR(policy->roles);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "CREATE POLICY %s ON %s%s FOR SELECT TO ",
					 quote_identifier(policy->policy_name), relata_qualified_name(relid),
					 policy->permissive ? "" : " AS RESTRICTIVE");
	for (int i = 0; i < ARR_DIMS(policy->roles)[0]; i++)
		appendStringInfo(sql, "%s%s", i > 0 ? ", " : "",
						 roles[i] == ACL_ID_PUBLIC ?
							 "PUBLIC" :
							 quote_identifier(GetUserNameFromId(roles[i], false)));
	appendStringInfo(sql, " USING (%s)",
					 deparse_expression((Node *) policy->qual,
										deparse_context_for(get_rel_name(relid), relid), false,
										false));
	return sql->data;
}

/* Each policy that bears on reading the table.  The rewriter has locked it, and applied some. */
static void
note_policies(Oid relid, RelataPinning *pinning)
{
	Relation rel = table_open(relid, NoLock);

	Assert(rel->rd_rsdesc != NULL);
	foreach_ptr(RowSecurityPolicy, policy, rel->rd_rsdesc->policies)
	{
		if (policy->qual != NULL && (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR))
			pinning->policies =
				list_append_unique(pinning->policies, makeString(policy_definition(relid, policy)));
	}
	table_close(rel, NoLock);
}

static RangeTblEntry *
pin_range_table_entry(RangeTblEntry *rte, Walk entry)
{
	Walk *walk = &entry;
	List *policies = rte->securityQuals;
	List *join_columns = rte->joinaliasvars;

	walk->numbered = walk->pinning->breaks_ties &&
					 (rte->funcordinality || list_length(rte->functions) > 1);
	if (rte->rtekind == RTE_FUNCTION)
		inline_function(rte, walk);
	if (OidIsValid(rte->relid) && get_rel_relkind(rte->relid) == RELKIND_VIEW)
		note_view(rte->relid, walk->pinning);
	else if (rte->rtekind == RTE_RELATION)
		check_relation(rte, walk->pinning);
	else if (rte->rtekind == RTE_NAMEDTUPLESTORE)
		relata_exhibit_refuse("reads a transition table", "Read the table itself.");
	if (rte->rtekind == RTE_RELATION && policies != NIL)
		note_policies(rte->relid, walk->pinning);
	walk->pinning->under_policies |= policies != NIL;
	relata_call_watch_policies((Node *) policies);

	/* Of a join's columns, only those that USING merges are ever read through it. */
	rte->securityQuals = NIL;
	rte->joinaliasvars = list_truncate(list_copy(join_columns), rte->joinmergedcols);
	rte = linitial(range_table_mutator(list_make1(rte), pin_expression, walk, 0));
	rte->joinaliasvars = list_concat(rte->joinaliasvars,
									 list_copy_tail(join_columns, rte->joinmergedcols));
	rte->securityQuals = policies;
	return rte;
}

/*
 * Pin one query level, and all below it.  "use" is the kind of subquery that
 * this is, or else ANY_SUBLINK.
 */
static void
pin_query(Query *query, Walk walk, SubLinkType use)
{
	List *rtable = query->rtable;
	bool breaks_ties = walk.pinning->breaks_ties;
	ListCell *cell;

	check_stack_depth();
	if (query->commandType != CMD_SELECT || query->rowMarks != NIL)
		relata_exhibit_refuse("changes or locks rows", "An exhibit holds a plain SELECT.");
	foreach_ptr(WindowFunc, call, relata_window_calls(query))
	{
		if (relata_order_window(query, call, breaks_ties))
			note_order(&walk, "depends on the order of a window's rows");

		/* This key is made of columns, and a system_to among those must be pinned. */
		if (breaks_ties)
			relata_break_window_ties(query, call);
	}
	if (use != EXISTS_SUBLINK && relata_order_query(query, use == ARRAY_SUBLINK, breaks_ties))
		note_order(&walk, "depends on the order of rows that may tie");

	walk.levels = lcons(rtable, list_copy(walk.levels));
	foreach(cell, rtable)
		lfirst(cell) = pin_range_table_entry(lfirst(cell), walk);
	query->rtable = NIL;
	query_tree_mutator(query, pin_expression, &walk, QTW_DONT_COPY_QUERY);
	query->rtable = rtable;
}

/* Make a rewritten query read at the pinned system time, changing it in place, or refuse it. */
void
relata_pin_query(Query *query, RelataPinning *pinning)
{
	pin_query(query, (Walk){.pinning = pinning}, ANY_SUBLINK);
}
