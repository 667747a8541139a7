/*-------------------------------------------------------------------------
 * saved_versions.c
 *		Put aside relata's columns of the live rows, while DDL changes where they are kept.
 *
 * DDL can change or drop the very values by which a row is paired with its version.  What it keeps
 * is the order of the rows: a rewrite stores them as it reads them.  So versions are saved in the
 * order of the partitions and of their pages, and taken back in the same order.  Until then every
 * scan must start at the first page, and nothing may write to the table.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "core/base/progress.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/saved_versions.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"
#include "core/table/history_shape.h"
#include "core/table/journal.h"
#include "core/table/load.h"
#include "core/table/write.h"

struct RelataSavedVersions
{
	RelataTable table;
	Tuplestorestate *store;
	TupleTableSlot *slot; /* relata's six, and then the values of dropped columns */
	uint64 journal_length;
	int settings;

	MemoryContext context;
	Oid taken_for; /* the relation that last took a version */
	AttrMap *map;  /* the slot's column for each of that one's */
};

/* The columns to save.  Those that are being dropped come last, under their hidden names. */
static TupleDesc
describe(Relation root, List *dropped)
{
	RelataCompanion *companion = relata_companion_open(root, AccessShareLock);
	List *hidden = companion != NULL ? relata_hidden_columns(RelationGetDescr(companion->rel)) :
									   NIL;
	TupleDesc desc =
		CreateTemplateTupleDesc(RELATA_COLUMN_COUNT + list_length(hidden) + list_length(dropped));
	TupleDesc own = RelationGetDescr(root);
	AttrNumber count = RELATA_COLUMN_COUNT;

	relata_columns_describe(desc, 1, RelationGetRelid(root));
	foreach_ptr(const FormData_pg_attribute, attr, hidden)
		relata_history_describe_column(desc, ++count, attr);
	foreach_ptr(const RelataMappedColumn, column, dropped)
	{
		relata_history_describe_column(desc, ++count,
									   TupleDescAttr(own, relata_column_in(own, column->name) - 1));
		namestrcpy(&TupleDescAttr(desc, count - 1)->attname,
				   relata_hidden_column_name(column->slot));
	}
	relata_companion_close(companion);
	return desc;
}

static void
save_rows_of(RelataSavedVersions *saved, Relation rel, List *dropped)
{
	TupleDesc desc = saved->slot->tts_tupleDescriptor;
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);
	AttrMap *map =
		relata_columns_by_name(RelationGetDescr(companion != NULL ? companion->rel : rel), desc);
	AttrNumber *sources = palloc0_array(AttrNumber, desc->natts);
	Datum *values = palloc0_array(Datum, desc->natts);
	bool *nulls = palloc_array(bool, desc->natts);
	int first = desc->natts - list_length(dropped);

	foreach_ptr(const RelataMappedColumn, column, dropped)
		sources[first + foreach_current_index(column)] =
			relata_column_in(RelationGetDescr(rel), column->name);
	foreach_row(rows, rel, GetLatestSnapshot())
	{
		HeapTuple tuple;

		if (companion != NULL && !relata_companion_find(companion, rows.slot, rows.snapshot))
			relata_companion_refuse_missing(companion);
		relata_progress_count_row();
		memset(nulls, true, desc->natts);
		for (int i = 0; i < first; i++)
			values[i] = slot_getattr(companion != NULL ? companion->slot : rows.slot,
									 map->attnums[i], &nulls[i]);

		/* This transaction's own versions will be sealed without the dropped columns. */
		if (DatumGetTimestampTz(values[RELATA_SYSTEM_FROM]) != RELATA_PROVISIONAL)
			for (int i = first; i < desc->natts; i++)
				values[i] = slot_getattr(rows.slot, sources[i], &nulls[i]);
		tuple = heap_form_tuple(desc, values, nulls);
		tuplestore_puttuple(saved->store,
							HeapTupleHasExternal(tuple) ? toast_flatten_tuple(tuple, desc) : tuple);
	}
	relata_companion_close(companion);
}

