/*-------------------------------------------------------------------------
 * thin.c
 *		Drop the stored hashes of commits whose versions have expired.
 *
 * Once all the versions that a commit opened and closed have left traces, its leaf follows from
 * those and the commit log, which stay for ever.  A packed block then keeps a thin leaf, which
 * saves about as much as a trace takes.  A leaf is thinned only when it has just been made again
 * in that way, with the stored hash.  The block's root stays, so the tree does not change.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/try.h"
#include "core/catalog/extension.h"
#include "core/clock/clock.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/ledger.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/thin.h"

/*
 * The commits of a block may expire one at a time, and the block should not be written for each.
 * So only one commit in this many, chosen by its stamp, has its whole block looked at.
 */
#define SAMPLE 16

typedef struct Stamps
{
	TimestampTz *at;
	Size count;
	Size capacity;
} Stamps;

typedef struct Thinning
{
	uint64 table_id;
	TimestampTz removed_after;
	RelataLedger *ledger;
	Stamps sample;
} Thinning;

/* Make sure of room for some more stamps.  False if that would take too much memory. */
static bool
make_room(Stamps *stamps, Size more)
{
	Size size = sizeof(TimestampTz) * 2 * (stamps->count + more);

	if (stamps->count + more <= stamps->capacity)
		return true;
	if (size > (Size) maintenance_work_mem * 1024 / 2)
		return false;
	stamps->at = stamps->at != NULL ? repalloc_huge(stamps->at, size) : palloc(size);
	stamps->capacity = size / sizeof(TimestampTz);
	return true;
}

static void
sort_stamps(Stamps *stamps)
{
	if (stamps->count > 1)
		qsort(stamps->at, stamps->count, sizeof(TimestampTz), relata_compare_stamps);
	stamps->count = qunique(stamps->at, stamps->count, sizeof(TimestampTz), relata_compare_stamps);
}

/* Has the ledger a leaf with this stamp in a packed block?  If so, that block is returned. */
static RelataBlock *
packed_block_with(RelataLedger *ledger, TimestampTz stamp)
{
	uint64 index;
	RelataBlock *block = relata_ledger_find(ledger, stamp, &index) ?
							 relata_ledger_block(ledger, index) :
							 NULL;

	return block != NULL && block->level == RELATA_PACKED_LEVEL ? block : NULL;
}

/* Thin those of some leaves that can be made again.  The list is emptied. */
static void
thin_leaves(const Thinning *thinning, Stamps *stamps)
{
	RelataEntries *entries;
	RelataLeaf found;
	bool more;

	if (stamps->count == 0)
		return;
	entries = relata_gather_traced(stamps->at, stamps->count, thinning->removed_after);
	for (more = relata_entries_next_leaf(entries, &found, NIL); more;)
	{
		RelataBlock *block = packed_block_with(thinning->ledger, found.stamp);
		bool changed = false;

		/* Only damage can put the leaves out of order. */
		if (block == NULL)
			break;
		for (int i = 0; i < block->count && more; i++)
		{
			if (block->leaves[i].stamp != found.stamp)
				continue;
			block->leaves[i].thin |= merkle_hash_equal(&block->leaves[i].hash, &found.hash);
			changed |= block->leaves[i].thin;
			more = relata_entries_next_leaf(entries, &found, NIL);
		}
		if (changed)
			relata_block_replace(block);
	}
	relata_entries_end(entries);
	CommandCounterIncrement();
	stamps->count = 0;
}

/* Look at the blocks of the sampled commits, as many at once as fit.  The sample is emptied. */
static void
thin_blocks(Thinning *thinning)
{
	Stamps *sample = &thinning->sample;
	Stamps leaves = {.at = palloc_array(TimestampTz, RELATA_PACKED_LEAVES),
					 .capacity = RELATA_PACKED_LEAVES};
	TimestampTz done = DT_NOBEGIN;

	sort_stamps(sample);
	for (Size next = 0; next < sample->count; next++)
	{
		const RelataBlock *block;

		CHECK_FOR_INTERRUPTS();
		if (!make_room(&leaves, RELATA_PACKED_LEAVES))
			thin_leaves(thinning, &leaves);
		if (sample->at[next] <= done ||
			(block = packed_block_with(thinning->ledger, sample->at[next])) == NULL)
			continue;
		for (int i = 0; i < block->count; i++)
			if (!block->leaves[i].thin)
				leaves.at[leaves.count++] = block->leaves[i].stamp;
		done = block->leaves[block->count - 1].stamp;
	}
	thin_leaves(thinning, &leaves);
	pfree(leaves.at);
	sample->count = 0;
}

static void
sample_trace(const RelataTrace *trace, void *argument)
{
	Thinning *thinning = argument;
	Stamps *sample = &thinning->sample;

	if (trace->imported || murmurhash32((uint32) trace->system_from) % SAMPLE != 0 ||
		(sample->count > 0 && sample->at[sample->count - 1] == trace->system_from))
		return;
	if (!make_room(sample, 1))
		thin_blocks(thinning);
	sample->at[sample->count++] = trace->system_from;
}

static void
thin(void *argument)
{
	Thinning *thinning = argument;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	thinning->ledger = relata_ledger_open();
	relata_removed_visit(thinning->table_id, RELATA_PROVISIONAL - 1, snapshot, sample_trace,
						 thinning);
	thin_blocks(thinning);
	UnregisterSnapshot(snapshot);
}

/*
 * Thin the leaves of the commits whose versions this transaction has removed from a table, and
 * those beside them.  Only traces that were left after "removed_after" are read.
 *
 * This only saves space, and must not hold up a removal.  So it does nothing while another
 * transaction thins, or if it meets damage, which is for relata.verify() to report.
 */
void
relata_ledger_thin(uint64 table_id, TimestampTz removed_after)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata thinning",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Thinning thinning = {.table_id = table_id, .removed_after = removed_after};
	ErrorData *error = NULL;
	LOCKTAG tag;

	/* Sealers have the lock with number 0.  They change no packed block, and nor does packing. */
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, relata_extension_relid("ledger"), 1);
	CommandCounterIncrement();
	if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
		error = relata_try(RELATA_TRY_AND_KEEP, thin, &thinning);
	if (error != NULL && error->sqlerrcode != ERRCODE_DATA_CORRUPTED &&
		error->sqlerrcode != ERRCODE_PROTOCOL_VIOLATION)
		ReThrowError(error);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
