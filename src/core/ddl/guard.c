/*-------------------------------------------------------------------------
 * guard.c
 *		The last line of defence: no drop or truncation loses versions unannounced.
 *
 * The utility hook sees only what a statement names.  This hook also sees what a
 * CASCADE reaches, and what replication applies, and refuses whatever a handler
 * has not prepared for.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_policy.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/ddl/audit_ddl.h"
#include "core/ddl/guard.h"
#include "core/ddl/last_grants.h"
#include "core/ddl/swapping_tools.h"
#include "core/ddl/used_types.h"

RelataAllowedDrop relata_allowed_drop = {NIL, RELATA_DROP_RETIRES};
Oid relata_allowed_columns_of = InvalidOid;

/* Raise an error if this would-be inheritance parent or child is one of relata's relations. */
void
relata_refuse_inheritance(Oid relid)
{
	if (relata_relation(relid) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use inheritance with relata table \"%s\"", get_rel_name(relid)),
				 errhint("Use a partitioned table.")));
}

static void
check_drop_column(const RelataTable *table, AttrNumber attnum)
{
	const char *name = get_attname(table->relid, attnum, false);

	if (table->root != relata_allowed_columns_of ||
		relata_period_has_column(&table->period, name) ||
		relata_column_named(table->relid, name) != RELATA_COLUMN_COUNT)
		ereport(ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot drop column \"%s\" of relata table \"%s\" by cascade", name,
						get_rel_name(table->relid)),
				 errhint("Drop it with ALTER TABLE first, so that its past values are kept.")));
}

static void
check_drop(const RelataTable *table, AttrNumber attnum, bool internal)
{
	bool versioned = !table->is_history && OidIsValid(table->history);
	bool allowed = relata_allowed_drop.kind == RELATA_DROP_EXTENSION ||
				   list_member_oid(relata_allowed_drop.tables, table->relid);

	if (attnum != InvalidAttrNumber)
	{
		if (versioned && !allowed)
			check_drop_column(table, attnum);
		return;
	}
	if (versioned && !allowed)
		ereport(ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot drop relata table \"%s\" by cascade", get_rel_name(table->relid)),
				 errhint("Drop it by name first, so that its history is kept.")));
	if (table->is_history && table->id != 0 && !internal && !allowed)
		ereport(ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot drop history relation \"%s\" by cascade",
						get_rel_name(table->relid)),
				 errhint("Use relata.purge() first, or drop the extension relata by name.")));
	if (table->id != 0 && !internal &&
		(table->is_history || (versioned && relata_allowed_drop.kind != RELATA_DROP_RETIRES)))
		relata_event(table->id, table->relid, "purge", NULL);
	relata_loading_end(table->relid);
}

/* A parallel restore truncates each table that it is about to fill. */
static void
check_truncate(const RelataTable *table)
{
	Relation rel = relation_open(table->relid, AccessShareLock);
	bool harmless = rel->rd_rel->relkind != RELKIND_RELATION ||
					(table->loading && RelationGetNumberOfBlocks(rel) == 0);

	relation_close(rel, NoLock);
	if (!harmless)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot truncate \"%s\", which holds versions", get_rel_name(table->relid)),
				 errhint("Run TRUNCATE or DELETE on the relata table, which keeps its past.")));
}

/*
 * Stage of object_access_hook, called as the server is about to drop or
 * truncate an object, or has just created one.  Refuses what would lose
 * versions, unless a handler has allowed it, and keeps labels and the audit log
 * in step.
 */
void
relata_guard_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	const RelataTable *found;
	RelataTable table;

	if (access == OAT_DROP && catalog == ExtensionRelationId &&
		object == get_extension_oid("relata", true))
		relata_labels_remove_all();
	if (access == OAT_DROP && catalog == NamespaceRelationId && relata_extension() != NULL)
		relata_grants_follow_schema(get_namespace_name(object), NULL);

	if (access == OAT_DROP && catalog == PolicyRelationId &&
		OidIsValid(relata_extension_relid("loading_pkey")))
		relata_audit_policy_drop(object);

	/* DROP EXTENSION may already have taken the tables that a lookup reads. */
	if (catalog != RelationRelationId || !OidIsValid(relata_extension_relid("loading_pkey")))
		return;
	if (access == OAT_POST_CREATE && column == 0 && !((ObjectAccessPostCreate *) arg)->is_internal)
		relata_check_new_relation(object);
	if ((access == OAT_DROP || access == OAT_POST_CREATE) && column > 0)
		relata_check_row_type_change(object);
	if (access == OAT_DROP && column == 0 &&
		!(((ObjectAccessDrop *) arg)->dropflags & PERFORM_DELETION_INTERNAL))
		relata_grants_follow_drop(object);
	if ((access != OAT_DROP && access != OAT_TRUNCATE) || (found = relata_relation(object)) == NULL)
		return;
	table = *found;
	if (access == OAT_DROP)
		check_drop(&table, (AttrNumber) column,
				   (((ObjectAccessDrop *) arg)->dropflags & PERFORM_DELETION_INTERNAL) != 0);
	else
		check_truncate(&table);
}
