/*-------------------------------------------------------------------------
 * entries.c
 *		Sort the hashes of entries by commit, and make each commit's leaf.
 *
 * Tables give their versions in no order, and a commit can be of any size, so the
 * hashes go through a sort that spills beyond work_mem.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/resowner.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "feature/ledger/entries.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* A bytea whose order is that of the keys: big-endian, with signs flipped. */
typedef struct SortedEntry
{
	char header[VARHDRSZ];
	uint8 stamp[8];
	uint8 table_id[8];
	uint8 kind;
	uint8 number[8];
	uint8 system_from[8];
	MerkleHash hash;
} SortedEntry;

struct RelataEntries
{
	TimestampTz after;
	TimestampTz until;
	ResourceOwner owner;
	Tuplesortstate *sort;
	bool sorted;
	bool has_next;
	SortedEntry next;
	MerkleTree tree;
	StringInfoData groups;
};

/* Begin to collect the entries of the commits with stamps in (after, until]. */
RelataEntries *
relata_entries_begin(TimestampTz after, TimestampTz until)
{
	RelataEntries *entries = palloc0_object(RelataEntries);

	entries->after = after;
	entries->until = until;
	entries->owner = CurrentResourceOwner;
	entries->sort = tuplesort_begin_datum(BYTEAOID,
										  lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
										  InvalidOid, false, work_mem, NULL, TUPLESORT_NONE);
	initStringInfo(&entries->groups);
	return entries;
}

/* Release the sort, and free the collection. */
void
relata_entries_end(RelataEntries *entries)
{
	tuplesort_end(entries->sort);
	pfree(entries->groups.data);
	pfree(entries);
}

/* Lower the last stamp that is wanted.  No entry of a later commit may have been added. */
void
relata_entries_stop_at(RelataEntries *entries, TimestampTz until)
{
	entries->until = until;
}

/* Is the commit with this stamp among those being collected? */
bool
relata_entries_want(const RelataEntries *entries, TimestampTz stamp)
{
	return stamp > entries->after && stamp <= entries->until;
}

static void
put_word(uint8 *place, uint64 value)
{
	value = pg_hton64(value);
	memcpy(place, &value, sizeof(value));
}

static uint64
get_word(const uint8 *place)
{
	uint64 value;

	memcpy(&value, place, sizeof(value));
	return pg_ntoh64(value);
}

/* Add the hash of one entry, in any order.  It is ignored if its commit is not wanted. */
void
relata_entries_add(RelataEntries *entries, RelataEntryKey key, MerkleHash hash)
{
	ResourceOwner caller = CurrentResourceOwner;
	union
	{
		SortedEntry item;
		int32 alignment;
	} buffer;

	if (!relata_entries_want(entries, key.stamp))
		return;
	SET_VARSIZE(&buffer, sizeof(SortedEntry));
	put_word(buffer.item.stamp, key.stamp ^ SIGN_BIT);
	put_word(buffer.item.table_id, key.table_id);
	buffer.item.kind = key.kind;
	put_word(buffer.item.number, key.number ^ SIGN_BIT);
	put_word(buffer.item.system_from, key.system_from ^ SIGN_BIT);
	buffer.item.hash = hash;

	/* The sort's files must outlast the subtransaction in which a table is read. */
	CurrentResourceOwner = entries->owner;
	tuplesort_putdatum(entries->sort, PointerGetDatum(&buffer), false);
	CurrentResourceOwner = caller;
}

static void
advance(RelataEntries *entries)
{
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	entries->has_next = tuplesort_getdatum(entries->sort, true, true, &value, &isnull, NULL);
	if (!entries->has_next)
		return;
	memcpy(&entries->next, DatumGetPointer(value), sizeof(SortedEntry));
	pfree(DatumGetPointer(value));
}

static bool
has_table(MerkleEntryKind kind)
{
	return kind != MERKLE_ENTRY_LOG && kind != MERKLE_ENTRY_RECORD;
}

static MerkleEntryKind
group_kind(MerkleEntryKind kind)
{
	return kind == MERKLE_ENTRY_CLOSING || kind == MERKLE_ENTRY_CONVERSION ? MERKLE_ENTRY_OPENING :
																			 kind;
}

static void
put_group(StringInfo out, const RelataGroup *group)
{
	uint8 bytes[1 + 8 + 4] = {group->kind};
	uint8 *end = merkle_put_integer(merkle_put_integer(bytes + 1, has_table(group->kind) ? 8 : 0,
													   group->table_id),
									4, group->sum);

	appendBinaryStringInfo(out, (char *) bytes, (int) (end - bytes));
}

/*
 * Read the next group off a leaf's encoded groups, which are in order of table
 * and kind.  Returns false at the end, or if they are malformed.
 */
bool
relata_group_take(MerkleBytes *groups, RelataGroup *group)
{
	uint64 kind;
	uint64 sum;

	if (!merkle_take_integer(groups, 1, &kind) ||
		!merkle_take_integer(groups, has_table(kind) ? 8 : 0, &group->table_id) ||
		!merkle_take_integer(groups, 4, &sum))
		return false;
	group->kind = kind;
	group->sum = (uint32) sum;
	return true;
}

static void
show_witness(RelataWitness *witness, const MerkleHash *hash)
{
	if (!witness->found && merkle_hash_equal(&witness->hash, hash))
	{
		witness->found = true;
		witness->tree.path = &witness->path;
		witness->tree.watched = witness->tree.size;
	}
	merkle_tree_append(&witness->tree, *hash, NULL);
}

/*
 * Compute the leaf of the next commit, in order of stamp, or return false at
 * the end.  No entry may be added after the first call.  The leaf's groups are
 * valid until the next call.  Each RelataWitness in "witnesses" collects the
 * path from its entry to the commit's root, for a proof.
 */
bool
relata_entries_next_leaf(RelataEntries *entries, RelataLeaf *leaf, const List *witnesses)
{
	const SortedEntry *item = &entries->next;
	RelataGroup group = {0};
	MerkleTree *tree = &entries->tree;
	MerkleHash root;

	if (!entries->sorted)
	{
		entries->sorted = true;
		tuplesort_performsort(entries->sort);
		advance(entries);
	}
	if (!entries->has_next)
		return false;
	leaf->stamp = (TimestampTz) (get_word(item->stamp) ^ SIGN_BIT);
	tree->size = 0;
	resetStringInfo(&entries->groups);
	for (; entries->has_next && (TimestampTz) (get_word(item->stamp) ^ SIGN_BIT) == leaf->stamp;
		 advance(entries))
	{
		RelataGroup next = {get_word(item->table_id), group_kind(item->kind), 0};

		if (next.table_id != group.table_id || next.kind != group.kind)
		{
			if (tree->size > 0)
				put_group(&entries->groups, &group);
			group = next;
		}
		group.sum += get_word(item->hash.bytes) >> 32;
		foreach_ptr(RelataWitness, witness, witnesses)
			show_witness(witness, &item->hash);
		merkle_tree_append(tree, item->hash, NULL);
	}
	put_group(&entries->groups, &group);
	foreach_ptr(RelataWitness, witness, witnesses)
		merkle_tree_root(&witness->tree);
	root = merkle_tree_root(tree);
	leaf->hash = merkle_commit_leaf(leaf->stamp, tree->size, &root);
	leaf->groups = (MerkleBytes){entries->groups.data, entries->groups.len};
	return true;
}
