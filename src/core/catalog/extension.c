/*-------------------------------------------------------------------------
 * extension.c
 *		The extension's own objects in the current database.
 *
 * Every hook starts with relata_extension(), which costs one test in a
 * database where relata is not installed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "parser/parse_func.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/catalog/extension.h"

/* A new library runs on the objects of the release before it until they are updated. */
#define UPDATE_HINT "Run \"ALTER EXTENSION relata UPDATE\" in this database."

static RelataExtension extension;
static bool extension_known = false;

/* The access methods come and go with the extension, so they stand for it. */
static void
forget_extension(Datum arg, int cache, uint32 hash)
{
	extension_known = false;
}

void
relata_extension_init(void)
{
	CacheRegisterSyscacheCallback(AMOID, forget_extension, (Datum) 0);
}

/*
 * NULL where relata is not installed, and under pg_upgrade, which recreates
 * every object itself and must meet no hook.
 */
const RelataExtension *
relata_extension(void)
{
	if (!extension_known)
	{
		if (IsBinaryUpgrade || !IsTransactionState() || !OidIsValid(MyDatabaseId))
			return NULL;
		extension.table_am = get_am_oid(RELATA_TABLE_AM, true);
		extension.history_am = get_am_oid(RELATA_HISTORY_AM, true);
		extension.schema = get_namespace_oid(RELATA_SCHEMA, true);
		extension.history_schema = get_namespace_oid(RELATA_HISTORY_SCHEMA, true);
		extension_known = true;
	}
	return OidIsValid(extension.table_am) && OidIsValid(extension.history_am) ? &extension : NULL;
}

/* A table or index of the extension; InvalidOid once that is dropped. */
Oid
relata_extension_relid(const char *name)
{
	return relata_extension() ? get_relname_relid(name, extension.schema) : InvalidOid;
}

Relation
relata_extension_open(const char *name, LOCKMODE lockmode)
{
	Oid relid = relata_extension_relid(name);

	if (!OidIsValid(relid))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("relation \"%s.%s\" does not exist", RELATA_SCHEMA, name),
				 errhint(UPDATE_HINT)));
	return table_open(relid, lockmode);
}

/* The same for a table that has gained columns since the last release, and now has so many. */
Relation
relata_extension_open_updated(const char *name, int columns, LOCKMODE lockmode)
{
	Relation rel = relata_extension_open(name, lockmode);

	if (RelationGetNumberOfAttributes(rel) < columns)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("relation \"%s.%s\" is that of an earlier release", RELATA_SCHEMA, name),
				 errhint(UPDATE_HINT)));
	return rel;
}

Oid
relata_extension_function(const char *name, int nargs, const Oid *argtypes)
{
	List *qualified = list_make2(makeString(RELATA_SCHEMA), makeString(pstrdup(name)));
	Oid function = LookupFuncName(qualified, nargs, argtypes, true);

	if (!OidIsValid(function))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_FUNCTION),
				 errmsg("function %s.%s() does not exist", RELATA_SCHEMA, name),
				 errhint(UPDATE_HINT)));
	return function;
}

/* The name of a function in schema relata, or NULL for any other. */
const char *
relata_extension_function_name(Oid function)
{
	if (function < FirstUnpinnedObjectId || get_func_namespace(function) != extension.schema)
		return NULL;
	return get_func_name(function);
}

/* Add a row to one of the extension's tables, whatever the user's privileges. */
void
relata_extension_insert(const char *name, Datum *values, bool *nulls)
{
	Relation rel = relata_extension_open(name, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(rel), values, nulls);

	CatalogTupleInsert(rel, tuple);
	heap_freetuple(tuple);
	table_close(rel, NoLock);
}
