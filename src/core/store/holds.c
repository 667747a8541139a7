/*-------------------------------------------------------------------------
 * holds.c
 *		What keeps versions from being removed: legal holds, and exhibits.
 *
 * Keepers and removers of a table take conflicting locks and then read with a new
 * snapshot, so neither can miss the other at any isolation level.  Nothing here
 * checks the caller's privileges.
 *
 * A hold stores the row ids and keys that it was given.  What else it covers is worked out when
 * something is to be removed, so writers pay nothing for it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/common/own_scan.h"
#include "core/common/role_ref.h"
#include "core/store/holds.h"
#include "core/store/lives.h"
#include "core/store/removed_rows.h"
#include "core/store/row_search.h"
#include "core/value/text_settings.h"

enum
{
	HELD_TABLE_ID,
	HELD_HOLD,
	HELD_FIRST,
	HELD_LAST,
	HELD_ROLE,
	HELD_PLACED_AT,
	HELD_KEY,
	HELD_OWNER,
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

/* One hold on one table. */
typedef struct Hold
{
	const char *name;
	RelataLife *life;
	RelataIdSet rows;
	List *keys; /* Jsonbs, by column ids */
} Hold;

/*
 * Take the lock that guards a table's holds and pins, until the transaction
 * ends.  The tag has room for 48 bits of the id, which is enough as ids are
 * random.
 */
static void
lock_table(uint64 table_id, LOCKMODE lockmode)
{
	LockDatabaseObject(relata_extension_relid("held_rows"), (Oid) table_id,
					   (uint16) (table_id >> 32), lockmode);
}

/*
 * Wait for any removal of this table's versions, and block new ones until the
 * transaction ends.
 */
void
relata_lock_out_removals(uint64 table_id)
{
	lock_table(table_id, RowExclusiveLock);
}

/*
 * Scan held_rows or pinned_times for a table's rows with this name, or with any
 * if it is NULL.
 */
static RelataOwnScan *
begin_scan(const char *table, LOCKMODE lockmode, uint64 table_id, const char *name)
{
	ScanKeyData keys[2];

	keys[0] = KEY_INT8(1, table_id);
	if (name != NULL)
		keys[1] = KEY_TEXT(2, name);
	return relata_own_scan_begin(table, lockmode, NULL, name != NULL ? 2 : 1, keys);
}

/* Add the scan's current row to a hold.  Row ids come in order. */
static void
add_held_row(Hold *hold, const RelataOwnScan *scan)
{
	if (DatumGetInt64(scan->values[HELD_FIRST]) < 0)
		hold->keys = lappend(hold->keys, DatumGetJsonbPCopy(scan->values[HELD_KEY]));
	else
		relata_id_set_add(&hold->rows, DatumGetInt64(scan->values[HELD_FIRST]),
						  DatumGetInt64(scan->values[HELD_LAST]));
}

/* The Holds on any of the lives.  New ones are kept out until the transaction ends. */
static List *
read_holds(const RelataLives *lives)
{
	List *holds = NIL;

	foreach_ptr(RelataLife, life, lives->all)
	{
		RelataOwnScan *scan;
		Hold *hold = NULL;

		lock_table(life->table_id, ShareLock);
		scan = begin_scan("held_rows", AccessShareLock, life->table_id, NULL);
		while (relata_own_scan_next(scan, ForwardScanDirection))
		{
			const char *name = TextDatumGetCString(scan->values[HELD_HOLD]);

			if (hold == NULL || strcmp(hold->name, name) != 0)
			{
				hold = palloc_object(Hold);
				*hold = (Hold){.name = name, .life = life};
				holds = lappend(holds, hold);
			}
			add_held_row(hold, scan);
		}
		relata_own_scan_end(scan);
	}
	return holds;
}

/*
 * The rows of a life that have a key of one of the holds, whichever life that was placed on.
 * "among" is NULL for all rows.
 */
