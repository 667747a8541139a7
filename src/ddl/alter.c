/*-------------------------------------------------------------------------
 * alter.c
 *		ALTER TABLE: refuse what would lose old values, and have history follow the rest.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/extension.h"
#include "catalog/loading.h"
#include "catalog/owner_sql.h"
#include "catalog/viewpoint.h"
#include "clock/event_log.h"
#include "compat.h"
#include "ddl/adopt.h"
#include "ddl/enroll.h"
#include "ddl/guard.h"
#include "ddl/history_relation.h"
#include "ddl/indexes.h"
#include "ddl/partition.h"
#include "ddl/utility.h"
#include "ddl/validate.h"
#include "table/load.h"

/* What the subcommands of one statement come to. */
typedef struct Alteration
{
	RelataTable table;
	List *dropped_columns;
	bool retypes;
	bool drops_constraint;
} Alteration;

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
	if (relata_column_by_name(name) != RELATA_COLUMN_COUNT)
		refuse(table, psprintf("drop, rename or retype column \"%s\" of", name), "Use relata.release() to make the table a plain one.");
}

/* A column with no value in any version loses nothing by going. */
static void
check_drop_column(Alteration *alteration, char *name)
{
	const RelataTable *table = &alteration->table;

	refuse_own_column(table, name);
	if (get_attnum(table->relid, name) > 0 &&
		relata_owner_query(table->root,
						   "SELECT 1 FROM %2$s WHERE num_nulls(%1$s) = 0 UNION ALL SELECT 1 FROM %3$s WHERE num_nulls(%1$s) = 0 LIMIT 1",
						   quote_identifier(name), relata_qualified_name(table->root), relata_qualified_name(table->history)) != NULL)
		relata_refuse_column_loss(table->relid, name);
	alteration->dropped_columns = lappend(alteration->dropped_columns, name);
}

static void
check_subcommand(Alteration *alteration, const AlterTableCmd *command)
{
	const RelataTable *table = &alteration->table;

	switch (command->subtype)
	{
		case AT_DropColumn:
			check_drop_column(alteration, command->name);
			break;
		case AT_AlterColumnType:
			refuse_own_column(table, command->name);
			alteration->retypes = true;
			break;
		case AT_DropConstraint:
			alteration->drops_constraint = true;
			break;
		case AT_SetUnLogged:
			refuse(table, "turn off WAL for", "An unlogged table would lose its history in a crash.");
			break;
		case AT_AddOf:
			refuse(table, "give a type to", "Use relata.release() to make the table a plain one.");
			break;
		default:
			alteration->retypes |= compat_is_set_expression(command->subtype);
	}
}

/* A change of type is let through as long as no stored value has to change. */
static void
run_and_follow(RelataUtility *utility, const Alteration *alteration)
{
	const RelataTable *table = &alteration->table;

	relata_guard_allow_columns(table->root, alteration->dropped_columns);
	relata_keeping_values = alteration->retypes ? table->root : InvalidOid;
	PG_TRY();
	{
		relata_utility_run(utility);
		CommandCounterIncrement();
		relata_history_follow(table->root);
	}
	PG_FINALLY();
	{
		relata_guard_allow_columns(InvalidOid, NIL);
		relata_keeping_values = InvalidOid;
	}
	PG_END_TRY();
}

static void
alter_relata_table(RelataUtility *utility, const AlterTableStmt *stmt, Oid relid)
{
	Alteration alteration = {.table = *relata_table(relid)};
	const RelataTable *table = &alteration.table;
	List *keys = relata_table_keys(relata_table(relid));
	ListCell *cell;

	foreach(cell, stmt->cmds)
		check_subcommand(&alteration, lfirst(cell));
	LockRelationOid(table->root, AccessShareLock);
	run_and_follow(utility, &alteration);
	if (table->loading && relata_session_is_restore())
		return;
	relata_validate_definition(relid);
	relata_validate_timeline_keys(table->root, keys);
	relata_indexes_follow_ddl(table->root, alteration.drops_constraint, false);
	relata_event(table->id, relid, "alter", NULL);
}

