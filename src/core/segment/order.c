/*-------------------------------------------------------------------------
 * order.c
 *		The order of a column's values, within segments and among them.
 *
 * Only the zone maps of integers and times have the order of their type.  That of text depends on
 * a collation, which a restore or a new library can change, so no stored order could be trusted.
 * Instead a session learns from what it reads.  It notes each segment's least and greatest value.
 * Of a segment that it searches again and again, it keeps the values sorted, as an index.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/segment/cache.h"
#include "core/segment/order.h"

/* The extent of a segment is not noted if one of its ends is longer than this. */
#define LONGEST_END 256

/*
 * Sorting costs as much as this many searches.  Segments take turns at being sorted, so that no
 * one query pays for all.
 */
#define SEARCHES_PER_SORT 8

/* What the session knows of one column, in one order, in one segment. */
typedef struct Note
{
	ShelfPlace place; /* of its runs, sorted */
	int64 searches;
	Size size; /* of its runs; 0 until they have been read */
	bool in_order;
	bool has_nulls;
	SegmentExtent extent;
	bool ends_allocated;
} Note;

/* The sorted runs of all tables. */
static Shelf shelf;

/* Prepare to use a column's order.  The result lasts as long as the holder's memory. */
SegmentOrder *
relata_column_order_begin(SegmentHolder *holder, AttrNumber attnum, Oid collation)
{
	MemoryContext caller = MemoryContextSwitchTo(holder->context);
	SegmentOrder *order = palloc0_object(SegmentOrder);

	order->holder = holder;
	order->attnum = attnum;
	order->column = &holder->set->layout->columns[attnum - 1];
	order->collation = collation;
	order->by_value =
		TupleDescAttr(RelationGetDescr(holder->set->history), attnum - 1)->attbyval;
	order->scratch = AllocSetContextCreate(holder->context, "relata segment runs",
										   ALLOCSET_START_SMALL_SIZES);
	order->fields = relata_fields_add(NULL, order->column);
	Assert(order->column->type.key != KEY_NONE);
	MemoryContextSwitchTo(caller);
	return order;
}

/* Return what compares two values, ascending. */
SortSupport
relata_column_order_support(SegmentOrder *order)
{
	if (order->support.comparator == NULL)
	{
		order->support.ssup_cxt = order->holder->context;
		order->support.ssup_collation = order->collation;
		PrepareSortSupportFromOrderingOp(
			lookup_type_cache(order->column->type.oid, TYPECACHE_LT_OPR)->lt_opr, &order->support);
	}
	return &order->support;
}

static void
forget_note(void *argument)
{
	Note *note = argument;

	relata_shelf_clear(&note->place);
	if (note->ends_allocated)
	{
		pfree(DatumGetPointer(note->extent.least));
		pfree(DatumGetPointer(note->extent.greatest));
	}
	pfree(note);
}

static Note **
notes_of(const SegmentOrder *order, SegmentCache *cache)
{
	return (Note **) relata_cache_notes(cache,
										(SegmentSubject){forget_note, order->column->field,
														 order->column->type.oid, order->collation,
														 order->column->has_default});
}

/* The bytes that a value has besides its datum. */
static Size
size_of(const SegmentOrder *order, Datum value)
{
	return order->by_value ? 0 : datumGetSize(value, false, order->column->type.length);
}

static int
compare_runs(const void *a, const void *b, void *support)
{
	CHECK_FOR_INTERRUPTS();
	return ApplySortComparator(((const SegmentRun *) a)->value, false,
							   ((const SegmentRun *) b)->value, false, support);
}

/* Decode a segment's runs.  Returns NULL if it has a value that does not read back. */
static SegmentRuns *
read_runs(SegmentOrder *order, Segment *segment, bool *has_nulls)
{
	SegmentBatch batch = {order->holder->set, segment, palloc_array(int, segment->versions),
						  segment->versions};
	SegmentRuns *result =
		palloc(offsetof(SegmentRuns, runs) + sizeof(SegmentRun) * segment->versions);
	SegmentDatums loaded;

	for (int i = 0; i < batch.nselected; i++)
		batch.selected[i] = i;
	loaded = relata_batch_load(&batch, order->column);
	result->count = 0;
	*has_nulls = false;
	for (int i = 0; i < batch.nselected; i++)
	{
		if (loaded.nulls[i])
			*has_nulls = true;
		else if (i > 0 && !loaded.nulls[i - 1] && loaded.values[i] == loaded.values[i - 1])
			result->runs[result->count - 1].count++;
		else
			result->runs[result->count++] = (SegmentRun){loaded.values[i], i, 1};
	}
	return loaded.unread == NULL ? result : NULL;
}

static Datum
copy_value(const SegmentOrder *order, Datum value, MemoryContext context)
{
	Size size = size_of(order, value);

	return size == 0 ? value :
					   PointerGetDatum(
						   memcpy(MemoryContextAlloc(context, size), DatumGetPointer(value), size));
}

