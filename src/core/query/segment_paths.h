/*-------------------------------------------------------------------------
 * segment_paths.h
 *		Plan the scan of a table's compacted versions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SEGMENT_PATHS_H
#define RELATA_QUERY_SEGMENT_PATHS_H

#include "nodes/pathnodes.h"

extern bool relata_is_segments_entry(const RangeTblEntry *rte);
extern void relata_segments_size(RelOptInfo *rel, Oid history);
extern void relata_segments_set_paths(PlannerInfo *root, RelOptInfo *rel);

#endif
