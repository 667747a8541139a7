/*-------------------------------------------------------------------------
 * remains.c
 *		The rows that an erasure leaves, though they have to do with the erased ones.
 *
 * Whether a copy or an edge must go too is for the user to judge, so the receipt
 * lists them.  Of tables that the caller may not read, it gives only a count.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/rights.h"
#include "catalog/tables.h"
#include "catalog/type_parts.h"
#include "erasure/receipt.h"
#include "erasure/remains.h"
#include "erasure/target.h"
#include "graph/registry.h"
#include "schema/column_map.h"
#include "store/reader_rights.h"
#include "store/removed_rows.h"

static void
report(StringInfo receipt, const char *label, const RelataStoredTable *table, const RelataIdSet *rows)
{
	Oid relid = OidIsValid(table->relid) ? table->relid : table->history;

	if (rows->count == 0)
		return;
	if (!relata_reader_is_admitted(table) || relata_policies_apply(relid, GetUserId()))
	{
		appendStringInfo(receipt, "%s_unlisted " INT64_FORMAT "\n", label, relata_id_set_size(rows));
		return;
	}
	relata_receipt_line(receipt, label, relata_qualified_name(relid), relata_id_set_text(rows));
}

typedef struct Origins
{
	uint64 table_id;
	const RelataIdSet *rows;
	uint64 scanned_table;
} Origins;

typedef struct Nodes
{
	List *sorted_ids;
	int32 slots[2];
} Nodes;

static bool
is_derived(RelataVersionScan *scan, void *argument)
{
	const Origins *origins = argument;
	RelataRef origin = relata_version_origin(relata_version_scan_current(scan), origins->scanned_table);

	return origin.table_id == origins->table_id && relata_id_set_overlaps(origins->rows, origin.row_id, origin.row_id);
}

/* Nothing indexes a version's origin, so this reads every table. */
void
relata_remains_derived(StringInfo receipt, uint64 table_id, const RelataIdSet *rows)
{
	ListCell *cell;

	foreach(cell, relata_stored_table_ids())
	{
		const RelataStoredTable *table = relata_stored_table(*(uint64 *) lfirst(cell), GetActiveSnapshot());
		RelataIdSet derived;

		if (table == NULL)
			continue;
		derived = relata_rows_passing(table, is_derived, &(Origins){table_id, rows, table->id});
		report(receipt, "derived", table, &derived);
	}
}

/* What edges might call the current version: its key, if that is one column, and its "id". */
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

		if (!isnull && ((column->key_position > 0 && key_columns == 1) || strcmp(column->name, "id") == 0))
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
	const Nodes *nodes = argument;

	for (size_t end = 0; end < lengthof(nodes->slots); end++)
	{
		Oid type;
		bool isnull;
		Datum value = relata_version_scan_value(scan, nodes->slots[end], &type, &isnull);

		if (!isnull && bsearch(&(ListCell){.ptr_value = relata_value_output(value, type)}, nodes->sorted_ids->elements, list_length(nodes->sorted_ids), sizeof(ListCell), compare_ids) != NULL)
			return true;
	}
	return false;
}

/*
 * "node_ids" are C strings.  The rows of a table of edges are no nodes.  Such a table is
 * scanned: a query would run its owner's code, and could be made to fail.
 */
void
relata_remains_edges(StringInfo receipt, Oid relid, const List *node_ids)
{
	List *tables = relata_edge_tables();
	Nodes nodes = {.sorted_ids = list_copy(node_ids)};
	ListCell *cell;

	foreach(cell, tables)
		if (((EdgeTable *) lfirst(cell))->relid == relid)
			return;
	if (node_ids == NIL)
		return;
	qsort(nodes.sorted_ids->elements, list_length(node_ids), sizeof(ListCell), compare_ids);
	foreach(cell, tables)
	{
		const EdgeTable *edges = lfirst(cell);
		const RelataTable *table = relata_table(edges->relid);
		const RelataStoredTable *stored = table != NULL ? relata_stored_table(table->id, GetActiveSnapshot()) : NULL;
		RelataIdSet rows;

		if (stored == NULL)
			continue;
		for (size_t end = 0; end < lengthof(nodes.slots); end++)
			nodes.slots[end] = relata_column_slot(relata_column_map_read(stored->history), NameStr(edges->columns[end]));
		rows = relata_rows_passing(stored, names_node, &nodes);
		report(receipt, "edges", stored, &rows);
	}
}
