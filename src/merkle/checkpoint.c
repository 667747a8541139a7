/*-------------------------------------------------------------------------
 * checkpoint.c
 *		The text of a checkpoint, as c2sp.org/tlog-checkpoint has it.
 *-------------------------------------------------------------------------
 */
#include "merkle/checkpoint.h"

/* The result points into the text.  Extension lines that we do not know are skipped. */
bool
merkle_checkpoint_parse(MerkleCheckpoint *checkpoint, MerkleBytes text)
{
	MerkleBytes start = text;
	MerkleBytes line;
	size_t size;

	if (!merkle_take_prefix(&start, MERKLE_ORIGIN_PREFIX) || !merkle_take_until(&text, '\n', &checkpoint->origin) ||
		!merkle_take_decimal(&text, '\n', &checkpoint->size) || !merkle_take_until(&text, '\n', &line) ||
		!merkle_base64_decode(line, checkpoint->root.bytes, MERKLE_HASH_SIZE, &size) || size != MERKLE_HASH_SIZE)
		return false;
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

bool
merkle_checkpoint_equal(const MerkleCheckpoint *a, const MerkleCheckpoint *b)
{
	return merkle_bytes_equal(a->origin, b->origin) && a->size == b->size && merkle_hash_equal(&a->root, &b->root);
}
