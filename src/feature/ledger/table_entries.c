/*-------------------------------------------------------------------------
 * table_entries.c
 *		Gather the entries of one table's versions.
 *
 * Nothing that happens later changes a commit's entries: a version is only closed,
 * moved, given new columns, or replaced by its trace, which a redaction also leaves.  So
 * each table may be read in a snapshot of its own, and need be locked only while it is read.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/clock/clock.h"
#include "core/table/commit.h"
#include "core/value/text_settings.h"
#include "feature/ledger/explain.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/table_entries.h"

/*
 * Do some reading in a subtransaction, whose end gives up its locks and its memory.
 * Holding one table while waiting for the next could deadlock with a user's DDL.
 * Returns the error that it raised, if any.
 */
ErrorData *
relata_apart(void (*work)(void *argument), void *argument)
{
	relata_flush_history();
	return relata_try(RELATA_TRY_AND_FREE, work, argument);
}

/*
 * Lock a table, its partitions and its history for reading, and return it; NULL
 * if it is gone.  Either way *snapshot is set to a registered snapshot, which
 * the caller unregisters.  It is taken after the locks, so no table rewrite can
 * hide rows from it.
 */
RelataStoredTable *
relata_lock_stored_table(uint64 table_id, Snapshot *snapshot)
{
	const RelataStoredTable *table;

	relata_stored_table_lock_whole(table_id);
	*snapshot = RegisterSnapshot(GetLatestSnapshot());
	table = relata_stored_table(table_id, *snapshot);
	if (table != NULL && OidIsValid(table->relid))
		relata_table_leaves(table->relid, AccessShareLock);
	UnregisterSnapshot(*snapshot);
	*snapshot = RegisterSnapshot(GetLatestSnapshot());
	return relata_stored_table(table_id, *snapshot);
}

static bool
is_wanted(const RelataTableReading *reading, TimestampTz commit)
{
	return relata_entries_want(reading->entries, commit);
}

static void
add_trace(const RelataTrace *trace, void *argument)
{
	RelataTableReading *reading = argument;
	TimestampTz sealed = relata_sealing_commit(&reading->dating, trace);
	RelataEntryKey key = {sealed, reading->table_id, MERKLE_ENTRY_OPENING, trace->row_id,
						  trace->system_from};

	if (is_wanted(reading, key.stamp))
		relata_entries_add(reading->entries, key, trace->opening);
	key.kind = MERKLE_ENTRY_CONVERSION;
	for (int i = 0; i < trace->nconversions; i++)
	{
		key.stamp = trace->redacted ? Max(trace->conversions[i].commit, sealed) :
									  trace->conversions[i].commit;
		if (is_wanted(reading, key.stamp))
			relata_entries_add(reading->entries, key, trace->conversions[i].hash);
	}
	key.stamp = relata_closing_commit(&reading->dating, trace);
	key.kind = MERKLE_ENTRY_CLOSING;
	if (key.stamp != DT_NOEND && is_wanted(reading, key.stamp))
		relata_entries_add(reading->entries, key,
						   relata_encode_closing(reading->table_id, trace, NULL));
}

static void
add_scanned(RelataTableReading *reading, RelataVersionScan *scan)
{
	const RelataVersion *version;

	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		RelataTrace trace = relata_trace(version);
		TimestampTz commit = relata_sealing_commit(&reading->dating, &trace);

		if (is_wanted(reading, commit))
		{
			trace.opening = relata_encode_opening(reading->encoder, scan, NULL);
			relata_explain_opening(reading, scan, &trace.opening);
		}
		if (reading->whole || (trace.redacted && is_wanted(reading, commit)))
			relata_encode_conversions(reading->encoder, scan, &trace);
		add_trace(&trace, reading);
		if (reading->inspect != NULL)
			reading->inspect(reading, scan, commit);
	}
}

static void
add_stored(RelataTableReading *reading, Snapshot snapshot)
{
	RelataVersionScan *scan = relata_version_scan_begin(reading->table, snapshot);
	int settings = relata_text_settings_pin();

	reading->encoder = relata_encoder_begin(reading->table);
	if (reading->whole)
	{
		relata_version_scan_all(scan);
		add_scanned(reading, scan);
	}
	for (int i = 0; i < reading->nspans && !reading->whole; i++)
	{
		const RelataSpan *span = &reading->spans[i];

		relata_version_scan_during(scan, span->first, span->last, span->earliest, span->latest);
		add_scanned(reading, scan);
	}
	relata_encoder_end(reading->encoder);
	AtEOXact_GUC(true, settings);
	relata_version_scan_end(scan);
}

/* Add the entries that a table's traces give.  This takes no lock on the table. */
void
relata_table_gather_traces(RelataEntries *entries, RelataTableReading *reading, Snapshot snapshot)
{
	reading->entries = entries;
	reading->dating = relata_dating(reading->table_id,
									reading->table != NULL ?
										reading->table->revisions :
										relata_revisions(reading->table_id, snapshot));

	/* What was removed before the table arrived was never in the ledger. */
	if (reading->dating.arrival != RELATA_PROVISIONAL)
		relata_removed_visit(reading->table_id, Max(reading->after, reading->dating.arrival),
							 snapshot, add_trace, reading);
}

/*
 * Add the entries of one table's versions, as "reading" selects them, including
 * those of which only traces are left.  This locks the table and takes a new
 * snapshot; run it under relata_apart() to give the locks up afterwards.
 */
void
relata_table_gather(RelataEntries *entries, RelataTableReading *reading)
{
	Snapshot snapshot;

	reading->table = relata_lock_stored_table(reading->table_id, &snapshot);

	/* These come first, as thin leaves need them even if the versions cannot be read. */
	relata_table_gather_traces(entries, reading, snapshot);
	if (reading->table != NULL && reading->dating.arrival != RELATA_PROVISIONAL)
		add_stored(reading, snapshot);
	UnregisterSnapshot(snapshot);
}
