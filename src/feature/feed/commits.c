/*-------------------------------------------------------------------------
 * commits.c
 *		The commits that touched one table, in order.
 *
 * The commit log is read only where the table log says that the table may be
 * in it, so the cost does not grow with the commits of other tables.  No scan
 * here takes a predicate lock.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/columns.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"
#include "core/clock/table_log.h"
#include "feature/feed/commits.h"

/* The class of snapshot failures, for which later majors have no name. */
#define ERRCODE_HISTORY_MISSING MAKE_SQLSTATE('7', '2', '0', '0', '0')

/* Of a larger commit, the lowest are kept; the caller asks again for the rest. */
#define MOST_RANGES 32768

/* An ordered scan of a log that is only ever appended to. */
typedef struct LogScan
{
	Relation log;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	Snapshot snapshot;
} LogScan;

struct RelataTableCommits
{
	uint64 table_id;
	Snapshot snapshot;
	MemoryContext context;
	MemoryContext commit_context;
	LogScan entries;
	LogScan events;		 /* opened when first needed */
	TimestampTz entry;	 /* the next one, or DT_NOEND */
	TimestampTz covered; /* the entries so far cover the stamps before this */
	TimestampTz done;	 /* every commit up to here has been seen */
	RelataCommitScan *log;
	RelataCommit part; /* the row of "log" that is next */
};

static LogScan
log_scan_begin(const char *log, const char *index, int nkeys, Snapshot snapshot)
{
	LogScan scan = {.log = relata_extension_open(log, AccessShareLock), .snapshot = snapshot};

	scan.index = index_open(relata_extension_relid(index), AccessShareLock);
	scan.scan = index_beginscan(scan.log, scan.index, SnapshotAny, NULL, nkeys, 0);
	scan.slot = table_slot_create(scan.log, NULL);
	return scan;
}

static bool
log_scan_next(LogScan *scan, ScanDirection direction)
{
	CHECK_FOR_INTERRUPTS();
	while (index_getnext_slot(scan->scan, direction, scan->slot))
	{
		if (table_tuple_satisfies_snapshot(scan->log, scan->slot, scan->snapshot))
		{
			slot_getallattrs(scan->slot);
			return true;
		}
	}
	return false;
}

static void
log_scan_end(LogScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, AccessShareLock);
	table_close(scan->log, AccessShareLock);
}

static LogScan
entries_begin(uint64 table_id, StrategyNumber strategy, RegProcedure comparison, TimestampTz time,
			  Snapshot snapshot)
{
	LogScan scan = log_scan_begin("table_log", "table_log_index", 2, snapshot);
	ScanKeyData keys[2];

	keys[0] = KEY_INT8(1, table_id);
	ScanKeyInit(&keys[1], 2, strategy, comparison, TimestampTzGetDatum(time));
	index_rescan(scan.scan, keys, 2, NULL, 0);
	return scan;
}

static TimestampTz
entries_next(LogScan *entries, ScanDirection direction, TimestampTz otherwise)
{
	return log_scan_next(entries, direction) ? DatumGetTimestampTz(entries->slot->tts_values[1]) :
											   otherwise;
}

static void
events_seek(LogScan *events, StrategyNumber strategy, RegProcedure comparison, TimestampTz stamp)
{
	ScanKeyData key;

	ScanKeyInit(&key, 1, strategy, comparison, TimestampTzGetDatum(stamp));
	index_rescan(events->scan, &key, 1, NULL, 0);
}

static Datum
event_column(const LogScan *events, const char *name)
{
	return events->slot->tts_values[relata_column_in(RelationGetDescr(events->log), name) - 1];
}

/* The kind of the table's next event, or NULL. */
static const char *
events_next(LogScan *events, uint64 table_id)
{
	while (log_scan_next(events, ForwardScanDirection))
		if (DatumGetUInt64(event_column(events, "table_id")) == table_id)
			return TextDatumGetCString(event_column(events, "kind"));
	return NULL;
}

static int
read_events(RelataTableCommits *commits, TimestampTz stamp)
{
	static const struct
	{
		const char *kind;
		int did;
	} kinds[] = {
		{"create", RELATA_DID_ENROLL},
		{"adopt", RELATA_DID_ENROLL | RELATA_DID_LOAD},
		{"import", RELATA_DID_LOAD},
		{"forget", RELATA_DID_FORGET},
		{"forget_columns", RELATA_DID_FORGET_COLUMNS},
		{"attach", RELATA_DID_ATTACH},
		{"purge", RELATA_DID_PURGE},
		{"drop", RELATA_DID_DROP},
		{"release", RELATA_DID_DROP},
	};
	const char *kind;
	int did = 0;

	if (commits->events.log == NULL)
		commits->events = log_scan_begin("event_log", "event_log_pkey", 1, commits->snapshot);
	events_seek(&commits->events, BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ, stamp);
	while ((kind = events_next(&commits->events, commits->table_id)) != NULL)
		for (size_t i = 0; i < lengthof(kinds); i++)
			did |= strcmp(kind, kinds[i].kind) == 0 ? kinds[i].did : 0;
	return did;
}

