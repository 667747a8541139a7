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
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/store/live_rows.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"
#include "core/table/history_shape.h"
#include "core/table/keyless.h"
#include "core/table/load_companion.h"

typedef struct Leaf
{
	RelataCompanion *companion;
	TupleTableSlot *row;
	AttrMap *map; /* its column for each of a version's */
} Leaf;

struct RelataLiveRows
{
	Oid root;
	Snapshot snapshot;
	MemoryContext scratch;
	TupleTableSlot *version;
	AttrMap *map; /* the companion's column for each of a version's */
	int last;	  /* the leaf that had the last row */
	int nleaves;
	Leaf leaves[FLEXIBLE_ARRAY_MEMBER]; /* in order of OID */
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

	list_sort(leaves, list_oid_cmp);
	rows->root = relid;
	relata_load_require_pairs(relata_table(relid));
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

/* The number of the partition that takes a row with these values of the partition key, or -1. */
static int
partition_for(PartitionKey key, PartitionBoundInfo bounds, Datum *values, bool *nulls)
{
	bool equal = false;
	int found = -1;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		return bounds->indexes[compute_partition_hash_value(key->partnatts, key->partsupfunc,
															key->partcollation, values, nulls) %
							   bounds->nindexes];
	if (memchr(nulls, true, key->partnatts) != NULL)
		found = bounds->null_index;
	else if (key->strategy == PARTITION_STRATEGY_RANGE)
		found = bounds->indexes[partition_range_datum_bsearch(key->partsupfunc, key->partcollation,
															  bounds, key->partnatts, values,
															  &equal) +
								1];
	else
	{
		found = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, values[0],
									   &equal);
		found = found >= 0 && equal ? bounds->indexes[found] : -1;
	}
	return found >= 0 ? found : bounds->default_index;
}

/*
 * The partition of a table that a row of the companion belongs in.  InvalidOid if there is none,
 * or if the partition key has an expression, which only that of a table with no key can.
 */
static Oid
partition_of(Relation parent, TupleTableSlot *beside)
{
	PartitionKey key = RelationGetPartitionKey(parent);
	PartitionDesc partitions = RelationGetPartitionDesc(parent, true);
	Datum values[PARTITION_MAX_KEYS] = {0};
	bool nulls[PARTITION_MAX_KEYS] = {0};
	int found;

	if (key->partexprs != NIL || partitions->nparts == 0)
		return InvalidOid;
	for (int i = 0; i < key->partnatts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(parent), key->partattrs[i] - 1);
		AttrNumber attnum = relata_column_in(beside->tts_tupleDescriptor, NameStr(attr->attname));

		if (attnum == InvalidAttrNumber)
			return InvalidOid;
		values[i] = slot_getattr(beside, attnum, &nulls[i]);
	}
	found = partition_for(key, partitions->boundinfo, values, nulls);
	return found >= 0 ? partitions->oids[found] : InvalidOid;
}

static int
compare_leaves(const void *relid, const void *leaf)
{
	return oid_cmp(relid, &RelationGetRelid(((const Leaf *) leaf)->companion->table));
}

/* Start the next search at the leaf where the partitions' bounds put a row, if they tell. */
static void
route(RelataLiveRows *rows, TupleTableSlot *beside)
{
	Oid relid = rows->root;

	while (OidIsValid(relid))
	{
		const Leaf *leaf =
			bsearch(&relid, rows->leaves, rows->nleaves, sizeof(Leaf), compare_leaves);
		Relation parent;

		if (leaf != NULL)
			rows->last = (int) (leaf - rows->leaves);
		if (leaf != NULL || get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
			return;
		parent = table_open(relid, AccessShareLock);
		relid = partition_of(parent, beside);
		table_close(parent, NoLock);
	}
}

/* The leaf that has the tuple, which is then in its slot; or NULL. */
static Leaf *
find_row(RelataLiveRows *rows, TupleTableSlot *beside, Snapshot snapshot)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->scratch);
	Leaf *found = NULL;

	if (rows->nleaves > 1)
		route(rows, beside);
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
		version->tts_tableOid = RelationGetRelid(leaf->companion->table);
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
		relata_keyless_forget_places(rows->leaves[i].companion);
		relata_companion_close(rows->leaves[i].companion);
		table_close(rel, NoLock);
	}
	ExecDropSingleTupleTableSlot(rows->version);
	MemoryContextDelete(rows->scratch);
}
