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

#include "access/heapam.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/table/column_map.h"
#include "core/table/history.h"
#include "core/table/history_shape.h"
#include "core/table/journal.h"
#include "core/table/shared_values.h"
#include "upcalls.h"

#define BATCH_ROWS 256
#define BATCH_BYTES 65536

struct RelataHistoryWriter
{
	MemoryContext context;
	MemoryContext batch_context;
	Relation rel;
	RelataTable history;
	const RelataHistoryShape *shape;
	Datum *values;
	bool *nulls;
	TupleTableSlot *beside; /* the companion's row, if it has values of dropped columns */
	AttrMap *dropped;		/* its column for each of history's */
	BlockNumber first_new_page;
	BlockNumber last_new_page;
	ItemPointerData last_written;

	CommandId command;
	bool provisional;
	Size bytes;
	int count;
	int nbelieved;
	int nslots;
	TupleTableSlot *slots[BATCH_ROWS];
	TupleTableSlot *believed[BATCH_ROWS];
	bool shares[BATCH_ROWS]; /* does the slot have a tuple from relata_shared_form()? */
};

/*
 * Begin to append versions of the rows of "live", a table or partition, to its
 * history.  Takes RowExclusiveLock on history until the transaction ends.
 * Versions are written in batches, the last by relata_history_end().
 */
RelataHistoryWriter *
relata_history_begin(Relation live, const RelataTable *table)
{
	RelataHistoryWriter *writer = palloc_object(RelataHistoryWriter);

	memset(writer, 0, offsetof(RelataHistoryWriter, slots));
	writer->context = CurrentMemoryContext;
	writer->batch_context = AllocSetContextCreate(CurrentMemoryContext, "relata history",
												  ALLOCSET_DEFAULT_SIZES);
	writer->rel = table_open(table->history, RowExclusiveLock);
	writer->history = *relata_relation(table->history);
	writer->shape = relata_history_shape(live, writer->rel);
	writer->first_new_page = InvalidBlockNumber;
	writer->values = palloc_array(Datum, RelationGetNumberOfAttributes(writer->rel));
	writer->nulls = palloc_array(bool, RelationGetNumberOfAttributes(writer->rel));
	return writer;
}

/*
 * For a table with a companion: have each closed version take its values in dropped columns from
 * this slot, which must hold its row of the companion whenever one is added.
 */
void
relata_history_keep_dropped(RelataHistoryWriter *writer, TupleTableSlot *beside)
{
	TupleDesc desc = RelationGetDescr(writer->rel);

	foreach_ptr(const FormData_pg_attribute, attr,
				relata_hidden_columns(beside->tts_tupleDescriptor))
	{
		AttrNumber attnum = relata_column_in(desc, NameStr(attr->attname));

		if (attnum == InvalidAttrNumber ||
			TupleDescAttr(desc, attnum - 1)->atttypid != attr->atttypid)
			relata_history_mismatch(RelationGetRelid(writer->rel), NameStr(attr->attname));
		if (writer->dropped == NULL)
			writer->dropped = make_attrmap(desc->natts);
		writer->dropped->attnums[attnum - 1] = attr->attnum;
	}
	writer->beside = beside;
}

/* A version has begun a page.  Call this before it is indexed. */
static void
note_new_page(RelataHistoryWriter *writer, BlockNumber page)
{
	if (writer->first_new_page == InvalidBlockNumber ||
		page / RELATA_HISTORY_PAGES_PER_RANGE !=
			writer->last_new_page / RELATA_HISTORY_PAGES_PER_RANGE)
		for (int i = 0; i < writer->shape->nindexes; i++)
			if (writer->shape->indexes[i].is_brin)
				relata_history_index_reopen(writer->rel, writer->shape->indexes[i].index, page);
	writer->first_new_page = Min(writer->first_new_page, page);
	writer->last_new_page = Max(writer->last_new_page, page);
}

/*
 * Insert and index the versions that are waiting.  Provisional ones are
 * journaled for stamping.
 */
