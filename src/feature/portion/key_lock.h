/*-------------------------------------------------------------------------
 * key_lock.h
 *		Make the writers of one timeline take turns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_KEY_LOCK_H
#define RELATA_PORTION_KEY_LOCK_H

#include "executor/tuptable.h"

#include "core/catalog/keys.h"

/* A statement that writes more keys than this locks them all at once. */
#define RELATA_MAX_KEY_LOCKS 32

typedef struct RelataKeySet
{
	bool all;
	int count;
	uint32 hashes[RELATA_MAX_KEY_LOCKS];
} RelataKeySet;

extern const RelataKey *relata_locking_key(Oid relid);
extern uint32 relata_key_hash(uint32 hash, TupleTableSlot *slot, AttrNumber attnum);
extern void relata_key_set_add(RelataKeySet *set, TupleTableSlot *slot, AttrNumber first,
							   int ncolumns);
extern bool relata_key_set_lock(RelataKeySet *set, Oid root, bool may_wait);
extern void relata_key_lock_insert(Oid root, uint32 hash);
extern void relata_key_unlock_insert(Oid root, uint32 hash);

#endif
