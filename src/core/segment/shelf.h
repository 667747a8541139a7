/*-------------------------------------------------------------------------
 * shelf.h
 *		Keep things that are costly to make again, within a budget of memory.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_SHELF_H
#define RELATA_SEGMENT_SHELF_H

#include "lib/ilist.h"

/* All zeros is an empty one. */
typedef struct Shelf
{
	dlist_head places; /* those that have a thing, the most recently used first */
	Size bytes;
	uint64 clock;
} Shelf;

/* The place of one thing.  It remembers when that was wanted, even while it is empty. */
typedef struct ShelfPlace
{
	Shelf *shelf;
	dlist_node link;
	void *thing; /* NULL, or allocated in a memory context of its own */
	Size size;
	uint64 used;
	uint64 used_before;
} ShelfPlace;

extern void *relata_shelf_use(ShelfPlace *place);
extern bool relata_shelf_make_room(ShelfPlace *place, Size size, Size budget);
extern bool relata_shelf_put(ShelfPlace *place, void *thing, Size budget, MemoryContext parent);
extern void *relata_shelf_take(ShelfPlace *place, MemoryContext parent);
extern void relata_shelf_clear(ShelfPlace *place);

#endif
