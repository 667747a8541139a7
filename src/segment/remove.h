/*-------------------------------------------------------------------------
 * remove.h
 *		Take versions out of segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_REMOVE_H
#define RELATA_SEGMENT_REMOVE_H

#include "segment/set.h"

extern void relata_segments_remove(SegmentSet *set, int position, const Bitmapset *indexes);
extern void relata_segments_clear(Oid history);
extern int64 relata_segments_expand(Oid history);
extern void relata_segments_release_type(Oid type);

#endif
