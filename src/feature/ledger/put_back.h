/*-------------------------------------------------------------------------
 * put_back.h
 *		Give versions back what the ledger sealed, where a flaw has lost it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_PUT_BACK_H
#define RELATA_LEDGER_PUT_BACK_H

#include "core/catalog/tables.h"

/* Is told the row id of each version that has been changed, and how. */
typedef void (*RelataPutBackVisitor)(int64 row_id, int flaw, void *argument);

extern void relata_put_back(const RelataTable *table, RelataPutBackVisitor visit, void *argument);

#endif
