/*-------------------------------------------------------------------------
 * reader.c
 *		Read the versions in segments.
 *
 * A segment is one batch.  Each filter decodes one column, over only the stretch of versions
 * that earlier filters left, and then the wanted columns are decoded for those that passed all.
 * A lookup, whose first filter has one value, begins with just the stretch that has that value.
 *
 * Release 1.0 stored text without reading it back, and a restore can bring text that the
 * database's encoding lacks.  Such a value is "unread": it is NULL in the slot, and its text is
 * at hand.  Each caller either uses that text, or refuses the version.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/catalog/tables.h"
#include "core/segment/reader.h"
#include "core/table/column_map.h"
#include "core/value/attempt.h"
#include "core/value/value_input.h"

typedef struct Output
{
	int attribute;
	Datum *values; /* for each selected version */
	bool *nulls;
	SegmentText *unread; /* likewise; NULL if all have been read */
} Output;

struct SegmentReader
{
	MemoryContext context;
	MemoryContext start_context;
	MemoryContext batch_context;
	SegmentSet *set;
	SegmentCounts *counts;
	SegmentCounts own_counts;
	Bitmapset *fields; /* all that the outputs and filters need */
	int noutputs;
	Output *outputs;

	const SegmentFilter *filters;
	SegmentTest *tests; /* for each filter */
	int nfilters;
	bool is_lookup;
	SegmentValue sought; /* by a lookup */
	int *chosen;		 /* positions in the set */
	int nchosen;
	int next_chosen;
	pg_atomic_uint32 *shared;

	/* in a memory context of its own; kept, since the next start may want it again */
	Segment *segment;
	int position;
	int *selected; /* indexes in the segment, ascending */
	int nselected;
	int next_selected;
	SegmentText *unread; /* by attribute, for one version; NULL if the batch has none */
};

static void
want_field(SegmentReader *reader, int field)
{
	for (int i = 0; i < (field == FIELD_TAG_FLAGS ? TAG_FIELD_COUNT : 1); i++)
		reader->fields = bms_add_member(reader->fields, field + i);
	if (field == FIELD_TAG_FLAGS || field == RELATA_SYSTEM_TO)
		want_field(reader, RELATA_SYSTEM_FROM);
}

/*
 * Make a reader of a set's versions.  It gives the columns of history in
 * "attnums", or all if that has 0, and leaves the rest NULL.  "counts" may be
 * NULL.
 */
SegmentReader *
relata_segment_reader_begin(SegmentSet *set, const Bitmapset *attnums, SegmentCounts *counts)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata segment reader",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SegmentReader *reader = palloc0_object(SegmentReader);

	reader->context = context;
	reader->start_context = AllocSetContextCreate(context, "relata segment filters",
												  ALLOCSET_SMALL_SIZES);
	reader->batch_context = AllocSetContextCreate(context, "relata segment batch",
												  ALLOCSET_DEFAULT_SIZES);
	reader->set = set;
	reader->counts = counts != NULL ? counts : &reader->own_counts;
	reader->chosen = palloc_array(int, set->count);
	reader->outputs = palloc_array(Output, set->layout->natts);
	for (int i = 0; i < set->layout->natts; i++)
	{
		if (set->layout->columns[i].field == FIELD_ABSENT ||
			!(bms_is_member(i + 1, attnums) || bms_is_member(0, attnums)))
			continue;
		reader->outputs[reader->noutputs++].attribute = i;
		want_field(reader, set->layout->columns[i].field);
	}
	MemoryContextSwitchTo(caller);
	return reader;
}

static void
leave_segment(SegmentReader *reader)
{
	Segment *segment = reader->segment;

	reader->segment = NULL;
	if (segment != NULL && reader->is_lookup)
		relata_cache_give_segment(reader->set, reader->position, segment);
	else if (segment != NULL)
		MemoryContextDelete(GetMemoryChunkContext(segment));
}

/* Free a reader.  This must be done before its set is closed. */
void
relata_segment_reader_end(SegmentReader *reader)
{
	leave_segment(reader);
	MemoryContextDelete(reader->context);
}

/* From now on, take each segment from a counter that other processes share. */
void
relata_segment_reader_share(SegmentReader *reader, pg_atomic_uint32 *next)
{
	reader->shared = next;
}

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

