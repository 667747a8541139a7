/*-------------------------------------------------------------------------
 * scan.h
 *		Read the tuples of a catalog or a table, without a query.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_SCAN_H
#define RELATA_BASE_SCAN_H

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_depend.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

/* Scan keys.  Columns count from 1. */
#define KEY_EQUAL(attnum, equality, datum) \
	relata_scan_key(attnum, BTEqualStrategyNumber, equality, datum)
#define KEY_OID(attnum, value) KEY_EQUAL(attnum, F_OIDEQ, ObjectIdGetDatum(value))
#define KEY_INT4(attnum, value) KEY_EQUAL(attnum, F_INT4EQ, Int32GetDatum(value))
#define KEY_INT8(attnum, value) KEY_EQUAL(attnum, F_INT8EQ, Int64GetDatum(value))
#define KEY_TEXT(attnum, string) KEY_EQUAL(attnum, F_TEXTEQ, CStringGetTextDatum(string))
#define KEY_AFTER(attnum, time) \
	relata_scan_key(attnum, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, TimestampTzGetDatum(time))

/* The two arguments by which a scan takes its keys: their number, and their array. */
#define KEYS(...) \
	lengthof(((ScanKeyData[]){__VA_ARGS__})), (ScanKeyData[]) \
	{ \
		__VA_ARGS__ \
	}

typedef struct RelataScan
{
	Relation rel;
	SysScanDesc scan;
	HeapTuple tuple;
	void *form; /* the tuple's GETSTRUCT() */
} RelataScan;

typedef struct RelataRowScan
{
	Snapshot snapshot;
	TableScanDesc scan;
	TupleTableSlot *slot;
	MemoryContext caller;
	MemoryContext row_context;
} RelataRowScan;

/* These loops end their scans by running out, so nothing but an error may leave one early. */
#define foreach_tuple(scan, ...) \
	for (RelataScan *scan = relata_scan_begin(__VA_ARGS__); relata_scan_next(scan);)
#define foreach_catalog_tuple(scan, catalog, ...) \
	foreach_tuple(scan, table_open(catalog, AccessShareLock), __VA_ARGS__)
#define foreach_row(rows, rel, snapshot) \
	for (RelataRowScan rows = relata_rows_begin(rel, snapshot); relata_rows_next(&(rows));)

extern ScanKeyData relata_scan_key(int attnum, StrategyNumber strategy, RegProcedure comparison,
								   Datum value);
extern RelataScan *relata_scan_begin(Relation rel, Oid index, Snapshot snapshot, int nkeys,
									 ScanKey keys);
extern bool relata_scan_next(RelataScan *scan);
extern Datum relata_scan_value(const RelataScan *scan, int attnum);
extern List *relata_scan_dependents(Oid catalog, Oid object);

extern RelataRowScan relata_rows_begin(Relation rel, Snapshot snapshot);
extern bool relata_rows_next(RelataRowScan *rows);
extern bool relata_has_rows(Oid relid, Snapshot snapshot);

#endif
