/*-------------------------------------------------------------------------
 * checkpoint.h
 *		The text of a checkpoint, as c2sp.org/tlog-checkpoint has it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_MERKLE_CHECKPOINT_H
#define RELATA_MERKLE_CHECKPOINT_H

#include "lib/merkle/hash.h"

/* No other kind of signed text starts like this, so none passes for a checkpoint. */
#define MERKLE_ORIGIN_PREFIX "relata/"

typedef struct MerkleCheckpoint
{
	MerkleBytes origin;
	MerkleBytes ledger; /* the origin without its prefix and branch, which all copies share */
	uint64_t size;
	MerkleHash root;
	MerkleBytes until; /* the time of the last commit; empty if there is none */
} MerkleCheckpoint;

extern bool merkle_checkpoint_parse(MerkleCheckpoint *checkpoint, MerkleBytes text);
extern bool merkle_checkpoint_equal(const MerkleCheckpoint *a, const MerkleCheckpoint *b);

#endif
