/*-------------------------------------------------------------------------
 * heap_source.h
 *		Find versions in one heap: a table, a partition, a companion or a history relation.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_HEAP_SOURCE_H
#define RELATA_STORE_HEAP_SOURCE_H

#include "access/genam.h"
#include "access/tableam.h"

#include "core/catalog/columns.h"

/* Versions of some rows that began by one time and did not end before another. */
typedef struct RelataSelection
{
	int64 first_row;
	int64 last_row;
	TimestampTz latest_from;
	TimestampTz earliest_to;
	bool sequential; /* it is all of them */
} RelataSelection;

typedef struct RelataHeapSource
{
	Relation rel;
	AttrNumber attnums[RELATA_COLUMN_COUNT];
	bool is_history;
	AttrNumber was_live;
	TupleTableSlot *slot; /* the current version */

	/* The rest is private. */
	Snapshot snapshot;
	bool deep; /* does it have many versions a row? */
	RelataSelection selection;
	TableScanDesc table_scan;
	Relation index; /* NULL until a restore has made it */
	IndexScanDesc index_scan;
	IndexScanDesc seek_scan;
	enum
	{
		SOURCE_SEQUENTIAL,
		SOURCE_RANGE,
		SOURCE_PROBE_ENDED,
		SOURCE_PROBE_LIVE,
		SOURCE_DONE
	} phase;
	int64 probed_row;
	struct Gap *gaps;	/* NULL until a row is probed */
	bool probe_is_new;	/* has the probe of its live versions found none yet? */
	bool probe_goes_on; /* is it to go on beyond the row's gap? */
} RelataHeapSource;

extern RelataHeapSource *relata_heap_source_open(Oid relid, Snapshot snapshot,
												 BlockNumber live_pages);
extern void relata_heap_source_start(RelataHeapSource *source, const RelataSelection *selection);
extern bool relata_heap_source_next(RelataHeapSource *source);
extern int64 relata_heap_source_row_after(RelataHeapSource *source, int64 row_id);
extern void relata_heap_source_close(RelataHeapSource *source);

#endif
