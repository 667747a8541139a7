/*-------------------------------------------------------------------------
 * value.c
 *		Read canonical values, which doc/formats/proofs.md describes.
 *
 * Text is printed with escapes, so that a value can neither pass for other lines of
 * a report nor send commands to a terminal.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/merkle/value.h"

static bool
take_sized(MerkleBytes *in, MerkleBytes *bytes)
{
	uint64_t size;

	return merkle_take_integer(in, 4, &size) && merkle_take(in, size, bytes);
}

/* A null gives an empty text. */
bool
merkle_value_take_text(MerkleBytes *in, MerkleBytes *text)
{
	uint64_t kind;

	*text = merkle_text("");
	return merkle_take_integer(in, 1, &kind) &&
		   (kind == MERKLE_VALUE_NULL ||
			((kind == MERKLE_VALUE_TEXT || kind == MERKLE_VALUE_BYTES) && take_sized(in, text)));
}

/* The character at "i" if it breaks a line or reorders the text around it; otherwise 0. */
static unsigned
layout_control(MerkleBytes text, size_t i)
{
	const uint8_t *bytes = (const uint8_t *) text.data + i;
	unsigned code;

	if (text.size - i < 3 || bytes[0] != 0xE2 || bytes[1] >> 6 != 2 || bytes[2] >> 6 != 2)
		return 0;
	code = 0x2000 | (bytes[1] & 0x3Fu) << 6 | (bytes[2] & 0x3Fu);
	return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

static void
print_escaped(MerkleBytes text, const char *special, FILE *out)
{
	for (size_t i = 0; i < text.size; i++)
	{
		uint8_t byte = text.data[i];
		uint8_t next = i + 1 < text.size ? text.data[i + 1] : 0;

		if (byte == 0xC2 && next >= 0x80 && next < 0xA0)
			(void) fprintf(out, "\\u%04x", (uint8_t) text.data[++i]);
		else if (layout_control(text, i) != 0)
		{
			(void) fprintf(out, "\\u%04x", layout_control(text, i));
			i += 2;
		}
		else if (byte < ' ' || byte == 0x7F)
			(void) fprintf(out, "\\u%04x", byte);
		else
			(void) fprintf(out, strchr(special, byte) ? "\\%c" : "%c", byte);
	}
}

/* Print untrusted text, with the escapes that make it safe for a terminal. */
void
merkle_print_text(MerkleBytes text, FILE *out)
{
	print_escaped(text, "", out);
}

/* Take one canonical value off *in, and print it.  Returns false if it is malformed. */
bool
merkle_value_print(MerkleBytes *in, FILE *out)
{
	const char *kind = in->data;
	MerkleBytes bytes;

	if (merkle_take_prefix(in, (char[]){MERKLE_VALUE_ERASED, '\0'}))
	{
		(void) fputs("erased", out);
		return true;
	}
	if (!merkle_value_take_text(in, &bytes))
		return false;
	if (*kind == MERKLE_VALUE_NULL)
		(void) fputs("null", out);
	else if (*kind == MERKLE_VALUE_TEXT)
	{
		(void) fputc('"', out);
		print_escaped(bytes, "\"\\", out);
		(void) fputc('"', out);
	}
	else
	{
		(void) fputs("\\x", out);
		for (size_t i = 0; i < bytes.size; i++)
			(void) fprintf(out, "%02x", (uint8_t) bytes.data[i]);
	}
	return true;
}
