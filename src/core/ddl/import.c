/*-------------------------------------------------------------------------
 * import.c
 *		relata.import(): load versions with the times that they had elsewhere.
 *
 * import.sql checks the source and writes the statement that loads it.  Both read
 * one snapshot, so what is loaded is what was checked.  While that statement runs,
 * the access method takes this table's system columns as they are given.
 *
 * A table that has only been imported into takes any versions that fit, and a later publication
 * closes those that it replaces.  One that has been written to takes only older history.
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
#include "core/common/sql_text.h"
#include "core/ddl/adopt.h"
#include "core/ddl/indexes.h"
#include "core/store/beginning.h"
#include "core/store/version_scan.h"
#include "core/table/commit.h"
#include "core/table/import_replace.h"
#include "core/table/journal.h"
#include "core/table/load.h"

/* The arguments of relata.import(). */
enum
{
	ARG_TABLE,
	ARG_SOURCE,
	ARG_KEY,
	ARG_HISTORY,
	ARG_SYSTEM_TIME,
	ARG_DELETE_MISSING,
	ARG_COUNT
};

/*
 * When relata's own record of a table begins: at its first ordinary write, or at the end of its
 * adoption.  Infinity if all that it has was imported.
 */
static TimestampTz
recorded_from(const RelataTable *table, Snapshot snapshot)
{
	RelataVersionScan *scan =
		relata_version_scan_begin(relata_stored_table(table->id, snapshot), snapshot);
	volatile TimestampTz first = DT_NOEND; /* this is inlined beside a PG_TRY */
	const RelataVersion *version;

	relata_version_scan_all(scan);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		if (!(version->tag.flags & RELATA_TAG_IMPORTED))
			first = Min(first, version->system_from);
		else if (relata_version_ceased(version) == version->system_to)
			first = Min(first, version->system_to);
	}
	relata_version_scan_end(scan);
	return Max(first, relata_require_begun(table->relid, RELATA_SYSTEM_AXIS, DT_NOEND));
}

/* Run a statement that returns one value. */
static char *
run(const char *sql, const RelataArgument *arguments, int count, Snapshot snapshot)
{
	if (relata_sql_execute(sql, arguments, count, snapshot) != 1)
		elog(ERROR, "could not run \"%s\"", sql);
	return relata_result_text(0, 1);
}

/* The rows that it replaces go to history at once, while their times are at hand. */
static int64
write_versions(Oid relid, const char *statement, Snapshot snapshot)
{
	int64 count = pg_strtoint64(run(statement, NULL, 0, snapshot));

	relata_flush_history();
	relata_import_require_replaced(relid);
	return count;
}

/*
 * Building history's indexes afresh is faster for many closed versions, and proves again which keys
 * have always held.  A publication brings none, and the checks have proved its primary key.
 */
static bool
keeps_indexes(FunctionCallInfo fcinfo, Oid relid, Snapshot snapshot)
{
	RelataArgument table = {REGCLASSOID, ObjectIdGetDatum(relid), false};

	return !PG_ARGISNULL(ARG_SYSTEM_TIME) && PG_ARGISNULL(ARG_HISTORY) && PG_ARGISNULL(ARG_KEY) &&
		   strcmp(run("SELECT pg_catalog.every(indisprimary OR NOT indisunique) IS TRUE"
					  " FROM pg_catalog.pg_index WHERE indrelid" SQL_EQ "$1::pg_catalog.oid",
					  &table, 1, snapshot),
				  "t") == 0;
}

static int64
load(FunctionCallInfo fcinfo, const RelataTable *table)
{
	Oid types[] = {REGCLASSOID, REGCLASSOID, TEXTARRAYOID, REGCLASSOID, TIMESTAMPTZOID, BOOLOID};
	RelataArgument arguments[ARG_COUNT + 1];
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TimestampTz recorded;
	const char *statement;
	volatile int64 count;

	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_CHECK);
	recorded = recorded_from(table, snapshot);
	if (recorded != DT_NOEND && PG_GETARG_BOOL(ARG_DELETE_MISSING))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot import a publication into table \"%s\", which has been written to",
						get_rel_name(table->relid)),
				 errdetail("It would change a past that relata has recorded."),
				 errhint("Load it with relata.upsert(), under the present system time.")));
	for (int i = 0; i < ARG_COUNT; i++)
		arguments[i] = (RelataArgument){types[i], PG_GETARG_DATUM(i), PG_ARGISNULL(i)};
	arguments[ARG_COUNT] =
		(RelataArgument){TIMESTAMPTZOID, TimestampTzGetDatum(recorded), recorded == DT_NOEND};
	SPI_connect();
	statement = run("SELECT relata_internal.import_statement($1, $2, $3, $4, $5, $6, $7)",
					arguments, lengthof(arguments), snapshot);

	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_LOAD);
	if (recorded != DT_NOEND || !keeps_indexes(fcinfo, table->relid, snapshot))
		relata_indexes_drop_history(table->history);
	RELATA_WITH(relata_importing,
				((RelataImport){table->id, GetCurrentTimestamp(), relata_import_replacements()}),
				count = write_versions(table->relid, statement, snapshot));
	SPI_finish();
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	relata_progress_phase(table->relid, RELATA_PHASE_IMPORT_INDEX);
	relata_indexes_update(table->relid, false);

	/* What was imported may reach back before the table was adopted. */
	if (count > 0 && recorded == DT_NOEND)
		relata_beginning_clear(table->history);
	else if (count > 0)
		relata_beginning_extend(table);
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

	relata_refuse_null(PG_ARGISNULL(ARG_TABLE) || PG_ARGISNULL(ARG_SOURCE) ||
						   PG_ARGISNULL(ARG_DELETE_MISSING),
					   "table, source and delete_missing of an import");
	relata_lock_as_owner(PG_GETARG_OID(ARG_TABLE));
	table = *relata_table_required(PG_GETARG_OID(ARG_TABLE));
	relata_table_require_adopted(&table);
	relata_read_context_require_present(table.relid);
	relata_settle_writes();
	CommandCounterIncrement();
	live = count_live(table.relid);
	RELATA_WITH_PROGRESS(count = load(fcinfo, &table));

	rel = table_open(table.relid, NoLock);
	relata_journal_add(rel, &table, JOURNAL_LOADED, NULL, InvalidCommandId);
	table_close(rel, NoLock);

	/* The audit log takes its count from the end of this. */
	live = count_live(table.relid) - live;
	relata_event(table.id, table.relid, "import",
				 psprintf("%lld versions from %s, %lld live", (long long) count,
						  relata_qualified_name(PG_GETARG_OID(ARG_SOURCE)),
						  (long long) Max(live, 0)));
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
