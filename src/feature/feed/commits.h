/*-------------------------------------------------------------------------
 * commits.h
 *		The commits that touched some tables, in order.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_COMMITS_H
#define RELATA_FEED_COMMITS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "compat.h"
#include "core/clock/changes.h"

/* What a commit did to the table besides writing rows. */
#define RELATA_DID_ENROLL 0x01 /* created or adopted it */
#define RELATA_DID_LOAD 0x02   /* may have added versions that it does not list */
#define RELATA_DID_FORGET 0x04
#define RELATA_DID_PURGE 0x08
#define RELATA_DID_DROP 0x10
#define RELATA_DID_ATTACH 0x20
#define RELATA_DID_FORGET_COLUMNS 0x40

/* One table's share of a commit. */
typedef struct RelataTableCommit
{
	int member; /* the table's place among those of the scan */
	TimestampTz stamp;
	int did;
	int64 opened;		   /* live versions */
	int64 closed;		   /* versions of any kind */
	bool may_free_keys;	   /* as in RelataChanges */
	RelataIdSet rows;	   /* normalized; good until the next commit is fetched */
	int64 listed_upto;	   /* "rows" lacks any beyond this */
	Datum records;		   /* some of its provenance, or 0; good as long as "rows" */
	bool has_more_records; /* may it have others than those? */
} RelataTableCommit;

typedef struct RelataTableCommits RelataTableCommits;

extern RelataTableCommits *relata_table_commits_begin(const uint64 *table_ids, int count,
													  TimestampTz after, Snapshot snapshot);
extern const List *relata_table_commits_next(RelataTableCommits *commits, int64 after_row);
extern void relata_table_commits_end(RelataTableCommits *commits);

extern TimestampTz relata_table_commit_after(uint64 table_id, TimestampTz time, Snapshot snapshot);
extern TimestampTz relata_table_commit_until(uint64 table_id, TimestampTz time, Snapshot snapshot);
extern void relata_table_require_first_commit(uint64 table_id, Snapshot snapshot);
extern bool relata_commit_exists(TimestampTz stamp, Snapshot snapshot);
extern TimestampTz relata_table_removed_until(uint64 table_id, TimestampTz after,
											  Snapshot snapshot);
pg_noreturn extern void relata_history_missing(const char *detail, TimestampTz stamp);

#endif