/*
 * Raise the error that history which a cursor needs is gone.  "detail" says
 * what is wrong with the commit.
 */
void
relata_history_missing(const char *detail, TimestampTz stamp)
{
	ereport(ERROR,
			(errcode(ERRCODE_HISTORY_MISSING),
			 errmsg("history that the cursor needs is missing"),
			 errdetail("The commit of %s %s.", timestamptz_to_str(stamp), detail),
			 errhint("Start again with relata.open_snapshot().")));
}

/*
 * Begin a scan of the commits that wrote to a table with stamps later than
 * "after".  The snapshot must stay valid until relata_table_commits_end().  No
 * privileges are checked.
 */
RelataTableCommits *
relata_table_commits_begin(uint64 table_id, TimestampTz after, Snapshot snapshot)
{
	RelataTableCommits *commits = palloc0_object(RelataTableCommits);

	commits->table_id = table_id;
	commits->snapshot = snapshot;
	commits->context = CurrentMemoryContext;
	commits->commit_context = AllocSetContextCreate(CurrentMemoryContext, "relata table commit",
													ALLOCSET_DEFAULT_SIZES);
	commits->entries = entries_begin(table_id, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
									 TIMESTAMP_IS_NOBEGIN(after) ? after :
																   after - RELATA_TABLE_LOG_SPAN,
									 snapshot);
	commits->entry = entries_next(&commits->entries, ForwardScanDirection, DT_NOEND);
	commits->covered = DT_NOBEGIN;
	commits->done = after;
	return commits;
}

static void
fetch_part(RelataTableCommits *commits)
{
	if (!relata_commit_scan_next(commits->log, ForwardScanDirection, &commits->part))
		commits->part.clock.stamp = DT_NOEND;
}

static void
seek_log(RelataTableCommits *commits, TimestampTz after)
{
	if (commits->log != NULL)
		relata_commit_scan_end(commits->log);
	commits->log = relata_commit_scan_seen(after, commits->snapshot);
	fetch_part(commits);
}

/* Move to the next commit that an entry covers.  *named is whether one has its very stamp. */
static bool
find_candidate(RelataTableCommits *commits, bool *named)
{
	*named = false;
	if (commits->log == NULL && commits->entry == DT_NOEND)
		return false;
	if (commits->log == NULL)
		seek_log(commits, Max(commits->done, commits->entry - 1));
	for (;;)
	{
		TimestampTz stamp = commits->part.clock.stamp;

		while (commits->entry != DT_NOEND && commits->entry <= stamp)
		{
			if (commits->entry > commits->done && commits->entry < stamp)
				relata_history_missing("is not in the commit log", commits->entry);
			*named = commits->entry == stamp;
			commits->covered = commits->entry + RELATA_TABLE_LOG_SPAN;
			commits->entry = entries_next(&commits->entries, ForwardScanDirection, DT_NOEND);
		}
		if (stamp < commits->covered)
			return true;
		if (commits->entry == DT_NOEND)
			return false;
		seek_log(commits, commits->entry - 1);
	}
}

static void
add_rows(RelataTableCommit *commit, const RelataIdSet *rows, int64 after_row)
{
	for (int i = 0; i < rows->count && rows->ranges[i].first <= commit->listed_upto; i++)
		if (rows->ranges[i].last > after_row)
			relata_id_set_add(&commit->rows, rows->ranges[i].first,
							  Min(rows->ranges[i].last, commit->listed_upto));
	relata_id_set_normalize(&commit->rows);
	if (commit->rows.count > MOST_RANGES)
	{
		commit->rows.count = MOST_RANGES;
		commit->listed_upto = commit->rows.ranges[MOST_RANGES - 1].last;
	}
}

/*
 * Add the current commit log row's share of the table to *commit.  Returns
 * whether it has one.
 */
