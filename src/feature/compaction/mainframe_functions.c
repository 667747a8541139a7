/*-------------------------------------------------------------------------
 * mainframe_functions.c
 *		SQL functions that read and write the forms of IBM mainframes.
 *
 * Nothing is rounded or replaced unasked.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "compat.h"
#include "core/base/support.h"
#include "lib/codec/mainframe.h"

static bytea *
new_field(size_t size)
{
	bytea *field = palloc0(VARHDRSZ + size);

	SET_VARSIZE(field, VARHDRSZ + size);
	return field;
}

static int
in_range(const char *name, int value, int least, int most)
{
	if (value < least || value > most)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be between %d and %d", name, least, most)));
	return value;
}

static void
refuse_size(size_t size)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
			 errmsg("field cannot have %zu bytes", size),
			 errhint("A decimal field has up to 63 digits, a binary one up to 8 bytes, and a "
					 "floating-point one 4 or 8.")));
}

static Datum
write_decimal(FunctionCallInfo fcinfo, const CodecDecimalForm *form)
{
	int digits = in_range("digits", PG_GETARG_INT32(1), 1, form->most_digits);
	int scale = in_range("scale", PG_GETARG_INT32(2), 0, DECIMAL_MOST_DIGITS);
	bool is_signed = PG_GETARG_BOOL(3);
	Datum rounded = DirectFunctionCall2(numeric_round, PG_GETARG_DATUM(0), Int32GetDatum(scale));
	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, rounded));
	bytea *field = new_field(form->size(digits));
	CodecDecimal decimal;

	if (!DatumGetBool(DirectFunctionCall2(numeric_eq, rounded, PG_GETARG_DATUM(0))))
		ereport(ERROR,
				(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				 errmsg("value has more than %d decimal places", scale),
				 errhint("Give a greater scale, or round the value first.")));
	if (!codec_decimal_parse((const uint8 *) text, strlen(text), &decimal, &scale) ||
		decimal.count > digits || (decimal.negative && !is_signed) ||
		!form->write(&decimal, is_signed, (uint8 *) VARDATA(field), form->size(digits)))
		ereport(ERROR,
				(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				 errmsg("value does not fit %s field of %d digits",
						is_signed ? "a signed" : "an unsigned", digits),
				 errhint(
					 "The digits include the decimal places. No field holds NaN or infinity.")));
	PG_RETURN_BYTEA_P(field);
}

static Datum
read_decimal(FunctionCallInfo fcinfo, const CodecDecimalForm *form, bool is_signed)
{
	const char *const faults[] =
		{[FAULT_DIGIT] = "digit", [FAULT_ZONE] = "zone", [FAULT_SIGN] = "sign"};
	const bytea *field = PG_GETARG_BYTEA_PP(0);
	int scale = in_range("scale", PG_GETARG_INT32(1), 0, DECIMAL_MOST_DIGITS);
	uint8 text[DECIMAL_MOST_DIGITS + 4];
	CodecDecimal decimal;
	size_t at = 0;
	CodecFault fault = form->read((const uint8 *) VARDATA_ANY(field), VARSIZE_ANY_EXHDR(field),
								  is_signed, &decimal, &at);

	if (fault == FAULT_SIZE)
		refuse_size(VARSIZE_ANY_EXHDR(field));
	if (fault != FAULT_NONE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				 errmsg("invalid %s in byte %zu of the field, 0x%02x", faults[fault], at + 1,
						(uint8) VARDATA_ANY(field)[at]),
				 errhint("Check the field's position, and that the file was not converted from "
						 "EBCDIC on its way.")));
	text[codec_decimal_print(&decimal, scale, text)] = '\0';
	return DirectFunctionCall3(numeric_in, CStringGetDatum((char *) text),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

PG_FUNCTION_INFO_V1(relata_to_comp3);
/* SQL function relata.to_comp3(): write a packed decimal field. */
Datum
relata_to_comp3(PG_FUNCTION_ARGS)
{
	return write_decimal(fcinfo, &codec_packed_form);
}

PG_FUNCTION_INFO_V1(relata_from_comp3);
/* SQL function relata.from_comp3(): read a packed decimal field. */
Datum
relata_from_comp3(PG_FUNCTION_ARGS)
{
	return read_decimal(fcinfo, &codec_packed_form, true);
}

PG_FUNCTION_INFO_V1(relata_to_zoned);
/* SQL function relata.to_zoned(): write a zoned decimal field. */
Datum
relata_to_zoned(PG_FUNCTION_ARGS)
{
	return write_decimal(fcinfo, &codec_zoned_form);
}

