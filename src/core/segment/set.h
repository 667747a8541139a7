/*-------------------------------------------------------------------------
 * set.h
 *		The segments of one history relation, as a snapshot sees them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_SET_H
#define RELATA_SEGMENT_SET_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "core/segment/format.h"

typedef struct SegmentEntry
{
	int32 number;
	int32 era; /* segments of one era were sorted together */
	int32 versions;
	int32 row_count;
	uint64 identity; /* tells it from another that has had its number */
} SegmentEntry;

typedef struct SegmentSet
{
	MemoryContext context;
	Relation history;
	Relation rel;
	Snapshot snapshot;
	const SegmentLayout *layout;
	uint64 generation; /* changes with the set; 0 if it has never had a segment */
	int64 versions;
	int count;
	int32 last_era;
	SegmentEntry *entries; /* by ascending number */

	Relation index; /* NULL until a restore has made it */
	IndexScanDesc lookup;
	TupleTableSlot *slot;

	/* While it is being changed. */
	bool changing;
	int32 last_number;
	int64 versions_added;
} SegmentSet;

extern SegmentSet *relata_segments_open(Oid history, Snapshot snapshot);
extern void relata_segments_close(SegmentSet *set);
extern void relata_segment_check_row(Relation segments, TupleTableSlot *row);
extern Segment *relata_segments_read(SegmentSet *set, int32 number);
extern void relata_segments_each(SegmentSet *set,
								 void (*visit)(Segment *segment, int position, void *argument),
								 void *argument);

extern void relata_segments_begin_change(SegmentSet *set);
extern int32 relata_segments_new_number(SegmentSet *set);
extern void relata_segments_insert(SegmentSet *set, SegmentEntry entry, const bytea *header,
								   const bytea *data);
extern void relata_segments_delete(SegmentSet *set, const SegmentEntry *entry);

#endif
