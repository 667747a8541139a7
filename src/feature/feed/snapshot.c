/*-------------------------------------------------------------------------
 * snapshot.c
 *		Deliver a cursor's tables as they were at one commit.
 *
 * The snapshot is a query of the past, read by row id.  So it holds nothing
 * open, and no later write or change of schema alters it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/clock.h"
#include "core/clock/event_log.h"
#include "feature/feed/commits.h"
#include "feature/feed/set.h"

/* A later import may have closed, at an earlier system time, what was live at the position. */
static void
start_scan(RelataFeed *feed, int64 first, int64 last)
{
	if (feed->cursor.phase == RELATA_PHASE_HISTORY ||
		relata_event_next(feed->table->id, feed->cursor.position) != RELATA_PROVISIONAL)
		relata_version_scan_rows(feed->scan, first, last);
	else
		relata_version_scan_known(feed->scan, first, last, feed->cursor.position);
}

/* A version comes in the last shape that it had while it was known. */
static const RelataFeedShape *
choose(RelataFeed *feed, const RelataVersion *version)
{
	const RelataCursor *cursor = &feed->cursor;
	bool ended = (version->tag.flags & RELATA_TAG_ENDED) != 0;
	bool imported = (version->tag.flags & RELATA_TAG_IMPORTED) != 0;
	TimestampTz ceased = relata_version_ceased(version);

	if (version->system_from > cursor->position ||
		(imported && version->tag.loaded_at >= cursor->position))
		return NULL;
	if (cursor->phase != RELATA_PHASE_HISTORY)
		return ceased <= cursor->position || (ended && cursor->phase == RELATA_PHASE_SNAPSHOT) ?
				   NULL :
				   relata_feed_shape(feed, cursor->position);
	if (version->row_id == cursor->row_id && version->system_from <= cursor->time)
		return NULL;
	if (ended)
		return relata_feed_shape(feed, version->system_from);
	if (imported && ceased == version->tag.loaded_at + 1)
		return relata_feed_shape(feed, Min(relata_feed_writer(feed, version), cursor->position));
	return relata_feed_shape(feed, Min(ceased - 1, cursor->position));
}

static void
emit_version(RelataFeed *feed, const RelataFound *found)
{
	RelataCursor *cursor = &feed->cursor;
	RelataSide side = cursor->phase == RELATA_PHASE_PERIODS ?
						  relata_event_side(found->facts.flags, false) :
						  RELATA_AFTER;
	RelataRowEvent row = {
		.op = "snapshot",
		.table = relata_feed_shape(feed, cursor->position)->table,
		.table_id = feed->table->id,
		.stamp = found->facts.system_from,
		.row_id = found->row_id,
		.author = relata_feed_author(feed, found->facts.wrote, found->facts.record, (Datum) 0)};
	JsonbValue event;

	row.facts[side] = &found->facts;
	row.images[side] = &found->image;
	event = relata_event_row(&row);
	if (cursor->phase == RELATA_PHASE_HISTORY)
	{
		JsonbValue version = relata_json_object(4);
		bool closed = found->facts.ceased <= cursor->position;

		relata_json_put(&version, "live",
						relata_json_boolean(!closed && !(found->facts.flags & RELATA_TAG_ENDED)));
		relata_json_put(&version, "revision", relata_json_integer(found->shape->revision->number));
		relata_json_put(&version, "system_to",
						relata_json_time(closed ? found->system_to : DT_NOEND));
		relata_json_put(&version, "system_from", relata_json_time(found->facts.system_from));
		relata_json_put(&event, "version", version);
		cursor->time = found->facts.system_from;
	}
	cursor->row_id = found->row_id;
	relata_feed_emit(feed, event);
}

