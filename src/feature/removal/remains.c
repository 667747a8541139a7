/*-------------------------------------------------------------------------
 * remains.c
 *		What an erasure leaves, though it has to do with the erased rows.
 *
 * Whether a copy or an edge must go too is for the user to judge, so the receipt
 * lists them.  Of tables that the caller may not read, it gives only a count.
 *
 * Other people's tables must not stop an erasure, nor be held up by it.  So each is locked only
 * while it is searched, and one that is busy or damaged is named as not searched.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/common/own_sql.h"
#include "core/store/removed_rows.h"
#include "core/store/row_search.h"
#include "core/table/column_map.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"
#include "feature/graph/registry.h"
#include "feature/removal/remains.h"

/* The search of one table that is no part of the erasure. */
typedef struct Visit
{
	RelataLoss *loss;
	Oid relid;
	void (*search)(struct Visit *visit);
	const RelataStoredTable *table;
	bool is_done;

	/* For derived rows and copies. */
	bool by_value;
	MemoryContext context;
	RelataIdSet copies;
	int unreadable; /* tables, so far */

	/* For edges. */
	const EdgeTable *edges;
	List *sorted_ids;
	int32 slots[2];
} Visit;

static void
report(RelataLoss *loss, const char *label, Oid relid, const RelataIdSet *rows)
{
	if (rows->count == 0)
		return;
	if (!relata_may_read_some(relid, GetUserId()) || relata_policies_apply(relid, GetUserId()))
		appendStringInfo(&loss->findings, "%s_unlisted " INT64_FORMAT "\n", label,
						 relata_id_set_size(rows));
	else
		relata_receipt_line(&loss->findings, label, relata_qualified_name(relid),
							relata_id_set_text(rows));
}

static void
report_table(RelataLoss *loss, const char *label, Oid relid)
{
	if (get_rel_name(relid) != NULL)
		relata_receipt_line(&loss->findings, label, relata_qualified_name(relid), NULL);
}

/* List the rows that were met while the scope was worked out, and that stay. */
void
relata_remains_in_scope(RelataLoss *loss, const RelataScope *scope)
{
	foreach_ptr(const RelataScopeTable, entry, scope->tables)
	{
		RelataIdSet referring = relata_id_set_except(&entry->referring, &entry->rows.ids);

		if (!entry->is_erased)
			report(loss, "same_rows", entry->rows.relid, &entry->rows.ids);
		report(loss, scope->cascade ? "reassigned" : "referring", entry->rows.relid, &referring);
		if (entry->is_unsearched)
			report_table(loss, "unsearched", entry->rows.relid);
	}
	foreach_oid(table, scope->plain_tables)
		report_table(loss, "plain_table", table);
}

static bool
any_version(RelataVersionScan *scan, void *argument)
{
	return true;
}

/* List the rows of the named table that stay, among those from which the erased ones derive. */
void
relata_remains_sources(RelataLoss *loss, const RelataIdSet *sources)
{
	const RelataTableLoss *lost = linitial(loss->tables);
	RelataIdSet rows = relata_id_set_except(sources, &lost->rows);

	if (rows.count > 0)
		rows = relata_rows_passing(lost->table, &rows, any_version, NULL);
	report(loss, "sources", relata_stored_table_relid(lost->table), &rows);
}

static void
search_table(void *argument)
{
	Visit *visit = argument;

	if (!ConditionalLockRelationOid(visit->relid, AccessShareLock))
		return;

	/* This is for its partitions, history and indexes. */
	relata_set_config("lock_timeout", "10", GUC_ACTION_SAVE);
	PushActiveSnapshot(GetLatestSnapshot());
	visit->table = relata_stored_table_named(visit->relid, GetActiveSnapshot());
	visit->search(visit);
	PopActiveSnapshot();
	visit->is_done = true;
}

static void
visit_table(Visit *visit, Oid relid)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata other table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorData *error;

	CHECK_FOR_INTERRUPTS();
	visit->relid = relid;
	visit->is_done = false;
	error = relata_try(RELATA_TRY_AND_UNDO, search_table, visit);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	if (!visit->is_done)
		report_table(visit->loss, "unsearched", relid);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Can a value of this type hold a string, or a long number? */
static bool
may_be_copy(Datum value, Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return false;
		case INT4OID:
			return DatumGetInt32(value) / 10000000 != 0;
		case INT8OID:
			return DatumGetInt64(value) / 10000000 != 0;
		default:
			return true;
	}
}

static bool
has_erased_value(RelataVersionScan *scan, const RelataLoss *loss)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);

	for (int i = 0; i < revision->ncolumns; i++)
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_stored(scan, revision->columns[i].slot, &type, &isnull);

		if (!isnull && may_be_copy(value, type) &&
			relata_loss_is_named(loss, relata_value_output(value, type)))
			return true;
	}
	return false;
}

/*
 * Does the version derive from an erased row?  If not, but it has an erased
 * value, it is noted in visit->copies.
 */
static bool
is_derived(RelataVersionScan *scan, void *argument)
{
	Visit *visit = argument;
	const RelataVersion *version = relata_version_scan_current(scan);
	RelataRef origin = relata_version_origin(version, visit->table->id);
	const RelataTableLoss *lost = relata_loss_of_table(visit->loss, origin.table_id);

	if (lost != NULL && relata_id_set_overlaps(&lost->rows, origin.row_id, origin.row_id))
		return true;
	if (visit->by_value && has_erased_value(scan, visit->loss))
	{
		MemoryContext caller = MemoryContextSwitchTo(visit->context);

		relata_id_set_add(&visit->copies, version->row_id, version->row_id);
		MemoryContextSwitchTo(caller);
	}
	return false;
}

