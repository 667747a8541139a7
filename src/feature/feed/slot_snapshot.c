/*-------------------------------------------------------------------------
 * slot_snapshot.c
 *		relata.slot_snapshot(): a table's rows, as the plugin would send them.
 *
 * Logical decoding cannot read tables.  So a consumer reads the rows that are older than its slot
 * here, under the snapshot that the slot exported.  Unlike the feed, this keeps to that snapshot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/table/primary_key.h"
#include "core/value/text_settings.h"
#include "feature/feed/debezium.h"
#include "feature/feed/feed.h"
#include "feature/feed/utf8_output.h"

/* Later than every commit, and earlier than this transaction's own writes. */
#define COMMITTED (RELATA_PROVISIONAL - 1)

#define FIRST_WIDTH 128

typedef struct SlotSnapshot
{
	RelataFeed feed;
	RelataPluginOptions options;
	RelataDebezium debezium;
	FmgrInfo *conversion;
	List *key;
	List *excluded; /* the names of columns */
} SlotSnapshot;

static List *
options_of(ArrayType *array)
{
	List *options = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	if (count % 2 != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("each option needs a name and a value")));
	for (int i = 0; i < count; i += 2)
		options = lappend(options,
						  makeDefElem(TextDatumGetCString(items[i]),
									  (Node *) makeString(TextDatumGetCString(items[i + 1])), -1));
	return options;
}

static void
start_scan(RelataFeed *feed, int64 first, int64 last)
{
	relata_version_scan_known(feed->scan, first, last, COMMITTED);
}

static const RelataFeedShape *
choose(RelataFeed *feed, const RelataVersion *version)
{
	return version->tag.flags & RELATA_TAG_ENDED ? NULL : relata_feed_shape(feed, COMMITTED);
}

static void
return_message(void *argument, JsonbValue message)
{
	const SlotSnapshot *snapshot = argument;
	StringInfo text = makeStringInfo();

	relata_json_append(text, &message);
	relata_utf8_escape(text, 0, snapshot->conversion);
	relata_return_row(snapshot->feed.result, &(Datum){CStringGetTextDatum(text->data)}, NULL);
}

static JsonbValue
key_of(const List *names, const JsonbValue *columns)
{
	JsonbValue key = relata_json_object(list_length(names));

	foreach_ptr(const char, name, names)
		for (int i = 0; i < columns->val.object.nPairs; i++)
			if (strcmp(columns->val.object.pairs[i].key.val.string.val, name) == 0)
				relata_json_put(&key, name, columns->val.object.pairs[i].value);
	return names != NIL && key.val.object.nPairs == list_length(names) ? key : RELATA_JSON_NULL;
}

static List *
excluded_columns(const SlotSnapshot *snapshot, const RelataRevision *revision)
{
	List *names = NIL;

	for (int i = 0; i <= revision->ncolumns + RELATA_VALID_TO; i++)
		if (relata_feed_excludes(&snapshot->feed, &snapshot->options, revision, i))
		{
			int own = i - revision->ncolumns;
			const char *name =
				own < 0 ? revision->columns[i].name : relata_revision_own_name(revision, own);

			names = lappend(names, makeString(pstrdup(name)));
		}
	return names;
}

static void
leave_out_columns(const SlotSnapshot *snapshot, JsonbValue *object)
{
	JsonbPair *pairs;
	int kept = 0;

	if (object->type == jbvNull)
		return;
	pairs = object->val.object.pairs;
	for (int i = 0; i < object->val.object.nPairs; i++)
		if (!list_member(snapshot->excluded, &(String){T_String, pairs[i].key.val.string.val}))
			pairs[kept++] = pairs[i];
	object->val.object.nPairs = kept;
}

static void
return_row(SlotSnapshot *snapshot, RelataFound *found)
{
	RelataFeed *feed = &snapshot->feed;
	RelataRowEvent row = {
		.op = "snapshot",
		.table = found->shape->table,
		.table_id = feed->table->id,
		.stamp = found->facts.system_from,
		.row_id = found->row_id,
		.facts[RELATA_AFTER] = &found->facts,
		.images[RELATA_AFTER] = &found->image,
		.author = relata_feed_author(feed, found->facts.wrote, found->facts.record, (Datum) 0)};

	found->image.key = key_of(snapshot->key, &found->image.columns);
	leave_out_columns(snapshot, &found->image.columns);
	leave_out_columns(snapshot, &found->image.verbatim);
	snapshot->debezium.time = row.stamp;
	if (snapshot->options.format == RELATA_FORMAT_RELATA)
		return_message(snapshot, relata_event_row(&row));
	else
		relata_debezium_row(&snapshot->debezium, &row, false);
}

