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

/* Write a number as eight hexadecimal digits, all at once. */
static inline void
put_digits(char *out, uint32 number)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 word = number;

	/* Each digit gets a byte, and those above 9 carry into its upper half when 6 is added. */
	word = (word | word << 16) & UINT64CONST(0x0000FFFF0000FFFF);
	word = (word | word << 8) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word << 4) & ones * 0x0F;
	word += ones * '0' + ((word + ones * 6) >> 4 & ones) * ('a' - '0' - 10);
	word = pg_hton64(word);
	memcpy(out, &word, sizeof(word));
}

/* Return a ref's text.  Every event of the streams has two, and hex_encode() is slow. */
char *
relata_ref_text(RelataRef ref)
{
	uint64 words[] = {ref.table_id, ref.row_id, ref.system_from};
	char *text = palloc(REF_DIGITS + 1);

	for (size_t i = 0; i < lengthof(words); i++)
	{
		put_digits(text + 16 * i, (uint32) (words[i] >> 32));
		put_digits(text + 16 * i + 8, (uint32) words[i]);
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
