/*-------------------------------------------------------------------------
 * removal.h
 *		What the ledger keeps of versions that are physically removed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_REMOVAL_H
#define RELATA_LEDGER_REMOVAL_H

#include "core/clock/changes.h"
#include "feature/ledger/version_entry.h"

typedef struct RelataRemoval RelataRemoval;

/* Add each version while the scan is on it, and end in the same subtransaction. */
extern RelataRemoval *relata_removal_begin(const RelataStoredTable *table);
extern void relata_removal_add(RelataRemoval *removal, RelataVersionScan *scan,
							   const RelataVersion *version);
extern void relata_removal_add_superseded(RelataRemoval *removal, RelataVersionScan *scan);
extern void relata_removal_end(RelataRemoval *removal);

typedef void (*RelataTraceVisitor)(const RelataTrace *trace, void *argument);

extern void relata_removed_visit(uint64 table_id, TimestampTz after, Snapshot snapshot,
								 RelataTraceVisitor visit, void *argument);
extern TimestampTz relata_removal_last(uint64 table_id);
extern TimestampTz relata_sealing_commit(RelataDating *dating, const RelataTrace *trace);

/* Hears of rows among which a commit has sealed versions again. */
typedef void (*RelataRedactionVisitor)(uint64 table_id, TimestampTz stamp, RelataIdRange rows,
									   void *argument);

extern void relata_removals_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot,
								   RelataRedactionVisitor visit, void *argument);

#endif
