/*-------------------------------------------------------------------------
 * own_sql.c
 *		SQL that this layer runs: a user's one statement, and its own bookkeeping.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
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
 * Run a statement that touches only the extension's tables, as a superuser and with
 * the latest snapshot.
 */
uint64
relata_bookkeep_with(const char *sql, const RelataArgument *arguments, int count)
{
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];
	SPIPlanPtr plan;
	RelataSavedRole saved;
	int guc_level;

	Assert(count <= MAX_ARGUMENTS);
	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
	}
	saved = relata_run_as(BOOTSTRAP_SUPERUSERID, RELATA_RUN_MAINTENANCE);
	guc_level = relata_text_settings_pin();
	plan = SPI_prepare(sql, count, types);
	if (SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false, true,
							 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_freeplan(plan);
	AtEOXact_GUC(true, guc_level);
	relata_run_as_end(saved);
	return SPI_processed;
}

/* Columns count from 0.  Without "isnull", NULL gives 0. */
Datum
relata_result_value(const SPITupleTable *result, uint64 row, int column, bool *isnull)
{
	bool unwanted;

	return SPI_getbinval(result->vals[row], result->tupdesc, column + 1,
						 isnull != NULL ? isnull : &unwanted);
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
