/*-------------------------------------------------------------------------
 * shared_values.c
 *		Large values that several versions of a row have in common.
 *
 * A closed version that has the same large value as the one before it gets that one's TOAST
 * pointer, and not a copy.  To every reader it is an ordinary tuple, and whatever copies it makes
 * a value of its own.  VACUUM FULL keeps the value once, as it does after a plain UPDATE.
 *
 * Heap takes each tuple for the only owner of its values, and deletes them along with it.  So a
 * closed version must be deleted and updated only through this file, which hides the values from
 * heap, and afterwards deletes those that no version of the row has any more.
 *
 * A writer locks the version that it borrows from.  So whoever deletes that comes first, and then
 * the writer makes a copy, or comes after the writer's commit, and sees the new version.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/mode.h"
#include "core/base/scan.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "core/table/published.h"
#include "core/table/shared_values.h"
#include "core/table/stamp.h"

/*
 * Only a longer value is ever shared.  Stored tuples rely on the number.  It is the length before
 * compression, since VACUUM FULL may compress a value that is shared already.
 */
#define LARGEST_UNSHARED 2032

/* So many released values are looked for at once. */
#define MOST_RELEASED 8192

typedef struct Value
{
	int64 row_id;
	struct varatt_external pointer;
	bool in_use;
} Value;

struct RelataReleased
{
	Relation rel;
	AttrNumber row_id; /* InvalidAttrNumber if the relation shares nothing */
	Value *values;	   /* NULL until there is one */
	int count;
};

/* While heap removes a tuple: the TOAST relation, and the values in it that heap must not find. */
static Relation veiled = NULL;
static const Value *hidden;
static int nhidden;
static TableAmRoutine veil;

/* Is this a pointer to a value that may be shared?  If so, it is copied to *pointer. */
static bool
is_large(TupleDesc desc, int column, const Datum *values, const bool *nulls,
		 struct varatt_external *pointer)
{
	if (nulls[column] || TupleDescAttr(desc, column)->attlen != -1 ||
		!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(values[column])))
		return false;
	VARATT_EXTERNAL_GET_POINTER(*pointer, DatumGetPointer(values[column]));
	return pointer->va_rawsize > LARGEST_UNSHARED;
}

/* History's index on (row id, was live, system_to), or InvalidOid while it has none. */
static Oid
index_of_rows(Relation history)
{
	const AttrNumber *attnums = relata_relation(RelationGetRelid(history))->attnums;
	AttrNumber columns[] = {attnums[RELATA_ROW_ID],
							relata_column_in(RelationGetDescr(history), RELATA_WAS_LIVE_NAME),
							attnums[RELATA_SYSTEM_TO]};
	Oid found = InvalidOid;

	foreach_oid(oid, RelationGetIndexList(history))
	{
		Relation index = index_open(oid, AccessShareLock);

		if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
			index->rd_index->indnkeyatts == lengthof(columns) &&
			memcmp(index->rd_index->indkey.values, columns, sizeof(columns)) == 0 &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			found = oid;
		index_close(index, AccessShareLock);
	}
	return found;
}

/* A copy of the tuple of the version that this one replaced, or NULL if the heap lacks it. */
static HeapTuple
find_previous(Relation history, const RelataVersion *version)
{
	Oid index = index_of_rows(history);
	const AttrNumber *attnums = relata_relation(RelationGetRelid(history))->attnums;
	AttrNumber was_live = relata_column_in(RelationGetDescr(history), RELATA_WAS_LIVE_NAME);
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(index))
		return NULL;
	scan = systable_beginscan(history, index, true, SnapshotSelf,
							  KEYS(KEY_INT8(attnums[RELATA_ROW_ID], version->row_id),
								   KEY_EQUAL(was_live, F_BOOLEQ, BoolGetDatum(true)),
								   KEY_EQUAL(attnums[RELATA_SYSTEM_TO], F_TIMESTAMPTZ_EQ,
											 TimestampTzGetDatum(version->system_from))));
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	return tuple;
}

/* Keep a tuple from being deleted until the transaction ends, unless that would mean waiting. */
static bool
try_lock(Relation history, ItemPointerData tid)
{
	TupleTableSlot *slot = table_slot_create(history, NULL);
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(history, &tid, SnapshotSelf, slot,
										GetCurrentCommandId(true), LockTupleShare, LockWaitSkip, 0,
										&failure);

	ExecDropSingleTupleTableSlot(slot);
	return result == TM_Ok;
}

