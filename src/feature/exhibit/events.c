/*-------------------------------------------------------------------------
 * events.c
 *		Exhibits and the event log.
 *
 * Each link has an event that holds its seal, and the ledger seals the events.  So
 * relata.verify() has only to compare the links with their events.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/clock/event_log.h"
#include "core/store/stored_table.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/kept.h"

static bool
holds_text(const RelataOwnScan *scan, int column, const char *wanted)
{
	char *stored = scan->nulls[column] ? NULL : TextDatumGetCString(scan->values[column]);
	bool same = stored != NULL && strcmp(stored, wanted) == 0;

	if (stored != NULL)
		pfree(stored);
	return same;
}

/* The stamp of the first such event after a time, or DT_NOEND.  A NULL detail matches any. */
TimestampTz
relata_exhibit_find_event(TimestampTz after, uint64 table_id, const char *kind, const char *detail)
{
	TimestampTz stamp = DT_NOEND;
	RelataOwnScan *scan;

	scan = relata_own_scan_begin("event_log", AccessShareLock, NULL,
								 KEYS(KEY_AFTER(EVENT_STAMP + 1, after)));
	while (stamp == DT_NOEND && relata_own_scan_next(scan, ForwardScanDirection))
		if (DatumGetUInt64(scan->values[EVENT_TABLE_ID]) == table_id &&
			holds_text(scan, EVENT_KIND, kind) &&
			(detail == NULL || holds_text(scan, EVENT_DETAIL, detail)))
			stamp = DatumGetTimestampTz(scan->values[EVENT_STAMP]);
	relata_own_scan_end(scan);
	return stamp;
}

/* Has an erasure or a purge of the table committed after a time? */
bool
relata_exhibit_erased_since(TimestampTz after, uint64 table_id)
{
	static const char *const kinds[] = {"forget", "forget_columns", "purge"};

	for (size_t i = 0; i < lengthof(kinds); i++)
		if (relata_exhibit_find_event(after, table_id, kinds[i], NULL) != DT_NOEND)
			return true;
	return false;
}

/*
 * Say which of some RelataBoundTables were given a past that relata did not witness, up to a
 * time.  That is by an import, or by arriving after the pin.  Returns Strings, for RelataTerms.
 */
List *
relata_exhibit_imports(const List *tables, TimestampTz pin, TimestampTz until)
{
	List *imports = NIL;

	foreach_ptr(const RelataBoundTable, bound, tables)
	{
		const RelataStoredTable *table = relata_stored_table(bound->id, GetActiveSnapshot());
		const char *name = quote_qualified_identifier(bound->schema, bound->name);
		TimestampTz stamp;

		if (table == NULL)
			continue;
		stamp = ((const RelataRevision *) linitial(table->revisions))->stamp;
		if (stamp > pin && stamp <= until)
			imports = lappend(imports, makeString(psprintf("%s has been recorded only since %s",
														   name, relata_iso_time(stamp))));
		stamp = stamp <= until ? stamp - 1 : DT_NOBEGIN;
		while ((stamp = relata_exhibit_find_event(stamp, bound->id, "import", NULL)) <= until)
			imports = lappend(imports, makeString(psprintf("%s was given a past on %s", name,
														   relata_iso_time(stamp))));
	}
	return imports;
}

static void
report(RelataFaults *faults, TimestampTz stamp, const char *exhibit, long seq, const char *problem)
{
	relata_fault(faults, 0, stamp != DT_NOEND ? stamp : RELATA_NO_COMMIT, "exhibit changed",
				 psprintf("Link %ld of exhibit \"%s\" %s.", seq, exhibit, problem));
}

/* An event whose detail is malformed has been changed, which the ledger reports. */
static void
check_event(const RelataOwnScan *event, RelataFaults *faults)
{
	char *rest;
	long seq;
	const char *exhibit;

	if (!holds_text(event, EVENT_KIND, RELATA_EXHIBIT_EVENT) || event->nulls[EVENT_DETAIL])
		return;
	seq = strtol(TextDatumGetCString(event->values[EVENT_DETAIL]), &rest, 10);
	exhibit = *rest == ' ' ? strchr(rest + 1, ' ') : NULL;
	if (exhibit != NULL && relata_link_fetch(exhibit + 1, (int32) seq, NULL) == NULL)
		report(faults, DatumGetTimestampTz(event->values[EVENT_STAMP]), exhibit + 1, seq,
			   "is missing");
}

/*
 * Report any way in which a stored link disagrees with its seal or its events.
 * One that this transaction wrote is skipped, as its events have yet to be
 * written.
 */
static void
check_link(const RelataOwnScan *row, RelataFaults *faults)
{
	const RelataLink *link = relata_link_from_row(row);
	TimestampTz stamp;

	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->tuple->t_data)) &&
		relata_events_pending())
		return;
	stamp = relata_exhibit_find_event(link->stable_time, 0, RELATA_EXHIBIT_EVENT,
									  relata_link_event(link));
	if (!relata_link_is_intact(link, relata_link_fetch(link->exhibit, link->seq - 1, NULL)))
		report(faults, stamp, link->exhibit, link->seq,
			   "does not give its seal, or does not follow the link before");
	else if (stamp == DT_NOEND)
		report(faults, stamp, link->exhibit, link->seq, "has a seal that no commit recorded");
	else if (link->terms == NULL &&
			 relata_exhibit_find_event(link->stable_time, 0, RELATA_EXHIBIT_ERASED_EVENT,
									   relata_link_event(link)) == DT_NOEND)
		report(faults, stamp, link->exhibit, link->seq,
			   "has lost its text, though not to an erasure");
	else if (link->terms != NULL && !relata_kept_is_intact(link, relata_link_kept_result(link)))
		report(faults, stamp, link->exhibit, link->seq, "does not have the result that it kept");
	else if (link->replayed_seal != NULL &&
			 relata_exhibit_find_event(link->stable_time, 0, RELATA_EXHIBIT_KEPT_EVENT,
									   relata_link_event(link)) == DT_NOEND)
		report(faults, stamp, link->exhibit, link->seq, "is marked as kept, though by no erasure");
}

static void
check_each(const char *table, void (*check)(const RelataOwnScan *row, RelataFaults *faults),
		   RelataFaults *faults)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata link check",
												  ALLOCSET_DEFAULT_SIZES);
	RelataOwnScan *scan = relata_own_scan_begin(table, AccessShareLock, NULL, 0, NULL);

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		check(scan, faults);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	relata_own_scan_end(scan);
	MemoryContextDelete(scratch);
}

/* Check exhibits' links against their events, for relata.verify(). */
void
relata_exhibit_verify(RelataFaults *faults)
{
	check_each("event_log", check_event, faults);
	check_each("exhibit_links", check_link, faults);
}
