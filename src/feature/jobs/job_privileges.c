/*-------------------------------------------------------------------------
 * job_privileges.c
 *		Check that whoever reads a job's result could run its query today.
 *
 * Grants are checked again one by one.  A policy can depend on anything, so it is
 * run again, and must let through the same rows as it did for the job.  So must a
 * barrier view that lent its owner's privileges.  No view or definer function that
 * did so may have been replaced.
 *
 * The same holds for a job's count of rows, and for its error, which can quote a value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/reloptions.h"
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
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/base/try.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/own_sql.h"
#include "feature/jobs/job.h"
#include "feature/jobs/job_reads.h"

/*
 * Versions up to the stable time stay as they are.  In a plain table, a change makes another row.
 */
#define HASH_VERSIONS \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', " \
	"%2$s), %3$s)) FROM %1$s t" \
	" WHERE relata.all_versions(t.*) AND %2$s OPERATOR(pg_catalog.<=) $1"
#define HASH_TUPLES \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashtidextended(t.ctid, " \
	"t.xmin::pg_catalog.text::pg_catalog.int8)) FROM %s t"

typedef struct HashReceiver
{
	DestReceiver receiver;
	int64 hash;
} HashReceiver;

typedef struct ViewScan
{
	const RelataJobRead *read;
	TimestampTz system_time;
	HashReceiver result;
} ViewScan;

static int listing_depth = 0;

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
	const RelataTable *table = relata_table(read->object);
	char *sql = table != NULL ?
					psprintf(HASH_VERSIONS, name, relata_column_sql(table, "t", RELATA_SYSTEM_FROM),
							 relata_column_sql(table, "t", RELATA_ROW_ID)) :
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

/* Add a row to a hash that does not depend on their order. */
static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	HashReceiver *result = (HashReceiver *) receiver;
	uint64 hash = 1;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, i);

		hash = hash_bytes_uint32_extended(
			slot->tts_isnull[i] ?
				0 :
				datum_image_hash(slot->tts_values[i], attr->attbyval, attr->attlen),
			hash);
	}
	result->hash = (int64) ((uint64) result->hash + hash);
	return true;
}

static char *
columns_used(const RelataJobRead *read)
{
	StringInfo list = makeStringInfo();

	for (int member = -1; (member = bms_next_member(read->columns, member)) >= 0;)
	{
		AttrNumber attnum = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		appendStringInfo(list, "%st.%s", list->len > 0 ? ", " : "",
						 attnum == InvalidAttrNumber ?
							 "*" :
							 quote_identifier(get_attname(read->object, attnum, false)));
	}
	return list->data;
}

static void
scan_view(void *argument)
{
	ViewScan *scan = argument;
	SPIExecuteOptions options = {.read_only = true, .dest = &scan->result.receiver};
	int level = NewGUCNestLevel();

	relata_set_config("relata.system_time", timestamptz_to_str(scan->system_time), GUC_ACTION_SAVE);
	relata_set_config("relata.valid_time", "", GUC_ACTION_SAVE);
	SPI_connect();
	if (SPI_execute_extended(psprintf("SELECT %s FROM %s t", columns_used(scan->read),
									  relata_qualified_name(scan->read->object)),
							 &options) < 0)
		elog(ERROR, "could not read a view of the job's");
	SPI_finish();
	AtEOXact_GUC(false, level);
}

/*
 * Hash what a read shows now.  For a view that is its values, since it may mask some as well as
 * leave out rows.  A view may fail where the job did not, so its error is returned.
 */
static ErrorData *
hash_shown(const RelataJobRead *read, const RelataJob *job, int64 *hash)
{
	ViewScan scan = {read, job->system_time, {*None_Receiver, 0}};
	ErrorData *error;

	if (get_rel_relkind(read->object) != RELKIND_VIEW)
	{
		*hash = hash_visible_rows(read, job->stable_time);
		return NULL;
	}
	scan.result.receiver.receiveSlot = receive_row;
	error = relata_try(RELATA_TRY_AND_KEEP, scan_view, &scan);
	if (error != NULL && relata_error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	*hash = scan.result.hash;
	return error;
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

/* Does the current user have USAGE on the relation's schema? */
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
	foreach_ptr(RelataJobRead, read, reads)
	{
		if (!read->is_function && OidIsValid(read->role) &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(read->object)) &&
			!relata_may_read_whole(read->object, GetUserId()))
			return true;
	}
	return false;
}

static bool
is_barrier_view(const RelataJobRead *read)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(read->object));
	bool isnull = true;
	Datum options = 0;

	if (!read->is_function && tuple != NULL &&
		((Form_pg_class) GETSTRUCT(tuple))->relkind == RELKIND_VIEW)
		options = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);
	return !isnull && ((ViewOptions *) view_reloptions(options, false))->security_barrier;
}

/*
 * Those of the reads for which a policy or a barrier view chooses the rows.  Such a view is tried
 * through the views that the job named, as one behind those may hold more than the user may see.
 */
