/*-------------------------------------------------------------------------
 * verify.h
 *		What the checkers of "relata verify" share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLI_VERIFY_VERIFY_H
#define RELATA_CLI_VERIFY_VERIFY_H

#include "cli/cli.h"
#include "merkle/checkpoint.h"
#include "merkle/note.h"

typedef struct Verifier
{
	/* What the user trusts. */
	MerkleKey *keys;
	int nkeys;
	MerkleCheckpoint *trusted;
	int ntrusted;

	/* About the file in hand. */
	bool unanchored; /* part of it rests on a signature that was not checked */
	char failure[256];
	void **allocations;
	int nallocations;
} Verifier;

/* Each returns false, with the reason in the verifier, or prints what it has shown. */
extern bool verify_file(Verifier *verifier, MerkleBytes file);
extern bool verify_proof(Verifier *verifier, MerkleBytes file);
extern bool verify_consistency(Verifier *verifier, MerkleBytes file);
extern bool verify_exhibit(Verifier *verifier, MerkleBytes file);
extern bool verify_event_proof(Verifier *verifier, MerkleBytes proof, MerkleBytes *kind, MerkleBytes *detail);
extern bool verify_checkpoint(Verifier *verifier, MerkleBytes note, MerkleCheckpoint *checkpoint);
extern bool verify_is_given(Verifier *verifier, const MerkleCheckpoint *checkpoint, const MerkleCheckpoint *other);
extern bool verify_note(Verifier *verifier, MerkleBytes note, MerkleBytes *text);

/* Keeps the first reason, and returns false. */
extern bool verify_fail(Verifier *verifier, const char *format, ...) PRINTF_LIKE(2, 3);

/* The bytes last until verify_reset(), which prepares for the next file. */
extern bool verify_base64(Verifier *verifier, MerkleBytes text, MerkleBytes *bytes);
extern void verify_reset(Verifier *verifier);

#endif
