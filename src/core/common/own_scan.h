/*-------------------------------------------------------------------------
 * own_scan.h
 *		Read one of the extension's tables in the order of its primary key.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_OWN_SCAN_H
#define RELATA_COMMON_OWN_SCAN_H

#include "access/genam.h"
#include "access/skey.h"

#define RELATA_OWN_SCAN_COLUMNS 24

typedef struct RelataOwnScan
{
	Relation rel;
	Relation index;
	Snapshot snapshot;
	SysScanDesc scan;

	/* The current row. */
	HeapTuple tuple;
	Datum values[RELATA_OWN_SCAN_COLUMNS];
	bool nulls[RELATA_OWN_SCAN_COLUMNS];
} RelataOwnScan;

extern RelataOwnScan *relata_own_scan_begin(const char *table, LOCKMODE lockmode, Snapshot snapshot,
											int nkeys, ScanKey keys);
extern bool relata_own_scan_next(RelataOwnScan *scan, ScanDirection direction);
extern void relata_own_scan_end(RelataOwnScan *scan);

#endif
