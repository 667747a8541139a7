/*-------------------------------------------------------------------------
 * plugin_net_change.c
 *		Turn the traces of a committed transaction into one event for each row.
 *
 * WAL lacks a toasted value that an update left unchanged.  It is then that of the
 * row's previous tuple: an earlier one of this transaction, or the one in history.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat.h"
#include "feature/feed/plugin_net_change.h"
#include "feature/feed/plugin_value_text.h"

typedef struct Sender
{
	RelataDecoded *decoded;
	RelataOutput *output;
	const RelataDecodedTable *table;
	RelataTableLayout *layout;
	const RelataLayout *old_layout; /* NULL unless the shape changed */
	int next_forgotten;				/* the first range that a later row may be in */
} Sender;

typedef struct Row
{
	int64 id;
	RelataSpooled *sides[RELATA_SIDES];
} Row;

/* The first version that was closed counts, and the last that was opened. */
static void
add_trace(const Sender *sender, Row *row, RelataSpooled *trace)
{
	RelataSpooled **side = &row->sides[trace->side];
	bool closed = trace->side == RELATA_BEFORE || trace->side == RELATA_CORRECTED;
	bool counts = trace->side == RELATA_AFTER || trace->written == RELATA_PROVISIONAL ||
				  trace->written == sender->decoded->stamp;

	if (counts && !closed && *side != NULL)
	{
		pfree(*side);
		*side = NULL;
	}
	if (counts && *side == NULL && !trace->undone)
		*side = trace;
	else
		pfree(trace);
}

/* Collect the spooled tuples of the table's next row.  Returns false once it has no more. */
static bool
read_row(const Sender *sender, Row *row)
{
	RelataSpool *spool = sender->decoded->spool;
	const RelataSpooled *next;

	*row = (Row){0};
	while (spool != NULL && (next = relata_spool_peek(spool)) != NULL &&
		   next->table == sender->table->number && (row->id == 0 || row->id == next->row_id))
	{
		CHECK_FOR_INTERRUPTS();
		row->id = next->row_id;
		add_trace(sender, row,
				  relata_spool_take(spool,
									next->side == RELATA_AFTER ? row->sides[RELATA_AFTER] : NULL));
	}
	return row->id != 0;
}

static const RelataSpooledValue *
value_in(const RelataSpooled *tuple, AttrNumber attnum)
{
	return tuple != NULL && attnum != InvalidAttrNumber && attnum <= tuple->natts ?
			   &tuple->values[attnum - 1] :
			   NULL;
}

/* Build a tuple's JSON.  NULL if there is no tuple, or its relation has left the table. */
static const RelataImage *
image_of(const RelataSpooled *tuple, const RelataLayout *layout, const RelataSpooled *before)
{
	RelataImage *image;
	StringInfoData text;

	if (tuple == NULL || layout == NULL)
		return NULL;
	image = palloc_object(RelataImage);
	image->verbatim = RELATA_JSON_NULL;
	initStringInfo(&text);
	for (int i = 0; i < layout->count; i++)
	{
		const RelataLayoutColumn *column = &layout->columns[i];
		const RelataSpooledValue *value = value_in(tuple, column->attnum);

		if (value == NULL)
			value = relata_layout_missing(column);
		else if (value->json == NULL)
			value = value_in(before, column->in_history);

		/* Release 1.0 closed an ended version without putting its long values in WAL. */
		if (value == NULL && tuple->side == RELATA_CORRECTED)
			value = relata_layout_missing(&(RelataLayoutColumn){0});
		if (value == NULL || value->json == NULL)
			elog(ERROR, "could not find an unchanged value of column \"%s\" in WAL", column->name);
		appendBinaryStringInfoNT(&text, column->key.data, column->key.len);
		appendBinaryStringInfoNT(&text, value->json, value->length);
		if (value->verbatim == NULL)
			continue;
		if (image->verbatim.type == jbvNull)
			image->verbatim = relata_json_object(layout->count);
		relata_json_put(&image->verbatim, column->name, relata_json_string(value->verbatim));
	}
	appendStringInfoCharMacro(&text, '}');
	image->columns = relata_json_ready(text.data, text.len);
	return image;
}

/* Did the transaction erase this row?  Rows must be asked about in order of id. */
static bool
is_forgotten(Sender *sender, int64 row_id)
{
	const RelataIdSet *set = &sender->table->forgotten;

	while (sender->next_forgotten < set->count && set->ranges[sender->next_forgotten].last < row_id)
		sender->next_forgotten++;
	return sender->next_forgotten < set->count &&
		   set->ranges[sender->next_forgotten].first <= row_id;
}

