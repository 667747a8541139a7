/*-------------------------------------------------------------------------
 * verify.h
 *		What the checkers of "relata verify" share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLI_VERIFY_VERIFY_H
#define RELATA_CLI_VERIFY_VERIFY_H

#include "cli/cli.h"
#include "lib/merkle/checkpoint.h"
#include "lib/merkle/note.h"

/* How a checkpoint stands to those that the user gave.  Each is a closer tie than the last. */
typedef enum Tie
{
	TIE_NONE,
	TIE_SHARES,	 /* one ledger begins both with it and with a given one */
	TIE_EXTENDS, /* it begins with a given one */
	TIE_PREFIX,	 /* a given one begins with it, and so vouches for it */
	TIE_GIVEN
} Tie;

/* What a sound consistency proof shows. */
typedef struct Growth
{
	MerkleCheckpoint earlier;
	MerkleCheckpoint later;
	Tie earlier_tie;
	Tie later_tie;
} Growth;

typedef struct Verifier
{
	/* What the user trusts. */
	MerkleKey *keys;
	int nkeys;
	MerkleCheckpoint *trusted;
	int ntrusted;
	Growth *growths; /* from all the files */
	int ngrowths;

	/* About the file in hand. */
	bool unanchored;		/* part of it rests on a signature that was not checked */
	const char *incomplete; /* why it shows less than it seems to, or NULL */
	char failure[256];
	void **allocations;
	int nallocations;
} Verifier;

/* Each returns false, with the reason in the verifier, or prints what it has shown. */
extern bool verify_file(Verifier *verifier, MerkleBytes file);
extern bool verify_proof(Verifier *verifier, MerkleBytes file);
extern bool verify_consistency(Verifier *verifier, MerkleBytes file);
extern bool verify_exhibit(Verifier *verifier, MerkleBytes file);
extern bool verify_event_proof(Verifier *verifier, MerkleBytes proof, MerkleBytes *kind,
							   MerkleBytes *detail);
extern bool verify_checkpoint(Verifier *verifier, MerkleBytes note, MerkleCheckpoint *checkpoint);
extern bool verify_is_tied(Verifier *verifier, const MerkleCheckpoint *checkpoint);
extern bool verify_note(Verifier *verifier, MerkleBytes note, MerkleBytes *text);

/* These print nothing.  A growth points into the file, and into the verifier's allocations. */
extern bool verify_read_checkpoint(MerkleBytes note, MerkleCheckpoint *checkpoint);
extern bool verify_read_growth(Verifier *verifier, MerkleBytes file, Growth *growth);
extern void verify_add_growth(Verifier *verifier, const Growth *growth);
extern Tie verify_tie(const Verifier *verifier, const MerkleCheckpoint *checkpoint);

/* Keeps the first reason, and returns false. */
extern bool verify_fail(Verifier *verifier, const char *format, ...) PRINTF_LIKE(2, 3);

/* The bytes last until verify_reset(), which prepares for the next file. */
extern bool verify_base64(Verifier *verifier, MerkleBytes text, MerkleBytes *bytes);
extern void verify_reset(Verifier *verifier);

#endif
