/*-------------------------------------------------------------------------
 * heap_source.c
 *		Find versions in one heap: a table, a partition, a companion or a history relation.
 *
 * It may return more than was selected; the caller tests each version.
 *
 * History's index is on (_row_id, _relata_live, system_to).  A range of row ids is
 * read in one pass, which goes over all their entries.  Where rows have many
 * versions, each row is probed instead, so that a time costs the same however long
 * the history is.
 *
 * From a compaction until VACUUM, a row has dead entries for all the versions that were moved.
 * A probe passes over those only once, and later ones skip the gap that it has found.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/tables.h"
#include "core/store/heap_source.h"

#define DEEP_HISTORY_RATIO 32
#define FEW_ROWS 4
#define INDEX_KEYS 3
#define GAP_COUNT 64

/* The snapshot, at this command, sees no live version of a row that ends in these times. */
typedef struct Gap
{
	int64 row_id;
	CommandId command;
	TimestampTz first;
	TimestampTz last;
} Gap;

static Relation
open_row_index(const RelataHeapSource *source)
{
	foreach_oid(index_oid, RelationGetIndexList(source->rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (index->rd_rel->relam == BTREE_AM_OID && form->indisvalid &&
			index->rd_indoption[0] == 0 &&
			form->indnkeyatts == (source->is_history ? INDEX_KEYS : 1) &&
			form->indkey.values[0] == source->attnums[RELATA_ROW_ID] &&
			(!source->is_history || form->indkey.values[2] == source->attnums[RELATA_SYSTEM_TO]) &&
			(!source->is_history || form->indkey.values[1] == source->was_live) &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

/*
 * Open a heap for reading versions, and take AccessShareLock on it.
 * "live_pages" is the size of the live table, which tells whether history has
 * many versions for each row.  All later calls must be made in the memory
 * context that is current now.
 */
RelataHeapSource *
relata_heap_source_open(Oid relid, Snapshot snapshot, BlockNumber live_pages)
{
	RelataHeapSource *source = palloc0_object(RelataHeapSource);

	source->rel = table_open(relid, AccessShareLock);
	memcpy(source->attnums, relata_relation(relid)->attnums, sizeof(source->attnums));
	source->is_history =
		relata_relation(relid)->is_history && !relata_relation(relid)->is_companion;
	source->was_live = relata_column_in(RelationGetDescr(source->rel), RELATA_WAS_LIVE_NAME);
	source->slot = table_slot_create(source->rel, NULL);
	source->snapshot = snapshot;
	source->index = open_row_index(source);
	source->deep = source->is_history &&
				   RelationGetNumberOfBlocks(source->rel) / DEEP_HISTORY_RATIO > live_pages;
	source->phase = SOURCE_DONE;
	return source;
}

static int64
current_row(RelataHeapSource *source, TupleTableSlot *slot)
{
	bool isnull;

	return DatumGetInt64(slot_getattr(slot, source->attnums[RELATA_ROW_ID], &isnull));
}

/*
 * The next row id that has a version here; 0 if there is none.  A scan under way is not disturbed.
 */
int64
relata_heap_source_row_after(RelataHeapSource *source, int64 row_id)
{
	TupleTableSlot *slot = table_slot_create(source->rel, NULL);
	int64 next = 0;

	if (source->index != NULL)
	{
		ScanKeyData key;

		if (source->seek_scan == NULL)
			source->seek_scan = index_beginscan(source->rel, source->index, source->snapshot, NULL,
												1, 0);
		ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(row_id));
		index_rescan(source->seek_scan, &key, 1, NULL, 0);
		if (index_getnext_slot(source->seek_scan, ForwardScanDirection, slot))
			next = current_row(source, slot);
	}
	else
	{
		TableScanDesc scan = table_beginscan(source->rel, source->snapshot, 0, NULL);

		while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
			if (current_row(source, slot) > row_id &&
				(next == 0 || current_row(source, slot) < next))
				next = current_row(source, slot);
		table_endscan(scan);
	}
	ExecDropSingleTupleTableSlot(slot);
	return next;
}

/* The two times bound the ends of history's versions. */
static void
start_index(RelataHeapSource *source, TimestampTz earliest, TimestampTz latest)
{
	int nkeys = source->is_history ? INDEX_KEYS + 1 : 2;
	ScanKeyData keys[INDEX_KEYS + 1];

	if (source->phase == SOURCE_RANGE)
	{
		ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_INT8GE,
					Int64GetDatum(source->selection.first_row));
		ScanKeyInit(&keys[1], 1, BTLessEqualStrategyNumber, F_INT8LE,
					Int64GetDatum(source->selection.last_row));
	}
	else
	{
		keys[0] = KEY_INT8(1, source->probed_row);
		keys[1] = KEY_EQUAL(2, F_BOOLEQ, BoolGetDatum(source->phase == SOURCE_PROBE_LIVE));
	}
	if (source->is_history)
	{
		ScanKeyInit(&keys[2], 3, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
					TimestampTzGetDatum(earliest));
		ScanKeyInit(&keys[3], 3, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
					TimestampTzGetDatum(latest));
	}
	if (source->index_scan == NULL)
		source->index_scan = index_beginscan(source->rel, source->index, source->snapshot, NULL,
											 nkeys, 0);
	index_rescan(source->index_scan, keys, nkeys, NULL, 0);
}

/* The gap that is known for the probed row.  It is empty if there is none. */
static Gap *
gap_of_row(RelataHeapSource *source)
{
	Gap *gap;

	if (source->gaps == NULL)
		source->gaps = palloc0_array(Gap, GAP_COUNT);
	gap = &source->gaps[source->probed_row % GAP_COUNT];
	if (gap->row_id != source->probed_row || gap->command != source->snapshot->curcid ||
		!IsMVCCSnapshot(source->snapshot))
		*gap = (Gap){source->probed_row, source->snapshot->curcid, DT_NOEND, DT_NOBEGIN};
	return gap;
}

static void
start_live_probe(RelataHeapSource *source)
{
	const Gap *gap = gap_of_row(source);
	TimestampTz earliest = source->selection.earliest_to;
	bool meets_gap = gap->first <= gap->last && earliest <= gap->last;

	source->phase = SOURCE_PROBE_LIVE;
	source->probe_is_new = true;
	source->probe_goes_on = meets_gap && gap->last != DT_NOEND;
	start_index(source, earliest, meets_gap ? gap->first - 1 : DT_NOEND);
}

/* Fetch the probed row's next live version, and note the gap before the first. */
static bool
next_live_version(RelataHeapSource *source)
{
	Gap *gap = &source->gaps[source->probed_row % GAP_COUNT];
	TimestampTz earliest = source->selection.earliest_to;
	bool found = index_getnext_slot(source->index_scan, ForwardScanDirection, source->slot);
	TimestampTz last = DT_NOEND;
	bool isnull;

	if (!found && source->probe_goes_on)
	{
		source->probe_goes_on = false;
		start_index(source, gap->last + 1, DT_NOEND);
		found = index_getnext_slot(source->index_scan, ForwardScanDirection, source->slot);
	}
	if (found)
		last = DatumGetTimestampTz(
				   slot_getattr(source->slot, source->attnums[RELATA_SYSTEM_TO], &isnull)) -
			   1;

	/* A gap that the probe has yet to reach must stay as it is. */
	if (source->probe_is_new && !source->probe_goes_on && earliest <= last)
	{
		gap->first = earliest <= gap->last && gap->first <= earliest ? gap->first : earliest;
		gap->last = last;
	}
	source->probe_is_new = false;

	/* A row's live versions follow each other, so the first that begins too late ends the probe. */
	return found &&
		   DatumGetTimestampTz(slot_getattr(source->slot, source->attnums[RELATA_SYSTEM_FROM],
											&isnull)) <= source->selection.latest_from;
}

static void
probe_row_after(RelataHeapSource *source, int64 row_id)
{
	const RelataSelection *selection = &source->selection;

	source->phase = SOURCE_DONE;
	if (row_id >= selection->last_row)
		return;
	source->probed_row = selection->last_row - row_id <= FEW_ROWS ?
							 row_id + 1 :
							 relata_heap_source_row_after(source, row_id);
	if (source->probed_row == 0 || source->probed_row > selection->last_row)
		return;
	source->phase = SOURCE_PROBE_ENDED;
	start_index(source, selection->earliest_to, DT_NOEND);
}

/*
 * Start or restart the scan for a selection, choosing a sequential scan, an
 * index range or probes.
 */
void
relata_heap_source_start(RelataHeapSource *source, const RelataSelection *selection)
{
	source->selection = *selection;
	if (selection->sequential || source->index == NULL)
	{
		source->phase = SOURCE_SEQUENTIAL;
		if (source->table_scan == NULL)
			source->table_scan = table_beginscan(source->rel, source->snapshot, 0, NULL);
		else
			table_rescan(source->table_scan, NULL);
	}
	else if (source->is_history && selection->earliest_to != DT_NOBEGIN &&
			 (source->deep || selection->last_row - selection->first_row < FEW_ROWS))
		probe_row_after(source, selection->first_row - 1);
	else
	{
		source->phase = SOURCE_RANGE;
		start_index(source, selection->earliest_to, DT_NOEND);
	}
}

/* Fetch the next candidate version into source->slot.  Returns false at the end. */
bool
relata_heap_source_next(RelataHeapSource *source)
{
	if (source->phase == SOURCE_SEQUENTIAL &&
		table_scan_getnextslot(source->table_scan, ForwardScanDirection, source->slot))
		return true;
	while (source->phase != SOURCE_DONE && source->phase != SOURCE_SEQUENTIAL)
	{
		CHECK_FOR_INTERRUPTS();
		if (source->phase == SOURCE_PROBE_LIVE ?
				next_live_version(source) :
				index_getnext_slot(source->index_scan, ForwardScanDirection, source->slot))
			return true;
		if (source->phase == SOURCE_RANGE)
			break;
		if (source->phase == SOURCE_PROBE_LIVE)
			probe_row_after(source, source->probed_row);
		else
			start_live_probe(source);
	}
	source->phase = SOURCE_DONE;
	return false;
}

/* Close the source.  Its locks are kept until the transaction ends. */
void
relata_heap_source_close(RelataHeapSource *source)
{
	ExecDropSingleTupleTableSlot(source->slot);
	if (source->table_scan != NULL)
		table_endscan(source->table_scan);
	if (source->index_scan != NULL)
		index_endscan(source->index_scan);
	if (source->seek_scan != NULL)
		index_endscan(source->seek_scan);
	if (source->index != NULL)
		index_close(source->index, NoLock);
	table_close(source->rel, NoLock);
}
