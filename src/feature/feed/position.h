/*-------------------------------------------------------------------------
 * position.h
 *		A place in the changes of some tables, and its text.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_POSITION_H
#define RELATA_FEED_POSITION_H

#include "datatype/timestamp.h"
#include "port/pg_crc32c.h"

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
	RELATA_PHASE_PERIODS = 10,		 /* a snapshot with what stays true of deleted rows */
	RELATA_PHASES
} RelataPhase;

/* The part of a cursor's text that names its tables. */
typedef struct RelataCursorHead
{
	const char *text;
	int length;
	pg_crc32c crc;
} RelataCursorHead;

typedef struct RelataCursorTables
{
	int count;
	const uint64 *ids;		  /* in the order in which they are delivered */
	RelataCursorHead sorted;  /* for a position, which must not depend on that order */
	RelataCursorHead ordered; /* for a place within a snapshot or a commit */
} RelataCursorTables;

typedef struct RelataCursor
{
	const RelataCursorTables *tables;
	TimestampTz position; /* the last whole commit, or DT_NOBEGIN */
	RelataPhase phase;
	int turn;		  /* how many tables have had theirs in this phase */
	int64 row_id;	  /* the last row delivered in this turn, or 0 */
	TimestampTz time; /* the commit being read; in history, the last version's system_from */
	int64 versions;	  /* how many of the commit's have been read */
	int64 run;		  /* of the plan (see plan.c), from 1; 0 if the rows need none */
	uint64 check;	  /* a hash of the plan so far */
} RelataCursor;

static inline bool
relata_cursor_in_snapshot(const RelataCursor *cursor)
{
	return cursor->phase == RELATA_PHASE_SNAPSHOT || cursor->phase == RELATA_PHASE_HISTORY ||
		   cursor->phase == RELATA_PHASE_PERIODS;
}

extern int relata_compare_table_ids(const void *a, const void *b);
extern const RelataCursorTables *relata_cursor_tables(const uint64 *ids, int count);
extern text *relata_cursor_text(const RelataCursor *cursor);
extern RelataCursor relata_cursor_parse(const char *string);
extern char *relata_cursor_position(const RelataCursor *cursor, TimestampTz stamp);
extern char *relata_position_text(uint64 table_id, TimestampTz stamp);

#endif