static void
return_rows(SlotSnapshot *snapshot)
{
	RelataFeed *feed = &snapshot->feed;
	RelataWindow window = {.start_scan = start_scan, .choose = choose};
	int level = feed->has_policies ? 0 : relata_text_settings_pin();
	int64 first;

	while ((first = relata_version_scan_row_after(feed->scan, window.last_row_id)) != 0)
	{
		relata_feed_fill(feed, &window, first, PG_INT64_MAX);
		MemoryContextSwitchTo(feed->event_context);
		for (int i = 0; i < window.count; i++, MemoryContextReset(feed->event_context))
			if (window.found[i].seen)
				return_row(snapshot, &window.found[i]);
		MemoryContextSwitchTo(feed->context);
	}
	if (!feed->has_policies)
		AtEOXact_GUC(true, level);
}

static void
begin_read(RelataFeed *feed, Oid relid)
{
	TimestampTz time;

	if (relata_read_context_time(RELATA_SYSTEM_AXIS, &time) ||
		relata_read_context_time(RELATA_VALID_AXIS, &time))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot read a slot's snapshot while another time is set"),
				 errhint("Reset the time.")));
	feed->window_context =
		AllocSetContextCreate(feed->context, "relata feed window", ALLOCSET_DEFAULT_SIZES);
	feed->event_context =
		AllocSetContextCreate(feed->context, "relata feed event", ALLOCSET_DEFAULT_SIZES);
	feed->snapshot = RegisterSnapshot(GetActiveSnapshot());
	feed->table = relata_stored_table_named(relid, feed->snapshot);
	feed->scan = relata_version_scan_begin(feed->table, feed->snapshot);
	feed->reader = relata_reader_begin(feed->table, feed->scan);
	feed->has_policies = !relata_reader_sees_all_rows(feed->reader);
	for (int column = 0; column < RELATA_COLUMN_COUNT; column++)
		feed->sees_own[column] = relata_reader_sees_own_column(feed->reader, column);
}

PG_FUNCTION_INFO_V1(relata_slot_snapshot);
/* SQL function relata.slot_snapshot(): a table's live rows, as messages of the plugin. */
Datum
relata_slot_snapshot(PG_FUNCTION_ARGS)
{
	SlotSnapshot snapshot = {
		.feed = {.result = relata_return_set(fcinfo, MAT_SRF_USE_EXPECTED_DESC),
				 .room = PG_INT64_MAX,
				 .width = FIRST_WIDTH}};
	RelataFeed *feed = &snapshot.feed;
	const RelataRevision *revision;
	MemoryContext caller;

	relata_refuse_null(PG_ARGISNULL(0), "table");
	relata_refuse_null(PG_ARGISNULL(1), "options");
	feed->context =
		AllocSetContextCreate(CurrentMemoryContext, "relata feed", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(feed->context);
	snapshot.options = relata_plugin_options(options_of(PG_GETARG_ARRAYTYPE_P(1)));
	if (snapshot.options.after.tables != NULL || snapshot.options.until.tables != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a slot's snapshot has no option \"after\" or \"until\""),
				 errhint("To begin at a position of the feed, use relata.open_snapshots().")));
	snapshot.conversion = relata_utf8_conversion();
	begin_read(feed, PG_GETARG_OID(0));
	revision = relata_feed_shape(feed, COMMITTED)->revision;
	snapshot.key = relata_revision_key_in(revision, feed->table->revisions, feed->table->relid,
										  feed->table->history);
	snapshot.excluded = excluded_columns(&snapshot, revision);
	snapshot.debezium = (RelataDebezium){.options = &snapshot.options,
										 .database = get_database_name(MyDatabaseId),
										 .context = feed->context,
										 .send = return_message,
										 .argument = &snapshot,
										 .schema = revision->schema_name,
										 .table = revision->table_name};
	snapshot.debezium.row_id_name = relata_column_name(feed->table->history, RELATA_ROW_ID);
	if (relata_plugin_wants(&snapshot.options, revision->schema_name, revision->table_name))
		return_rows(&snapshot);
	relata_reader_end(feed->reader);
	relata_version_scan_end(feed->scan);
	UnregisterSnapshot(feed->snapshot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(feed->context);
	return (Datum) 0;
}
