/*-------------------------------------------------------------------------
 * block.c
 *		The ledger's leaves, as relata.ledger stores them.
 *
 * Each row is a block of consecutive leaves, and only the last may be short of full.
 * Any node of the tree is thus in one row, or follows from one.  doc/formats/ledger.md
 * describes the bytes.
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
#include "feature/ledger/block.h"

#define BLOCK_FORMAT 1

enum
{
	BLOCK_NUMBER,
	BLOCK_CONTENT
};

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

/*
 * Decode the scan's current row into *block.  Returns false if it is malformed.
 * The leaves' groups point into a copy in the current memory context.
 */
bool
relata_block_decode(const RelataOwnScan *scan, RelataBlock *block)
{
	bytea *content = DatumGetByteaPCopy(scan->values[BLOCK_CONTENT]);
	MerkleBytes in = {VARDATA(content), VARSIZE(content) - VARHDRSZ};
	uint64 format;

	block->number = DatumGetInt64(scan->values[BLOCK_NUMBER]);
	if (block->number < 0 || block->number >= PG_INT64_MAX / RELATA_BLOCK_LEAVES ||
		!merkle_take_integer(&in, 1, &format) || format != BLOCK_FORMAT)
		return false;
	for (block->count = 0; block->count < RELATA_BLOCK_LEAVES && in.size > 0; block->count++)
		if (!take_leaf(&in, &block->leaves[block->count]))
			return false;
	block->nnodes = block->count == RELATA_BLOCK_LEAVES ?
						pg_rightmost_one_pos64(block->number + 1) + 1 :
						0;
	return block->count > 0 &&
		   merkle_take_copy(&in, sizeof(MerkleHash) * block->nnodes, block->nodes) && in.size == 0;
}

/* Add a leaf to the tree, and to its last block, which has room.  The groups are not copied. */
void
relata_block_append(RelataBlock *block, MerkleTree *tree, const RelataLeaf *leaf)
{
	MerkleHash completed[MERKLE_LEVELS];
	int level = merkle_tree_append(tree, leaf->hash, completed);

	block->leaves[block->count++] = *leaf;
	block->nnodes = Max(level - RELATA_BLOCK_LEVEL + 1, 0);
	memcpy(block->nodes, completed + RELATA_BLOCK_LEVEL, sizeof(MerkleHash) * block->nnodes);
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
	bytea *content = encode(block);
	Datum values[] = {Int64GetDatum(block->number), PointerGetDatum(content)};
	bool nulls[lengthof(values)] = {0};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(scan->rel), values, nulls);

	if (!relata_own_scan_next(scan, ForwardScanDirection))
		CatalogTupleInsert(scan->rel, tuple);
	else
	{
		bytea *stored = DatumGetByteaPP(scan->values[BLOCK_CONTENT]);
		Size size = VARSIZE_ANY_EXHDR(stored);

		if (DatumGetInt64(scan->values[BLOCK_NUMBER]) != block->number ||
			memcmp(VARDATA_ANY(stored), VARDATA(content), Min(size, VARSIZE_ANY_EXHDR(content))) !=
				0)
			relata_block_report_damage(block->number);
		if (size < VARSIZE_ANY_EXHDR(content))
			CatalogTupleUpdate(scan->rel, &scan->tuple->t_self, tuple);
	}
	relata_own_scan_end(scan);
	CommandCounterIncrement();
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
