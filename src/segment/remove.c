/*-------------------------------------------------------------------------
 * remove.c
 *		Take versions out of segments.
 *
 * A segment never changes.  To lose a version it is replaced by one made afresh, so that
 * no dictionary, zone map or bloom filter keeps a trace of the values.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "segment/reader.h"
#include "segment/relation.h"
#include "segment/remove.h"
#include "segment/writer.h"
#include "table/rewrite.h"

/* Remove the versions with these indexes from a segment.  Call it once for each segment. */
void
relata_segments_remove(SegmentSet *set, int position, const Bitmapset *indexes)
{
	const SegmentEntry *entry = &set->entries[position];

	if (bms_num_members(indexes) < entry->versions)
	{
		SegmentReader *reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
		TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
		SegmentWriter *writer = relata_segment_writer_begin(set, entry->era);

		relata_segment_reader_start_at(reader, position);
		for (int index = 0; relata_segment_reader_next(reader, slot); index++)
			if (!bms_is_member(index, indexes))
				relata_segment_writer_add(writer, slot);
		relata_segment_writer_end(writer);
		ExecDropSingleTupleTableSlot(slot);
		relata_segment_reader_end(reader);
	}
	relata_segments_delete(set, entry);
}

static void
copy_to_heap(SegmentSet *set, int options)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version", ALLOCSET_DEFAULT_SIZES);
	SegmentReader *reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	RelataRewriter *rewriter;

	LockRelation(set->history, RowExclusiveLock);
	rewriter = relata_rewriter_begin(set->history);
	relata_segment_reader_start(reader, NULL, 0);
	while (relata_segment_reader_next(reader, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		HeapTuple tuple = ExecCopySlotHeapTuple(slot);

		heap_insert(set->history, tuple, GetCurrentCommandId(true), options, NULL);
		slot->tts_tid = tuple->t_self;
		MemoryContextSwitchTo(caller);
		relata_rewriter_index(rewriter, slot);
		MemoryContextReset(scratch);
	}
	relata_rewriter_end(rewriter);
	ExecDropSingleTupleTableSlot(slot);
	relata_segment_reader_end(reader);
	MemoryContextDelete(scratch);
}

/*
 * Move all versions back into the history heap, and count them.  A mirror is sent them,
 * unless this is part of an ALTER, which it runs itself.
 */
int64
relata_segments_expand(Oid history, bool in_alter)
{
	int64 versions = 0;
	Snapshot snapshot;
	SegmentSet *set;

	relata_segments_lock(history);
	CommandCounterIncrement();

	/* With an older snapshot, this makes a change that it cannot see a conflict. */
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	set = relata_segments_open(history, snapshot);
	if (set != NULL)
	{
		versions = set->versions;
		relata_segments_begin_change(set);
		copy_to_heap(set, in_alter ? HEAP_INSERT_NO_LOGICAL : relata_segments_insert_options(set->rel));
		for (int i = 0; i < set->count; i++)
			relata_segments_delete(set, &set->entries[i]);
		relata_segments_close(set);
	}
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	return versions;
}
