/*-------------------------------------------------------------------------
 * entries.c
 *		Sort the hashes of entries by commit, and make each commit's leaf.
 *
 * Tables give their versions in no order, and a commit can be of any size.  The hashes are
 * sorted in an array while they fit in work_mem, and otherwise by a tuplesort, which is slower.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "feature/ledger/entries.h"

#define SIGN_BIT (UINT64CONST(1) << 63)
#define FIRST_CAPACITY 64

/* The parts of an entry's key, in their order.  Signs are flipped, so that all are unsigned. */
enum
{
	KEY_STAMP,
	KEY_TABLE_ID,
	KEY_KIND,
	KEY_NUMBER,
	KEY_SYSTEM_FROM,
	KEY_WORDS
};

/* The key's words are big-endian, so entries are in order as bytes. */
typedef struct Entry
{
	uint64 key[KEY_WORDS];
	MerkleHash hash;
} Entry;

struct RelataEntries
{
	TimestampTz after;
	TimestampTz until;
	const TimestampTz *only; /* NULL for all in that range */
	Size nonly;
	ResourceOwner owner;
	Entry *array;
	Size capacity;
	Size count;
	Size taken;
	Tuplesortstate *sort; /* NULL while the array has them all */
	bool sorted;
	bool has_next;
	Entry next;
	MerkleTree tree;
	StringInfoData groups;
};

static inline int
compare_entries(const Entry *a, const Entry *b)
{
	for (int i = 0; i < KEY_WORDS; i++)
		if (a->key[i] != b->key[i])
			return pg_ntoh64(a->key[i]) < pg_ntoh64(b->key[i]) ? -1 : 1;
	return memcmp(a->hash.bytes, b->hash.bytes, MERKLE_HASH_SIZE);
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE Entry
#define ST_COMPARE(a, b) compare_entries(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Begin to collect the entries of the commits with stamps in (after, until]. */
RelataEntries *
relata_entries_begin(TimestampTz after, TimestampTz until)
{
	RelataEntries *entries = palloc0_object(RelataEntries);

	entries->after = after;
	entries->until = until;
	entries->owner = CurrentResourceOwner;
	entries->capacity = FIRST_CAPACITY;
	entries->array = palloc_array(Entry, entries->capacity);
	initStringInfo(&entries->groups);
	return entries;
}

/* Release the sort, and free the collection. */
void
relata_entries_end(RelataEntries *entries)
{
	if (entries->sort != NULL)
		tuplesort_end(entries->sort);
	pfree(entries->array);
	pfree(entries->groups.data);
	pfree(entries);
}

/* Lower the last stamp that is wanted.  No entry of a later commit may have been added. */
void
relata_entries_stop_at(RelataEntries *entries, TimestampTz until)
{
	entries->until = until;
}

/* Compare two stamps, for qsort() and bsearch(). */
int
relata_compare_stamps(const void *a, const void *b)
{
	return timestamptz_cmp_internal(*(const TimestampTz *) a, *(const TimestampTz *) b);
}

/* Want only the commits with these stamps, which are in order and are not copied. */
void
relata_entries_only(RelataEntries *entries, const TimestampTz *stamps, Size count)
{
	entries->only = stamps;
	entries->nonly = count;
}

/* Is the commit with this stamp among those being collected? */
bool
relata_entries_want(const RelataEntries *entries, TimestampTz stamp)
{
	return stamp > entries->after && stamp <= entries->until &&
		   (entries->only == NULL || bsearch(&stamp, entries->only, entries->nonly,
											 sizeof(TimestampTz), relata_compare_stamps) != NULL);
}

/* Move the array's entries to the tuplesort, as byteas. */
static void
spill(RelataEntries *entries)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(entries));
	ResourceOwner owner = CurrentResourceOwner;
	bytea *value = palloc(VARHDRSZ + sizeof(Entry));

	/* The sort's files must outlast the subtransaction in which a table is read. */
	CurrentResourceOwner = entries->owner;
	if (entries->sort == NULL)
		entries->sort =
			tuplesort_begin_datum(BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
								  InvalidOid, false, work_mem, NULL, TUPLESORT_NONE);
	SET_VARSIZE(value, VARHDRSZ + sizeof(Entry));
	for (; entries->count > 0; entries->count--)
	{
		memcpy(VARDATA(value), &entries->array[entries->count - 1], sizeof(Entry));
		tuplesort_putdatum(entries->sort, PointerGetDatum(value), false);
	}
	pfree(value);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(caller);
}

static void
make_room(RelataEntries *entries)
{
	Size capacity = 2 * entries->capacity;

	if (entries->sort != NULL || sizeof(Entry) * capacity > (Size) work_mem * 1024)
	{
		spill(entries);
		capacity = FIRST_CAPACITY;
	}
	entries->array = repalloc_huge(entries->array, sizeof(Entry) * capacity);
	entries->capacity = capacity;
}

