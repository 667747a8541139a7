/*-------------------------------------------------------------------------
 * companion.h
 *		The relation that holds relata's columns for a table which has none of them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COMPANION_H
#define RELATA_TABLE_COMPANION_H

#include "executor/tuptable.h"
#include "storage/lockdefs.h"
#include "utils/snapshot.h"

#include "core/catalog/tables.h"
#include "core/table/companion_shape.h"
#include "core/table/version.h"

/* A companion, opened for the rows of one table or partition. */
typedef struct RelataCompanion
{
	Relation table;
	Relation rel;
	RelataTable stored; /* see relata_companion_as_table() */
	const RelataCompanionShape *shape;
	TupleTableSlot *slot; /* the row that was last found or taken */
	/* Equal rows stay paired alike while this lasts.  At first it is the opener's context. */
	MemoryContext statement;
} RelataCompanion;

extern RelataCompanion *relata_companion_open(Relation table, LOCKMODE lockmode);
extern void relata_companion_close(RelataCompanion *companion);

extern bool relata_companion_find(RelataCompanion *companion, TupleTableSlot *row,
								  Snapshot snapshot);
extern bool relata_companion_find_row(RelataCompanion *companion, TupleTableSlot *beside,
									  Snapshot snapshot, TupleTableSlot *row);
extern bool relata_companion_take(RelataCompanion *companion, TupleTableSlot *row,
								  CommandId command);
extern void relata_companion_refuse_missing(const RelataCompanion *companion);
extern RelataVersion relata_live_version(RelataCompanion *companion, const RelataTable *table,
										 TupleTableSlot *row, Snapshot snapshot);

extern void relata_companion_copy_row(const RelataCompanion *companion, TupleTableSlot *row,
									  TupleTableSlot *slot);
extern void relata_companion_insert(RelataCompanion *companion, TupleTableSlot **rows,
									RelataVersion *versions, int count, CommandId command);
extern void relata_companion_update(RelataCompanion *companion, TupleTableSlot *row,
									const RelataVersion *version, CommandId command);
extern void relata_companion_delete(RelataCompanion *companion, CommandId command);

#endif
