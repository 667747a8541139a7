/*-------------------------------------------------------------------------
 * job_schedule.c
 *		The task that makes the processes agree with the table of jobs.
 *
 * The table is the truth.  The task starts a process for each pending job that has
 * none, which also covers a restart, and stops any whose job is no longer pending.
 *
 * A job has no client that could be asked to stop, so the task also ends those that
 * take too long or are in the way.  It never waits for a row: an erasure may hold one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/common/own_sql.h"
#include "core/worker/job_worker.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"
#include "feature/jobs/jobs.h"

#define RECHECK_MS 1000
#define MAKING_ROOM_MS 20

static long tend_jobs(void);

const RelataTask relata_job_task = {.name = "jobs", .run = tend_jobs, .job_worker = relata_job_run};
int relata_max_job_result;
int relata_max_job_storage;
int relata_max_queued_jobs;

static int job_timeout_s;

static int64
result_id(uint64 row)
{
	return DatumGetInt64(relata_result(row, 1));
}

/* A job that was cancelled may have ended before the request committed. */
static void
carry_over_cancellations(void)
{
	relata_bookkeep(
		"WITH cancelled AS ("
		"  UPDATE relata.job_log j SET ended_at = s.stopped_at,"
		"    state = CASE state WHEN 'erased' THEN state ELSE 'cancelled' END,"
		"    rows = NULL, pages = NULL, bytes = NULL, sqlstate = NULL, error = NULL"
		"  FROM relata.job_stops s WHERE s.job = id AND s.drops = $1 AND id IN ("
		"    SELECT id FROM relata.job_log WHERE id IN (SELECT job FROM relata.job_stops)"
		"    FOR UPDATE SKIP LOCKED) RETURNING id),"
		" pages AS (DELETE FROM relata.job_pages WHERE job IN (TABLE cancelled))"
		" DELETE FROM relata.job_stops WHERE (drops = $1 AND job IN (TABLE cancelled))"
		"  OR NOT EXISTS (SELECT FROM relata.job_log WHERE id = job)",
		ARG_BOOL(false));
}

/* Remove the jobs that were dropped, have expired, or are nobody's. */
static void
remove_jobs(TimestampTz now)
{
	relata_bookkeep(
		"WITH gone AS (DELETE FROM relata.job_log WHERE id IN ("
		"  SELECT id FROM relata.job_log WHERE ended_at + keep <= $1 OR author::text = ''"
		"    OR id IN (SELECT job FROM relata.job_stops WHERE drops)"
		"  FOR UPDATE SKIP LOCKED) RETURNING id),"
		" reads AS (DELETE FROM relata.job_reads WHERE job IN (TABLE gone))"
		" DELETE FROM relata.job_pages WHERE job IN (TABLE gone)",
		ARG_TIME(now));
}

/* The limit is kept here, since the query could catch a cancellation or change a setting. */
static bool
fail_if_overdue(int64 id)
{
	return job_timeout_s > 0 &&
		   relata_bookkeep(
			   "UPDATE relata.job_log SET state = 'failed', ended_at = clock_timestamp(),"
			   "  sqlstate = '57014', error = 'job ran for longer than relata.job_timeout'"
			   " WHERE id IN (SELECT id FROM relata.job_log WHERE id = $1 AND state = 'running'"
			   "  AND started_at + $2 * interval '1 s' < clock_timestamp() FOR UPDATE SKIP LOCKED)",
			   ARG_INT8(id), ARG_INT8(job_timeout_s)) > 0;
}

/* Does it keep the owner of a table, who is not its author, waiting for a lock on that? */
static bool
blocks_an_owner(const RelataJobWorker *job_worker, Oid author)
{
	return relata_bookkeep(
			   "SELECT FROM pg_locks l JOIN pg_class c ON c.oid = l.relation"
			   " JOIN pg_stat_activity a USING (pid)"
			   " WHERE l.locktype = 'relation' AND NOT l.granted AND l.database = a.datid"
			   "  AND a.datname = current_database()"
			   "  AND pg_has_role(a.usesysid, c.relowner, 'MEMBER')"
			   "  AND NOT pg_has_role($2, c.relowner, 'USAGE')"
			   "  AND $1 = ANY (pg_blocking_pids(l.pid))"
			   "  AND EXISTS ("
			   "   SELECT FROM pg_locks WHERE pid = $1 AND relation = c.oid AND granted)",
			   ARG_INT8(job_worker->pid), ARG_OID(author)) > 0;
}

static void
stop_jobs(const List *job_workers)
{
	foreach_ptr(const RelataJobWorker, job_worker, job_workers)
	{
		const RelataJob *job = relata_job_fetch(job_worker->argument);

		if (job == NULL || strcmp(job->state, "cancelled") == 0 ||
			strcmp(job->state, "erased") == 0 || (job_worker->is_slow && fail_if_overdue(job->id)))
			relata_job_worker_stop(&relata_job_task, job_worker->argument);
		else if (job_worker->is_slow && blocks_an_owner(job_worker, job->role))
			relata_job_worker_displace(&relata_job_task, job->id);
	}
}

