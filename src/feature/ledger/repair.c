/*-------------------------------------------------------------------------
 * repair.c
 *		relata.repair(): mend the rows that release 1.0 should not have let in.
 *
 * First each version is made again what the ledger sealed.  Then a live row that is wrong gets a
 * new version, by an ordinary UPDATE of the caller's, so the past keeps what it had.  A row that
 * breaks a constraint is only listed: its right values are for the owner to say.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/support.h"
#include "core/clock/event_log.h"
#include "core/common/sql_text.h"
#include "core/ddl/adopt.h"
#include "core/ddl/indexes.h"
#include "core/ddl/virtual_columns.h"
#include "core/provenance/settings.h"
#include "core/table/flaws.h"
#include "core/table/period.h"
#include "core/table/write.h"
#include "feature/ledger/put_back.h"

typedef struct Repair
{
	RelataTable table;
	ReturnSetInfo *result;
	int64 repaired;
	int32 precisions[2]; /* of valid_from and valid_to */
	bool generated[2];

	/* Row ids, each after a comma. */
	StringInfoData updates;
	StringInfoData removals;
} Repair;

static void
list_flaws(Repair *repair, int64 row_id, int flaws, bool repaired)
{
	for (int flaw = 1; flaw <= flaws; flaw <<= 1)
	{
		Datum values[] = {Int64GetDatum(row_id), CStringGetTextDatum(relata_flaw_text(flaw)),
						  BoolGetDatum(repaired)};

		if (flaws & flaw)
			relata_return_row(repair->result, values, NULL);
	}
	repair->repaired += repaired;
}

static void
note_put_back(int64 row_id, int flaw, void *argument)
{
	list_flaws(argument, row_id, flaw, true);
}

/*
 * Report a flawed live row, and list it for an UPDATE, or for removal if its
 * period rounds to nothing.  Both ends are rounded up, so rows that met still
 * do, and none reaches into a deleted row's past.
 */
static void
note_row(RelataFlaws *flaws, TupleTableSlot *row, int found, void *argument)
{
	Repair *repair = argument;
	RelataVersion version = relata_version_get(row, flaws->attnums);
	bool empty = relata_time_ceiling(version.valid_from, repair->precisions[RELATA_VALID_FROM]) >=
				 relata_time_ceiling(version.valid_to, repair->precisions[RELATA_VALID_TO]);
	bool mendable = empty || !(found & RELATA_FLAW_CHECK);

	if (mendable)
		appendStringInfo(empty ? &repair->removals : &repair->updates, ",%lld",
						 (long long) version.row_id);
	list_flaws(repair, version.row_id, found, mendable);
}

/*
 * Return the SET clause that rounds one end of the period up.  The column is
 * set even if it needs no rounding, so that whatever is generated from it is
 * computed again.
 */
static char *
assignment(const Repair *repair, RelataColumn column)
{
	const char *name = relata_columns[column].name;
	int32 precision = repair->precisions[column];

	if (repair->generated[column])
		return psprintf("%s = DEFAULT", name);
	if (precision < 0)
		return psprintf("%1$s = t.%1$s", name);
	return psprintf("%1$s = CASE WHEN t.%1$s::pg_catalog.timestamptz(%2$d)" SQL_LT "t.%1$s"
					" THEN t.%1$s::pg_catalog.timestamptz(%2$d) OPERATOR(pg_catalog.+) '%3$lld "
					"microseconds'::pg_catalog.interval"
					" ELSE t.%1$s::pg_catalog.timestamptz(%2$d) END",
					name, precision, (long long) relata_time_ceiling(1, precision));
}

static void
write_versions(const Repair *repair)
{
	const char *name = relata_qualified_name(repair->table.relid);
	int level = NewGUCNestLevel();

	if (relata_settings.method[0] == '\0')
		relata_set_config("relata.method", "repair", GUC_ACTION_SAVE);

	/* A policy that hid a row would leave it as it is, and listed as repaired. */
	relata_set_config("row_security", "off", GUC_ACTION_SAVE);
	SPI_connect();
	if (repair->removals.len > 0)
		relata_sql_run(psprintf("DELETE FROM %s t WHERE t._row_id" SQL_EQ
								"ANY ('{%s}') AND relata.portion(NULL, NULL)",
								name, repair->removals.data + 1),
					   &(SPIExecuteOptions){0});
	if (repair->updates.len > 0)
		relata_sql_run(psprintf("UPDATE %s t SET %s, %s WHERE t._row_id" SQL_EQ "ANY ('{%s}')",
								name, assignment(repair, RELATA_VALID_FROM),
								assignment(repair, RELATA_VALID_TO), repair->updates.data + 1),
					   &(SPIExecuteOptions){0});
	SPI_finish();
	AtEOXact_GUC(true, level);
}

/*
 * Make the table's virtual columns stored, and report them.  This comes last,
 * as the ALTER would refuse a row with another flaw.
 */
static void
store_virtual_columns(Repair *repair)
{
	foreach_ptr(char, column, relata_virtual_columns(repair->table.relid))
	{
		Datum values[] = {
			(Datum) 0,
			CStringGetTextDatum(psprintf("virtual column \"%s\"", column)),
			BoolGetDatum(true)};
		bool nulls[lengthof(values)] = {true};

		relata_virtual_column_repair(repair->table.relid, column);
		relata_return_row(repair->result, values, nulls);
	}
}

static void
describe_period(Repair *repair)
{
	Relation rel = table_open(repair->table.relid, NoLock);

	relata_write_begin(relata_table(repair->table.relid), rel);
	for (RelataColumn column = 0; column <= RELATA_VALID_TO && repair->table.has_columns; column++)
	{
		Form_pg_attribute attr =
			TupleDescAttr(RelationGetDescr(rel), repair->table.attnums[column] - 1);

		repair->precisions[column] = attr->atttypmod;
		repair->generated[column] = attr->attgenerated != '\0';
	}
	table_close(rel, NoLock);
}

PG_FUNCTION_INFO_V1(relata_repair);
/*
 * SQL function relata.repair(): mend the rows that relata.verify() says need
 * repair, and list them.
 */
Datum
relata_repair(PG_FUNCTION_ARGS)
{
	Repair repair = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	bool new_indexes;

	relata_refuse_null(PG_ARGISNULL(0), "table to repair");
	InitMaterializedSRF(fcinfo, 0);
	relata_lock_as_owner(PG_GETARG_OID(0));
	repair.table = *relata_table_required(PG_GETARG_OID(0));
	initStringInfo(&repair.updates);
	initStringInfo(&repair.removals);
	describe_period(&repair);
	new_indexes = relata_indexes_refit(repair.table.relid);
	if (repair.table.has_columns)
		relata_put_back(&repair.table, note_put_back, &repair);
	relata_flaws_visit(repair.table.relid, false, note_row, &repair);
	write_versions(&repair);
	store_virtual_columns(&repair);
	if (repair.repaired > 0 || new_indexes)
		relata_event(repair.table.id, repair.table.relid, "repair",
					 psprintf("%lld versions%s", (long long) repair.repaired,
							  new_indexes ? ", and indexes of history" : ""));
	return (Datum) 0;
}
