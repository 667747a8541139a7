/*-------------------------------------------------------------------------
 * proof.c
 *		Check proofs that entries are in a ledger, and that one ledger extends another.
 *
 * Nothing that a proof claims is printed until all its hashes have been checked.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <stdio.h>

#include "cli/verify/claim.h"
#include "lib/merkle/entry.h"
#include "lib/merkle/tree.h"

/* A version, its closing, and the record of each. */
#define MAX_CLAIMS 4

static bool
take_base64(Verifier *verifier, MerkleBytes *in, MerkleBytes *bytes)
{
	MerkleBytes line;

	return merkle_take_until(in, '\n', &line) && verify_base64(verifier, line, bytes);
}

static bool
take_path(MerkleBytes *in, MerklePath *path)
{
	MerkleBytes line;
	size_t size;

	if (!merkle_take_until(in, '\n', &line) ||
		!merkle_base64_decode(line, path->hashes, sizeof(path->hashes), &size))
		return false;
	path->count = (int) (size / MERKLE_HASH_SIZE);
	return size % MERKLE_HASH_SIZE == 0;
}

/* A number, a space and a path.  An editor may have taken the space from before an empty path. */
static bool
take_number_and_path(MerkleBytes *in, uint64_t *number, MerklePath *path)
{
	MerkleBytes rest = *in;

	if (!merkle_take_decimal(&rest, '\n', number))
		return merkle_take_decimal(in, ' ', number) && take_path(in, path);
	*in = rest;
	path->count = 0;
	return true;
}

/* Cut a file into the lines after its first, and the checkpoint after the empty line. */
static bool
split(MerkleBytes file, const char *header, MerkleBytes *body, MerkleBytes *checkpoint)
{
	MerkleBytes line;

	if (!merkle_take_prefix(&file, header) || !merkle_take_prefix(&file, "\n"))
		return false;
	*body = (MerkleBytes){file.data, 0};
	while (merkle_take_until(&file, '\n', &line) && line.size > 0)
		body->size += line.size + 1;
	*checkpoint = file;
	return true;
}

/* A commit that came after the user's checkpoints rests on the server's word alone. */
static bool
is_after_given(const Verifier *verifier, const MerkleCheckpoint *checkpoint, uint64_t index)
{
	for (int i = 0; i < verifier->ntrusted; i++)
		if (merkle_bytes_equal(verifier->trusted[i].ledger, checkpoint->ledger) &&
			index < verifier->trusted[i].size)
			return false;
	return verifier->ntrusted > 0;
}

static bool
take_claim(Verifier *verifier, MerkleBytes *in, const MerkleCheckpoint *checkpoint, Claim *claim)
{
	MerklePath path;
	MerkleHash hash;
	uint64_t stamp;
	uint64_t index;
	uint64_t count;

	claim->detail = merkle_text("");
	if (!merkle_take_prefix(in, "entry ") || !take_base64(verifier, in, &claim->entry) ||
		(merkle_take_prefix(in, "detail ") && !take_base64(verifier, in, &claim->detail)) ||
		!merkle_take_prefix(in, "commit ") || !merkle_take_decimal(in, ' ', &stamp) ||
		!merkle_take_decimal(in, ' ', &index) || !take_number_and_path(in, &count, &path) ||
		!merkle_root_from_path(&path, index, count,
							   merkle_leaf_hash(claim->entry.data, claim->entry.size), &hash) ||
		!merkle_take_prefix(in, "ledger ") || !take_number_and_path(in, &index, &path))
		return false;
	claim->stamp = (int64_t) stamp;
	if (!merkle_root_from_path(&path, index, checkpoint->size,
							   merkle_commit_leaf(claim->stamp, count, &hash), &hash) ||
		!merkle_hash_equal(&hash, &checkpoint->root))
		return verify_fail(verifier, "what it claims is not in its checkpoint");
	if (is_after_given(verifier, checkpoint, index))
		printf("commit %" PRIu64 " came after the given checkpoints\n", index + 1);
	return true;
}