/*
 * List the pending jobs that are first in line.  Each role's first job comes before any role's
 * second.  Then roles that may read some table of the users' come first, and they take turns.
 */
static uint64
list_next_jobs(void)
{
	return relata_bookkeep(
		"WITH authors AS MATERIALIZED ("
		"  SELECT author, last_start, pg_has_role(author, 'pg_database_owner', 'USAGE') OR EXISTS ("
		"    SELECT FROM pg_class c WHERE c.oid >= $2 AND relpersistence <> 't'"
		"     AND relkind IN ('r', 'p', 'v', 'm', 'f')"
		"     AND has_any_column_privilege(author, c.oid, 'SELECT')"
		"     AND NOT EXISTS (SELECT FROM pg_depend"
		"      WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')) AS has_grants"
		"  FROM (SELECT author::oid, max(started_at) AS last_start FROM relata.job_log"
		"    GROUP BY 1 HAVING bool_or(state IN ('queued', 'running'))) r)"
		" SELECT id, a.author, has_grants"
		" FROM relata.job_log j JOIN authors a ON a.author = j.author"
		" WHERE state IN ('queued', 'running') AND a.author <> 0"
		" ORDER BY row_number() OVER (PARTITION BY a.author ORDER BY id), has_grants DESC,"
		"  greatest(submitted_at, last_start), id LIMIT $1",
		ARG_INT8(max_worker_processes), ARG_OID(FirstNormalObjectId));
}

/* Returns the milliseconds until the pending jobs need another look, or RELATA_TASK_IDLE. */
static long
start_jobs(const List *job_workers)
{
	uint64 count = list_next_jobs();

	for (uint64 i = 0; i < count; i++)
	{
		Oid author = DatumGetObjectId(relata_result(i, 2));
		bool has_grants = DatumGetBool(relata_result(i, 3));

		if (relata_job_worker_find(job_workers, result_id(i)) == NULL &&
			relata_job_worker_start(&relata_job_task, result_id(i), author, has_grants) ==
				RELATA_JOB_WORKER_MAKING_ROOM)
			return MAKING_ROOM_MS;
	}
	return count > 0 || job_workers != NIL ? RECHECK_MS : RELATA_TASK_IDLE;
}

/* Returns the milliseconds until there is a job to remove or to cancel, or RELATA_TASK_IDLE. */
static long
until_next_removal(TimestampTz now)
{
	TimestampTz next;

	relata_bookkeep("SELECT CASE WHEN EXISTS (TABLE relata.job_stops) THEN $2"
					" ELSE min(ended_at + keep) END FROM relata.job_log WHERE ended_at + keep > $1",
					ARG_TIME(now), ARG_TIME(TimestampTzPlusMilliseconds(now, RECHECK_MS)));
	next = DatumGetTimestampTz(relata_result(0, 1));
	if (relata_result_text(0, 1) == NULL)
		return RELATA_TASK_IDLE;
	return TimestampDifferenceMilliseconds(now, Min(next, now + USECS_PER_DAY));
}

static long
tend_jobs(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *job_workers = relata_job_workers(&relata_job_task);
	long next;

	/* A process that starts must not find its job's row locked, so this commits first. */
	relata_task_begin();
	SPI_connect();
	remove_jobs(now);
	carry_over_cancellations();
	stop_jobs(job_workers);
	SPI_finish();
	relata_task_commit();

	relata_task_begin();
	SPI_connect();
	next = start_jobs(job_workers);
	if (next == RELATA_TASK_IDLE)
		next = until_next_removal(now);
	SPI_finish();
	relata_task_commit();
	return next;
}

/* Define the settings of query jobs, and register their task.  Called at library load. */
void
relata_jobs_init(void)
{
	DefineCustomIntVariable("relata.max_job_result",
							"Sets the size of the largest result that a query job may store.",
							NULL, &relata_max_job_result, 1024 * 1024, 1, INT_MAX,
							PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("relata.max_job_storage",
							"Sets the size of all the results that one role's query jobs may keep.",
							"It does not bind superusers.", &relata_max_job_storage,
							10 * 1024 * 1024, 1, INT_MAX, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("relata.max_queued_jobs",
							"Sets how many query jobs one role may have that have not ended.",
							"It does not bind superusers.", &relata_max_queued_jobs,
							10000, 0, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("relata.job_timeout", "Sets the longest that a query job may run.",
							"0 turns the limit off.", &job_timeout_s, SECS_PER_DAY, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
	relata_task_register(&relata_job_task);
}