/* Add the hash of one entry, in any order.  It is ignored if its commit is not wanted. */
void
relata_entries_add(RelataEntries *entries, RelataEntryKey key, MerkleHash hash)
{
	if (!relata_entries_want(entries, key.stamp))
		return;
	if (entries->count == entries->capacity)
		make_room(entries);
	entries->array[entries->count++] =
		(Entry){{pg_hton64(key.stamp ^ SIGN_BIT), pg_hton64(key.table_id), pg_hton64(key.kind),
				 pg_hton64(key.number ^ SIGN_BIT), pg_hton64(key.system_from ^ SIGN_BIT)},
				hash};
}

static void
sort_all(RelataEntries *entries)
{
	entries->sorted = true;
	if (entries->sort == NULL)
	{
		sort_entries(entries->array, entries->count);
		return;
	}
	spill(entries);
	tuplesort_performsort(entries->sort);
}

static void
advance(RelataEntries *entries)
{
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	entries->has_next = entries->sort == NULL ?
							entries->taken < entries->count :
							tuplesort_getdatum(entries->sort, true, true, &value, &isnull, NULL);
	if (entries->has_next && entries->sort == NULL)
		entries->next = entries->array[entries->taken++];
	else if (entries->has_next)
	{
		memcpy(&entries->next, VARDATA(DatumGetPointer(value)), sizeof(Entry));
		pfree(DatumGetPointer(value));
	}
}

static TimestampTz
stamp_of(const Entry *entry)
{
	return (TimestampTz) (pg_ntoh64(entry->key[KEY_STAMP]) ^ SIGN_BIT);
}

/* What an entry adds to the sum of its group. */
uint32
relata_share_of_sum(const MerkleHash *hash)
{
	uint32 word;

	memcpy(&word, hash->bytes, sizeof(word));
	return pg_ntoh32(word);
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

/* Append a group to a leaf's encoded groups. */
void
relata_group_put(StringInfo out, const RelataGroup *group)
{
	pq_sendbyte(out, group->kind);
	if (has_table(group->kind))
		pq_sendint64(out, group->table_id);
	pq_sendint32(out, group->sum);
}

/*
 * Read the next group off a leaf's encoded groups, which are in order of table
 * and kind.  Returns false at the end, or if they are malformed.
 */
bool
relata_group_take(MerkleBytes *groups, RelataGroup *group)
{
	size_t id_size = groups->size > 0 && has_table((uint8) groups->data[0]) ? sizeof(uint64) : 0;
	size_t size = 1 + id_size + sizeof(uint32);
	uint64 table_id = 0;
	uint32 sum;

	if (groups->size < size)
		return false;
	if (id_size > 0)
		memcpy(&table_id, groups->data + 1, sizeof(table_id));
	memcpy(&sum, groups->data + 1 + id_size, sizeof(sum));
	*group = (RelataGroup){pg_ntoh64(table_id), (uint8) groups->data[0], pg_ntoh32(sum)};
	*groups = (MerkleBytes){groups->data + size, groups->size - size};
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
	const Entry *item = &entries->next;
	RelataGroup group = {0};
	MerkleTree *tree = &entries->tree;
	MerkleHash root;

	if (!entries->sorted)
	{
		sort_all(entries);
		advance(entries);
	}
	if (!entries->has_next)
		return false;
	*leaf = (RelataLeaf){.stamp = stamp_of(item)};
	tree->size = 0;
	resetStringInfo(&entries->groups);
	for (; entries->has_next && stamp_of(item) == leaf->stamp; advance(entries))
	{
		RelataGroup next = {pg_ntoh64(item->key[KEY_TABLE_ID]),
							group_kind((MerkleEntryKind) pg_ntoh64(item->key[KEY_KIND])), 0};

		if (next.table_id != group.table_id || next.kind != group.kind)
		{
			if (tree->size > 0)
				relata_group_put(&entries->groups, &group);
			group = next;
		}
		group.sum += relata_share_of_sum(&item->hash);
		foreach_ptr(RelataWitness, witness, witnesses)
			show_witness(witness, &item->hash);
		merkle_tree_append(tree, item->hash, NULL);
	}
	relata_group_put(&entries->groups, &group);
	foreach_ptr(RelataWitness, witness, witnesses)
		merkle_tree_root(&witness->tree);
	root = merkle_tree_root(tree);
	leaf->hash = merkle_commit_leaf(leaf->stamp, tree->size, &root);
	leaf->groups = (MerkleBytes){entries->groups.data, entries->groups.len};
	return true;
}
