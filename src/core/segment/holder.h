/*-------------------------------------------------------------------------
 * holder.h
 *		Fetch the segments that a reader visits, and keep those that it will visit again.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_HOLDER_H
#define RELATA_SEGMENT_HOLDER_H

#include "core/segment/set.h"
#include "core/segment/shelf.h"

typedef struct SegmentHolder
{
	MemoryContext context; /* has all that it holds */
	SegmentSet *set;
	bool uses_cache; /* may it use what the session has kept from earlier reads? */
	bool revisits;	 /* should it keep the segments that it leaves? */

	/* The rest is private, and starts as zeros. */
	Segment *segment; /* the current one */
	int position;
	Shelf shelf;
	struct Held **held; /* by position */
} SegmentHolder;

extern Segment *relata_holder_open(SegmentHolder *holder, int position, const Bitmapset *fields);
extern void relata_holder_end(SegmentHolder *holder);

#endif
