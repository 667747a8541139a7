/*-------------------------------------------------------------------------
 * stored_table.h
 *		A table as the store knows it: by its id, live or retired.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_STORED_TABLE_H
#define RELATA_STORE_STORED_TABLE_H

#include "core/table/revision.h"

typedef struct RelataStoredTable
{
	uint64 id;
	Oid relid; /* InvalidOid once retired */
	Oid history;
	List *revisions; /* never empty; the last is provisional if it is not in the log */
} RelataStoredTable;

extern RelataStoredTable *relata_stored_table(uint64 table_id, Snapshot snapshot);
extern RelataStoredTable *relata_stored_table_named(Oid relid, Snapshot snapshot);
extern void relata_stored_table_lock_whole(uint64 table_id);
extern Oid relata_stored_table_locate(uint64 table_id);
extern Oid relata_stored_table_relid(const RelataStoredTable *table);
extern List *relata_stored_table_relids(void);
extern List *relata_stored_table_ids(void);

#endif
