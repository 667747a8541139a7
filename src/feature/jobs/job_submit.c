/*-------------------------------------------------------------------------
 * job_submit.c
 *		relata.submit_job(): check a query, pin its time, and queue it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/mode.h"
#include "core/catalog/read_context.h"
#include "core/clock/stable_time.h"
#include "core/common/own_sql.h"
#include "core/common/role_ref.h"
#include "core/query/dialect_functions.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"

#define MAX_PAGE_ROWS 1000000

/*
 * Raise an error unless "sql" is one SELECT that writes nothing, locks no rows
 * and reads no temporary table.  The caller is connected to SPI.
 */
void
relata_job_require_select(const char *sql)
{
	Query *query = relata_only_query(SPI_prepare(sql, 0, NULL));

	if (query == NULL || query->commandType != CMD_SELECT || query->hasModifyingCTE ||
		query->rowMarks != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot run this statement as a job"),
				 errdetail("A job is one SELECT that neither writes nor locks rows.")));
	if (isQueryUsingTempRelation(query))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot read a temporary table in a job"),
				 errdetail("A job runs in another session.")));
}

/* Between the stable time and now nothing has committed, so both show the same past. */
static TimestampTz
pinned_time(FunctionCallInfo fcinfo)
{
	TimestampTz stable = relata_wait_for_stable();
	TimestampTz time = stable;

	if (!PG_ARGISNULL(1))
		time = PG_GETARG_TIMESTAMPTZ(1);
	else
		relata_read_context_time(RELATA_SYSTEM_AXIS, &time);
	if (time > Max(stable, GetCurrentTimestamp()))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot pin a job to a system time in the future"),
				 errhint("Leave system_time out to read what has been committed so far.")));
	if (time > stable)
		stable = relata_wait_for_stable_at(time);
	return Min(time, stable);
}

/* Refuse now what the user has no privilege to, and learn which erasures concern the text. */
static RelataJobReads *
plan_query(const char *sql)
{
	RelataJobReads *reads = relata_job_reads_new();

	relata_job_require_select(sql);
	RELATA_WITH(relata_recording, reads,
				SPI_execute(psprintf("EXPLAIN (COSTS OFF) %s", sql), false, 0));
	return reads;
}

static void
check_arguments(FunctionCallInfo fcinfo)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz expiry;

	relata_refuse_null(PG_ARGISNULL(0) || PG_ARGISNULL(2) || PG_ARGISNULL(3),
					   "query, page_rows and keep");
	if (PG_GETARG_INT32(2) < 1 || PG_GETARG_INT32(2) > MAX_PAGE_ROWS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("page_rows must be between 1 and %d", MAX_PAGE_ROWS)));
	expiry = DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(3)));
	if (expiry <= now || expiry > now + USECS_PER_DAY * 36600)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("keep must be positive, and at most 100 years")));
}

static void
require_room_in_queue(void)
{
	if (superuser())
		return;
	relata_bookkeep("SELECT count(*) FROM relata.job_log"
					" WHERE author = $1 AND state IN ('queued', 'running')"
					" AND id NOT IN (SELECT job FROM relata.job_stops)",
					ARG_OID(GetUserId()));
	if (DatumGetInt64(relata_result(0, 1)) >= relata_max_queued_jobs)
		ereport(ERROR,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("role has too many jobs that have not ended"),
				 errdetail("relata.max_queued_jobs is %d.", relata_max_queued_jobs),
				 errhint("Wait for some, or cancel them with relata.cancel_job().")));
}

PG_FUNCTION_INFO_V1(relata_submit_job);
/*
 * SQL function relata.submit_job(): run a query in the background, as of a
 * system time, and store its result.
 */
Datum
relata_submit_job(PG_FUNCTION_ARGS)
{
	RelataJobReads *reads;
	int64 id;

	PreventCommandIfReadOnly("relata.submit_job()");
	check_arguments(fcinfo);
	SPI_connect();
	require_room_in_queue();
	reads = plan_query(relata_native_sql(text_to_cstring(PG_GETARG_TEXT_PP(0))));

	/* pg_write_all_data may set any sequence, so this one cycles, and an id may be taken. */
	while (
		relata_bookkeep("INSERT INTO relata.job_log"
						" (author, query, settings, system_time, page_rows, keep)"
						" VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO NOTHING RETURNING id",
						{OIDOID, relata_role_ref(GetUserId()), false},
						{TEXTOID, PG_GETARG_DATUM(0), false},
						{TEXTARRAYOID, PointerGetDatum(relata_job_settings_capture()), false},
						ARG_TIME(pinned_time(fcinfo)), {INT4OID, PG_GETARG_DATUM(2), false},
						{INTERVALOID, PG_GETARG_DATUM(3), false}) == 0)
		CHECK_FOR_INTERRUPTS();
	id = DatumGetInt64(relata_result(0, 1));
	relata_job_reads_store(reads, id);
	SPI_finish();
	relata_task_request(&relata_job_task);
	PG_RETURN_INT64(id);
}
