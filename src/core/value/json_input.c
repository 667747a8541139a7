/*-------------------------------------------------------------------------
 * json_input.c
 *		A value that json_value.c has written, as input text for its type.
 *
 * JSON that does not suit the type is passed on as it is, for the input function to refuse.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/value/json_input.h"

static bool
is_array(const JsonbValue *json)
{
	return json->type == jbvBinary && JsonContainerIsArray(json->val.binary.data);
}

static JsonbValue *
member_of(const JsonbValue *object, const char *name)
{
	return getKeyJsonValueFromContainer(object->val.binary.data, name, (int) strlen(name), NULL);
}

/* Arrays and composites both take this quoting. */
static void
append_quoted(StringInfo out, JsonbValue *json, Oid type)
{
	appendStringInfoChar(out, '"');
	for (const char *c = relata_json_input_text(json, type); *c != '\0'; c++)
	{
		if (*c == '"' || *c == '\\')
			appendStringInfoChar(out, '\\');
		appendStringInfoChar(out, *c);
	}
	appendStringInfoChar(out, '"');
}

static void
append_array(StringInfo out, JsonbContainer *array, Oid element)
{
	Oid base = getBaseType(element);
	bool takes_arrays = base == JSONBOID || base == JSONOID || type_is_array(base);

	check_stack_depth();
	appendStringInfoChar(out, '{');
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(array, i);

		appendStringInfoString(out, i > 0 ? "," : "");
		if (item->type == jbvNull)
			appendStringInfoString(out, "NULL");
		else if (is_array(item) && !takes_arrays)
			append_array(out, item->val.binary.data, element);
		else
			append_quoted(out, item, element);
	}
	appendStringInfoChar(out, '}');
}

/* Returns false unless the object has just the type's fields. */
static bool
append_composite(StringInfo out, const JsonbValue *object, Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	uint32 count = 0;

	appendStringInfoChar(out, '(');
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		JsonbValue *field;

		if (attr->attisdropped)
			continue;
		if ((field = member_of(object, NameStr(attr->attname))) == NULL)
			return false;
		appendStringInfoString(out, count++ > 0 ? "," : "");
		if (field->type != jbvNull)
			append_quoted(out, field, attr->atttypid);
	}
	appendStringInfoChar(out, ')');
	return count == JsonContainerSize(object->val.binary.data);
}

/* Return the text, under the session's settings.  A string loses its quotes, except as jsonb. */
char *
relata_json_input_text(JsonbValue *json, Oid type)
{
	bool is_object = json->type == jbvBinary && !is_array(json);
	const JsonbValue *units = is_object ? member_of(json, "minor_units") : NULL;
	StringInfo out = makeStringInfo();
	Jsonb *whole;

	type = getBaseType(type);
	if (json->type == jbvString && type != JSONBOID)
		return pnstrdup(json->val.string.val, json->val.string.len);
	if (type == MONEYOID && units != NULL && units->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			cash_out, DirectFunctionCall1(numeric_int8, PointerGetDatum(units->val.numeric))));
	if (is_array(json) && type_is_array(type))
	{
		append_array(out, json->val.binary.data, get_element_type(type));
		return out->data;
	}
	if (is_object && type_is_rowtype(type) && append_composite(out, json, type))
		return out->data;
	whole = JsonbValueToJsonb(json);
	return JsonbToCString(NULL, &whole->root, (int) VARSIZE(whole));
}
