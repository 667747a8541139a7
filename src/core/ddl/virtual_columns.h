/*-------------------------------------------------------------------------
 * virtual_columns.h
 *		Virtual generated columns, which a relata table stores.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_VIRTUAL_COLUMNS_H
#define RELATA_DDL_VIRTUAL_COLUMNS_H

#include "core/ddl/conversion.h"
#include "core/ddl/utility.h"

extern void relata_store_virtual_columns(Oid relid);
extern List *relata_alter_virtual_columns(RelataUtility *utility, Oid relid);
extern RelataConversion *relata_virtual_column_conversion(Oid history, Oid relid, const char *name);
extern void relata_virtual_column_mark_stored(Oid relid, const char *name);
extern List *relata_virtual_columns(Oid relid);
extern void relata_virtual_column_repair(Oid relid, const char *name);

#endif