static List *
filtered_reads(const List *reads)
{
	bool behind_barrier = false;
	List *filtered = NIL;

	foreach_ptr(RelataJobRead, read, reads)
		behind_barrier |= is_barrier_view(read);
	behind_barrier = behind_barrier && borrowed_privileges(reads);
	foreach_ptr(RelataJobRead, read, reads)
	{
		if (!read->is_function && (relata_policies_apply(read->object, read->role) ||
								   (behind_barrier && !OidIsValid(read->role) &&
									get_rel_relkind(read->object) == RELKIND_VIEW)))
			filtered = lappend(filtered, read);
	}
	return filtered;
}

/* Note what the filters show.  Call it as the submitter, with the snapshot that the query had. */
void
relata_job_note_filters(const RelataJob *job, List *reads)
{
	foreach_ptr(RelataJobRead, read, filtered_reads(reads))
		read->filtered = may_read(read) && hash_shown(read, job, &read->visible_rows) == NULL;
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

static void
require_grants(const RelataJob *job, const List *reads)
{
	const char *objection = first_objection(reads);

	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(), ACL_CONNECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	if (objection != NULL)
		refuse(job->id, objection);
}

/* A policy runs even if nothing was noted, so that one which made the job fail does so again. */
static void
require_same_rows(const RelataJob *job, const List *filtered)
{
	foreach_ptr(RelataJobRead, read, filtered)
	{
		int64 hash;
		const ErrorData *error = hash_shown(read, job, &hash);

		/* To be told the error that the view gives now is to learn nothing. */
		if (error != NULL && job->error != NULL && strcmp(error->message, job->error) == 0)
			continue;
		if (error != NULL)
			refuse(job->id, psprintf("View \"%s\" cannot be read again in full: %s.",
									 get_rel_name(read->object), error->message));
		if (hash != read->visible_rows || !read->filtered)
			refuse(job->id, psprintf("%s \"%s\" shows you other rows than the job saw.",
									 get_rel_relkind(read->object) == RELKIND_VIEW ?
										 "View" :
										 "Row security on",
									 get_rel_name(read->object)));
	}
}

static void
report_reads(const List *reads)
{
	foreach_ptr(RelataJobRead, read, reads)
	{
		if (!read->is_function && get_rel_name(read->object) != NULL)
			relata_check_read(read->object, read->columns,
							  OidIsValid(read->role) ? read->role : GetUserId());
	}
}

/* Raise an error unless the user may see a job's result or error, and log that as a read. */
void
relata_job_check_privileges(const RelataJob *job)
{
	List *reads = relata_job_reads_load(job->id);

	require_grants(job, reads);
	require_same_rows(job, filtered_reads(reads));
	report_reads(reads);
}

/*
 * Whoever lists the jobs of other roles has not named their tables, so no filter may run.  Nor may
 * one for a filter that itself lists jobs, which would never end.
 */
static void
check_listed_job(void *argument)
{
	const RelataJob *job = argument;
	List *reads;
	List *filtered;

	SPI_connect();
	reads = relata_job_reads_load(job->id);
	filtered = filtered_reads(reads);
	if (filtered != NIL && (job->role != GetUserId() || listing_depth > 1))
		refuse(job->id, "Its rows were filtered, so only relata.job_result() shows it.");
	require_grants(job, reads);
	require_same_rows(job, filtered);
	if (job->error != NULL)
		report_reads(reads);
	SPI_finish();
}

/* Why relata.jobs may not show what the job found, or NULL. */
static ErrorData *
refusal_to_list(RelataJob *job)
{
	ErrorData *refusal;

	listing_depth++;
	refusal = relata_try(RELATA_TRY_AND_KEEP, check_listed_job, job);
	listing_depth--;
	if (refusal != NULL && refusal->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(refusal);
	return refusal;
}

PG_FUNCTION_INFO_V1(relata_job_grants_hold);
/*
 * SQL function relata_internal.job_grants_hold(): is the job the user's, and
 * does the user still have the privileges that its query used?  For the counts
 * in relata.jobs.  What the filters show a job is noted only as it ends.
 */
Datum
relata_job_grants_hold(PG_FUNCTION_ARGS)
{
	RelataJob *job;
	bool hold;

	SPI_connect();
	job = relata_job_fetch(PG_GETARG_INT64(0));
	hold = relata_job_is_users(job) &&
		   (relata_job_is_pending(job) ? first_objection(relata_job_reads_load(job->id)) == NULL :
										 refusal_to_list(job) == NULL);
	SPI_finish();
	PG_RETURN_BOOL(hold);
}

PG_FUNCTION_INFO_V1(relata_job_error);
/*
 * SQL function relata_internal.job_error(): the error of the user's failed job,
 * or else the reason why the user may no longer see that.
 */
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
		ErrorData *refusal = refusal_to_list(job);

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
