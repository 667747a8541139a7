/*-------------------------------------------------------------------------
 * plugin_net_change.h
 *		Turn the traces of a committed transaction into one event for each row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_NET_CHANGE_H
#define RELATA_FEED_PLUGIN_NET_CHANGE_H

#include "feature/feed/plugin_output.h"
#include "feature/feed/plugin_transaction.h"

extern void relata_decoded_send(RelataDecoded *decoded, RelataOutput *output,
								MemoryContext scratch);

#endif
