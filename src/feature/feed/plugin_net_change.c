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
#include "core/table/primary_key.h"
#include "feature/feed/order.h"
#include "feature/feed/plugin_messages.h"
#include "feature/feed/plugin_net_change.h"
#include "feature/feed/plugin_taken_keys.h"
#include "feature/feed/plugin_value_text.h"

#define IMAGE_SIZE 512

typedef struct Sender
{
	RelataOrderTable order; /* comes first, so that a list of senders is one of these */
	RelataDecoded *decoded;
	RelataOutput *output;
	RelataDecodedTable *table;
	RelataTableLayout *layout;
	const List *key; /* NIL unless images need their keys */
	const List *old_key;
	RelataTakenKeys taken;
	const RelataLayout *old_layout; /* NULL unless the shape changed */
	bool wanted;
} Sender;

typedef struct Row
{
	int64 id;
	RelataSpooled *sides[RELATA_SIDES];
	TimestampTz opened_from; /* system_from of the first version that was opened */
} Row;

/* The first version that was closed counts, and the last that was opened. */
static void
add_trace(const Sender *sender, Row *row, RelataSpooled *trace)
{
	RelataSpooled **side = &row->sides[trace->side];
	bool closed = trace->side == RELATA_BEFORE || trace->side == RELATA_CORRECTED;
	bool counts = trace->side == RELATA_AFTER || trace->written == RELATA_PROVISIONAL ||
				  trace->written == sender->decoded->stamp;

	if (trace->by_import)
		counts = sender->table->imported;
	if (counts && trace->side == RELATA_AFTER)
		row->opened_from = Min(row->opened_from, trace->facts.system_from);

	/* What one transaction both imports and closes was never seen. */
	if (trace->by_import && closed && trace->facts.system_from >= row->opened_from)
	{
		counts = false;
		side = &row->sides[RELATA_AFTER];
		if (*side != NULL && (*side)->facts.system_from == trace->facts.system_from)
			*side = NULL;
	}
	if (counts && closed && trace->undone && *side != NULL)
		(*side)->facts.ended_by = trace->facts.ended_by;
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

	*row = (Row){.opened_from = DT_NOEND};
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

static bool
has_name(const List *names, const char *wanted)
{
	foreach_ptr(const char, name, names)
		if (strcmp(name, wanted) == 0)
			return true;
	return false;
}

/* "before" has the long values that an update left as they were. */
static const RelataSpooledValue *
value_of(const RelataSpooled *tuple, const RelataLayoutColumn *column, const RelataSpooled *before)
{
	const RelataSpooledValue *value = value_in(tuple, column->attnum);

	if (value == NULL)
		return relata_layout_missing(column);
	if (value->json == NULL)
		value = value_in(before, column->in_history);

	/* Release 1.0 closed an ended version without putting its long values in WAL. */
	if (value == NULL && tuple->side == RELATA_CORRECTED)
		return relata_layout_missing(&(RelataLayoutColumn){0});
	if (value == NULL || value->json == NULL)
		elog(ERROR, "could not find an unchanged value of column \"%s\" in WAL", column->name);
	return value;
}

/* Make the JSON image of a tuple.  NULL if its relation has left the table. */
static const RelataImage *
image_of(const Sender *sender, const RelataSpooled *tuple, const RelataLayout *layout,
		 const RelataSpooled *before, const List *key)
{
	RelataImage *image;
	StringInfoData text = {.maxlen = IMAGE_SIZE};
	bool wants_all = sender->decoded->options->excluded_columns == NIL;

	if (layout == NULL)
		return NULL;
	image = palloc_object(RelataImage);
	image->verbatim.type = image->key.type = jbvNull;
	if (key != NIL)
		image->key = relata_json_object(list_length(key));
	text.data = palloc(text.maxlen);
	for (int i = 0; i < layout->count; i++)
	{
		const RelataLayoutColumn *column = &layout->columns[i];
		const RelataSpooledValue *value = value_of(tuple, column, before);

		if (key != NIL && has_name(key, column->name))
			relata_json_put(&image->key, column->name,
							relata_json_ready(value->json, value->length));
		if (!wants_all &&
			!relata_layout_wants_column(sender->layout, column, sender->decoded->options))
			continue;
		relata_json_add_bytes(&text, column->key.data, column->key.len);
		relata_json_add_bytes(&text, value->json, value->length);
		if (value->verbatim == NULL)
			continue;
		if (image->verbatim.type == jbvNull)
			image->verbatim = relata_json_object(layout->count);
		relata_json_put(&image->verbatim, column->name, relata_json_string(value->verbatim));
	}
	text.data[0] = '{';
	text.len = Max(text.len, 1);
	appendStringInfoCharMacro(&text, '}');
	image->columns = relata_json_ready(text.data, text.len);

	/* No image has relata's other columns, and part of a key is no key. */
	if (key != NIL && image->key.val.object.nPairs < list_length(key))
		image->key = RELATA_JSON_NULL;
	return image;
}

/* Where the columns are in a row's tuple of one side.  NULL if it has none that counts. */
static const RelataLayout *
layout_of_side(const Sender *sender, const Row *row, RelataSide side)
{
	const RelataSpooled *tuple = row->sides[side];
	bool closed = side == RELATA_BEFORE || side == RELATA_CORRECTED;

	if (tuple == NULL ||
		(side == RELATA_AFTER &&
		 (sender->table->dropped || relata_decoded_was_truncated(sender->decoded, tuple))))
		return NULL;
	return closed && sender->old_layout != NULL ? sender->old_layout :
												  relata_layout(sender->layout, tuple->relid);
}

static const RelataImage *
image_of_side(const Sender *sender, const Row *row, RelataSide side)
{
	return image_of(sender, row->sides[side], layout_of_side(sender, row, side),
					side == RELATA_AFTER ? row->sides[RELATA_BEFORE] : NULL,
					side == RELATA_BEFORE ? sender->old_key : side == RELATA_AFTER ? sender->key :
																					 NIL);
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

/* May a later event of this table tell a sink to delete a key? */
static bool
may_delete_by_key(const Sender *sender)
{
	return sender->table->keys != NULL ||
		   (sender->decoded->options->format == RELATA_FORMAT_DEBEZIUM_RECORDS &&
			sender->table->closed > 0);
}

static void
send_row(Sender *sender, const Row *row)
{
	RelataRowEvent event = {.table = sender->layout->qualified,
							.table_id = sender->layout->id,
							.stamp = sender->decoded->stamp,
							.row_id = row->id};

	sender->table->closed -= row->sides[RELATA_BEFORE] != NULL;
	if (relata_id_set_overlaps(&sender->table->forgotten, row->id, row->id))
		return;
	for (RelataSide side = 0; side < RELATA_SIDES; side++)
	{
		if (row->sides[side] == NULL)
			continue;
		event.images[side] = image_of_side(sender, row, side);
		if (event.images[side] != NULL)
			event.facts[side] = stamped(&row->sides[side]->facts, event.stamp);
	}
	if (relata_event_is_empty(&event))
		return;
	event.author = relata_decoded_author(
		relata_decoded_record(&sender->decoded->records, relata_event_record(&event)));
	relata_output_row(sender->output, &event,
					  event.images[RELATA_BEFORE] != NULL &&
						  relata_key_is_taken(&sender->taken, &event.images[RELATA_BEFORE]->key));
	if (event.images[RELATA_AFTER] != NULL && may_delete_by_key(sender))
		relata_key_take(&sender->taken, sender->decoded->context, event.images[RELATA_BEFORE],
						event.images[RELATA_AFTER]);
}

/* A table that is renamed is wanted under either name. */
static bool
is_wanted(const Sender *sender)
{
	const RelataPluginOptions *options = sender->decoded->options;
	const RelataRevision *old = sender->table->old_revision;

	return sender->layout != NULL &&
		   relata_plugin_wants_commit(options, sender->table->id, sender->decoded->stamp) &&
		   (relata_plugin_wants(options, sender->layout->schema, sender->layout->name) ||
			(old != NULL && relata_plugin_wants(options, old->schema_name, old->table_name)));
}

static void
send_forgotten(Sender *sender, MemoryContext scratch)
{
	const RelataIdSet *rows = &sender->table->forgotten;

	for (int i = 0; i < rows->count; i++)
	{
		for (int64 id = rows->ranges[i].first; id <= rows->ranges[i].last;
			 id++, MemoryContextReset(scratch))
		{
			JsonbValue key = relata_decoded_forgotten_key(sender->table, id);

			if (relata_key_is_taken(&sender->taken, &key))
				key = RELATA_JSON_NULL;
			relata_output_forget(sender->output, id, key);
		}
	}
}

static void
find_keys(Sender *sender)
{
	const RelataRevision *old = sender->table->old_revision;
	Oid relid = sender->layout->relid;

	sender->key = OidIsValid(relid) ? sender->layout->key : sender->table->first_key;
	sender->old_key = sender->key;
	if (old != NULL)
		sender->old_key = relata_revision_key_in(old, list_make1(unconstify(RelataRevision *, old)),
												 relid, sender->layout->history);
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

/* Send what comes before a table's rows. */
static void
send_opening(Sender *sender)
{
	const RelataDecodedTable *table = sender->table;

	sender->output->table = sender->layout;
	if (sender->wanted && table->new_revision != NULL)
		relata_output_schema(sender->output, table->old_revision, table->new_revision);
	if (sender->wanted && table->purged)
		relata_output_forget(sender->output, 0, RELATA_JSON_NULL);
}

/* Send the rows of this table that are next in the spool. */
static void
send_rows(Sender *sender, MemoryContext scratch)
{
	Row row;

	sender->output->table = sender->layout;
	for (; read_row(sender, &row); MemoryContextReset(scratch))
		if (sender->wanted)
			send_row(sender, &row);
}

/* Send what comes after a table's rows. */
static void
send_closing(Sender *sender, MemoryContext scratch)
{
	const RelataDecodedTable *table = sender->table;

	if (!sender->wanted)
		return;
	sender->output->table = sender->layout;
	send_forgotten(sender, scratch);
	send_column_erasures(sender, scratch);
	if (table->dropped)
		relata_output_drop(sender->output);
}

typedef struct KeyedTuple
{
	const RelataLayout *layout; /* with today's names */
	const RelataSpooled *tuple;
	const RelataSpooled *before;
} KeyedTuple;

static bool
append_key_value(StringInfo out, const RelataOrderColumn *wanted, void *argument)
{
	const KeyedTuple *keyed = argument;

	for (int i = 0; i < keyed->layout->count; i++)
	{
		const RelataLayoutColumn *column = &keyed->layout->columns[i];
		const RelataSpooledValue *value;

		if (strcmp(column->name, wanted->name) != 0)
			continue;
		value = value_in(keyed->tuple, column->attnum);
		if (value == NULL)
			value = relata_layout_missing(column);
		else if (value->json == NULL)
			value = value_in(keyed->before, column->in_history);
		if (value == NULL || value->json == NULL)
			return false;
		appendBinaryStringInfo(out, value->json, value->length);
		return true;
	}
	return false;
}

static const uint64 *
hash_keys(const Sender *sender, const Row *row, RelataSide side)
{
	uint64 *hashes = palloc0_array(uint64, list_length(sender->order.keys));
	KeyedTuple keyed = {NULL, row->sides[side], row->sides[RELATA_BEFORE]};

	if (sender->order.keys != NIL && layout_of_side(sender, row, side) != NULL &&
		(keyed.layout = relata_layout(sender->layout, keyed.tuple->relid)) != NULL)
		relata_order_hash_keys(sender->order.keys, append_key_value, &keyed, hashes);
	return hashes;
}

/* Read the spool once for the rows' keys, and again in the order that those call for. */
static void
send_rows_in_order(RelataDecoded *decoded, const List *senders, RelataOrder *order,
				   MemoryContext scratch)
{
	RelataOrderItem item = {.last = relata_spool_keep(decoded->spool)};
	Row row;

	foreach_ptr(const Sender, sender, senders)
	{
		for (; read_row(sender, &row); MemoryContextReset(scratch))
		{
			item = (RelataOrderItem){sender->table->number, item.last,
									 relata_spool_keep(decoded->spool)};
			if (sender->wanted)
				relata_order_add(order, item, sender->order.keys,
								 hash_keys(sender, &row, RELATA_BEFORE),
								 hash_keys(sender, &row, RELATA_AFTER));
		}
	}
	while (relata_order_next(order, &item))
	{
		relata_spool_replay(decoded->spool, item.first, item.last);
		send_rows(list_nth(senders, (int) item.table), scratch);
	}
}

static Sender *
make_sender(RelataDecoded *decoded, RelataOutput *output, RelataDecodedTable *table)
{
	Sender *sender = palloc_object(Sender);

	*sender = (Sender){.decoded = decoded,
					   .output = output,
					   .table = table,
					   .layout = relata_table_layout(table->id)};
	if (sender->layout == NULL && table->logged != NULL)
		sender->layout = relata_table_layout_named(table->id, table->logged);
	if (table->old_revision != NULL && sender->layout != NULL &&
		OidIsValid(sender->layout->history))
		sender->old_layout = relata_layout_in_revision(sender->layout, table->old_revision);
	relata_id_set_normalize(&table->forgotten);
	sender->wanted = is_wanted(sender);
	if (sender->wanted)
	{
		if (output->debezium != NULL || table->keys != NULL)
			find_keys(sender);
		sender->order = table->order;
		sender->order.relid = sender->layout->relid;
		sender->order.keys = relata_order_keys(sender->layout->relid);
	}
	return sender;
}

/*
 * Send the events of a transaction whose commit has been decoded: table by table,
 * unless that could break a key.  Nothing is sent for one that took no stamp, or
 * that restored a dump.  "scratch" is a memory context that may be reset.
 */
void
relata_decoded_send(RelataDecoded *decoded, RelataOutput *output, MemoryContext scratch)
{
	List *senders = NIL;
	List *parents_first = NIL;
	RelataOrder *order = NULL;
	int erasing = 0;
	MemoryContext caller;

	if (decoded->stamp == DT_NOBEGIN || decoded->restores || decoded->tables == NIL)
		return;
	relata_layouts_refresh();
	foreach_ptr(RelataDecodedTable, table, decoded->tables)
	{
		senders = lappend(senders, make_sender(decoded, output, table));
		erasing += table->forgotten.count > 0 || table->purged;
	}
	if (relata_order_needs_rows(senders))
		order = relata_order_begin();
	if (order != NULL || erasing > 0)
		parents_first = relata_order_parents_first(senders);

	/* Once the tables are mingled, what removes rows is sent for the children first. */
	caller = MemoryContextSwitchTo(scratch);
	for (int i = list_length(parents_first) - 1; i >= 0; i--)
		send_opening(list_nth(parents_first, i));
	if (order != NULL)
		send_rows_in_order(decoded, senders, order, scratch);
	else
	{
		foreach_ptr(Sender, sender, senders)
		{
			if (parents_first == NIL)
				send_opening(sender);
			send_rows(sender, scratch);
			if (parents_first == NIL)
				send_closing(sender, scratch);
		}
	}
	for (int i = list_length(parents_first) - 1; i >= 0; i--)
		send_closing(list_nth(parents_first, i), scratch);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
}
