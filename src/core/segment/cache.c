/*-------------------------------------------------------------------------
 * cache.c
 *		What a backend remembers of segments.
 *
 * It remembers each table's list of segments, for one generation of the set.  Others add notes
 * on single segments, such as their bloom filters.  A segment never changes, so its notes pass
 * from one generation to the next, and a compaction costs a session only what is new.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/invalidation.h"
#include "core/segment/cache.h"

typedef struct Notebook
{
	SegmentSubject subject;
	void **notes; /* by position; NULL where there is none */
} Notebook;

static HTAB *caches = NULL;
static MemoryContext cache_context = NULL;

static SegmentCache *
cache_for(Relation history)
{
	SegmentCache *cache;
	bool found;

	if (caches == NULL)
	{
		cache_context = AllocSetContextCreate(TopMemoryContext, "relata segment cache",
											  ALLOCSET_SMALL_SIZES);
		caches = relata_hash_create("relata segments", sizeof(Oid), sizeof(SegmentCache),
									TopMemoryContext);
	}
	cache = hash_search(caches, &RelationGetRelid(history), HASH_ENTER, &found);
	if (!found)
		*cache = (SegmentCache){.history = RelationGetRelid(history)};
	return cache;
}

static Datum
read_layout(const void *history, MemoryContext keep)
{
	const SegmentLayout *layout = relata_segment_layout(*(const Relation *) history);
	size_t size = SEGMENT_LAYOUT_SIZE(layout->natts);

	return PointerGetDatum(memcpy(MemoryContextAlloc(keep, size), layout, size));
}

/* Return relata_segment_layout() from the cache.  The result lasts for the transaction. */
const SegmentLayout *
relata_cached_layout(Relation history)
{
	static RelataCache layouts = {.name = "relata segment layouts", .read = read_layout};
	Oid relid = RelationGetRelid(history);

	return (const SegmentLayout *) DatumGetPointer(
		relata_cache_lookup(&layouts, relid, relid, relid, &history));
}

static void
forget_notes(const SegmentCache *cache)
{
	foreach_ptr(Notebook, notebook, cache->notebooks)
		for (int i = 0; i < cache->count; i++)
			if (notebook->notes[i] != NULL)
				notebook->subject.forget(notebook->notes[i]);
}

static void
forget_other_tables(const SegmentCache *kept)
{
	HASH_SEQ_STATUS all;
	SegmentCache *other;

	hash_seq_init(&all, caches);
	while ((other = hash_seq_search(&all)) != NULL)
	{
		if (other == kept || other->context == NULL)
			continue;
		forget_notes(other);
		MemoryContextDelete(other->context);
		*other = (SegmentCache){.history = other->history};
	}
}

/* Has the cache as much memory as it may? */
bool
relata_cache_is_full(void)
{
	return MemoryContextMemAllocated(cache_context, true) > SEGMENT_CACHE_BYTES;
}

/* Give the set a copy of its entries, if they are known. */
bool
relata_cached_entries(SegmentSet *set)
{
	const SegmentCache *cache = cache_for(set->history);

	if (cache->generation != set->generation || set->generation == 0)
		return false;
	set->count = cache->count;
	set->last_era = cache->last_era;
	set->entries = relata_copy_array(cache->entries, set->count);
	return true;
}

static Notebook *
new_notebook(SegmentSubject subject, int count)
{
	Notebook notebook = {subject, palloc0_array(void *, count)};

	return relata_copy(notebook);
}

/* Move the notes on the segments that the set still has to their positions in it. */
static void
carry_notes(const SegmentCache *cache, Notebook *from, const SegmentSet *set, Notebook *to)
{
	for (int old = 0, position = 0; old < cache->count; old++)
	{
		const SegmentEntry *entry = &cache->entries[old];

		while (position < set->count && set->entries[position].number < entry->number)
			position++;
		if (position < set->count && set->entries[position].number == entry->number &&
			set->entries[position].identity == entry->identity && to->notes[position] == NULL)
		{
			to->notes[position] = from->notes[old];
			from->notes[old] = NULL;
		}
	}
}

/*
 * Remember the set's list of segments for its generation, in place of what was
 * cached for that history relation.  If the cache is full, all other sets are
 * forgotten first.
 */
SegmentCache *
relata_cache_entries(const SegmentSet *set)
{
	SegmentCache *cache = cache_for(set->history);
	List *notebooks = NIL;
	SegmentEntry *entries;
	MemoryContext context;
	MemoryContext caller;

	if (relata_cache_is_full())
		forget_other_tables(cache);
	if (cache->context == NULL)
		cache->context = AllocSetContextCreate(cache_context, "relata segment notes",
											   ALLOCSET_START_SMALL_SIZES);
	context = AllocSetContextCreate(CurrentMemoryContext, "relata segment set",
									ALLOCSET_START_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	entries = relata_copy_array(set->entries, set->count);
	foreach_ptr(const Notebook, notebook, cache->notebooks)
		notebooks = lappend(notebooks, new_notebook(notebook->subject, set->count));
	MemoryContextSwitchTo(caller);

	/* Nothing can fail from here on. */
	for (int i = 0; i < list_length(notebooks); i++)
		carry_notes(cache, list_nth(cache->notebooks, i), set, list_nth(notebooks, i));
	forget_notes(cache);
	if (cache->generation_context != NULL)
		MemoryContextDelete(cache->generation_context);
	MemoryContextSetParent(context, cache->context);
	cache->generation_context = context;
	cache->summaries = NIL;
	cache->generation = set->generation;
	cache->count = set->count;
	cache->last_era = set->last_era;
	cache->entries = entries;
	cache->notebooks = notebooks;
	return cache;
}

/* Return what is remembered of a set.  What was of another generation gives way to it. */
SegmentCache *
relata_segment_cache(const SegmentSet *set)
{
	SegmentCache *cache = cache_for(set->history);

	/* A restore can add segments under one generation, so their count must agree too. */
	if (cache->generation_context != NULL && cache->generation == set->generation &&
		cache->count == set->count)
		return cache;
	return relata_cache_entries(set);
}

/* Return the notes on a subject, by position.  The caller may add some, in the cache's context. */
void **
relata_cache_notes(SegmentCache *cache, SegmentSubject subject)
{
	MemoryContext caller;

	foreach_ptr(const Notebook, notebook, cache->notebooks)
		if (notebook->subject.forget == subject.forget &&
			notebook->subject.field == subject.field && notebook->subject.type == subject.type &&
			notebook->subject.collation == subject.collation &&
			notebook->subject.has_default == subject.has_default)
			return notebook->notes;
	caller = MemoryContextSwitchTo(cache->generation_context);
	cache->notebooks = lappend(cache->notebooks, new_notebook(subject, cache->count));
	MemoryContextSwitchTo(caller);
	return ((Notebook *) llast(cache->notebooks))->notes;
}
