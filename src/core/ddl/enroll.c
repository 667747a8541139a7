/*-------------------------------------------------------------------------
 * enroll.c
 *		Make a table a relata table, or a plain one again.
 *
 * The caller has checked the user's privileges, and holds an exclusive lock on the table and its
 * partitions.  To enroll a table with a companion, a lock that keeps out writers is enough.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/scan.h"
#include "core/catalog/excluded.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "core/common/owner_sql.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/dependencies.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/indexes.h"
#include "core/ddl/needless_checks.h"
#include "core/ddl/dry_run.h"
#include "core/ddl/validate.h"
#include "core/ddl/virtual_columns.h"
#include "core/store/old_snapshot.h"
#include "core/table/commit.h"
#include "core/table/companion.h"
#include "core/table/deleters.h"
#include "core/table/load.h"
#include "core/table/primary_key.h"
#include "core/table/published.h"
#include "core/table/revision.h"
#include "core/table/unbegun.h"
#include "core/table/write.h"

static const char *
obstacle_in(Relation rel)
{
	char kind = rel->rd_rel->relkind;
	Oid schema = RelationGetNamespace(rel);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return "Only ordinary and partitioned tables can keep history.";
	if (IsSystemRelation(rel) || relata_is_extension_schema(schema) ||
		schema == relata_extension()->history_schema)
		return "It belongs to the system.";
	if (rel->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
		return "A temporary or unlogged table would lose its history.";
	if (OidIsValid(rel->rd_rel->reloftype))
		return "A typed table cannot have further columns.";
	if (kind == RELKIND_RELATION && !rel->rd_rel->relispartition &&
		(has_superclass(RelationGetRelid(rel)) ||
		 find_inheritance_children(RelationGetRelid(rel), NoLock) != NIL))
		return "Inheritance is not supported, other than by partitions.";
	return NULL;
}

/* Why this table, or one of its partitions, cannot keep history; or NULL. */
const char *
relata_enrollment_obstacle(Oid relid)
{
	const char *obstacle = NULL;

	foreach_oid(member, find_all_inheritors(relid, ShareUpdateExclusiveLock, NULL))
	{
		Relation rel = relation_open(member, NoLock);

		obstacle = obstacle != NULL ? obstacle : obstacle_in(rel);
		relation_close(rel, NoLock);
	}
	return obstacle;
}

/*
 * If "obstacle" is not NULL, raise the error that the table cannot keep history
 * for that reason.
 */
void
relata_refuse_table(const char *name, const char *obstacle)
{
	if (obstacle != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot make \"%s\" a relata table", name),
				 errdetail_internal("%s", obstacle),
				 errhint("Use a permanent table, partitioned or not.")));
}

static void
check_existing_column(Relation rel, const FormData_pg_attribute *attr,
					  const RelataColumnDef *column, bool use_columns)
{
	if (!use_columns)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_COLUMN),
				 errmsg("table \"%s\" already has a column \"%s\"", RelationGetRelationName(rel),
						column->name),
				 errhint("Rename the column, or pass use_columns => true if it means what relata's "
						 "does.")));
	if (attr->atttypid != column->type || (column->default_sql == NULL && attr->atttypmod >= 0))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("column \"%s\" of table \"%s\" must have type %s", column->name,
						RelationGetRelationName(rel),
						format_type_be(column->type)),
				 column->default_sql != NULL ?
					 errhint("Change its type or its name, or have both valid_from and valid_to "
							 "as dates or timestamps.") :
					 errhint("Change the column's type, or its name.")));
}

static RelataColumnDef
added_column(RelataColumn column, const RelataEnrollment *enrollment)
{
	RelataColumnDef added = relata_columns[column];

	if (column <= RELATA_VALID_TO && relata_has_period(enrollment))
		added.name = added.spare_name;
	return added;
}

/* Columns valid_from and valid_to of another type than relata's are a period of the user's own. */
static void
take_declared_period(Oid relid, RelataEnrollment *enrollment)
{
	const char *from = relata_columns[RELATA_VALID_FROM].name;
	const char *to = relata_columns[RELATA_VALID_TO].name;
	Oid type = get_atttype(relid, get_attnum(relid, from));

	if (!relata_has_period(enrollment) && (type == DATEOID || type == TIMESTAMPOID) &&
		type == get_atttype(relid, get_attnum(relid, to)))
		enrollment->period = relata_period_of_columns(relid,
													  list_make2(pstrdup(from), pstrdup(to)));
}

