/*-------------------------------------------------------------------------
 * pairs.c
 *		Check that a table and its companion have the same rows.
 *
 * The ledger finds live versions by way of the companion.  So it would miss a row that only the
 * table has, and any change to a table with no key, whose companion has all of its values.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/table/companion.h"
#include "feature/ledger/pairs.h"

typedef struct Pairing
{
	Snapshot snapshot;
	uint8 *paired; /* a bit for each place in the companion */
	int64 pairs;
	int64 strays; /* rows of the table with no row of the companion to themselves */
} Pairing;

static bool
pair_once(Pairing *pairing, ItemPointer beside)
{
	uint64 place = (uint64) ItemPointerGetBlockNumber(beside) * MaxHeapTuplesPerPage +
				   ItemPointerGetOffsetNumber(beside) - 1;
	uint8 bit = 1 << (place % 8);
	bool is_free = !(pairing->paired[place / 8] & bit);

	pairing->paired[place / 8] |= bit;
	return is_free;
}

static void
pair_leaf(Pairing *pairing, Oid leaf)
{
	Relation rel = table_open(leaf, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, AccessShareLock);

	foreach_row(rows, rel, pairing->snapshot)
	{
		if (relata_companion_find(companion, rows.slot, pairing->snapshot) &&
			pair_once(pairing, &companion->slot->tts_tid))
			pairing->pairs++;
		else
			pairing->strays++;
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
}

/*
 * Report the rows that a table or its companion has, and the other lacks.  Does nothing for a table
 * with the columns, or one that is half adopted.  The caller has locked it and its partitions.
 */
void
relata_check_pairs(Oid relid, RelataFaults *faults)
{
	RelataTable table = *relata_table(relid);
	Pairing pairing = {0};
	Relation companion;
	int64 recorded = 0;

	if (!table.has_companion || table.adopting)
		return;
	companion = table_open(table.companion, AccessShareLock);
	pairing.snapshot = RegisterSnapshot(GetLatestSnapshot());
	pairing.paired = palloc_extended(
		(Size) RelationGetNumberOfBlocks(companion) * MaxHeapTuplesPerPage / 8 + 1,
		MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
		pair_leaf(&pairing, leaf);
	foreach_row(rows, companion, pairing.snapshot)
		recorded++;
	if (pairing.strays > 0)
		relata_fault(faults, table.id, RELATA_NO_COMMIT, "versions changed",
					 psprintf("Live rows that no commit wrote: %lld.", (long long) pairing.strays));
	if (recorded > pairing.pairs)
		relata_fault(faults, table.id, RELATA_NO_COMMIT, "versions changed",
					 psprintf("Live rows that the table has lost: %lld.",
							  (long long) (recorded - pairing.pairs)));
	pfree(pairing.paired);
	UnregisterSnapshot(pairing.snapshot);
	table_close(companion, NoLock);
}
