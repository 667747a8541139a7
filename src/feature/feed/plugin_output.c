/*-------------------------------------------------------------------------
 * plugin_output.c
 *		Send events to the client, in the format that it chose.
 *
 * A client confirms the WAL position of the last message that it has stored, and gets
 * nothing again from before there.  So only the last message of a transaction may carry
 * the position of its commit.  Debezium's format has no message to close a transaction,
 * so there each is held until we know whether it is the last.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/catalog/columns.h"
#include "core/table/primary_key.h"
#include "feature/feed/plugin_output.h"
#include "feature/feed/plugin_value_text.h"
#include "feature/feed/position.h"

#define UNIX_EPOCH_USECS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

static void
send_message(RelataOutput *output, JsonbValue event, bool last)
{
	CHECK_FOR_INTERRUPTS();
	OutputPluginPrepareWrite(output->client, last);
	relata_json_append(output->client->out, &event);
	OutputPluginWrite(output->client, last);
}

static void
send_held(RelataOutput *output, bool last)
{
	send_message(output, relata_json_ready(output->held->data, output->held->len), last);
	resetStringInfo(output->held);
}

static void
hold(RelataOutput *output, JsonbValue event)
{
	if (output->held->len > 0)
		send_held(output, false);
	relata_json_append(output->held, &event);
}

static JsonbValue
boundary(const RelataOutput *output, const char *op)
{
	JsonbValue event =
		relata_event_boundary(op, output->begun->qualified, output->stamp, NULL,
							  relata_position_text(output->begun->id, output->stamp));

	relata_json_put(&event, "xid", relata_json_integer(output->transaction->xid));
	return event;
}

static void
end_table(RelataOutput *output, bool last)
{
	JsonbValue event;

	if (output->begun == NULL)
		return;
	event = boundary(output, "commit");
	relata_json_put(&event, "last", relata_json_boolean(last));
	send_message(output, event, last);
}

static void
send_event(RelataOutput *output, JsonbValue event)
{
	if (output->begun != output->table)
	{
		end_table(output, false);
		output->begun = output->table;
		send_message(output, boundary(output, "begin"), false);
	}
	send_message(output, event, false);
}

/*
 * Add the row id to a row's JSON.  Consumers find a row by its columns, and the
 * row id is the one key that every table has.
 */
static JsonbValue
debezium_image(const RelataImage *image, int64 row_id)
{
	StringInfoData text;

	if (image == NULL)
		return RELATA_JSON_NULL;
	initStringInfo(&text);
	relata_json_append(&text, &image->columns);
	text.len--;
	appendStringInfo(&text, "%s\"%s\":%lld}", text.len > 1 ? "," : "",
					 relata_columns[RELATA_ROW_ID].name, (long long) row_id);
	return relata_json_ready(text.data, text.len);
}

static void
send_debezium(RelataOutput *output, const char *op, const RelataRowEvent *row)
{
	JsonbValue source = relata_json_object(11);
	JsonbValue envelope = relata_json_object(5);

	relata_json_put(&source, "db", relata_json_string(output->database));
	relata_json_put(&source, "lsn", relata_json_integer((int64) output->transaction->final_lsn));
	relata_json_put(&source, "txId", relata_json_integer(output->transaction->xid));
	relata_json_put(&source, "table", relata_json_string(output->table->name));
	relata_json_put(&source, "ts_ms",
					relata_json_integer((output->stamp + UNIX_EPOCH_USECS) / 1000));
	relata_json_put(&source, "ts_us", relata_json_integer(output->stamp + UNIX_EPOCH_USECS));
	relata_json_put(&source, "schema", relata_json_string(output->table->schema));
	relata_json_put(&source, "snapshot", relata_json_string("false"));
	relata_json_put(&source, "connector", relata_json_string("relata"));
	relata_json_put(&source, "provenance", relata_event_provenance(row));
	if (row->op != NULL)
		relata_json_put(&source, "cause", relata_json_string(row->op));

	relata_json_put(&envelope, "op", relata_json_string(op));
	relata_json_put(&envelope, "after", debezium_image(row->images[RELATA_AFTER], row->row_id));
	relata_json_put(&envelope, "ts_ms",
					relata_json_integer((GetCurrentTimestamp() + UNIX_EPOCH_USECS) / 1000));
	relata_json_put(&envelope, "before", debezium_image(row->images[RELATA_BEFORE], row->row_id));
	relata_json_put(&envelope, "source", source);
	hold(output, envelope);
}

/* Send the event for one row of output->table. */
void
relata_output_row(RelataOutput *output, const RelataRowEvent *row)
{
	bool was_live = row->images[RELATA_BEFORE] != NULL;

	if (!output->debezium)
		send_event(output, relata_event_row(row));
	else if (row->images[RELATA_AFTER] != NULL)
		send_debezium(output, was_live ? "u" : "c", row);
	else if (was_live)
		send_debezium(output, "d", row);
}

static JsonbValue
schema_of(const RelataRevision *revision)
{
	if (revision == NULL)
		return RELATA_JSON_NULL;
	return relata_event_revision(revision, relata_revision_key(revision));
}

/* Send a "schema" event, except in Debezium's format, which has none for PostgreSQL. */
void
relata_output_schema(RelataOutput *output, const RelataRevision *before,
					 const RelataRevision *after)
{
	relata_value_text_pin_settings();
	if (!output->debezium)
		send_event(output, relata_event_schema(output->table->qualified, output->stamp,
											   schema_of(before), schema_of(after)));
}

/* A row id of 0 stands for all rows. */
void
relata_output_forget(RelataOutput *output, int64 row_id)
{
	RelataImage nothing = {.columns = {.type = jbvObject}};
	RelataRowEvent row = {.op = "forget",
						  .row_id = row_id,
						  .images[RELATA_BEFORE] = row_id != 0 ? &nothing : NULL};

	if (output->debezium)
		send_debezium(output, row_id != 0 ? "d" : "t", &row);
	else
		send_event(output, relata_event_forget(output->table->qualified, output->stamp, row_id));
}

/* Send the event that a row's past lost these columns.  Debezium's format has only live rows. */
void
relata_output_forget_columns(RelataOutput *output, int64 row_id, const List *columns)
{
	if (!output->debezium)
		send_event(output, relata_event_forget_columns(output->table->qualified, output->stamp,
													   row_id, columns));
}

/* Send the event that output->table was dropped.  Debezium's format calls that a truncation. */
void
relata_output_drop(RelataOutput *output)
{
	if (output->debezium)
		send_debezium(output, "t", &(RelataRowEvent){.op = "drop"});
	else
		send_event(output, relata_event_new("drop", output->table->qualified, output->stamp));
}

/*
 * Send the transaction's last message.  Returns false if the transaction had
 * nothing to send.
 */
bool
relata_output_finish(RelataOutput *output)
{
	end_table(output, true);
	if (output->held->len == 0)
		return output->begun != NULL;
	send_held(output, true);
	return true;
}
