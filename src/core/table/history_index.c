/*-------------------------------------------------------------------------
 * history_index.c
 *		Keep the indexes of history up to date with what is appended to it.
 *
 * The executor's way opens and describes every index for each statement, which
 * would be a third of a small commit's work.  Holding one index at a time also
 * leaves a transaction within the locks that need no shared table.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/brin.h"
#include "access/brin_revmap.h"
#include "access/brin_xlog.h"
#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/toast_internals.h"
#include "access/xloginsert.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/common/run_as.h"
#include "core/table/history_index.h"
#include "core/table/journal.h"

/* How many ranges the sessions of a busy pool fill at once, where pages are used again. */
#define RANGES_IN_USE 4

/* Could adding an entry call a user's function?  Even a range type has one, for GiST. */
bool
relata_index_may_run_code(Relation index)
{
	return (index->rd_rel->relam != BTREE_AM_OID && index->rd_rel->relam != BRIN_AM_OID) ||
		   !heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
		   !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
}

/*
 * Return an index's predicate.  Loading it into the relcache folds constants,
 * which can run the owner's functions, so that is done as the owner.
 */
static List *
predicate_of(Relation index)
{
	RelataSavedRole saved;
	List *predicate;

	if (index->rd_indpred != NIL ||
		heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return RelationGetIndexPredicate(index);
	saved = relata_run_as_owner(index);
	predicate = RelationGetIndexPredicate(index);
	relata_run_as_end(saved);
	return predicate;
}

/* Does the predicate of this index begin with "system_to = 'infinity'"? */
bool
relata_index_is_of_some_believed(Relation index)
{
	List *predicate = predicate_of(index);
	OpExpr *test = predicate != NIL ? linitial(predicate) : NULL;

	return test != NULL && IsA(test, OpExpr) && test->opfuncid == F_TIMESTAMPTZ_EQ &&
		   IsA(linitial(test->args), Var) && IsA(lsecond(test->args), Const) &&
		   DatumGetTimestampTz(lsecond_node(Const, test->args)->constvalue) == DT_NOEND &&
		   linitial_node(Var, test->args)->varattno ==
			   relata_relation(index->rd_index->indrelid)->attnums[RELATA_SYSTEM_TO];
}

/* Is "system_to = 'infinity'" the whole predicate of this index of history? */
bool
relata_index_is_of_believed(Relation index)
{
	return relata_index_is_of_some_believed(index) &&
		   list_length(RelationGetIndexPredicate(index)) == 1;
}

/* A value as index_form_tuple() would store it. */
static Datum
as_indexed(const FormData_pg_attribute *attr, Datum value)
{
	Datum compressed;

	if (VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		value = PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(value)));
	if (VARATT_IS_EXTENDED(DatumGetPointer(value)) ||
		VARSIZE(DatumGetPointer(value)) <= TOAST_INDEX_TARGET ||
		(attr->attstorage != TYPSTORAGE_EXTENDED && attr->attstorage != TYPSTORAGE_MAIN))
		return value;
	compressed = toast_compress_datum(value, attr->attcompression);
	return DatumGetPointer(compressed) != NULL ? compressed : value;
}

/*
 * Would the values fit in an entry of a btree with this descriptor?  Leaks
 * memory, so call it in a short-lived context.
 */
bool
relata_index_entry_fits(TupleDesc desc, const Datum *values, const bool *nulls)
{
	Datum stored[INDEX_MAX_KEYS];
	unsigned short header = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		stored[i] = nulls[i] || attr->attlen != -1 ? values[i] : as_indexed(attr, values[i]);
		header |= nulls[i] ? INDEX_NULL_MASK : 0;
	}
	return IndexInfoFindDataOffset(header) + heap_compute_data_size(desc, stored, (bool *) nulls) <=
		   RELATA_LONGEST_INDEX_ENTRY;
}

