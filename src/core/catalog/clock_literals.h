/*-------------------------------------------------------------------------
 * clock_literals.h
 *		Keep the clock time that a literal with no zone gives as a valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_CLOCK_LITERALS_H
#define RELATA_CATALOG_CLOCK_LITERALS_H

#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"

extern bool relata_names_skipped_time(const char *literal, TimestampTz time);
extern void relata_keep_clock_literals(Query *query, const char *text);

#endif
