/*-------------------------------------------------------------------------
 * pack_table.c
 *		Read and write the rows of relata.commit_packs.
 *
 * Commits are often looked up one after another, and each would open the same pack again.  So each
 * backend has a cache.  An entry stands for one tuple, which never changes.  The caller has found
 * that tuple and judged it visible, so nothing is ever invalidated.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/clock/pack_table.h"

#define ENTRIES 64
#define LARGEST_KEPT (48 * 1024)

/* It has no padding, so it is hashed and compared as bytes. */
typedef struct Identity
{
	TimestampTz stamp;
	Oid file;
	TransactionId xmin;
	BlockNumber block;
	uint32 offset;
} Identity;

static struct
{
	Identity identity;
	RelataPack *pack;
} entries[ENTRIES];

static RelataPack *
open_stored(const TupleTableSlot *slot)
{
	TimestampTz stamp = DatumGetTimestampTz(slot->tts_values[PACK_STAMP]);
	bytea *content = DatumGetByteaPCopy(slot->tts_values[PACK_CONTENT]);
	RelataPack *pack = relata_pack_open(content, stamp, DatumGetInt32(slot->tts_values[PACK_PART]));

	if (pack == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("relata commit log has a pack that is damaged or of unknown format"),
				 errdetail("It ends with the commit of %s.", timestamptz_to_str(stamp)),
				 errhint("Call relata.verify() to find what has changed.")));
	pfree(content);
	return pack;
}

/* Open the pack in a deformed row of relata.commit_packs.  The result is the caller's to free. */
RelataPack *
relata_pack_fetch(Relation packs, TupleTableSlot *slot)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	Identity identity = {DatumGetTimestampTz(slot->tts_values[PACK_STAMP]),
						 packs->rd_rel->relfilenode, HeapTupleHeaderGetRawXmin(tuple->t_data),
						 ItemPointerGetBlockNumber(&tuple->t_self),
						 ItemPointerGetOffsetNumber(&tuple->t_self)};
	int place = (int) (hash_bytes((const uint8 *) &identity, sizeof(identity)) % ENTRIES);
	RelataPack *pack = entries[place].pack;
	RelataPack *kept;

	if (pack != NULL && memcmp(&entries[place].identity, &identity, sizeof(identity)) == 0)
		return relata_copy_bytes(pack, relata_pack_size(pack));
	pack = open_stored(slot);

	/* Within one transaction, the place of a rolled back tuple can be used again. */
	if (relata_pack_size(pack) > LARGEST_KEPT || TransactionIdIsCurrentTransactionId(identity.xmin))
		return pack;
	kept = MemoryContextAlloc(TopMemoryContext, relata_pack_size(pack));
	if (entries[place].pack != NULL)
		pfree(entries[place].pack);
	entries[place].pack = memcpy(kept, pack, relata_pack_size(pack));
	entries[place].identity = identity;
	return pack;
}

/* Store rows as a new pack, or in place of the one at "old".  See relata_pack_encode(). */
void
relata_pack_store(const RelataCommit *rows, int count, ItemPointer old)
{
	Relation packs = relata_extension_open("commit_packs", RowExclusiveLock);
	bytea *content = relata_pack_encode(rows, count);
	Datum values[PACK_COLUMNS] = {[PACK_STAMP] = TimestampTzGetDatum(rows[count - 1].clock.stamp),
								  [PACK_PART] = Int32GetDatum(rows[count - 1].part),
								  [PACK_CONTENT] = PointerGetDatum(content)};
	bool nulls[PACK_COLUMNS] = {0};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(packs), values, nulls);

	if (old != NULL)
		CatalogTupleUpdate(packs, old, tuple);
	else
		CatalogTupleInsert(packs, tuple);
	heap_freetuple(tuple);
	pfree(content);
	table_close(packs, NoLock);
}
