/*-------------------------------------------------------------------------
 * watches.c
 *		Send one notification for however many commits have changed a table.
 *
 * A task sends them, not the writer: NOTIFY makes commits queue on one lock, and
 * cannot be prepared.  It announces only what the stable time covers, so a
 * listener who then reads the feed finds the change there.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/async.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/clock/stable_time.h"
#include "core/common/own_sql.h"
#include "core/common/role_ref.h"
#include "core/store/stored_table.h"
#include "core/worker/task.h"
#include "feature/feed/position.h"
#include "feature/feed/watches.h"

#define HELD_BACK_RETRY_MS 1000

/* Of one role on one table.  Each is a notification for the task to send, after every change. */
#define MAX_CHANNELS 1000

static long announce_changes(void);

static int delay_ms;
static const RelataTask watch_task = {.name = "watches",
									  .run = announce_changes,
									  .delay_ms = &delay_ms,
									  .after_commits = true};

/* A row that is locked is being removed by relata.unwatch(), in a transaction that may be long. */
static void
remove_watches(const char *condition, uint64 argument)
{
	relata_bookkeep(psprintf("DELETE FROM relata.watch_list WHERE ctid = ANY (ARRAY("
							 " SELECT ctid FROM relata.watch_list WHERE %s"
							 " FOR UPDATE SKIP LOCKED))",
							 condition),
					ARG_INT8(argument));
}

/*
 * Notify a watch's channel of a commit, if its role may still read the whole
 * table.
 *
 * When any row changes is known only to those who may see every row.  Anyone in the database can
 * listen, so the payload says nothing of the rows.
 *
 * The table is not locked, or its owner could hold up the watches of all other tables.
 */
static void
announce(uint64 table_id, const char *channel, Oid role, TimestampTz stamp)
{
	Oid relid = relata_stored_table_locate(table_id);
	const RelataTable *table = relata_relation(relid);
	bool is_gone = table == NULL || table->retired;
	const char *name;
	StringInfoData payload;

	if (is_gone)
		remove_watches("table_id = $1", table_id);
	if (!OidIsValid(relid) || !relata_may_read_whole(relid, role))
		return;
	name = is_gone ? relata_label_value(relid, "retired") :
					 relata_qualified_name(relid);
	initStringInfo(&payload);
	appendStringInfoString(&payload, "{\"table\": ");
	escape_json(&payload, name);
	appendStringInfo(&payload, ", \"position\": \"%s\"}", relata_position_text(table_id, stamp));
	Async_Notify(channel, payload.data);
}

static void
announce_between(TimestampTz after, TimestampTz until)
{
	uint64 count =
		relata_bookkeep("SELECT w.table_id, w.channel, w.role::oid, c.stamp FROM relata.watch_list "
						"w JOIN ("
						"  SELECT table_id, max(stamp) AS stamp FROM ("
						"    SELECT t.table_id, l.stamp FROM relata.commit_log l, "
						"relata.commit_changes(l.changes) t"
						"    WHERE l.stamp > $1 AND l.stamp <= $2"
						"    UNION ALL SELECT table_id, stamp FROM relata.event_log WHERE stamp > "
						"$1 AND stamp <= $2) changes"
						"  GROUP BY table_id) c ON c.table_id = w.table_id AND c.stamp > w.since",
						ARG_TIME(after), ARG_TIME(until));
	const SPITupleTable *due = SPI_tuptable;

	for (uint64 i = 0; i < count; i++)
		announce(DatumGetUInt64(relata_result_in(due, i, 1)),
				 TextDatumGetCString(relata_result_in(due, i, 2)),
				 DatumGetObjectId(relata_result_in(due, i, 3)),
				 DatumGetTimestampTz(relata_result_in(due, i, 4)));
	relata_bookkeep("INSERT INTO relata.watch_progress (announced) VALUES ($1) ON CONFLICT "
					"(only_row) DO UPDATE SET announced = $1",
					ARG_TIME(until));
}

