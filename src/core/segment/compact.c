/*-------------------------------------------------------------------------
 * compact.c
 *		Move versions from the history heap into segments.
 *
 * It is all one transaction, of ordinary inserts and deletes, so it blocks no reader or writer,
 * and a crash or a cancel leaves things as they were.
 *
 * Sorting by row id makes segments small, and keeping the order of time lets zone maps skip
 * them.  So the heap, which is roughly in order of time, is cut into eras, each just long enough
 * to have many versions of a row, and each era is sorted by itself.  A last era that is too short
 * is sorted again with a later one of about its size, so a version is rewritten only a few times.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_type.h"
#include "lib/hyperloglog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/mirror.h"
#include "core/clock/stable_time.h"
#include "core/segment/compact.h"
#include "core/segment/reader.h"
#include "core/segment/relation.h"
#include "core/segment/writer.h"
#include "core/table/shared_values.h"
#include "lib/codec/bloom.h"

#define ERA_VERSIONS_PER_ROW 32

/* A short era with more versions than this is not worth the time to sort again. */
#define LARGEST_REWRITE 4000000

#define HYPERLOGLOG_BITS 10

/* So many large values that were found fit are remembered. */
#define MOST_PASSED 4096

typedef struct Compaction
{
	Relation history;
	RelataReleased *released;
	Snapshot snapshot;
	SegmentLayout *layout;
	SegmentSet *set; /* NULL until there is something to write */
	int32 era;
	int64 written;
	MemoryContext scratch; /* for one version */
	LargeNotes passed;

	/* The era being gathered. */
	Tuplesortstate *sort;
	int64 count;
	hyperLogLogState rows;
	MemoryContext absorbed; /* the large values that came from segments */
} Compaction;

/* Does each publication that names history name its segments too? */
static bool
segments_are_published(Oid history)
{
	Oid segments = relata_segments_relation(history, true);

	return OidIsValid(segments) && GetRelationPublications(segments) != NIL &&
		   list_difference_oid(GetRelationPublications(history),
							   GetRelationPublications(segments)) == NIL;
}

/* Why this history relation must not be compacted; or NULL. */
const char *
relata_compaction_obstacle(Oid history)
{
	Relation rel = table_open(history, AccessShareLock);
	bool has_identity = rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
						OidIsValid(RelationGetReplicaIndex(rel));
	PublicationDesc published;

	RelationBuildPublicationDesc(rel, &published);
	table_close(rel, NoLock);
	if (relata_is_mirror(relata_relation(history)))
		return "Its history is filled by a subscription.";
	if (has_identity && published.pubactions.pubdelete && !segments_are_published(history))
		return "Its history is published without its segments, so subscribers would lose the "
			   "versions that are moved.";
	return NULL;
}

static bool
is_long_enough(int64 versions, double rows)
{
	return versions >= SEGMENT_VERSIONS && (double) versions >= ERA_VERSIONS_PER_ROW * rows;
}

static void
begin_era(Compaction *compaction)
{
	AttrNumber keys[] = {compaction->layout->attnums[RELATA_ROW_ID],
						 compaction->layout->attnums[RELATA_SYSTEM_FROM]};
	Oid operators[] = {Int8LessOperator,
					   relata_time_operator(BTLessStrategyNumber)};
	Oid collations[] = {InvalidOid, InvalidOid};
	bool nulls_first[] = {false, false};

	compaction->sort = tuplesort_begin_heap(RelationGetDescr(compaction->history), lengthof(keys),
											keys, operators, collations, nulls_first,
											maintenance_work_mem / 3, NULL, TUPLESORT_NONE);
	compaction->count = 0;
	initHyperLogLog(&compaction->rows, HYPERLOGLOG_BITS);
}

static void
open_set(Compaction *compaction)
{
	Oid history = RelationGetRelid(compaction->history);

	if (compaction->set != NULL)
		return;
	if (!relata_segments_exist_in(history, compaction->snapshot))
		relata_segments_create(history);
	compaction->set = relata_segments_open(history, compaction->snapshot);
	compaction->era = compaction->set->last_era;
}

static void
write_era(Compaction *compaction)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(compaction->history),
													&TTSOpsMinimalTuple);
	SegmentWriter *writer;

	open_set(compaction);
	tuplesort_performsort(compaction->sort);
	writer = relata_segment_writer_begin(compaction->set, ++compaction->era, NULL);
	while (tuplesort_gettupleslot(compaction->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		relata_segment_writer_add(writer, slot, NULL);
		pgstat_progress_update_param(COMPACT_PROGRESS_VERSIONS_WRITTEN, ++compaction->written);
	}
	relata_segment_writer_end(writer);
	ExecDropSingleTupleTableSlot(slot);
	tuplesort_end(compaction->sort);
	freeHyperLogLog(&compaction->rows);
	compaction->sort = NULL;
}

