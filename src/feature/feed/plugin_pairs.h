/*-------------------------------------------------------------------------
 * plugin_pairs.h
 *		Make whole versions from the WAL of a table and its companion.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_PAIRS_H
#define RELATA_FEED_PLUGIN_PAIRS_H

#include "replication/reorderbuffer.h"

#include "core/catalog/tables.h"

/* The tuples that a table has just been given, which await their rows in its companion. */
typedef struct RelataPairs
{
	MemoryContext context; /* the caller's to create; it has "rows" */
	Oid companion;
	Oid history;
	List *rows;
	int taken;
	bool more_follow; /* the last was in the middle of a batch of COPY */
} RelataPairs;

extern void relata_pairs_forget(RelataPairs *pairs);
extern void relata_pairs_add(RelataPairs *pairs, MemoryContext lasting, Relation rel,
							 const RelataTable *table, const ReorderBufferChange *change);
extern HeapTuple relata_pairs_take(RelataPairs *pairs, Relation companion, HeapTuple beside);

#endif
