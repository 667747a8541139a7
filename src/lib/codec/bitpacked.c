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

#include "lib/codec/codec.h"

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
	while (step != 0 && width < 64 &&
		   (((uint64_t) greatest - (uint64_t) least) / step) >> width != 0)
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

typedef struct Packed
{
	uint64_t least;
	uint64_t width;
	uint64_t step;
	size_t size;
	const uint8_t *bytes;
} Packed;

static bool
read_packed(CodecReader *in, int total, Packed *packed)
{
	packed->least = (uint64_t) codec_get_signed(in);
	packed->width = codec_get_varint(in);
	packed->step = packed->width > 0 ? codec_get_varint(in) : 0;
	packed->size = ((size_t) total * packed->width + 7) / 8;
	packed->bytes = codec_get_bytes(in, packed->size);
	return packed->width <= 64 && packed->bytes != NULL;
}

static void
unpack(Packed packed, int first, int64_t *next, int count)
{
	uint64_t mask = packed.width == 64 ? UINT64_MAX : ((uint64_t) 1 << packed.width) - 1;
	size_t bit = (size_t) first * packed.width;
	const int64_t *end = next + count;

	while (packed.width == 0 && next < end)
		*next++ = (int64_t) packed.least;
	for (; packed.width <= 56 && next < end && bit / 8 + 8 <= packed.size; bit += packed.width)
		*next++ =
			(int64_t) (packed.least +
					   (codec_load64(packed.bytes + bit / 8) >> bit % 8 & mask) * packed.step);
	for (; next < end; bit += packed.width)
		*next++ = (int64_t) (packed.least +
							 (load_carefully(packed.bytes, packed.size, bit) & mask) * packed.step);
}

/*
 * Of the first values.  Narrow ones are added up a word at a time, by counting the bits of each
 * weight.
 */
static uint64_t
sum_packed(Packed packed, int count)
{
	int in_word = packed.width > 0 && packed.width <= 4 ? 56 / (int) packed.width : 0;
	uint64_t lowest_bits = 0;
	uint64_t sum = 0;
	int done = 0;

	if (packed.width == 0)
		return packed.least * (uint64_t) count;
	for (int i = 0; i < in_word; i++)
		lowest_bits |= (uint64_t) 1 << i * packed.width;
	for (size_t bit = 0; in_word > 0 && done + in_word <= count && bit / 8 + 8 <= packed.size;
		 bit += in_word * packed.width, done += in_word)
		for (uint64_t weight = 0; weight < packed.width; weight++)
			sum += (uint64_t) __builtin_popcountll(
					   codec_load64(packed.bytes + bit / 8) >> (bit % 8 + weight) & lowest_bits)
				   << weight;
	sum = sum * packed.step + packed.least * (uint64_t) done;
	while (done < count)
	{
		int64_t some[64] = {0};
		int more = count - done < 64 ? count - done : 64;

		unpack(packed, done, some, more);
		for (int i = 0; i < more; i++)
			sum += (uint64_t) some[i];
		done += more;
	}
	return sum;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	Packed packed;

	if (out->strings != NULL || !read_packed(in, request.total, &packed))
		return false;
	unpack(packed, request.first, out->numbers, out->count);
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

	return codec_open(&in, &request, &id, &body) && id == CODEC_BITPACKED &&
		   has_no_bits(body, value);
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
		steps.numbers[i] =
			(int64_t) ((uint64_t) values->numbers[i + 1] - (uint64_t) values->numbers[i]);
	codec_put_signed(out, values->numbers[0]);
	encode(&steps, true, out);
	codec_values_free(out->memory, &steps);
	return true;
}

static bool
decode_delta(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t value = (uint64_t) codec_get_signed(in);
	Packed steps;

	if (out->strings != NULL || !read_packed(in, request.total - 1, &steps))
		return false;
	value += sum_packed(steps, request.first);
	out->numbers[0] = (int64_t) value;
	unpack(steps, request.first, out->numbers + 1, out->count - 1);
	for (int i = 1; i < out->count; i++)
		out->numbers[i] = (int64_t) (value += (uint64_t) out->numbers[i]);
	return true;
}

const CodecEncoding codec_delta = {"delta", encode_delta, decode_delta};
