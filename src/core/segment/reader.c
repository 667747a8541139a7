/*-------------------------------------------------------------------------
 * reader.c
 *		Read the versions in segments.
 *
 * It chooses the segments that may have what the filters ask for, and visits them in turn.  In
 * each it selects the versions that pass, and only then decodes the wanted columns, for one
 * cluster of those versions at a time.
 *
 * A value that does not read back (see batch.c) is NULL in the slot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/segment/reader.h"

/* Selected versions that are further apart than this are decoded separately. */
#define CLUSTER_GAP 256

/* A search wants no more than one in this many of a segment's versions. */
#define SEARCH_SHARE 16

typedef struct Output
{
	int attribute;
	SegmentDatums datums; /* of the batch */
} Output;

struct SegmentReader
{
	MemoryContext context;
	MemoryContext start_context;
	MemoryContext segment_context;
	MemoryContext batch_context;
	SegmentSet *set;
	SegmentHolder holder;
	SegmentOrder *order; /* of the column that ranges are sought in; or NULL */
	SegmentCounts *counts;
	SegmentCounts own_counts;
	Bitmapset *output_fields;
	int noutputs;
	Output *outputs;
	bool was_started;

	SegmentSearch search;
	Bitmapset *filter_fields;
	Bitmapset *order_filters; /* the indexes of those that the order can answer */
	int *chosen;			  /* positions in the set */
	int nchosen;
	int next_chosen;
	int current; /* among the chosen */
	pg_atomic_uint32 *shared;

	/* The batch is a cluster of the current segment's selected versions.  The rest follow it. */
	SegmentBatch batch;
	int nwaiting;
	int next_selected;
	SegmentText *unread; /* by attribute, for one version; NULL if the batch has none */
};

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
	reader->segment_context = AllocSetContextCreate(context, "relata segment selection",
													ALLOCSET_DEFAULT_SIZES);
	reader->batch_context = AllocSetContextCreate(context, "relata segment batch",
												  ALLOCSET_DEFAULT_SIZES);
	reader->set = set;
	reader->holder = (SegmentHolder){.context = context, .set = set};
	reader->batch.set = set;
	reader->counts = counts != NULL ? counts : &reader->own_counts;
	reader->chosen = palloc_array(int, set->count);
	reader->outputs = palloc_array(Output, set->layout->natts);
	for (int i = 0; i < set->layout->natts; i++)
	{
		if (set->layout->columns[i].field == FIELD_ABSENT ||
			!(bms_is_member(i + 1, attnums) || bms_is_member(0, attnums)))
			continue;
		reader->outputs[reader->noutputs++].attribute = i;
		reader->output_fields = relata_fields_add(reader->output_fields, &set->layout->columns[i]);
	}
	MemoryContextSwitchTo(caller);
	return reader;
}

/* Free a reader.  This must be done before its set is closed. */
void
relata_segment_reader_end(SegmentReader *reader)
{
	relata_holder_end(&reader->holder);
	MemoryContextDelete(reader->context);
}

/* From the next start on, take each segment from a counter that other processes share. */
void
relata_segment_reader_share(SegmentReader *reader, pg_atomic_uint32 *next)
{
	reader->shared = next;
}

/*
 * Let the reader use, and add to, the values that the session has kept from earlier reads.
 * Without this, it reads what is stored now, as a check of the storage must.
 */
void
relata_segment_reader_use_cache(SegmentReader *reader)
{
	reader->holder.uses_cache = true;
}

/* Have the reader seek ranges in this column's order, which is returned.  Call it just once. */
SegmentOrder *
relata_segment_reader_order(SegmentReader *reader, AttrNumber attnum, Oid collation)
{
	Assert(reader->order == NULL);
	relata_segment_reader_use_cache(reader);
	return reader->order = relata_column_order_begin(&reader->holder, attnum, collation);
}

