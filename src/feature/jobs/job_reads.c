/*-------------------------------------------------------------------------
 * job_reads.c
 *		Record each privilege that a job's query uses.
 *
 * The plan would not do: a function in it can read any table.  So hooks listen
 * while the query runs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/tables.h"
#include "core/common/own_sql.h"
#include "feature/jobs/job_reads.h"

RelataJobReads *relata_recording = NULL;

/* Make an empty record of the privileges that the current user's query will use. */
RelataJobReads *
relata_job_reads_new(void)
{
	RelataJobReads *reads = palloc_object(RelataJobReads);

	*reads = (RelataJobReads){CurrentMemoryContext, GetUserId(), NIL};
	return reads;
}

static void
add_read(bool is_function, Oid object, Oid role, const Bitmapset *columns)
{
	const RelataTable *table = is_function ? NULL : relata_relation(object);
	MemoryContext caller = MemoryContextSwitchTo(relata_recording->context);
	RelataJobRead *read = NULL;

	if (role == relata_recording->submitter)
		role = InvalidOid;
	foreach_ptr(RelataJobRead, known, relata_recording->list)
		if (known->is_function == is_function && known->object == object && known->role == role)
			read = known;
	if (read == NULL)
	{
		read = palloc_object(RelataJobRead);
		*read = (RelataJobRead){.is_function = is_function,
								.object = object,
								.role = role,
								.table_id = table ? table->id : 0};
		read->in_usable_schema = !is_function && !OidIsValid(role) &&
								 relata_job_may_use_schema(object);
		read->definition = relata_job_definition_hash(is_function, object);
		relata_recording->list = lappend(relata_recording->list, read);
	}
	read->columns = bms_add_members(read->columns, columns);
	MemoryContextSwitchTo(caller);
}

/* Record the relations that a query reads. */
bool
relata_job_reads_relations(RelataPrivilegeCheck *check)
{
	volatile bool allowed;

	if (relata_recording == NULL)
		return relata_privilege_check_run(check);

	/* The later stages report the same reads again, without their columns. */
	RELATA_WITH(relata_recording, NULL, allowed = relata_privilege_check_run(check));
	foreach_ptr(const RTEPermissionInfo, needed, check->privileges)
		if (OidIsValid(needed->relid) && (needed->requiredPerms & ACL_SELECT))
			add_read(false, needed->relid,
					 OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId(),
					 needed->selectedCols);
	return allowed;
}

/* Record a function that the executor is about to use. */
void
relata_job_reads_function(Oid function)
{
	if (relata_recording != NULL && GetUserId() == relata_recording->submitter)
		add_read(true, function, GetUserId(), NULL);
}

/* Record a function that the planner may inline, which the executor then never sees. */
void
relata_job_reads_inlined(Oid function)
{
	if (relata_recording != NULL && GetUserId() == relata_recording->submitter &&
		function >= FirstNormalObjectId &&
		object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK)
		add_read(true, function, GetUserId(), NULL);
}

static Datum
columns_array(const Bitmapset *columns)
{
	Datum *attnums = palloc_array(Datum, bms_num_members(columns));
	int count = 0;

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		attnums[count++] = Int16GetDatum(member + FirstLowInvalidHeapAttributeNumber);
	return PointerGetDatum(
		construct_array(attnums, count, INT2OID, sizeof(int16), true, TYPALIGN_SHORT));
}

/* Add these privileges to those stored for a job.  The caller is connected to SPI. */
void
relata_job_reads_store(const RelataJobReads *reads, int64 job)
{
	foreach_ptr(const RelataJobRead, read, reads->list)
	{
		relata_bookkeep("INSERT INTO relata.job_reads"
						" VALUES ($1, $2, $3, $4, $5, nullif($6, 0), $7, $8, $9)"
						" ON CONFLICT (job, is_function, object, role)"
						" DO UPDATE SET columns = $5, visible_rows = $7, definition = $9",
						ARG_INT8(job), ARG_BOOL(read->is_function), ARG_OID(read->object),
						ARG_OID(read->role), {INT2ARRAYOID, columns_array(read->columns), false},
						ARG_INT8(read->table_id),
						{INT8OID, Int64GetDatum(read->visible_rows), !read->filtered},
						ARG_BOOL(read->in_usable_schema), ARG_INT8(read->definition));
	}
}

/* Load the stored list of RelataJobRead for a job.  The caller is connected to SPI. */
List *
relata_job_reads_load(int64 job)
{
	uint64 count =
		relata_bookkeep("SELECT is_function, object, role, columns, table_id,"
						" visible_rows, in_usable_schema, definition"
						" FROM relata.job_reads WHERE job = $1 ORDER BY is_function, object, role",
						ARG_INT8(job));
	List *reads = NIL;

	for (uint64 i = 0; i < count; i++)
	{
		RelataJobRead *read = palloc0_object(RelataJobRead);
		Datum *attnums;
		int ncolumns;

		read->is_function = DatumGetBool(relata_result(i, 1));
		read->object = DatumGetObjectId(relata_result(i, 2));
		read->role = DatumGetObjectId(relata_result(i, 3));
		deconstruct_array(DatumGetArrayTypeP(relata_result(i, 4)),
						  INT2OID, sizeof(int16), true, TYPALIGN_SHORT, &attnums, NULL, &ncolumns);
		for (int j = 0; j < ncolumns; j++)
			read->columns = bms_add_member(read->columns, DatumGetInt16(attnums[j]) -
															  FirstLowInvalidHeapAttributeNumber);
		read->table_id = DatumGetUInt64(relata_result(i, 5));
		read->visible_rows = DatumGetInt64(relata_result(i, 6));
		read->filtered = relata_result_text(i, 6) != NULL;
		read->in_usable_schema = DatumGetBool(relata_result(i, 7));
		read->definition = DatumGetInt64(relata_result(i, 8));
		reads = lappend(reads, read);
	}
	return reads;
}
