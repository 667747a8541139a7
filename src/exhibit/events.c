/*-------------------------------------------------------------------------
 * events.c
 *		Exhibits and the event log.
 *
 * Each link has an event that holds its seal, and the ledger seals the events.  So
 * relata.verify() has only to compare the links with their events.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "exhibit/events.h"
#include "exhibit/link.h"
#include "store/own_scan.h"

/* Columns of relata.event_log. */
#define EVENT_STAMP 0
#define EVENT_TABLE_ID 2
#define EVENT_KIND 4
#define EVENT_DETAIL 6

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
	ScanKeyData key;

	ScanKeyInit(&key, EVENT_STAMP + 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, TimestampTzGetDatum(after));
	scan = relata_own_scan_begin("event_log", AccessShareLock, NULL, 1, &key);
	while (stamp == DT_NOEND && relata_own_scan_next(scan, ForwardScanDirection))
		if (DatumGetUInt64(scan->values[EVENT_TABLE_ID]) == table_id && holds_text(scan, EVENT_KIND, kind) &&
			(detail == NULL || holds_text(scan, EVENT_DETAIL, detail)))
			stamp = DatumGetTimestampTz(scan->values[EVENT_STAMP]);
	relata_own_scan_end(scan);
	return stamp;
}
