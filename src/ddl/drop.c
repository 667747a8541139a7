/*-------------------------------------------------------------------------
 * drop.c
 *		DROP of tables, schemas and indexes.
 *
 * A dropped table is retired: its live rows are closed, and its history stays.
 * Dropping that history, or everything that a role owns, is recorded as a purge.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/user.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/label.h"
#include "catalog/loading.h"
#include "clock/event_log.h"
#include "compat.h"
#include "ddl/dependencies.h"
#include "ddl/enroll.h"
#include "ddl/guard.h"
#include "ddl/history_relation.h"
#include "ddl/indexes.h"
#include "ddl/utility.h"

/* pg_restore --clean replaces the ledger too. */
static void
announce_loss(Oid relid)
{
	if (relata_session_is_restore() && superuser())
		return;
	LockRelationOid(relid, AccessExclusiveLock);
	if (relata_relation(relid) != NULL)
		relata_before_loss_hook(relid);
}

/* Returns the tables that will go, with their partitions. */
static List *
announce_owned(const DropOwnedStmt *stmt)
{
	List *tables = NIL;
	List *roles = roleSpecsToIds(stmt->roles);
	ListCell *cell;

	foreach(cell, relata_label_relations())
	{
		const RelataTable *table = relata_relation(lfirst_oid(cell));
		HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));
		Oid owner = tuple != NULL ? ((Form_pg_class) GETSTRUCT(tuple))->relowner : InvalidOid;

		if (table == NULL || !OidIsValid(table->history) || table->is_history != table->retired || !list_member_oid(roles, owner) ||
			!has_privs_of_role(GetUserId(), owner))
			continue;
		announce_loss(table->relid);
		tables = list_concat(tables, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	}
	return tables;
}

/* The relata tables and partitions that the statement names, if the user may drop them. */
static List *
tables_named(const DropStmt *stmt)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, stmt->objects)
	{
		Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);
		const RelataTable *table = relata_relation(relid);

		if (table != NULL && table->is_history && !table->retired)
			relata_history_refuse_ddl(relid);
		if (table != NULL && table->retired && object_ownercheck(RelationRelationId, relid, GetUserId()))
			announce_loss(relid);
		if (relata_table(relid) != NULL &&
			(object_ownercheck(RelationRelationId, relid, GetUserId()) ||
			 object_ownercheck(NamespaceRelationId, get_rel_namespace(relid), GetUserId())))
			tables = list_append_unique_oid(tables, relid);
	}
	return tables;
}

static List *
tables_in_schemas(const DropStmt *stmt)
{
	List *schemas = NIL;
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, stmt->objects)
	{
		Oid schema = get_namespace_oid(strVal(lfirst(cell)), true);

		if (OidIsValid(schema) && object_ownercheck(NamespaceRelationId, schema, GetUserId()))
			schemas = lappend_oid(schemas, schema);
	}
	foreach(cell, relata_label_relations())
		if (list_member_oid(schemas, get_rel_namespace(lfirst_oid(cell))) && relata_table(lfirst_oid(cell)) != NULL)
			tables = lappend_oid(tables, lfirst_oid(cell));
	return tables;
}

static void
run_allowing(RelataUtility *utility, List *tables, RelataDropKind kind)
{
	relata_guard_allow_tables(tables, kind);
	PG_TRY();
	{
		relata_utility_run(utility);
	}
	PG_FINALLY();
	{
		relata_guard_allow_tables(NIL, RELATA_DROP_RETIRES);
	}
	PG_END_TRY();
}

static void
drop_tables(RelataUtility *utility, List *tables)
{
	List *closed = NIL;
	List *notices = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid relid = lfirst_oid(cell);
		List *family;
		RelataTable table;

		LockRelationOid(relata_table(relid) != NULL ? relata_table(relid)->root : relid, AccessExclusiveLock);
		if (relata_table(relid) == NULL || !OidIsValid(relata_table(relid)->history))
			continue;
		table = *relata_table(relid);
		family = find_all_inheritors(relid, AccessExclusiveLock, NULL);

		/* A partition may be named beside one of its ancestors, which then sees to it. */
		if (table.root != relid && list_length(list_difference_oid(tables, get_partition_ancestors(relid))) < list_length(tables))
			continue;
		if (table.root == relid)
		{
			relata_dependencies_check(relid, tables);
			notices = lappend(notices, relata_retire(relid, "drop"));
			continue;
		}
		relata_close_rows(relid, true);
		relata_event(table.id, table.root, "detach", relata_qualified_name(relid));
		closed = list_concat(closed, family);
	}
	run_allowing(utility, closed, RELATA_DROP_RETIRES);
	foreach(cell, notices)
		if (lfirst(cell) != NULL)
			ereport(NOTICE, (errmsg_internal("%s", (char *) lfirst(cell))));
}

static void
drop_indexes(RelataUtility *utility, const DropStmt *stmt)
{
	bool concurrently = stmt->concurrent;
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, stmt->objects)
	{
		Oid relid = IndexGetRelation(RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true), true);

		relata_history_refuse_ddl(relid);
		if (relata_table(relid) != NULL)
			tables = list_append_unique_oid(tables, relid);
	}
	relata_utility_run(utility);
	CommandCounterIncrement();
	foreach(cell, tables)
		relata_indexes_follow_ddl(lfirst_oid(cell), true, concurrently);
}

void
relata_drop(RelataUtility *utility)
{
	const DropStmt *stmt = (const DropStmt *) utility->plan->utilityStmt;

	if (IsA(stmt, DropOwnedStmt))
		run_allowing(utility, announce_owned((const DropOwnedStmt *) stmt), RELATA_DROP_PURGES);
	else if (stmt->removeType == OBJECT_EXTENSION && list_member(stmt->objects, makeString("relata")))
		run_allowing(utility, NIL, RELATA_DROP_EXTENSION);
	else if (stmt->removeType == OBJECT_TABLE)
		drop_tables(utility, tables_named(stmt));
	else if (stmt->removeType == OBJECT_SCHEMA && stmt->behavior == DROP_CASCADE)
		drop_tables(utility, tables_in_schemas(stmt));
	else if (stmt->removeType == OBJECT_INDEX)
		drop_indexes(utility, stmt);
	else
		relata_utility_run(utility);
}
