/*-------------------------------------------------------------------------
 * drop.c
 *		DROP of tables, schemas, extensions and indexes, and DROP OWNED.
 *
 * A dropped table is retired: its live rows are closed, and its history stays.
 * That holds whichever statement takes the table.  Only a DROP that names the history
 * destroys it, which is a purge, and which a legal hold prevents.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "commands/user.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/clock/event_log.h"
#include "core/ddl/dependencies.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/guard.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/utility.h"
#include "core/store/holds.h"
#include "core/store/partition_share.h"
#include "upcalls.h"

/* What a statement takes tables by, other than their names.  Each is a list of OIDs. */
typedef struct Reach
{
	List *owners;
	List *schemas;
	List *extensions;
	bool owners_schemas; /* does it also take all that is in the owners' schemas? */
} Reach;

/* What retiring the tables of a statement has left to do. */
typedef struct Retirement
{
	List *allowed; /* the partitions and history relations that the guard may let go */
	List *notices;
} Retirement;

/* Look up an object's owner in a syscache.  Returns InvalidOid if it has been dropped. */
static Oid
owner_of(int cache, Oid object, AttrNumber column)
{
	return GetSysCacheOid1(cache, column, ObjectIdGetDatum(object));
}

static bool
is_reached(const Reach *reach, Oid relid)
{
	Oid schema = get_rel_namespace(relid);

	return list_member_oid(reach->owners, owner_of(RELOID, relid, Anum_pg_class_relowner)) ||
		   list_member_oid(reach->schemas, schema) ||
		   (reach->owners_schemas &&
			list_member_oid(reach->owners,
							owner_of(NAMESPACEOID, schema, Anum_pg_namespace_nspowner))) ||
		   (reach->extensions != NIL &&
			list_member_oid(reach->extensions, getExtensionOfObject(RelationRelationId, relid)));
}

/* The relata tables and partitions that will go.  The guard refuses any that this misses. */
static List *
tables_reached(const Reach *reach)
{
	List *tables = NIL;

	foreach_oid(relid, relata_label_relations())
	{
		if (relata_table(relid) == NULL)
			continue;
		foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
			if (is_reached(reach, member))
				tables = lappend_oid(tables, member);
	}
	return tables;
}

static bool
may_drop(Oid relid)
{
	return object_ownercheck(RelationRelationId, relid, GetUserId()) ||
		   object_ownercheck(NamespaceRelationId, get_rel_namespace(relid), GetUserId());
}

static Oid
relation_named(List *name)
{
	return RangeVarGetRelid(makeRangeVarFromNameList(name), NoLock, true);
}

/* The relata tables and partitions that the statement names, if the user may drop them. */
static List *
tables_named(const DropStmt *stmt)
{
	List *tables = NIL;

	foreach_ptr(List, object, stmt->objects)
	{
		Oid relid = relation_named(object);

		if (relata_table(relid) != NULL && may_drop(relid))
			tables = list_append_unique_oid(tables, relid);
	}
	return tables;
}

/* List the schemas or extensions that a DROP names, and that the user owns. */
static List *
containers_named(const DropStmt *stmt)
{
	bool schemas = stmt->removeType == OBJECT_SCHEMA;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, stmt->objects)
	{
		const char *name = strVal(lfirst(cell));
		Oid object = schemas ? get_namespace_oid(name, true) : get_extension_oid(name, true);

		if (OidIsValid(object) &&
			object_ownercheck(schemas ? NamespaceRelationId : ExtensionRelationId, object,
							  GetUserId()))
			found = lappend_oid(found, object);
	}
	return found;
}

static void
run_allowing(RelataUtility *utility, List *tables, RelataDropKind kind)
{
	RELATA_WITH(relata_allowed_drop, ((RelataAllowedDrop){tables, kind}),
				relata_utility_run(utility));
}

