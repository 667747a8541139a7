/*-------------------------------------------------------------------------
 * validate.h
 *		Check a table's definition and rows after DDL.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_VALIDATE_H
#define RELATA_DDL_VALIDATE_H

#include "nodes/pg_list.h"

#define RELATA_RESERVED_NAMES "Names that begin with \"_relata\" are reserved."

extern void relata_validate_column_name(const char *name);
extern void relata_validate_names_are_free(Oid relid);
extern void relata_validate_definition(Oid relid);
extern void relata_validate_restored(Oid relid, List *already_valid);
extern void relata_validate_timeline_keys(Oid relid, List *already_valid);

#endif