/* Fill in a note from the segment's runs, the first time that they are read. */
static void
learn(SegmentOrder *order, const SegmentRuns *runs, Note *note, MemoryContext context)
{
	SortSupport support = relata_column_order_support(order);
	const SegmentRun *least = runs->runs;
	const SegmentRun *greatest = runs->runs;
	Size size = MAXALIGN(offsetof(SegmentRuns, runs) + sizeof(SegmentRun) * runs->count);
	bool in_order = true;

	for (const SegmentRun *run = runs->runs; run < runs->runs + runs->count; run++)
	{
		size += MAXALIGN(size_of(order, run->value));
		if (compare_runs(run, greatest, support) >= 0)
			greatest = run;
		else
		{
			in_order = false;
			if (compare_runs(run, least, support) < 0)
				least = run;
		}
	}
	if (runs->count == 0)
		note->extent = (SegmentExtent){.known = true};
	else if (Max(size_of(order, least->value), size_of(order, greatest->value)) <= LONGEST_END)
	{
		note->extent = (SegmentExtent){true, true, copy_value(order, least->value, context),
									   copy_value(order, greatest->value, context)};
		note->ends_allocated = !order->by_value;
	}
	note->in_order = in_order;
	note->size = size;
}

static Size
budget(void)
{
	return Min((Size) work_mem * 1024 * 4, SEGMENT_CACHE_BYTES);
}

/* Sort the runs, and put a copy of them, in one piece with their values, on the shelf. */
static void
keep(SegmentOrder *order, SegmentRuns *runs, Note *note)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata sorted runs",
												  ALLOCSET_SMALL_SIZES);
	Size head = offsetof(SegmentRuns, runs) + sizeof(SegmentRun) * runs->count;
	SegmentRuns *copy = MemoryContextAllocHuge(context, note->size);
	char *next = (char *) copy + MAXALIGN(head);

	if (!runs->sorted)
		qsort_arg(runs->runs, runs->count, sizeof(SegmentRun), compare_runs,
				  relata_column_order_support(order));
	runs->sorted = true;
	memcpy(copy, runs, head);
	for (SegmentRun *run = copy->runs; run < copy->runs + copy->count; run++)
	{
		Size size = size_of(order, run->value);

		if (size > 0)
			run->value = PointerGetDatum(memcpy(next, DatumGetPointer(run->value), size));
		next += MAXALIGN(size);
	}
	Assert(next == (char *) copy + note->size);
	if (!relata_shelf_put(&note->place, copy, budget(), CacheMemoryContext))
		MemoryContextDelete(context);
}

/* Is it time to keep a segment's runs, and is there room for them? */
static bool
is_due(Note *note, int position)
{
	return note->size > 0 &&
		   note->searches > 1 + (note->in_order ? 0 : position % SEARCHES_PER_SORT) &&
		   relata_shelf_make_room(&note->place, note->size + 2 * ALLOCSET_SMALL_INITSIZE, budget());
}

/*
 * Return the runs of the segment at a position, which last until the next call for any order.
 *
 * Returns NULL if it has a value that does not read back.  Unless they are "needed", it also
 * does if reading them would serve no later search.
 */
const SegmentRuns *
relata_column_order_runs(SegmentOrder *order, int position, bool needed)
{
	SegmentCache *cache = relata_segment_cache(order->holder->set);
	Note **notes = notes_of(order, cache);
	Note *note = notes[position];
	Note passing = {0};
	MemoryContext caller;
	SegmentRuns *runs;
	Segment *segment;
	bool has_zones = order->column->type.key == KEY_INTEGER;
	bool due;

	if (note == NULL)
	{
		note = notes[position] = MemoryContextAllocZero(cache->context, sizeof(Note));
		note->place.shelf = &shelf;
	}
	note->searches++;
	if (relata_shelf_use(&note->place) != NULL)
		return note->place.thing;
	due = is_due(note, position);
	if (!needed && !due && (note->size > 0 || (has_zones && note->searches == 1)))
		return NULL;

	MemoryContextReset(order->scratch);
	segment = relata_holder_open(order->holder, position, order->fields);
	segment->was_searched = true;
	caller = MemoryContextSwitchTo(order->scratch);

	/* A default is the column's, and can be erased with no change to the segment. */
	if (order->column->has_default && relata_segment_field(segment, order->column->field) == NULL)
		note = &passing;
	runs = read_runs(order, segment, &note->has_nulls);
	if (runs != NULL && note->size == 0)
		learn(order, runs, note, note == &passing ? order->scratch : cache->context);
	if (runs != NULL)
		runs->sorted = note->in_order;
	if (runs != NULL && due && note != &passing)
		keep(order, runs, note);
	MemoryContextSwitchTo(caller);
	return runs;
}

static Datum
datum_of_ordinal(const SegmentOrder *order, int64 ordinal)
{
	return relata_value_load(&order->column->type, FORM_INTEGER, (SegmentValue){.number = ordinal},
							 MARK_VALUE, 0);
}

