/*-------------------------------------------------------------------------
 * symbols.h
 *		Tables of frequent substrings, for the fsst encoding.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_SYMBOLS_H
#define RELATA_CODEC_SYMBOLS_H

#include "lib/codec/codec.h"

#define SYMBOL_LONGEST 8
/* the code before a literal byte, and the most symbols that there can be */
#define SYMBOL_ESCAPE 255
#define SYMBOL_BUCKETS 1024

typedef struct SymbolTable
{
	int count;
	uint64_t words[SYMBOL_ESCAPE]; /* lowest byte first, and padded with zeros */
	uint8_t lengths[SYMBOL_ESCAPE];

	/* Codes, or SYMBOL_ESCAPE for none.  A chain has its longest symbols first. */
	uint8_t singles[256];
	uint8_t buckets[SYMBOL_BUCKETS]; /* by the first two bytes */
	uint8_t next[SYMBOL_ESCAPE];
} SymbolTable;

extern bool codec_symbols_learn(const CodecMemory *memory, const CodecValues *values, size_t total,
								bool insist, SymbolTable *table);
extern size_t codec_symbols_apply(const SymbolTable *table, const uint8_t *string, size_t size,
								  uint8_t *codes);

#endif
