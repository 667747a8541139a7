/*-------------------------------------------------------------------------
 * shard.h
 *		Recognize foreign tables whose rows are versions on another server.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SHARD_H
#define RELATA_QUERY_SHARD_H

#include "core/catalog/tables.h"

extern bool relata_describe_shards(Oid relid, char relkind, RelataTable *table);
extern bool relata_shards_have_relata(Oid relid);
extern void relata_shards_require_present(Oid relid);
extern void relata_require_shards_with_relata(Oid relid);

#endif
