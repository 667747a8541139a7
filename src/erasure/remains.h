/*-------------------------------------------------------------------------
 * remains.h
 *		The rows that an erasure leaves, though they have to do with the erased ones.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_REMAINS_H
#define RELATA_ERASURE_REMAINS_H

#include "lib/stringinfo.h"

#include "clock/changes.h"
#include "store/version_scan.h"

extern List *relata_node_ids(RelataVersionScan *scan);
extern void relata_remains_derived(StringInfo receipt, uint64 table_id, const RelataIdSet *rows);
extern void relata_remains_edges(StringInfo receipt, Oid relid, const List *node_ids);

#endif
