/*-------------------------------------------------------------------------
 * block.c
 *		The ledger's leaves, as relata.ledger stores them.
 *
 * Each row is a block of consecutive leaves, and only the last may be short of full.
 * Any node of the tree is thus in one row, or follows from one.  Blocks are small, since the
 * last is written again and again.  Eight full ones are later packed into one, which says only
 * once what its leaves have in common.  doc/formats/ledger.md describes the bytes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "feature/ledger/block.h"
#include "lib/codec/buffer.h"

#define BLOCK_FORMAT 1
#define BLOCK_FORMAT_PACKED 2

/* The low bits of a packed leaf's first number. */
#define LEAF_OTHER_SHAPE 1
#define LEAF_THIN 2
#define LEAF_FLAG_BITS 2

/* What a thin leaf keeps of its hash.  It only says where a fault lies. */
#define THIN_HASH_SIZE 2

enum
{
	BLOCK_NUMBER,
	BLOCK_CONTENT
};

/* Make an empty block, which is not packed. */
RelataBlock *
relata_block_create(int64 number)
{
	RelataBlock *block = palloc_object(RelataBlock);

	*block = (RelataBlock){number, RELATA_BLOCK_LEVEL, 0,
						   .leaves = palloc_array(RelataLeaf, RELATA_BLOCK_LEAVES)};
	return block;
}

/* The index in the ledger of a block's first leaf. */
uint64
relata_block_first_leaf(const RelataBlock *block)
{
	return (uint64) (block->number + 1) * RELATA_BLOCK_LEAVES - (1 << block->level);
}

/*
 * How many bytes of a group's sum a packed block keeps.  A change is found by the leaf's hash, and
 * is put down to the commit's row if no sum shows it.  The sums of versions also guide explain.c.
 */
static int
packed_sum_size(MerkleEntryKind kind)
{
	return kind == MERKLE_ENTRY_LOG ? 0 : kind == MERKLE_ENTRY_RECORD ? 2 :
																		4;
}

/* The bits of a group's sum that a block has.  The others are 0. */
uint32
relata_block_sum_mask(const RelataBlock *block, MerkleEntryKind kind)
{
	int size = block->level == RELATA_PACKED_LEVEL ? packed_sum_size(kind) : 4;

	return (uint32) ((UINT64CONST(1) << 8 * size) - 1);
}

static size_t
hash_size(const RelataLeaf *leaf)
{
	return leaf->thin ? THIN_HASH_SIZE : MERKLE_HASH_SIZE;
}

/* Does a stored leaf have this hash, as far as it has one? */
bool
relata_leaf_has_hash(const RelataLeaf *leaf, const MerkleHash *hash)
{
	return memcmp(leaf->hash.bytes, hash->bytes, hash_size(leaf)) == 0;
}

/* Begin a scan of relata.ledger from block number "first" on, with the latest snapshot. */
RelataOwnScan *
relata_block_scan_begin(int64 first, LOCKMODE lockmode)
{
	ScanKeyData key;

	ScanKeyInit(&key, BLOCK_NUMBER + 1, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(first));
	return relata_own_scan_begin("ledger", lockmode, NULL, 1, &key);
}

static bool
take_leaf(MerkleBytes *in, RelataLeaf *leaf)
{
	MerkleBytes rest;
	RelataGroup group;
	uint64 stamp;

	if (!merkle_take_integer(in, 8, &stamp) ||
		!merkle_take_copy(in, MERKLE_HASH_SIZE, leaf->hash.bytes))
		return false;
	leaf->stamp = (TimestampTz) stamp;
	rest = *in;
	while (rest.size > 0 && rest.data[0] != '\0')
		if (!relata_group_take(&rest, &group))
			return false;
	return merkle_take(in, in->size - rest.size, &leaf->groups) && merkle_take(in, 1, &rest);
}

