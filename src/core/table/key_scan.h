/*-------------------------------------------------------------------------
 * key_scan.h
 *		Walk the believed rows of one key, back through valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_KEY_SCAN_H
#define RELATA_TABLE_KEY_SCAN_H

#include "access/genam.h"
#include "utils/snapshot.h"

#include "core/catalog/keys.h"
#include "core/catalog/tables.h"
#include "core/table/version.h"

typedef struct RelataKeyScan
{
	Relation rel;
	Relation index;
	RelataTable table;
	AttrNumber start;		 /* the column of the index that has the time */
	TupleTableSlot *slot;	 /* the current row */
	TransactionId unsettled; /* who is inserting or deleting it, if anyone */

	MemoryContext context; /* the index allocates as it goes, and keeps what it gets */
	IndexScanDesc scan;
	SnapshotData dirty;
	int nkeys;
	ScanKeyData keys[INDEX_MAX_KEYS];
	AttrNumber sources[INDEX_MAX_KEYS]; /* 0 for the start */
	ScanKey open_start;					/* its key, until NULLs there have been sought too */

	/* For relata_key_scan_was_whole(). */
	uint64 completions;
	uint64 dead; /* a hash of the places of recently dead tuples */
	uint64 dead_before;
} RelataKeyScan;

extern RelataKeyScan *relata_key_scan_begin(Oid relid, const RelataKey *key, TupleDesc source);
extern void relata_key_scan_start(RelataKeyScan *scan, TupleTableSlot *source, TimestampTz before);
extern RelataVersion relata_key_version(const RelataTable *table, TupleTableSlot *row);
extern bool relata_key_scan_next(RelataKeyScan *scan, RelataVersion *version);
extern bool relata_key_scan_was_whole(RelataKeyScan *scan);
extern void relata_key_scan_end(RelataKeyScan *scan);

#endif
