/*-------------------------------------------------------------------------
 * commits.c
 *		The commits that touched some tables, in order.
 *
 * Up to the horizon of the tables' runs, the commit log is read only within those, so the cost
 * does not grow with the commits of other tables.  No scan here takes a predicate lock.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "lib/binaryheap.h"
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
#include "core/clock/table_runs.h"
#include "feature/feed/commits.h"
#include "feature/feed/position.h"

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

typedef struct Member
{
	uint64 table_id; /* comes first, as the key of searches */
	RelataRun run;	 /* its next, or DT_NOEND */
	RelataTableCommit commit;
} Member;

struct RelataTableCommits
{
	int count;
	Member *members;	/* in order of id */
	binaryheap *by_run; /* the one with the earliest is on top */
	List *touched;		/* by the current commit */
	Snapshot snapshot;
	MemoryContext context;
	MemoryContext commit_context;
	Snapshot runs_snapshot;
	TimestampTz horizon;	/* of the runs */
	LogScan events;			/* opened when first needed */
	TimestampTz next_event; /* no commit after "done" and before this has one */
	TimestampTz covered;	/* the last stamp of the runs so far */
	TimestampTz done;		/* every commit up to here has been seen */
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

/* Register the snapshot for runs.  Any recent one will do in the place of SnapshotSelf. */
static Snapshot
snapshot_for_runs(Snapshot snapshot)
{
	return RegisterSnapshot(IsMVCCSnapshot(snapshot) ? snapshot : GetLatestSnapshot());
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

/* Return a table's share of the commit that is being read, or NULL if the scan is not for it. */
static RelataTableCommit *
share_of(RelataTableCommits *commits, uint64 table_id, TimestampTz stamp)
{
	Member *member = bsearch(&table_id, commits->members, commits->count, sizeof(Member),
							 relata_compare_table_ids);

	if (member == NULL)
		return NULL;
	if (member->commit.stamp != stamp)
	{
		member->commit = (RelataTableCommit){.member = member->commit.member,
											 .stamp = stamp,
											 .listed_upto = PG_INT64_MAX};
		commits->touched = lappend(commits->touched, &member->commit);
	}
	return &member->commit;
}

/* Add the events of the commit that is being read to the shares, and set next_event. */
static void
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
	LogScan *events = &commits->events;

	if (events->log == NULL)
		*events = log_scan_begin("event_log", "event_log_pkey", 1, commits->snapshot);
	events_seek(events, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE, stamp);
	while (log_scan_next(events, ForwardScanDirection))
	{
		RelataTableCommit *commit;
		const char *kind;

		commits->next_event = DatumGetTimestampTz(event_column(events, "stamp"));
		if (commits->next_event > stamp)
			return;
		MemoryContextSwitchTo(commits->commit_context);
		commit = share_of(commits, DatumGetUInt64(event_column(events, "table_id")), stamp);
		kind = TextDatumGetCString(event_column(events, "kind"));
		MemoryContextSwitchTo(commits->context);
		for (size_t i = 0; commit != NULL && i < lengthof(kinds); i++)
			if (strcmp(kind, kinds[i].kind) == 0)
				commit->did |= kinds[i].did;
	}
	commits->next_event = DT_NOEND;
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

/* Move a table on to its first run that ends after a time. */
static void
advance(RelataTableCommits *commits, Member *member, TimestampTz after)
{
	member->run = after < commits->horizon ?
					  relata_run_ending_after(member->table_id, after, commits->runs_snapshot) :
					  (RelataRun){DT_NOEND, DT_NOEND};
}

static int
compare_runs(Datum a, Datum b, void *argument)
{
	return timestamptz_cmp_internal(((const Member *) DatumGetPointer(b))->run.first,
									((const Member *) DatumGetPointer(a))->run.first);
}

static Member *
earliest(const RelataTableCommits *commits)
{
	return (Member *) DatumGetPointer(binaryheap_first(commits->by_run));
}

/*
 * Begin a scan of the commits that wrote to any of some tables, with stamps later
 * than "after".  The snapshot must stay valid until relata_table_commits_end().  No
 * privileges are checked.
 */
RelataTableCommits *
relata_table_commits_begin(const uint64 *table_ids, int count, TimestampTz after, Snapshot snapshot)
{
	RelataTableCommits *commits = palloc0_object(RelataTableCommits);

	commits->count = count;
	commits->members = palloc_array(Member, count);
	commits->by_run = binaryheap_allocate(count, compare_runs, NULL);
	commits->snapshot = snapshot;
	commits->context = CurrentMemoryContext;
	commits->commit_context = AllocSetContextCreate(CurrentMemoryContext, "relata table commit",
													ALLOCSET_DEFAULT_SIZES);
	commits->runs_snapshot = snapshot_for_runs(snapshot);
	commits->horizon = relata_runs_horizon(commits->runs_snapshot);
	for (int i = 0; i < count; i++)
		commits->members[i] = (Member){.table_id = table_ids[i],
									   .commit = {.member = i, .stamp = DT_NOBEGIN}};
	qsort(commits->members, count, sizeof(Member), relata_compare_table_ids);
	for (int i = 0; i < count; i++)
	{
		advance(commits, &commits->members[i], after);
		binaryheap_add(commits->by_run, PointerGetDatum(&commits->members[i]));
	}
	commits->next_event = commits->covered = DT_NOBEGIN;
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

/* The commit of a run's first or last stamp must be the next to be read, if the scan is there. */
static void
require_not_passed(const RelataTableCommits *commits, TimestampTz stamp)
{
	if (stamp > commits->done && stamp < commits->part.clock.stamp)
		relata_history_missing("is not in the commit log", stamp);
}

/* Pass over the commits before the next run, or up to the horizon if no run is left. */
static void
seek_next_run(RelataTableCommits *commits)
{
	seek_log(commits, Max(commits->done, Min(earliest(commits)->run.first - 1, commits->horizon)));
}

/* Move to the next commit that lies in a run, or beyond the horizon. */
static bool
find_candidate(RelataTableCommits *commits)
{
	if (commits->log == NULL)
		seek_next_run(commits);
	for (;;)
	{
		TimestampTz stamp = commits->part.clock.stamp;
		Member *next = earliest(commits);

		for (; next->run.first != DT_NOEND && next->run.first <= stamp; next = earliest(commits))
		{
			require_not_passed(commits, next->run.first);
			commits->covered = Max(commits->covered, next->run.last);
			advance(commits, next, next->run.last);
			binaryheap_replace_first(commits->by_run, PointerGetDatum(next));
		}
		require_not_passed(commits, commits->covered);
		if (stamp <= commits->covered || stamp > commits->horizon)
			return stamp != DT_NOEND;
		seek_next_run(commits);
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

/* Add the current row of the commit log to the shares of its tables. */
static void
add_part(RelataTableCommits *commits, int64 after_row)
{
	MemoryContext decoded = AllocSetContextCreate(commits->commit_context, "relata commit part",
												  ALLOCSET_DEFAULT_SIZES);
	Datum records = (Datum) 0;
	List *tables;

	MemoryContextSwitchTo(decoded);
	tables = relata_changes_decode(commits->part.changes);
	MemoryContextSwitchTo(commits->commit_context);
	foreach_ptr(const RelataChanges, changes, tables)
	{
		RelataTableCommit *commit = share_of(commits, changes->table_id, commits->part.clock.stamp);

		if (commit == NULL)
			continue;
		commit->opened += changes->inserted + changes->updated;
		commit->closed += changes->closed;
		commit->may_free_keys |= changes->may_free_keys;
		add_rows(commit, &changes->rows, after_row);
		commit->has_more_records = commit->records != (Datum) 0;
		if (commit->records != (Datum) 0 || commits->part.provenance == (Datum) 0)
			continue;
		if (records == (Datum) 0)
			records = datumCopy(commits->part.provenance, false, -1);
		commit->records = records;
	}
	MemoryContextSwitchTo(commits->context);
	MemoryContextDelete(decoded);
}

static int
compare_members(const ListCell *a, const ListCell *b)
{
	return ((const RelataTableCommit *) lfirst(a))->member -
		   ((const RelataTableCommit *) lfirst(b))->member;
}

/*
 * Fetch the next commit, as a RelataTableCommit for each table that it touched, in
 * the order in which the tables were given; NIL if there is none.  It is valid until
 * the next call.  Row ids up to "after_row" may be left out of it.
 */
const List *
relata_table_commits_next(RelataTableCommits *commits, int64 after_row)
{
	MemoryContext caller = MemoryContextSwitchTo(commits->context);

	MemoryContextReset(commits->commit_context);
	commits->touched = NIL;
	while (commits->touched == NIL && find_candidate(commits))
	{
		commits->done = commits->part.clock.stamp;
		if (commits->next_event <= commits->done)
			read_events(commits, commits->done);
		for (; commits->part.clock.stamp == commits->done; fetch_part(commits))
			add_part(commits, after_row);
	}
	list_sort(commits->touched, compare_members);
	MemoryContextSwitchTo(caller);
	return commits->touched;
}

/* End a scan of commits, and free it. */
void
relata_table_commits_end(RelataTableCommits *commits)
{
	if (commits->log != NULL)
		relata_commit_scan_end(commits->log);
	if (commits->events.log != NULL)
		log_scan_end(&commits->events);
	UnregisterSnapshot(commits->runs_snapshot);
	MemoryContextDelete(commits->commit_context);
	binaryheap_free(commits->by_run);
	pfree(commits->members);
	pfree(commits);
}

static TimestampTz
next_stamp(RelataTableCommits *commits)
{
	const List *shares = relata_table_commits_next(commits, PG_INT64_MAX);

	return shares != NIL ? ((const RelataTableCommit *) linitial(shares))->stamp : DT_NOEND;
}

/* The table's first commit after a time, or DT_NOEND. */
TimestampTz
relata_table_commit_after(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	RelataTableCommits *commits = relata_table_commits_begin(&table_id, 1, time, snapshot);
	TimestampTz stamp = next_stamp(commits);

	relata_table_commits_end(commits);
	return stamp;
}

/* The table's last commit at or before a time that an MVCC snapshot sees, or DT_NOBEGIN. */
TimestampTz
relata_table_commit_until(uint64 table_id, TimestampTz time, Snapshot snapshot)
{
	TimestampTz last = relata_run_ended_by(table_id, time, snapshot).last;
	RelataTableCommits *commits = relata_table_commits_begin(&table_id, 1, last, snapshot);

	for (TimestampTz stamp; (stamp = next_stamp(commits)) != DT_NOEND && stamp <= time;)
		last = stamp;
	relata_table_commits_end(commits);
	return last;
}

/* Raise an error unless the log has the commit that created the table, or has none of its own. */
void
relata_table_require_first_commit(uint64 table_id, Snapshot snapshot)
{
	RelataTableCommits *commits = relata_table_commits_begin(&table_id, 1, DT_NOBEGIN, snapshot);

	foreach_ptr(const RelataTableCommit, commit, relata_table_commits_next(commits, PG_INT64_MAX))
		if (!(commit->did & RELATA_DID_ENROLL))
			relata_history_missing("is the table's first in the log, but did not create it",
								   commit->stamp);
	relata_table_commits_end(commits);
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
