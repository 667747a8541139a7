/*-------------------------------------------------------------------------
 * ledger.c
 *		The ledger's tree: reading it, and sealing commits into it.
 *
 * The tree has a leaf for each commit, in order of stamp, up to a stable time.  So it
 * follows from the data alone: whoever seals a commit, in whichever process or on
 * whichever standby, gets the same leaf.  Storing leaves fixes what the data was, and
 * saves work, but nothing that was signed depends on it.  A sealer that cannot write,
 * or whose transaction rolls back, therefore does no harm.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/extension.h"
#include "core/catalog/mirror.h"
#include "core/clock/stable_time.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/ledger.h"

#define LOCK_NAP_MS 5
#define LOCK_PATIENCE_MS 2000

static RelataBlock *
last_block(const RelataLedger *ledger)
{
	return llast(ledger->recent);
}

static bool
has_block(const RelataBlock *block, int64 number)
{
	return number <= block->number &&
		   (uint64) number * RELATA_BLOCK_LEAVES >= relata_block_first_leaf(block);
}

/* The block with this number, or the packed one that has taken its place. */
static RelataBlock *
fetch_block(RelataLedger *ledger, int64 number)
{
	int64 offset = number - ((const RelataBlock *) linitial(ledger->recent))->number;
	MemoryContext caller;
	RelataOwnScan *scan;

	if (offset >= 0)
		return list_nth(ledger->recent, (int) offset);
	if (ledger->fetched != NULL && has_block(ledger->fetched, number))
		return ledger->fetched;
	MemoryContextReset(ledger->fetched_context);
	caller = MemoryContextSwitchTo(ledger->fetched_context);
	ledger->fetched = palloc_object(RelataBlock);
	scan = relata_block_scan_begin(number, AccessShareLock);
	if (!relata_own_scan_next(scan, ForwardScanDirection) ||
		!relata_block_decode(scan, ledger->fetched) || !has_block(ledger->fetched, number) ||
		ledger->fetched->nnodes == 0)
		relata_block_report_damage(number);
	relata_own_scan_end(scan);
	MemoryContextSwitchTo(caller);
	return ledger->fetched;
}

/* The block that has the leaf with this index, as it is stored.  Valid until the next read. */
RelataBlock *
relata_ledger_block(RelataLedger *ledger, uint64 index)
{
	return fetch_block(ledger, (int64) (index / RELATA_BLOCK_LEAVES));
}

/* The stamp of the leaf with this index, which must exist. */
TimestampTz
relata_ledger_stamp(RelataLedger *ledger, uint64 index)
{
	const RelataBlock *block = relata_ledger_block(ledger, index);

	return block->leaves[index - relata_block_first_leaf(block)].stamp;
}

/* Make the hashes of a block's thin leaves again.  They must lead to its root. */
static void
fill_thin_leaves(RelataBlock *block)
{
	TimestampTz stamps[RELATA_PACKED_LEAVES];
	MerkleTree tree = {0};
	RelataEntries *entries;
	RelataLeaf found;
	MerkleHash root;
	int count = 0;

	for (int i = 0; i < block->count; i++)
		if (block->leaves[i].thin)
			stamps[count++] = block->leaves[i].stamp;
	entries = relata_gather_traced(stamps, count, DT_NOBEGIN);
	for (int i = 0; i < block->count; i++)
	{
		if (block->leaves[i].thin && relata_entries_next_leaf(entries, &found, NIL))
			block->leaves[i].hash = found.hash;
		merkle_tree_append(&tree, block->leaves[i].hash, NULL);
	}
	relata_entries_end(entries);
	root = merkle_tree_root(&tree);
	if (!merkle_hash_equal(&root, &block->nodes[0]))
		relata_block_report_damage(block->number);
	for (int i = 0; i < block->count; i++)
		block->leaves[i].thin = false;
}

/*
 * Return the leaf with this index, which must exist, with its whole hash.  It is valid until the
 * ledger is next read.
 */
