/*-------------------------------------------------------------------------
 * scan.c
 *		Read the tuples of a catalog or a table, without a query.
 *
 * Nothing here checks privileges or applies policies.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/scan.h"

/* A scan key as a value, for the macros of scan.h. */
ScanKeyData
relata_scan_key(int attnum, StrategyNumber strategy, RegProcedure comparison, Datum value)
{
	ScanKeyData key;

	ScanKeyInit(&key, (AttrNumber) attnum, strategy, comparison, value);
	return key;
}

/*
 * Begin a scan of a catalog or of one of the extension's tables, by an index if one is given.
 * The caller has opened "rel" with AccessShareLock, and the end of the scan closes and unlocks it.
 * With no snapshot, the catalog's own is used.
 */
RelataScan *
relata_scan_begin(Relation rel, Oid index, Snapshot snapshot, int nkeys, ScanKey keys)
{
	RelataScan *scan = palloc0_object(RelataScan);

	scan->rel = rel;
	scan->scan = systable_beginscan(rel, index, OidIsValid(index), snapshot, nkeys, keys);
	return scan;
}

/* Move to the next tuple.  If there is none, this ends the scan and returns false. */
bool
relata_scan_next(RelataScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	scan->tuple = systable_getnext(scan->scan);
	if (scan->tuple == NULL)
	{
		systable_endscan(scan->scan);
		table_close(scan->rel, AccessShareLock);
		pfree(scan);
		return false;
	}
	scan->form = GETSTRUCT(scan->tuple);
	return true;
}

/* A column of the current tuple, counted from 1.  NULL gives 0. */
Datum
relata_scan_value(const RelataScan *scan, int attnum)
{
	bool isnull;

	return heap_getattr(scan->tuple, attnum, RelationGetDescr(scan->rel), &isnull);
}

/* Copies of the FormData_pg_depend of whatever depends on an object, or on a column of it. */
List *
relata_scan_dependents(Oid catalog, Oid object)
{
	List *found = NIL;

	foreach_catalog_tuple(scan, DependRelationId, DependReferenceIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_depend_refclassid, catalog),
							   KEY_OID(Anum_pg_depend_refobjid, object)))
		found = lappend(found, GETSTRUCT(heap_copytuple(scan->tuple)));
	return found;
}

/*
 * Begin a scan of the rows of a table that the caller has locked, under an MVCC snapshot.  What
 * the caller allocates for a row is freed at the next.
 */
RelataRowScan
relata_rows_begin(Relation rel, Snapshot snapshot)
{
	RelataRowScan rows = {.snapshot = RegisterSnapshot(snapshot), .caller = CurrentMemoryContext};

	rows.scan = table_beginscan(rel, rows.snapshot, 0, NULL);
	rows.slot = table_slot_create(rel, NULL);
	rows.row_context = AllocSetContextCreate(rows.caller, "relata row", ALLOCSET_DEFAULT_SIZES);
	return rows;
}

static void
end_rows(RelataRowScan *rows)
{
	MemoryContextSwitchTo(rows->caller);
	ExecDropSingleTupleTableSlot(rows->slot);
	table_endscan(rows->scan);
	UnregisterSnapshot(rows->snapshot);
	MemoryContextDelete(rows->row_context);
}

/* Put the next row in the slot.  If there is none, this ends the scan and returns false. */
bool
relata_rows_next(RelataRowScan *rows)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextSwitchTo(rows->caller);
	if (!table_scan_getnextslot(rows->scan, ForwardScanDirection, rows->slot))
	{
		end_rows(rows);
		return false;
	}
	MemoryContextReset(rows->row_context);
	MemoryContextSwitchTo(rows->row_context);
	return true;
}

/* Does the snapshot see a row in this table, which the caller has locked? */
bool
relata_has_rows(Oid relid, Snapshot snapshot)
{
	Relation rel = table_open(relid, NoLock);
	RelataRowScan rows = relata_rows_begin(rel, snapshot);
	bool found = relata_rows_next(&rows);

	if (found)
		end_rows(&rows);
	table_close(rel, NoLock);
	return found;
}
