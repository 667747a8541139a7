/*-------------------------------------------------------------------------
 * hash.h
 *		SHA-256, and the leaf and node hashes of RFC 9162.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_HASH_H
#define RELATA_MERKLE_HASH_H

#include <openssl/sha.h>

#include "lib/merkle/bytes.h"

#define MERKLE_HASH_SIZE 32

typedef struct MerkleHash
{
	uint8_t bytes[MERKLE_HASH_SIZE];
} MerkleHash;

typedef struct MerkleHasher
{
	SHA256_CTX state;
} MerkleHasher;

extern void merkle_hash_begin(MerkleHasher *hasher);
extern void merkle_hash_begin_leaf(MerkleHasher *hasher);
extern void merkle_hash_add(MerkleHasher *hasher, const void *data, size_t size);
extern MerkleHash merkle_hash_end(MerkleHasher *hasher);

extern MerkleHash merkle_sha256(const void *data, size_t size);
extern MerkleHash merkle_leaf_hash(const void *data, size_t size);
extern MerkleHash merkle_node_hash(const MerkleHash *left, const MerkleHash *right);
extern bool merkle_hash_equal(const MerkleHash *a, const MerkleHash *b);

#endif
