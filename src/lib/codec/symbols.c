/*-------------------------------------------------------------------------
 * symbols.c
 *		Tables of frequent substrings, for the fsst encoding.
 *
 * The idea is that of Boncz, Neumann and Leis, "FSST: Fast Random Access String
 * Compression".  A table is learnt in rounds: encode a sample, count each symbol and each
 * pair of neighbours, and keep those that would cover the most bytes.
 *-------------------------------------------------------------------------
 */
#include <stdlib.h>
#include <string.h>

#include "lib/codec/bloom.h"
#include "lib/codec/symbols.h"

#define ROUNDS 5
#define SAMPLE_SIZE 8192
#define PIECE_SIZE 256

/* A round meets each byte, each symbol, and at most one pair for each byte of the sample. */
#define MOST_CANDIDATES (256 + SYMBOL_ESCAPE + SAMPLE_SIZE)
#define CANDIDATE_SLOTS 16384

typedef struct Candidate
{
	uint64_t word;
	uint32_t length;
	uint32_t uses;
} Candidate;

typedef struct Learner
{
	int npieces;
	uint16_t ends[SAMPLE_SIZE];
	size_t size;
	uint8_t sample[SAMPLE_SIZE];

	int ncandidates;
	Candidate candidates[MOST_CANDIDATES];
	uint16_t slots[CANDIDATE_SLOTS]; /* by hash: one more than a candidate's index */
} Learner;

static inline unsigned
bucket_of(uint64_t word)
{
	return ((uint32_t) (word & 0xffff) * 0x9e3779b1U >> 16) % SYMBOL_BUCKETS;
}

/* The code of the longest symbol that begins some bytes. */
static inline uint8_t
match(const SymbolTable *table, const uint8_t *bytes, size_t left)
{
	uint64_t word = 0;

	if (left >= SYMBOL_LONGEST)
		word = codec_load64(bytes);
	else
		for (size_t i = 0; i < left; i++)
			word |= (uint64_t) bytes[i] << 8 * i;
	for (uint8_t code = table->buckets[bucket_of(word)]; code != SYMBOL_ESCAPE;
		 code = table->next[code])
		if (table->lengths[code] <= left &&
			(word ^ table->words[code]) << (64 - 8 * table->lengths[code]) == 0)
			return code;
	return table->singles[bytes[0]];
}

/*
 * Encode a string with a table of symbols.  Returns the number of codes, which
 * is at most twice the size.
 */
size_t
codec_symbols_apply(const SymbolTable *table, const uint8_t *string, size_t size, uint8_t *codes)
{
	size_t count = 0;

	for (size_t at = 0; at < size;)
	{
		uint8_t code = codes[count++] = match(table, string + at, size - at);

		if (code == SYMBOL_ESCAPE)
			codes[count++] = string[at++];
		else
			at += table->lengths[code];
	}
	return count;
}

/* Pieces that are evenly spread over all the bytes.  A short string is taken whole. */
static void
take_sample(Learner *learner, const CodecValues *values, size_t total)
{
	size_t start = 0;
	size_t next = 0;

	learner->npieces = 0;
	learner->size = 0;
	for (int i = 0; i < values->count; start += (size_t) values->numbers[i++])
	{
		size_t length = (size_t) values->numbers[i];

		while (length > 0 && next < start + length && learner->size < SAMPLE_SIZE)
		{
			size_t offset = length > PIECE_SIZE ? next - start : 0;
			size_t size = length - offset < PIECE_SIZE ? length - offset : PIECE_SIZE;

			size = size < SAMPLE_SIZE - learner->size ? size : SAMPLE_SIZE - learner->size;
			memcpy(learner->sample + learner->size, values->strings[i] + offset, size);
			learner->size += size;
			learner->ends[learner->npieces++] = (uint16_t) learner->size;
			next += total > SAMPLE_SIZE ? (size_t) ((uint64_t) size * total / SAMPLE_SIZE) : size;
		}
	}
}

