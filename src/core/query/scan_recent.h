/*-------------------------------------------------------------------------
 * scan_recent.h
 *		Find the live rows that were written after some time, through the commit log.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCAN_RECENT_H
#define RELATA_QUERY_SCAN_RECENT_H

#include "nodes/pathnodes.h"

#include "core/catalog/tables.h"

extern void relata_recent_init(void);
extern void relata_recent_add_path(RelOptInfo *rel, const RelataTable *table);

#endif
