/*-------------------------------------------------------------------------
 * compact.h
 *		Move versions from the history heap into segments.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_COMPACT_H
#define RELATA_SEGMENT_COMPACT_H

#include "datatype/timestamp.h"

/* The backend's progress counters, while it compacts. */
enum
{
	COMPACT_PROGRESS_MAGIC,
	COMPACT_PROGRESS_HISTORY,
	COMPACT_PROGRESS_PAGES_TOTAL,
	COMPACT_PROGRESS_PAGES_SCANNED,
	COMPACT_PROGRESS_VERSIONS_FOUND,
	COMPACT_PROGRESS_VERSIONS_WRITTEN
};

#define COMPACT_MAGIC INT64CONST(0x72656c6174614350)

typedef struct RelataCompaction
{
	int64 moved;
	int64 unfit; /* closed versions that no segment can hold */
} RelataCompaction;

extern const char *relata_compaction_obstacle(Oid history);
extern RelataCompaction relata_compact_history(Oid history, TimestampTz closed_by, int64 most);

#endif
