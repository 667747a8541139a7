/*-------------------------------------------------------------------------
 * mentions.h
 *		Find the values of erased rows in free text.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_MENTIONS_H
#define RELATA_STORE_MENTIONS_H

#include "core/store/version_scan.h"

typedef struct RelataMentions RelataMentions;

/* Which values to look for. */
typedef enum RelataMentionKind
{
	RELATA_ANY_VALUE,		 /* for text that is about the table */
	RELATA_DISTINCTIVE_VALUE /* for any text: no time and no short number */
} RelataMentionKind;

extern RelataMentions *relata_mentions_begin(const RelataStoredTable *table);
extern RelataMentions *relata_mentions_begin_plain(const List *leaves);

/* Call these under relata_text_settings_pin(). */
extern void relata_mentions_add(RelataMentions *mentions, RelataVersionScan *scan);
extern void relata_mentions_add_slot(RelataMentions *mentions, RelataVersionScan *scan, int32 slot);
extern void relata_mentions_add_plain(RelataMentions *mentions, TupleTableSlot *row);
extern void relata_mentions_add_text(RelataMentions *mentions, const char *text);

/* These are for after the rows have been removed. */
extern bool relata_mentions_in(const char *text, RelataMentions *mentions, RelataMentionKind kind);
extern bool relata_mentions_has(RelataMentions *mentions, const char *text);
extern char *relata_mentions_blank(RelataMentions *mentions, const char *text);

#endif
