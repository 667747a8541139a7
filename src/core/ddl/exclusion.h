/*-------------------------------------------------------------------------
 * exclusion.h
 *		The option exclude_columns: set it, and keep it true through DDL.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_EXCLUSION_H
#define RELATA_DDL_EXCLUSION_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

extern List *relata_exclusion_of(Oid relid, const List *names);
extern void relata_exclude_columns(Oid relid, const List *names);
extern void relata_exclusion_follow(Oid relid, const char *old_name, const char *new_name);

extern void relata_exclusion_validate(Relation rel);
extern void relata_exclusion_check_table(Oid relid);
extern void relata_exclusion_check_index(Oid relid, const IndexStmt *stmt);
extern void relata_exclusion_check_policy(const RangeVar *table, const char *name);

#endif
