/*-------------------------------------------------------------------------
 * checkpoint.c
 *		Signed checkpoints of the ledger.
 *
 * A checkpoint is a short text with the ledger's origin, its number of commits
 * and its root hash.  Someone who keeps one outside the database can later
 * check that none of those commits has changed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "feature/ledger/checkpoint.h"
#include "feature/ledger/origin.h"
#include "feature/ledger/signing.h"

/* Append bytes in base64, with no line breaks. */
void
relata_append_base64(StringInfo out, const void *data, size_t size)
{
	enlargeStringInfo(out, (int) Min(MERKLE_BASE64_SIZE(size), MaxAllocSize));
	out->len += (int) strlen(merkle_base64_encode(data, size, out->data + out->len));
}

/* Make and sign a checkpoint of all the leaves that "ledger" has, as text for the client. */
char *
relata_checkpoint_sign(RelataLedger *ledger)
{
	MerkleHash root = merkle_tree_root(&ledger->tree);
	char time[MERKLE_TIME_SIZE];
	StringInfo text = makeStringInfo();

	appendStringInfo(text, "%s\n" UINT64_FORMAT "\n", relata_origin(ledger), ledger->tree.size);
	relata_append_base64(text, root.bytes, MERKLE_HASH_SIZE);
	appendStringInfoChar(text, '\n');
	if (ledger->tree.size > 0)
		appendStringInfo(text, "until %s\n", merkle_format_time(ledger->until, time));
	return relata_sign_note(text->data);
}

/*
 * Parse a checkpoint that the user gave.  Raises an error if it is malformed,
 * or if its signature by one of our keys does not match.
 *
 * A signature by an unknown key is accepted, as it must be after a restore on
 * another server: the user vouches for a checkpoint by having kept it.
 */
MerkleCheckpoint
relata_checkpoint_read(const char *note)
{
	MerkleCheckpoint checkpoint;
	MerkleBytes text;
	MerkleBytes bytes = relata_note_bytes(note);
	MerkleNoteStatus status = relata_open_note(bytes, &text);
	const char *damage = merkle_note_damage(bytes);

	if (status == MERKLE_NOTE_MALFORMED || !merkle_checkpoint_parse(&checkpoint, text))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid checkpoint"),
				 damage != NULL ? errdetail("It has %s.", damage) : 0,
				 errhint("Give all the lines that relata.checkpoint() returned.")));
	if (status == MERKLE_NOTE_BAD_SIGNATURE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("signature of the checkpoint does not match its text"),
				 errhint("The checkpoint was changed after it was signed. Use another copy.")));
	return checkpoint;
}

/*
 * Like relata_checkpoint_read(), but also raise an error unless this ledger
 * once had that root.
 */
MerkleCheckpoint
relata_checkpoint_require_of(RelataLedger *ledger, const char *note)
{
	MerkleCheckpoint checkpoint = relata_checkpoint_read(note);
	MerkleTree tree;
	MerkleHash root;

	merkle_tree_load(&tree, Min(checkpoint.size, ledger->tree.size), relata_ledger_subtree, ledger);
	root = merkle_tree_root(&tree);
	if (tree.size != checkpoint.size || !merkle_hash_equal(&root, &checkpoint.root))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("checkpoint is not one of this database's ledger"),
				 errhint(
					 "If it was made here, pass it to relata.verify() to find what has changed.")));
	return checkpoint;
}

PG_FUNCTION_INFO_V1(relata_checkpoint);
/*
 * SQL function relata.checkpoint(): signed text that commits to all history so
 * far; keep it outside the database.
 */
Datum
relata_checkpoint(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(relata_checkpoint_sign(relata_ledger_seal_all())));
}
