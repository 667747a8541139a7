/*-------------------------------------------------------------------------
 * compare.c
 *		Compare the leaves that the data gives with those that are stored.
 *
 * The stored leaves say which commit and table changed.  They prove nothing, as whoever
 * can change the data can change them too: that is for the checkpoint, which is compared
 * with the tree over them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/clock/at_stamp.h"
#include "core/clock/clock.h"
#include "core/table/journal.h"
#include "feature/ledger/compare.h"
#include "feature/ledger/flaw_report.h"

typedef struct Walk
{
	const RelataComparison *comparison;
	RelataFaults *faults;
	RelataFlawReport *flaws;
	MemoryContext block_context;
	RelataBlock stored;
	RelataBlock rebuilt; /* the same leaves, so far, with the nodes that they give */
	MerkleTree tree;
	bool ended;	 /* no stored leaf is left */
	bool broken; /* a block was lost, so the tree is not the ledger's */
} Walk;

static void
check_root(Walk *walk)
{
	const MerkleCheckpoint *checkpoint = walk->comparison->checkpoint;
	MerkleHash root;

	if (checkpoint == NULL || walk->tree.size != checkpoint->size)
		return;
	root = merkle_tree_root(&walk->tree);
	if (!merkle_hash_equal(&root, &checkpoint->root))
		relata_fault(walk->faults, 0, RELATA_NO_COMMIT, "checkpoint mismatch",
					 "The commits that the checkpoint covers are not those that it was made of. "
					 "They were rewritten, or rolled back and replaced, or it is of another "
					 "database.");
}

static void
report_block(Walk *walk, int64 number)
{
	char detail[80];

	snprintf(detail, sizeof(detail), "Block %lld of relata.ledger is missing or damaged.",
			 (long long) number);
	relata_fault(walk->faults, 0, RELATA_NO_COMMIT, "ledger changed", detail);
}

/* The first stored leaf that has not been passed; NULL at the end. */
static RelataLeaf *
stored_leaf(Walk *walk)
{
	RelataOwnScan *blocks = walk->comparison->blocks;

	while (!walk->ended && walk->rebuilt.count == walk->stored.count)
	{
		int64 expected = (int64) (walk->tree.size / RELATA_BLOCK_LEAVES);
		MemoryContext caller;
		bool decoded;

		walk->ended = !relata_own_scan_next(blocks, ForwardScanDirection);
		if (walk->ended)
			break;
		MemoryContextReset(walk->block_context);
		caller = MemoryContextSwitchTo(walk->block_context);
		decoded = relata_block_decode(blocks, &walk->stored);
		MemoryContextSwitchTo(caller);
		walk->rebuilt = (RelataBlock){walk->stored.number, walk->stored.level, 0,
									  .leaves = walk->stored.leaves};
		if (!decoded)
			walk->stored.count = 0;
		if (!decoded ||
			(!walk->broken && relata_block_first_leaf(&walk->stored) != walk->tree.size))
		{
			report_block(walk, decoded ? expected : walk->stored.number);
			walk->broken = true;
		}
	}
	return walk->ended ? NULL : &walk->stored.leaves[walk->rebuilt.count];
}

static void
pass_stored_leaf(Walk *walk)
{
	relata_block_append(&walk->rebuilt, &walk->tree, &walk->stored.leaves[walk->rebuilt.count]);
	if (!walk->broken && walk->rebuilt.count == 1 << walk->rebuilt.level &&
		memcmp(walk->rebuilt.nodes, walk->stored.nodes, sizeof(MerkleHash) * walk->stored.nnodes) !=
			0)
		report_block(walk, walk->stored.number);
	check_root(walk);
}

static bool
was_unreadable(const Walk *walk, uint64 table_id)
{
	foreach_ptr(const uint64, unreadable_id, walk->comparison->unreadable)
		if (*unreadable_id == table_id)
			return true;
	return false;
}

/* Report a fault of a whole commit once for each of its tables. */
static void
report_commit(Walk *walk, const RelataLeaf *leaf, const char *fault, const char *detail)
{
	MerkleBytes groups = leaf->groups;
	RelataGroup group;
	uint64 last = 0;

	while (relata_group_take(&groups, &group))
		if (group.table_id != last)
			relata_fault(walk->faults, last = group.table_id, leaf->stamp, fault, detail);
	if (last == 0)
		relata_fault(walk->faults, 0, leaf->stamp, fault, detail);
}

static void
report_group(Walk *walk, const RelataLeaf *stored, const RelataGroup *group)
{
	switch (group->kind)
	{
		case MERKLE_ENTRY_OPENING:
			if (!was_unreadable(walk, group->table_id))
				relata_fault(walk->faults, group->table_id, stored->stamp, "versions changed",
							 "A version that this commit opened, closed or converted was changed, "
							 "added or removed.");
			break;
		case MERKLE_ENTRY_EVENT:
			relata_fault(walk->faults, group->table_id, stored->stamp, "events changed",
						 "A row of relata.event_log was changed, added or removed.");
			break;
		case MERKLE_ENTRY_REVISION:
			relata_fault(walk->faults, group->table_id, stored->stamp, "schema changed",
						 "A row of relata.schema_log was changed, added or removed.");
			break;
		case MERKLE_ENTRY_REMOVAL:
			relata_fault(walk->faults, group->table_id, stored->stamp, "removals changed",
						 "A row of relata.ledger_removed was changed, added or removed.");
			break;
		case MERKLE_ENTRY_RECORD:
			report_commit(walk, stored, "provenance changed",
						  "A provenance record of this commit was changed, added or removed.");
			break;
		default:
			report_commit(walk, stored, "commit changed",
						  "A row of relata.commit_log was changed, added or removed.");
			break;
	}
}

