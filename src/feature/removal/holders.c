/*-------------------------------------------------------------------------
 * holders.c
 *		The one list of everything that can hold a row's values.
 *
 * A remover deletes versions and then calls relata_holders_clear().  It knows of no other
 * copy.  Every table of the extension is in the list, with the routine that clears it or
 * the reason why it needs none, and the test "holders" fails for one that is not.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/extension.h"
#include "core/segment/relation.h"
#include "feature/apply/receipts.h"
#include "feature/exhibit/erase.h"
#include "feature/jobs/erase.h"
#include "feature/removal/free_text.h"
#include "feature/removal/holders.h"
#include "feature/removal/records.h"
#include "feature/removal/statistics.h"

#define ERASURE RELATA_LOSS_ERASURE
#define TABLE RELATA_LOSS_TABLE
#define EXPIRED RELATA_LOSS_EXPIRED
#define MIRRORED RELATA_LOSS_MIRRORED

typedef struct Holder
{
	const char *tables; /* of the extension, with commas between them */
	int kinds;			/* the RelataLossKinds for which "clear" is called */

	/* Returns whether dead tuples of those tables may now hold what was lost. */
	bool (*clear)(RelataLoss *loss);
} Holder;

static bool note_versions(RelataLoss *loss);
static bool note_lifted_holds(RelataLoss *loss);

/*
 * They are cleared in this order.  What a mirror receives from its publisher has been cleared
 * there, so MIRRORED is for what it makes by itself.
 */
static const Holder holders[] = {
	{"", ERASURE | MIRRORED, note_versions},
	{"commit_log, commit_packs", ERASURE, relata_records_clear},
	{"erasure_log", ERASURE, relata_erasure_log_clear},
	{"read_log", ERASURE, relata_read_log_clear},
	{"event_log", ERASURE, relata_events_list},
	{"held_rows", ERASURE, note_lifted_holds},
	{"job_log, job_pages", ERASURE | TABLE | EXPIRED | MIRRORED, relata_jobs_clear},
	{"receipt_log", ERASURE | TABLE, relata_operations_clear},
	{"stream_row_log", RELATA_LOSS_ROWS | TABLE, relata_stream_keys_clear},
	{"", ERASURE | TABLE | EXPIRED | MIRRORED, relata_statistics_clear},

	/* After the records, which a link may have read. */
	{"exhibit_links, pinned_times", ERASURE | TABLE | EXPIRED, relata_exhibits_clear},

	/* Names that others go by.  Every receipt says that these stay. */
	{.tables = "object_names, stream_log, watch_list"},

	/* Hashes under a salt that goes with the row. */
	{.tables = "ledger, ledger_removed"},

	/* Ids, times and counts. */
	{.tables = "erased_relations, horizons, job_reads, job_stops, kin_log, loading"},
	{.tables = "removed_rows, reshaping, table_log, table_runs, watch_progress"},

	/* Definitions, such as PostgreSQL's own catalogs hold. */
	{.tables = "edge_tables, registered_dependencies, schema_log, staged_alters"},
};

static List *
tables_of(const Holder *holder)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(holder->tables), ',', &names))
		elog(ERROR, "malformed list of tables: %s", holder->tables);
	return names;
}

/*
 * Note that the tables, their companions, history and segments need VACUUM.  The
 * remover has deleted the versions themselves.
 */
static bool
note_versions(RelataLoss *loss)
{
	foreach_ptr(const RelataTableLoss, item, loss->tables)
	{
		const RelataStoredTable *table = item->table;

		relata_loss_needs_vacuum(loss, table->relid);
		if (OidIsValid(table->relid))
			relata_loss_needs_vacuum(loss, relata_table(table->relid)->companion);
		relata_loss_needs_vacuum(loss, table->history);
		relata_loss_needs_vacuum(loss, relata_segments_relation(table->history, true));
	}
	foreach_ptr(const RelataPlainLoss, item, loss->plain_tables)
		relata_loss_needs_vacuum(loss, item->relid);
	return false;
}

/*
 * Have the table of holds vacuumed.  No hold with the rows' key is in force,
 * but one that was lifted has left dead tuples.
 */
static bool
note_lifted_holds(RelataLoss *loss)
{
	return true;
}

/*
 * Note a version that an erasure removes or redacts.  Its values are noted apart, in
 * lost->mentions.  This may be called in short-lived memory.
 */
void
relata_erasure_note_version(RelataLoss *loss, RelataTableLoss *lost, const RelataVersion *version)
{
	MemoryContext caller = MemoryContextSwitchTo(loss->context);

	Assert(loss->kind & ERASURE);
	if (lost->records == NULL)
		lost->records = relata_record_uses_begin(lost->table->id);
	relata_id_set_add(&lost->rows, version->row_id, version->row_id);
	MemoryContextSwitchTo(caller);
	relata_record_uses_add(lost->records, version);
	lost->versions++;
	lost->earliest = Min(lost->earliest, version->system_from);
}

/*
 * Clear every copy of what a removal took.  The caller has removed it from all tables of the
 * loss, and the active snapshot no longer sees it.  No privileges are checked.
 */
void
relata_holders_clear(RelataLoss *loss)
{
	foreach_ptr(RelataTableLoss, table, loss->tables)
		relata_id_set_normalize(&table->rows);
	for (size_t i = 0; i < lengthof(holders); i++)
	{
		if ((holders[i].kinds & loss->kind) != 0 && holders[i].clear(loss))
		{
			foreach_ptr(const char, name, tables_of(&holders[i]))
				relata_loss_needs_vacuum(loss, relata_extension_relid(name));
		}
		CommandCounterIncrement();
	}
}

PG_FUNCTION_INFO_V1(relata_holder_tables);
/* The tables in the list.  The extension does not declare this function; its test does. */
Datum
relata_holder_tables(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = relata_return_set(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	ListCell *cell;

	for (size_t i = 0; i < lengthof(holders); i++)
	{
		foreach(cell, tables_of(&holders[i]))
		{
			Datum name = CStringGetTextDatum(lfirst(cell));

			relata_return_row(result, &name, NULL);
		}
	}
	return (Datum) 0;
}