/* Give the reader the order of the first filter that would gain by one. */
static void
choose_order(SegmentReader *reader, const SegmentFilter *filters, int nfilters)
{
	for (const SegmentFilter *filter = filters;
		 filter < filters + nfilters && reader->order == NULL; filter++)
	{
		const SegmentColumn *column = &reader->set->layout->columns[filter->attnum - 1];

		if (filter->strategy != BTEqualStrategyNumber && column->field > FIELD_SLOT_BASE &&
			column->type.key != KEY_NONE && (column->type.key != KEY_INTEGER || column->indexed))
			relata_segment_reader_order(reader, filter->attnum, filter->collation);
	}
}

static void
restart(SegmentReader *reader, const SegmentFilter *filters, int nfilters, SegmentCounts *counts)
{
	const SegmentLayout *layout = reader->set->layout;
	MemoryContext caller = MemoryContextSwitchTo(reader->start_context);
	int count;

	MemoryContextReset(reader->start_context);
	reader->holder.revisits = reader->was_started;
	reader->was_started = true;
	reader->search = relata_search_prepare(layout, filters, nfilters);
	if (reader->holder.uses_cache)
		choose_order(reader, filters, nfilters);
	reader->order_filters =
		reader->order != NULL ? relata_column_order_filters(reader->order, &reader->search) : NULL;

	/* A lookup mostly finds what it seeks, so it fetches all that it needs at once. */
	reader->filter_fields = reader->search.is_lookup ? bms_copy(reader->output_fields) : NULL;
	for (int i = 0; i < nfilters; i++)
		reader->filter_fields =
			relata_fields_add(reader->filter_fields, &layout->columns[filters[i].attnum - 1]);
	count = reader->nchosen =
		relata_segments_choose(reader->set, reader->search.tests, nfilters, reader->chosen, counts);

	/* Processes that share a scan must choose alike, whatever each has learned. */
	if (reader->order_filters != NULL && reader->shared == NULL)
		reader->nchosen = relata_column_order_choose(reader->order, &reader->search,
													 reader->order_filters, reader->chosen, count);
	counts->skipped_by_zone += count - reader->nchosen;
	reader->next_chosen = reader->next_selected = reader->batch.nselected = reader->nwaiting = 0;
	MemoryContextSwitchTo(caller);
}

/* Start afresh.  The filters must last until the next start, and are applied in order. */
void
relata_segment_reader_start(SegmentReader *reader, const SegmentFilter *filters, int nfilters)
{
	restart(reader, filters, nfilters, reader->counts);
}

/*
 * Return the positions of the segments that a start with these filters would visit.  They last
 * until the next start, which must come before any version is fetched.
 */
const int *
relata_segment_reader_choose(SegmentReader *reader, const SegmentFilter *filters, int nfilters,
							 int *count)
{
	restart(reader, filters, nfilters, &(SegmentCounts){0});
	*count = reader->nchosen;
	return reader->chosen;
}

/* Of the segments still to come, visit only those whose zone maps meet one of these tests. */
void
relata_segment_reader_narrow(SegmentReader *reader, const SegmentTest *tests, int ntests)
{
	int kept = reader->next_chosen;
	const SegmentZone **zones;

	if (reader->next_chosen >= reader->nchosen)
		return;
	zones = MemoryContextAlloc(reader->start_context, sizeof(SegmentZone *) * ntests);
	for (int t = 0; t < ntests; t++)
		zones[t] = relata_segments_zones(reader->set, tests[t].field, tests[t].kind);
	for (int i = reader->next_chosen; i < reader->nchosen; i++)
	{
		bool meets = false;

		for (int t = 0; t < ntests; t++)
			meets |= relata_zone_meets(zones[t][reader->chosen[i]], &tests[t]);
		if (meets)
			reader->chosen[kept++] = reader->chosen[i];
	}
	reader->nchosen = kept;
}

