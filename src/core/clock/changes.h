/*-------------------------------------------------------------------------
 * changes.h
 *		What a commit changed, as the commit log records it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_CHANGES_H
#define RELATA_CLOCK_CHANGES_H

#include "nodes/pg_list.h"

#include "core/base/id_set.h"
#include "core/clock/clock.h"

/* One table's share of a commit.  Those of a commit's several parts add up. */
typedef struct RelataChanges
{
	uint64 table_id;
	bool loaded;		  /* rows came with their own stamps, unlisted */
	int64 inserted;		  /* live versions that begin a row */
	int64 updated;		  /* live versions that replace one */
	int64 closed;		  /* versions that ended in system time */
	int64 ended_inserted; /* ended versions that begin a row */
	int64 ended_updated;  /* ended versions that replace an ended one */
	int64 returned;		  /* ended versions that were closed as their row came back */

	/* Might a row have given up a value of a unique index on plain columns?  True if unknown. */
	bool may_free_keys;
	RelataIdSet rows; /* every row with a version opened or closed */
} RelataChanges;

typedef struct RelataChangeWriter RelataChangeWriter;

extern RelataChangeWriter *relata_changes_begin(const RelataStamp *clock);
extern RelataChanges *relata_changes_for(RelataChangeWriter *writer, uint64 table_id);
extern void relata_changes_add_row(RelataChangeWriter *writer, RelataChanges *changes,
								   int64 row_id);
extern void relata_changes_write_part(RelataChangeWriter *writer, bytea *provenance);
extern List *relata_changes_decode(Datum encoded);

#endif
