/*-------------------------------------------------------------------------
 * removed_rows.h
 *		The record of which rows each commit erased.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_REMOVED_ROWS_H
#define RELATA_STORE_REMOVED_ROWS_H

#include "utils/snapshot.h"

#include "core/clock/changes.h"

extern void relata_removed_rows_note(uint64 table_id, const RelataIdSet *rows);
extern RelataIdSet relata_removed_rows_at(TimestampTz stamp, uint64 table_id, Snapshot snapshot);
extern RelataIdSet relata_removed_rows_after(TimestampTz stamp, uint64 table_id, Snapshot snapshot);

#endif
