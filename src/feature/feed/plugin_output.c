/*-------------------------------------------------------------------------
 * plugin_output.c
 *		Send events to the client, in the format that it chose.
 *
 * A client confirms the WAL position of the last message that it has stored, and gets
 * nothing again from before there.  So only the last message of a transaction may carry
 * the position of its commit.  Debezium's formats may have no message to close a transaction,
 * so there each is held until we know whether it is the last.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/value/json_writer.h"
#include "feature/feed/plugin_output.h"
#include "feature/feed/plugin_value_text.h"
#include "feature/feed/position.h"
#include "feature/feed/schema_object.h"
#include "feature/feed/utf8_output.h"

/* Returns where the message's own text will start, after the protocol's header. */
static int
begin_message(const RelataOutput *output, bool last)
{
	CHECK_FOR_INTERRUPTS();
	OutputPluginPrepareWrite(output->client->decoding, last);
	return output->client->decoding->out->len;
}

static void
end_message(RelataOutput *output, int start, bool last)
{
	relata_utf8_escape(output->client->decoding->out, start, output->client->conversion);
	OutputPluginWrite(output->client->decoding, last);
	output->sent = true;
}

static void
send_message(RelataOutput *output, JsonbValue event, bool last)
{
	int start = begin_message(output, last);

	relata_json_append(output->client->decoding->out, &event);
	end_message(output, start, last);
}

static void
send_held(RelataOutput *output, bool last)
{
	StringInfo held = &output->client->held;

	if (held->len > 0)
		send_message(output, relata_json_ready(held->data, held->len), last);
	resetStringInfo(held);
}

static void
hold(void *argument, JsonbValue event)
{
	RelataOutput *output = argument;

	send_held(output, false);
	relata_json_append(&output->client->held, &event);
}

/*
 * Begin the output for a transaction that commits at "lsn".  With no transaction, it is for the
 * logical message there.  The current memory context must last until relata_output_finish().
 */
RelataOutput *
relata_output_begin(RelataClient *client, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
					TimestampTz stamp)
{
	RelataOutput *output = palloc_object(RelataOutput);

	*output = (RelataOutput){.client = client,
							 .xid = transaction != NULL ? transaction->xid : InvalidTransactionId,
							 .stamp = stamp};
	if (client->options.format == RELATA_FORMAT_RELATA)
		return output;
	if (stamp == DT_NOBEGIN)
		stamp = transaction != NULL ? transaction->xact_time.commit_time : GetCurrentTimestamp();
	output->debezium = palloc_object(RelataDebezium);
	*output->debezium = (RelataDebezium){.options = &client->options,
										 .database = client->database,
										 .context = CurrentMemoryContext,
										 .send = hold,
										 .argument = output,
										 .xid = output->xid,
										 .lsn = lsn,
										 .previous_commit = client->last_commit,
										 .time = stamp};
	return output;
}

static void
end_table(RelataOutput *output, bool last)
{
	const StringInfoData *shared = &output->client->boundary;
	JsonbValue is_last = relata_json_boolean(last);
	RelataJsonWriter out;
	int start;

	if (output->begun == NULL)
		return;
	start = begin_message(output, last);
	out = relata_writer_open(output->client->decoding->out, 0);
	relata_writer_plain(&out, "op", "commit");
	relata_writer_integer(&out, "xid", output->xid);
	relata_writer_value(&out, "last", &is_last);
	appendBinaryStringInfo(out.text, shared->data, shared->len);
	end_message(output, start, last);
}

static void
enter_table(RelataOutput *output)
{
	RelataJsonWriter out;
	int start;
	int shared;

	if (output->begun == output->table)
		return;
	end_table(output, false);
	output->begun = output->table;
	start = begin_message(output, false);
	out = relata_writer_open(output->client->decoding->out, 0);
	relata_writer_plain(&out, "op", "begin");
	relata_writer_integer(&out, "xid", output->xid);
	shared = out.text->len;
	relata_writer_string(&out, "table", output->table->qualified);
	relata_writer_plain(&out, "position", relata_position_text(output->table->id, output->stamp));
	relata_writer_value(&out, "previous", NULL);
	relata_writer_time(&out, "system_time", output->stamp);
	relata_writer_close(&out);
	resetStringInfo(&output->client->boundary);
	appendBinaryStringInfo(&output->client->boundary, out.text->data + shared,
						   out.text->len - shared);
	end_message(output, start, false);
}

static void
send_event(RelataOutput *output, JsonbValue event)
{
	enter_table(output);
	send_message(output, event, false);
}

