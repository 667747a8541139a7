/*-------------------------------------------------------------------------
 * period_plan.c
 *		Have INSERT, UPDATE and MERGE compute the period that will be stored.
 *
 * Each assignment to valid_from or valid_to is given a value to take in place of NULL.  Its cast
 * to the column's precision becomes fit_time(), which does not round now into the future.
 * A version from a dump is not rounded at all: the ledger has sealed it as it is.
 *
 * The rewriter has run, so defaults are in place, and a view has become its table.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/table/period.h"

/* One column of the period, in one statement. */
typedef struct Assignment
{
	Query *query;
	RelataColumn column;
	AttrNumber attnum;
	int32 precision;
	bool from_dump;
} Assignment;

static Const *
precision_constant(int32 precision)
{
	return makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(precision), false, true);
}

/*
 * Replace the implicit cast to the column's precision with fit_time().  A cast
 * that the user wrote stays.  An INSERT of several rows has its casts in their
 * lists.
 */
static void
replace_cast(const Assignment *assignment, Expr *value)
{
	FuncExpr *cast = (FuncExpr *) value;
	const Var *var = (const Var *) value;
	ListCell *row;

	if (IsA(value, Var))
	{
		foreach(row, rt_fetch(var->varno, assignment->query->rtable)->values_lists)
			if (!IsA(list_nth(lfirst(row), var->varattno - 1), Var))
				replace_cast(assignment, list_nth(lfirst(row), var->varattno - 1));
	}
	else if (IsA(value, FuncExpr) && cast->funcid == F_TIMESTAMPTZ_TIMESTAMPTZ_INT4 &&
			 cast->funcformat == COERCE_IMPLICIT_CAST)
	{
		Oid fit = relata_period_fit_function();

		if (assignment->from_dump)
			lsecond(cast->args) = precision_constant(-1);
		else if (OidIsValid(fit))
			cast->funcid = fit;
	}
}

/* Return what a NULL stands for: infinity as an end, and as a start the old value or now. */
static Expr *
in_place_of_null(const Assignment *assignment, CmdType command)
{
	Expr *now;

	if (assignment->column == RELATA_VALID_TO)
		return (Expr *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
								  TimestampTzGetDatum(DT_NOEND), false, FLOAT8PASSBYVAL);
	if (command == CMD_UPDATE)
		return (Expr *) makeVar(assignment->query->resultRelation, assignment->attnum,
								TIMESTAMPTZOID, assignment->precision, InvalidOid, 0);
	now = (Expr *) makeFuncExpr(F_STATEMENT_TIMESTAMP, TIMESTAMPTZOID, NIL, InvalidOid, InvalidOid,
								COERCE_EXPLICIT_CALL);
	if (assignment->precision < 0)
		return now;
	now = (Expr *) makeFuncExpr(F_TIMESTAMPTZ_TIMESTAMPTZ_INT4, TIMESTAMPTZOID,
								list_make2(now, precision_constant(assignment->precision)),
								InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
	replace_cast(assignment, now);
	return now;
}

/*
 * Is the expression plainly never NULL?  True of the usual defaults, so that
 * most statements stay as they are.
 */
static bool
is_never_null(const Expr *value)
{
	if (IsA(value, Const))
		return !((const Const *) value)->constisnull;
	return IsA(value, FuncExpr) && ((const FuncExpr *) value)->funcid == F_STATEMENT_TIMESTAMP;
}

static TargetEntry *
entry_for(List *targets, AttrNumber attnum)
{
	foreach_ptr(TargetEntry, entry, targets)
		if (entry->resno == attnum && !entry->resjunk)
			return entry;
	return NULL;
}

/*
 * Add a target entry for a period column, in order.  An INSERT has none if the
 * default was dropped.
 */
static List *
add_entry(const Assignment *assignment, List *targets)
{
	int place = 0;

	while (place < list_length(targets) &&
		   list_nth_node(TargetEntry, targets, place)->resno < assignment->attnum)
		place++;
	return list_insert_nth(
		targets, place,
		makeTargetEntry(in_place_of_null(assignment, CMD_INSERT), assignment->attnum,
						pstrdup(relata_columns[assignment->column].name), false));
}

static List *
complete_column(const Assignment *assignment, CmdType command, List *targets)
{
	TargetEntry *entry = entry_for(targets, assignment->attnum);
	CoalesceExpr *value;

	if (entry == NULL)
		return command == CMD_INSERT ? add_entry(assignment, targets) : targets;
	if (assignment->precision >= 0)
		replace_cast(assignment, entry->expr);
	if (is_never_null(entry->expr))
		return targets;
	value = makeNode(CoalesceExpr);
	value->coalescetype = TIMESTAMPTZOID;
	value->args = list_make2(entry->expr, in_place_of_null(assignment, command));
	value->location = -1;
	entry->expr = (Expr *) value;
	return targets;
}

static List *
complete_targets(Query *query, const RelataTable *table, CmdType command, List *targets)
{
	if (command != CMD_INSERT && command != CMD_UPDATE)
		return targets;
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
	{
		Assignment assignment = {
			.query = query, .column = column, .attnum = table->attnums[column]};
		Oid type;
		Oid collation;

		if (get_attgenerated(table->relid, assignment.attnum))
			continue;
		get_atttypetypmodcoll(table->relid, assignment.attnum, &type, &assignment.precision,
							  &collation);
		assignment.from_dump = table->loading && command == CMD_INSERT &&
							   entry_for(targets, table->attnums[RELATA_TAG]) != NULL &&
							   entry_for(targets, table->attnums[RELATA_ROW_ID]) != NULL;
		targets = complete_column(&assignment, command, targets);
	}
	return targets;
}

static void
complete_statement(Query *query)
{
	const RelataTable *table;

	if (query->resultRelation == 0 || query->commandType == CMD_DELETE)
		return;
	table = relata_relation(rt_fetch(query->resultRelation, query->rtable)->relid);
	if (table == NULL || !table->has_columns)
		return;
	query->targetList = complete_targets(query, table, query->commandType, query->targetList);
	if (query->onConflict != NULL)
		query->onConflict->onConflictSet =
			complete_targets(query, table, CMD_UPDATE, query->onConflict->onConflictSet);
	foreach_ptr(MergeAction, action, query->mergeActionList)
		action->targetList =
			complete_targets(query, table, action->commandType, action->targetList);
}

/* Complete the assignments of a query, and of the writes in its WITH. */
PlannedStmt *
relata_period_plan(RelataPlanning *planning)
{
	Query *query = planning->query;

	complete_statement(query);
	if (query->hasModifyingCTE)
	{
		foreach_node(CommonTableExpr, cte, query->cteList)
			complete_statement(castNode(Query, cte->ctequery));
	}
	return relata_planning_run(planning);
}
