/*-------------------------------------------------------------------------
 * former_names.c
 *		The names that a table and its columns have given up.
 *
 * The schema revisions have them too, but logical decoding can only read the catalogs.  So they
 * are also kept in the label of the history relation.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/table/column_map.h"
#include "core/table/former_names.h"
#include "core/value/json_tree.h"

#define LABEL_KEY "former_names"

/* Return a list of RelataName. */
List *
relata_former_names(Oid history)
{
	const char *array = relata_label_value(history, LABEL_KEY);
	List *names = NIL;

	foreach_ptr(Jsonb, object, array != NULL ? relata_json_elements(array) : NIL)
	{
		RelataName *name = palloc_object(RelataName);

		*name = (RelataName){pg_strtoint32(relata_label_text(object, "id")),
							 relata_label_text(object, "schema"),
							 relata_label_text(object, "name")};
		names = lappend(names, name);
	}
	return names;
}

static void
print_name(StringInfo out, const RelataName *name)
{
	JsonbValue object = relata_json_object(3);

	relata_json_put(&object, "id", relata_json_integer(name->column));
	relata_json_put(&object, "name", relata_json_string(name->name));
	relata_json_put(&object, "schema", relata_json_string(name->schema));
	relata_json_append(out, &object);
}

/* Remember a name that has just been given up.  The caller's lock keeps out other DDL. */
void
relata_former_name_add(Oid history, RelataName name)
{
	StringInfo array = makeStringInfo();

	if (!OidIsValid(history))
		return;
	appendStringInfoChar(array, '[');
	foreach_ptr(const RelataName, other, relata_former_names(history))
	{
		if (other->column == name.column && strcmp(other->name, name.name) == 0 &&
			(name.schema == NULL || strcmp(other->schema, name.schema) == 0))
			return;
		print_name(array, other);
		appendStringInfoChar(array, ',');
	}
	print_name(array, &name);
	appendStringInfoChar(array, ']');
	relata_label_set_json(RelationRelationId, history, LABEL_KEY, array->data);
}
