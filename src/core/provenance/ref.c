/*-------------------------------------------------------------------------
 * ref.c
 *		The name of a version.
 *
 * It holds no OID and no value of the row, so it survives a dump and an erasure.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "core/provenance/ref.h"

#define REF_DIGITS ((size_t) 2 * RELATA_REF_SIZE)

/* Write a ref as RELATA_REF_SIZE bytes, in network byte order. */
void
relata_ref_pack(RelataRef ref, uint8 *bytes)
{
	uint64 words[] = {pg_hton64(ref.table_id), pg_hton64(ref.row_id), pg_hton64(ref.system_from)};

	memcpy(bytes, words, RELATA_REF_SIZE);
}

/* Read a ref that relata_ref_pack() wrote. */
RelataRef
relata_ref_unpack(const uint8 *bytes)
{
	uint64 words[3];

	memcpy(words, bytes, RELATA_REF_SIZE);
	return (RelataRef){pg_ntoh64(words[0]), (int64) pg_ntoh64(words[1]),
					   (TimestampTz) pg_ntoh64(words[2])};
}

/* Return a ref's text.  Every event of the streams has two, and hex_encode() is slow. */
char *
relata_ref_text(RelataRef ref)
{
	static const char digits[] = "0123456789abcdef";
	uint8 bytes[RELATA_REF_SIZE];
	char *text = palloc(REF_DIGITS + 1);

	relata_ref_pack(ref, bytes);
	for (int i = 0; i < RELATA_REF_SIZE; i++)
	{
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 0xF];
	}
	text[REF_DIGITS] = '\0';
	return text;
}

/* Parse the text of a ref, or return false.  The version that it names need not exist. */
bool
relata_ref_try_parse(const char *text, RelataRef *ref)
{
	uint8 bytes[RELATA_REF_SIZE];

	if (strspn(text, "0123456789abcdefABCDEF") != REF_DIGITS || text[REF_DIGITS] != '\0')
		return false;
	hex_decode(text, REF_DIGITS, (char *) bytes);
	*ref = relata_ref_unpack(bytes);
	return ref->row_id > 0;
}

/* Like relata_ref_try_parse(), but raise an error if the text is invalid. */
RelataRef
relata_ref_parse(const char *text)
{
	RelataRef ref;

	if (!relata_ref_try_parse(text, &ref))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid ref of a version"),
				 errhint(
					 "A ref is 48 hexadecimal digits, as in relata.provenance() -> 0 ->> 'ref'.")));
	return ref;
}
