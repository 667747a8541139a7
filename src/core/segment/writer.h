/*-------------------------------------------------------------------------
 * writer.h
 *		Pack versions into segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_WRITER_H
#define RELATA_SEGMENT_WRITER_H

#include "executor/tuptable.h"

#include "core/segment/large.h"
#include "core/segment/set.h"

/* The most versions that a segment is given. */
#define SEGMENT_VERSIONS 4096

typedef struct SegmentWriter SegmentWriter;

extern bool relata_segment_can_hold(const SegmentLayout *layout, TupleTableSlot *version,
									LargeNotes *passed);
extern SegmentWriter *relata_segment_writer_begin(SegmentSet *set, int32 era,
												  const Segment *original);
extern void relata_segment_writer_include(SegmentWriter *writer, AttrNumber attnum);
extern void relata_segment_writer_add(SegmentWriter *writer, TupleTableSlot *version,
									  const SegmentText *unread);
extern void relata_segment_writer_end(SegmentWriter *writer);

#endif