/* Read a leaf of a packed block.  "shapes" has the groups of those before, each kind once. */
static bool
take_packed_leaf(MerkleBytes *bytes, RelataLeaf *leaf, TimestampTz before, List **shapes,
				 const MerkleBytes **shape)
{
	CodecReader in = {(const uint8 *) bytes->data, bytes->size, false};
	uint64 step = codec_get_varint(&in);
	uint64 number = step & LEAF_OTHER_SHAPE ? codec_get_varint(&in) : 0;
	StringInfoData groups;
	RelataGroup group;
	MerkleBytes rest;

	if ((step & LEAF_OTHER_SHAPE) && number == (uint64) list_length(*shapes))
	{
		rest.size = codec_get_varint(&in);
		rest.data = (const char *) codec_get_bytes(&in, rest.size);
		*shapes = lappend(*shapes, relata_copy(rest));
	}
	if (in.failed || number >= (uint64) list_length(*shapes))
		return false;
	if (step & LEAF_OTHER_SHAPE)
		*shape = list_nth(*shapes, (int) number);
	*bytes = (MerkleBytes){(const char *) in.next, in.left};
	leaf->stamp = (TimestampTz) ((uint64) before + (step >> LEAF_FLAG_BITS));
	leaf->thin = (step & LEAF_THIN) != 0;
	rest = **shape;
	groups = (StringInfoData){.data = palloc(rest.size + 1), .maxlen = (int) rest.size + 1};
	while (relata_group_take(&rest, &group))
	{
		uint64 sum = 0;

		if (!leaf->thin && !merkle_take_integer(bytes, packed_sum_size(group.kind), &sum))
			return false;
		group.sum = (uint32) sum;
		relata_group_put(&groups, &group);
	}
	leaf->groups = (MerkleBytes){groups.data, groups.len};
	return leaf->groups.size == (*shape)->size &&
		   merkle_take_copy(bytes, hash_size(leaf), leaf->hash.bytes);
}

static bool
take_packed_leaves(MerkleBytes *in, RelataBlock *block)
{
	const MerkleBytes *shape = NULL;
	List *shapes = NIL;
	uint64 stamp;

	if (!merkle_take_integer(in, 8, &stamp))
		return false;
	for (block->count = 0; block->count < RELATA_PACKED_LEAVES; block->count++)
	{
		if (!take_packed_leaf(in, &block->leaves[block->count], (TimestampTz) stamp, &shapes,
							  &shape))
			return false;
		stamp = block->leaves[block->count].stamp;
	}
	return (block->number + 1) % RELATA_PACKED_BLOCKS == 0;
}

/*
 * Decode the scan's current row into *block.  Returns false if it is malformed.
 * The leaves are in the current memory context.
 */
bool
relata_block_decode(const RelataOwnScan *scan, RelataBlock *block)
{
	bytea *content = DatumGetByteaPCopy(scan->values[BLOCK_CONTENT]);
	MerkleBytes in = {VARDATA(content), VARSIZE(content) - VARHDRSZ};
	uint64 format;

	*block = (RelataBlock){DatumGetInt64(scan->values[BLOCK_NUMBER]), .level = RELATA_BLOCK_LEVEL};
	if (block->number < 0 || block->number >= PG_INT64_MAX / RELATA_BLOCK_LEAVES ||
		!merkle_take_integer(&in, 1, &format) ||
		(format != BLOCK_FORMAT && format != BLOCK_FORMAT_PACKED))
		return false;
	if (format == BLOCK_FORMAT_PACKED)
		block->level = RELATA_PACKED_LEVEL;
	block->leaves = palloc0_array(RelataLeaf, 1 << block->level);
	if (format == BLOCK_FORMAT_PACKED && !take_packed_leaves(&in, block))
		return false;
	for (; block->count < RELATA_BLOCK_LEAVES && in.size > 0; block->count++)
		if (!take_leaf(&in, &block->leaves[block->count]))
			return false;
	if (block->count == 1 << block->level)
		block->nnodes =
			pg_rightmost_one_pos64(block->number + 1) + 1 + RELATA_BLOCK_LEVEL - block->level;
	return block->count > 0 &&
		   merkle_take_copy(&in, sizeof(MerkleHash) * block->nnodes, block->nodes) && in.size == 0;
}

/*
 * Get the root of the 2^level leaves that end with this block, if it is packed and has that.  This
 * decodes no leaves, and so spares most of the cost of opening the ledger.
 */
bool
relata_block_packed_node(int64 number, int level, MerkleHash *node)
{
	RelataOwnScan *scan = relata_block_scan_begin(number, AccessShareLock);
	int from_end = pg_rightmost_one_pos64(number + 1) + 1 + RELATA_BLOCK_LEVEL - level;
	bytea *content = relata_own_scan_next(scan, ForwardScanDirection) &&
							 DatumGetInt64(scan->values[BLOCK_NUMBER]) == number ?
						 DatumGetByteaPCopy(scan->values[BLOCK_CONTENT]) :
						 NULL;
	bool found = content != NULL && VARSIZE(content) > VARHDRSZ + sizeof(MerkleHash) * from_end &&
				 *VARDATA(content) == BLOCK_FORMAT_PACKED;

	Assert(level >= RELATA_PACKED_LEVEL && from_end > 0);
	if (found)
		memcpy(node, (char *) content + VARSIZE(content) - sizeof(MerkleHash) * from_end,
			   sizeof(MerkleHash));
	if (content != NULL)
		pfree(content);
	relata_own_scan_end(scan);
	return found;
}

