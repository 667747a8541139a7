/*-------------------------------------------------------------------------
 * planner.h
 *		The planner hook: give each mention of a relata table its meaning.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PLANNER_H
#define RELATA_QUERY_PLANNER_H

#include "nodes/pathnodes.h"

#include "hooks.h"

/* Called on a statement that involves relata, before any table is given its meaning. */
extern void (*relata_before_reading_hook)(Query *query, PlannerInfo *root);

extern PlannedStmt *relata_planner_plan(RelataPlanning *planning);

#endif