const RelataLeaf *
relata_ledger_leaf(RelataLedger *ledger, uint64 index)
{
	RelataBlock *block = relata_ledger_block(ledger, index);
	const RelataLeaf *leaf = &block->leaves[index - relata_block_first_leaf(block)];

	if (leaf->thin)
		fill_thin_leaves(block);
	return leaf;
}

/*
 * Return the hash of the complete subtree with this level and index.  This is a
 * MerkleSubtree callback, whose "source" is a RelataLedger.
 */
MerkleHash
relata_ledger_subtree(void *source, int level, uint64_t index)
{
	uint64 last = ((index + 1) << level) - 1;
	int64 number = (int64) (last / RELATA_BLOCK_LEAVES);
	const RelataBlock *block;
	MerkleTree tree = {0};
	MerkleHash node;

	if (level >= RELATA_PACKED_LEVEL && relata_block_packed_node(number, level, &node))
		return node;
	block = fetch_block(source, number);
	if (level >= block->level)
		return block->nodes[level - block->level];
	for (uint64 leaf = index << level; leaf <= last; leaf++)
		merkle_tree_append(&tree, relata_ledger_leaf(source, leaf)->hash, NULL);
	return merkle_tree_root(&tree);
}

/* Search for the leaf of the commit with this stamp, and set *index.  False if it has none. */
bool
relata_ledger_find(RelataLedger *ledger, TimestampTz stamp, uint64 *index)
{
	uint64 low = 0;
	uint64 high = ledger->tree.size;

	while (low < high)
	{
		TimestampTz found = relata_ledger_stamp(ledger, *index = low + (high - low) / 2);

		if (found == stamp)
			return true;
		if (found < stamp)
			low = *index + 1;
		else
			high = *index;
	}
	return false;
}

/*
 * Load the ledger as it is stored now, into the current memory context.  There
 * is nothing to close.  Commits that are then sealed through it are stored only
 * if the transaction may write and the user has the privileges of the
 * database's owner.
 */
RelataLedger *
relata_ledger_open(void)
{
	RelataLedger *ledger = palloc0_object(RelataLedger);
	MemoryContext recent_context = AllocSetContextCreate(CurrentMemoryContext, "relata ledger",
														 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(recent_context);
	RelataBlock *last = relata_block_create(0);
	RelataOwnScan *scan = relata_block_scan_begin(0, AccessShareLock);

	if (relata_own_scan_next(scan, BackwardScanDirection) &&
		(!relata_block_decode(scan, last) || last->level != RELATA_BLOCK_LEVEL))
		relata_block_report_damage(last->number);
	relata_own_scan_end(scan);
	ledger->recent = list_make1(last);
	ledger->recent_context = recent_context;
	MemoryContextSwitchTo(caller);
	ledger->fetched_context = AllocSetContextCreate(CurrentMemoryContext, "relata ledger block",
													ALLOCSET_DEFAULT_SIZES);
	ledger->until = last->count > 0 ? last->leaves[last->count - 1].stamp : DT_NOBEGIN;
	ledger->may_store = !XactReadOnly && !RecoveryInProgress() && !relata_database_is_mirror();

	/* Anyone may ask for a checkpoint, but must not keep the sealer out by leaving that open. */
	ledger->may_store &= has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER);
	merkle_tree_load(&ledger->tree, last->number * RELATA_BLOCK_LEAVES + last->count,
					 relata_ledger_subtree, ledger);
	return ledger;
}

/*
 * Try for the ledger's lock, without waiting.  It is an object lock and not a
 * relation lock, so that neither VACUUM nor a dump is in its way.
 */
static bool
try_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, relata_extension_relid("ledger"), 0);
	return LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * May we store leaves? This takes the ledger's lock if so.
 *
 * The lock is held until the transaction ends, and a user's may stay open for long.
 * So we wait about as long as the worker would hold it, and then do without.
 */
static bool
can_store(RelataLedger *ledger)
{
	for (int waited = 0; ledger->may_store && !ledger->locked; waited += LOCK_NAP_MS)
	{
		ledger->locked = try_lock();
		ledger->may_store = ledger->locked || waited < LOCK_PATIENCE_MS;
		if (!ledger->locked)
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOCK_NAP_MS,
							 PG_WAIT_EXTENSION);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
	}
	return ledger->may_store;
}