static const RelataImage *
image_of_side(const Sender *sender, const Row *row, RelataSide side)
{
	const RelataSpooled *tuple = row->sides[side];
	bool closed = side == RELATA_BEFORE || side == RELATA_CORRECTED;

	if (tuple == NULL ||
		(side == RELATA_AFTER && relata_decoded_was_truncated(sender->decoded, tuple)))
		return NULL;
	return image_of(tuple,
					closed && sender->old_layout != NULL ?
						sender->old_layout :
						relata_layout(sender->layout, tuple->relid),
					side == RELATA_AFTER ? row->sides[RELATA_BEFORE] : NULL);
}

/* WAL has the provisional time wherever the stamp was not yet known. */
static const RelataVersionFacts *
stamped(RelataVersionFacts *facts, TimestampTz stamp)
{
	facts->wrote = stamp;
	if (facts->system_from == RELATA_PROVISIONAL)
		facts->system_from = stamp;
	if (facts->origin.system_from == RELATA_PROVISIONAL)
		facts->origin.system_from = stamp;
	return facts;
}

static void
send_row(Sender *sender, const Row *row)
{
	RelataRowEvent event = {.table = sender->layout->qualified,
							.table_id = sender->layout->id,
							.stamp = sender->decoded->stamp,
							.row_id = row->id};

	if (is_forgotten(sender, row->id))
		return;
	for (RelataSide side = 0; side < RELATA_SIDES; side++)
	{
		event.images[side] = image_of_side(sender, row, side);
		if (event.images[side] != NULL)
			event.facts[side] = stamped(&row->sides[side]->facts, event.stamp);
	}
	if (relata_event_is_empty(&event))
		return;
	event.author = relata_decoded_author(
		relata_decoded_record(&sender->decoded->records, relata_event_record(&event)));
	relata_output_row(sender->output, &event);
}

/* A table that is renamed is wanted under either name. */
static bool
is_wanted(const Sender *sender)
{
	const RelataPluginOptions *options = sender->decoded->options;
	const RelataRevision *old = sender->table->old_revision;

	return sender->layout != NULL &&
		   (relata_plugin_wants(options, sender->layout->schema, sender->layout->name) ||
			(old != NULL && relata_plugin_wants(options, old->schema_name, old->table_name)));
}

static void
send_column_erasures(Sender *sender, MemoryContext scratch)
{
	foreach_ptr(const RelataColumnErasure, erasure, sender->table->column_erasures)
		for (int i = 0; i < erasure->rows.count; i++)
			for (int64 id = erasure->rows.ranges[i].first; id <= erasure->rows.ranges[i].last;
				 id++, MemoryContextReset(scratch))
				relata_output_forget_columns(sender->output, id, erasure->columns);
}

static void
send_table(Sender *sender, MemoryContext scratch)
{
	const RelataDecodedTable *table = sender->table;
	bool wanted = is_wanted(sender);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Row row;

	if (wanted && table->new_revision != NULL)
		relata_output_schema(sender->output, table->old_revision, table->new_revision);
	if (wanted && table->purged)
		relata_output_forget(sender->output, 0);
	for (; read_row(sender, &row); MemoryContextReset(scratch))
		if (wanted)
			send_row(sender, &row);
	for (int i = 0; wanted && i < table->forgotten.count; i++)
		for (int64 id = table->forgotten.ranges[i].first; id <= table->forgotten.ranges[i].last;
			 id++, MemoryContextReset(scratch))
			relata_output_forget(sender->output, id);
	if (wanted)
		send_column_erasures(sender, scratch);
	if (wanted && table->dropped)
		relata_output_drop(sender->output);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
}

/*
 * Send the events of a transaction whose commit has been decoded, table by
 * table.  Nothing is sent for one that took no stamp, or that restored a dump.
 * "scratch" is a memory context that may be reset.
 */
void
relata_decoded_send(RelataDecoded *decoded, RelataOutput *output, MemoryContext scratch)
{
	if (decoded->stamp == DT_NOBEGIN || decoded->restores || decoded->tables == NIL)
		return;
	relata_layouts_refresh();
	output->stamp = decoded->stamp;
	foreach_ptr(RelataDecodedTable, table, decoded->tables)
	{
		Sender sender = {.decoded = decoded,
						 .output = output,
						 .table = table,
						 .layout = relata_table_layout(table->id)};

		if (sender.layout == NULL && table->logged != NULL)
			sender.layout = relata_table_layout_named(table->id, table->logged);
		if (table->old_revision != NULL && sender.layout != NULL &&
			OidIsValid(sender.layout->history))
			sender.old_layout = relata_layout_in_revision(sender.layout, table->old_revision);
		relata_id_set_normalize(&table->forgotten);
		output->table = sender.layout;
		send_table(&sender, scratch);
	}
}
