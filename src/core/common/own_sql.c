/*-------------------------------------------------------------------------
 * own_sql.c
 *		Run SQL through SPI, and read its result.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/common/own_sql.h"
#include "core/common/run_as.h"
#include "core/value/text_settings.h"

#define MAX_ARGUMENTS 10

/*
 * Run a statement as the current user, with arguments for $1 and on, and return the number of
 * rows.  With no snapshot, it takes the latest once it has its locks.
 */
uint64
relata_sql_execute(const char *sql, const RelataArgument *arguments, int count, Snapshot snapshot)
{
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];
	SPIPlanPtr plan;

	Assert(count <= MAX_ARGUMENTS);
	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
	}
	plan = SPI_prepare(sql, count, types);
	if (snapshot == NULL)
		snapshot = GetLatestSnapshot();
	if (SPI_execute_snapshot(plan, values, nulls, snapshot, InvalidSnapshot, false, true, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_freeplan(plan);
	return SPI_processed;
}

/* The same for a statement that touches only the extension's tables, as a superuser. */
uint64
relata_bookkeep_with(const char *sql, const RelataArgument *arguments, int count)
{
	RelataSavedRole saved = relata_run_as(BOOTSTRAP_SUPERUSERID, RELATA_RUN_MAINTENANCE);
	int guc_level = relata_text_settings_pin();
	uint64 rows = relata_sql_execute(sql, arguments, count, NULL);

	AtEOXact_GUC(true, guc_level);
	relata_run_as_end(saved);
	return rows;
}

/* A value in the result of a statement.  Rows count from 0 and columns from 1.  NULL gives 0. */
Datum
relata_result_in(const SPITupleTable *result, uint64 row, int column)
{
	bool isnull;

	return SPI_getbinval(result->vals[row], result->tupdesc, column, &isnull);
}

/* The same as text, or NULL, from the last statement. */
char *
relata_result_text(uint64 row, int column)
{
	return SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);
}

/*
 * Raise the pending error again, with our own SQL cut out of its context.  The
 * user did not write it, and it can fill a page.
 */
static void
rethrow_without(const char *sql, MemoryContext context)
{
	ErrorData *error;
	char *quoted;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	quoted = error->context != NULL ? strstr(error->context, sql) : NULL;
	if (quoted == NULL)
		return;
	FlushErrorState();
	*quoted = '\0';
	error->context = psprintf("%s...%s", error->context, quoted + strlen(sql));
	ReThrowError(error);
}

/* Run a statement that relata has written, as the current user. */
void
relata_sql_run(const char *sql, const SPIExecuteOptions *options)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		if (SPI_execute_extended(sql, options) < 0)
			elog(ERROR, "could not run a generated statement");
	}
	PG_CATCH();
	{
		rethrow_without(sql, context);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/* Run a query into the result of a function that has called InitMaterializedSRF(). */
void
relata_sql_return(FunctionCallInfo fcinfo, const char *sql, bool read_only)
{
	const ReturnSetInfo *info = (ReturnSetInfo *) fcinfo->resultinfo;
	SPIExecuteOptions options = {.read_only = read_only, .dest = CreateTuplestoreDestReceiver()};

	SetTuplestoreDestReceiverParams(options.dest, info->setResult,
									info->econtext->ecxt_per_query_memory, false, NULL, NULL);
	relata_sql_run(sql, &options);
}

/* The plan's query after rewriting; NULL unless there is exactly one. */
Query *
relata_only_query(SPIPlanPtr plan)
{
	List *sources = SPI_plan_get_plan_sources(plan);
	List *queries = list_length(sources) == 1 ?
						((CachedPlanSource *) linitial(sources))->query_list :
						NIL;

	return list_length(queries) == 1 ? linitial_node(Query, queries) : NULL;
}
