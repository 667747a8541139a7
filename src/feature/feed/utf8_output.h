/*-------------------------------------------------------------------------
 * utf8_output.h
 *		JSON text that is UTF-8, whatever the encoding of the database.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_UTF8_OUTPUT_H
#define RELATA_FEED_UTF8_OUTPUT_H

#include "fmgr.h"
#include "lib/stringinfo.h"

extern FmgrInfo *relata_utf8_conversion(void);
extern void relata_utf8_escape(StringInfo json, int start, FmgrInfo *conversion);

#endif
