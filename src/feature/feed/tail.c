/*-------------------------------------------------------------------------
 * tail.c
 *		Deliver a table's commits, one after another.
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
#include "feature/feed/feed.h"

/* In a cursor: the commit's count cannot be checked. */
#define UNCOUNTED (-1)

typedef struct Tail
{
	RelataFeed *feed;
	RelataTableCommits *commits;
	RelataTableCommit commit;
	const char *table; /* its name at the commit */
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

	if (added)
		return version->system_to > stamp ? relata_feed_shape(feed, stamp) : NULL;
	return version->system_to == stamp ? relata_feed_shape(feed, stamp - 1) : NULL;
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
	int low = 0;
	int high;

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
	for (high = tail->erased.count; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (tail->erased.ranges[middle].last < first)
			low = middle + 1;
		else
			high = middle;
	}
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
	RelataWindow window = {.start_scan = tail->commit.did & RELATA_DID_LOAD ? start_unlisted :
																			  start_listed,
						   .choose = choose};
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
			RelataSide side = relata_event_side(found->facts.flags, found->system_to == row.stamp);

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

static bool
fetch_commit(Tail *tail, bool again)
{
	RelataFeed *feed = tail->feed;
	MemoryContext caller = MemoryContextSwitchTo(feed->context);
	int64 after_row = feed->cursor.phase == RELATA_PHASE_ROWS ? feed->cursor.row_id : 0;
	bool found;

	if (again)
	{
		relata_table_commits_end(tail->commits);
		tail->commits = relata_table_commits_begin(feed->table->id, tail->commit.stamp - 1,
												   feed->snapshot);
	}
	found = relata_table_commits_next(tail->commits, after_row, &tail->commit);
	MemoryContextSwitchTo(caller);
	return found;
}

static void
emit_listed_rows(Tail *tail)
{
	RelataFeed *feed = tail->feed;

	do
	{
		for (int i = 0; i < tail->commit.rows.count && feed->room > 0; i++)
		{
			RelataIdRange range = tail->commit.rows.ranges[i];

			while (feed->cursor.row_id < range.last && feed->room > 0)
				emit_window(tail, Max(range.first, feed->cursor.row_id + 1), range.last);
		}
	} while (feed->room > 0 && tail->commit.listed_upto != PG_INT64_MAX &&
			 fetch_commit(tail, true));

	/* Release 1.0 could count a row twice, if it was attached and then written. */
	if (feed->room > 0 && !(tail->commit.did & (RELATA_DID_PURGE | RELATA_DID_ATTACH)) &&
		feed->cursor.versions != UNCOUNTED && feed->cursor.versions != tail->commit.versions)
		report_loss(tail);
}

/* An import lists nothing, so all rows are searched.  There is no count to show a loss. */
static void
emit_loaded_rows(Tail *tail)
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
		if (first == 0)
			break;
		emit_window(tail, first, PG_INT64_MAX);
	}
}

