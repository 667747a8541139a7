/*-------------------------------------------------------------------------
 * planner.h
 *		The planner hook: give each mention of a relata table its meaning.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PLANNER_H
#define RELATA_QUERY_PLANNER_H

#include "nodes/pathnodes.h"

#include "hooks.h"

extern PlannedStmt *relata_planner_plan(RelataPlanning *planning);

#endif
