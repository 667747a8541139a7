/*-------------------------------------------------------------------------
 * schema_object.c
 *		A schema revision as the streams show it.
 *
 * What is stored is sealed, and has money as the C locale prints it.  The streams give no currency.
 * An excluded column seems to be dropped, and later to be added again: they give only its id.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/table/column_map.h"
#include "core/table/primary_key.h"
#include "core/value/json_money.h"
#include "core/value/value_input.h"
#include "feature/feed/event.h"
#include "feature/feed/schema_object.h"

/* The type that history has for a column.  InvalidOid if that is gone, and was not plain money. */
static Oid
stored_type(const RelataRevisionColumn *column, Oid history)
{
	const char *stored_as = relata_hidden_column_name(column->slot);

	if (strcmp(column->type_name, "money") == 0)
		return MONEYOID;
	if (!OidIsValid(history))
		return InvalidOid;
	foreach_ptr(const RelataMappedColumn, mapped, relata_column_map_read(history))
		if (mapped->slot == column->slot)
			stored_as = mapped->name;
	return get_atttype(history, get_attnum(history, stored_as));
}

/* The text of a value with no currency in it, or NULL if it stays as it is. */
static const char *
without_currency(const char *text, Oid type)
{
	Datum value;

	if (!OidIsValid(type) || !(relata_type_traits(type) & RELATA_TYPE_MONEY) ||
		relata_value_read(text, type, -1, &value) != RELATA_READ_WHOLE)
		return NULL;
	return relata_json_text(value, type).val.string.val;
}

/* Append what is between the quotes that begin at "at", and return what follows them. */
static const char *
read_quoted(const char *at, StringInfo content)
{
	char quote = *at++;

	for (; *at != '\0' && (*at != quote || *++at == quote); at++)
		appendStringInfoChar(content, *at);
	return at;
}

/* The type of the cast that begins at "at", or InvalidOid.  No privilege is needed. */
static Oid
type_of_cast(const char *at, const RelataRevisionColumn *column, Oid history)
{
	const char *end = at + 2;
	Oid schema = PG_CATALOG_NAMESPACE;
	List *names;
	Oid type;

	if (strncmp(at, "::", 2) != 0)
		return InvalidOid;
	while (*end == '"' || *end == '.' || *end == '_' || isalnum((unsigned char) *end))
		end = *end == '"' ? read_quoted(end, makeStringInfo()) : end + 1;
	if (!SplitIdentifierString(pnstrdup(at + 2, end - at - 2), '.', &names) || names == NIL)
		return InvalidOid;
	if (list_length(names) > 1)
		schema = get_namespace_oid(linitial(names), true);
	type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(llast(names)),
						   ObjectIdGetDatum(schema));

	/* The column's own type may have been renamed since. */
	if (!OidIsValid(type))
		return strcmp(at + 2, column->type_name) == 0 ? stored_type(column, history) : InvalidOid;
	return *end == '[' ? get_array_type(type) : type;
}

/* Take the currency out of the constants of an expression, which are printed as 'text'::type. */
static void
mend_expression(JsonbValue *json, const RelataRevisionColumn *column, Oid history)
{
	StringInfo mended = makeStringInfo();
	const char *next;

	if (json == NULL || json->type != jbvString)
		return;
	for (const char *at = pnstrdup(json->val.string.val, json->val.string.len); *at; at = next)
	{
		StringInfo quoted = *at == '\'' || *at == '"' ? makeStringInfo() : NULL;
		const char *text = NULL;

		next = quoted != NULL ? read_quoted(at, quoted) : at + 1;
		if (quoted != NULL && *at == '\'' && strchr(quoted->data, '$') != NULL)
			text = without_currency(quoted->data, type_of_cast(next, column, history));
		if (text != NULL)
			appendStringInfoString(mended, quote_literal_cstr(text));
		else
			appendBinaryStringInfo(mended, at, (int) (next - at));
	}
	*json = relata_json_string(mended->data);
}

/*
 * Make the object for one of a table's revisions.  Either OID may be invalid.  The caller has
 * pinned the settings of text.
 */
JsonbValue
relata_schema_object(const RelataRevision *revision, const List *revisions, Oid relid, Oid history)
{
	JsonbValue schema = relata_event_revision(
		revision, relata_revision_key_in(revision, revisions, relid, history));
	JsonbValue *columns = relata_json_member(&schema, "columns");
	JsonbValue *objects = columns->val.array.elems;
	JsonbValue excluded = {.type = jbvArray,
						   .val.array.elems = palloc_array(JsonbValue, revision->ncolumns)};
	int count = 0;

	for (int i = 0; i < revision->ncolumns; i++)
	{
		const RelataRevisionColumn *column = &revision->columns[i];
		const char *existing = NULL;

		if (column->existing != NULL)
			existing = without_currency(column->existing, stored_type(column, history));
		if (existing != NULL)
			*relata_json_member(&objects[i], "existing") = relata_json_string(existing);
		mend_expression(relata_json_member(&objects[i], "default"), column, history);
		mend_expression(relata_json_member(&objects[i], "generated"), column, history);
		if (column->excluded)
			excluded.val.array.elems[excluded.val.array.nElems++] = relata_json_integer(column->id);
		else
			objects[count++] = objects[i];
	}
	columns->val.array.nElems = count;
	if (excluded.val.array.nElems > 0)
		relata_json_put(&schema, "excluded", excluded);
	return schema;
}
