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

static bool
decode_strings(CodecReader *in, CodecRequest request, CodecValues *out)
{
	CodecValues lengths = codec_values(request.memory, request.first + out->count, false);

	if (!codec_decode(in, codec_part(request, request.total, 0), &lengths))
		return false;
	for (int i = 0; i < lengths.count; i++)
	{
		const uint8_t *string = codec_get_bytes(in, (uint64_t) lengths.numbers[i]);

		if (i >= request.first)
		{
			out->numbers[i - request.first] = lengths.numbers[i];
			out->strings[i - request.first] = string;
		}
	}
	codec_values_free(request.memory, &lengths);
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