/* Start afresh, on all versions of one segment. */
void
relata_segment_reader_start_at(SegmentReader *reader, int position)
{
	reader->chosen[0] = position;
	reader->nchosen = 1;
	reader->search = (SegmentSearch){0};
	reader->filter_fields = reader->order_filters = NULL;
	reader->next_chosen = reader->next_selected = reader->batch.nselected = reader->nwaiting = 0;
}

/* Select the versions of the current segment that pass the filters, and have them wait. */
static void
select_versions(SegmentReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->segment_context);
	int position = reader->chosen[reader->current];
	int versions = reader->set->entries[position].versions;
	SegmentBatch *batch = &reader->batch;
	SegmentHead head = {0};

	MemoryContextReset(reader->segment_context);
	batch->nselected = 0;
	if (reader->order_filters == NULL || reader->search.is_lookup ||
		relata_column_order_select(reader->order, position, &reader->search, reader->order_filters,
								   &head))
	{
		batch->segment = relata_holder_open(&reader->holder, position, reader->filter_fields);
		relata_batch_select(batch, &reader->search, head);
		batch->segment->was_searched |=
			reader->search.is_lookup || batch->nselected <= versions / SEARCH_SHARE;
		if (batch->nselected > 0)
			relata_holder_open(&reader->holder, position, reader->output_fields);
	}
	reader->counts->read++;
	reader->counts->versions_filtered += versions - batch->nselected;
	reader->nwaiting = batch->nselected;
	reader->next_selected = batch->nselected = 0;
	MemoryContextSwitchTo(caller);
}

/* Make the next cluster of the waiting versions the batch, and load its columns. */
static void
load_batch(SegmentReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->batch_context);
	SegmentBatch *batch = &reader->batch;
	const int *selected = batch->selected += batch->nselected;
	int count = reader->nwaiting;

	if (selected[count - 1] - selected[0] >= count + CLUSTER_GAP)
		for (count = 1; count < reader->nwaiting; count++)
			if (selected[count] - selected[count - 1] > CLUSTER_GAP)
				break;
	MemoryContextReset(reader->batch_context);
	batch->nselected = count;
	reader->nwaiting -= count;
	reader->next_selected = 0;
	reader->unread = NULL;
	for (Output *output = reader->outputs; output < reader->outputs + reader->noutputs; output++)
	{
		output->datums = relata_batch_load(batch, &reader->set->layout->columns[output->attribute]);
		if (output->datums.unread != NULL && reader->unread == NULL)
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
	while (reader->next_selected == reader->batch.nselected && reader->nwaiting == 0)
	{
		reader->current = reader->shared != NULL ?
							  (int) pg_atomic_fetch_add_u32(reader->shared, 1) :
							  reader->next_chosen++;
		CHECK_FOR_INTERRUPTS();
		if (reader->current >= reader->nchosen)
			return false;
		select_versions(reader);
	}
	if (reader->next_selected == reader->batch.nselected)
		load_batch(reader);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	for (const Output *output = reader->outputs; output < reader->outputs + reader->noutputs;
		 output++)
	{
		slot->tts_values[output->attribute] = output->datums.values[reader->next_selected];
		slot->tts_isnull[output->attribute] = output->datums.nulls[reader->next_selected];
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
		if (output->datums.unread == NULL)
			continue;
		reader->unread[output->attribute] = output->datums.unread[reader->next_selected - 1];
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
			relata_batch_refuse_unread(&reader->batch, i);
}

/* The segment that the version last returned is in. */
const Segment *
relata_segment_reader_segment(const SegmentReader *reader)
{
	return reader->batch.segment;
}

/* After relata_segment_reader_start_at(): has any version of that segment an unread value? */
bool
relata_segment_reader_has_unread(const SegmentReader *reader)
{
	return reader->unread != NULL;
}

/* Where the version last returned is: its segment's position in the set, and its index there. */
void
relata_segment_reader_place(const SegmentReader *reader, int *position, int *index)
{
	*position = reader->chosen[reader->current];
	*index = reader->batch.selected[reader->next_selected - 1];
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
