/*-------------------------------------------------------------------------
 * filter.c
 *		Select the versions of a segment that pass some comparisons.
 *
 * Each filter decodes one column, over only the stretch of versions that earlier filters left.
 * A lookup, whose first filter has one value, begins with just the stretch that has that value.
 * Where a column has been kept decoded, its bins rule out most versions first.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "compat.h"
#include "core/base/support.h"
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
	const int *end = batch->selected + batch->nselected;
	int *kept = batch->selected;
	int first = batch->selected[0];
	uint64 least = (uint64) test->least;
	uint64 width = (uint64) test->greatest - least;
	SegmentVector vector;

	if (all_pass(field, test))
		return;
	vector = relata_batch_decode(batch, field);

	/* Nearly all the time of a scan can go here, so this loop has no branch. */
	for (const int *index = batch->selected; index < end; index++)
	{
		bool passes = (uint64) vector.values.numbers[*index - first] - least <= width;

		*kept = *index;
		kept += passes;
	}
	end = kept;
	if (vector.marks != NULL || test->nkeys > 1)
	{
		kept = batch->selected;
		for (const int *index = batch->selected; index < end; index++)
		{
			SegmentKey key = {.ordinal = vector.values.numbers[*index - first]};

			if ((vector.marks == NULL || vector.marks[*index - first] != MARK_NULL) &&
				(test->nkeys <= 1 ||
				 bsearch(&key, test->keys, test->nkeys, sizeof(SegmentKey), compare_keys) != NULL))
				*kept++ = *index;
		}
	}
	batch->nselected = (int) (kept - batch->selected);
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
	if (loaded.unread != NULL && filter->strategy != BTEqualStrategyNumber && !filter->keeps_unread)
		relata_batch_refuse_unread(batch, filter->attnum - 1);
	for (int i = 0; i < batch->nselected; i++)
	{
		if (filter->keeps_unread && loaded.unread != NULL && loaded.unread[i].string != NULL)
			batch->selected[kept++] = batch->selected[i];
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

/* Return the set of the versions that bins and "passing" leave; or NULL, for all. */
static const uint64 *
narrow_by_bins(const SegmentBatch *batch, const SegmentSearch *search, const uint64 *passing)
{
	Size size = sizeof(uint64) * WORDS_FOR(batch->segment->versions);
	uint64 *words = NULL;

	for (const SegmentTest *test = search->tests; test < search->tests + search->count; test++)
	{
		SegmentField *field = relata_segment_field(batch->segment, test->field);
		const SegmentBins *bins;

		if (field == NULL || test->kind != KEY_INTEGER || all_pass(field, test) ||
			(bins = relata_segment_bins(batch->segment, field)) == NULL)
			continue;
		if (words == NULL)
			words = passing != NULL ? relata_copy_bytes(passing, size) :
									  memset(palloc(size), 0xff, size);
		relata_bins_narrow(bins, test->least, test->greatest, words);
	}
	return words != NULL ? words : passing;
}

/* Select the versions that nothing rules out before the filters are applied. */
static void
select_candidates(SegmentBatch *batch, const SegmentSearch *search, const uint64 *passing)
{
	CodecStretch stretch = find_stretch(batch, search);
	int *next = batch->selected = palloc_array(int, stretch.end - stretch.first);

	if (stretch.end - stretch.first > 2 * WORD_VERSIONS)
		passing = narrow_by_bins(batch, search, passing);
	for (int index = stretch.first; passing == NULL && index < stretch.end; index++)
		*next++ = index;
	for (int i = stretch.first / WORD_VERSIONS; passing != NULL && i < WORDS_FOR(stretch.end); i++)
	{
		for (uint64 word = passing[i]; word != 0; word &= word - 1)
		{
			int index = i * WORD_VERSIONS + pg_rightmost_one_pos64(word);

			if (index >= stretch.first && index < stretch.end)
				*next++ = index;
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
		if (filter->strategy == FILTER_IS_NULL)
			filter_nulls(batch, column);
		else if (filter->type.key != KEY_INTEGER)
			filter_datums(batch, column, filter);
		else if ((field = relata_batch_field(batch, column)) != NULL)
			filter_integers(batch, field, &search->tests[i]);
		else
			filter_uniform_integers(batch, column, &search->tests[i]);
	}
}
