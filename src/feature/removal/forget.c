/*-------------------------------------------------------------------------
 * forget.c
 *		relata.forget(): erase every version of some rows, and their traces.
 *
 * scope.c chooses the rows, this file removes them, holders.c clears their copies, and remains.c
 * lists what is left.  It is as atomic as any other write.  A dry run does all of it in a
 * subtransaction that it rolls back, so it meets the same errors and finds the same.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/store/holds.h"
#include "core/store/key_object.h"
#include "core/store/kin.h"
#include "core/store/removed_rows.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"
#include "feature/feed/forgotten_key.h"
#include "feature/ledger/removal.h"
#include "feature/removal/holders.h"
#include "feature/removal/receipt.h"
#include "feature/removal/references.h"
#include "feature/removal/remains.h"
#include "feature/removal/scope.h"
#include "feature/removal/target.h"

/* The last four came with release 1.1, and are missing until the extension is updated. */
enum
{
	ARG_TABLE,
	ARG_KEY,
	ARG_REASON,
	ARG_ROW_IDS,
	ARG_LIST_DERIVED,
	ARG_CASCADE,
	ARG_DRY_RUN,
	ARG_KEEP_EXHIBITS,
	ARG_ACTORS
};

typedef struct Erasure
{
	Oid relid; /* the table, or its retired history */
	Jsonb *key;
	ArrayType *row_ids;
	const char *reason;
	bool list_derived;
	RelataScope scope;
	RelataLoss *loss;
	List *node_ids;		 /* what edges may call the named table's rows */
	RelataIdSet sources; /* the rows of that table from which they derive */
	char *receipt;
} Erasure;

/* The removal of one relata table's rows. */
typedef struct TableErasure
{
	Erasure *erasure;
	RelataTableLoss *lost;
	RelataRemoval *removal;
	List *logged_key;
	RelataKinJudge *judge; /* for a child, whose rows may have pieces that stay; else NULL */
} TableErasure;

