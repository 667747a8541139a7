/*-------------------------------------------------------------------------
 * history_relation.c
 *		Create a table's history relation, and keep its shape in step.
 *
 * History has the table's columns, by name, and its owner.  It has none of its
 * constraints, defaults or grants, and domains are reduced to their base types,
 * since old values need not pass today's checks.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/scan.h"
#include "core/catalog/excluded.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/common/owner_sql.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/indexes.h"
#include "core/ddl/last_definition.h"
#include "core/ddl/last_grants.h"
#include "core/ddl/dry_run.h"
#include "core/segment/relation.h"
#include "core/table/column_map.h"
#include "core/table/load.h"
#include "core/value/text_settings.h"

static char *
choose_name(Oid relid)
{
	return ChooseRelationName(get_rel_name(relid), NULL, "history",
							  relata_extension()->history_schema, false);
}

/* A column of the table, as history has it. */
static FormData_pg_attribute
stored_form(const FormData_pg_attribute *attr)
{
	FormData_pg_attribute stored;

	memcpy(&stored, attr, ATTRIBUTE_FIXED_PART_SIZE);
	stored.atttypid = getBaseTypeAndTypmod(attr->atttypid, &stored.atttypmod);
	return stored;
}

/* Make a column of the table one of a new descriptor, as history would store it. */
void
relata_history_describe_column(TupleDesc desc, AttrNumber attnum,
							   const FormData_pg_attribute *column)
{
	FormData_pg_attribute attr = stored_form(column);

	TupleDescInitEntry(desc, attnum, NameStr(attr.attname), attr.atttypid, attr.atttypmod,
					   attr.attndims);
	TupleDescInitEntryCollation(desc, attnum, attr.attcollation);
	TupleDescAttr(desc, attnum - 1)->attstorage = attr.attstorage;
	TupleDescAttr(desc, attnum - 1)->attcompression = attr.attcompression;
}

static TupleDesc
history_descriptor(TupleDesc live)
{
	TupleDesc desc;
	AttrNumber count = 1;

	for (int i = 0; i < live->natts; i++)
		count += !TupleDescAttr(live, i)->attisdropped;
	desc = CreateTemplateTupleDesc(count);
	count = 0;
	for (int i = 0; i < live->natts; i++)
		if (!TupleDescAttr(live, i)->attisdropped)
			relata_history_describe_column(desc, ++count, TupleDescAttr(live, i));
	TupleDescInitEntry(desc, ++count, RELATA_WAS_LIVE_NAME, BOOLOID, -1, 0);
	return desc;
}

/*
 * Create a table's history relation, with no indexes yet, and link the two by
 * their labels.  The table is locked exclusively, and its label has its id.
 * The owner needs no privilege on the history schema.
 */
void
relata_history_create(Oid relid, bool has_companion)
{
	Relation rel = table_open(relid, NoLock);
	const char *name = choose_name(relid);
	Oid history;

	history =
		heap_create_with_catalog(name, relata_extension()->history_schema,
								 rel->rd_rel->reltablespace, InvalidOid, InvalidOid, InvalidOid,
								 rel->rd_rel->relowner, relata_extension()->history_am,
								 history_descriptor(relata_version_descriptor(rel, has_companion)),
								 NIL, RELKIND_RELATION, RELPERSISTENCE_PERMANENT, false, false,
								 ONCOMMIT_NOOP, (Datum) 0, false, false, true, InvalidOid, NULL);
	table_close(rel, NoLock);
	CommandCounterIncrement();
	NewRelationCreateToastTable(history, (Datum) 0);
	relata_label_set_text(RelationRelationId, history, "id",
						  relata_label_value(relid, "id"));
	relata_label_set_text(RelationRelationId, relid, "history", name);
}

