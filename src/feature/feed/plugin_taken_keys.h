/*-------------------------------------------------------------------------
 * plugin_taken_keys.h
 *		The primary keys that a transaction's events have given to rows so far.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_TAKEN_KEYS_H
#define RELATA_FEED_PLUGIN_TAKEN_KEYS_H

#include "utils/hsearch.h"

#include "feature/feed/event.h"

/* Of one table.  Zeroed, it holds none. */
typedef struct RelataTakenKeys
{
	HTAB *hashes;
} RelataTakenKeys;

extern void relata_key_take(RelataTakenKeys *taken, MemoryContext lasting,
							const RelataImage *before, const RelataImage *after);
extern bool relata_key_is_taken(const RelataTakenKeys *taken, const JsonbValue *key);

#endif
