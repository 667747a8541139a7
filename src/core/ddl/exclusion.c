/*-------------------------------------------------------------------------
 * exclusion.c
 *		The option exclude_columns: set it, and keep it true through DDL.
 *
 * A live version was sealed with the columns of its revision.  So it is closed before a column's
 * values can change under it, and before a column comes back whose values it did not have.
 *
 * Nothing that needs a column's past may use an excluded one, whichever of the two comes first.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "commands/policy.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/excluded.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/reshape.h"
#include "core/provenance/object_names.h"
#include "core/store/old_snapshot.h"
#include "core/table/column_use.h"
#include "core/table/published.h"
#include "core/table/revision.h"

static void
refuse(Oid relid, const char *column, const char *use)
{
	ereport(ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("column \"%s\" of table \"%s\" cannot be excluded from history", column,
					get_rel_name(relid)),
			 errdetail("%s uses it, and an excluded value reads as NULL in the past.", use),
			 errhint("Leave the column out of exclude_columns, or do not use it in this way.")));
}

/* A generated column that history keeps, and that would give this one away; or NULL. */
static const char *
generated_use(Relation rel, const char *name, List *excluded)
{
	TupleDesc desc = RelationGetDescr(rel);
	int member = relata_column_in(desc, name) - FirstLowInvalidHeapAttributeNumber;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		Bitmapset *sources = NULL;

		if (attr->attgenerated && !attr->attisdropped &&
			!list_member(excluded, makeString(NameStr(attr->attname))))
			pull_varattnos(build_column_default(rel, i + 1), 1, &sources);
		if (bms_is_member(member, sources))
			return psprintf("Generated column \"%s\"", NameStr(attr->attname));
	}
	return NULL;
}

static void
require_unused(Relation rel, List *excluded)
{
	Oid relid = RelationGetRelid(rel);

	foreach_node(String, name, excluded)
	{
		RelataPeriod period = relata_period_of_label(relid, relata_label_of(relid));
		const char *use = relata_period_has_column(&period, name->sval) ?
							  "The valid period" :
							  relata_column_use(rel, name->sval);

		if (use != NULL || (use = generated_use(rel, name->sval, excluded)) != NULL)
			refuse(relid, name->sval, use);
	}
}

/* Refuse a table or partition in which something needs the past of an excluded column. */
void
relata_exclusion_validate(Relation rel)
{
	require_unused(rel, relata_excluded_names(RelationGetRelid(rel)));
}

/* The same after a command has added something to a relation of any kind, which it has locked. */
void
relata_exclusion_check_table(Oid relid)
{
	Relation rel;

	if (relata_table(relid) == NULL || !relata_table(relid)->has_excluded)
		return;
	CommandCounterIncrement();
	rel = table_open(relid, AccessShareLock);
	relata_exclusion_validate(rel);
	table_close(rel, NoLock);
}

/* The same after a policy was created or altered, for each table that it reads. */
void
relata_exclusion_check_policy(const RangeVar *table, const char *name)
{
	List *relids = NIL;
	Oid policy;

	CommandCounterIncrement();
	policy = get_relation_policy_oid(RangeVarGetRelid(table, NoLock, false), name, true);
	foreach_catalog_tuple(scan, DependRelationId, DependDependerIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_depend_classid, PolicyRelationId),
							   KEY_OID(Anum_pg_depend_objid, policy)))
		if (((Form_pg_depend) scan->form)->refclassid == RelationRelationId)
			relids = list_append_unique_oid(relids, ((Form_pg_depend) scan->form)->refobjid);
	foreach_oid(relid, relids)
		relata_exclusion_check_table(relid);
}

static void
refuse_in_key(Oid relid, const char *name)
{
	const char *first = strVal(linitial(relata_excluded_names(relid)));

	if (relata_column_is_excluded(relid, name))
		refuse(relid, name, "The new key");
	if (get_attnum(relid, name) == InvalidAttrNumber && strcmp(name, get_rel_name(relid)) == 0)
		refuse(relid, first, "The new key");
}

