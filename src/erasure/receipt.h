/*-------------------------------------------------------------------------
 * receipt.h
 *		The signed receipts of erasures.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_RECEIPT_H
#define RELATA_ERASURE_RECEIPT_H

#include "lib/stringinfo.h"

#include "clock/changes.h"
#include "erasure/mentions.h"

typedef struct RelataErasureReceipt
{
	const char *id;
	uint64 table_id;
	const char *table_name;
	const char *role;
	const char *reason;
	int64 rows;
	int64 versions;
	const char *vacuum;
	const char *findings; /* further lines */
} RelataErasureReceipt;

extern int64 relata_id_set_size(const RelataIdSet *set);
extern char *relata_id_set_text(const RelataIdSet *set);
extern void relata_receipt_line(StringInfo out, const char *label, const char *text, const char *rest);
extern char *relata_receipt_issue(const RelataErasureReceipt *receipt);
extern bool relata_receipts_blank(uint64 table_id, RelataMentions *mentions);

#endif