static bool
add_part(RelataTableCommits *commits, int64 after_row, RelataTableCommit *commit)
{
	MemoryContext decoded = AllocSetContextCreate(commits->commit_context, "relata commit part",
												  ALLOCSET_DEFAULT_SIZES);
	bool touched = false;
	List *tables;

	MemoryContextSwitchTo(decoded);
	tables = relata_changes_decode(commits->part.changes);
	MemoryContextSwitchTo(commits->commit_context);
	foreach_ptr(const RelataChanges, changes, tables)
	{
		if (changes->table_id != commits->table_id)
			continue;
		touched = true;
		commit->versions += changes->inserted + changes->updated + changes->closed;
		add_rows(commit, &changes->rows, after_row);
	}
	if (touched && commit->records == (Datum) 0 && commits->part.provenance != (Datum) 0)
		commit->records = datumCopy(commits->part.provenance, false, -1);
	MemoryContextSwitchTo(commits->context);
	MemoryContextDelete(decoded);
	return touched;
}

/*
 * Fetch the next commit that touched the table, or return false.  It is valid
 * until the next call.  Row ids up to "after_row" may be left out of it.
 */
bool
relata_table_commits_next(RelataTableCommits *commits, int64 after_row, RelataTableCommit *commit)
{
	MemoryContext caller = MemoryContextSwitchTo(commits->context);
	bool touched = false;
	bool named;

	while (!touched && find_candidate(commits, &named))
	{
		MemoryContextReset(commits->commit_context);
		*commit = (RelataTableCommit){.stamp = commits->part.clock.stamp,
									  .listed_upto = PG_INT64_MAX};
		for (touched = named; commits->part.clock.stamp == commit->stamp; fetch_part(commits))
			touched |= add_part(commits, after_row, commit);
		if (named)
			commit->did = read_events(commits, commit->stamp);
		commits->done = commit->stamp;
	}
	MemoryContextSwitchTo(caller);
	return touched;
}

/* End a scan of a table's commits, and free it. */
void
relata_table_commits_end(RelataTableCommits *commits)
{
	if (commits->log != NULL)
		relata_commit_scan_end(commits->log);
	if (commits->events.log != NULL)
		log_scan_end(&commits->events);
	log_scan_end(&commits->entries);
	MemoryContextDelete(commits->commit_context);
	pfree(commits);
}

/* The table's first commit after a time, or DT_NOEND. */
TimestampTz
relata_table_commit_after(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	RelataTableCommits *commits = relata_table_commits_begin(table_id, time, snapshot);
	RelataTableCommit commit;
	bool found = relata_table_commits_next(commits, PG_INT64_MAX, &commit);

	relata_table_commits_end(commits);
	return found ? commit.stamp : DT_NOEND;
}

/* The table's last commit at or before a time, or DT_NOBEGIN. */
TimestampTz
relata_table_commit_until(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	LogScan entries = entries_begin(table_id, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE, time,
									snapshot);
	TimestampTz last = entries_next(&entries, BackwardScanDirection, DT_NOBEGIN);
	RelataTableCommits *commits;
	RelataTableCommit commit;

	log_scan_end(&entries);
	if (TIMESTAMP_IS_NOBEGIN(last))
		return last;
	commits = relata_table_commits_begin(table_id, last, snapshot);
	while (relata_table_commits_next(commits, PG_INT64_MAX, &commit) && commit.stamp <= time)
		last = commit.stamp;
	relata_table_commits_end(commits);
	return last;
}

/* Does the snapshot see a commit with exactly this stamp in the commit log? */
bool
relata_commit_exists(TimestampTz stamp, Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, snapshot);
	RelataCommit commit;
	bool found = relata_commit_scan_next(scan, ForwardScanDirection, &commit);

	relata_commit_scan_end(scan);
	return found;
}

/*
 * Return the time up to which purge or retention, in commits after "after", may
 * have removed closed versions.  DT_NOBEGIN if there were none.
 */
TimestampTz
relata_table_removed_until(uint64 table_id, TimestampTz after, Snapshot snapshot)
{
	LogScan events = log_scan_begin("event_log", "event_log_pkey", 1, snapshot);
	TimestampTz until = DT_NOBEGIN;
	const char *kind;

	events_seek(&events, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, after);
	while ((kind = events_next(&events, table_id)) != NULL)
	{
		TimestampTz cutoff = DT_NOBEGIN;

		if (strcmp(kind, "purge") == 0)
			cutoff = DatumGetTimestampTz(event_column(&events, "stamp"));
		else if (strcmp(kind, "retention") == 0)
			cutoff = DatumGetTimestampTz(
				DirectFunctionCall3(timestamptz_in,
									CStringGetDatum(
										TextDatumGetCString(event_column(&events, "detail"))),
									ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
		until = Max(until, cutoff);
	}
	log_scan_end(&events);
	return until;
}
