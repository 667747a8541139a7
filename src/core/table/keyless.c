/*-------------------------------------------------------------------------
 * keyless.c
 *		Pair the rows of a table that has no key with those of its companion.
 *
 * Such a companion has a copy of each whole row.  Values may have no equality, or be too long for
 * an index, so a row is found by a hash, and compared by its stored bytes.
 *
 * Equal rows are told apart by the place that each had in the table when it was written.  That is
 * only a hint, which VACUUM FULL or a restore leaves stale.  Equal rows are then interchangeable,
 * but each must still get a different copy: a reader deals them out for the length of its
 * statement, and a writer locks any that is free.  But while a table is being adopted, equal rows
 * may lack a copy, and so go by their places alone.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/spill.h"
#include "core/base/support.h"
#include "core/table/column_map.h"
#include "core/table/keyless.h"

/* Writers of equal rows can make a search miss.  So many misses show that there is no row. */
#define MOST_MISSES 3

typedef struct Tuple
{
	Oid relid;
	uint32 block;
	uint32 offset;
} Tuple;

/*
 * Under a tuple of the table, the row of the companion that it was dealt.  Under the first of some
 * equal rows of the companion, those of them that are still to be dealt.
 */
typedef struct Hand
{
	Tuple key;
	ItemPointerData dealt;
	List *spare;
} Hand;

typedef struct Place
{
	int32 hash;
	ItemPointerData tid;
	bool gone;
} Place;

/* Where a table's tuples are, so that to find many that have moved takes only one scan. */
typedef struct Places
{
	const RelataCompanion *companion; /* NULL once that is closed */
	int64 count;
	BufFile *file; /* of Place, in order of hash */
} Places;

/* What one statement has dealt. */
typedef struct Deal
{
	MemoryContext statement;
	HTAB *hands;
	List *places;
	dlist_node link;
	MemoryContextCallback cleanup;
} Deal;

/* A writer's search for a copy of a tuple. */
typedef struct Taking
{
	RelataCompanion *companion;
	TupleTableSlot *row;
	int32 hash;
	CommandId command;
	Snapshot snapshot; /* if set, the copy must predate it */
	bool contended;	   /* has another writer been in the way? */
} Taking;

static dlist_head deals = DLIST_STATIC_INIT(deals);

/* The place of the last row that a writer took for want of its own. */
static ItemPointerData last_taken;

static uint32
add_to_hash(uint32 hash, TupleTableSlot *row, AttrNumber attnum)
{
	Form_pg_attribute attr = TupleDescAttr(row->tts_tupleDescriptor, attnum - 1);
	bool isnull;
	Datum value = slot_getattr(row, attnum, &isnull);

	return hash_combine(hash, isnull ? 0 : datum_image_hash(value, attr->attbyval, attr->attlen));
}

/* The hash for a row of the table.  If the companion has a key, it is the hash of that. */
int32
relata_keyless_hash(const RelataCompanion *companion, TupleTableSlot *row)
{
	uint32 hash = 0;

	for (int i = 0; i < RelationGetNumberOfAttributes(companion->rel); i++)
	{
		if (i + 1 == companion->shape->hash)
			break;
		if (companion->shape->source[i] != InvalidAttrNumber)
			hash = add_to_hash(hash, row, companion->shape->source[i]);
	}
	return (int32) hash;
}

/* The same, from the row of the companion. */
int32
relata_keyless_hash_of_copy(TupleTableSlot *beside)
{
	uint32 hash = 0;

	for (int i = 0; i < beside->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(beside->tts_tupleDescriptor, i);
		const char *name = NameStr(attr->attname);

		if (strcmp(name, RELATA_HASH_NAME) == 0)
			break;
		if (!attr->attisdropped &&
			relata_column_of(beside->tts_tupleDescriptor, name) == RELATA_COLUMN_COUNT &&
			relata_column_slot(NIL, name) == 0)
			hash = add_to_hash(hash, beside, attr->attnum);
	}
	return (int32) hash;
}

/*
 * Compute the hash again in a companion's row that comes from another database, if it has one.
 * The stored bytes of an enum, for one, differ there.
 */
