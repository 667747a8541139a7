/*-------------------------------------------------------------------------
 * segment_source.c
 *		Find versions in a table's segments, and remove or change them.
 *
 * Either means writing the version's segment again.  So they are noted, and all are made
 * when the source is closed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/segment/reader.h"
#include "core/segment/remove.h"
#include "core/store/segment_source.h"

#define FILTER_COUNT 4 /* at most */

/* What is to be done to one segment: sets of the indexes of its versions. */
typedef struct Edits
{
	const RelataSegmentSource *source;
	Bitmapset *removed;
	Bitmapset *changed;
	Bitmapset *emptied; /* some of those that are changed */
} Edits;

struct RelataSegmentSource
{
	SegmentSet *set;
	SegmentReader *reader;
	TupleTableSlot *slot;
	SegmentFilter filters[FILTER_COUNT];
	Datum bounds[FILTER_COUNT];
	RelataSelection selection;
	bool may_narrow; /* is it of one row, whose version at that time is yet to be found? */
	AttrNumber was_live;
	Edits *edits; /* by position in the set; NULL until there is any */
	const RelataVersionChange *change;
	const Bitmapset *attnums; /* of history's columns that the change empties */
};

/*
 * Open a history relation's segments for reading versions.  Returns NULL if it
 * has none.  All later calls must be made in the memory context that is current
 * now.
 */
RelataSegmentSource *
relata_segment_source_open(Oid history, Snapshot snapshot)
{
	SegmentSet *set = relata_segments_open(history, snapshot);
	RelataSegmentSource *source;

	if (set == NULL)
		return NULL;
	source = palloc0_object(RelataSegmentSource);
	source->set = set;
	source->reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	source->slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	source->was_live = relata_column_in(RelationGetDescr(set->history), RELATA_WAS_LIVE_NAME);
	return source;
}

static void
set_filter(RelataSegmentSource *source, int i, RelataColumn column, StrategyNumber strategy,
		   int64 bound)
{
	AttrNumber attnum = source->set->layout->attnums[column];

	source->bounds[i] = Int64GetDatum(bound);
	source->filters[i] = (SegmentFilter){.attnum = attnum,
										 .strategy = strategy,
										 .nvalues = 1,
										 .values = &source->bounds[i],
										 .type = source->set->layout->columns[attnum - 1].type};
}

/* Start or restart the scan for a selection. */
void
relata_segment_source_start(RelataSegmentSource *source, const RelataSelection *selection)
{
	bool one_row = selection->first_row == selection->last_row;
	int count = 0;

	set_filter(source, count++, RELATA_ROW_ID,
			   one_row ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber,
			   selection->first_row);
	if (!one_row)
		set_filter(source, count++, RELATA_ROW_ID, BTLessEqualStrategyNumber, selection->last_row);
	set_filter(source, count++, RELATA_SYSTEM_FROM, BTLessEqualStrategyNumber,
			   selection->latest_from);
	set_filter(source, count++, RELATA_SYSTEM_TO, BTGreaterEqualStrategyNumber,
			   selection->earliest_to);
	source->selection = *selection;
	source->may_narrow = one_row && !selection->sequential;
	relata_segment_reader_start(source->reader, source->filters, selection->sequential ? 0 : count);
}

/*
 * A row's live versions follow each other.  So if the one just read outlasts the selection's
 * time, any other that is selected has ended by then, or was not live.  Zone maps alone would
 * choose a segment of each later era in which some other row has so old a version.
 */
static void
narrow_search(RelataSegmentSource *source)
{
	const Datum *values = source->slot->tts_values;
	const RelataSelection *selection = &source->selection;
	SegmentTest tests[] = {{.field = FIELD_WAS_LIVE, .kind = KEY_INTEGER},
						   {.field = RELATA_SYSTEM_TO,
							.kind = KEY_INTEGER,
							.least = selection->earliest_to,
							.greatest = selection->latest_from}};

	if (!DatumGetBool(values[source->was_live - 1]) ||
		DatumGetTimestampTz(values[source->set->layout->attnums[RELATA_SYSTEM_TO] - 1]) <=
			selection->latest_from)
		return;
	relata_segment_reader_narrow(source->reader, tests, lengthof(tests));
	source->may_narrow = false;
}