/*
 * Add those of relata's columns that a table lacks, with no values yet, and set
 * their defaults.  Columns that it has already are checked, subject to
 * "use_columns".  enrollment->declares is set to say which ends of the period
 * were the user's own.
 */
void
relata_add_columns(Oid relid, bool use_columns, RelataEnrollment *enrollment)
{
	Relation rel = table_open(relid, NoLock);
	StringInfo additions = makeStringInfo();
	StringInfo changes = makeStringInfo();

	if (use_columns)
		take_declared_period(relid, enrollment);
	for (RelataColumn i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		RelataColumnDef added = added_column(i, enrollment);
		const RelataColumnDef *column = &added;
		AttrNumber attnum = relata_column_in(RelationGetDescr(rel), column->name);
		Form_pg_attribute attr = attnum != InvalidAttrNumber ?
									 TupleDescAttr(RelationGetDescr(rel), attnum - 1) :
									 NULL;

		if (attr != NULL)
			check_existing_column(rel, attr, column, use_columns);
		else
			appendStringInfo(additions, ", ADD %s %s", column->name, format_type_be(column->type));
		if (i <= RELATA_VALID_TO)
			enrollment->declares[i] = attr != NULL && !relata_has_period(enrollment);
		if (column->default_sql != NULL && (attr == NULL || !attr->atthasdef))
			appendStringInfo(changes, ", ALTER %s SET DEFAULT %s", column->name,
							 column->default_sql);
		if (column->default_sql == NULL && attr != NULL && (attr->atthasdef || attr->attnotnull))
			appendStringInfo(changes, ", ALTER %1$s DROP DEFAULT, ALTER %1$s DROP NOT NULL",
							 column->name);
	}
	table_close(rel, NoLock);
	if (additions->len > 0)
		relata_owner_ddl(relid, "ALTER TABLE %s %s", relata_qualified_name(relid),
						 additions->data + 1);

	/* The tag is read with its page locked, so it must stay out of TOAST. */
	relata_owner_ddl(relid, "ALTER TABLE %s ALTER %s SET STORAGE MAIN%s",
					 relata_qualified_name(relid), relata_columns[RELATA_TAG].name, changes->data);
}

static Oid
access_method_of(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	Oid method = rel->rd_rel->relam;

	table_close(rel, NoLock);
	return method;
}

static void
rewrite_rows(Oid leaf, const RelataEnrollment *enrollment)
{
	RelataTable table = {.root = leaf, .period = enrollment->period};
	RelataAdoption adoption = {.relid = leaf,
							   .table = &table,
							   .valid_from = enrollment->valid_from,
							   .keep_system_time = enrollment->keep_system_time};
	Relation rel;

	relata_columns_locate(adoption.relid, adoption.attnums);
	relata_note_rows_rewritten();
	adoption.began = GetCurrentTimestamp();
	RELATA_WITH(relata_adoption, &adoption,
				relata_owner_ddl(adoption.relid,
								 "ALTER TABLE %s SET ACCESS METHOD " RELATA_TABLE_AM,
								 relata_qualified_name(adoption.relid)));
	rel = table_open(adoption.relid, NoLock);
	relata_journal_add(rel, relata_write_target(rel),
					   JOURNAL_SWEEP | (adoption.keep_system_time ? JOURNAL_LOADED : 0), NULL,
					   InvalidCommandId);
	table_close(rel, NoLock);
}

/*
 * Give each partition that is still a plain heap one of relata's access
 * methods, and make its rows versions.  They count as inserted by this
 * transaction.  The root must have its label and history already.
 */
void
relata_enroll_rows(Oid relid, const RelataEnrollment *enrollment)
{
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
	{
		if (enrollment->has_companion)
		{
			relata_set_access_method(leaf, relata_extension()->adopted_am);
			if (!enrollment->begins_later)
				relata_companion_fill(leaf, enrollment->valid_from);
		}
		else if (access_method_of(leaf) != relata_extension()->table_am)
			rewrite_rows(leaf, enrollment);
	}
}

/*
 * Make a table id.  It is random, so that tables from different databases can
 * be restored into one.
 */
