/*-------------------------------------------------------------------------
 * job_queue.c
 *		The table of jobs, and the functions that follow or stop one.
 *
 * Users' transactions only add rows.  To stop a job they add one to relata.job_stops,
 * which counts from then on, and which the task later carries over to the job's own.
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
#include "core/common/own_sql.h"
#include "core/common/role_ref.h"
#include "core/worker/job_worker.h"
#include "feature/jobs/job.h"

#define LONGEST_NAP_MS 200

/*
 * Fetch a job, or NULL if there is none, whoever's it is.  The caller is
 * connected to SPI, and the result lasts until SPI_finish().
 */
RelataJob *
relata_job_fetch(int64 id)
{
	RelataJob *job;
	char *sqlstate;

	if (relata_bookkeep(
			"SELECT author,"
			"  CASE WHEN s.job IS NULL OR state = 'erased' THEN state ELSE 'cancelled' END,"
			"  query, settings, system_time, stable_time, page_rows, attempts, format, pages,"
			"  sqlstate, error, j.xmin"
			" FROM relata.job_log j LEFT JOIN relata.job_stops s ON s.job = id"
			" WHERE id = $1 AND author::text <> ''"
			"  AND NOT EXISTS (SELECT FROM relata.job_stops WHERE job = $1 AND drops) LIMIT 1",
			ARG_INT8(id)) == 0)
		return NULL;
	job = palloc0_object(RelataJob);
	job->id = id;
	job->role = DatumGetObjectId(relata_result(0, 1));
	job->state = relata_result_text(0, 2);
	job->query = relata_result_text(0, 3);
	job->settings = job->query != NULL ?
						DatumGetArrayTypePCopy(relata_result(0, 4)) :
						NULL;
	job->system_time = DatumGetTimestampTz(relata_result(0, 5));
	job->stable_time = DatumGetTimestampTz(relata_result(0, 6));
	job->page_rows = DatumGetInt32(relata_result(0, 7));
	job->attempts = DatumGetInt32(relata_result(0, 8));
	job->format = DatumGetInt32(relata_result(0, 9));
	job->pages = DatumGetInt32(relata_result(0, 10));
	sqlstate = relata_result_text(0, 11);
	if (sqlstate != NULL && strlen(sqlstate) == 5)
		job->sqlstate = MAKE_SQLSTATE(sqlstate[0], sqlstate[1], sqlstate[2], sqlstate[3],
									  sqlstate[4]);
	job->error = relata_result_text(0, 12);
	job->uncommitted = TransactionIdIsCurrentTransactionId(
		DatumGetTransactionId(relata_result(0, 13)));
	return job;
}

/* Is there such a job, and is it of the current user or of a role that it belongs to? */
bool
relata_job_is_users(const RelataJob *job)
{
	return job != NULL && relata_user_owns(job->role);
}

/* A job of the current user, or of a role that it belongs to. */
RelataJob *
relata_job_of_user(int64 id)
{
	RelataJob *job = relata_job_fetch(id);

	if (!relata_job_is_users(job))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("job " INT64_FORMAT " does not exist", id),
				 errhint("The view relata.jobs lists your jobs.")));
	return job;
}

/* Is the job queued or running?  False for NULL. */
bool
relata_job_is_pending(const RelataJob *job)
{
	return job != NULL && (strcmp(job->state, "queued") == 0 || strcmp(job->state, "running") == 0);
}

static void
request_stop(const RelataJob *job, bool drops)
{
	relata_bookkeep("INSERT INTO relata.job_stops VALUES ($1, clock_timestamp(), $2)",
					ARG_INT8(job->id), ARG_BOOL(drops));
	relata_task_request(&relata_job_task);
}

PG_FUNCTION_INFO_V1(relata_cancel_job);
/* SQL function relata.cancel_job(): stop a job; false if it had already ended. */
Datum
relata_cancel_job(PG_FUNCTION_ARGS)
{
	const RelataJob *job;
	bool pending;

	PreventCommandIfReadOnly("relata.cancel_job()");
	SPI_connect();
	job = relata_job_of_user(PG_GETARG_INT64(0));
	pending = relata_job_is_pending(job);
	if (pending)
		request_stop(job, false);
	SPI_finish();
	PG_RETURN_BOOL(pending);
}

PG_FUNCTION_INFO_V1(relata_drop_job);
/* SQL function relata.drop_job(): remove a job and its result. */
Datum
relata_drop_job(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("relata.drop_job()");
	SPI_connect();
	request_stop(relata_job_of_user(PG_GETARG_INT64(0)), true);
	SPI_finish();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_wait_job);
/* SQL function relata.wait_job(): wait until a job has ended, and return its state. */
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
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

PG_FUNCTION_INFO_V1(relata_job_progress);
/*
 * SQL function relata_internal.job_progress(): the process id and progress of
 * the user's job, if it is running.
 */
Datum
relata_job_progress(PG_FUNCTION_ARGS)
{
	const RelataJobWorker *job_worker =
		relata_job_worker_find(relata_job_workers(&relata_job_task), PG_GETARG_INT64(0));
	bool nulls[] = {false, false};
	TupleDesc columns;
	bool shown;

	SPI_connect();
	shown = job_worker != NULL && relata_job_is_users(relata_job_fetch(job_worker->argument));
	SPI_finish();
	if (!shown)
		PG_RETURN_NULL();
	get_call_result_type(fcinfo, NULL, &columns);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(
		BlessTupleDesc(columns),
		(Datum[]){Int32GetDatum(job_worker->pid), Int64GetDatum(job_worker->progress)}, nulls)));
}
