/*-------------------------------------------------------------------------
 * time_filter.h
 *		Compare the times of many live rows with one time, without looking each row up.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_TIME_FILTER_H
#define RELATA_QUERY_TIME_FILTER_H

#include "nodes/pathnodes.h"

extern void relata_time_filter_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid);

#endif
