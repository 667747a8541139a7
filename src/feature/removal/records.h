/*-------------------------------------------------------------------------
 * records.h
 *		Erase the provenance records of erased versions.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_RECORDS_H
#define RELATA_REMOVAL_RECORDS_H

#include "core/store/loss.h"

typedef struct RelataRecordUses RelataRecordUses;

extern RelataRecordUses *relata_record_uses_begin(uint64 table_id);
extern void relata_record_uses_add(RelataRecordUses *uses, const RelataVersion *version);
extern bool relata_records_clear(RelataLoss *loss);

#endif
