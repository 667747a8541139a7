/*-------------------------------------------------------------------------
 * codec.c
 *		Streams: the choice of an encoding, and the frame that names it.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/codec.h"

/* Encoders nest less deeply than this; it bounds the work that damaged input can cause. */
#define MAX_DEPTH 7

static const CodecEncoding *const encodings[CODEC_ID_COUNT] = {
	[CODEC_PLAIN] = &codec_plain,
	[CODEC_BITPACKED] = &codec_bitpacked,
	[CODEC_DELTA] = &codec_delta,
	[CODEC_RLE] = &codec_rle,
	[CODEC_DICTIONARY] = &codec_dictionary,
	[CODEC_FSST] = &codec_fsst,
	[CODEC_COMP3] = &codec_comp3,
	[CODEC_ZONED] = &codec_zoned,
	[CODEC_COMP] = &codec_comp,
	[CODEC_IBM_HFP] = &codec_ibm_hfp,
	[CODEC_EBCDIC] = &codec_ebcdic,
};

/* Return the routines of an encoding.  The id must be valid. */
const CodecEncoding *
codec_encoding(CodecId id)
{
	return encodings[id];
}

/* Return the id of the encoding with this name, or CODEC_ID_COUNT if there is none. */
CodecId
codec_named(const char *name)
{
	CodecId id = 0;

	while (id < CODEC_ID_COUNT && strcmp(encodings[id]->name, name) != 0)
		id++;
	return id;
}

/* Allocate room for "count" values, which are strings or else integers. */
CodecValues
codec_values(const CodecMemory *memory, int count, bool strings)
{
	return (CodecValues){count, memory->allocate(sizeof(int64_t) * count),
						 strings ? memory->allocate(sizeof(uint8_t *) * count) : NULL};
}

/* Free the arrays that codec_values() allocated, but not the bytes of the strings. */
void
codec_values_free(const CodecMemory *memory, CodecValues *values)
{
	memory->release(values->numbers);
	if (values->strings != NULL)
		memory->release((void *) values->strings);
}

/* Return the total length of the strings; 0 for integers. */
size_t
codec_strings_size(const CodecValues *values)
{
	size_t size = 0;

	for (int i = 0; values->strings != NULL && i < values->count; i++)
		size += (size_t) values->numbers[i];
	return size;
}

/* Are strings number "a" and "b" equal?  They must have the same length. */
bool
codec_strings_equal(const CodecValues *values, int a, int b)
{
	return values->strings[a] == values->strings[b] ||
		   memcmp(values->strings[a], values->strings[b], (size_t) values->numbers[a]) == 0;
}

static void
put_stream(CodecBuffer *out, CodecId id, CodecBuffer *body)
{
	codec_put_varint(out, id);
	codec_put_varint(out, body->size);
	codec_put_bytes(out, body->bytes, body->size);
	codec_buffer_free(body);
}

/* Append a stream in this encoding; false, with nothing written, if that cannot hold the values. */
bool
codec_encode_as(const CodecValues *values, CodecId id, CodecBuffer *out)
{
	CodecBuffer body = {.memory = out->memory};

	if (!encodings[id]->encode(values, true, &body))
	{
		codec_buffer_free(&body);
		return false;
	}
	put_stream(out, id, &body);
	return true;
}

/* When runs are long, whatever suits the column suits the values of its runs better. */
static bool
has_long_runs(const CodecValues *values)
{
	int runs = 1;

	for (int i = 1; i < values->count; i++)
		runs += !codec_values_equal(values, i - 1, i);
	return (runs > 1 || values->strings != NULL) && runs * 8 <= values->count;
}

/*
 * Codes hide long repeats from a compressor and take time to read, so fsst must beat that clearly.
 */
static bool
is_better(CodecId id, const CodecBuffer *trial, const CodecBuffer *best)
{
	size_t size;

	if (id != CODEC_FSST || trial->size >= best->size || trial->memory->stored_size == NULL)
		return trial->size < best->size;
	size = best->memory->stored_size(best->bytes, best->size);
	return trial->memory->stored_size(trial->bytes, trial->size) < size - size / 16;
}

/* Append a stream in the smallest of some encodings, which must include plain. */
CodecId
codec_encode(const CodecValues *values, unsigned choices, CodecBuffer *out)
{
	CodecBuffer best = {.memory = out->memory};
	CodecId chosen = CODEC_ID_COUNT;

	if ((choices & CODEC_BIT(CODEC_RLE)) && has_long_runs(values))
		choices = CODEC_BIT(CODEC_RLE) | CODEC_BIT(CODEC_BITPACKED);

	/* Nothing improves on a few bytes by enough to be worth trying. */
	for (CodecId id = 0; id < CODEC_ID_COUNT && (chosen == CODEC_ID_COUNT || best.size > 4); id++)
	{
		CodecBuffer trial = {.memory = out->memory};

		/* What has done so well by removing repeats has tried fsst on the rest. */
		if (id == CODEC_FSST && chosen != CODEC_ID_COUNT &&
			best.size < codec_strings_size(values) / 4)
			continue;
		if ((choices & CODEC_BIT(id)) && encodings[id]->encode(values, false, &trial) &&
			(chosen == CODEC_ID_COUNT || is_better(id, &trial, &best)))
		{
			codec_buffer_free(&best);
			best = trial;
			chosen = id;
		}
		else
			codec_buffer_free(&trial);
	}
	put_stream(out, chosen, &best);
	return chosen;
}

/* Move past a stream, and give what its frame holds.  The request becomes one for that. */
bool
codec_open(CodecReader *in, CodecRequest *request, CodecId *id, CodecReader *body)
{
	uint64_t number = codec_get_varint(in);
	uint64_t size = codec_get_varint(in);

	*body = (CodecReader){codec_get_bytes(in, size), (size_t) size, false};
	*id = number < CODEC_ID_COUNT ? (CodecId) number : CODEC_ID_COUNT;
	return !in->failed && *id != CODEC_ID_COUNT && ++request->depth <= MAX_DEPTH &&
		   request->total <= CODEC_MAX_COUNT && request->first >= 0;
}

/* Read a stream, into arrays that the caller has allocated, and move past it. */
bool
codec_decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	CodecReader body;
	CodecId id;

	if (!codec_open(in, &request, &id, &body) || out->count > request.total - request.first)
		return false;
	return out->count == 0 || (encodings[id]->decode(&body, request, out) && !body.failed);
}

/*
 * Like codec_decode(), but accept only the plain encoding.  This is for strings
 * that the caller will expand: plain ones cannot add up to more than the input.
 */
bool
codec_decode_plain(CodecReader *in, CodecRequest request, CodecValues *out)
{
	return in->left > 0 && *in->next == CODEC_PLAIN && codec_decode(in, request, out);
}
