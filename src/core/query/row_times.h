/*-------------------------------------------------------------------------
 * row_times.h
 *		Check a time that comes from a row, whether or not the row finds a partner.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_ROW_TIMES_H
#define RELATA_QUERY_ROW_TIMES_H

#include "executor/execdesc.h"
#include "optimizer/paths.h"

#include "core/store/horizon.h"
#include "hooks.h"

extern FuncExpr *relata_checked_time(const Expr *clause);
extern FuncExpr *relata_compared_time(const Expr *clause);
extern const RelataTable *relata_table_asked(const FuncExpr *call);
extern bool relata_asks_limited_past(const FuncExpr *call);
extern Relids relata_time_sources(PlannerInfo *root, const FuncExpr *call);
extern PlannedStmt *relata_row_times_run_planner(RelataPlanning *planning);
extern void relata_row_times_plan(PlannerInfo *root, RelOptInfo *rel);

/* row_times_order.c */
extern RelOptInfo *relata_row_times_search(PlannerInfo *root, List *rels,
										   join_search_hook_type search);

/* row_times_watch.c */
extern void relata_row_times_start(QueryDesc *query, TimestampTz asked_at);

#endif
