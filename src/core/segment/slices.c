/*-------------------------------------------------------------------------
 * slices.c
 *		Read segments in slices of a column's order, so that the first rows cost little.
 *
 * A slice is the versions whose values lie in a range, which the reader finds as it does any
 * other.  The caller sorts each slice.  Every slice is several times as large as the last, and
 * from some size on, one has all that remain.
 *
 * Where a slice ends affects only the speed.  The end is found from that column alone, by
 * visiting segments in the order of their first values, until the rest all begin too late.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/segment/slices.h"

#define GROWTH 8

/* Finding the end of a slice takes about this much memory for each of its versions. */
#define BYTES_PER_VERSION 64

/* A slice should have a version for this many of the values that were passed over to find it. */
#define PASSED_PER_VERSION 64

struct SegmentSlices
{
	SegmentReader *reader;
	SegmentOrder *order;
	SegmentSortKey key;
	MemoryContext start_context;
	MemoryContext scratch;
	FmgrInfo beyond; /* the operators of a slice's two ends */
	FmgrInfo within;

	SegmentFilter *filters; /* the caller's, and room for two more */
	int nfilters;
	int64 size; /* of the next slice */
	bool has_begun;
	Datum reached; /* if so, the end of the last slice */
	bool has_end;
	Datum end;		   /* of the next one, if it has one */
	bool end_was_used; /* or is that of the last one? */
	bool values_left;
	bool nulls_left;
};

/* The search for the end of a slice. */
typedef struct Race
{
	SegmentSlices *slices;
	SortSupport support;
	SegmentExtent *extents;
	binaryheap *leaders; /* the first values so far, with the last of them on top */
	int64 passed;		 /* how many runs were looked at */
} Race;

static StrategyNumber
strategy_of(const SegmentSlices *slices, bool is_end)
{
	if (slices->key.descending)
		return is_end ? BTGreaterEqualStrategyNumber : BTLessStrategyNumber;
	return is_end ? BTLessEqualStrategyNumber : BTGreaterStrategyNumber;
}

static void
look_up_operator(const SegmentSlices *slices, bool is_end, FmgrInfo *function)
{
	const TypeCacheEntry *type =
		lookup_type_cache(slices->order->column->type.oid, TYPECACHE_BTREE_OPFAMILY);

	fmgr_info(get_opcode(get_opfamily_member(type->btree_opf, type->btree_opintype,
											 type->btree_opintype,
											 (int16) strategy_of(slices, is_end))),
			  function);
}

/* Prepare to drive a new reader.  The result lasts as long as the current memory context. */
SegmentSlices *
relata_slices_begin(SegmentReader *reader, SegmentSortKey key)
{
	SegmentSlices *slices = palloc0_object(SegmentSlices);

	slices->reader = reader;
	slices->order = relata_segment_reader_order(reader, key.attnum, key.collation);
	slices->key = key;
	slices->start_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata slices", ALLOCSET_SMALL_SIZES);
	slices->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata slice", ALLOCSET_START_SMALL_SIZES);
	if (slices->order->column->type.key != KEY_INTEGER)
	{
		look_up_operator(slices, false, &slices->beyond);
		look_up_operator(slices, true, &slices->within);
	}
	return slices;
}

static SegmentFilter
filter_for(SegmentSlices *slices, bool is_end)
{
	return (SegmentFilter){.attnum = slices->key.attnum,
						   .strategy = strategy_of(slices, is_end),
						   .nvalues = 1,
						   .values = is_end ? &slices->end : &slices->reached,
						   .type = slices->order->column->type,
						   .function = is_end ? &slices->within : &slices->beyond,
						   .collation = slices->key.collation,
						   .keeps_unread = true};
}

/* Add the filters for the ends that the next slice has.  Returns the count of all. */
static int
set_filters(SegmentSlices *slices)
{
	int count = slices->nfilters;

	if (slices->has_begun)
		slices->filters[count++] = filter_for(slices, false);
	if (slices->has_end)
		slices->filters[count++] = filter_for(slices, true);
	return count;
}

/* Positive if "a" comes later in the scan. */
static int
compare_values(Datum a, Datum b, void *argument)
{
	const Race *race = argument;

	return race->slices->key.descending ? ApplySortComparator(b, false, a, false, race->support) :
										  ApplySortComparator(a, false, b, false, race->support);
}

static Datum
first_value(const Race *race, const SegmentExtent *extent)
{
	return race->slices->key.descending ? extent->greatest : extent->least;
}

/* Puts on top the segment that begins first, after those of which that is not known. */
static int
compare_segments(Datum a, Datum b, void *argument)
{
	const Race *race = argument;
	const SegmentExtent *left = &race->extents[DatumGetInt32(a)];
	const SegmentExtent *right = &race->extents[DatumGetInt32(b)];

	if (!left->known || !right->known)
		return right->known - left->known;
	return compare_values(first_value(race, right), first_value(race, left), argument);
}

static bool
is_full(const Race *race)
{
	return race->leaders->bh_size == race->leaders->bh_space;
}

static bool
is_too_late(Race *race, Datum value)
{
	return is_full(race) && compare_values(value, binaryheap_first(race->leaders), race) >= 0;
}

static bool
was_reached(Race *race, Datum value)
{
	return race->slices->has_begun && compare_values(value, race->slices->reached, race) <= 0;
}

static Datum
copy_value(const SegmentSlices *slices, Datum value)
{
	return datumCopy(value, slices->order->by_value, slices->order->column->type.length);
}

