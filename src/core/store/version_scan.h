/*-------------------------------------------------------------------------
 * version_scan.h
 *		Read a table's versions, wherever they are stored.  No privileges are checked here.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_VERSION_SCAN_H
#define RELATA_STORE_VERSION_SCAN_H

#include "core/store/stored_table.h"
#include "core/table/version.h"

typedef struct RelataVersionScan RelataVersionScan;

/* A change to versions where they are stored.  It must last until the scan ends. */
typedef struct RelataVersionChange
{
	const Bitmapset *slots; /* these get NULL, in the versions that are emptied */

	/* Change only the tag.  For a version in a segment, this is called when the scan ends. */
	void (*retag)(RelataVersion *version, bool emptied, void *argument);
	void *argument;
} RelataVersionChange;

extern RelataVersionScan *relata_version_scan_begin(const RelataStoredTable *table,
													Snapshot snapshot);
extern void relata_version_scan_end(RelataVersionScan *scan);

/* Each starts the scan afresh.  Versions come in no particular order. */
extern void relata_version_scan_all(RelataVersionScan *scan);
extern void relata_version_scan_rows(RelataVersionScan *scan, int64 first, int64 last);
extern void relata_version_scan_commit(RelataVersionScan *scan, int64 first, int64 last,
									   TimestampTz stamp);
extern void relata_version_scan_during(RelataVersionScan *scan, int64 first, int64 last,
									   TimestampTz from, TimestampTz until);
extern void relata_version_scan_known(RelataVersionScan *scan, int64 first, int64 last,
									  TimestampTz time);

extern const RelataVersion *relata_version_scan_next(RelataVersionScan *scan);
extern int64 relata_version_scan_row_after(RelataVersionScan *scan, int64 row_id);
extern Snapshot relata_version_scan_snapshot(const RelataVersionScan *scan);

/* About the current version, and good until the next. */
extern const RelataVersion *relata_version_scan_current(const RelataVersionScan *scan);
extern bool relata_version_scan_is_in_table(const RelataVersionScan *scan);
extern bool relata_version_scan_is_own(RelataVersionScan *scan);
extern bool relata_version_scan_was_live(RelataVersionScan *scan);
extern const RelataRevision *relata_version_scan_revision(RelataVersionScan *scan);
extern TupleTableSlot *relata_version_scan_slot(RelataVersionScan *scan);
extern const char *relata_version_scan_unread(RelataVersionScan *scan, int32 slot, int *encoding);
extern Datum relata_version_scan_value(RelataVersionScan *scan, int32 slot, Oid *type,
									   bool *isnull);
extern Datum relata_version_scan_stored(RelataVersionScan *scan, int32 slot, Oid *type,
										bool *isnull);
extern void relata_version_scan_remove(RelataVersionScan *scan);
extern void relata_version_scan_change(RelataVersionScan *scan, const RelataVersionChange *change,
									   bool empties);

extern void relata_version_refuse_moved(Relation rel);

#endif
