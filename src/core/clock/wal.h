/*-------------------------------------------------------------------------
 * wal.h
 *		How far WAL is safe from a crash and from a failover.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_WAL_H
#define RELATA_CLOCK_WAL_H

#include "access/xlogdefs.h"

extern XLogRecPtr relata_wal_end(void);
extern XLogRecPtr relata_wal_safe(void);

#endif
