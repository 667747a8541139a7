/*-------------------------------------------------------------------------
 * log_entry.h
 *		The entries that come from the logs of commits, events and revisions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_LOG_ENTRY_H
#define RELATA_LEDGER_LOG_ENTRY_H

#include "core/clock/commit_log.h"
#include "core/provenance/record.h"
#include "feature/ledger/entries.h"

extern void relata_commit_gather(RelataEntries *entries, const RelataCommit *commit);
extern void relata_events_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot);
extern List *relata_revisions_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot);

extern MerkleHash relata_encode_record(const RelataRecord *record, StringInfo copy);
extern bool relata_encode_event(TimestampTz stamp, const char *kind, const char *detail,
								StringInfo out);

#endif
