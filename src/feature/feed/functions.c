/*-------------------------------------------------------------------------
 * functions.c
 *		The SQL functions of the feed: opening cursors, reading, and waiting.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/clock/commit_log.h"
#include "core/clock/durable.h"
#include "core/clock/stable_time.h"
#include "core/value/text_settings.h"
#include "feature/feed/commits.h"
#include "feature/feed/set.h"

/* How long a read waits for an unfinished commit that precedes a finished one. */
#define PATIENCE_MS 1000

static void
require_connect(void)
{
	if (!DatumGetBool(DirectFunctionCall2(has_database_privilege_id, ObjectIdGetDatum(MyDatabaseId),
										  CStringGetTextDatum("CONNECT"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
}

/* A server that was restored or promoted may have lost commits that a consumer has seen. */
static void
require_known_position(const RelataFeed *feed)
{
	const RelataCursor *cursor = &feed->cursor;
	bool in_commit = cursor->phase != RELATA_PHASE_BETWEEN && !relata_cursor_in_snapshot(cursor);
	TimestampTz furthest = in_commit ? cursor->time : cursor->position;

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
deliver(RelataFeedSet *set)
{
	RelataFeed *lead = &set->lead;
	int level = set->has_policies ? 0 : relata_text_settings_pin();
	TimestampTz unstable = DT_NOEND;

	require_known_position(lead);
	MemoryContextSwitchTo(lead->event_context);
	if (relata_cursor_in_snapshot(&lead->cursor))
	{
		if (lead->cursor.position > lead->stable)
			unstable = lead->cursor.position;
		else
			relata_feed_snapshot(set);
	}
	if (lead->room > 0 && unstable == DT_NOEND)
		unstable = relata_feed_tail(set);
	MemoryContextSwitchTo(lead->context);
	if (!set->has_policies)
		AtEOXact_GUC(true, level);
	return unstable;
}

/* The last commit to any of the tables, at or before a time; or DT_NOBEGIN. */
static TimestampTz
last_commit_until(const RelataCursorTables *tables, TimestampTz time, Snapshot snapshot)
{
	TimestampTz last = DT_NOBEGIN;

	for (int i = 0; i < tables->count; i++)
	{
		TimestampTz stamp = relata_table_commit_until(tables->ids[i], time, snapshot);

		last = Max(last, stamp);
	}
	return last;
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
emit_caught_up(RelataFeedSet *set, bool held_back)
{
	RelataFeed *feed = &set->lead;
	const RelataCursor *cursor = &feed->cursor;
	const char *table = relata_feed_set_name(set, cursor->position);
	JsonbValue event;

	if (held_back)
		relata_report_held_back(psprintf("later changes of %s wait",
										 table != NULL ? table : "the tables"),
								relata_commit_newest(feed->snapshot).stamp);

	MemoryContextSwitchTo(feed->event_context);
	event = relata_event_new("caught_up", table, cursor->position);
	relata_json_put(&event, "position",
					relata_json_string(
						relata_cursor_in_snapshot(cursor) ?
							NULL :
							relata_cursor_position(cursor, cursor->position)));
	relata_json_put(&event, "held_back", relata_json_boolean(held_back));
	relata_feed_emit(feed, event);
	MemoryContextSwitchTo(feed->context);
}

/* The names are written as for the plugin. */
static const RelataPluginOptions *
excluding(ArrayType *columns)
{
	RelataPluginOptions *options = palloc_object(RelataPluginOptions);
	List *given = NIL;
	Datum *names;
	int count;

	deconstruct_array(columns, TEXTOID, -1, false, TYPALIGN_INT, &names, NULL, &count);
	for (int i = 0; i < count; i++)
		given = lappend(given, makeDefElem("exclude-columns",
										   (Node *) makeString(TextDatumGetCString(names[i])), -1));
	*options = relata_plugin_options(given);
	return options;
}

PG_FUNCTION_INFO_V1(relata_changes);
/*
 * SQL function relata.changes(): the events that follow a cursor, each with the
 * cursor that follows it.
 */
Datum
relata_changes(PG_FUNCTION_ARGS)
{
	RelataFeedSet set = {.lead = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
								  .room = PG_ARGISNULL(1) ? PG_INT64_MAX : PG_GETARG_INT64(1)}};
	RelataFeed *lead = &set.lead;
	TimestampTz target = DT_NOBEGIN;
	TimestampTz unstable;
	MemoryContext caller;

	relata_refuse_null(PG_ARGISNULL(0), "cursor");
	if (lead->room < 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("max_events must be at least 1"),
				 errhint("Leave it out to read all there is.")));
	lead->cursor = relata_cursor_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	if (PG_NARGS() > 2 && !PG_ARGISNULL(2))
		lead->options = excluding(PG_GETARG_ARRAYTYPE_P(2));
	require_connect();
	InitMaterializedSRF(fcinfo, 0);

	lead->context = AllocSetContextCreate(CurrentMemoryContext, "relata feed",
										  ALLOCSET_DEFAULT_SIZES);
	lead->window_context = AllocSetContextCreate(lead->context, "relata feed window",
												 ALLOCSET_DEFAULT_SIZES);
	lead->event_context = AllocSetContextCreate(lead->context, "relata feed event",
												ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(lead->context);

	relata_feed_set_begin(&set);
	unstable = deliver(&set);
	if (unstable != DT_NOEND)
	{
		target = last_commit_until(lead->cursor.tables, DT_NOEND, lead->snapshot);
		target = Max(target, unstable);
		relata_feed_set_end(&set);
		wait_briefly_for(target);
		relata_feed_set_begin(&set);
		unstable = deliver(&set);
	}
	if (lead->room > 0)
		emit_caught_up(&set, unstable <= target);
	relata_feed_set_end(&set);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(lead->context);
	return (Datum) 0;
}

/* The first argument: a table, or an array of them. */
static List *
tables_given(FunctionCallInfo fcinfo, bool is_array)
{
	List *relids = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	relata_refuse_null(PG_ARGISNULL(0), is_array ? "tables" : "table");
	if (!is_array)
		return list_make1_oid(PG_GETARG_OID(0));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT,
					  &elements, &nulls, &count);
	if (count == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a cursor needs at least one table")));
	for (int i = 0; i < count; i++)
	{
		relata_refuse_null(nulls[i], "table");
		relids = list_append_unique_oid(relids, DatumGetObjectId(elements[i]));
	}
	return relids;
}

static int
compare_tables(const ListCell *a, const ListCell *b)
{
	return relata_compare_table_ids(&((const RelataStoredTable *) lfirst(a))->id,
									&((const RelataStoredTable *) lfirst(b))->id);
}

/* A cursor at the last commit to any of the tables, up to a time. */
static RelataCursor
open_cursor(const List *relids, TimestampTz until)
{
	RelataCursor cursor = {0};
	List *tables = NIL;
	Snapshot snapshot;
	bool stable;

	require_connect();
	foreach_oid(relid, relids)
	{
		tables = lappend(tables, relata_stored_table_named(relid, GetActiveSnapshot()));
		relata_reader_end(relata_reader_begin(llast(tables), NULL));
	}
	list_sort(tables, compare_tables);
	cursor.tables = relata_feed_parents_first(tables);
	if (cursor.tables == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot name one table by two of its relations"),
				 errhint("Give only the table itself.")));
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	cursor.position = last_commit_until(cursor.tables, until, snapshot);
	stable = cursor.position <= relata_stable_time_in(snapshot);

	/* A table that is younger than the position must be seen from its beginning. */
	foreach_ptr(const RelataStoredTable, table, tables)
		if (until != DT_NOEND && !TIMESTAMP_IS_NOBEGIN(cursor.position) &&
			TIMESTAMP_IS_NOBEGIN(relata_table_commit_until(table->id, until, snapshot)))
			relata_table_require_first_commit(table->id, snapshot);
	UnregisterSnapshot(snapshot);
	if (!stable)
		relata_wait_for_stable();
	return cursor;
}

static void
require_commit(Oid relid)
{
	const RelataTable *table = relata_relation(relid);

	if (table->loading &&
		TIMESTAMP_IS_NOBEGIN(relata_table_commit_until(table->id, DT_NOEND, GetActiveSnapshot())))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("could not take a snapshot of %s, which has no commit in the log",
						relata_qualified_name(relid)),
				 errdetail(
					 "It is being restored, or was restored without the extension's tables."),
				 errhint("Finish the restore, or write to the table once.")));
}

static Datum
open_snapshots(FunctionCallInfo fcinfo, const List *relids, bool deleted)
{
	RelataCursor cursor;
	TimestampTz time;

	relata_refuse_null(PG_ARGISNULL(1), "history");
	if (relata_read_context_time(RELATA_SYSTEM_AXIS, &time) ||
		relata_read_context_time(RELATA_VALID_AXIS, &time))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot open a snapshot while another time is set"),
				 errhint("Reset the time, or query the table and use relata.open_tail().")));
	cursor = open_cursor(relids, DT_NOEND);
	foreach_oid(relid, relids)
		require_commit(relid);
	cursor.phase = deleted ? RELATA_PHASE_PERIODS : RELATA_PHASE_SNAPSHOT;
	if (PG_GETARG_BOOL(1))
		cursor.phase = RELATA_PHASE_HISTORY;
	PG_RETURN_TEXT_P(relata_cursor_text(&cursor));
}

