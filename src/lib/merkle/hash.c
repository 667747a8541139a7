/*-------------------------------------------------------------------------
 * hash.c
 *		SHA-256, and the leaf and node hashes of RFC 9162.
 *
 * OpenSSL's uses the processor's vector or SHA instructions, and libsodium's does not.
 * Its older interface keeps the state on the stack, which an error cannot leak.
 *-------------------------------------------------------------------------
 */
#define OPENSSL_API_COMPAT 0x10101000L

#include <string.h>

#include "lib/merkle/hash.h"

static const uint8_t leaf_prefix = 0;
static const uint8_t node_prefix = 1;

/* Start a SHA-256 hash.  The hasher needs no cleanup. */
void
merkle_hash_begin(MerkleHasher *hasher)
{
	SHA256_Init(&hasher->state);
}

/* Add bytes to a hash that has been started. */
void
merkle_hash_add(MerkleHasher *hasher, const void *data, size_t size)
{
	SHA256_Update(&hasher->state, data, size);
}

/* Finish a hash and return it. */
MerkleHash
merkle_hash_end(MerkleHasher *hasher)
{
	MerkleHash hash;

	SHA256_Final(hash.bytes, &hasher->state);
	return hash;
}

/* Start the hash of a leaf whose data will be added in pieces. */
void
merkle_hash_begin_leaf(MerkleHasher *hasher)
{
	merkle_hash_begin(hasher);
	merkle_hash_add(hasher, &leaf_prefix, 1);
}

/* Return the plain SHA-256 of some bytes. */
MerkleHash
merkle_sha256(const void *data, size_t size)
{
	MerkleHasher hasher;

	merkle_hash_begin(&hasher);
	merkle_hash_add(&hasher, data, size);
	return merkle_hash_end(&hasher);
}

/* Return the hash of a leaf.  A prefix keeps it distinct from that of any inner node. */
MerkleHash
merkle_leaf_hash(const void *data, size_t size)
{
	MerkleHasher hasher;

	merkle_hash_begin_leaf(&hasher);
	merkle_hash_add(&hasher, data, size);
	return merkle_hash_end(&hasher);
}

/* Return the hash of the inner node that has these two children. */
MerkleHash
merkle_node_hash(const MerkleHash *left, const MerkleHash *right)
{
	uint8_t node[1 + 2 * MERKLE_HASH_SIZE];

	node[0] = node_prefix;
	memcpy(node + 1, left->bytes, MERKLE_HASH_SIZE);
	memcpy(node + 1 + MERKLE_HASH_SIZE, right->bytes, MERKLE_HASH_SIZE);
	return merkle_sha256(node, sizeof(node));
}

/* Are the two hashes equal?  The comparison does not take constant time. */
bool
merkle_hash_equal(const MerkleHash *a, const MerkleHash *b)
{
	return memcmp(a->bytes, b->bytes, MERKLE_HASH_SIZE) == 0;
}
