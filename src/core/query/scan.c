/*-------------------------------------------------------------------------
 * scan.c
 *		What relata's custom scans of one relation have in common.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/query/scan.h"

static bool
is_column(Node *node, const RelOptInfo *rel, AttrNumber attnum)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varno == (int) rel->relid &&
		   ((Var *) node)->varattno == attnum;
}

/*
 * Does the clause compare the column by an operator of this btree family, in a
 * way that a scan may use as a key?  If so, fills in *comparison, commuted if
 * need be so that the column is on the left.
 */
bool
relata_scan_match(RestrictInfo *clause, RelOptInfo *rel, AttrNumber attnum, Oid family,
				  Oid collation, RelataComparison *comparison)
{
	OpExpr *operation = (OpExpr *) clause->clause;

	if (!is_opclause(operation) || list_length(operation->args) != 2 || clause->pseudoconstant ||
		(OidIsValid(collation) && operation->inputcollid != collation))
		return false;
	if (is_column(linitial(operation->args), rel, attnum) &&
		!bms_is_member((int) rel->relid, clause->right_relids))
		*comparison = (RelataComparison){0, operation->opno, lsecond(operation->args)};
	else if (is_column(lsecond(operation->args), rel, attnum) &&
			 !bms_is_member((int) rel->relid, clause->left_relids))
		*comparison = (RelataComparison){0, get_commutator(operation->opno),
										 linitial(operation->args)};
	else
		return false;
	comparison->strategy = get_op_opfamily_strategy(comparison->operator, family);
	return comparison->strategy != 0 && restriction_is_securely_promotable(clause, rel) &&
		   !contain_volatile_functions((Node *) comparison->value) &&
		   !contain_subplans((Node *) comparison->value);
}

/*
 * Find an expression in the clauses that bounds a time column from above, or
 * from below unless "upper".  Returns NULL if there is none.  It may be a date
 * or a timestamp, so evaluate it with relata_scan_evaluate_time().
 */
Expr *
relata_scan_time_bound(List *clauses, RelOptInfo *rel, AttrNumber attnum, bool upper)
{
	Oid family = relata_time_family();
	RelataComparison found;

	foreach_ptr(RestrictInfo, restriction, clauses)
		if (relata_scan_match(restriction, rel, attnum, family, InvalidOid, &found) &&
			(upper ? found.strategy <= BTEqualStrategyNumber :
					 found.strategy >= BTEqualStrategyNumber))
			return found.value;
	return NULL;
}

/*
 * Evaluate a timestamptz, timestamp or date, to compare it with timestamptz values.  One that
 * a cast would refuse gives a value between the finite times and infinity, as it compares.
 */
TimestampTz
relata_scan_evaluate_time(ExprState *time, ExprContext *context, bool *isnull)
{
	Datum value = ExecEvalExprSwitchContext(time, context, isnull);
	Oid type = exprType((Node *) time->expr);
	TimestampTz result = DatumGetTimestampTz(value);
	int overflow = 0;

	if (*isnull || type == TIMESTAMPTZOID)
		return result;
	type = getBaseType(type);
	if (type == DATEOID)
		result = date2timestamptz_opt_overflow(DatumGetDateADT(value), &overflow);
	else if (type == TIMESTAMPOID)
		result = timestamp2timestamptz_opt_overflow(DatumGetTimestamp(value), &overflow);
	if (overflow != 0)
		return overflow > 0 ? END_TIMESTAMP : MIN_TIMESTAMP - 1;
	return result;
}

/* Make a CustomPath for a base relation, with this total cost.  "parameters" may be NULL. */
CustomPath *
relata_scan_path(RelOptInfo *rel, ParamPathInfo *parameters, Cost cost,
				 const CustomPathMethods *methods)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.param_info = parameters;
	path->path.rows = parameters != NULL ? parameters->ppi_rows : rel->rows;
	path->path.total_cost = cost;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = methods;
	return path;
}

/* Make the CustomScan node for such a path.  All the clauses become its filter. */
CustomScan *
relata_scan_plan(RelOptInfo *rel, List *tlist, List *clauses, const CustomScanMethods *methods)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->scan.scanrelid = rel->relid;
	scan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	scan->methods = methods;
	return scan;
}

/*
 * Give a custom scan a slot of its table's own kind, and compile its projection
 * and filter again for that.  The executor set it up with a virtual slot, which
 * has no ctid.  Call this from BeginCustomScan.
 */
void
relata_scan_use_heap_slot(CustomScanState *state)
{
	Relation rel = state->ss.ss_currentRelation;

	ExecInitScanTupleSlot(state->ss.ps.state, &state->ss, RelationGetDescr(rel),
						  table_slot_callbacks(rel));
	ExecAssignScanProjectionInfo(&state->ss);
	state->ss.ps.qual = ExecInitQual(state->ss.ps.plan->qual, &state->ss.ps);
}

static bool
no_recheck(ScanState *state, TupleTableSlot *slot)
{
	return true;
}

/* Return a custom scan's next row from "next", filtered and projected by ExecScan(). */
TupleTableSlot *
relata_scan_execute(CustomScanState *state, ExecScanAccessMtd next)
{
	return ExecScan(&state->ss, next, no_recheck);
}
