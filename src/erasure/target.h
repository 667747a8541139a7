/*-------------------------------------------------------------------------
 * target.h
 *		The table and the rows that an erasure or a legal hold names.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_TARGET_H
#define RELATA_ERASURE_TARGET_H

#include "utils/acl.h"
#include "utils/array.h"
#include "utils/jsonb.h"

#include "clock/changes.h"
#include "store/version_scan.h"

extern RelataStoredTable *relata_target_table(Oid relid, AclMode rights);
extern char *relata_target_name(const RelataStoredTable *table);
extern RelataIdSet relata_target_rows(const RelataStoredTable *table, Jsonb *key, ArrayType *row_ids);
extern List *relata_target_key_values(Jsonb *key);
extern RelataIdSet relata_rows_passing(const RelataStoredTable *table, bool (*test)(RelataVersionScan *scan, void *argument), void *argument);

#endif
