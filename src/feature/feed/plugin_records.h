/*-------------------------------------------------------------------------
 * plugin_records.h
 *		The provenance records of a transaction that is being decoded.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_RECORDS_H
#define RELATA_FEED_PLUGIN_RECORDS_H

#include "storage/buffile.h"

#include "core/provenance/record.h"

/* Zeroed, it holds none. */
typedef struct RelataDecodedRecords
{
	MemoryContext context;
	List *decoded;
	struct varlena *only; /* the part, until there is a second */
	List *parts;
	BufFile *file;
} RelataDecodedRecords;

extern void relata_decoded_records_add(RelataDecodedRecords *records, MemoryContext lasting,
									   Datum provenance);
extern const RelataRecord *relata_decoded_record(RelataDecodedRecords *records, uint32 number);
extern void relata_decoded_records_end(RelataDecodedRecords *records);

#endif
