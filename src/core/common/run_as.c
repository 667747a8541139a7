/*-------------------------------------------------------------------------
 * run_as.c
 *		Run code as another role.
 *
 * No other file changes the current user.  Two roles must be kept apart: the
 * code must not reach the caller's privileges, nor leave anything in the session
 * for the caller to trip over, and the caller must not choose what its names mean.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/common/run_as.h"
#include "core/common/stamp_limit.h"

#define MAX_SCHEMAS 32

static void
set_search_path(const char *path)
{
	relata_set_config("search_path", path, GUC_ACTION_SAVE);
}

/* Would "other" gain nothing by running code as "role"? */
static bool
can_act_as(Oid other, Oid role)
{
	if (other == ROLE_PG_DATABASE_OWNER)
		other = GetSysCacheOid1(DATABASEOID, Anum_pg_database_datdba, MyDatabaseId);
	return other != ACL_ID_PUBLIC && has_privs_of_role(other, role);
}

/* Can only those create objects in the schema who can act as the role anyway? */
static bool
is_trusted_schema(Oid schema, Oid role)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	const Acl *acl;
	Datum grants;
	bool isnull;
	bool trusted;

	if (tuple == NULL)
		return false;
	trusted = can_act_as(((Form_pg_namespace) GETSTRUCT(tuple))->nspowner, role);
	grants = SysCacheGetAttr(NAMESPACEOID, tuple, Anum_pg_namespace_nspacl, &isnull);
	acl = isnull ? NULL : DatumGetAclPCopy(grants);
	ReleaseSysCache(tuple);
	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
		if (ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]) & ACL_CREATE)
			trusted &= can_act_as(ACL_DAT(acl)[i].ai_grantee, role);
	if (acl != NULL)
		pfree(unconstify(Acl *, acl));
	return trusted;
}

/* Take from the search_path every schema that the current user has no reason to trust. */
static void
keep_trusted_schemas(void)
{
	Oid schemas[MAX_SCHEMAS];
	int count = fetch_search_path_array(schemas, MAX_SCHEMAS);
	StringInfoData path;

	initStringInfo(&path);
	for (int i = 0; i < Min(count, MAX_SCHEMAS); i++)
	{
		char *name = get_namespace_name(schemas[i]);

		if (name == NULL)
			continue;
		if (is_trusted_schema(schemas[i], GetUserId()))
			appendStringInfo(&path, "%s, ", quote_identifier(name));
		pfree(name);
	}
	appendStringInfoString(&path, "pg_temp");
	set_search_path(path.data);
	pfree(path.data);
}

/*
 * Become "role" until relata_run_as_end().  An error needs no cleanup, since the
 * abort of the transaction or subtransaction puts the user and the settings back.
 */
RelataSavedRole
relata_run_as(Oid role, RelataRunKind kind)
{
	RelataSavedRole saved = {0};
	int context = SECURITY_LOCAL_USERID_CHANGE;

	Assert(OidIsValid(role));
	if (kind != RELATA_RUN_FOREIGN_KEY)
		context |= SECURITY_RESTRICTED_OPERATION;
	if (kind == RELATA_RUN_FOREIGN_KEY || kind == RELATA_RUN_ON_ALL_ROWS)
		context |= SECURITY_NOFORCE_RLS;
	GetUserIdAndSecContext(&saved.user, &saved.context);
	SetUserIdAndSecContext(role, (saved.context & ~SECURITY_NOFORCE_RLS) | context);
	if (kind != RELATA_RUN_FOREIGN_KEY)
		saved.guc_level = NewGUCNestLevel();
	if (kind == RELATA_RUN_MAINTENANCE || kind == RELATA_RUN_ON_ALL_ROWS)
		set_search_path("pg_catalog, pg_temp");
	if (kind == RELATA_RUN_TABLE_CODE && !can_act_as(saved.user, role))
		keep_trusted_schemas();
	return saved;
}

/* Do so to plan or evaluate the expressions of a table or of its indexes. */
RelataSavedRole
relata_run_as_owner(Relation rel)
{
	relata_stamp_limit_start(rel->rd_rel->relowner);
	return relata_run_as(rel->rd_rel->relowner, RELATA_RUN_TABLE_CODE);
}

/* Be the earlier user again, and undo whatever the code has SET. */
void
relata_run_as_end(RelataSavedRole saved)
{
	if (saved.guc_level != 0)
		AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.context);
}
