/*-------------------------------------------------------------------------
 * set.c
 *		One read of the changes of a cursor's tables, which take turns.
 *
 * Each read takes the latest snapshot once the tables are locked, whatever the
 * isolation level: an older one might find a rewritten table empty, or values
 * that have since been erased.  The privileges on every table are checked then,
 * but a table's partitions are opened only when it has something to deliver.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/stable_time.h"
#include "core/store/own_privileges.h"
#include "feature/feed/commits.h"
#include "feature/feed/set.h"

#define FIRST_WIDTH 128

typedef struct Ranked
{
	RelataOrderTable order;
	uint64 id;
} Ranked;

/* Put RelataStoredTables, all different, in the order in which they take turns. */
const RelataCursorTables *
relata_feed_parents_first(const List *stored_tables)
{
	uint64 *ids = palloc_array(uint64, list_length(stored_tables));
	List *tables = NIL;

	foreach_ptr(const RelataStoredTable, table, stored_tables)
	{
		Ranked *ranked = palloc_object(Ranked);

		*ranked = (Ranked){{.relid = table->relid, .keys = relata_order_keys(table->relid)},
						   table->id};
		tables = lappend(tables, ranked);
	}
	foreach_ptr(const Ranked, ranked, relata_order_parents_first(tables))
		ids[foreach_current_index(ranked)] = ranked->id;
	return relata_cursor_tables(ids, list_length(tables));
}

/* Between commits the order is free, and follows today's foreign keys. */
static void
lock_tables(RelataCursor *cursor)
{
	List *tables = NIL;

	for (int i = 0; i < cursor->tables->count; i++)
	{
		uint64 id = cursor->tables->ids[i];
		RelataStoredTable *table = relata_stored_table(id, GetActiveSnapshot());

		if (table == NULL)
		{
			table = palloc0_object(RelataStoredTable);
			table->id = id;
		}
		tables = lappend(tables, table);
	}
	if (cursor->phase == RELATA_PHASE_BETWEEN && list_length(tables) > 1)
		cursor->tables = relata_feed_parents_first(tables);
}

/*
 * A table whose history is gone has no grants either.  Those who may read the logs
 * can still follow it to its end, and anyone can go on with the others after that.
 */
static RelataStoredTable *
logged_table(const RelataFeed *feed, uint64 id)
{
	const RelataCursor *cursor = &feed->cursor;
	RelataStoredTable *table = palloc0_object(RelataStoredTable);

	table->id = id;
	table->revisions = relata_revisions(id, feed->snapshot);
	if (table->revisions == NIL || relata_cursor_in_snapshot(cursor) ||
		!(relata_may_read_all_of(relata_extension_relid("event_log"), GetUserId()) ||
		  (cursor->tables->count > 1 &&
		   relata_table_commit_after(id, cursor->position, feed->snapshot) == DT_NOEND)))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("table of the cursor does not exist"),
				 errdetail("It was dropped and has no history left, or it is in another database."),
				 errhint("A new table of the same name needs a cursor of its own.")));
	return table;
}

static void
begin_member(RelataFeed *feed, uint64 id)
{
	feed->width = Min(feed->room, FIRST_WIDTH);
	feed->table = relata_stored_table(id, feed->snapshot);
	if (feed->table == NULL)
	{
		feed->table = logged_table(feed, id);
		return;
	}
	feed->reader = relata_reader_begin(feed->table, NULL);
	for (int column = 0; column < RELATA_COLUMN_COUNT; column++)
		feed->sees_own[column] = relata_reader_sees_own_column(feed->reader, column);
}

/*
 * Begin a read, and make its snapshot the active one.  Raises an error unless the
 * user may read every table.  The caller has set the lead's cursor, room, result
 * and memory contexts.
 */
void
relata_feed_set_begin(RelataFeedSet *set)
{
	RelataFeed *lead = &set->lead;

	/* Grants may have changed since this transaction first took the locks. */
	AcceptInvalidationMessages();
	lock_tables(&lead->cursor);
	lead->snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushActiveSnapshot(lead->snapshot);
	lead->stable = relata_stable_time_in(lead->snapshot);

	set->count = lead->cursor.tables->count;
	set->members = palloc_array(RelataFeed, set->count);
	set->has_policies = false;
	for (int i = 0; i < set->count; i++)
	{
		RelataFeed *feed = &set->members[i];

		*feed = *lead;
		begin_member(feed, lead->cursor.tables->ids[i]);
		set->has_policies |= feed->reader != NULL && !relata_reader_sees_all_rows(feed->reader);
	}
	for (int i = 0; i < set->count; i++)
		set->members[i].has_policies = set->has_policies;
}

/* End what relata_feed_set_begin() began. */
void
relata_feed_set_end(RelataFeedSet *set)
{
	for (int i = 0; i < set->count; i++)
	{
		if (set->members[i].reader != NULL)
			relata_reader_end(set->members[i].reader);
		if (set->members[i].scan != NULL)
			relata_version_scan_end(set->members[i].scan);
	}
	PopActiveSnapshot();
	UnregisterSnapshot(set->lead.snapshot);
}

/* The "table" of an event that concerns them all: NULL if they are several. */
const char *
relata_feed_set_name(RelataFeedSet *set, TimestampTz time)
{
	return set->count == 1 ? relata_feed_shape(set->members, time)->table : NULL;
}

/* Give a table's feed its scan, unless it has one, or only the logs are left. */
void
relata_feed_open(RelataFeed *feed)
{
	MemoryContext caller;

	if (feed->scan != NULL || feed->reader == NULL)
		return;
	caller = MemoryContextSwitchTo(feed->context);
	feed->scan = relata_version_scan_begin(feed->table, feed->snapshot);
	relata_reader_follow(feed->reader, feed->scan);
	MemoryContextSwitchTo(caller);
}

/* Move a cursor to the start of a phase of its commit. */
void
relata_feed_enter(RelataCursor *cursor, RelataPhase phase)
{
	cursor->phase = phase;
	cursor->turn = 0;
	cursor->row_id = 0;
	cursor->run = 0;
	cursor->check = 0;
}

/* Lend the cursor and the room to one table, for its events up to row "last". */
void
relata_feed_take_turn(RelataFeedSet *set, RelataFeedPart *part, RelataFeedTurn turn, int64 last)
{
	RelataFeed *feed = part->feed;

	feed->cursor = set->lead.cursor;
	feed->room = set->lead.room;
	turn(part, last);
	set->lead.cursor = feed->cursor;
	set->lead.room = feed->room;
}

/*
 * Let each of the parts, which are in the order of the set, deliver what it still
 * has in the cursor's phase.  They have all done so if there is room left.
 */
void
relata_feed_take_turns(RelataFeedSet *set, const List *parts, RelataFeedTurn turn, bool backwards)
{
	RelataCursor *cursor = &set->lead.cursor;

	for (int i = 0; i < list_length(parts) && set->lead.room > 0; i++)
	{
		RelataFeedPart *part = list_nth(parts, backwards ? list_length(parts) - 1 - i : i);
		int member = (int) (part->feed - set->members);
		int number = backwards ? set->count - 1 - member : member;

		if (number < cursor->turn)
			continue;
		if (number > cursor->turn)
			cursor->row_id = 0;
		cursor->turn = number;
		relata_feed_take_turn(set, part, turn, PG_INT64_MAX);
	}
}
