/*-------------------------------------------------------------------------
 * key_check.h
 *		Keep the rows of one key apart in valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_KEY_CHECK_H
#define RELATA_TABLE_KEY_CHECK_H

#include "core/catalog/tables.h"
#include "utils/relcache.h"

#define RELATA_COPY_KEY_HINT "Give the copy only keys that all the rows of its source meet."

extern List *relata_key_partitions(Relation rel, const RelataTable *table);
extern void relata_check_keys(uint64 since, bool deferred);

#endif
