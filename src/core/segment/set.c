/*-------------------------------------------------------------------------
 * set.c
 *		The segments of one history relation, as a snapshot sees them.
 *
 * Each is a row, written in the transaction that deletes its versions from the heap, so any
 * snapshot finds a version in exactly one place.  Row 0 is no segment.  It has their total of
 * versions, and a random generation that every change replaces, so that one lookup tells
 * whether what a backend remembers of the set is what the snapshot would see.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/common/random.h"
#include "core/segment/cache.h"
#include "core/segment/relation.h"
#include "core/segment/set.h"
#include "core/table/rewrite.h"

#define GENERATION_ROW 0

static void
report_damage(const SegmentSet *set, int32 number, const char *detail)
{
	relata_segment_damaged(&(Segment){.rel = set->rel, .number = number}, detail);
}

/* Return a column of the row in the set's slot.  A null counts as damage. */
static Datum
column(const SegmentSet *set, AttrNumber attnum)
{
	bool isnull;
	Datum value = slot_getattr(set->slot, attnum, &isnull);

	if (isnull)
		report_damage(set, DatumGetInt32(set->slot->tts_values[Anum_segments_segment - 1]),
					  "Its row is incomplete.");
	return value;
}

static bool
find_row(SegmentSet *set, int32 number)
{
	MemoryContext caller = MemoryContextSwitchTo(set->context);
	ScanKeyData key;
	bool found;

	key = KEY_INT4(Anum_segments_segment, number);
	if (set->index != NULL)
	{
		if (set->lookup == NULL)
			set->lookup = index_beginscan(set->rel, set->index, set->snapshot, NULL, 1, 0);
		index_rescan(set->lookup, &key, 1, NULL, 0);
		found = index_getnext_slot(set->lookup, ForwardScanDirection, set->slot);
	}
	else
	{
		TableScanDesc scan = table_beginscan(set->rel, set->snapshot, 1, &key);

		found = table_scan_getnextslot(scan, ForwardScanDirection, set->slot);
		if (found)
			ExecMaterializeSlot(set->slot);
		table_endscan(scan);
	}
	MemoryContextSwitchTo(caller);
	return found;
}

static int
compare_entries(const void *a, const void *b)
{
	int32 left = ((const SegmentEntry *) a)->number;
	int32 right = ((const SegmentEntry *) b)->number;

	return (left > right) - (left < right);
}

/* The transaction that wrote the row in the set's slot, and its checksum. */
static uint64
identity_of_row(const SegmentSet *set)
{
	uint32 sum = relata_segment_header_checksum(DatumGetByteaPP(column(set, Anum_segments_header)));
	bool isnull;
	Datum writer = slot_getsysattr(set->slot, MinTransactionIdAttributeNumber, &isnull);

	return (uint64) DatumGetTransactionId(writer) << 32 | sum;
}

static void
read_entries(SegmentSet *set)
{
	TableScanDesc scan = table_beginscan(set->rel, set->snapshot, 0, NULL);
	StringInfo entries = makeStringInfo();
	int64 versions = 0;

	while (table_scan_getnextslot(scan, ForwardScanDirection, set->slot))
	{
		SegmentEntry entry = {DatumGetInt32(column(set, Anum_segments_segment)),
							  DatumGetInt32(column(set, Anum_segments_era)),
							  (int32) DatumGetInt64(column(set, Anum_segments_versions)),
							  DatumGetInt32(column(set, Anum_segments_row_count)),
							  identity_of_row(set)};

		CHECK_FOR_INTERRUPTS();
		if (entry.number == GENERATION_ROW)
			continue;
		appendBinaryStringInfo(entries, (const char *) &entry, sizeof(entry));
		versions += entry.versions;
		set->last_era = Max(set->last_era, entry.era);
	}
	table_endscan(scan);
	if (versions != set->versions)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("segments of %s are incomplete",
						relata_qualified_name(RelationGetRelid(set->rel))),
				 errdetail("They have %lld versions, and should have %lld.", (long long) versions,
						   (long long) set->versions),
				 errhint("Restore the table from a backup.")));
	set->entries = (SegmentEntry *) entries->data;
	set->count = (int) (entries->len / sizeof(SegmentEntry));
	qsort(set->entries, set->count, sizeof(SegmentEntry), compare_entries);
}

