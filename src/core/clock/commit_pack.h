/*-------------------------------------------------------------------------
 * commit_pack.h
 *		Many rows of the commit log as one value.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CLOCK_COMMIT_PACK_H
#define RELATA_CLOCK_COMMIT_PACK_H

#include "lib/stringinfo.h"

#include "core/clock/commit_log.h"

/* The most rows in a pack.  Stored packs rely on the number. */
#define RELATA_PACK_ROWS 256

/* A pack that is open for reading.  It is one chunk of memory, and may be copied. */
typedef struct RelataPack RelataPack;

extern bytea *relata_pack_encode(const RelataCommit *rows, int count);
extern RelataPack *relata_pack_open(const bytea *content, TimestampTz last_stamp, int32 last_part);
extern Size relata_pack_size(const RelataPack *pack);
extern int relata_pack_count(const RelataPack *pack);
extern int relata_pack_count_until(const RelataPack *pack, TimestampTz stamp);
extern void relata_pack_row(const RelataPack *pack, int index, StringInfo room,
							RelataCommit *commit);

#endif