static void
note_node_ids(Erasure *erasure, RelataVersionScan *scan)
{
	List *node_ids = relata_node_ids(scan);
	MemoryContext caller = MemoryContextSwitchTo(erasure->loss->context);
	ListCell *cell;

	foreach(cell, node_ids)
		if (erasure->node_ids == NIL || strcmp(llast(erasure->node_ids), lfirst(cell)) != 0)
			erasure->node_ids = lappend(erasure->node_ids, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(caller);
}

/* A key of several columns has parts that say nothing of one person, such as a tenant. */
static void
note_key(RelataLoss *loss, RelataVersionScan *scan)
{
	const RelataRevision *revision = relata_version_scan_revision(scan);
	int32 slot = 0;
	Oid type;
	bool isnull;
	Datum value;

	for (int i = 0; i < revision->ncolumns; i++)
	{
		if (revision->columns[i].key_position > 0 && slot != 0)
			return;
		if (revision->columns[i].key_position > 0)
			slot = revision->columns[i].slot;
	}
	value = relata_version_scan_value(scan, slot, &type, &isnull);
	if (!isnull)
		relata_mentions_add_text(loss->keys, relata_value_output(value, type));
}

static void
note_source(Erasure *erasure, uint64 table_id, const RelataVersion *version)
{
	RelataRef origin = relata_version_origin(version, table_id);
	MemoryContext caller = MemoryContextSwitchTo(erasure->loss->context);

	if (origin.table_id == table_id && origin.row_id != version->row_id)
		relata_id_set_add(&erasure->sources, origin.row_id, origin.row_id);
	MemoryContextSwitchTo(caller);
}

static bool
remove_version(RelataVersionScan *scan, void *argument)
{
	const TableErasure *work = argument;
	const RelataVersion *version = relata_version_scan_current(scan);

	if (work->lost == linitial(work->erasure->loss->tables))
	{
		note_node_ids(work->erasure, scan);
		note_key(work->erasure->loss, scan);
		note_source(work->erasure, work->lost->table->id, version);
	}
	if (work->judge != NULL)
		relata_kin_preserve(work->judge, version);
	relata_mentions_add(work->lost->mentions, scan);
	relata_erasure_note_version(work->erasure->loss, work->lost, version);
	relata_forgotten_key_log(work->lost->table, work->logged_key, scan);
	relata_removal_add(work->removal, scan, version);
	relata_version_scan_remove(scan);
	return false;
}

static void
remove_versions(Erasure *erasure, const RelataScopeTable *entry)
{
	const RelataStoredTable *table = entry->rows.table;
	TableErasure work = {erasure, relata_loss_add_table(erasure->loss, table),
						 relata_removal_begin(table), relata_forgotten_key_columns(table), NULL};

	if (entry->reason == RELATA_SCOPE_CHILD)
		work.judge = relata_kin_judge_begin(table, GetActiveSnapshot());
	relata_rows_passing(table, &entry->rows.ids, remove_version, &work);
	if (work.judge != NULL)
		relata_kin_judge_end(work.judge);
	relata_removal_end(work.removal);
	relata_id_set_normalize(&work.lost->rows);
	relata_removed_rows_note(table->id, &work.lost->rows);
	if (entry->reason != RELATA_SCOPE_NAMED)
		relata_receipt_line(&erasure->loss->findings,
							entry->reason == RELATA_SCOPE_CHILD ? "cascade" : "earlier",
							relata_qualified_name(entry->rows.relid),
							psprintf("rows " INT64_FORMAT " versions " INT64_FORMAT " row_ids %s",
									 relata_id_set_size(&work.lost->rows), work.lost->versions,
									 relata_id_set_text(&work.lost->rows)));
}

static bool
remove_plain_row(TupleTableSlot *row, const RelataVersion *version, void *mentions)
{
	Relation rel = table_open(row->tts_tableOid, RowExclusiveLock);

	CheckCmdReplicaIdentity(rel, CMD_DELETE);
	relata_mentions_add_plain(mentions, row);
	simple_table_tuple_delete(rel, &row->tts_tid, GetActiveSnapshot());
	table_close(rel, NoLock);
	return true;
}

static void
remove_plain_rows(Erasure *erasure, const RelataRowSet *rows)
{
	RelataPlainLoss *lost = palloc_object(RelataPlainLoss);
	RelataIdSet removed;

	*lost = (RelataPlainLoss){rows->relid, relata_mentions_begin_plain(rows->leaves)};
	erasure->loss->plain_tables = lappend(erasure->loss->plain_tables, lost);
	removed = relata_row_set_search(rows, &rows->ids, remove_plain_row, lost->mentions);
	relata_receipt_line(&erasure->loss->findings, "cascade", relata_qualified_name(rows->relid),
						psprintf("rows " INT64_FORMAT, relata_id_set_size(&removed)));
}

/* The RelataScopeTables that lose rows.  The named table is always among them. */
static List *
tables_to_erase(const RelataScope *scope)
{
	List *tables = NIL;

	foreach_ptr(RelataScopeTable, entry, scope->tables)
		if (entry->reason == RELATA_SCOPE_NAMED || (entry->is_erased && entry->rows.ids.count > 0))
			tables = lappend(tables, entry);
	return tables;
}

static void
remove_rows(Erasure *erasure)
{
	List *tables = tables_to_erase(&erasure->scope);
	Snapshot before;
	int level;

	foreach_ptr(const RelataScopeTable, table, tables)
	{
		const RelataRowSet *rows = &table->rows;

		if (rows->table != NULL)
			relata_require_not_held(rows->table->id, &rows->ids, relata_target_name(rows->table));
	}

	relata_renew_snapshot();
	before = RegisterSnapshot(GetActiveSnapshot());
	level = relata_text_settings_pin();
	foreach_ptr(const RelataScopeTable, entry, tables)
	{
		if (entry->rows.table != NULL)
			remove_versions(erasure, entry);
		else
			remove_plain_rows(erasure, &entry->rows);
	}
	AtEOXact_GUC(true, level);

	relata_renew_snapshot();
	foreach_ptr(const RelataScopeTable, table, tables)
		relata_references_check(&table->rows, before);
	UnregisterSnapshot(before);
}

static void
erase(void *argument)
{
	Erasure *erasure = argument;
	RelataLoss *loss = erasure->loss;
	const RelataStoredTable *table;

	PushActiveSnapshot(GetLatestSnapshot());
	table = relata_target_lock(erasure->relid);
	relata_scope_find(&erasure->scope, erasure->relid, erasure->key, erasure->row_ids);
	if (erasure->key != NULL && JB_ROOT_COUNT(erasure->key) == 1)
		erasure->node_ids =
			list_make1(relata_key_member_text(linitial(relata_key_members(erasure->key)), TEXTOID));
	loss->keys = relata_mentions_begin(NULL);
	if (erasure->node_ids != NIL)
		relata_mentions_add_text(loss->keys, linitial(erasure->node_ids));
	remove_rows(erasure);
	relata_holders_clear(loss);

	relata_remains_in_scope(loss, &erasure->scope);
	relata_id_set_normalize(&erasure->sources);
	relata_remains_sources(loss, &erasure->sources);
	if (relata_loss_is_empty(loss))
		ereport(NOTICE, (errmsg("no row of table \"%s\" matched, so %s erased",
								relata_target_name(table),
								loss->actors != NIL ? "only actors were" : "nothing was")));
	else
	{
		if (erasure->list_derived)
			relata_remains_derived(loss);
		else
			appendStringInfoString(&loss->findings, "derived_unlisted unknown\n");
		relata_remains_edges(loss, erasure->node_ids);
		relata_remains_materialized(loss);
	}
	erasure->receipt = loss->dry_run ? relata_receipt_preview(loss) :
									   relata_receipt_issue(loss, erasure->reason, "forget");
	PopActiveSnapshot();
}

static bool
is_given(FunctionCallInfo fcinfo, int argument)
{
	return argument < PG_NARGS() && !PG_ARGISNULL(argument);
}

/*
 * Return a Boolean argument, or false if the call has none.  A null is refused:
 * one reading of it would erase too much, and the other too little.
 */
static bool
flag_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
	relata_refuse_null(argument < PG_NARGS() && PG_ARGISNULL(argument), name);
	return argument < PG_NARGS() && PG_GETARG_BOOL(argument);
}

