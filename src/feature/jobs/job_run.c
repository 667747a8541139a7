/*-------------------------------------------------------------------------
 * job_run.c
 *		Run one job, in a process of its own.
 *
 * The query runs as its submitter in a read-only transaction that is rolled back,
 * so nothing that it did to the session is left when we act as a superuser again.
 * Its rows wait in a temporary file, and a second transaction stores them with the
 * outcome.  A job that is interrupted starts again from the beginning.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/try.h"
#include "core/clock/stable_time.h"
#include "core/common/own_sql.h"
#include "core/common/run_as.h"
#include "core/query/dialect_functions.h"
#include "core/query/dialect_rows.h"
#include "core/worker/job_worker.h"
#include "feature/jobs/erase.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"

/* A query that brings the server down must not do so for ever. */
#define MAX_ATTEMPTS 5

typedef struct Run
{
	RelataJob job;
	RelataJobReads *reads;
	ReturnSetInfo result;
	ErrorData *failure;
	int64 rows;
	bool (*store_row)(TupleTableSlot *slot, DestReceiver *receiver);
} Run;

/* A process runs one job, and all of this lasts as long. */
static Run run;

/* False if the job is no longer wanted. */
static bool
claim_job(int64 id)
{
	const RelataJob *job = NULL;
	bool claimed;

	relata_task_begin();
	SPI_connect();
	if (relata_bookkeep("UPDATE relata.job_log SET state = 'running', attempts = attempts + 1,"
						" started_at = clock_timestamp()"
						" WHERE id = $1 AND state IN ('queued', 'running')",
						ARG_INT8(id)) > 0)
		job = relata_job_fetch(id);
	claimed = job != NULL && relata_job_is_pending(job);
	if (claimed)
	{
		run.job = *job;
		run.job.stable_time = relata_stable_time_in(GetActiveSnapshot());
		MemoryContextSwitchTo(TopMemoryContext);
		run.job.query = pstrdup(run.job.query);
		run.job.settings = DatumGetArrayTypePCopy(PointerGetDatum(run.job.settings));
	}
	SPI_finish();
	relata_task_commit();
	return claimed;
}

static void
set_local(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, ERROR, false);
}

/* The restriction is what keeps the query from setting the role back. */
static void
become_submitter(const RelataJob *job)
{
	set_local("session_authorization", GetUserNameFromId(job->role, false));
	(void) relata_run_as(job->role, RELATA_RUN_OWN_QUERY); /* until the rollback */
	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, job->role, ACL_CONNECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	set_local("relata.system_time", timestamptz_to_str(job->system_time));
	relata_job_settings_apply(job->settings);
}

static bool
count_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	relata_job_worker_report(++run.rows);
	return run.store_row(slot, receiver);
}

static void
execute_query(void *receiver)
{
	SPIExecuteOptions options = {.read_only = true, .dest = receiver};
	volatile int result;
	char *sql;

	SPI_connect();
	sql = relata_native_sql(run.job.query);
	relata_job_require_select(sql);
	RELATA_WITH(relata_recording, run.reads, result = SPI_execute_extended(sql, &options));
	if (result < 0)
		elog(ERROR, "could not run the job's query");
	SPI_finish();
}

static void
run_query(void)
{
	DestReceiver *receiver = relata_jsonb_receiver(&run.result);

	if (run.job.attempts > MAX_ATTEMPTS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("job was interrupted %d times", MAX_ATTEMPTS)));
	run.result.setDesc = CreateTemplateTupleDesc(1);
	TupleDescInitEntry(run.result.setDesc, 1, "row", JSONBOID, -1, 0);
	run.store_row = receiver->receiveSlot;
	receiver->receiveSlot = count_row;

	XactIsoLevel = XACT_REPEATABLE_READ;
	XactReadOnly = true;
	PushActiveSnapshot(GetTransactionSnapshot());
	become_submitter(&run.job);
	run.reads = relata_job_reads_new();

	/* An error can quote a value, so it needs the same record of privileges as a result. */
	run.failure = relata_try(RELATA_TRY_AND_KEEP, execute_query, receiver);
	relata_job_note_filters(&run.job, run.reads->list);
}

