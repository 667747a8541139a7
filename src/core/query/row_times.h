/*-------------------------------------------------------------------------
 * row_times.h
 *		Check a time that comes from a row, whether or not the row finds a partner.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_ROW_TIMES_H
#define RELATA_QUERY_ROW_TIMES_H

#include "executor/execdesc.h"
#include "nodes/pathnodes.h"

#include "hooks.h"

extern PlannedStmt *relata_row_times_run_planner(RelataPlanning *planning);
extern void relata_row_times_plan(PlannerInfo *root, RelOptInfo *rel);
extern void relata_row_times_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
								  RelOptInfo *inner);
extern void relata_row_times_start(QueryDesc *query, TimestampTz asked_at);

#endif
