/*-------------------------------------------------------------------------
 * find.c
 *		Find where a value lies in a stream, decoding as little as its encoding allows.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/codec.h"

static size_t
trimmed_size(const uint8_t *string, int64_t size)
{
	while (size > 0 && string[size - 1] == ' ')
		size--;
	return (size_t) size;
}

static CodecStretch
find_number(const CodecValues *values, int64_t number)
{
	CodecStretch found = {0, values->count};

	while (found.first < found.end && values->numbers[found.first] != number)
		found.first++;
	while (found.first < found.end && values->numbers[found.end - 1] != number)
		found.end--;
	return found;
}

static CodecStretch
find_string(const CodecValues *values, CodecSought sought)
{
	size_t size = trimmed_size(sought.string, sought.number);
	CodecStretch found = {0, 0};

	for (int i = 0; i < values->count; i++)
	{
		const uint8_t *string = values->strings[i];

		/* Keys mostly differ in their last byte. */
		if ((size_t) values->numbers[i] >= size &&
			(size == 0 || string[size - 1] == sought.string[size - 1]) &&
			memcmp(string, sought.string, size) == 0 &&
			trimmed_size(string, values->numbers[i]) == size)
			found = (CodecStretch){found.end > 0 ? found.first : i, i + 1};
	}
	return found;
}

/* The step is small enough that the values do not come round again. */
static CodecStretch
find_in_progression(int64_t start, int64_t step, int total, int64_t number)
{
	uint64_t distance = (uint64_t) number - (uint64_t) start;
	uint64_t place = distance / (uint64_t) step;

	return distance % (uint64_t) step == 0 && place < (uint64_t) total ?
			   (CodecStretch){(int) place, (int) place + 1} :
			   (CodecStretch){0, 0};
}

/*
 * Give the shortest stretch that has every occurrence, and move past the stream.  False if it is
 * damaged.
 */
bool
codec_find(CodecReader *in, CodecRequest request, CodecSought sought, CodecStretch *found)
{
	CodecReader stream = *in;
	CodecRequest inner = request;
	CodecReader body;
	CodecValues values;
	CodecId id;
	int64_t start;
	int64_t step;

	if (!codec_open(in, &inner, &id, &body))
		return false;
	if (id == CODEC_RLE)
		return codec_find_in_runs(&body, inner, sought, found);
	if (sought.string == NULL && codec_is_progression(stream, request, &start, &step) && step > 0 &&
		step <= INT32_MAX)
	{
		*found = find_in_progression(start, step, request.total, sought.number);
		return true;
	}
	values = codec_values(request.memory, request.total, sought.string != NULL);
	if (!codec_decode(&stream, codec_part(request, request.total, 0), &values))
		return false;
	*found = sought.string != NULL ? find_string(&values, sought) :
									 find_number(&values, sought.number);
	codec_values_free(request.memory, &values);
	return true;
}