static void
write_batch(RelataHistoryWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->batch_context);

	heap_multi_insert(writer->rel, writer->slots, writer->count, writer->command, 0, NULL);
	for (int row = 0; row < writer->count; row++)
	{
		ItemPointer tid = &writer->slots[row]->tts_tid;

		slot_getallattrs(writer->slots[row]);
		if (writer->shares[row])
			relata_shared_mark(writer->rel, tid);
		if (ItemPointerGetOffsetNumber(tid) == FirstOffsetNumber)
			note_new_page(writer, ItemPointerGetBlockNumber(tid));
	}
	for (int i = 0; i < writer->shape->nindexes; i++)
	{
		const RelataHistoryIndex *index = &writer->shape->indexes[i];

		if (!index->of_believed)
			relata_history_index_add(writer->rel, index, writer->slots, writer->count);
		else if (writer->nbelieved > 0)
			relata_history_index_add(writer->rel, index, writer->believed, writer->nbelieved);
	}
	for (int row = 0; row < writer->count; row++)
	{
		ItemPointer tid = &writer->slots[row]->tts_tid;

		if (writer->provisional)
			relata_journal_add(writer->rel, &writer->history, JOURNAL_OPEN, tid, writer->command);
		writer->last_written = *tid;
		ExecClearTuple(writer->slots[row]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->batch_context);
	writer->count = writer->nbelieved = 0;
	writer->bytes = 0;
}

static bool
is_provisional(const RelataVersion *version)
{
	return version->system_from == RELATA_PROVISIONAL || version->system_to == RELATA_PROVISIONAL;
}

/*
 * Append a version to history: the user's columns from "row", and relata's from
 * "version".  It is stored under "command", the command that displaced it.
 */
void
relata_history_add(RelataHistoryWriter *writer, TupleTableSlot *row, const RelataVersion *version,
				   CommandId command)
{
	TupleDesc desc = RelationGetDescr(writer->rel);
	MemoryContext caller;
	HeapTuple tuple;
	HeapTuple sharing;

	/* Live versions belong in the table. */
	Assert(version->system_to != DT_NOEND || (version->tag.flags & RELATA_TAG_ENDED));
	if (writer->count > 0 &&
		(command != writer->command || writer->provisional != is_provisional(version) ||
		 writer->count == BATCH_ROWS || writer->bytes > BATCH_BYTES))
		write_batch(writer);
	caller = MemoryContextSwitchTo(writer->context);
	if (writer->count == writer->nslots)
		writer->slots[writer->nslots++] = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);

	MemoryContextSwitchTo(writer->batch_context);
	slot_getallattrs(row);
	for (int i = 0; i < desc->natts; i++)
	{
		AttrNumber source = writer->shape->source[i];

		writer->nulls[i] = source == InvalidAttrNumber || row->tts_isnull[source - 1];
		writer->values[i] = writer->nulls[i] ? (Datum) 0 : row->tts_values[source - 1];
		if (writer->dropped != NULL && writer->dropped->attnums[i] != InvalidAttrNumber &&
			!(version->tag.flags & RELATA_TAG_ENDED))
			writer->values[i] =
				slot_getattr(writer->beside, writer->dropped->attnums[i], &writer->nulls[i]);
	}
	relata_version_to_values(version, writer->history.attnums, writer->values, writer->nulls);
	writer->values[writer->shape->was_live - 1] =
		BoolGetDatum(!(version->tag.flags & RELATA_TAG_ENDED));
	writer->nulls[writer->shape->was_live - 1] = false;
	tuple = heap_form_tuple(desc, writer->values, writer->nulls);
	sharing = relata_shared_form(writer->rel, tuple, version);
	writer->shares[writer->count] = sharing != NULL;
	ExecStoreHeapTuple(sharing != NULL ? sharing : tuple, writer->slots[writer->count], false);
	MemoryContextSwitchTo(caller);

	writer->command = command;
	writer->provisional = is_provisional(version);
	if (version->system_to == DT_NOEND)
		writer->believed[writer->nbelieved++] = writer->slots[writer->count];
	writer->count++;
	writer->bytes += tuple->t_len;
}

/* Write the versions that are waiting, and return the place of the one that was added last. */
ItemPointerData
relata_history_flush(RelataHistoryWriter *writer)
{
	if (writer->count > 0)
		write_batch(writer);
	return writer->last_written;
}

