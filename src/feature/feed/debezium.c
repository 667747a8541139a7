/*-------------------------------------------------------------------------
 * debezium.c
 *		Events in the formats of Debezium's connector for PostgreSQL.
 *
 * The fields are those of its manual, as its JSON converter writes them with no "schema" part.
 * It knows only live rows.  doc/debezium.md lists what is added, and what differs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/catalog/outdated.h"
#include "feature/feed/debezium.h"

#define UNIX_EPOCH_USECS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

/* A table, and how many events the transaction has had in it. */
typedef struct Collection
{
	char *name;
	int64 events;
} Collection;

/* One change event.  What is zero is null. */
typedef struct Change
{
	const char *op;
	const char *cause;
	JsonbValue key;
	JsonbValue before;
	JsonbValue after;
	JsonbValue provenance;
	const char *header; /* for a change of key: the name under which the other key goes */
	JsonbValue other_key;
} Change;

static bool
sends_records(const RelataDebezium *out)
{
	return out->options->format == RELATA_FORMAT_DEBEZIUM_RECORDS;
}

static const char *
server_name(const RelataDebezium *out)
{
	return out->options->topic_prefix != NULL ? out->options->topic_prefix : out->database;
}

static JsonbValue
pair(const char *name, JsonbValue value)
{
	JsonbValue object = relata_json_object(2);

	relata_json_put(&object, name, value);
	return object;
}

/* Send a record, or only its value if the format has no records.  "topic" lacks the prefix. */
static void
send_record(RelataDebezium *out, const char *topic, JsonbValue key, JsonbValue value,
			JsonbValue headers)
{
	JsonbValue record = value;

	if (sends_records(out))
	{
		record = relata_json_object(4);
		relata_json_put(&record, "key", key);
		relata_json_put(&record, "topic",
						relata_json_string(psprintf("%s.%s", server_name(out), topic)));
		relata_json_put(&record, "value", value);
		relata_json_put(&record, "headers", headers);
	}
	out->send(out->argument, record);
}

static JsonbValue
milliseconds(TimestampTz time)
{
	return relata_json_integer((time + UNIX_EPOCH_USECS) / 1000);
}

static void
put_times(JsonbValue *object, TimestampTz time)
{
	int64 microseconds = time + UNIX_EPOCH_USECS;

	relata_json_put(object, "ts_ms", milliseconds(time));

	/* An imported version can be older than nanoseconds reach. */
	relata_json_put(object, "ts_ns",
					microseconds > PG_INT64_MIN / 1000 && microseconds < PG_INT64_MAX / 1000 ?
						relata_json_integer(microseconds * 1000) :
						RELATA_JSON_NULL);
	relata_json_put(object, "ts_us", relata_json_integer(microseconds));
}

static JsonbValue
transaction_id(const RelataDebezium *out)
{
	return relata_json_string(psprintf("%u:" UINT64_FORMAT, out->xid, out->lsn));
}

static void
send_marker(RelataDebezium *out, const char *status, JsonbValue count, JsonbValue collections)
{
	JsonbValue marker = relata_json_object(5);

	relata_json_put(&marker, "id", transaction_id(out));
	relata_json_put(&marker, "ts_ms", milliseconds(out->time));
	relata_json_put(&marker, "status", relata_json_string(status));
	relata_json_put(&marker, "event_count", count);
	relata_json_put(&marker, "data_collections", collections);
	send_record(out, "transaction", pair("id", transaction_id(out)), marker, RELATA_JSON_NULL);
}

/* Send BEGIN before a transaction's first event.  Returns whether it has markers. */
static bool
begin_transaction(RelataDebezium *out)
{
	if (!out->begun && out->options->transactions && TransactionIdIsValid(out->xid))
	{
		send_marker(out, "BEGIN", RELATA_JSON_NULL, RELATA_JSON_NULL);
		out->begun = true;
	}
	return out->begun;
}

