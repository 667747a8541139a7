/*-------------------------------------------------------------------------
 * codec.h
 *		Encodings of a column of integers or strings, behind one interface.
 *
 * An encoded column is a stream.  An encoding may hand parts of its work, such as
 * the lengths of runs, to nested streams, each of which is chosen by measurement.
 * Decoders trust nothing in their input.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_CODEC_H
#define RELATA_CODEC_CODEC_H

#include "lib/codec/buffer.h"

#define CODEC_MAX_COUNT 65536

/* These numbers are stored. */
typedef enum CodecId
{
	CODEC_PLAIN,
	CODEC_BITPACKED,
	CODEC_DELTA,
	CODEC_RLE,
	CODEC_DICTIONARY,
	CODEC_FSST,
	CODEC_COMP3,
	CODEC_ZONED,
	CODEC_COMP,
	CODEC_IBM_HFP,
	CODEC_EBCDIC,
	CODEC_ID_COUNT
} CodecId;

/* A set of encodings. */
#define CODEC_BIT(id) (1U << (id))
#define CODEC_SIMPLE (CODEC_BIT(CODEC_PLAIN) | CODEC_BIT(CODEC_BITPACKED) | CODEC_BIT(CODEC_DELTA))
#define CODEC_MEASURED \
	(CODEC_SIMPLE | CODEC_BIT(CODEC_RLE) | CODEC_BIT(CODEC_DICTIONARY) | CODEC_BIT(CODEC_FSST))

typedef struct CodecValues
{
	int count;
	int64_t *numbers;		 /* the integers, or the lengths of the strings */
	const uint8_t **strings; /* NULL for integers */
} CodecValues;

/* What is asked of a decoder: out->count values, from "first" on, of a stream of "total". */
typedef struct CodecRequest
{
	const CodecMemory *memory;
	int total;
	int first;
	int depth;
} CodecRequest;

/* A value to look for.  Strings that differ only in trailing spaces count as equal. */
typedef struct CodecSought
{
	int64_t number;
	const uint8_t *string; /* NULL for an integer */
} CodecSought;

/* Places in a stream, from "first" and before "end". */
typedef struct CodecStretch
{
	int first;
	int end;
} CodecStretch;

typedef struct CodecEncoding
{
	const char *name;

	/*
	 * Append at least one value, or return false if they cannot all be held exactly.
	 * Unless "insist", it may also decline values that it would not suit.
	 */
	bool (*encode)(const CodecValues *values, bool insist, CodecBuffer *out);

	/* False if the input is damaged.  Strings may point into the input. */
	bool (*decode)(CodecReader *in, CodecRequest request, CodecValues *out);
} CodecEncoding;

extern const CodecEncoding codec_plain;
extern const CodecEncoding codec_bitpacked;
extern const CodecEncoding codec_delta;
extern const CodecEncoding codec_rle;
extern const CodecEncoding codec_dictionary;
extern const CodecEncoding codec_fsst;
extern const CodecEncoding codec_comp3;
extern const CodecEncoding codec_zoned;
extern const CodecEncoding codec_comp;
extern const CodecEncoding codec_ibm_hfp;
extern const CodecEncoding codec_ebcdic;

extern const CodecEncoding *codec_encoding(CodecId id);
extern CodecId codec_named(const char *name);
extern CodecId codec_encode(const CodecValues *values, unsigned choices, CodecBuffer *out);
extern bool codec_encode_as(const CodecValues *values, CodecId id, CodecBuffer *out);
extern bool codec_decode(CodecReader *in, CodecRequest request, CodecValues *out);
extern bool codec_open(CodecReader *in, CodecRequest *request, CodecId *id, CodecReader *body);
extern bool codec_find(CodecReader *in, CodecRequest request, CodecSought sought,
					   CodecStretch *found);
extern bool codec_find_in_runs(CodecReader *in, CodecRequest request, CodecSought sought,
							   CodecStretch *found);
extern bool codec_is_constant(CodecReader in, CodecRequest request, int64_t *value);
extern bool codec_is_progression(CodecReader in, CodecRequest request, int64_t *start,
								 int64_t *step);
extern bool codec_decode_plain(CodecReader *in, CodecRequest request, CodecValues *out);

extern CodecValues codec_values(const CodecMemory *memory, int count, bool strings);
extern void codec_values_free(const CodecMemory *memory, CodecValues *values);
extern size_t codec_strings_size(const CodecValues *values);
extern bool codec_strings_equal(const CodecValues *values, int a, int b);

/* Are values number "a" and "b" equal? */
static inline bool
codec_values_equal(const CodecValues *values, int a, int b)
{
	return values->numbers[a] == values->numbers[b] &&
		   (values->strings == NULL || codec_strings_equal(values, a, b));
}

/* Copy one value to a place in another array.  A string's bytes are shared, not copied. */
static inline void
codec_value_copy(CodecValues *to, int place, const CodecValues *from, int index)
{
	to->numbers[place] = from->numbers[index];
	if (to->strings != NULL && from->strings != NULL)
		to->strings[place] = from->strings[index];
}

/* The request for a nested stream. */
static inline CodecRequest
codec_part(CodecRequest request, int total, int first)
{
	return (CodecRequest){request.memory, total, first, request.depth};
}

#endif