/*
 * Return the next version, with history's columns, valid until the next call;
 * NULL at the end.
 */
TupleTableSlot *
relata_segment_source_next(RelataSegmentSource *source)
{
	if (!relata_segment_reader_next(source->reader, source->slot))
		return NULL;
	if (source->may_narrow)
		narrow_search(source);
	return source->slot;
}

/*
 * Return the texts of the last version's values that did not read back, by
 * column, or NULL.  See relata_segment_reader_unread().
 */
const SegmentText *
relata_segment_source_unread(RelataSegmentSource *source)
{
	return relata_segment_reader_unread(source->reader);
}

/* Return the lowest row id above "row_id" that has a version in a segment, or 0. */
int64
relata_segment_source_row_after(RelataSegmentSource *source, int64 row_id)
{
	return relata_segment_reader_row_after(source->reader, row_id);
}

/*
 * Raise a serialization failure unless the transaction's snapshot sees this
 * same generation of segments.  It would otherwise see the rewritten segments
 * beside the ones they were made from.
 */
static void
require_seen(const SegmentSet *set)
{
	SegmentSet *seen = relata_segments_open(RelationGetRelid(set->history),
											GetTransactionSnapshot());

	if (seen == NULL || seen->generation != set->generation)
		relata_version_refuse_moved(set->history);
	relata_segments_close(seen);
}

/*
 * Return the pending edits of the segment that has the last version returned,
 * and set *index to its position there.
 */
static Edits *
current_edits(RelataSegmentSource *source, int *index)
{
	int position;

	if (source->edits == NULL)
	{
		if (IsolationUsesXactSnapshot())
			require_seen(source->set);
		relata_segments_begin_change(source->set);
		source->edits = palloc0_array(Edits, source->set->count);
	}
	relata_segment_reader_place(source->reader, &position, index);
	source->edits[position].source = source;
	return &source->edits[position];
}

/* Mark the version last returned, to be removed when the source is closed. */
void
relata_segment_source_remove(RelataSegmentSource *source)
{
	int index;
	Edits *edits = current_edits(source, &index);

	edits->removed = bms_add_member(edits->removed, index);
}

/* Change the version last returned.  All calls must give the same change and columns. */
void
relata_segment_source_change(RelataSegmentSource *source, const RelataVersionChange *change,
							 const Bitmapset *attnums, bool empties)
{
	Edits *edits;
	int index;

	source->change = change;
	source->attnums = attnums;
	edits = current_edits(source, &index);
	edits->changed = bms_add_member(edits->changed, index);
	if (empties)
		edits->emptied = bms_add_member(edits->emptied, index);
}

static bool
edit_version(TupleTableSlot *slot, SegmentText *unread, int index, void *argument)
{
	const Edits *edits = argument;
	const RelataSegmentSource *source = edits->source;
	const AttrNumber *own = source->set->layout->attnums;
	bool empties = bms_is_member(index, edits->emptied);

	if (bms_is_member(index, edits->changed))
	{
		RelataVersion version = relata_version_get(slot, own);

		source->change->retag(&version, empties, source->change->argument);
		relata_version_to_values(&version, own, slot->tts_values, slot->tts_isnull);
	}
	for (int attnum = -1; empties && (attnum = bms_next_member(source->attnums, attnum)) >= 0;)
	{
		slot->tts_isnull[attnum - 1] = true;
		if (unread != NULL)
			unread[attnum - 1].string = NULL;
	}
	return !bms_is_member(index, edits->removed);
}

/*
 * Rewrite the segments in which versions were marked for removal or change, and
 * close the source.
 */
void
relata_segment_source_close(RelataSegmentSource *source)
{
	ExecDropSingleTupleTableSlot(source->slot);
	relata_segment_reader_end(source->reader);
	for (int i = 0; source->edits != NULL && i < source->set->count; i++)
	{
		Edits *edits = &source->edits[i];

		CHECK_FOR_INTERRUPTS();
		if (edits->changed != NULL)
			relata_segments_edit(source->set, i, edits->emptied != NULL ? source->attnums : NULL,
								 edit_version, edits);
		else if (edits->removed != NULL)
			relata_segments_remove(source->set, i, edits->removed);
	}
	relata_segments_close(source->set);
}
