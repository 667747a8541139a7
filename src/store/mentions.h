/*-------------------------------------------------------------------------
 * mentions.h
 *		Find the values of erased rows in free text.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_MENTIONS_H
#define RELATA_STORE_MENTIONS_H

#include "store/version_scan.h"

typedef struct RelataMentions RelataMentions;

extern RelataMentions *relata_mentions_begin(const RelataStoredTable *table);
extern void relata_mentions_add(RelataMentions *mentions, RelataVersionScan *scan);
extern void relata_mentions_add_slot(RelataMentions *mentions, RelataVersionScan *scan, int32 slot);

/* These are for after the rows have been removed. */
extern bool relata_mentions_in(const char *text, RelataMentions *mentions);
extern char *relata_mentions_blank(RelataMentions *mentions, const char *text);

#endif
