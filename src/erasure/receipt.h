/*-------------------------------------------------------------------------
 * receipt.h
 *		The signed receipts of erasures.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_RECEIPT_H
#define RELATA_ERASURE_RECEIPT_H

#include "store/loss.h"

extern int64 relata_id_set_size(const RelataIdSet *set);
extern char *relata_id_set_text(const RelataIdSet *set);
extern char *relata_erasure_reason(text *given);
extern char *relata_receipt_issue(RelataLoss *loss, const char *reason, const char *event_kind);
extern bool relata_erasure_log_clear(RelataLoss *loss);

#endif
