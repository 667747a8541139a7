/*-------------------------------------------------------------------------
 * dump_script.h
 *		Let the script of a dump create and drop what relata otherwise looks after.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_DUMP_SCRIPT_H
#define RELATA_DDL_DUMP_SCRIPT_H

#include "nodes/parsenodes.h"

#include "core/catalog/tables.h"

extern void relata_script_follow(const Node *stmt);
extern void relata_script_check_label(const SecLabelStmt *stmt);
extern void relata_script_note_table(void);
extern bool relata_script_has_tables(void);
extern bool relata_script_defines_schema(Oid schema);
extern void relata_script_end_definitions(void);
extern bool relata_script_completes_table(const RelataTable *table, const List *commands);
extern bool relata_script_completes_history(const List *commands);
extern bool relata_script_dismantles_table(const RelataTable *table, const List *commands);
extern void relata_script_prepare_companion(Oid relid);
extern bool relata_script_has_dismantled(Oid relid);
extern void relata_script_follow_indexes(Oid relid, bool dropped, bool concurrently);

#endif
