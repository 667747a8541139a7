/*-------------------------------------------------------------------------
 * companion.c
 *		The relation that holds relata's columns for a table which has none of them.
 *
 * Each live row of such a table has one row in its companion, which has all six columns and the
 * row's key.  They are paired by value, so a rewrite of either does no harm.  A partitioned table
 * has one companion.  For a table with no key, see keyless.c.
 *
 * A live version keeps its values in the columns that have been dropped since it was written, since
 * it was sealed with them.  The companion has those under their hidden names, as history does.
 *
 * The companion changes straight after the table, under the same command id.  So any snapshot that
 * sees a tuple sees its row of the companion, and a rollback takes both.  A writer comes here only
 * once it holds the table's row, and so never waits.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/provenance/object_names.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"
#include "core/table/journal.h"
#include "core/table/keyless.h"
#include "core/table/published.h"
#include "core/table/shared_values.h"
#include "core/table/write.h"

/* The bytes that relata's columns add to a row in history, with their padding. */
#define ROOM_FOR_VERSION 128

/* A row with fewer columns fits a page with room to spare, even if all are of type name. */
#define SURELY_NARROW 100

/* A page with so many free bytes has room for another row of a companion with a key. */
#define ROOM_FOR_ROW 160

/*
 * Open the companion of a table or partition that the caller has open, for reading or writing.
 * NULL if the table has the columns.  Calls on it leak into the current memory context.
 */
RelataCompanion *
relata_companion_open(Relation table, LOCKMODE lockmode)
{
	const RelataTable *found = relata_relation(RelationGetRelid(table));
	RelataCompanion *companion;

	if (found == NULL || !found->has_companion)
		return NULL;
	relata_table_require_history(found);
	companion = palloc_object(RelataCompanion);
	companion->table = table;
	companion->stored = relata_companion_as_table(found);
	companion->rel = table_open(companion->stored.relid, lockmode);
	companion->shape = relata_companion_shape(table, companion->rel);
	companion->slot = table_slot_create(companion->rel, NULL);
	companion->statement = CurrentMemoryContext;
	return companion;
}

/* Takes NULL too.  The lock stays. */
void
relata_companion_close(RelataCompanion *companion)
{
	if (companion == NULL)
		return;
	ExecDropSingleTupleTableSlot(companion->slot);
	table_close(companion->rel, NoLock);
	pfree(companion);
}

/*
 * Put the first tuple that an index scan finds in a buffer slot.  False if there is none.
 *
 * Heap's own fetch prunes a page that is nine tenths full whenever it has a dead tuple.  For a
 * companion's many small rows that would be a tenth of each UPDATE, so this waits until the page
 * is running out of room.
 */
static bool
fetch_pruning_late(IndexScanDesc scan, TupleTableSlot *result)
{
	Relation rel = scan->heapRelation;
	HeapTuple tuple = &((BufferHeapTupleTableSlot *) result)->base.tupdata;
	ItemPointer tid;

	Assert(TTS_IS_BUFFERTUPLE(result));
	ExecClearTuple(result);
	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		Buffer buffer = ReadBuffer(rel, ItemPointerGetBlockNumber(tid));
		bool all_dead;
		bool found;

		/* As in heap, this look without a lock is only a guess. */
		if (PageIsFull(BufferGetPage(buffer)) ||
			PageGetExactFreeSpace(BufferGetPage(buffer)) < ROOM_FOR_ROW)
			heap_page_prune_opt(rel, buffer);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		found = heap_hot_search_buffer(tid, rel, buffer, scan->xs_snapshot, tuple, &all_dead, true);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		if (found)
		{
			tuple->t_self = *tid;
			ExecStorePinnedBufferHeapTuple(tuple, result, buffer);
			return true;
		}
		ReleaseBuffer(buffer);
		scan->kill_prior_tuple = all_dead && !scan->xactStartedInRecovery;
	}
	return false;
}

/*
 * Given a tuple of the table or of the companion, find the other's that has the same key.
 *
 * A snapshot sees two if another transaction has since deleted the key's row, and this one has
 * added it again.  Then ours goes with ours.
 */
static bool
find_by_key(RelataCompanion *companion, TupleTableSlot *given, bool in_table, Snapshot snapshot,
			TupleTableSlot *result)
{
	const RelataCompanionShape *shape = companion->shape;
	Oid index = in_table ? shape->table_index : shape->companion_index;
	ScanKeyData keys[INDEX_MAX_KEYS];
	bool found = false;
	SysScanDesc scan;

	for (int i = 0; i < shape->nkeys; i++)
	{
		const RelataKeyColumn *key = &shape->keys[i];
		AttrNumber source = shape->source[key->attnum - 1];
		bool isnull;
		Datum value = slot_getattr(given, in_table ? key->attnum : source, &isnull);

		if (isnull)
			return false;
		ScanKeyEntryInitialize(&keys[i], 0, in_table ? source : key->attnum, BTEqualStrategyNumber,
							   InvalidOid, key->collation, key->equal, value);
	}
	scan = systable_beginscan(in_table ? companion->table : companion->rel, index,
							  OidIsValid(index), snapshot, shape->nkeys, keys);
	if (!in_table && snapshot == SnapshotSelf && scan->iscan != NULL)
		found = fetch_pruning_late(scan->iscan, result);
	else
		while (systable_getnext(scan) != NULL)
		{
			found = true;
			ExecCopySlot(result, scan->slot);
			if (!IsMVCCSnapshot(snapshot) ||
				relata_write_is_own(result) == relata_write_is_own(given))
				break;
		}
	systable_endscan(scan);
	return found;
}