/* Start afresh.  The filters must last until the next start, and are applied in order. */
void
relata_segment_reader_start(SegmentReader *reader, const SegmentFilter *filters, int nfilters)
{
	const SegmentColumn *columns = reader->set->layout->columns;
	MemoryContext caller = MemoryContextSwitchTo(reader->context);

	for (int i = 0; i < nfilters; i++)
		want_field(reader, columns[filters[i].attnum - 1].field);
	MemoryContextSwitchTo(reader->start_context);
	MemoryContextReset(reader->start_context);
	reader->is_lookup = nfilters > 0 && can_look_up(&columns[filters[0].attnum - 1], &filters[0]);
	if (reader->is_lookup)
		reader->sought = relata_value_store(&filters[0].type, filters[0].values[0]);
	reader->filters = filters;
	reader->nfilters = nfilters;
	reader->tests = palloc_array(SegmentTest, nfilters);
	for (int i = 0; i < nfilters; i++)
		reader->tests[i] = make_test(&columns[filters[i].attnum - 1], &filters[i]);
	reader->nchosen = relata_segments_choose(reader->set, reader->tests, nfilters, reader->chosen,
											 reader->counts);
	reader->next_chosen = reader->next_selected = reader->nselected = 0;
	MemoryContextSwitchTo(caller);
}

/* Start afresh, on all versions of one segment. */
void
relata_segment_reader_start_at(SegmentReader *reader, int position)
{
	reader->chosen[0] = position;
	reader->nchosen = 1;
	reader->is_lookup = false;
	reader->nfilters = reader->next_chosen = reader->next_selected = reader->nselected = 0;
}

/* Decode a field, from the first selected version to the last. */
static SegmentVector
decode_selected(SegmentReader *reader, SegmentField *field)
{
	return relata_segment_decode(reader->segment, field, reader->selected[0],
								 reader->selected[reader->nselected - 1] - reader->selected[0] + 1);
}

static SegmentValue
value_at(const SegmentVector *vector, int i)
{
	return (SegmentValue){vector->values.numbers[i],
						  vector->values.strings != NULL ? vector->values.strings[i] : NULL};
}

static bool
can_read_as(SegmentForm form, const SegmentType *type)
{
	if (form == FORM_INTEGER)
		return type->form == FORM_INTEGER ||
			   (type->form == FORM_NONE && type->length == sizeof(Oid));
	return form == FORM_DECIMAL ? type->oid == NUMERICOID : form == type->form;
}

/*
 * Find a column's field in the current segment, and check its form.  NULL if it
 * stores no value.
 */
static SegmentField *
field_of(const SegmentReader *reader, const SegmentColumn *column)
{
	SegmentField *field = relata_segment_field(reader->segment, column->field);

	if (field != NULL && SEGMENT_FIELD_IS_NULL(field))
		field = NULL;
	if (field == NULL ? column->field < FIELD_SLOT_BASE : !can_read_as(field->form, &column->type))
		relata_segment_damaged(reader->segment, "A column is missing, or does not have its type.");
	return field;
}

/* One column of the selected versions, as it is being loaded. */
typedef struct Loading
{
	const SegmentReader *reader;
	const SegmentType *type;
	SegmentForm form;
	SegmentVector vector;
	bool with_care;
	Output *output;
} Loading;

static void
load_with_care(const Loading *loading, SegmentValue value, int i)
{
	SegmentText text = {pnstrdup((const char *) value.string, value.number),
						loading->reader->segment->encoding};
	Output *output = loading->output;

	if (relata_value_recover(loading->type, &text, &output->values[i]))
		return;
	if (output->unread == NULL)
		output->unread = palloc0_array(SegmentText, loading->reader->nselected);
	output->unread[i] = text;
	output->nulls[i] = true;
}

/*
 * Convert a field's selected values to datums.  Versions that repeat a value
 * share one datum.
 */
static void
load_values(void *argument)
{
	const Loading *loading = argument;
	const SegmentReader *reader = loading->reader;
	const SegmentVector *vector = &loading->vector;
	Datum *values = loading->output->values;
	bool *nulls = loading->output->nulls;
	SegmentValue last = {0};
	int64 last_mark = MARK_NULL;
	Datum datum = 0;

	for (int i = 0; i < reader->nselected; i++)
	{
		int place = reader->selected[i] - reader->selected[0];
		int64 mark = vector->marks != NULL ? vector->marks[place] : MARK_VALUE;
		SegmentValue value = value_at(vector, place);

		nulls[i] = mark == MARK_NULL;
		if (!nulls[i] &&
			(mark != last_mark || value.number != last.number || value.string != last.string))
		{
			if (loading->with_care)
			{
				load_with_care(loading, value, i);
				datum = values[i];
			}
			else
				datum = relata_value_load(loading->type, loading->form, value, mark,
										  reader->segment->encoding);
			last = value;
			last_mark = nulls[i] ? MARK_NULL : mark;
		}
		values[i] = datum;
	}
}

