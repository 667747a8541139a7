/*-------------------------------------------------------------------------
 * plugin_messages.h
 *		Logical messages: those of users, and the keys of erased rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_MESSAGES_H
#define RELATA_FEED_PLUGIN_MESSAGES_H

#include "feature/feed/plugin_output.h"
#include "feature/feed/plugin_transaction.h"

extern void relata_message_send(RelataOutput *output, XLogRecPtr lsn, const char *prefix,
								const char *content, Size size, bool last);
extern void relata_decoded_message(RelataDecoded *decoded, XLogRecPtr lsn, const char *prefix,
								   const char *content, Size size);
extern void relata_decoded_send_messages(RelataDecoded *decoded, RelataOutput *output,
										 MemoryContext scratch);
extern JsonbValue relata_decoded_forgotten_key(RelataDecodedTable *table, int64 row_id);

#endif
