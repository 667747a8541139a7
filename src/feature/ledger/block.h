/*-------------------------------------------------------------------------
 * block.h
 *		The ledger's leaves, as relata.ledger stores them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_BLOCK_H
#define RELATA_LEDGER_BLOCK_H

#include "core/common/own_scan.h"
#include "feature/ledger/entries.h"

/* Stored blocks rely on the number. */
#define RELATA_BLOCK_LEVEL 5
#define RELATA_BLOCK_LEAVES (1 << RELATA_BLOCK_LEVEL)

typedef struct RelataBlock
{
	int64 number;
	int count;
	RelataLeaf leaves[RELATA_BLOCK_LEAVES];

	/* If it is full: the roots of the subtrees that end with it, from its own up. */
	int nnodes;
	MerkleHash nodes[MERKLE_LEVELS - RELATA_BLOCK_LEVEL];
} RelataBlock;

extern RelataOwnScan *relata_block_scan_begin(int64 first, LOCKMODE lockmode);
extern bool relata_block_decode(const RelataOwnScan *scan, RelataBlock *block);
extern void relata_block_append(RelataBlock *block, MerkleTree *tree, const RelataLeaf *leaf);
extern void relata_block_store(const RelataBlock *block);
extern void relata_block_report_damage(int64 number);

#endif
