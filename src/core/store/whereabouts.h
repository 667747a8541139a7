/*-------------------------------------------------------------------------
 * whereabouts.h
 *		Which of a table's many partitions can have a row id.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_WHEREABOUTS_H
#define RELATA_STORE_WHEREABOUTS_H

#include "core/store/heap_source.h"

typedef struct RelataWhereabouts RelataWhereabouts;

extern RelataWhereabouts *relata_whereabouts_begin(const List *partitions);
extern bool relata_whereabouts_find(RelataWhereabouts *whereabouts, int64 first, int64 last,
									Bitmapset **places);

#endif
