/*-------------------------------------------------------------------------
 * erase.h
 *		Remove what jobs and receipts keep of rows that are being erased.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_ERASE_H
#define RELATA_JOBS_ERASE_H

#include "storage/lockdefs.h"

#include "clock/changes.h"

extern void relata_jobs_erase_results(uint64 table_id);
extern void relata_jobs_erase(uint64 table_id, const RelataIdSet *rows);
extern void relata_jobs_lock_erasure(uint64 table_id, LOCKMODE lockmode);

#endif