static char *
type_clause(const FormData_pg_attribute *attr)
{
	char *type = format_type_extended(attr->atttypid, attr->atttypmod,
									  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
	ObjectAddress collation = {CollationRelationId, attr->attcollation, 0};

	return OidIsValid(attr->attcollation) ?
			   psprintf("%s COLLATE %s", type, getObjectIdentity(&collation, false)) :
			   type;
}

/* Add one of the table's new columns to history ahead of the rest, with nothing in it. */
void
relata_history_add_column(Oid history, const FormData_pg_attribute *attr)
{
	FormData_pg_attribute stored = stored_form(attr);

	relata_owner_ddl(history, "ALTER TABLE %s ADD %s %s", relata_qualified_name(history),
					 quote_identifier(NameStr(stored.attname)), type_clause(&stored));
}

/*
 * Copy every version in a history relation's heap, and let a function change each on the way.
 * It gets a virtual slot, which is stored before the next call.  Segments are left as they are.
 */
void
relata_history_rewrite(Oid history, void (*change)(TupleTableSlot *slot, void *argument),
					   void *argument)
{
	RelataRewrite rewrite = {history, change, argument};

	/* This changes nothing, but has each version copied. */
	RELATA_WITH(relata_rewriting, &rewrite,
				relata_owner_ddl(history,
								 "ALTER TABLE %1$s ALTER %2$s TYPE boolean USING %2$s IS TRUE",
								 relata_qualified_name(history), RELATA_WAS_LIVE_NAME));
}

/*
 * Append the ALTER TABLE subcommands that make the columns of history, or of a companion, match
 * those of "live".  Returns true if values that differed may now be equal, under a
 * nondeterministic collation.
 */
bool
relata_history_list_changes(StringInfo changes, TupleDesc live, TupleDesc history)
{
	bool coarser = false;

	for (int i = 0; i < live->natts; i++)
	{
		FormData_pg_attribute wanted;
		const FormData_pg_attribute *actual;
		const char *name;
		AttrNumber attnum;

		if (TupleDescAttr(live, i)->attisdropped)
			continue;
		wanted = stored_form(TupleDescAttr(live, i));
		name = quote_identifier(NameStr(wanted.attname));
		attnum = strcmp(name, RELATA_WAS_LIVE_NAME) != 0 ?
					 relata_column_in(history, NameStr(wanted.attname)) :
					 InvalidAttrNumber;
		actual = attnum != InvalidAttrNumber ? TupleDescAttr(history, attnum - 1) : NULL;
		if (actual == NULL)
			appendStringInfo(changes, ", ADD %s %s", name, type_clause(&wanted));
		else if (actual->atttypid != wanted.atttypid || actual->atttypmod != wanted.atttypmod ||
				 actual->attcollation != wanted.attcollation)
			appendStringInfo(changes, ", ALTER %s TYPE %s", name, type_clause(&wanted));
		if (actual != NULL && actual->attstorage == TYPSTORAGE_PLAIN &&
			wanted.attstorage != TYPSTORAGE_PLAIN && actual->attlen == -1)
			appendStringInfo(changes, ", ALTER %s SET STORAGE EXTENDED", name);
		coarser |= actual != NULL && actual->attcollation != wanted.attcollation &&
				   OidIsValid(wanted.attcollation) &&
				   !get_collation_isdeterministic(wanted.attcollation);
	}
	return coarser;
}

/*
 * Bring history's columns, owner and row security in line with its table, and
 * update the column map.  Called after ALTER TABLE, once the columns that the
 * table lost have been hidden.  Row security is copied so that history's
 * statistics are hidden just as the table's are.
 */
void
relata_history_follow(Oid relid)
{
	Oid history_id = relata_table(relid)->history;
	Relation live = table_open(relid, NoLock);
	Relation history = table_open(history_id, AccessShareLock);
	StringInfo changes = makeStringInfo();
	Oid owner = live->rd_rel->relowner;
	bool new_owner = history->rd_rel->relowner != owner;
	bool coarser = relata_history_list_changes(changes, RelationGetDescr(live),
											   RelationGetDescr(history));

	if (history->rd_rel->relrowsecurity != live->rd_rel->relrowsecurity)
		appendStringInfo(changes, ", %s ROW LEVEL SECURITY",
						 live->rd_rel->relrowsecurity ? "ENABLE" : "DISABLE");
	table_close(history, NoLock);
	table_close(live, NoLock);
	if (new_owner)
	{
		/* As part of the table, for which the privileges have been checked. */
		ATExecChangeOwner(history_id, owner, true, AccessExclusiveLock);
		CommandCounterIncrement();
		relata_segments_follow(history_id);
	}

	/* That a key never had two versions at once must be proved again. */
	if (coarser)
		relata_indexes_drop_history(history_id);
	if (changes->len > 0)
		relata_owner_ddl(history_id, "ALTER TABLE %s %s", relata_qualified_name(history_id),
						 changes->data + 1);
	relata_column_map_follow(relid);
	relata_companion_follow_owner(relid);
}

/* Rename a column in a table's history and column map, after the table's own was renamed. */
void
relata_history_follow_column_rename(Oid relid, const char *old_name, const char *new_name)
{
	Oid history = relata_table(relid)->history;
	List *map = relata_column_map_read(history);

	relata_owner_ddl(history, "ALTER TABLE %s RENAME %s TO %s", relata_qualified_name(history),
					 quote_identifier(old_name), quote_identifier(new_name));
	relata_column_map_find(map, old_name)->name = new_name;
	relata_column_map_write(history, map);
	relata_companion_follow_column_rename(relid, old_name, new_name);
}

/* Rename a table's history, segments and companion to match its new name. */
void
relata_history_follow_rename(Oid relid)
{
	Oid history = relata_table(relid)->history;
	const char *name = choose_name(relid);

	RenameRelationInternal(history, name, true, false);
	relata_label_set_text(RelationRelationId, relid, "history", name);
	relata_segments_follow(history);
	relata_companion_follow_rename(relid);
}

/*
 * Convert the columns of user-defined types to text, and remove
 * user-defined collations, so that those can still be dropped.  "only_hidden"
 * limits this to the columns that the table no longer has.  "stored" is the history or its
 * table's companion, which this locks exclusively, and may rewrite.
 */
static void
let_go_of_types(Oid stored, Oid history, bool only_hidden)
{
	Relation rel = table_open(stored, AccessExclusiveLock);
	StringInfo changes = makeStringInfo();
	int level;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		const char *name = quote_identifier(NameStr(attr->attname));

		if (attr->attisdropped ||
			(only_hidden && relata_column_slot(NIL, NameStr(attr->attname)) == 0))
			continue;
		if (attr->atttypid >= FirstUnpinnedObjectId &&
			OidIsValid(relata_extension_relid("object_names")))
			appendStringInfo(changes,
							 ", ALTER %1$s TYPE text USING "
							 "relata_internal.sealed_text(%1$s, %2$u, %3$s, %4$s, _relata)",
							 name, history, quote_literal_cstr(NameStr(attr->attname)),
							 relata_column_name(history, RELATA_SYSTEM_FROM));
		else if (attr->atttypid >= FirstUnpinnedObjectId)
			appendStringInfo(changes,
							 ", ALTER %1$s TYPE text USING CASE WHEN num_nulls(%1$s) = 0 THEN "
							 "format('%%s', %1$s) END",
							 name);
		else if (attr->attcollation >= FirstUnpinnedObjectId)
			appendStringInfo(changes, ", ALTER %s TYPE %s", name,
							 format_type_with_typemod(attr->atttypid, attr->atttypmod));
	}
	table_close(rel, NoLock);
	if (changes->len == 0 || relata_dry_run_spares_rows())
		return;
	level = relata_text_settings_pin();
	relata_owner_ddl(stored, "ALTER TABLE %s %s", relata_qualified_name(stored), changes->data + 1);
	AtEOXact_GUC(true, level);
}

