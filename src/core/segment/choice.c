/*-------------------------------------------------------------------------
 * choice.c
 *		Choose the segments that are worth reading.
 *
 * A lookup must rule out thousands of segments in microseconds, so the zone maps and bloom
 * filters of the columns that queries test are kept in memory.
 *
 * Neighbouring segments are of one era, and so of about one time, and have neighbouring row ids.
 * So the zones form a tree, in which each covers a few on the level below, and a search passes
 * over most segments without looking at them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/segment/cache.h"
#include "core/segment/choice.h"
#include "lib/codec/bloom.h"

#define FANOUT 8
#define MOST_LEVELS 12 /* enough for any count of segments */

/* Of one field, in each segment. */
typedef struct Summary
{
	int field;
	SegmentKeyKind kind;
	bool has_default;				 /* of its column */
	SegmentZone *zones[MOST_LEVELS]; /* by level; the first has one for each segment */
	uint32 *bloom_sizes;
} Summary;

/* A search of the trees of some tests' fields, which all have one shape. */
typedef struct Search
{
	const SegmentTest *tests;
	Summary **summaries; /* for each test */
	int ntests;
	int widths[MOST_LEVELS];
	int *positions;
	int count;
} Search;

static SegmentZone
zone_of(const Summary *summary, const Segment *segment, const SegmentField *field)
{
	bool all_null = field == NULL ? !summary->has_default : SEGMENT_FIELD_IS_NULL(field);

	if (summary->kind == KEY_NULLS)
		return all_null || field == NULL || field->has_marks ? (SegmentZone){0, 0} : ZONE_OF_NONE;
	if (all_null)
		return ZONE_OF_NONE;

	/* Keys made from another type, or from text in another encoding, say nothing. */
	if (field == NULL || field->key != summary->kind ||
		(field->key == KEY_STRING && segment->encoding != GetDatabaseEncoding()))
		return ZONE_OF_ANY;
	return (SegmentZone){field->least, field->greatest};
}

static void
summarize(Segment *segment, int position, void *summaries)
{
	foreach_ptr(Summary, summary, (List *) summaries)
	{
		const SegmentField *field = relata_segment_field(segment, summary->field);
		SegmentZone zone = zone_of(summary, segment, field);

		summary->zones[0][position] = zone;
		if (field != NULL && field->key == summary->kind && !ZONE_IS_ANY(zone))
			summary->bloom_sizes[position] = field->bloom.size;
	}
}

static int
width_above(int width)
{
	return (width + FANOUT - 1) / FANOUT;
}

static void
build_tree(Summary *summary, int count)
{
	for (int level = 1, below = count; below > 1; level++, below = width_above(below))
	{
		SegmentZone *zones = summary->zones[level] = palloc_array(SegmentZone, width_above(below));

		for (int i = 0; i < below; i++)
		{
			SegmentZone child = summary->zones[level - 1][i];
			SegmentZone sum = i % FANOUT == 0 ? ZONE_OF_NONE : zones[i / FANOUT];

			zones[i / FANOUT] = (SegmentZone){Min(sum.least, child.least),
											  Max(sum.greatest, child.greatest)};
		}
	}
}

/* This can change while the segments do not, as when a rollback passes a field to a new column. */
static bool
has_default(const SegmentSet *set, int field)
{
	for (int i = 0; field > FIELD_SLOT_BASE && i < set->layout->natts; i++)
		if (set->layout->columns[i].field == field)
			return set->layout->columns[i].has_default;
	return false;
}

static Summary *
find_summary(const SegmentSet *set, const List *summaries, const SegmentTest *test)
{
	foreach_ptr(Summary, summary, summaries)
		if (summary->field == test->field && summary->kind == test->kind &&
			summary->has_default == has_default(set, test->field))
			return summary;
	return NULL;
}

static Summary *
new_summary(const SegmentSet *set, const SegmentTest *test)
{
	Summary *summary = palloc0_object(Summary);

	summary->field = test->field;
	summary->kind = test->kind;
	summary->zones[0] = palloc_array(SegmentZone, set->count);
	summary->bloom_sizes = palloc0_array(uint32, set->count);
	summary->has_default = has_default(set, test->field);
	return summary;
}

/* Make the summaries that these tests need and the cache lacks, in one pass over the headers. */
static void
add_summaries(SegmentSet *set, SegmentCache *cache, const SegmentTest *tests, int ntests)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata segment summary",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *added = NIL;

	for (const SegmentTest *test = tests; test < tests + ntests; test++)
		if (find_summary(set, cache->summaries, test) == NULL &&
			find_summary(set, added, test) == NULL)
			added = lappend(added, new_summary(set, test));
	MemoryContextSwitchTo(caller);
	relata_segments_each(set, summarize, added);
	MemoryContextSwitchTo(context);
	foreach_ptr(Summary, summary, added)
		build_tree(summary, set->count);

	/* They join the cache only once they are complete. */
	MemoryContextSetParent(context, cache->generation_context);
	cache->summaries = list_concat(added, cache->summaries);
	MemoryContextSwitchTo(caller);
}