/* Compare two values in TOAST tables.  If they are stored alike, neither is decompressed. */
static bool
have_same_bytes(Datum a, Datum b)
{
	struct varlena *left;
	struct varlena *right;
	bool same;

	if (toast_raw_datum_size(a) != toast_raw_datum_size(b))
		return false;
	if (toast_datum_size(a) != toast_datum_size(b))
		return datum_image_eq(a, b, false, -1);
	left = detoast_external_attr((struct varlena *) DatumGetPointer(a));
	right = detoast_external_attr((struct varlena *) DatumGetPointer(b));
	same = datumIsEqual(PointerGetDatum(left), PointerGetDatum(right), false, -1);
	pfree(left);
	pfree(right);
	return same;
}

/*
 * In a virtual slot that is to replace a stored row, take each large value that is unchanged from
 * that row.  Heap then keeps it, though the slot's came from another relation.
 */
void
relata_shared_keep(TupleTableSlot *new, TupleTableSlot *old)
{
	TupleDesc desc = new->tts_tupleDescriptor;
	struct varatt_external pointer;

	slot_getallattrs(old);
	for (int i = 0; i < desc->natts; i++)
		if (is_large(desc, i, new->tts_values, new->tts_isnull, &pointer) &&
			is_large(desc, i, old->tts_values, old->tts_isnull, &pointer) &&
			!relata_may_be_decoded(NULL) && have_same_bytes(new->tts_values[i], old->tts_values[i]))
			new->tts_values[i] = old->tts_values[i];
}

/* Copy a value from wherever it is stored to history's TOAST table. */
static Datum
copy_value(Relation history, Datum value)
{
	struct varlena *stored = detoast_external_attr((struct varlena *) DatumGetPointer(value));
	Datum pointer = toast_save_datum(history, PointerGetDatum(stored), NULL, 0);

	pfree(stored);
	return pointer;
}

/*
 * Given the tuple of a closed version that is about to be inserted into history, return one that
 * shares large values with the version before; or NULL if there are none to share.
 *
 * The result is not marked as having values out of line, since heap would copy them.  Insert it,
 * and then call relata_shared_mark().  Leaks into the current memory context.
 */
HeapTuple
relata_shared_form(Relation history, HeapTuple tuple, const RelataVersion *version)
{
	TupleDesc desc = RelationGetDescr(history);
	Datum *values;
	bool *nulls;
	Datum *earlier;
	bool *earlier_nulls;
	Bitmapset *shared = NULL;
	HeapTuple previous;

	/* Heap toasts a longer tuple in any case.  Decoding needs each value among the changes. */
	if (!HeapTupleHasExternal(tuple) || tuple->t_len > TOAST_TUPLE_THRESHOLD ||
		(version->tag.flags & (RELATA_TAG_FIRST | RELATA_TAG_ENDED)) ||
		relata_may_be_decoded(NULL) || (previous = find_previous(history, version)) == NULL)
		return NULL;
	heap_deform_tuple(tuple, desc, values = palloc_array(Datum, desc->natts),
					  nulls = palloc_array(bool, desc->natts));
	heap_deform_tuple(previous, desc, earlier = palloc_array(Datum, desc->natts),
					  earlier_nulls = palloc_array(bool, desc->natts));
	for (int i = 0; i < desc->natts; i++)
	{
		struct varatt_external pointer;

		if (is_large(desc, i, values, nulls, &pointer) &&
			is_large(desc, i, earlier, earlier_nulls, &pointer) &&
			have_same_bytes(values[i], earlier[i]))
			shared = bms_add_member(shared, i);
	}
	if (shared == NULL || !try_lock(history, previous->t_self))
		return NULL;
	for (int i = 0; i < desc->natts; i++)
	{
		if (bms_is_member(i, shared))
			values[i] = earlier[i];
		else if (!nulls[i] && TupleDescAttr(desc, i)->attlen == -1 &&
				 VARATT_IS_EXTERNAL(DatumGetPointer(values[i])))
			values[i] = copy_value(history, values[i]);
	}
	tuple = heap_form_tuple(desc, values, nulls);
	tuple->t_data->t_infomask &= ~HEAP_HASEXTERNAL;
	return tuple;
}

/* Mark a tuple from relata_shared_form(), which has just been inserted, as what it is. */
void
relata_shared_mark(Relation history, ItemPointer tid)
{
	Buffer buffer = ReadBuffer(history, ItemPointerGetBlockNumber(tid));
	Page page = BufferGetPage(buffer);
	HeapTupleHeader header;
	uint16 infomask;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	header = (HeapTupleHeader) PageGetItem(page,
										   PageGetItemId(page, ItemPointerGetOffsetNumber(tid)));
	infomask = header->t_infomask | HEAP_HASEXTERNAL;
	relata_overwrite(history, buffer, &header->t_infomask, &infomask, sizeof(infomask));
	UnlockReleaseBuffer(buffer);
}

