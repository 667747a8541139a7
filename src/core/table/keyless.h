/*-------------------------------------------------------------------------
 * keyless.h
 *		Pair the rows of a table that has no key with those of its companion.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_KEYLESS_H
#define RELATA_TABLE_KEYLESS_H

#include "core/table/companion.h"

extern int32 relata_keyless_hash(const RelataCompanion *companion, TupleTableSlot *row);
extern int32 relata_keyless_hash_of_copy(TupleTableSlot *beside);
extern void relata_keyless_rehash(TupleTableSlot *beside);
extern bool relata_keyless_find(RelataCompanion *companion, TupleTableSlot *row, Snapshot snapshot);
extern bool relata_keyless_find_row(RelataCompanion *companion, TupleTableSlot *beside,
									Snapshot snapshot, TupleTableSlot *row);
extern void relata_keyless_forget_places(const RelataCompanion *companion);
extern bool relata_keyless_take(RelataCompanion *companion, TupleTableSlot *row, CommandId command);

#endif
