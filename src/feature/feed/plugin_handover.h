/*-------------------------------------------------------------------------
 * plugin_handover.h
 *		Check that a slot is old enough to take over from the feed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_HANDOVER_H
#define RELATA_FEED_PLUGIN_HANDOVER_H

#include "replication/slot.h"

#include "feature/feed/position.h"

extern void relata_handover_note_start(const ReplicationSlot *slot);
extern void relata_handover_check(const ReplicationSlot *slot, const RelataCursor *after);

#endif
