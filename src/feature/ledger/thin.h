/*-------------------------------------------------------------------------
 * thin.h
 *		Drop the stored hashes of commits whose versions have expired.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_THIN_H
#define RELATA_LEDGER_THIN_H

#include "datatype/timestamp.h"

extern void relata_ledger_thin(uint64 table_id, TimestampTz removed_after);

#endif
