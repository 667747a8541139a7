/*-------------------------------------------------------------------------
 * tail.c
 *		Deliver the commits to a cursor's tables, one after another.
 *
 * A commit lists the rows that it wrote, and counts their versions.  The events
 * are made from those versions, so what has been erased cannot come back, and
 * any other loss shows as a difference from the list or the count.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/store/removed_rows.h"
#include "feature/feed/commits.h"
#include "feature/feed/erased_columns.h"
#include "feature/feed/set.h"

/* In a cursor: the commit's count cannot be checked. */
#define UNCOUNTED (-1)

/* A commit that did one of these to a table has no count of versions to go by. */
#define DID_UNCOUNTED (RELATA_DID_LOAD | RELATA_DID_PURGE | RELATA_DID_ATTACH)

/* One table's share of the commit that is being delivered. */
typedef struct Tail
{
	RelataFeedPart part;
	RelataFeed *feed;
	RelataTableCommit commit;
	int64 listed_after;		   /* commit.rows may lack any up to here */
	RelataTableCommits *again; /* holds them, if they had to be fetched again */
	const char *table;		   /* its name at the commit */
	bool erased_known;
	RelataIdSet erased; /* by this read's first commit or a later one */
} Tail;

static void
start_listed(RelataFeed *feed, int64 first, int64 last)
{
	relata_version_scan_commit(feed->scan, first, last, feed->cursor.time);
}

static void
start_unlisted(RelataFeed *feed, int64 first, int64 last)
{
	relata_version_scan_rows(feed->scan, first, last);
}

/* A version that was closed is read in the shape before the commit. */
static const RelataFeedShape *
choose(RelataFeed *feed, const RelataVersion *version)
{
	TimestampTz stamp = feed->cursor.time;
	bool imported = (version->tag.flags & RELATA_TAG_IMPORTED) != 0;
	bool added = imported ? version->tag.loaded_at >= feed->cursor.position &&
								version->tag.loaded_at < stamp :
							version->system_from == stamp;
	TimestampTz ceased = relata_version_ceased(version);
	bool closed = version->tag.closed_at != 0 ? ceased > feed->cursor.position && ceased <= stamp :
												ceased == stamp && version->system_to == stamp;

	if (added)
		return ceased > stamp ? relata_feed_shape(feed, stamp) : NULL;
	return closed ? relata_feed_shape(feed, stamp - 1) : NULL;
}

static void
report_loss(const Tail *tail)
{
	relata_history_missing("wrote versions that a purge, retention or damage has removed",
						   tail->commit.stamp);
}

/* The commit wrote these rows, and they have no versions to show for it. */
static void
require_erased(Tail *tail, int64 first, int64 last)
{
	int low;

	if (first > last || (tail->commit.did & (RELATA_DID_LOAD | RELATA_DID_PURGE)))
		return;
	if (!tail->erased_known)
	{
		MemoryContext caller = MemoryContextSwitchTo(tail->feed->context);

		tail->erased = relata_removed_rows_after(tail->commit.stamp - 1, tail->feed->table->id,
												 tail->feed->snapshot);
		tail->erased_known = true;
		MemoryContextSwitchTo(caller);
	}
	low = relata_id_set_search(&tail->erased, first);
	if (low == tail->erased.count || tail->erased.ranges[low].first > first ||
		tail->erased.ranges[low].last < last)
		report_loss(tail);
	tail->feed->cursor.versions = UNCOUNTED;
}

/* Does a version that the commit opened lack the one that it replaced? */
static bool
lacks_predecessor(const RelataRowEvent *row)
{
	const RelataVersionFacts *opened = row->facts[RELATA_AFTER] != NULL ? row->facts[RELATA_AFTER] :
																		  row->facts[RELATA_ENDED];

	return opened != NULL && !(opened->flags & RELATA_TAG_FIRST) &&
		   row->facts[RELATA_BEFORE] == NULL && row->facts[RELATA_CORRECTED] == NULL;
}

/*
 * Deliver the event for one row's change.  To a reader, a row that a policy
 * begins or ceases to show is inserted or deleted.
 */
static void
emit_change(Tail *tail, RelataRowEvent *row)
{
	RelataFeed *feed = tail->feed;

	if (lacks_predecessor(row) && !(tail->commit.did & (RELATA_DID_LOAD | RELATA_DID_PURGE)))
		report_loss(tail);
	if (feed->cursor.versions != UNCOUNTED)
		feed->cursor.versions += (row->facts[RELATA_BEFORE] != NULL) +
								 (row->facts[RELATA_AFTER] != NULL) +
								 (row->facts[RELATA_CORRECTED] != NULL);
	if (relata_event_is_empty(row))
		return;
	row->author =
		relata_feed_author(feed, row->stamp, relata_event_record(row), tail->commit.records);
	relata_feed_emit(feed, relata_event_row(row));
}

