/*-------------------------------------------------------------------------
 * at_stamp.h
 *		Work that waits for the transaction's stamp.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_AT_STAMP_H
#define RELATA_CLOCK_AT_STAMP_H

#include "datatype/timestamp.h"

typedef void (*RelataStampCallback)(TimestampTz stamp, void *argument);

extern void relata_at_stamp(RelataStampCallback callback, void *argument);
extern List *relata_at_stamp_arguments(RelataStampCallback callback);

extern bool relata_at_stamp_pending(void);
extern void relata_at_stamp_run(TimestampTz stamp);
extern void relata_at_stamp_abort_subtransaction(SubTransactionId subtransaction);
extern void relata_at_stamp_reset(void);

#endif
