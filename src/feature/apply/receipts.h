/*-------------------------------------------------------------------------
 * receipts.h
 *		The stored outcome of each operation of relata.apply().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_APPLY_RECEIPTS_H
#define RELATA_APPLY_RECEIPTS_H

#include "storage/itemptr.h"

#include "core/store/loss.h"

#define RELATA_STILL_RUNNING (-1)

typedef struct RelataReceipt
{
	text *operation_id;
	text *erased_id; /* what is stored in place of that, once it has been erased; or NULL */
	int32 seq;		 /* among the receipts with that id */
	Oid role;
	bytea *salt; /* NULL once erased, like the digest */
	bytea *digest;
	uint64 table_id;
	int64 matched; /* RELATA_STILL_RUNNING until the statement ends */
	int64 changed;
	TimestampTz stamp; /* RELATA_PROVISIONAL until the commit */
	ItemPointerData tid;
	TransactionId writer; /* another transaction that has yet to commit it, if any */
} RelataReceipt;

/* How well a receipt answers a search; 0 if it has nothing to do with that. */
typedef int (*RelataReceiptRank)(const RelataReceipt *receipt, void *argument);

extern RelataReceipt *relata_receipt_find(text *operation_id, RelataReceiptRank rank,
										  void *argument);
extern RelataReceipt *relata_receipt_claim(RelataReceipt *wanted, RelataReceiptRank rank,
										   void *argument);
extern bool relata_receipt_concerns_user(const RelataReceipt *receipt);
extern void relata_receipt_complete(RelataReceipt *receipt);
extern void relata_receipt_require_visible(const RelataReceipt *receipt);
extern bool relata_operations_clear(RelataLoss *loss);

#endif
