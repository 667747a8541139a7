/*-------------------------------------------------------------------------
 * progress.h
 *		How far a long command on a table has come, for the view relata.progress.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_PROGRESS_H
#define RELATA_BASE_PROGRESS_H

/* progress.c names each. */
typedef enum RelataPhase
{
	RELATA_PHASE_ADOPT_LOCK,
	RELATA_PHASE_ADOPT_CHECK,
	RELATA_PHASE_ADOPT_ROWS,
	RELATA_PHASE_ADOPT_WAIT
} RelataPhase;

typedef struct RelataProgress
{
	Oid relid;
	RelataPhase phase;
	int64 pages_total;
	int64 pages_done;
	int64 rows_done;
} RelataProgress;

extern void relata_progress_report(const RelataProgress *progress);
extern void relata_progress_end(void);

#endif
