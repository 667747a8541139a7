/*-------------------------------------------------------------------------
 * portion_plan.c
 *		Plan an UPDATE or DELETE whose WHERE has relata.portion(a, b).
 *
 * It stays an ordinary statement, with its privileges, policies, triggers and RETURNING.
 * The call becomes a test for overlap, and an UPDATE also sets the period to the
 * overlap.  The rest is done by the node of portion_node.c, which we put directly
 * under ModifyTable.
 *
 * A plain UPDATE or DELETE of a table with a timeline key gets that node too, so that
 * it does not miss the pieces of a row that was split while it waited.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/tables.h"
#include "core/query/expression.h"
#include "core/query/own_columns.h"
#include "core/table/period.h"
#include "feature/portion/key_lock.h"
#include "feature/portion/portion.h"
#include "feature/portion/supersede.h"

/* The table that a statement changes. */
typedef struct Target
{
	Query *query;
	RangeTblEntry *rte;
	RelataTable table;
	Index depth; /* of the subquery that a walk is in */
} Target;

/* The places of the calls that are joined to the condition by AND. */
static List *
find_calls(Node **place, List *found)
{
	ListCell *cell;

	check_stack_depth();
	if (*place == NULL)
		return found;
	if (!is_andclause(*place))
		return relata_is_call_of(*place, "portion") ? lappend(found, place) : found;
	foreach(cell, castNode(BoolExpr, *place)->args)
		found = find_calls((Node **) &lfirst(cell), found);
	return found;
}

static Expr *
column(const Target *target, AttrNumber attnum)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(target->rte->relid, attnum, &type, &typmod, &collation);
	return (Expr *) makeVar(target->query->resultRelation, attnum, type, typmod, collation, 0);
}

static Expr *
own_column(const Target *target, RelataColumn which)
{
	return relata_own_column(&target->table,
							 makeVar(target->query->resultRelation, 0, InvalidOid, -1, InvalidOid,
									 0),
							 which);
}

/* An argument of the call, which may have been given by name.  NULL means open. */
static Expr *
bound(const Target *target, const FuncExpr *call, int number, TimestampTz open)
{
	CoalesceExpr *result = makeNode(CoalesceExpr);
	Node *given = list_nth(call->args, number);

	if (IsA(given, NamedArgExpr) && ((NamedArgExpr *) given)->argnumber != number)
		given = list_nth(call->args, 1 - number);
	if (IsA(given, NamedArgExpr))
		given = (Node *) ((NamedArgExpr *) given)->arg;
	given = (Node *) relata_period_time_expression(&target->table.period, (Expr *) given, true);
	if (IsA(given, Const))
		return ((Const *) given)->constisnull ? relata_time_constant(open) : (Expr *) given;
	result->coalescetype = TIMESTAMPTZOID;
	result->args = list_make2(given, relata_time_constant(open));
	result->location = -1;
	return (Expr *) result;
}

/* A bound becomes the start of one piece and the end of another, so it must fit both columns. */
static Expr *
fit(const Target *target, Expr *time)
{
	Relation rel = table_open(target->rte->relid, NoLock);
	int32 precision = relata_period_precision(RelationGetDescr(rel), target->table.attnums);
	Oid function;

	table_close(rel, NoLock);
	if (precision < 0)
		return time;
	function = relata_period_fit_function();
	return relata_call(OidIsValid(function) ? function : F_TIMESTAMPTZ_TIMESTAMPTZ_INT4,
					   list_make2(time, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
												  Int32GetDatum(precision), false, true)));
}

/*
 * Make a volatile bound safe to use in several places, by computing it once in
 * a function scan that is added to FROM.  Any other bound is returned as it is.
 */
static Expr *
stabilize(Query *query, Expr *time)
{
	RangeTblEntry *rte;
	RangeTblFunction *function;
	RangeTblRef *reference;

	if (!contain_volatile_functions((Node *) time))
		return time;
	if (contain_vars_of_level((Node *) time, 0))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("bound of a portion cannot both use a column and call a volatile function"),
				 errhint("Compute the bound in a WITH query, or declare the function STABLE.")));
	function = makeNode(RangeTblFunction);
	function->funcexpr = (Node *) time;
	function->funccolcount = 1;
	rte = makeNode(RangeTblEntry);
	rte->rtekind = RTE_FUNCTION;
	rte->functions = list_make1(function);
	rte->eref = makeAlias("portion", list_make1(makeString(pstrdup("bound"))));
	query->rtable = lappend(query->rtable, rte);
	reference = makeNode(RangeTblRef);
	reference->rtindex = list_length(query->rtable);
	query->jointree->fromlist = lappend(query->jointree->fromlist, reference);
	return (Expr *) makeVar(reference->rtindex, 1, TIMESTAMPTZOID, -1, InvalidOid, 0);
}

