/*-------------------------------------------------------------------------
 * job_pages.c
 *		Store a job's result in pages, and read it back.
 *
 * A page is text: a JSON object and a newline for each row.  Its checksum is the
 * SHA-256 of that text, so a client can check what it receives.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "core/base/call.h"
#include "core/base/support.h"
#include "core/common/own_sql.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"

#define PAGE_FORMAT 1

/* A page ends early at this size, so that wide rows need little memory. */
#define PAGE_BYTES (1024 * 1024)

typedef struct ResultPage
{
	int32 number;
	int32 rows;
	Datum checksum;
	char *body;
} ResultPage;

typedef void (*PageConsumer)(const ResultPage *page, ReturnSetInfo *result);

static Datum
checksum_of(const char *body)
{
	const char *utf8 = GetDatabaseEncoding() == PG_SQL_ASCII ?
						   body :
						   relata_to_utf8(body);

	return DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(utf8));
}

/* The bytes that a role's jobs may still store. */
static int64
storage_left(Oid role)
{
	if (superuser_arg(role))
		return PG_INT64_MAX;
	relata_bookkeep("SELECT sum(bytes)::bigint FROM relata.job_log WHERE author = $1",
					ARG_OID(role));
	return (int64) relata_max_job_storage * 1024 -
		   DatumGetInt64(relata_result(0, 1));
}

/*
 * Store a job's rows as pages, and set its format, number of pages and size.
 * Raises an error if they exceed relata.max_job_result or
 * relata.max_job_storage.
 */
void
relata_job_pages_store(RelataJob *job, Tuplestorestate *rows, TupleDesc columns)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata job page",
												  ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	bool more = tuplestore_gettupleslot(rows, true, false, slot);
	int64 left = storage_left(job->role);
	StringInfoData body;

	initStringInfo(&body);
	job->format = PAGE_FORMAT;
	while (more)
	{
		MemoryContext caller = CurrentMemoryContext;
		int count;

		resetStringInfo(&body);
		for (count = 0; more && count < job->page_rows && body.len < PAGE_BYTES; count++)
		{
			Jsonb *row;
			bool isnull;

			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(scratch);
			row = DatumGetJsonbP(slot_getattr(slot, 1, &isnull));
			JsonbToCString(&body, &row->root, (int) VARSIZE(row));
			appendStringInfoChar(&body, '\n');
			MemoryContextSwitchTo(caller);
			more = tuplestore_gettupleslot(rows, true, false, slot);
		}
		job->bytes += body.len;
		if (job->bytes > left)
			ereport(ERROR,
					(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					 errmsg("results of this role's jobs are larger than relata.max_job_storage"
							" (%d kB)",
							relata_max_job_storage)));
		if (job->bytes > (int64) relata_max_job_result * 1024)
			ereport(ERROR,
					(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					 errmsg("result is larger than relata.max_job_result (%d kB)",
							relata_max_job_result)));

		job->pages++;
		SPI_connect();
		relata_bookkeep("INSERT INTO relata.job_pages VALUES ($1, $2, $3, $4, $5)",
						ARG_INT8(job->id), ARG_INT8(job->pages), ARG_INT8(count),
						{BYTEAOID, checksum_of(body.data), false}, ARG_TEXT(body.data));
		SPI_finish();
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
}

static void
require_result(const RelataJob *job)
{
	if (strcmp(job->state, "failed") == 0)
		ereport(ERROR,
				(errcode(job->sqlstate),
				 errmsg("job " INT64_FORMAT " failed: %s", job->id, job->error)));
	if (strcmp(job->state, "done") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("job " INT64_FORMAT " has no result", job->id),
				 errdetail("Its state is \"%s\".", job->state),
				 relata_job_is_pending(job) ? errhint("Wait for it with relata.wait_job().") :
											  errhint("Submit the query again.")));
	if (job->format != PAGE_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot read a result in format %d", job->format),
				 errhint("Submit the query again.")));
}

static void
read_page(int64 id, int32 number, PageConsumer consume, ReturnSetInfo *result)
{
	ResultPage page = {.number = number};

	SPI_connect();
	if (relata_bookkeep("SELECT rows, checksum, body FROM relata.job_pages WHERE job = $1 AND page "
						"= $2",
						ARG_INT8(id), ARG_INT8(number)) > 0)
	{
		page.rows = DatumGetInt32(relata_result(0, 1));
		page.checksum = relata_result(0, 2);
		page.body = TextDatumGetCString(relata_result(0, 3));
	}
	else
		require_result(relata_job_of_user(id)); /* it may just have been dropped or erased */
	if (page.body == NULL ||
		!DatumGetBool(DirectFunctionCall2(byteaeq, page.checksum, checksum_of(page.body))))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("page %d of the result of job " INT64_FORMAT " is %s", number, id,
						page.body == NULL ? "missing" : "damaged"),
				 errhint("Submit the query again, with the same system time.")));
	consume(&page, result);
	SPI_finish();
}

/* The arguments are a job, and a page or NULL for all.  Past the last page there is nothing. */
static Datum
read_pages(FunctionCallInfo fcinfo, PageConsumer consume)
{
	const RelataJob *job;
	int32 first = PG_ARGISNULL(1) ? 1 : PG_GETARG_INT32(1);
	int32 last;

	if (PG_ARGISNULL(0))
		return (Datum) 0;
	if (first < 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("pages are numbered from 1")));
	SPI_connect();
	job = relata_job_of_user(PG_GETARG_INT64(0));
	if (strcmp(job->state, "done") == 0 || strcmp(job->state, "failed") == 0)
		relata_job_check_privileges(job);
	require_result(job);
	last = PG_ARGISNULL(1) ? job->pages : Min(first, job->pages);
	for (int32 number = first; number <= last; number++)
		read_page(job->id, number, consume, (ReturnSetInfo *) fcinfo->resultinfo);
	SPI_finish();
	return (Datum) 0;
}

static void
put_rows(const ResultPage *page, ReturnSetInfo *result)
{
	for (char *line = page->body, *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
	{
		Datum row;

		*end = '\0';
		row = DirectFunctionCall1(jsonb_in, CStringGetDatum(line));
		relata_return_row(result, &row, NULL);
	}
}

PG_FUNCTION_INFO_V1(relata_job_result);
/* SQL function relata.job_result(): the rows of a job's result, or of one page of it. */
Datum
relata_job_result(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	return read_pages(fcinfo, put_rows);
}

static void
put_page(const ResultPage *page, ReturnSetInfo *result)
{
	Datum values[] = {Int32GetDatum(page->number), Int32GetDatum(page->rows),
					  DirectFunctionCall2(binary_encode, page->checksum,
										  CStringGetTextDatum("hex")),
					  CStringGetTextDatum(page->body)};

	relata_return_row(result, values, NULL);
}

PG_FUNCTION_INFO_V1(relata_job_page);
/*
 * SQL function relata.job_page(): one page of a job's result, or all, as JSON
 * lines with their SHA-256.
 */
Datum
relata_job_page(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	return read_pages(fcinfo, put_page);
}
