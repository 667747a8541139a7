/*-------------------------------------------------------------------------
 * job_privileges.c
 *		Check that whoever reads a job's result could run its query today.
 *
 * Grants are checked again one by one.  A policy can depend on anything, so it is
 * run again, and must let through the same rows as it did for the job.  A view or a
 * definer function that lent its owner's privileges must not have been replaced.
 *
 * The same holds for a job's error, which can quote a value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_database.h"
#include "catalog/pg_rewrite.h"
#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "rewrite/rewriteSupport.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/own_sql.h"
#include "core/common/try.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"

/*
 * Versions up to the stable time stay as they are.  In a plain table, a change makes another row.
 */
#define HASH_VERSIONS \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', " \
	"t.system_from), t._row_id)) FROM %s t" \
	" WHERE relata.all_versions(t.*) AND t.system_from OPERATOR(pg_catalog.<=) $1"
#define HASH_TUPLES \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashtidextended(t.ctid, " \
	"t.xmin::pg_catalog.text::pg_catalog.int8)) FROM %s t"

typedef struct HashReceiver
{
	DestReceiver receiver;
	int64 hash;
} HashReceiver;

static bool
receive_hash(TupleTableSlot *slot, DestReceiver *receiver)
{
	bool isnull;
	Datum hash = slot_getattr(slot, 1, &isnull);

	((HashReceiver *) receiver)->hash = isnull ? 0 : DatumGetInt64(hash);
	return true;
}

/*
 * As a view's owner would read it, if there is a role.  Asks for no privilege on the columns that
 * it names.
 */
static PlannedStmt *
plan_hash(const RelataJobRead *read, const char *sql)
{
	Oid type = TIMESTAMPTZOID;
	Query *query = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, &type, 1, NULL);
	RTEPermissionInfo *privileges = compat_rte_privileges(query, linitial(query->rtable));

	privileges->checkAsUser = read->role;
	privileges->selectedCols = NULL;
	return pg_plan_query(linitial(pg_rewrite_query(query)), sql, 0, NULL);
}

static void
run_to_end(QueryDesc *query)
{
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0);
	ExecutorFinish(query);
	ExecutorEnd(query);
}

static int64
hash_visible_rows(const RelataJobRead *read, TimestampTz stable_time)
{
	char *name = relata_qualified_name(read->object);
	char *sql = relata_table(read->object) != NULL ? psprintf(HASH_VERSIONS, name) :
													 psprintf(HASH_TUPLES, name);
	HashReceiver result = {*None_Receiver, 0};
	ParamListInfo parameters = makeParamList(1);
	QueryDesc *query;

	result.receiver.receiveSlot = receive_hash;
	parameters->params[0] = (ParamExternData){TimestampTzGetDatum(stable_time), false,
											  PARAM_FLAG_CONST, TIMESTAMPTZOID};
	query = CreateQueryDesc(plan_hash(read, sql), sql, GetActiveSnapshot(), InvalidSnapshot,
							&result.receiver, parameters, NULL, 0);
	RELATA_READ_AS(RELATA_READ_PRESENT, run_to_end(query));
	FreeQueryDesc(query);
	return result.hash;
}

static bool
is_filtered(const RelataJobRead *read)
{
	return !read->is_function && relata_policies_apply(read->object, read->role);
}

static bool
may_read(const RelataJobRead *read)
{
	Oid role = OidIsValid(read->role) ? read->role : GetUserId();

	return relata_may_read_columns(read->object, read->columns, role) &&
		   (!read->in_usable_schema || relata_job_may_use_schema(read->object));
}

static int64
hash_attribute(int cache, HeapTuple tuple, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, attnum, &isnull);
	const char *source = isnull ? "" : TextDatumGetCString(value);

	return (int64) hash_bytes_extended((const unsigned char *) source, (int) strlen(source),
									   attnum);
}

/* A hash of what a view or a definer function does; 0 for any other relation or function. */
int64
relata_job_definition_hash(bool is_function, Oid object)
{
	HeapTuple tuple = is_function ? SearchSysCache1(PROCOID, ObjectIdGetDatum(object)) :
									SearchSysCache2(RULERELNAME, ObjectIdGetDatum(object),
													CStringGetDatum(ViewSelectRuleName));
	int64 hash = 0;

	if (tuple == NULL)
		return 0;
	if (!is_function)
		hash = hash_attribute(RULERELNAME, tuple, Anum_pg_rewrite_ev_action);
	else if (((Form_pg_proc) GETSTRUCT(tuple))->prosecdef)
		hash = hash_attribute(PROCOID, tuple, Anum_pg_proc_prosrc) ^
			   hash_attribute(PROCOID, tuple, Anum_pg_proc_prosqlbody);
	ReleaseSysCache(tuple);
	return hash;
}

/* As the submitter, and with the snapshot that the query had. */
void
relata_job_note_row_security(RelataJobReads *reads, TimestampTz stable_time)
{
	ListCell *cell;

	foreach(cell, reads->list)
	{
		RelataJobRead *read = lfirst(cell);

		if (!is_filtered(read) || !may_read(read))
			continue;
		read->visible_rows = hash_visible_rows(read, stable_time);
		read->filtered = true;
	}
}

