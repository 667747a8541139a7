/*-------------------------------------------------------------------------
 * row_search.h
 *		Find the rows of which some version has a key, or passes a test.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_ROW_SEARCH_H
#define RELATA_STORE_ROW_SEARCH_H

#include "utils/array.h"
#include "utils/jsonb.h"

#include "core/base/id_set.h"
#include "core/store/version_scan.h"

/* About the scan's current version.  It may leak. */
typedef bool (*RelataVersionTest)(RelataVersionScan *scan, void *argument);

extern RelataIdSet relata_rows_passing(const RelataStoredTable *table, const RelataIdSet *among,
									   RelataVersionTest test, void *argument);
extern RelataIdSet relata_rows_of_array(ArrayType *array);
extern RelataIdSet relata_rows_with_present_key(Oid relid, Jsonb *key);
extern RelataIdSet relata_rows_with_key(const RelataStoredTable *table, Jsonb *key);
extern RelataIdSet relata_rows_with_any_key(const RelataStoredTable *table,
											const RelataIdSet *among, const List *keys);

extern Jsonb *relata_key_by_column_ids(const RelataStoredTable *table, Jsonb *key);
extern Jsonb *relata_key_by_column_names(const RelataStoredTable *table, Jsonb *key);

#endif
