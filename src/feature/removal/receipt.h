/*-------------------------------------------------------------------------
 * receipt.h
 *		The signed receipts of erasures.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_RECEIPT_H
#define RELATA_REMOVAL_RECEIPT_H

#include "core/store/loss.h"

extern char *relata_erasure_reason(text *given);
extern char *relata_receipt_issue(RelataLoss *loss, const char *reason, const char *event_kind);
extern char *relata_receipt_preview(RelataLoss *loss);

#endif