static Expr *
cut(const Target *target, RelataColumn which, Expr *time)
{
	MinMaxExpr *result = makeNode(MinMaxExpr);

	result->minmaxtype = TIMESTAMPTZOID;
	result->op = which == RELATA_VALID_FROM ? IS_GREATEST : IS_LEAST;
	result->args = list_make2(own_column(target, which), copyObject(time));
	result->location = -1;
	return (Expr *) result;
}

/* Constants that are in order need no check.  That spares a plan node, and much planning. */
static Node *
overlaps(const Target *target, Expr *from, Expr *to)
{
	const Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID};
	List *conditions =
		list_make2(relata_compare_times(own_column(target, RELATA_VALID_FROM), BTLessStrategyNumber,
										copyObject(to)),
				   relata_compare_times(own_column(target, RELATA_VALID_TO),
										BTGreaterStrategyNumber, copyObject(from)));

	if (!IsA(from, Const) || !IsA(to, Const) ||
		DatumGetTimestampTz(((Const *) from)->constvalue) >=
			DatumGetTimestampTz(((Const *) to)->constvalue))
		conditions = lcons(relata_call(relata_extension_function("require_portion", 2, types),
									   copyObject(list_make2(from, to))),
						   conditions);
	return (Node *) make_andclause(conditions);
}

/*
 * Let the statement assign the period without the UPDATE privilege on it.
 *
 * The executor must know that the period is assigned, for the sake of generated
 * columns and triggers, but the user needs no privilege on it.  So the check of the
 * user's own assignments moves to a second entry of the range table.
 */
static void
set_update_privilege_aside(const Target *target)
{
	RTEPermissionInfo *privileges = compat_rte_privileges(target->query, target->rte);
	RangeTblEntry *second = copyObject(target->rte);
	RTEPermissionInfo *moved;

	second->inh = false;
	second->securityQuals = NIL;
	target->query->rtable = lappend(target->query->rtable, second);
	compat_copy_privileges(target->query, second);
	moved = compat_rte_privileges(target->query, second);
	moved->requiredPerms &= ACL_UPDATE;
	privileges->requiredPerms &= ~ACL_UPDATE;
}

static void
assign(const Target *target, AttrNumber attnum, Expr *value)
{
	RTEPermissionInfo *privileges = compat_rte_privileges(target->query, target->rte);
	char *name = get_attname(target->rte->relid, attnum, false);
	int member = attnum - FirstLowInvalidHeapAttributeNumber;
	TargetEntry *entry = makeTargetEntry(value, attnum, name, false);

	if (bms_is_member(member, privileges->updatedCols))
		ereport(ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR),
				 errmsg("cannot set column \"%s\" in an update of a portion", name),
				 errhint(
					 "The portion sets the period. To move a row in time, use a plain UPDATE.")));
	privileges->updatedCols = bms_add_member(privileges->updatedCols, member);
	target->query->targetList = lcons(entry, target->query->targetList);
}

/* Have an UPDATE set the period to its overlap with the portion. */
static void
assign_period(const Target *target, Expr *from, Expr *to)
{
	const RelataPeriod *period = &target->table.period;
	bool is_range = relata_period_is_range(period);
	Expr *value = NULL;

	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
	{
		Expr *time = cut(target, end, end == RELATA_VALID_FROM ? from : to);
		AttrNumber attnum = get_attnum(target->rte->relid, NameStr(period->columns[end]));

		if (!relata_has_period(&target->table))
		{
			assign(target, target->table.attnums[end], time);
			continue;
		}
		if (value == NULL || !is_range)
			value = column(target, attnum);
		value = relata_period_value_expression(value, end, time);
		if (!is_range || end == RELATA_VALID_TO)
			assign(target, attnum, value);
	}
}

/*
 * Make relata.is_live() of the target look at the row's tag.  The planner stage
 * would otherwise assume that every row of a target is live, but here it may be
 * an ended one.
 */
static Node *
ask_tag_if_live(Node *node, Target *target)
{
	const Var *row = relata_is_call_of(node, "is_live") ?
						 linitial(((FuncExpr *) node)->args) :
						 NULL;
	RowExpr *tag;

	if (node != NULL && IsA(node, Query))
	{
		target->depth++;
		node = (Node *) query_tree_mutator((Query *) node, ask_tag_if_live, target, 0);
		target->depth--;
		return node;
	}
	if (row == NULL || !IsA(row, Var) || row->varno != target->query->resultRelation ||
		row->varlevelsup != target->depth || row->varattno != InvalidAttrNumber)
		return expression_tree_mutator(node, ask_tag_if_live, target);
	tag = makeNode(RowExpr);
	tag->args = list_make1(relata_own_column(&target->table, row, RELATA_TAG));
	tag->row_typeid = RECORDOID;
	tag->colnames = list_make1(makeString(pstrdup(relata_columns[RELATA_TAG].name)));
	tag->location = -1;
	return (Node *) relata_call(((FuncExpr *) node)->funcid, list_make1(tag));
}

