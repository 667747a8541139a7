/*-------------------------------------------------------------------------
 * companion_relation.c
 *		Create, fill and drop a table's companion, and keep it in step.
 *
 * Like history, a companion is in our schema, has the table's owner and history's access method,
 * and stores a domain as its base type.  core/table/companion.c says what it holds.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/common/owner_sql.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/history_relation.h"
#include "core/table/companion.h"

#define BATCH_ROWS 64

/*
 * Switch a table between heap and one of our methods, whose pages are the same.  The caller has
 * kept out writers.  Readers can go on, since both methods read alike.
 */
void
relata_set_access_method(Oid relid, Oid method)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	ObjectAddress table = {RelationRelationId, relid, 0};
	ObjectAddress address = {AccessMethodRelationId, method, 0};
	Relation rel = table_open(relid, NoLock);

	/* A statement that is writing to it would go on under the other method. */
	CheckTableNotInUse(rel, "change the access method of");
	table_close(rel, NoLock);
	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for relation %u", relid);
	((Form_pg_class) GETSTRUCT(tuple))->relam = method;
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	table_close(classes, RowExclusiveLock);
	deleteDependencyRecordsForClass(RelationRelationId, relid, AccessMethodRelationId,
									DEPENDENCY_NORMAL);
	recordDependencyOn(&table, &address, DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

/*
 * The attributes of an index, if no two rows can share them at any moment; otherwise NIL.  It
 * must be a constraint's, since any other could be dropped concurrently.
 */
static List *
identifying_columns(Relation rel, Relation index)
{
	Form_pg_index form = index->rd_index;
	List *columns = NIL;

	if (!form->indisunique || !form->indimmediate || !form->indisvalid || form->indisexclusion ||
		!OidIsValid(get_index_constraint(form->indexrelid)))
		return NIL;
	for (int i = 0; i < form->indnkeyatts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), form->indkey.values[i] - 1);

		if (!compat_is_never_null(RelationGetDescr(rel), attr->attnum))
			return NIL;
		columns = lappend(columns, attr);
	}
	return columns;
}

static bool
has_names(List *columns, List *names)
{
	List *own = NIL;

	foreach_ptr(FormData_pg_attribute, column, columns)
		own = lappend(own, makeString(NameStr(column->attname)));
	return equal(own, names);
}

/*
 * The attributes of the key in use, which is a list of names, if that will still do.  Otherwise
 * those of the primary key, or of the first other that will do; or NIL.
 */
static List *
choose_key(Relation rel, List *in_use)
{
	List *key = NIL;

	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		List *columns = identifying_columns(rel, index);
		bool primary = index->rd_index->indisprimary;

		index_close(index, AccessShareLock);
		if (columns != NIL && has_names(columns, in_use))
			return columns;
		if (columns != NIL && (key == NIL || primary))
			key = columns;
	}
	return key;
}