/*
 * Start a new block, once the last is full.  If we hold the lock, the earlier
 * ones are stored and can be freed.  Otherwise they stay in memory, up to
 * maintenance_work_mem.
 */
static void
begin_block(RelataLedger *ledger)
{
	int64 number = last_block(ledger)->number + 1;

	if (ledger->locked)
	{
		MemoryContextReset(ledger->recent_context);
		ledger->recent = NIL;
	}
	else if (MemoryContextMemAllocated(ledger->recent_context, false) / 1024 >
			 (Size) maintenance_work_mem)
		ereport(ERROR,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("could not keep the commits that are not yet in the ledger in memory"),
				 errhint("Wait until relata.ledger_status() shows fewer pending commits, or raise "
						 "maintenance_work_mem.")));
	ledger->recent = lappend(ledger->recent, relata_block_create(number));
}

static void
append(RelataLedger *ledger, RelataLeaf leaf)
{
	bool store = can_store(ledger);
	MemoryContext caller = MemoryContextSwitchTo(ledger->recent_context);

	if (last_block(ledger)->count == RELATA_BLOCK_LEAVES)
		begin_block(ledger);
	leaf.groups.data = relata_copy_bytes(leaf.groups.data, leaf.groups.size);
	relata_block_append(last_block(ledger), &ledger->tree, &leaf);
	ledger->until = leaf.stamp;
	if (store && last_block(ledger)->count == RELATA_BLOCK_LEAVES)
		relata_block_store(last_block(ledger));
	MemoryContextSwitchTo(caller);
}

/*
 * Add leaves for the next commits up to "until", which must be stable.  One
 * call does a bounded amount of work.  Returns false if no commit was left.
 */
bool
relata_ledger_seal_slice(RelataLedger *ledger, TimestampTz until)
{
	uint64 size = ledger->tree.size;
	RelataEntries *entries;
	RelataLeaf leaf;

	if (until <= ledger->until)
		return false;
	entries = relata_gather_commits(ledger->until, until);
	while (relata_entries_next_leaf(entries, &leaf, NIL))
		append(ledger, leaf);
	relata_entries_end(entries);
	if (ledger->tree.size > size && ledger->locked &&
		last_block(ledger)->count < RELATA_BLOCK_LEAVES)
		relata_block_store(last_block(ledger));
	return ledger->tree.size > size;
}

/* Seal the commits up to a time, or up to the ledger's stable time if that is earlier. */
void
relata_ledger_seal_until(RelataLedger *ledger, TimestampTz until)
{
	while (relata_ledger_seal_slice(ledger, Min(until, ledger->stable)))
		CHECK_FOR_INTERRUPTS();
}

/*
 * Wait for the stable time to cover every commit that ended before this call, and open the ledger
 * to seal them.  Raises an error in a mirror.
 */
static RelataLedger *
open_when_stable(void)
{
	RelataLedger *ledger;
	TimestampTz stable;

	/* It may lack tables, and would then sign leaves that its publisher does not have. */
	if (relata_database_is_mirror())
		relata_mirror_refuse("make checkpoints or proofs");
	stable = relata_wait_for_stable();
	ledger = relata_ledger_open();
	ledger->stable = stable;
	return ledger;
}

static void
seal_stable(void *ledger)
{
	relata_ledger_seal_until(ledger, DT_NOEND);
}

/* Open the ledger and seal every commit that ended before this call. */
RelataLedger *
relata_ledger_seal_all(void)
{
	RelataLedger *ledger = open_when_stable();

	seal_stable(ledger);
	return ledger;
}

/*
 * The same, but seal nothing if that would mean waiting for a table.  The caller passes the
 * commits that it needs to relata_ledger_seal_until().
 */
RelataLedger *
relata_ledger_seal_unless_locked(void)
{
	RelataLedger *ledger = open_when_stable();

	if (ledger->until >= ledger->stable ||
		relata_try_unless_locked(RELATA_TRY_AND_KEEP, seal_stable, ledger))
		return ledger;
	return open_when_stable();
}
