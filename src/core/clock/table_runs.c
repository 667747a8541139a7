/*-------------------------------------------------------------------------
 * table_runs.c
 *		A sparse index of the commit log, by table.
 *
 * It lets a reader of one table pass over the commits of all others.  The log is cut into
 * stretches of equally many commits.  A table has a run in each stretch that touched it, from its
 * first commit there to its last.
 *
 * No writer pays for this.  The sealer adds the commits that have become stable, and says how far
 * it has come in the run of table 0, which spans the last stretch.  That run's end is the horizon.
 * Beyond it, a reader must look at every commit.
 *
 * Runs are replaced as they grow, so they must be read with one MVCC snapshot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/indexing.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/event_log.h"
#include "core/clock/table_runs.h"
#include "core/common/own_scan.h"

#define RUNS "table_runs"
#define ALL_TABLES 0

#define STRETCH_COMMITS 256
#define STRETCHES_AT_ONCE 256

enum
{
	RUN_TABLE_ID,
	RUN_LAST,
	RUN_FIRST,
	RUN_COLUMNS
};

typedef struct TableRun
{
	uint64 table_id;
	RelataRun run;
} TableRun;

static RelataOwnScan *
scan_runs(uint64 table_id, ScanKeyData last, LOCKMODE lockmode, Snapshot snapshot)
{
	Assert(IsMVCCSnapshot(snapshot));
	return relata_own_scan_begin(RUNS, lockmode, snapshot,
								 KEYS(KEY_INT8(RUN_TABLE_ID + 1, table_id), last));
}

/* The first run that such a scan finds.  If there is none, both its stamps are "otherwise". */
static RelataRun
find_run(uint64 table_id, ScanKeyData last, ScanDirection direction, Snapshot snapshot,
		 TimestampTz otherwise)
{
	RelataRun run = {otherwise, otherwise};
	RelataOwnScan *scan;

	/* The extension may have yet to be updated. */
	if (!OidIsValid(relata_extension_relid(RUNS)))
		return run;
	scan = scan_runs(table_id, last, AccessShareLock, snapshot);
	if (relata_own_scan_next(scan, direction))
		run = (RelataRun){DatumGetTimestampTz(scan->values[RUN_FIRST]),
						  DatumGetTimestampTz(scan->values[RUN_LAST])};
	relata_own_scan_end(scan);
	return run;
}

/* A table's first run that ends after a time; all DT_NOEND if there is none. */
RelataRun
relata_run_ending_after(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	return find_run(table_id, KEY_AFTER(RUN_LAST + 1, time), ForwardScanDirection, snapshot,
					DT_NOEND);
}

/* A table's last run that ends at or before a time; all DT_NOBEGIN if there is none. */
RelataRun
relata_run_ended_by(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	return find_run(table_id,
					relata_scan_key(RUN_LAST + 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
									TimestampTzGetDatum(time)),
					BackwardScanDirection, snapshot, DT_NOBEGIN);
}

/* Each commit up to this stamp lies in a run of every table that it touched. */
TimestampTz
relata_runs_horizon(Snapshot snapshot)
{
	return relata_run_ended_by(ALL_TABLES, DT_NOEND, snapshot).last;
}

/* Store a run, in the place of the table's stored one that ends after "after". */
static void
store_run(const TableRun *entry, TimestampTz after, Snapshot snapshot)
{
	RelataOwnScan *scan = scan_runs(entry->table_id, KEY_AFTER(RUN_LAST + 1, after),
									RowExclusiveLock, snapshot);
	Datum values[RUN_COLUMNS] = {[RUN_TABLE_ID] = UInt64GetDatum(entry->table_id),
								 [RUN_LAST] = TimestampTzGetDatum(entry->run.last),
								 [RUN_FIRST] = TimestampTzGetDatum(entry->run.first)};
	bool nulls[RUN_COLUMNS] = {0};

	while (relata_own_scan_next(scan, ForwardScanDirection))
		CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	relata_own_scan_end(scan);
	relata_extension_insert(RUNS, values, nulls);
}

static void
note_commit(HTAB *runs, uint64 table_id, TimestampTz stamp)
{
	bool found;
	TableRun *entry = hash_search(runs, &table_id, HASH_ENTER, &found);

	if (found)
		entry->run = (RelataRun){Min(entry->run.first, stamp), Max(entry->run.last, stamp)};
	else
		entry->run = (RelataRun){stamp, stamp};
}

