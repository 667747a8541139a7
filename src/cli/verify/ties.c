/*-------------------------------------------------------------------------
 * ties.c
 *		Tie checkpoints to the user's own, through consistency proofs.
 *
 * Two checkpoints agree if one ledger begins with both.  So a chain may go forward from a given
 * checkpoint and then back, but never back and then forward: that is how a fork looks.
 *-------------------------------------------------------------------------
 */
#include <stdlib.h>

#include "cli/verify/verify.h"

/* The closest tie that is known for a checkpoint. */
Tie
verify_tie(const Verifier *verifier, const MerkleCheckpoint *checkpoint)
{
	Tie tie = TIE_NONE;

	for (int i = 0; i < verifier->ntrusted; i++)
		if (merkle_checkpoint_equal(checkpoint, &verifier->trusted[i]))
			return TIE_GIVEN;
	for (int i = 0; i < verifier->ngrowths; i++)
	{
		const Growth *growth = &verifier->growths[i];

		if (growth->earlier_tie > tie && merkle_checkpoint_equal(checkpoint, &growth->earlier))
			tie = growth->earlier_tie;
		if (growth->later_tie > tie && merkle_checkpoint_equal(checkpoint, &growth->later))
			tie = growth->later_tie;
	}
	return tie;
}

/* Returns whether the growth now ties either end more closely. */
static bool
spread_ties(const Verifier *verifier, Growth *growth)
{
	Tie earlier = verify_tie(verifier, &growth->earlier);
	Tie later = verify_tie(verifier, &growth->later);
	Growth before = *growth;

	if (earlier == TIE_GIVEN || earlier == TIE_EXTENDS)
		growth->later_tie = TIE_EXTENDS;
	if (later != TIE_NONE)
		growth->earlier_tie = later >= TIE_PREFIX ? TIE_PREFIX : TIE_SHARES;
	return growth->earlier_tie != before.earlier_tie || growth->later_tie != before.later_tie;
}

/* Take a consistency proof into account.  The user's checkpoints must all be known. */
void
verify_add_growth(Verifier *verifier, const Growth *growth)
{
	bool spreads = true;

	verifier->growths =
		cli_allocated(realloc(verifier->growths, sizeof(Growth) * (verifier->ngrowths + 1)));
	verifier->growths[verifier->ngrowths++] = *growth;
	while (spreads)
	{
		spreads = false;
		for (int i = 0; i < verifier->ngrowths; i++)
			spreads |= spread_ties(verifier, &verifier->growths[i]);
	}
}

/* Fail the file unless this checkpoint is tied to one that the user gave, if any were given. */
bool
verify_is_tied(Verifier *verifier, const MerkleCheckpoint *checkpoint)
{
	return verifier->ntrusted == 0 || verify_tie(verifier, checkpoint) != TIE_NONE ||
		   verify_fail(verifier, "it has none of the given checkpoints, and no consistency proof "
								 "among the files ties it to one");
}
