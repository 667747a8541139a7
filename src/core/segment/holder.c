/*-------------------------------------------------------------------------
 * holder.c
 *		Fetch the segments that a reader visits, and keep those that it will visit again.
 *
 * A reader that is started again and again, by a join or for each commit, holds up to work_mem
 * of segments with what it has decoded of them.  Those in which a query wanted only a few
 * versions then pass to the session's cache, still encoded.  A segment is in one place at a time.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/segment/cache.h"
#include "core/segment/holder.h"

typedef struct Held
{
	ShelfPlace place;
	int position;
} Held;

static void
forget_place(void *place)
{
	relata_shelf_clear(place);
	pfree(place);
}

static ShelfPlace *
place_in_cache(SegmentCache *cache, int position)
{
	void **places = relata_cache_notes(cache, (SegmentSubject){.forget = forget_place});

	if (places[position] == NULL)
	{
		places[position] = MemoryContextAllocZero(cache->context, sizeof(ShelfPlace));
		((ShelfPlace *) places[position])->shelf = &cache->segments;
	}
	return places[position];
}

static ShelfPlace *
place_in_holder(SegmentHolder *holder, int position)
{
	if (holder->held == NULL)
		holder->held = MemoryContextAllocZero(holder->context, sizeof(Held *) * holder->set->count);
	if (holder->held[position] == NULL)
	{
		holder->held[position] = MemoryContextAlloc(holder->context, sizeof(Held));
		*holder->held[position] = (Held){{.shelf = &holder->shelf}, position};
	}
	return &holder->held[position]->place;
}

/* Give a segment to the session's cache, or else free it. */
static void
release(SegmentHolder *holder, int position, Segment *segment)
{
	if (holder->uses_cache && segment->was_searched)
	{
		SegmentCache *cache = relata_segment_cache(holder->set);

		relata_segment_drop_vectors(segment);
		if (relata_shelf_put(place_in_cache(cache, position), segment,
							 Min((Size) work_mem * 1024, SEGMENT_CACHE_BYTES / 4), cache->context))
			return;
	}
	MemoryContextDelete(GetMemoryChunkContext(segment));
}

static void
leave_segment(SegmentHolder *holder)
{
	Segment *segment = holder->segment;

	holder->segment = NULL;
	if (segment != NULL &&
		!(holder->revisits && relata_shelf_put(place_in_holder(holder, holder->position), segment,
											   (Size) work_mem * 1024, holder->context)))
		release(holder, holder->position, segment);
}

static Segment *
take(ShelfPlace *place, MemoryContext parent)
{
	relata_shelf_use(place);
	return relata_shelf_take(place, parent);
}

static Segment *
find_segment(SegmentHolder *holder, int position)
{
	SegmentSet *set = holder->set;
	Segment *segment = holder->revisits ? take(place_in_holder(holder, position), holder->context) :
										  NULL;
	MemoryContext caller;

	if (segment != NULL)
		return segment;
	if (holder->uses_cache)
		segment = take(place_in_cache(relata_segment_cache(set), position), holder->context);
	if (segment != NULL)
	{
		/* Its relation may have been rewritten since. */
		segment->rel = set->rel;
		segment->data = (Datum) 0;
		return segment;
	}
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(holder->context, "relata segment", ALLOCSET_SMALL_SIZES));
	segment = relata_segments_read(set, set->entries[position].number);
	MemoryContextSwitchTo(caller);
	return segment;
}

/*
 * Return the segment at this position of the set, with these fields read.  It lasts until another
 * is opened.
 */
Segment *
relata_holder_open(SegmentHolder *holder, int position, const Bitmapset *fields)
{
	Segment *segment;

	if (holder->segment == NULL || holder->position != position)
	{
		leave_segment(holder);
		holder->position = position;
		holder->segment = find_segment(holder, position);
	}
	segment = holder->segment;
	if (!relata_segment_has_read(segment, fields))
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(segment));

		if (segment->data == (Datum) 0)
			segment->data = relata_segments_read(holder->set, segment->number)->data;
		relata_segment_read(segment, fields);
		MemoryContextSwitchTo(caller);
	}
	return segment;
}

/* Let go of all segments.  This must be done before the set is closed. */
void
relata_holder_end(SegmentHolder *holder)
{
	holder->revisits = false;
	leave_segment(holder);
	while (!dlist_is_empty(&holder->shelf.places))
	{
		Held *held = dlist_head_element(Held, place.link, &holder->shelf.places);

		release(holder, held->position, relata_shelf_take(&held->place, holder->context));
	}
}
