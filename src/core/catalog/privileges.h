/*-------------------------------------------------------------------------
 * privileges.h
 *		What a role may read of a relation, and the gate that readers pass.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_PRIVILEGES_H
#define RELATA_CATALOG_PRIVILEGES_H

#include "access/attnum.h"
#include "nodes/parsenodes.h"

#include "core/catalog/columns.h"

/* Questions.  They raise no error and log nothing. */
extern bool relata_has_table_privileges(Oid relid, Oid role, AclMode privileges);
extern bool relata_has_some_privilege(Oid relid, Oid role, AclMode privileges);
extern bool relata_may_read_column(Oid relid, AttrNumber attnum, Oid role);
extern bool relata_may_read_own_column(Oid relid, RelataColumn column, Oid role);
extern bool relata_may_read_columns(Oid relid, const Bitmapset *columns, Oid role);
extern bool relata_may_read_dropped_columns(Oid relid, Oid role);
extern bool relata_may_read_some(Oid relid, Oid role);
extern bool relata_may_read_whole(Oid relid, Oid role);
extern Oid relata_released_table(Oid history);
extern bool relata_released_table_admits(Oid history, const Bitmapset *columns, Oid role);
extern bool relata_policies_apply(Oid relid, Oid role);

/* The gate. */
extern void relata_check_read(Oid relid, const Bitmapset *columns, Oid role);

#endif
