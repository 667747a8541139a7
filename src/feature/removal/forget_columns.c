/*-------------------------------------------------------------------------
 * forget_columns.c
 *		relata.forget_columns(): erase the past values of some columns.
 *
 * Every version in history loses them, and that includes what a DELETE has left.  A NULL is
 * erased like any other value, since which rows had none can be the secret.  Live rows keep their
 * values, but for those that a companion has kept of a dropped column.
 *
 * The rows' earlier histories lose them too, under the names that the columns had there.
 *
 * The work goes in rounds, each over a stretch of row ids.  A round first notes the rows and the
 * values that it will erase, and if those do not fit in memory it starts again with fewer.  It
 * then changes the versions (see feature/ledger/redaction.c), and has the other copies cleared.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/try.h"
#include "core/catalog/mirror.h"
#include "core/segment/layout.h"
#include "core/segment/remove.h"
#include "core/store/holds.h"
#include "core/store/removed_rows.h"
#include "core/table/column_map.h"
#include "core/table/commit.h"
#include "core/value/text_settings.h"
#include "feature/ledger/redaction.h"
#include "feature/ledger/removal.h"
#include "feature/removal/column_choice.h"
#include "feature/removal/holders.h"
#include "feature/removal/receipt.h"
#include "feature/removal/remains.h"
#include "feature/removal/target.h"

#define RECORDS_LABEL "provenance_records "

typedef struct ColumnErasure
{
	bool by_key;
	const char *reason;

	/* The sum of the rounds, for the receipt. */
	RelataLoss *loss;
	int64 records;

	/* The table, or the earlier history, whose turn it is. */
	const RelataStoredTable *table;
	RelataColumnChoice columns;
	RelataColumnChoice of_live; /* those of them that live versions lose */
	RelataIdSet wanted;
	RelataTableLoss *lost;
} ColumnErasure;

typedef struct Round
{
	const ColumnErasure *erasure;
	MemoryContext context;
	RelataIdRange stretch;
	RelataIdRange seen; /* the least and the greatest row that it has noted */
	RelataLoss *loss;
	RelataTableLoss *lost;
	RelataIdSet expired; /* rows of which retention has left traces; they are added to lost->rows */
	RelataRedaction *redaction;
} Round;

/* Returns false to stop the scan.  It is called in short-lived memory. */
typedef bool (*Visitor)(Round *round, RelataVersionScan *scan);

/*
 * Finish this transaction's checks on the table, and refuse if triggers are
 * pending.  Live rows are about to get new tuples, and a later check would skip
 * the old ones.
 */
static void
settle_checks(const RelataStoredTable *table)
{
	if (!OidIsValid(table->relid))
		return;
	foreach_oid(member, find_all_inheritors(table->relid, NoLock, NULL))
		if (AfterTriggerPendingOnRel(member))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_IN_USE),
					 errmsg("could not erase values of table \"%s\" because it has pending trigger "
							"events",
							get_rel_name(member)),
					 errhint("Run SET CONSTRAINTS ALL IMMEDIATE first.")));
	relata_settle_writes();
}

/*
 * A segment that is older than a column shows its default.  Once some versions lose that, it has
 * to be stored for the others, and there are types that only the heap can store.
 */
static void
expand_for_defaults(const ColumnErasure *erasure)
{
	Relation history = table_open(erasure->table->history, NoLock);
	const SegmentLayout *layout = relata_segment_layout(history);
	bool needed = false;

	table_close(history, NoLock);
	for (const SegmentColumn *column = layout->columns; column < layout->columns + layout->natts;
		 column++)
		needed |= column->has_default && column->type.form == FORM_NONE &&
				  bms_is_member(column->field - FIELD_SLOT_BASE, erasure->columns.slots);
	if (needed)
		relata_segments_expand(erasure->table->history, false);
}

/* The columns that the scan's version can lose. */
static const RelataColumnChoice *
columns_of(const ColumnErasure *erasure, RelataVersionScan *scan)
{
	return relata_version_scan_is_in_table(scan) ? &erasure->of_live : &erasure->columns;
}

