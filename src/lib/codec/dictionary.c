/*-------------------------------------------------------------------------
 * dictionary.c
 *		Few distinct values: a stream of each value's number, and a stream of the distinct ones.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/bloom.h"
#include "lib/codec/codec.h"

/* Number the values in order of first appearance; false if there are more than "most". */
static bool
number_values(const CodecMemory *memory, const CodecValues *values, int most, CodecValues *codes,
			  CodecValues *entries)
{
	size_t buckets = 4;
	int *firsts; /* by hash: one more than where the value first appears */

	while (buckets < (size_t) values->count * 2)
		buckets *= 2;
	firsts = memset(memory->allocate(sizeof(int) * buckets), 0, sizeof(int) * buckets);
	entries->count = 0;
	for (int i = 0; i < values->count && entries->count <= most; i++)
	{
		size_t bucket;

		if (i > 0 && codec_values_equal(values, i - 1, i))
		{
			codes->numbers[i] = codes->numbers[i - 1];
			continue;
		}
		bucket = values->strings != NULL ?
					 codec_hash_string(values->strings[i], (size_t) values->numbers[i]) :
					 codec_hash_number(values->numbers[i]);
		while (firsts[bucket &= buckets - 1] != 0 &&
			   !codec_values_equal(values, firsts[bucket] - 1, i))
			bucket++;
		if (firsts[bucket] == 0)
		{
			firsts[bucket] = i + 1;
			codes->numbers[i] = entries->count;
			codec_value_copy(entries, entries->count++, values, i);
		}
		else
			codes->numbers[i] = codes->numbers[firsts[bucket] - 1];
	}
	memory->release(firsts);
	return entries->count <= most;
}

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	CodecValues codes = codec_values(out->memory, values->count, false);
	CodecValues entries = codec_values(out->memory, values->count, values->strings != NULL);
	int most = values->strings != NULL ? values->count - 1 : values->count * 3 / 4;
	bool suits = number_values(out->memory, values, insist ? values->count : most, &codes,
							   &entries);

	if (suits)
	{
		codec_put_varint(out, (uint64_t) entries.count);
		codec_encode(&codes, CODEC_SIMPLE, out);
		codec_encode(&entries,
					 CODEC_MEASURED & ~(CODEC_BIT(CODEC_RLE) | CODEC_BIT(CODEC_DICTIONARY)), out);
	}
	codec_values_free(out->memory, &codes);
	codec_values_free(out->memory, &entries);
	return suits;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	uint64_t count = codec_get_varint(in);
	CodecValues codes = {out->count, out->numbers, NULL};
	CodecValues entries;
	int64_t least = INT64_MAX;
	int64_t greatest = 0;

	if (count > (uint64_t) request.total || !codec_decode(in, request, &codes))
		return false;
	for (int i = 0; i < codes.count; i++)
	{
		least = codes.numbers[i] < least ? codes.numbers[i] : least;
		greatest = codes.numbers[i] > greatest ? codes.numbers[i] : greatest;
	}
	if (least < 0 || greatest >= (int64_t) count)
		return false;
	entries = codec_values(request.memory, (int) (greatest - least + 1), out->strings != NULL);
	if (!codec_decode(in, codec_part(request, (int) count, (int) least), &entries))
		return false;
	for (int i = 0; i < codes.count; i++)
		codec_value_copy(out, i, &entries, (int) (codes.numbers[i] - least));
	codec_values_free(request.memory, &entries);
	return true;
}

const CodecEncoding codec_dictionary = {"dictionary", encode, decode};
