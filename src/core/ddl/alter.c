/*-------------------------------------------------------------------------
 * alter.c
 *		ALTER TABLE: refuse what would end versioning, and have history follow the rest.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/progress.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/read_context.h"
#include "core/clock/event_log.h"
#include "core/common/owner_sql.h"
#include "core/ddl/adopt.h"
#include "core/ddl/audit_ddl.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/guard.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/indexes.h"
#include "core/ddl/last_grants.h"
#include "core/ddl/partition.h"
#include "core/ddl/period_columns.h"
#include "core/ddl/reshape.h"
#include "core/ddl/utility.h"
#include "core/ddl/validate.h"
#include "core/table/column_map.h"
#include "core/table/former_names.h"
#include "core/ddl/virtual_columns.h"
#include "core/store/partition_share.h"
#include "core/table/load.h"
#include "core/table/revision.h"

static void
refuse(const RelataTable *table, const char *what, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot %s relata table \"%s\"", what, get_rel_name(table->relid)),
			 errhint("%s", hint)));
}

static void
refuse_own_column(const RelataTable *table, const char *name)
{
	if (relata_column_named(table->relid, name) != RELATA_COLUMN_COUNT)
		refuse(table, psprintf("drop, rename or retype column \"%s\" of", name),
			   "Use relata.release() to make the table a plain one.");
}

/* Refuse a name for a column, or else have relata's column of that name give way. */
static void
prepare_new_name(const RelataTable *table, const char *name)
{
	RelataColumn column = relata_column_named(table->history, name);

	relata_validate_column_name(name);
	if (column == RELATA_COLUMN_COUNT || get_attnum(table->relid, name) != InvalidAttrNumber)
		return;
	if (column != RELATA_TAG && column == relata_column_by_name(name))
		relata_yield_name(table->root, name);
	else
		refuse(table, psprintf("use column name \"%s\" in", name),
			   "Names that begin with \"_relata\" are reserved. Choose another.");
}

static void
check_subcommand(const RelataTable *table, const AlterTableCmd *command)
{
	if ((command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType) &&
		relata_period_has_column(&table->period, command->name))
		refuse(table, psprintf("drop or retype column \"%s\" of the period of", command->name),
			   "Use relata.release() to make the table a plain one.");
	if (command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType)
		refuse_own_column(table, command->name);
	else if (compat_is_set_expression(command->subtype) &&
			 relata_column_named(table->relid, command->name) != RELATA_COLUMN_COUNT)
		refuse(
			table, psprintf("change the expression of column \"%s\" of", command->name),
			"Update the columns that it is computed from, or drop its expression and update it.");
	else if (command->subtype == AT_AddColumn)
		prepare_new_name(table, castNode(ColumnDef, command->def)->colname);
	else if (command->subtype == AT_SetUnLogged)
		refuse(table, "turn off WAL for", "An unlogged table would lose its history in a crash.");
	else if (command->subtype == AT_AddOf)
		refuse(table, "give a type to", "Use relata.release() to make the table a plain one.");
}

static void
run_and_follow(RelataUtility *utility, const RelataTable *table, List *commands)
{
	RelataReshape *reshape = relata_reshape_begin(table, commands, utility->text);

	relata_progress_phase(table->root, RELATA_PHASE_ALTER_TABLE);
	RELATA_WITH(relata_allowed_columns_of, table->root, relata_utility_run(utility));
	CommandCounterIncrement();
	relata_reshape_finish(reshape);
}

static bool
is_new_key(const AlterTableCmd *command)
{
	return command->subtype == AT_AddConstraint &&
		   (castNode(Constraint, command->def)->contype == CONSTR_PRIMARY ||
			castNode(Constraint, command->def)->contype == CONSTR_UNIQUE);
}