/* Has a table that it read lost rows since the query's snapshot?  None can now until we commit. */
static bool
was_overtaken_by_erasure(void)
{
	if (run.reads == NULL)
		return false;
	foreach_ptr(const RelataJobRead, read, run.reads->list)
	{
		uint64 table_id = read->table_id;

		if (table_id == 0)
			continue;
		relata_jobs_lock_erasure(table_id, ShareLock);
		if (relata_bookkeep("SELECT FROM relata.event_log WHERE stamp > $1 AND table_id = $2"
							" AND kind IN ('forget', 'forget_columns', 'purge') LIMIT 1",
							ARG_TIME(run.job.stable_time), ARG_INT8(table_id)) > 0)
			return true;
	}
	return false;
}

/*
 * The job's row is changed after the pages are written, so that cancelling does not wait for them.
 */
static void
store_outcome(void)
{
	uint64 wanted;

	PushActiveSnapshot(GetTransactionSnapshot());
	set_local("lock_timeout", "0");
	SPI_connect();
	if (was_overtaken_by_erasure())
		wanted = relata_bookkeep("UPDATE relata.job_log SET " RELATA_JOB_ERASED " WHERE id = $1",
								 ARG_INT8(run.job.id));
	else if (run.failure != NULL)
		wanted = relata_bookkeep("UPDATE relata.job_log SET state = 'failed',"
								 " ended_at = clock_timestamp(), sqlstate = $2, error = $3,"
								 " stable_time = $4 WHERE id = $1 AND state = 'running'",
								 ARG_INT8(run.job.id),
								 ARG_TEXT(unpack_sql_state(run.failure->sqlerrcode)),
								 ARG_TEXT(run.failure->message), ARG_TIME(run.job.stable_time));
	else
	{
		relata_job_pages_store(&run.job, run.result.setResult, run.result.setDesc);
		wanted = relata_bookkeep("UPDATE relata.job_log SET state = 'done', ended_at = "
								 "clock_timestamp(), stable_time = $2,"
								 " format = $3, rows = $4, pages = $5, bytes = $6"
								 " WHERE id = $1 AND state = 'running'",
								 ARG_INT8(run.job.id), ARG_TIME(run.job.stable_time),
								 ARG_INT8(run.job.format), ARG_INT8(run.rows),
								 ARG_INT8(run.job.pages), ARG_INT8(run.job.bytes));
	}
	if (wanted > 0 && run.reads != NULL)
		relata_job_reads_store(run.reads, run.job.id);
	SPI_finish();
	PopActiveSnapshot();
	if (wanted > 0)
		CommitTransactionCommand();
}

/*
 * Run a step in a transaction, which is rolled back unless the step commits it.  False if it fails.
 */
static bool
attempt(void (*step)(void))
{
	volatile bool succeeded = true;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	PG_TRY();
	{
		step();
	}
	PG_CATCH();
	{
		run.failure = relata_take_error(TopMemoryContext);
		succeeded = false;
	}
	PG_END_TRY();
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(TopMemoryContext);
	return succeeded;
}

/* To have made way for another is no fault of the job's, and does not count as an attempt. */
static void
requeue_if_displaced(int code, Datum arg)
{
	if (code == 0 || !relata_job_worker_is_displaced())
		return;
	relata_recording = NULL; /* a FATAL error unwinds nothing */
	AbortOutOfAnyTransaction();
	relata_task_begin();
	SPI_connect();
	relata_bookkeep("UPDATE relata.job_log SET state = 'queued', attempts = attempts - 1"
					" WHERE id IN (SELECT id FROM relata.job_log"
					"  WHERE id = $1 AND state = 'running' FOR UPDATE SKIP LOCKED)",
					ARG_INT8(run.job.id));
	SPI_finish();
	relata_task_commit();
}

/*
 * Claim a job, run its query, and store the result or the error.  Does nothing
 * if the job cannot be claimed.  Called in a job's worker process, outside any
 * transaction.
 */
void
relata_job_run(int64 id)
{
	if (!claim_job(id))
		return;
	before_shmem_exit(requeue_if_displaced, (Datum) 0);
	pgstat_report_activity(STATE_RUNNING, psprintf("job " INT64_FORMAT, id));
	run.result.setResult = tuplestore_begin_heap(false, true, work_mem);
	attempt(run_query);

	/* If the result cannot be stored, the reason can. */
	for (int tries = 1; !attempt(store_outcome); tries++)
		if (tries == 2)
			ReThrowError(run.failure);
	tuplestore_end(run.result.setResult);
}
