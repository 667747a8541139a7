/*-------------------------------------------------------------------------
 * registry.c
 *		Register tables as edges, and follow their renamed and dropped columns.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_attribute.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/common/role_ref.h"
#include "feature/graph/node_type.h"
#include "feature/graph/registry.h"

#define REGISTRY "edge_tables"
#define REGISTRY_COLUMNS 5

static List *
read_registry(Snapshot snapshot)
{
	List *tables = NIL;

	foreach_tuple(scan, relata_extension_open(REGISTRY, AccessShareLock), InvalidOid, snapshot, 0,
				  NULL)
	{
		EdgeTable *table = palloc_object(EdgeTable);
		Datum values[REGISTRY_COLUMNS] = {0};
		bool nulls[REGISTRY_COLUMNS];

		heap_deform_tuple(scan->tuple, RelationGetDescr(scan->rel), values, nulls);
		*table = (EdgeTable){DatumGetObjectId(values[0]),
							 {*DatumGetName(values[1]), *DatumGetName(values[2])},
							 DatumGetBool(values[3]),
							 scan->tuple->t_self,
							 DatumGetObjectId(values[4])};
		tables = lappend(tables, table);
	}
	return tables;
}

static void
insert_entry(EdgeTable *table)
{
	Datum values[] = {ObjectIdGetDatum(table->relid), NameGetDatum(&table->columns[0]),
					  NameGetDatum(&table->columns[1]), BoolGetDatum(table->directed),
					  ObjectIdGetDatum(table->author)};
	bool nulls[REGISTRY_COLUMNS] = {false};

	relata_extension_insert(REGISTRY, values, nulls);
	CommandCounterIncrement();
}

static void
delete_entry(EdgeTable *table)
{
	Relation registry = relata_extension_open(REGISTRY, RowExclusiveLock);

	CatalogTupleDelete(registry, &table->tid);
	table_close(registry, NoLock);
	CommandCounterIncrement();
}

/* Return an EdgeTable for each registered table, whether or not the user may read it. */
List *
relata_edge_tables(void)
{
	return read_registry(NULL);
}

static EdgeTable *
find_entry(Oid relid)
{
	List *tables = relata_edge_tables();

	foreach_ptr(EdgeTable, table, tables)
		if (table->relid == relid)
			return table;
	return NULL;
}

/* Return a table's registration as edges.  Raises an error if it has none. */
EdgeTable *
relata_edge_table_required(Oid relid)
{
	EdgeTable *table = find_entry(relid);

	if (table == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("%s is not registered as edges", relata_qualified_name(relid)),
						errhint("The table relata.edge_tables lists those that are.")));
	return table;
}

/* Return the number of a column.  Raises an error if it is missing or is a system column. */
AttrNumber
relata_edge_column(Oid relid, const char *name)
{
	AttrNumber attnum = get_attnum(relid, name);

	if (attnum <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of relation \"%s\" does not exist", name,
						get_rel_name(relid))));
	return attnum;
}

static bool
leads_an_index(Oid relid, AttrNumber attnum)
{
	Relation rel = table_open(relid, NoLock);
	List *indexes = RelationGetIndexList(rel);
	Oid collation = TupleDescAttr(RelationGetDescr(rel), attnum - 1)->attcollation;
	bool found = false;

	foreach_oid(oid, indexes)
	{
		Relation index = index_open(oid, AccessShareLock);

		found |= index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
				 index->rd_index->indkey.values[0] == attnum &&
				 index->rd_indcollation[0] == collation && RelationGetIndexPredicate(index) == NIL;
		index_close(index, AccessShareLock);
	}
	table_close(rel, NoLock);
	return found;
}

