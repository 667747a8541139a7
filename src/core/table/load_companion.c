/*-------------------------------------------------------------------------
 * load_companion.c
 *		Restore a table and its companion, which a dump fills one at a time.
 *
 * The rows of such a table look the same in a dump as from an application, and may come before or
 * after those of the companion.  So while the table is loading, what its owner inserts with a
 * dump's settings is stored, and nothing more.
 *
 * That may leave rows unpaired: the script was a plain database's, or left out one relation's data.
 * They are paired before anything depends on it.  A row with no version begins then, as in an
 * adoption, and a version with no row is dropped.  The event log says how many there were.
 * A table that was dumped during its concurrent adoption is left for that to finish.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/loading.h"
#include "core/catalog/mirror.h"
#include "core/clock/event_log.h"
#include "core/table/companion.h"
#include "core/table/keyless.h"
#include "core/table/load.h"
#include "core/table/load_companion.h"

#define BYTES_PER_PAGE (MaxHeapTuplesPerPage / BITS_PER_BYTE + 1)

typedef struct Pairing
{
	Snapshot snapshot;
	uint8 *claimed; /* a bit for each tuple of the companion that the snapshot may see */
	int64 begun;
	int64 dropped;
} Pairing;

/* Might a row that is being inserted in a table with a companion be a dump's? */
bool
relata_load_leaves_companion_alone(const RelataTable *table)
{
	return table->loading && relata_session_has_dump_settings() && !relata_is_mirror(table) &&
		   object_ownercheck(RelationRelationId, table->relid, GetUserId());
}

/* Add up the hashes of the keys in a leaf, or else in the companion.  No row counts as 0. */
static uint64
sum_keys(Oid relid, bool in_companion, Snapshot snapshot)
{
	Relation rel = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	uint64 sum = 0;

	foreach_row(rows, in_companion ? companion->rel : rel, snapshot)
		sum += (UINT64CONST(1) << 32) +
			   (uint32) (in_companion ? relata_keyless_hash_of_copy(rows.slot) :
										relata_keyless_hash(companion, rows.slot));
	relata_companion_close(companion);
	table_close(rel, NoLock);
	return sum;
}

/* After a whole dump this is all that it takes, and is much quicker than a lookup for each row. */
static bool
has_same_keys(Oid relid)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	uint64 sum = sum_keys(relid, true, snapshot);

	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
		sum -= sum_keys(leaf, false, snapshot);
	UnregisterSnapshot(snapshot);
	return sum == 0;
}

/* Mark a row of the companion as paired.  False if it was already. */
static bool
claim(Pairing *pairing, ItemPointer tid)
{
	uint8 *byte = &pairing->claimed[(Size) ItemPointerGetBlockNumber(tid) * BYTES_PER_PAGE +
									ItemPointerGetOffsetNumber(tid) / BITS_PER_BYTE];
	uint8 bit = 1 << (ItemPointerGetOffsetNumber(tid) % BITS_PER_BYTE);
	bool was_free = (*byte & bit) == 0;

	*byte |= bit;
	return was_free;
}

static void
begin_unpaired_rows(Pairing *pairing, Oid leaf)
{
	Relation rel = table_open(leaf, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);

	foreach_row(rows, rel, pairing->snapshot)
	{
		RelataVersion version;

		if (relata_companion_find(companion, rows.slot, pairing->snapshot) &&
			claim(pairing, &companion->slot->tts_tid))
			continue;
		version = relata_version_first(GetCurrentStatementStartTimestamp(), RELATA_TAG_ADOPTED);
		relata_companion_insert(companion, &rows.slot, &version, 1, GetCurrentCommandId(true));
		pairing->begun++;
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
}

static void
pair_rows(const RelataTable *table)
{
	Relation companion = table_open(table->companion, NoLock);
	Pairing pairing = {.snapshot = RegisterSnapshot(GetLatestSnapshot())};

	pairing.claimed = palloc_extended((Size) RelationGetNumberOfBlocks(companion) * BYTES_PER_PAGE,
									  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	relata_load_skip_row_ids(table);
	foreach_oid(leaf, relata_table_leaves(table->root, NoLock))
		begin_unpaired_rows(&pairing, leaf);
	foreach_row(rows, companion, pairing.snapshot)
	{
		if (!claim(&pairing, &rows.slot->tts_tid))
			continue;
		simple_heap_delete(companion, &rows.slot->tts_tid);
		pairing.dropped++;
	}
	pfree(pairing.claimed);
	UnregisterSnapshot(pairing.snapshot);
	table_close(companion, NoLock);
	if (pairing.begun + pairing.dropped > 0)
		relata_event(table->id, table->root, "pair",
					 psprintf("rows begun: %lld, versions dropped: %lld", (long long) pairing.begun,
							  (long long) pairing.dropped));
}

/*
 * If the relation is part of a loading table with a companion, pair all that table's rows.  The
 * caller has locked the relation for writing.  Returns whether there was any need; a new command
 * has then begun, and only that can change the rows that this has paired.
 */
bool
relata_load_pair_rows(Oid relid)
{
	const RelataTable *found = relata_table(relid);
	RelataTable table;

	if (found == NULL || !found->has_companion || !found->loading || !OidIsValid(found->history) ||
		found->adopting || relata_is_mirror(found))
		return false;
	table = *found;
	LockRelationOid(table.root, AccessShareLock);
	if (has_same_keys(table.root))
		return false;

	/* Every first writer gets here, and those that have waited find nothing left to do. */
	LockRelationOid(table.companion, ShareUpdateExclusiveLock);
	pair_rows(&table);
	CommandCounterIncrement();
	return true;
}

/*
 * Refuse to read the versions of a loading table if only one of it and its companion has rows.
 * A reader cannot pair them: it may not be able to write, and the restore may still be running.
 */
void
relata_load_require_pairs(const RelataTable *table)
{
	Oid root = table->root;
	Oid companion = table->companion;
	bool has_rows = false;

	if (!table->has_companion || !table->loading || table->adopting || !OidIsValid(companion) ||
		!ActiveSnapshotSet())
		return;
	foreach_oid(leaf, relata_table_leaves(root, AccessShareLock))
		has_rows = has_rows || relata_has_rows(leaf, GetActiveSnapshot());
	LockRelationOid(companion, AccessShareLock);
	if (has_rows != relata_has_rows(companion, GetActiveSnapshot()))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("could not read the versions of table \"%s\", which is partly restored",
						get_rel_name(root)),
				 errdetail("Only one of it and %s has rows.", relata_qualified_name(companion)),
				 errhint("Restore the other's data. To go on without, write to the table, or "
						 "SELECT relata.adopt(%s).",
						 quote_literal_cstr(relata_qualified_name(root)))));
}
