/*-------------------------------------------------------------------------
 * ddl.c
 *		Add and drop temporal foreign keys.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/keys.h"
#include "core/catalog/tables.h"
#include "core/common/run_as.h"
#include "core/common/sql_text.h"
#include "core/ddl/exclusion.h"
#include "feature/foreign_key/foreign_key.h"

static List *
column_names(Oid relid, ArrayType *array)
{
	Datum *names;
	int count;
	List *columns = NIL;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &names, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *name = TextDatumGetCString(names[i]);

		if (get_attnum(relid, name) <= 0 ||
			relata_column_named(relid, name) != RELATA_COLUMN_COUNT ||
			relata_period_has_column(&relata_table(relid)->period, name))
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_COLUMN),
					 errmsg("table \"%s\" has no column \"%s\" for a temporal foreign key",
							get_rel_name(relid), name),
					 errhint("Name the table's own columns, without the period.")));
		columns = lappend(columns, name);
	}
	return columns;
}

static bool
key_is_on(const RelataKey *key, List *columns)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		bool named = false;
		ListCell *cell;

		foreach(cell, columns)
			named |= strcmp(lfirst(cell), NameStr(key->columns[i])) == 0;
		if (!named)
			return false;
	}
	return key->ncolumns == list_length(columns);
}

/* The columns of the parent's first timeline key, or the given ones if they make one. */
static List *
parent_columns(Oid parent, List *given)
{
	List *columns = NIL;

	foreach_ptr(RelataKey, key, relata_table_keys(relata_table(parent)))
	{
		if (!key->timeline || key->ncolumns == 0 || (given != NIL && !key_is_on(key, given)))
			continue;
		for (int i = 0; i < key->ncolumns; i++)
			columns = lappend(columns, NameStr(key->columns[i]));
		return given != NIL ? given : columns;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_FOREIGN_KEY),
			 errmsg("referenced table \"%s\" has no timeline key on the referenced columns",
					get_rel_name(parent)),
			 errhint("Add a primary key or unique constraint on those columns and valid_from.")));
}

static Oid
exact_collation(Oid relid, const char *column)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(relid, get_attnum(relid, column), &type, &typmod, &collation);
	return OidIsValid(collation) && !get_collation_isdeterministic(collation) ? collation :
																				InvalidOid;
}

/*
 * Raise an error unless each child column and its parent column agree on which
 * strings are equal.
 */
void
relata_foreign_key_check_collations(const ForeignKey *key)
{
	ListCell *own;
	ListCell *other;

	forboth(own, key->child.columns, other, key->parent.columns)
		if (exact_collation(key->child.relid, lfirst(own)) !=
			exact_collation(key->parent.relid, lfirst(other)))
			ereport(ERROR,
					(errcode(ERRCODE_COLLATION_MISMATCH),
					 errmsg("columns \"%s\" and \"%s\" disagree on what is equal",
							(char *) lfirst(own), (char *) lfirst(other)),
					 errhint("Give both the same collation.")));
}

static void
check_columns(const ForeignKey *key)
{
	Oid parent = key->parent.relid;
	ListCell *cell;

	if (list_length(key->child.columns) != list_length(key->parent.columns))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_FOREIGN_KEY),
				 errmsg("number of referencing and referenced columns for foreign key disagree"),
				 errhint("Leave valid_from out of both lists.")));
	foreach(cell, key->parent.columns)
		if (pg_class_aclcheck(parent, GetUserId(), ACL_REFERENCES) != ACLCHECK_OK &&
			pg_attribute_aclcheck(parent, get_attnum(parent, lfirst(cell)), GetUserId(),
								  ACL_REFERENCES) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(parent));
	relata_foreign_key_check_collations(key);
}

static bool
cascades(FunctionCallInfo fcinfo, int argument)
{
	const char *action = text_to_cstring(PG_GETARG_TEXT_PP(argument));

	if (pg_strcasecmp(action, "cascade") != 0 && pg_strcasecmp(action, "no action") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unknown action \"%s\" for a temporal foreign key", action),
				 errhint("Use \"no action\" or \"cascade\".")));
	return pg_strcasecmp(action, "cascade") == 0;
}

/*
 * Create one trigger of a temporal foreign key, modelled on "like".  The caller
 * has checked privileges.  Of "like", only the name, the event, and whether it
 * is deferred and enabled count.
 */