/* Note the tables that commits have written to, up to a stretch of them.  Returns how many. */
static int
note_writes(HTAB *runs, RelataRun *stretch, TimestampTz after, TimestampTz until,
			Snapshot snapshot)
{
	MemoryContext decoded = AllocSetContextCreate(CurrentMemoryContext, "relata commit part",
												  ALLOCSET_DEFAULT_SIZES);
	RelataCommitScan *log = relata_commit_scan_seen(after, snapshot);
	RelataCommit commit;
	int count = 0;

	while (relata_commit_scan_next(log, ForwardScanDirection, &commit) &&
		   commit.clock.stamp <= until && (commit.part > 0 || count < STRETCH_COMMITS))
	{
		MemoryContext caller = MemoryContextSwitchTo(decoded);

		if (commit.part == 0 && count++ == 0)
			stretch->first = commit.clock.stamp;
		stretch->last = commit.clock.stamp;
		foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit.changes))
			note_commit(runs, changes->table_id, commit.clock.stamp);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(decoded);
	}
	relata_commit_scan_end(log);
	return count;
}

/* Widen the runs to the events of a stretch, which need not come with a write. */
static void
note_events(HTAB *runs, RelataRun stretch, Snapshot snapshot)
{
	ScanKeyData key = KEY_AFTER(EVENT_STAMP + 1, stretch.first - 1);
	RelataOwnScan *scan = relata_own_scan_begin("event_log", AccessShareLock, snapshot, 1, &key);

	while (relata_own_scan_next(scan, ForwardScanDirection) &&
		   DatumGetTimestampTz(scan->values[EVENT_STAMP]) <= stretch.last)
		note_commit(runs, DatumGetUInt64(scan->values[EVENT_TABLE_ID]),
					DatumGetTimestampTz(scan->values[EVENT_STAMP]));
	relata_own_scan_end(scan);
}

/*
 * Bring the runs of the stretch that begins after "after" up to date, and return whether it is
 * complete.  *indexed is the last stretch as far as it has runs, both before and after.
 */
static bool
index_stretch(RelataRun *indexed, TimestampTz after, TimestampTz until, Snapshot snapshot)
{
	HASHCTL control = {.keysize = sizeof(uint64),
					   .entrysize = sizeof(TableRun),
					   .hcxt = CurrentMemoryContext};
	HTAB *runs = hash_create("relata runs", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	RelataRun stretch = {DT_NOBEGIN, DT_NOBEGIN};
	int count = note_writes(runs, &stretch, after, until, snapshot);
	HASH_SEQ_STATUS status;
	const TableRun *entry;

	if (stretch.last > indexed->last)
	{
		note_events(runs, stretch, snapshot);
		hash_seq_init(&status, runs);
		while ((entry = hash_seq_search(&status)) != NULL)
			if (entry->table_id != ALL_TABLES && entry->run.last > indexed->last)
				store_run(entry, after, snapshot);
		*indexed = stretch;
	}
	return count == STRETCH_COMMITS;
}

/*
 * Add the next commits up to "until", which must be stable in the snapshot.  One call does a
 * bounded amount of work, and returns true if more may be left.  Only the sealer's worker may call
 * it, and once in a transaction.
 */
bool
relata_runs_extend(TimestampTz until, Snapshot snapshot)
{
	RelataRun stored = relata_run_ended_by(ALL_TABLES, DT_NOEND, snapshot);
	TableRun all = {ALL_TABLES, stored};
	TimestampTz after = TIMESTAMP_IS_NOBEGIN(stored.first) ? DT_NOBEGIN : stored.first - 1;
	MemoryContext scratch;
	MemoryContext caller;
	bool more = true;

	if (until <= stored.last || !OidIsValid(relata_extension_relid(RUNS)))
		return false;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "relata stretch", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < STRETCHES_AT_ONCE && more; i++)
	{
		more = index_stretch(&all.run, after, until, snapshot);
		after = all.run.last;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (all.run.last > stored.last)
		store_run(&all, DT_NOBEGIN, snapshot);
	return more;
}
