/*-------------------------------------------------------------------------
 * job_rights.c
 *		Check that whoever reads a job's result could run its query today.
 *
 * Grants are checked again one by one.  A policy can depend on anything, so it is
 * run again, and must let through the same rows as it did for the job.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "catalog/viewpoint.h"
#include "compat.h"
#include "jobs/job_reads.h"
#include "provenance/reads.h"

/* Versions up to the stable time stay as they are.  In a plain table, a change makes another row. */
#define HASH_VERSIONS \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', t.system_from), t._row_id)) FROM %s t" \
	" WHERE relata.all_versions(t.*) AND t.system_from OPERATOR(pg_catalog.<=) $1"
#define HASH_TUPLES \
	"SELECT pg_catalog.bit_xor(pg_catalog.hashtidextended(t.ctid, t.xmin::pg_catalog.text::pg_catalog.int8)) FROM %s t"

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

/* As a view's owner would read it, if there is a role.  Asks for no right on the columns that it names. */
static PlannedStmt *
plan_hash(const RelataJobRead *read, const char *sql)
{
	Oid type = TIMESTAMPTZOID;
	Query *query = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, &type, 1, NULL);
	RTEPermissionInfo *rights = compat_rte_rights(query, linitial(query->rtable));

	rights->checkAsUser = read->role;
	rights->selectedCols = NULL;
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
	char *sql = relata_table(read->object) != NULL ? psprintf(HASH_VERSIONS, name) : psprintf(HASH_TUPLES, name);
	HashReceiver result = {*None_Receiver, 0};
	ParamListInfo parameters = makeParamList(1);
	QueryDesc *query;

	result.receiver.receiveSlot = receive_hash;
	parameters->params[0] = (ParamExternData){TimestampTzGetDatum(stable_time), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};
	query = CreateQueryDesc(plan_hash(read, sql), sql, GetActiveSnapshot(), InvalidSnapshot, &result.receiver, parameters, NULL, 0);
	RELATA_READ_AS(RELATA_READ_PRESENT, run_to_end(query));
	FreeQueryDesc(query);
	return result.hash;
}

static bool
is_filtered(const RelataJobRead *read)
{
	return !read->is_function && check_enable_rls(read->object, read->role, true) == RLS_ENABLED;
}

/* As the submitter, and with the snapshot that the query had. */
void
relata_job_note_row_security(RelataJobReads *reads, TimestampTz stable_time)
{
	ListCell *cell;

	foreach(cell, reads->list)
	{
		RelataJobRead *read = lfirst(cell);

		read->filtered = is_filtered(read);
		if (read->filtered)
			read->visible_rows = hash_visible_rows(read, stable_time);
	}
}

bool
relata_job_may_use_schema(Oid relid)
{
	return object_aclcheck(NamespaceRelationId, get_rel_namespace(relid), GetUserId(), ACL_USAGE) == ACLCHECK_OK;
}

static bool
may_read_columns(Oid relid, Oid role, const Bitmapset *columns)
{
	if (pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber attnum = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
		bool dropped = false;

		if ((attnum == InvalidAttrNumber ? pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ALL) :
										   pg_attribute_aclcheck_ext(relid, attnum, role, ACL_SELECT, &dropped)) != ACLCHECK_OK)
			return false;
	}
	return pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* Why the user may not have what was read, or NULL. */
static const char *
objection_to(const RelataJobRead *read, TimestampTz stable_time)
{
	Oid role = OidIsValid(read->role) ? read->role : GetUserId();

	if (!SearchSysCacheExists1(read->is_function ? PROCOID : RELOID, ObjectIdGetDatum(read->object)))
		return superuser() ? NULL : "A table, view or function that it used has been dropped.";
	if (read->is_function)
		return object_aclcheck(ProcedureRelationId, read->object, role, ACL_EXECUTE) == ACLCHECK_OK ?
				   NULL :
				   psprintf("You may not call function %s.", get_func_name(read->object));
	if (!may_read_columns(read->object, role, read->columns) || (read->in_usable_schema && !relata_job_may_use_schema(read->object)))
		return psprintf("You may not read \"%s\" as the job did.", get_rel_name(read->object));
	if (is_filtered(read) && (!read->filtered || hash_visible_rows(read, stable_time) != read->visible_rows))
		return psprintf("Row security on \"%s\" shows you other rows than the job saw.", get_rel_name(read->object));
	return NULL;
}

void
relata_job_check_rights(int64 job, TimestampTz stable_time)
{
	ListCell *cell;

	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, GetUserId(), ACL_CONNECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	foreach(cell, relata_job_reads_load(job))
	{
		const RelataJobRead *read = lfirst(cell);
		const char *objection = objection_to(read, stable_time);

		if (objection != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied for the result of job " INT64_FORMAT, job),
					 errdetail_internal("%s", objection),
					 errhint("Submit the query again to get what you may see now.")));
		if (read->table_id != 0 && relata_relation(read->object) != NULL)
			relata_note_read(read->table_id, read->object);
	}
}
