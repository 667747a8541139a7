/*-------------------------------------------------------------------------
 * tree.c
 *		The Merkle tree of RFC 9162, section 2.1, and its proofs.
 *
 * Sizes are below 2^63.
 *-------------------------------------------------------------------------
 */
#include "lib/merkle/tree.h"

/* Join two subtrees, whose leaves are [first, middle) and [middle, size). */
static MerkleHash
join(const MerkleTree *tree, int level, const MerkleHash *right, uint64_t size)
{
	uint64_t first = (size - 1) >> level >> 1 << level << 1;
	uint64_t middle = first + ((uint64_t) 1 << level);

	if (tree->path != NULL && tree->watched >= first && tree->watched < size)
		tree->path->hashes[tree->path->count++] = tree->watched < middle ? *right :
																		   tree->peaks[level];
	return merkle_node_hash(&tree->peaks[level], right);
}

/*
 * Add a leaf to a tree.
 *
 * Returns the level of the largest perfect subtree that ends with this leaf.
 * "completed", unless NULL, gets the root of each such subtree, by level.
 */
int
merkle_tree_append(MerkleTree *tree, MerkleHash leaf, MerkleHash *completed)
{
	MerkleHash hash = leaf;
	int level = 0;

	for (;; level++)
	{
		if (completed != NULL)
			completed[level] = hash;
		if (!(tree->size >> level & 1))
			break;
		hash = join(tree, level, &hash, tree->size + 1);
	}
	tree->peaks[level] = hash;
	tree->size++;
	return level;
}

/* Return the root hash of the leaves added so far, by joining the tree's complete subtrees. */
MerkleHash
merkle_tree_root(const MerkleTree *tree)
{
	int level = 0;
	MerkleHash root;

	if (tree->size == 0)
		return merkle_sha256("", 0);
	while (!(tree->size >> level & 1))
		level++;
	root = tree->peaks[level];
	while (tree->size >> ++level != 0)
		if (tree->size >> level & 1)
			root = join(tree, level, &root, tree->size);
	return root;
}

/* "first" is a multiple of the largest power of two in "size". */
static void
load_range(MerkleTree *tree, uint64_t first, uint64_t size, MerkleSubtree subtree, void *source)
{
	tree->size = size;
	tree->path = NULL;
	for (int level = 0; size >> level != 0; level++)
		if (size >> level & 1)
			tree->peaks[level] = subtree(source, level, ((first + size) >> level) - 1);
}

/* Make the tree of the source's first leaves. */
void
merkle_tree_load(MerkleTree *tree, uint64_t size, MerkleSubtree subtree, void *source)
{
	load_range(tree, 0, size, subtree, source);
}

static void
add_range(MerklePath *path, uint64_t first, uint64_t end, MerkleSubtree subtree, void *source)
{
	MerkleTree tree;

	load_range(&tree, first, end - first, subtree, source);
	path->hashes[path->count++] = merkle_tree_root(&tree);
}

/* Where a range of two or more leaves divides. */
static uint64_t
split(uint64_t first, uint64_t end)
{
	uint64_t left = 1;

	while (left * 2 < end - first)
		left *= 2;
	return first + left;
}

static void
reverse(MerklePath *path)
{
	for (int low = 0, high = path->count - 1; low < high; low++, high--)
	{
		MerkleHash hash = path->hashes[low];

		path->hashes[low] = path->hashes[high];
		path->hashes[high] = hash;
	}
}

/* Narrow a range to the half that holds a leaf, and add the other half to the path. */
static void
descend(MerklePath *path, uint64_t index, uint64_t *first, uint64_t *end, MerkleSubtree subtree,
		void *source)
{
	uint64_t middle = split(*first, *end);

	if (index < middle)
	{
		add_range(path, middle, *end, subtree, source);
		*end = middle;
	}
	else
	{
		add_range(path, *first, middle, subtree, source);
		*first = middle;
	}
}

/*
 * Fill *path with the proof that leaf "index" is in the tree of the first
 * "size" leaves.  "subtree" is called with "source" for the hashes of complete
 * subtrees.  The index must be less than the size.
 */
void
merkle_prove_inclusion(MerklePath *path, uint64_t index, uint64_t size, MerkleSubtree subtree,
					   void *source)
{
	uint64_t first = 0;

	path->count = 0;
	while (size - first > 1)
		descend(path, index, &first, &size, subtree, source);
	reverse(path);
}

/* Empty if the old tree is empty, or of the same size. */
void
merkle_prove_consistency(MerklePath *path, uint64_t old_size, uint64_t size, MerkleSubtree subtree,
						 void *source)
{
	uint64_t first = 0;

	path->count = 0;
	while (old_size > 0 && size > old_size)
		descend(path, old_size - 1, &first, &size, subtree, source);
	if (first > 0)
		add_range(path, first, old_size, subtree, source);
	reverse(path);
}

/*
 * Climb from node "index" of a level whose last node is "last".  "left_only" takes
 * only the hashes on the left, which gives the root of the tree that ended there.
 */
static bool
climb(const MerkleHash *hashes, int count, uint64_t index, uint64_t last, MerkleHash *root,
	  MerkleHash *left_only)
{
	for (int i = 0; i < count; i++, index >>= 1, last >>= 1)
	{
		if (last == 0)
			return false;

		/* A last node with no sibling moves up as it is. */
		while (index == last && !(index & 1))
			index = last >>= 1;
		if (index & 1)
		{
			*root = merkle_node_hash(&hashes[i], root);
			if (left_only != NULL)
				*left_only = merkle_node_hash(&hashes[i], left_only);
		}
		else
			*root = merkle_node_hash(root, &hashes[i]);
	}
	return last == 0;
}

/*
 * Compute the root that an inclusion proof leads to.  False if the path cannot
 * be that of this leaf in a tree of this size.
 */
bool
merkle_root_from_path(const MerklePath *path, uint64_t index, uint64_t size, MerkleHash leaf,
					  MerkleHash *root)
{
	*root = leaf;
	return index < size && climb(path->hashes, path->count, index, size - 1, root, NULL);
}

/* Does the path prove that the tree of "size" leaves begins with that of old_size leaves? */
bool
merkle_check_consistency(const MerklePath *path, uint64_t old_size, const MerkleHash *old_root,
						 uint64_t size, const MerkleHash *root)
{
	uint64_t index = old_size - 1;
	uint64_t last = size - 1;
	MerkleHash old_hash;
	MerkleHash hash;
	int start;

	if (old_size == 0 || old_size == size)
	{
		hash = old_size == 0 ? merkle_sha256("", 0) : *root;
		return path->count == 0 && merkle_hash_equal(old_root, &hash);
	}
	if (old_size > size || path->count == 0)
		return false;
	for (; index & 1; index >>= 1)
		last >>= 1;

	/* The path leaves out an old root that is itself a node of the new tree. */
	start = index == 0 ? 0 : 1;
	old_hash = hash = start == 0 ? *old_root : path->hashes[0];
	return climb(path->hashes + start, path->count - start, index, last, &hash, &old_hash) &&
		   merkle_hash_equal(&old_hash, old_root) && merkle_hash_equal(&hash, root);
}
