/*-------------------------------------------------------------------------
 * block.h
 *		The ledger's leaves, as relata.ledger stores them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_BLOCK_H
#define RELATA_LEDGER_BLOCK_H

#include "core/common/own_scan.h"
#include "feature/ledger/entries.h"

/* Stored blocks rely on these numbers.  A packed block takes the place of eight. */
#define RELATA_BLOCK_LEVEL 5
#define RELATA_BLOCK_LEAVES (1 << RELATA_BLOCK_LEVEL)
#define RELATA_PACKED_LEVEL 8
#define RELATA_PACKED_LEAVES (1 << RELATA_PACKED_LEVEL)
#define RELATA_PACKED_BLOCKS (RELATA_PACKED_LEAVES / RELATA_BLOCK_LEAVES)

typedef struct RelataBlock
{
	int64 number; /* if it is packed, that of the last block that it replaces */
	int level;
	int count;
	RelataLeaf *leaves; /* has room for 2^level */

	/* If it is full: the roots of the subtrees that end with it, from its own up. */
	int nnodes;
	MerkleHash nodes[MERKLE_LEVELS - RELATA_BLOCK_LEVEL];
} RelataBlock;

extern RelataBlock *relata_block_create(int64 number);
extern uint64 relata_block_first_leaf(const RelataBlock *block);
extern uint32 relata_block_sum_mask(const RelataBlock *block, MerkleEntryKind kind);
extern RelataOwnScan *relata_block_scan_begin(int64 first, LOCKMODE lockmode);
extern bool relata_block_decode(const RelataOwnScan *scan, RelataBlock *block);
extern bool relata_block_packed_node(int64 number, int level, MerkleHash *node);
extern void relata_block_append(RelataBlock *block, MerkleTree *tree, const RelataLeaf *leaf);
extern void relata_block_store(const RelataBlock *block);
extern bool relata_blocks_are_packed(int64 first);
extern bool relata_blocks_pack(int64 first);
extern void relata_block_replace(const RelataBlock *block);
extern bool relata_leaf_has_hash(const RelataLeaf *leaf, const MerkleHash *hash);
extern void relata_block_report_damage(int64 number);

#endif
