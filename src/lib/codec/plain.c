/*-------------------------------------------------------------------------
 * plain.c
 *		Values one after another: integers in eight bytes, strings after a stream of their lengths.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/codec.h"

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	CodecValues lengths = {values->count, values->numbers, NULL};
	uint8_t *place;

	if (values->strings == NULL)
	{
		place = codec_extend(out, sizeof(int64_t) * values->count);
		for (int i = 0; i < values->count; i++)
			codec_store64(place + sizeof(int64_t) * i, (uint64_t) values->numbers[i]);
		return true;
	}
	codec_encode(&lengths, CODEC_SIMPLE, out);
	place = codec_extend(out, codec_strings_size(values));
	for (int i = 0; i < values->count; place += values->numbers[i++])
		memcpy(place, values->strings[i], (size_t) values->numbers[i]);
	return true;
}

/* Move past the bytes of the first strings, given the stream of all lengths. */
static bool
skip_strings(CodecReader *in, CodecReader stream, CodecRequest request)
{
	CodecRequest from_start = codec_part(request, request.total, 0);
	CodecValues lengths;
	int64_t common;
	uint64_t size = 0;
	uint64_t bits = 0; /* of any length; with none above the lowest 32, the sum cannot overflow */

	if (codec_is_constant(stream, from_start, &common))
	{
		bits = (uint64_t) common;
		size = bits * (uint64_t) request.first;
	}
	else
	{
		lengths = codec_values(request.memory, request.first, false);
		if (!codec_decode(&stream, from_start, &lengths))
			return false;
		for (int i = 0; i < lengths.count; i++)
		{
			bits |= (uint64_t) lengths.numbers[i];
			size += (uint64_t) lengths.numbers[i];
		}
		codec_values_free(request.memory, &lengths);
	}
	return bits <= UINT32_MAX && codec_get_bytes(in, size) != NULL;
}

static bool
decode_strings(CodecReader *in, CodecRequest request, CodecValues *out)
{
	CodecReader stream = *in;

	if (!codec_decode(in, request, &(CodecValues){out->count, out->numbers, NULL}) ||
		(request.first > 0 && !skip_strings(in, stream, request)))
		return false;
	for (int i = 0; i < out->count; i++)
		out->strings[i] = codec_get_bytes(in, (uint64_t) out->numbers[i]);
	return true;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	const uint8_t *bytes;

	if (out->strings != NULL)
		return decode_strings(in, request, out);
	bytes = codec_get_bytes(in, sizeof(int64_t) * request.total);
	for (int i = 0; bytes != NULL && i < out->count; i++)
		out->numbers[i] = (int64_t) codec_load64(bytes + sizeof(int64_t) * (request.first + i));
	return true;
}

const CodecEncoding codec_plain = {"plain", encode, decode};