static Relation
open_index(Relation rel)
{
	List *indexes = RelationGetIndexList(rel);

	foreach_oid(relid, indexes)
	{
		Relation index = index_open(relid, AccessShareLock);

		if (index->rd_index->indisvalid && index->rd_index->indisunique &&
			index->rd_index->indkey.values[0] == Anum_segments_segment)
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

/*
 * Open the set of a history relation's segments, as a snapshot sees it, with
 * AccessShareLock.  Returns NULL if it has never been compacted.  The snapshot
 * must outlive the set.
 */
SegmentSet *
relata_segments_open(Oid history, Snapshot snapshot)
{
	SegmentSet *set;

	if (!relata_segments_exist_in(history, snapshot))
		return NULL;
	set = palloc0_object(SegmentSet);
	set->context = CurrentMemoryContext;
	set->history = table_open(history, AccessShareLock);
	set->rel = table_open(relata_segments_relation(history, false), AccessShareLock);
	set->snapshot = snapshot;
	set->index = open_index(set->rel);
	set->slot = table_slot_create(set->rel, NULL);
	set->layout = relata_cached_layout(set->history);
	if (RelationGetNumberOfAttributes(set->rel) != Natts_segments)
		report_damage(set, GENERATION_ROW, "Its relation has been altered.");
	if (find_row(set, GENERATION_ROW))
	{
		const bytea *header = DatumGetByteaPP(column(set, Anum_segments_header));

		if (VARSIZE_ANY_EXHDR(header) != sizeof(set->generation))
			report_damage(set, GENERATION_ROW, "Its header is not well formed.");
		memcpy(&set->generation, VARDATA_ANY(header), sizeof(set->generation));
		set->versions = DatumGetInt64(column(set, Anum_segments_versions));
	}
	if (!relata_cached_entries(set))
	{
		read_entries(set);
		relata_cache_entries(set);
	}
	return set;
}

/* Make a Segment from the row in the set's slot, which may then move on. */
static Segment *
parse_row(const SegmentSet *set)
{
	Segment *segment = palloc0_object(Segment);

	segment->rel = set->rel;
	segment->number = DatumGetInt32(column(set, Anum_segments_segment));
	segment->data = datumCopy(column(set, Anum_segments_data), false, -1);
	relata_segment_parse(segment, DatumGetByteaPP(column(set, Anum_segments_header)));
	if (segment->versions != DatumGetInt64(column(set, Anum_segments_versions)))
		relata_segment_damaged(segment, "Its row and its header disagree.");
	return segment;
}

static void
check_text(Segment *segment, SegmentField *field)
{
	CodecValues values = relata_segment_decode(segment, field, 0, segment->versions).values;

	for (int i = 0; i < values.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!pg_verify_mbstr(segment->encoding, (const char *) values.strings[i],
							 (int) values.numbers[i], true))
			relata_segment_damaged(segment, "A column has text that is not valid in its encoding.");
	}
}

/*
 * Refuse a row that is about to be loaded into a relation of segments, if it has what checksums
 * cannot show to be wrong, and readers do not test: text that is invalid in its encoding.
 * This leaks into the current memory context.
 */
void
relata_segment_check_row(Relation segments, TupleTableSlot *row)
{
	SegmentSet set = {.rel = segments, .slot = row};
	Segment *segment;

	if (DatumGetInt32(column(&set, Anum_segments_segment)) == GENERATION_ROW)
		return;
	segment = parse_row(&set);
	for (int i = 0; i < segment->nfields; i++)
		if (segment->fields[i].form == FORM_TEXT)
			check_text(segment, &segment->fields[i]);
}

/*
 * Fetch a segment by number, and parse its header.  Its fields are read when
 * they are needed.
 */
Segment *
relata_segments_read(SegmentSet *set, int32 number)
{
	if (!find_row(set, number))
		report_damage(set, number, "It cannot be found.");
	return parse_row(set);
}

/* Visit all in no order, each in a memory context that is then reset. */
void
relata_segments_each(SegmentSet *set, void (*visit)(Segment *segment, int position, void *argument),
					 void *argument)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata segment",
												  ALLOCSET_DEFAULT_SIZES);
	TableScanDesc scan = table_beginscan(set->rel, set->snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, set->slot))
	{
		SegmentEntry key = {.number = DatumGetInt32(column(set, Anum_segments_segment))};
		const SegmentEntry *entry = bsearch(&key, set->entries, set->count, sizeof(SegmentEntry),
											compare_entries);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (entry != NULL)
			visit(parse_row(set), (int) (entry - set->entries), argument);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_endscan(scan);
	MemoryContextDelete(scratch);
}

