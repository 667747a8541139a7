/*-------------------------------------------------------------------------
 * shard.h
 *		Recognize foreign tables whose rows are versions on another server.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SHARD_H
#define RELATA_QUERY_SHARD_H

#include "nodes/parsenodes.h"

#include "catalog/tables.h"

extern bool relata_describe_shards(const RangeTblEntry *rte, RelataTable *table);
extern bool relata_shards_have_relata(Oid relid);

#endif