static bool
asks_if_live(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, asks_if_live, context, 0);
	return relata_is_call_of(node, "is_live") ||
		   expression_tree_walker(node, asks_if_live, context);
}

/* A ctid names a live row, and an ended one may happen to have the same. */
static bool
reaches_ended_rows(const Target *target)
{
	foreach_ptr(const Var, var, pull_vars_of_level(target->query->jointree->quals, 0))
		if (IsA(var, Var) && var->varno == target->query->resultRelation && var->varattno < 0 &&
			var->varattno != TableOidAttributeNumber)
			return false;
	return target->rte->inh;
}

static void
add_junk_columns(Target *target, Expr *from, Expr *to, bool with_ended)
{
	Query *query = target->query;
	const RelataKey *key = relata_locking_key(target->rte->relid);

	relata_add_target(query, cut(target, RELATA_VALID_FROM, from), PORTION_FROM, true);
	relata_add_target(query, cut(target, RELATA_VALID_TO, to), PORTION_TO, true);
	relata_add_target(query, own_column(target, RELATA_ROW_ID), PORTION_ROW_ID, true);
	if (with_ended)
		relata_add_target(query, own_column(target, RELATA_TAG), PORTION_TAG, true);
	for (int i = 0; key != NULL && i < key->ncolumns; i++)
		relata_add_target(query,
						  column(target, get_attnum(target->rte->relid, NameStr(key->columns[i]))),
						  PORTION_KEY, true);
}

static Target
describe_target(Query *query)
{
	RangeTblEntry *rte = rt_fetch(query->resultRelation, query->rtable);
	const RelataTable *table = relata_table(rte->relid);

	if (table == NULL || !(table->has_columns || table->has_companion))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot write to a portion of \"%s\", which is not a relata table",
						get_rel_name(rte->relid)),
				 errhint("Use relata.adopt() on a plain table. A view must be automatically "
						 "updatable.")));
	relata_require_stated_periods(table, "write to a portion of");
	relata_table_require_history(table);
	if (!relata_has_period(table) && !relata_plans_superseding(query) &&
		(get_attgenerated(rte->relid, table->attnums[RELATA_VALID_FROM]) ||
		 get_attgenerated(rte->relid, table->attnums[RELATA_VALID_TO])))
		ereport(ERROR,
				(errcode(ERRCODE_GENERATED_ALWAYS),
				 errmsg("cannot write to a portion of \"%s\", whose period is generated",
						get_rel_name(rte->relid)),
				 errhint("Update the columns that the period is computed from.")));
	return (Target){query, rte, *table, 0};
}

/* A cursor names just one row, whatever has become of it. */
static bool
watch_for_splits(Query *query)
{
	RangeTblEntry *rte = rt_fetch(query->resultRelation, query->rtable);
	const RelataTable *table = relata_table(rte->relid);
	const Node *condition = query->jointree->quals;

	if (table == NULL || !table->has_timeline_key || !OidIsValid(table->history) ||
		table->adopting || (condition != NULL && IsA(condition, CurrentOfExpr)))
		return false;
	relata_add_target(query, own_column(&(Target){query, rte, *table, 0}, RELATA_ROW_ID),
					  PORTION_ROW_ID, true);
	return true;
}

/*
 * Rewrite one UPDATE or DELETE that has a portion, or whose table has a
 * timeline key.  Returns true if its plan will need our node.
 */
static bool
rewrite_statement(Query *query)
{
	bool writes = query->commandType == CMD_UPDATE || query->commandType == CMD_DELETE;
	List *calls = writes ? find_calls(&query->jointree->quals, NIL) : NIL;
	Node **place;
	Target target;
	bool with_ended;
	bool asks;
	Expr *from;
	Expr *to;

	/* It has been here before, if core/query/replan.c sends it. */
	if (writes &&
		ExecFindJunkAttributeInTlist(query->targetList, PORTION_ROW_ID) != InvalidAttrNumber)
		return true;
	if (calls == NIL)
		return writes && watch_for_splits(query);
	if (list_length(calls) > 1)
		ereport(ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR),
				 errmsg("a statement can have only one portion"),
				 errhint("To write several, join to a table of periods and use its columns as the "
						 "bounds.")));
	target = describe_target(query);
	with_ended = reaches_ended_rows(&target);
	asks = asks_if_live((Node *) query, NULL);
	place = linitial(calls);
	from = stabilize(query, fit(&target, bound(&target, (FuncExpr *) *place, 0, DT_NOBEGIN)));
	to = stabilize(query, fit(&target, bound(&target, (FuncExpr *) *place, 1, DT_NOEND)));
	*place = overlaps(&target, from, to);
	if (asks)
	{
		query->jointree->quals = ask_tag_if_live(query->jointree->quals, &target);
		query->targetList = (List *) ask_tag_if_live((Node *) query->targetList, &target);
		query->returningList = (List *) ask_tag_if_live((Node *) query->returningList, &target);
	}
	if (query->commandType == CMD_UPDATE)
	{
		set_update_privilege_aside(&target);
		assign_period(&target, from, to);
	}
	add_junk_columns(&target, from, to, with_ended);
	return true;
}

