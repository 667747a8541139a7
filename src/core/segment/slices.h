/*-------------------------------------------------------------------------
 * slices.h
 *		Read segments in slices of a column's order, so that the first rows cost little.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_SLICES_H
#define RELATA_SEGMENT_SLICES_H

#include "core/segment/reader.h"

typedef struct SegmentSortKey
{
	AttrNumber attnum; /* its column's key must not be KEY_NONE */
	Oid collation;
	bool descending;
	bool nulls_first;
} SegmentSortKey;

typedef struct SegmentSlices SegmentSlices;

extern SegmentSlices *relata_slices_begin(SegmentReader *reader, SegmentSortKey key);
extern void relata_slices_start(SegmentSlices *slices, const SegmentFilter *filters, int nfilters,
								int64 wanted);
extern bool relata_slices_next(SegmentSlices *slices);

#endif
