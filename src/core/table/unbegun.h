/*-------------------------------------------------------------------------
 * unbegun.h
 *		The rows that a concurrent adoption has not reached yet.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_UNBEGUN_H
#define RELATA_TABLE_UNBEGUN_H

#include "core/table/companion.h"

/* Adoption goes through a table in ranges of so many pages. */
#define RELATA_RANGE_PAGES 8

extern int relata_unbegun_begin_range(RelataCompanion *companion, BlockNumber first,
									  TransactionId *writer);
extern bool relata_unbegun_take(RelataCompanion *companion, TupleTableSlot *row, CommandId command);
extern void relata_unbegun_close_strays(Oid relid);

#endif
