/*-------------------------------------------------------------------------
 * find.c
 *		Find a table by name, also once it is retired.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/find.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"

static Oid
retired_in(const char *schema, const char *name)
{
	const char *wanted = quote_qualified_identifier(schema, name);
	Oid found = InvalidOid;

	foreach_oid(relid, relata_label_relations_with("retired"))
	{
		const char *had = relata_label_value(relid, "retired");

		if (had == NULL || strcmp(had, wanted) != 0)
			continue;
		if (OidIsValid(found))
			ereport(ERROR,
					(errcode(ERRCODE_AMBIGUOUS_ALIAS),
					 errmsg("several retired tables were named %s", wanted),
					 errhint("Name the history of one of them, which the view "
							 "relata.retired_tables gives.")));
		found = relid;
	}
	return found;
}

/* A table that was released has left its name to a plain one. */
static Oid
find(text *name)
{
	RangeVar *parsed = makeRangeVarFromNameList(textToQualifiedNameList(name));
	Oid present = RangeVarGetRelid(parsed, NoLock, true);
	Oid retired = InvalidOid;

	if (relata_relation(present) != NULL)
		return present;
	if (parsed->schemaname != NULL)
		retired = retired_in(parsed->schemaname, parsed->relname);
	else
		foreach_oid(schema, fetch_search_path(false))
			retired = OidIsValid(retired) ?
						  retired :
						  retired_in(get_namespace_name(schema), parsed->relname);
	return OidIsValid(retired) ? retired : present;
}

/*
 * Resolve a SQL function's first argument, a regclass or a name as text, to a
 * relation.  A name can also be that of a retired table.  Takes no lock of its
 * own.
 */
Oid
relata_table_argument(FunctionCallInfo fcinfo)
{
	Oid *types;
	int count;
	Oid relid;

	relata_refuse_null(PG_ARGISNULL(0), "table");
	get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
	if (types[0] != TEXTOID)
		return PG_GETARG_OID(0);
	relid = find(PG_GETARG_TEXT_PP(0));
	if (!OidIsValid(relid))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("relation \"%s\" does not exist",
						TextDatumGetCString(PG_GETARG_DATUM(0))),
				 errhint("The views relata.tables and relata.retired_tables list those that have "
						 "versions.")));
	return relid;
}

PG_FUNCTION_INFO_V1(relata_find);
/*
 * SQL function relata.find(): the table of this name, or else the history of
 * the retired table that had it.
 */
Datum
relata_find(PG_FUNCTION_ARGS)
{
	Oid relid = find(PG_GETARG_TEXT_PP(0));

	fcinfo->isnull = !OidIsValid(relid);
	PG_RETURN_OID(relid);
}