static char *
new_table_id(void)
{
	uint64 id;

	if (!pg_strong_random(&id, sizeof(id)))
		ereport(ERROR,
				(errcode(ERRCODE_INTERNAL_ERROR),
				 errmsg("could not generate a random table id")));
	return psprintf("%016llx", (unsigned long long) (id >> 2) + 1);
}

/*
 * Make a table a relata table: label it, create its history and indexes, turn
 * its rows into versions, and check its timeline keys.  Unless it is to have a
 * companion, relata_add_columns() comes first.  "event" is the kind to log.
 */
void
relata_enroll(Oid relid, const RelataEnrollment *enrollment, const char *event)
{
	RelataTable table;

	relata_refuse_all_tables_publication(relid);
	relata_store_virtual_columns(relid);
	if (enrollment->has_companion)
		relata_validate_names_are_free(relid);
	relata_validate_definition(relid);

	/* A table that was restored without its history has its options already. */
	if (relata_label_of(relid) == NULL)
	{
		relata_label_set_flag(RelationRelationId, relid, "reads_current",
							  enrollment->reads_current);
		relata_label_set_flag(RelationRelationId, relid, "declares_valid_from",
							  enrollment->declares[RELATA_VALID_FROM]);
		relata_label_set_flag(RelationRelationId, relid, "declares_valid_to",
							  enrollment->declares[RELATA_VALID_TO]);
	}
	if (relata_has_period(enrollment))
		relata_period_to_label(relid, &enrollment->period);
	if (enrollment->excluded != NIL)
	{
		relata_excluded_names_set(relid, enrollment->excluded);
		relata_validate_definition(relid);
	}
	relata_label_set_text(RelationRelationId, relid, "id",
						  OidIsValid(enrollment->history) ?
							  relata_label_value(enrollment->history, "id") :
							  new_table_id());
	if (enrollment->begins_later || relata_label_value(relid, "adopting") != NULL)
		relata_label_set_text(RelationRelationId, relid, "adopting",
							  enrollment->begins_later ?
								  psprintf(INT64_FORMAT, enrollment->valid_from) :
								  NULL);
	if (enrollment->has_companion)
		relata_companion_create(relid);
	if (OidIsValid(enrollment->history))
		relata_history_reinstate(relid, enrollment->history);
	else
		relata_history_create(relid, enrollment->has_companion);
	relata_enroll_rows(relid, enrollment);
	if (enrollment->has_companion)
		relata_companion_index(relid);
	relata_history_follow(relid);
	table = *relata_table(relid);
	if ((table.has_timeline_key && !relata_has_period(&table)) ||
		table.declares[RELATA_VALID_FROM] || table.declares[RELATA_VALID_TO])
		relata_indexes_add_valid_time(relid);
	relata_indexes_update(relid, false);
	if (relata_has_period(&table))
		relata_validate_definition(relid);
	relata_validate_timeline_keys(relid, NIL);
	relata_revision_note(relid);
	relata_event(table.id, relid, event, NULL);
}

