/*-------------------------------------------------------------------------
 * live_rows.c
 *		Make whole versions from the rows of a companion.
 *
 * A companion has relata's columns and an index on row ids, so the store searches it as it would a
 * table.  The user's values are then fetched from whichever partition has the key.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/store/live_rows.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"
#include "core/table/history_shape.h"

typedef struct Leaf
{
	RelataCompanion *companion;
	TupleTableSlot *row;
	AttrMap *map; /* its column for each of a version's */
} Leaf;

struct RelataLiveRows
{
	Snapshot snapshot;
	MemoryContext scratch;
	TupleTableSlot *version;
	AttrMap *map; /* the companion's column for each of a version's */
	int last;	  /* the leaf that had the last row */
	int nleaves;
	Leaf leaves[FLEXIBLE_ARRAY_MEMBER];
};

/* The root's version descriptor, and then the dropped columns that the companion keeps. */
static TupleDesc
describe(const RelataCompanion *companion)
{
	TupleDesc own = relata_version_descriptor(companion->table, true);
	List *hidden = relata_hidden_columns(RelationGetDescr(companion->rel));
	TupleDesc desc = CreateTemplateTupleDesc(own->natts + list_length(hidden));
	AttrNumber count = 0;

	while (count++ < own->natts)
		TupleDescCopyEntry(desc, count, own, count);
	foreach_ptr(const FormData_pg_attribute, attr, hidden)
		TupleDescCopyEntry(desc, count++, RelationGetDescr(companion->rel), attr->attnum);
	return desc;
}

/* For a whole table that has a companion, and that the caller has locked. */
RelataLiveRows *
relata_live_rows_open(Oid relid, Snapshot snapshot)
{
	List *leaves = relata_table_leaves(relid, AccessShareLock);
	RelataLiveRows *rows =
		palloc0(offsetof(RelataLiveRows, leaves) + sizeof(Leaf) * list_length(leaves));
	Relation root = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(root, AccessShareLock);
	TupleDesc desc = describe(companion);

	rows->snapshot = snapshot;
	rows->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata live row", ALLOCSET_DEFAULT_SIZES);
	rows->version = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	rows->map = relata_columns_by_name(RelationGetDescr(companion->rel), desc);
	relata_companion_close(companion);
	table_close(root, NoLock);
	foreach_oid(leaf, leaves)
	{
		Relation rel = table_open(leaf, NoLock);

		rows->leaves[rows->nleaves++] =
			(Leaf){relata_companion_open(rel, AccessShareLock), table_slot_create(rel, NULL),
				   relata_columns_by_name(RelationGetDescr(rel), desc)};
	}
	return rows;
}

/* Return the descriptor of the whole versions that this makes. */
TupleDesc
relata_live_rows_descriptor(const RelataLiveRows *rows)
{
	return rows->version->tts_tupleDescriptor;
}

/* The leaf that has the tuple, which is then in its slot; or NULL. */
static Leaf *
find_row(RelataLiveRows *rows, TupleTableSlot *beside, Snapshot snapshot)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->scratch);
	Leaf *found = NULL;

	for (int tried = 0; found == NULL && tried < rows->nleaves; tried++)
	{
		Leaf *leaf = &rows->leaves[rows->last];

		if (relata_companion_find_row(leaf->companion, beside, snapshot, leaf->row))
			found = leaf;
		else
			rows->last = (rows->last + 1) % rows->nleaves;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rows->scratch);
	return found;
}

static void
copy_columns(TupleTableSlot *to, TupleTableSlot *from, const AttrMap *map)
{
	for (int i = 0; i < map->maplen; i++)
		if (map->attnums[i] != InvalidAttrNumber)
			to->tts_values[i] = slot_getattr(from, map->attnums[i], &to->tts_isnull[i]);
}

/*
 * The version for a row of the companion, in the root's version descriptor; NULL if the table has
 * lost the row.  It is good until the next call, or until that slot changes.
 */
TupleTableSlot *
relata_live_rows_widen(RelataLiveRows *rows, TupleTableSlot *beside)
{
	TupleTableSlot *version = ExecClearTuple(rows->version);

	memset(version->tts_isnull, true, rows->map->maplen);
	copy_columns(version, beside, rows->map);
	/* With no key, the companion has every value. */
	if (rows->nleaves == 0 || rows->leaves[0].companion->shape->hash == InvalidAttrNumber)
	{
		const Leaf *leaf = find_row(rows, beside, rows->snapshot);

		if (leaf == NULL)
			return NULL;
		copy_columns(version, leaf->row, leaf->map);
	}
	return ExecStoreVirtualTuple(version);
}

/*
 * Delete the table's tuple for a row of the companion, leaving no history.  The caller has kept
 * out writers, and goes on to delete that row.  False if the tuple could not be deleted.
 */
bool
relata_live_rows_remove(RelataLiveRows *rows, TupleTableSlot *beside)
{
	const Leaf *leaf = find_row(rows, beside, SnapshotSelf);
	TM_FailureData failure;

	if (leaf == NULL)
		return false;
	LockRelation(leaf->companion->table, RowExclusiveLock);
	return heap_delete(leaf->companion->table, &leaf->row->tts_tid, GetCurrentCommandId(true),
					   InvalidSnapshot, true, &failure, false) == TM_Ok;
}

/*
 * Close the partitions and their companions.  The partitions stay locked until
 * the transaction ends.
 */
void
relata_live_rows_close(RelataLiveRows *rows)
{
	for (int i = 0; i < rows->nleaves; i++)
	{
		Relation rel = rows->leaves[i].companion->table;

		ExecDropSingleTupleTableSlot(rows->leaves[i].row);
		relata_companion_close(rows->leaves[i].companion);
		table_close(rel, NoLock);
	}
	ExecDropSingleTupleTableSlot(rows->version);
	MemoryContextDelete(rows->scratch);
}
