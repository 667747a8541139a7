/*-------------------------------------------------------------------------
 * key_check.h
 *		Keep the rows of one key apart in valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_KEY_CHECK_H
#define RELATA_TABLE_KEY_CHECK_H

#include "core/catalog/tables.h"
#include "utils/relcache.h"

extern List *relata_key_partitions(Relation rel, const RelataTable *table);
extern void relata_check_keys(uint64 since, bool deferred);

#endif
