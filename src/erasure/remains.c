/*-------------------------------------------------------------------------
 * remains.c
 *		The rows that an erasure leaves, though they have to do with the erased ones.
 *
 * Whether a copy or an edge must go too is for the user to judge, so the receipt
 * lists them.  Of tables that the caller may not read, it gives only a count.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "catalog/tables.h"
#include "erasure/receipt.h"
#include "erasure/remains.h"
#include "erasure/target.h"
#include "graph/registry.h"
#include "store/reader_rights.h"
#include "store/removed_rows.h"

static void
report(StringInfo receipt, const char *label, const RelataStoredTable *table, const RelataIdSet *rows)
{
	Oid relid = OidIsValid(table->relid) ? table->relid : table->history;

	if (rows->count == 0)
		return;
	if (!relata_reader_is_admitted(table) || check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
	{
		appendStringInfo(receipt, "%s_unlisted " INT64_FORMAT "\n", label, relata_id_set_size(rows));
		return;
	}
	relata_receipt_line(receipt, label, relata_qualified_name(relid), relata_id_set_text(rows));
}

static RelataIdSet
derived_rows(const RelataStoredTable *table, uint64 origin_table, const RelataIdSet *origins)
{
	RelataVersionScan *scan = relata_version_scan_begin(table, GetActiveSnapshot());
	const RelataVersion *version;
	RelataIdSet rows = {0};

	relata_version_scan_all(scan);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		RelataRef origin = relata_version_origin(version, table->id);

		if (origin.table_id == origin_table && relata_id_set_overlaps(origins, origin.row_id, origin.row_id))
			relata_id_set_add(&rows, version->row_id, version->row_id);
	}
	relata_version_scan_end(scan);
	relata_id_set_normalize(&rows);
	return rows;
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
		derived = derived_rows(table, table_id, rows);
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
			ids = lappend(ids, relata_value_text(value, type));
	}
	return ids;
}

/* "node_ids" are C strings.  The rows of a table of edges are no nodes. */
void
relata_remains_edges(StringInfo receipt, Oid relid, const List *node_ids)
{
	List *tables = relata_edge_tables();
	StringInfo ids = makeStringInfo();
	ListCell *cell;

	foreach(cell, tables)
		if (((EdgeTable *) lfirst(cell))->relid == relid)
			return;
	foreach(cell, node_ids)
		appendStringInfo(ids, "%s%s", ids->len > 0 ? "," : "", quote_literal_cstr(lfirst(cell)));
	foreach(cell, node_ids != NIL ? tables : NIL)
	{
		const EdgeTable *edges = lfirst(cell);
		const RelataTable *table = relata_table(edges->relid);
		const RelataStoredTable *stored = table != NULL ? relata_stored_table(table->id, GetActiveSnapshot()) : NULL;
		RelataIdSet rows;

		if (stored == NULL)
			continue;
		rows = relata_rows_where(edges->relid, psprintf("t.%s::text IN (%s) OR t.%s::text IN (%s)", quote_identifier(NameStr(edges->columns[0])),
														ids->data, quote_identifier(NameStr(edges->columns[1])), ids->data));
		report(receipt, "edges", stored, &rows);
	}
}
