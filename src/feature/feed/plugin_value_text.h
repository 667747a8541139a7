/*-------------------------------------------------------------------------
 * plugin_value_text.h
 *		Values as JSON text, for the output plugin.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_VALUE_TEXT_H
#define RELATA_FEED_PLUGIN_VALUE_TEXT_H

#include "feature/feed/event.h"

extern void relata_value_text_begin(void);
extern void relata_value_text_pin_settings(void);
extern const char *relata_value_text_append(StringInfo out, Datum value, Oid type);
extern const RelataAuthor *relata_decoded_author(const RelataRecord *record);
extern void relata_value_text_end(void);

#endif