/* Work out how entries are added to an index of history.  The caller has locked history. */
RelataHistoryIndex
relata_history_index_describe(Oid index)
{
	Relation rel = index_open(index, RowExclusiveLock);
	RelataHistoryIndex described = {index, rel->rd_rel->relam == BRIN_AM_OID,
									relata_index_is_of_believed(rel),
									.stays_locked =
										relata_relation(rel->rd_index->indrelid)->is_companion};

	described.is_simple = (described.is_brin || rel->rd_rel->relam == BTREE_AM_OID) &&
						  heap_attisnull(rel->rd_indextuple, Anum_pg_index_indexprs, NULL) &&
						  (described.of_believed ||
						   heap_attisnull(rel->rd_indextuple, Anum_pg_index_indpred, NULL));
	for (int i = 0;
		 described.is_simple && !described.is_brin && i < RelationGetNumberOfAttributes(rel); i++)
		described.may_overflow |= TupleDescAttr(RelationGetDescr(rel), i)->attlen < 0;
	index_close(rel, RowExclusiveLock);
	return described;
}

/* Make an IndexInfo with only the fields that btree and BRIN insertion use. */
static IndexInfo *
simple_info(Relation index)
{
	IndexInfo *info = makeNode(IndexInfo);

	info->ii_NumIndexAttrs = index->rd_index->indnatts;
	memcpy(info->ii_IndexAttrNumbers, index->rd_index->indkey.values,
		   sizeof(AttrNumber) * info->ii_NumIndexAttrs);
	info->ii_Context = CurrentMemoryContext;
	return info;
}

/* Are two tuples on one page, with the same indexed values?  Then BRIN need see only one. */
static bool
summarizes_alike(const IndexInfo *info, const TupleTableSlot *a, const TupleTableSlot *b)
{
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		int column = info->ii_IndexAttrNumbers[i] - 1;

		if (a->tts_values[column] != b->tts_values[column] ||
			a->tts_isnull[column] != b->tts_isnull[column])
			return false;
	}
	return ItemPointerGetBlockNumber(&a->tts_tid) == ItemPointerGetBlockNumber(&b->tts_tid);
}

static void
insert_entries(Relation history, Relation index, const RelataHistoryIndex *described,
			   TupleTableSlot **slots, int count)
{
	IndexInfo *info = described->is_simple ? simple_info(index) : BuildIndexInfo(index);
	EState *estate = described->is_simple ? NULL : CreateExecutorState();
	ExprState *predicate = info->ii_Predicate != NIL ? ExecPrepareQual(info->ii_Predicate, estate) :
													   NULL;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int row = 0; row < count; row++)
	{
		if (estate != NULL)
		{
			ResetPerTupleExprContext(estate);
			GetPerTupleExprContext(estate)->ecxt_scantuple = slots[row];
			if (!ExecQual(predicate, GetPerTupleExprContext(estate)))
				continue;
		}
		else if (described->is_brin && row > 0 &&
				 summarizes_alike(info, slots[row - 1], slots[row]))
			continue;
		FormIndexDatum(info, slots[row], estate, values, nulls);
		index_insert(index, values, nulls, &slots[row]->tts_tid, history,
					 index->rd_index->indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
					 info);
	}
	index_insert_cleanup(index, info);
	if (estate != NULL)
		FreeExecutorState(estate);
}

/*
 * Add entries to one index for tuples that have just been inserted into
 * history.  The slots must be fully deformed.  If the index is of_believed, its
 * predicate may go untested, so pass only versions whose system_to is infinity.
 * Leaks memory, so call it in a short-lived context.
 */
void
relata_history_index_add(Relation history, const RelataHistoryIndex *described,
						 TupleTableSlot **slots, int count)
{
	Relation index = index_open(described->index, RowExclusiveLock);
	RelataSavedRole saved = {0};
	bool stays_locked;

	if (!described->is_simple)
		saved = relata_run_as_owner(history);
	if (index->rd_index->indisready)
		insert_entries(history, index, described, slots, count);
	if (!described->is_simple)
		relata_run_as_end(saved);

	/* Locks are cheaper to release all at once, and one table, with its companion, has few. */
	stays_locked = described->stays_locked || list_length(relata_journal_relations()) <= 2;
	index_close(index, stays_locked ? NoLock : RowExclusiveLock);
}

/*
 * Drop the summary of the range that has this page, if there is one.
 *
 * brinRevmapDesummarizeRange() locks the range map's page, and then the summary's.  An insertion
 * that moves a grown summary locks them the other way round, and a deadlock of buffer locks is
 * never detected.  So this makes the same change, with the locks in the insertion's order.
 */
