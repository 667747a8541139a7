/*-------------------------------------------------------------------------
 * batch.h
 *		Turn the columns of some versions of a segment into datums.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_BATCH_H
#define RELATA_SEGMENT_BATCH_H

#include "core/segment/set.h"

/* Some versions of a segment. */
typedef struct SegmentBatch
{
	const SegmentSet *set;
	Segment *segment;
	int *selected; /* indexes in the segment, ascending */
	int nselected;
} SegmentBatch;

/* One column of a batch.  Versions that repeat a value share one datum. */
typedef struct SegmentDatums
{
	Datum *values; /* for each selected version */
	bool *nulls;
	SegmentText *unread; /* likewise; NULL if all have been read */
} SegmentDatums;

extern Bitmapset *relata_fields_add(Bitmapset *fields, const SegmentColumn *column);
extern SegmentField *relata_batch_field(const SegmentBatch *batch, const SegmentColumn *column);
extern SegmentVector relata_batch_decode(const SegmentBatch *batch, SegmentField *field);
extern SegmentDatums relata_batch_load(const SegmentBatch *batch, const SegmentColumn *column);
extern void relata_batch_refuse_unread(const SegmentBatch *batch, int attribute);

#endif
