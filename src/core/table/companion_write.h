/*-------------------------------------------------------------------------
 * companion_write.h
 *		What INSERT, UPDATE and DELETE mean for a table that has a companion.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COMPANION_WRITE_H
#define RELATA_TABLE_COMPANION_WRITE_H

#include "core/table/companion.h"

extern void relata_companion_before_write(Relation rel, RelataTable *table, TupleTableSlot *slot);
extern void relata_companion_after_insert(Relation rel, TupleTableSlot **slots, int count,
										  CommandId command);
extern void relata_companion_after_update(Relation rel, ItemPointer tid, TupleTableSlot *slot,
										  CommandId command);
extern void relata_companion_after_delete(Relation rel, ItemPointer tid, CommandId command,
										  bool moving);
extern bool relata_companion_find_displaced(RelataCompanion *companion, TupleTableSlot *row);

#endif
