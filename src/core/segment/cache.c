/*-------------------------------------------------------------------------
 * cache.c
 *		What a backend remembers of segments, and the choice of those worth reading.
 *
 * A lookup must rule out thousands of segments in microseconds, so the zone maps and bloom
 * filters of the columns that queries test are kept in memory.  So are the columns that
 * lookups have read, still encoded.  They hold for one generation of the set.  No pointer into
 * them outlives a call: a reader takes a segment out, and gives it back.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/invalidation.h"
#include "core/segment/cache.h"
#include "lib/codec/bloom.h"

/* Beyond this, bloom filters are read each time, and other tables are forgotten. */
#define CACHE_BYTES (32 * 1024 * 1024)

typedef struct Zone
{
	int64 least;
	int64 greatest;
} Zone;

/* Of one field, in each segment. */
typedef struct Summary
{
	int field;
	SegmentKeyKind kind;
	Zone *zones;
	uint32 *bloom_sizes;
	const uint8 **blooms; /* NULL until needed */
	bool has_default;	  /* of its column */
} Summary;

typedef struct CacheEntry
{
	Oid history;
	MemoryContext context; /* has all that follows */
	uint64 generation;
	int count;
	SegmentEntry *entries;
	List *summaries;
	Segment **segments; /* by position; each has a memory context of its own */
	Size segment_bytes;
} CacheEntry;

static HTAB *cache = NULL;
static MemoryContext cache_context = NULL;

