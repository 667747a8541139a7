/*-------------------------------------------------------------------------
 * checkpoint.c
 *		The text of a checkpoint, as c2sp.org/tlog-checkpoint has it.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/merkle/checkpoint.h"

/*
 * Parse a checkpoint's text, or return false.  The result points into the text.
 * Extension lines that we do not know are skipped.
 */
bool
merkle_checkpoint_parse(MerkleCheckpoint *checkpoint, MerkleBytes text)
{
	MerkleBytes start = text;
	MerkleBytes line;
	size_t size;

	if (!merkle_take_prefix(&start, MERKLE_ORIGIN_PREFIX) ||
		!merkle_take_until(&text, '\n', &checkpoint->origin) ||
		!merkle_take_decimal(&text, '\n', &checkpoint->size) ||
		!merkle_take_until(&text, '\n', &line) ||
		!merkle_base64_decode(line, checkpoint->root.bytes, MERKLE_HASH_SIZE, &size) ||
		size != MERKLE_HASH_SIZE)
		return false;
	start.size = checkpoint->origin.size - strlen(MERKLE_ORIGIN_PREFIX);
	checkpoint->ledger = merkle_take_until(&start, '/', &line) ? line : start;
	checkpoint->until = merkle_text("");
	while (merkle_take_until(&text, '\n', &line))
	{
		if (line.size == 0)
			return false;
		if (merkle_take_prefix(&line, "until "))
			checkpoint->until = line;
	}
	return text.size == 0;
}

/* Are they of the same tree, whichever copies of the ledger signed them? */
bool
merkle_checkpoint_equal(const MerkleCheckpoint *a, const MerkleCheckpoint *b)
{
	return merkle_bytes_equal(a->ledger, b->ledger) && a->size == b->size &&
		   merkle_hash_equal(&a->root, &b->root);
}