static bool
may_have_effects(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE && function != F_NEXTVAL &&
		   (function >= FirstNormalObjectId || func_parallel(function) != PROPARALLEL_SAFE);
}

static bool
calls_for_effect(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, calls_for_effect, context, 0);
	return check_functions_in_node(node, may_have_effects, context) ||
		   expression_tree_walker(node, calls_for_effect, context);
}

/* RETURNING is not computed until the rows are locked. */
static RelataRepeat
judge_repeat(const Query *query)
{
	Query finding = *query;

	finding.returningList = NIL;
	if (!contain_volatile_functions((Node *) &finding))
		return REPEAT_UNSEEN;
	return calls_for_effect((Node *) &finding, NULL) ? REPEAT_AFTER_UNDO : REPEAT_HARMLESS;
}

static void
add_node(const PlannedStmt *statement, Plan *plan, RelataRepeat repeat)
{
	const ModifyTable *modify = (const ModifyTable *) plan;
	List *assigned = NIL;
	Oid relid;

	if (plan == NULL || !IsA(plan, ModifyTable) ||
		ExecFindJunkAttributeInTlist(outerPlan(plan)->targetlist, PORTION_ROW_ID) ==
			InvalidAttrNumber)
		return;
	relid = rt_fetch(linitial_int(modify->resultRelations), statement->rtable)->relid;
	if (modify->operation == CMD_UPDATE)
	{
		foreach_int(attnum, linitial(modify->updateColnosLists))
			assigned = lappend(assigned,
							   makeString(get_attname(relid, (AttrNumber) attnum, false)));
	}
	outerPlan(plan) = relata_portion_node(outerPlan(plan), assigned, repeat);
}

/* Rewrite the writes to timelines in a query, and add our node to their plans. */
PlannedStmt *
relata_portion_plan(RelataPlanning *planning)
{
	Query *query = planning->query;
	bool found = false;
	PlannedStmt *statement;
	RelataRepeat repeat;
	int settings;

	if ((query->resultRelation > 0 || query->hasModifyingCTE) && relata_extension() != NULL)
	{
		found = rewrite_statement(query);
		foreach_ptr(CommonTableExpr, cte, query->cteList)
			found |=
				rewrite_statement(castNode(Query, cte->ctequery));
	}
	if (!found)
		return relata_planning_run(planning);

	repeat = judge_repeat(query);

	/* Ended rows need not meet today's constraints.  Partitions are still pruned. */
	settings = NewGUCNestLevel();
	relata_set_config("constraint_exclusion", "off", GUC_ACTION_SAVE);
	statement = relata_planning_run(planning);
	AtEOXact_GUC(true, settings);
	compat_finish_privileges(statement);
	add_node(statement, statement->planTree, repeat);
	foreach_ptr(Plan, subplan, statement->subplans)
		add_node(statement, subplan, repeat);
	return statement;
}

PG_FUNCTION_INFO_V1(relata_portion);
/*
 * SQL function relata.portion().  The planner stage removes each call that is
 * in a valid place, so this only raises an error.
 */
Datum
relata_portion(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("relata.portion() cannot be used here"),
			 errdetail("It stands in the WHERE of an UPDATE or DELETE, joined by AND."),
			 errhint("To read the rows that overlap a period, use relata.valid_between().")));
}

PG_FUNCTION_INFO_V1(relata_require_portion);
/* SQL function relata_internal.require_portion(): true, or an error if empty or inverted. */
Datum
relata_require_portion(PG_FUNCTION_ARGS)
{
	TimestampTz from = PG_GETARG_TIMESTAMPTZ(0);
	TimestampTz to = PG_GETARG_TIMESTAMPTZ(1);

	if (from >= to)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("portion of valid time is %s", from == to ? "empty" : "inverted"),
				 errhint("Its start must be earlier than its end.")));
	PG_RETURN_BOOL(true);
}
