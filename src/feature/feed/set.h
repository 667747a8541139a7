/*-------------------------------------------------------------------------
 * set.h
 *		One read of the changes of a cursor's tables, which take turns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_SET_H
#define RELATA_FEED_SET_H

#include "core/base/id_set.h"
#include "feature/feed/feed.h"
#include "feature/feed/order_keys.h"

typedef struct RelataFeedSet
{
	RelataFeed lead; /* has no table; holds the cursor and the room between turns */
	int count;
	RelataFeed *members; /* as in the cursor */
	bool has_policies;	 /* has any? */
} RelataFeedSet;

typedef struct RelataFeedPart RelataFeedPart;

/* Deliver a table's events after the cursor's row id and up to "last", while there is room. */
typedef void (*RelataFeedTurn)(RelataFeedPart *part, int64 last);

/* A table's share of a snapshot or a commit. */
struct RelataFeedPart
{
	RelataOrderTable order; /* comes first, so that a list of parts is one of these */
	RelataFeed *feed;
	RelataWindow window; /* says which versions belong to it */

	/* Find the first listed rows after one.  NULL if rows are not listed, but searched for. */
	bool (*next_listed)(RelataFeedPart *part, int64 after, RelataIdRange *rows);
};

/* set.c */
extern void relata_feed_set_begin(RelataFeedSet *set);
extern void relata_feed_set_end(RelataFeedSet *set);
extern const RelataCursorTables *relata_feed_parents_first(const List *stored_tables);
extern const char *relata_feed_set_name(RelataFeedSet *set, TimestampTz time);
extern void relata_feed_open(RelataFeed *feed);
extern void relata_feed_enter(RelataCursor *cursor, RelataPhase phase);
extern void relata_feed_take_turn(RelataFeedSet *set, RelataFeedPart *part, RelataFeedTurn turn,
								  int64 last);
extern void relata_feed_take_turns(RelataFeedSet *set, const List *parts, RelataFeedTurn turn,
								   bool backwards);

/* plan.c */
extern void relata_feed_rows(RelataFeedSet *set, const List *parts, RelataFeedTurn turn);

/* snapshot.c and tail.c */
extern void relata_feed_snapshot(RelataFeedSet *set);
extern TimestampTz relata_feed_tail(RelataFeedSet *set);

#endif
