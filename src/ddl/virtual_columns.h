/*-------------------------------------------------------------------------
 * virtual_columns.h
 *		Virtual generated columns, which a relata table stores.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_VIRTUAL_COLUMNS_H
#define RELATA_DDL_VIRTUAL_COLUMNS_H

#include "ddl/utility.h"

extern void relata_store_virtual_columns(Oid relid);
extern List *relata_alter_virtual_columns(RelataUtility *utility, Oid relid);

#endif
