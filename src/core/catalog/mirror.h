/*-------------------------------------------------------------------------
 * mirror.h
 *		Tables and databases that a subscription keeps equal to a publisher's.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_MIRROR_H
#define RELATA_CATALOG_MIRROR_H

#include "core/catalog/tables.h"

extern bool relata_database_is_mirror(void);
extern bool relata_is_mirror(const RelataTable *table);
extern bool relata_mirror_is_applying(const RelataTable *table);
extern void relata_mirror_refuse(const char *action);

#endif
