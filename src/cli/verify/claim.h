/*-------------------------------------------------------------------------
 * claim.h
 *		Say what the entries of a proof mean.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLI_VERIFY_CLAIM_H
#define RELATA_CLI_VERIFY_CLAIM_H

#include "cli/verify/verify.h"

/* An entry that has been shown to be in the commit with this stamp. */
typedef struct Claim
{
	int64_t stamp;
	MerkleBytes entry;
	MerkleBytes detail; /* not yet checked against the entry */
} Claim;

extern bool show_event(const Claim *claim, MerkleBytes *kind, MerkleBytes *detail);
extern bool show_version(Verifier *verifier, const Claim *claims, int count);

#endif
