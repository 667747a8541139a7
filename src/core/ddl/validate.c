/*-------------------------------------------------------------------------
 * validate.c
 *		Check a table's definition and rows after DDL.
 *
 * relata's own columns get their values after the executor has checked a row,
 * so a definition must not rely on them too early.  A new timeline key must
 * hold for the rows that exist.  The checks raise an error, which undoes the
 * DDL.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/keys.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/validate.h"
#include "core/table/column_map.h"
#include "core/table/companion_shape.h"

/*
 * If the table's definition needs a system column before relata has given that
 * its value, return a sentence that says how.  Otherwise return NULL.
 */
static const char *
early_use(Relation rel, AttrNumber attnum)
{
	TupleDesc desc = RelationGetDescr(rel);
	Form_pg_attribute attr = TupleDescAttr(desc, attnum - 1);
	Bitmapset *column = bms_make_singleton(attnum - FirstLowInvalidHeapAttributeNumber);
	Bitmapset *sources = NULL;

	if (attr->attnotnull)
		return "It cannot be NOT NULL or in a primary key, though it is never NULL and can be "
			   "UNIQUE.";
	if (attr->atthasdef)
		return "It cannot have a default.";
	if (has_partition_attrs(rel, column, NULL))
		return "It cannot be in a partition key.";
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated == ATTRIBUTE_GENERATED_STORED &&
			!TupleDescAttr(desc, i)->attisdropped)
			pull_varattnos(build_column_default(rel, i + 1), 1, &sources);
	return bms_overlap(sources, column) ? "A stored generated column cannot depend on it." : NULL;
}

/* Refuse a name for a user's column that history reserves for its own columns. */
void
relata_validate_column_name(const char *name)
{
	if (relata_column_slot(NIL, name) != 0 || strcmp(name, RELATA_WAS_LIVE_NAME) == 0 ||
		strcmp(name, RELATA_HASH_NAME) == 0 || strcmp(name, RELATA_PLACE_NAME) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_RESERVED_NAME),
				 errmsg("column name \"%s\" is reserved in a relata table", name),
				 errdetail(RELATA_RESERVED_NAMES),
				 errhint("Rename the column.")));
}

/* For a table with a companion.  History has the user's columns beside relata's. */
void
relata_validate_names_are_free(Oid relid)
{
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		if (get_attnum(relid, relata_columns[i].spare_name) != InvalidAttrNumber)
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_COLUMN),
					 errmsg("table \"%s\" already has a column \"%s\"", get_rel_name(relid),
							relata_columns[i].spare_name),
					 errdetail(RELATA_RESERVED_NAMES),
					 errhint("Rename the column, or pass use_columns => true if the table was "
							 "copied from a relata table.")));
}

static void
validate_relation(Oid relid)
{
	Relation rel = table_open(relid, NoLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		relata_validate_column_name(NameStr(TupleDescAttr(RelationGetDescr(rel), i)->attname));
	for (RelataColumn column = RELATA_SYSTEM_FROM; column < RELATA_COLUMN_COUNT; column++)
	{
		AttrNumber attnum = relata_column_in(RelationGetDescr(rel),
											 relata_column_name(relid, column));
		const char *use = attnum != InvalidAttrNumber ? early_use(rel, attnum) : NULL;

		if (use != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					 errmsg("cannot use column \"%s\" of table \"%s\" in this way",
							relata_columns[column].name, RelationGetRelationName(rel)),
					 errdetail_internal("%s", use),
					 errhint("relata gives the column its value only as the row is stored.")));
	}
	relata_exclusion_validate(rel);
	table_close(rel, NoLock);
}

static bool
has_key_like(Oid relid, const char *start, const RelataKey *wanted)
{
	foreach_ptr(const RelataKey, key, relata_keys_read(relid, start))
	{
		bool same = key->timeline && key->ncolumns == wanted->ncolumns &&
					(key->nulls_equal || !wanted->nulls_equal);

		for (int i = 0; same && i < key->ncolumns; i++)
			same = relata_key_has_column(wanted, NameStr(key->columns[i]));
		if (same)
			return true;
	}
	return false;
}

