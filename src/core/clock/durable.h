/*-------------------------------------------------------------------------
 * durable.h
 *		Which visible commits neither a crash nor a failover can take back.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_DURABLE_H
#define RELATA_CLOCK_DURABLE_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

extern TimestampTz relata_make_durable(TimestampTz time, Snapshot snapshot);
extern TimestampTz relata_flush_commits(TimestampTz time, Snapshot snapshot);
extern void relata_wait_for_durable(TimestampTz stamp);
extern void relata_commit_durably(void);
extern long relata_nap(long waited);

#endif
