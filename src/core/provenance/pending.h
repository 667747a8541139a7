/*-------------------------------------------------------------------------
 * pending.h
 *		The provenance records of the current transaction.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PROVENANCE_PENDING_H
#define RELATA_PROVENANCE_PENDING_H

#include "core/clock/changes.h"
#include "core/provenance/record.h"

extern uint32 relata_record_current(void);
extern void relata_record_actor(void);
extern List *relata_pending_records_near(uint32 number);
extern void relata_pending_write(RelataChangeWriter *log);
extern void relata_pending_abort_subtransaction(SubTransactionId subtransaction);
extern void relata_pending_close_file(void);
extern void relata_pending_reset(void);

#endif