/* Add a leaf to the tree, and to its last block, which has room.  The groups are not copied. */
void
relata_block_append(RelataBlock *block, MerkleTree *tree, const RelataLeaf *leaf)
{
	MerkleHash completed[MERKLE_LEVELS];
	int level = merkle_tree_append(tree, leaf->hash, completed);

	block->leaves[block->count++] = *leaf;
	block->nnodes = Max(level - block->level + 1, 0);
	memcpy(block->nodes, completed + block->level, sizeof(MerkleHash) * block->nnodes);
}

static bytea *
encode(const RelataBlock *block)
{
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendbyte(&out, BLOCK_FORMAT);
	for (int i = 0; i < block->count; i++)
	{
		pq_sendint64(&out, block->leaves[i].stamp);
		pq_sendbytes(&out, (const char *) block->leaves[i].hash.bytes, MERKLE_HASH_SIZE);
		pq_sendbytes(&out, block->leaves[i].groups.data, (int) block->leaves[i].groups.size);
		pq_sendbyte(&out, 0);
	}
	pq_sendbytes(&out, (const char *) block->nodes, (int) sizeof(MerkleHash) * block->nnodes);
	return pq_endtypsend(&out);
}

/* A leaf's groups with sums of 0. */
static MerkleBytes
shape_of(const RelataLeaf *leaf)
{
	MerkleBytes rest = leaf->groups;
	StringInfoData shape = {.data = palloc(rest.size + 1), .maxlen = (int) rest.size + 1};
	RelataGroup group;

	while (relata_group_take(&rest, &group))
		relata_group_put(&shape, &(RelataGroup){group.table_id, group.kind, 0});
	return (MerkleBytes){shape.data, shape.len};
}

static bytea *
encode_packed(const RelataBlock *block)
{
	CodecBuffer out = {.memory = &(CodecMemory){.allocate = palloc, .release = pfree}};
	MerkleBytes shapes[RELATA_PACKED_LEAVES];
	int nshapes = 0;
	int last = -1;

	codec_extend(&out, VARHDRSZ);
	codec_put_varint(&out, BLOCK_FORMAT_PACKED);
	merkle_put_integer(codec_extend(&out, 8), 8, block->leaves[0].stamp);
	for (int i = 0; i < block->count; i++)
	{
		const RelataLeaf *leaf = &block->leaves[i];
		uint64 step = (uint64) leaf->stamp - (uint64) block->leaves[Max(i - 1, 0)].stamp;
		MerkleBytes rest = leaf->groups;
		RelataGroup group;
		int number = 0;

		shapes[nshapes] = shape_of(leaf);
		while (number < nshapes && !merkle_bytes_equal(shapes[number], shapes[nshapes]))
			number++;
		codec_put_varint(&out, step << LEAF_FLAG_BITS | (number != last ? LEAF_OTHER_SHAPE : 0) |
								   (leaf->thin ? LEAF_THIN : 0));
		if (number != last)
			codec_put_varint(&out, last = number);
		if (number == nshapes)
		{
			codec_put_varint(&out, shapes[nshapes++].size);
			codec_put_bytes(&out, shapes[number].data, shapes[number].size);
		}
		while (!leaf->thin && relata_group_take(&rest, &group))
			merkle_put_integer(codec_extend(&out, packed_sum_size(group.kind)),
							   packed_sum_size(group.kind), group.sum);
		codec_put_bytes(&out, leaf->hash.bytes, hash_size(leaf));
	}
	codec_put_bytes(&out, block->nodes, sizeof(MerkleHash) * block->nnodes);
	SET_VARSIZE(out.bytes, out.size);
	return (bytea *) out.bytes;
}

static HeapTuple
form_row(const RelataOwnScan *scan, const RelataBlock *block)
{
	bytea *content = block->level == RELATA_PACKED_LEVEL ? encode_packed(block) : encode(block);
	Datum values[] = {Int64GetDatum(block->number), PointerGetDatum(content)};
	bool nulls[lengthof(values)] = {0};

	return heap_form_tuple(RelationGetDescr(scan->rel), values, nulls);
}

