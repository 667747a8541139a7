/*-------------------------------------------------------------------------
 * own_columns.h
 *		Read relata's columns in a query, whether the table or its companion has them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_OWN_COLUMNS_H
#define RELATA_QUERY_OWN_COLUMNS_H

#include "nodes/primnodes.h"
#include "storage/itemptr.h"

#include "core/catalog/tables.h"

extern RelataColumn relata_column_asked_by(const FuncExpr *call);
extern Expr *relata_own_column(const RelataTable *table, const Var *row, RelataColumn column);
extern RelataColumn relata_column_looked_up(const Node *node);
extern Datum relata_look_up_column(Oid relid, ItemPointer tid, RelataColumn column,
								   MemoryContext statement);
extern Node *relata_own_columns_as_vars(Node *expression, const RelataTable *table);

/*
 * A portion write finds ended rows of history among the table's.  Their ctid has this bit in its
 * offset, so that a lookup knows where they are.
 */
#define RELATA_IN_HISTORY ((OffsetNumber) 0x4000)

#endif