static int
compare_groups(const RelataGroup *a, const RelataGroup *b)
{
	if (a->table_id != b->table_id)
		return a->table_id < b->table_id ? -1 : 1;
	return (int) a->kind - (int) b->kind;
}

static void
compare_leaves(Walk *walk, const RelataLeaf *stored, const RelataLeaf *found)
{
	MerkleBytes lists[] = {stored->groups, found->groups};
	RelataGroup groups[2];
	bool more[2];
	bool reported = false;

	if (merkle_hash_equal(&stored->hash, &found->hash) ||
		relata_flaw_report_commit(walk->flaws, stored, found))
		return;
	for (int i = 0; i < 2; i++)
		more[i] = relata_group_take(&lists[i], &groups[i]);
	while (more[0] || more[1])
	{
		int order = more[0] && more[1] ? compare_groups(&groups[0], &groups[1]) : more[1] - more[0];

		if (order != 0 ||
			groups[0].sum != (groups[1].sum & relata_block_sum_mask(&walk->stored, groups[1].kind)))
		{
			report_group(walk, stored, &groups[order > 0]);
			reported = true;
		}
		if (order <= 0)
			more[0] = relata_group_take(&lists[0], &groups[0]);
		if (order >= 0)
			more[1] = relata_group_take(&lists[1], &groups[1]);
	}
	if (!reported)
		report_commit(walk, stored, "commit changed",
					  "The commit does not have the hash that the ledger has for it.");
}

/* A thin leaf takes its hash from the data.  Its block's root, and the checkpoint, test that. */
static void
fill_thin_leaf(Walk *walk, RelataLeaf *stored, const RelataLeaf *found)
{
	if (!relata_leaf_has_hash(stored, &found->hash))
		report_commit(walk, stored, "commit changed",
					  "The commit's versions have expired. What is left of it was changed, or a "
					  "version was added to it.");
	stored->hash = found->hash;
}

static bool
is_logged(const RelataLeaf *leaf)
{
	MerkleBytes groups = leaf->groups;
	RelataGroup group;

	while (relata_group_take(&groups, &group))
		if (group.kind == MERKLE_ENTRY_LOG)
			return true;
	return false;
}

/*
 * Check a leaf that the data gives, for a stamp with no stored leaf.  That is a
 * fault unless it is a logged commit that the ledger has not reached yet, or
 * this transaction's own work.
 */
static void
check_unsealed(Walk *walk, const RelataLeaf *found)
{
	if (found->stamp == RELATA_PROVISIONAL &&
		(relata_journal_length() > 0 || relata_at_stamp_pending()))
		return;
	if (found->stamp == RELATA_PROVISIONAL && relata_flaw_report_unstamped(walk->flaws, found))
		return;
	if (!is_logged(found))
		report_commit(walk, found, "commit unknown",
					  "Something is dated at this time, at which nothing committed.");
	else if (!walk->ended)
		report_commit(walk, found, "commit added",
					  "The ledger has later commits, and not this one.");
	else if (found->stamp <= walk->comparison->stable)
	{
		merkle_tree_append(&walk->tree, found->hash, NULL);
		check_root(walk);
	}
}

static void
check_size(Walk *walk)
{
	const MerkleCheckpoint *checkpoint = walk->comparison->checkpoint;

	if (checkpoint != NULL && walk->tree.size < checkpoint->size)
		relata_fault(walk->faults, 0, RELATA_NO_COMMIT, "rolled back",
					 psprintf("The checkpoint covers " UINT64_FORMAT
							  " commits, and the database has " UINT64_FORMAT ".%s",
							  checkpoint->size, walk->tree.size,
							  RecoveryInProgress() ?
								  " This standby may have yet to replay the rest." :
								  ""));
}

/*
 * Go through the stored leaves and those that "entries" gives, in order of
 * stamp, and report each difference to comparison->faults.  The tree is also
 * checked against the checkpoint, if there is one.  All entries must have been
 * added; this consumes them.
 */
void
relata_compare(const RelataComparison *comparison, RelataEntries *entries)
{
	Walk *walk = palloc0_object(Walk);
	RelataLeaf *stored;
	RelataLeaf found;
	bool more = relata_entries_next_leaf(entries, &found, NIL);

	walk->comparison = comparison;
	walk->faults = comparison->faults;
	walk->flaws = relata_flaw_report_begin(walk->faults);
	walk->block_context = AllocSetContextCreate(CurrentMemoryContext, "relata ledger block",
												ALLOCSET_DEFAULT_SIZES);
	check_root(walk);
	while ((stored = stored_leaf(walk)) != NULL || more)
	{
		if (!more || (stored != NULL && stored->stamp < found.stamp))
		{
			report_commit(walk, stored, "commit removed",
						  "Nothing is left of a commit that the ledger has.");
			pass_stored_leaf(walk);
			continue;
		}
		if (stored != NULL && stored->stamp == found.stamp)
		{
			if (stored->thin)
				fill_thin_leaf(walk, stored, &found);
			else
				compare_leaves(walk, stored, &found);
			pass_stored_leaf(walk);
		}
		else
			check_unsealed(walk, &found);
		more = relata_entries_next_leaf(entries, &found, NIL);
	}
	check_size(walk);
	relata_flaw_report_end(walk->flaws);
}