/* Those of the chosen columns in which live versions may have values that the table does not. */
static RelataColumnChoice
dropped_columns(const ColumnErasure *erasure)
{
	const RelataRevision *present = llast(erasure->table->revisions);
	RelataColumnChoice dropped = {0};

	if (!OidIsValid(erasure->table->relid) || !relata_table(erasure->table->relid)->has_companion)
		return dropped;
	dropped.ids = bms_copy(erasure->columns.ids);
	dropped.slots = bms_copy(erasure->columns.slots);
	for (int i = 0; i < present->ncolumns; i++)
	{
		dropped.ids = bms_del_member(dropped.ids, present->columns[i].id);
		dropped.slots = bms_del_member(dropped.slots, present->columns[i].slot);
	}
	return dropped;
}

/* Does the scan's version have a value to lose, or a NULL that it was written with? */
static bool
loses_values(const ColumnErasure *erasure, RelataVersionScan *scan)
{
	const RelataColumnChoice *columns = columns_of(erasure, scan);
	const RelataTag *tag = &relata_version_scan_current(scan)->tag;
	bool isnull = true;
	Oid type;

	for (int id = -1; (id = bms_next_member(columns->ids, id)) >= 0;)
	{
		const RelataRevisionColumn *column =
			relata_revision_column(relata_version_scan_revision(scan), id);

		if (!relata_tag_is_erased(tag, id) && column != NULL && !column->excluded)
			return true;
	}
	for (int slot = -1; isnull && (slot = bms_next_member(columns->slots, slot)) >= 0;)
		relata_version_scan_value(scan, slot, &type, &isnull);
	return !isnull;
}

