/*-------------------------------------------------------------------------
 * log.c
 *		relata.log(): check what is asked, and find the versions that can answer it.
 *
 * A key leads to its rows by an index.  A span of time or an actor leads to commits, and those list
 * their rows.  Only what is asked of the whole past reads every version.  story.c does the rest.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/find.h"
#include "core/catalog/read_context.h"
#include "core/clock/event_log.h"
#include "core/clock/settled.h"
#include "core/provenance/record.h"
#include "core/store/asked_times.h"
#include "core/store/horizon.h"
#include "feature/feed/commits.h"
#include "feature/lineage/privileges.h"
#include "feature/log/log.h"

enum
{
	ARG_KEY = 1,
	ARG_SINCE,
	ARG_UNTIL,
	ARG_ACTOR
};

static RelataTableCommits *
commits_since(const RelataLog *log, TimestampTz since)
{
	return relata_table_commits_begin(&log->table->id, 1,
									  TIMESTAMP_IS_NOBEGIN(since) ? since : since - 1,
									  GetActiveSnapshot());
}

/* The table's next commit, or NULL. */
static const RelataTableCommit *
next_commit(RelataTableCommits *commits)
{
	const List *shares = relata_table_commits_next(commits, 0);

	return shares != NIL ? linitial(shares) : NULL;
}

/* Could a change of this commit be the wanted actor's? */
static bool
may_be_wanted(const RelataLog *log, const RelataTableCommit *commit)
{
	return log->actor == NULL || commit->has_more_records ||
		   relata_records_have_actor(commit->records, log->actor);
}

static bool
may_be_wanted_at(const RelataLog *log, TimestampTz stamp)
{
	RelataTableCommits *commits = commits_since(log, stamp);
	const RelataTableCommit *commit = next_commit(commits);
	bool wanted = commit != NULL && may_be_wanted(log, commit);

	relata_table_commits_end(commits);
	return wanted;
}

/*
 * Is following the commits a way to all that is asked for, and a shorter one?  Versions that were
 * loaded with their own times are listed by no commit, and may be of any time before the load.
 */
static bool
commits_will_do(const RelataLog *log)
{
	const RelataRevision *first = linitial(log->table->revisions);

	if (log->actor == NULL && log->since <= first->stamp)
		return false;
	foreach_ptr(const RelataLoggedEvent, event, relata_events_of(log->table->id))
		if (event->stamp >= log->since &&
			(strcmp(event->kind, "import") == 0 || strcmp(event->kind, "adopt") == 0) &&
			may_be_wanted_at(log, event->stamp))
			return false;
	return true;
}

static void
add_commit(const RelataLog *log, RelataLogStory *story, int64 first, int64 last, TimestampTz stamp)
{
	relata_version_scan_commit(log->scan, first, last, stamp);
	relata_log_story_add(story, stamp, stamp);
}

static void
add_commits(const RelataLog *log, RelataLogStory *story)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata log commit", ALLOCSET_DEFAULT_SIZES);
	RelataTableCommits *commits = commits_since(log, log->since);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const RelataTableCommit *commit;

	while ((commit = next_commit(commits)) != NULL && commit->stamp <= log->until)
	{
		MemoryContextReset(scratch);
		if (!may_be_wanted(log, commit))
			continue;
		for (int i = 0; i < commit->rows.count; i++)
			add_commit(log, story, commit->rows.ranges[i].first, commit->rows.ranges[i].last,
					   commit->stamp);
		if (commit->listed_upto != PG_INT64_MAX)
			add_commit(log, story, commit->listed_upto + 1, PG_INT64_MAX, commit->stamp);
	}
	MemoryContextSwitchTo(caller);
	relata_table_commits_end(commits);
}

static void
add_rows(const RelataLog *log, RelataLogStory *story, RelataIdSet rows)
{
	for (int i = 0; i < rows.count; i++)
	{
		relata_version_scan_rows(log->scan, rows.ranges[i].first, rows.ranges[i].last);
		relata_log_story_add(story, log->since, log->until);
	}
}

