/*-------------------------------------------------------------------------
 * commit.h
 *		Play the journal: write history, and at commit give everything its stamp.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COMMIT_H
#define RELATA_TABLE_COMMIT_H

#include "access/xact.h"
#include "datatype/timestamp.h"

extern void relata_commit_on_transaction(XactEvent event);
extern void relata_commit_on_subtransaction(SubXactEvent event, SubTransactionId subtransaction);
extern void relata_flush_history(void);
extern void relata_settle_writes(void);
extern TimestampTz relata_stamp_early(void);

#endif