static RelataIdSet
rows_with_held_key(const RelataLife *life, const RelataIdSet *among, const List *holds)
{
	RelataIdSet rows = {0};
	List *keys = NIL;
	int level = relata_text_settings_pin();

	foreach_ptr(const Hold, hold, holds)
		for (int i = 0; hold->life->table != NULL && i < list_length(hold->keys); i++)
			keys = lappend(keys,
						   relata_key_by_column_names(hold->life->table, list_nth(hold->keys, i)));
	if (life->table != NULL)
		rows = relata_rows_with_any_key(life->table, among, keys);
	AtEOXact_GUC(true, level);
	return rows;
}

/*
 * Return all rows of a table that some legal hold covers, including pieces and
 * earlier or later lives of held rows.  Blocks new holds until the transaction
 * ends.  If there is any hold, this reads the whole table.
 */
RelataIdSet
relata_held_rows(uint64 table_id)
{
	RelataLives *lives = relata_lives(table_id);
	List *holds = read_holds(lives);

	if (holds == NIL)
		return (RelataIdSet){0};
	PushActiveSnapshot(GetLatestSnapshot());
	relata_lives_open(lives);
	foreach_ptr(RelataLife, life, lives->all)
		life->rows = rows_with_held_key(life, NULL, holds);
	foreach_ptr(Hold, hold, holds)
		relata_id_set_unite(&hold->life->rows, &hold->rows);
	relata_lives_follow(lives, true);
	PopActiveSnapshot();
	return ((const RelataLife *) linitial(lives->all))->rows;
}

/* Has a hold been placed on this very table? */
bool
relata_table_is_held(uint64 table_id)
{
	RelataLife life = {.table_id = table_id};

	return read_holds(&(RelataLives){.all = list_make1(&life)}) != NIL;
}

/* Raise an error if a hold names one of the lives' rows: by id, or if they are open by key. */
static void
refuse_held_rows(const RelataLives *lives, const List *holds, const char *table_name)
{
	foreach_ptr(Hold, hold, holds)
	{
		bool covers = false;

		for (int i = 0; i < hold->rows.count && !covers; i++)
			covers = relata_id_set_overlaps(&hold->life->rows, hold->rows.ranges[i].first,
											hold->rows.ranges[i].last);
		foreach_ptr(const RelataLife, life, lives->all)
			if (!covers && life->rows.count > 0)
				covers = rows_with_held_key(life, &life->rows, list_make1(hold)).count > 0;
		if (covers)
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("cannot remove rows of table \"%s\" that are under a legal hold",
						table_name),
				 errdetail("Hold \"%s\" covers them.", hold->name),
				 hold->life == linitial(lives->all) || hold->life->table == NULL ?
					 errhint("Lift it with relata.release_hold() first.") :
					 errhint("Lift it from %s with relata.release_hold() first.",
							 relata_qualified_name(relata_stored_table_relid(hold->life->table)))));
	}
}

/* Raise an error if a hold covers any of the rows.  "rows" is normalized, or NULL for all. */
void
relata_require_not_held(uint64 table_id, const RelataIdSet *rows, const char *table_name)
{
	RelataLives *lives = relata_lives(table_id);
	List *holds = read_holds(lives);
	RelataIdSet all = relata_id_set_all();

	if (holds == NIL)
		return;
	relata_id_set_unite(&((RelataLife *) linitial(lives->all))->rows, rows != NULL ? rows : &all);

	/* This needs no table, which pg_restore --clean may have taken apart. */
	refuse_held_rows(lives, holds, table_name);

	PushActiveSnapshot(GetLatestSnapshot());
	relata_lives_open(lives);
	relata_lives_follow(lives, true);
	refuse_held_rows(lives, holds, table_name);
	PopActiveSnapshot();
}

/*
 * Put rows under a hold, along with all that have a key, unless that is NULL.  The key is from
 * relata_key_by_column_ids().  A hold that is there already keeps its owner and its time.
 */
