/*-------------------------------------------------------------------------
 * event_log.h
 *		The record of what happened to tables, other than writes of rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_EVENT_LOG_H
#define RELATA_CLOCK_EVENT_LOG_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The columns of relata.event_log. */
enum
{
	EVENT_STAMP,
	EVENT_SEQ,
	EVENT_TABLE_ID,
	EVENT_TABLE_NAME,
	EVENT_KIND,
	EVENT_ROLE,
	EVENT_DETAIL,
	EVENT_COLUMNS
};

typedef struct RelataLoggedEvent
{
	TimestampTz stamp;
	int seq;
	const char *kind;
	const char *detail; /* may be NULL */
} RelataLoggedEvent;

extern void relata_event(uint64 table_id, Oid relid, const char *kind, const char *detail);
extern TimestampTz relata_event_next(uint64 table_id, TimestampTz after);
extern bool relata_pending_event(int index, const Datum **values, const bool **nulls);
extern List *relata_events_of(uint64 table_id);
extern bool relata_events_pending(void);
extern void relata_events_write(TimestampTz stamp);
extern void relata_events_abort_subtransaction(SubTransactionId subtransaction);
extern void relata_events_reset(void);

#endif
