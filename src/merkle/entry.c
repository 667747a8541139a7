/*-------------------------------------------------------------------------
 * entry.c
 *		What the ledger's trees hold.  doc/proof-formats.md has the bytes.
 *-------------------------------------------------------------------------
 */
#include <sodium.h>
#include <string.h>

#include "merkle/entry.h"

MerkleHash
merkle_commit_leaf(int64_t stamp, uint64_t entries, const MerkleHash *root)
{
	uint8_t leaf[1 + 8 + 8 + MERKLE_HASH_SIZE] = {MERKLE_ENTRY_COMMIT};

	memcpy(merkle_put_integer(merkle_put_integer(leaf + 1, 8, stamp), 8, entries), root->bytes, MERKLE_HASH_SIZE);
	return merkle_leaf_hash(leaf, sizeof(leaf));
}

/*
 * A proof shows its version's salt, so that must say nothing of the row's other
 * salts.  The secret has 16 bytes.
 */
void
merkle_version_salt(const uint8_t *secret, int64_t system_from, uint8_t *salt)
{
	uint8_t time[8];

	merkle_put_integer(time, sizeof(time), system_from);
	crypto_shorthash_siphashx24(salt, time, sizeof(time), secret);
}
