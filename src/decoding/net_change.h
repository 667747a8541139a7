/*-------------------------------------------------------------------------
 * net_change.h
 *		Turn the traces of a committed transaction into one event for each row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DECODING_NET_CHANGE_H
#define RELATA_DECODING_NET_CHANGE_H

#include "decoding/output.h"
#include "decoding/transaction.h"

extern void relata_decoded_send(RelataDecoded *decoded, RelataOutput *output, MemoryContext scratch);

#endif