/* Heap looks with a TOAST snapshot for the chunks that it deletes, and with others for free ids. */
static bool
fetch_unless_hidden(IndexFetchTableData *scan, ItemPointer tid, Snapshot snapshot,
					TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	bool isnull;

	if (!GetHeapamTableAmRoutine()->index_fetch_tuple(scan, tid, snapshot, slot, call_again,
													  all_dead))
		return false;
	for (int i = 0; snapshot->snapshot_type == SNAPSHOT_TOAST && i < nhidden; i++)
		if (DatumGetObjectId(slot_getattr(slot, 1, &isnull)) == hidden[i].pointer.va_valueid)
			return *call_again = false;
	return true;
}

/* A value can still be read, as it is for the replica identity of a deleted tuple. */
static void
fetch_slice_unveiled(Relation toast, Oid value, int32 size, int32 offset, int32 length,
					 struct varlena *result)
{
	RELATA_WITH(nhidden, 0, heap_fetch_toast_slice(toast, value, size, offset, length, result));
}

/* Relcache callback: an entry that has been rebuilt has heap's routines again. */
static void
keep_veil(Oid relid)
{
	if (veiled != NULL)
		veiled->rd_tableam = &veil;
}

/* Called at library load. */
void
relata_shared_values_init(void)
{
	veil = *GetHeapamTableAmRoutine();
	veil.index_fetch_tuple = fetch_unless_hidden;
	veil.relation_fetch_toast_slice = fetch_slice_unveiled;
	relata_invalidation_listen(keep_veil);
}

/*
 * Prepare to delete or update tuples of a relation, which need not be history.  The caller keeps
 * it open, and the current memory context, until relata_released_end().
 */
RelataReleased *
relata_released_begin(Relation rel)
{
	const RelataTable *table = relata_relation(RelationGetRelid(rel));
	RelataReleased *released = palloc0_object(RelataReleased);

	released->rel = rel;
	if (table != NULL && table->is_history && !table->is_companion && !table->is_segments &&
		OidIsValid(rel->rd_rel->reltoastrelid))
		released->row_id = table->attnums[RELATA_ROW_ID];
	return released;
}

static int
compare_values(const void *left, const void *right)
{
	const Value *a = left;
	const Value *b = right;

	if (a->row_id != b->row_id)
		return a->row_id < b->row_id ? -1 : 1;
	return (a->pointer.va_valueid > b->pointer.va_valueid) -
		   (a->pointer.va_valueid < b->pointer.va_valueid);
}

/* Set in_use in those of one row's values, sorted and distinct, that a version of it still has. */
static void
find_users(const RelataReleased *released, Oid index, Value *values, int count)
{
	SysScanDesc scan = systable_beginscan(released->rel, index, OidIsValid(index), SnapshotSelf,
										  KEYS(KEY_INT8(released->row_id, values[0].row_id)));
	const TupleTableSlot *slot = scan->slot;

	for (int unused = count; unused > 0 && systable_getnext(scan) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(scan->slot);
		for (int i = 0; i < slot->tts_nvalid; i++)
		{
			Value wanted = {.row_id = values[0].row_id};
			Value *found;

			if (is_large(slot->tts_tupleDescriptor, i, slot->tts_values, slot->tts_isnull,
						 &wanted.pointer) &&
				(found = bsearch(&wanted, values, count, sizeof(Value), compare_values)) != NULL)
			{
				unused -= !found->in_use;
				found->in_use = true;
			}
		}
	}
	systable_endscan(scan);
}

static void
delete_value(Relation history, const Value *value)
{
	char *datum = palloc(TOAST_POINTER_SIZE);

	SET_VARTAG_EXTERNAL(datum, VARTAG_ONDISK);
	memcpy(VARDATA_EXTERNAL(datum), &value->pointer, sizeof(value->pointer));
	toast_delete_datum(history, PointerGetDatum(datum), false);
}

/* Delete the values that have been released, unless a version still has them. */
static void
sweep(RelataReleased *released)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata released values",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Oid index = index_of_rows(released->rel);
	Value *values = released->values;
	int count;

	qsort(values, released->count, sizeof(Value), compare_values);
	count = (int) qunique(values, released->count, sizeof(Value), compare_values);
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && values[end].row_id == values[first].row_id)
			end++;
		find_users(released, index, values + first, end - first);
		for (int i = first; i < end; i++)
			if (!values[i].in_use)
				delete_value(released->rel, &values[i]);
		MemoryContextReset(scratch);
	}
	released->count = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * List a tuple's large values behind those that are released, and return how many they are.  Those
 * that its replacement has too are left out.  "new" is NULL if there is none.
 */
