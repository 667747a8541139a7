/*-------------------------------------------------------------------------
 * log.h
 *		One call of relata.log(): what its files have in common.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LOG_LOG_H
#define RELATA_LOG_LOG_H

#include "nodes/execnodes.h"
#include "utils/jsonb.h"

#include "core/base/id_set.h"
#include "core/store/reader_privileges.h"

typedef struct RelataLog
{
	const RelataStoredTable *table;
	RelataVersionScan *scan;
	RelataReader *reader;

	/* Both ends are included. */
	TimestampTz since;
	TimestampTz until;
	TimestampTz known; /* the reader's system time, or infinity */
	const char *actor; /* NULL for anyone */

	/* Retention may have removed one side of a change up to this time. */
	TimestampTz horizon;
} RelataLog;

typedef struct RelataLogStory RelataLogStory;

/* key.c */
extern RelataIdSet relata_log_rows_with_key(const RelataLog *log, Jsonb *key);

/* story.c */
extern RelataLogStory *relata_log_story_begin(const RelataLog *log);
extern void relata_log_story_add(RelataLogStory *story, TimestampTz since, TimestampTz until);
extern void relata_log_story_tell(RelataLogStory *story, const ReturnSetInfo *result);

#endif
