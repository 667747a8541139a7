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
	RELATA_PHASE_ADOPT_WAIT,
	RELATA_PHASE_ALTER_CLOSE,
	RELATA_PHASE_ALTER_READ,
	RELATA_PHASE_ALTER_TABLE,
	RELATA_PHASE_ALTER_COMPANION,
	RELATA_PHASE_ALTER_HISTORY,
	RELATA_PHASE_ALTER_INDEX,
	RELATA_PHASE_IMPORT_CHECK,
	RELATA_PHASE_IMPORT_LOAD,
	RELATA_PHASE_IMPORT_INDEX
} RelataPhase;

typedef struct RelataProgress
{
	Oid relid;
	RelataPhase phase;
	int64 pages_total;
	int64 pages_done;
	int64 rows_done;
} RelataProgress;

/* Run a statement that may report progress, and end that however the statement ends. */
#define RELATA_WITH_PROGRESS(statement) \
	do \
	{ \
		PG_TRY(); \
		{ \
			statement; \
		} \
		PG_CATCH(); \
		{ \
			relata_progress_end(); \
			PG_RE_THROW(); \
		} \
		PG_END_TRY(); \
		relata_progress_end(); \
	} while (0)

extern void relata_progress_report(const RelataProgress *progress);
extern void relata_progress_phase(Oid relid, RelataPhase phase);
extern void relata_progress_count_row(void);
extern void relata_progress_end(void);

#endif
