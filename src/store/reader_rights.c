/*-------------------------------------------------------------------------
 * reader_rights.c
 *		What the current user may see of the versions that a scan finds.
 *
 * The rights are today's.  A dropped column has no grants left, so it is for the
 * table's owner.  A retired table's grants are on its history.
 *
 * Under row security, a version is seen if a query as the user finds it, so the
 * answer is the same as on every other route.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/objectaddress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/rights.h"
#include "catalog/tables.h"
#include "catalog/text_settings.h"
#include "catalog/viewpoint.h"
#include "clock/clock.h"
#include "compat.h"
#include "schema/column_map.h"
#include "store/reader_rights.h"

struct RelataReader
{
	RelataVersionScan *scan;
	Oid relid;			   /* the table, or its retired history */
	bool all_columns;	   /* dropped ones too */
	Bitmapset *column_ids; /* of the user's columns that it may read */
	Bitmapset *columns;	   /* those and relata's, as in a range table */
	bool all_rows;
	const char *probe_text;
	PlannedStmt *probe;
};

static Oid
bearer_of_rights(const RelataStoredTable *table)
{
	return OidIsValid(table->relid) ? table->relid : table->history;
}

/* Has the user USAGE on its schema, and SELECT on some of it? */
bool
relata_reader_is_admitted(const RelataStoredTable *table)
{
	return relata_may_read_some(bearer_of_rights(table), GetUserId());
}

/* Asks for no right on the column that it names. */
static void
plan_probe(RelataReader *reader)
{
	Oid types[] = {INT8OID, TIMESTAMPTZOID};
	Query *query;

	reader->probe_text = psprintf("SELECT FROM %s t WHERE t._row_id OPERATOR(pg_catalog.=) $1 AND relata.all_versions(t.*)"
								  " AND t.system_from OPERATOR(pg_catalog.<=) $2 AND t.system_to OPERATOR(pg_catalog.>) $2 LIMIT 1",
								  relata_qualified_name(reader->relid));
	query = linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(reader->probe_text)), reader->probe_text, types, lengthof(types), NULL));
	compat_rte_rights(query, linitial(query->rtable))->selectedCols = NULL;
	reader->probe = pg_plan_query(query, reader->probe_text, 0, NULL);
}

static void
run_probe(QueryDesc *query)
{
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0);
	ExecutorFinish(query);
}

static bool
admit_column(RelataReader *reader, AttrNumber attnum)
{
	if (attnum == InvalidAttrNumber || !relata_may_read_column(reader->relid, attnum, GetUserId()))
		return false;
	reader->columns = bms_add_member(reader->columns, attnum - FirstLowInvalidHeapAttributeNumber);
	return true;
}

/*
 * Begin to show the current user versions of a table, or raise an error if it may see none.
 * This counts as a read of every column that the user may see.  "scan" is the one whose
 * versions relata_reader_sees_row() will judge, or NULL.
 */
RelataReader *
relata_reader_begin(const RelataStoredTable *table, RelataVersionScan *scan)
{
	RelataReader *reader = palloc0(sizeof(RelataReader));
	Oid relid = bearer_of_rights(table);
	ListCell *cell;

	if (!relata_reader_is_admitted(table))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, ((const RelataRevision *) llast(table->revisions))->table_name);
	reader->scan = scan;
	reader->relid = relid;
	reader->all_columns = relata_may_read_dropped_columns(relid, GetUserId());
	foreach(cell, relata_column_map_read(table->history))
	{
		const RelataMappedColumn *column = lfirst(cell);

		if (admit_column(reader, get_attnum(relid, column->name)))
			reader->column_ids = bms_add_member(reader->column_ids, column->id);
	}
	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		admit_column(reader, relata_relation(relid)->attnums[column]);

	reader->all_rows = check_enable_rls(relid, InvalidOid, false) != RLS_ENABLED;
	if (!reader->all_rows && !OidIsValid(table->relid))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for retired table %s", ((const RelataRevision *) llast(table->revisions))->table_name),
				 errdetail("It had row security, and its policies went with it."),
				 errhint("Ask its owner.")));
	relata_check_read(relid, reader->columns, GetUserId());
	if (!reader->all_rows && scan != NULL)
		plan_probe(reader);
	return reader;
}

bool
relata_reader_sees_column(const RelataReader *reader, const RelataRevisionColumn *column)
{
	return reader->all_columns || bms_is_member(column->id, reader->column_ids);
}

/* One of the columns that relata adds. */
bool
relata_reader_sees_own_column(const RelataReader *reader, RelataColumn column)
{
	AttrNumber attnum = relata_relation(reader->relid)->attnums[column];

	return bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, reader->columns);
}

bool
relata_reader_sees_all_rows(const RelataReader *reader)
{
	return reader->all_rows;
}

/* Do the policies admit the scan's current version? */
bool
relata_reader_sees_row(RelataReader *reader)
{
	const RelataVersion *version;
	ParamListInfo parameters;
	QueryDesc *query;
	bool found;

	if (reader->all_rows)
		return true;
	version = relata_version_scan_current(reader->scan);
	parameters = makeParamList(2);
	parameters->params[0] = (ParamExternData){Int64GetDatum(version->row_id), false, PARAM_FLAG_CONST, INT8OID};
	parameters->params[1] = (ParamExternData){TimestampTzGetDatum(version->system_from), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};

	PushActiveSnapshot(relata_version_scan_snapshot(reader->scan));
	query = CreateQueryDesc(reader->probe, reader->probe_text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, parameters, NULL, 0);

	RELATA_READ_AS(RELATA_READ_PRESENT, run_probe(query));
	found = query->estate->es_processed > 0;
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	pfree(parameters);
	return found;
}

void
relata_reader_end(RelataReader *reader)
{
	pfree(reader);
}
