/*-------------------------------------------------------------------------
 * flaw_report.c
 *		Have relata.verify() report the flaws that relata.repair() mends.
 *
 * They have a fault of their own, which takes the place of another only where what the ledger
 * has sealed shows that nothing else has changed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/ddl/virtual_columns.h"
#include "core/table/flaws.h"
#include "feature/ledger/explain.h"
#include "feature/ledger/flaw_report.h"
#include "feature/ledger/table_entries.h"
#include "feature/ledger/unstamped.h"

#define FAULT "needs repair"

struct RelataFlawReport
{
	RelataFaults *faults;
	RelataEntries *unstamped; /* the entries of the rows that commits are short of */
	bool any_unstamped;

	/* Of the table that is being read. */
	uint64 table_id;
	int64 counts[RELATA_FLAW_COUNT];
	int virtual_columns;
};

/* Begin a report of flaws, whose rows go to "faults". */
RelataFlawReport *
relata_flaw_report_begin(RelataFaults *faults)
{
	RelataFlawReport *report = palloc0_object(RelataFlawReport);

	report->faults = faults;
	return report;
}

/*
 * Try to explain by flaws why a commit's two leaves differ.  If they do, report
 * them and return true; otherwise the caller must report the difference.
 */
bool
relata_flaw_report_commit(RelataFlawReport *report, const RelataLeaf *sealed,
						  const RelataLeaf *found)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "relata explanation", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const RelataExplanation *explanation = relata_explain(sealed, found);
	bool explained = explanation != NULL;

	if (explained)
	{
		foreach_ptr(const uint64, table_id, relata_explanation_recomputed(explanation))
			relata_fault(
				report->faults, *table_id, sealed->stamp, FAULT,
				"A stale generated value that this commit sealed has been computed anew, as a "
				"restore does.");
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return explained;
}

static void
trace_table(void *argument)
{
	RelataFlawReport *report = argument;
	Snapshot snapshot;
	const RelataStoredTable *table = relata_lock_stored_table(report->table_id, &snapshot);
	HTAB *rows = table != NULL ? relata_unstamped_rows(table, snapshot) : NULL;
	const RelataUnstampedRow *row;
	HASH_SEQ_STATUS status;

	if (rows == NULL || hash_get_num_entries(rows) == 0 ||
		!relata_unstamped_are_missed(table, snapshot, rows))
		return;
	hash_seq_init(&status, rows);
	while ((row = hash_seq_search(&status)) != NULL)
	{
		RelataEntryKey key = {RELATA_PROVISIONAL, table->id, MERKLE_ENTRY_OPENING, row->row_id,
							  RELATA_PROVISIONAL};

		relata_entries_add(report->unstamped, key, row->opening);
	}
}

/*
 * Check the leaf made of versions that have the provisional time.  Returns true
 * if it consists only of rows that lost their stamps, and that logged commits
 * are missing; that is a flaw and not tampering.
 */
bool
relata_flaw_report_unstamped(RelataFlawReport *report, const RelataLeaf *found)
{
	RelataLeaf traced;
	bool same;

	report->any_unstamped = true;
	report->unstamped = relata_entries_begin(DT_NOBEGIN, DT_NOEND);
	foreach_ptr(const uint64, table_id, relata_stored_table_ids())
	{
		report->table_id = *table_id;
		relata_read_apart(trace_table, report);
	}
	same = relata_entries_next_leaf(report->unstamped, &traced, NIL) &&
		   merkle_hash_equal(&traced.hash, &found->hash);
	relata_entries_end(report->unstamped);
	return same;
}

static void
count_row(RelataFlaws *flaws, TupleTableSlot *row, int found, void *argument)
{
	RelataFlawReport *report = argument;

	for (int i = 0; i < RELATA_FLAW_COUNT; i++)
		report->counts[i] += (found >> i) & 1;
}

static void
count_flaws(void *argument)
{
	RelataFlawReport *report = argument;
	Snapshot snapshot;
	const RelataStoredTable *table = relata_lock_stored_table(report->table_id, &snapshot);

	memset(report->counts, 0, sizeof(report->counts));
	report->virtual_columns = 0;
	if (table == NULL || !OidIsValid(table->relid))
		return;
	relata_flaws_visit(table->relid, report->any_unstamped, count_row, report);
	report->virtual_columns = list_length(relata_virtual_columns(table->relid));
}

/* Report the flaws of the live rows, a line for each table and kind. */
void
relata_flaw_report_end(RelataFlawReport *report)
{
	foreach_ptr(const uint64, table_id, relata_stored_table_ids())
	{
		report->table_id = *table_id;
		if (!relata_read_apart(count_flaws, report))
			continue;
		for (int i = 0; i < RELATA_FLAW_COUNT; i++)
			if (report->counts[i] > 0)
				relata_fault(report->faults, report->table_id, RELATA_NO_COMMIT, FAULT,
							 psprintf("Live rows with %s: %lld.", relata_flaw_text(1 << i),
									  (long long) report->counts[i]));
		if (report->virtual_columns > 0)
			relata_fault(
				report->faults, report->table_id, RELATA_NO_COMMIT, FAULT,
				psprintf("Virtual columns, whose values are neither sealed nor streamed: %d.",
						 report->virtual_columns));
	}
}
