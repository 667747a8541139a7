/*-------------------------------------------------------------------------
 * reader_rights.c
 *		What the current user may see of the versions that a scan finds.
 *
 * The rights are today's.  A dropped column has no grants left, so it takes a
 * grant on the whole table.  A retired table's grants are on its history.
 *
 * Under row security, a version is seen if a query as the user finds it, so the
 * answer is the same as on every other route.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "catalog/text_settings.h"
#include "catalog/viewpoint.h"
#include "clock/clock.h"
#include "compat.h"
#include "provenance/reads.h"
#include "schema/column_map.h"
#include "store/reader_rights.h"

struct RelataReader
{
	RelataVersionScan *scan;
	Oid relid; /* the table, or its retired history */
	bool all_columns;
	Bitmapset *column_ids;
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
	Oid relid = bearer_of_rights(table);

	return relata_may_use_schema_of(relid, GetUserId()) &&
		   (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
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
	reader->all_columns = pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	foreach(cell, reader->all_columns ? NIL : relata_column_map_read(table->history))
	{
		const RelataMappedColumn *column = lfirst(cell);

		if (pg_attribute_aclcheck(relid, get_attnum(relid, column->name), GetUserId(), ACL_SELECT) == ACLCHECK_OK)
			reader->column_ids = bms_add_member(reader->column_ids, column->id);
	}

	reader->all_rows = check_enable_rls(relid, InvalidOid, false) != RLS_ENABLED;
	if (!reader->all_rows && !OidIsValid(table->relid))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for retired table %s", ((const RelataRevision *) llast(table->revisions))->table_name),
				 errdetail("It had row security, and its policies went with it."),
				 errhint("Ask its owner.")));
	relata_note_read(table->id, relid);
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
	return reader->all_columns ||
		   pg_attribute_aclcheck(reader->relid, relata_relation(reader->relid)->attnums[column], GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

bool
relata_reader_sees_all_columns(const RelataReader *reader)
{
	return reader->all_columns;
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
