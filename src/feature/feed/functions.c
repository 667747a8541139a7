/*-------------------------------------------------------------------------
 * functions.c
 *		The SQL functions of the feed: privileges, snapshots and waiting.
 *
 * Each read takes the latest snapshot once the table is locked, whatever the
 * isolation level: an older one might find a rewritten table empty, or values
 * that have since been erased.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/extension.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/stable_time.h"
#include "core/store/own_privileges.h"
#include "core/value/text_settings.h"
#include "feature/feed/commits.h"
#include "feature/feed/feed.h"

/* How long a read waits for an unfinished commit that precedes a finished one. */
#define PATIENCE_MS 1000

#define FIRST_WIDTH 128

static bool
in_snapshot(const RelataCursor *cursor)
{
	return cursor->phase == RELATA_PHASE_SNAPSHOT || cursor->phase == RELATA_PHASE_HISTORY;
}

static void
require_connect(void)
{
	if (!DatumGetBool(DirectFunctionCall2(has_database_privilege_id, ObjectIdGetDatum(MyDatabaseId),
										  CStringGetTextDatum("CONNECT"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
}

/*
 * A table whose history is gone has no grants either.  Those who may read the logs
 * can still follow it to its end.
 */
static RelataStoredTable *
logged_table(const RelataFeed *feed)
{
	RelataStoredTable *table = palloc0_object(RelataStoredTable);

	table->id = feed->cursor.table_id;
	table->revisions = relata_revisions(table->id, feed->snapshot);
	if (table->revisions == NIL || in_snapshot(&feed->cursor) ||
		!relata_may_read_all_of(relata_extension_relid("event_log"), GetUserId()))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("table of the cursor does not exist"),
				 errdetail("It was dropped and has no history left, or it is in another database."),
				 errhint("A new table of the same name needs a cursor of its own.")));
	return table;
}

static void
begin_read(RelataFeed *feed)
{
	/* Grants may have changed since this transaction first took the lock. */
	AcceptInvalidationMessages();
	relata_stored_table(feed->cursor.table_id, GetActiveSnapshot());
	require_connect();

	feed->snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushActiveSnapshot(feed->snapshot);
	feed->stable = relata_stable_time_in(feed->snapshot);
	feed->table = relata_stored_table(feed->cursor.table_id, feed->snapshot);
	feed->shapes = NIL;
	if (feed->table == NULL)
	{
		feed->table = logged_table(feed);
		return;
	}
	feed->scan = relata_version_scan_begin(feed->table, feed->snapshot);
	feed->reader = relata_reader_begin(feed->table, feed->scan);
	feed->has_policies = !relata_reader_sees_all_rows(feed->reader);
	for (int column = 0; column < RELATA_COLUMN_COUNT; column++)
		feed->sees_own[column] = relata_reader_sees_own_column(feed->reader, column);
}

static void
end_read(RelataFeed *feed)
{
	if (feed->scan != NULL)
	{
		relata_reader_end(feed->reader);
		relata_version_scan_end(feed->scan);
	}
	feed->scan = NULL;
	feed->reader = NULL;
	PopActiveSnapshot();
	UnregisterSnapshot(feed->snapshot);
}

/* A server that was restored or promoted may have lost commits that a consumer has seen. */
static void
require_known_position(const RelataFeed *feed)
{
	const RelataCursor *cursor = &feed->cursor;
	TimestampTz furthest = cursor->phase >= RELATA_PHASE_SCHEMA ? cursor->time : cursor->position;

	if ((RecoveryInProgress() || relata_database_is_mirror()) && furthest > feed->stable &&
		!relata_commit_exists(furthest, feed->snapshot))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("this standby has not yet reached the position of the cursor"),
				 errhint("Try again once it has caught up.")));
	if (!TIMESTAMP_IS_NOBEGIN(cursor->position) &&
		!relata_commit_exists(cursor->position, feed->snapshot))
		relata_history_missing("is not in the commit log", cursor->position);
}

/*
 * Deliver what follows the cursor, while there is room.  Returns the stamp that
 * must become stable before there is more, or DT_NOEND.
 */
static TimestampTz
deliver(RelataFeed *feed)
{
	int level = feed->has_policies ? 0 : relata_text_settings_pin();
	TimestampTz unstable = DT_NOEND;

	require_known_position(feed);
	if (in_snapshot(&feed->cursor))
	{
		if (feed->cursor.position > feed->stable)
			unstable = feed->cursor.position;
		else
			relata_feed_snapshot(feed);
	}
	if (feed->room > 0 && unstable == DT_NOEND)
		unstable = relata_feed_tail(feed);
	if (!feed->has_policies)
		AtEOXact_GUC(true, level);
	return unstable;
}

static void
wait_briefly_for(TimestampTz stamp)
{
	for (long waited = 0; waited < PATIENCE_MS; waited = relata_nap(waited))
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		bool reached = relata_stable_time_in(snapshot) >= stamp;

		UnregisterSnapshot(snapshot);
		if (reached)
			return;
	}
}