/* Let the types and collations of the columns that a table no longer has be dropped too. */
void
relata_history_let_go_of_dropped_types(const RelataTable *table)
{
	if (table->has_companion)
		let_go_of_types(table->companion, table->history, true);
	let_go_of_types(table->history, table->history, true);
}

/*
 * Separate a table from its history, which must by now hold the live rows too.
 * Returns the history's qualified name, or NULL if it had no version and so has
 * been dropped.  The caller has locked the table exclusively.
 */
const char *
relata_history_retire(Oid relid)
{
	Oid history = relata_table(relid)->history;
	ObjectAddress address = {RelationRelationId, history, 0};
	Relation rel = table_open(history, AccessExclusiveLock);
	bool empty = relata_history_is_empty(rel);

	table_close(rel, NoLock);

	if (!empty)
		relata_definition_bequeath(relid, history);
	relata_label_set_text(RelationRelationId, history, "retired", relata_qualified_name(relid));
	if (relata_table(relid)->has_excluded)
		relata_excluded_names_set(history, relata_excluded_names(relid));
	relata_label_remove(RelationRelationId, relid);

	/* pg_restore --clean goes on to drop history by name. */
	if (empty && !(superuser() && relata_script_has_dismantled(history)))
	{
		performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		return NULL;
	}
	relata_indexes_retire(history);
	let_go_of_types(history, history, false);
	relata_grants_bequeath(relid, history);
	return relata_qualified_name(history);
}

