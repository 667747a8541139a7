/*-------------------------------------------------------------------------
 * extension.c
 *		The extension's own objects in the current database.
 *
 * Every hook starts with relata_extension(), which costs one test in a
 * database where relata is not installed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/invalidation.h"

/* A new library runs on the objects of the release before it until they are updated. */
#define UPDATE_HINT "Run \"ALTER EXTENSION relata UPDATE\" in this database."

static RelataExtension extension;
static uint64 known_at = 0;

/*
 * Find relata_internal, if it belongs to the extension.  Until release 1.0 is
 * updated, a schema of that name could be anyone's.
 */
static Oid
find_internal_schema(void)
{
	Oid schema = get_namespace_oid(RELATA_INTERNAL_SCHEMA, true);
	Oid relata = get_extension_oid("relata", true);

	if (!OidIsValid(relata) || getExtensionOfObject(NamespaceRelationId, schema) != relata)
		return InvalidOid;
	return schema;
}

/* Are all the objects known, and still those?  They go together, so one lookup tells. */
static bool
is_unchanged(void)
{
	return OidIsValid(extension.adopted_am) && OidIsValid(extension.history_am) &&
		   OidIsValid(extension.internal_schema) &&
		   get_am_oid(RELATA_ADOPTED_AM, true) == extension.adopted_am;
}

static void
find_objects(void)
{
	extension = (RelataExtension){.table_am = get_am_oid(RELATA_TABLE_AM, true),
								  .adopted_am = get_am_oid(RELATA_ADOPTED_AM, true),
								  .history_am = get_am_oid(RELATA_HISTORY_AM, true),
								  .schema = get_namespace_oid(RELATA_SCHEMA, true),
								  .internal_schema = find_internal_schema(),
								  .history_schema = get_namespace_oid(RELATA_HISTORY_SCHEMA, true)};
}

/*
 * Return the OIDs of the extension's objects in this database.  Returns NULL
 * where relata is not installed, and under pg_upgrade, which recreates every
 * object itself and must meet no hook.
 */
const RelataExtension *
relata_extension(void)
{
	/* The access methods come and go with the extension, so they stand for it. */
	if (relata_syscache_changed(AMOID, known_at))
	{
		uint64 began = relata_invalidation_count();

		if (IsBinaryUpgrade || !IsTransactionState() || !OidIsValid(MyDatabaseId))
			return NULL;
		if (!is_unchanged())
			find_objects();
		known_at = relata_invalidation_known_at(began);
	}
	return OidIsValid(extension.table_am) && OidIsValid(extension.history_am) ? &extension : NULL;
}

/* Is it relata or relata_internal?  The extension must be installed. */
bool
relata_is_extension_schema(Oid schema)
{
	return OidIsValid(schema) &&
		   (schema == extension.schema || schema == extension.internal_schema);
}

/* A table or index of the extension; InvalidOid once that is dropped. */
Oid
relata_extension_relid(const char *name)
{
	return relata_extension() ? get_relname_relid(name, extension.schema) : InvalidOid;
}

/*
 * Open and lock one of the extension's own tables by name.  Raises an error if
 * it is missing, as it may be before ALTER EXTENSION UPDATE.  No privileges are
 * checked.
 */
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

/*
 * Like relata_extension_open(), for a table that has gained columns since the
 * last release.  Raises an error if it has fewer than "columns", as it does
 * before ALTER EXTENSION UPDATE.
 */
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

static Oid
function_in(Oid schema, const char *name, const oidvector *argtypes)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(argtypes), ObjectIdGetDatum(schema));
}

/*
 * A function of the extension, or InvalidOid if its objects are of a release that lacks it.
 * No name is in both schemas, and release 1.0 has all its functions in relata.
 */
Oid
relata_extension_find_function(const char *name, int nargs, const Oid *argtypes)
{
	oidvector *types = buildoidvector(argtypes, nargs);
	Oid function;

	if (relata_extension() == NULL)
		return InvalidOid;
	function = function_in(extension.internal_schema, name, types);
	return OidIsValid(function) ? function : function_in(extension.schema, name, types);
}

/* The same, but one that is missing is an error. */
Oid
relata_extension_function(const char *name, int nargs, const Oid *argtypes)
{
	Oid function = relata_extension_find_function(name, nargs, argtypes);

	if (!OidIsValid(function))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_FUNCTION),
				 errmsg("function %s.%s() does not exist", RELATA_SCHEMA, name),
				 errhint(UPDATE_HINT)));
	return function;
}

/* The name of a function of the extension, or NULL for any other. */
const char *
relata_extension_function_name(Oid function)
{
	if (function < FirstUnpinnedObjectId ||
		!relata_is_extension_schema(get_func_namespace(function)))
		return NULL;
	return get_func_name(function);
}

/* Give a row its entry in an index on plain columns. */
static void
index_row(Relation rel, Oid oid, ItemPointer tid, const Datum *values, const bool *nulls)
{
	Relation index = index_open(oid, RowExclusiveLock);
	IndexInfo info = {.type = T_IndexInfo, .ii_Context = CurrentMemoryContext};
	Datum keys[INDEX_MAX_KEYS];
	bool null_keys[INDEX_MAX_KEYS];

	for (int i = 0; i < index->rd_index->indnatts; i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];

		if (attnum == InvalidAttrNumber)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot maintain index \"%s\", which is on an expression",
							RelationGetRelationName(index)),
					 errhint("Drop the index.")));
		keys[i] = values[attnum - 1];
		null_keys[i] = nulls[attnum - 1];
	}
	if (index->rd_index->indisready)
		index_insert(index, keys, null_keys, tid, rel,
					 index->rd_index->indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
					 &info);
	index_insert_cleanup(index, &info);
	index_close(index, NoLock);
}

/*
 * Add a row to one of the extension's tables, whatever the user's privileges.  Every commit does,
 * and CatalogTupleInsert() would take a third longer, as it describes each index for the executor.
 */
void
relata_extension_insert(const char *name, Datum *values, bool *nulls)
{
	Relation rel = relata_extension_open(name, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(rel), values, nulls);
	List *indexes = RelationGetIndexList(rel);

	simple_heap_insert(rel, tuple);
	foreach_oid(index, indexes)
		index_row(rel, index, &tuple->t_self, values, nulls);
	list_free(indexes);
	heap_freetuple(tuple);
	table_close(rel, NoLock);
}
