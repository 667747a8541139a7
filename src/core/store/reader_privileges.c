/*-------------------------------------------------------------------------
 * reader_privileges.c
 *		What the current user may see of the versions that a scan finds.
 *
 * The privileges are today's.  A dropped column has no grants left, so it is for the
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

#include "compat.h"
#include "core/catalog/excluded.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/store/reader_privileges.h"
#include "core/table/column_map.h"
#include "core/value/text_settings.h"

struct RelataRowQuery
{
	const char *text;
	PlannedStmt *plan;
};

struct RelataReader
{
	RelataVersionScan *scan;
	Oid relid;			   /* the table, or its retired history */
	bool all_columns;	   /* dropped ones too */
	Bitmapset *column_ids; /* of the user's columns that it may read */
	Bitmapset *columns;	   /* those and relata's, as in a range table */
	Bitmapset *excluded;   /* the ids of those that are excluded, or were when dropped */
	bool own_columns[RELATA_COLUMN_COUNT];
	bool all_rows;
	RelataRowQuery *probe;
};

static Oid
bearer_of_privileges(const RelataStoredTable *table)
{
	return OidIsValid(table->relid) ? table->relid : table->history;
}

/* Does the current user have USAGE on the table's schema, and SELECT on at least one column? */
bool
relata_reader_is_admitted(const RelataStoredTable *table)
{
	return relata_may_read_some(bearer_of_privileges(table), GetUserId());
}

/*
 * Plan the query by which the current user would find one version in a table or partition.  It
 * asks for no privilege on the columns that it names.
 */
RelataRowQuery *
relata_row_query_plan(Oid relid)
{
	RelataRowQuery *row_query = palloc_object(RelataRowQuery);
	Oid types[] = {INT8OID, TIMESTAMPTZOID};
	const RelataTable *table = relata_relation(relid);
	const char *text =
		psprintf("SELECT FROM %s t WHERE %s OPERATOR(pg_catalog.=) $1"
				 " AND relata.all_versions(t.*) AND %s OPERATOR(pg_catalog.<=) $2"
				 " AND %s OPERATOR(pg_catalog.>) $2 LIMIT 1",
				 relata_qualified_name(relid), relata_column_sql(table, "t", RELATA_ROW_ID),
				 relata_column_sql(table, "t", RELATA_SYSTEM_FROM),
				 relata_column_sql(table, "t", RELATA_SYSTEM_TO));
	Query *query = linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(text)), text,
															   types, lengthof(types), NULL));

	compat_rte_privileges(query, linitial(query->rtable))->selectedCols = NULL;
	*row_query = (RelataRowQuery){text, pg_plan_query(query, text, 0, NULL)};
	return row_query;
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
	Bitmapset *column = bms_make_singleton(attnum - FirstLowInvalidHeapAttributeNumber);

	if (attnum == InvalidAttrNumber ||
		!relata_may_read_column(reader->relid, attnum, GetUserId()) ||
		!relata_released_table_admits(reader->relid, column, GetUserId()))
		return false;
	reader->columns = bms_join(reader->columns, column);
	return true;
}

static void
note_exclusion(RelataReader *reader, int32 id, bool excluded)
{
	reader->excluded = (excluded ? bms_add_member : bms_del_member)(reader->excluded, id);
}

/*
 * Begin to show the current user versions of a table, or raise an error if it may see none.
 * This counts as a read of every column that the user may see.  "scan" is the one whose
 * versions relata_reader_sees_row() will judge, or NULL.
 */