static bool
check_key_expression(Node *node, Oid *relid)
{
	if (node != NULL && IsA(node, ColumnRef))
	{
		Node *last = llast(castNode(ColumnRef, node)->fields);

		refuse_in_key(*relid, IsA(last, String) ? strVal(last) : get_rel_name(*relid));
	}
	return raw_expression_tree_walker(node, check_key_expression, relid);
}

/*
 * Refuse a unique index on an excluded column before it is built.  A concurrent build commits as it
 * goes, so afterwards would be too late.  Those who do not own the table are left to the server.
 */
void
relata_exclusion_check_index(Oid relid, const IndexStmt *stmt)
{
	if (!stmt->unique || !stmt->concurrent || relata_table(relid) == NULL ||
		!object_ownercheck(RelationRelationId, relid, GetUserId()))
		return;
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	if (relata_excluded_columns(relid) == NULL)
		return;
	foreach_node(IndexElem, column, stmt->indexParams)
	{
		if (column->name != NULL)
			refuse_in_key(relid, column->name);
		check_key_expression(column->expr, &relid);
	}
	check_key_expression(stmt->whereClause, &relid);
}

/*
 * The option as it is stored, for the columns that some C strings name: String nodes, in the
 * table's order.  Raises an error unless each is a column of the user's.
 */
List *
relata_exclusion_of(Oid relid, const List *names)
{
	Bitmapset *attnums = NULL;
	List *excluded = NIL;

	foreach_ptr(const char, name, names)
	{
		AttrNumber attnum = strlen(name) < NAMEDATALEN ? get_attnum(relid, name) : 0;

		if (attnum <= 0)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
							errmsg("column \"%s\" of table \"%s\" does not exist", name,
								   get_rel_name(relid))));
		if (relata_column_named(relid, name) != RELATA_COLUMN_COUNT)
			refuse(relid, name, "relata");
		attnums = bms_add_member(attnums, attnum);
	}
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
		excluded = lappend(excluded, makeString(get_attname(relid, attnum, false)));
	return excluded;
}

/*
 * Make the columns that some C strings name the excluded ones of a whole relata table, and include
 * all others.  The caller has locked it exclusively, and goes on to update its indexes.
 */
void
relata_exclude_columns(Oid relid, const List *names)
{
	RelataTable table = *relata_table(relid);
	List *before = relata_excluded_names(relid);
	List *after = relata_exclusion_of(relid, names);
	List *leaving = list_difference(after, before);
	List *returning = NIL;
	bool renews;

	foreach_node(String, name, list_difference(before, after))
		returning = lappend(returning, name->sval);
	if (leaving == NIL && returning == NIL)
		return;
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
	{
		Relation rel = table_open(member, NoLock);

		require_unused(rel, after);
		table_close(rel, NoLock);
	}
	relata_keep_mirrors_in_step(&table);

	/* A version that was sealed with NULL stays as it is.  A mirror gets its publisher's. */
	renews = returning != NIL;
	foreach_node(String, name, leaving)
		renews = renews || relata_has_live_values(relid, name->sval);
	if (renews && !relata_is_mirror(&table))
		relata_renew_rows(relid, returning);
	relata_excluded_names_set(relid, after);
	if (returning != NIL)
		relata_names_note_relation(relid, false);
	if (renews)
	{
		relata_announce_versions(relid);
		relata_shut_out_old_snapshots(table.history);
	}
	relata_revision_note(relid);
}

/* Follow a column of a table that has been renamed, or dropped if "new_name" is NULL. */
void
relata_exclusion_follow(Oid relid, const char *old_name, const char *new_name)
{
	List *names = relata_excluded_names(relid);

	foreach_node(String, name, names)
	{
		if (strcmp(name->sval, old_name) != 0)
			continue;
		if (new_name != NULL)
			name->sval = pstrdup(new_name);
		relata_excluded_names_set(relid, new_name != NULL ? names : list_delete_ptr(names, name));
		return;
	}
}
