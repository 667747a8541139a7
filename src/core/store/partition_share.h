/*-------------------------------------------------------------------------
 * partition_share.h
 *		Which of a table's past versions were in one of its partitions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_PARTITION_SHARE_H
#define RELATA_STORE_PARTITION_SHARE_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* The kinds of event that give a partition's bounds. */
#define RELATA_BOUNDS_ADDED "add bounds"
#define RELATA_BOUNDS_DROPPED "drop bounds"

extern void relata_partition_note(Oid partition, const char *kind);
extern void relata_partition_note_empty(Oid partition);
extern List *relata_partition_share(Relation partition, Expr *was_live, Oid reader);

#endif
