/*-------------------------------------------------------------------------
 * event_log.c
 *		The record of what happened to tables, other than writes of rows.
 *
 * Events wait in memory until their transaction has its stamp.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "upcalls.h"

typedef struct Event
{
	SubTransactionId subtransaction;
	Oid log; /* the extension may be dropped before commit */
	Datum values[EVENT_COLUMNS];
	bool nulls[EVENT_COLUMNS];
} Event;

static List *events = NIL;

/* A mirror repeats its publisher's DDL, and gets the record of that from there. */
static bool
is_logged_by_publisher(const char *kind)
{
	static const char *const repeated[] = {"alter", "rename", "configure", "attach",
										   "detach", "drop", "release", "grant",
										   "revoke", "policy", "add bounds", "drop bounds"};

	for (size_t i = 0; i < lengthof(repeated); i++)
		if (strcmp(kind, repeated[i]) == 0)
			return relata_database_is_mirror();
	return false;
}

/*
 * Queue an event for the event log.  It is written at commit, with the
 * transaction's stamp, or dropped if its subtransaction aborts.
 *
 * "relid" supplies the table's name, so the relation must still exist.
 * "detail" may be NULL, and must hold no values from rows.
 */
void
relata_event(uint64 table_id, Oid relid, const char *kind, const char *detail)
{
	MemoryContext caller;
	Event *event;

	if (is_logged_by_publisher(kind))
		return;
	relata_upcalls.record_actor();
	caller = MemoryContextSwitchTo(TopTransactionContext);
	event = palloc0_object(Event);
	event->subtransaction = GetCurrentSubTransactionId();
	event->log = relata_extension_relid("event_log");
	event->values[EVENT_STAMP] = TimestampTzGetDatum(RELATA_PROVISIONAL);
	event->values[EVENT_TABLE_ID] = Int64GetDatum((int64) table_id);
	event->values[EVENT_TABLE_NAME] = CStringGetTextDatum(relata_qualified_name(relid));
	event->values[EVENT_KIND] = CStringGetTextDatum(kind);
	event->values[EVENT_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false));
	event->values[EVENT_DETAIL] = detail ? CStringGetTextDatum(detail) : (Datum) 0;
	event->nulls[EVENT_DETAIL] = detail == NULL;
	events = lappend(events, event);
	MemoryContextSwitchTo(caller);
}

/* The stamp of a table's first event after a time; provisional if none has committed. */
TimestampTz
relata_event_next(uint64 table_id, TimestampTz after)
{
	Relation log = relata_extension_open("event_log", AccessShareLock);
	TimestampTz stamp = RELATA_PROVISIONAL;
	Oid by_table = relata_extension_relid("event_log_by_table"); /* release 1.0 has none */
	Relation index = index_open(OidIsValid(by_table) ? by_table :
													   relata_extension_relid("event_log_pkey"),
								AccessShareLock);
	ScanKeyData keys[] = {KEY_INT8(EVENT_TABLE_ID + 1, table_id),
						  KEY_AFTER(EVENT_STAMP + 1, after)};
	int skipped = OidIsValid(by_table) ? 0 : 1;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	scan = systable_beginscan_ordered(log, index, SnapshotSelf, (int) lengthof(keys) - skipped,
									  keys + skipped);
	while (stamp == RELATA_PROVISIONAL &&
		   (tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
		if (DatumGetUInt64(heap_getattr(tuple, EVENT_TABLE_ID + 1, RelationGetDescr(log),
										&isnull)) == table_id)
			stamp = DatumGetTimestampTz(
				heap_getattr(tuple, EVENT_STAMP + 1, RelationGetDescr(log), &isnull));
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	table_close(log, AccessShareLock);
	return stamp;
}

static RelataLoggedEvent *
logged_event(TimestampTz stamp, int seq, const Datum *values, const bool *nulls)
{
	RelataLoggedEvent *event = palloc_object(RelataLoggedEvent);

	*event =
		(RelataLoggedEvent){stamp, seq, TextDatumGetCString(values[EVENT_KIND]),
							nulls[EVENT_DETAIL] ? NULL : TextDatumGetCString(values[EVENT_DETAIL])};
	return event;
}

static int
compare_events(const ListCell *left, const ListCell *right)
{
	const RelataLoggedEvent *a = lfirst(left);
	const RelataLoggedEvent *b = lfirst(right);

	return a->stamp != b->stamp ? timestamp_cmp_internal(a->stamp, b->stamp) : a->seq - b->seq;
}

/*
 * A table's RelataLoggedEvents, oldest first: all that have committed, whatever the snapshot, and
 * then this transaction's, with the provisional time.
 */
List *
relata_events_of(uint64 table_id)
{
	Relation log = relata_extension_open("event_log", AccessShareLock);
	Oid index = relata_extension_relid("event_log_by_table");
	List *found = NIL;
	SysScanDesc scan;
	HeapTuple tuple;

	scan = systable_beginscan(log, index, OidIsValid(index), SnapshotSelf,
							  KEYS(KEY_INT8(EVENT_TABLE_ID + 1, table_id)));
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Datum values[EVENT_COLUMNS];
		bool nulls[EVENT_COLUMNS];

		CHECK_FOR_INTERRUPTS();
		heap_deform_tuple(tuple, RelationGetDescr(log), values, nulls);
		found = lappend(found, logged_event(DatumGetTimestampTz(values[EVENT_STAMP]),
											DatumGetInt32(values[EVENT_SEQ]), values, nulls));
	}
	systable_endscan(scan);
	table_close(log, AccessShareLock);
	list_sort(found, compare_events);
	foreach_ptr(const Event, event, events)
		if (DatumGetUInt64(event->values[EVENT_TABLE_ID]) == table_id)
			found =
				lappend(found, logged_event(RELATA_PROVISIONAL, foreach_current_index(event) + 1,
											event->values, event->nulls));
	return found;
}

static bool
still_loggable(const Event *event)
{
	return OidIsValid(event->log) && event->log == relata_extension_relid("event_log");
}

/*
 * Get this transaction's queued event number "index", counting from 0, as a row
 * of the event log with the provisional time.  Returns false if there are not
 * that many.
 */
bool
relata_pending_event(int index, const Datum **values, const bool **nulls)
{
	const Event *event = index < list_length(events) ? list_nth(events, index) : NULL;

	if (event == NULL)
		return false;
	*values = event->values;
	*nulls = event->nulls;
	return true;
}

/* Has this transaction queued events, for an event log that still exists? */
bool
relata_events_pending(void)
{
	return events != NIL && still_loggable(llast(events));
}

/* Insert the queued events into the event log.  Called at pre-commit, with the stamp. */
void
relata_events_write(TimestampTz stamp)
{
	foreach_ptr(Event, event, events)
	{
		if (!still_loggable(event))
			continue;
		event->values[EVENT_STAMP] = TimestampTzGetDatum(stamp);
		event->values[EVENT_SEQ] = Int32GetDatum(foreach_current_index(event) + 1);
		relata_extension_insert("event_log", event->values, event->nulls);
	}
}

/*
 * Discard the events of an aborted subtransaction.  Subtransaction ids
 * increase, so an event with a later id belongs to one of its children, and
 * goes too.
 */
void
relata_events_abort_subtransaction(SubTransactionId subtransaction)
{
	while (events != NIL && ((Event *) llast(events))->subtransaction >= subtransaction)
		events = list_delete_last(events);
}

/* Forget the queued events as the transaction ends.  Their memory goes with it. */
void
relata_events_reset(void)
{
	events = NIL;
}