/* The end has the "schema" of one table, or the "schemas" of several. */
static void
emit_end(RelataFeedSet *set)
{
	RelataCursor *cursor = &set->lead.cursor;
	JsonbValue *schemas = palloc_array(JsonbValue, set->count);
	JsonbValue event = relata_event_new("snapshot_end", relata_feed_set_name(set, cursor->position),
										cursor->position);

	for (int i = 0; i < set->count; i++)
		schemas[i] = relata_feed_schema(&set->members[i],
										relata_feed_shape(&set->members[i], cursor->position));
	if (set->count == 1)
		relata_json_put(&event, "schema", schemas[0]);
	else
		relata_json_put(&event, "schemas",
						(JsonbValue){.type = jbvArray, .val.array = {set->count, schemas, false}});
	relata_json_put(&event, "position",
					relata_json_string(relata_cursor_position(cursor, cursor->position)));
	*cursor = (RelataCursor){.tables = cursor->tables, .position = cursor->position};
	relata_feed_emit(&set->lead, event);
}

/* A live row of the snapshot was closed, if at all, by the next commit or a later one. */
static void
require_intact(const RelataFeed *feed)
{
	TimestampTz position = feed->cursor.position;
	TimestampTz removed = relata_table_removed_until(feed->table->id, position, feed->snapshot);

	if (TIMESTAMP_IS_NOBEGIN(removed))
		return;
	if (feed->cursor.phase == RELATA_PHASE_HISTORY ||
		removed >= relata_table_commit_after(feed->table->id, position, feed->snapshot))
		relata_history_missing("was followed by a purge or retention, which took versions of the "
							   "snapshot",
							   position);
}

static void
emit_versions(RelataFeedPart *part, int64 last)
{
	RelataFeed *feed = part->feed;
	RelataCursor *cursor = &feed->cursor;
	RelataWindow window = part->window;
	int64 done = window.may_split_row ? Max(cursor->row_id - 1, 0) : cursor->row_id;
	MemoryContext caller = MemoryContextSwitchTo(feed->context);

	relata_feed_open(feed);
	while (feed->room > 0 && done < last)
	{
		int64 first = relata_version_scan_row_after(feed->scan, done);

		if (first == 0 || first > last)
			break;
		relata_feed_fill(feed, &window, first, last);
		MemoryContextSwitchTo(feed->event_context);
		for (int i = 0; i < window.count && feed->room > 0; i++)
			if (window.found[i].seen)
				emit_version(feed, &window.found[i]);
		MemoryContextSwitchTo(feed->context);
		done = window.split ? window.last_row_id - 1 : window.last_row_id;

		/* The next window goes on within the row, after any versions that a policy hid. */
		if (window.split && feed->room > 0)
		{
			cursor->row_id = window.last_row_id;
			cursor->time = window.found[window.count - 1].facts.system_from;
		}
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Deliver events until the snapshot has ended, or there is no room.  The current
 * memory context is that for events.
 */
void
relata_feed_snapshot(RelataFeedSet *set)
{
	const RelataCursor *cursor = &set->lead.cursor;
	bool history = cursor->phase == RELATA_PHASE_HISTORY;
	MemoryContext caller = MemoryContextSwitchTo(set->lead.context);
	List *parts = NIL;

	for (int i = 0; i < set->count && !TIMESTAMP_IS_NOBEGIN(cursor->position); i++)
	{
		RelataFeed *feed = &set->members[i];
		RelataFeedPart part = {
			.order = {.relid = feed->table->relid,
					  .keys = relata_order_keys(feed->table->relid),
					  .has_after = true,
					  .has_several_rows = true},
			.feed = feed,
			.window = {.start_scan = start_scan, .choose = choose, .may_split_row = history}};

		require_intact(feed);
		parts = lappend(parts, relata_copy(part));
	}
	MemoryContextSwitchTo(caller);

	/* No key holds among all the versions of a table. */
	if (history)
		relata_feed_take_turns(set, parts, emit_versions, false);
	else
		relata_feed_rows(set, parts, emit_versions);
	if (set->lead.room > 0)
		emit_end(set);
}
