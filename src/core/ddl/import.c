/*-------------------------------------------------------------------------
 * import.c
 *		relata.import(): load versions with the times that they had elsewhere.
 *
 * import.sql checks the source and writes the statement that loads it.  Both read
 * one snapshot, so what is loaded is what was checked.  While that statement runs,
 * the access method takes this table's system columns as they are given.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/call.h"
#include "core/base/mode.h"
#include "core/base/progress.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "core/common/own_sql.h"
#include "core/common/owner_sql.h"
#include "core/ddl/adopt.h"
#include "core/ddl/indexes.h"
#include "core/store/beginning.h"
#include "core/table/journal.h"
#include "core/table/load.h"

static void
require_no_ordinary_write(const RelataTable *table)
{
	if (relata_owner_query(table->relid,
						   "SELECT 1 FROM %s t WHERE NOT relata.is_imported(%s)"
						   " UNION ALL SELECT 1 FROM %s WHERE NOT relata.is_imported(_relata) "
						   "LIMIT 1",
						   relata_qualified_name(table->relid),
						   relata_column_sql(table, "t", RELATA_TAG),
						   relata_qualified_name(table->history)) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot import into table \"%s\", which has been written to",
						get_rel_name(table->relid)),
				 errdetail("An import would change a past that relata has recorded."),
				 errhint("Import into a new table.")));
}

/* Run a statement that returns one value. */
static char *
run(const char *sql, const RelataArgument *arguments, int count, Snapshot snapshot)
{
	if (relata_sql_execute(sql, arguments, count, snapshot) != 1)
		elog(ERROR, "could not run \"%s\"", sql);
	return relata_result_text(0, 1);
}

static int64
load(FunctionCallInfo fcinfo, const RelataTable *table)
{
	Oid types[] = {REGCLASSOID, REGCLASSOID, TEXTARRAYOID, REGCLASSOID};
	RelataArgument arguments[lengthof(types)];
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const char *statement;
	volatile int64 count;

	for (int i = 0; i < (int) lengthof(types); i++)
		arguments[i] = (RelataArgument){types[i], PG_GETARG_DATUM(i), PG_ARGISNULL(i)};
	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_CHECK);
	SPI_connect();
	statement = run("SELECT relata_internal.import_statement($1, $2, $3, $4)", arguments,
					lengthof(types), snapshot);
	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_LOAD);
	RELATA_WITH(relata_importing, ((RelataImport){table->id, GetCurrentTimestamp()}),
				count = pg_strtoint64(run(statement, NULL, 0, snapshot)));
	SPI_finish();
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_INDEX);
	relata_indexes_update(table->relid, false);
	return count;
}

static int64
count_live(Oid relid)
{
	return pg_strtoint64(
		relata_owner_query(relid, "SELECT count(*) FROM %s", relata_qualified_name(relid)));
}

PG_FUNCTION_INFO_V1(relata_import);
/* SQL function relata.import(): load versions with their original times; returns how many. */
Datum
relata_import(PG_FUNCTION_ARGS)
{
	RelataTable table;
	Relation rel;
	volatile int64 count = 0;
	int64 live;

	relata_refuse_null(PG_ARGISNULL(0) || PG_ARGISNULL(1), "table and source of an import");
	relata_lock_as_owner(PG_GETARG_OID(0));
	table = *relata_table_required(PG_GETARG_OID(0));
	relata_read_context_require_present(table.relid);
	if (relata_column_named(table.history, "valid_from") != RELATA_VALID_FROM ||
		relata_column_named(table.history, "valid_to") != RELATA_VALID_TO)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot import into table \"%s\"", get_rel_name(table.relid)),
				 errdetail("It has a period of its own, or a column with one of relata's names."),
				 errhint("Import first, and then declare the period or rename the column.")));
	require_no_ordinary_write(&table);
	live = count_live(table.relid);

	/* Building them afresh is faster, and proves again which keys have always held. */
	relata_indexes_drop_history(table.history);
	RELATA_WITH_PROGRESS(count = load(fcinfo, &table));

	rel = table_open(table.relid, NoLock);
	relata_journal_add(rel, &table, JOURNAL_LOADED, NULL, InvalidCommandId);
	table_close(rel, NoLock);

	/* What was imported may reach back before the table was adopted. */
	if (count > 0)
		relata_beginning_clear(table.history);

	/* The audit log takes its count from the end of this. */
	relata_event(table.id, table.relid, "import",
				 psprintf("%lld versions from %s, %lld live", (long long) count,
						  relata_qualified_name(PG_GETARG_OID(1)),
						  (long long) (count_live(table.relid) - live)));
	PG_RETURN_INT64(count);
}

PG_FUNCTION_INFO_V1(relata_import_row_id);
/* SQL function relata_internal.import_row_id(): called by relata.import(). */
Datum
relata_import_row_id(PG_FUNCTION_ARGS)
{
	if (relata_importing.table_id == 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no import is running")));
	PG_RETURN_INT64(relata_row_ids_take(1));
}
