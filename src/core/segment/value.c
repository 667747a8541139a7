/*-------------------------------------------------------------------------
 * value.c
 *		Values of any type as integers or strings that mean the same on every server.
 *
 * A datum's own bytes will not do: they depend on the platform, and can hold OIDs,
 * which a dump does not keep.  Types that are not known here go by their text, as they
 * do in a dump.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/segment/value.h"
#include "core/value/attempt.h"
#include "core/value/text_settings.h"
#include "core/value/value_input.h"
#include "lib/codec/bloom.h"

#define DECIMAL_DIGITS 18

/*
 * Will its text go on reading back?  Not that of an object, which may be renamed.  Reading
 * a domain would run its checks.  An enum or a composite that a relata table uses is
 * kept from changing its text.
 */
static bool
has_lasting_text(Oid type)
{
	return (relata_type_traits(type) &
			(RELATA_TYPE_NAMES | RELATA_TYPE_DOMAIN | RELATA_TYPE_NO_INPUT)) == 0;
}

/*
 * Say how segments store the values of a type, and which kind of key their zone
 * maps and bloom filters use.  The form is FORM_NONE if they cannot store it.
 */
SegmentType
relata_segment_type(Oid type)
{
	int16 length = get_typlen(type);

	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return (SegmentType){.oid = type,
								 .length = length,
								 .form = FORM_INTEGER,
								 .key = KEY_INTEGER};
		case FLOAT4OID:
		case FLOAT8OID:
			return (
				SegmentType){.oid = type, .length = length, .form = FORM_INTEGER, .key = KEY_FLOAT};
		case CHAROID:
		case OIDOID:
			return (
				SegmentType){.oid = type, .length = length, .form = FORM_INTEGER, .key = KEY_NONE};
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return (SegmentType){.oid = type,
								 .length = length,
								 .form = FORM_TEXT,
								 .key = KEY_STRING,
								 .verbatim = true};
		case JSONOID:
		case XMLOID:
			return (SegmentType){.oid = type,
								 .length = length,
								 .form = FORM_TEXT,
								 .key = KEY_NONE,
								 .verbatim = true};
		case BYTEAOID:
		case UUIDOID:
			return (SegmentType){.oid = type,
								 .length = length,
								 .form = FORM_BYTES,
								 .key = KEY_STRING,
								 .verbatim = true};
		case NUMERICOID:
			return (
				SegmentType){.oid = type, .length = length, .form = FORM_TEXT, .key = KEY_NUMERIC};
		case JSONBOID:
			return (SegmentType){.oid = type, .length = length, .form = FORM_TEXT, .key = KEY_NONE};
		default:
			if (type_is_enum(type))
				return (SegmentType){.oid = type,
									 .length = length,
									 .form = FORM_TEXT,
									 .key = KEY_STRING};
			return (SegmentType){type, length, has_lasting_text(type) ? FORM_TEXT : FORM_NONE,
								 KEY_NONE, false, true};
	}
}

/*
 * Fix the settings that values' input and output depend on, and return the GUC
 * nest level.  Undo this with AtEOXact_GUC(true, level).
 */
int
relata_value_settings_pin(void)
{
	int level = relata_text_settings_pin();

	relata_set_config("array_nulls", "on", GUC_ACTION_SAVE);
	relata_set_config("xmloption", "content", GUC_ACTION_SAVE);
	return level;
}

/*
 * Convert a datum to the integer or string that a segment stores.  A string is
 * in the current memory context, or points into the datum.
 */
SegmentValue
relata_value_store(const SegmentType *type, Datum datum)
{
	const char *text;

	if (type->form == FORM_INTEGER && type->length <= 2)
		return (SegmentValue){.number = type->length == 1 ? DatumGetUInt8(datum) :
															DatumGetInt16(datum)};
	if (type->form == FORM_INTEGER)
		return (SegmentValue){.number = type->length == 4 ? DatumGetInt32(datum) :
															DatumGetInt64(datum)};
	if (type->verbatim && type->length > 0)
		return (SegmentValue){type->length, (const uint8 *) DatumGetPointer(datum)};
	if (type->verbatim)
	{
		const struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);

		return (SegmentValue){VARSIZE_ANY_EXHDR(value), (const uint8 *) VARDATA_ANY(value)};
	}
	text = relata_value_output(datum, type->oid);
	return (SegmentValue){(int64) strlen(text), (const uint8 *) text};
}

