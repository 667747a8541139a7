/*-------------------------------------------------------------------------
 * entry.c
 *		What the ledger's trees hold.  doc/formats/proofs.md has the bytes.
 *-------------------------------------------------------------------------
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lib/merkle/entry.h"

#define MICROSECONDS 1000000
#define SECONDS_FROM_1970_TO_2000 946684800

/* Compute a commit's leaf in the ledger, from its stamp and the tree of its entries. */
MerkleHash
merkle_commit_leaf(int64_t stamp, uint64_t entries, const MerkleHash *root)
{
	uint8_t leaf[1 + 8 + 8 + MERKLE_HASH_SIZE] = {MERKLE_ENTRY_COMMIT};

	memcpy(merkle_put_integer(merkle_put_integer(leaf + 1, 8, stamp), 8, entries), root->bytes,
		   MERKLE_HASH_SIZE);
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

/*
 * Print a timestamptz in ISO 8601 into "text", which has room for
 * MERKLE_TIME_SIZE.  Returns it.
 */
char *
merkle_format_time(int64_t time, char *text)
{
	int fraction = (int) ((time % MICROSECONDS + MICROSECONDS) % MICROSECONDS);
	time_t seconds = time / MICROSECONDS - (time % MICROSECONDS < 0) + SECONDS_FROM_1970_TO_2000;
	struct tm parts;

	if (time == INT64_MIN || time == INT64_MAX || gmtime_r(&seconds, &parts) == NULL)
		(void) snprintf(text, MERKLE_TIME_SIZE, "%sinfinity", time < 0 ? "-" : "");
	else
		(void) snprintf(text, MERKLE_TIME_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d.%06dZ",
						parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
						parts.tm_min, parts.tm_sec, fraction);
	return text;
}