/*
 * Report one table's rows that derive from the erased ones, and those that copy
 * their values.  Copies are sought only if the user may read the whole table,
 * since even a count would let the user test guesses.
 */
static void
search_derived(Visit *visit)
{
	RelataIdSet derived;
	RelataIdSet copies;

	visit->by_value = relata_may_read_whole(visit->relid, GetUserId());
	visit->unreadable += !visit->by_value;
	visit->context = CurrentMemoryContext;
	visit->copies = (RelataIdSet){0};
	derived = relata_rows_passing(visit->table, NULL, is_derived, visit);
	relata_id_set_normalize(&visit->copies);
	copies = relata_id_set_except(&visit->copies, &derived);
	report(visit->loss, "derived", visit->relid, &derived);
	report(visit->loss, "copies", visit->relid, &copies);
}

/*
 * List the rows that derive from the erased ones, and those that have their values by any other
 * route, such as a join.  Nothing indexes either, so this reads every relata table.
 */
void
relata_remains_derived(RelataLoss *loss)
{
	Visit visit = {.loss = loss, .search = search_derived};
	List *relids = relata_stored_table_relids();
	int level = relata_text_settings_pin();

	list_sort(relids, list_oid_cmp);
	foreach_oid(relid, relids)
		visit_table(&visit, relid);
	AtEOXact_GUC(true, level);
	if (visit.unreadable > 0)
		appendStringInfo(&loss->findings, "unsearched_unlisted %d\n", visit.unreadable);
}

/*
 * List the strings by which an edge might name the scan's current version: the
 * value of its key, if that is one column, and of its column "id".
 */
List *
relata_node_ids(RelataVersionScan *scan)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);
	List *ids = NIL;
	int key_columns = 0;

	for (int i = 0; i < revision->ncolumns; i++)
		key_columns += revision->columns[i].key_position > 0;
	for (int i = 0; i < revision->ncolumns; i++)
	{
		const RelataRevisionColumn *column = &revision->columns[i];
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(scan, column->slot, &type, &isnull);

		if (!isnull &&
			((column->key_position > 0 && key_columns == 1) || strcmp(column->name, "id") == 0))
			ids = lappend(ids, relata_value_output(value, type));
	}
	return ids;
}

static int
compare_ids(const void *a, const void *b)
{
	return strcmp(lfirst((const ListCell *) a), lfirst((const ListCell *) b));
}

static bool
names_node(RelataVersionScan *scan, void *argument)
{
	const Visit *nodes = argument;

	for (size_t end = 0; end < lengthof(nodes->slots); end++)
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(scan, nodes->slots[end], &type, &isnull);

		if (!isnull && bsearch(&(ListCell){.ptr_value = relata_value_output(value, type)},
							   nodes->sorted_ids->elements, list_length(nodes->sorted_ids),
							   sizeof(ListCell), compare_ids) != NULL)
			return true;
	}
	return false;
}

static void
search_edges(Visit *visit)
{
	List *map = relata_column_map_read(visit->table->history);
	RelataIdSet rows;

	for (size_t end = 0; end < lengthof(visit->slots); end++)
		visit->slots[end] = relata_column_slot(map, NameStr(visit->edges->columns[end]));
	rows = relata_rows_passing(visit->table, NULL, names_node, visit);
	report(visit->loss, "edges", visit->relid, &rows);
}

/*
 * List the edges that name rows of the named table, given C strings from relata_node_ids().  The
 * rows of a table of edges are no nodes.  Such a table is scanned: a query would run its owner's
 * code.
 */
void
relata_remains_edges(RelataLoss *loss, const List *node_ids)
{
	Oid relid = ((const RelataTableLoss *) linitial(loss->tables))->table->relid;
	List *tables = relata_edge_tables();
	Visit visit = {.loss = loss, .search = search_edges, .sorted_ids = list_copy(node_ids)};
	ListCell *cell;

	foreach_ptr(EdgeTable, table, tables)
		if (table->relid == relid)
			return;
	if (node_ids == NIL)
		return;
	qsort(visit.sorted_ids->elements, list_length(node_ids), sizeof(ListCell), compare_ids);
	foreach(cell, tables)
	{
		visit.edges = lfirst(cell);
		if (relata_table(visit.edges->relid) != NULL)
			visit_table(&visit, visit.edges->relid);
	}
}

/* List the materialized views that were made from the relations that lost rows. */
void
relata_remains_materialized(RelataLoss *loss)
{
	StringInfo relids = makeStringInfo();
	uint64 count;

	foreach_oid(relid, loss->to_vacuum)
		if (get_rel_namespace(relid) != relata_extension()->schema &&
			!IsCatalogRelationOid(relid))
			appendStringInfo(relids, ",%u", relid);
	SPI_connect();
	count = relata_bookkeep(
		"WITH RECURSIVE used (relid) AS ("
		"  SELECT coalesce(p.relid, r) FROM unnest($1::oid[]) r"
		"    LEFT JOIN pg_partition_tree(r) p ON true"
		"  UNION"
		"  SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = d.objid)::regclass"
		"  FROM used, LATERAL (SELECT objid FROM pg_depend"
		"    WHERE refclassid = 'pg_class'::regclass AND refobjid = relid"
		"      AND classid = 'pg_rewrite'::regclass OFFSET 0) d)"
		" SELECT relid::oid FROM used"
		" WHERE (SELECT relkind FROM pg_class WHERE oid = relid) = 'm' ORDER BY 1",
		ARG_TEXT(psprintf("{%s}", relids->data + 1)));
	for (uint64 i = 0; i < count; i++)
		report_table(loss, "materialized_view",
					 DatumGetObjectId(relata_result(i, 1)));
	SPI_finish();
}
