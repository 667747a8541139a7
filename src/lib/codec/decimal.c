/*-------------------------------------------------------------------------
 * decimal.c
 *		Integers as COBOL's packed, zoned and binary fields.
 *
 * Signs are written as C, D or, in an unsigned field, F.  A, E and B are read too, as the
 * hardware reads them.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/mainframe.h"

#define SIGN_PLUS 0xc
#define SIGN_MINUS 0xd
#define SIGN_OTHER_MINUS 0xb
#define SIGN_NONE 0xf
#define ZONE 0xf

static void
append_digit(CodecDecimal *decimal, int digit)
{
	if (digit != 0 || decimal->count > 0)
		decimal->digits[decimal->count++] = (char) ('0' + digit);
}

/* From the right, starting at 0. */
static int
digit_at(const CodecDecimal *decimal, size_t place)
{
	return place < (size_t) decimal->count ?
			   decimal->digits[(size_t) decimal->count - 1 - place] - '0' :
			   0;
}

static CodecDecimal
from_magnitude(bool negative, uint64_t magnitude)
{
	CodecDecimal decimal = {.negative = negative};

	for (uint64_t rest = magnitude; rest > 0; rest /= 10)
		decimal.count++;
	for (int i = decimal.count; i > 0; magnitude /= 10)
		decimal.digits[--i] = (char) ('0' + magnitude % 10);
	return decimal;
}

static bool
to_magnitude(const CodecDecimal *decimal, uint64_t most, uint64_t *magnitude)
{
	*magnitude = 0;
	for (int i = 0; i < decimal->count; i++)
	{
		uint64_t digit = (uint64_t) (decimal->digits[i] - '0');

		if (*magnitude > (UINT64_MAX - 9) / 10 &&
			(*magnitude > UINT64_MAX / 10 || digit > UINT64_MAX % 10))
			return false;
		*magnitude = *magnitude * 10 + digit;
	}
	return *magnitude <= most;
}

/* Convert an integer to a sign and decimal digits. */
CodecDecimal
codec_decimal_of(int64_t number)
{
	return from_magnitude(number < 0, number < 0 ? 0 - (uint64_t) number : (uint64_t) number);
}

/* Convert a decimal to an integer.  Returns false if it does not fit. */
bool
codec_decimal_number(const CodecDecimal *decimal, int64_t *number)
{
	uint64_t magnitude;
	bool fits = to_magnitude(decimal, (uint64_t) INT64_MAX + decimal->negative, &magnitude);

	*number = (int64_t) (decimal->negative ? 0 - magnitude : magnitude);
	return fits;
}

/* The integer over 10^scale.  Returns the size of the text, which has no terminator. */
size_t
codec_decimal_print(const CodecDecimal *decimal, int scale, uint8_t *text)
{
	size_t size = 0;

	if (decimal->negative)
		text[size++] = '-';
	for (int place = decimal->count > scale ? decimal->count - 1 : scale; place >= 0; place--)
	{
		if (place == scale - 1)
			text[size++] = '.';
		text[size++] = (uint8_t) ('0' + digit_at(decimal, (size_t) place));
	}
	return size;
}

/*
 * Parse a number into digits and a scale.  False unless printing those would
 * give the same text.
 */
bool
codec_decimal_parse(const uint8_t *text, size_t size, CodecDecimal *decimal, int *scale)
{
	uint8_t printed[DECIMAL_MOST_DIGITS + 3];

	*decimal = (CodecDecimal){0};
	*scale = 0;
	if (size > sizeof(printed))
		return false;
	for (size_t i = 0; i < size && decimal->count < DECIMAL_MOST_DIGITS; i++)
		if (text[i] >= '0' && text[i] <= '9')
			append_digit(decimal, text[i] - '0');
	for (size_t i = 0; i < size; i++)
		if (text[i] == '.')
			*scale = (int) (size - i - 1);
	decimal->negative = decimal->count > 0 && text[0] == '-';
	return *scale <= DECIMAL_MOST_DIGITS && codec_decimal_print(decimal, *scale, printed) == size &&
		   memcmp(printed, text, size) == 0;
}

static int
sign_of(const CodecDecimal *decimal, bool is_signed)
{
	if (!is_signed)
		return SIGN_NONE;
	return decimal->negative ? SIGN_MINUS : SIGN_PLUS;
}

