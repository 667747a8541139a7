/*-------------------------------------------------------------------------
 * remove.h
 *		Take versions out of segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_REMOVE_H
#define RELATA_SEGMENT_REMOVE_H

#include "segment/set.h"

extern void relata_segments_remove(SegmentSet *set, int position, const Bitmapset *indexes);
extern int64 relata_segments_expand(Oid history, bool in_alter);

#endif
