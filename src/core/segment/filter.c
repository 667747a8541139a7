/*-------------------------------------------------------------------------
 * filter.c
 *		Select the versions of a segment that pass some comparisons.
 *
 * Each filter decodes one column, over only the stretch of versions that earlier filters left.
 * A lookup, whose first filter has one value, begins with just the stretch that has that value.
 * Where a column has been kept decoded, the zones of its blocks rule out most versions first.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "compat.h"
#include "core/segment/filter.h"

static int
compare_keys(const void *a, const void *b)
{
	int64 left = ((const SegmentKey *) a)->ordinal;
	int64 right = ((const SegmentKey *) b)->ordinal;

	return (left > right) - (left < right);
}

/* What a segment's summary must show, for the filter to pass a version. */
static SegmentTest
make_test(const SegmentColumn *column, const SegmentFilter *filter)
{
	SegmentTest test = {.field = column->field,
						.kind = column->type.key,
						.least = PG_INT64_MIN,
						.greatest = PG_INT64_MAX};
	SegmentTest impossible = {.field = column->field,
							  .kind = column->type.key,
							  .least = PG_INT64_MAX,
							  .greatest = PG_INT64_MIN};
	SegmentKey *keys;
	int64 least;
	int64 greatest;

	if (filter->strategy == FILTER_IS_NULL)
		return (SegmentTest){.field = column->field, .kind = KEY_NULLS};
	if (filter->nvalues == 0)
		return impossible;
	if (filter->type.key == KEY_NONE ||
		(filter->type.key != KEY_INTEGER && filter->strategy != BTEqualStrategyNumber))
		return test;
	keys = palloc_array(SegmentKey, filter->nvalues);
	for (int i = 0; i < filter->nvalues; i++)
		keys[i] = relata_value_key(&filter->type,
								   relata_value_store(&filter->type, filter->values[i]));
	qsort(keys, filter->nvalues, sizeof(SegmentKey), compare_keys);
	least = keys[0].ordinal;
	greatest = keys[filter->nvalues - 1].ordinal;
	if ((filter->strategy == BTLessStrategyNumber && greatest-- == PG_INT64_MIN) ||
		(filter->strategy == BTGreaterStrategyNumber && least++ == PG_INT64_MAX))
		return impossible;
	if (filter->strategy <= BTEqualStrategyNumber)
		test.greatest = greatest;
	if (filter->strategy >= BTEqualStrategyNumber)
		test.least = least;
	if (filter->strategy == BTEqualStrategyNumber)
	{
		test.keys = keys;
		test.nkeys = filter->nvalues;
	}
	return test;
}

/*
 * Can the filter's value be sought among the stored forms, without making
 * datums?  Equal values of these kinds are stored alike, but for trailing
 * spaces.
 */
static bool
can_look_up(const SegmentColumn *column, const SegmentFilter *filter)
{
	return filter->strategy == BTEqualStrategyNumber && filter->nvalues == 1 &&
		   (filter->type.key == KEY_INTEGER || filter->type.key == KEY_STRING) &&
		   (column->field > FIELD_SLOT_BASE || column->field == RELATA_ROW_ID);
}

/* Make filters ready, in the current memory context.  They are applied in order. */
SegmentSearch
relata_search_prepare(const SegmentLayout *layout, const SegmentFilter *filters, int count)
{
	SegmentSearch search = {.filters = filters,
							.tests = palloc_array(SegmentTest, count),
							.count = count};

	for (int i = 0; i < count; i++)
		search.tests[i] = make_test(&layout->columns[filters[i].attnum - 1], &filters[i]);
	search.is_lookup = count > 0 && can_look_up(&layout->columns[filters->attnum - 1], filters);
	if (search.is_lookup)
		search.sought = relata_value_store(&filters->type, filters->values[0]);
	return search;
}

/* Does a value that is not null pass a filter's operator?  Not for a filter of KEY_INTEGER. */
bool
relata_filter_passes(const SegmentFilter *filter, Datum value)
{
	CHECK_FOR_INTERRUPTS();
	for (int n = 0; n < filter->nvalues; n++)
		if (DatumGetBool(
				FunctionCall2Coll(filter->function, filter->collation, value, filter->values[n])))
			return true;
	return false;
}

/* Does the zone map show that all versions pass?  Only a user's column can have NULLs. */
static bool
all_pass(const SegmentField *field, const SegmentTest *test)
{
	return test->nkeys <= 1 && field->key == KEY_INTEGER && field->least >= test->least &&
		   field->greatest <= test->greatest &&
		   (!field->has_marks || field->number < FIELD_SLOT_BASE);
}

static void
filter_integers(SegmentBatch *batch, SegmentField *field, const SegmentTest *test)
{
	int *selected = batch->selected;
	int first = selected[0];
	int kept = 0;
	SegmentVector vector;

	if (all_pass(field, test))
		return;
	vector = relata_batch_decode(batch, field);
	for (int i = 0; i < batch->nselected; i++)
	{
		int index = selected[i];
		SegmentKey key = {.ordinal = vector.values.numbers[index - first]};
		bool passes = (key.ordinal >= test->least) & (key.ordinal <= test->greatest);

		if (vector.marks != NULL)
			passes &= vector.marks[index - first] != MARK_NULL;
		if (test->nkeys > 1 && passes)
			passes = bsearch(&key, test->keys, test->nkeys, sizeof(SegmentKey), compare_keys) !=
					 NULL;
		selected[kept] = index;
		kept += passes;
	}
	batch->nselected = kept;
}

