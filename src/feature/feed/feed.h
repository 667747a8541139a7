/*-------------------------------------------------------------------------
 * feed.h
 *		One table's share of a read of changes: what the files of the feed have in common.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_FEED_H
#define RELATA_FEED_FEED_H

#include "nodes/execnodes.h"

#include "core/store/reader_privileges.h"
#include "core/store/version_scan.h"
#include "feature/feed/event.h"
#include "feature/feed/plugin_options.h"
#include "feature/feed/position.h"

/* A schema revision, as this reader may see it. */
typedef struct RelataFeedShape
{
	const RelataRevision *revision;
	const char *table;
	RelataShape *keys; /* the revision's columns, then valid_from and valid_to */
	bool *seen;
} RelataFeedShape;

/* A version that a window holds. */
typedef struct RelataFound
{
	int64 row_id;
	TimestampTz system_to;
	RelataVersionFacts facts;
	const RelataFeedShape *shape;
	bool seen; /* has it an image?  Not if a policy hides it. */
	RelataImage image;
} RelataFound;

typedef struct RelataFeed RelataFeed;

/*
 * Some rows' versions, in order of row id and system time.  The caller sets the
 * first three fields; a window that would not fit in memory is narrowed.
 */
typedef struct RelataWindow
{
	void (*start_scan)(RelataFeed *feed, int64 first, int64 last);

	/* The shape in which a version is wanted, or NULL if it is not. */
	const RelataFeedShape *(*choose)(RelataFeed *feed, const RelataVersion *version);
	bool may_split_row;

	int64 last_row_id;
	bool split; /* the last row has further versions */
	int count;
	RelataFound *found;
} RelataWindow;

struct RelataFeed
{
	RelataCursor cursor; /* follows the last event */
	int64 room;			 /* for how many more */
	ReturnSetInfo *result;

	Snapshot snapshot;
	TimestampTz stable;
	RelataStoredTable *table;
	RelataVersionScan *scan; /* NULL until relata_feed_open() */
	RelataReader *reader;	 /* NULL, and so is the scan, if only the logs are left */
	bool sees_own[RELATA_COLUMN_COUNT];
	bool has_policies; /* has any table of the read? */

	const RelataPluginOptions *options; /* for the columns to leave out; or NULL */

	MemoryContext context;
	MemoryContext window_context;
	MemoryContext event_context; /* reset by each event */
	int64 width;				 /* of the next window, in row ids */
	List *shapes;
	struct RelataFeedOrigins *origins;
};

/* window.c */
extern bool relata_feed_excludes(const RelataFeed *feed, const RelataPluginOptions *options,
								 const RelataRevision *revision, int i);
extern const RelataFeedShape *relata_feed_shape(RelataFeed *feed, TimestampTz time);
extern JsonbValue relata_feed_schema(const RelataFeed *feed, const RelataFeedShape *shape);
extern void relata_feed_fill(RelataFeed *feed, RelataWindow *window, int64 first, int64 last);

/* output.c */
extern const RelataAuthor *relata_feed_author(RelataFeed *feed, TimestampTz stamp, uint32 record,
											  Datum at_hand);
extern TimestampTz relata_feed_writer(RelataFeed *feed, const RelataVersion *version);
extern void relata_feed_emit(RelataFeed *feed, JsonbValue event);

#endif
