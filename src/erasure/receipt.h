/*-------------------------------------------------------------------------
 * receipt.h
 *		The signed receipts of erasures.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_RECEIPT_H
#define RELATA_ERASURE_RECEIPT_H

#include "store/loss.h"

extern char *relata_erasure_reason(text *given);
extern char *relata_receipt_issue(RelataLoss *loss, const char *reason, const char *event_kind);
extern char *relata_receipt_preview(RelataLoss *loss);

#endif
