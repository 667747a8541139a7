/*-------------------------------------------------------------------------
 * holds.c
 *		What keeps versions from being removed: legal holds, and exhibits.
 *
 * Keepers and removers of a table take conflicting locks and then read with a new
 * snapshot, so neither can miss the other at any isolation level.  Nothing here
 * checks the caller's rights.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "store/holds.h"
#include "store/own_scan.h"
#include "store/removed_rows.h"

enum
{
	HELD_TABLE_ID,
	HELD_HOLD,
	HELD_FIRST,
	HELD_LAST,
	HELD_ROLE,
	HELD_PLACED_AT,
	HELD_COLUMNS
};

enum
{
	PINNED_TABLE_ID,
	PINNED_EXHIBIT,
	PINNED_SEQ,
	PINNED_FROM,
	PINNED_TO,
	PINNED_COLUMNS
};

/* Ids are random, so a few of their bits tell tables apart well enough. */
static void
lock_table(uint64 table_id, LOCKMODE lockmode)
{
	LockDatabaseObject(RelationRelationId, relata_extension_relid("held_rows"), (uint16) table_id, lockmode);
}

void
relata_lock_out_removals(uint64 table_id)
{
	lock_table(table_id, RowExclusiveLock);
}

/* Both tables begin with a table's id and a name, which may be left NULL for any. */
static RelataOwnScan *
begin_scan(const char *table, LOCKMODE lockmode, uint64 table_id, const char *name)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(table_id));
	if (name != NULL)
		ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(name));
	return relata_own_scan_begin(table, lockmode, NULL, name != NULL ? 2 : 1, keys);
}

static RelataIdSet
read_held(uint64 table_id, const char *hold)
{
	RelataOwnScan *scan = begin_scan("held_rows", AccessShareLock, table_id, hold);
	RelataIdSet rows = {0};

	while (relata_own_scan_next(scan, ForwardScanDirection))
		relata_id_set_add(&rows, DatumGetInt64(scan->values[HELD_FIRST]), DatumGetInt64(scan->values[HELD_LAST]));
	relata_own_scan_end(scan);
	relata_id_set_normalize(&rows);
	return rows;
}

RelataIdSet
relata_held_rows(uint64 table_id)
{
	lock_table(table_id, ShareLock);
	return read_held(table_id, NULL);
}

bool
relata_table_is_held(uint64 table_id)
{
	return relata_held_rows(table_id).count > 0;
}

/* "rows" is normalized, or NULL for all. */
void
relata_require_not_held(uint64 table_id, const RelataIdSet *rows, const char *table_name)
{
	RelataOwnScan *scan;

	lock_table(table_id, ShareLock);
	scan = begin_scan("held_rows", AccessShareLock, table_id, NULL);
	while (relata_own_scan_next(scan, ForwardScanDirection))
		if (rows == NULL || relata_id_set_overlaps(rows, DatumGetInt64(scan->values[HELD_FIRST]), DatumGetInt64(scan->values[HELD_LAST])))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_IN_USE),
					 errmsg("cannot remove rows of table \"%s\" that are under a legal hold", table_name),
					 errdetail("Hold \"%s\" covers them.", TextDatumGetCString(scan->values[HELD_HOLD])),
					 errhint("Lift it with relata.release_hold() first.")));
	relata_own_scan_end(scan);
}

/* Adds to the hold, if it is there already. */
void
relata_hold_add(uint64 table_id, const char *hold, const RelataIdSet *rows)
{
	Datum values[HELD_COLUMNS] = {[HELD_TABLE_ID] = UInt64GetDatum(table_id),
								  [HELD_HOLD] = CStringGetTextDatum(hold),
								  [HELD_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false)),
								  [HELD_PLACED_AT] = TimestampTzGetDatum(GetCurrentStatementStartTimestamp())};
	bool nulls[HELD_COLUMNS] = {0};
	RelataIdSet all;

	lock_table(table_id, ExclusiveLock);
	all = read_held(table_id, hold);
	for (int i = 0; i < rows->count; i++)
		relata_id_set_add(&all, rows->ranges[i].first, rows->ranges[i].last);
	relata_id_set_normalize(&all);
	relata_hold_remove(table_id, hold);
	for (int i = 0; i < all.count; i++)
	{
		values[HELD_FIRST] = Int64GetDatum(all.ranges[i].first);
		values[HELD_LAST] = Int64GetDatum(all.ranges[i].last);
		relata_extension_insert("held_rows", values, nulls);
	}
	CommandCounterIncrement();
}

/* False if there was no such hold. */
bool
relata_hold_remove(uint64 table_id, const char *hold)
{
	RelataOwnScan *scan;
	bool found = false;

	lock_table(table_id, ExclusiveLock);
	scan = begin_scan("held_rows", RowExclusiveLock, table_id, hold);
	for (; relata_own_scan_next(scan, ForwardScanDirection); found = true)
		CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	relata_own_scan_end(scan);
	CommandCounterIncrement();
	return found;
}

/* A list of RelataPins. */
List *
relata_pinned_times(uint64 table_id)
{
	RelataOwnScan *scan;
	List *pins = NIL;

	lock_table(table_id, ShareLock);
	scan = begin_scan("pinned_times", AccessShareLock, table_id, NULL);
	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		RelataPin *pin = palloc(sizeof(RelataPin));

		*pin = (RelataPin){DatumGetTimestampTz(scan->values[PINNED_FROM]), DatumGetTimestampTz(scan->values[PINNED_TO]),
						   TextDatumGetCString(scan->values[PINNED_EXHIBIT]), DatumGetInt32(scan->values[PINNED_SEQ])};
		pins = lappend(pins, pin);
	}
	relata_own_scan_end(scan);
	return pins;
}

/* The caller has locked out removals since before it read the table. */
void
relata_pin_add(uint64 table_id, const RelataPin *pin)
{
	Datum values[PINNED_COLUMNS] = {UInt64GetDatum(table_id), CStringGetTextDatum(pin->exhibit), Int32GetDatum(pin->seq),
									TimestampTzGetDatum(pin->from), TimestampTzGetDatum(pin->to)};
	bool nulls[PINNED_COLUMNS] = {0};

	relata_extension_insert("pinned_times", values, nulls);
}

void
relata_pin_remove(uint64 table_id, const char *exhibit, int32 seq)
{
	RelataOwnScan *scan = begin_scan("pinned_times", RowExclusiveLock, table_id, exhibit);

	while (relata_own_scan_next(scan, ForwardScanDirection))
		if (DatumGetInt32(scan->values[PINNED_SEQ]) == seq)
			CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	relata_own_scan_end(scan);
}
