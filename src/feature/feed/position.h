/*-------------------------------------------------------------------------
 * position.h
 *		A place in one table's stream of changes, and its text.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_POSITION_H
#define RELATA_FEED_POSITION_H

#include "datatype/timestamp.h"

/* What comes next.  These numbers are stored in cursors. */
typedef enum RelataPhase
{
	RELATA_PHASE_BETWEEN = 0, /* the next commit */
	RELATA_PHASE_SNAPSHOT = 1,
	RELATA_PHASE_HISTORY = 2, /* a snapshot of every version */
	RELATA_PHASE_SCHEMA = 3,  /* from here on, parts of a commit */
	RELATA_PHASE_PURGE = 4,
	RELATA_PHASE_ROWS = 5,
	RELATA_PHASE_FORGET = 6,
	RELATA_PHASE_DROP = 7,
	RELATA_PHASE_COMMIT = 8,
	RELATA_PHASE_FORGET_COLUMNS = 9, /* it comes after RELATA_PHASE_FORGET */
	RELATA_PHASES
} RelataPhase;

typedef struct RelataCursor
{
	uint64 table_id;
	TimestampTz position; /* the last whole commit, or DT_NOBEGIN */
	RelataPhase phase;
	int64 row_id;	  /* the last row delivered in this phase, or 0 */
	TimestampTz time; /* the commit being read; in history, the last version's system_from */
	int64 versions;	  /* how many of the commit's have been read */
} RelataCursor;

extern text *relata_cursor_text(const RelataCursor *cursor);
extern RelataCursor relata_cursor_parse(const char *string);
extern char *relata_position_text(uint64 table_id, TimestampTz stamp);

#endif