static void
load_default(const SegmentReader *reader, const SegmentColumn *column, Output *output)
{
	Datum value = relata_column_default(reader->set->history,
										(AttrNumber) (column - reader->set->layout->columns + 1));

	for (int i = 0; i < reader->nselected; i++)
	{
		output->values[i] = value;
		output->nulls[i] = false;
	}
}

static void
load_column(SegmentReader *reader, const SegmentColumn *column, Output *output)
{
	SegmentField *field = field_of(reader, column);
	const SegmentType *type = &column->type;
	Loading loading = {.reader = reader, .type = type, .output = output};
	int level = 0;

	output->values = palloc0_array(Datum, reader->nselected);
	output->nulls = memset(palloc(reader->nselected), true, reader->nselected);
	output->unread = NULL;
	if (column->has_default && relata_segment_field(reader->segment, column->field) == NULL)
		load_default(reader, column, output);
	if (field == NULL)
		return;
	loading.form = field->form;
	loading.vector = decode_selected(reader, field);
	if (type->needs_settings)
		level = relata_value_settings_pin();
	if (field->form != FORM_TEXT ||
		(type->verbatim && reader->segment->encoding == GetDatabaseEncoding()))
		load_values(&loading);
	else if ((relata_type_traits(type->oid) & RELATA_TYPE_MISREADS) != 0 ||
			 !relata_attempt(type->oid, load_values, &loading))
	{
		loading.with_care = true;
		load_values(&loading);
	}
	if (type->needs_settings)
		AtEOXact_GUC(true, level);
}

/*
 * Raise the error for a stored value that does not read back.  The text is left
 * out, since a policy may hide its row.
 */
static void
refuse_unread(const SegmentReader *reader, int attribute)
{
	Relation history = reader->set->history;

	ereport(ERROR,
			(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			 errmsg("cannot read a past value of column \"%s\" in %s",
					NameStr(TupleDescAttr(RelationGetDescr(history), attribute)->attname),
					relata_qualified_name(RelationGetRelid(history))),
			 errdetail("Segment %d has text that the column's type or the database's encoding does "
					   "not accept.",
					   reader->segment->number),
			 errhint("Leave out that column or that version. relata.versions() shows the text.")));
}

static void
load_tags(SegmentReader *reader, Output *output)
{
	SegmentVector vectors[TAG_FIELD_COUNT];
	SegmentValue parts[TAG_FIELD_COUNT];

	output->values = palloc_array(Datum, reader->nselected);
	output->nulls = palloc0_array(bool, reader->nselected);
	output->unread = NULL;
	for (int part = 0; part < TAG_FIELD_COUNT; part++)
	{
		SegmentColumn column = {.field = FIELD_TAG_FLAGS + part,
								.type = {.form = FIELD_TAG_FLAGS + part == FIELD_TAG_SECRET ?
													 FORM_BYTES :
													 FORM_INTEGER}};

		vectors[part] = decode_selected(reader, field_of(reader, &column));
	}
	for (int i = 0; i < reader->nselected; i++)
	{
		for (int part = 0; part < TAG_FIELD_COUNT; part++)
			parts[part] = value_at(&vectors[part], reader->selected[i] - reader->selected[0]);
		output->values[i] = relata_tag_join(parts);
	}
}

static void
filter_integers(SegmentReader *reader, SegmentField *field, const SegmentTest *test)
{
	int *selected = reader->selected;
	int first = selected[0];
	int kept = 0;
	SegmentVector vector;

	/* The zone map may show that all pass.  Only a user's column can have NULLs. */
	if (test->nkeys <= 1 && field->key == KEY_INTEGER && field->least >= test->least &&
		field->greatest <= test->greatest && (!field->has_marks || field->number < FIELD_SLOT_BASE))
		return;
	vector = decode_selected(reader, field);
	for (int i = 0; i < reader->nselected; i++)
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
	reader->nselected = kept;
}

