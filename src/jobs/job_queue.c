/*-------------------------------------------------------------------------
 * job_queue.c
 *		The table of jobs, and the task that makes the processes agree with it.
 *
 * The table is the truth.  The task starts a process for each pending job that has
 * none, which also covers a restart, and stops any whose job is no longer pending.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "jobs/job.h"
#include "jobs/job_reads.h"
#include "jobs/jobs.h"
#include "jobs/statement.h"
#include "worker/errand.h"

#define NO_ROOM_RETRY_MS 1000
#define LONGEST_NAP_MS 200

/* Completes a WITH query called "gone", of the ids of deleted jobs. */
#define DELETE_REMAINS \
	", reads AS (DELETE FROM relata.job_reads WHERE job IN (TABLE gone))" \
	" DELETE FROM relata.job_pages WHERE job IN (TABLE gone)"

static long tend_jobs(void);

const RelataTask relata_job_task = {.name = "jobs", .run = tend_jobs, .errand = relata_job_run};
int relata_max_job_result;

/* NULL if there is no such job.  The result lasts until SPI_finish(). */
RelataJob *
relata_job_fetch(int64 id)
{
	const SPITupleTable *row;
	RelataJob *job;
	char *sqlstate;

	if (relata_bookkeep("SELECT role, state, query, settings, system_time, stable_time, page_rows, attempts, format, pages,"
						" sqlstate, error, xmin FROM relata.job_log WHERE id = $1",
						ARG_INT8(id)) == 0)
		return NULL;
	row = SPI_tuptable;
	job = palloc0(sizeof(RelataJob));
	job->id = id;
	job->role = DatumGetObjectId(relata_result_value(row, 0, 0, NULL));
	job->state = SPI_getvalue(row->vals[0], row->tupdesc, 2);
	job->query = SPI_getvalue(row->vals[0], row->tupdesc, 3);
	job->settings = job->query != NULL ? DatumGetArrayTypePCopy(relata_result_value(row, 0, 3, NULL)) : NULL;
	job->system_time = DatumGetTimestampTz(relata_result_value(row, 0, 4, NULL));
	job->stable_time = DatumGetTimestampTz(relata_result_value(row, 0, 5, NULL));
	job->page_rows = DatumGetInt32(relata_result_value(row, 0, 6, NULL));
	job->attempts = DatumGetInt32(relata_result_value(row, 0, 7, NULL));
	job->format = DatumGetInt32(relata_result_value(row, 0, 8, NULL));
	job->pages = DatumGetInt32(relata_result_value(row, 0, 9, NULL));
	sqlstate = SPI_getvalue(row->vals[0], row->tupdesc, 11);
	if (sqlstate != NULL && strlen(sqlstate) == 5)
		job->sqlstate = MAKE_SQLSTATE(sqlstate[0], sqlstate[1], sqlstate[2], sqlstate[3], sqlstate[4]);
	job->error = SPI_getvalue(row->vals[0], row->tupdesc, 12);
	job->uncommitted = TransactionIdIsCurrentTransactionId(DatumGetTransactionId(relata_result_value(row, 0, 12, NULL)));
	return job;
}

static bool
is_users(const RelataJob *job)
{
	return job != NULL && has_privs_of_role(GetUserId(), job->role);
}

/* A job of the current user, or of a role that it belongs to. */
RelataJob *
relata_job_of_user(int64 id)
{
	RelataJob *job = relata_job_fetch(id);

	if (!is_users(job))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("job " INT64_FORMAT " does not exist", id),
				 errhint("The view relata.jobs lists your jobs.")));
	return job;
}

bool
relata_job_is_pending(const RelataJob *job)
{
	return job != NULL && (strcmp(job->state, "queued") == 0 || strcmp(job->state, "running") == 0);
}

static const RelataErrand *
errand_for(List *errands, int64 id)
{
	ListCell *cell;

	foreach(cell, errands)
	{
		if (((const RelataErrand *) lfirst(cell))->argument == id)
			return lfirst(cell);
	}
	return NULL;
}

/* False if a job has to wait for room. */
static bool
start_and_stop(void)
{
	List *errands = relata_errands(&relata_job_task);
	uint64 count;
	ListCell *cell;

	foreach(cell, errands)
	{
		int64 id = ((const RelataErrand *) lfirst(cell))->argument;
		const RelataJob *job = relata_job_fetch(id);

		if (job == NULL || strcmp(job->state, "cancelled") == 0 || strcmp(job->state, "erased") == 0)
			relata_errand_stop(&relata_job_task, id);
	}

	/* Roles take turns, so that one's long queue does not hold up another's first job. */
	count = relata_bookkeep("SELECT id FROM relata.job_log WHERE state IN ('queued', 'running')"
							" ORDER BY row_number() OVER (PARTITION BY role ORDER BY id), id LIMIT $1",
							ARG_INT8(max_worker_processes));
	for (uint64 i = 0; i < count; i++)
	{
		int64 id = DatumGetInt64(relata_result_value(SPI_tuptable, i, 0, NULL));

		if (errand_for(errands, id) == NULL && !relata_errand_start(&relata_job_task, id))
			return false;
	}
	return true;
}

