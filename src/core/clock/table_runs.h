/*-------------------------------------------------------------------------
 * table_runs.h
 *		A sparse index of the commit log, by table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_TABLE_RUNS_H
#define RELATA_CLOCK_TABLE_RUNS_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

/* The stamps of two commits that touched a table.  Those between them may have. */
typedef struct RelataRun
{
	TimestampTz first;
	TimestampTz last;
} RelataRun;

extern TimestampTz relata_runs_horizon(Snapshot snapshot);
extern RelataRun relata_run_ending_after(uint64 table_id, TimestampTz time, Snapshot snapshot);
extern RelataRun relata_run_ended_by(uint64 table_id, TimestampTz time, Snapshot snapshot);
extern bool relata_runs_extend(TimestampTz until, Snapshot snapshot);

#endif