static Collection *
collection_named(RelataDebezium *out, const char *name)
{
	MemoryContext caller;
	Collection *added;

	foreach_ptr(Collection, collection, out->collections)
		if (strcmp(collection->name, name) == 0)
			return collection;
	caller = MemoryContextSwitchTo(out->context);
	added = palloc0_object(Collection);
	added->name = pstrdup(name);
	out->collections = lappend(out->collections, added);
	MemoryContextSwitchTo(caller);
	return added;
}

/* Count an event in its transaction, and return its place there. */
static JsonbValue
place_in_transaction(RelataDebezium *out, const char *collection)
{
	JsonbValue place;

	if (!begin_transaction(out))
		return RELATA_JSON_NULL;
	place = relata_json_object(3);
	relata_json_put(&place, "id", transaction_id(out));
	relata_json_put(&place, "total_order", relata_json_integer(++out->total));
	relata_json_put(&place, "data_collection_order",
					relata_json_integer(++collection_named(out, collection)->events));
	return place;
}

static const char *
quoted_position(XLogRecPtr lsn)
{
	return lsn != InvalidXLogRecPtr ? psprintf("\"" UINT64_FORMAT "\"", lsn) : "null";
}

/* It has room for "provenance" and "cause". */
static JsonbValue
source_of(const RelataDebezium *out, const char *schema, const char *table)
{
	bool is_snapshot = out->lsn == InvalidXLogRecPtr;
	JsonbValue source = relata_json_object(16);

	relata_json_put(&source, "db", relata_json_string(out->database));
	relata_json_put(&source, "lsn",
					is_snapshot ? RELATA_JSON_NULL : relata_json_integer((int64) out->lsn));
	relata_json_put(&source, "name", relata_json_string(server_name(out)));
	relata_json_put(&source, "txId",
					TransactionIdIsValid(out->xid) ? relata_json_integer(out->xid) :
													 RELATA_JSON_NULL);
	relata_json_put(&source, "xmin", RELATA_JSON_NULL);
	relata_json_put(&source, "table", relata_json_string(table));
	put_times(&source, out->time);
	relata_json_put(&source, "schema", relata_json_string(schema));
	relata_json_put(&source, "version", relata_json_string(relata_version));
	relata_json_put(&source, "sequence",
					relata_json_string(psprintf("[%s,%s]", quoted_position(out->previous_commit),
												quoted_position(out->lsn))));
	relata_json_put(&source, "snapshot", relata_json_string(is_snapshot ? "true" : "false"));
	relata_json_put(&source, "connector", relata_json_string("relata"));
	return source;
}

/* It has room for four more fields. */
static JsonbValue
envelope_of(const RelataDebezium *out, const char *op, JsonbValue key, JsonbValue source)
{
	JsonbValue envelope = relata_json_object(10);

	relata_json_put(&envelope, "op", relata_json_string(op));
	if (!sends_records(out))
		relata_json_put(&envelope, "key", key);
	put_times(&envelope, GetCurrentTimestamp());
	relata_json_put(&envelope, "source", source);
	return envelope;
}

static void
send_change(RelataDebezium *out, Change change)
{
	const char *collection = psprintf("%s.%s", out->schema, out->table);
	JsonbValue source = source_of(out, out->schema, out->table);
	JsonbValue envelope;

	relata_json_put(&source, "provenance", change.provenance);
	if (change.cause != NULL)
		relata_json_put(&source, "cause", relata_json_string(change.cause));
	envelope = envelope_of(out, change.op, change.key, source);
	relata_json_put(&envelope, "after", change.after);
	relata_json_put(&envelope, "before", change.before);
	relata_json_put(&envelope, "transaction", place_in_transaction(out, collection));
	send_record(out, collection, change.key, envelope,
				change.header != NULL ? pair(change.header, change.other_key) : RELATA_JSON_NULL);
	if (*change.op == 'd' && change.key.type != jbvNull && sends_records(out) &&
		out->options->tombstones)
		send_record(out, collection, change.key, RELATA_JSON_NULL, RELATA_JSON_NULL);
}

