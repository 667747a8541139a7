/*-------------------------------------------------------------------------
 * mainframe.h
 *		Single values in the forms of IBM mainframes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_MAINFRAME_H
#define RELATA_CODEC_MAINFRAME_H

#include "lib/codec/buffer.h"

#define DECIMAL_MOST_DIGITS 63

/* An integer. */
typedef struct CodecDecimal
{
	bool negative;
	int count; /* with no leading zero, so none for zero */
	char digits[DECIMAL_MOST_DIGITS + 1];
} CodecDecimal;

typedef enum CodecFault
{
	FAULT_NONE,
	FAULT_SIZE,
	FAULT_DIGIT,
	FAULT_ZONE,
	FAULT_SIGN,
	FAULT_RANGE,
	FAULT_INEXACT
} CodecFault;

/* A way to keep an integer in a field of bytes. */
typedef struct CodecDecimalForm
{
	int most_digits;

	/* The size of a field that is declared with so many digits. */
	size_t (*size)(int digits);

	/* False if it does not fit.  An unsigned field is never given a negative number. */
	bool (*write)(const CodecDecimal *decimal, bool is_signed, uint8_t *field, size_t size);

	/* *at is the index of the byte that has a fault.  Only a binary field needs "is_signed". */
	CodecFault (*read)(const uint8_t *field, size_t size, bool is_signed, CodecDecimal *decimal,
					   size_t *at);
} CodecDecimalForm;

extern const CodecDecimalForm codec_packed_form;
extern const CodecDecimalForm codec_zoned_form;
extern const CodecDecimalForm codec_binary_form;

extern CodecDecimal codec_decimal_of(int64_t number);
extern bool codec_decimal_number(const CodecDecimal *decimal, int64_t *number);
extern bool codec_decimal_parse(const uint8_t *text, size_t size, CodecDecimal *decimal,
								int *scale);
extern size_t codec_decimal_print(const CodecDecimal *decimal, int scale, uint8_t *text);

extern CodecFault codec_hfp_write(double value, uint8_t *field, size_t size);
extern CodecFault codec_hfp_read(const uint8_t *field, size_t size, double *value);

extern size_t codec_ebcdic_write(const uint8_t *utf8, size_t size, uint8_t *field, size_t *written);
extern size_t codec_ebcdic_read(const uint8_t *field, size_t size, uint8_t *utf8);

/* Read a big-endian integer of up to eight bytes. */
static inline uint64_t
codec_load_big_endian(const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;

	for (size_t i = 0; i < size; i++)
		word = word << 8 | bytes[i];
	return word;
}

/* Write a big-endian integer of up to eight bytes. */
static inline void
codec_store_big_endian(uint8_t *bytes, size_t size, uint64_t word)
{
	for (; size > 0; word >>= 8)
		bytes[--size] = (uint8_t) word;
}

#endif