bool
relata_job_may_use_schema(Oid relid)
{
	return object_aclcheck(NamespaceRelationId, get_rel_namespace(relid), GetUserId(), ACL_USAGE) ==
		   ACLCHECK_OK;
}

/* Did the job read something with another role's privileges, which the user could not by itself? */
static bool
borrowed_privileges(const List *reads)
{
	ListCell *cell;

	foreach(cell, reads)
	{
		const RelataJobRead *read = lfirst(cell);

		if (!read->is_function && OidIsValid(read->role) &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(read->object)) &&
			!relata_may_read_whole(read->object, GetUserId()))
			return true;
	}
	return false;
}

/* Why the user may not have what was read, or NULL.  This runs no policy. */
static const char *
objection_to(const RelataJobRead *read, bool borrowed)
{
	const char *name = read->is_function ? get_func_name(read->object) : get_rel_name(read->object);

	if (name == NULL)
		return superuser() ? NULL : "A table, view or function that it used has been dropped.";
	if (read->is_function &&
		object_aclcheck(ProcedureRelationId, read->object, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		return psprintf("You may not call function %s.", name);
	if (!read->is_function && !may_read(read))
		return psprintf("You may not read \"%s\" as the job did.", name);
	if (borrowed && read->definition != 0 &&
		read->definition != relata_job_definition_hash(read->is_function, read->object))
		return psprintf("The definition of \"%s\" has changed.", name);
	return NULL;
}

static const char *
first_objection(const List *reads)
{
	bool borrowed = borrowed_privileges(reads);
	const char *objection = NULL;

	for (int i = 0; i < list_length(reads) && objection == NULL; i++)
		objection = objection_to(list_nth(reads, i), borrowed);
	return objection;
}

static void
refuse(int64 job, const char *objection)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for the result of job " INT64_FORMAT, job),
			 errdetail_internal("%s", objection),
			 errhint("Submit the query again to get what you may see now.")));
}

/* Raise an error unless the user may see a job's result or error, and log that as a read. */
void
relata_job_check_privileges(int64 job, TimestampTz stable_time)
{
	List *reads = relata_job_reads_load(job);
	const char *objection = first_objection(reads);
	ListCell *cell;

	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(), ACL_CONNECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	if (objection != NULL)
		refuse(job, objection);
	foreach(cell, reads)
	{
		const RelataJobRead *read = lfirst(cell);

		if (read->is_function || get_rel_name(read->object) == NULL)
			continue;

		/* The policy runs first, so that one which made the job fail gives its error again. */
		if (is_filtered(read) &&
			(hash_visible_rows(read, stable_time) != read->visible_rows || !read->filtered))
			refuse(job, psprintf("Row security on \"%s\" shows you other rows than the job saw.",
								 get_rel_name(read->object)));
		relata_check_read(read->object, read->columns,
						  OidIsValid(read->role) ? read->role : GetUserId());
	}
}

/* For the counts in relata.jobs, which cannot afford a scan of each table that has policies. */
PG_FUNCTION_INFO_V1(relata_job_grants_hold);
Datum
relata_job_grants_hold(PG_FUNCTION_ARGS)
{
	const RelataJob *job;
	bool hold = false;

	SPI_connect();
	job = relata_job_fetch(PG_GETARG_INT64(0));
	if (relata_job_is_users(job))
	{
		List *reads = relata_job_reads_load(job->id);
		ListCell *cell;

		hold = first_objection(reads) == NULL;

		/* What the policies show a job is noted only as it ends. */
		foreach(cell, reads)
		{
			const RelataJobRead *read = lfirst(cell);

			if (is_filtered(read) && !read->filtered && !relata_job_is_pending(job))
				hold = false;
		}
	}
	SPI_finish();
	PG_RETURN_BOOL(hold);
}

/* Whoever lists the jobs of other roles has not named their tables, so no policy may run. */
static void
check_listed_job(void *argument)
{
	const RelataJob *job = argument;
	ListCell *cell;

	SPI_connect();
	foreach(cell, relata_job_reads_load(job->id))
	{
		if (job->role != GetUserId() && is_filtered(lfirst(cell)))
			refuse(job->id, "Row security applies, so only relata.job_result() shows it.");
	}
	relata_job_check_privileges(job->id, job->stable_time);
	SPI_finish();
}

/* The error of a failed job, or else the reason why the user may no longer see that. */
PG_FUNCTION_INFO_V1(relata_job_error);
Datum
relata_job_error(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	RelataJob *job;
	const char *error = NULL;

	SPI_connect();
	job = relata_job_fetch(PG_GETARG_INT64(0));
	if (relata_job_is_users(job) && job->error != NULL)
	{
		ErrorData *refusal = relata_try(check_listed_job, job);

		if (refusal != NULL && refusal->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(refusal);
		error = job->error;
		if (refusal != NULL)
			error = psprintf("withheld: %s",
							 refusal->detail != NULL ? refusal->detail : refusal->message);
		error = MemoryContextStrdup(caller, error);
	}
	SPI_finish();
	if (error == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(error));
}
