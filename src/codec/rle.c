/*-------------------------------------------------------------------------
 * rle.c
 *		Runs of equal values: a stream of their lengths, and a stream of one value for each.
 *
 * This is what stores once whatever the adjacent versions of a row share.
 *-------------------------------------------------------------------------
 */
#include "codec/codec.h"

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	CodecValues lengths = codec_values(out->memory, values->count, false);
	CodecValues heads = codec_values(out->memory, values->count, values->strings != NULL);
	int runs = 0;
	bool suits;

	for (int i = 0; i < values->count; i++)
	{
		if (i == 0 || !codec_values_equal(values, i - 1, i))
		{
			codec_value_copy(&heads, runs, values, i);
			lengths.numbers[runs++] = 0;
		}
		lengths.numbers[runs - 1]++;
	}
	lengths.count = heads.count = runs;
	suits = insist || runs < values->count - (values->strings != NULL ? 0 : values->count / 8);
	if (suits)
	{
		codec_put_varint(out, (uint64_t) runs);
		codec_encode(&lengths, CODEC_SIMPLE | CODEC_BIT(CODEC_DICTIONARY), out);
		codec_encode(&heads, CODEC_MEASURED & ~CODEC_BIT(CODEC_RLE), out);
	}
	codec_values_free(out->memory, &lengths);
	codec_values_free(out->memory, &heads);
	return suits;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t runs = codec_get_varint(in);
	int end = request.first + out->count;
	CodecValues ends;
	CodecValues heads;
	int64_t position = 0;
	int first_run = 0;
	int run = 0;

	if (runs > (uint64_t) request.total)
		return false;
	ends = codec_values(request.memory, (int) runs < end ? (int) runs : end, false);
	if (!codec_decode(in, codec_part(request, (int) runs, 0), &ends))
		return false;
	for (; position < end; run++)
	{
		if (run == ends.count || ends.numbers[run] < 1 || ends.numbers[run] > request.total)
			return false;
		position += ends.numbers[run];
		ends.numbers[run] = (position < end ? position : end) - request.first;
		first_run += position <= request.first;
	}
	heads = codec_values(request.memory, run - first_run, out->strings != NULL);
	if (!codec_decode(in, codec_part(request, (int) runs, first_run), &heads))
		return false;
	for (int head = 0, i = 0; head < heads.count; head++)
		for (int64_t stop = ends.numbers[first_run + head]; i < stop; i++)
			codec_value_copy(out, i, &heads, head);
	codec_values_free(request.memory, &ends);
	codec_values_free(request.memory, &heads);
	return true;
}

const CodecEncoding codec_rle = {"rle", encode, decode};
