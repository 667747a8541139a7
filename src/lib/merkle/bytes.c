/*-------------------------------------------------------------------------
 * bytes.c
 *		Read untrusted bytes and lines, never past their end.
 *-------------------------------------------------------------------------
 */
#include <sodium.h>
#include <string.h>

#include "lib/merkle/bytes.h"

/* Return the bytes of a C string, without its terminator.  Nothing is copied. */
MerkleBytes
merkle_text(const char *text)
{
	return (MerkleBytes){text, strlen(text)};
}

/* Do the two have the same length and contents? */
bool
merkle_bytes_equal(MerkleBytes a, MerkleBytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Split the first "size" bytes off *in.  Returns false, changing nothing, if it has fewer. */
bool
merkle_take(MerkleBytes *in, size_t size, MerkleBytes *taken)
{
	if (size > in->size)
		return false;
	*taken = (MerkleBytes){in->data, size};
	in->data += size;
	in->size -= size;
	return true;
}

/* Like merkle_take(), but copy the bytes to the caller's buffer. */
bool
merkle_take_copy(MerkleBytes *in, size_t size, void *copy)
{
	MerkleBytes taken;

	if (!merkle_take(in, size, &taken))
		return false;
	memcpy(copy, taken.data, size);
	return true;
}

/* Take a big-endian integer of "size" bytes, up to 8.  Returns false if *in has fewer. */
bool
merkle_take_integer(MerkleBytes *in, size_t size, uint64_t *value)
{
	MerkleBytes taken;

	if (!merkle_take(in, size, &taken))
		return false;
	*value = 0;
	for (size_t i = 0; i < size; i++)
		*value = *value << 8 | (uint8_t) taken.data[i];
	return true;
}

/* Take "prefix" off *in.  Returns false, changing nothing, if it starts otherwise. */
bool
merkle_take_prefix(MerkleBytes *in, const char *prefix)
{
	size_t size = strlen(prefix);
	MerkleBytes taken;

	return size <= in->size && memcmp(in->data, prefix, size) == 0 && merkle_take(in, size, &taken);
}

/* Take the bytes up to a separator, which is consumed but left out.  False if there is none. */
bool
merkle_take_until(MerkleBytes *in, char separator, MerkleBytes *taken)
{
	const char *end = in->size > 0 ? memchr(in->data, separator, in->size) : NULL;

	if (end == NULL || !merkle_take(in, end - in->data + 1, taken))
		return false;
	taken->size--;
	return true;
}

/*
 * Take a decimal number that ends at a separator.  It has no leading zero, and
 * at most 18 digits, so it fits a signed integer too.
 */
bool
merkle_take_decimal(MerkleBytes *in, char separator, uint64_t *value)
{
	MerkleBytes digits;

	if (!merkle_take_until(in, separator, &digits) || digits.size == 0 || digits.size > 18 ||
		(digits.size > 1 && digits.data[0] == '0'))
		return false;
	*value = 0;
	for (size_t i = 0; i < digits.size; i++)
	{
		if (digits.data[i] < '0' || digits.data[i] > '9')
			return false;
		*value = *value * 10 + (digits.data[i] - '0');
	}
	return true;
}

/* Write a big-endian integer of "size" bytes, and return the place after it. */
uint8_t *
merkle_put_integer(uint8_t *place, size_t size, uint64_t value)
{
	for (size_t i = size; i > 0; i--, value >>= 8)
		place[i - 1] = (uint8_t) value;
	return place + size;
}

/*
 * Encode bytes as base64 into "text", which has room for
 * MERKLE_BASE64_SIZE(size).  Returns it.
 */
char *
merkle_base64_encode(const void *data, size_t size, char *text)
{
	return sodium_bin2base64(text, MERKLE_BASE64_SIZE(size), data, size,
							 sodium_base64_VARIANT_ORIGINAL);
}

/* Decode padded base64 into "data", and set *size.  False if invalid or longer than "room". */
bool
merkle_base64_decode(MerkleBytes text, void *data, size_t room, size_t *size)
{
	return sodium_base642bin(data, room, text.data, text.size, NULL, size, NULL,
							 sodium_base64_VARIANT_ORIGINAL) == 0;
}
