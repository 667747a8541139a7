/*-------------------------------------------------------------------------
 * remove.c
 *		Take versions, or values, out of segments.
 *
 * A segment never changes.  To lose either it is replaced by one made afresh, so that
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

#include "core/segment/reader.h"
#include "core/segment/relation.h"
#include "core/segment/remove.h"
#include "core/segment/writer.h"
#include "core/table/rewrite.h"

/*
 * Replace a segment by one with the versions that the editor keeps, as it leaves them.  "emptied"
 * has the columns of history in which it may put NULL.  Call this once for each segment.
 */
void
relata_segments_edit(SegmentSet *set, int position, const Bitmapset *emptied, SegmentEditor edit,
					 void *argument)
{
	const SegmentEntry *entry = &set->entries[position];
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	SegmentReader *reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	SegmentWriter *writer = NULL;

	relata_segment_reader_start_at(reader, position);
	for (int index = 0; relata_segment_reader_next(reader, slot); index++)
	{
		SegmentText *unread = unconstify(SegmentText *, relata_segment_reader_unread(reader));
		MemoryContext caller;

		if (writer == NULL)
		{
			writer = relata_segment_writer_begin(set, entry->era,
												 relata_segment_reader_segment(reader));
			for (int attnum = -1; (attnum = bms_next_member(emptied, attnum)) >= 0;)
				relata_segment_writer_include(writer, (AttrNumber) attnum);
		}
		caller = MemoryContextSwitchTo(scratch);
		if (edit(slot, unread, index, argument))
			relata_segment_writer_add(writer, slot, unread);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	if (writer != NULL)
		relata_segment_writer_end(writer);
	ExecDropSingleTupleTableSlot(slot);
	relata_segment_reader_end(reader);
	MemoryContextDelete(scratch);
	relata_segments_delete(set, entry);
}

static bool
is_not_listed(TupleTableSlot *slot, SegmentText *unread, int index, void *indexes)
{
	return !bms_is_member(index, indexes);
}

/* Remove the versions with these indexes from a segment.  Call it once for each segment. */
void
relata_segments_remove(SegmentSet *set, int position, const Bitmapset *indexes)
{
	if (bms_num_members(indexes) < set->entries[position].versions)
		relata_segments_edit(set, position, NULL, is_not_listed, unconstify(Bitmapset *, indexes));
	else
		relata_segments_delete(set, &set->entries[position]);
}

static void
insert_version(SegmentSet *set, RelataRewriter *rewriter, TupleTableSlot *slot, int options,
			   MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	HeapTuple tuple = ExecCopySlotHeapTuple(slot);

	heap_insert(set->history, tuple, GetCurrentCommandId(true), options, NULL);
	slot->tts_tid = tuple->t_self;
	MemoryContextSwitchTo(caller);
	relata_rewriter_index(rewriter, slot);
	MemoryContextReset(scratch);
}

/*
 * Move a set's versions back into history, and return how many.  A heap cannot
 * hold a value that does not read back, so such a version stays, or is an error
 * if "in_alter".
 */
static int64
move_to_heap(SegmentSet *set, bool in_alter)
{
	int options = in_alter ? HEAP_INSERT_NO_LOGICAL : relata_segments_insert_options(set->rel);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	SegmentReader *reader = relata_segment_reader_begin(set, bms_make_singleton(0), NULL);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	RelataRewriter *rewriter;
	int64 count = 0;

	LockRelation(set->history, RowExclusiveLock);
	rewriter = relata_rewriter_begin(set->history);
	for (int position = 0; position < set->count; position++)
	{
		Bitmapset *moved = NULL;

		relata_segment_reader_start_at(reader, position);
		for (int index = 0; relata_segment_reader_next(reader, slot); index++)
		{
			if (relata_segment_reader_unread(reader) == NULL)
			{
				insert_version(set, rewriter, slot, options, scratch);
				moved = bms_add_member(moved, index);
			}
			else if (in_alter)
				relata_segment_reader_require(reader, bms_make_singleton(0));
		}
		count += bms_num_members(moved);
		if (moved != NULL)
			relata_segments_remove(set, position, moved);
		bms_free(moved);
	}
	relata_rewriter_end(rewriter);
	ExecDropSingleTupleTableSlot(slot);
	relata_segment_reader_end(reader);
	MemoryContextDelete(scratch);
	return count;
}

/*
 * Move versions back into the history heap, and count them.  A mirror is sent them, unless
 * this is part of an ALTER, which it runs itself.  An ALTER fails if one cannot be moved.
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
		int64 all = set->versions;

		relata_segments_begin_change(set);
		versions = move_to_heap(set, in_alter);
		if (versions < all)
			ereport(NOTICE,
					(errmsg_plural("%lld version stays in its segment",
								   "%lld versions stay in their segments",
								   (unsigned long) (all - versions),
								   (long long) (all - versions)),
					 errdetail("Only a segment can keep text that a column's type or the "
							   "database's encoding does not accept.")));
		relata_segments_close(set);
	}
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	return versions;
}