/*
 * Convert a stored value back to a datum.
 *
 * The caller has checked that the form suits the type.  Text is in "encoding".  If this raises
 * an error, or the type has one of RELATA_TYPE_MISREADS, use relata_value_recover().
 */
Datum
relata_value_load(const SegmentType *type, SegmentForm form, SegmentValue value, int64 mark,
				  int encoding)
{
	char *text = unconstify(char *, (const char *) value.string);
	Oid input;
	Oid parameter;

	if (form == FORM_INTEGER && type->length == 1)
		return type->oid == BOOLOID ? BoolGetDatum(value.number != 0) :
									  CharGetDatum((char) value.number);
	if (form == FORM_INTEGER)
		return type->length == 8 ? Int64GetDatum(value.number) :
								   Int32GetDatum((int32) value.number);
	if (form == FORM_DECIMAL)
		return NumericGetDatum(
			int64_div_fast_to_numeric(value.number, (int) Min(mark - 1, DECIMAL_DIGITS)));
	if (form == FORM_TEXT && encoding != GetDatabaseEncoding())
	{
		text = pg_any_to_server(pnstrdup(text, value.number), (int) value.number, encoding);
		value.number = (int64) strlen(text);
	}
	if (type->oid == UUIDOID)
		return PointerGetDatum(memcpy(palloc0(UUID_LEN), text, Min(value.number, UUID_LEN)));
	if (type->verbatim)
		return PointerGetDatum(cstring_to_text_with_len(text, (int) value.number));
	getTypeInputInfo(type->oid, &input, &parameter);
	return OidInputFunctionCall(input, pnstrdup(text, value.number), parameter, -1);
}

static void
convert_text(void *argument)
{
	SegmentText *text = argument;
	char *converted = pg_any_to_server(text->string, (int) strlen(text->string), text->encoding);

	*text = (SegmentText){converted, GetDatabaseEncoding()};
}

/*
 * Load a value of FORM_TEXT with care.  If that fails, "text" is left in the database's
 * encoding, or in its own if it has characters that the database lacks.
 */
bool
relata_value_recover(const SegmentType *type, SegmentText *text, Datum *datum)
{
	if (text->encoding != GetDatabaseEncoding() && !relata_attempt(TEXTOID, convert_text, text))
		return false;
	if (!type->verbatim)
		return relata_value_read(text->string, type->oid, -1, datum) == RELATA_READ_WHOLE;
	*datum = CStringGetTextDatum(text->string);
	return true;
}

/*
 * Are two values the same in every detail?  The same value can have other
 * bytes, as when a field of a composite is compressed.
 */
static bool
are_identical(Oid type, Datum a, Datum b)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	FormData_pg_type form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	memcpy(&form, GETSTRUCT(tuple), offsetof(FormData_pg_type, typstorage));
	ReleaseSysCache(tuple);
	if (datum_image_eq(a, b, form.typbyval, form.typlen))
		return true;

	/* What is sent as text would hide just the differences that text loses. */
	if (!OidIsValid(form.typsend) || (relata_type_traits(type) & RELATA_TYPE_SENDS_TEXT) != 0)
		return false;
	return datum_image_eq(PointerGetDatum(OidSendFunctionCall(form.typsend, a)),
						  PointerGetDatum(OidSendFunctionCall(form.typsend, b)), false, -1);
}

typedef struct Trial
{
	const SegmentType *type;
	Datum datum;
	const char *text;
	bool survives;
} Trial;