static CacheEntry *
entry_for(Relation history)
{
	CacheEntry *entry;
	bool found;

	if (cache == NULL)
	{
		cache_context = AllocSetContextCreate(TopMemoryContext, "relata segment cache",
											  ALLOCSET_SMALL_SIZES);
		cache = relata_hash_create("relata segments", sizeof(Oid), sizeof(CacheEntry),
								   TopMemoryContext);
	}
	entry = hash_search(cache, &RelationGetRelid(history), HASH_ENTER, &found);
	if (!found)
		*entry = (CacheEntry){.history = RelationGetRelid(history)};
	return entry;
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
forget_set(CacheEntry *entry)
{
	if (entry->context != NULL)
		MemoryContextDelete(entry->context);
	*entry = (CacheEntry){.history = entry->history};
}

static bool
is_full(void)
{
	return MemoryContextMemAllocated(cache_context, true) > CACHE_BYTES;
}

/* A restore can add segments under one generation, so their count must agree too. */
static bool
is_of_set(const CacheEntry *entry, const SegmentSet *set)
{
	return entry->context != NULL && entry->generation == set->generation &&
		   entry->count == set->count;
}

/* Give the set a copy of its entries, if they are known. */
bool
relata_cached_entries(SegmentSet *set)
{
	const CacheEntry *entry = entry_for(set->history);

	if (entry->generation != set->generation || set->generation == 0)
		return false;
	set->count = entry->count;
	set->entries = relata_copy_array(entry->entries, set->count);
	return true;
}

/*
 * Remember the set's list of segments for its generation, in place of what was
 * cached for that history relation.  If the cache is full, all other sets are
 * forgotten first.
 */
void
relata_cache_entries(const SegmentSet *set)
{
	CacheEntry *entry = entry_for(set->history);
	size_t size = sizeof(SegmentEntry) * set->count;

	forget_set(entry);
	if (is_full())
	{
		HASH_SEQ_STATUS all;
		CacheEntry *other;

		hash_seq_init(&all, cache);
		while ((other = hash_seq_search(&all)) != NULL)
			forget_set(other);
	}
	entry->context = AllocSetContextCreate(cache_context, "relata segment set",
										   ALLOCSET_DEFAULT_SIZES);
	entry->entries = memcpy(MemoryContextAlloc(entry->context, size), set->entries, size);
	entry->segments = MemoryContextAllocZero(entry->context, sizeof(Segment *) * set->count);
	entry->count = set->count;
	entry->generation = set->generation;
}

/*
 * Take the segment at this position of a set out of the cache, or return NULL.
 * Its memory context becomes a child of the current one.  Its "data" is not
 * set.
 */
Segment *
relata_cache_take_segment(const SegmentSet *set, int position)
{
	CacheEntry *entry = entry_for(set->history);
	Segment *segment = is_of_set(entry, set) ? entry->segments[position] : NULL;

	if (segment == NULL)
		return NULL;
	entry->segments[position] = NULL;
	entry->segment_bytes -= MemoryContextMemAllocated(GetMemoryChunkContext(segment), false);
	MemoryContextSetParent(GetMemoryChunkContext(segment), CurrentMemoryContext);
	segment->rel = set->rel;
	segment->data = (Datum) 0;
	return segment;
}

/* Keep it with its memory context, or else delete that.  A table may have work_mem. */
void
relata_cache_give_segment(const SegmentSet *set, int position, Segment *segment)
{
	CacheEntry *entry = entry_for(set->history);
	MemoryContext context = GetMemoryChunkContext(segment);
	Size total = entry->segment_bytes + MemoryContextMemAllocated(context, false);

	if (!is_of_set(entry, set) || entry->segments[position] != NULL ||
		total > Min((Size) work_mem * 1024, CACHE_BYTES / 4))
	{
		MemoryContextDelete(context);
		return;
	}
	MemoryContextSetParent(context, entry->context);
	entry->segments[position] = segment;
	entry->segment_bytes = total;
}

static void
summarize(Segment *segment, int position, void *argument)
{
	Summary *summary = argument;
	const SegmentField *field = relata_segment_field(segment, summary->field);

	/* Keys made from another type, or from text in another encoding, say nothing. */
	if (field == NULL ? !summary->has_default : SEGMENT_FIELD_IS_NULL(field))
		summary->zones[position] = (Zone){PG_INT64_MAX, PG_INT64_MIN};
	else if (field == NULL || field->key != summary->kind ||
			 (field->key == KEY_STRING && segment->encoding != GetDatabaseEncoding()))
		summary->zones[position] = (Zone){PG_INT64_MIN, PG_INT64_MAX};
	else
	{
		summary->zones[position] = (Zone){field->least, field->greatest};
		summary->bloom_sizes[position] = field->bloom.size;
	}
}

static Summary *
summary_of(SegmentSet *set, int field, SegmentKeyKind kind)
{
	CacheEntry *entry = entry_for(set->history);
	MemoryContext context;
	MemoryContext caller;
	Summary *summary;

	if (!is_of_set(entry, set))
		relata_cache_entries(set);
	foreach_ptr(Summary, item, entry->summaries)
		if (item->field == field && item->kind == kind)
			return item;

	/* It joins the cache only once it is complete. */
	context = AllocSetContextCreate(CurrentMemoryContext, "relata segment summary",
									ALLOCSET_SMALL_SIZES);
	summary = MemoryContextAlloc(context, sizeof(Summary));
	*summary = (Summary){field,
						 kind,
						 MemoryContextAlloc(context, sizeof(Zone) * set->count),
						 MemoryContextAllocZero(context, sizeof(uint32) * set->count),
						 MemoryContextAllocZero(context, sizeof(uint8 *) * set->count),
						 false};
	for (int i = 0; i < set->layout->natts; i++)
		summary->has_default |=
			set->layout->columns[i].field == field && set->layout->columns[i].has_default;
	relata_segments_each(set, summarize, summary);
	MemoryContextSetParent(context, entry->context);
	caller = MemoryContextSwitchTo(entry->context);
	entry->summaries = lappend(entry->summaries, summary);
	MemoryContextSwitchTo(caller);
	return summary;
}

static bool
may_hold(const uint8 *bloom, size_t size, Zone zone, const SegmentTest *test)
{
	for (int i = 0; i < test->nkeys; i++)
		if (test->keys[i].ordinal >= zone.least && test->keys[i].ordinal <= zone.greatest &&
			codec_bloom_may_hold(bloom, size, test->keys[i].hash))
			return true;
	return false;
}

static bool
passes_bloom(SegmentSet *set, Summary *summary, int position, const SegmentTest *test)
{
	size_t size = summary->bloom_sizes[position];
	MemoryContext scratch;
	MemoryContext caller;
	Segment *segment;
	const SegmentField *field;
	const uint8 *bloom;
	bool passes;

	if (size == 0 || summary->blooms[position] != NULL)
		return may_hold(summary->blooms[position], size, summary->zones[position], test);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "relata bloom filter",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	segment = relata_segments_read(set, set->entries[position].number);
	field = relata_segment_field(segment, summary->field);
	if (field == NULL || field->bloom.size != size)
		relata_segment_damaged(segment, "Another segment has its number.");
	bloom = relata_segment_bloom(segment, field);
	passes = may_hold(bloom, size, summary->zones[position], test);
	if (!is_full())
		summary->blooms[position] =
			memcpy(MemoryContextAlloc(entry_for(set->history)->context, size), bloom, size);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return passes;
}

/* List, in order, the positions in the set of the segments that may pass every test. */
int
relata_segments_choose(SegmentSet *set, const SegmentTest *tests, int ntests, int *positions,
					   SegmentCounts *counts)
{
	int count = set->count;
	int in_zone;

	for (int i = 0; i < count; i++)
		positions[i] = i;
	for (const SegmentTest *test = tests; test < tests + ntests && count > 0; test++)
	{
		const Zone *zones = summary_of(set, test->field, test->kind)->zones;
		int kept = 0;

		for (int i = 0; i < count; i++)
		{
			Zone zone = zones[positions[i]];

			if (Max(zone.least, test->least) <= Min(zone.greatest, test->greatest))
				positions[kept++] = positions[i];
		}
		count = kept;
	}
	in_zone = count;
	for (const SegmentTest *test = tests; test < tests + ntests && count > 0; test++)
	{
		Summary *summary = summary_of(set, test->field, test->kind);
		int kept = 0;

		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			if (test->nkeys == 0 || passes_bloom(set, summary, positions[i], test))
				positions[kept++] = positions[i];
		}
		count = kept;
	}
	counts->skipped_by_zone += set->count - in_zone;
	counts->skipped_by_bloom += in_zone - count;
	return count;
}

/*
 * For an integer field: the least value beyond "after" that begins a segment's zone, or
 * PG_INT64_MAX.  Only the segments that this lists can hold one between the two.
 */
int64
relata_segments_least_after(SegmentSet *set, int field, int64 after, int *positions, int *count)
{
	const Zone *zones = summary_of(set, field, KEY_INTEGER)->zones;
	int64 least = PG_INT64_MAX;

	*count = 0;
	for (int i = 0; i < set->count; i++)
	{
		if (zones[i].least > after)
			least = Min(least, zones[i].least);
		else if (zones[i].greatest > after)
			positions[(*count)++] = i;
	}
	return least;
}
