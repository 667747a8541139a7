/*-------------------------------------------------------------------------
 * stamp.c
 *		Replace the provisional time by the transaction's stamp.
 *
 * No one else can see the tuples yet, so the eight bytes are changed in place
 * where nothing else has a copy of them.  An index on the column has one, and so
 * has a subscriber, which generic WAL does not reach; those get a real update.
 * So does a table with a constraint on a system column, which is checked only now.
 *
 * Stamping a tuple twice, or one that this transaction has replaced, does nothing.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/table/deleters.h"
#include "core/table/published.h"
#include "core/table/rewrite.h"
#include "core/table/stamp.h"

/* A piece of a generic WAL record's delta, as generic_redo() reads it. */
typedef struct Fragment
{
	OffsetNumber offset;
	OffsetNumber length;
	char bytes[sizeof(TimestampTz)];
} Fragment;

struct RelataStamper
{
	Relation rel;
	RelataTable table;
	TimestampTz stamp;
	RelataChangeWriter *log;
	RelataChanges *changes;
	MemoryContext scratch;

	/* Rows whose ended version was closed, and those that may have got another in its place. */
	RelataIdSet corrected;
	RelataIdSet ended_again;
	RelataIdSet retracted; /* at the end: those that got none */
	RelataIdSet returned;  /* live rows that have come back */
	bool sweeping;

	/* For real updates; otherwise NULL. */
	RelataRewriter *rewriter;
	TupleTableSlot *slot;
	RelataDependents *constraints; /* on system columns, if there are any */

	/* For stamping in place: the tuples of one page. */
	BlockNumber block;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
};

/*
 * May the stamp be written straight into the page?  Not in history, nor if an
 * index or a subscriber has the column.
 */
static bool
can_stamp_in_place(Relation rel, const RelataTable *table)
{
	Bitmapset *indexed;

	if (relata_stamp_is_published(rel) || (table->is_history && !table->is_companion))
		return false;
	indexed = compat_indexed_columns(rel);
	return !bms_is_member(table->attnums[RELATA_SYSTEM_FROM] - FirstLowInvalidHeapAttributeNumber,
						  indexed) &&
		   !bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, indexed);
}

/*
 * Begin to stamp this transaction's tuples in one relation, and choose between
 * stamping in place and by update.  The rows are counted in "log".  Called at
 * pre-commit, with RowExclusiveLock on the relation.
 */
RelataStamper *
relata_stamper_begin(Relation rel, const RelataTable *table, TimestampTz stamp,
					 RelataChangeWriter *log)
{
	RelataStamper *stamper = palloc0_object(RelataStamper);

	Assert(CheckRelationLockedByMe(rel, RowExclusiveLock, true));
	Assert(relata_clock_has_stamp() && stamp < RELATA_PROVISIONAL);
	stamper->rel = rel;
	stamper->table = *table;
	stamper->stamp = stamp;
	stamper->log = log;
	stamper->changes = relata_changes_for(log, table->id);
	if (relata_dependents_of(rel) & RELATA_ON_SYSTEM)
		stamper->constraints = relata_dependents_begin(rel, RELATA_ON_SYSTEM);
	if (!can_stamp_in_place(rel, table) || stamper->constraints != NULL)
	{
		stamper->scratch = AllocSetContextCreate(CurrentMemoryContext, "relata stamp",
												 ALLOCSET_DEFAULT_SIZES);
		stamper->rewriter = relata_rewriter_begin(rel);
		relata_rewriter_changes_only(stamper->rewriter, table->attnums[RELATA_SYSTEM_FROM]);
		stamper->slot = table_slot_create(rel, &stamper->rewriter->estate->es_tupleTable);
	}
	return stamper;
}

static void
note_row(RelataStamper *stamper, RelataIdSet *rows, int64 row_id)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(stamper));

	relata_id_set_add(rows, row_id, row_id);
	MemoryContextSwitchTo(caller);
}

static void
count_corrections(RelataStamper *stamper)
{
	relata_id_set_normalize(&stamper->corrected);
	relata_id_set_normalize(&stamper->ended_again);
	stamper->retracted = relata_id_set_except(&stamper->corrected, &stamper->ended_again);
	stamper->changes->ended_updated +=
		relata_id_set_size(&stamper->corrected) - relata_id_set_size(&stamper->retracted);
}

/* Where valid time says when a row was there, a piece is only the stay of one that is back. */
static bool
is_earlier_stay(const RelataStamper *stamper, uint8 flags)
{
	const RelataTable *table = relata_table_of_history(&stamper->table);

	return (flags & RELATA_TAG_PIECE) && table != NULL && relata_table_start_column(table) == NULL;
}

