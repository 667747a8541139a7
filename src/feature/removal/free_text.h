/*-------------------------------------------------------------------------
 * free_text.h
 *		Take erased values out of the free text in relata's own tables.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_FREE_TEXT_H
#define RELATA_REMOVAL_FREE_TEXT_H

#include "core/store/loss.h"

/* These are holders: see holders.c. */
extern bool relata_erasure_log_clear(RelataLoss *loss);
extern bool relata_read_log_clear(RelataLoss *loss);
extern bool relata_events_list(RelataLoss *loss);
extern bool relata_stream_keys_clear(RelataLoss *loss);

#endif