static void
try_round_trip(void *argument)
{
	Trial *trial = argument;
	Oid type = trial->type->oid;
	Datum copy;

	trial->text = relata_value_output(trial->datum, type);
	trial->survives = relata_value_read(trial->text, type, -1, &copy) == RELATA_READ_WHOLE &&
					  are_identical(type, trial->datum, copy);
}

/*
 * Might the ledger seal this value with other text than its type prints?
 *
 * When a user's type is dropped, a segment's text becomes the value, and must then be what
 * was sealed.  See feature/ledger/lasting_text.c for where the two can differ.
 */
static bool
is_sealed_otherwise(Oid type, const char *text)
{
	int traits = type >= FirstUnpinnedObjectId ? relata_type_traits(type) : 0;

	if ((traits & RELATA_TYPE_XML) != 0 && strstr(text, "\"\n") != NULL)
		return true;
	return (traits & RELATA_TYPE_SORTED) != 0 && GetDatabaseEncoding() != PG_UTF8 &&
		   !pg_is_ascii(text);
}

/*
 * Would a segment give back this very value?  If so, add the bytes that it takes to "size".
 * This needs relata_value_settings_pin(), and leaks into the current memory context.
 */
bool
relata_value_survives(const SegmentType *type, Datum datum, size_t *size)
{
	Trial trial = {.type = type, .datum = datum};

	if (type->form == FORM_NONE)
		return false;
	if (type->form == FORM_INTEGER || type->verbatim || type->key == KEY_NUMERIC ||
		type->key == KEY_STRING)
	{
		*size += type->length == -1 ? toast_raw_datum_size(datum) : 0;
		return true;
	}
	if (type->length == -1)
		trial.datum = PointerGetDatum(PG_DETOAST_DATUM(datum));
	if (!relata_attempt(type->oid, try_round_trip, &trial) || !trial.survives)
		return false;
	*size += strlen(trial.text);
	return !is_sealed_otherwise(type->oid, trial.text);
}

/* Return a float's key.  Both zeros get the same one, and so does every NaN. */
static int64
float_key(const SegmentType *type, int64 bits)
{
	double value = type->length == 4 ? DatumGetFloat4(Int32GetDatum((int32) bits)) :
									   DatumGetFloat8(Int64GetDatum(bits));

	if (isnan(value))
		return -1;
	return value == 0 ? 0 : bits;
}

/*
 * Compute what zone maps and bloom filters know a value by: a 64-bit number and
 * a hash.  Values that are equal in SQL get the same key.  The value must not
 * be null.
 */
SegmentKey
relata_value_key(const SegmentType *type, SegmentValue value)
{
	size_t size = (size_t) value.number;
	uint64 prefix = 0;

	if (type->form == FORM_INTEGER)
	{
		int64 number = type->key == KEY_FLOAT ? float_key(type, value.number) : value.number;

		return (SegmentKey){number, codec_hash_number(number)};
	}

	/* Equality may ignore trailing spaces, or the zeros that end a fraction. */
	while (size > 0 && value.string[size - 1] == ' ')
		size--;
	if (type->key == KEY_NUMERIC && memchr(value.string, '.', size) != NULL)
	{
		while (value.string[size - 1] == '0')
			size--;
		size -= value.string[size - 1] == '.';
	}
	memcpy(&prefix, value.string, Min(size, sizeof(prefix)));
	return (SegmentKey){(int64) (pg_ntoh64(prefix) >> 1), codec_hash_string(value.string, size)};
}

/* A numeric's text as an integer and a scale, if it fits. */
bool
relata_value_decimal(SegmentValue text, int64 *digits, int *scale)
{
	bool negative = text.string[0] == '-';
	int count = 0;

	*digits = *scale = 0;
	for (int i = negative; i < text.number; i++)
	{
		if (text.string[i] == '.')
			*scale = (int) text.number - i - 1;
		else if (text.string[i] < '0' || text.string[i] > '9' || ++count > DECIMAL_DIGITS)
			return false;
		else
			*digits = *digits * 10 + (text.string[i] - '0');
	}
	if (negative)
		*digits = -*digits;
	return true;
}
