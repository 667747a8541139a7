/*-------------------------------------------------------------------------
 * statistics_privileges.h
 *		Keep the statistics of relata's own relations from those who may not read them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_STATISTICS_PRIVILEGES_H
#define RELATA_QUERY_STATISTICS_PRIVILEGES_H

#include "nodes/pathnodes.h"

extern void relata_guard_statistics(PlannerInfo *root, const RelOptInfo *rel);

#endif