/* Does a stored block begin with or hold the leaves of ours, as far as both go? */
static bool
agrees(const RelataBlock *stored, const RelataBlock *block)
{
	int64 offset = (int64) (relata_block_first_leaf(block) - relata_block_first_leaf(stored));

	for (int i = 0; offset >= 0 && i < block->count && offset + i < stored->count; i++)
		if (stored->leaves[offset + i].stamp != block->leaves[i].stamp ||
			!relata_leaf_has_hash(&stored->leaves[offset + i], &block->leaves[i].hash))
			return false;
	return offset >= 0;
}

/*
 * Insert a block into relata.ledger, or extend the stored one.  The caller
 * holds the ledger's lock.  Another sealer may have stored the block, or its
 * first leaves, in the meantime.  Stored leaves are never changed: if they
 * differ from ours, that is reported as corruption.
 */
void
relata_block_store(const RelataBlock *block)
{
	RelataOwnScan *scan = relata_block_scan_begin(block->number, RowExclusiveLock);
	RelataBlock stored;

	if (!relata_own_scan_next(scan, ForwardScanDirection))
		CatalogTupleInsert(scan->rel, form_row(scan, block));
	else if (!relata_block_decode(scan, &stored) || !agrees(&stored, block))
		relata_block_report_damage(block->number);
	else if (stored.count < block->count)
		CatalogTupleUpdate(scan->rel, &scan->tuple->t_self, form_row(scan, block));
	relata_own_scan_end(scan);
	CommandCounterIncrement();
}

/* Have the eight blocks from this one on been packed?  No row is decoded. */
bool
relata_blocks_are_packed(int64 first)
{
	RelataOwnScan *scan = relata_block_scan_begin(first, AccessShareLock);
	bool packed = relata_own_scan_next(scan, ForwardScanDirection) &&
				  DatumGetInt64(scan->values[BLOCK_NUMBER]) != first;

	relata_own_scan_end(scan);
	return packed;
}

/*
 * Replace eight full blocks, from this one on, with a packed one.  If any is damaged they stay as
 * they are, for relata.verify() to report, and the result is false.  The caller holds
 * relata_commit_log_lock(), and frees what this allocates.
 */
bool
relata_blocks_pack(int64 first)
{
	RelataOwnScan *scan = relata_block_scan_begin(first, RowExclusiveLock);
	RelataBlock packed = {first + RELATA_PACKED_BLOCKS - 1, RELATA_PACKED_LEVEL, 0,
						  .leaves = palloc_array(RelataLeaf, RELATA_PACKED_LEAVES)};
	ItemPointerData rows[RELATA_PACKED_BLOCKS];
	RelataBlock block;
	int count = 0;

	Assert(first % RELATA_PACKED_BLOCKS == 0);
	while (count < RELATA_PACKED_BLOCKS && relata_own_scan_next(scan, ForwardScanDirection) &&
		   relata_block_decode(scan, &block) && block.number == first + count &&
		   block.count == RELATA_BLOCK_LEAVES)
	{
		rows[count++] = scan->tuple->t_self;
		memcpy(packed.leaves + packed.count, block.leaves, sizeof(RelataLeaf) * block.count);
		packed.count += block.count;
	}
	if (count == RELATA_PACKED_BLOCKS)
	{
		packed.nnodes = block.nnodes - (RELATA_PACKED_LEVEL - RELATA_BLOCK_LEVEL);
		memcpy(packed.nodes, block.nodes + (RELATA_PACKED_LEVEL - RELATA_BLOCK_LEVEL),
			   sizeof(MerkleHash) * packed.nnodes);
		for (int i = 0; i < count; i++)
			CatalogTupleDelete(scan->rel, &rows[i]);
		CatalogTupleInsert(scan->rel, form_row(scan, &packed));
	}
	relata_own_scan_end(scan);
	return count == RELATA_PACKED_BLOCKS;
}

/* Store a packed block again, once more of its leaves are thin.  The caller keeps others out. */
void
relata_block_replace(const RelataBlock *block)
{
	RelataOwnScan *scan = relata_block_scan_begin(block->number, RowExclusiveLock);

	Assert(block->level == RELATA_PACKED_LEVEL);
	if (!relata_own_scan_next(scan, ForwardScanDirection) ||
		DatumGetInt64(scan->values[BLOCK_NUMBER]) != block->number)
		relata_block_report_damage(block->number);
	CatalogTupleUpdate(scan->rel, &scan->tuple->t_self, form_row(scan, block));
	relata_own_scan_end(scan);
}

/* Raise the error that a block of the ledger is missing or corrupt. */
void
relata_block_report_damage(int64 number)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("block %lld of the relata ledger is missing or damaged", (long long) number),
			 errhint("Call relata.verify() to find what has changed.")));
}
