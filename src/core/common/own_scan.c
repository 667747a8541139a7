/*-------------------------------------------------------------------------
 * own_scan.c
 *		Read one of the extension's tables in the order of its primary key.
 *
 * Nothing here checks the caller's privileges.  Nor does it take predicate locks: these tables are
 * guarded by real locks, and serializable transactions would only fail each other for nothing.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/catalog/extension.h"
#include "core/common/own_scan.h"

/* The keys name columns of the table.  With no snapshot, the latest is used. */
RelataOwnScan *
relata_own_scan_begin(const char *table, LOCKMODE lockmode, Snapshot snapshot, int nkeys,
					  ScanKey keys)
{
	RelataOwnScan *scan = palloc0_object(RelataOwnScan);

	scan->rel = relata_extension_open(table, lockmode);
	if (RelationGetNumberOfAttributes(scan->rel) > RELATA_OWN_SCAN_COLUMNS)
		elog(ERROR, "\"%s\" has too many columns", table);
	scan->index = index_open(relata_extension_relid(psprintf("%s_pkey", table)), AccessShareLock);
	scan->snapshot = RegisterSnapshot(snapshot != NULL ? snapshot : GetLatestSnapshot());

	/* Any MVCC snapshot would take predicate locks, so there it is applied afterwards. */
	scan->scan = systable_beginscan_ordered(scan->rel, scan->index,
											IsolationIsSerializable() ? SnapshotAny :
																		scan->snapshot,
											nkeys, keys);
	return scan;
}

/*
 * Fetch the next row into scan->tuple, scan->values and scan->nulls, which are
 * valid until the next call.  Returns false at the end.
 */
bool
relata_own_scan_next(RelataOwnScan *scan, ScanDirection direction)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		scan->tuple = systable_getnext_ordered(scan->scan, direction);
	} while (scan->tuple != NULL && IsolationIsSerializable() &&
			 !table_tuple_satisfies_snapshot(scan->rel, scan->scan->slot, scan->snapshot));
	if (scan->tuple != NULL)
		heap_deform_tuple(scan->tuple, RelationGetDescr(scan->rel), scan->values, scan->nulls);
	return scan->tuple != NULL;
}

/* End the scan and free it.  The lock on the table is kept until the transaction ends. */
void
relata_own_scan_end(RelataOwnScan *scan)
{
	systable_endscan_ordered(scan->scan);
	UnregisterSnapshot(scan->snapshot);
	index_close(scan->index, AccessShareLock);
	table_close(scan->rel, NoLock);
	pfree(scan);
}
