/*-------------------------------------------------------------------------
 * row_set.c
 *		Some rows of a table that may or may not be a relata table.
 *
 * A cascade passes through plain tables too.  Each row of one counts as a version that has always
 * been live.  Its id is made of the number of its partition and its TID, so it is good only while
 * writers are locked out.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/store/row_search.h"
#include "feature/removal/row_set.h"

#define OFFSET_BITS 15
#define TID_BITS (32 + OFFSET_BITS)

typedef struct Search
{
	RelataRowTest test;
	void *argument;
	MemoryContext scratch;
	RelataIdSet found;
} Search;

/* An empty set of a table's rows.  This locks the table for reading. */
RelataRowSet
relata_row_set_begin(Oid relid)
{
	RelataRowSet set = {.relid = relid};

	LockRelationOid(relid, AccessShareLock);
	if (relata_relation(relid) != NULL)
		set.table = relata_stored_table_named(relid, GetActiveSnapshot());
	else if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		set.leaves = relata_table_leaves(relid, AccessShareLock);
	else
		set.leaves = list_make1_oid(relid);
	return set;
}

static bool
test_version(RelataVersionScan *scan, void *argument)
{
	const Search *search = argument;

	return search->test(relata_version_scan_slot(scan), relata_version_scan_current(scan),
						search->argument);
}

static void
test_plain_row(Search *search, TupleTableSlot *row, int64 first_id)
{
	int64 id = first_id + ((int64) ItemPointerGetBlockNumber(&row->tts_tid) << OFFSET_BITS) +
			   ItemPointerGetOffsetNumber(&row->tts_tid);
	RelataVersion version = {.valid_from = DT_NOBEGIN,
							 .valid_to = DT_NOEND,
							 .system_from = DT_NOBEGIN,
							 .system_to = DT_NOEND,
							 .row_id = id};
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	bool passes;

	CHECK_FOR_INTERRUPTS();
	slot_getallattrs(row);
	passes = search->test(row, &version, search->argument);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	if (passes)
		relata_id_set_add(&search->found, id, id);
}

static void
search_leaf(Search *search, Oid relid, int64 first_id, const RelataIdSet *among)
{
	Relation rel = table_open(relid, NoLock);
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	TupleTableSlot *row = table_slot_create(rel, NULL);
	TableScanDesc scan = among == NULL ? table_beginscan(rel, snapshot, 0, NULL) : NULL;

	while (scan != NULL && table_scan_getnextslot(scan, ForwardScanDirection, row))
		test_plain_row(search, row, first_id);
	for (int i = 0; among != NULL && i < among->count; i++)
	{
		for (int64 id = among->ranges[i].first;
			 id <= among->ranges[i].last && id >> TID_BITS == first_id >> TID_BITS; id++)
		{
			ItemPointerData tid;

			ItemPointerSet(&tid, (BlockNumber) (id >> OFFSET_BITS), id % (1 << OFFSET_BITS));
			if (table_tuple_fetch_row_version(rel, &tid, snapshot, row))
				test_plain_row(search, row, first_id);
		}
	}
	if (scan != NULL)
		table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
}

/*
 * The rows of the set's table of which some version passes a test, as the active snapshot sees
 * them.  "among" is NULL for all.  The slot has the columns of whichever relation the version is
 * in, so the test must go by their names.
 */
RelataIdSet
relata_row_set_search(const RelataRowSet *set, const RelataIdSet *among, RelataRowTest test,
					  void *argument)
{
	Search search = {.test = test, .argument = argument};

	if (set->table != NULL)
		return relata_rows_passing(set->table, among, test_version, &search);
	if (list_length(set->leaves) > PG_UINT16_MAX)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot erase from plain table \"%s\", which has too many partitions",
						get_rel_name(set->relid)),
				 errhint("Delete its rows first.")));
	search.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata plain row", ALLOCSET_DEFAULT_SIZES);
	foreach_oid(leaf, set->leaves)
		search_leaf(&search, leaf, (int64) foreach_current_index(leaf) << TID_BITS,
					among);
	MemoryContextDelete(search.scratch);
	relata_id_set_normalize(&search.found);
	return search.found;
}
