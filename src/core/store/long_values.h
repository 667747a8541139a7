/*-------------------------------------------------------------------------
 * long_values.h
 *		Find the versions that are too long for an index of history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_LONG_VALUES_H
#define RELATA_STORE_LONG_VALUES_H

#include "nodes/parsenodes.h"

#include "core/catalog/tables.h"

extern List *relata_long_versions(const RelataTable *table, const IndexStmt *index, bool all);

#endif
