/*-------------------------------------------------------------------------
 * verifier.c
 *		Signatures, checkpoints and failures, for every kind of file.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/verify/verify.h"
#include "lib/merkle/value.h"

/* Record why the file does not verify, unless a reason is known already.  Returns false. */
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

/* Decode base64 into memory that lasts until verify_reset().  Fails the file if invalid. */
bool
verify_base64(Verifier *verifier, MerkleBytes text, MerkleBytes *bytes)
{
	char *data = cli_allocated(malloc(text.size + 1));

	verifier->allocations = cli_allocated(
		realloc(verifier->allocations, sizeof(void *) * (verifier->nallocations + 1)));
	verifier->allocations[verifier->nallocations++] = data;
	bytes->data = data;
	return merkle_base64_decode(text, data, text.size, &bytes->size) ||
		   verify_fail(verifier, "it has invalid base64");
}

/* Forget the state of one file, before the next.  Keys and checkpoints are kept. */
void
verify_reset(Verifier *verifier)
{
	while (verifier->nallocations > 0)
		free(verifier->allocations[--verifier->nallocations]);
	free(verifier->allocations);
	verifier->allocations = NULL;
	verifier->unanchored = false;
	verifier->incomplete = NULL;
	verifier->failure[0] = '\0';
}

/*
 * Check a note's signature, and set *text to what it signs.  With no keys, any
 * signature passes, and leaves the file unanchored.
 */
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
			return verifier->nkeys == 0 ||
				   verify_fail(verifier, "none of the given keys signed it");
		case MERKLE_NOTE_BAD_SIGNATURE:
			return verify_fail(verifier, "its signature does not match its text");
		default:
			return verify_fail(verifier, "it is not a signed note");
	}
}

/* Parse a checkpoint, whoever signed it. */
bool
verify_read_checkpoint(MerkleBytes note, MerkleCheckpoint *checkpoint)
{
	const MerkleKey *signer;
	MerkleBytes text;

	return merkle_note_open(note, NULL, 0, &text, &signer) != MERKLE_NOTE_MALFORMED &&
		   merkle_checkpoint_parse(checkpoint, text);
}

/*
 * Parse, check and print a checkpoint.  One that the user has kept needs no
 * signature, and nor does one that a kept one is proved to extend.
 */
bool
verify_checkpoint(Verifier *verifier, MerkleBytes note, MerkleCheckpoint *checkpoint)
{
	static const char *const ties[] = {[TIE_NONE] = "",
									   [TIE_SHARES] = ", which agrees with a given one",
									   [TIE_EXTENDS] = ", which extends a given one",
									   [TIE_PREFIX] = ", with which a given one begins",
									   [TIE_GIVEN] = ", as given"};
	MerkleBytes text;
	Tie tie;

	if (!verify_read_checkpoint(note, checkpoint))
		return verify_fail(verifier, "its checkpoint is malformed");
	tie = verify_tie(verifier, checkpoint);

	/* Only a signature would vouch for this line. */
	if (tie == TIE_PREFIX && verifier->nkeys == 0)
		checkpoint->until = merkle_text("");
	printf("checkpoint of ");
	merkle_print_text(checkpoint->origin, stdout);
	printf(": %" PRIu64 " commits%s", checkpoint->size,
		   checkpoint->until.size > 0 ? " until " : "");
	merkle_print_text(checkpoint->until, stdout);
	puts(ties[tie]);
	return (tie >= TIE_PREFIX && verifier->nkeys == 0) || verify_note(verifier, note, &text);
}
