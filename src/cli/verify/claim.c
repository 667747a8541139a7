/*-------------------------------------------------------------------------
 * claim.c
 *		Say what the entries of a proof mean.
 *
 * Each entry is known to be in the ledger.  What is left is to check that they belong
 * together, and that each detail is the one whose hash its entry has.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <string.h>

#include "cli/verify/claim.h"
#include "lib/merkle/entry.h"
#include "lib/merkle/value.h"

#define REF_SIZE 24
#define FLAG_ENDED 0x02
#define FLAG_IMPORTED 0x04
#define FLAG_REDACTED 0x80
#define RECORD_PREFIX_SIZE 17 /* its state and its salt */
#define RECORD_WITH_ACTOR 2	  /* the state of one that has the last two texts */

typedef struct Opening
{
	MerkleBytes ref;
	uint64_t row_id;
	uint64_t system_from;
	uint64_t valid_from;
	uint64_t valid_to;
	uint64_t flags;
	uint64_t record;
	MerkleBytes origin;
	MerkleHash shape;
	MerkleBytes values;
} Opening;

static bool
take_kind(MerkleBytes *entry, MerkleEntryKind kind)
{
	return merkle_take_prefix(entry, (char[]){(char) kind, '\0'});
}

static bool
has_hash(MerkleBytes bytes, const MerkleHash *expected)
{
	MerkleHash hash = merkle_sha256(bytes.data, bytes.size);

	return merkle_hash_equal(&hash, expected);
}

static void
show_time(const char *label, uint64_t time)
{
	char text[MERKLE_TIME_SIZE];

	printf("%s: %s\n", label, merkle_format_time((int64_t) time, text));
}

static void
show_text(const char *label, MerkleBytes text)
{
	if (text.size == 0)
		return;
	printf("%s: ", label);
	merkle_print_text(text, stdout);
	putchar('\n');
}

static void
show_ref(const char *label, MerkleBytes ref)
{
	printf("%s: ", label);
	for (size_t i = 0; i < ref.size; i++)
		printf("%02x", (uint8_t) ref.data[i]);
	putchar('\n');
}

/*
 * Print a proven entry of the event log, and return its kind and detail.
 * Returns false, having printed nothing, if the entry is not a well-formed
 * event.
 */
bool
show_event(const Claim *claim, MerkleBytes *kind, MerkleBytes *detail)
{
	MerkleBytes entry = claim->entry;
	MerkleBytes skipped;
	MerkleBytes table;
	MerkleBytes role;

	if (!take_kind(&entry, MERKLE_ENTRY_EVENT) || !merkle_take(&entry, 8 + 4, &skipped) ||
		!merkle_value_take_text(&entry, &table) || !merkle_value_take_text(&entry, kind) ||
		!merkle_value_take_text(&entry, &role) || !merkle_value_take_text(&entry, detail) ||
		entry.size > 0 || claim->detail.size > 0)
		return false;
	show_text("event", *kind);
	show_text("  table", table);
	show_text("  role", role);
	show_text("  detail", *detail);
	show_time("  committed", claim->stamp);
	return true;
}

/* A redacted version lists the ids of its erased columns.  Its values tell the same. */
static bool
skip_erased_ids(MerkleBytes *entry, const Opening *opening)
{
	MerkleBytes skipped;
	uint64_t size;

	return !(opening->flags & FLAG_REDACTED) ||
		   (merkle_take_integer(entry, 1, &size) && merkle_take(entry, size, &skipped));
}

static bool
parse_opening(MerkleBytes entry, Opening *opening)
{
	MerkleBytes skipped;
	MerkleBytes ref;

	if (!take_kind(&entry, MERKLE_ENTRY_OPENING) || !merkle_take(&entry, REF_SIZE, &opening->ref))
		return false;
	ref = opening->ref;
	return merkle_take(&ref, 8, &skipped) && merkle_take_integer(&ref, 8, &opening->row_id) &&
		   merkle_take_integer(&ref, 8, &opening->system_from) &&
		   merkle_take(&entry, MERKLE_SALT_SIZE, &skipped) &&
		   merkle_take_integer(&entry, 8, &opening->valid_from) &&
		   merkle_take_integer(&entry, 8, &opening->valid_to) &&
		   merkle_take_integer(&entry, 1, &opening->flags) &&
		   merkle_take_integer(&entry, 4, &opening->record) &&
		   merkle_take(&entry, REF_SIZE, &opening->origin) && merkle_take(&entry, 8, &skipped) &&
		   merkle_take_copy(&entry, MERKLE_HASH_SIZE, opening->shape.bytes) &&
		   skip_erased_ids(&entry, opening) && merkle_take(&entry, entry.size, &opening->values);
}