/* Deliver the rows of one window from "first" on.  The cursor's row id shows how far it got. */
static void
emit_window(Tail *tail, int64 first, int64 last)
{
	RelataFeed *feed = tail->feed;
	RelataWindow window = tail->part.window;
	int64 expected = first;
	int i = 0;

	relata_feed_fill(feed, &window, first, last);
	while (i < window.count && feed->room > 0)
	{
		int64 row_id = window.found[i].row_id;
		RelataRowEvent row = {.table = tail->table,
							  .table_id = feed->table->id,
							  .stamp = tail->commit.stamp,
							  .row_id = row_id,
							  .hides_valid_to = !feed->sees_own[RELATA_VALID_TO]};

		for (; i < window.count && window.found[i].row_id == row_id; i++)
		{
			const RelataFound *found = &window.found[i];
			RelataSide side = relata_event_side(found->facts.flags,
												found->facts.ceased <= row.stamp);

			row.facts[side] = &found->facts;
			row.images[side] = found->seen ? &found->image : NULL;
		}
		require_erased(tail, expected, row_id - 1);
		expected = row_id + 1;
		feed->cursor.row_id = row_id;
		emit_change(tail, &row);
	}
	if (feed->room > 0)
	{
		require_erased(tail, expected, window.last_row_id);
		feed->cursor.row_id = window.last_row_id;
	}
}

/* Of a large commit, only some rows are at hand.  Get those that follow one. */
static void
fetch_rows_again(Tail *tail, int64 after_row)
{
	RelataFeed *feed = tail->feed;
	MemoryContext caller = MemoryContextSwitchTo(feed->context);

	if (tail->again != NULL)
		relata_table_commits_end(tail->again);
	tail->again = relata_table_commits_begin(&feed->table->id, 1, tail->commit.stamp - 1,
											 feed->snapshot);
	tail->commit =
		*(RelataTableCommit *) linitial(relata_table_commits_next(tail->again, after_row));
	tail->listed_after = after_row;
	MemoryContextSwitchTo(caller);
}

static bool
next_listed(RelataFeedPart *part, int64 after, RelataIdRange *rows)
{
	Tail *tail = (Tail *) part;
	int i;

	if (after < tail->listed_after || after >= tail->commit.listed_upto)
		fetch_rows_again(tail, after);
	i = relata_id_set_search(&tail->commit.rows, after + 1);
	if (i == tail->commit.rows.count)
		return false;
	*rows = tail->commit.rows.ranges[i];
	rows->first = Max(rows->first, after + 1);
	return true;
}

/* All the rows of a plan's run are listed, and they may be anywhere in the list. */
static void
emit_listed_rows(Tail *tail, int64 last)
{
	RelataFeed *feed = tail->feed;

	while (feed->room > 0 && feed->cursor.row_id < last)
	{
		RelataIdRange rows = {feed->cursor.row_id + 1, last};

		if (feed->cursor.run == 0 && !next_listed(&tail->part, feed->cursor.row_id, &rows))
			break;
		emit_window(tail, rows.first, rows.last);
	}
}

/* An import lists nothing, so all rows are searched.  There is no count to show a loss. */
static void
emit_loaded_rows(Tail *tail, int64 last)
{
	RelataFeed *feed = tail->feed;
	TimestampTz stamp = tail->commit.stamp;
	TimestampTz removed = relata_table_removed_until(feed->table->id, stamp, feed->snapshot);

	if (removed > stamp &&
		removed >= relata_table_commit_after(feed->table->id, stamp, feed->snapshot))
		report_loss(tail);
	while (feed->room > 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(feed->context);
		int64 first = relata_version_scan_row_after(feed->scan, feed->cursor.row_id);

		MemoryContextSwitchTo(caller);
		if (first == 0 || first > last)
			break;
		emit_window(tail, first, last);
	}
}

static void
emit_rows(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;
	int64 versions = tail->feed->cursor.versions;

	relata_feed_open(tail->feed);
	if (tail->feed->scan != NULL)
		(tail->commit.did & RELATA_DID_LOAD ? emit_loaded_rows : emit_listed_rows)(tail, last);
	else if (tail->commit.rows.count > 0 || (tail->commit.did & RELATA_DID_LOAD))
		report_loss(tail);
	if (tail->commit.did & DID_UNCOUNTED)
		tail->feed->cursor.versions = versions;
}

