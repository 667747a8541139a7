/*-------------------------------------------------------------------------
 * scan.h
 *		What relata's custom scans of one relation have in common.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCAN_H
#define RELATA_QUERY_SCAN_H

#include "nodes/extensible.h"

/* "column op value", where the value does not depend on the scanned row. */
typedef struct RelataComparison
{
	int strategy;
	Oid operator;
	Expr *value;
} RelataComparison;

extern bool relata_scan_match(RestrictInfo *clause, RelOptInfo *rel, AttrNumber attnum, Oid family,
							  Oid collation, RelataComparison *comparison);
extern Expr *relata_scan_time_bound(List *clauses, RelOptInfo *rel, AttrNumber attnum, bool upper);
extern TimestampTz relata_scan_evaluate_time(ExprState *time, ExprContext *context, bool *isnull);
extern CustomPath *relata_scan_path(RelOptInfo *rel, ParamPathInfo *parameters, Cost cost,
									const CustomPathMethods *methods);
extern CustomScan *relata_scan_plan(RelOptInfo *rel, List *tlist, List *clauses,
									const CustomScanMethods *methods);
extern void relata_scan_use_heap_slot(CustomScanState *state);
extern TupleTableSlot *relata_scan_execute(CustomScanState *state, ExecScanAccessMtd next);

#endif
