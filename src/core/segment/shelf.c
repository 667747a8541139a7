/*-------------------------------------------------------------------------
 * shelf.c
 *		Keep things that are costly to make again, within a budget of memory.
 *
 * A thing displaces only those that have not been used since it was itself last wanted.  So a
 * loop over more than fits keeps what it has, where dropping the oldest would keep nothing
 * until its next turn.  And what is no longer used still gives way.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "core/segment/shelf.h"

/* Note that a place's thing is wanted, and return it if it is there. */
void *
relata_shelf_use(ShelfPlace *place)
{
	place->used_before = place->used;
	place->used = ++place->shelf->clock;
	if (place->thing != NULL)
		dlist_move_head(&place->shelf->places, &place->link);
	return place->thing;
}

/* Empty a place.  Its thing, if it has one, is returned with its context under "parent". */
void *
relata_shelf_take(ShelfPlace *place, MemoryContext parent)
{
	void *thing = place->thing;

	if (thing == NULL)
		return NULL;
	dlist_delete(&place->link);
	place->shelf->bytes -= place->size;
	place->thing = NULL;
	MemoryContextSetParent(GetMemoryChunkContext(thing), parent);
	return thing;
}

/* Empty a place, and free its thing. */
void
relata_shelf_clear(ShelfPlace *place)
{
	if (place->thing != NULL)
		MemoryContextDelete(GetMemoryChunkContext(relata_shelf_take(place, NULL)));
}

/* Free what a thing of this size may displace, and return whether it then fits. */
bool
relata_shelf_make_room(ShelfPlace *place, Size size, Size budget)
{
	Shelf *shelf = place->shelf;

	while (size <= budget && shelf->bytes + size > budget)
	{
		ShelfPlace *oldest = dlist_tail_element(ShelfPlace, link, &shelf->places);

		if (oldest->used >= place->used_before)
			return false;
		relata_shelf_clear(oldest);
	}
	return size <= budget;
}

/*
 * Put a thing in its place, with its context under "parent".  Returns false, and leaves it to
 * the caller, if there is no room or the place is taken.
 */
bool
relata_shelf_put(ShelfPlace *place, void *thing, Size budget, MemoryContext parent)
{
	MemoryContext context = GetMemoryChunkContext(thing);
	Size size = MemoryContextMemAllocated(context, true);

	if (place->thing != NULL || !relata_shelf_make_room(place, size, budget))
		return false;
	MemoryContextSetParent(context, parent);
	place->thing = thing;
	place->size = size;
	place->shelf->bytes += size;
	dlist_push_head(&place->shelf->places, &place->link);
	return true;
}
