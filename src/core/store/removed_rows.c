/*-------------------------------------------------------------------------
 * removed_rows.c
 *		The record of which rows each commit erased.
 *
 * An erased row leaves no version, so this is all that can tell a consumer of
 * the change feed to erase its copy.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/clock/at_stamp.h"
#include "core/common/own_scan.h"
#include "core/store/removed_rows.h"

enum
{
	REMOVED_STAMP,
	REMOVED_TABLE_ID,
	REMOVED_FIRST,
	REMOVED_LAST,
	REMOVED_COLUMNS
};

typedef struct Removal
{
	uint64 table_id;
	RelataIdSet rows;
} Removal;

static void
write_removal(TimestampTz stamp, void *argument)
{
	const Removal *removal = argument;

	for (int i = 0; i < removal->rows.count && relata_extension() != NULL; i++)
	{
		Datum values[REMOVED_COLUMNS] = {TimestampTzGetDatum(stamp),
										 UInt64GetDatum(removal->table_id),
										 Int64GetDatum(removal->rows.ranges[i].first),
										 Int64GetDatum(removal->rows.ranges[i].last)};
		bool nulls[REMOVED_COLUMNS] = {0};

		relata_extension_insert("removed_rows", values, nulls);
	}
}

/*
 * Queue the record that this transaction erased these rows, to be written with
 * its stamp.  The set must be normalized, and hold only rows that the caller
 * itself removed.  It is copied.
 */
void
relata_removed_rows_note(uint64 table_id, const RelataIdSet *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Removal *removal = palloc0_object(Removal);

	removal->table_id = table_id;
	for (int i = 0; i < rows->count; i++)
		relata_id_set_add(&removal->rows, rows->ranges[i].first, rows->ranges[i].last);
	MemoryContextSwitchTo(caller);
	relata_at_stamp(write_removal, removal);
}

static RelataIdSet
read_removals(ScanKey stamps, uint64 table_id, Snapshot snapshot)
{
	RelataOwnScan *scan = relata_own_scan_begin("removed_rows", AccessShareLock, snapshot, 1,
												stamps);
	RelataIdSet rows = {0};

	while (relata_own_scan_next(scan, ForwardScanDirection))
		if (DatumGetUInt64(scan->values[REMOVED_TABLE_ID]) == table_id)
			relata_id_set_add(&rows, DatumGetInt64(scan->values[REMOVED_FIRST]),
							  DatumGetInt64(scan->values[REMOVED_LAST]));
	relata_own_scan_end(scan);
	relata_id_set_normalize(&rows);
	return rows;
}

/* Return the rows of a table that the commit with this stamp erased. */
RelataIdSet
relata_removed_rows_at(TimestampTz stamp, uint64 table_id, Snapshot snapshot)
{
	ScanKeyData key;

	key = KEY_EQUAL(REMOVED_STAMP + 1, F_TIMESTAMPTZ_EQ, TimestampTzGetDatum(stamp));
	return read_removals(&key, table_id, snapshot);
}

/*
 * Return the rows of a table that commits later than this stamp erased, as a
 * snapshot sees them.
 */
RelataIdSet
relata_removed_rows_after(TimestampTz stamp, uint64 table_id, Snapshot snapshot)
{
	ScanKeyData key;

	key = KEY_AFTER(REMOVED_STAMP + 1, stamp);
	return read_removals(&key, table_id, snapshot);
}
