/*-------------------------------------------------------------------------
 * filter.h
 *		Select the versions of a segment that pass some comparisons.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_FILTER_H
#define RELATA_SEGMENT_FILTER_H

#include "core/segment/batch.h"
#include "core/segment/choice.h"

/* A strategy, for a user's column.  It takes no value. */
#define FILTER_IS_NULL InvalidStrategy

/* "column op value" for any of the values, none of which is NULL.  The operator is strict. */
typedef struct SegmentFilter
{
	AttrNumber attnum;
	StrategyNumber strategy;
	int nvalues;
	Datum *values;
	/* of the values; its key is KEY_NONE unless it can be compared with the column's */
	SegmentType type;
	FmgrInfo *function; /* not needed for KEY_INTEGER */
	Oid collation;
	bool keeps_unread; /* is a value that does not read back left for the caller to judge? */
} SegmentFilter;

/* Filters that have been made ready. */
typedef struct SegmentSearch
{
	const SegmentFilter *filters;
	SegmentTest *tests; /* for each filter */
	int count;
	bool is_lookup;		 /* has the first filter one value, which can be sought as it is stored? */
	SegmentValue sought; /* if so */
} SegmentSearch;

/* What is known beforehand of a segment's versions. */
typedef struct SegmentHead
{
	const uint64 *passing;	 /* a bit for each version; or NULL, for all */
	const Bitmapset *tested; /* the indexes of the filters that these pass */
} SegmentHead;

extern SegmentSearch relata_search_prepare(const SegmentLayout *layout,
										   const SegmentFilter *filters, int count);
extern bool relata_filter_passes(const SegmentFilter *filter, Datum value);
extern void relata_batch_select(SegmentBatch *batch, const SegmentSearch *search,
								SegmentHead head);

#endif
