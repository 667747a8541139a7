/*-------------------------------------------------------------------------
 * commit_log.h
 *		The commit log: a row for each transaction that took a stamp.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_COMMIT_LOG_H
#define RELATA_CLOCK_COMMIT_LOG_H

#include "access/sdir.h"
#include "utils/snapshot.h"

#include "core/clock/clock.h"

typedef struct RelataCommit
{
	RelataStamp clock;
	int32 part;			  /* a large transaction has several rows */
	Datum changes;		  /* see changes.h; good until the next row */
	Datum provenance;	  /* see core/provenance/record.h; likewise, and 0 if none */
	TransactionId unseen; /* its xid, unless the scan's snapshot sees it */
} RelataCommit;

typedef struct RelataCommitScan RelataCommitScan;

extern void relata_commit_log_append(const RelataStamp *clock, int32 part, bytea *changes,
									 bytea *provenance);
extern void relata_commit_deform(const RelataCommit *commit, Datum *values, bool *nulls);

extern RelataCommitScan *relata_commit_scan_begin(TimestampTz after, Snapshot snapshot);
extern RelataCommitScan *relata_commit_scan_seen(TimestampTz after, Snapshot snapshot);
extern RelataCommitScan *relata_commit_scan_one(TimestampTz stamp, Snapshot snapshot);
extern RelataCommitScan *relata_commit_scan_hidden(Snapshot snapshot);
extern void relata_commit_scan_seek(RelataCommitScan *scan, TimestampTz after, TimestampTz until);
extern bool relata_commit_scan_next(RelataCommitScan *scan, ScanDirection direction,
									RelataCommit *commit);
extern void relata_commit_scan_set_provenance(RelataCommitScan *scan, bytea *provenance);
extern void relata_commit_scan_delete(RelataCommitScan *scan);
extern void relata_commit_scan_end(RelataCommitScan *scan);

extern bool relata_commit_log_lock(bool wait);
extern TimestampTz relata_commit_pack_end(TimestampTz after, ScanDirection direction,
										  Snapshot snapshot);
extern RelataStamp relata_commit_newest(Snapshot snapshot);

#endif
