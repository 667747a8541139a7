/*-------------------------------------------------------------------------
 * buffer.h
 *		Bytes being written or read, in an order that no platform changes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_BUFFER_H
#define RELATA_CODEC_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Where memory comes from.  allocate() never returns NULL.  What a call leaves
 * allocated, even by failing, is for the caller to free all at once.
 */
typedef struct CodecMemory
{
	void *(*allocate)(size_t size);
	void (*release)(void *pointer);

	/* What bytes will take once their keeper has compressed them; NULL if it will not. */
	size_t (*stored_size)(const uint8_t *bytes, size_t size);
} CodecMemory;

typedef struct CodecBuffer
{
	const CodecMemory *memory;
	uint8_t *bytes;
	size_t size;
	size_t capacity;
} CodecBuffer;

/* Reading past the end gives zeros and sets "failed", so one test can follow many reads. */
typedef struct CodecReader
{
	const uint8_t *next;
	size_t left;
	bool failed;
} CodecReader;

extern uint8_t *codec_extend(CodecBuffer *buffer, size_t size);
extern void codec_put_bytes(CodecBuffer *buffer, const void *bytes, size_t size);
extern void codec_put_varint(CodecBuffer *buffer, uint64_t number);
extern void codec_put_signed(CodecBuffer *buffer, int64_t number);
extern void codec_buffer_free(CodecBuffer *buffer);

extern const uint8_t *codec_get_bytes(CodecReader *reader, uint64_t size);
extern uint64_t codec_get_varint(CodecReader *reader);
extern int64_t codec_get_signed(CodecReader *reader);

/* Lowest byte first.  Compilers make one instruction of each. */
static inline uint64_t
codec_load64(const uint8_t *p)
{
	return (uint64_t) p[0] | (uint64_t) p[1] << 8 | (uint64_t) p[2] << 16 | (uint64_t) p[3] << 24 |
		   (uint64_t) p[4] << 32 | (uint64_t) p[5] << 40 | (uint64_t) p[6] << 48 |
		   (uint64_t) p[7] << 56;
}

/* Write a word as eight bytes, the lowest first. */
static inline void
codec_store64(uint8_t *p, uint64_t word)
{
	for (int i = 0; i < 8; i++)
		p[i] = (uint8_t) (word >> (8 * i));
}

#endif
