/*-------------------------------------------------------------------------
 * json_money.c
 *		A money value as JSON, and back.
 *
 * A money value is a count of some currency's smallest unit.  Only lc_monetary says which currency
 * that is and where its decimal point goes, so any text would be wrong for someone.  The JSON is
 * {"minor_units": 1234}, which no input function takes for an amount.  Nor does any take
 * "1234 minor_units", which stands for it within the text of a value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/cash.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/value/json_money.h"
#include "core/value/value_input.h"

#define UNITS "minor_units"

static void print_fields(JsonbValue *object, TupleDesc desc);

/* Convert a money value to JSON. */
JsonbValue
relata_json_money(Datum value)
{
	JsonbValue object = relata_json_object(1);

	relata_json_put(&object, UNITS, relata_json_integer(DatumGetCash(value)));
	return object;
}

static char *
print_units(Datum value, Oid type, void *argument)
{
	return psprintf("%lld " UNITS, (long long) DatumGetCash(value));
}

/* The text of a value as a JSON string, with no currency in it. */
JsonbValue
relata_json_text(Datum value, Oid type)
{
	return relata_json_string(
		relata_value_print(value, type, RELATA_TYPE_MONEY, print_units, NULL));
}

/* Turn such a string into one that the type's input function reads. */
static void
restore_text(JsonbValue *json, Oid type)
{
	const char *text = pnstrdup(json->val.string.val, json->val.string.len);
	Datum value;

	if (strstr(text, " " UNITS) != NULL &&
		relata_value_read(text, type, -1, &value) == RELATA_READ_WHOLE)
		*json = relata_json_string(relata_value_output(value, type));
}

/* The value that an object has under a name, or NULL. */
JsonbValue *
relata_json_member(const JsonbValue *object, const char *name)
{
	JsonbValue key = relata_json_string(name);

	for (int i = 0; i < object->val.object.nPairs; i++)
		if (relata_json_compare_keys(&object->val.object.pairs[i].key, &key) == 0)
			return &object->val.object.pairs[i].value;
	return NULL;
}

/* Replace each amount within the JSON of a value by its text. */
static void
print_amounts(JsonbValue *json, Oid type)
{
	const JsonbValue *units;

	check_stack_depth();
	if (!(relata_type_traits(type) & RELATA_TYPE_MONEY))
		return;
	type = getBaseType(type);
	if (json->type == jbvString)
		restore_text(json, type);
	else if (OidIsValid(get_element_type(type)) && json->type == jbvArray)
		for (int i = 0; i < json->val.array.nElems; i++)
		{
			JsonbValue *item = &json->val.array.elems[i];

			print_amounts(item, item->type == jbvArray ? type : get_element_type(type));
		}
	else if (json->type == jbvObject && type_is_rowtype(type))
		print_fields(json, lookup_rowtype_tupdesc_copy(type, -1));
	else if (json->type == jbvObject && type == MONEYOID &&
			 (units = relata_json_member(json, UNITS)) != NULL && units->type == jbvNumeric)
		*json = relata_json_string(relata_value_output(
			DirectFunctionCall1(numeric_int8, NumericGetDatum(units->val.numeric)), MONEYOID));
}

static void
print_fields(JsonbValue *object, TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		JsonbValue *field = attr->attisdropped ? NULL :
												 relata_json_member(object, NameStr(attr->attname));

		if (field != NULL)
			print_amounts(field, attr->atttypid);
	}
}

static bool
has_money(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
		if (relata_type_traits(TupleDescAttr(desc, i)->atttypid) & RELATA_TYPE_MONEY)
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(relata_image_to_record);
/*
 * SQL function relata_internal.image_to_record(): like jsonb_to_record(), for a row that relata
 * has written as JSON.  Its definition fixes the settings that input functions depend on.
 */
Datum
relata_image_to_record(PG_FUNCTION_ARGS)
{
	Jsonb *image = PG_GETARG_JSONB_P(0);
	TupleDesc desc;

	if (JB_ROOT_IS_OBJECT(image) &&
		get_call_result_type(fcinfo, NULL, &desc) == TYPEFUNC_COMPOSITE && has_money(desc))
	{
		JsonbValue object = relata_json_unpack(image);

		print_fields(&object, desc);
		fcinfo->args[0].value = JsonbPGetDatum(JsonbValueToJsonb(&object));
	}
	return jsonb_to_record(fcinfo);
}
