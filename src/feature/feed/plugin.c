/*-------------------------------------------------------------------------
 * plugin.c
 *		The logical decoding output plugin "relata".
 *
 * A transaction takes its stamp and writes its history last, so nothing is sent before
 * its commit has been decoded.  A prepared one is decoded at COMMIT PREPARED.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "replication/output_plugin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "feature/feed/forgotten_key.h"
#include "feature/feed/plugin_handover.h"
#include "feature/feed/plugin_messages.h"
#include "feature/feed/plugin_net_change.h"
#include "feature/feed/utf8_output.h"

/* While we send nothing, the walsender must still answer its client. */
#define CHANGES_BETWEEN_KEEPALIVES 1000

/* A small transaction fits in this, and so calls malloc() for nothing. */
#define KEPT_MEMORY ((Size) 32 * 1024)

typedef struct Plugin
{
	RelataClient client;
	MemoryContext per_transaction;
	MemoryContext per_row;
	RelataDecoded *decoded;
	uint64 changes;
	bool creates_slot;
} Plugin;

/* A walsender has no transaction now, nor for a message that belongs to none. */
static void
in_transaction(void (*work)(RelataClient *), RelataClient *client)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	bool own_transaction = !IsTransactionOrTransactionBlock();

	if (own_transaction)
		StartTransactionCommand();
	MemoryContextSwitchTo(context);
	work(client);
	if (own_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

static void
prepare_client(RelataClient *client)
{
	client->database = get_database_name(MyDatabaseId);
	client->conversion = relata_utf8_conversion();
	if (client->options.after.tables != NULL)
		relata_handover_check(client->decoding->slot, &client->options.after);
}

static void
note_start(RelataClient *client)
{
	relata_handover_note_start(client->decoding->slot);
}

static void
start(LogicalDecodingContext *client, OutputPluginOptions *output, bool is_init)
{
	MemoryContext caller = MemoryContextSwitchTo(client->context);
	Plugin *plugin = palloc0_object(Plugin);

	plugin->client.decoding = client;
	plugin->client.options = relata_plugin_options(client->output_plugin_options);
	initStringInfo(&plugin->client.held);
	initStringInfo(&plugin->client.boundary);
	plugin->creates_slot = is_init;
	if (!is_init)
		in_transaction(prepare_client, &plugin->client);
	plugin->per_transaction = AllocSetContextCreate(client->context, "relata decoded transaction",
													0, KEPT_MEMORY, ALLOCSET_DEFAULT_MAXSIZE);
	plugin->per_row = AllocSetContextCreate(client->context, "relata decoded row", 0, KEPT_MEMORY,
											ALLOCSET_DEFAULT_MAXSIZE);
	client->output_plugin_private = plugin;
	output->output_type = OUTPUT_PLUGIN_TEXTUAL_OUTPUT;

	/* Adoption and some ALTERs make their versions in a rewrite. */
	output->receive_rewrites = true;
	MemoryContextSwitchTo(caller);
}

/* A new slot has found its starting point by now. */
static void
stop(LogicalDecodingContext *client)
{
	Plugin *plugin = client->output_plugin_private;

	if (plugin->creates_slot)
		in_transaction(note_start, &plugin->client);
}

static void
on_begin(LogicalDecodingContext *client, ReorderBufferTXN *transaction)
{
	Plugin *plugin = client->output_plugin_private;
	MemoryContext caller = MemoryContextSwitchTo(plugin->per_transaction);

	plugin->decoded = relata_decoded_begin(&plugin->client.options);
	MemoryContextSwitchTo(caller);
}

static void
on_change(LogicalDecodingContext *client, ReorderBufferTXN *transaction, Relation rel,
		  ReorderBufferChange *change)
{
	Plugin *plugin = client->output_plugin_private;
	MemoryContext caller = MemoryContextSwitchTo(plugin->per_row);

	relata_decoded_change(plugin->decoded, rel, change, rbtxn_has_catalog_changes(transaction));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(plugin->per_row);
	if (++plugin->changes % CHANGES_BETWEEN_KEEPALIVES == 0)
		OutputPluginUpdateProgress(client, false);
}

static void
on_truncate(LogicalDecodingContext *client, ReorderBufferTXN *transaction, int count,
			Relation rels[], ReorderBufferChange *change)
{
	for (int i = 0; i < count; i++)
		relata_decoded_truncate(((Plugin *) client->output_plugin_private)->decoded,
								RelationGetRelid(rels[i]));
}

static void
on_message(LogicalDecodingContext *client, ReorderBufferTXN *transaction, XLogRecPtr lsn,
		   bool transactional, const char *prefix, Size size, const char *content)
{
	Plugin *plugin = client->output_plugin_private;
	MemoryContext caller = MemoryContextSwitchTo(plugin->per_row);

	if (transactional)
		relata_decoded_message(plugin->decoded, lsn, prefix, content, size);
	else if (plugin->client.options.messages && strcmp(prefix, RELATA_FORGOTTEN_KEY_PREFIX) != 0)
	{
		RelataOutput *output = relata_output_begin(&plugin->client, NULL, lsn, DT_NOBEGIN);

		relata_message_send(output, lsn, prefix, content, size, true);
		relata_output_finish(output);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(plugin->per_row);
}

static void
on_commit(LogicalDecodingContext *client, ReorderBufferTXN *transaction, XLogRecPtr lsn)
{
	Plugin *plugin = client->output_plugin_private;
	MemoryContext caller = MemoryContextSwitchTo(plugin->per_transaction);
	RelataOutput *output =
		relata_output_begin(&plugin->client, transaction, transaction->final_lsn,
							plugin->decoded->restores ? DT_NOBEGIN : plugin->decoded->stamp);

	relata_decoded_send(plugin->decoded, output, plugin->per_row);
	relata_decoded_send_messages(plugin->decoded, output, plugin->per_row);
	OutputPluginUpdateProgress(client, !relata_output_finish(output));
	plugin->client.last_commit = transaction->final_lsn;
	relata_decoded_end(plugin->decoded);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(plugin->per_transaction);
}

PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

/* Entry point of the output plugin: give logical decoding its callbacks. */
void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = start;
	callbacks->shutdown_cb = stop;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->message_cb = on_message;
	callbacks->commit_cb = on_commit;
}