static bool
is_worth_absorbing(const Compaction *compaction, int32 era)
{
	const SegmentSet *set = compaction->set;
	int64 versions = 0;
	double rows = 0;

	for (int i = 0; i < set->count; i++)
	{
		versions += set->entries[i].era == era ? set->entries[i].versions : 0;
		rows += set->entries[i].era == era ? set->entries[i].row_count : 0;
	}

	/* An era was ended on an estimate of its rows, so allow it some error. */
	return versions > 0 && !is_long_enough(versions, rows * 0.8) && versions <= LARGEST_REWRITE &&
		   versions <= Max(2 * compaction->count, SEGMENT_VERSIONS);
}

static bool
is_fit(Compaction *compaction, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(compaction->scratch);
	bool fit = relata_segment_can_hold(compaction->layout, slot, &compaction->passed);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(compaction->scratch);
	if (compaction->passed.table != NULL &&
		hash_get_num_entries(compaction->passed.table) > MOST_PASSED)
	{
		MemoryContextReset(compaction->passed.context);
		compaction->passed.table = NULL;
	}
	return fit;
}

/*
 * Replace the large values of a segment's version by indirect pointers to one copy of each.  The
 * sort would otherwise write out a value for every version that shares it.
 */
static void
share_large_values(TupleTableSlot *slot, LargeNotes *copies)
{
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		Datum value = slot->tts_values[i];
		LargeNote *note;

		if (slot->tts_isnull[i] || TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen != -1 ||
			(note = relata_large_note(copies, relata_large_name(i, value, true))) == NULL)
			continue;
		if (!note->is_set)
		{
			MemoryContext caller = MemoryContextSwitchTo(copies->context);
			struct varatt_indirect target = {
				(struct varlena *) DatumGetPointer(datumCopy(value, false, -1))};
			char *pointer = palloc(INDIRECT_POINTER_SIZE);

			SET_VARTAG_EXTERNAL(pointer, VARTAG_INDIRECT);
			memcpy(VARDATA_EXTERNAL(pointer), &target, sizeof(target));
			note->datum = PointerGetDatum(pointer);
			note->is_set = true;
			MemoryContextSwitchTo(caller);
		}
		slot->tts_values[i] = note->datum;
	}
}

/*
 * Add a segment's versions to the era being gathered, unless they cannot be written again.  A
 * sort cannot carry an unread value, and a column may since have been added with a default
 * that no segment can hold.  Nor is it worth writing many large values again.
 */
static void
absorb_segment(Compaction *compaction, SegmentReader *reader, int position, TupleTableSlot *slot)
{
	LargeNotes copies = {.context = compaction->absorbed};

	if (MemoryContextMemAllocated(compaction->absorbed, true) >
		(Size) maintenance_work_mem * 1024 / 8)
		return;
	relata_segment_reader_start_at(reader, position);
	if (!relata_segment_reader_next(reader, slot) || relata_segment_reader_has_unread(reader) ||
		!is_fit(compaction, slot))
		return;
	do
	{
		share_large_values(slot, &copies);
		tuplesort_puttupleslot(compaction->sort, slot);
		compaction->count++;
	} while (relata_segment_reader_next(reader, slot));
	relata_segments_delete(compaction->set, &compaction->set->entries[position]);
}

