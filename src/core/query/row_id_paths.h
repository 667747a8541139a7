/*-------------------------------------------------------------------------
 * row_id_paths.h
 *		Find live rows by their row ids, where a companion has those.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_ROW_ID_PATHS_H
#define RELATA_QUERY_ROW_ID_PATHS_H

#include "nodes/pathnodes.h"

extern void relata_row_id_add_path(PlannerInfo *root, RelOptInfo *rel, Oid relid);

#endif
