/*-------------------------------------------------------------------------
 * order.h
 *		The order of a column's values, within segments and among them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_ORDER_H
#define RELATA_SEGMENT_ORDER_H

#include "utils/sortsupport.h"

#include "core/segment/filter.h"
#include "core/segment/holder.h"

/* Adjacent versions that have one value, which is not null. */
typedef struct SegmentRun
{
	Datum value;
	int first;
	int count;
} SegmentRun;

typedef struct SegmentRuns
{
	bool sorted; /* by ascending value; or else they are in the segment's order */
	int count;
	SegmentRun runs[FLEXIBLE_ARRAY_MEMBER];
} SegmentRuns;

typedef struct SegmentExtent
{
	bool known; /* the rest means nothing without it */
	bool has_values;
	Datum least; /* if it has values */
	Datum greatest;
} SegmentExtent;

/* A column's values in their type's default order.  Its key must not be KEY_NONE. */
typedef struct SegmentOrder
{
	SegmentHolder *holder;
	AttrNumber attnum;
	const SegmentColumn *column;
	Oid collation;
	bool by_value;

	/* The rest is private. */
	MemoryContext scratch;
	Bitmapset *fields;
	SortSupportData support;
} SegmentOrder;

extern SegmentOrder *relata_column_order_begin(SegmentHolder *holder, AttrNumber attnum,
											   Oid collation);
extern SortSupport relata_column_order_support(SegmentOrder *order);
extern const SegmentRuns *relata_column_order_runs(SegmentOrder *order, int position, bool needed);
extern SegmentExtent *relata_column_order_extents(SegmentOrder *order, const int *positions,
												  int count);
extern Bitmapset *relata_column_order_filters(const SegmentOrder *order,
											  const SegmentSearch *search);
extern int relata_column_order_choose(SegmentOrder *order, const SegmentSearch *search,
									  const Bitmapset *filters, int *positions, int count);
extern bool relata_column_order_select(SegmentOrder *order, int position,
									   const SegmentSearch *search, const Bitmapset *filters,
									   SegmentHead *head);

#endif