static List *
all_columns(Relation rel)
{
	List *columns = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		if (!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			columns = lappend(columns, TupleDescAttr(RelationGetDescr(rel), i));
	return columns;
}

/*
 * The columns that the companion of a table should have, but for dropped ones.  "key_in_use" is
 * what it has now, as String nodes, or NIL.  The caller has locked the table.
 *
 * relata's columns come first, where they need no padding and lie at fixed offsets.
 */
TupleDesc
relata_companion_descriptor(Oid relid, List *key_in_use)
{
	Relation rel = table_open(relid, NoLock);
	List *key = choose_key(rel, key_in_use);
	List *columns = key != NIL ? key : all_columns(rel);
	TupleDesc desc =
		CreateTemplateTupleDesc(RELATA_COLUMN_COUNT + list_length(columns) + (key != NIL ? 0 : 2));
	AttrNumber count = RELATA_COLUMN_COUNT;

	relata_columns_describe(desc, 1, relid);
	foreach_ptr(FormData_pg_attribute, column, columns)
		relata_history_describe_column(desc, ++count, column);
	if (key == NIL)
	{
		TupleDescInitEntry(desc, ++count, RELATA_HASH_NAME, INT4OID, -1, 0);
		TupleDescInitEntry(desc, ++count, RELATA_PLACE_NAME, TIDOID, -1, 0);
	}
	table_close(rel, NoLock);
	return desc;
}

/* No query is planned on a companion, and statistics would keep a copy of what erasure removes. */
void
relata_companion_keep_no_statistics(Oid companion, TupleDesc desc)
{
	StringInfo changes = makeStringInfo();

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			appendStringInfo(changes, ", ALTER %s SET STATISTICS 0",
							 quote_identifier(NameStr(TupleDescAttr(desc, i)->attname)));
	relata_owner_ddl(companion, "ALTER TABLE %s %s", relata_qualified_name(companion),
					 changes->data + 1);
}

/* For a table whose label has its id.  The companion is left empty, and with no indexes. */
void
relata_companion_create(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	TupleDesc desc = relata_companion_descriptor(relid, NIL);
	Oid schema = relata_extension()->history_schema;
	const char *name =
		ChooseRelationName(RelationGetRelationName(rel), NULL, "live", schema, false);
	Oid companion = heap_create_with_catalog(
		name, schema, rel->rd_rel->reltablespace, InvalidOid, InvalidOid, InvalidOid,
		rel->rd_rel->relowner, relata_extension()->history_am, desc, NIL, RELKIND_RELATION,
		RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, (Datum) 0, false, false, true,
		InvalidOid, NULL);

	table_close(rel, NoLock);
	CommandCounterIncrement();
	NewRelationCreateToastTable(companion, (Datum) 0);
	relata_label_set_text(RelationRelationId, companion, "companion_of",
						  relata_label_value(relid, "id"));
	relata_label_set_text(RelationRelationId, relid, "companion", name);
	relata_companion_keep_no_statistics(companion, desc);

	/* With a key, updates can stay in their page.  This lets several do so between prunings. */
	if (relata_column_in(desc, RELATA_HASH_NAME) == InvalidAttrNumber)
		relata_owner_ddl(companion, "ALTER TABLE %s SET (fillfactor = 90)",
						 relata_qualified_name(companion));
}

/* Begin every row of a table or partition that has just been adopted.  Writers are kept out. */
void
relata_companion_fill(Oid leaf, TimestampTz valid_from)
{
	Relation rel = table_open(leaf, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata adoption", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *scanned = table_slot_create(rel, NULL);
	TupleTableSlot *rows[BATCH_ROWS];
	RelataVersion versions[BATCH_ROWS];
	int count = BATCH_ROWS;

	for (int i = 0; i < BATCH_ROWS; i++)
		rows[i] = table_slot_create(rel, NULL);
	while (count == BATCH_ROWS)
	{
		MemoryContext caller;

		CHECK_FOR_INTERRUPTS();
		count = 0;
		while (count < BATCH_ROWS && table_scan_getnextslot(scan, ForwardScanDirection, scanned))
			ExecCopySlot(rows[count++], scanned);
		caller = MemoryContextSwitchTo(scratch);
		for (int i = 0; i < count; i++)
			versions[i] = relata_version_first(valid_from, RELATA_TAG_ADOPTED);
		if (count > 0)
			relata_companion_insert(companion, rows, versions, count, GetCurrentCommandId(true));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	for (int i = 0; i < BATCH_ROWS; i++)
		ExecDropSingleTupleTableSlot(rows[i]);
	ExecDropSingleTupleTableSlot(scanned);
	MemoryContextDelete(scratch);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	relata_companion_close(companion);
	table_close(rel, NoLock);
	CommandCounterIncrement();
}

static void
create_index(Oid companion, List *names)
{
	IndexStmt *stmt = makeNode(IndexStmt);

	foreach_ptr(char, name, names)
	{
		IndexElem *column = makeNode(IndexElem);

		column->name = name;
		stmt->indexParams = lappend(stmt->indexParams, column);
	}
	stmt->relation = makeRangeVar(RELATA_HISTORY_SCHEMA, get_rel_name(companion), -1);
	stmt->accessMethod = "btree";
	stmt->transformed = true;
	/* Entries are seldom equal, so looking for some before each split is wasted. */
	stmt->options = list_make1(makeDefElem("deduplicate_items", (Node *) makeString("off"), -1));
	DefineIndex(companion, stmt, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false, false,
				true);
	CommandCounterIncrement();
}

/*
 * Give a table's companion the indexes that it lacks.  Its key is not unique, as the table's is
 * checked only after it.
 */
void
relata_companion_index(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	Oid companion_id = companion->stored.relid;
	bool is_new = companion->shape->nindexes == 0;
	bool has_key = OidIsValid(companion->shape->companion_index);
	List *names = NIL;

	for (int i = 0; i < companion->shape->nkeys; i++)
		names = lappend(names, get_attname(companion_id, companion->shape->keys[i].attnum, false));
	relata_companion_close(companion);
	table_close(rel, NoLock);
	if (!has_key)
		create_index(companion_id, names);
	if (is_new)
		create_index(companion_id,
					 list_make1(pstrdup(relata_column_name(companion_id, RELATA_ROW_ID))));
}

/* Give a table's companion, if it has one, the table's owner. */
void
relata_companion_follow_owner(Oid relid)
{
	Oid companion = relata_table(relid)->companion;

	if (!OidIsValid(companion) || relata_relation_owner(companion) == relata_relation_owner(relid))
		return;
	ATExecChangeOwner(companion, relata_relation_owner(relid), true, AccessExclusiveLock);
	CommandCounterIncrement();
}

/* Rename a table's companion, if it has one, to match its new name. */
void
relata_companion_follow_rename(Oid relid)
{
	Oid companion = relata_table(relid)->companion;
	const char *name;

	if (!OidIsValid(companion))
		return;
	name = ChooseRelationName(get_rel_name(relid), NULL, "live", get_rel_namespace(companion),
							  false);
	RenameRelationInternal(companion, name, true, false);
	relata_label_set_text(RelationRelationId, relid, "companion", name);
}

/*
 * Rename a column in a table's companion, if it has one with that column, after
 * the table's own was renamed.
 */
void
relata_companion_follow_column_rename(Oid relid, const char *old_name, const char *new_name)
{
	Oid companion = relata_table(relid)->companion;

	if (OidIsValid(companion) && get_attnum(companion, old_name) != InvalidAttrNumber)
		relata_owner_ddl(companion, "ALTER TABLE %s RENAME %s TO %s",
						 relata_qualified_name(companion), quote_identifier(old_name),
						 quote_identifier(new_name));
}

/* Once history has the table's live rows.  Takes InvalidOid too. */
void
relata_companion_drop(Oid companion)
{
	ObjectAddress address = {RelationRelationId, companion, 0};

	if (OidIsValid(companion))
		performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}