static void
count_opened(RelataStamper *stamper, int64 row_id, uint8 flags, bool has_returned)
{
	if (has_returned && !(flags & RELATA_TAG_ENDED))
		note_row(stamper, &stamper->returned, row_id);
	if (!(flags & RELATA_TAG_ENDED))
		(*(flags & RELATA_TAG_FIRST ? &stamper->changes->inserted : &stamper->changes->updated))++;
	else if (flags & RELATA_TAG_FIRST)
		stamper->changes->ended_inserted += !is_earlier_stay(stamper, flags);
	else if (stamper->corrected.count > 0 || stamper->sweeping) /* the journal closes first */
		note_row(stamper, &stamper->ended_again, row_id);
	relata_changes_add_row(stamper->log, stamper->changes, row_id);
}

/* Where each of relata's columns, none of which is NULL, lies in a tuple. */
static void
locate_columns(HeapTupleHeader tuple, TupleDesc desc, const AttrNumber *attnums, char **places)
{
	char *data = (char *) tuple + tuple->t_hoff;
	bool has_nulls = (tuple->t_infomask & HEAP_HASNULL) != 0;
	int missing = RELATA_COLUMN_COUNT - RELATA_SYSTEM_FROM;
	uintptr_t offset = 0;

	for (int i = 0; missing > 0; i++)
	{
		Form_pg_attribute attr;

		if (i >= HeapTupleHeaderGetNatts(tuple))
			elog(ERROR, "a new version lacks a system column");
		if (has_nulls && att_isnull(i, tuple->t_bits))
			continue;
		attr = TupleDescAttr(desc, i);
		offset = att_align_pointer(offset, attr->attalign, attr->attlen, data + offset);
		for (int column = RELATA_SYSTEM_FROM; column < RELATA_COLUMN_COUNT; column++)
		{
			if (attnums[column] == i + 1)
			{
				places[column] = data + offset;
				missing--;
			}
		}
		offset = att_addlength_pointer(offset, attr->attlen, data + offset);
	}
}

/*
 * Change a locked page, with a generic WAL record.  GenericXLogFinish() would write
 * the same, but finds the fragments by comparing the whole page with a copy, which
 * takes a fifth of a small commit's time.  Only the last fragment may be short.
 *
 * wal_consistency_checking compares the page after a generic record without masking heap's hint
 * bits and command ids, which replay never restores.  A page that is logged whole is not compared.
 */
static void
apply_fragments(Relation rel, Buffer buffer, Fragment *fragments, int count)
{
	Page page = BufferGetPage(buffer);

	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
		memcpy((char *) page + fragments[i].offset, fragments[i].bytes, fragments[i].length);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		uint8 image = wal_consistency_checking[RM_GENERIC_ID] ? REGBUF_FORCE_IMAGE : 0;
		XLogRecPtr end;

		XLogBeginInsert();
		XLogRegisterBuffer(0, buffer, REGBUF_STANDARD | image);
		XLogRegisterBufData(0, (char *) fragments,
							(int) (sizeof(Fragment) * (count - 1) + offsetof(Fragment, bytes)) +
								fragments[count - 1].length);
		end = XLogInsert(RM_GENERIC_ID, 0);
		PageSetLSN(page, end);
	}
	END_CRIT_SECTION();
}

/* Change up to eight bytes at "place" in a page, which the caller has locked exclusively. */
void
relata_overwrite(Relation rel, Buffer buffer, const void *place, const void *bytes, Size length)
{
	Fragment fragment = {.offset = (OffsetNumber) ((const char *) place - BufferGetPage(buffer)),
						 .length = (OffsetNumber) length};

	Assert(length <= sizeof(fragment.bytes));
	memcpy(fragment.bytes, bytes, length);
	apply_fragments(rel, buffer, &fragment, 1);
}

/* Stamp the collected tuples of one page in place, under one buffer lock and WAL record. */
static void
stamp_page(RelataStamper *stamper)
{
	Buffer buffer = ReadBuffer(stamper->rel, stamper->block);
	Page page = BufferGetPage(buffer);
	struct
	{
		int64 row_id;
		uint8 flags;
		bool has_returned;
	} found[MaxHeapTuplesPerPage];
	Fragment fragments[MaxHeapTuplesPerPage];
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	for (int i = 0; i < stamper->count; i++)
	{
		ItemId item = PageGetItemId(page, stamper->offsets[i]);
		HeapTupleData tuple = {.t_len = ItemIdGetLength(item), .t_tableOid = stamper->table.relid};
		char *places[RELATA_COLUMN_COUNT] = {0};
		RelataVersion version;

		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		ItemPointerSet(&tuple.t_self, stamper->block, stamper->offsets[i]);
		if (!HeapTupleSatisfiesVisibility(&tuple, SnapshotSelf, buffer))
			continue;
		locate_columns(tuple.t_data, RelationGetDescr(stamper->rel), stamper->table.attnums,
					   places);
		if (*(TimestampTz *) places[RELATA_SYSTEM_FROM] != RELATA_PROVISIONAL)
			continue;
		fragments[count].offset = (OffsetNumber) (places[RELATA_SYSTEM_FROM] - (char *) page);
		fragments[count].length = sizeof(TimestampTz);
		memcpy(fragments[count].bytes, &stamper->stamp, sizeof(TimestampTz));
		version.tag = relata_tag_decode(PointerGetDatum(places[RELATA_TAG]));
		found[count].row_id = version.row_id = *(int64 *) places[RELATA_ROW_ID];
		found[count].flags = version.tag.flags;
		found[count++].has_returned = relata_version_has_returned(&version);
	}
	if (count > 0)
		apply_fragments(stamper->rel, buffer, fragments, count);
	UnlockReleaseBuffer(buffer);

	/* What became of a tuple that this transaction replaced again is not known. */
	stamper->changes->may_free_keys |= count < stamper->count;
	stamper->count = 0;
	for (int i = 0; i < count; i++)
		count_opened(stamper, found[i].row_id, found[i].flags, found[i].has_returned);
}

