/*-------------------------------------------------------------------------
 * history.h
 *		Append versions to a history relation.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_HISTORY_H
#define RELATA_TABLE_HISTORY_H

#include "core/catalog/tables.h"
#include "core/table/version.h"

typedef struct RelataHistoryWriter RelataHistoryWriter;

extern RelataHistoryWriter *relata_history_begin(Relation live, const RelataTable *table);
extern void relata_history_keep_dropped(RelataHistoryWriter *writer, TupleTableSlot *beside);
extern void relata_history_add(RelataHistoryWriter *writer, TupleTableSlot *row,
							   const RelataVersion *version, CommandId command);
extern void relata_history_require_room(Relation live, const RelataTable *table,
										TupleTableSlot *row);
extern void relata_history_make_room(Relation live, const RelataTable *table, TupleTableSlot *row);
extern ItemPointerData relata_history_flush(RelataHistoryWriter *writer);
extern void relata_history_end(RelataHistoryWriter *writer);

#endif
