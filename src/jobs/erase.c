/*-------------------------------------------------------------------------
 * erase.c
 *		Remove what jobs and receipts keep of rows that are being erased.
 *
 * Nothing says which rows a result came from, so every job that read the table
 * goes.  A job that is found to read it only as it runs looks for erasures itself,
 * before it stores anything.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "catalog/extension.h"
#include "jobs/erase.h"
#include "jobs/job.h"
#include "jobs/receipts.h"
#include "jobs/statement.h"

/* Exclusive for an erasure, shared for storing a result; held until commit. */
void
relata_jobs_lock_erasure(uint64 table_id, LOCKMODE lockmode)
{
	LockDatabaseObject(relata_extension_relid("job_pages"), (Oid) table_id, 0, lockmode);
}

void
relata_jobs_erase_results(uint64 table_id)
{
	relata_jobs_lock_erasure(table_id, ExclusiveLock);
	SPI_connect();
	if (relata_bookkeep("WITH erased AS ("
						"  UPDATE relata.job_log SET " RELATA_JOB_ERASED
						"  WHERE id IN (SELECT job FROM relata.job_reads WHERE table_id = $1) RETURNING id),"
						" reads AS (DELETE FROM relata.job_reads WHERE job IN (TABLE erased)),"
						" pages AS (DELETE FROM relata.job_pages WHERE job IN (TABLE erased))"
						" TABLE erased LIMIT 1",
						ARG_INT8(table_id)) > 0)
		relata_task_request(&relata_job_task);
	SPI_finish();
}

/* "rows" is normalized, or NULL for all.  No rights are checked. */
void
relata_jobs_erase(uint64 table_id, const RelataIdSet *rows)
{
	relata_jobs_erase_results(table_id);
	relata_receipts_erase(table_id, rows);
}