static void
alter_relata_table(RelataUtility *utility, const AlterTableStmt *stmt, Oid relid)
{
	RelataTable table = *relata_table(relid);
	List *valid_keys = relata_table_keys(relata_table(relid));
	bool drops_constraint = false;
	bool adds_key = false;

	foreach_ptr(const AlterTableCmd, command, stmt->cmds)
	{
		check_subcommand(&table, command);
		drops_constraint |= command->subtype == AT_DropConstraint;
		adds_key |= is_new_key(command);

		/* Keys that differed may be equal in the new type, or by the new expression. */
		if (command->subtype == AT_AlterColumnType || compat_is_set_expression(command->subtype))
			valid_keys = NIL;
	}

	/*
	 * A parallel restore alters a root and its partitions at once, so neither may wait for the
	 * other.  A dump adds each key with ONLY.
	 */
	if (relata_script_completes_table(&table, stmt->cmds) && !(adds_key && stmt->relation->inh))
	{
		relata_utility_run(utility);
		CommandCounterIncrement();
		relata_validate_restored(relid, valid_keys);
		if (table.root == relid)
			relata_history_follow(relid);
		return;
	}
	if (relata_script_dismantles_table(&table, stmt->cmds))
	{
		relata_utility_run(utility);
		return;
	}
	LockRelationOid(table.root, AccessShareLock);
	relata_revision_before_alter(relid);
	relata_script_prepare_companion(relid);
	RELATA_WITH_PROGRESS(
		run_and_follow(utility, &table, relata_alter_virtual_columns(utility, relid)));
	relata_validate_definition(relid);
	relata_validate_timeline_keys(table.root, valid_keys);
	if (adds_key && !drops_constraint)
		relata_indexes_update(table.root, false);
	else
		relata_script_follow_indexes(table.root, drops_constraint, false);
	relata_revision_after_alter(relid);
	relata_event(table.id, relid, "alter", relata_ddl_detail(utility));
}

/* Run SET ACCESS METHOD as an adoption or a release, if it is one.  Returns whether it was. */
static bool
set_access_method(const AlterTableStmt *stmt, const AlterTableCmd *command, Oid relid)
{
	const char *method = command->name != NULL ? command->name : default_table_access_method;
	bool to_companion = strcmp(method, RELATA_ADOPTED_AM) == 0;
	bool to_relata = to_companion || strcmp(method, RELATA_TABLE_AM) == 0;

	if (strcmp(method, RELATA_HISTORY_AM) == 0)
		relata_refuse_table(get_rel_name(relid), "Only relata creates history relations.");
	if (to_relata && relata_table(relid) != NULL &&
		relata_table(relid)->has_companion != to_companion)
		refuse(relata_table(relid), "change the access method of",
			   "Use relata.configure() with the option columns.");
	if (to_relata == (relata_table(relid) != NULL))
		return false;
	if (list_length(stmt->cmds) > 1 || (!to_relata && strcmp(method, "heap") != 0))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change the access method of \"%s\" in this statement",
						get_rel_name(relid)),
				 errhint("Use relata.adopt() or relata.release() first.")));
	if (to_relata)
		relata_adopt_table(relid, to_companion ? RELATA_IN_COMPANION : RELATA_ADD_COLUMNS, NULL,
						   NIL, NIL, true);
	else
		relata_release_table(relid);
	return true;
}

static void
prepare_inheritance(Oid relid)
{
	relata_take_back_adoption(relid, RELATA_NO_INHERITANCE);
	relata_refuse_inheritance(relid);
}

/*
 * Deal with a subcommand that changes which rows are a relata table's.  Returns
 * true if it was the whole statement, and has been run.
 */
