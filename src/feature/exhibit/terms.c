/*-------------------------------------------------------------------------
 * terms.c
 *		The terms of a link: its query, and all that is needed to run it again.
 *
 * They are stored and sealed as one line of JSON, which doc/formats/exhibits.md describes.
 * Everything that a user wrote is here, so that erasure has one thing to remove.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "feature/exhibit/terms.h"

/* Return a time in ISO 8601 and UTC, whatever the settings. */
char *
relata_iso_time(TimestampTz time)
{
	const int utc = 0;

	return JsonEncodeDateTime(palloc(MAXDATELEN + 1), TimestampTzGetDatum(time), TIMESTAMPTZOID,
							  &utc);
}

static void
append_text(StringInfo out, const char *key, const char *value)
{
	appendStringInfo(out, "\"%s\":", key);
	escape_json(out, value);
	appendStringInfoChar(out, ',');
}

static void
append_texts(StringInfo out, const char *key, const List *texts)
{
	ListCell *cell;

	appendStringInfo(out, "\"%s\":[", key);
	foreach(cell, texts)
	{
		appendStringInfoString(out, foreach_current_index(cell) > 0 ? "," : "");
		escape_json(out, strVal(lfirst(cell)));
	}
	appendStringInfoString(out, "],");
}

static void
append_table(StringInfo out, const RelataBoundTable *table)
{
	appendStringInfo(out, "{\"id\":\"%016llx\",\"revision\":%d,", (unsigned long long) table->id,
					 table->revision);
	append_text(out, "schema", table->schema);
	append_text(out, "name", table->name);
	append_texts(out, "columns", table->column_names);
	appendStringInfoString(out, "\"column_ids\":[");
	foreach_int(number, table->column_ids)
		appendStringInfo(out, "%s%d", foreach_current_index(number) > 0 ? "," : "", number);
	appendStringInfoString(out, "]}");
}

/*
 * Append the definitions and the imports.  "relata verify" looks for these two
 * members by name.
 */
static void
append_context(StringInfo out, const RelataTerms *terms)
{
	append_texts(out, "definitions", terms->definitions);
	append_texts(out, "imported", terms->imported);
}

/* Encode only the definitions and the imports of a link's terms, as a JSON object. */
char *
relata_terms_encode_context(const RelataTerms *terms)
{
	StringInfo out = makeStringInfo();

	appendStringInfoChar(out, '{');
	append_context(out, terms);
	out->data[out->len - 1] = '}';
	return out->data;
}

/* Write a link's terms as the line of JSON that is stored and sealed. */
char *
relata_terms_encode(const RelataTerms *terms)
{
	StringInfo out = makeStringInfo();

	appendStringInfoChar(out, '{');
	append_text(out, "query", terms->query);
	append_text(out, "purpose", terms->purpose);
	append_text(out, "statement", terms->statement);
	append_texts(out, "settings", terms->settings);
	append_texts(out, "basis", terms->basis);
	append_context(out, terms);
	if (terms->kept_digest != NULL)
		append_text(out, "kept_digest", terms->kept_digest);
	appendStringInfo(out, "\"under_policies\":%s,\"tables\":[",
					 terms->under_policies ? "true" : "false");
	foreach_ptr(const RelataBoundTable, table, terms->tables)
	{
		appendStringInfoString(out, foreach_current_index(table) > 0 ? "," : "");
		append_table(out, table);
	}
	appendStringInfoString(out, "]}");
	return out->data;
}

static void
require_form(bool holds)
{
	if (!holds)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("terms of an exhibit are malformed")));
}

static const JsonbValue *
optional_member(JsonbContainer *object, const char *key)
{
	require_form(JsonContainerIsObject(object));
	return getKeyJsonValueFromContainer(object, key, (int) strlen(key), NULL);
}

static const JsonbValue *
member(JsonbContainer *object, const char *key)
{
	const JsonbValue *value = optional_member(object, key);

	require_form(value != NULL);
	return value;
}

static char *
as_text(const JsonbValue *value)
{
	require_form(value->type == jbvString);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static int32
as_integer(const JsonbValue *value)
{
	require_form(value->type == jbvNumeric);
	return DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(value->val.numeric)));
}

static JsonbContainer *
as_container(const JsonbValue *value)
{
	require_form(value->type == jbvBinary);
	return value->val.binary.data;
}

static List *
as_list(const JsonbValue *value)
{
	JsonbContainer *array = as_container(value);
	List *elements = NIL;

	require_form(JsonContainerIsArray(array));
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
		elements = lappend(elements, getIthJsonbValueFromContainer(array, i));
	return elements;
}

static List *
as_texts(const JsonbValue *value)
{
	List *texts = as_list(value);
	ListCell *cell;

	foreach(cell, texts)
		lfirst(cell) = makeString(as_text(lfirst(cell)));
	return texts;
}

static RelataBoundTable *
decode_table(JsonbContainer *object)
{
	RelataBoundTable *table = palloc0_object(RelataBoundTable);

	table->id = strtou64(as_text(member(object, "id")), NULL, 16);
	table->revision = as_integer(member(object, "revision"));
	table->schema = as_text(member(object, "schema"));
	table->name = as_text(member(object, "name"));
	table->column_names = as_texts(member(object, "columns"));
	foreach_ptr(const JsonbValue, id, as_list(member(object, "column_ids")))
		table->column_ids = lappend_int(table->column_ids, as_integer(id));
	require_form(list_length(table->column_ids) == list_length(table->column_names));
	return table;
}

/* Parse what relata_terms_encode() wrote.  Keys that older links lack are left empty. */
RelataTerms *
relata_terms_decode(const char *json)
{
	JsonbContainer *object =
		&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)))->root;
	const JsonbValue *under_policies = member(object, "under_policies");
	RelataTerms *terms = palloc0_object(RelataTerms);
	const JsonbValue *value;

	terms->query = as_text(member(object, "query"));
	terms->purpose = as_text(member(object, "purpose"));
	terms->statement = as_text(member(object, "statement"));
	terms->settings = as_texts(member(object, "settings"));
	terms->basis = as_texts(member(object, "basis"));
	if ((value = optional_member(object, "definitions")) != NULL)
		terms->definitions = as_texts(value);
	if ((value = optional_member(object, "imported")) != NULL)
		terms->imported = as_texts(value);
	if ((value = optional_member(object, "kept_digest")) != NULL)
		terms->kept_digest = as_text(value);
	terms->under_policies = under_policies->type == jbvBool && under_policies->val.boolean;
	foreach_ptr(const JsonbValue, item, as_list(member(object, "tables")))
		terms->tables = lappend(terms->tables, decode_table(as_container(item)));
	return terms;
}
