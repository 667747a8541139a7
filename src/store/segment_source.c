/*-------------------------------------------------------------------------
 * segment_source.c
 *		Find versions in a table's segments, and remove them.
 *
 * Removing a version means writing its segment again, so removals are noted, and all
 * are made when the source is closed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "segment/reader.h"
#include "segment/remove.h"
#include "store/segment_source.h"

#define FILTER_COUNT 4

struct RelataSegmentSource
{
	SegmentSet *set;
	SegmentReader *reader;
	TupleTableSlot *slot;
	SegmentFilter filters[FILTER_COUNT];
	Datum bounds[FILTER_COUNT];
	Bitmapset **removed; /* by position in the set; NULL until there is any */
};

/* NULL if there are no segments.  All calls must be made in one memory context. */
RelataSegmentSource *
relata_segment_source_open(Oid history, Snapshot snapshot)
{
	SegmentSet *set = relata_segments_open(history, snapshot);
	RelataSegmentSource *source;

	if (set == NULL)
		return NULL;
	source = palloc0(sizeof(RelataSegmentSource));
	source->set = set;
	source->reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	source->slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	return source;
}

static void
set_filter(RelataSegmentSource *source, int i, RelataColumn column, StrategyNumber strategy, int64 bound)
{
	AttrNumber attnum = source->set->layout->attnums[column];

	source->bounds[i] = Int64GetDatum(bound);
	source->filters[i] = (SegmentFilter){.attnum = attnum, .strategy = strategy, .nvalues = 1, .values = &source->bounds[i], .type = source->set->layout->columns[attnum - 1].type};
}

void
relata_segment_source_start(RelataSegmentSource *source, const RelataSelection *selection)
{
	set_filter(source, 0, RELATA_ROW_ID, BTGreaterEqualStrategyNumber, selection->first_row);
	set_filter(source, 1, RELATA_ROW_ID, BTLessEqualStrategyNumber, selection->last_row);
	set_filter(source, 2, RELATA_SYSTEM_FROM, BTLessEqualStrategyNumber, selection->latest_from);
	set_filter(source, 3, RELATA_SYSTEM_TO, BTGreaterEqualStrategyNumber, selection->earliest_to);
	relata_segment_reader_start(source->reader, source->filters, selection->sequential ? 0 : FILTER_COUNT);
}

/* A version with history's columns; NULL at the end. */
TupleTableSlot *
relata_segment_source_next(RelataSegmentSource *source)
{
	return relata_segment_reader_next(source->reader, source->slot) ? source->slot : NULL;
}

/* For the version last returned; see relata_segment_reader_unread(). */
const SegmentText *
relata_segment_source_unread(RelataSegmentSource *source)
{
	return relata_segment_reader_unread(source->reader);
}

int64
relata_segment_source_row_after(RelataSegmentSource *source, int64 row_id)
{
	return relata_segment_reader_row_after(source->reader, row_id);
}

/* The version last returned. */
void
relata_segment_source_remove(RelataSegmentSource *source)
{
	int position;
	int index;

	if (source->removed == NULL)
	{
		relata_segments_begin_change(source->set);
		source->removed = palloc0(sizeof(Bitmapset *) * source->set->count);
	}
	relata_segment_reader_place(source->reader, &position, &index);
	source->removed[position] = bms_add_member(source->removed[position], index);
}

void
relata_segment_source_close(RelataSegmentSource *source)
{
	ExecDropSingleTupleTableSlot(source->slot);
	relata_segment_reader_end(source->reader);
	for (int i = 0; source->removed != NULL && i < source->set->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (source->removed[i] != NULL)
			relata_segments_remove(source->set, i, source->removed[i]);
	}
	relata_segments_close(source->set);
}
