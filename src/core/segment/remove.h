/*-------------------------------------------------------------------------
 * remove.h
 *		Take versions, or values, out of segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_REMOVE_H
#define RELATA_SEGMENT_REMOVE_H

#include "core/segment/set.h"

/*
 * May change the segment's version with this index, and its unread values unless those are NULL.
 * Returns false to leave the version out.  It is called in short-lived memory.
 */
typedef bool (*SegmentEditor)(TupleTableSlot *slot, SegmentText *unread, int index, void *argument);

extern void relata_segments_edit(SegmentSet *set, int position, const Bitmapset *emptied,
								 SegmentEditor edit, void *argument);
extern void relata_segments_remove(SegmentSet *set, int position, const Bitmapset *indexes);
extern int64 relata_segments_expand(Oid history, bool in_alter);

#endif