static StringInfo
text_of(JsonbValue value)
{
	StringInfo text = makeStringInfo();

	relata_json_append(text, &value);
	return text;
}

/* Consumers find a row by its columns, and the row id is the one key that every table has. */
static JsonbValue
with_row_id(const RelataDebezium *out, JsonbValue columns, int64 row_id)
{
	StringInfo text = text_of(columns);

	text->len--;
	appendStringInfo(text, "%s\"%s\":" INT64_FORMAT "}", text->len > 1 ? "," : "",
					 out->row_id_name, row_id);
	return relata_json_ready(text->data, text->len);
}

/*
 * Send the change of a live row, or a row of a snapshot.  Its images must have their keys.
 * "key_is_taken" says that an earlier event has given its old key to another row.
 */
void
relata_debezium_row(RelataDebezium *out, const RelataRowEvent *row, bool key_is_taken)
{
	const RelataImage *before = row->images[RELATA_BEFORE];
	const RelataImage *after = row->images[RELATA_AFTER];
	Change removal = {.op = "d"};
	Change creation = {.op = row->op != NULL ? "r" : "c"};

	removal.provenance = creation.provenance = relata_event_provenance(row);
	if (before != NULL)
	{
		removal.key = before->key;
		removal.before = with_row_id(out, before->columns, row->row_id);
	}
	if (after != NULL)
	{
		creation.key = after->key;
		creation.after = with_row_id(out, after->columns, row->row_id);
	}
	if (before != NULL && after != NULL)
	{
		if (!sends_records(out) ||
			strcmp(text_of(before->key)->data, text_of(after->key)->data) == 0)
		{
			creation.op = "u";
			creation.before = removal.before;
			send_change(out, creation);
			return;
		}
		removal.header = "__debezium.newkey";
		removal.other_key = after->key;
		creation.header = "__debezium.oldkey";
		creation.other_key = before->key;
	}
	if (before != NULL && !(key_is_taken && sends_records(out)))
		send_change(out, removal);
	if (after != NULL)
		send_change(out, creation);
}

/*
 * Send the erasure of a row as its delete.  "key" is null if its table is not "keyed", or else if
 * a sink of records no longer has the row.
 */
void
relata_debezium_forget(RelataDebezium *out, int64 row_id, JsonbValue key, bool keyed)
{
	JsonbValue known = key.type != jbvNull ? key : relata_json_object(0);

	if (key.type != jbvNull || !keyed || !sends_records(out))
		send_change(out, (Change){.op = "d",
								  .cause = "forget",
								  .key = key,
								  .before = with_row_id(out, known, row_id)});
}

/* Send the event that a table has lost all its rows. */
void
relata_debezium_truncate(RelataDebezium *out, const char *cause)
{
	send_change(out, (Change){.op = "t", .cause = cause});
}

/* Send a logical message, whose content is in base 64. */
void
relata_debezium_message(RelataDebezium *out, JsonbValue prefix, JsonbValue content)
{
	JsonbValue key = pair("prefix", prefix);
	JsonbValue message = pair("prefix", prefix);
	JsonbValue envelope = envelope_of(out, "m", key, source_of(out, "", ""));

	begin_transaction(out);
	relata_json_put(&message, "content", content);
	relata_json_put(&envelope, "message", message);
	send_record(out, "message", key, envelope, RELATA_JSON_NULL);
}

/* Send END, if the transaction has had a BEGIN. */
void
relata_debezium_finish(RelataDebezium *out)
{
	int count = list_length(out->collections);
	JsonbValue *items;

	if (!out->begun)
		return;
	items = palloc_array(JsonbValue, count);
	foreach_ptr(const Collection, collection, out->collections)
	{
		JsonbValue *item = &items[foreach_current_index(collection)];

		*item = pair("event_count", relata_json_integer(collection->events));
		relata_json_put(item, "data_collection", relata_json_string(collection->name));
	}
	send_marker(out, "END", relata_json_integer(out->total),
				(JsonbValue){.type = jbvArray, .val.array = {count, items, false}});
}