static void
emit_forgotten(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;
	RelataFeed *feed = tail->feed;
	MemoryContext caller = MemoryContextSwitchTo(feed->window_context);
	RelataIdSet rows = relata_removed_rows_at(tail->commit.stamp, feed->table->id, feed->snapshot);

	MemoryContextSwitchTo(caller);
	for (int i = 0; i < rows.count; i++)
	{
		while (feed->cursor.row_id < rows.ranges[i].last && feed->room > 0)
		{
			CHECK_FOR_INTERRUPTS();
			feed->cursor.row_id = Max(feed->cursor.row_id + 1, rows.ranges[i].first);
			relata_feed_emit(feed, relata_event_forget(tail->table, tail->commit.stamp,
													   feed->cursor.row_id));
		}
	}
	MemoryContextReset(feed->window_context);
}

/* A row may be in several erasures, so here the cursor's row id counts the events delivered. */
static void
emit_forgotten_columns(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;
	RelataFeed *feed = tail->feed;
	TimestampTz stamp = tail->commit.stamp;
	MemoryContext caller = MemoryContextSwitchTo(feed->window_context);
	List *erasures = relata_column_erasures_at(stamp, feed->table->id, feed->snapshot);
	int64 number = 0;

	MemoryContextSwitchTo(caller);
	foreach_ptr(const RelataColumnErasure, erasure, erasures)
	{
		for (int i = 0; i < erasure->rows.count; i++)
		{
			RelataIdRange range = erasure->rows.ranges[i];

			for (int64 id = range.first; id <= range.last && feed->room > 0; id++)
			{
				CHECK_FOR_INTERRUPTS();
				if (++number <= feed->cursor.row_id)
					continue;
				feed->cursor.row_id = number;
				relata_feed_emit(feed, relata_event_forget_columns(tail->table, stamp, id,
																   erasure->columns));
			}
		}
	}
	MemoryContextReset(feed->window_context);
}

/* Where a table has one event in a phase, the cursor's row id says whether it has had it. */
static bool
is_owed(RelataFeed *feed)
{
	bool owed = feed->cursor.row_id == 0;

	feed->cursor.row_id = 1;
	return owed;
}

static void
emit_schema(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;
	RelataFeed *feed = tail->feed;
	TimestampTz stamp = tail->commit.stamp;
	const RelataFeedShape *after = relata_feed_shape(feed, stamp);
	const RelataFeedShape *before;

	if (after->revision->stamp != stamp || !is_owed(feed))
		return;
	before = relata_feed_shape(feed, stamp - 1);
	relata_feed_emit(feed, relata_event_schema(tail->table, stamp,
											   before != after ? relata_feed_schema(feed, before) :
																 RELATA_JSON_NULL,
											   relata_feed_schema(feed, after)));
}

static void
emit_purge(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;

	if (is_owed(tail->feed))
		relata_feed_emit(tail->feed, relata_event_forget(tail->table, tail->commit.stamp, 0));
}

static void
emit_drop(RelataFeedPart *part, int64 last)
{
	Tail *tail = (Tail *) part;

	if (is_owed(tail->feed))
		relata_feed_emit(tail->feed, relata_event_new("drop", tail->table, tail->commit.stamp));
}

/* Release 1.0 could count a row twice, if it was attached and then written. */
static void
deliver_rows(RelataFeedSet *set, const List *tails)
{
	const Tail *counted = NULL;
	int64 versions = 0;

	relata_feed_rows(set, tails, emit_rows);
	foreach_ptr(const Tail, tail, tails)
	{
		if (tail->commit.did & DID_UNCOUNTED)
			continue;
		counted = tail;
		versions += tail->commit.opened + tail->commit.closed;
	}
	if (set->lead.room > 0 && counted != NULL && set->lead.cursor.versions != UNCOUNTED &&
		set->lead.cursor.versions != versions)
		report_loss(counted);
}

/*
 * The phases of a commit, in their order, and what a table must have done to have a turn in
 * each.  In those that remove rows, children come before their parents.
 */
static const struct
{
	RelataPhase phase;
	RelataFeedTurn turn;
	int did;
} phases[] = {
	{RELATA_PHASE_SCHEMA, emit_schema, 0},
	{RELATA_PHASE_PURGE, emit_purge, RELATA_DID_PURGE},
	{RELATA_PHASE_ROWS, NULL, 0},
	{RELATA_PHASE_FORGET, emit_forgotten, RELATA_DID_FORGET},
	{RELATA_PHASE_FORGET_COLUMNS, emit_forgotten_columns, RELATA_DID_FORGET_COLUMNS},
	{RELATA_PHASE_DROP, emit_drop, RELATA_DID_DROP},
	{RELATA_PHASE_COMMIT, NULL, 0},
};

static void
deliver_phase(RelataFeedSet *set, const List *tails, RelataFeedTurn turn, int did)
{
	MemoryContext caller = MemoryContextSwitchTo(set->lead.context);
	List *parts = NIL;

	foreach_ptr(Tail, tail, tails)
		if (did == 0 || (tail->commit.did & did))
			parts = lappend(parts, tail);
	MemoryContextSwitchTo(caller);
	relata_feed_take_turns(set, parts, turn, did != 0);
	list_free(parts);
}

