/*-------------------------------------------------------------------------
 * table_log.h
 *		A sparse index of the commit log, by table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_TABLE_LOG_H
#define RELATA_CLOCK_TABLE_LOG_H

#include "datatype/timestamp.h"

/*
 * Each commit that touched a table has an entry for it with a stamp less than this
 * many microseconds before its own, or equal.  Stored entries rely on the number.
 */
#define RELATA_TABLE_LOG_SPAN 10000

extern void relata_table_log_note(uint64 table_id, TimestampTz stamp, bool exactly);

#endif