/* Apply a test to a column that has one value in the whole segment: its default, or NULL. */
static void
filter_uniform_integers(SegmentReader *reader, const SegmentColumn *column, const SegmentTest *test)
{
	Output loaded;
	SegmentKey key = {0};

	load_column(reader, column, &loaded);
	if (!loaded.nulls[0])
		key = relata_value_key(&column->type, relata_value_store(&column->type, loaded.values[0]));
	if (loaded.nulls[0] || key.ordinal < test->least || key.ordinal > test->greatest ||
		(test->nkeys > 1 &&
		 bsearch(&key, test->keys, test->nkeys, sizeof(SegmentKey), compare_keys) == NULL))
		reader->nselected = 0;
}

/*
 * Keep the selected versions that pass a filter's operator.  The operator is
 * called once for a run of equal values.
 */
static void
filter_datums(SegmentReader *reader, const SegmentColumn *column, const SegmentFilter *filter)
{
	Output loaded;
	const Datum *values;
	const bool *nulls;
	bool passes = false;
	int kept = 0;

	load_column(reader, column, &loaded);
	values = loaded.values;
	nulls = loaded.nulls;

	/* An unread value equals none that a query can give, but its order is unknown. */
	if (loaded.unread != NULL && filter->strategy != BTEqualStrategyNumber)
		refuse_unread(reader, filter->attnum - 1);
	for (int i = 0; i < reader->nselected; i++)
	{
		if (nulls[i])
			continue;
		if (i == 0 || nulls[i - 1] || values[i] != values[i - 1])
		{
			CHECK_FOR_INTERRUPTS();
			passes = false;
			for (int n = 0; n < filter->nvalues && !passes; n++)
				passes = DatumGetBool(FunctionCall2Coll(filter->function, filter->collation,
														values[i], filter->values[n]));
		}
		if (passes)
			reader->selected[kept++] = reader->selected[i];
	}
	reader->nselected = kept;
}

/*
 * Make the segment at this position current.  A cached one has only the fields
 * that were read before, so its data is fetched again if we need others.
 */
static void
open_segment(SegmentReader *reader, int position)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	int32 number = reader->set->entries[position].number;

	if (reader->segment == NULL || reader->position != position)
	{
		leave_segment(reader);
		reader->position = position;
		reader->segment = reader->is_lookup ? relata_cache_take_segment(reader->set, position) :
											  NULL;
	}
	if (reader->segment == NULL)
	{
		MemoryContextSwitchTo(
			AllocSetContextCreate(reader->context, "relata segment", ALLOCSET_SMALL_SIZES));
		reader->segment = relata_segments_read(reader->set, number);
	}
	MemoryContextSwitchTo(GetMemoryChunkContext(reader->segment));
	if (!relata_segment_has_read(reader->segment, reader->fields))
	{
		if (reader->segment->data == (Datum) 0)
			reader->segment->data = relata_segments_read(reader->set, number)->data;
		relata_segment_prefetch(reader->segment, reader->fields);
		if (reader->is_lookup)
			relata_segment_read(reader->segment, reader->fields);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reader->batch_context);
}

static void
select_stretch(SegmentReader *reader)
{
	const SegmentFilter *first = reader->filters;
	SegmentField *field = reader->is_lookup ?
							  field_of(reader, &reader->set->layout->columns[first->attnum - 1]) :
							  NULL;
	CodecStretch stretch = {0, reader->segment->versions};
	int *selected;

	if (field != NULL && field->key == first->type.key &&
		(field->form != FORM_TEXT || reader->segment->encoding == GetDatabaseEncoding()))
		stretch = relata_segment_find(reader->segment, field, reader->sought);
	reader->next_selected = 0;
	reader->nselected = stretch.end - stretch.first;
	reader->selected = selected = palloc_array(int, reader->nselected);
	while (stretch.first < stretch.end)
		*selected++ = stretch.first++;
}

