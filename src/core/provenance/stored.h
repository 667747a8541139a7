/*-------------------------------------------------------------------------
 * stored.h
 *		The provenance records of past commits.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_STORED_H
#define RELATA_PROVENANCE_STORED_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "core/provenance/record.h"

typedef struct RelataRecordId
{
	TimestampTz stamp;
	uint32 number;
} RelataRecordId;

extern List *relata_records_fetch_near(uint64 table_id, TimestampTz stamp, uint32 number,
									   Snapshot snapshot);
extern RelataRecord *relata_record_among(const List *records, uint32 number);
extern RelataRecord *relata_record_fetch(uint64 table_id, TimestampTz stamp, uint32 number,
										 Snapshot snapshot);
extern int relata_record_id_compare(const void *a, const void *b);
extern int relata_records_erase(const RelataRecordId *ids, size_t count);

#endif