/* SET ACCESS METHOD is adoption or release.  Returns true if it was one of those. */
static bool
set_access_method(const AlterTableStmt *stmt, const AlterTableCmd *command, Oid relid)
{
	const char *method = command->name != NULL ? command->name : default_table_access_method;
	bool to_relata = strcmp(method, RELATA_TABLE_AM) == 0;

	if (strcmp(method, RELATA_HISTORY_AM) == 0)
		relata_refuse_table(get_rel_name(relid), "Only relata creates history relations.");
	if (to_relata == (relata_table(relid) != NULL))
		return false;
	if (list_length(stmt->cmds) > 1 || (!to_relata && strcmp(method, "heap") != 0))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change the access method of \"%s\" in this statement", get_rel_name(relid)),
				 errhint("Use relata.adopt() or relata.release() first.")));
	if (to_relata)
		relata_adopt_table(relid, false, GetCurrentStatementStartTimestamp(), true);
	else
		relata_release_table(relid);
	return true;
}

/* Returns true if the subcommand was the whole statement, and has been run. */
static bool
handle_specially(RelataUtility *utility, const AlterTableStmt *stmt, const AlterTableCmd *command, Oid relid)
{
	switch (command->subtype)
	{
		case AT_SetAccessMethod:
			return set_access_method(stmt, command, relid);
		case AT_AttachPartition:
			return stmt->objtype != OBJECT_INDEX && relata_attach_partition(utility, relid, castNode(PartitionCmd, command->def));
		case AT_DetachPartition:
			return relata_detach_partition(utility, relid, castNode(PartitionCmd, command->def));
		case AT_AddInherit:
			relata_refuse_inheritance(relid);
			relata_refuse_inheritance(RangeVarGetRelid(castNode(RangeVar, command->def), NoLock, true));
			return false;
		default:
			return false;
	}
}

static void
alter_table(RelataUtility *utility)
{
	AlterTableStmt *stmt = castNode(AlterTableStmt, utility->plan->utilityStmt);
	Oid relid = AlterTableLookupRelation(stmt, AlterTableGetLockLevel(stmt->cmds));
	ListCell *cell;

	relata_history_refuse_ddl(relid);
	foreach(cell, OidIsValid(relid) ? stmt->cmds : NIL)
		if (handle_specially(utility, stmt, lfirst(cell), relid))
			return;
	if (relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history))
		alter_relata_table(utility, stmt, relid);
	else
		relata_utility_run(utility);
}

/* A new foreign key is checked by a query, which must see just the live rows. */
void
relata_alter_table(RelataUtility *utility)
{
	relata_present_only++;
	PG_TRY();
	{
		alter_table(utility);
	}
	PG_FINALLY();
	{
		relata_present_only--;
	}
	PG_END_TRY();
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
	relid = RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK, RangeVarCallbackOwnsRelation, NULL);
	relata_history_refuse_ddl(relid);
	table = relata_table(relid);
	return table != NULL && OidIsValid(table->history) ? table : NULL;
}

void
relata_rename(RelataUtility *utility)
{
	const RenameStmt *stmt = castNode(RenameStmt, utility->plan->utilityStmt);
	bool of_column = stmt->renameType == OBJECT_COLUMN || stmt->renameType == OBJECT_ATTRIBUTE;
	const RelataTable *found = of_column || stmt->subname == NULL ? table_to_rename(stmt->relation) : NULL;
	RelataTable table;

	if (found == NULL)
	{
		relata_utility_run(utility);
		return;
	}
	table = *found;
	if (of_column)
		refuse_own_column(&table, stmt->subname);
	relata_utility_run(utility);
	CommandCounterIncrement();
	if (of_column)
		relata_owner_ddl(table.history, "ALTER TABLE %s RENAME %s TO %s", relata_qualified_name(table.history),
						 quote_identifier(stmt->subname), quote_identifier(stmt->newname));
	else if (table.root == table.relid)
		relata_history_follow_rename(table.relid);
	relata_event(table.id, table.relid, "rename",
				 of_column ? psprintf("column %s to %s", quote_identifier(stmt->subname), quote_identifier(stmt->newname)) : psprintf("from %s", quote_identifier(stmt->relation->relname)));
}

void
relata_set_schema(RelataUtility *utility)
{
	const RelataTable *table = table_to_rename(castNode(AlterObjectSchemaStmt, utility->plan->utilityStmt)->relation);
	const char *before = table != NULL ? relata_qualified_name(table->relid) : NULL;

	relata_utility_run(utility);
	CommandCounterIncrement();
	if (table != NULL)
		relata_event(table->id, table->relid, "rename", psprintf("from %s", before));
}