/* Deleted rows count under a timeline key, and all partitions share one history. */
static void
validate_partition_keys(Oid relid)
{
	const RelataTable *table;
	const char *start;
	Oid root;

	if (!get_rel_relispartition(relid))
		return;
	root = llast_oid(get_partition_ancestors(relid));
	table = relata_table(root);
	if (table == NULL || relata_table_start_column(table) == NULL)
		return;
	start = pstrdup(relata_table_start_column(table));
	foreach_ptr(const RelataKey, key, relata_keys_read(relid, start))
		if (key->timeline && !has_key_like(root, start, key))
			ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
							errmsg("cannot have timeline key \"%s\" on partition \"%s\" alone",
								   NameStr(key->name), get_rel_name(relid)),
							errdetail("Periods are kept apart only under a key of the whole "
									  "table."),
							errhint("Add the key to \"%s\". To make only the starts unique, use "
									"CREATE UNIQUE INDEX.",
									get_rel_name(root))));
}

/*
 * Raise an error if a table or any of its partitions is defined in a way that
 * relata cannot support.  Takes AccessShareLock on the partitions.
 */
void
relata_validate_definition(Oid relid)
{
	foreach_oid(member, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		validate_relation(member);
		validate_partition_keys(member);
	}
}

static void
validate_key(const RelataTable *table, const RelataKey *key)
{
	StringInfo columns = makeStringInfo();
	const char *list;
	const char *fault;

	for (int i = 0; i < key->ncolumns; i++)
		appendStringInfo(columns, ", %s", quote_identifier(NameStr(key->columns[i])));
	list = key->ncolumns > 0 ? columns->data + 2 : "1";
	fault = relata_owner_query(table->root,
							   "SELECT format('%%s is valid twice at %%s', key, %7$s) FROM"
							   " (SELECT ROW(%1$s)::text AS key, _relata_valid_from AS start,"
							   " lag(_relata_valid_to) OVER"
							   " (PARTITION BY %1$s ORDER BY _relata_valid_from) AS before"
							   " FROM (SELECT %5$s AS _relata_valid_from, %6$s AS _relata_valid_to"
							   "%2$s FROM %3$s t) live"
							   " WHERE %4$s OR num_nulls(%1$s) = 0) ordered"
							   " WHERE before > start LIMIT 1",
							   list, columns->data, relata_qualified_name(table->root),
							   key->nulls_equal ? "true" : "false",
							   relata_period_bound_sql(&table->period, "t", RELATA_VALID_FROM),
							   relata_period_bound_sql(&table->period, "t", RELATA_VALID_TO),
							   relata_period_text_sql(&table->period, "start"));
	if (fault != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_EXCLUSION_VIOLATION),
				 errmsg("could not create timeline key \"%s\"", NameStr(key->name)),
				 relata_may_read_whole(table->root, GetUserId()) ?
					 errdetail("Key (%s)=%s.", list, fault) :
					 0,
				 errhint("Shorten the periods that overlap.")));
}

/*
 * Raise an error if live rows overlap under any timeline key that is not in
 * "already_valid", a list of RelataKey.  The caller's lock must keep out
 * writers.
 */
void
relata_validate_timeline_keys(Oid relid, List *already_valid)
{
	RelataTable table = *relata_table(relid);
	ListCell *old;

	foreach_ptr(RelataKey, key, relata_table_keys(relata_table(relid)))
	{
		bool valid = !key->timeline;

		foreach(old, already_valid)
			valid |= memcmp(lfirst(old), key, sizeof(RelataKey)) == 0;
		if (!valid)
			validate_key(&table, key);
	}
}

/* Lock all below a table for reading.  False if that would mean waiting. */
static bool
lock_partitions_at_once(Oid relid)
{
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		if (!ConditionalLockRelationOid(member, AccessShareLock))
			return false;
	return true;
}

/*
 * Check a table's definition and new timeline keys, after an ALTER TABLE that
 * may be a dump's.  The other jobs of a parallel restore may have locked the
 * table's history and its relatives, and be waiting for this one.  So this
 * waits for none of them.
 */
void
relata_validate_restored(Oid relid, List *already_valid)
{
	const RelataTable *table;

	validate_relation(relid);
	table = relata_table(relid);
	if (table->root == relid && table->has_timeline_key &&
		list_length(relata_table_keys(table)) > list_length(already_valid) &&
		lock_partitions_at_once(relid))
		relata_validate_timeline_keys(relid, already_valid);
}