/* Visit the versions of the wanted rows in the round's stretch.  False if the visitor stopped. */
static bool
visit_versions(Round *round, Visitor visit)
{
	const RelataIdSet *wanted = &round->erasure->wanted;
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata erased version",
												  ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	RelataVersionScan *scan = relata_version_scan_begin(round->erasure->table, snapshot);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool going = true;

	for (int i = 0; i < wanted->count && going; i++)
	{
		int64 first = Max(wanted->ranges[i].first, round->stretch.first);
		int64 last = Min(wanted->ranges[i].last, round->stretch.last);

		if (first > last)
			continue;
		if (first == 1 && last == PG_INT64_MAX)
			relata_version_scan_all(scan);
		else
			relata_version_scan_rows(scan, first, last);
		for (; going && relata_version_scan_next(scan) != NULL; MemoryContextReset(scratch))
			going = visit(round, scan);
	}
	MemoryContextSwitchTo(caller);
	relata_version_scan_end(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	return going;
}

/* Note a row.  False if memory is used up, and a shorter stretch would help. */
static bool
has_room_after(Round *round, int64 row_id)
{
	round->seen = (RelataIdRange){Min(round->seen.first, row_id), Max(round->seen.last, row_id)};
	return round->seen.first == round->seen.last ||
		   MemoryContextMemAllocated(round->context, true) / 1024 <=
			   (Size) maintenance_work_mem / 2;
}

static bool
note_version(Round *round, RelataVersionScan *scan)
{
	const RelataColumnChoice *columns = columns_of(round->erasure, scan);
	const RelataVersion *version = relata_version_scan_current(scan);

	if (!loses_values(round->erasure, scan))
		return true;
	for (int slot = -1; (slot = bms_next_member(columns->slots, slot)) >= 0;)
		relata_mentions_add_slot(round->lost->mentions, scan, slot);
	relata_erasure_note_version(round->loss, round->lost, version);
	return has_room_after(round, version->row_id);
}

/* A version that retention has removed left hashes too, whose salt the row can still make. */
static void
note_trace(const RelataTrace *trace, void *argument)
{
	Round *round = argument;
	int64 id = trace->row_id;
	MemoryContext caller;

	if (trace->superseded || id < round->stretch.first || id > round->stretch.last ||
		!relata_id_set_overlaps(&round->erasure->wanted, id, id) || !has_room_after(round, id))
		return;
	caller = MemoryContextSwitchTo(round->context);
	relata_id_set_add(&round->expired, id, id);
	MemoryContextSwitchTo(caller);
}

/* Begin a round, and note what it will erase.  False if that does not fit in memory. */
static bool
survey(Round *round)
{
	const RelataStoredTable *table = round->erasure->table;
	int level = relata_text_settings_pin();
	MemoryContext caller;
	bool fits;

	MemoryContextReset(round->context);
	caller = MemoryContextSwitchTo(round->context);
	round->loss = relata_loss_begin(RELATA_LOSS_COLUMNS);
	round->loss->keep_exhibits = round->erasure->loss->keep_exhibits;
	round->lost = relata_loss_add_table(round->loss, table);
	round->expired = (RelataIdSet){0};
	round->seen = (RelataIdRange){PG_INT64_MAX, 0};
	MemoryContextSwitchTo(caller);

	fits = visit_versions(round, note_version);
	AtEOXact_GUC(true, level);
	if (fits)
		relata_removed_visit(table->id, DT_NOBEGIN, GetActiveSnapshot(), note_trace, round);
	return fits &&
		   (round->seen.first > round->seen.last || has_room_after(round, round->seen.first));
}

static bool
redact_version(Round *round, RelataVersionScan *scan)
{
	int64 id = relata_version_scan_current(scan)->row_id;

	if (!relata_id_set_overlaps(&round->lost->rows, id, id))
		return true;
	relata_redaction_add(round->redaction, scan, loses_values(round->erasure, scan));
	round->lost->has_new_secrets = true;
	return true;
}

/*
 * Merge one round's findings into the receipt's, which has each line once, and
 * one count of records.
 */
static void
add_findings(ColumnErasure *erasure, const char *lines)
{
	StringInfo findings = &erasure->loss->findings;

	for (const char *end; (end = strchr(lines, '\n')) != NULL; lines = end + 1)
	{
		const char *line = pnstrdup(lines, end + 1 - lines);

		if (strncmp(line, RECORDS_LABEL, strlen(RECORDS_LABEL)) == 0)
			erasure->records += strtoi64(line + strlen(RECORDS_LABEL), NULL, 10);
		else if (strstr(findings->data, psprintf("\n%s", line)) == NULL)
			appendStringInfoString(findings, line);
	}
}

/* Erase what the round has noted, and add that to the receipt. */
static void
finish_round(ColumnErasure *erasure, Round *round)
{
	const RelataStoredTable *table = erasure->table;
	RelataIdSet *rows = &round->lost->rows;
	MemoryContext caller;

	relata_id_set_normalize(rows);
	relata_require_not_held(table->id, rows, relata_target_name(table));
	erasure->lost->versions += round->lost->versions;

	/* Only the rows that a key chose are listed, as the others may be any number. */
	if (erasure->by_key)
		relata_id_set_unite(&erasure->lost->rows, rows);
	else
		erasure->lost->unlisted_rows += relata_id_set_size(rows);

	caller = MemoryContextSwitchTo(round->context);
	relata_id_set_normalize(&round->expired);
	relata_id_set_unite(rows, &round->expired);
	round->redaction = relata_redaction_begin(table, erasure->columns.ids, erasure->columns.slots);
	visit_versions(round, redact_version);
	relata_redaction_end(round->redaction);
	relata_renew_snapshot();
	relata_holders_clear(round->loss);
	MemoryContextSwitchTo(caller);

	erasure->reason = relata_loss_blank(round->loss, erasure->reason);
	erasure->lost->has_new_secrets |= round->lost->has_new_secrets;
	add_findings(erasure, round->loss->findings.data);
	foreach_oid(relid, round->loss->to_vacuum)
		relata_loss_needs_vacuum(erasure->loss, relid);
}

static void
erase_in_rounds(ColumnErasure *erasure)
{
	Round round = {.erasure = erasure, .stretch = {1, PG_INT64_MAX}};
	List *later = NIL; /* of RelataIdRanges, the next first */

	round.context = AllocSetContextCreate(CurrentMemoryContext, "relata erasure round",
										  ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		if (!survey(&round))
		{
			RelataIdRange *rest = palloc_object(RelataIdRange);

			*rest = (RelataIdRange){round.seen.first + (round.seen.last - round.seen.first) / 2 + 1,
									round.stretch.last};
			round.stretch.last = rest->first - 1;
			later = lcons(rest, later);
			continue;
		}
		if (round.seen.first <= round.seen.last)
			finish_round(erasure, &round);
		if (later == NIL)
			break;
		round.stretch = *(RelataIdRange *) linitial(later);
		later = list_delete_first(later);
	}
	MemoryContextDelete(round.context);
}

/* Erase the chosen columns from the wanted rows of the table whose turn it is. */
static void
erase_from_table(ColumnErasure *erasure)
{
	StringInfo names = makeStringInfo();

	erasure->of_live = dropped_columns(erasure);
	settle_checks(erasure->table);
	expand_for_defaults(erasure);
	relata_renew_snapshot();
	foreach_ptr(const char, name, erasure->columns.names)
		appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "", quote_identifier(name));
	erasure->lost = relata_loss_add_table(erasure->loss, erasure->table);
	erasure->lost->columns = names->data;
	erase_in_rounds(erasure);
	for (int slot = -1; (slot = bms_next_member(erasure->columns.doubtful, slot)) >= 0;)
		relata_receipt_line(&erasure->loss->findings, "hidden_column",
							relata_qualified_name(erasure->table->history),
							relata_hidden_column_name(slot));
}

