/*-------------------------------------------------------------------------
 * table_entries.h
 *		Gather the entries of one table's versions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_TABLE_ENTRIES_H
#define RELATA_LEDGER_TABLE_ENTRIES_H

#include "feature/ledger/version_entry.h"

/* Rows in which some commits, from one stamp to another, opened or closed versions. */
typedef struct RelataSpan
{
	TimestampTz earliest;
	TimestampTz latest;
	int64 first;
	int64 last;
	bool fresh; /* the commits began these rows */
} RelataSpan;

typedef struct RelataTableReading
{
	uint64 table_id;
	TimestampTz after; /* as for the entries */

	/* Either all its versions are read, or those in these spans, which do not overlap. */
	bool whole;
	int nspans;
	RelataSpan *spans;

	/* If set, this is called for each stored version. */
	void (*inspect)(struct RelataTableReading *reading, RelataVersionScan *scan,
					TimestampTz commit);

	/* Set while it is read. */
	const RelataStoredTable *table; /* NULL if nothing is left of it */
	RelataEncoder *encoder;
	RelataEntries *entries;
	RelataDating dating;
} RelataTableReading;

extern RelataStoredTable *relata_lock_stored_table(uint64 table_id, Snapshot *snapshot);
extern void relata_table_gather(RelataEntries *entries, RelataTableReading *reading);
extern void relata_table_gather_traces(RelataEntries *entries, RelataTableReading *reading,
									   Snapshot snapshot);
extern ErrorData *relata_apart(void (*work)(void *argument), void *argument);

#endif