PG_FUNCTION_INFO_V1(relata_from_zoned);
/* SQL function relata.from_zoned(): read a zoned decimal field. */
Datum
relata_from_zoned(PG_FUNCTION_ARGS)
{
	return read_decimal(fcinfo, &codec_zoned_form, true);
}

PG_FUNCTION_INFO_V1(relata_to_comp);
/* SQL function relata.to_comp(): write a big-endian binary field. */
Datum
relata_to_comp(PG_FUNCTION_ARGS)
{
	return write_decimal(fcinfo, &codec_binary_form);
}

PG_FUNCTION_INFO_V1(relata_from_comp);
/* SQL function relata.from_comp(): read a big-endian binary field. */
Datum
relata_from_comp(PG_FUNCTION_ARGS)
{
	return read_decimal(fcinfo, &codec_binary_form, PG_GETARG_BOOL(2));
}

static void
require_exact(CodecFault fault, bool may_round)
{
	if (fault == FAULT_RANGE)
		ereport(ERROR,
				(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				 errmsg("value is out of range for IBM floating point"),
				 errhint("It reaches about 7.2e75, and has no NaN or infinity.")));
	if (fault == FAULT_INEXACT && !may_round)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("value cannot be converted exactly"),
				 errhint("For the nearest value, give round => true.")));
}

PG_FUNCTION_INFO_V1(relata_to_ibm_hfp);
/* SQL function relata.to_ibm_hfp(): write an IBM hexadecimal floating-point field. */
Datum
relata_to_ibm_hfp(PG_FUNCTION_ARGS)
{
	int size = PG_GETARG_INT32(1);
	bytea *field;

	if (size != 4 && size != 8)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("size must be 4 or 8")));
	field = new_field(size);
	require_exact(codec_hfp_write(PG_GETARG_FLOAT8(0), (uint8 *) VARDATA(field), size),
				  PG_GETARG_BOOL(2));
	PG_RETURN_BYTEA_P(field);
}

PG_FUNCTION_INFO_V1(relata_from_ibm_hfp);
/* SQL function relata.from_ibm_hfp(): read an IBM hexadecimal floating-point field. */
Datum
relata_from_ibm_hfp(PG_FUNCTION_ARGS)
{
	const bytea *field = PG_GETARG_BYTEA_PP(0);
	double value = 0;
	CodecFault fault = codec_hfp_read((const uint8 *) VARDATA_ANY(field), VARSIZE_ANY_EXHDR(field),
									  &value);

	if (fault == FAULT_SIZE)
		refuse_size(VARSIZE_ANY_EXHDR(field));
	require_exact(fault, PG_GETARG_BOOL(1));
	PG_RETURN_FLOAT8(value);
}

PG_FUNCTION_INFO_V1(relata_to_ebcdic);
/* SQL function relata.to_ebcdic(): write text in EBCDIC code page 037. */
Datum
relata_to_ebcdic(PG_FUNCTION_ARGS)
{
	const char *value = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const char *utf8 = relata_to_utf8(value);
	bytea *field = new_field(strlen(utf8));
	size_t written;
	size_t taken = codec_ebcdic_write((const uint8 *) utf8, strlen(utf8), (uint8 *) VARDATA(field),
									  &written);

	if (utf8[taken] != '\0')
		ereport(ERROR,
				(errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				 errmsg("character %zu of the text, U+%04X, is not in EBCDIC code page 037",
						written + 1,
						(unsigned) utf8_to_unicode((const unsigned char *) utf8 + taken)),
				 errhint("The code page has the characters of Latin-1.")));
	SET_VARSIZE(field, VARHDRSZ + written);
	PG_RETURN_BYTEA_P(field);
}

PG_FUNCTION_INFO_V1(relata_from_ebcdic);
/* SQL function relata.from_ebcdic(): read text in EBCDIC code page 037. */
Datum
relata_from_ebcdic(PG_FUNCTION_ARGS)
{
	const bytea *field = PG_GETARG_BYTEA_PP(0);
	char *utf8 = palloc0(2 * (size_t) VARSIZE_ANY_EXHDR(field) + 1);
	size_t size = codec_ebcdic_read((const uint8 *) VARDATA_ANY(field), VARSIZE_ANY_EXHDR(field),
									(uint8 *) utf8);

	if (strlen(utf8) < size)
		ereport(ERROR,
				(errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				 errmsg("field has a zero byte, which text cannot hold"),
				 errhint("If it is padding, remove it with rtrim(field, '\\x00').")));
	PG_RETURN_TEXT_P(cstring_to_text(pg_any_to_server(utf8, (int) size, PG_UTF8)));
}
