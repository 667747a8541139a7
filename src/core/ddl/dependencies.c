/*-------------------------------------------------------------------------
 * dependencies.c
 *		What applications have said depends on a table.
 *
 * Registering locks the table against DROP, which reads the register once it has
 * its own lock.  So neither can miss the other.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/common/own_scan.h"
#include "core/common/role_ref.h"
#include "core/ddl/dependencies.h"
#include "core/ddl/dump_script.h"
#include "core/store/stored_table.h"

#define MAX_NAME_BYTES 1000

enum
{
	DEPENDENCY_TABLE_ID,
	DEPENDENCY_NAME,
	DEPENDENCY_DEPENDENT,
	DEPENDENCY_BLOCKING,
	DEPENDENCY_ROLE,
	DEPENDENCY_COLUMNS
};

/* Scan a table's dependency with this name, or all of them if the name is NULL. */
static RelataOwnScan *
begin_scan(uint64 table_id, const text *name)
{
	ScanKeyData keys[2];

	keys[0] = KEY_INT8(DEPENDENCY_TABLE_ID + 1, table_id);
	keys[1] = KEY_EQUAL(DEPENDENCY_NAME + 1, F_TEXTEQ, PointerGetDatum(name));
	return relata_own_scan_begin("registered_dependencies", RowExclusiveLock, NULL,
								 name != NULL ? 2 : 1, keys);
}

/* A dependent table that is gone, or is going too, needs nothing. */
static bool
blocks(const RelataOwnScan *scan, const List *dropped)
{
	const RelataStoredTable *dependent;

	if (!DatumGetBool(scan->values[DEPENDENCY_BLOCKING]) || scan->nulls[DEPENDENCY_DEPENDENT])
		return DatumGetBool(scan->values[DEPENDENCY_BLOCKING]);
	dependent = relata_stored_table(DatumGetUInt64(scan->values[DEPENDENCY_DEPENDENT]),
									scan->snapshot);
	return dependent != NULL && OidIsValid(dependent->relid) &&
		   !list_member_oid(dropped, dependent->relid);
}

/*
 * Refuse to retire a table on which a blocking dependency is registered, even
 * under CASCADE.  "dropped" lists the tables that go in the same statement.
 * The caller has locked the table exclusively.
 */
void
relata_dependencies_check(Oid relid, const List *dropped)
{
	RelataOwnScan *scan;
	StringInfo names = makeStringInfo();

	/* pg_restore --clean replaces the register too. */
	if (superuser() && relata_script_has_dismantled(relata_table(relid)->history))
		return;
	scan = begin_scan(relata_table(relid)->id, NULL);
	while (relata_own_scan_next(scan, ForwardScanDirection))
		if (blocks(scan, dropped))
			appendStringInfo(names, "%s\"%s\"", names->len > 0 ? ", " : "",
							 TextDatumGetCString(scan->values[DEPENDENCY_NAME]));
	relata_own_scan_end(scan);
	if (names->len > 0)
		ereport(ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot retire table \"%s\" because applications depend on it",
						get_rel_name(relid)),
				 errdetail("Registered: %s.", names->data),
				 errhint("Use relata.drop_dependency() first.")));
}

static uint64
lock_table(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	return relata_table_required(relid)->id;
}

/*
 * Delete a dependency, which is the user's own or on the user's table.  False
 * if it is missing.
 */
static bool
remove_dependency(Oid relid, const text *name)
{
	RelataOwnScan *scan = begin_scan(lock_table(relid), name);
	bool found = relata_own_scan_next(scan, ForwardScanDirection);

	if (found)
	{
		if (!relata_user_owns(DatumGetObjectId(scan->values[DEPENDENCY_ROLE])))
			relata_require_owner(relid);
		CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	}
	relata_own_scan_end(scan);
	CommandCounterIncrement();
	return found;
}

PG_FUNCTION_INFO_V1(relata_add_dependency);
/*
 * SQL function relata.add_dependency(): record that something needs a table,
 * and keep that from being dropped.  It takes REFERENCES, as does a foreign
 * key, which also stands in the way of a drop.
 */
Datum
relata_add_dependency(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Datum values[DEPENDENCY_COLUMNS] = {0};
	bool nulls[DEPENDENCY_COLUMNS] = {[DEPENDENCY_DEPENDENT] = PG_ARGISNULL(2)};
	const text *name = PG_ARGISNULL(1) ? NULL : PG_GETARG_TEXT_PP(1);

	PreventCommandIfReadOnly("relata.add_dependency()");
	if (PG_ARGISNULL(0) || PG_ARGISNULL(3) || name == NULL || VARSIZE_ANY_EXHDR(name) == 0 ||
		VARSIZE_ANY_EXHDR(name) > MAX_NAME_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a dependency needs a table and a name"),
				 errhint("The name has 1 to %d bytes, and only dependent_table may be null.",
						 MAX_NAME_BYTES)));
	values[DEPENDENCY_TABLE_ID] = UInt64GetDatum(lock_table(relid));
	if (!relata_may_use_schema_of(relid, GetUserId()) ||
		!relata_has_table_privileges(relid, GetUserId(), ACL_REFERENCES))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	if (!PG_ARGISNULL(2))
	{
		values[DEPENDENCY_DEPENDENT] = UInt64GetDatum(lock_table(PG_GETARG_OID(2)));
		relata_require_owner(PG_GETARG_OID(2));
	}
	values[DEPENDENCY_NAME] = PointerGetDatum(name);
	values[DEPENDENCY_BLOCKING] = PG_GETARG_DATUM(3);
	values[DEPENDENCY_ROLE] = relata_role_ref(GetUserId());
	remove_dependency(relid, name);
	relata_extension_insert("registered_dependencies", values, nulls);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_drop_dependency);
/* SQL function relata.drop_dependency(): remove a registered dependency. */
Datum
relata_drop_dependency(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("relata.drop_dependency()");
	if (!remove_dependency(PG_GETARG_OID(0), PG_GETARG_TEXT_PP(1)))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("table \"%s\" has no dependency \"%s\"", get_rel_name(PG_GETARG_OID(0)),
						TextDatumGetCString(PG_GETARG_DATUM(1))),
				 errhint("The view relata.dependencies lists them.")));
	PG_RETURN_VOID();
}
