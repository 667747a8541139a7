/*-------------------------------------------------------------------------
 * bloom.c
 *		Bloom filters, and the hashes that they store.
 *
 * The server's hash functions depend on byte order, and a filter must survive a dump.
 * A filter is one byte, the number of probes, and then its bits.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/bloom.h"

/* Hash a string for a bloom filter.  Filters are stored, so the result must never change. */
uint64_t
codec_hash_string(const uint8_t *bytes, size_t size)
{
	uint64_t hash = size;
	uint8_t tail[8] = {0};

	for (; size >= 8; bytes += 8, size -= 8)
		hash = codec_hash_number((int64_t) (hash ^ codec_load64(bytes)));
	if (size > 0)
		memcpy(tail, bytes, size);
	return codec_hash_number((int64_t) (hash ^ codec_load64(tail)));
}

static size_t
probe(uint64_t hash, int number, size_t bits)
{
	uint32_t point = (uint32_t) hash + (uint32_t) number * (uint32_t) (hash >> 32);

	return (size_t) ((uint64_t) point * bits >> 32);
}

/* Equal hashes get one share of the bits between them. */
static size_t
count_distinct(const CodecMemory *memory, const uint64_t *hashes, int count)
{
	size_t bits = (size_t) count * 16 + 8;
	uint8_t *seen = memset(memory->allocate(bits / 8), 0, bits / 8);
	size_t distinct = 0;

	for (int i = 0; i < count; i++)
	{
		size_t bit = probe(hashes[i], 0, bits);

		distinct += !(seen[bit / 8] >> bit % 8 & 1);
		seen[bit / 8] |= (uint8_t) (1 << bit % 8);
	}
	memory->release(seen);
	return distinct;
}

/* Append a bloom filter of "count" hashes, with about bits_each bits for each distinct one. */
void
codec_bloom_build(const uint64_t *hashes, int count, int bits_each, CodecBuffer *out)
{
	size_t size = count_distinct(out->memory, hashes, count) * bits_each / 8 + 4;
	uint8_t *filter = memset(codec_extend(out, 1 + size), 0, 1 + size);

	filter[0] = (uint8_t) (bits_each / 2 + 1);
	for (int i = 0; i < count; i++)
	{
		for (int number = 0; number < filter[0]; number++)
		{
			size_t bit = probe(hashes[i], number, size * 8);

			filter[1 + bit / 8] |= (uint8_t) (1 << bit % 8);
		}
	}
}

/* Might the filter hold this hash?  An empty filter may hold anything. */
bool
codec_bloom_may_hold(const uint8_t *filter, size_t size, uint64_t hash)
{
	for (int number = 0; size > 1 && number < filter[0]; number++)
	{
		size_t bit = probe(hash, number, (size - 1) * 8);

		if (!(filter[1 + bit / 8] >> bit % 8 & 1))
			return false;
	}
	return true;
}