/*
 * Save the versions of a whole table of either kind, with the values that they have in columns
 * that were dropped earlier, and in "dropped", a list of RelataMappedColumns that are about to be.
 * This locks the table and its partitions exclusively.
 */
RelataSavedVersions *
relata_saved_versions_begin(Oid relid, List *dropped)
{
	RelataSavedVersions *saved = palloc0_object(RelataSavedVersions);
	Relation root = table_open(relid, AccessExclusiveLock);
	List *leaves = relata_table_leaves(relid, AccessExclusiveLock);

	if (relata_table(relid)->loading && !relata_is_mirror(relata_table(relid)) && leaves != NIL)
	{
		Relation leaf = table_open(linitial_oid(leaves), NoLock);

		relata_load_finish(relata_write_target(leaf), leaf);
		table_close(leaf, NoLock);
	}
	CommandCounterIncrement();
	saved->table = *relata_table(relid);
	relata_progress_phase(relid, RELATA_PHASE_ALTER_READ);
	saved->context = CurrentMemoryContext;
	saved->store = tuplestore_begin_heap(false, false, maintenance_work_mem);
	saved->slot = MakeSingleTupleTableSlot(describe(root, dropped), &TTSOpsMinimalTuple);
	saved->journal_length = relata_journal_length();
	saved->settings = NewGUCNestLevel();
	relata_set_config("synchronize_seqscans", "off", GUC_ACTION_SAVE);
	table_close(root, NoLock);
	foreach_oid(leaf, leaves)
	{
		Relation rel = table_open(leaf, NoLock);

		save_rows_of(saved, rel, dropped);
		table_close(rel, NoLock);
	}
	return saved;
}

/* Return the columns that were saved. */
TupleDesc
relata_saved_versions_descriptor(const RelataSavedVersions *saved)
{
	return saved->slot->tts_tupleDescriptor;
}

static void
refuse_writes(const RelataSavedVersions *saved)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("could not keep the history of %s, which was written to while it was altered",
					relata_qualified_name(saved->table.relid)),
			 errhint("Do not write to a table from an event trigger of the command that alters "
					 "it.")));
}

/*
 * Put the next row's saved values in those columns of a slot that have their names.  The slot must
 * be deformed, and say which relation it is of.  The values are good until the next call.
 */
void
relata_saved_versions_take(RelataSavedVersions *saved, TupleTableSlot *into)
{
	MemoryContext caller = MemoryContextSwitchTo(saved->context);

	if (saved->map == NULL || saved->taken_for != into->tts_tableOid)
		saved->map =
			relata_columns_by_name(saved->slot->tts_tupleDescriptor, into->tts_tupleDescriptor);
	saved->taken_for = into->tts_tableOid;
	if (!tuplestore_gettupleslot(saved->store, true, false, saved->slot))
		refuse_writes(saved);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < saved->map->maplen; i++)
		if (saved->map->attnums[i] != InvalidAttrNumber)
			into->tts_values[i] =
				slot_getattr(saved->slot, saved->map->attnums[i], &into->tts_isnull[i]);
}

/* Check that each version has gone back to the row that it came from, and free them. */
void
relata_saved_versions_end(RelataSavedVersions *saved)
{
	const JournalEntry *entry;
	JournalReader reader;

	relata_journal_read(&reader, saved->journal_length);
	while ((entry = relata_journal_next(&reader)) != NULL)
		if (entry->relation->root == saved->table.relid)
			refuse_writes(saved);
	if (tuplestore_gettupleslot(saved->store, true, false, saved->slot))
		refuse_writes(saved);
	ExecDropSingleTupleTableSlot(saved->slot);
	tuplestore_end(saved->store);
	AtEOXact_GUC(true, saved->settings);
}
