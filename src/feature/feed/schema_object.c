/*-------------------------------------------------------------------------
 * schema_object.c
 *		A schema revision as the streams show it.
 *
 * What is stored is sealed, and has money as the C locale prints it.  The streams give no currency.
 * Nor do they list an excluded column, which so seems to be dropped, and later to be added again.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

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

/*
 * Make the object for one of a table's revisions.  Either OID may be invalid.  The caller has
 * pinned the settings of text.
 */
JsonbValue
relata_schema_object(const RelataRevision *revision, const List *revisions, Oid relid, Oid history)
{
	JsonbValue schema =
		relata_event_revision(revision, relata_revision_key_in(revision, revisions, relid));
	JsonbValue *columns = relata_json_member(&schema, "columns");
	JsonbValue *objects = columns->val.array.elems;
	int count = 0;

	for (int i = 0; i < revision->ncolumns; i++)
	{
		const RelataRevisionColumn *column = &revision->columns[i];
		Oid type = column->existing != NULL ? stored_type(column, history) : InvalidOid;
		Datum value;

		if (OidIsValid(type) && (relata_type_traits(type) & RELATA_TYPE_MONEY) &&
			relata_value_read(column->existing, type, -1, &value) == RELATA_READ_WHOLE)
			*relata_json_member(&objects[i], "existing") = relata_json_text(value, type);
		if (!column->excluded)
			objects[count++] = objects[i];
	}
	columns->val.array.nElems = count;
	return schema;
}
