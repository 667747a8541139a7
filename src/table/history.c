/*-------------------------------------------------------------------------
 * history.c
 *		Append versions to a history relation.
 *
 * A version is stored under the id of the command that displaced it, however
 * much later that is done.  So each snapshot of the writing transaction, a
 * cursor's too, finds it either among the live rows or here, and never in both.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/brin.h"
#include "access/heapam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "clock/clock.h"
#include "compat.h"
#include "table/history.h"
#include "table/journal.h"
#include "table/rewrite.h"

#define BATCH_ROWS 256
#define BATCH_BYTES 65536

struct RelataHistoryWriter
{
	MemoryContext context;
	MemoryContext batch_context;
	Relation rel;
	RelataTable history;
	RelataRewriter *rewriter;
	AttrNumber *source; /* the live column for each of ours, or 0 */
	AttrNumber was_live;
	Datum *values;
	bool *nulls;
	BlockNumber first_new_page;
	BlockNumber last_new_page;

	CommandId command;
	int count;
	Size bytes;
	TupleTableSlot *slots[BATCH_ROWS];
	bool believed[BATCH_ROWS];
	bool provisional;
};

RelataHistoryWriter *
relata_history_begin(Relation live, const RelataTable *table)
{
	RelataHistoryWriter *writer = palloc0(sizeof(RelataHistoryWriter));
	TupleDesc live_desc = RelationGetDescr(live);
	TupleDesc desc;
	int found = 0;

	writer->context = CurrentMemoryContext;
	writer->batch_context = AllocSetContextCreate(CurrentMemoryContext, "relata history", ALLOCSET_DEFAULT_SIZES);
	writer->rel = table_open(table->history, RowExclusiveLock);
	writer->history = *relata_relation(table->history);
	writer->rewriter = relata_rewriter_begin(writer->rel);
	writer->first_new_page = InvalidBlockNumber;
	desc = RelationGetDescr(writer->rel);
	writer->was_live = relata_column_in(desc, RELATA_WAS_LIVE_NAME);
	writer->source = palloc0(sizeof(AttrNumber) * desc->natts);
	writer->values = palloc(sizeof(Datum) * desc->natts);
	writer->nulls = palloc(sizeof(bool) * desc->natts);
	for (int i = 0; i < live_desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(live_desc, i);

		if (attr->attisdropped)
			continue;

		/* The columns mostly come in the same order. */
		if (found >= desc->natts || strcmp(NameStr(TupleDescAttr(desc, found)->attname), NameStr(attr->attname)) != 0)
			found = relata_column_in(desc, NameStr(attr->attname)) - 1;
		if (found < 0 || writer->was_live == InvalidAttrNumber ||
			(TupleDescAttr(desc, found)->atttypid != attr->atttypid &&
			 TupleDescAttr(desc, found)->atttypid != getBaseType(attr->atttypid)))
			relata_history_mismatch(table->history, NameStr(attr->attname));
		writer->source[found++] = attr->attnum;
	}
	return writer;
}

/* Is this a partial index, on "system_to = 'infinity'"? */
bool
relata_index_is_of_believed(Relation index)
{
	List *predicate = RelationGetIndexPredicate(index);
	OpExpr *test = list_length(predicate) == 1 ? linitial(predicate) : NULL;

	return test != NULL && IsA(test, OpExpr) && test->opfuncid == F_TIMESTAMPTZ_EQ &&
		   IsA(linitial(test->args), Var) && IsA(lsecond(test->args), Const) &&
		   DatumGetTimestampTz(lsecond_node(Const, test->args)->constvalue) == DT_NOEND &&
		   linitial_node(Var, test->args)->varattno == relata_relation(index->rd_index->indrelid)->attnums[RELATA_SYSTEM_TO];
}

/* Preparing a predicate costs more than the rest of a small commit's work. */
static void
index_batch(RelataHistoryWriter *writer)
{
	ResultRelInfo *info = writer->rewriter->info;
	Bitmapset *of_believed = NULL;

	for (int i = 0; i < info->ri_NumIndices; i++)
		if (info->ri_IndexRelationInfo[i]->ii_Predicate != NIL && info->ri_IndexRelationDescs[i]->rd_index->indisready &&
			relata_index_is_of_believed(info->ri_IndexRelationDescs[i]))
			of_believed = bms_add_member(of_believed, i);
	for (int row = 0; row < writer->count; row++)
	{
		for (int i = -1; (i = bms_next_member(of_believed, i)) >= 0;)
			info->ri_IndexRelationInfo[i]->ii_ReadyForInserts = writer->believed[row];
		relata_rewriter_index(writer->rewriter, writer->slots[row], false);
	}
}