static bool
handle_specially(RelataUtility *utility, const AlterTableStmt *stmt, const AlterTableCmd *command,
				 Oid relid)
{
	switch (command->subtype)
	{
		case AT_SetAccessMethod:
			return set_access_method(stmt, command, relid);
		case AT_AttachPartition:
			return stmt->objtype != OBJECT_INDEX &&
				   relata_attach_partition(utility, relid, castNode(PartitionCmd, command->def));
		case AT_DetachPartition:
			return relata_detach_partition(utility, relid, castNode(PartitionCmd, command->def));
		case AT_AddInherit:
			prepare_inheritance(relid);
			prepare_inheritance(RangeVarGetRelid(castNode(RangeVar, command->def), NoLock, true));
			return false;
		case AT_SetUnLogged:
			relata_take_back_adoption(relid, "An unlogged table would lose its history.");
			return false;
		case AT_AddOf:
			relata_take_back_adoption(relid, "Typed tables are not supported.");
			return false;
		default:
			return false;
	}
}

/* An ATTACH that handle_specially() leaves to the server is of an empty table, as in a dump. */
static void
note_attached(const AlterTableStmt *stmt)
{
	const AlterTableCmd *command = linitial(stmt->cmds);

	if (command->subtype != AT_AttachPartition)
		return;
	CommandCounterIncrement();
	relata_partition_note_empty(
		RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, false));
}

static void
alter_table(RelataUtility *utility)
{
	AlterTableStmt *stmt = castNode(AlterTableStmt, utility->plan->utilityStmt);
	Oid relid = AlterTableLookupRelation(stmt, AlterTableGetLockLevel(stmt->cmds));

	relata_history_refuse_ddl(relid);
	if (OidIsValid(relid))
	{
		foreach_ptr(const AlterTableCmd, command, stmt->cmds)
			if (handle_specially(utility, stmt, command, relid))
				return;
	}
	if (relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history))
	{
		/* Lesser changes, and those of a restore, need no row's version. */
		if (AlterTableGetLockLevel(stmt->cmds) >= ShareRowExclusiveLock &&
			!relata_table(relid)->loading)
			relata_table_require_adopted(relata_table(relid));
		alter_relata_table(utility, stmt, relid);
		note_attached(stmt);
	}
	else
		relata_utility_run(utility);
}

/*
 * Run ALTER TABLE, reading live rows only.  A new constraint must be checked
 * against those, so a time that is in force cannot apply.  Nor may it be
 * silently ignored: reading a relata table is then an error.
 */
void
relata_alter_table(RelataUtility *utility)
{
	RelataReadContext outer = relata_read_context_enter(RELATA_READ_LIVE);

	for (int axis = 0; axis < 2; axis++)
	{
		RelataImposedTime time = relata_read_context_capture(axis);

		if (!time.is_set)
			continue;
		time.is_set = false;
		time.refusal = "Reset relata.system_time and relata.valid_time before ALTER TABLE.";
		relata_read_context_impose(axis, &time);
	}
	RELATA_READ_AND_LEAVE(&outer, alter_table(utility));
}

/* The relata table that a rename or a move names, locked; otherwise NULL. */
static const RelataTable *
table_to_rename(const RangeVar *name)
{
	Oid relid = name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	char kind = get_rel_relkind(relid);
	const RelataTable *table;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		return NULL;
	relid = RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK,
									 RangeVarCallbackOwnsRelation, NULL);
	relata_history_refuse_ddl(relid);
	table = relata_table(relid);
	return table != NULL && OidIsValid(table->history) ? table : NULL;
}

static void
note_former_name(Oid relid, const char *schema, const char *name)
{
	if (relata_table(relid)->root == relid)
		relata_former_name_add(relata_table(relid)->history, (RelataName){0, schema, name});
}

static void
note_former_column_name(Oid history, const RenameStmt *stmt)
{
	const RelataMappedColumn *column = OidIsValid(history) ?
										   relata_column_map_find(relata_column_map_read(history),
																  stmt->newname) :
										   NULL;

	if (column != NULL)
		relata_former_name_add(history, (RelataName){column->id, NULL, stmt->subname});
}

