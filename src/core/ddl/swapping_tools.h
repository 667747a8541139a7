/*-------------------------------------------------------------------------
 * swapping_tools.h
 *		Refuse tools that copy a table's rows and then swap its files.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_SWAPPING_TOOLS_H
#define RELATA_DDL_SWAPPING_TOOLS_H

#include "nodes/parsenodes.h"

/* Is a CREATE TABLE running, which relata has looked at? */
extern bool relata_creating_table;

extern bool relata_schema_is_for_copies(Oid schema);
extern void relata_check_trigger(const CreateTrigStmt *stmt);
extern void relata_check_new_relation(Oid relid);

#endif
