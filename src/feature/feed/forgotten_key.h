/*-------------------------------------------------------------------------
 * forgotten_key.h
 *		Tell the plugin the primary keys of erased rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_FORGOTTEN_KEY_H
#define RELATA_FEED_FORGOTTEN_KEY_H

#include "core/store/version_scan.h"

/* Of the logical messages that carry the keys. */
#define RELATA_FORGOTTEN_KEY_PREFIX "relata.forget"

extern List *relata_forgotten_key_columns(const RelataStoredTable *table);
extern void relata_forgotten_key_log(const RelataStoredTable *table, const List *key,
									 RelataVersionScan *scan);
extern char *relata_forgotten_key_split(const char *message, Size size, uint64 *table_id,
										int64 *row_id);

#endif
