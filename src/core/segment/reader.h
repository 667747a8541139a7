/*-------------------------------------------------------------------------
 * reader.h
 *		Read the versions in segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_READER_H
#define RELATA_SEGMENT_READER_H

#include "executor/tuptable.h"
#include "port/atomics.h"

#include "core/segment/order.h"

typedef struct SegmentReader SegmentReader;

extern SegmentReader *relata_segment_reader_begin(SegmentSet *set, const Bitmapset *attnums,
												  SegmentCounts *counts);
extern void relata_segment_reader_use_cache(SegmentReader *reader);
extern SegmentOrder *relata_segment_reader_order(SegmentReader *reader, AttrNumber attnum,
												 Oid collation);
extern void relata_segment_reader_start(SegmentReader *reader, const SegmentFilter *filters,
										int nfilters);
extern const int *relata_segment_reader_choose(SegmentReader *reader, const SegmentFilter *filters,
											   int nfilters, int *count);
extern void relata_segment_reader_narrow(SegmentReader *reader, const SegmentTest *tests,
										 int ntests);
extern void relata_segment_reader_start_at(SegmentReader *reader, int position);
extern void relata_segment_reader_share(SegmentReader *reader, pg_atomic_uint32 *next);
extern bool relata_segment_reader_next(SegmentReader *reader, TupleTableSlot *slot);
extern const SegmentText *relata_segment_reader_unread(SegmentReader *reader);
extern void relata_segment_reader_require(SegmentReader *reader, const Bitmapset *attnums);
extern const Segment *relata_segment_reader_segment(const SegmentReader *reader);
extern bool relata_segment_reader_has_unread(const SegmentReader *reader);
extern void relata_segment_reader_place(const SegmentReader *reader, int *position, int *index);
extern int64 relata_segment_reader_row_after(SegmentReader *reader, int64 row_id);
extern void relata_segment_reader_end(SegmentReader *reader);

#endif
