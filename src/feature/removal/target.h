/*-------------------------------------------------------------------------
 * target.h
 *		The table and the rows that an erasure or a legal hold names.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_TARGET_H
#define RELATA_REMOVAL_TARGET_H

#include "utils/acl.h"

#include "core/store/row_search.h"

extern RelataStoredTable *relata_target_table(Oid relid, AclMode privileges);
extern RelataStoredTable *relata_target_lock(Oid relid);
extern void relata_lock_out_writers(Oid relid);
extern void relata_renew_snapshot(void);
extern char *relata_target_name(const RelataStoredTable *table);
extern RelataIdSet relata_target_rows(const RelataStoredTable *table, Jsonb *key,
									  ArrayType *row_ids);
extern List *relata_target_names(ArrayType *array, const char *argument);

#endif