void
relata_keyless_rehash(TupleTableSlot *beside)
{
	AttrNumber attnum = relata_column_in(beside->tts_tupleDescriptor, RELATA_HASH_NAME);
	Datum hash;
	bool isnull = false;
	int column = attnum;

	if (attnum == InvalidAttrNumber)
		return;
	hash = Int32GetDatum(relata_keyless_hash_of_copy(beside));
	ExecForceStoreHeapTuple(heap_modify_tuple_by_cols(ExecCopySlotHeapTuple(beside),
													  beside->tts_tupleDescriptor, 1, &column,
													  &hash, &isnull),
							beside, false);
	ExecMaterializeSlot(beside);
}

static bool
is_copy(const RelataCompanion *companion, TupleTableSlot *beside, TupleTableSlot *row)
{
	slot_getallattrs(beside);
	slot_getallattrs(row);
	for (int i = 0; i < beside->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(beside->tts_tupleDescriptor, i);
		int source = companion->shape->source[i] - 1;

		if (source < 0 || (beside->tts_isnull[i] && row->tts_isnull[source]))
			continue;
		if (beside->tts_isnull[i] || row->tts_isnull[source] ||
			!datum_image_eq(beside->tts_values[i], row->tts_values[source], attr->attbyval,
							attr->attlen))
			return false;
	}
	return true;
}

static ItemPointerData
place_of(const RelataCompanion *companion, TupleTableSlot *beside)
{
	bool isnull;
	Datum place = slot_getattr(beside, companion->shape->place, &isnull);

	return isnull ? (ItemPointerData){0} : *(ItemPointer) DatumGetPointer(place);
}

/* Scan the rows with a hash: all, or those at a place, or those from that "onward". */
static SysScanDesc
begin_scan(const RelataCompanion *companion, int32 hash, ItemPointer place, bool onward,
		   Snapshot snapshot)
{
	const RelataCompanionShape *shape = companion->shape;
	ScanKeyData keys[2];

	keys[0] = KEY_INT4(shape->hash, hash);
	ScanKeyInit(&keys[1], shape->place,
				onward ? BTGreaterEqualStrategyNumber : BTEqualStrategyNumber,
				onward ? F_TIDGE : F_TIDEQ, PointerGetDatum(place));
	return systable_beginscan(companion->rel, shape->companion_index,
							  OidIsValid(shape->companion_index), snapshot, place != NULL ? 2 : 1,
							  keys);
}

/* Move the scan to its next copy of the row. */
static bool
next_copy(const RelataCompanion *companion, SysScanDesc scan, TupleTableSlot *row)
{
	while (systable_getnext(scan) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_copy(companion, scan->slot, row))
			return true;
	}
	return false;
}

static bool
find_at_place(RelataCompanion *companion, TupleTableSlot *row, int32 hash, Snapshot snapshot)
{
	SysScanDesc scan = begin_scan(companion, hash, &row->tts_tid, false, snapshot);
	bool found = next_copy(companion, scan, row);

	if (found)
		ExecCopySlot(companion->slot, scan->slot);
	systable_endscan(scan);
	return found;
}

/* Is the table's tuple still where a row of the companion says?  If so, it is put in "row". */
static bool
fetch_from_place(const RelataCompanion *companion, TupleTableSlot *beside, Snapshot snapshot,
				 TupleTableSlot *row)
{
	ItemPointerData place = place_of(companion, beside);

	return ItemPointerIsValid(&place) &&
		   ItemPointerGetBlockNumber(&place) < RelationGetNumberOfBlocks(companion->table) &&
		   table_tuple_fetch_row_version(companion->table, &place, snapshot, row) &&
		   is_copy(companion, beside, row);
}

static void
forget_deal(void *arg)
{
	dlist_delete(&((Deal *) arg)->link);
}

