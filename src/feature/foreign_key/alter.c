/*-------------------------------------------------------------------------
 * alter.c
 *		Carry temporal foreign keys through changes to their columns.
 *
 * The server sees three unrelated triggers.  It will not retype a column that one of
 * them names, so those are taken down for the statement and made again.  And when it
 * drops a column with CASCADE it takes only that table's, so we drop the others.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "feature/foreign_key/foreign_key.h"

/* A trigger that is down while its column is retyped or gets a new expression. */
typedef struct Lifted
{
	const Trigger *trigger;
	const ForeignKey *key;
} Lifted;

static bool
rewrites_column(const AlterTableCmd *command)
{
	return command->subtype == AT_AlterColumnType || compat_is_set_expression(command->subtype);
}

static bool
rewrites_any_column(const AlterTableStmt *stmt)
{
	foreach_ptr(const AlterTableCmd, command, stmt->cmds)
		if (rewrites_column(command))
			return true;
	return false;
}

static bool
retypes(const AlterTableStmt *stmt, List *columns)
{
	ListCell *column;

	foreach_ptr(const AlterTableCmd, command, stmt->cmds)
	{
		if (rewrites_column(command))
		{
			foreach(column, columns)
				if (strcmp(command->name, lfirst(column)) == 0)
					return true;
		}
	}
	return false;
}

static bool
has_subcommand(const AlterTableStmt *stmt, AlterTableType type)
{
	foreach_node(AlterTableCmd, command, stmt->cmds)
		if (command->subtype == type)
			return true;
	return false;
}

/*
 * The triggers of both sides on a table that the user may alter, which this locks as ALTER would.
 */
static List *
triggers_of(Oid relid)
{
	if (relata_table(relid) == NULL || relata_table(relid)->root != relid ||
		!object_ownercheck(RelationRelationId, relid, GetUserId()))
		return NIL;
	LockRelationOid(relid, AccessExclusiveLock);
	if (relata_table(relid) == NULL)
		return NIL;
	return list_concat(relata_foreign_key_triggers(relid, true),
					   relata_foreign_key_triggers(relid, false));
}

/*
 * Drop the triggers of the keys whose columns an ALTER retypes, and list them.
 * A key can be read only while it is whole, so all are read before any trigger
 * goes.
 */
static List *
lift_triggers(const AlterTableStmt *stmt, Oid relid, List *triggers)
{
	List *all = NIL;

	foreach_ptr(const Trigger, trigger, triggers)
	{
		Lifted *lifted = palloc_object(Lifted);

		*lifted = (Lifted){trigger, relata_foreign_key(relid, trigger)};
		if (retypes(stmt, relata_is_foreign_key_trigger(lifted->trigger, true) ?
							  lifted->key->child.columns :
							  lifted->key->parent.columns))
			all = lappend(all, lifted);
	}
	foreach_ptr(Lifted, one, all)
		relata_foreign_key_drop_trigger(relid, one->trigger);
	return all;
}

/*
 * Create the dropped triggers again.  USING may have changed the values, so the
 * rows are checked again.
 */
static void
restore_triggers(List *all)
{
	const ForeignKey *checked = NULL;

	CommandCounterIncrement();
	foreach_ptr(Lifted, lifted, all)
		relata_foreign_key_create_trigger(lifted->key,
										  lifted->trigger);
	foreach_ptr(Lifted, lifted, all)
	{
		const ForeignKey *key = lifted->key;

		if (checked != NULL && checked->child.relid == key->child.relid &&
			strcmp(checked->name, key->name) == 0)
			continue;
		checked = key;
		relata_foreign_key_check_collations(key);
		relata_foreign_keys_validate(key->child.relid, key->name, InvalidOid);
	}
}

static void
drop_other_sides(Oid relid, List *before)
{
	CommandCounterIncrement();
	foreach_ptr(const Trigger, trigger, before)
	{
		bool of_child = relata_is_foreign_key_trigger(trigger, true);
		bool remains = false;

		foreach_ptr(Trigger, present, relata_foreign_key_triggers(relid, of_child))
			remains |= strcmp(present->tgname, trigger->tgname) == 0;
		if (!remains)
			relata_foreign_key_drop_side(trigger->tgconstrrelid, !of_child, relid,
										 trigger->tgargs[ARGUMENT_NAME]);
	}
}

/* Take down the triggers that are in the way of an ALTER TABLE, and put them back after it. */
void
relata_foreign_key_alter(RelataUtility *utility)
{
	const Node *node = utility->plan->utilityStmt;
	const AlterTableStmt *stmt = IsA(node, AlterTableStmt) ? (const AlterTableStmt *) node : NULL;
	bool retyping = stmt != NULL && rewrites_any_column(stmt);
	Oid relid = InvalidOid;
	List *triggers = NIL;
	List *lifted = NIL;

	if (stmt != NULL && (retyping || has_subcommand(stmt, AT_DropColumn)) &&
		relata_extension() != NULL && !XactReadOnly && !IsInParallelMode())
	{
		relid = RangeVarGetRelid(stmt->relation, NoLock, true);

		/* A partition can have an expression of its own. */
		if (relata_table(relid) != NULL)
			relid = relata_table(relid)->root;
		triggers = triggers_of(relid);
		lifted = retyping ? lift_triggers(stmt, relid, triggers) : NIL;
	}
	relata_utility_run(utility);
	if (triggers == NIL)
		return;
	restore_triggers(lifted);
	drop_other_sides(relid, triggers);
}
