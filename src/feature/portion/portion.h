/*-------------------------------------------------------------------------
 * portion.h
 *		UPDATE and DELETE of a portion of valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_PORTION_H
#define RELATA_PORTION_PORTION_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "hooks.h"

/*
 * Junk columns of a portion write's plan, in this order.  The times are those of
 * the portion, cut to the row's own period.  A write of whole rows has only the row id.
 */
#define PORTION_FROM "relata_portion_from"
#define PORTION_TO "relata_portion_to"
#define PORTION_ROW_ID "relata_portion_row_id"
#define PORTION_TAG "relata_portion_tag" /* absent if ended rows are out of reach */
#define PORTION_KEY "relata_portion_key" /* once for each column of the timeline key */

/* What it would mean to find a statement's rows a second time. */
typedef enum RelataRepeat
{
	REPEAT_UNSEEN,	 /* it calls no volatile function */
	REPEAT_HARMLESS, /* only such as clock_timestamp() and nextval() */
	REPEAT_AFTER_UNDO
} RelataRepeat;

extern PlannedStmt *relata_portion_plan(RelataPlanning *planning);
extern void relata_portion_node_init(void);
extern void relata_portion_start(RelataExecution *execution);
extern void relata_on_conflict_start(RelataExecution *execution);
extern void relata_ended_scan_init(void);
extern void relata_ended_scan_allow_nulls(PlannerInfo *root, RelOptInfo *rel);
extern void relata_ended_scan_add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti);
extern void relata_timeline_scan_init(void);
extern void relata_timeline_scan_add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti);

/* portion_node.c */
extern bool relata_portion_deletes(Relation rel, ItemPointer tid, CommandId command);
extern Plan *relata_portion_node(Plan *matches, List *assigned, RelataRepeat repeat);
extern RelataRepeat relata_portion_repeat(const PlanState *modify);
extern bool relata_has_portion_node(const Plan *plan);
extern bool relata_is_portion_write(const Plan *plan);
extern void relata_portion_take_over(PlanState *modify, CommandId piece_command);
extern bool relata_portion_lock(PlanState *modify);
extern void relata_portion_conflict(void);

#endif
