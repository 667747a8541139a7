/*-------------------------------------------------------------------------
 * segment_source.h
 *		Find versions in a table's segments, and remove or change them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_SEGMENT_SOURCE_H
#define RELATA_STORE_SEGMENT_SOURCE_H

#include "core/segment/value.h"
#include "core/store/heap_source.h"
#include "core/store/version_scan.h"

typedef struct RelataSegmentSource RelataSegmentSource;

extern RelataSegmentSource *relata_segment_source_open(Oid history, Snapshot snapshot);
extern void relata_segment_source_start(RelataSegmentSource *source,
										const RelataSelection *selection);
extern TupleTableSlot *relata_segment_source_next(RelataSegmentSource *source);
extern const SegmentText *relata_segment_source_unread(RelataSegmentSource *source);
extern int64 relata_segment_source_row_after(RelataSegmentSource *source, int64 row_id);
extern void relata_segment_source_remove(RelataSegmentSource *source);
extern void relata_segment_source_change(RelataSegmentSource *source,
										 const RelataVersionChange *change,
										 const Bitmapset *attnums, bool empties);
extern void relata_segment_source_close(RelataSegmentSource *source);

#endif
