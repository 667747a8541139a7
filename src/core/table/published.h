/*-------------------------------------------------------------------------
 * published.h
 *		What logical decoding must be able to see of our writes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_PUBLISHED_H
#define RELATA_TABLE_PUBLISHED_H

#include "access/tableam.h"

extern bool relata_stamp_is_published(Relation rel);
extern void relata_announce_reshape(uint64 table_id);
extern TM_Result relata_delete_own_version(Relation rel, ItemPointer tid, CommandId command,
										   TM_FailureData *failure, bool moving);

#endif