static long
announce_changes(void)
{
	long next = RELATA_TASK_UNUSED;
	TimestampTz stable;

	relata_task_begin();
	SPI_connect();
	remove_watches("role::text = ''", 0);
	stable = relata_stable_time_in(GetActiveSnapshot());
	if (relata_bookkeep("SELECT greatest(min(since), (SELECT announced FROM "
						"relata.watch_progress)),"
						"  EXISTS (SELECT FROM relata.commit_log WHERE stamp > $1)"
						" FROM relata.watch_list HAVING count(*) > 0",
						ARG_TIME(stable)) > 0)
	{
		TimestampTz announced = DatumGetTimestampTz(relata_result(0, 1));

		/* Nothing requests us when what holds the stable time back rolls back. */
		next = DatumGetBool(relata_result(0, 2)) ? HELD_BACK_RETRY_MS :
												   RELATA_TASK_IDLE;
		if (announced < stable)
			announce_between(announced, stable);
	}
	SPI_finish();
	relata_task_commit();
	return next;
}

static void
add_watch(uint64 table_id, const char *channel)
{
	relata_bookkeep("SELECT count(*), bool_or(channel = $3) FROM relata.watch_list"
					" WHERE table_id = $1 AND role = $2",
					ARG_INT8(table_id), ARG_OID(GetUserId()), ARG_TEXT(channel));
	if (DatumGetBool(relata_result(0, 2)))
		return;
	if (DatumGetInt64(relata_result(0, 1)) >= MAX_CHANNELS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot watch a table on more than %d channels", MAX_CHANNELS),
				 errhint("Any number of sessions can listen to one channel.")));
	relata_bookkeep("INSERT INTO relata.watch_list VALUES ($1, $2, $3, $4)", ARG_INT8(table_id),
					ARG_TEXT(channel), {OIDOID, relata_role_ref(GetUserId()), false},
					ARG_TIME(relata_stable_time_in(GetActiveSnapshot())));
}

PG_FUNCTION_INFO_V1(relata_watch);
/* SQL function relata.watch(): send a notification to a channel after the table has changed. */
Datum
relata_watch(PG_FUNCTION_ARGS)
{
	const RelataTable *table = relata_table_required(PG_GETARG_OID(0));
	char *channel = text_to_cstring(PG_GETARG_TEXT_PP(1));

	PreventCommandIfReadOnly("relata.watch()");
	if (!relata_may_read_whole(table->root, GetUserId()))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to watch table \"%s\"", get_rel_name(PG_GETARG_OID(0))),
				 errdetail("A watch takes the right to read every row and column.")));
	if (*channel == '\0' || strlen(channel) >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("channel name must have between 1 and %d bytes", NAMEDATALEN - 1)));
	SPI_connect();
	add_watch(table->id, channel);
	SPI_finish();
	relata_task_request(&watch_task);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_unwatch);
/*
 * SQL function relata.unwatch(): end a watch; false if there was none.  The
 * owner of the table ends everyone's watch on the channel.
 */
Datum
relata_unwatch(PG_FUNCTION_ARGS)
{
	const RelataTable *table = relata_table_required(PG_GETARG_OID(0));
	uint64 ended;

	PreventCommandIfReadOnly("relata.unwatch()");
	SPI_connect();
	ended =
		relata_bookkeep("DELETE FROM relata.watch_list WHERE table_id = $1 AND channel = $2 AND "
						"(role = $3 OR $4)",
						ARG_INT8(table->id), {TEXTOID, PG_GETARG_DATUM(1), false},
						ARG_OID(GetUserId()),
						ARG_BOOL(object_ownercheck(RelationRelationId, table->root, GetUserId())));
	SPI_finish();
	PG_RETURN_BOOL(ended > 0);
}

/* Define relata.watch_delay, and register the task.  Called at library load. */
void
relata_watches_init(void)
{
	DefineCustomIntVariable("relata.watch_delay",
							"Sets how long changes gather before a watch announces them.", NULL,
							&delay_ms, 100, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	relata_task_register(&watch_task);
}
