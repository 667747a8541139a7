/*-------------------------------------------------------------------------
 * fsst.c
 *		Strings as one-byte codes for frequent substrings: a table, and a stream of each string's
 *codes.
 *
 * Unlike a block compressor, it lets one string be read without those before it.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/symbols.h"

/* Fewer bytes than this would not repay a table. */
#define LEAST_TOTAL 512

static void
put_table(const SymbolTable *table, CodecBuffer *out)
{
	codec_put_varint(out, (uint64_t) table->count);
	for (int i = 0; i < table->count; i++)
	{
		uint8_t bytes[SYMBOL_LONGEST];

		codec_store64(bytes, table->words[i]);
		codec_put_varint(out, table->lengths[i]);
		codec_put_bytes(out, bytes, table->lengths[i]);
	}
}

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	size_t total = codec_strings_size(values);
	SymbolTable table;
	CodecValues coded;
	uint8_t *codes;
	size_t used = 0;

	if (values->strings == NULL || (!insist && total < LEAST_TOTAL) ||
		!codec_symbols_learn(out->memory, values, total, insist, &table))
		return false;
	coded = codec_values(out->memory, values->count, true);
	codes = out->memory->allocate(2 * total + 1);
	for (int i = 0; i < values->count; used += (size_t) coded.numbers[i++])
	{
		coded.strings[i] = codes + used;
		coded.numbers[i] = (int64_t) codec_symbols_apply(&table, values->strings[i],
														 (size_t) values->numbers[i], codes + used);
	}
	put_table(&table, out);
	codec_encode_as(&coded, CODEC_PLAIN, out);
	out->memory->release(codes);
	codec_values_free(out->memory, &coded);
	return true;
}

/* By code.  One that is not in use has no length. */
typedef struct Expansions
{
	uint8_t bytes[256][SYMBOL_LONGEST];
	uint8_t lengths[256];
} Expansions;

static bool
get_table(CodecReader *in, Expansions *table)
{
	uint64_t count = codec_get_varint(in);

	memset(table, 0, sizeof(*table));
	for (uint64_t i = 0; i < count && count <= SYMBOL_ESCAPE; i++)
	{
		uint64_t length = codec_get_varint(in);
		const uint8_t *bytes = codec_get_bytes(in, length);

		if (bytes == NULL || length == 0 || length > SYMBOL_LONGEST)
			return false;
		memcpy(table->bytes[i], bytes, (size_t) length);
		table->lengths[i] = (uint8_t) length;
	}
	return count <= SYMBOL_ESCAPE;
}

/* Add a string's size to *size; false if its codes are damaged. */
static bool
measure(const Expansions *table, const uint8_t *codes, size_t count, size_t *size)
{
	for (size_t i = 0; i < count; i++)
	{
		if (table->lengths[codes[i]] > 0)
			*size += table->lengths[codes[i]];
		else if (codes[i] == SYMBOL_ESCAPE && ++i < count)
			*size += 1;
		else
			return false;
	}
	return true;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	Expansions table;
	size_t size = 0;
	uint8_t *place;

	if (out->strings == NULL || !get_table(in, &table) || !codec_decode_plain(in, request, out))
		return false;
	for (int i = 0; i < out->count; i++)
		if (!measure(&table, out->strings[i], (size_t) out->numbers[i], &size))
			return false;

	/* Each symbol is copied as a whole word, so the last may run over. */
	place = request.memory->allocate(size + SYMBOL_LONGEST);
	for (int i = 0; i < out->count; i++)
	{
		const uint8_t *next = out->strings[i];
		const uint8_t *end = next + out->numbers[i];

		out->strings[i] = place;
		while (next < end)
		{
			uint8_t code = *next++;

			memcpy(place, table.bytes[code], SYMBOL_LONGEST);
			place += table.lengths[code];
			if (code == SYMBOL_ESCAPE)
				*place++ = *next++;
		}
		out->numbers[i] = place - out->strings[i];
	}
	return true;
}

const CodecEncoding codec_fsst = {"fsst", encode, decode};
