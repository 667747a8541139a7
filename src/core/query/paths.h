/*-------------------------------------------------------------------------
 * paths.h
 *		Tell the planner what it cannot know about relata tables.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PATHS_H
#define RELATA_QUERY_PATHS_H

#include "utils/selfuncs.h"

extern bool relata_enable_custom_scans;

extern void relata_paths_init(void);
extern void relata_paths_add(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte);
extern void relata_paths_open_relation(PlannerInfo *root, Oid relid, RelOptInfo *rel);
extern bool relata_paths_lend_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attnum,
										 VariableStatData *statistics);

#endif