void
relata_foreign_key_create_trigger(const ForeignKey *key, const Trigger *like)
{
	bool of_child = TRIGGER_FOR_INSERT(like->tgtype);
	const char *events = TRIGGER_FOR_DELETE(like->tgtype) ? "DELETE" : "UPDATE";
	const ForeignKeySide *side = of_child ? &key->child : &key->parent;
	StringInfo columns = makeStringInfo();
	const char *actions = psprintf(", '%s', '%s'", key->delete_cascades ? "cascade" : "no action",
								   key->update_cascades ? "cascade" : "no action");
	Oid other = of_child ? key->parent.relid : key->child.relid;
	const char *sql;
	Node *stmt;
	RelataSavedRole saved;
	ListCell *cell;

	foreach(cell, side->columns)
		appendStringInfo(columns, ", %s.%s", of_child ? "NEW" : "OLD",
						 quote_identifier(lfirst(cell)));
	sql = psprintf("CREATE CONSTRAINT TRIGGER %s AFTER %s%s ON %s FROM %s%s FOR EACH ROW WHEN "
				   "(pg_catalog.num_nulls(%s)" SQL_EQ "0)"
				   " EXECUTE FUNCTION relata.check_%s('" FOREIGN_KEY_FORMAT "', %s%s)",
				   quote_identifier(like->tgname), of_child ? "INSERT OR " : "", events,
				   relata_qualified_name(side->relid), relata_qualified_name(other),
				   like->tginitdeferred ? " INITIALLY DEFERRED" : "", columns->data + 2,
				   of_child ? "child" : "parent", quote_literal_cstr(key->name),
				   of_child ? "" : actions);
	stmt = linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT))->stmt;

	/*
	 * The server asks for TRIGGER on both tables, where REFERENCES should do.  No user's code runs
	 * here.
	 */
	saved = relata_run_as(BOOTSTRAP_SUPERUSERID, RELATA_RUN_MAINTENANCE);
	CreateTriggerFiringOn(castNode(CreateTrigStmt, stmt), sql, side->relid, other, InvalidOid,
						  InvalidOid, InvalidOid, InvalidOid, NULL, false, false, like->tgenabled);
	relata_run_as_end(saved);
	CommandCounterIncrement();
}

static void
create_trigger(const ForeignKey *key, const char *name, int16 event, bool deferred)
{
	relata_foreign_key_create_trigger(key, &(Trigger){.tgname = pstrdup(name),
													  .tgtype = event,
													  .tgenabled = TRIGGER_FIRES_ON_ORIGIN,
													  .tginitdeferred = deferred});
}

/*
 * A cascade is never deferred.  That of a row which changes partition runs in the DELETE trigger.
 */
static void
create_triggers(const ForeignKey *key, bool deferred)
{
	Oid schema = get_rel_namespace(key->parent.relid);
	bool moves_cascade = key->update_cascades &&
						 get_rel_relkind(key->parent.relid) == RELKIND_PARTITIONED_TABLE;

	create_trigger(key, key->name, TRIGGER_TYPE_INSERT, deferred);
	create_trigger(key, ChooseConstraintName(key->name, NULL, "update", schema, NIL),
				   TRIGGER_TYPE_UPDATE, deferred && !key->update_cascades);
	create_trigger(key, ChooseConstraintName(key->name, NULL, "delete", schema, NIL),
				   TRIGGER_TYPE_DELETE, deferred && !key->delete_cascades && !moves_cascade);
}

static Oid
type_of_times(Oid relid)
{
	const RelataTable *table = relata_table(relid);

	return relata_has_period(table) ? table->period.type : TIMESTAMPTZOID;
}

static void
check_periods(const ForeignKey *key)
{
	if (type_of_times(key->child.relid) != type_of_times(key->parent.relid))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("temporal foreign key cannot compare periods of different types"),
				 errdetail("Their times are of type %s and %s.",
						   format_type_be(type_of_times(key->child.relid)),
						   format_type_be(type_of_times(key->parent.relid))),
				 errhint("Give both periods the same type.")));

	/* A row that changes partition fires the triggers of a DELETE, and only its id tells. */
	if ((key->delete_cascades || key->update_cascades) &&
		relata_table(key->parent.relid)->has_companion &&
		get_rel_relkind(key->parent.relid) == RELKIND_PARTITIONED_TABLE)
		relata_require_columns(relata_table(key->parent.relid), "cascade from partitioned");
}

PG_FUNCTION_INFO_V1(relata_add_foreign_key);
/*
 * SQL function relata.add_foreign_key(): require that a parent covers the valid
 * period of each row.
 */