/* Return the summary for the first of some tests.  The others' will be wanted next. */
static Summary *
summary_for(SegmentSet *set, SegmentCache *cache, const SegmentTest *tests, int ntests)
{
	Summary *summary = find_summary(set, cache->summaries, tests);

	if (summary != NULL)
		return summary;
	add_summaries(set, cache, tests, ntests);
	return find_summary(set, cache->summaries, tests);
}

/* Return a field's zone in each segment, by position.  It lasts as a SegmentCache does. */
const SegmentZone *
relata_segments_zones(SegmentSet *set, int field, SegmentKeyKind kind)
{
	SegmentTest test = {.field = field, .kind = kind};

	return summary_for(set, relata_segment_cache(set), &test, 1)->zones[0];
}

static bool
may_hold(const uint8 *bloom, size_t size, SegmentZone zone, const SegmentTest *test)
{
	for (int i = 0; i < test->nkeys; i++)
		if (test->keys[i].ordinal >= zone.least && test->keys[i].ordinal <= zone.greatest &&
			codec_bloom_may_hold(bloom, size, test->keys[i].hash))
			return true;
	return false;
}

static bool
passes_bloom(SegmentSet *set, SegmentCache *cache, const Summary *summary, void **blooms,
			 int position, const SegmentTest *test)
{
	size_t size = summary->bloom_sizes[position];
	SegmentZone zone = summary->zones[0][position];
	MemoryContext scratch;
	MemoryContext caller;
	Segment *segment;
	const SegmentField *field;
	const uint8 *bloom;
	bool passes;

	if (size == 0 || blooms[position] != NULL)
		return may_hold(blooms[position], size, zone, test);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "relata bloom filter",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	segment = relata_segments_read(set, set->entries[position].number);
	field = relata_segment_field(segment, summary->field);
	if (field == NULL || field->bloom.size != size)
		relata_segment_damaged(segment, "Another segment has its number.");
	bloom = relata_segment_bloom(segment, field);
	passes = may_hold(bloom, size, zone, test);
	if (!relata_cache_is_full())
		blooms[position] = memcpy(MemoryContextAlloc(cache->context, size), bloom, size);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return passes;
}

/* List the segments that may pass, under the zones of a level from "first" and before "end". */
static void
search_zones(Search *search, int level, int first, int end)
{
	for (int i = first; i < Min(end, search->widths[level]); i++)
	{
		int met = 0;

		while (met < search->ntests &&
			   relata_zone_meets(search->summaries[met]->zones[level][i], &search->tests[met]))
			met++;
		if (met < search->ntests)
			continue;
		if (level == 0)
			search->positions[search->count++] = i;
		else
			search_zones(search, level - 1, i * FANOUT, (i + 1) * FANOUT);
	}
}

/* List, in order, the positions in the set of the segments that may pass every test. */
int
relata_segments_choose(SegmentSet *set, const SegmentTest *tests, int ntests, int *positions,
					   SegmentCounts *counts)
{
	SegmentCache *cache = relata_segment_cache(set);
	Search search = {tests, palloc_array(Summary *, ntests), ntests, {set->count}, positions, 0};
	int top = 0;
	int count;

	for (int i = 0; i < ntests; i++)
		search.summaries[i] = summary_for(set, cache, tests + i, ntests - i);
	for (; search.widths[top] > 1; top++)
		search.widths[top + 1] = width_above(search.widths[top]);
	search_zones(&search, top, 0, 1);
	count = search.count;
	for (int t = 0; t < ntests; t++)
	{
		void **blooms;
		int kept = 0;

		if (tests[t].nkeys == 0)
			continue;
		blooms = relata_cache_notes(cache,
									(SegmentSubject){.forget = pfree, .field = tests[t].field});
		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			if (passes_bloom(set, cache, search.summaries[t], blooms, positions[i], &tests[t]))
				positions[kept++] = positions[i];
		}
		count = kept;
	}
	pfree(search.summaries);
	counts->skipped_by_zone += set->count - search.count;
	counts->skipped_by_bloom += search.count - count;
	return count;
}

/*
 * For an integer field: the least value beyond "after" that begins a segment's zone, or
 * PG_INT64_MAX.  Only the segments that this lists can hold one between the two.
 */
int64
relata_segments_least_after(SegmentSet *set, int field, int64 after, int *positions, int *count)
{
	const SegmentZone *zones = relata_segments_zones(set, field, KEY_INTEGER);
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
