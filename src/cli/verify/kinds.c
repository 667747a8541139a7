/*-------------------------------------------------------------------------
 * kinds.c
 *		Tell the kinds of file apart, by their first line.
 *-------------------------------------------------------------------------
 */
#include <ctype.h>

#include "cli/verify/verify.h"
#include "lib/merkle/entry.h"
#include "lib/merkle/value.h"

typedef struct Kind
{
	const char *first_line;
	bool (*verify)(Verifier *verifier, MerkleBytes file);
} Kind;

static bool
verify_receipt(Verifier *verifier, MerkleBytes file)
{
	MerkleBytes text;
	MerkleBytes line;

	if (!verify_note(verifier, file, &text))
		return false;
	verifier->incomplete = "it does not show that the erasure committed; "
						   "ask for the receipt that relata.erasure_receipt() gives";
	while (merkle_take_until(&text, '\n', &line))
	{
		merkle_print_text(line, stdout);
		putchar('\n');
		if (merkle_take_prefix(&line, "committed ") && line.size > 0 &&
			isdigit((unsigned char) line.data[0]))
			verifier->incomplete = NULL;
	}
	return true;
}

static const Kind kinds[] = {
	{MERKLE_PROOF_HEADER, verify_proof},
	{MERKLE_REDACTED_PROOF_HEADER, verify_proof},
	{MERKLE_CONSISTENCY_HEADER, verify_consistency},
	{"relata exhibit v1", verify_exhibit},
	{"relata exhibit v2", verify_exhibit},
	{"relata receipt v1", verify_receipt},
	{"relata receipt v2", verify_receipt},
	{NULL, NULL}};

/*
 * Check one file of any kind, and print what it proves.  Returns false if it
 * does not verify, with the reason in verifier->failure.
 */
bool
verify_file(Verifier *verifier, MerkleBytes file)
{
	MerkleCheckpoint checkpoint;
	MerkleBytes rest = file;
	MerkleBytes line;

	if (merkle_bytes_equal(file, merkle_text("\n")))
		return verify_fail(verifier, "it is empty");
	if (merkle_take_prefix(&rest, MERKLE_ORIGIN_PREFIX))
		return verify_checkpoint(verifier, file, &checkpoint) &&
			   verify_is_tied(verifier, &checkpoint);
	if (merkle_take_until(&rest, '\n', &line))
		for (const Kind *kind = kinds; kind->first_line != NULL; kind++)
			if (merkle_bytes_equal(line, merkle_text(kind->first_line)))
				return kind->verify(verifier, file) || verify_fail(verifier, "it is malformed");
	return verify_fail(verifier, "its first line names no kind of file that this release knows; "
								 "was it saved with \"psql -At\"?");
}