/* Say what is known of the values in each of some segments.  They last as a SegmentCache does. */
SegmentExtent *
relata_column_order_extents(SegmentOrder *order, const int *positions, int count)
{
	SegmentSet *set = order->holder->set;
	SegmentExtent *extents = palloc0_array(SegmentExtent, count);
	const SegmentZone *zones = order->column->type.key == KEY_INTEGER ?
								   relata_segments_zones(set, order->column->field, KEY_INTEGER) :
								   NULL;
	Note **notes = notes_of(order, relata_segment_cache(set));

	for (int i = 0; i < count; i++)
	{
		SegmentZone zone = zones != NULL ? zones[positions[i]] : ZONE_OF_ANY;

		if (!ZONE_IS_ANY(zone))
			extents[i] = (SegmentExtent){true, zone.least <= zone.greatest,
										 datum_of_ordinal(order, zone.least),
										 datum_of_ordinal(order, zone.greatest)};
		else if (notes[positions[i]] != NULL)
			extents[i] = notes[positions[i]]->extent;
	}
	return extents;
}

/* Return the indexes of the filters that the order can answer: inequalities, and IS NULL. */
Bitmapset *
relata_column_order_filters(const SegmentOrder *order, const SegmentSearch *search)
{
	Bitmapset *filters = NULL;

	for (int i = 0; i < search->count; i++)
		if (search->filters[i].attnum == order->attnum &&
			search->filters[i].collation == order->collation &&
			search->filters[i].strategy != BTEqualStrategyNumber)
			filters = bms_add_member(filters, i);
	return filters;
}

static bool
is_upper_bound(const SegmentFilter *filter)
{
	return filter->strategy < BTEqualStrategyNumber;
}

/* Does a value pass filter number "i", which is an inequality? */
static bool
passes(const SegmentOrder *order, const SegmentSearch *search, int i, Datum value)
{
	int64 ordinal;

	if (search->filters[i].type.key != KEY_INTEGER)
		return relata_filter_passes(&search->filters[i], value);
	ordinal = relata_value_store(&order->column->type, value).number;
	return relata_zone_meets((SegmentZone){ordinal, ordinal}, &search->tests[i]);
}

static bool
may_pass(const SegmentOrder *order, const Note *note, const SegmentSearch *search,
		 const Bitmapset *filters)
{
	if (note == NULL || !note->extent.known)
		return true;
	for (int i = -1; (i = bms_next_member(filters, i)) >= 0;)
	{
		const SegmentFilter *filter = &search->filters[i];
		const SegmentExtent *extent = &note->extent;

		if (filter->strategy == FILTER_IS_NULL ?
				!note->has_nulls :
				!extent->has_values ||
					!passes(order, search, i,
							is_upper_bound(filter) ? extent->least : extent->greatest))
			return false;
	}
	return true;
}

/*
 * Drop from some positions the segments that are known to have no value that passes the order's
 * filters.  Returns how many are left.
 */
int
relata_column_order_choose(SegmentOrder *order, const SegmentSearch *search,
						   const Bitmapset *filters, int *positions, int count)
{
	Note **notes = notes_of(order, relata_segment_cache(order->holder->set));
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (may_pass(order, notes[positions[i]], search, filters))
			positions[kept++] = positions[i];
	return kept;
}

/* Narrow a stretch of sorted runs to those that pass filter number "i". */
static void
bisect(const SegmentOrder *order, const SegmentSearch *search, int i, const SegmentRuns *runs,
	   CodecStretch *stretch)
{
	bool upper = is_upper_bound(&search->filters[i]);
	int low = stretch->first;
	int high = stretch->end;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (passes(order, search, i, runs->runs[middle].value) == upper)
			low = middle + 1;
		else
			high = middle;
	}
	*(upper ? &stretch->end : &stretch->first) = low;
}

/*
 * Apply the order's filters to the segment at a position, if its runs are at hand or worth
 * reading, and fill in *head.  Returns false if no version passes.
 */
bool
relata_column_order_select(SegmentOrder *order, int position, const SegmentSearch *search,
						   const Bitmapset *filters, SegmentHead *head)
{
	const SegmentRuns *runs;
	CodecStretch stretch;
	uint64 *words = NULL;

	for (int i = -1; (i = bms_next_member(filters, i)) >= 0;)
		if (search->filters[i].strategy == FILTER_IS_NULL)
			return true;
	runs = relata_column_order_runs(order, position, false);
	if (runs == NULL)
		return true;
	stretch = (CodecStretch){0, runs->count};
	for (int i = -1; runs->sorted && (i = bms_next_member(filters, i)) >= 0;)
		bisect(order, search, i, runs, &stretch);
	for (const SegmentRun *run = runs->runs + stretch.first; run < runs->runs + stretch.end; run++)
	{
		bool passing = true;

		for (int i = -1; !runs->sorted && passing && (i = bms_next_member(filters, i)) >= 0;)
			passing = passes(order, search, i, run->value);
		if (passing && words == NULL)
			words = palloc0_array(uint64,
								  WORDS_FOR(order->holder->set->entries[position].versions));
		for (int index = run->first; passing && index < run->first + run->count; index++)
			words[index / WORD_VERSIONS] |= WORD_BIT_OF(index);
	}
	*head = (SegmentHead){words, filters};
	return words != NULL;
}
