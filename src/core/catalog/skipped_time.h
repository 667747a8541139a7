/*-------------------------------------------------------------------------
 * skipped_time.h
 *		Clock times that the session's zone skips, as when summer time begins.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_SKIPPED_TIME_H
#define RELATA_CATALOG_SKIPPED_TIME_H

#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"

extern bool relata_names_skipped_time(const char *literal, TimestampTz time, Timestamp *clock);
extern void relata_keep_skipped_times(Query *query, const char *text);

#endif