static void
write_batch(RelataHistoryWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->batch_context);

	heap_multi_insert(writer->rel, writer->slots, writer->count, writer->command, 0, NULL);
	index_batch(writer);
	for (int row = 0; row < writer->count; row++)
	{
		ItemPointer tid = &writer->slots[row]->tts_tid;

		if (ItemPointerGetOffsetNumber(tid) == FirstOffsetNumber)
		{
			writer->first_new_page = Min(writer->first_new_page, ItemPointerGetBlockNumber(tid));
			writer->last_new_page = Max(writer->last_new_page, ItemPointerGetBlockNumber(tid));
		}
		if (writer->provisional)
			relata_journal_add(writer->rel, &writer->history, JOURNAL_OPEN, tid, writer->command);
		ExecClearTuple(writer->slots[row]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->batch_context);
	writer->count = 0;
	writer->bytes = 0;
}

/*
 * Add a live table's row, with other times.  Either every version that a writer
 * adds has a provisional time, to be stamped at commit, or none has.
 */
void
relata_history_add(RelataHistoryWriter *writer, TupleTableSlot *row, const RelataVersion *version, CommandId command)
{
	TupleDesc desc = RelationGetDescr(writer->rel);
	MemoryContext caller;
	HeapTuple tuple;

	if (writer->count > 0 && (command != writer->command || writer->count == BATCH_ROWS || writer->bytes > BATCH_BYTES))
		write_batch(writer);
	caller = MemoryContextSwitchTo(writer->context);
	if (writer->slots[writer->count] == NULL)
		writer->slots[writer->count] = ExecInitExtraTupleSlot(writer->rewriter->estate, desc, &TTSOpsHeapTuple);

	MemoryContextSwitchTo(writer->batch_context);
	slot_getallattrs(row);
	for (int i = 0; i < desc->natts; i++)
	{
		AttrNumber source = writer->source[i];

		writer->nulls[i] = source == InvalidAttrNumber || row->tts_isnull[source - 1];
		writer->values[i] = writer->nulls[i] ? (Datum) 0 : row->tts_values[source - 1];
	}
	relata_version_to_values(version, writer->history.attnums, writer->values, writer->nulls);
	writer->values[writer->was_live - 1] = BoolGetDatum(!(version->tag.flags & RELATA_TAG_ENDED));
	writer->nulls[writer->was_live - 1] = false;
	tuple = heap_form_tuple(desc, writer->values, writer->nulls);
	ExecStoreHeapTuple(tuple, writer->slots[writer->count], false);
	MemoryContextSwitchTo(caller);

	writer->command = command;
	writer->provisional = version->system_from == RELATA_PROVISIONAL || version->system_to == RELATA_PROVISIONAL;
	writer->believed[writer->count++] = version->system_to == DT_NOEND;
	writer->bytes += tuple->t_len;
}

/*
 * A BRIN index cannot skip a range of pages until that is summarized, which
 * would otherwise wait for VACUUM.  Whoever begins a range does the one before.
 * If VACUUM holds the lock, it is about to do the same.
 */
static void
summarize_filled_ranges(RelataHistoryWriter *writer, Relation index)
{
	BlockNumber pages = BrinGetPagesPerRange(index);
	BlockNumber first = Max((writer->first_new_page + pages - 1) / pages, 1);
	Oid user;
	int context;

	if (first > writer->last_new_page / pages || !ConditionalLockRelation(writer->rel, ShareUpdateExclusiveLock))
		return;
	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(writer->rel->rd_rel->relowner, context | SECURITY_RESTRICTED_OPERATION);
	for (BlockNumber range = first; range <= writer->last_new_page / pages; range++)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->batch_context);

		DirectFunctionCall2(brin_summarize_range, ObjectIdGetDatum(RelationGetRelid(index)),
							Int64GetDatum((int64) (range - 1) * pages));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(writer->batch_context);
	}
	SetUserIdAndSecContext(user, context);
	UnlockRelation(writer->rel, ShareUpdateExclusiveLock);
}

void
relata_history_end(RelataHistoryWriter *writer)
{
	ResultRelInfo *info = writer->rewriter->info;

	if (writer->count > 0)
		write_batch(writer);
	for (int i = 0; i < info->ri_NumIndices && writer->first_new_page != InvalidBlockNumber; i++)
		if (info->ri_IndexRelationDescs[i]->rd_rel->relam == BRIN_AM_OID)
			summarize_filled_ranges(writer, info->ri_IndexRelationDescs[i]);
	relata_rewriter_end(writer->rewriter);
	table_close(writer->rel, NoLock);
	MemoryContextDelete(writer->batch_context);
}