/* Apply a test to a column that has one value in the whole segment: its default, or NULL. */
static void
filter_uniform_integers(SegmentBatch *batch, const SegmentColumn *column, const SegmentTest *test)
{
	SegmentDatums loaded = relata_batch_load(batch, column);
	SegmentKey key = {0};

	if (!loaded.nulls[0])
		key = relata_value_key(&column->type, relata_value_store(&column->type, loaded.values[0]));
	if (loaded.nulls[0] || key.ordinal < test->least || key.ordinal > test->greatest ||
		(test->nkeys > 1 &&
		 bsearch(&key, test->keys, test->nkeys, sizeof(SegmentKey), compare_keys) == NULL))
		batch->nselected = 0;
}

/*
 * Keep the selected versions that pass a filter's operator.  The operator is
 * called once for a run of equal values.
 */
static void
filter_datums(SegmentBatch *batch, const SegmentColumn *column, const SegmentFilter *filter)
{
	SegmentDatums loaded = relata_batch_load(batch, column);
	const Datum *values = loaded.values;
	const bool *nulls = loaded.nulls;
	bool passes = false;
	int kept = 0;

	/* An unread value equals none that a query can give, but its order is unknown. */
	if (loaded.unread != NULL && filter->strategy != BTEqualStrategyNumber)
		relata_batch_refuse_unread(batch, filter->attnum - 1);
	for (int i = 0; i < batch->nselected; i++)
	{
		if (nulls[i])
			continue;
		if (i == 0 || nulls[i - 1] || values[i] != values[i - 1])
			passes = relata_filter_passes(filter, values[i]);
		if (passes)
			batch->selected[kept++] = batch->selected[i];
	}
	batch->nselected = kept;
}

static void
filter_nulls(SegmentBatch *batch, const SegmentColumn *column)
{
	SegmentDatums loaded = relata_batch_load(batch, column);
	int kept = 0;

	for (int i = 0; i < batch->nselected; i++)
		if (loaded.nulls[i] && (loaded.unread == NULL || loaded.unread[i].string == NULL))
			batch->selected[kept++] = batch->selected[i];
	batch->nselected = kept;
}

static const SegmentColumn *
column_of(const SegmentBatch *batch, const SegmentFilter *filter)
{
	return &batch->set->layout->columns[filter->attnum - 1];
}

/* The stretch that a lookup need look at. */
static CodecStretch
find_stretch(const SegmentBatch *batch, const SegmentSearch *search)
{
	SegmentField *field = search->is_lookup ?
							  relata_batch_field(batch, column_of(batch, search->filters)) :
							  NULL;

	if (field == NULL || field->key != search->filters->type.key ||
		(field->form == FORM_TEXT && batch->segment->encoding != GetDatabaseEncoding()) ||
		all_pass(field, search->tests))
		return (CodecStretch){0, batch->segment->versions};
	return relata_segment_find(batch->segment, field, search->sought);
}

/* Clear the words of the blocks in which no version can pass a filter. */
static void
rule_out_blocks(const SegmentBatch *batch, const SegmentSearch *search, uint64 *words, int first,
				int end)
{
	for (int i = 0; i < search->count; i++)
	{
		const SegmentTest *test = &search->tests[i];
		SegmentField *field = relata_segment_field(batch->segment, test->field);
		const SegmentZone *zones;

		if (field == NULL || test->kind != KEY_INTEGER || all_pass(field, test))
			continue;
		zones = relata_segment_block_zones(batch->segment, field);
		for (int block = first; zones != NULL && block < end; block++)
			if (!relata_zone_meets(zones[block], test))
				words[block] = 0;
	}
}

/* Select the versions that nothing rules out before the filters are applied. */
static void
select_candidates(SegmentBatch *batch, const SegmentSearch *search, const uint64 *passing)
{
	CodecStretch stretch = find_stretch(batch, search);
	int first = stretch.first / SEGMENT_BLOCK;
	int end = SEGMENT_BLOCKS(stretch.end);
	uint64 *words = palloc_array(uint64, end);
	int *next = batch->selected = palloc_array(int, stretch.end - stretch.first);

	for (int block = first; block < end; block++)
		words[block] = passing != NULL ? passing[block] : PG_UINT64_MAX;
	if (end - first > 2)
		rule_out_blocks(batch, search, words, first, end);
	for (int block = first; block < end; block++)
	{
		int index = Max(block * SEGMENT_BLOCK, stretch.first);
		int stop = Min((block + 1) * SEGMENT_BLOCK, stretch.end);

		while (words[block] == PG_UINT64_MAX && index < stop)
			*next++ = index++;
		for (uint64 word = index < stop ? words[block] : 0; word != 0; word &= word - 1)
		{
			int found = block * SEGMENT_BLOCK + pg_rightmost_one_pos64(word);

			if (found >= index && found < stop)
				*next++ = found;
		}
	}
	batch->nselected = (int) (next - batch->selected);
}

/*
 * Fill a batch, of which the set and the segment are given, with the versions that pass every
 * filter.  Their fields must have been read.  This leaks into the current memory context.
 */
void
relata_batch_select(SegmentBatch *batch, const SegmentSearch *search, SegmentHead head)
{
	select_candidates(batch, search, head.passing);
	for (int i = 0; i < search->count && batch->nselected > 0; i++)
	{
		const SegmentFilter *filter = &search->filters[i];
		const SegmentColumn *column = column_of(batch, filter);
		SegmentField *field;

		if (bms_is_member(i, head.tested))
			continue;
		field = relata_batch_field(batch, column);
		if (filter->strategy == FILTER_IS_NULL)
			filter_nulls(batch, column);
		else if (filter->type.key != KEY_INTEGER)
			filter_datums(batch, column, filter);
		else if (field != NULL)
			filter_integers(batch, field, &search->tests[i]);
		else
			filter_uniform_integers(batch, column, &search->tests[i]);
	}
}
