/*-------------------------------------------------------------------------
 * audit_ddl.c
 *		Tell the audit log what a statement did to a table's definition or privileges.
 *
 * The detail is the statement itself, less its literals, which could be values of rows.
 *
 * GRANT, REVOKE, REASSIGN OWNED and DROP OWNED can succeed without changing a table, and need not
 * name those that they change.  So each table's privileges are compared before and after.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/label.h"
#include "core/clock/event_log.h"
#include "core/ddl/audit_ddl.h"
#include "core/ddl/dump_script.h"
#include "core/provenance/statement_text.h"

/* A relation that the running statement may change. */
typedef struct Watched
{
	Oid relid;
	const char *kind;
	const char *privileges; /* NULL if the statement changes it for certain */
} Watched;

/* The text of the statement, as the detail of an event.  It is never cut short. */
char *
relata_ddl_detail(const RelataUtility *utility)
{
	RelataStatementText text = {utility->text, utility->plan->stmt_location,
								utility->plan->stmt_len};

	return relata_text_without_literals(text, (int) (MaxAllocSize / 2), true);
}

/*
 * Should DDL on this relation be logged?  Not in a restore, which must take no
 * stamp while the logs may be only partly loaded.
 */
static bool
is_audited(Oid relid)
{
	const RelataTable *table = relata_relation(relid);

	return table != NULL && table->id != 0 && OidIsValid(table->history) &&
		   !relata_script_completes_table(table, NIL);
}

static void
append_array(StringInfo out, Datum array, bool isnull)
{
	appendStringInfo(out, "%s;", isnull ? "" : OidOutputFunctionCall(F_ARRAY_OUT, array));
}

static void
append_policy_roles(StringInfo out, Oid relid)
{
	foreach_catalog_tuple(scan, PolicyRelationId, PolicyPolrelidPolnameIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_policy_polrelid, relid)))
		append_array(out, relata_scan_value(scan, Anum_pg_policy_polroles), false);
}

/* A text that changes with a relation's owner, its grants, or the roles of its policies. */
static char *
privileges_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	StringInfo out = makeStringInfo();
	FormData_pg_class form;
	bool isnull;
	Datum acl;

	if (tuple == NULL)
		return out->data;
	memcpy(&form, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	acl = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	appendStringInfo(out, "%u", form.relowner);
	append_array(out, isnull ? PointerGetDatum(acldefault(OBJECT_TABLE, form.relowner)) : acl,
				 false);
	ReleaseSysCache(tuple);
	for (AttrNumber attnum = 1; attnum <= form.relnatts; attnum++)
	{
		tuple = SearchSysCacheAttNum(relid, attnum);
		if (tuple == NULL)
			continue;
		acl = SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attacl, &isnull);
		append_array(out, acl, isnull);
		ReleaseSysCache(tuple);
	}
	append_policy_roles(out, relid);
	return out->data;
}

static List *
watch(List *watched, Oid relid, const char *kind, bool for_certain)
{
	Watched *added;

	if (!is_audited(relid))
		return watched;
	added = palloc_object(Watched);
	*added = (Watched){relid, kind, for_certain ? NULL : privileges_of(relid)};
	return lappend(watched, added);
}

static List *
watch_named(const RangeVar *name, const char *kind)
{
	return watch(NIL, RangeVarGetRelid(name, NoLock, true), kind, true);
}

/* A history that has a table follows that table's owner, which is no news. */
static List *
watch_all(const char *kind, bool with_history)
{
	List *watched = NIL;

	foreach_oid(relid, relata_label_relations())
	{
		const RelataTable *table = relata_relation(relid);

		if (table == NULL || (table->is_history && !table->retired && !with_history))
			continue;
		foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
			watched = watch(watched, member, kind, false);
	}
	return watched;
}

static List *
watch_grant(const GrantStmt *stmt)
{
	const char *kind = stmt->is_grant ? "grant" : "revoke";
	List *relids = NIL;
	List *watched = NIL;
	ListCell *cell;

	if (stmt->objtype != OBJECT_TABLE)
		return NIL;
	if (stmt->targtype == ACL_TARGET_ALL_IN_SCHEMA)
		return watch_all(kind, true);
	foreach(cell, stmt->objects)
		relids = list_append_unique_oid(relids, RangeVarGetRelid(lfirst(cell), NoLock, true));
	foreach_oid(relid, relids)
		watched = watch(watched, relid, kind, false);
	return watched;
}

/*
 * Watch the table of a renamed policy, rule, constraint or trigger.  The rename
 * of a table or column is logged by relata_rename().
 */
static List *
watch_rename(const RenameStmt *stmt)
{
	switch (stmt->renameType)
	{
		case OBJECT_POLICY:
			return watch_named(stmt->relation, "policy");
		case OBJECT_RULE:
		case OBJECT_TABCONSTRAINT:
		case OBJECT_TRIGGER:
			return watch_named(stmt->relation, "rename");
		default:
			return NIL;
	}
}

/*
 * Before a user's statement runs, list the relations whose privileges or
 * policies it may change.  The caller passes the list to
 * relata_audit_ddl_finish().
 */
List *
relata_audit_ddl_begin(const Node *stmt)
{
	switch (nodeTag(stmt))
	{
		case T_GrantStmt:
			return watch_grant((const GrantStmt *) stmt);
		case T_DropOwnedStmt:
			return watch_all("revoke", false);
		case T_ReassignOwnedStmt:
			return watch_all("alter", false);
		case T_CreatePolicyStmt:
			return watch_named(((const CreatePolicyStmt *) stmt)->table, "policy");
		case T_AlterPolicyStmt:
			return watch_named(((const AlterPolicyStmt *) stmt)->table, "policy");
		case T_RenameStmt:
			return watch_rename((const RenameStmt *) stmt);
		default:
			return NIL;
	}
}

/* Once the statement has succeeded, record it for each relation that it changed and left. */
void
relata_audit_ddl_finish(const List *watched, const RelataUtility *utility)
{
	const char *detail;

	if (watched == NIL)
		return;
	CommandCounterIncrement();
	detail = relata_ddl_detail(utility);
	foreach_ptr(const Watched, one, watched)
		if (is_audited(one->relid) &&
			(one->privileges == NULL || strcmp(one->privileges, privileges_of(one->relid)) != 0))
			relata_event(relata_relation(one->relid)->id, one->relid, one->kind, detail);
}

/* Log an event for a policy that is about to be dropped, by name or by a CASCADE. */
void
relata_audit_policy_drop(Oid policy)
{
	foreach_catalog_tuple(scan, PolicyRelationId, PolicyOidIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_policy_oid, policy)))
	{
		Form_pg_policy form = scan->form;

		if (is_audited(form->polrelid))
			relata_event(relata_relation(form->polrelid)->id, form->polrelid, "policy",
						 psprintf("DROP POLICY %s", quote_identifier(NameStr(form->polname))));
	}
}
