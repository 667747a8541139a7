/*-------------------------------------------------------------------------
 * lasting_text.c
 *		The text of a value as it is sealed.
 *
 * It is the type's own text, less what can change while the value does not.  An object has the
 * name that it had at the commit.  In format 2, xml also loses its first newlines, of which
 * each printing takes one, and keys are in the order that they would have in a UTF-8 database.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "core/provenance/object_names.h"
#include "feature/ledger/canonical.h"
#include "feature/ledger/lasting_text.h"

/* A member of a jsonb object, a lexeme, or a pair of an hstore. */
typedef struct Member
{
	const char *key; /* in UTF-8 */
	const char *text;
} Member;

static char *print_json(const JsonbValue *value);

static List *
add_item(List *items, const char *key, int length, const char *text)
{
	Member *item = palloc_object(Member);
	const char *converted = relata_canonical_utf8(key, length, GetDatabaseEncoding());

	CHECK_FOR_INTERRUPTS();
	*item = (Member){converted != NULL ? converted : pnstrdup(key, length), text};
	return lappend(items, item);
}

static int
compare_bytes(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Member *) lfirst(a))->key, ((const Member *) lfirst(b))->key);
}

static int
compare_lengths(const ListCell *a, const ListCell *b)
{
	int order = (int) strlen(((const Member *) lfirst(a))->key) -
				(int) strlen(((const Member *) lfirst(b))->key);

	return order != 0 ? order : compare_bytes(a, b);
}

static char *
join(const List *items, const char *separator)
{
	StringInfo out = makeStringInfo();

	foreach_ptr(const Member, item, items)
		appendStringInfo(out, "%s%s", foreach_current_index(item) > 0 ? separator : "",
						 item->text);
	return out->data;
}

static char *
print_container(JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbValue key = {.type = jbvString, .val.string = {0, ""}};
	List *items = NIL;
	JsonbIteratorToken token;
	JsonbValue value;

	check_stack_depth();
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			key = value;
		else if (token == WJB_ELEM)
			items = add_item(items, "", 0, print_json(&value));
		else if (token == WJB_VALUE)
			items = add_item(items, key.val.string.val, key.val.string.len,
							 psprintf("%s: %s", print_json(&key), print_json(&value)));
	}
	if (!JsonContainerIsObject(container))
		return psprintf(JsonContainerIsScalar(container) ? "%s" : "[%s]", join(items, ", "));
	list_sort(items, compare_lengths);
	return psprintf("{%s}", join(items, ", "));
}

static char *
print_json(const JsonbValue *value)
{
	if (value->type == jbvBinary)
		return print_container(value->val.binary.data);
	return relata_value_output(JsonbPGetDatum(JsonbValueToJsonb(unconstify(JsonbValue *, value))),
							   JSONBOID);
}

/* Pass a quoted string, in which a backslash or a doubled quote escapes, and give its contents. */
static const char *
take_quoted(const char *at, StringInfo contents)
{
	char quote = *at++;

	resetStringInfo(contents);
	for (; *at != '\0' && (*at != quote || at[1] == quote); at++)
	{
		if ((*at == '\\' || *at == quote) && at[1] != '\0')
			at++;
		appendStringInfoChar(contents, *at);
	}
	return at + (*at != '\0');
}

/*
 * The text of a tsvector or an hstore is a list of items, each of which begins with its quoted key.
 */
static char *
sort_list(const char *text, const char *separator, list_sort_comparator compare)
{
	StringInfo key = makeStringInfo();
	StringInfo skipped = makeStringInfo();
	List *items = NIL;

	while (*text != '\0')
	{
		const char *at = take_quoted(text, key);

		while (*at != '\0' && strncmp(at, separator, strlen(separator)) != 0)
			at = *at == *text ? take_quoted(at, skipped) : at + 1;
		items = add_item(items, key->data, key->len, pnstrdup(text, at - text));
		text = *at != '\0' ? at + strlen(separator) : at;
	}
	list_sort(items, compare);
	return join(items, separator);
}

static char *
name_at_commit(RelataObjectRef ref, void *argument)
{
	return relata_object_name_at(ref, ((const RelataSealing *) argument)->commit);
}

static char *
print_part(Datum value, Oid type, void *sealing)
{
	char *text;

	if (relata_type_names_objects(type))
		return relata_object_value_print(value, type, name_at_commit, sealing);
	text = relata_value_output(value, type);
	if (type == XMLOID)
		return text + strspn(text, "\n");
	if (pg_is_ascii(text))
		return text;
	if (type == JSONBOID)
		return print_container(&DatumGetJsonbP(value)->root);
	return type == TSVECTOROID ? sort_list(text, " ", compare_bytes) :
								 sort_list(text, ", ", compare_lengths);
}

/*
 * Return a value's text as the ledger seals it.  The caller has called
 * relata_text_settings_pin().  Leaks into the current memory context.
 */
char *
relata_lasting_text(Datum value, Oid type, RelataSealing sealing)
{
	int traits = sealing.format == 1 ? RELATA_TYPE_NAMES : RELATA_TYPE_UNSTEADY;

	if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
		traits &= ~RELATA_TYPE_SORTED;
	return relata_value_print(value, type, traits, print_part, &sealing);
}