static Deal *
deal_of(MemoryContext statement)
{
	dlist_iter iter;
	Deal *deal;

	dlist_foreach(iter, &deals)
		if (dlist_container(Deal, link, iter.cur)->statement == statement)
			return dlist_container(Deal, link, iter.cur);
	deal = MemoryContextAlloc(statement, sizeof(Deal));
	*deal = (Deal){
		statement,
		relata_hash_create("relata equal rows", sizeof(Tuple), sizeof(Hand), statement),
		.cleanup = {.func = forget_deal, .arg = deal}};
	dlist_push_head(&deals, &deal->link);
	MemoryContextRegisterResetCallback(statement, &deal->cleanup);
	return deal;
}

static Hand *
hand_of(const Deal *deal, Relation rel, ItemPointer tid, HASHACTION action)
{
	Tuple key = {RelationGetRelid(rel), ItemPointerGetBlockNumber(tid),
				 ItemPointerGetOffsetNumber(tid)};

	return hash_search(deal->hands, &key, action, NULL);
}

/* The TIDs of the row's copies that no tuple finds by its place, in the statement's memory. */
static List *
spare_copies(RelataCompanion *companion, TupleTableSlot *row, int32 hash, Snapshot snapshot)
{
	SysScanDesc scan = begin_scan(companion, hash, NULL, false, snapshot);
	TupleTableSlot *claimant = table_slot_create(companion->table, NULL);
	List *spare = NIL;

	while (next_copy(companion, scan, row))
	{
		MemoryContext caller;

		if (fetch_from_place(companion, scan->slot, snapshot, claimant) &&
			find_at_place(companion, claimant, hash, snapshot) &&
			ItemPointerEquals(&companion->slot->tts_tid, &scan->slot->tts_tid))
			continue;
		caller = MemoryContextSwitchTo(companion->statement);
		spare = lappend(spare, relata_copy(scan->slot->tts_tid));
		MemoryContextSwitchTo(caller);
	}
	ExecDropSingleTupleTableSlot(claimant);
	systable_endscan(scan);
	return spare;
}

/* Give a tuple one of several copies, the first of which is in companion->slot. */
static bool
deal_copy(RelataCompanion *companion, TupleTableSlot *row, int32 hash, Snapshot snapshot)
{
	Deal *deal = deal_of(companion->statement);
	ItemPointerData first = companion->slot->tts_tid;
	Hand *own = hand_of(deal, companion->table, &row->tts_tid, HASH_FIND);

	if (own == NULL)
	{
		Hand *group = hand_of(deal, companion->rel, &first, HASH_FIND);

		if (group == NULL)
		{
			List *spare = spare_copies(companion, row, hash, snapshot);

			group = hand_of(deal, companion->rel, &first, HASH_ENTER);
			group->spare = spare;
		}
		if (group->spare == NIL)
			return false;
		own = hand_of(deal, companion->table, &row->tts_tid, HASH_ENTER);
		own->dealt = *(ItemPointer) llast(group->spare);
		group->spare = list_delete_last(group->spare);
	}
	return table_tuple_fetch_row_version(companion->rel, &own->dealt, snapshot, companion->slot);
}

/* See relata_companion_find(). */
bool
relata_keyless_find(RelataCompanion *companion, TupleTableSlot *row, Snapshot snapshot)
{
	int32 hash = relata_keyless_hash(companion, row);
	SysScanDesc scan;
	bool found;
	bool several;

	if (find_at_place(companion, row, hash, snapshot))
		return true;
	if (companion->stored.adopting)
		return false;
	scan = begin_scan(companion, hash, NULL, false, snapshot);
	found = next_copy(companion, scan, row);
	if (found)
		ExecCopySlot(companion->slot, scan->slot);
	several = found && next_copy(companion, scan, row);
	systable_endscan(scan);
	return several ? deal_copy(companion, row, hash, snapshot) : found;
}

static Place
read_place(const Places *places, int64 index)
{
	Place place;

	relata_spill_read(places->file, index * sizeof(Place), &place, sizeof(Place));
	return place;
}

static void
write_place(Places *places, int64 index, Place place)
{
	relata_spill_write(&places->file, CurrentResourceOwner, index * sizeof(Place), &place,
					   sizeof(Place));
}