static Retirement
retire_tables(List *tables)
{
	Retirement retirement = {0};

	foreach_oid(relid, tables)
	{
		List *family;
		RelataTable table;

		LockRelationOid(relata_table(relid) != NULL ? relata_table(relid)->root : relid,
						AccessExclusiveLock);
		if (relata_table(relid) == NULL || !OidIsValid(relata_table(relid)->history))
			continue;
		table = *relata_table(relid);
		family = find_all_inheritors(relid, AccessExclusiveLock, NULL);

		/* A partition may be named beside one of its ancestors, which then sees to it. */
		if (table.root != relid &&
			list_length(list_difference_oid(tables, get_partition_ancestors(relid))) <
				list_length(tables))
			continue;
		if (table.root == relid)
		{
			relata_dependencies_check(relid, tables);
			retirement.notices = lappend(retirement.notices, relata_retire(relid, "drop"));
			continue;
		}
		relata_close_rows(relid, true);
		relata_event(table.id, table.root, "detach", relata_qualified_name(relid));
		relata_partition_note(relid, RELATA_BOUNDS_DROPPED);
		retirement.allowed = list_concat(retirement.allowed, family);
	}
	return retirement;
}

static void
finish_drop(RelataUtility *utility, Retirement retirement)
{
	run_allowing(utility, retirement.allowed, RELATA_DROP_RETIRES);
	foreach_ptr(char, notice, retirement.notices)
		if (notice != NULL)
			ereport(NOTICE, (errmsg_internal("%s", notice)));
}

/* Leave a relation in place, to be dropped along with the extension and its holds. */
static void
leave_to_extension(Oid relid)
{
	ObjectAddress relation = {RelationRelationId, relid, 0};
	ObjectAddress extension = {ExtensionRelationId, get_extension_oid("relata", false), 0};

	recordDependencyOn(&relation, &extension, DEPENDENCY_AUTO);
	relata_loading_end(relid);
	ereport(NOTICE,
			(errmsg("keeping %s, which is under a legal hold", relata_qualified_name(relid)),
			 errdetail("It will be dropped with the extension.")));
}

/*
 * Prepare to drop a history relation or its segments.  Returns false if it must stay.
 *
 * pg_restore --clean drops these before the extension, which takes the ledger and the holds.
 * There is no sign that it will get that far, so what is held waits for it.
 */
static bool
prepare_loss(Oid relid)
{
	RelataTable history;
	uint64 id;

	if (!relata_relation(relid)->retired)
		relata_history_refuse_ddl(relid);
	if (!may_drop(relid))
		return true;
	LockRelationOid(relid, AccessExclusiveLock);
	if (relata_relation(relid) == NULL)
		return true;
	history = *relata_relation(relid);
	id = history.belongs_to != 0 ? history.belongs_to : history.id;
	if (superuser() && relata_script_has_dismantled(relid))
	{
		if (!relata_table_is_held(id))
			return true;
		leave_to_extension(relid);
		return false;
	}
	if (history.retired)
		relata_upcalls.before_loss(relid);
	else
		relata_require_not_held(id, NULL, get_rel_name(relid));
	return true;
}

/* Does it name only relations in the schema of history? */
static bool
names_only_history(const DropStmt *stmt)
{
	ListCell *cell;

	foreach(cell, stmt->objects)
	{
		const char *schema = makeRangeVarFromNameList(lfirst(cell))->schemaname;

		if (schema == NULL || strcmp(schema, RELATA_HISTORY_SCHEMA) != 0)
			return false;
	}
	return true;
}

/* Run DROP TABLE.  Tables are retired first, since the statement may name their history too. */
static void
drop_tables(RelataUtility *utility)
{
	DropStmt *stmt = relata_utility_edit(utility);
	List *names = stmt->objects;
	List *relids = NIL;
	Retirement retirement;
	ListCell *name;
	ListCell *cell;

	foreach_ptr(List, name, names)
	{
		Oid relid = relation_named(name);
		const RelataTable *found = relata_relation(relid);

		relids = lappend_oid(relids, found != NULL && found->is_history ? relid : InvalidOid);
	}

	/* A companion goes with its table, which pg_restore --clean may have dropped first. */
	stmt->missing_ok |= relata_session_has_dump_settings() && names_only_history(stmt);
	retirement = retire_tables(tables_named(stmt));
	stmt->objects = NIL;
	forboth(name, names, cell, relids)
	{
		Oid history = lfirst_oid(cell);

		/* A history that was empty has gone with its table. */
		if (OidIsValid(history) && (relata_relation(history) == NULL || !prepare_loss(history)))
			continue;
		stmt->objects = lappend(stmt->objects, lfirst(name));
		retirement.allowed = lappend_oid(retirement.allowed, history);
	}
	finish_drop(utility, retirement);
}