/* Put the companion's row for a stored tuple of the table in companion->slot.  False if none. */
bool
relata_companion_find(RelataCompanion *companion, TupleTableSlot *row, Snapshot snapshot)
{
	if (companion->shape->hash != InvalidAttrNumber)
		return relata_keyless_find(companion, row, snapshot);
	return find_by_key(companion, row, false, snapshot, companion->slot);
}

/*
 * The reverse: put the table's tuple for the companion's row "beside" in a slot of the table.
 * False if this table or partition has none.  With no key, that can take a scan of it.
 */
bool
relata_companion_find_row(RelataCompanion *companion, TupleTableSlot *beside, Snapshot snapshot,
						  TupleTableSlot *row)
{
	if (companion->shape->hash != InvalidAttrNumber)
		return relata_keyless_find_row(companion, beside, snapshot, row);
	return find_by_key(companion, beside, true, snapshot, row);
}

/*
 * As relata_companion_find(), for a tuple that this command has just updated or deleted.  No one
 * else can then change the row that is found.  The transaction's snapshot is not used: it may be
 * too old to see the row, and under SERIALIZABLE would leave locks that only cause conflicts.
 */
bool
relata_companion_take(RelataCompanion *companion, TupleTableSlot *row, CommandId command)
{
	if (companion->shape->hash != InvalidAttrNumber)
		return relata_keyless_take(companion, row, command);
	return find_by_key(companion, row, false, SnapshotSelf, companion->slot);
}

/* For a live row that should have a row in the companion, and has none. */
void
relata_companion_refuse_missing(const RelataCompanion *companion)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("a row of table \"%s\" has no system time",
					RelationGetRelationName(companion->table)),
			 errdetail("It has no match in %s.", relata_qualified_name(companion->stored.relid)),
			 errhint("It was written without relata's knowledge. Run relata.verify().")));
}

/*
 * The version that a stored tuple of a table is, whether or not that has the columns.  "companion"
 * is what relata_companion_open() gave, and "snapshot" sees the tuple.
 */
RelataVersion
relata_live_version(RelataCompanion *companion, const RelataTable *table, TupleTableSlot *row,
					Snapshot snapshot)
{
	if (companion == NULL)
		return relata_version_get(row, table->attnums);
	if (!relata_companion_find(companion, row, snapshot))
		relata_companion_refuse_missing(companion);
	return relata_version_get(companion->slot, companion->stored.attnums);
}

/*
 * In an empty slot of the companion, set the columns that follow from a tuple that is stored in the
 * table.  The others are set to NULL.
 */
void
relata_companion_copy_row(const RelataCompanion *companion, TupleTableSlot *row,
						  TupleTableSlot *slot)
{
	const RelataCompanionShape *shape = companion->shape;

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_isnull[i] = true;
		if (shape->source[i] != InvalidAttrNumber)
			slot->tts_values[i] = slot_getattr(row, shape->source[i], &slot->tts_isnull[i]);
	}
	if (shape->hash != InvalidAttrNumber)
	{
		slot->tts_values[shape->hash - 1] = Int32GetDatum(relata_keyless_hash(companion, row));
		slot->tts_values[shape->place - 1] = PointerGetDatum(&row->tts_tid);
		slot->tts_isnull[shape->hash - 1] = slot->tts_isnull[shape->place - 1] = false;
	}
}

/*
 * Refuse a row that fits a page only without relata's columns.  History could not take it, so it
 * could never be updated or deleted.  TOAST leaves there what is no longer than its own pointer.
 */
static void
require_room_in_history(Relation table, TupleTableSlot *row)
{
	TupleDesc desc = row->tts_tupleDescriptor;
	Size size = SizeofHeapTupleHeader + BITMAPLEN(desc->natts) + ROOM_FOR_VERSION;

	if (desc->natts < SURELY_NARROW)
		return;
	slot_getallattrs(row);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		Size length;

		if (row->tts_isnull[i] || attr->attisdropped)
			continue;
		if (attr->attlen > 0)
		{
			size = att_align_nominal(size, attr->attalign) + attr->attlen;
			continue;
		}
		length = toast_raw_datum_size(row->tts_values[i]) - VARHDRSZ + VARHDRSZ_SHORT;
		size += length <= MAXALIGN(TOAST_POINTER_SIZE) ? length : TOAST_POINTER_SIZE;
	}
	if (size > MaxHeapTupleSize)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("row of table \"%s\" is too big for its history",
						RelationGetRelationName(table)),
				 errdetail("A page holds %d bytes of a row, of which history takes up to %d.",
						   (int) MaxHeapTupleSize, ROOM_FOR_VERSION),
				 errhint("Move some of its columns to another table.")));
}