static bool
show_values(MerkleBytes shape, MerkleBytes values)
{
	MerkleBytes name;
	MerkleBytes type;

	while (shape.size > 0)
	{
		if (!merkle_value_take_text(&shape, &name) || !merkle_value_take_text(&shape, &type))
			return false;
		printf("  column ");
		merkle_print_text(name, stdout);
		printf(" (");
		merkle_print_text(type, stdout);
		printf("): ");
		if (!merkle_value_print(&values, stdout))
			return false;
		putchar('\n');
	}
	return values.size == 0;
}

static bool
show_opening(const Claim *claim, const Opening *opening)
{
	static const char no_ref[REF_SIZE] = {0};
	MerkleBytes shape = claim->detail;
	MerkleBytes schema;
	MerkleBytes table;

	if (!merkle_value_take_text(&shape, &schema) || !merkle_value_take_text(&shape, &table))
		return false;
	show_ref(opening->flags & FLAG_ENDED ? "version of a deleted row" : "version", opening->ref);
	show_text("  schema", schema);
	show_text("  table", table);
	printf("  _row_id: %" PRIu64 "\n", opening->row_id);
	if (!show_values(shape, opening->values))
		return false;
	show_time("  valid_from", opening->valid_from);
	show_time("  valid_to", opening->valid_to);
	show_time("  system_from", opening->system_from);
	if (opening->flags & FLAG_REDACTED)
		show_time(opening->flags & FLAG_IMPORTED ?
					  "  loaded with that system time; values were erased, and the rest sealed at" :
					  "  values were erased, and the rest sealed at",
				  claim->stamp);
	else if (opening->system_from != (uint64_t) claim->stamp)
		show_time("  loaded with that system time, and not sealed until", claim->stamp);
	if (memcmp(opening->origin.data, no_ref, REF_SIZE) != 0)
		show_ref("  derived_from", opening->origin);
	return true;
}

static bool
show_record(const Claim *claim, int64_t stamp, uint64_t number)
{
	static const char *const labels[] = {"  role", "  login", "  application", "  source",
										 "  method", "  reason", "  purpose", "  actor",
										 "  context"};
	MerkleBytes entry = claim->entry;
	MerkleBytes record = claim->detail;
	MerkleBytes text;
	MerkleHash digest;
	uint64_t word;
	double confidence;

	if (claim->stamp != stamp || !take_kind(&entry, MERKLE_ENTRY_RECORD) ||
		!merkle_take_integer(&entry, 4, &word) || word != number ||
		!merkle_take_copy(&entry, MERKLE_HASH_SIZE, digest.bytes) || !has_hash(record, &digest) ||
		!merkle_take(&record, RECORD_PREFIX_SIZE, &text) || !merkle_take_integer(&record, 8, &word))
		return false;
	memcpy(&confidence, &word, sizeof(confidence));
	for (int i = 0; i < (claim->detail.data[0] == RECORD_WITH_ACTOR ? 9 : 7); i++)
	{
		if (!merkle_take_integer(&record, 2, &word) || !merkle_take(&record, word, &text))
			return false;
		show_text(labels[i], text);
	}
	printf("  confidence: %g\n", confidence);
	return true;
}

/* The claims from the closing on. */
static bool
show_closing(const Claim *claims, int count, const Opening *opening)
{
	MerkleBytes entry = claims[0].entry;
	MerkleBytes ref;
	uint64_t system_to;
	uint64_t record;

	if (!take_kind(&entry, MERKLE_ENTRY_CLOSING) || !merkle_take(&entry, REF_SIZE, &ref) ||
		!merkle_bytes_equal(ref, opening->ref) || !merkle_take_integer(&entry, 8, &system_to) ||
		!merkle_take_integer(&entry, 4, &record) || claims[0].detail.size > 0)
		return false;
	puts("closed");
	show_time("  system_to", system_to);
	return count == 1 || (count == 2 && show_record(&claims[1], (int64_t) system_to, record));
}

/*
 * Print the version that "count" proven entries describe.  The first is its
 * opening; its provenance record and its closing may follow.  Returns false if
 * they are malformed or do not belong together.
 */
bool
show_version(Verifier *verifier, const Claim *claims, int count)
{
	Opening opening;
	int next = 1;

	if (!parse_opening(claims[0].entry, &opening))
		return false;
	if (!has_hash(claims[0].detail, &opening.shape))
		return verify_fail(verifier, "its columns are not those of its version");
	if (!show_opening(&claims[0], &opening))
		return false;
	if (count > 1 && claims[1].detail.size > 0 &&
		!show_record(&claims[next++],
					 opening.flags & FLAG_IMPORTED ? claims[0].stamp :
													 (int64_t) opening.system_from,
					 opening.record))
		return verify_fail(verifier, "its provenance is not that of its version");
	return next == count || show_closing(claims + next, count - next, &opening) ||
		   verify_fail(verifier, "its closing is not that of its version");
}