static Datum
open_tails(FunctionCallInfo fcinfo, const List *relids)
{
	TimestampTz since = PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1);
	RelataCursor cursor;

	if (!PG_ARGISNULL(1) && since > GetCurrentTimestamp() &&
		since > relata_stable_time_in(GetActiveSnapshot()))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot open a tail in the future"),
				 errhint("Leave out \"since\" to follow the table from now on.")));
	cursor = open_cursor(relids, since);
	PG_RETURN_TEXT_P(relata_cursor_text(&cursor));
}

PG_FUNCTION_INFO_V1(relata_open_snapshot);
/*
 * SQL function relata.open_snapshot(): a cursor for the rows of a table as they
 * are now, and then its changes.
 */
Datum
relata_open_snapshot(PG_FUNCTION_ARGS)
{
	return open_snapshots(fcinfo, tables_given(fcinfo, false), false);
}

PG_FUNCTION_INFO_V1(relata_open_snapshots);
/*
 * SQL function relata.open_snapshots(): the same for several tables, with one cut.
 */
Datum
relata_open_snapshots(PG_FUNCTION_ARGS)
{
	relata_refuse_null(PG_ARGISNULL(2), "deleted");
	return open_snapshots(fcinfo, tables_given(fcinfo, true), PG_GETARG_BOOL(2));
}

PG_FUNCTION_INFO_V1(relata_snapshot_at);
/*
 * SQL function relata_internal.snapshot_at(): a cursor for the rows as they were at
 * the position of another.  Like any cursor, it grants nothing.
 */
Datum
relata_snapshot_at(PG_FUNCTION_ARGS)
{
	RelataCursor given = relata_cursor_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(relata_cursor_text(&(RelataCursor){
		.tables = given.tables,
		.position = given.position,
		.phase = PG_GETARG_BOOL(1) ? RELATA_PHASE_PERIODS : RELATA_PHASE_SNAPSHOT}));
}

PG_FUNCTION_INFO_V1(relata_open_tail);
/*
 * SQL function relata.open_tail(): a cursor for the commits to a table after a
 * time, by default now.
 */
Datum
relata_open_tail(PG_FUNCTION_ARGS)
{
	return open_tails(fcinfo, tables_given(fcinfo, false));
}

PG_FUNCTION_INFO_V1(relata_open_tails);
/*
 * SQL function relata.open_tails(): the same for several tables.
 */
Datum
relata_open_tails(PG_FUNCTION_ARGS)
{
	return open_tails(fcinfo, tables_given(fcinfo, true));
}