static TimestampTz
readers_system_time(void)
{
	TimestampTz time;

	if (relata_read_context_time(RELATA_VALID_AXIS, &time))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot list changes at a valid time"),
				 errhint("RESET relata.valid_time, or compare two valid times with "
						 "relata.diff().")));
	return relata_read_context_time(RELATA_SYSTEM_AXIS, &time) ? time : DT_NOEND;
}

static bool
has_ended(const RelataLog *log)
{
	return log->until < GetCurrentStatementStartTimestamp();
}

/*
 * Push the snapshot to read with.  For a span that has ended, this waits for the commits in it that
 * are under way, if a later snapshot can be taken.
 */
static void
push_snapshot(const RelataLog *log)
{
	bool renews = has_ended(log) && !IsolationUsesXactSnapshot() && !RecoveryInProgress();
	TransactionId holder;

	PushActiveSnapshot(renews ? GetTransactionSnapshot() : GetActiveSnapshot());
	while (renews &&
		   TransactionIdIsValid(
			   holder = relata_settled(log->table->id, log->until, GetActiveSnapshot()).holder))
	{
		PopActiveSnapshot();
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
		PushActiveSnapshot(GetTransactionSnapshot());
	}
}

static void
check_question(const RelataLog *log)
{
	const RelataStoredTable *table = log->table;

	if (log->actor != NULL && !relata_reader_sees_own_column(log->reader, RELATA_TAG))
		relata_refuse_provenance(relata_stored_table_relid(table));
	if (log->actor != NULL && *log->actor == '\0')
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("actor must not be empty"),
				 errhint("For the changes that have no actor, add WHERE actor IS NULL.")));
	relata_require_kept_since(table->id, relata_stored_table_relid(table), log->since);
	relata_require_kept_since(table->id, relata_stored_table_relid(table), log->until);
	if (OidIsValid(table->relid))
		relata_require_settled(table->relid, log->until, GetCurrentStatementStartTimestamp());
}

PG_FUNCTION_INFO_V1(relata_log);
/* SQL function relata.log(): the committed changes to a table's rows, oldest first. */
Datum
relata_log(PG_FUNCTION_ARGS)
{
	RelataLog log = {
		.table = relata_stored_table_named(relata_table_argument(fcinfo), GetActiveSnapshot()),
		.since = PG_ARGISNULL(ARG_SINCE) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(ARG_SINCE),
		.until = PG_ARGISNULL(ARG_UNTIL) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(ARG_UNTIL),
		.known = readers_system_time(),
		.actor = PG_ARGISNULL(ARG_ACTOR) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(ARG_ACTOR))};
	const ReturnSetInfo *result = relata_return_set(fcinfo, 0);
	RelataLogStory *story;

	log.until = Min(log.until, log.known);
	log.reader = relata_reader_begin(log.table, NULL);
	push_snapshot(&log);
	if (has_ended(&log))
		log.table = relata_stored_table(log.table->id, GetActiveSnapshot());
	check_question(&log);
	log.horizon = relata_horizon(log.table->id, GetActiveSnapshot()).system_from;
	log.scan = relata_version_scan_begin(log.table, GetActiveSnapshot());
	relata_reader_follow(log.reader, log.scan);

	story = relata_log_story_begin(&log);
	if (!PG_ARGISNULL(ARG_KEY))
		add_rows(&log, story, relata_log_rows_with_key(&log, PG_GETARG_JSONB_P(ARG_KEY)));
	else if (commits_will_do(&log))
		add_commits(&log, story);
	else
	{
		relata_version_scan_all(log.scan);
		relata_log_story_add(story, log.since, log.until);
	}
	relata_log_story_tell(story, result);

	relata_reader_end(log.reader);
	relata_version_scan_end(log.scan);
	PopActiveSnapshot();
	return (Datum) 0;
}