static void
drop_summary(Relation index, BlockNumber page)
{
	xl_brin_desummarize record = {.heapBlk = page};
	BrinRevmap *revmap = brinRevmapInitialize(index, &record.pagesPerRange);
	Buffer summaries = InvalidBuffer;

	if (brinGetTupleForHeapBlock(revmap, page, &summaries, &record.regOffset, NULL,
								 BUFFER_LOCK_EXCLUSIVE) != NULL)
	{
		Buffer map = brinLockRevmapPageForUpdate(revmap, page);
		ItemPointerData nowhere;

		ItemPointerSetInvalid(&nowhere);
		START_CRIT_SECTION();
		brinSetHeapBlockItemptr(map, record.pagesPerRange, page, nowhere);
		PageIndexTupleDeleteNoCompact(BufferGetPage(summaries), record.regOffset);
		MarkBufferDirty(map);
		MarkBufferDirty(summaries);
		if (RelationNeedsWAL(index))
		{
			XLogRecPtr end;

			XLogBeginInsert();
			XLogRegisterData((char *) &record, SizeOfBrinDesummarize);
			XLogRegisterBuffer(0, map, 0);
			XLogRegisterBuffer(1, summaries, REGBUF_STANDARD);
			end = XLogInsert(RM_BRIN_ID, XLOG_BRIN_DESUMMARIZE);
			PageSetLSN(BufferGetPage(map), end);
			PageSetLSN(BufferGetPage(summaries), end);
		}
		END_CRIT_SECTION();
		LockBuffer(map, BUFFER_LOCK_UNLOCK);
		LockBuffer(summaries, BUFFER_LOCK_UNLOCK);
	}
	if (BufferIsValid(summaries))
		ReleaseBuffer(summaries);
	brinRevmapTerminate(revmap);
}

/*
 * Drop the summary of the BRIN range in which a writer has begun this page.
 *
 * VACUUM summarizes the ranges that compaction has emptied, and the last, which is still being
 * filled.  Every commit would then have to widen the summary.  If the lock is taken, whoever begins
 * the next page tries again.
 */
void
relata_history_index_reopen(Relation history, Oid index, BlockNumber page)
{
	Relation rel;

	if (!ConditionalLockRelation(history, ShareUpdateExclusiveLock))
		return;
	rel = index_open(index, RowExclusiveLock);
	if (rel->rd_index->indisvalid)
		drop_summary(rel, page);
	index_close(rel, RowExclusiveLock);
	UnlockRelation(history, ShareUpdateExclusiveLock);
}

/*
 * Summarize the BRIN ranges that a writer has completed by starting these new
 * pages.
 *
 * A BRIN index cannot skip a range of pages until that is summarized, which
 * would otherwise wait for VACUUM.  Whoever begins a range does the one before.
 * If VACUUM holds the lock, it is about to do the same.
 *
 * Where pages are used again, each session fills one of its own.  Those lie in several ranges, so
 * there the summaries keep further behind.
 */
void
relata_history_index_summarize(Relation history, Oid index, BlockNumber first_new_page,
							   BlockNumber last_new_page)
{
	Relation rel = index_open(index, RowExclusiveLock);
	BlockNumber pages = BrinGetPagesPerRange(rel);
	BlockNumber first = (first_new_page + pages - 1) / pages;
	BlockNumber last = last_new_page / pages;

	if (first <= last && ConditionalLockRelation(history, ShareUpdateExclusiveLock))
	{
		bool reused = last < (RelationGetNumberOfBlocks(history) - 1) / pages;
		int64 until = (int64) last - (reused ? RANGES_IN_USE : 1);
		MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata summary",
													  ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		RelataSavedRole saved = relata_run_as_owner(history);

		for (int64 range = Max((int64) first - RANGES_IN_USE, 0); range <= until; range++)
		{
			DirectFunctionCall2(brin_summarize_range, ObjectIdGetDatum(index),
								Int64GetDatum(range * pages));
			MemoryContextReset(scratch);
		}
		relata_run_as_end(saved);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
		UnlockRelation(history, ShareUpdateExclusiveLock);
	}
	index_close(rel, RowExclusiveLock);
}