/* Write the last batch, summarize the BRIN ranges that have filled up, and close history. */
void
relata_history_end(RelataHistoryWriter *writer)
{
	if (writer->count > 0)
		write_batch(writer);
	for (int i = 0; i < writer->shape->nindexes && writer->first_new_page != InvalidBlockNumber;
		 i++)
		if (writer->shape->indexes[i].is_brin)
			relata_history_index_summarize(writer->rel, writer->shape->indexes[i].index,
										   writer->first_new_page, writer->last_new_page);
	for (int i = 0; i < writer->nslots; i++)
		ExecDropSingleTupleTableSlot(writer->slots[i]);
	table_close(writer->rel, NoLock);
	MemoryContextDelete(writer->batch_context);
}

static bool
has_long_values(TupleTableSlot *row)
{
	TupleDesc desc = row->tts_tupleDescriptor;
	HeapTuple tuple = TTS_IS_BUFFERTUPLE(row) ? ((HeapTupleTableSlot *) row)->tuple : NULL;
	Size size = 0;

	if (tuple != NULL && tuple->t_len <= RELATA_SURELY_INDEXED && !HeapTupleHasExternal(tuple))
		return false;
	slot_getallattrs(row);
	for (int i = 0; i < desc->natts; i++)
		if (!row->tts_isnull[i] && TupleDescAttr(desc, i)->attlen == -1)
			size += VARATT_IS_EXTERNAL(DatumGetPointer(row->tts_values[i])) ?
						RELATA_SURELY_INDEXED + 1 :
						VARSIZE_ANY(DatumGetPointer(row->tts_values[i]));
	return size > RELATA_SURELY_INDEXED;
}

static bool
has_room(Relation index, const RelataHistoryShape *shape, const TupleTableSlot *row)
{
	Datum values[INDEX_MAX_KEYS] = {0};
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < RelationGetNumberOfAttributes(index); i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];
		AttrNumber source = shape->source[attnum - 1];

		/* Of those with no source, the ones that relata indexes have a fixed length. */
		nulls[i] = source != InvalidAttrNumber ?
					   row->tts_isnull[source - 1] :
					   !TupleDescAttr(RelationGetDescr(index), i)->attbyval;
		if (source != InvalidAttrNumber)
			values[i] = row->tts_values[source - 1];
	}
	return relata_index_entry_fits(RelationGetDescr(index), values, nulls);
}

/* An index of history that is too short for a live row, or InvalidOid. */
static Oid
index_without_room(Relation live, const RelataTable *table, TupleTableSlot *row)
{
	Oid found = InvalidOid;
	Relation history;
	const RelataHistoryShape *shape;

	if (!has_long_values(row))
		return InvalidOid;
	history = table_open(table->history, RowExclusiveLock);
	shape = relata_history_shape(live, history);
	for (int i = 0; i < shape->nindexes && !OidIsValid(found); i++)
	{
		Relation index;

		if (!shape->indexes[i].may_overflow)
			continue;
		index = index_open(shape->indexes[i].index, RowExclusiveLock);
		found = has_room(index, shape, row) ? InvalidOid : RelationGetRelid(index);
		index_close(index, RowExclusiveLock);
	}
	table_close(history, NoLock);
	return found;
}

/*
 * Refuse a new live row that history could not take.  History adds a few bytes to each unique
 * key, so one that just fits the table's index may not fit history's.
 */
void
relata_history_require_room(Relation live, const RelataTable *table, TupleTableSlot *row)
{
	Oid index = index_without_room(live, table, row);

	if (OidIsValid(index))
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("row of table \"%s\" is too long for index \"%s\" of its history",
						RelationGetRelationName(live), get_rel_name(index)),
				 errdetail("An entry holds at most %d bytes, of which history takes up to 24.",
						   (int) RELATA_LONGEST_INDEX_ENTRY),
				 errhint("Index a hash of the value instead.")));
}

/*
 * Make sure that history's indexes can take a live row that is about to be
 * replaced.  Release 1.0 accepted rows that are too long for them.  For such a
 * row history gets other indexes, and stays locked until the transaction ends.
 */
void
relata_history_make_room(Relation live, const RelataTable *table, TupleTableSlot *row)
{
	if (OidIsValid(index_without_room(live, table, row)))
		relata_upcalls.refit_indexes(table->root);
}
