/*-------------------------------------------------------------------------
 * cobol.c
 *		The comp3, zoned and comp encodings: signed fields, all as wide as the widest needs.
 *
 * They take integers, or numbers as text.  A mark is one more than the number's scale.
 *-------------------------------------------------------------------------
 */
#include "lib/codec/fields.h"

/* Returns the mark. */
static int
decimal_at(const CodecValues *values, int i, CodecDecimal *decimal)
{
	int scale = 0;

	if (values->strings == NULL)
		*decimal = codec_decimal_of(values->numbers[i]);
	else if (!codec_decimal_parse(values->strings[i], (size_t) values->numbers[i], decimal, &scale))
		return MARK_EXCEPTION;
	return scale + 1;
}

static bool
encode(const CodecDecimalForm *form, const CodecValues *values, CodecBuffer *out)
{
	CodecField *fields = out->memory->allocate(sizeof(CodecField) * values->count);
	CodecDecimal decimal;
	int digits = 1;
	uint8_t *bytes;
	size_t size;

	for (int i = 0; i < values->count; i++)
		if (decimal_at(values, i, &decimal) != MARK_EXCEPTION && decimal.count > digits)
			digits = decimal.count;
	size = form->size(digits);
	bytes = out->memory->allocate(size * values->count);
	for (int i = 0; i < values->count; i++)
	{
		fields[i] = (CodecField){bytes + size * i, size, decimal_at(values, i, &decimal)};
		if (fields[i].mark != MARK_EXCEPTION &&
			!form->write(&decimal, true, bytes + size * i, size))
			fields[i].mark = MARK_EXCEPTION;
	}
	codec_put_fields(values, fields, out);
	out->memory->release(bytes);
	out->memory->release(fields);
	return true;
}

static bool
read_field(CodecField field, const void *argument, int64_t *number, uint8_t *string)
{
	const CodecDecimalForm *form = argument;
	CodecDecimal decimal;
	size_t at;

	if (form->read(field.bytes, field.size, true, &decimal, &at) != FAULT_NONE)
		return false;
	if (string == NULL)
		return field.mark == 1 && codec_decimal_number(&decimal, number);
	*number = (int64_t) codec_decimal_print(&decimal, field.mark - 1, string);
	return true;
}

static bool
encode_comp3(const CodecValues *values, bool insist, CodecBuffer *out)
{
	return encode(&codec_packed_form, values, out);
}

static bool
decode_comp3(CodecReader *in, CodecRequest request, CodecValues *out)
{
	return codec_get_fields(in, request, read_field, &codec_packed_form, out);
}

const CodecEncoding codec_comp3 = {"comp3", encode_comp3, decode_comp3};

static bool
encode_zoned(const CodecValues *values, bool insist, CodecBuffer *out)
{
	return encode(&codec_zoned_form, values, out);
}

static bool
decode_zoned(CodecReader *in, CodecRequest request, CodecValues *out)
{
	return codec_get_fields(in, request, read_field, &codec_zoned_form, out);
}

const CodecEncoding codec_zoned = {"zoned", encode_zoned, decode_zoned};

static bool
encode_comp(const CodecValues *values, bool insist, CodecBuffer *out)
{
	return encode(&codec_binary_form, values, out);
}

static bool
decode_comp(CodecReader *in, CodecRequest request, CodecValues *out)
{
	return codec_get_fields(in, request, read_field, &codec_binary_form, out);
}

const CodecEncoding codec_comp = {"comp", encode_comp, decode_comp};
