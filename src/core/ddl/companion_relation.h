/*-------------------------------------------------------------------------
 * companion_relation.h
 *		Create, fill and drop a table's companion, and keep it in step.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_COMPANION_RELATION_H
#define RELATA_DDL_COMPANION_RELATION_H

#include "access/tupdesc.h"
#include "utils/timestamp.h"

extern void relata_set_access_method(Oid relid, Oid method);
extern TupleDesc relata_companion_descriptor(Oid relid, List *key_in_use);
extern void relata_companion_keep_no_statistics(Oid companion, TupleDesc desc);
extern void relata_companion_create(Oid relid);
extern void relata_companion_fill(Oid leaf, TimestampTz valid_from);
extern void relata_companion_index(Oid relid);
extern void relata_companion_follow_owner(Oid relid);
extern void relata_companion_follow_rename(Oid relid);
extern void relata_companion_follow_column_rename(Oid relid, const char *old_name,
												  const char *new_name);
extern void relata_companion_drop(Oid companion);

#endif
