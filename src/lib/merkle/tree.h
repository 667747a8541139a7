/*-------------------------------------------------------------------------
 * tree.h
 *		The Merkle tree of RFC 9162, section 2.1, and its proofs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_TREE_H
#define RELATA_MERKLE_TREE_H

#include "lib/merkle/hash.h"

#define MERKLE_LEVELS 64

/* An inclusion or consistency proof, from the bottom up. */
typedef struct MerklePath
{
	int count;
	MerkleHash hashes[MERKLE_LEVELS + 1];
} MerklePath;

/*
 * What appending needs of a tree: the roots of its perfect subtrees, one for each
 * bit that is set in its size.  A tree that is all zeros is empty.
 */
typedef struct MerkleTree
{
	uint64_t size;
	MerkleHash peaks[MERKLE_LEVELS];

	/* If set, appending, and then taking the root once, gather a leaf's path. */
	MerklePath *path;
	uint64_t watched;
} MerkleTree;

/* Gives the root of the 2^level leaves that start at index * 2^level. */
typedef MerkleHash (*MerkleSubtree)(void *source, int level, uint64_t index);

extern int merkle_tree_append(MerkleTree *tree, MerkleHash leaf, MerkleHash *completed);
extern MerkleHash merkle_tree_root(const MerkleTree *tree);
extern void merkle_tree_load(MerkleTree *tree, uint64_t size, MerkleSubtree subtree, void *source);

extern void merkle_prove_inclusion(MerklePath *path, uint64_t index, uint64_t size,
								   MerkleSubtree subtree, void *source);
extern void merkle_prove_consistency(MerklePath *path, uint64_t old_size, uint64_t size,
									 MerkleSubtree subtree, void *source);

extern bool merkle_root_from_path(const MerklePath *path, uint64_t index, uint64_t size,
								  MerkleHash leaf, MerkleHash *root);
extern bool merkle_check_consistency(const MerklePath *path, uint64_t old_size,
									 const MerkleHash *old_root, uint64_t size,
									 const MerkleHash *root);

#endif
