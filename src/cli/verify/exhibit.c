/*-------------------------------------------------------------------------
 * exhibit.c
 *		Check an exported exhibit, which doc/formats/exhibits.md describes.
 *-------------------------------------------------------------------------
 */
#include <inttypes.h>
#include <sodium.h>

#include "cli/verify/verify.h"
#include "lib/merkle/hash.h"
#include "lib/merkle/value.h"

/* The lines that a seal covers, in their order. */
enum
{
	HEAD_FORMAT,
	HEAD_EXHIBIT,
	HEAD_SEQ,
	HEAD_SYSTEM_TIME,
	HEAD_STABLE_TIME,
	HEAD_ADDED_AT,
	HEAD_ROLE,
	HEAD_PREVIOUS,
	HEAD_TERMS_DIGEST,
	HEAD_RESULT_DIGEST,
	HEAD_LINES
};

static const char *const labels[HEAD_LINES] = {"link ", "exhibit ", "seq ",
											   "system_time ", "stable_time ", "added_at ",
											   "role ", "previous ", "terms_digest ",
											   "result_digest "};

typedef struct Link
{
	uint64_t seq;
	MerkleBytes head[HEAD_LINES];
	MerkleBytes seal;
} Link;

static bool
take_line(MerkleBytes *in, const char *label, MerkleBytes *value)
{
	return merkle_take_prefix(in, label) && merkle_take_until(in, '\n', value);
}

/* What has been taken since "start". */
static MerkleBytes
taken(MerkleBytes start, const MerkleBytes *in)
{
	return (MerkleBytes){start.data, start.size - in->size};
}

static bool
has_digest(MerkleBytes first, MerkleBytes second, MerkleBytes digest)
{
	char hex[2 * MERKLE_HASH_SIZE + 1];
	MerkleHasher hasher;
	MerkleHash hash;

	merkle_hash_begin(&hasher);
	merkle_hash_add(&hasher, first.data, first.size);
	merkle_hash_add(&hasher, second.data, second.size);
	hash = merkle_hash_end(&hasher);
	return merkle_bytes_equal(merkle_text(
								  sodium_bin2hex(hex, sizeof(hex), hash.bytes, sizeof(hash.bytes))),
							  digest);
}

static void
show(const char *before, MerkleBytes text)
{
	printf("%s", before);
	merkle_print_text(text, stdout);
}

/* The formats differ in how a query is run, and not in their lines. */
static bool
is_known_format(MerkleBytes format)
{
	return merkle_bytes_equal(format, merkle_text("1")) ||
		   merkle_bytes_equal(format, merkle_text("2"));
}

/* "link" holds the one before, and then this one. */
static bool
check_head(Verifier *verifier, MerkleBytes *in, Link *link)
{
	MerkleBytes start = *in;
	Link before = *link;
	MerkleBytes head;
	char seq[24];

	for (int i = 0; i < HEAD_LINES; i++)
		if (!take_line(in, labels[i], &link->head[i]))
			return false;
	head = taken(start, in);
	if (!take_line(in, "seal ", &link->seal) || !is_known_format(link->head[HEAD_FORMAT]))
		return false;
	(void) snprintf(seq, sizeof(seq), "%" PRIu64, ++link->seq);
	if (!has_digest(head, merkle_text(""), link->seal))
		return verify_fail(verifier, "link %s does not give its seal", seq);
	if (!merkle_bytes_equal(link->head[HEAD_SEQ], merkle_text(seq)) ||
		!merkle_bytes_equal(link->head[HEAD_PREVIOUS], before.seal) ||
		(before.seq > 0 &&
		 !merkle_bytes_equal(link->head[HEAD_EXHIBIT], before.head[HEAD_EXHIBIT])))
		return verify_fail(verifier, "link %s does not follow the one before", seq);
	show("exhibit ", link->head[HEAD_EXHIBIT]);
	show(", link ", link->head[HEAD_SEQ]);
	show(", sealed by ", link->head[HEAD_ROLE]);
	show("\n  made at ", link->head[HEAD_ADDED_AT]);
	show("\n  reads the data as of ", link->head[HEAD_SYSTEM_TIME]);
	show("\n  seal ", link->seal);
	return true;
}

/*
 * Skip past some text.  In JSON, a quotation mark within a string follows a backslash, so the
 * text of a member's name with its marks and its colon is found only where that member is.
 */
static bool
skip_past(MerkleBytes *in, const char *text)
{
	MerkleBytes skipped;

	while (!merkle_take_prefix(in, text))
		if (!merkle_take(in, 1, &skipped))
			return false;
	return true;
}