static void
list_places(Places *places, RelataCompanion *companion, Snapshot snapshot)
{
	TupleDesc desc = CreateTemplateTupleDesc(2);
	TupleTableSlot *slot;
	Tuplesortstate *sort;

	TupleDescInitEntry(desc, 1, NULL, INT4OID, -1, 0);
	TupleDescInitEntry(desc, 2, NULL, TIDOID, -1, 0);
	slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	sort = tuplesort_begin_heap(desc, 1, &(AttrNumber){1}, &(Oid){Int4LessOperator},
								&(Oid){InvalidOid}, &(bool){false}, work_mem, NULL, TUPLESORT_NONE);
	foreach_row(rows, companion->table, snapshot)
	{
		ExecClearTuple(slot);
		slot->tts_values[0] = Int32GetDatum(relata_keyless_hash(companion, rows.slot));
		slot->tts_values[1] = PointerGetDatum(&rows.slot->tts_tid);
		slot->tts_isnull[0] = slot->tts_isnull[1] = false;
		tuplesort_puttupleslot(sort, ExecStoreVirtualTuple(slot));
	}
	tuplesort_performsort(sort);
	while (tuplesort_gettupleslot(sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		write_place(places, places->count++,
					(Place){DatumGetInt32(slot->tts_values[0]),
							*(ItemPointer) DatumGetPointer(slot->tts_values[1]), false});
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplesort_end(sort);
}

static Places *
known_places(const RelataCompanion *companion)
{
	dlist_iter iter;

	dlist_foreach(iter, &deals)
		foreach_ptr(Places, places, dlist_container(Deal, link, iter.cur)->places)
			if (places->companion == companion &&
				dlist_container(Deal, link, iter.cur)->statement == companion->statement)
				return places;
	return NULL;
}

/* The table's tuples by their hashes, as they were at the first call. */
static Places *
places_of(RelataCompanion *companion, Snapshot snapshot)
{
	Places *places = known_places(companion);

	if (places == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(companion->statement);
		Deal *deal = deal_of(companion->statement);

		places = palloc0_object(Places);
		list_places(places, companion, snapshot);
		places->companion = companion;
		deal->places = lappend(deal->places, places);
		MemoryContextSwitchTo(caller);
	}
	return places;
}

/* Whoever may have called relata_keyless_find_row() calls this before closing the companion. */
void
relata_keyless_forget_places(const RelataCompanion *companion)
{
	Places *places = known_places(companion);

	if (places == NULL)
		return;
	relata_spill_close(&places->file);
	places->companion = NULL;
}

/*
 * See relata_companion_find_row().  If the tuple has moved, any that is equal will do.  The caller
 * has kept out writers, and may delete the tuples that it finds.
 */
bool
relata_keyless_find_row(RelataCompanion *companion, TupleTableSlot *beside, Snapshot snapshot,
						TupleTableSlot *row)
{
	int32 hash = relata_keyless_hash_of_copy(beside);
	Places *places;
	int64 first = 0;

	if (fetch_from_place(companion, beside, snapshot, row))
		return true;
	places = places_of(companion, snapshot);

	/* Among those with one hash, the ones that are known to be gone come first. */
	for (int64 end = places->count; first < end;)
	{
		int64 middle = first + (end - first) / 2;
		Place place = read_place(places, middle);

		if (place.hash < hash || (place.hash == hash && place.gone))
			first = middle + 1;
		else
			end = middle;
	}
	for (int64 i = first; i < places->count; i++)
	{
		Place place = read_place(places, i);

		CHECK_FOR_INTERRUPTS();
		if (place.hash != hash)
			break;
		if (!table_tuple_fetch_row_version(companion->table, &place.tid, snapshot, row))
		{
			place.gone = true;
			write_place(places, i, read_place(places, first));
			write_place(places, first++, place);
		}
		else if (is_copy(companion, beside, row))
			return true;
	}
	return false;
}

/* Had a tuple been stored when a snapshot was taken, or has this transaction stored it? */
static bool
predates(TupleTableSlot *slot, Snapshot snapshot)
{
	TransactionId writer =
		HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(slot, false, NULL)->t_data);

	return TransactionIdIsCurrentTransactionId(writer) || !XidInMVCCSnapshot(writer, snapshot);
}

/* Lock a row of the companion if it is free.  One that this command wrote is not. */
static bool
try_lock(Taking *taking, ItemPointerData tid)
{
	RelataCompanion *companion = taking->companion;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(companion->rel, &tid, SnapshotSelf, companion->slot,
										taking->command, LockTupleExclusive, LockWaitSkip, 0,
										&failure);

	taking->contended |= result == TM_WouldBlock || result == TM_Updated || result == TM_Deleted;
	return result == TM_Ok;
}

/* Lock the first free copy of the row that is at a place, or from that "onward". */
static bool
take_at(Taking *taking, ItemPointer place, bool onward)
{
	SysScanDesc scan = begin_scan(taking->companion, taking->hash, place, onward, SnapshotSelf);
	bool found = false;

	while (!found && next_copy(taking->companion, scan, taking->row))
		found = (taking->snapshot == NULL || predates(scan->slot, taking->snapshot)) &&
				try_lock(taking, scan->slot->tts_tid);
	systable_endscan(scan);
	return found;
}

/* A statement that has read a tuple's row id, and then writes it, must get that row. */
static bool
take_dealt(Taking *taking)
{
	dlist_iter iter;

	dlist_foreach(iter, &deals)
	{
		const Hand *hand = hand_of(dlist_container(Deal, link, iter.cur), taking->companion->table,
								   &taking->row->tts_tid, HASH_FIND);

		if (hand != NULL && try_lock(taking, hand->dealt))
			return true;
	}
	return false;
}

/* Going on from the last one spares a pass over all that this transaction has taken. */
static bool
take_any(Taking *taking)
{
	taking->contended = false;
	if (take_at(taking, &taking->row->tts_tid, false))
		return true;
	if (!take_at(taking, &last_taken, true) && !take_at(taking, &(ItemPointerData){0}, true))
		return false;
	last_taken = place_of(taking->companion, taking->companion->slot);
	return true;
}

/*
 * Does the snapshot see a copy that another transaction has taken?  A scan with the snapshot
 * itself would count as a read under SERIALIZABLE.
 */
static bool
sees_lost_copy(const Taking *taking)
{
	SysScanDesc scan = begin_scan(taking->companion, taking->hash, NULL, false, SnapshotAny);
	bool found = false;
	HeapTuple copy;

	while (!found && (copy = systable_getnext(scan)) != NULL)
		found = table_tuple_satisfies_snapshot(taking->companion->rel, scan->slot,
											   taking->snapshot) &&
				!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(copy->t_data)) &&
				!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(copy->t_data)) &&
				is_copy(taking->companion, scan->slot, taking->row);
	systable_endscan(scan);
	return found;
}