static CodecFault
read_sign(CodecDecimal *decimal, int sign)
{
	decimal->negative = decimal->count > 0 && (sign == SIGN_MINUS || sign == SIGN_OTHER_MINUS);
	return sign <= 9 ? FAULT_SIGN : FAULT_NONE;
}

static size_t
packed_size(int digits)
{
	return (size_t) digits / 2 + 1;
}

static bool
write_packed(const CodecDecimal *decimal, bool is_signed, uint8_t *field, size_t size)
{
	for (size_t i = 0; i < size; i++)
		field[size - 1 - i] =
			(uint8_t) (digit_at(decimal, 2 * i) << 4 |
					   (i == 0 ? sign_of(decimal, is_signed) : digit_at(decimal, 2 * i - 1)));
	return packed_size(decimal->count) <= size;
}

static CodecFault
read_packed(const uint8_t *field, size_t size, bool is_signed, CodecDecimal *decimal, size_t *at)
{
	*decimal = (CodecDecimal){0};
	if (size == 0 || size > packed_size(DECIMAL_MOST_DIGITS))
		return FAULT_SIZE;
	for (size_t half = 0; half < 2 * size - 1; half++)
	{
		int digit = half % 2 == 0 ? field[half / 2] >> 4 : field[half / 2] & 0xf;

		*at = half / 2;
		if (digit > 9)
			return FAULT_DIGIT;
		append_digit(decimal, digit);
	}
	return read_sign(decimal, field[size - 1] & 0xf);
}

const CodecDecimalForm codec_packed_form = {DECIMAL_MOST_DIGITS, packed_size, write_packed,
											read_packed};

static size_t
zoned_size(int digits)
{
	return digits > 0 ? (size_t) digits : 1;
}

static bool
write_zoned(const CodecDecimal *decimal, bool is_signed, uint8_t *field, size_t size)
{
	for (size_t i = 0; i < size; i++)
		field[size - 1 - i] = (uint8_t) ((i == 0 ? sign_of(decimal, is_signed) : ZONE) << 4 |
										 digit_at(decimal, i));
	return zoned_size(decimal->count) <= size;
}

static CodecFault
read_zoned(const uint8_t *field, size_t size, bool is_signed, CodecDecimal *decimal, size_t *at)
{
	*decimal = (CodecDecimal){0};
	if (size == 0 || size > DECIMAL_MOST_DIGITS)
		return FAULT_SIZE;
	for (size_t i = 0; i < size; i++)
	{
		*at = i;
		if (i < size - 1 && field[i] >> 4 != ZONE)
			return FAULT_ZONE;
		if ((field[i] & 0xf) > 9)
			return FAULT_DIGIT;
		append_digit(decimal, field[i] & 0xf);
	}
	return read_sign(decimal, field[size - 1] >> 4);
}

const CodecDecimalForm codec_zoned_form = {DECIMAL_MOST_DIGITS, zoned_size, write_zoned,
										   read_zoned};

static size_t
binary_size(int digits)
{
	if (digits <= 4)
		return 2;
	return digits <= 9 ? 4 : 8;
}

static bool
write_binary(const CodecDecimal *decimal, bool is_signed, uint8_t *field, size_t size)
{
	uint64_t all = UINT64_MAX >> (64 - 8 * size);
	uint64_t magnitude;
	bool fits = to_magnitude(decimal, is_signed ? all / 2 + decimal->negative : all, &magnitude);

	codec_store_big_endian(field, size, decimal->negative ? 0 - magnitude : magnitude);
	return fits;
}

static CodecFault
read_binary(const uint8_t *field, size_t size, bool is_signed, CodecDecimal *decimal, size_t *at)
{
	uint64_t word;

	if (size == 0 || size > sizeof(word))
		return FAULT_SIZE;
	word = codec_load_big_endian(field, size);
	if (is_signed && field[0] >= 0x80)
		*decimal = from_magnitude(true, (0 - word) & UINT64_MAX >> (64 - 8 * size));
	else
		*decimal = from_magnitude(false, word);
	return FAULT_NONE;
}

const CodecDecimalForm codec_binary_form = {18, binary_size, write_binary, read_binary};
