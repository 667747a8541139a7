/*-------------------------------------------------------------------------
 * verify.c
 *		Fuzz what "relata verify" reads.
 *
 * A changed proof fails at its hashes, so each input is also shown as though it were
 * an entry that had passed them.
 *-------------------------------------------------------------------------
 */
#include <stdio.h>
#include <stdlib.h>

#include "cli/verify/claim.h"
#include "lib/merkle/value.h"

extern int LLVMFuzzerInitialize(int *argc, char ***argv);
extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	if (!merkle_crypto_init() || freopen("/dev/null", "w", stdout) == NULL)
		abort();
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	MerkleBytes input = {(const char *) data, size};
	Claim claim = {0, input, merkle_text("")};
	Verifier verifier = {0};
	MerkleBytes kind;
	MerkleBytes detail;
	MerkleKey key;

	verify_file(&verifier, input);
	show_event(&claim, &kind, &detail);
	show_version(&verifier, &claim, 1);
	merkle_key_parse(&key, input);
	while (merkle_value_print(&input, stdout))
		continue;
	verify_reset(&verifier);
	return 0;
}