/* Returns the milliseconds until the next job expires. */
static long
expire_jobs(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next;
	bool none;

	relata_bookkeep("WITH gone AS (DELETE FROM relata.job_log WHERE id IN ("
					"  SELECT id FROM relata.job_log WHERE ended_at + keep <= $1 FOR UPDATE SKIP LOCKED) RETURNING id)" DELETE_REMAINS,
					ARG_TIME(now));
	relata_bookkeep("SELECT min(ended_at + keep) FROM relata.job_log WHERE ended_at + keep > $1", ARG_TIME(now));
	next = DatumGetTimestampTz(relata_result_value(SPI_tuptable, 0, 0, &none));
	return none ? RELATA_TASK_IDLE : TimestampDifferenceMilliseconds(now, Min(next, now + USECS_PER_DAY));
}

static long
tend_jobs(void)
{
	bool all_started;
	long next;

	relata_task_begin();
	SPI_connect();
	all_started = start_and_stop();
	next = expire_jobs();
	SPI_finish();
	relata_task_commit();
	return all_started ? next : NO_ROOM_RETRY_MS;
}

PG_FUNCTION_INFO_V1(relata_cancel_job);
Datum
relata_cancel_job(PG_FUNCTION_ARGS)
{
	uint64 cancelled;

	PreventCommandIfReadOnly("relata.cancel_job()");
	SPI_connect();
	cancelled = relata_bookkeep("UPDATE relata.job_log SET state = 'cancelled', ended_at = clock_timestamp()"
								" WHERE id = $1 AND state IN ('queued', 'running')",
								ARG_INT8(relata_job_of_user(PG_GETARG_INT64(0))->id));
	SPI_finish();
	relata_task_request(&relata_job_task);
	PG_RETURN_BOOL(cancelled > 0);
}

PG_FUNCTION_INFO_V1(relata_drop_job);
Datum
relata_drop_job(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("relata.drop_job()");
	SPI_connect();

	/* The first may wait for the result to be stored, which only a later snapshot sees. */
	relata_bookkeep("DELETE FROM relata.job_log WHERE id = $1", ARG_INT8(relata_job_of_user(PG_GETARG_INT64(0))->id));
	relata_bookkeep("WITH gone AS (SELECT $1)" DELETE_REMAINS, ARG_INT8(PG_GETARG_INT64(0)));
	SPI_finish();
	relata_task_request(&relata_job_task);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_wait_job);
Datum
relata_wait_job(PG_FUNCTION_ARGS)
{
	for (long nap = 5;; nap = Min(nap * 2, LONGEST_NAP_MS))
	{
		const RelataJob *job;
		char state[NAMEDATALEN];
		bool pending;

		SPI_connect();
		job = relata_job_of_user(PG_GETARG_INT64(0));
		pending = relata_job_is_pending(job);
		if (pending && job->uncommitted)
			ereport(ERROR,
					(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
					 errmsg("cannot wait for a job in the transaction that submitted it"),
					 errhint("A job starts when that transaction commits.")));
		strlcpy(state, job->state, sizeof(state));
		SPI_finish();
		if (!pending)
			PG_RETURN_TEXT_P(cstring_to_text(state));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

PG_FUNCTION_INFO_V1(relata_job_progress);
Datum
relata_job_progress(PG_FUNCTION_ARGS)
{
	const RelataErrand *errand = errand_for(relata_errands(&relata_job_task), PG_GETARG_INT64(0));
	bool nulls[] = {false, false};
	TupleDesc columns;
	bool shown;

	SPI_connect();
	shown = errand != NULL && is_users(relata_job_fetch(errand->argument));
	SPI_finish();
	if (!shown)
		PG_RETURN_NULL();
	get_call_result_type(fcinfo, NULL, &columns);
	PG_RETURN_DATUM(HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(columns), (Datum[]){Int32GetDatum(errand->pid), Int64GetDatum(errand->progress)}, nulls)));
}

void
relata_jobs_init(void)
{
	DefineCustomIntVariable("relata.max_job_result", "Sets the size of the largest result that a query job may store.",
							NULL, &relata_max_job_result, 1024 * 1024, 1, INT_MAX, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	relata_job_reads_init();
	relata_task_register(&relata_job_task);
}
