/*-------------------------------------------------------------------------
 * rle.c
 *		Runs of equal values: a stream of their lengths, and a stream of one value for each.
 *
 * This is what stores once whatever the adjacent versions of a row share.
 *-------------------------------------------------------------------------
 */
#include "lib/codec/codec.h"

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

/* The lengths of the first runs. */
typedef struct Lengths
{
	int count;
	int64_t common; /* of all of them; or else 0, and each has its own */
	CodecValues each;
} Lengths;

static bool
read_lengths(CodecReader *in, CodecRequest request, int runs, int count, Lengths *lengths)
{
	CodecRequest part = codec_part(request, runs, 0);

	lengths->count = count;
	if (!codec_is_constant(*in, part, &lengths->common) || lengths->common < 1 ||
		lengths->common > request.total)
		lengths->common = 0;
	lengths->each = codec_values(request.memory, lengths->common != 0 ? 0 : count, false);
	return codec_decode(in, part, &lengths->each);
}

/* 0 if there is no such run, or it is damaged. */
static int
length_of(const Lengths *lengths, int run)
{
	int64_t length = run >= lengths->count ? 0 : lengths->common != 0 ? lengths->common :
																		lengths->each.numbers[run];

	return length >= 1 && length <= CODEC_MAX_COUNT ? (int) length : 0;
}

/* The run that has a place, and in *start where that begins; -1 if there is none. */
static int
run_at(const Lengths *lengths, int place, int *start)
{
	int run = lengths->common != 0 ? (int) (place / lengths->common) : 0;
	int position = (int) (run * lengths->common);
	int length;

	while ((length = length_of(lengths, run)) > 0 && position + length <= place)
	{
		position += length;
		run++;
	}
	*start = position;
	return length > 0 ? run : -1;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t runs = codec_get_varint(in);
	int end = request.first + out->count;
	Lengths lengths;
	CodecValues heads;
	int first_run;
	int start;
	int count = 0;

	if (runs > (uint64_t) request.total ||
		!read_lengths(in, request, (int) runs, (int) runs < end ? (int) runs : end, &lengths) ||
		(first_run = run_at(&lengths, request.first, &start)) < 0)
		return false;
	for (int position = start; position < end; position += length_of(&lengths, first_run + count++))
		if (length_of(&lengths, first_run + count) == 0)
			return false;
	heads = codec_values(request.memory, count, out->strings != NULL);
	if (!codec_decode(in, codec_part(request, (int) runs, first_run), &heads))
		return false;
	for (int head = 0, i = 0, stop = start - request.first; head < count; head++)
	{
		int64_t number = heads.numbers[head];

		stop = head == count - 1 ? out->count : stop + length_of(&lengths, first_run + head);
		for (int at = i; out->strings != NULL && at < stop; at++)
			out->strings[at] = heads.strings[head];
		while (i < stop)
			out->numbers[i++] = number;
	}
	codec_values_free(request.memory, &lengths.each);
	codec_values_free(request.memory, &heads);
	return true;
}

/* As codec_find(), given the body of such a stream. */
bool
codec_find_in_runs(CodecReader *in, CodecRequest request, CodecSought sought, CodecStretch *found)
{
	uint64_t runs = codec_get_varint(in);
	CodecReader of_lengths = *in;
	CodecStretch heads;
	Lengths lengths;
	int run;

	if (runs > (uint64_t) request.total || !codec_decode(in, request, &(CodecValues){0}) ||
		!codec_find(in, codec_part(request, (int) runs, 0), sought, &heads) ||
		!read_lengths(&of_lengths, request, (int) runs, heads.end, &lengths))
		return false;
	run = lengths.common != 0 ? heads.first : 0;
	if (run * lengths.common > request.total)
		return false;
	found->first = found->end = (int) (run * lengths.common);
	for (; run < heads.end; run++)
	{
		found->end += length_of(&lengths, run);
		if (length_of(&lengths, run) == 0 || found->end > request.total)
			return false;
		if (run < heads.first)
			found->first = found->end;
	}
	codec_values_free(request.memory, &lengths.each);
	return true;
}

const CodecEncoding codec_rle = {"rle", encode, decode};