static void
read_batch(SegmentReader *reader, int position)
{
	const SegmentColumn *columns = reader->set->layout->columns;
	MemoryContext caller;

	open_segment(reader, position);
	caller = MemoryContextSwitchTo(reader->batch_context);
	reader->unread = NULL;
	select_stretch(reader);
	for (int i = 0; i < reader->nfilters && reader->nselected > 0; i++)
	{
		const SegmentColumn *column = &columns[reader->filters[i].attnum - 1];
		SegmentField *field = field_of(reader, column);

		if (field != NULL && reader->filters[i].type.key == KEY_INTEGER)
			filter_integers(reader, field, &reader->tests[i]);
		else if (reader->filters[i].type.key == KEY_INTEGER)
			filter_uniform_integers(reader, column, &reader->tests[i]);
		else
			filter_datums(reader, column, &reader->filters[i]);
	}
	reader->counts->read++;
	reader->counts->versions_filtered += reader->segment->versions - reader->nselected;
	for (Output *output = reader->outputs;
		 output < reader->outputs + reader->noutputs && reader->nselected > 0; output++)
	{
		if (columns[output->attribute].field == FIELD_TAG_FLAGS)
			load_tags(reader, output);
		else
			load_column(reader, &columns[output->attribute], output);
		if (output->unread != NULL && reader->unread == NULL)
			reader->unread = palloc0_array(SegmentText, reader->set->layout->natts);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Fetch the next version, or return false.  The slot must be a virtual one with
 * history's columns.  Its values last until the next call.
 */
bool
relata_segment_reader_next(SegmentReader *reader, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	while (reader->next_selected == reader->nselected)
	{
		int next = reader->shared != NULL ? (int) pg_atomic_fetch_add_u32(reader->shared, 1) :
											reader->next_chosen++;

		CHECK_FOR_INTERRUPTS();
		if (next >= reader->nchosen)
			return false;
		read_batch(reader, reader->chosen[next]);
	}
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	for (const Output *output = reader->outputs; output < reader->outputs + reader->noutputs;
		 output++)
	{
		slot->tts_values[output->attribute] = output->values[reader->next_selected];
		slot->tts_isnull[output->attribute] = output->nulls[reader->next_selected];
	}
	reader->next_selected++;
	ExecStoreVirtualTuple(slot);
	return true;
}

/*
 * Return the stored text of those values of the last version that did not read
 * back.  The result is an array by attribute, valid until the next version, or
 * NULL if there were none.
 */
const SegmentText *
relata_segment_reader_unread(SegmentReader *reader)
{
	bool any = false;

	if (reader->unread == NULL)
		return NULL;
	for (const Output *output = reader->outputs; output < reader->outputs + reader->noutputs;
		 output++)
	{
		if (output->unread == NULL)
			continue;
		reader->unread[output->attribute] = output->unread[reader->next_selected - 1];
		any |= reader->unread[output->attribute].string != NULL;
	}
	return any ? reader->unread : NULL;
}

/*
 * Refuse the version last returned, if it has an unread value in one of these columns, or with
 * 0 in any.
 */
void
relata_segment_reader_require(SegmentReader *reader, const Bitmapset *attnums)
{
	const SegmentText *unread = relata_segment_reader_unread(reader);

	for (int i = 0; unread != NULL && i < reader->set->layout->natts; i++)
		if (unread[i].string != NULL &&
			(bms_is_member(i + 1, attnums) || bms_is_member(0, attnums)))
			refuse_unread(reader, i);
}

/* The segment that the version last returned is in. */
const Segment *
relata_segment_reader_segment(const SegmentReader *reader)
{
	return reader->segment;
}

/* Does the segment last read have an unread value in any version that was selected? */
bool
relata_segment_reader_has_unread(const SegmentReader *reader)
{
	return reader->unread != NULL;
}

/* Where the version last returned is: its segment's position in the set, and its index there. */
void
relata_segment_reader_place(const SegmentReader *reader, int *position, int *index)
{
	*position = reader->position;
	*index = reader->selected[reader->next_selected - 1];
}

/* The next row id that has a version, or 0.  This does not disturb a scan. */
int64
relata_segment_reader_row_after(SegmentReader *reader, int64 row_id)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata segment",
												  ALLOCSET_DEFAULT_SIZES);
	int *positions = palloc_array(int, reader->set->count);
	int count;
	int64 next = relata_segments_least_after(reader->set, RELATA_ROW_ID, row_id, positions, &count);

	for (int i = 0; i < count && next - 1 > row_id; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Segment *segment = relata_segments_read(reader->set,
												reader->set->entries[positions[i]].number);
		SegmentField *field = relata_segment_field(segment, RELATA_ROW_ID);
		CodecValues ids;

		if (field == NULL)
			relata_segment_damaged(segment, "It has no row ids.");
		ids = relata_segment_decode(segment, field, 0, segment->versions).values;
		for (int index = 0; index < ids.count; index++)
			if (ids.numbers[index] > row_id)
				next = Min(next, ids.numbers[index]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	pfree(positions);
	MemoryContextDelete(scratch);
	return next == PG_INT64_MAX ? 0 : next;
}
