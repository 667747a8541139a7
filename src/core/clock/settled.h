/*-------------------------------------------------------------------------
 * settled.h
 *		Whether a snapshot has the final answer about a table at a system time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_SETTLED_H
#define RELATA_CLOCK_SETTLED_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

typedef struct RelataSettled
{
	/* If the time is settled: that time or a later one that is.  Otherwise an earlier one. */
	TimestampTz until;

	/* If not: a transaction in the way, or none if this server has not been sent enough to tell. */
	TransactionId holder;
} RelataSettled;

extern RelataSettled relata_settled(uint64 table_id, TimestampTz time, Snapshot snapshot);

#endif
