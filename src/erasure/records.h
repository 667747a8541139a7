/*-------------------------------------------------------------------------
 * records.h
 *		Erase the provenance records of erased versions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_RECORDS_H
#define RELATA_ERASURE_RECORDS_H

#include "erasure/mentions.h"

typedef struct RelataRecordUses RelataRecordUses;

typedef struct RelataErasedRecords
{
	int count;
	bool some_at_commit; /* this transaction's own, which are not counted */
	List *other_tables;	 /* pointers to the ids of tables that may have shared one */
} RelataErasedRecords;

extern RelataRecordUses *relata_record_uses_begin(uint64 table_id);
extern void relata_record_uses_add(RelataRecordUses *uses, const RelataVersion *version);
extern RelataErasedRecords relata_record_uses_erase(RelataRecordUses *uses, RelataMentions *mentions);

#endif