/* Add the latest eras of earlier compactions to the one being gathered, while they are short. */
static void
absorb_short_eras(Compaction *compaction)
{
	SegmentSet *set = compaction->set;
	SegmentReader *reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(compaction->history),
													&TTSOpsVirtual);

	for (; is_worth_absorbing(compaction, compaction->era); compaction->era--)
	{
		for (int i = 0; i < set->count; i++)
			if (set->entries[i].era == compaction->era)
				absorb_segment(compaction, reader, i, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
	relata_segment_reader_end(reader);
}

/*
 * Delete a version from history, and queue it for a segment.  Returns false if
 * it is gone, or locked.  Large values stay in the TOAST table, where we can still read
 * them after the delete.
 */
static bool
take_version(Compaction *compaction, TupleTableSlot *slot)
{
	int64 row_id = DatumGetInt64(slot->tts_values[compaction->layout->attnums[RELATA_ROW_ID] - 1]);
	TM_FailureData failure;

	/* It may have been erased since our snapshot, or a writer may be borrowing a value from it. */
	if (relata_shared_delete(compaction->released, &slot->tts_tid, false, &failure) != TM_Ok)
		return false;
	if (compaction->sort == NULL)
		begin_era(compaction);
	tuplesort_puttupleslot(compaction->sort, slot);
	addHyperLogLog(&compaction->rows, (uint32) codec_hash_number(row_id));
	if (++compaction->count % SEGMENT_VERSIONS == 0 &&
		is_long_enough(compaction->count, estimateHyperLogLog(&compaction->rows)))
		write_era(compaction);
	return true;
}

static RelataCompaction
move_versions(Compaction *compaction, TimestampTz closed_by, int64 most)
{
	TableScanDesc scan = table_beginscan_strat(compaction->history, compaction->snapshot, 0, NULL,
											   true, false);
	TupleTableSlot *slot = table_slot_create(compaction->history, NULL);
	int settings = relata_value_settings_pin();
	RelataCompaction result = {0};

	pgstat_progress_update_param(COMPACT_PROGRESS_PAGES_TOTAL,
								 RelationGetNumberOfBlocks(compaction->history));
	while (result.moved < most && table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		pgstat_progress_update_param(COMPACT_PROGRESS_PAGES_SCANNED,
									 ItemPointerGetBlockNumber(&slot->tts_tid) + 1);
		if (DatumGetTimestampTz(slot_getattr(slot, compaction->layout->attnums[RELATA_SYSTEM_TO],
											 &isnull)) > closed_by)
			continue;
		if (!is_fit(compaction, slot))
			result.unfit++;
		else if (take_version(compaction, slot))
			pgstat_progress_update_param(COMPACT_PROGRESS_VERSIONS_FOUND, ++result.moved);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);

	/* If a set is open, this compaction has already written a later era than any short one. */
	if (compaction->sort != NULL && compaction->set == NULL)
	{
		open_set(compaction);
		absorb_short_eras(compaction);
	}
	if (compaction->sort != NULL)
		write_era(compaction);
	AtEOXact_GUC(true, settings);
	return result;
}

/*
 * Move up to "most" of the versions that were closed by a time, and by the stable time.
 * The caller has locked the table against DDL, and has asked for an obstacle.
 */
RelataCompaction
relata_compact_history(Oid history, TimestampTz closed_by, int64 most)
{
	Compaction *compaction = palloc0_object(Compaction);
	RelataCompaction *result = palloc_object(RelataCompaction);

	relata_segments_lock(history);
	CommandCounterIncrement();
	compaction->history = table_open(history, RowExclusiveLock);
	compaction->released = relata_released_begin(compaction->history);
	compaction->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	compaction->layout = relata_segment_layout(compaction->history);
	compaction->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata version", ALLOCSET_DEFAULT_SIZES);
	compaction->passed.context =
		AllocSetContextCreate(CurrentMemoryContext, "relata fit values", ALLOCSET_DEFAULT_SIZES);
	compaction->absorbed =
		AllocSetContextCreate(CurrentMemoryContext, "relata large values", ALLOCSET_DEFAULT_SIZES);

	/* The server has no kind of command for us, so a magic number marks the counters as ours. */
	pgstat_progress_start_command(PROGRESS_COMMAND_INVALID, InvalidOid);
	pgstat_progress_update_param(COMPACT_PROGRESS_HISTORY, history);
	pgstat_progress_update_param(COMPACT_PROGRESS_MAGIC, COMPACT_MAGIC);
	PG_TRY();
	{
		TimestampTz stable = relata_stable_time_in(compaction->snapshot);

		*result = move_versions(compaction, Min(closed_by, stable), most);
	}
	PG_FINALLY();
	{
		pgstat_progress_update_param(COMPACT_PROGRESS_MAGIC, 0);
	}
	PG_END_TRY();

	/* Plans were costed for versions that have moved. */
	if (compaction->set != NULL)
	{
		relata_segments_close(compaction->set);
		CacheInvalidateRelcache(compaction->history);
	}
	relata_released_end(compaction->released);
	MemoryContextDelete(compaction->scratch);
	MemoryContextDelete(compaction->passed.context);
	MemoryContextDelete(compaction->absorbed);
	UnregisterSnapshot(compaction->snapshot);
	table_close(compaction->history, NoLock);
	CommandCounterIncrement();
	return *result;
}
