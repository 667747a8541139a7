/*-------------------------------------------------------------------------
 * receipts.h
 *		The stored outcome of each operation of relata.apply().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_RECEIPTS_H
#define RELATA_JOBS_RECEIPTS_H

#include "storage/itemptr.h"

#include "clock/changes.h"

typedef struct RelataReceipt
{
	text *operation_id;
	text *role;
	bytea *salt; /* NULL once erased, like the digest */
	bytea *digest;
	uint64 table_id; /* 0 while the statement runs */
	int64 matched;
	int64 changed;
	TimestampTz stamp; /* RELATA_PROVISIONAL until the commit */
	ItemPointerData tid;
} RelataReceipt;

extern RelataReceipt *relata_receipt_find(text *operation_id);
extern RelataReceipt *relata_receipt_claim(RelataReceipt *wanted);
extern void relata_receipt_complete(RelataReceipt *receipt);
extern void relata_receipt_require_visible(const RelataReceipt *receipt);
extern void relata_receipts_erase(uint64 table_id, const RelataIdSet *rows);

#endif