/* A search runs from both ends, so it needs an index on either column. */
static void
index_column(Oid relid, const char *name)
{
	if (leads_an_index(relid, relata_edge_column(relid, name)))
		return;
	SPI_connect();
	if (SPI_execute(psprintf("CREATE INDEX ON %s (%s)", relata_qualified_name(relid),
							 quote_identifier(name)),
					false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not index column \"%s\"", name);
	SPI_finish();
}

/* The lock keeps out DDL, and any other change to the table's entry. */
static void
lock_as_owner(Oid relid, const char *function, LOCKMODE lockmode)
{
	PreventCommandIfReadOnly(function);
	relata_require_owner(relid);
	LockRelationOid(relid, lockmode);
}

PG_FUNCTION_INFO_V1(relata_register_edges);
/*
 * SQL function relata.register_edges(): make each row of a relata table an edge
 * of the graph.
 */
Datum
relata_register_edges(PG_FUNCTION_ARGS)
{
	EdgeTable table = {.relid = PG_GETARG_OID(0), .directed = PG_GETARG_BOOL(3)};
	EdgeTable *earlier;

	lock_as_owner(table.relid, "relata.register_edges()", ShareRowExclusiveLock);
	relata_table_required(table.relid);
	table.author = DatumGetObjectId(relata_role_ref(GetUserId()));
	if (get_rel_persistence(table.relid) == RELPERSISTENCE_TEMP)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot register a temporary table as edges"),
				 errhint("The graph is shared by all sessions. Use a permanent table.")));

	for (int end = 0; end < 2; end++)
	{
		const char *name = text_to_cstring(PG_GETARG_TEXT_PP(1 + end));

		relata_node_type(table.relid, relata_edge_column(table.relid, name));
		namestrcpy(&table.columns[end], name);
	}
	if (namestrcmp(&table.columns[0], NameStr(table.columns[1])) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("an edge needs two different columns")));

	earlier = find_entry(table.relid);
	if (earlier != NULL && memcmp(earlier->columns, table.columns, sizeof(table.columns)) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("%s is already registered with other columns",
						relata_qualified_name(table.relid)),
				 errhint("Call relata.unregister_edges() first.")));
	if (earlier != NULL)
		delete_entry(earlier);
	insert_entry(&table);

	for (int end = 0; end < 2; end++)
		index_column(table.relid, NameStr(table.columns[end]));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_unregister_edges);
/* SQL function relata.unregister_edges(): take the rows of a table out of the graph. */
Datum
relata_unregister_edges(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	lock_as_owner(relid, "relata.unregister_edges()", ShareUpdateExclusiveLock);
	delete_entry(relata_edge_table_required(relid));
	PG_RETURN_VOID();
}

static bool
column_exists(Oid relid, Name name, Snapshot snapshot)
{
	bool exists = false;

	foreach_catalog_tuple(scan, AttributeRelationId, AttributeRelidNameIndexId, snapshot,
						  KEYS(KEY_OID(Anum_pg_attribute_attrelid, relid),
							   KEY_EQUAL(Anum_pg_attribute_attname, F_NAMEEQ, NameGetDatum(name))))
		exists = true;
	return exists;
}

/* A column that is gone has been renamed by "rename", or else dropped. */
static void
follow_entry(EdgeTable *table, const RenameStmt *rename, Snapshot snapshot)
{
	for (int end = 0; end < 2; end++)
	{
		if (column_exists(table->relid, &table->columns[end], snapshot))
			continue;
		delete_entry(table);
		if (rename != NULL && rename->subname != NULL &&
			namestrcmp(&table->columns[end], rename->subname) == 0)
		{
			namestrcpy(&table->columns[end], rename->newname);
			insert_entry(table);
		}
		return;
	}
}

PG_FUNCTION_INFO_V1(relata_follow_edge_tables);
/*
 * SQL function relata_internal.follow_edge_tables(): the event trigger that
 * follows renames and drops in the registry.  Every transaction leaves the
 * registry in step with pg_attribute.  So, with both read under one snapshot,
 * any difference is this command's doing.
 */
Datum
relata_follow_edge_tables(PG_FUNCTION_ARGS)
{
	EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	const RenameStmt *rename;
	Snapshot snapshot;
	List *tables;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not fired by event trigger manager");
	rename = IsA(event->parsetree, RenameStmt) ? (RenameStmt *) event->parsetree : NULL;
	if ((rename == NULL && strcmp(event->event, "sql_drop") != 0) ||
		!OidIsValid(relata_extension_relid(REGISTRY)))
		PG_RETURN_VOID();

	snapshot = RegisterSnapshot(GetLatestSnapshot());
	tables = read_registry(snapshot);
	foreach_ptr(EdgeTable, table, tables)
		follow_entry(table, rename, snapshot);
	UnregisterSnapshot(snapshot);
	PG_RETURN_VOID();
}