static void
report_conflict(const SegmentSet *set)
{
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not change the segments of \"%s\", which another transaction has "
					"changed",
					RelationGetRelationName(set->history)),
			 errhint("The transaction might succeed if retried.")));
}

static void
delete_row(SegmentSet *set)
{
	TM_FailureData failure;

	if (heap_delete(set->rel, &set->slot->tts_tid, GetCurrentCommandId(true), InvalidSnapshot, true,
					&failure, false) != TM_Ok)
		report_conflict(set);
}

/*
 * Lock a set for changes, once, and delete its generation row.  That raises an
 * error unless the set is still as our snapshot sees it.
 * relata_segments_close() writes the new generation.
 */
void
relata_segments_begin_change(SegmentSet *set)
{
	if (set->changing)
		return;
	relata_segments_lock(RelationGetRelid(set->history));
	LockRelation(set->rel, RowExclusiveLock);
	if (find_row(set, GENERATION_ROW))
		delete_row(set);
	else
	{
		TableScanDesc scan = table_beginscan(set->rel, SnapshotSelf, 0, NULL);

		if (table_scan_getnextslot(scan, ForwardScanDirection, set->slot))
			report_conflict(set);
		table_endscan(scan);
	}
	set->changing = true;
	set->last_number = set->count > 0 ? set->entries[set->count - 1].number : GENERATION_ROW;
}

static void
insert_row(SegmentSet *set, SegmentEntry entry, int64 versions, const bytea *header,
		   const bytea *data)
{
	Datum values[] = {Int32GetDatum(entry.number), Int32GetDatum(entry.era),
					  Int64GetDatum(versions), Int32GetDatum(entry.row_count),
					  PointerGetDatum(header), PointerGetDatum(data)};
	bool nulls[Natts_segments] = {false};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(set->rel), values, nulls);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(set->rel), &TTSOpsHeapTuple);
	RelataRewriter *rewriter = relata_rewriter_begin(set->rel);

	Assert(set->changing);
	Assert(CheckRelationLockedByMe(set->history, ShareUpdateExclusiveLock, true));
	heap_insert(set->rel, tuple, GetCurrentCommandId(true),
				relata_segments_insert_options(set->rel), NULL);
	relata_rewriter_index(rewriter, ExecStoreHeapTuple(tuple, slot, true));
	relata_rewriter_end(rewriter);
	ExecDropSingleTupleTableSlot(slot);
}

/* Allocate the number of a new segment.  This begins a change of the set. */
int32
relata_segments_new_number(SegmentSet *set)
{
	relata_segments_begin_change(set);
	return ++set->last_number;
}

/*
 * Store a new segment, after relata_segments_new_number().  The set goes on
 * showing only what its snapshot sees.
 */
void
relata_segments_insert(SegmentSet *set, SegmentEntry entry, const bytea *header, const bytea *data)
{
	insert_row(set, entry, entry.versions, header, data);
	set->versions_added += entry.versions;
}

/*
 * Delete one segment.  Unless its versions are meant to be removed, the caller
 * must store them elsewhere in the same transaction.
 */
void
relata_segments_delete(SegmentSet *set, const SegmentEntry *entry)
{
	relata_segments_begin_change(set);
	if (!find_row(set, entry->number))
		report_damage(set, entry->number, "It cannot be found.");
	delete_row(set);
	set->versions_added -= entry->versions;
}

/*
 * Close a set.  If it was changed, write its new generation and total, which
 * outdates every backend's cache of it.  The locks on history and segments are
 * kept until the transaction ends.
 */
void
relata_segments_close(SegmentSet *set)
{
	/*
	 * A mirror that repeats an ALTER must not make a first generation, as its publisher's would
	 * then collide.
	 */
	if (set->changing && (set->generation != 0 || set->versions_added != 0))
	{
		uint8 generation[sizeof(set->generation)];

		relata_random(generation, sizeof(generation));
		generation[0] |= 1;
		insert_row(set, (SegmentEntry){.number = GENERATION_ROW},
				   set->versions + set->versions_added,
				   cstring_to_text_with_len((const char *) generation, sizeof(generation)),
				   cstring_to_text(""));
	}
	ExecDropSingleTupleTableSlot(set->slot);
	if (set->lookup != NULL)
		index_endscan(set->lookup);
	if (set->index != NULL)
		index_close(set->index, AccessShareLock);
	table_close(set->rel, NoLock);
	table_close(set->history, NoLock);
}