/* Stamp one tuple by a heap update: its system_from, or system_to if it is a closed version. */
static void
stamp_by_update(RelataStamper *stamper, ItemPointer tid)
{
	RelataVersion version;

	if (!table_tuple_fetch_row_version(stamper->rel, tid, SnapshotSelf, stamper->slot))
	{
		stamper->changes->may_free_keys = true;
		return;
	}
	version = relata_version_get(stamper->slot, stamper->table.attnums);
	if (version.system_from == RELATA_PROVISIONAL)
	{
		version.system_from = stamper->stamp;
		count_opened(stamper, version.row_id, version.tag.flags,
					 relata_version_has_returned(&version));
	}
	else if (version.system_to == RELATA_PROVISIONAL)
	{
		version.system_to = stamper->stamp;
		relata_deleter_apply(stamper->table.id, &version);
		stamper->changes->closed++;
		stamper->changes->may_free_keys = true;
		if (version.tag.flags & RELATA_TAG_ENDED)
			note_row(stamper, &stamper->corrected, version.row_id);
		relata_changes_add_row(stamper->log, stamper->changes, version.row_id);
	}
	else
		return;
	relata_rewriter_update(stamper->rewriter, stamper->slot, stamper->table.attnums, &version);
	if (stamper->constraints != NULL)
		relata_dependents_require(stamper->constraints, stamper->slot);
}

/*
 * Stamp the tuple at "tid", which this transaction wrote.  Stamping in place is
 * done a page at a time, so it may be put off until relata_stamper_end().
 */
void
relata_stamper_add(RelataStamper *stamper, ItemPointerData tid)
{
	if (stamper->rewriter != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(stamper->scratch);

		stamp_by_update(stamper, &tid);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(stamper->scratch);
		return;
	}
	if (stamper->count > 0 && (ItemPointerGetBlockNumber(&tid) != stamper->block ||
							   stamper->count == MaxHeapTuplesPerPage))
		stamp_page(stamper);
	stamper->block = ItemPointerGetBlockNumber(&tid);
	stamper->offsets[stamper->count++] = ItemPointerGetOffsetNumber(&tid);
}

/*
 * Scan the whole relation, and stamp every tuple that has the provisional time.
 * This is for when the journal's TIDs are of no use, as after a table rewrite.
 */
void
relata_stamper_sweep(RelataStamper *stamper)
{
	TableScanDesc scan = table_beginscan(stamper->rel, SnapshotSelf, 0, NULL);
	TupleTableSlot *slot = table_slot_create(stamper->rel, NULL);

	/* The scan would find the tuples that are waiting, and they would be counted twice. */
	if (stamper->count > 0)
		stamp_page(stamper);
	stamper->sweeping = stamper->changes->may_free_keys = true;
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		RelataVersion version = relata_version_get(slot, stamper->table.attnums);

		if (version.system_from == RELATA_PROVISIONAL || version.system_to == RELATA_PROVISIONAL)
			relata_stamper_add(stamper, slot->tts_tid);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
}

/* Stamp the tuples that are still waiting, and release the stamper's resources. */
void
relata_stamper_end(RelataStamper *stamper)
{
	if (stamper->count > 0)
		stamp_page(stamper);
	if (stamper->corrected.count > 0)
		count_corrections(stamper);
	if (stamper->returned.count > 0)
		relata_id_set_normalize(&stamper->returned);
	if (stamper->rewriter != NULL)
		relata_rewriter_end(stamper->rewriter);
	if (stamper->constraints != NULL)
		relata_dependents_end(stamper->constraints);
}

/*
 * Count the ended versions that one stamper has closed for rows that another has found live again.
 * Both have ended.
 */
void
relata_stamper_count_returns(RelataStamper *history, const RelataStamper *other)
{
	int64 count;

	if (other->returned.count == 0)
		return;
	count = relata_id_set_size(&history->retracted);
	history->retracted = relata_id_set_except(&history->retracted, &other->returned);
	history->changes->returned += count - relata_id_set_size(&history->retracted);
}