/* Return the writer of Debezium's formats, ready for an event of output->table. */
static RelataDebezium *
debezium_for_table(const RelataOutput *output)
{
	output->debezium->schema = output->table->schema;
	output->debezium->table = output->table->name;
	output->debezium->row_id_name = relata_column_name(output->table->history, RELATA_ROW_ID);
	return output->debezium;
}

/* Send the event for one row of output->table.  "key_is_taken" is as for relata_debezium_row(). */
void
relata_output_row(RelataOutput *output, const RelataRowEvent *row, bool key_is_taken)
{
	if (output->debezium == NULL)
	{
		int start;

		enter_table(output);
		start = begin_message(output, false);
		relata_event_row_append(output->client->decoding->out, row);
		end_message(output, start, false);
	}
	else
		relata_debezium_row(debezium_for_table(output), row, key_is_taken);
}

static JsonbValue
schema_of(const RelataOutput *output, const RelataRevision *revision, const RelataRevision *newest)
{
	if (revision == NULL)
		return RELATA_JSON_NULL;
	return relata_schema_object(revision, list_make1(unconstify(RelataRevision *, newest)),
								output->table->relid, output->table->history);
}

/* Send a "schema" event, except in Debezium's format, which has none for PostgreSQL. */
void
relata_output_schema(RelataOutput *output, const RelataRevision *before,
					 const RelataRevision *after)
{
	relata_value_text_pin_settings();
	if (output->debezium == NULL)
		send_event(output, relata_event_schema(output->table->qualified, output->stamp,
											   schema_of(output, before, after),
											   schema_of(output, after, after)));
}

/* Send the event that a row was erased, with the key that it had if it was live.  0 is all rows. */
void
relata_output_forget(RelataOutput *output, int64 row_id, JsonbValue key)
{
	if (output->debezium == NULL)
	{
		JsonbValue event = relata_event_forget(output->table->qualified, output->stamp, row_id);

		relata_json_put(&event, "key", key);
		send_event(output, event);
	}
	else if (row_id == 0)
		relata_debezium_truncate(debezium_for_table(output), "forget");
	else
		relata_debezium_forget(debezium_for_table(output), row_id, key, output->table->key != NIL);
}

/* Send the event that a row's past lost these columns.  Debezium's format has only live rows. */
void
relata_output_forget_columns(RelataOutput *output, int64 row_id, const List *columns)
{
	if (output->debezium == NULL)
		send_event(output, relata_event_forget_columns(output->table->qualified, output->stamp,
													   row_id, columns));
}

/* Send the event that output->table was dropped.  Debezium's format calls that a truncation. */
void
relata_output_drop(RelataOutput *output)
{
	if (output->debezium)
		relata_debezium_truncate(debezium_for_table(output), "drop");
	else
		send_event(output, relata_event_new("drop", output->table->qualified, output->stamp));
}

/* Send a logical message.  "last" says that no event follows it, but perhaps a "commit". */
void
relata_output_message(RelataOutput *output, const RelataMessage *message, bool last)
{
	bool transactional = TransactionIdIsValid(output->xid);
	JsonbValue event;

	if (output->debezium != NULL)
	{
		relata_debezium_message(output->debezium, message->prefix, message->base64);
		return;
	}
	last &= output->begun == NULL;
	event = relata_json_object(9);
	relata_json_put(&event, "op", relata_json_string("message"));
	relata_json_put(&event, "lsn",
					relata_json_string(psprintf("%X/%X", LSN_FORMAT_ARGS(message->lsn))));
	relata_json_put(&event, "xid",
					transactional ? relata_json_integer(output->xid) : RELATA_JSON_NULL);
	relata_json_put(&event, "last", relata_json_boolean(last));
	relata_json_put(&event, "table", RELATA_JSON_NULL);
	if (message->text.type == jbvNull)
		relata_json_put(&event, "base64", message->base64);
	relata_json_put(&event, "prefix", message->prefix);
	relata_json_put(&event, "content", message->text);
	relata_json_put(&event, "system_time",
					output->stamp != DT_NOBEGIN ? relata_json_time(output->stamp) :
												  RELATA_JSON_NULL);
	send_message(output, event, last);
}

/*
 * Send the transaction's last message.  Returns false if the transaction had
 * nothing to send.
 */
bool
relata_output_finish(RelataOutput *output)
{
	if (output->debezium != NULL)
	{
		relata_debezium_finish(output->debezium);
		send_held(output, true);
	}
	else
		end_table(output, true);
	return output->sent;
}