static int
list_values(RelataReleased *released, ItemPointer tid, TupleTableSlot *new)
{
	TupleDesc desc = RelationGetDescr(released->rel);
	HeapTupleData tuple = {.t_self = *tid};
	Buffer buffer;
	int count = 0;

	if (released->row_id == InvalidAttrNumber)
		return 0;
	if (released->count + desc->natts > MOST_RELEASED)
		sweep(released);
	if (!heap_fetch(released->rel, SnapshotAny, &tuple, &buffer, false))
		elog(ERROR, "could not fetch a version of \"%s\"", RelationGetRelationName(released->rel));
	if (HeapTupleHasExternal(&tuple))
	{
		Datum values[MaxHeapAttributeNumber];
		bool nulls[MaxHeapAttributeNumber];

		if (released->values == NULL)
			released->values = MemoryContextAlloc(GetMemoryChunkContext(released),
												  sizeof(Value) * MOST_RELEASED);
		heap_deform_tuple(&tuple, desc, values, nulls);
		if (new != NULL)
			slot_getallattrs(new);
		for (int i = 0; i < desc->natts; i++)
		{
			Value value = {.row_id = DatumGetInt64(values[released->row_id - 1])};

			if (is_large(desc, i, values, nulls, &value.pointer) &&
				(new == NULL || new->tts_isnull[i] ||
				 !datumIsEqual(values[i], new->tts_values[i], false, -1)))
				released->values[released->count + count++] = value;
		}
	}
	ReleaseBuffer(buffer);
	return count;
}

/* A deletion, or an update if there is a slot. */
typedef struct Removal
{
	ItemPointerData tid;
	bool wait;
	TupleTableSlot *slot;
	TM_FailureData *failure;
	TU_UpdateIndexes *update_indexes;
} Removal;

static TM_Result
have_heap_remove(Relation rel, Removal *removal)
{
	CommandId command = GetCurrentCommandId(true);
	LockTupleMode lockmode;

	if (removal->slot == NULL)
		return heap_delete(rel, &removal->tid, command, InvalidSnapshot, removal->wait,
						   removal->failure, false);
	return GetHeapamTableAmRoutine()->tuple_update(rel, &removal->tid, removal->slot, command,
												   SnapshotSelf, InvalidSnapshot, removal->wait,
												   removal->failure, &lockmode,
												   removal->update_indexes);
}

static TM_Result
remove_tuple(RelataReleased *released, Removal *removal)
{
	int count = list_values(released, &removal->tid, removal->slot);
	volatile TM_Result result = TM_Invisible;
	Relation toast;

	if (count == 0)
		return have_heap_remove(released->rel, removal);
	toast = table_open(released->rel->rd_rel->reltoastrelid, RowExclusiveLock);
	Assert(veiled == NULL && toast->rd_tableam == GetHeapamTableAmRoutine());
	hidden = released->values + released->count;
	nhidden = count;
	veiled = toast;
	toast->rd_tableam = &veil;
	PG_TRY();
	{
		result = have_heap_remove(released->rel, removal);
	}
	PG_FINALLY();
	{
		veiled->rd_tableam = GetHeapamTableAmRoutine();
		veiled = NULL;
	}
	PG_END_TRY();
	table_close(toast, NoLock);
	if (result == TM_Ok)
		released->count += count;
	return result;
}

/* As heap_delete(), under the current command. */
TM_Result
relata_shared_delete(RelataReleased *released, ItemPointer tid, bool wait, TM_FailureData *failure)
{
	return remove_tuple(released, &(Removal){*tid, wait, NULL, failure, NULL});
}

/* As heap's tuple_update(), under the current command.  Index its tuple before the next removal. */
TM_Result
relata_shared_update(RelataReleased *released, ItemPointer tid, TupleTableSlot *slot,
					 TM_FailureData *failure, TU_UpdateIndexes *update_indexes)
{
	return remove_tuple(released, &(Removal){*tid, true, slot, failure, update_indexes});
}

/* Delete the values that no version has any more, and free "released". */
void
relata_released_end(RelataReleased *released)
{
	if (released->count > 0)
		sweep(released);
	if (released->values != NULL)
		pfree(released->values);
	pfree(released);
}