void
relata_hold_add(uint64 table_id, const char *name, const RelataIdSet *rows, Jsonb *key)
{
	Datum values[HELD_COLUMNS] = {
		[HELD_TABLE_ID] = UInt64GetDatum(table_id),
		[HELD_HOLD] = CStringGetTextDatum(name),
		[HELD_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false)),
		[HELD_PLACED_AT] = TimestampTzGetDatum(GetCurrentStatementStartTimestamp())};
	bool nulls[HELD_COLUMNS] = {[HELD_KEY] = true};
	Hold hold = {0};
	RelataOwnScan *scan;
	RelataIdSet added;

	values[HELD_OWNER] = relata_role_ref(GetOuterUserId());
	lock_table(table_id, ExclusiveLock);
	table_close(relata_extension_open_updated("held_rows", HELD_COLUMNS, RowExclusiveLock), NoLock);
	scan = begin_scan("held_rows", AccessShareLock, table_id, name);
	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		add_held_row(&hold, scan);
		values[HELD_ROLE] = PointerGetDatum(DatumGetTextPCopy(scan->values[HELD_ROLE]));
		values[HELD_PLACED_AT] = scan->values[HELD_PLACED_AT];
		values[HELD_OWNER] = scan->values[HELD_OWNER];
		nulls[HELD_OWNER] = scan->nulls[HELD_OWNER];
	}
	relata_own_scan_end(scan);

	added = relata_id_set_except(rows, &hold.rows);
	for (int i = 0; i < added.count; i++)
	{
		values[HELD_FIRST] = Int64GetDatum(added.ranges[i].first);
		values[HELD_LAST] = Int64GetDatum(added.ranges[i].last);
		relata_extension_insert("held_rows", values, nulls);
	}
	if (key != NULL)
	{
		values[HELD_FIRST] = values[HELD_LAST] = Int64GetDatum(-1 - list_length(hold.keys));
		values[HELD_KEY] = JsonbPGetDatum(key);
		nulls[HELD_KEY] = false;
		relata_extension_insert("held_rows", values, nulls);
	}
	CommandCounterIncrement();
}

/*
 * Remove a named hold from a table, locking out other changes of holds.  False
 * if there was none.
 */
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

/*
 * List the spans of a table's system time that exhibits have pinned, as
 * RelataPin.  No new pin can be added until the transaction ends.
 */
List *
relata_pinned_times(uint64 table_id)
{
	RelataOwnScan *scan;
	List *pins = NIL;

	lock_table(table_id, ShareLock);
	scan = begin_scan("pinned_times", AccessShareLock, table_id, NULL);
	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		RelataPin *pin = palloc_object(RelataPin);

		*pin = (RelataPin){DatumGetTimestampTz(scan->values[PINNED_FROM]),
						   DatumGetTimestampTz(scan->values[PINNED_TO]),
						   TextDatumGetCString(scan->values[PINNED_EXHIBIT]),
						   DatumGetInt32(scan->values[PINNED_SEQ])};
		pins = lappend(pins, pin);
	}
	relata_own_scan_end(scan);
	return pins;
}

/*
 * Record that an exhibit's link needs a span of a table's system time.  The
 * caller must have called relata_lock_out_removals() before it read the table.
 */
void
relata_pin_add(uint64 table_id, const RelataPin *pin)
{
	Datum values[PINNED_COLUMNS] = {UInt64GetDatum(table_id), CStringGetTextDatum(pin->exhibit),
									Int32GetDatum(pin->seq), TimestampTzGetDatum(pin->from),
									TimestampTzGetDatum(pin->to)};
	bool nulls[PINNED_COLUMNS] = {0};

	relata_extension_insert("pinned_times", values, nulls);
}

/* Remove the pins that one link of an exhibit has on a table. */
void
relata_pin_remove(uint64 table_id, const char *exhibit, int32 seq)
{
	RelataOwnScan *scan = begin_scan("pinned_times", RowExclusiveLock, table_id, exhibit);

	while (relata_own_scan_next(scan, ForwardScanDirection))
		if (DatumGetInt32(scan->values[PINNED_SEQ]) == seq)
			CatalogTupleDelete(scan->rel, &scan->tuple->t_self);
	relata_own_scan_end(scan);
}
