/*-------------------------------------------------------------------------
 * long_values.c
 *		Find the versions that are too long for an index of history.
 *
 * Such an index must hold each version that is in history, that may come back from a segment,
 * or that will come from the table.  The size of a btree's entry can be computed.  For any other
 * method we go by btree's limit, and only in segments: in history itself, the build will tell.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/segment/reader.h"
#include "core/store/long_values.h"
#include "core/table/history_index.h"

typedef struct Search
{
	const IndexStmt *index;
	bool all;
	TupleDesc entry;
	Snapshot snapshot;
	MemoryContext row_context;
	List *found;

	/* Of the relation that is being read.  The table has no column that says "live". */
	AttrNumber attnums[INDEX_MAX_KEYS];
	AttrNumber row_id;
	AttrNumber system_to;
} Search;

static const char *
column_name(const Search *search, int i)
{
	return list_nth_node(IndexElem, search->index->indexParams, i)->name;
}

/*
 * Build the descriptor of the index's entries.  Returns false if the types of
 * the columns rule out a long entry.
 */
static bool
describe_entry(Search *search, TupleDesc history)
{
	int count = list_length(search->index->indexParams);
	int64 longest = 0;

	search->entry = CreateTemplateTupleDesc(count);
	for (int i = 0; i < count; i++)
	{
		AttrNumber attnum = relata_column_in(history, column_name(search, i));
		Form_pg_attribute attr = TupleDescAttr(history, attnum - 1);
		int32 size =
			attr->attlen > 0 ? attr->attlen : type_maximum_size(attr->atttypid, attr->atttypmod);

		TupleDescCopyEntry(search->entry, (AttrNumber) (i + 1), history, attnum);
		longest += size < 0 ? PG_INT32_MAX : size;
	}
	return longest > (int64) RELATA_SURELY_INDEXED;
}

static AttrNumber
own_column_in(TupleDesc desc, RelataColumn column)
{
	AttrNumber spare = relata_column_in(desc, relata_columns[column].spare_name);

	return spare != InvalidAttrNumber ? spare : relata_column_in(desc, relata_columns[column].name);
}

/*
 * Find the index's columns, the row id and system_to in a relation.  Returns
 * all their numbers.
 */
static Bitmapset *
locate_columns(Search *search, TupleDesc desc)
{
	Bitmapset *needed;

	search->row_id = own_column_in(desc, RELATA_ROW_ID);
	search->system_to = own_column_in(desc, RELATA_SYSTEM_TO);
	needed = bms_add_member(bms_make_singleton(search->row_id), search->system_to);
	for (int i = 0; i < search->entry->natts; i++)
		needed = bms_add_member(needed, search->attnums[i] =
											relata_column_in(desc, column_name(search, i)));
	return needed;
}

static bool
goes_on(const Search *search)
{
	CHECK_FOR_INTERRUPTS();
	return search->all || search->found == NIL;
}

static void
try_version(Search *search, TupleTableSlot *slot)
{
	Datum values[INDEX_MAX_KEYS] = {0};
	bool nulls[INDEX_MAX_KEYS] = {0};
	MemoryContext caller;
	bool fits;
	bool isnull;

	/* Only an index of the believed versions has a predicate. */
	if (search->index->whereClause != NULL && search->system_to != InvalidAttrNumber &&
		DatumGetTimestampTz(slot_getattr(slot, search->system_to, &isnull)) != DT_NOEND)
		return;
	for (int i = 0; i < search->entry->natts; i++)
		if (search->attnums[i] != InvalidAttrNumber)
			values[i] = slot_getattr(slot, search->attnums[i], &nulls[i]);
	caller = MemoryContextSwitchTo(search->row_context);
	fits = relata_index_entry_fits(search->entry, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->row_context);
	if (!fits)
	{
		/* Only a timeline key has a use for the id, and a table with a companion has none. */
		int64 row_id = search->row_id != InvalidAttrNumber ?
						   DatumGetInt64(slot_getattr(slot, search->row_id, &isnull)) :
						   0;

		search->found = lappend(search->found, makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
														 Int64GetDatum(row_id), false,
														 FLOAT8PASSBYVAL));
	}
}

static void
search_heap(Search *search, Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	TableScanDesc scan = table_beginscan(rel, search->snapshot, 0, NULL);
	TupleTableSlot *slot = table_slot_create(rel, NULL);

	locate_columns(search, RelationGetDescr(rel));
	while (goes_on(search) && table_scan_getnextslot(scan, ForwardScanDirection, slot))
		try_version(search, slot);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	table_close(rel, NoLock);
}

static void
search_segments(Search *search, Oid history)
{
	SegmentSet *set = relata_segments_open(history, search->snapshot);
	SegmentReader *reader;
	TupleTableSlot *slot;

	if (set == NULL)
		return;
	reader = relata_segment_reader_begin(
		set, locate_columns(search, RelationGetDescr(set->history)), NULL);
	slot = MakeSingleTupleTableSlot(RelationGetDescr(set->history), &TTSOpsVirtual);
	relata_segment_reader_start(reader, NULL, 0);
	while (goes_on(search) && relata_segment_reader_next(reader, slot))
		try_version(search, slot);
	ExecDropSingleTupleTableSlot(slot);
	relata_segment_reader_end(reader);
	relata_segments_close(set);
}

/*
 * The row ids, as Consts, of the table's versions that this index on plain columns of its history
 * could not hold: of "all" such versions, or of the first.
 */
List *
relata_long_versions(const RelataTable *table, const IndexStmt *index, bool all)
{
	Search search = {.index = index, .all = all};
	Relation history = table_open(table->history, AccessShareLock);
	bool may_be_long = describe_entry(&search, RelationGetDescr(history));

	table_close(history, NoLock);
	if (!may_be_long || strcmp(index->accessMethod, "hash") == 0)
		return NIL;
	search.snapshot = RegisterSnapshot(GetLatestSnapshot());
	search.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata index entry", ALLOCSET_DEFAULT_SIZES);
	if (strcmp(index->accessMethod, "btree") == 0)
		foreach_oid(relid,
					lappend_oid(relata_table_leaves(table->relid, AccessShareLock), table->history))
			search_heap(&search, relid);
	search_segments(&search, table->history);
	MemoryContextDelete(search.row_context);
	UnregisterSnapshot(search.snapshot);
	return search.found;
}
