/*-------------------------------------------------------------------------
 * verifier.c
 *		Signatures, checkpoints and failures, for every kind of file.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/verify/verify.h"
#include "merkle/value.h"

bool
verify_fail(Verifier *verifier, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (verifier->failure[0] == '\0')
		(void) vsnprintf(verifier->failure, sizeof(verifier->failure), format, arguments);
	va_end(arguments);
	return false;
}

bool
verify_base64(Verifier *verifier, MerkleBytes text, MerkleBytes *bytes)
{
	char *data = cli_allocated(malloc(text.size + 1));

	verifier->allocations = cli_allocated(realloc(verifier->allocations, sizeof(void *) * (verifier->nallocations + 1)));
	verifier->allocations[verifier->nallocations++] = data;
	bytes->data = data;
	return merkle_base64_decode(text, data, text.size, &bytes->size) || verify_fail(verifier, "it has invalid base64");
}

void
verify_reset(Verifier *verifier)
{
	while (verifier->nallocations > 0)
		free(verifier->allocations[--verifier->nallocations]);
	free(verifier->allocations);
	verifier->allocations = NULL;
	verifier->unanchored = false;
	verifier->failure[0] = '\0';
}

/* With no keys, any signature passes, and leaves the file unanchored. */
bool
verify_note(Verifier *verifier, MerkleBytes note, MerkleBytes *text)
{
	const MerkleKey *signer;

	switch (merkle_note_open(note, verifier->keys, verifier->nkeys, text, &signer))
	{
		case MERKLE_NOTE_SIGNED:
			printf("signed by %s+%08" PRIx32 "\n", signer->name, signer->id);
			return true;
		case MERKLE_NOTE_UNKNOWN_KEY:
			verifier->unanchored = true;
			return verifier->nkeys == 0 || verify_fail(verifier, "none of the given keys signed it");
		case MERKLE_NOTE_BAD_SIGNATURE:
			return verify_fail(verifier, "its signature does not match its text");
		default:
			return verify_fail(verifier, "it is not a signed note");
	}
}

static bool
is_trusted(const Verifier *verifier, const MerkleCheckpoint *checkpoint)
{
	for (int i = 0; i < verifier->ntrusted && checkpoint != NULL; i++)
		if (merkle_checkpoint_equal(checkpoint, &verifier->trusted[i]))
			return true;
	return false;
}

/* If the user gave checkpoints, one of these must be among them.  "other" may be NULL. */
bool
verify_is_given(Verifier *verifier, const MerkleCheckpoint *checkpoint, const MerkleCheckpoint *other)
{
	return verifier->ntrusted == 0 || is_trusted(verifier, checkpoint) || is_trusted(verifier, other) ||
		   verify_fail(verifier, "it has none of the given checkpoints");
}

/* One that the user has kept needs no signature. */
bool
verify_checkpoint(Verifier *verifier, MerkleBytes note, MerkleCheckpoint *checkpoint)
{
	const MerkleKey *signer;
	MerkleBytes text;
	bool trusted;

	if (merkle_note_open(note, NULL, 0, &text, &signer) == MERKLE_NOTE_MALFORMED || !merkle_checkpoint_parse(checkpoint, text))
		return verify_fail(verifier, "its checkpoint is malformed");
	trusted = is_trusted(verifier, checkpoint);
	printf("checkpoint of ");
	merkle_print_text(checkpoint->origin, stdout);
	printf(": %" PRIu64 " commits%s", checkpoint->size, checkpoint->until.size > 0 ? " until " : "");
	merkle_print_text(checkpoint->until, stdout);
	puts(trusted ? ", as given" : "");
	return (trusted && verifier->nkeys == 0) || verify_note(verifier, note, &text);
}
