/*-------------------------------------------------------------------------
 * preview.c
 *		relata.preview(): say what a statement would do, and change nothing.
 *
 * Only the server knows for certain whether a statement is allowed, so it is run,
 * in a subtransaction that is rolled back.  Whatever would copy the table's rows is
 * skipped or cut short, and a statement that writes rows is only planned.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/ddl/dry_run.h"
#include "core/table/load.h"
#include "core/table/revision.h"

#define LOCK_TIMEOUT "1s"

typedef struct Preview
{
	const char *text;
	RangeVar *target;
	bool writes_rows;
	bool retires;

	MemoryContext context; /* for the findings */
	RelataDryRun dry_run;
	bool cut_short;
	const char *table_name;
	int32 revision;
	int32 target_revision;
	const ErrorData *obstacle;
} Preview;

static RangeVar *
target_of(Node *stmt, Preview *preview)
{
	preview->writes_rows = IsA(stmt, InsertStmt) || IsA(stmt, UpdateStmt) ||
						   IsA(stmt, DeleteStmt) || IsA(stmt, MergeStmt);
	switch (nodeTag(stmt))
	{
		case T_InsertStmt:
			return castNode(InsertStmt, stmt)->relation;
		case T_UpdateStmt:
			return castNode(UpdateStmt, stmt)->relation;
		case T_DeleteStmt:
			return castNode(DeleteStmt, stmt)->relation;
		case T_MergeStmt:
			return castNode(MergeStmt, stmt)->relation;
		case T_CreateStmt:
			return castNode(CreateStmt, stmt)->relation;
		case T_AlterTableStmt:
			return castNode(AlterTableStmt, stmt)->relation;
		case T_RenameStmt:
			return castNode(RenameStmt, stmt)->relation;
		case T_AlterObjectSchemaStmt:
			return castNode(AlterObjectSchemaStmt, stmt)->relation;
		case T_DropStmt:
			preview->retires = castNode(DropStmt, stmt)->removeType == OBJECT_TABLE;
			return preview->retires ?
					   makeRangeVarFromNameList(linitial(castNode(DropStmt, stmt)->objects)) :
					   NULL;
		default:
			return NULL;
	}
}

static void
parse(Preview *preview)
{
	List *statements = pg_parse_query(preview->text);

	preview->target = list_length(statements) == 1 ?
						  target_of(linitial_node(RawStmt, statements)->stmt, preview) :
						  NULL;
	if (preview->target == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot preview this statement"),
				 errhint("Give one CREATE TABLE, ALTER TABLE, DROP TABLE, INSERT, UPDATE, DELETE "
						 "or MERGE.")));
}

/*
 * Abort a previewed table rewrite at its first row.  By then the server has
 * checked all but the rows.
 */
static void
stop_rewrite(TupleTableSlot *slot, void *argument)
{
	Preview *preview = argument;

	preview->cut_short = preview->dry_run.copies_rows = true;
	elog(ERROR, "rewrite is only previewed");
}

static const RelataTable *
find_target(Preview *preview)
{
	Oid relid = RangeVarGetRelid(preview->target, NoLock, true);

	if (OidIsValid(relid))
		preview->table_name = MemoryContextStrdup(preview->context, relata_qualified_name(relid));
	return relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history) ?
			   relata_table(relata_table(relid)->root) :
			   NULL;
}

static int32
latest_revision(const RelataTable *table)
{
	return ((RelataRevision *) llast(
				relata_revisions_with_pending(table->id, table->relid, SnapshotSelf)))
		->number;
}

static void
dry_run(Preview *preview)
{
	const char *sql = psprintf(preview->writes_rows ? "EXPLAIN %s" : "%s", preview->text);
	RelataRewrite stop = {InvalidOid, stop_rewrite, preview};
	const RelataTable *table;
	volatile Oid relid;
	volatile int result;
	int32 committed;

	relata_set_config("client_min_messages", "error", GUC_ACTION_LOCAL);
	relata_set_config("lock_timeout", LOCK_TIMEOUT, GUC_ACTION_LOCAL);
	table = find_target(preview);
	relid = table != NULL ? table->relid : InvalidOid;
	committed = table != NULL ? list_length(relata_revisions(table->id, SnapshotSelf)) : 0;
	preview->revision = table != NULL ? latest_revision(table) : 0;

	/* A transaction makes one revision, however many statements it has. */
	preview->target_revision = table != NULL ? committed + 1 : 0;
	SPI_connect();
	RELATA_WITH(relata_rewriting, &stop, result = SPI_execute(sql, false, 0));
	if (result < 0)
		elog(ERROR, "could not run the statement");
	SPI_finish();
	table = OidIsValid(relid) ? relata_table(relid) : find_target(preview);
	preview->target_revision = table != NULL ? latest_revision(table) : 0;
}

static void
run_dry(void *argument)
{
	Preview *preview = argument;

	RELATA_WITH(relata_dry_run, &preview->dry_run, dry_run(preview));
}

static void
run_and_undo(Preview *preview)
{
	ErrorData *error;

	if (relata_dry_run != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot preview a statement within a preview")));
	error = relata_try(RELATA_TRY_AND_FREE, run_dry, preview);
	if (error == NULL || preview->cut_short)
		return;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	preview->obstacle = error;
}

PG_FUNCTION_INFO_V1(relata_preview);
/* SQL function relata.preview(): say what a statement would do, and change nothing. */
Datum
relata_preview(PG_FUNCTION_ARGS)
{
	Preview *preview = palloc0_object(Preview);
	const ErrorData *obstacle;
	TupleDesc desc;
	char *fields[7] = {0};

	preview->text = TextDatumGetCString(PG_GETARG_DATUM(0));
	preview->context = CurrentMemoryContext;
	parse(preview);
	run_and_undo(preview);

	obstacle = preview->obstacle;
	fields[0] = obstacle == NULL ? "true" : "false";
	fields[1] = (char *) preview->table_name;
	fields[2] = preview->revision != 0 ? psprintf("%d", preview->revision) : NULL;
	if (obstacle == NULL)
	{
		fields[3] = preview->target_revision != 0 ? psprintf("%d", preview->target_revision) : NULL;
		fields[4] = preview->dry_run.copies_rows ? "rewrite" : "metadata-only";
		if (preview->writes_rows)
			fields[4] = "rows";
	}
	else
	{
		fields[5] = unpack_sql_state(obstacle->sqlerrcode);
		fields[6] = obstacle->detail != NULL ?
						psprintf("%s: %s", obstacle->message, obstacle->detail) :
						obstacle->message;
	}
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(BuildTupleFromCStrings(TupleDescGetAttInMetadata(desc), fields)));
}
