/*-------------------------------------------------------------------------
 * scan_probe.h
 *		Find the version of one key at a system time, without reading the others.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCAN_PROBE_H
#define RELATA_QUERY_SCAN_PROBE_H

#include "nodes/pathnodes.h"

#include "core/catalog/tables.h"

extern void relata_probe_init(void);
extern void relata_probe_add_paths(RelOptInfo *rel, const RelataTable *history);

#endif