static void
follow_schema_rename(const char *old_name, const char *new_name)
{
	Oid schema;

	CommandCounterIncrement();
	schema = get_namespace_oid(new_name, false);
	foreach_oid(relid, relata_label_relations())
	{
		if (get_rel_namespace(relid) != schema)
			continue;
		LockRelationOid(relid, ShareUpdateExclusiveLock);
		if (relata_table(relid) == NULL || get_rel_namespace(relid) != schema)
			continue;
		note_former_name(relid, old_name, get_rel_name(relid));
		relata_revision_note(relid);
		relata_event(relata_table(relid)->id, relid, "rename",
					 psprintf("from %s",
							  quote_qualified_identifier(old_name, get_rel_name(relid))));
	}
	relata_grants_follow_schema(old_name, new_name);
}

static bool
is_own_schema(const char *name)
{
	return strcmp(name, RELATA_HISTORY_SCHEMA) == 0 ||
		   relata_is_extension_schema(get_namespace_oid(name, true));
}

/* The library finds its objects by these names, and a dump has no other way to make them. */
static void
refuse_own_schema(const char *name)
{
	if (is_own_schema(name))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot rename schema \"%s\"", name),
				 errdetail("The extension relata needs it under that name.")));
}

/*
 * Run a RENAME statement.  If it renames a relata table, a column of one, or a
 * schema, update history and the labels that hold the name.  The rename of a
 * table or column is logged.
 */
void
relata_rename(RelataUtility *utility)
{
	const RenameStmt *stmt = castNode(RenameStmt, utility->plan->utilityStmt);
	bool of_column = stmt->renameType == OBJECT_COLUMN || stmt->renameType == OBJECT_ATTRIBUTE;
	const RelataTable *found = of_column || stmt->subname == NULL ?
								   table_to_rename(stmt->relation) :
								   NULL;
	RelataTable table;

	if (stmt->renameType == OBJECT_SCHEMA && stmt->subname != NULL)
		refuse_own_schema(stmt->subname);
	if (found == NULL)
	{
		relata_utility_run(utility);
		if (stmt->renameType == OBJECT_SCHEMA)
			follow_schema_rename(stmt->subname, stmt->newname);
		return;
	}
	table = *found;
	if (of_column)
	{
		refuse_own_column(&table, stmt->subname);
		prepare_new_name(&table, stmt->newname);
	}
	relata_utility_run(utility);
	CommandCounterIncrement();
	if (of_column)
	{
		relata_exclusion_follow(table.root, stmt->subname, stmt->newname);
		relata_period_follow_rename(&table, stmt->subname, stmt->newname);
		relata_history_follow_column_rename(table.root, stmt->subname, stmt->newname);
	}
	else if (table.root == table.relid)
		relata_history_follow_rename(table.relid);
	if (of_column)
		note_former_column_name(table.history, stmt);
	else
		note_former_name(table.relid, get_namespace_name(get_rel_namespace(table.relid)),
						 stmt->relation->relname);
	relata_validate_definition(table.relid);
	relata_revision_note(table.relid);
	relata_event(table.id, table.relid, "rename",
				 of_column ? psprintf("column %s to %s", quote_identifier(stmt->subname),
									  quote_identifier(stmt->newname)) :
							 psprintf("from %s", quote_identifier(stmt->relation->relname)));
}

/* Run SET SCHEMA.  If it moves a relata table, log that and note a new revision. */
void
relata_set_schema(RelataUtility *utility)
{
	const RelataTable *table =
		table_to_rename(castNode(AlterObjectSchemaStmt, utility->plan->utilityStmt)->relation);
	const char *before = table != NULL ? relata_qualified_name(table->relid) : NULL;
	Oid schema = table != NULL ? get_rel_namespace(table->relid) : InvalidOid;

	relata_utility_run(utility);
	CommandCounterIncrement();
	if (table == NULL)
		return;
	if (is_own_schema(get_namespace_name(get_rel_namespace(table->relid))))
		refuse(table, "use one of the extension's schemas for",
			   "A dump could not restore it there.");
	note_former_name(table->relid, get_namespace_name(schema), get_rel_name(table->relid));
	relata_revision_note(table->relid);
	relata_event(table->id, table->relid, "rename", psprintf("from %s", before));
}