static void
emit_forgotten(Tail *tail)
{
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
emit_forgotten_columns(Tail *tail)
{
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

static void
emit_schema(Tail *tail)
{
	RelataFeed *feed = tail->feed;
	TimestampTz stamp = tail->commit.stamp;
	const RelataFeedShape *after = relata_feed_shape(feed, stamp);
	const RelataFeedShape *before;

	if (after->revision->stamp != stamp)
		return;
	before = relata_feed_shape(feed, stamp - 1);
	relata_feed_emit(feed, relata_event_schema(tail->table, stamp,
											   before != after ? relata_feed_schema(feed, before) :
																 RELATA_JSON_NULL,
											   relata_feed_schema(feed, after)));
}

static JsonbValue
boundary(const Tail *tail, const char *op)
{
	const RelataCursor *cursor = &tail->feed->cursor;

	return relata_event_boundary(op, tail->table, tail->commit.stamp,
								 relata_position_text(cursor->table_id, cursor->position),
								 relata_position_text(cursor->table_id, tail->commit.stamp));
}

static void
enter(RelataCursor *cursor, RelataPhase phase)
{
	cursor->phase = phase;
	cursor->row_id = 0;
}

/* Deliver what the cursor's phase calls for, and move it on unless room ran out first. */
static void
step(Tail *tail)
{
	RelataFeed *feed = tail->feed;
	RelataCursor *cursor = &feed->cursor;
	const RelataTableCommit *commit = &tail->commit;
	JsonbValue event;

	switch (cursor->phase)
	{
		case RELATA_PHASE_BETWEEN:
			if (TIMESTAMP_IS_NOBEGIN(cursor->position) && !(commit->did & RELATA_DID_ENROLL))
				relata_history_missing("is the table's first in the log, but did not create it",
									   commit->stamp);
			cursor->time = commit->stamp;
			enter(cursor, RELATA_PHASE_SCHEMA);
			relata_feed_emit(feed, boundary(tail, "begin"));
			break;
		case RELATA_PHASE_SCHEMA:
			enter(cursor, RELATA_PHASE_PURGE);
			emit_schema(tail);
			break;
		case RELATA_PHASE_PURGE:
			enter(cursor, RELATA_PHASE_ROWS);
			if (commit->did & RELATA_DID_PURGE)
				relata_feed_emit(feed, relata_event_forget(tail->table, commit->stamp, 0));
			break;
		case RELATA_PHASE_ROWS:
			if (feed->scan != NULL)
				(commit->did & RELATA_DID_LOAD ? emit_loaded_rows : emit_listed_rows)(tail);
			else if (commit->rows.count > 0 || (commit->did & RELATA_DID_LOAD))
				report_loss(tail);
			if (feed->room > 0)
				enter(cursor, RELATA_PHASE_FORGET);
			break;
		case RELATA_PHASE_FORGET:
			if (commit->did & RELATA_DID_FORGET)
				emit_forgotten(tail);
			if (feed->room > 0)
				enter(cursor, RELATA_PHASE_FORGET_COLUMNS);
			break;
		case RELATA_PHASE_FORGET_COLUMNS:
			if (commit->did & RELATA_DID_FORGET_COLUMNS)
				emit_forgotten_columns(tail);
			if (feed->room > 0)
				enter(cursor, RELATA_PHASE_DROP);
			break;
		case RELATA_PHASE_DROP:
			enter(cursor, RELATA_PHASE_COMMIT);
			if (commit->did & RELATA_DID_DROP)
				relata_feed_emit(feed, relata_event_new("drop", tail->table, commit->stamp));
			break;
		default:
			event = boundary(tail, "commit");
			*cursor = (RelataCursor){.table_id = cursor->table_id, .position = commit->stamp};
			relata_feed_emit(feed, event);
			break;
	}
}

/*
 * Deliver commits up to the stable time, while there is room.  Returns the stamp of
 * the first that is not yet stable, or DT_NOEND.
 */
TimestampTz
relata_feed_tail(RelataFeed *feed)
{
	RelataCursor *cursor = &feed->cursor;
	Tail tail = {.feed = feed,
				 .commits = relata_table_commits_begin(feed->table->id, cursor->position,
													   feed->snapshot)};
	TimestampTz unstable = DT_NOEND;

	MemoryContextSwitchTo(feed->event_context);
	while (feed->room > 0)
	{
		bool found = fetch_commit(&tail, false);

		if (cursor->phase != RELATA_PHASE_BETWEEN && (!found || tail.commit.stamp != cursor->time))
			relata_history_missing("is not followed by the one that the cursor was reading",
								   cursor->position);
		if (!found || tail.commit.stamp > feed->stable)
		{
			unstable = found ? tail.commit.stamp : DT_NOEND;
			break;
		}
		tail.table = relata_feed_shape(feed, tail.commit.stamp)->table;
		do
			step(&tail);
		while (feed->room > 0 && cursor->phase != RELATA_PHASE_BETWEEN);
	}
	MemoryContextSwitchTo(feed->context);
	relata_table_commits_end(tail.commits);
	return unstable;
}