/*
 * See relata_companion_take().  Every writer holds a tuple for each copy that it has taken, so
 * one is always free, though which one may change while we look.
 *
 * A transaction that keeps its snapshot must take a copy that it sees.  Otherwise it would go on
 * seeing one with no tuple, and miss that row in the past.  It sees none of a row adopted since.
 */
bool
relata_keyless_take(RelataCompanion *companion, TupleTableSlot *row, CommandId command)
{
	Taking taking = {companion, row, relata_keyless_hash(companion, row), .command = command};

	if (take_dealt(&taking))
		return true;
	if (companion->stored.adopting)
		return take_at(&taking, &row->tts_tid, false);
	if (IsolationUsesXactSnapshot() && predates(row, GetTransactionSnapshot()))
	{
		taking.snapshot = GetTransactionSnapshot();
		if (take_any(&taking))
			return true;
		if (sees_lost_copy(&taking))
			ereport(ERROR,
					(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					 errmsg("could not serialize access due to concurrent update"),
					 errdetail("Table \"%s\" has no key, and an equal row was changed.",
							   RelationGetRelationName(companion->table)),
					 errhint("The transaction might succeed if retried.")));
		taking.snapshot = NULL;
	}
	for (int misses = 0; misses < MOST_MISSES; misses += !taking.contended)
	{
		if (take_any(&taking))
			return true;
		if (taking.contended)
			pg_usleep(1000);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}
