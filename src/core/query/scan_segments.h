/*-------------------------------------------------------------------------
 * scan_segments.h
 *		The scan of a table's compacted versions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_SCAN_SEGMENTS_H
#define RELATA_QUERY_SCAN_SEGMENTS_H

#include "nodes/extensible.h"

/*
 * The parts of the plan's custom_private.  Its custom_exprs are each filter's value, and then for
 * EXPLAIN each one's condition.
 */
enum
{
	SEGMENT_PLAN_COLUMNS,	 /* the attributes to give, or 0 for all */
	SEGMENT_PLAN_ATTNUMS,	 /* this and the next three have an element for each filter */
	SEGMENT_PLAN_STRATEGIES, /* negated if the expression is an array */
	SEGMENT_PLAN_OPERATORS,
	SEGMENT_PLAN_COLLATIONS,
	SEGMENT_PLAN_ORDER, /* for each sort key, a list of the members of a SegmentSortKey */
	SEGMENT_PLAN_WANTED /* with sort keys, an estimate of how many rows will be fetched */
};

extern const CustomScanMethods relata_segment_scan_methods;

#endif
