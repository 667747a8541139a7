/*-------------------------------------------------------------------------
 * erase.h
 *		Remove what jobs keep of rows that are being erased.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_ERASE_H
#define RELATA_JOBS_ERASE_H

#include "storage/lockdefs.h"

#include "core/store/loss.h"

extern bool relata_jobs_clear(RelataLoss *loss);
extern void relata_jobs_lock_erasure(uint64 table_id, LOCKMODE lockmode);

#endif
