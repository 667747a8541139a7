/*-------------------------------------------------------------------------
 * foreign_key.c
 *		Read a temporal foreign key's definition, and cache it.
 *
 * The definition is a constraint trigger on the child and two on the parent, each FROM
 * the other table, with the key's name as an argument and its columns, in order, in the
 * WHEN clause.  So the server follows renames, guards the columns, gives new partitions
 * the triggers, and dumps and restores them.  We store nothing.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/tables.h"
#include "feature/foreign_key/foreign_key.h"

/* A trigger, and the root of the table that it is on. */
typedef struct Source
{
	Oid root;
	const Trigger *trigger;
} Source;

/*
 * Is this a well-formed trigger of a temporal foreign key, on the child's side
 * if "of_child" and otherwise on the parent's?
 */
bool
relata_is_foreign_key_trigger(const Trigger *trigger, bool of_child)
{
	return relata_function_is(trigger->tgfoid, of_child ? "check_child" : "check_parent") &&
		   trigger->tgnargs > (of_child ? ARGUMENT_NAME : ARGUMENT_ON_UPDATE) &&
		   trigger->tgqual != NULL && OidIsValid(trigger->tgconstrrelid) &&
		   strcmp(trigger->tgargs[ARGUMENT_FORMAT], FOREIGN_KEY_FORMAT) == 0;
}

/* Copies of a table's triggers that are of the child's side, or of the parent's. */
List *
relata_foreign_key_triggers(Oid relid, bool of_child)
{
	Relation rel = table_open(relid, AccessShareLock);
	TriggerDesc *all = CopyTriggerDesc(rel->trigdesc);
	List *found = NIL;

	table_close(rel, NoLock);
	for (int i = 0; all != NULL && i < all->numtriggers; i++)
		if (relata_is_foreign_key_trigger(&all->triggers[i], of_child))
			found = lappend(found, &all->triggers[i]);
	return found;
}

/* The tables that refer to this one. */
List *
relata_foreign_key_children(Oid parent)
{
	List *children = NIL;

	foreach_ptr(Trigger, trigger, relata_foreign_key_triggers(parent, false))
		children = list_append_unique_oid(children, trigger->tgconstrrelid);
	return children;
}

static void
report_damage(const char *name)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			 errmsg("temporal foreign key \"%s\" is incomplete", name),
			 errdetail("It needs its triggers, as relata.add_foreign_key() made them, on two "
					   "relata tables."),
			 errhint("Drop it with relata.drop_foreign_key(), and add it again.")));
}

static void
read_columns(ForeignKeySide *side, const Trigger *trigger)
{
	foreach_ptr(const Var, var, pull_var_clause(stringToNode(trigger->tgqual), 0))
	{
		if (var->varattno <= 0 || foreach_current_index(var) == INDEX_MAX_KEYS)
			report_damage(trigger->tgargs[ARGUMENT_NAME]);
		side->types[foreach_current_index(var)] = var->vartype;
		side->columns = lappend(side->columns, get_attname(side->relid, var->varattno, false));
	}
}

/* Requiring both sides keeps anyone from probing a table with a trigger on their own. */
static void
read_side(ForeignKey *key, bool of_child)
{
	ForeignKeySide *side = of_child ? &key->child : &key->parent;

	foreach_ptr(const Trigger, trigger, relata_foreign_key_triggers(side->relid, of_child))
	{
		if (strcmp(trigger->tgargs[ARGUMENT_NAME], key->name) != 0 ||
			trigger->tgconstrrelid != (of_child ? key->parent.relid : key->child.relid))
			continue;
		if (!of_child)
		{
			key->delete_cascades = strcmp(trigger->tgargs[ARGUMENT_ON_DELETE], "cascade") == 0;
			key->update_cascades = strcmp(trigger->tgargs[ARGUMENT_ON_UPDATE], "cascade") == 0;
		}
		read_columns(side, trigger);
		break;
	}
	if (side->columns == NIL || relata_table(side->relid) == NULL)
		report_damage(key->name);
}

static void
free_plans(void *arg)
{
	for (int i = 0; i < FOREIGN_KEY_QUERY_COUNT; i++)
		if (((ForeignKey *) arg)->plans[i] != NULL)
			SPI_freeplan(((ForeignKey *) arg)->plans[i]);
}

static Datum
read_key(const void *source, MemoryContext keep)
{
	Oid root = ((const Source *) source)->root;
	const Trigger *trigger = ((const Source *) source)->trigger;
	MemoryContext caller = MemoryContextSwitchTo(keep);
	ForeignKey *key = palloc0_object(ForeignKey);
	MemoryContextCallback *cleanup = palloc_object(MemoryContextCallback);
	bool of_child = relata_is_foreign_key_trigger(trigger, true);

	if (!of_child && !relata_is_foreign_key_trigger(trigger, false))
		report_damage(trigger->tgname);
	key->name = pstrdup(trigger->tgargs[ARGUMENT_NAME]);
	key->child.relid = of_child ? root : trigger->tgconstrrelid;
	key->parent.relid = of_child ? trigger->tgconstrrelid : root;
	read_side(key, true);
	read_side(key, false);
	if (list_length(key->child.columns) != list_length(key->parent.columns))
		report_damage(key->name);
	*cleanup = (MemoryContextCallback){.func = free_plans, .arg = key};
	MemoryContextRegisterResetCallback(keep, cleanup);
	MemoryContextSwitchTo(caller);
	return PointerGetDatum(key);
}

/* The key that a trigger of a table or partition belongs to.  It lasts for the transaction. */
ForeignKey *
relata_foreign_key(Oid relid, const Trigger *trigger)
{
	static RelataCache cache = {.name = "relata foreign keys", .read = read_key};
	const RelataTable *table = relata_table(relid);
	Source source = {table != NULL ? table->root : relid, trigger};

	/* A change to the other table that commits later must wait for us. */
	if (OidIsValid(trigger->tgconstrrelid))
		LockRelationOid(trigger->tgconstrrelid, AccessShareLock);
	return (ForeignKey *) DatumGetPointer(
		relata_cache_lookup(&cache, trigger->tgoid, source.root, trigger->tgconstrrelid, &source));
}

/* The name of a key that refers from this column of a table or partition, or NULL. */
const char *
relata_foreign_key_using(Oid relid, const char *column)
{
	foreach_ptr(const Trigger, trigger, relata_foreign_key_triggers(relid, true))
	{
		const ForeignKey *key = relata_foreign_key(relid, trigger);

		foreach_ptr(const char, name, key->child.columns)
			if (strcmp(name, column) == 0)
				return key->name;
	}
	return NULL;
}
