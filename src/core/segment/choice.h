/*-------------------------------------------------------------------------
 * choice.h
 *		Choose the segments that are worth reading.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_CHOICE_H
#define RELATA_SEGMENT_CHOICE_H

#include "core/segment/set.h"

/*
 * A field must have a key in the range and, unless nkeys is 0, one of these.  With KEY_NULLS, a
 * null has the key 0, and other values have none.
 */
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

extern int relata_segments_choose(SegmentSet *set, const SegmentTest *tests, int ntests,
								  int *positions, SegmentCounts *counts);
extern const SegmentZone *relata_segments_zones(SegmentSet *set, int field, SegmentKeyKind kind);
extern int64 relata_segments_least_after(SegmentSet *set, int field, int64 after, int *positions,
										 int *count);

/* Could a key in this zone pass the test? */
static inline bool
relata_zone_meets(SegmentZone zone, const SegmentTest *test)
{
	return Max(zone.least, test->least) <= Min(zone.greatest, test->greatest);
}

#endif