static void
emit_caught_up(RelataFeed *feed, bool held_back)
{
	const RelataCursor *cursor = &feed->cursor;
	const char *table = relata_feed_shape(feed, cursor->position)->table;
	JsonbValue event;

	if (held_back)
		relata_report_held_back(psprintf("later changes of %s wait", table),
								relata_commit_newest(feed->snapshot).stamp);

	MemoryContextSwitchTo(feed->event_context);
	event = relata_event_new("caught_up", table, cursor->position);
	relata_json_put(&event, "position",
					relata_json_string(
						in_snapshot(cursor) ?
							NULL :
							relata_position_text(cursor->table_id, cursor->position)));
	relata_json_put(&event, "held_back", relata_json_boolean(held_back));
	relata_feed_emit(feed, event);
	MemoryContextSwitchTo(feed->context);
}

PG_FUNCTION_INFO_V1(relata_changes);
/*
 * SQL function relata.changes(): the events that follow a cursor, each with the
 * cursor that follows it.
 */
Datum
relata_changes(PG_FUNCTION_ARGS)
{
	RelataFeed feed = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
					   .room = PG_ARGISNULL(1) ? PG_INT64_MAX : PG_GETARG_INT64(1)};
	TimestampTz target = DT_NOBEGIN;
	TimestampTz unstable;
	MemoryContext caller;

	relata_refuse_null(PG_ARGISNULL(0), "cursor");
	if (feed.room < 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("max_events must be at least 1"),
				 errhint("Leave it out to read all there is.")));
	feed.cursor = relata_cursor_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	feed.width = Min(feed.room, FIRST_WIDTH);
	InitMaterializedSRF(fcinfo, 0);

	feed.context = AllocSetContextCreate(CurrentMemoryContext, "relata feed",
										 ALLOCSET_DEFAULT_SIZES);
	feed.window_context = AllocSetContextCreate(feed.context, "relata feed window",
												ALLOCSET_DEFAULT_SIZES);
	feed.event_context = AllocSetContextCreate(feed.context, "relata feed event",
											   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(feed.context);

	begin_read(&feed);
	unstable = deliver(&feed);
	if (unstable != DT_NOEND)
	{
		target = Max(unstable,
					 relata_table_commit_until(feed.cursor.table_id, DT_NOEND, feed.snapshot));
		end_read(&feed);
		wait_briefly_for(target);
		begin_read(&feed);
		unstable = deliver(&feed);
	}
	if (feed.room > 0)
		emit_caught_up(&feed, unstable <= target);
	end_read(&feed);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(feed.context);
	return (Datum) 0;
}

/* A cursor at the table's last commit up to a time. */
static RelataCursor
open_cursor(Oid relid, TimestampTz until)
{
	const RelataStoredTable *table = relata_stored_table_named(relid, GetActiveSnapshot());
	RelataCursor cursor = {.table_id = table->id};
	Snapshot snapshot;
	bool stable;

	require_connect();
	relata_reader_end(relata_reader_begin(table, NULL));
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	cursor.position = relata_table_commit_until(table->id, until, snapshot);
	stable = cursor.position <= relata_stable_time_in(snapshot);
	UnregisterSnapshot(snapshot);
	if (!stable)
		relata_wait_for_stable();
	return cursor;
}

PG_FUNCTION_INFO_V1(relata_open_snapshot);
/*
 * SQL function relata.open_snapshot(): a cursor for the rows of a table as they
 * are now, and then its changes.
 */
Datum
relata_open_snapshot(PG_FUNCTION_ARGS)
{
	RelataCursor cursor;
	TimestampTz time;

	relata_refuse_null(PG_ARGISNULL(0), "table");
	relata_refuse_null(PG_ARGISNULL(1), "history");
	if (relata_read_context_time(RELATA_SYSTEM_AXIS, &time) ||
		relata_read_context_time(RELATA_VALID_AXIS, &time))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot open a snapshot while another time is set"),
				 errhint("Reset the time, or query the table and use relata.open_tail().")));
	cursor = open_cursor(PG_GETARG_OID(0), DT_NOEND);
	if (TIMESTAMP_IS_NOBEGIN(cursor.position) && relata_relation(PG_GETARG_OID(0))->loading)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("could not take a snapshot of %s, which has no commit in the log",
						relata_qualified_name(PG_GETARG_OID(0))),
				 errdetail(
					 "It is being restored, or was restored without the extension's tables."),
				 errhint("Finish the restore, or write to the table once.")));
	cursor.phase = PG_GETARG_BOOL(1) ? RELATA_PHASE_HISTORY : RELATA_PHASE_SNAPSHOT;
	PG_RETURN_TEXT_P(relata_cursor_text(&cursor));
}

PG_FUNCTION_INFO_V1(relata_open_tail);
/*
 * SQL function relata.open_tail(): a cursor for the commits to a table after a
 * time, by default now.
 */
Datum
relata_open_tail(PG_FUNCTION_ARGS)
{
	TimestampTz since = PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1);
	RelataCursor cursor;

	relata_refuse_null(PG_ARGISNULL(0), "table");
	if (!PG_ARGISNULL(1) && since > GetCurrentTimestamp() &&
		since > relata_stable_time_in(GetActiveSnapshot()))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot open a tail in the future"),
				 errhint("Leave out \"since\" to follow the table from now on.")));
	cursor = open_cursor(PG_GETARG_OID(0), since);
	PG_RETURN_TEXT_P(relata_cursor_text(&cursor));
}
