/*-------------------------------------------------------------------------
 * bitpacked.c
 *		Integers as their distance from the least, in as few bits as the greatest needs.
 *
 * Distances are counted in steps of their common divisor, which suits times that fall
 * on whole days.  The delta encoding packs the differences between neighbours instead.
 * All arithmetic is modulo 2^64.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "codec/codec.h"

static uint64_t
common_divisor(uint64_t a, uint64_t b)
{
	while (b != 0)
	{
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	int64_t least = INT64_MAX;
	int64_t greatest = INT64_MIN;
	uint64_t step = 0;
	uint64_t word = 0;
	int width = 0;
	int used = 0;
	uint8_t *place;

	if (values->strings != NULL)
		return false;
	for (int i = 0; i < values->count; i++)
	{
		least = values->numbers[i] < least ? values->numbers[i] : least;
		greatest = values->numbers[i] > greatest ? values->numbers[i] : greatest;
	}
	for (int i = 0; i < values->count && step != 1 && least != greatest; i++)
		step = common_divisor((uint64_t) values->numbers[i] - (uint64_t) least, step);
	while (step != 0 && width < 64 && (((uint64_t) greatest - (uint64_t) least) / step) >> width != 0)
		width++;
	codec_put_signed(out, least);
	codec_put_varint(out, (uint64_t) width);
	if (width == 0)
		return true;
	codec_put_varint(out, step);
	place = codec_extend(out, ((size_t) values->count * width + 7) / 8);
	for (int i = 0; i < values->count; i++)
	{
		uint64_t distance = (uint64_t) values->numbers[i] - (uint64_t) least;

		if (step > 1)
			distance /= step;
		word |= distance << used;
		used += width;
		if (used >= 64)
		{
			codec_store64(place, word);
			place += 8;
			used -= 64;
			word = used > 0 ? distance >> (width - used) : 0;
		}
	}
	for (; used > 0; used -= 8, word >>= 8)
		*place++ = (uint8_t) word;
	return true;
}

/* For a value near the end of the input, or one that may span nine bytes. */
static uint64_t
load_carefully(const uint8_t *bytes, size_t size, size_t bit)
{
	uint8_t copy[9] = {0};
	size_t left = size - bit / 8;

	memcpy(copy, bytes + bit / 8, left < sizeof(copy) ? left : sizeof(copy));
	return codec_load64(copy) >> bit % 8 | (uint64_t) copy[8] << 1 << (63 - bit % 8);
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t least = (uint64_t) codec_get_signed(in);
	uint64_t width = codec_get_varint(in);
	uint64_t step = width > 0 ? codec_get_varint(in) : 0;
	size_t size = ((size_t) request.total * width + 7) / 8;
	const uint8_t *bytes = codec_get_bytes(in, size);
	size_t bit = (size_t) request.first * width;
	int64_t *next = out->numbers;
	const int64_t *end = next + out->count;
	uint64_t mask;

	if (out->strings != NULL || width > 64 || bytes == NULL)
		return false;
	while (width == 0 && next < end)
		*next++ = (int64_t) least;
	mask = width == 64 ? UINT64_MAX : ((uint64_t) 1 << width) - 1;
	for (; width <= 56 && next < end && bit / 8 + 8 <= size; bit += width)
		*next++ = (int64_t) (least + (codec_load64(bytes + bit / 8) >> bit % 8 & mask) * step);
	for (; next < end; bit += width)
		*next++ = (int64_t) (least + (load_carefully(bytes, size, bit) & mask) * step);
	return true;
}

const CodecEncoding codec_bitpacked = {"bitpacked", encode, decode};

static bool
has_no_bits(CodecReader in, int64_t *value)
{
	*value = codec_get_signed(&in);
	return codec_get_varint(&in) == 0 && !in.failed;
}

/* Is the next stream just one integer, over and over? */
bool
codec_is_constant(CodecReader in, CodecRequest request, int64_t *value)
{
	CodecReader body;
	CodecId id;

	return codec_open(&in, &request, &id, &body) && id == CODEC_BITPACKED && has_no_bits(body, value);
}

/* Is it integers that differ from each other by one step? */
bool
codec_is_progression(CodecReader in, CodecRequest request, int64_t *start, int64_t *step)
{
	CodecReader body;
	CodecId id;

	if (!codec_open(&in, &request, &id, &body) || id != CODEC_DELTA)
		return false;
	*start = codec_get_signed(&body);
	return has_no_bits(body, step);
}

static bool
encode_delta(const CodecValues *values, bool insist, CodecBuffer *out)
{
	CodecValues steps;

	if (values->strings != NULL || values->count < 2)
		return false;
	steps = codec_values(out->memory, values->count - 1, false);
	for (int i = 0; i < steps.count; i++)
		steps.numbers[i] = (int64_t) ((uint64_t) values->numbers[i + 1] - (uint64_t) values->numbers[i]);
	codec_put_signed(out, values->numbers[0]);
	encode(&steps, true, out);
	codec_values_free(out->memory, &steps);
	return true;
}

static bool
decode_delta(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t value = (uint64_t) codec_get_signed(in);
	CodecValues steps;
	int64_t step;

	if (out->strings != NULL)
		return false;
	if (has_no_bits(*in, &step))
	{
		for (int i = 0; i < out->count; i++)
			out->numbers[i] = (int64_t) (value + (uint64_t) step * (uint64_t) (request.first + i));
		return true;
	}
	steps = codec_values(request.memory, request.first + out->count - 1, false);
	if (!decode(in, codec_part(request, request.total - 1, 0), &steps))
		return false;
	for (int i = 0; i < request.first; i++)
		value += (uint64_t) steps.numbers[i];
	out->numbers[0] = (int64_t) value;
	for (int i = 1; i < out->count; i++)
		out->numbers[i] = (int64_t) (value += (uint64_t) steps.numbers[request.first + i - 1]);
	codec_values_free(request.memory, &steps);
	return true;
}

const CodecEncoding codec_delta = {"delta", encode_delta, decode_delta};