/*
 * Make a retired history that of a new table, which has its id and its columns.  The caller has
 * locked both exclusively.
 */
void
relata_history_reinstate(Oid relid, Oid history)
{
	static const char *const of_retired[] = {"retired", "schema", "released", "released_dropped",
											 "handed_over", RELATA_EXCLUDED_KEY,
											 RELATA_LAST_DEFINITION};
	bool is_renamed = strcmp(relata_label_value(history, "retired"),
							 relata_qualified_name(relid)) != 0;

	for (size_t i = 0; i < lengthof(of_retired); i++)
		relata_label_unset(RelationRelationId, history, of_retired[i]);
	relata_label_set_text(RelationRelationId, relid, "history", get_rel_name(history));
	if (!is_renamed)
		return;
	RenameRelationInternal(history, choose_name(relid), true, false);
	CommandCounterIncrement();
	relata_label_set_text(RelationRelationId, relid, "history", get_rel_name(history));
	relata_segments_follow(history);
}

/* Can this kind of object run code in the name of whoever owns the relation that it is on? */
static bool
may_run_code(const ObjectAddress *object)
{
	Relation index;
	bool has_code;

	if (object->classId != RelationRelationId)
		return object->classId == PolicyRelationId || object->classId == RewriteRelationId ||
			   object->classId == StatisticExtRelationId || object->classId == TriggerRelationId;
	if (get_rel_relkind(object->objectId) != RELKIND_INDEX)
		return false;
	index = index_open(object->objectId, AccessShareLock);
	has_code = !heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
			   !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
	index_close(index, AccessShareLock);
	return has_code;
}

/*
 * Give a history relation whose table is gone, or its segments, to a role that has not asked for
 * it.  So whatever code the old owner has attached is dropped, and relata.undrop() will use none.
 * The caller holds AccessExclusiveLock.
 */
void
relata_history_hand_over(Oid relid, Oid heir)
{
	ObjectAddresses *attached = new_object_addresses();

	Assert(CheckRelationOidLockedByMe(relid, AccessExclusiveLock, true));
	foreach_ptr(FormData_pg_depend, dependency, relata_scan_dependents(RelationRelationId, relid))
	{
		ObjectAddress object = {dependency->classid, dependency->objid, 0};

		if (dependency->deptype == DEPENDENCY_AUTO && may_run_code(&object))
			add_exact_object_address(&object, attached);
	}
	performMultipleDeletions(attached, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
	ATExecChangeOwner(relid, heir, true, AccessExclusiveLock);
	CommandCounterIncrement();
	if (relata_relation(relid)->retired)
		relata_label_set_flag(RelationRelationId, relid, "handed_over", true);
}

/*
 * Refuse a user's DDL on a history relation.  A superuser's is allowed, as a
 * restore needs it.
 */
void
relata_history_refuse_ddl(Oid relid)
{
	const RelataTable *history = relata_relation(relid);

	if (history != NULL && history->is_history && !superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot change history relation \"%s\"", get_rel_name(relid)),
				 errhint("Change its table, and history will follow.")));
}
