/*-------------------------------------------------------------------------
 * codec.c
 *		Fuzz the encodings.
 *
 * Each input is decoded as though it were a stream.  It also seeds a column, which every
 * encoding must give back exactly, whole and in part, and find values in; and then that stream is
 *damaged.
 *-------------------------------------------------------------------------
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/codec/codec.h"

#define MOST_VALUES 200
#define LONGEST 80

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each block is malloc's own, so that ASan sees its bounds. */
static void **blocks;
static size_t nblocks;
static uint64_t state;

static void *
allocate(size_t size)
{
	/* NOLINT(bugprone-suspicious-realloc-usage) */
	blocks = (void **) realloc((void *) blocks, sizeof(void *) * (nblocks + 1));
	return blocks[nblocks++] = malloc(size > 0 ? size : 1);
}

static void
release(void *pointer)
{
	for (size_t i = nblocks; i-- > 0;)
	{
		if (blocks[i] != pointer)
			continue;
		free(pointer);
		blocks[i] = blocks[--nblocks];
		return;
	}
	abort();
}

static const CodecMemory memory = {allocate, release, NULL};

static uint64_t
next(void)
{
	state = state * 6364136223846793005U + 1442695040888963407U;
	return state ^ state >> 29;
}

static int64_t
number_of_kind(uint64_t kind, int place)
{
	const int64_t extremes[] = {INT64_MIN, INT64_MAX, 0, -1, INT32_MIN, INT32_MAX};
	const double doubles[] = {NAN, INFINITY, -0.0, 0.1,
							  1e300, 5e-324, -118.625, (double) (int32_t) next() / 7};
	float single = (float) doubles[next() % 8 / 2 * 2];
	int64_t bits;
	int32_t half;

	memcpy(&bits, &doubles[next() % 8], sizeof(bits));
	memcpy(&half, &single, sizeof(half));
	return (const int64_t[]){(int64_t) next() >> next() % 64, extremes[next() % 6], bits, half,
							 (int64_t) place * 1000 +
								 (int64_t) (next() % (2 + kind % 9))}[kind % 5];
}

static int
string_of_kind(uint64_t kind, char *string)
{
	const char *const words[] =
		{"", "-0", "007", "1.", "NaN",
		 "1e5", "caf\xc3\xa9 ", "\xe2\x82\xac", "\xc3", "the quick brown fox "};
	int length = (int) (next() % 40);

	if (kind % 3 == 0)
		return snprintf(string, LONGEST, "%s%s", words[next() % 10],
						words[next() % 2 * (next() % 10)]);
	if (kind % 3 == 1)
		return snprintf(string, LONGEST, "%lld.%0*u", (long long) number_of_kind(next(), 0),
						length + 1, (unsigned) (next() % 1000));
	for (int i = 0; i < length; i++)
		string[i] = (char) next();
	return length;
}

static CodecValues
random_column(void)
{
	bool strings = next() % 2;
	CodecValues column = codec_values(&memory, 1 + (int) (next() % MOST_VALUES), strings);
	char *room = allocate((size_t) column.count * LONGEST);
	uint64_t repeats = next() % 20;
	uint64_t kind = next();

	for (int i = 0; i < column.count; i++, room += LONGEST)
	{
		if (!strings && kind % 7 == 0)
			column.numbers[i] = (int64_t) (kind + (uint64_t) i / (1 + repeats % 4) * (kind % 5));
		else if (i > 0 && next() % 20 < repeats)
			codec_value_copy(&column, i, &column,
							 repeats % 2 ? i - 1 : (int) (next() % (uint64_t) i));
		else if (!strings)
			column.numbers[i] = number_of_kind(kind, i);
		else
		{
			column.numbers[i] = string_of_kind(kind, room);
			column.strings[i] = (const uint8_t *) room;
		}
	}
	return column;
}

/* Of "total" values, read those from "first" on.  Touches every byte that it is given. */
static bool
decode(const uint8_t *bytes, size_t size, int total, int first, CodecValues *out)
{
	CodecReader in = {memcpy(allocate(size), bytes, size), size, false};

	if (!codec_decode(&in, (CodecRequest){&memory, total, first, 0}, out))
		return false;
	for (int i = 0; out->strings != NULL && i < out->count; i++)
		for (int64_t at = 0; at < out->numbers[i]; at++)
			state += out->strings[i][at];
	return true;
}

static void
require_round_trip(const CodecValues *column, const CodecBuffer *stream, int first, int count)
{
	CodecValues out = codec_values(&memory, count, column->strings != NULL);

	if (!decode(stream->bytes, stream->size, column->count, first, &out))
		abort();
	for (int i = 0; i < count; i++)
		if (out.numbers[i] != column->numbers[first + i] ||
			(column->strings != NULL &&
			 memcmp(out.strings[i], column->strings[first + i], (size_t) out.numbers[i]) != 0))
			abort();
}

static bool
find(const uint8_t *bytes, size_t size, const CodecValues *column, int place, CodecStretch *found)
{
	CodecReader in = {memcpy(allocate(size), bytes, size), size, false};
	CodecSought sought = {column->numbers[place],
						  column->strings != NULL ? column->strings[place] : NULL};

	if (!codec_find(&in, (CodecRequest){&memory, column->count, 0, 0}, sought, found))
		return false;
	if (found->first < 0 || found->first > found->end || found->end > column->count)
		abort();
	return true;
}

/* For integers, the stretch must also end with the value on both sides. */
static void
require_found(const CodecValues *column, const CodecBuffer *stream, int place)
{
	CodecStretch found;

	if (!find(stream->bytes, stream->size, column, place, &found))
		abort();
	for (int i = 0; i < column->count; i++)
		if (codec_values_equal(column, place, i) ?
				i < found.first || i >= found.end :
				column->strings == NULL && (i == found.first || i == found.end - 1))
			abort();
}

/* CODEC_ID_COUNT stands for the choice by measurement. */
static void
try_encoding(const CodecValues *column, CodecId id)
{
	CodecBuffer stream = {.memory = &memory};
	CodecValues out = codec_values(&memory, column->count, column->strings != NULL);
	int first = (int) (next() % (uint64_t) column->count);

	if (id == CODEC_ID_COUNT)
		codec_encode(column, CODEC_MEASURED, &stream);
	else if (!codec_encode_as(column, id, &stream))
		return;
	require_round_trip(column, &stream, 0, column->count);
	require_round_trip(column, &stream, first,
					   1 + (int) (next() % (uint64_t) (column->count - first)));
	require_found(column, &stream, first);
	for (int i = 0; i < 4 && stream.size > 0; i++)
	{
		stream.bytes[next() % (i % 2 && stream.size > 16 ? 16 : stream.size)] ^=
			(uint8_t) (1 << next() % 8);
		decode(stream.bytes, stream.size, column->count, 0, &out);
		find(stream.bytes, stream.size, column, first, &(CodecStretch){0});
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CodecValues column;
	CodecValues out;

	state = size;
	for (size_t i = 0; i < size; i++)
		state = next() + data[i];
	column = random_column();
	try_encoding(&column, (CodecId) (next() % (CODEC_ID_COUNT + 1)));
	out = codec_values(&memory, 1 + (int) (size % 8), size % 3 == 0);
	decode(data, size, 8, 0, &out);
	while (nblocks > 0)
		free(blocks[--nblocks]);
	return 0;
}
