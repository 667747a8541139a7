/*-------------------------------------------------------------------------
 * history_relation.h
 *		Create a table's history relation, and keep its shape in step.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_HISTORY_RELATION_H
#define RELATA_DDL_HISTORY_RELATION_H

#include "core/catalog/tables.h"

#include "access/tupdesc.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"

extern void relata_history_create(Oid relid, bool has_companion);
extern void relata_history_describe_column(TupleDesc desc, AttrNumber attnum,
										   const FormData_pg_attribute *column);
extern void relata_history_add_column(Oid history, const FormData_pg_attribute *attr);
extern void relata_history_rewrite(Oid history,
								   void (*change)(TupleTableSlot *slot, void *argument),
								   void *argument);
extern void relata_history_hand_over(Oid relid, Oid heir);
extern bool relata_history_list_changes(StringInfo changes, TupleDesc live, TupleDesc history);
extern void relata_history_follow(Oid relid);
extern void relata_history_follow_rename(Oid relid);
extern void relata_history_follow_column_rename(Oid relid, const char *old_name,
												const char *new_name);
extern void relata_history_let_go_of_dropped_types(const RelataTable *table);
extern const char *relata_history_retire(Oid relid);
extern void relata_history_reinstate(Oid relid, Oid history);
extern void relata_history_refuse_ddl(Oid relid);

#endif
