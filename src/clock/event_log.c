/*-------------------------------------------------------------------------
 * event_log.c
 *		The record of what happened to tables, other than writes of rows.
 *
 * Events wait in memory until their transaction has its stamp.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/tables.h"
#include "clock/event_log.h"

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

typedef struct Event
{
	SubTransactionId subtransaction;
	Oid log; /* the extension may be dropped before commit */
	Datum values[EVENT_COLUMNS];
	bool nulls[EVENT_COLUMNS];
} Event;

static List *events = NIL;

/* "detail" may be NULL, and must hold no values from rows. */
void
relata_event(uint64 table_id, Oid relid, const char *kind, const char *detail)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Event *event = palloc0(sizeof(Event));

	event->subtransaction = GetCurrentSubTransactionId();
	event->log = relata_extension_relid("event_log");
	event->values[EVENT_TABLE_ID] = Int64GetDatum((int64) table_id);
	event->values[EVENT_TABLE_NAME] = CStringGetTextDatum(relata_qualified_name(relid));
	event->values[EVENT_KIND] = CStringGetTextDatum(kind);
	event->values[EVENT_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetUserId(), false));
	event->values[EVENT_DETAIL] = detail ? CStringGetTextDatum(detail) : (Datum) 0;
	event->nulls[EVENT_DETAIL] = detail == NULL;
	events = lappend(events, event);
	MemoryContextSwitchTo(caller);
}

static bool
still_loggable(const Event *event)
{
	return OidIsValid(event->log) && event->log == relata_extension_relid("event_log");
}

bool
relata_events_pending(void)
{
	return events != NIL && still_loggable(llast(events));
}

void
relata_events_write(TimestampTz stamp)
{
	ListCell *cell;

	foreach(cell, events)
	{
		Event *event = lfirst(cell);

		if (!still_loggable(event))
			continue;
		event->values[EVENT_STAMP] = TimestampTzGetDatum(stamp);
		event->values[EVENT_SEQ] = Int32GetDatum(foreach_current_index(cell) + 1);
		relata_extension_insert("event_log", event->values, event->nulls);
	}
}

/* Ids grow, so a later one belongs to a child of this subtransaction. */
void
relata_events_abort_subtransaction(SubTransactionId subtransaction)
{
	while (events != NIL && ((Event *) llast(events))->subtransaction >= subtransaction)
		events = list_delete_last(events);
}

void
relata_events_reset(void)
{
	events = NIL;
}