/* What the columns that were named were called when their rows left a life. */
static List *
names_in(const RelataLife *life, List *named)
{
	const RelataLife *next = life->successor;

	if (next == NULL)
		return named;
	named = names_in(next, named);
	return next->table != NULL ? relata_column_names_at(next->table, named, life->entered_at) :
								 named;
}

static void
choose_again(void *argument)
{
	ColumnErasure *erasure = argument;

	erasure->columns = relata_choose_columns(erasure->table, erasure->columns.names);
}

/*
 * Erase what can be erased from an earlier history.  Returns false if it lacks a column, which may
 * have been renamed while the table was plain, or if it refuses one.
 */
static bool
erase_from_earlier(ColumnErasure *erasure, const RelataScopeTable *entry, List *names)
{
	const RelataTableLoss *lost;
	ErrorData *error;
	bool has_all = true;

	erasure->table = entry->rows.table;
	erasure->wanted = entry->rows.ids;
	erasure->columns = (RelataColumnChoice){0};
	foreach_ptr(char, name, names)
	{
		if (relata_has_had_column(erasure->table, name))
			erasure->columns.names = lappend(erasure->columns.names, name);
		else
			has_all = false;
	}
	if (erasure->columns.names == NIL)
		return false;
	error = relata_try(RELATA_TRY_AND_UNDO, choose_again, erasure);
	if (error != NULL && error->sqlerrcode != ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		ReThrowError(error);
	if (error != NULL)
		return false;
	erase_from_table(erasure);
	lost = erasure->lost;
	if (lost->versions > 0)
		relata_receipt_line(&erasure->loss->findings, "earlier",
							relata_qualified_name(entry->rows.relid),
							psprintf("rows " INT64_FORMAT " versions " INT64_FORMAT,
									 relata_id_set_size(&lost->rows) + lost->unlisted_rows,
									 lost->versions));
	return has_all;
}

/* Go through the other tables that have had the rows, and name those that may keep the values. */
static void
erase_from_other_lives(ColumnErasure *erasure, const RelataScope *scope, List *named)
{
	const RelataScopeTable *first = linitial(scope->tables);

	foreach_ptr(const RelataScopeTable, entry, list_copy_tail(scope->tables, 1))
	{
		const char *name = relata_qualified_name(entry->rows.relid);
		bool is_done = false;

		foreach_ptr(const RelataLife, life, first->lives->all)
			if (entry->is_erased && life->table_id == entry->rows.table->id)
				is_done = erase_from_earlier(erasure, entry, names_in(life, named));
		if (is_done && !entry->is_unsearched)
			continue;
		relata_receipt_line(&erasure->loss->findings, "other_history", name, NULL);
		ereport(NOTICE, (errmsg("past values of these rows may remain in %s", name),
						 errhint("Call relata.forget_columns() on it too.")));
	}
}

static char *
finish_receipt(ColumnErasure *erasure)
{
	RelataLoss *loss = erasure->loss;
	const RelataTableLoss *named = linitial(loss->tables);
	int64 versions = 0;

	foreach_ptr(const RelataTableLoss, lost, loss->tables)
		versions += lost->versions;
	if (versions == 0)
		ereport(NOTICE, (errmsg("no past version in table \"%s\" had values to erase",
								relata_target_name(named->table))));
	if (!relata_loss_is_empty(loss))
	{
		appendStringInfo(&loss->findings, RECORDS_LABEL INT64_FORMAT "\n", erasure->records);
		relata_remains_materialized(loss);
	}
	relata_receipt_line(&loss->findings, "not_reached",
						"the values in live rows, in other columns and in the columns' defaults",
						NULL);
	relata_receipt_line(&loss->findings, "not_reached",
						"copies made from the change feed or the plugin, unless they act on its "
						"event",
						NULL);
	return relata_receipt_issue(loss, erasure->reason, "forget_columns");
}

static List *
column_names(ArrayType *array)
{
	if (array == NULL || ARR_NDIM(array) == 0 || array_contains_nulls(array))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("columns must be an array of one or more names"),
						errhint("To erase whole rows, use relata.forget().")));
	return relata_target_names(array, "columns");
}

