/*-------------------------------------------------------------------------
 * verify.c
 *		relata.verify(): compare the database with its ledger, and that with a checkpoint.
 *
 * Every table is read whole, whatever the commit log lists, so a version that no commit
 * wrote is found too.  Others may write meanwhile.  The ledger is taken first and the
 * logs last, so all that the ledger has is in the tables as they are read, and all that
 * is in the tables has its commit in the logs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/clock.h"
#include "core/clock/stable_time.h"
#include "feature/ledger/checkpoint.h"
#include "feature/ledger/compare.h"
#include "feature/ledger/faults.h"
#include "feature/ledger/inspect.h"
#include "feature/ledger/log_entry.h"
#include "feature/ledger/pairs.h"
#include "feature/ledger/removal.h"
#include "upcalls.h"

typedef struct Verification
{
	RelataComparison comparison;
	RelataEntries *entries;
	uint64 table_id;	/* the one that is being read */
	TimestampTz commit; /* likewise */
} Verification;

/* The next table that has a revision, and so is covered; 0 at the end. */
static uint64
table_after(uint64 table_id)
{
	RelataOwnScan *scan;
	ScanKeyData key;
	uint64 next = 0;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_INT8GT, UInt64GetDatum(table_id));
	scan = relata_own_scan_begin("schema_log", AccessShareLock, NULL, table_id != 0, &key);
	while (next == 0 && relata_own_scan_next(scan, ForwardScanDirection))
		next = DatumGetUInt64(scan->values[0]);
	relata_own_scan_end(scan);
	return next;
}

static void
read_table(void *argument)
{
	const Verification *verification = argument;
	RelataInspection inspection = relata_inspection(verification->table_id,
													verification->comparison.faults);

	relata_table_gather(verification->entries, &inspection.reading);
	if (inspection.reading.table != NULL && OidIsValid(inspection.reading.table->relid))
		relata_check_pairs(inspection.reading.table->relid, verification->comparison.faults);
}

static void
read_tables(Verification *verification)
{
	RelataComparison *comparison = &verification->comparison;

	while ((verification->table_id = table_after(verification->table_id)) != 0)
	{
		ErrorData *error = relata_apart(read_table, verification);

		if (error == NULL)
			continue;
		relata_fault_from_error(comparison->faults, verification->table_id, RELATA_NO_COMMIT,
								error);
		comparison->unreadable =
			lappend(comparison->unreadable,
					relata_copy(verification->table_id));
	}
}

/*
 * Add the commit log's entries.  If called again after an error, it resumes
 * after the commit that failed.
 */
static void
read_commits(void *argument)
{
	Verification *verification = argument;
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "relata commit",
													  ALLOCSET_DEFAULT_SIZES);
	RelataCommitScan *scan = relata_commit_scan_seen(verification->commit,
													 RegisterSnapshot(GetLatestSnapshot()));
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);

		verification->commit = commit.clock.stamp;
		relata_commit_gather(verification->entries, &commit);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	relata_commit_scan_end(scan);
}

/* Pass over the next pack of the commit log, which cannot be read.  False if there is none. */
static bool
skip_pack(Verification *verification)
{
	verification->commit =
		relata_commit_pack_end(verification->commit, ForwardScanDirection, SnapshotSelf);
	return !TIMESTAMP_IS_NOBEGIN(verification->commit);
}

static void
report_hidden_commits(RelataFaults *faults, Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_hidden(snapshot);
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
		relata_fault(faults, 0, commit.clock.stamp, "commit added",
					 "A row was added to relata.commit_log among those that are packed.");
	relata_commit_scan_end(scan);
}

static void
read_logs(Verification *verification)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TimestampTz failed_at = DT_NOEND;
	ErrorData *error;

	relata_events_gather(verification->entries, DT_NOBEGIN, snapshot);
	relata_removals_gather(verification->entries, DT_NOBEGIN, snapshot, NULL, NULL);
	relata_revisions_gather(verification->entries, DT_NOBEGIN, snapshot);
	report_hidden_commits(verification->comparison.faults, snapshot);
	UnregisterSnapshot(snapshot);
	verification->commit = DT_NOBEGIN;
	while ((error = relata_apart(read_commits, verification)) != NULL)
	{
		if (verification->commit != failed_at)
		{
			failed_at = verification->commit;
			relata_fault_from_error(verification->comparison.faults, 0, failed_at, error);
		}
		else if (error->sqlerrcode != ERRCODE_DATA_CORRUPTED || !skip_pack(verification))
			ReThrowError(error);
	}
}

static void
warn_of_uncovered(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	foreach_ptr(const uint64, table_id, relata_stored_table_ids())
	{
		uint64 id = *table_id;
		const RelataStoredTable *table = table_after(id - 1) != id ?
											 relata_stored_table(id, snapshot) :
											 NULL;

		if (table != NULL)
			ereport(WARNING,
					(errmsg("table \"%s\" is not in the ledger",
							((const RelataRevision *) llast(table->revisions))->table_name),
					 errdetail("It is not yet committed, or was restored without the logs of its "
							   "database."),
					 errhint("Its versions are sealed with its first write.")));
	}
	UnregisterSnapshot(snapshot);
}

PG_FUNCTION_INFO_V1(relata_verify);
/*
 * SQL function relata.verify(): a row for each way in which the database
 * differs from its ledger, or from a checkpoint.
 */
Datum
relata_verify(PG_FUNCTION_ARGS)
{
	Verification verification = {.comparison.faults = relata_faults_begin(fcinfo)};
	RelataComparison *comparison = &verification.comparison;
	MerkleCheckpoint checkpoint;

	if (!PG_ARGISNULL(0))
	{
		checkpoint = relata_checkpoint_read(text_to_cstring(PG_GETARG_TEXT_PP(0)));
		comparison->checkpoint = &checkpoint;
	}
	comparison->blocks = relata_block_scan_begin(PG_INT64_MIN, AccessShareLock);
	comparison->stable = relata_visible_time_in(comparison->blocks->snapshot);
	verification.entries = relata_entries_begin(DT_NOBEGIN, DT_NOEND);
	read_tables(&verification);
	read_logs(&verification);
	relata_compare(comparison, verification.entries);
	relata_entries_end(verification.entries);
	relata_own_scan_end(comparison->blocks);
	warn_of_uncovered();
	relata_upcalls.verify_more(comparison->faults);
	return (Datum) 0;
}