RelataReader *
relata_reader_begin(const RelataStoredTable *table, RelataVersionScan *scan)
{
	RelataReader *reader = palloc0_object(RelataReader);
	Oid relid = bearer_of_privileges(table);

	if (!relata_reader_is_admitted(table))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
					   ((const RelataRevision *) llast(table->revisions))->table_name);
	reader->relid = relid;
	reader->all_columns = relata_may_read_dropped_columns(relid, GetUserId());
	foreach_ptr(const RelataRevision, revision, table->revisions)
		for (int i = 0; i < revision->ncolumns; i++)
			note_exclusion(reader, revision->columns[i].id, revision->columns[i].excluded);
	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table->history))
	{
		if (admit_column(reader, get_attnum(relid, column->name)))
			reader->column_ids = bms_add_member(reader->column_ids, column->id);
		note_exclusion(reader, column->id, relata_column_is_excluded(relid, column->name));
	}
	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		reader->own_columns[column] = relata_relation(relid)->has_companion ?
										  relata_may_read_own_column(relid, column, GetUserId()) :
										  admit_column(reader,
													   relata_relation(relid)->attnums[column]);

	if (relata_has_period(relata_relation(relid)) &&
		!relata_may_read_columns(relid, relata_table_period_columns(relata_relation(relid)),
								 GetUserId()))
		reader->own_columns[RELATA_VALID_FROM] = reader->own_columns[RELATA_VALID_TO] = false;

	reader->all_rows = check_enable_rls(relid, InvalidOid, false) != RLS_ENABLED;
	if (!reader->all_rows && !OidIsValid(table->relid))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for retired table %s",
						((const RelataRevision *) llast(table->revisions))->table_name),
				 errdetail("It had row security, and its policies went with it."),
				 errhint("Ask its owner.")));
	relata_check_read(relid, reader->columns, GetUserId());
	if (scan != NULL)
		relata_reader_follow(reader, scan);
	return reader;
}

/* Give a reader that began without a scan the one whose versions it will judge. */
void
relata_reader_follow(RelataReader *reader, RelataVersionScan *scan)
{
	reader->scan = scan;
	if (!reader->all_rows)
		reader->probe = relata_row_query_plan(reader->relid);
}

/* Has the reader the privilege to this column of a revision, which may since have been dropped? */
bool
relata_reader_may_read_column(const RelataReader *reader, const RelataRevisionColumn *column)
{
	return reader->all_columns || bms_is_member(column->id, reader->column_ids);
}

/* Is the column to be shown?  Nobody sees one that is excluded, now or in that revision. */
bool
relata_reader_sees_column(const RelataReader *reader, const RelataRevisionColumn *column)
{
	return !column->excluded && !bms_is_member(column->id, reader->excluded) &&
		   relata_reader_may_read_column(reader, column);
}

/* May the reader see this one of the columns that relata adds? */
bool
relata_reader_sees_own_column(const RelataReader *reader, RelataColumn column)
{
	return reader->own_columns[column];
}

/* Is the reader free of row security, so that relata_reader_sees_row() is always true? */
bool
relata_reader_sees_all_rows(const RelataReader *reader)
{
	return reader->all_rows;
}

/* Does the user find the version of this row that was known at this time? */
bool
relata_row_query_finds(const RelataRowQuery *row_query, int64 row_id, TimestampTz time,
					   Snapshot snapshot)
{
	ParamListInfo parameters = makeParamList(2);
	QueryDesc *query;
	bool found;

	parameters->params[0] =
		(ParamExternData){Int64GetDatum(row_id), false, PARAM_FLAG_CONST, INT8OID};
	parameters->params[1] =
		(ParamExternData){TimestampTzGetDatum(time), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};

	PushActiveSnapshot(snapshot);
	query = CreateQueryDesc(row_query->plan, row_query->text, GetActiveSnapshot(), InvalidSnapshot,
							None_Receiver, parameters, NULL, 0);

	RELATA_READ_AS(RELATA_READ_PRESENT, run_probe(query));
	found = query->estate->es_processed > 0;
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	pfree(parameters);
	return found;
}

/* Do the policies admit the scan's current version? */
bool
relata_reader_sees_row(RelataReader *reader)
{
	const RelataVersion *version;

	if (reader->all_rows)
		return true;
	version = relata_version_scan_current(reader->scan);
	return relata_row_query_finds(reader->probe, version->row_id, version->system_from,
								  relata_version_scan_snapshot(reader->scan));
}

/* Free a reader.  Its version scan is the caller's to end. */
void
relata_reader_end(RelataReader *reader)
{
	pfree(reader);
}