/* Print a JSON string whose opening mark has been taken.  Rare escapes are left as they are. */
static void
show_string(MerkleBytes *in)
{
	MerkleBytes run;

	while (in->size > 0 && !merkle_take_prefix(in, "\""))
	{
		size_t size = 1;

		if (merkle_take_prefix(in, "\\n"))
		{
			printf("\n    ");
			continue;
		}
		if (in->size > 1 && in->data[0] == '\\' && (in->data[1] == '"' || in->data[1] == '\\'))
			(void) merkle_take(in, 1, &run);
		while (size < in->size && in->data[size] != '"' && in->data[size] != '\\')
			size++;
		if (merkle_take(in, size, &run))
			merkle_print_text(run, stdout);
	}
}

static void
show_strings(MerkleBytes json, const char *member, const char *label)
{
	if (!skip_past(&json, member))
		return;
	while (merkle_take_prefix(&json, "\"") || merkle_take_prefix(&json, ",\""))
	{
		printf("\n  %s", label);
		show_string(&json);
	}
}

/* What a reader could overlook in a link's terms. */
static void
show_context(MerkleBytes json)
{
	show_strings(json, "\"definitions\":[", "uses ");
	show_strings(json, "\"imported\":[", "rests on an imported past: ");
	if (skip_past(&json, "\"under_policies\":true"))
		printf("\n  row security may have hidden rows from it");
}

static bool
check_body(Verifier *verifier, MerkleBytes *in, const Link *link)
{
	MerkleBytes start = *in;
	MerkleBytes salt;
	MerkleBytes line;
	MerkleBytes terms;
	MerkleBytes result;

	if (take_line(in, "withheld ", &line))
	{
		show("\n  query and result withheld: ", line);
		verifier->incomplete = "the query and result of a link are withheld";
		return true;
	}
	if (!take_line(in, "salt ", &line))
		return false;
	salt = taken(start, in);
	if (!take_line(in, "terms ", &terms))
		return false;
	if (!has_digest(taken(start, in), merkle_text(""), link->head[HEAD_TERMS_DIGEST]))
		return verify_fail(verifier, "the query of link %" PRIu64 " is not the one that was sealed",
						   link->seq);
	start = *in;
	if (!take_line(in, "columns ", &line))
		return false;
	while (take_line(in, "row ", &line))
		continue;
	result = taken(start, in);
	if (!has_digest(salt, result, link->head[HEAD_RESULT_DIGEST]))
		return verify_fail(verifier,
						   "the result of link %" PRIu64 " is not the one that was sealed",
						   link->seq);
	show("\n  terms ", terms);
	show_context(terms);
	if (merkle_bytes_equal(link->head[HEAD_FORMAT], merkle_text("1")) &&
		take_line(in, "context ", &line))
		show_context(line);
	while (merkle_take_until(&result, '\n', &line))
		show("\n  ", line);
	return true;
}

static bool
check_proof(Verifier *verifier, MerkleBytes base64, const Link *last)
{
	MerkleBytes proof;
	MerkleBytes kind;
	MerkleBytes detail;
	MerkleBytes seal;
	uint64_t seq;

	if (!verify_base64(verifier, base64, &proof) ||
		!verify_event_proof(verifier, proof, &kind, &detail))
		return false;
	return (merkle_bytes_equal(kind, merkle_text("exhibit")) &&
			merkle_take_decimal(&detail, ' ', &seq) && seq == last->seq &&
			merkle_take_until(&detail, ' ', &seal) && merkle_bytes_equal(seal, last->seal)) ||
		   verify_fail(verifier, "its proof is not of its last link");
}

/*
 * Check an exported exhibit: its signature, each link of its chain, and the
 * proof that ties the last link to the ledger.  Prints a report on each link,
 * and returns false at the first fault.
 */
bool
verify_exhibit(Verifier *verifier, MerkleBytes file)
{
	Link link = {.seal = merkle_text("none")};
	MerkleBytes in;
	MerkleBytes line;

	if (!verify_note(verifier, file, &in) || !merkle_take_until(&in, '\n', &line))
		return false;
	do
	{
		bool intact;

		if (!check_head(verifier, &in, &link))
			return false;
		intact = check_body(verifier, &in, &link);
		putchar('\n');
		if (!intact)
			return false;
	} while (!take_line(&in, "proof ", &line));
	return in.size == 0 && check_proof(verifier, line, &link);
}