Datum
relata_add_foreign_key(PG_FUNCTION_ARGS)
{
	ForeignKey key = {0};

	PreventCommandIfReadOnly("relata.add_foreign_key()");
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i) && i != 3 && i != 6)
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("only parent_columns and name may be NULL")));
	key.child.relid = relata_table_required(PG_GETARG_OID(0))->relid;
	key.parent.relid = relata_table_required(PG_GETARG_OID(2))->relid;
	relata_require_stated_periods(relata_table(key.child.relid), "add a temporal foreign key to");
	relata_require_stated_periods(relata_table(key.parent.relid), "have a temporal foreign key "
																  "refer to");
	relata_require_owner(key.child.relid);
	key.child.columns = column_names(key.child.relid, PG_GETARG_ARRAYTYPE_P(1));
	key.parent.columns =
		parent_columns(key.parent.relid,
					   PG_ARGISNULL(3) ? NIL :
										 column_names(key.parent.relid, PG_GETARG_ARRAYTYPE_P(3)));
	check_columns(&key);
	key.delete_cascades = cascades(fcinfo, 4);
	key.update_cascades = cascades(fcinfo, 5);
	check_periods(&key);
	if (PG_ARGISNULL(6))
		key.name = ChooseConstraintName(get_rel_name(key.child.relid), linitial(key.child.columns),
										"fkey", get_rel_namespace(key.child.relid), NIL);
	else
		key.name = NameStr(*PG_GETARG_NAME(6));
	create_triggers(&key, PG_GETARG_BOOL(7));
	relata_exclusion_check_table(key.child.relid);
	relata_foreign_keys_validate(key.child.relid, key.name, InvalidOid);
	PG_RETURN_TEXT_P(cstring_to_text(key.name));
}

/*
 * Drop one trigger of a temporal foreign key.  Takes AccessExclusiveLock on its
 * table, which must not be in use by this session.  No privileges are checked.
 */
void
relata_foreign_key_drop_trigger(Oid relid, const Trigger *trigger)
{
	ObjectAddress address = {TriggerRelationId, trigger->tgoid, 0};
	Relation rel = table_open(relid, AccessExclusiveLock);

	CheckTableNotInUse(rel, "change a temporal foreign key of");
	table_close(rel, NoLock);
	performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Drop a key's triggers on one table.  Returns false if it has none. */
bool
relata_foreign_key_drop_side(Oid relid, bool of_child, Oid other, const char *name)
{
	bool found = false;

	foreach_ptr(const Trigger, trigger, relata_foreign_key_triggers(relid, of_child))
	{
		if (trigger->tgconstrrelid != other || strcmp(trigger->tgargs[ARGUMENT_NAME], name) != 0)
			continue;
		relata_foreign_key_drop_trigger(relid, trigger);
		found = true;
	}
	return found;
}

/* The tables whose constraint triggers are FROM this one, and those that its own are from. */
static List *
tied_tables(Oid relid)
{
	List *tied = NIL;

	foreach_catalog_tuple(scan, TriggerRelationId, InvalidOid, NULL, 0, NULL)
	{
		Form_pg_trigger trigger = scan->form;

		if (OidIsValid(trigger->tgconstrrelid) && !OidIsValid(trigger->tgparentid) &&
			(trigger->tgrelid == relid || trigger->tgconstrrelid == relid))
			tied = list_append_unique_oid(tied, trigger->tgrelid == relid ? trigger->tgconstrrelid :
																			trigger->tgrelid);
	}
	return tied;
}

PG_FUNCTION_INFO_V1(relata_drop_foreign_key);
/*
 * SQL function relata.drop_foreign_key(): drop a temporal foreign key.  Either
 * side may be all that DROP TRIGGER has left.
 */
Datum
relata_drop_foreign_key(PG_FUNCTION_ARGS)
{
	Oid child = PG_GETARG_OID(0);
	const char *name = NameStr(*PG_GETARG_NAME(1));
	bool found = false;

	PreventCommandIfReadOnly("relata.drop_foreign_key()");
	relata_require_owner(child);
	LockRelationOid(child, AccessExclusiveLock);
	foreach_oid(table, tied_tables(child))
	{
		found |= relata_foreign_key_drop_side(child, true, table, name);
		found |= relata_foreign_key_drop_side(table, false, child, name);
	}
	if (!found)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("table \"%s\" has no temporal foreign key \"%s\"", get_rel_name(child),
						name),
				 errhint("The view relata.foreign_keys lists them.")));
	PG_RETURN_VOID();
}
