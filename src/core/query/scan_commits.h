/*-------------------------------------------------------------------------
 * scan_commits.h
 *		Show the whole commit log, packs included, to a query of relata.commit_log.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCAN_COMMITS_H
#define RELATA_QUERY_SCAN_COMMITS_H

#include "nodes/pathnodes.h"

extern bool relata_names_only_loose_commits(const RangeTblEntry *rte);
extern void relata_commits_keep_loose(RangeTblEntry *rte);
extern void relata_commits_size(PlannerInfo *root, RelOptInfo *rel);
extern void relata_commits_set_paths(PlannerInfo *root, RelOptInfo *rel);
extern void relata_commits_init(void);

#endif