/* Returns how many claims it has, or 0 if it fails. */
static int
check_claims(Verifier *verifier, MerkleBytes file, Claim *claims)
{
	MerkleCheckpoint checkpoint;
	MerkleBytes body;
	MerkleBytes note;
	int count = 0;

	if (!(split(file, MERKLE_PROOF_HEADER, &body, &note) ||
		  split(file, MERKLE_REDACTED_PROOF_HEADER, &body, &note)) ||
		!verify_checkpoint(verifier, note, &checkpoint) || !verify_is_tied(verifier, &checkpoint))
		return 0;
	while (body.size > 0)
		if (count == MAX_CLAIMS || !take_claim(verifier, &body, &checkpoint, &claims[count++]))
			return 0;
	return count;
}

/* Check a proof of exactly one event, print the event, and return its kind and detail. */
bool
verify_event_proof(Verifier *verifier, MerkleBytes proof, MerkleBytes *kind, MerkleBytes *detail)
{
	Claim claims[MAX_CLAIMS];

	return (check_claims(verifier, proof, claims) == 1 && show_event(&claims[0], kind, detail)) ||
		   verify_fail(verifier, "its proof is malformed");
}

/* Check a proof of an event or a version, and print what it proves. */
bool
verify_proof(Verifier *verifier, MerkleBytes file)
{
	Claim claims[MAX_CLAIMS];
	int count = check_claims(verifier, file, claims);
	MerkleBytes kind;
	MerkleBytes detail;

	return count > 0 && ((count == 1 && show_event(&claims[0], &kind, &detail)) ||
						 show_version(verifier, claims, count));
}

/* Cut a consistency proof into its two signed checkpoints, the earlier first, and its path. */
static bool
split_consistency(Verifier *verifier, MerkleBytes file, MerkleBytes notes[2], MerklePath *path)
{
	MerkleBytes body;

	return split(file, MERKLE_CONSISTENCY_HEADER, &body, &notes[1]) &&
		   merkle_take_prefix(&body, "earlier ") && take_base64(verifier, &body, &notes[0]) &&
		   (merkle_take_prefix(&body, "path ") || merkle_take_prefix(&body, "path")) &&
		   take_path(&body, path) && body.size == 0;
}

static bool
is_sound(const Growth *growth, const MerklePath *path)
{
	const MerkleCheckpoint *earlier = &growth->earlier;
	const MerkleCheckpoint *later = &growth->later;

	return (earlier->size == 0 || merkle_bytes_equal(earlier->ledger, later->ledger)) &&
		   merkle_check_consistency(path, earlier->size, &earlier->root, later->size, &later->root);
}

/* Is the file a consistency proof whose hashes hold?  Its signatures are not checked. */
bool
verify_read_growth(Verifier *verifier, MerkleBytes file, Growth *growth)
{
	MerkleBytes notes[2];
	MerklePath path;

	*growth = (Growth){0};
	return split_consistency(verifier, file, notes, &path) &&
		   verify_read_checkpoint(notes[0], &growth->earlier) &&
		   verify_read_checkpoint(notes[1], &growth->later) && is_sound(growth, &path);
}

/* Check two signed checkpoints, and the proof that the later ledger extends the earlier. */
bool
verify_consistency(Verifier *verifier, MerkleBytes file)
{
	MerkleBytes notes[2];
	MerklePath path;
	Growth growth;

	if (!split_consistency(verifier, file, notes, &path) ||
		!verify_checkpoint(verifier, notes[1], &growth.later) ||
		!verify_checkpoint(verifier, notes[0], &growth.earlier))
		return false;
	if (!is_sound(&growth, &path))
		return verify_fail(verifier, "its later checkpoint does not extend the earlier");
	if (!verify_is_tied(verifier, &growth.later))
		return false;
	printf("the %" PRIu64 " commits begin with those %" PRIu64 ", unchanged\n", growth.later.size,
		   growth.earlier.size);
	return true;
}
