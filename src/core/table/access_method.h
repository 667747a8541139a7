/*-------------------------------------------------------------------------
 * access_method.h
 *		The table access methods relata and relata_history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_ACCESS_METHOD_H
#define RELATA_TABLE_ACCESS_METHOD_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

/* Is this deletion that of a portion, which leaves no successor? */
extern bool (*relata_deletes_portion_hook)(Relation rel, ItemPointer tid, CommandId command);

/* Closes the rows of a table that a subscription is about to truncate. */
extern void (*relata_before_applied_truncate)(Oid relid, bool as_deleted);

extern void relata_access_method_init(void);

#endif