static void
count_use(Learner *learner, uint64_t word, uint32_t length)
{
	for (uint64_t slot = codec_hash_number((int64_t) (word + length));; slot++)
	{
		uint16_t *place = &learner->slots[slot % CANDIDATE_SLOTS];
		Candidate *candidate;

		if (*place == 0)
		{
			learner->candidates[learner->ncandidates++] = (Candidate){word, length, 0};
			*place = (uint16_t) learner->ncandidates;
		}
		candidate = &learner->candidates[*place - 1];
		if (candidate->word == word && candidate->length == length)
		{
			candidate->uses++;
			return;
		}
	}
}

/* Returns the size of the sample in this table's codes. */
static size_t
count_candidates(Learner *learner, const SymbolTable *table, bool pairs)
{
	size_t cost = 0;
	size_t at = 0;

	learner->ncandidates = 0;
	memset(learner->slots, 0, sizeof(learner->slots));
	for (int piece = 0; piece < learner->npieces; piece++)
	{
		for (Candidate last = {0}; at < learner->ends[piece]; at += last.length)
		{
			uint8_t code = match(table, learner->sample + at, learner->ends[piece] - at);
			uint64_t word = code == SYMBOL_ESCAPE ? learner->sample[at] : table->words[code];
			uint32_t length = code == SYMBOL_ESCAPE ? 1 : table->lengths[code];

			cost += code == SYMBOL_ESCAPE ? 2 : 1;
			count_use(learner, word, length);
			if (pairs && last.length > 0 && last.length < SYMBOL_LONGEST)
				count_use(learner, last.word | word << 8 * last.length,
						  last.length + length < SYMBOL_LONGEST ? last.length + length :
																  SYMBOL_LONGEST);
			last = (Candidate){word, length, 0};
		}
	}
	return cost;
}

/* A byte that has no symbol costs two, and so does every use outside the sample. */
static uint32_t
gain(const Candidate *candidate)
{
	return candidate->uses * (candidate->length == 1 ? SYMBOL_LONGEST : candidate->length);
}

/* A total order, so that every qsort() gives the same table. */
static int
compare_candidates(const void *a, const void *b)
{
	const Candidate *left = a;
	const Candidate *right = b;

	if (gain(left) != gain(right))
		return gain(left) > gain(right) ? -1 : 1;
	if (left->length != right->length)
		return left->length > right->length ? -1 : 1;
	return (left->word > right->word) - (left->word < right->word);
}

static void
choose_symbols(Learner *learner, SymbolTable *table)
{
	int count = 0;

	for (int i = 0; i < learner->ncandidates; i++)
		if (learner->candidates[i].uses > (learner->candidates[i].length > 1 ? 2U : 0U))
			learner->candidates[count++] = learner->candidates[i];
	qsort(learner->candidates, (size_t) count, sizeof(Candidate), compare_candidates);
	memset(table, SYMBOL_ESCAPE, sizeof(*table));
	table->count = 0;
	for (uint32_t length = 1; length <= SYMBOL_LONGEST; length++)
	{
		for (int i = 0; i < count && i < SYMBOL_ESCAPE; i++)
		{
			uint64_t word = learner->candidates[i].word;
			uint8_t *head = length == 1 ? &table->singles[word & 0xff] :
										  &table->buckets[bucket_of(word)];

			if (learner->candidates[i].length != length)
				continue;
			table->words[table->count] = word;
			table->lengths[table->count] = (uint8_t) length;
			table->next[table->count] = *head;
			*head = (uint8_t) table->count++;
		}
	}
}

/*
 * Build a table of symbols from a sample of the strings, whose sizes add up to
 * "total".  Unless "insist", it gives up and returns false if they do not
 * shrink.
 */
bool
codec_symbols_learn(const CodecMemory *memory, const CodecValues *values, size_t total, bool insist,
					SymbolTable *table)
{
	Learner *learner = memory->allocate(sizeof(Learner));
	bool shrinks = true;

	take_sample(learner, values, total);
	learner->ncandidates = 0;
	choose_symbols(learner, table);
	for (int round = 0; round < ROUNDS && shrinks; round++)
	{
		size_t cost = count_candidates(learner, table, round < ROUNDS - 1);

		shrinks = insist || round == 0 || cost < learner->size - learner->size / 16;
		choose_symbols(learner, table);
	}
	memory->release(learner);
	return shrinks;
}