/* A new slot with the companion's row for a tuple that has been stored in the table. */
static TupleTableSlot *
form_row(const RelataCompanion *companion, TupleTableSlot *row, const RelataVersion *version)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(companion->rel), &TTSOpsVirtual);

	require_room_in_history(companion->table, row);
	relata_companion_copy_row(companion, row, slot);
	relata_version_to_values(version, companion->stored.attnums, slot->tts_values,
							 slot->tts_isnull);
	return ExecStoreVirtualTuple(slot);
}

static void
index_rows(const RelataCompanion *companion, TupleTableSlot **slots, int count, bool only_brin)
{
	for (int i = 0; i < companion->shape->nindexes; i++)
		if (!only_brin || companion->shape->indexes[i].is_brin)
			relata_history_index_add(companion->rel, &companion->shape->indexes[i], slots, count);
}

/* Have a new row of the companion stamped at commit, if it needs that, and drop its slot. */
static void
finish_row(const RelataCompanion *companion, TupleTableSlot *slot, const RelataVersion *version,
		   uint8 flags, CommandId command)
{
	if (version->system_from == RELATA_PROVISIONAL)
		relata_journal_add(companion->rel, &companion->stored, JOURNAL_OPEN | flags, &slot->tts_tid,
						   command);
	ExecDropSingleTupleTableSlot(slot);
}

/* Give their versions to tuples that are stored in the table, with any period of their own. */
void
relata_companion_insert(RelataCompanion *companion, TupleTableSlot **rows,
						RelataVersion *versions, int count, CommandId command)
{
	TupleTableSlot **slots = palloc_array(TupleTableSlot *, count);

	for (int i = 0; i < count; i++)
	{
		relata_version_take_new_period(&versions[i], &companion->stored, companion->table, rows[i]);
		slots[i] = form_row(companion, rows[i], &versions[i]);
	}
	if (count == 1)
		GetHeapamTableAmRoutine()->tuple_insert(companion->rel, slots[0], command, 0, NULL);
	else
		heap_multi_insert(companion->rel, slots, count, command, 0, NULL);
	index_rows(companion, slots, count, false);
	relata_announce_adopted(companion->table, rows, versions, count);
	for (int i = 0; i < count; i++)
	{
		bool adopted = (versions[i].tag.flags & RELATA_TAG_ADOPTED) != 0;
		bool from_now = !adopted && !relata_has_period(&companion->stored) &&
						versions[i].valid_from == GetCurrentStatementStartTimestamp();

		/* The access method has done this for a row that was written. */
		if (adopted)
			relata_names_note_row(rows[i], false);
		finish_row(companion, slots[i], &versions[i],
				   from_now ? JOURNAL_NEW_KEY | JOURNAL_FROM_NOW : 0, command);
	}
}

static void
require_done(const RelataCompanion *companion, TM_Result result)
{
	if (result != TM_Ok)
		elog(ERROR, "could not change a row of \"%s\": result %d",
			 RelationGetRelationName(companion->rel), (int) result);
}

/* Replace the row that was taken, by one for a tuple that is stored in the table. */
void
relata_companion_update(RelataCompanion *companion, TupleTableSlot *row,
						const RelataVersion *version, CommandId command)
{
	TupleTableSlot *slot = form_row(companion, row, version);
	TU_UpdateIndexes update_indexes;
	TM_FailureData failure;
	LockTupleMode lockmode;

	/* A version that only moves keeps the values of dropped columns. */
	if (version->system_from != RELATA_PROVISIONAL &&
		version->system_from ==
			relata_version_get(companion->slot, companion->stored.attnums).system_from)
		foreach_ptr(const FormData_pg_attribute, attr,
					relata_hidden_columns(slot->tts_tupleDescriptor))
			slot->tts_values[attr->attnum - 1] =
				slot_getattr(companion->slot, attr->attnum, &slot->tts_isnull[attr->attnum - 1]);
	if (companion->shape->hash != InvalidAttrNumber)
		relata_shared_keep(slot, companion->slot);
	require_done(companion, GetHeapamTableAmRoutine()->tuple_update(
								companion->rel, &companion->slot->tts_tid, slot, command,
								SnapshotSelf, InvalidSnapshot, true, &failure, &lockmode,
								&update_indexes));
	if (update_indexes != TU_None)
		index_rows(companion, &slot, 1, compat_only_summarizing(update_indexes));
	finish_row(companion, slot, version, 0, command);
}

/* Delete the row that was taken.  What history is owed is the caller's to note. */
void
relata_companion_delete(RelataCompanion *companion, CommandId command)
{
	ItemPointer tid = &companion->slot->tts_tid;
	TM_FailureData failure;
	bool isnull;
	Datum system_from =
		slot_getattr(companion->slot, companion->stored.attnums[RELATA_SYSTEM_FROM], &isnull);

	require_done(companion,
				 DatumGetTimestampTz(system_from) == RELATA_PROVISIONAL ?
					 relata_delete_own_version(companion->rel, tid, command, &failure, false) :
					 heap_delete(companion->rel, tid, command, InvalidSnapshot, true, &failure,
								 false));
}
