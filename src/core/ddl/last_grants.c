/*-------------------------------------------------------------------------
 * last_grants.c
 *		Hand a table's grants to its history, as it is retired.
 *
 * Only SELECT is handed on.  They are ordinary grants, so they are dumped, the
 * owner can revoke them, and none passes to a later role of the same name.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/ddl/last_grants.h"

/* The roles in an ACL that may read, other than the owner, as a list for GRANT. */
#define READERS \
	"(SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text " \
	"END, ', ')" \
	" FROM aclexplode(acl) WHERE privilege_type = 'SELECT' AND grantee <> relowner)"
#define TABLE_READERS \
	"SELECT NULL AS columns, " READERS \
	" AS readers FROM pg_class, LATERAL (SELECT relacl AS acl) a WHERE oid = %1$u"
#define COLUMN_READERS \
	"SELECT '(' || string_agg(quote_ident(attname), ', ') || ')', " READERS \
	" FROM pg_class c, pg_attribute, LATERAL (SELECT attacl AS acl) a" \
	" WHERE c.oid = %1$u AND attrelid = c.oid AND attnum > 0 AND NOT attisdropped GROUP BY 2"

/* One grant, without its first two words, given the table, its history and a number from 0. */
#define NTH_GRANT \
	"SELECT format('%%s ON %%s TO %%s', columns, %2$u::regclass, readers) FROM (" TABLE_READERS \
	" UNION ALL " COLUMN_READERS ") grants" \
	" WHERE readers IS NOT NULL ORDER BY 1 OFFSET %3$d LIMIT 1"

/*
 * Replace the SELECT grants on a history relation with those of its table, and
 * record the table's schema.  Called as the table is retired, while it still
 * exists.
 */
void
relata_grants_bequeath(Oid relid, Oid history)
{
	const char *earlier =
		relata_owner_query(history, "SELECT readers FROM (" TABLE_READERS ") grants", history);
	const char *grant;

	/* While the table lived, a grant on its history gave nothing by itself. */
	if (earlier != NULL)
		relata_owner_ddl(history, "REVOKE SELECT ON %s FROM %s CASCADE",
						 relata_qualified_name(history), earlier);
	for (int i = 0; (grant = relata_owner_query(history, NTH_GRANT, relid, history, i)) != NULL;
		 i++)
		relata_owner_ddl(history, "GRANT SELECT %s", grant);
	relata_label_set_text(RelationRelationId, history, "schema",
						  get_namespace_name(get_rel_namespace(relid)));
}

/* Revoke every privilege on a relation and its columns, but those of its owner. */
void
relata_grants_withdraw(Oid relid)
{
	const char *grantees = relata_owner_query(
		relid,
		"SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text"
		" END, ', ') FROM pg_class c, LATERAL (SELECT relacl UNION ALL"
		"  SELECT attacl FROM pg_attribute WHERE attrelid = c.oid) a (acl), aclexplode(acl)"
		" WHERE c.oid = %u AND grantee <> relowner",
		relid);

	if (grantees != NULL)
		relata_owner_ddl(relid, "REVOKE ALL ON %s FROM %s CASCADE", relata_qualified_name(relid),
						 grantees);
}

/*
 * Readers of a released table's history need privileges on that table, which it knows by name.
 * Call this when any relation has been renamed or moved.
 */
void
relata_grants_follow_table(Oid relid, const char *old_schema, const char *old_name)
{
	foreach_oid(history, relata_label_relations_with("released"))
	{
		const RelataTable *found = relata_relation(history);
		Jsonb *label = found != NULL && found->retired ?
						   relata_label_of(history) :
						   NULL;
		const char *schema = relata_label_text(label, "schema");
		const char *name = relata_label_text(label, "released");

		if (schema == NULL || name == NULL || strcmp(schema, old_schema) != 0 ||
			strcmp(name, old_name) != 0)
			continue;
		LockRelationOid(history, ShareUpdateExclusiveLock);
		if (relata_label_of(history) == NULL)
			continue;
		relata_label_set_text(RelationRelationId, history, "schema",
							  get_namespace_name(get_rel_namespace(relid)));
		relata_label_set_text(RelationRelationId, history, "released", get_rel_name(relid));
	}
}

/* The grants on one column of a relation or, given none, on all of it.  NULL if there are none. */
static const Acl *
grants_on(Oid relid, AttrNumber attnum)
{
	bool on_column = attnum != InvalidAttrNumber;
	HeapTuple tuple = on_column ? SearchSysCacheCopyAttNum(relid, attnum) :
								  SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	bool isnull = true;
	Datum grants = 0;

	if (tuple != NULL)
		grants = SysCacheGetAttr(on_column ? ATTNUM : RELOID, tuple,
								 on_column ? Anum_pg_attribute_attacl : Anum_pg_class_relacl,
								 &isnull);
	return isnull ? NULL : DatumGetAclP(grants);
}

/* Revoke those grants on a column of history, or on all of it, that its released table closes. */
static void
revoke_closed(Oid history, AttrNumber attnum)
{
	const Acl *acl = grants_on(history, attnum);
	Bitmapset *column = bms_make_singleton(attnum - FirstLowInvalidHeapAttributeNumber);

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		Oid role = ACL_DAT(acl)[i].ai_grantee;

		if (relata_released_table_admits(history, column, role))
			continue;
		relata_owner_ddl(
			history, "REVOKE SELECT %s ON %s FROM %s CASCADE",
			attnum != InvalidAttrNumber ?
				psprintf("(%s)", quote_identifier(get_attname(history, attnum, false))) :
				"",
			relata_qualified_name(history),
			role != ACL_ID_PUBLIC ? quote_identifier(GetUserNameFromId(role, false)) : "PUBLIC");
	}
}

static bool
has_row_security(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;
}

/*
 * What a released table has denied since its release must stay denied once it is gone.  Call this
 * when any relation is about to be dropped, and still has its grants.
 */
void
relata_grants_follow_drop(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return;
	foreach_oid(history, relata_label_relations_with("released"))
	{
		if (relata_released_table(history) != relid)
			continue;
		LockRelationOid(history, ShareUpdateExclusiveLock);
		if (relata_label_of(history) == NULL)
			continue;
		for (AttrNumber attnum = 0; attnum == 0 || get_attname(history, attnum, true); attnum++)
			revoke_closed(history, attnum);
		if (has_row_security(relid))
			relata_owner_ddl(history, "ALTER TABLE %s ENABLE ROW LEVEL SECURITY",
							 relata_qualified_name(history));
		relata_label_set_flag(RelationRelationId, history, "released_dropped", true);
	}
}

/*
 * Follow the rename of a schema in the labels of retired tables, whose readers
 * need USAGE on it.  "new_name" is NULL if the schema is being dropped.
 */
void
relata_grants_follow_schema(const char *old_name, const char *new_name)
{
	foreach_oid(relid, relata_label_relations())
	{
		const char *schema =
			relata_label_value(relid, "schema");

		if (schema == NULL || strcmp(schema, old_name) != 0)
			continue;
		LockRelationOid(relid, ShareUpdateExclusiveLock);
		if (relata_label_of(relid) != NULL)
			relata_label_set_text(RelationRelationId, relid, "schema", new_name);
	}
}
