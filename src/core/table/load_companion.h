/*-------------------------------------------------------------------------
 * load_companion.h
 *		Restore a table and its companion, which a dump fills one at a time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_LOAD_COMPANION_H
#define RELATA_TABLE_LOAD_COMPANION_H

#include "core/catalog/tables.h"

extern bool relata_load_leaves_companion_alone(const RelataTable *table);
extern bool relata_load_pair_rows(Oid relid);
extern void relata_load_require_pairs(const RelataTable *table);

#endif