static void
close_rows_of(Oid leaf, bool as_deleted, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "relata closing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Relation rel = table_open(leaf, NoLock);
	RelataTable table = *relata_write_target(rel);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);

	foreach_row(rows, rel, snapshot)
	{
		TupleTableSlot *stamped = companion != NULL ? companion->slot : rows.slot;
		RelataVersion version;
		uint8 flags;

		if (table.adopting && !relata_companion_find(companion, rows.slot, snapshot))
			continue;
		version = relata_live_version(companion, &table, rows.slot, snapshot);
		flags = relata_write_delete_flags(&table, &version) &
				(as_deleted ? JOURNAL_CLOSE | JOURNAL_END : JOURNAL_CLOSE);
		relata_write_require_stamp(rel, stamped, &version);
		if (version.system_from != RELATA_PROVISIONAL)
			relata_journal_stamp_after(version.system_from);
		relata_journal_add_pair(rel, &table, flags, &rows.slot->tts_tid, &stamped->tts_tid,
								GetCurrentCommandId(true));
		relata_deleter_note(rel, &table, &version, flags, GetCurrentCommandId(true));
		if (companion != NULL && as_deleted)
			relata_companion_delete(companion, GetCurrentCommandId(true));
	}
	relata_companion_close(companion);
	table_close(rel, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * Copy the live rows of a table or partition to history, as closed versions, with
 * or without the successors of a DELETE.  The rows themselves stay, though those
 * that count as deleted leave the companion.  A partition is about to leave, so older snapshots
 * are shut out.
 *
 * This locks the relation and all below it.  For a partition, the caller has locked the parent.
 */
void
relata_close_rows(Oid relid, bool as_deleted)
{
	List *leaves;
	Snapshot snapshot;

	/* The snapshot must see the rows of every writer that these locks wait for. */
	LockRelationOid(relid, AccessExclusiveLock);
	leaves = relata_table_leaves(relid, AccessExclusiveLock);
	relata_script_prepare_companion(relid);
	if (relata_table(relid)->adopting)
		relata_unbegun_close_strays(relata_table(relid)->root);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	if (!relata_dry_run_spares_rows())
	{
		foreach_oid(leaf, leaves)
			close_rows_of(leaf, as_deleted, snapshot);
	}
	UnregisterSnapshot(snapshot);
	relata_flush_history();
	CommandCounterIncrement();
	if (relata_table(relid)->root != relid && !relata_dry_run_spares_rows())
		relata_shut_out_old_snapshots(relata_table(relid)->history);
}

/*
 * Stop keeping a table's history, and leave that complete.  Returns a notice to give
 * once the command has succeeded, or NULL.
 */
char *
relata_retire(Oid relid, const char *event)
{
	uint64 id = relata_table(relid)->id;
	Oid history_id = relata_table(relid)->history;
	Oid companion = relata_table(relid)->companion;
	const char *history;

	relata_settle_writes();
	relata_primary_key_keep(relid);
	relata_close_rows(relid, false);
	history = relata_history_retire(relid);
	relata_companion_drop(companion);
	if (history != NULL && strcmp(event, "release") == 0)
		relata_label_set_text(RelationRelationId, history_id, "released", get_rel_name(relid));
	relata_event(id, relid, event, history);
	return history != NULL ?
			   psprintf("history of \"%s\" is kept in %s", get_rel_name(relid), history) :
			   NULL;
}

/* Retire the history of a table that stays, as a plain one. */
void
relata_unenroll(Oid relid, const bool *declares)
{
	const char *notice;

	relata_dependencies_check(relid, NIL);
	notice = relata_retire(relid, "release");

	relata_make_plain(relid, declares);
	if (notice != NULL)
		ereport(NOTICE, (errmsg_internal("%s", notice)));
}

/*
 * Turn a table that has been retired or detached back into a heap, and drop
 * relata's columns.  A column stays if other objects depend on it, or if
 * "declares" says that it is an end of the period that was the user's own.
 */
void
relata_make_plain(Oid relid, const bool *declares)
{
	StringInfo drops = makeStringInfo();

	if (get_attnum(relid, relata_columns[RELATA_TAG].name) == InvalidAttrNumber)
	{
		foreach_oid(leaf, relata_table_leaves(relid, NoLock))
			relata_set_access_method(leaf, HEAP_TABLE_AM_OID);
		return;
	}

	for (RelataColumn i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		const char *name = relata_column_name(relid, i);

		if (i <= RELATA_VALID_TO && declares[i] && strcmp(name, relata_columns[i].name) == 0)
			continue;
		if (relata_owner_query(relid,
							   "SELECT 1 FROM pg_depend WHERE refclassid = 'pg_class'::regclass "
							   "AND refobjid = %u AND refobjsubid = %d"
							   " AND (deptype <> 'a' OR classid NOT IN ('pg_class'::regclass, "
							   "'pg_attrdef'::regclass))"
							   " UNION ALL SELECT 1 FROM pg_depend WHERE classid = "
							   "'pg_class'::regclass AND objid = %u AND objsubid = %d"
							   " AND deptype = 'i'",
							   relid, get_attnum(relid, name), relid,
							   get_attnum(relid, name)) == NULL)
			appendStringInfo(drops, ", DROP %s", name);
		else
			ereport(NOTICE,
					(errmsg("keeping column \"%s\", on which other objects depend", name)));
	}
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
		relata_owner_ddl(leaf, "ALTER TABLE %s SET ACCESS METHOD heap",
						 relata_qualified_name(leaf));
	if (drops->len > 0)
		relata_owner_ddl(relid, "ALTER TABLE %s %s", relata_qualified_name(relid), drops->data + 1);
}
