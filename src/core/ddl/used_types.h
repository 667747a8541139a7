/*-------------------------------------------------------------------------
 * used_types.h
 *		Refuse changes to a type that would alter the stored past of a relata table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_USED_TYPES_H
#define RELATA_DDL_USED_TYPES_H

#include "nodes/parsenodes.h"

extern void relata_check_enum_change(const AlterEnumStmt *stmt);
extern void relata_check_row_type_change(Oid relid);

#endif
