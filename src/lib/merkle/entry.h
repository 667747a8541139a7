/*-------------------------------------------------------------------------
 * entry.h
 *		What the ledger's trees hold.  doc/formats/proofs.md has the bytes.
 *
 * The ledger has a leaf for each commit, which holds the root of a tree of that
 * commit's entries.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_ENTRY_H
#define RELATA_MERKLE_ENTRY_H

#include "lib/merkle/hash.h"

/* An entry's first byte. */
typedef enum MerkleEntryKind
{
	MERKLE_ENTRY_COMMIT = 'C', /* only in the ledger's own tree */
	MERKLE_ENTRY_EVENT = 'E',
	MERKLE_ENTRY_LOG = 'L',
	MERKLE_ENTRY_RECORD = 'P',
	MERKLE_ENTRY_REMOVAL = 'R',
	MERKLE_ENTRY_REVISION = 'S',
	MERKLE_ENTRY_OPENING = 'V',
	MERKLE_ENTRY_CONVERSION = 'W',
	MERKLE_ENTRY_CLOSING = 'X'
} MerkleEntryKind;

#define MERKLE_SALT_SIZE 16
#define MERKLE_TIME_SIZE 96

/* The first lines of the files that hold proofs. */
#define MERKLE_PROOF_HEADER "relata proof v1"
#define MERKLE_REDACTED_PROOF_HEADER "relata proof v2"
#define MERKLE_CONSISTENCY_HEADER "relata consistency v1"

extern MerkleHash merkle_commit_leaf(int64_t stamp, uint64_t entries, const MerkleHash *root);
extern void merkle_version_salt(const uint8_t *secret, int64_t system_from, uint8_t *salt);
extern char *merkle_format_time(int64_t time, char *text);

#endif
