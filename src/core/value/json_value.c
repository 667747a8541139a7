/*-------------------------------------------------------------------------
 * json_value.c
 *		A stored value as JSON.
 *
 * The result is that of to_jsonb(), which cannot be used: it runs any cast to
 * json that the owner of a type has made, drops the sign of a zero and the bounds
 * of an array, and fails on some json values, which would stop a stream for good.
 * It also gives money a currency, which the value does not have: see json_money.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/value/json_money.h"
#include "core/value/json_value.h"
#include "core/value/type_parts.h"

/* The bytes are copied, since the value may lie in a buffer. */
static JsonbValue
from_text(Datum value)
{
	const text *string = DatumGetTextPP(value);
	int length = (int) VARSIZE_ANY_EXHDR(string);
	char *copy = memcpy(palloc(length + 1), VARDATA_ANY(string), length);

	copy[length] = '\0';
	return (JsonbValue){.type = jbvString, .val.string = {length, copy}};
}

static JsonbValue
from_numeric(Numeric number)
{
	if (numeric_is_nan(number) || numeric_is_inf(number))
		return relata_json_string(relata_value_output(NumericGetDatum(number), NUMERICOID));
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static JsonbValue
from_float(double number, Datum digits)
{
	if (!isfinite(number) || (number == 0 && signbit(number)))
		return relata_json_string(DatumGetCString(digits));
	return from_numeric(DatumGetNumeric(
		DirectFunctionCall3(numeric_in, digits, ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

/* jsonb refuses \u0000, half a surrogate pair and a huge exponent.  Parsing holds no resource. */
static JsonbValue
from_json(Datum value)
{
	MemoryContext caller = CurrentMemoryContext;
	char *source = TextDatumGetCString(value);
	Jsonb *volatile parsed = NULL;

	PG_TRY();
	{
		parsed = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(source)));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
			geterrcode() != ERRCODE_FEATURE_NOT_SUPPORTED)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	return parsed != NULL ? relata_json_unpack(parsed) : relata_json_string(source);
}

static JsonbValue
from_dimension(ArrayType *array, int dimension, ArrayIterator elements)
{
	int count = ARR_NDIM(array) > 0 ? ARR_DIMS(array)[dimension] : 0;
	JsonbValue *items = palloc_array(JsonbValue, count);

	for (int i = 0; i < count; i++)
	{
		Datum element;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (dimension + 1 < ARR_NDIM(array))
			items[i] = from_dimension(array, dimension + 1, elements);
		else if (array_iterate(elements, &element, &isnull) && !isnull)
			items[i] = relata_json_value(element, ARR_ELEMTYPE(array));
		else
			items[i] = RELATA_JSON_NULL;
	}
	return (JsonbValue){.type = jbvArray, .val.array = {count, items, false}};
}

static JsonbValue
from_array(Datum value, Oid type)
{
	ArrayType *array = DatumGetArrayTypeP(value);

	for (int i = 0; i < ARR_NDIM(array); i++)
		if (ARR_LBOUND(array)[i] != 1)
			return relata_json_text(value, type);
	return from_dimension(array, 0, array_create_iterator(array, 0, NULL));
}

static JsonbValue
from_composite(Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header),
											HeapTupleHeaderGetTypMod(header));
	JsonbValue object = relata_json_object(desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		bool isnull;
		Datum field;

		if (attr->attisdropped)
			continue;
		field = heap_getattr(&tuple, i + 1, desc, &isnull);
		relata_json_put(&object, pstrdup(NameStr(attr->attname)),
						isnull ? RELATA_JSON_NULL : relata_json_value(field, attr->atttypid));
	}
	ReleaseTupleDesc(desc);
	return object;
}

static JsonbValue
from_other(Datum value, Oid type)
{
	Oid base = getBaseType(type);

	check_stack_depth();
	if (base != type)
		return relata_json_value(value, base);
	if (OidIsValid(get_element_type(type)))
		return from_array(value, type);
	if (type_is_rowtype(type))
		return from_composite(value);
	return relata_json_text(value, type);
}

/*
 * Convert a value of any type to JSON.  It may be toasted; the result does not
 * point into it.
 */
JsonbValue
relata_json_value(Datum value, Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return relata_json_boolean(DatumGetBool(value));
		case INT2OID:
			return relata_json_integer(DatumGetInt16(value));
		case INT4OID:
			return relata_json_integer(DatumGetInt32(value));
		case INT8OID:
			return relata_json_integer(DatumGetInt64(value));
		case FLOAT4OID:
			return from_float(DatumGetFloat4(value), DirectFunctionCall1(float4out, value));
		case FLOAT8OID:
			return from_float(DatumGetFloat8(value), DirectFunctionCall1(float8out, value));
		case NUMERICOID:
			return from_numeric(DatumGetNumericCopy(value));
		case MONEYOID:
			return relata_json_money(value);
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return from_text(value);
		case TIMESTAMPTZOID:
			return relata_json_time(DatumGetTimestampTz(value));
		case DATEOID:
		case TIMESTAMPOID:
			return relata_json_string(JsonEncodeDateTime(NULL, value, type, NULL));
		case JSONBOID:
			return relata_json_unpack(DatumGetJsonbPCopy(value));
		case JSONOID:
			return from_json(value);
		default:
			return from_other(value, type);
	}
}

/* The text of a json or jsonb value, if "converted" does not tell it; otherwise NULL. */
const char *
relata_json_verbatim(Datum value, Oid type, const JsonbValue *converted)
{
	const char *source;

	if (converted->type == jbvNull)
		return relata_value_output(value, type);
	if (type != JSONOID)
		return NULL;
	source = TextDatumGetCString(value);
	return strcmp(source, relata_value_output(JsonbPGetDatum(JsonbValueToJsonb(
												  unconstify(JsonbValue *, converted))),
											  JSONBOID)) != 0 ?
			   source :
			   NULL;
}