PG_FUNCTION_INFO_V1(relata_forget_columns);
/*
 * SQL function relata.forget_columns(): erase the past values of some columns,
 * and return a signed receipt.
 */
Datum
relata_forget_columns(PG_FUNCTION_ARGS)
{
	ColumnErasure erasure = {.by_key = !PG_ARGISNULL(2),
							 .loss = relata_loss_begin(RELATA_LOSS_COLUMNS)};
	RelataScope scope = {.skip_children = true, .all_rows = !erasure.by_key};
	char *receipt;

	relata_refuse_null(PG_ARGISNULL(0), "table");
	erasure.reason = relata_erasure_reason(PG_ARGISNULL(3) ? NULL : PG_GETARG_TEXT_PP(3));
	PreventCommandIfReadOnly("relata.forget_columns()");
	PushActiveSnapshot(GetLatestSnapshot());
	erasure.table = relata_target_lock(PG_GETARG_OID(0));
	if (relata_is_mirror(relata_relation(erasure.table->history)))
		relata_mirror_refuse("erase values");
	erasure.columns = relata_choose_columns(
		erasure.table, column_names(PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1)));
	if (!PG_ARGISNULL(4))
		erasure.loss->keep_exhibits =
			relata_target_names(PG_GETARG_ARRAYTYPE_P(4), "keep_exhibits");
	relata_scope_find(&scope, PG_GETARG_OID(0), erasure.by_key ? PG_GETARG_JSONB_P(2) : NULL, NULL);
	erasure.wanted = ((const RelataScopeTable *) linitial(scope.tables))->rows.ids;

	foreach_ptr(const char, name, erasure.columns.names)
		relata_receipt_line(&erasure.loss->findings, "column", name, NULL);
	erase_from_table(&erasure);
	erase_from_other_lives(&erasure, &scope, erasure.columns.names);
	receipt = finish_receipt(&erasure);
	PopActiveSnapshot();
	PG_RETURN_TEXT_P(cstring_to_text(receipt));
}
