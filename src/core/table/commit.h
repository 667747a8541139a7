/*-------------------------------------------------------------------------
 * commit.h
 *		Play the journal: write history, and at commit give everything its stamp.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COMMIT_H
#define RELATA_TABLE_COMMIT_H

#include "datatype/timestamp.h"

extern void relata_commit_init(void);
extern void relata_flush_history(void);
extern void relata_settle_writes(void);
extern TimestampTz relata_stamp_early(void);

#endif
