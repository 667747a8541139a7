/*-------------------------------------------------------------------------
 * access_method.h
 *		The table access methods relata and relata_history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_ACCESS_METHOD_H
#define RELATA_TABLE_ACCESS_METHOD_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

extern void relata_access_method_init(void);
extern Oid relata_table_being_rechecked(ItemPointer tid);

#endif
