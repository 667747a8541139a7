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

static void
erase_results(uint64 table_id)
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

/*
 * Erase the jobs that read the tables of a loss.  This is a holder: see erasure/holders.c.
 * Jobs that expired have left dead tuples too, so a vacuum is always needed.
 */
bool
relata_jobs_clear(RelataLoss *loss)
{
	ListCell *cell;

	foreach(cell, loss->tables)
		erase_results(((const RelataTableLoss *) lfirst(cell))->table->id);
	return true;
}

/* The same for the receipts of relata.apply(). */
bool
relata_operations_clear(RelataLoss *loss)
{
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		const RelataTableLoss *lost = lfirst(cell);

		relata_receipts_erase(lost->table->id, loss->kind == RELATA_LOSS_TABLE ? NULL : &lost->rows);
	}
	return true;
}