/*
 * Run DROP OWNED.  History must outlive its owner, so it is handed to the
 * current user, who could read it as that owner.  If that user is among the
 * owners, it goes to the bootstrap superuser.
 */
static void
drop_owned(RelataUtility *utility, const DropOwnedStmt *stmt)
{
	Reach reach = {.owners = roleSpecsToIds(stmt->roles),
				   .owners_schemas = stmt->behavior == DROP_CASCADE};
	Reach owned = {.owners = reach.owners};
	Oid heir = list_member_oid(reach.owners, GetUserId()) ? BOOTSTRAP_SUPERUSERID : GetUserId();
	Retirement retirement;

	/* The server refuses these. */
	foreach_oid(owner, reach.owners)
	{
		if (!has_privs_of_role(GetUserId(), owner) ||
			owner == BOOTSTRAP_SUPERUSERID)
		{
			relata_utility_run(utility);
			return;
		}
	}
	retirement = retire_tables(tables_reached(&reach));
	foreach_oid(relid, relata_label_relations())
	{
		if (!is_reached(&owned, relid))
			continue;
		LockRelationOid(relid, AccessExclusiveLock);
		if (is_reached(&owned, relid) && relata_relation(relid) != NULL &&
			relata_relation(relid)->is_history)
			relata_history_hand_over(relid, heir);
	}
	finish_drop(utility, retirement);
}

static void
drop_indexes(RelataUtility *utility, const DropStmt *stmt)
{
	bool concurrently = stmt->concurrent;
	List *tables = NIL;

	foreach_ptr(List, object, stmt->objects)
	{
		Oid relid = IndexGetRelation(relation_named(object), true);

		relata_history_refuse_ddl(relid);
		if (relata_table(relid) != NULL)
			tables = list_append_unique_oid(tables, relid);
	}

	/* These go with the table's, which pg_restore --clean may have dropped first. */
	if (names_only_history(stmt))
		((DropStmt *) relata_utility_edit(utility))->missing_ok = true;
	relata_utility_run(utility);
	CommandCounterIncrement();
	foreach_oid(table, tables)
		relata_script_follow_indexes(table, true, concurrently);
}

/* Does this DROP name the extension, or its schema, without which it cannot exist? */
static bool
names_relata(const DropStmt *stmt)
{
	return (stmt->removeType == OBJECT_EXTENSION || stmt->removeType == OBJECT_SCHEMA) &&
		   list_member(stmt->objects, makeString(RELATA_SCHEMA));
}

/*
 * Run DROP or DROP OWNED.  The relata tables that it will take are retired
 * first, so that their history is complete and stays.
 */
void
relata_drop(RelataUtility *utility)
{
	const DropStmt *stmt = (const DropStmt *) utility->plan->utilityStmt;

	if (IsA(stmt, DropOwnedStmt))
		drop_owned(utility, (const DropOwnedStmt *) stmt);
	else if (names_relata(stmt))
		run_allowing(utility, NIL, RELATA_DROP_EXTENSION);
	else if (stmt->removeType == OBJECT_EXTENSION)
		finish_drop(utility,
					retire_tables(tables_reached(&(Reach){.extensions = containers_named(stmt)})));
	else if (stmt->removeType == OBJECT_TABLE)
		drop_tables(utility);
	else if (stmt->removeType == OBJECT_SCHEMA && stmt->behavior == DROP_CASCADE)
		finish_drop(utility,
					retire_tables(tables_reached(&(Reach){.schemas = containers_named(stmt)})));
	else if (stmt->removeType == OBJECT_INDEX)
		drop_indexes(utility, stmt);
	else
		relata_utility_run(utility);
}
