/*-------------------------------------------------------------------------
 * horizon.h
 *		How far back a table's past is whole, once retention has removed some of it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_HORIZON_H
#define RELATA_STORE_HORIZON_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "core/catalog/tables.h"

/* The second argument of kept_time(). */
typedef enum RelataQuestion
{
	RELATA_ASKS_SYSTEM_TIME,
	RELATA_ASKS_SINCE,
	RELATA_ASKS_VALID_TIME,
	RELATA_ASKS_SETTLED, /* a system time that need not be kept, like the end of a period */
	RELATA_ASKS_IF_NEW	 /* for shards: give NULL if those that they have accepted vouch for it */
} RelataQuestion;

/* Added to a question by the planner, to have the call pass any time. */
#define RELATA_CHECKED_ELSEWHERE 0x100

typedef struct RelataHorizon
{
	TimestampTz system_from; /* no version that ended later has been removed */
	Datum whole_times;		 /* a tstzmultirange: from there on, and what exhibits have kept */
	TimestampTz valid_from;	 /* no deleted row that was valid later has been removed */
	Datum times_with_deleted_rows;
	TimestampTz checked_at;
} RelataHorizon;

extern RelataHorizon relata_horizon(uint64 table_id, Snapshot snapshot);
extern void relata_horizon_advance(uint64 table_id, TimestampTz system_from, TimestampTz valid_from,
								   const List *pins);
extern void relata_horizon_clear(uint64 table_id);
extern void relata_require_kept_since(uint64 table_id, Oid relid, TimestampTz time);
extern bool relata_question_needs_settled(RelataQuestion question);
extern bool relata_is_kept_time(const Node *node);
extern bool relata_past_is_limited(const RelataTable *table, RelataQuestion question);
extern bool relata_question_may_fail(const RelataTable *table, RelataQuestion question);

#endif