static JsonbValue
boundary(RelataFeedSet *set, const char *op, TimestampTz stamp)
{
	const RelataCursor *cursor = &set->lead.cursor;

	return relata_event_boundary(op, relata_feed_set_name(set, stamp), stamp,
								 relata_cursor_position(cursor, cursor->position),
								 relata_cursor_position(cursor, stamp));
}

/* Deliver what is left of a commit, while there is room. */
static void
deliver_commit(RelataFeedSet *set, const List *tails, TimestampTz stamp)
{
	RelataFeed *lead = &set->lead;
	RelataCursor *cursor = &lead->cursor;
	JsonbValue event;

	if (cursor->phase == RELATA_PHASE_BETWEEN)
	{
		cursor->time = stamp;
		relata_feed_enter(cursor, phases[0].phase);
		relata_feed_emit(lead, boundary(set, "begin", stamp));
	}
	for (size_t i = 0; i + 1 < lengthof(phases) && lead->room > 0; i++)
	{
		if (cursor->phase != phases[i].phase)
			continue;
		if (cursor->phase == RELATA_PHASE_ROWS)
			deliver_rows(set, tails);
		else
			deliver_phase(set, tails, phases[i].turn, phases[i].did);
		if (lead->room > 0)
			relata_feed_enter(cursor, phases[i + 1].phase);
	}
	if (lead->room == 0)
		return;
	event = boundary(set, "commit", stamp);
	*cursor = (RelataCursor){.tables = cursor->tables, .position = stamp};
	relata_feed_emit(lead, event);
}

static void
begin_share(Tail *tail, RelataFeed *feed, const RelataTableCommit *commit)
{
	bool loads = (commit->did & RELATA_DID_LOAD) != 0;

	tail->part = (RelataFeedPart){
		.order = {.relid = feed->table->relid,
				  .keys = relata_order_keys(feed->table->relid),
				  .has_before = commit->closed > 0,
				  .keeps_keys = !commit->may_free_keys && commit->did == 0,
				  .has_after = commit->opened > 0 || loads,
				  .has_several_rows = relata_id_set_size(&commit->rows) > 1 || loads},
		.feed = feed,
		.window = {.start_scan = loads ? start_unlisted : start_listed, .choose = choose},
		.next_listed = loads ? NULL : next_listed};
	tail->feed = feed;
	tail->commit = *commit;
	tail->listed_after = 0;
	tail->table = relata_feed_shape(feed, commit->stamp)->table;
}

static void
deliver_shares(RelataFeedSet *set, Tail *by_member, const List *shares, TimestampTz stamp)
{
	List *tails = NIL;

	MemoryContextSwitchTo(set->lead.context);
	foreach_ptr(const RelataTableCommit, commit, shares)
	{
		begin_share(&by_member[commit->member], &set->members[commit->member], commit);
		tails = lappend(tails, &by_member[commit->member]);
	}
	MemoryContextSwitchTo(set->lead.event_context);
	deliver_commit(set, tails, stamp);
	foreach_ptr(Tail, tail, tails)
	{
		if (tail->again != NULL)
			relata_table_commits_end(tail->again);
		tail->again = NULL;
	}
	list_free(tails);
}

/*
 * Deliver commits up to the stable time, while there is room.  Returns the stamp of
 * the first that is not yet stable, or DT_NOEND.  The current memory context is that
 * for events.
 */
TimestampTz
relata_feed_tail(RelataFeedSet *set)
{
	RelataFeed *lead = &set->lead;
	const RelataCursor *cursor = &lead->cursor;
	MemoryContext caller = MemoryContextSwitchTo(lead->context);
	Tail *by_member = palloc0_array(Tail, set->count);
	RelataTableCommits *commits = relata_table_commits_begin(cursor->tables->ids, set->count,
															 cursor->position, lead->snapshot);
	TimestampTz unstable = DT_NOEND;

	for (int i = 0; i < set->count && TIMESTAMP_IS_NOBEGIN(cursor->position); i++)
		relata_table_require_first_commit(cursor->tables->ids[i], lead->snapshot);
	while (lead->room > 0)
	{
		const List *shares = relata_table_commits_next(commits, 0);
		TimestampTz stamp =
			shares != NIL ? ((const RelataTableCommit *) linitial(shares))->stamp : DT_NOEND;

		if (cursor->phase != RELATA_PHASE_BETWEEN && stamp != cursor->time)
			relata_history_missing("is not followed by the one that the cursor was reading",
								   cursor->position);
		if (shares == NIL || stamp > lead->stable)
		{
			unstable = stamp;
			break;
		}
		deliver_shares(set, by_member, shares, stamp);
	}
	relata_table_commits_end(commits);
	MemoryContextSwitchTo(caller);
	return unstable;
}