PG_FUNCTION_INFO_V1(relata_forget);
/*
 * SQL function relata.forget(): erase every version of some rows, and return a
 * signed receipt.
 */
Datum
relata_forget(PG_FUNCTION_ARGS)
{
	Erasure erasure = {
		.relid = PG_GETARG_OID(ARG_TABLE),
		.key = is_given(fcinfo, ARG_KEY) ? PG_GETARG_JSONB_P(ARG_KEY) : NULL,
		.row_ids = is_given(fcinfo, ARG_ROW_IDS) ? PG_GETARG_ARRAYTYPE_P(ARG_ROW_IDS) : NULL,
		.list_derived = is_given(fcinfo, ARG_LIST_DERIVED) && PG_GETARG_BOOL(ARG_LIST_DERIVED),
		.loss = relata_loss_begin(RELATA_LOSS_ROWS)};

	erasure.scope.cascade = flag_argument(fcinfo, ARG_CASCADE, "cascade");
	erasure.scope.search_children = erasure.list_derived;
	erasure.loss->dry_run = flag_argument(fcinfo, ARG_DRY_RUN, "dry_run");
	if (is_given(fcinfo, ARG_KEEP_EXHIBITS))
		erasure.loss->keep_exhibits =
			relata_target_names(PG_GETARG_ARRAYTYPE_P(ARG_KEEP_EXHIBITS), "keep_exhibits");
	if (is_given(fcinfo, ARG_ACTORS))
		erasure.loss->actors = relata_target_names(PG_GETARG_ARRAYTYPE_P(ARG_ACTORS), "actors");
	if (!erasure.loss->dry_run || is_given(fcinfo, ARG_REASON))
		erasure.reason = relata_erasure_reason(
			is_given(fcinfo, ARG_REASON) ? PG_GETARG_TEXT_PP(ARG_REASON) : NULL);
	relata_refuse_null(PG_ARGISNULL(ARG_TABLE), "table");
	PreventCommandIfReadOnly("relata.forget()");

	if (erasure.loss->dry_run)
	{
		ErrorData *error = relata_try(RELATA_TRY_AND_UNDO, erase, &erasure);

		if (error != NULL)
			ReThrowError(error);
	}
	else
		erase(&erasure);
	PG_RETURN_TEXT_P(cstring_to_text(erasure.receipt));
}
