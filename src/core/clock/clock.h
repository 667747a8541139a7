/*-------------------------------------------------------------------------
 * clock.h
 *		The commit clock and the row id counter of each database.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_CLOCK_H
#define RELATA_CLOCK_CLOCK_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "utils/snapshot.h"

/*
 * The system time of a version until its transaction commits: 9999-01-01 UTC.
 * It is later than every stamp, so a transaction that reads the past does not
 * meet its own writes there, and early enough for every driver to load.
 */
#define RELATA_PROVISIONAL INT64CONST(252424080000000000)

typedef struct RelataStamp
{
	TimestampTz stamp;
	TimestampTz watermark;	 /* if this commits, so has all up to here */
	TimestampTz predecessor; /* latest stamp that was still unfinished */
	int64 next_row_id;
} RelataStamp;

/* How much of a database's past neither a crash nor a failover can take back. */
typedef struct RelataDurability
{
	TimestampTz durable; /* every commit up to here is safe */

	/* The oldest claim that the synchronous standbys have yet to confirm, if its LSN is valid. */
	TimestampTz awaited;
	XLogRecPtr awaited_lsn;
	TimestampTz awaited_since;
} RelataDurability;

extern void relata_clock_request_memory(void);
extern void relata_clock_attach_memory(void);
extern void relata_clock_reload(void);
extern void relata_clock_note_written(uint64 table_id);
extern RelataStamp relata_clock_take(TimestampTz after);
extern bool relata_clock_has_stamp(void);
extern void relata_clock_finish(bool committed, bool prepared);
extern TimestampTz relata_clock_finished(TransactionId *holder);
extern TransactionId relata_clock_close_until(TimestampTz time, uint64 table_id, Snapshot snapshot);
extern TimestampTz relata_clock_durable(void);
extern XLogRecPtr relata_clock_wal_covering(TimestampTz newest, Snapshot snapshot);
extern RelataDurability relata_clock_note_wal(TimestampTz time, XLogRecPtr lsn);
extern int64 relata_row_ids_take(int64 count);
extern void relata_row_ids_skip(int64 used);
extern void relata_clock_note_ended(uint64 table_id, TimestampTz when);
extern TimestampTz relata_clock_last_ended(uint64 table_id);

#endif
