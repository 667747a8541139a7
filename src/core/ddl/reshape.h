/*-------------------------------------------------------------------------
 * reshape.h
 *		Keep old values when an ALTER drops, retypes or fills columns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_RESHAPE_H
#define RELATA_DDL_RESHAPE_H

#include "nodes/parsenodes.h"

#include "core/catalog/tables.h"

typedef struct RelataReshape RelataReshape;

extern RelataReshape *relata_reshape_begin(const RelataTable *table, List *commands,
										   const char *text);
extern void relata_reshape_finish(RelataReshape *reshape);
extern void relata_renew_rows(Oid relid, List *omitted);
extern bool relata_has_live_values(Oid relid, const char *column);
extern void relata_keep_mirrors_in_step(const RelataTable *table);

#endif
