/*-------------------------------------------------------------------------
 * cache.h
 *		What a backend remembers of segments, and the choice of those worth reading.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_CACHE_H
#define RELATA_SEGMENT_CACHE_H

#include "core/segment/set.h"

/* A field must have a key in the range and, unless nkeys is 0, one of these. */
typedef struct SegmentTest
{
	int field;
	SegmentKeyKind kind;
	int64 least;
	int64 greatest;
	int nkeys;
	SegmentKey *keys;
} SegmentTest;

typedef struct SegmentCounts
{
	int64 read;
	int64 skipped_by_zone;
	int64 skipped_by_bloom;
	int64 versions_filtered;
} SegmentCounts;

extern const SegmentLayout *relata_cached_layout(Relation history);
extern bool relata_cached_entries(SegmentSet *set);
extern void relata_cache_entries(const SegmentSet *set);
extern Segment *relata_cache_take_segment(const SegmentSet *set, int position);
extern void relata_cache_give_segment(const SegmentSet *set, int position, Segment *segment);
extern int relata_segments_choose(SegmentSet *set, const SegmentTest *tests, int ntests,
								  int *positions, SegmentCounts *counts);
extern int64 relata_segments_least_after(SegmentSet *set, int field, int64 after, int *positions,
										 int *count);

#endif
