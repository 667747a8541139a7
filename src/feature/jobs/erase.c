/*-------------------------------------------------------------------------
 * erase.c
 *		Remove what jobs keep of rows that are being erased.
 *
 * Nothing says which rows a result came from, so every job that read the table
 * goes.  A job that is found to read it only as it runs looks for erasures itself,
 * before it stores anything.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/common/own_sql.h"
#include "core/common/role_ref.h"
#include "feature/jobs/erase.h"
#include "feature/jobs/job.h"

/*
 * Take the lock that orders erasures from a table and the storing of job
 * results, until the transaction ends.  It is exclusive for an erasure, and
 * shared for storing.
 */
void
relata_jobs_lock_erasure(uint64 table_id, LOCKMODE lockmode)
{
	LockDatabaseObject(relata_extension_relid("job_pages"), (Oid) table_id, 0, lockmode);
}

/* Erase the jobs, called j, that meet a condition. */
#define ERASE_JOBS(condition) \
	"WITH erased AS (UPDATE relata.job_log j SET " RELATA_JOB_ERASED " WHERE " condition \
	" RETURNING id)," \
	" reads AS (DELETE FROM relata.job_reads WHERE job IN (TABLE erased))," \
	" pages AS (DELETE FROM relata.job_pages WHERE job IN (TABLE erased))" \
	" TABLE erased LIMIT 1"

#define READ_TABLE "id IN (SELECT job FROM relata.job_reads WHERE table_id = $1)"

/*
 * Could the result have a version that ended by $2?  Not if its time is later, and it has read only
 * tables, with no time clause and no function but PostgreSQL's: then it saw only live rows.
 */
#define MAY_HAVE_EXPIRED \
	"state = 'done' AND (system_time < $2" \
	" OR query ~* '\\m(of|system_time|valid_time|provenance)\\M'" \
	" OR settings[array_position(settings, 'relata.valid_time') + 1] <> ''" \
	" OR EXISTS (SELECT FROM relata.job_reads r JOIN pg_class c ON c.oid = r.object" \
	"  WHERE r.job = j.id AND NOT r.is_function AND (c.relkind = 'v'" \
	"   OR c.relnamespace = 'relata_history'::regnamespace" \
	"    AND strpos(lower(query), lower(c.relname)) > 0))" \
	" OR EXISTS (SELECT FROM pg_proc p" \
	"  WHERE p.oid >= 16384 AND strpos(lower(query), lower(p.proname)) > 0" \
	"  AND query ~* ('\\m' || regexp_replace(p.proname, '\\W', '.', 'g') || '\"?\\s*[(/-]')))"

static bool
erase_readers(const RelataTableLoss *lost)
{
	relata_jobs_lock_erasure(lost->table->id, ExclusiveLock);
	if (lost->latest == DT_NOEND)
		return relata_bookkeep(ERASE_JOBS(READ_TABLE), ARG_INT8(lost->table->id)) > 0;
	return relata_bookkeep(ERASE_JOBS(READ_TABLE " AND " MAY_HAVE_EXPIRED),
						   ARG_INT8(lost->table->id), ARG_TIME(lost->latest)) > 0;
}

static bool
erase_plain_readers(const RelataPlainLoss *lost)
{
	return relata_bookkeep(
			   ERASE_JOBS("id IN (SELECT job FROM relata.job_reads WHERE NOT is_function"
						  " AND coalesce(pg_partition_root(object), object) = $1)"),
			   ARG_OID(lost->relid)) > 0;
}

/* Erase the user's own jobs whose text has an erased value, whatever they read. */
static bool
erase_mentions(const RelataLoss *loss)
{
	uint64 count = relata_bookkeep("SELECT id, author, concat_ws(E'\\n', query, error, settings)"
								   " FROM relata.job_log WHERE state <> $1",
								   ARG_TEXT("erased"));
	const SPITupleTable *jobs = SPI_tuptable;
	bool erased = false;

	for (uint64 i = 0; i < count; i++)
		if (relata_user_owns(DatumGetObjectId(relata_result_in(jobs, i, 2))) &&
			relata_loss_is_named(loss, TextDatumGetCString(relata_result_in(jobs, i, 3))))
			erased |= relata_bookkeep(ERASE_JOBS("id = $1"),
									  {INT8OID, relata_result_in(jobs, i, 1), false}) > 0;
	return erased;
}

/*
 * Erase the jobs that may hold some of a loss.  This is a holder: see feature/removal/holders.c.
 * Jobs that expired have left dead tuples too, so a vacuum is always needed.
 */
bool
relata_jobs_clear(RelataLoss *loss)
{
	bool erased = false;

	SPI_connect();
	foreach_ptr(const RelataTableLoss, table, loss->tables)
		if (!relata_loss_spares(loss, table))
			erased |= erase_readers(table);
	foreach_ptr(const RelataPlainLoss, table, loss->plain_tables)
		erased |= erase_plain_readers(table);
	if (loss->kind & RELATA_LOSS_ERASURE)
		erased |= erase_mentions(loss);
	SPI_finish();
	if (erased)
		relata_task_request(&relata_job_task);
	return true;
}
