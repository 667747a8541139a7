/*-------------------------------------------------------------------------
 * kin.h
 *		The row ids under which one table has kept one row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_KIN_H
#define RELATA_STORE_KIN_H

#include "core/base/id_set.h"
#include "core/store/stored_table.h"

extern void relata_rows_add_kin(const RelataStoredTable *table, RelataIdSet *rows);

#endif
