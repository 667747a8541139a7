/*-------------------------------------------------------------------------
 * bloom.h
 *		Bloom filters, and the hashes that they store.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_BLOOM_H
#define RELATA_CODEC_BLOOM_H

#include "lib/codec/buffer.h"

extern uint64_t codec_hash_string(const uint8_t *bytes, size_t size);
extern void codec_bloom_build(const uint64_t *hashes, int count, int bits_each, CodecBuffer *out);
extern bool codec_bloom_may_hold(const uint8_t *filter, size_t size, uint64_t hash);

/* The finalizer of SplitMix64. */
static inline uint64_t
codec_hash_number(int64_t number)
{
	uint64_t hash = (uint64_t) number + 0x9e3779b97f4a7c15U;

	hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
	hash = (hash ^ hash >> 27) * 0x94d049bb133111ebU;
	return hash ^ hash >> 31;
}

#endif