/* Enter a run's value, once for each of its versions. */
static void
enter_run(Race *race, const SegmentRun *run)
{
	for (int i = 0; i < run->count && !is_too_late(race, run->value); i++)
	{
		if (is_full(race))
		{
			Datum last = binaryheap_remove_first(race->leaders);

			if (!race->slices->order->by_value)
				pfree(DatumGetPointer(last));
		}
		binaryheap_add(race->leaders, copy_value(race->slices, run->value));

		/* Other filters may well leave only one version of a row. */
		if (race->slices->nfilters > 0)
			break;
	}
}

static const SegmentRun *
nth_run(const Race *race, const SegmentRuns *runs, int n)
{
	return &runs->runs[race->slices->key.descending ? runs->count - 1 - n : n];
}

/* How many sorted runs were in earlier slices. */
static int
count_reached(Race *race, const SegmentRuns *runs)
{
	int low = 0;
	int high = race->slices->has_begun ? runs->count : 0;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (was_reached(race, nth_run(race, runs, middle)->value))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns false if their values take too much memory. */
static bool
enter_runs(Race *race, const SegmentRuns *runs)
{
	for (int n = runs->sorted ? count_reached(race, runs) : 0; n < runs->count; n++)
	{
		const SegmentRun *run = nth_run(race, runs, n);
		bool too_late = is_too_late(race, run->value);

		CHECK_FOR_INTERRUPTS();
		if (too_late && runs->sorted)
			break;
		race->passed++;
		if (too_late || (!runs->sorted && was_reached(race, run->value)))
			continue;
		if (!race->slices->order->by_value &&
			datumGetSize(run->value, false, race->slices->order->column->type.length) >
				(Size) work_mem * 1024 / race->leaders->bh_space)
			return false;
		enter_run(race, run);
	}
	return true;
}

/* Find the first values beyond those reached.  Returns false if there are too few, or it cannot. */
static bool
run_race(Race *race)
{
	SegmentSlices *slices = race->slices;
	int count;
	const int *positions =
		relata_segment_reader_choose(slices->reader, slices->filters, set_filters(slices), &count);
	binaryheap *waiting = binaryheap_allocate(count, compare_segments, race);

	race->extents = relata_column_order_extents(slices->order, positions, count);
	for (int i = 0; i < count; i++)
		if (!race->extents[i].known || race->extents[i].has_values)
			binaryheap_add_unordered(waiting, Int32GetDatum(i));
	binaryheap_build(waiting);
	while (!binaryheap_empty(waiting))
	{
		int i = DatumGetInt32(binaryheap_remove_first(waiting));
		const SegmentRuns *runs;

		if (race->extents[i].known && is_too_late(race, first_value(race, &race->extents[i])))
			break;
		runs = relata_column_order_runs(slices->order, positions[i], true);
		if (runs == NULL || !enter_runs(race, runs))
			return false;
	}
	return is_full(race);
}

/* Decide where the next slice ends, if anywhere. */
static void
find_end(SegmentSlices *slices)
{
	Race race = {.slices = slices, .support = relata_column_order_support(slices->order)};
	MemoryContext caller;

	slices->has_end = false;
	if ((Size) slices->size > Min((Size) work_mem * 1024, MaxAllocSize) / BYTES_PER_VERSION)
		return;
	caller = MemoryContextSwitchTo(slices->scratch);
	race.leaders = binaryheap_allocate((int) slices->size, compare_values, &race);
	slices->has_end = run_race(&race);
	MemoryContextSwitchTo(slices->start_context);
	if (slices->has_end)
		slices->end = copy_value(slices, binaryheap_first(race.leaders));
	slices->size = Max(slices->size * GROWTH, race.passed / PASSED_PER_VERSION);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(slices->scratch);
}

/*
 * Start afresh, on the versions that pass some filters, whose values must last until the next
 * start.  "wanted" is how many the first slice should have.
 */
void
relata_slices_start(SegmentSlices *slices, const SegmentFilter *filters, int nfilters, int64 wanted)
{
	MemoryContextReset(slices->start_context);
	slices->filters =
		MemoryContextAlloc(slices->start_context, sizeof(SegmentFilter) * (nfilters + 2));
	memcpy(slices->filters, filters, sizeof(SegmentFilter) * nfilters);
	slices->nfilters = nfilters;
	slices->size = Max(wanted, 1);
	slices->has_begun = slices->end_was_used = false;
	slices->values_left = true;
	find_end(slices);

	/* A first slice with no end has the nulls too. */
	slices->nulls_left = slices->has_end && slices->order->column->field > FIELD_SLOT_BASE;
}

/* Start the reader on the next slice, which may be empty.  Returns false if there is none. */
bool
relata_slices_next(SegmentSlices *slices)
{
	if (slices->nulls_left && (slices->key.nulls_first || !slices->values_left))
	{
		slices->nulls_left = false;
		slices->filters[slices->nfilters] = (SegmentFilter){.attnum = slices->key.attnum,
															.strategy = FILTER_IS_NULL,
															.collation = slices->key.collation};
		relata_segment_reader_start(slices->reader, slices->filters, slices->nfilters + 1);
		return true;
	}
	if (!slices->values_left)
		return false;
	if (slices->end_was_used)
	{
		slices->has_begun = true;
		slices->reached = slices->end;
		find_end(slices);
	}
	relata_segment_reader_start(slices->reader, slices->filters, set_filters(slices));
	slices->values_left = slices->end_was_used = slices->has_end;
	return true;
}
