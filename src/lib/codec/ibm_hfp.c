/*-------------------------------------------------------------------------
 * ibm_hfp.c
 *		IBM hexadecimal floating point, of four or eight bytes, and the encoding of that name.
 *
 * A field is a sign bit, seven bits of a power of 16 in excess of 64, and a fraction.
 * There is no infinity and no NaN.  The encoding takes the bits of IEEE numbers.
 *-------------------------------------------------------------------------
 */
#include <float.h>
#include <math.h>
#include <string.h>

#include "lib/codec/fields.h"

#define EXCESS 64
#define SHORT_SIZE 4
#define LONG_SIZE 8

#define MARK_DOUBLE 1
#define MARK_SINGLE 2

/*
 * Write a double as a field of "size" bytes.  With FAULT_INEXACT the field has
 * the nearest value, ties going to the even one.
 */
CodecFault
codec_hfp_write(double value, uint8_t *field, size_t size)
{
	int bits = 8 * ((int) size - 1);
	int power = -EXCESS;
	double exact;
	double fraction;

	if (!isfinite(value))
		return FAULT_RANGE;
	if (value != 0)
	{
		frexp(value, &power);
		power = power > 0 ? (power + 3) / 4 : power / 4;
	}

	/* Below the least power, the fraction begins with zeros. */
	power = power > -EXCESS ? power : -EXCESS;
	exact = ldexp(fabs(value), bits - 4 * power);
	fraction = rint(exact);
	if (fraction == ldexp(1, bits))
	{
		fraction /= 16;
		power++;
	}
	if (power >= EXCESS || (fraction == 0 && value != 0))
		return FAULT_RANGE;
	field[0] = (uint8_t) ((signbit(value) ? 0x80 : 0) | (power + EXCESS));
	codec_store_big_endian(field + 1, size - 1, (uint64_t) fraction);
	return fraction == exact ? FAULT_NONE : FAULT_INEXACT;
}

/* Read a field as a double.  With FAULT_INEXACT, *value is the nearest double. */
CodecFault
codec_hfp_read(const uint8_t *field, size_t size, double *value)
{
	uint64_t fraction;

	if (size != SHORT_SIZE && size != LONG_SIZE)
		return FAULT_SIZE;
	fraction = codec_load_big_endian(field + 1, size - 1);
	*value = ldexp((double) fraction, 4 * ((field[0] & 0x7f) - EXCESS) - 8 * ((int) size - 1));
	if (field[0] >= 0x80)
		*value = -*value;
	return (uint64_t) (double) fraction == fraction ? FAULT_NONE : FAULT_INEXACT;
}

static double
from_bits(int64_t bits, int mark)
{
	int32_t half = (int32_t) bits;
	float single;
	double value;

	memcpy(&single, &half, sizeof(single));
	memcpy(&value, &bits, sizeof(value));
	return mark == MARK_SINGLE ? single : value;
}

static bool
encode(const CodecValues *values, bool insist, CodecBuffer *out)
{
	CodecField *fields;
	uint8_t *bytes;
	int mark = MARK_SINGLE;
	size_t size = SHORT_SIZE;

	if (values->strings != NULL)
		return false;

	/* No double that a field can hold has bits in this range, except zero. */
	for (int i = 0; i < values->count; i++)
		if (values->numbers[i] < INT32_MIN || values->numbers[i] > INT32_MAX)
			mark = MARK_DOUBLE;
	fields = out->memory->allocate(sizeof(CodecField) * values->count);
	bytes = out->memory->allocate((size_t) LONG_SIZE * values->count);
	for (int i = 0; i < values->count; i++)
	{
		uint8_t *field = bytes + (size_t) LONG_SIZE * i;
		bool held = codec_hfp_write(from_bits(values->numbers[i], mark), field, LONG_SIZE) ==
					FAULT_NONE;

		fields[i] = (CodecField){field, LONG_SIZE, held ? mark : MARK_EXCEPTION};
		if (held && codec_load_big_endian(field + SHORT_SIZE, LONG_SIZE - SHORT_SIZE) != 0)
			size = LONG_SIZE;
	}
	for (int i = 0; i < values->count; i++)
		fields[i].size = size;
	codec_put_fields(values, fields, out);
	out->memory->release(bytes);
	out->memory->release(fields);
	return true;
}

static bool
read_field(CodecField field, const void *argument, int64_t *number, uint8_t *string)
{
	double value;
	float single;
	int32_t half;

	if (string != NULL || codec_hfp_read(field.bytes, field.size, &value) != FAULT_NONE)
		return false;
	memcpy(number, &value, sizeof(value));
	if (field.mark != MARK_SINGLE || fabs(value) > FLT_MAX)
		return field.mark == MARK_DOUBLE;
	single = (float) value;
	memcpy(&half, &single, sizeof(half));
	*number = half;
	return single == value;
}

static bool
decode(CodecReader *in, CodecRequest request, CodecValues *out)
{
	return codec_get_fields(in, request, read_field, NULL, out);
}

const CodecEncoding codec_ibm_hfp = {"ibm_hfp", encode, decode};
