/*-------------------------------------------------------------------------
 * entry.h
 *		The provenance of one version, as JSON.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_ENTRY_H
#define RELATA_LINEAGE_ENTRY_H

#include "utils/snapshot.h"

#include "core/provenance/record.h"
#include "core/table/version.h"

typedef struct RelataRecordCache RelataRecordCache;

extern const char *relata_default_method(uint8 flags);

/* These two read no catalog and no table.  "record" is NULL if it is not known. */

extern RelataRecordCache *relata_record_cache(Snapshot snapshot);
extern const RelataRecord *relata_record_cached(RelataRecordCache *cache, uint64 table_id,
												TimestampTz stamp, uint32 number);
extern void relata_entry_fetch_whole(StringInfo out, RelataRecordCache *cache, uint64 table_id,
									 const RelataVersion *version);

#endif
