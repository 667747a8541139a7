/*-------------------------------------------------------------------------
 * plugin_transaction.c
 *		What WAL tells of one transaction.
 *
 * A row's new version is the last provisional tuple of the table, and its old one is
 * the tuple that went to history.  So stamping, compaction and erasure, which write
 * neither, leave no trace here.  Only catalogs can be read as they were: all else that
 * we know comes from what the transaction inserted into relata's logs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/table/tag.h"
#include "feature/feed/plugin_layout.h"
#include "feature/feed/plugin_transaction.h"
#include "feature/feed/plugin_value_text.h"

#define TRACES_OF_AN_UPDATE 2

typedef struct Truncation
{
	Oid relid;
	int64 sequence;
} Truncation;

/*
 * Begin to collect one transaction's changes.  The current memory context must
 * last until relata_decoded_end().
 */
RelataDecoded *
relata_decoded_begin(const RelataPluginOptions *options)
{
	RelataDecoded *decoded = palloc_object(RelataDecoded);

	*decoded =
		(RelataDecoded){.context = CurrentMemoryContext, .options = options, .stamp = DT_NOBEGIN};
	relata_value_text_begin();
	return decoded;
}

/* Find or make the entry for a table that the transaction touches. */
RelataDecodedTable *
relata_decoded_table(RelataDecoded *decoded, uint64 id)
{
	MemoryContext caller;
	RelataDecodedTable *table;

	for (int i = list_length(decoded->tables) - 1; i >= 0; i--)
		if (((RelataDecodedTable *) list_nth(decoded->tables, i))->id == id)
			return list_nth(decoded->tables, i);
	caller = MemoryContextSwitchTo(decoded->context);
	table = palloc_object(RelataDecodedTable);
	*table = (RelataDecodedTable){.id = id, .number = list_length(decoded->tables)};
	decoded->tables = lappend(decoded->tables, table);
	MemoryContextSwitchTo(caller);
	return table;
}

/* A rewrite fills a new relation, on behalf of one that adoption has only labelled so far. */
static RelataTable
rewritten_table(Relation rel)
{
	RelataTable table = *relata_relation(RelationGetRelid(rel));
	const char *id;

	table.relid = table.root = rel->rd_rel->relrewrite;
	if (get_rel_relispartition(table.relid))
		table.root = llast_oid(get_partition_ancestors(table.relid));
	id = relata_label_value(table.root, "id");
	table.id = id != NULL ? strtou64(id, NULL, 16) : 0;
	return table;
}

/* Fill in what a tuple says of its row.  Returns false if that is nothing. */
static bool
classify(RelataSpooled *head, const RelataTable *table, ReorderBufferChangeType action,
		 const Datum *values, const bool *nulls)
{
	const AttrNumber *attnums = table->attnums;
	bool inserted = action == REORDER_BUFFER_CHANGE_INSERT;
	RelataVersion version;
	bool closed;

	if (table->is_segments)
		return false;

	/* The old tuple of a delete may have only its key. */
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		if (nulls[attnums[i] - 1])
			return false;
	version = (RelataVersion){
		.valid_to = DatumGetTimestampTz(values[attnums[RELATA_VALID_TO] - 1]),
		.system_from = DatumGetTimestampTz(values[attnums[RELATA_SYSTEM_FROM] - 1]),
		.system_to = DatumGetTimestampTz(values[attnums[RELATA_SYSTEM_TO] - 1]),
		.row_id = DatumGetInt64(values[attnums[RELATA_ROW_ID] - 1]),
		.tag = relata_tag_decode(values[attnums[RELATA_TAG] - 1])};
	closed = version.system_to != DT_NOEND;
	head->row_id = version.row_id;
	head->side = relata_event_side(version.tag.flags, closed);
	head->undone = action == REORDER_BUFFER_CHANGE_DELETE;
	head->written = closed ? version.system_to : version.system_from;
	head->facts = relata_version_facts(&version, table->id, RELATA_PROVISIONAL);

	/* Compaction and updates that change nothing write such tuples too. */
	head->by_import = closed ? version.tag.closed_at != 0 :
							   action == REORDER_BUFFER_CHANGE_UPDATE &&
								   (version.tag.flags & RELATA_TAG_IMPORTED);

	switch (head->side)
	{
		case RELATA_AFTER:
			return head->written == RELATA_PROVISIONAL || head->by_import ||
				   (inserted && (version.tag.flags & RELATA_TAG_IMPORTED));
		case RELATA_BEFORE:
			/* The update that stamps it may name a later writer, and only that is wanted of it. */
			head->undone = !inserted;
			return inserted || (action == REORDER_BUFFER_CHANGE_UPDATE && !head->by_import &&
								version.tag.ended_by > 1);
		case RELATA_ENDED:
			return inserted || (head->undone && head->written == RELATA_PROVISIONAL);
		default:
			/* An ended version is closed where it lies. */
			return action == REORDER_BUFFER_CHANGE_UPDATE && head->written == RELATA_PROVISIONAL;
	}
}

static void
note_tuple(RelataDecoded *decoded, Relation rel, const RelataTable *table,
		   ReorderBufferChangeType action, HeapTuple tuple)
{
	TupleDesc desc = RelationGetDescr(rel);
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	RelataSpooled head = {.relid = table->relid, .sequence = ++decoded->sequence};
	RelataDecodedTable *decoded_table;

	heap_deform_tuple(tuple, desc, values, nulls);
	if (!classify(&head, table, action, values, nulls))
		return;

	/* A rewrite of history copies all of it.  Only our own ended versions take their new shape. */
	if (table->is_history && OidIsValid(rel->rd_rel->relrewrite) &&
		(head.side != RELATA_ENDED || head.written != RELATA_PROVISIONAL))
		return;
	if (!head.undone)
		head.natts = desc->natts;
	for (int i = RELATA_SYSTEM_FROM; i < RELATA_COLUMN_COUNT; i++)
		nulls[table->attnums[i] - 1] = true;

	decoded_table = relata_decoded_table(decoded, table->id);
	head.table = decoded_table->number;
	decoded_table->order.has_before |= head.side == RELATA_BEFORE && !head.undone;
	decoded_table->order.has_after |= head.side == RELATA_AFTER;
	decoded_table->order.has_several_rows |= decoded_table->last_row_id != 0 &&
											 decoded_table->last_row_id != head.row_id;
	decoded_table->last_row_id = head.row_id;
	decoded_table->closed += head.side == RELATA_BEFORE && !head.undone;
	if (decoded->spool == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(decoded->context);

		decoded->spool = relata_spool_begin();
		MemoryContextSwitchTo(caller);
	}
	relata_spool_add(decoded->spool, &head, desc, values, nulls);
}

/* A column of one of relata's logs; 0 if it is NULL. */
static Datum
column(Relation log, HeapTuple tuple, const char *name)
{
	bool isnull;
	Datum value = heap_getattr(tuple, relata_column_in(RelationGetDescr(log), name),
							   RelationGetDescr(log), &isnull);

	return isnull ? (Datum) 0 : value;
}

/* A table has kept its keys if every part of the commit log's entry that names it says so. */
static void
note_kept_keys(RelataDecoded *decoded, const List *part)
{
	foreach_ptr(const RelataChanges, changes, part)
	{
		foreach_ptr(RelataDecodedTable, table, decoded->tables)
		{
			if (table->id != changes->table_id)
				continue;
			table->may_free_keys |= changes->may_free_keys;
			table->order.keeps_keys = !table->may_free_keys;
		}
	}
}

static void
note_commit(RelataDecoded *decoded, Relation log, HeapTuple tuple)
{
	TimestampTz stamp = DatumGetTimestampTz(column(log, tuple, "stamp"));

	decoded->restores |= decoded->stamp != DT_NOBEGIN && decoded->stamp != stamp;
	decoded->stamp = stamp;
	if (decoded->restores)
		return;
	relata_decoded_records_add(&decoded->records, decoded->context,
							   column(log, tuple, "provenance"));

	/* One row needs no order. */
	if (decoded->sequence > TRACES_OF_AN_UPDATE)
		note_kept_keys(decoded, relata_changes_decode(column(log, tuple, "changes")));
}

static void
note_event(RelataDecoded *decoded, Relation log, HeapTuple tuple)
{
	const char *kind = TextDatumGetCString(column(log, tuple, "kind"));
	bool purged = strcmp(kind, "purge") == 0;
	bool dropped = strcmp(kind, "drop") == 0 || strcmp(kind, "release") == 0;
	bool imported = strcmp(kind, "import") == 0;
	RelataDecodedTable *table;

	if (!purged && !dropped && !imported && strcmp(kind, "forget") != 0)
		return;
	table = relata_decoded_table(decoded, DatumGetUInt64(column(log, tuple, "table_id")));
	table->logged = MemoryContextStrdup(decoded->context,
										TextDatumGetCString(column(log, tuple, "table_name")));
	table->imported |= imported;
	table->purged |= purged;
	table->dropped |= dropped;
}

static void
note_removal(RelataDecoded *decoded, Relation log, HeapTuple tuple)
{
	RelataDecodedTable *table =
		relata_decoded_table(decoded, DatumGetUInt64(column(log, tuple, "table_id")));
	MemoryContext caller = MemoryContextSwitchTo(decoded->context);

	relata_id_set_add(&table->forgotten, DatumGetInt64(column(log, tuple, "first_row_id")),
					  DatumGetInt64(column(log, tuple, "last_row_id")));
	MemoryContextSwitchTo(caller);
}

static void
note_erasure(RelataDecoded *decoded, Relation log, HeapTuple tuple)
{
	MemoryContext caller = MemoryContextSwitchTo(decoded->context);
	RelataColumnErasure *erasure = relata_column_erasure_from_tuple(tuple, RelationGetDescr(log));

	if (erasure != NULL)
	{
		RelataDecodedTable *table = relata_decoded_table(decoded, erasure->table_id);

		table->column_erasures = lappend(table->column_erasures, erasure);
	}
	MemoryContextSwitchTo(caller);
}

/* The revision that a new one replaces is written again just before it. */
static void
note_revision(RelataDecoded *decoded, Relation log, HeapTuple tuple, bool is_new)
{
	MemoryContext caller = MemoryContextSwitchTo(decoded->context);
	const RelataRevision *revision = relata_revision_from_tuple(tuple, RelationGetDescr(log));
	RelataDecodedTable *table = relata_decoded_table(decoded, revision->table_id);

	*(is_new ? &table->new_revision : &table->old_revision) = revision;
	MemoryContextSwitchTo(caller);
}

static void
note_log(RelataDecoded *decoded, Relation log, ReorderBufferChangeType action, HeapTuple tuple)
{
	const char *name = RelationGetRelationName(log);

	if (action == REORDER_BUFFER_CHANGE_DELETE || OidIsValid(log->rd_rel->relrewrite))
		return;
	if (action == REORDER_BUFFER_CHANGE_INSERT && strcmp(name, "commit_log") == 0)
		note_commit(decoded, log, tuple);
	else if (strcmp(name, "schema_log") == 0)
		note_revision(decoded, log, tuple, action == REORDER_BUFFER_CHANGE_INSERT);
	else if (action != REORDER_BUFFER_CHANGE_INSERT)
		return;
	else if (strcmp(name, "event_log") == 0)
		note_event(decoded, log, tuple);
	else if (strcmp(name, "removed_rows") == 0)
		note_removal(decoded, log, tuple);
	else if (strcmp(name, "erasure_log") == 0)
		note_erasure(decoded, log, tuple);
}

/* A table's rows are deleted before it is dropped, and by the commit its key is gone. */
static void
note_key(RelataDecoded *decoded, const RelataTable *relation)
{
	RelataDecodedTable *table = relata_decoded_table(decoded, relation->id);
	const RelataTableLayout *layout;
	MemoryContext caller;

	if (table->first_key != NIL)
		return;
	relata_layouts_refresh();
	layout = relata_table_layout(relation->id);
	if (layout == NULL)
		return;
	caller = MemoryContextSwitchTo(decoded->context);
	foreach_ptr(const char, name, layout->key)
		table->first_key = lappend(table->first_key, pstrdup(name));
	MemoryContextSwitchTo(caller);
}

static bool
is_wanted(const RelataPluginOptions *options, const RelataTable *table)
{
	const RelataTableLayout *layout;

	if (options->included == NIL && options->excluded == NIL)
		return true;
	relata_layouts_refresh();
	layout = relata_table_layout(table->id);
	return layout == NULL || relata_plugin_wants(options, layout->schema, layout->name);
}

/* A companion's new tuple is half of a version.  A deleted one is enough to undo that. */
static void
note_companion(RelataDecoded *decoded, Relation rel, RelataTable companion,
			   ReorderBufferChangeType action, HeapTuple tuple)
{
	Relation history;

	companion.id = companion.belongs_to;
	if (action == REORDER_BUFFER_CHANGE_DELETE)
		note_tuple(decoded, rel, &companion, action, tuple);
	else if ((tuple = relata_pairs_take(&decoded->pairs, rel, tuple)) != NULL)
	{
		history = table_open(decoded->pairs.history, AccessShareLock);
		note_tuple(decoded, history, relata_relation(decoded->pairs.history), action, tuple);
		table_close(history, AccessShareLock);
	}
}

/*
 * Collect one decoded change, if it is to a relata table, its history or one of
 * the logs.  The caller provides a short-lived memory context.
 */
void
relata_decoded_change(RelataDecoded *decoded, Relation rel, const ReorderBufferChange *change,
					  bool has_ddl)
{
	const RelataExtension *extension = relata_extension();
	HeapTuple tuple = compat_decoded_tuple(change->action == REORDER_BUFFER_CHANGE_DELETE ?
											   change->data.tp.oldtuple :
											   change->data.tp.newtuple);
	RelataTable table;

	if (extension == NULL || tuple == NULL)
		return;
	if (RelationGetNamespace(rel) == extension->schema)
	{
		note_log(decoded, rel, change->action, tuple);
		relata_pairs_forget(&decoded->pairs);
	}

	/*
	 * A detached partition is being made a plain table.  If it comes back, its rows are new ones.
	 */
	if (OidIsValid(rel->rd_rel->relrewrite) && rel->rd_rel->relam != extension->table_am &&
		relata_table(rel->rd_rel->relrewrite) != NULL)
		relata_decoded_truncate(decoded, rel->rd_rel->relrewrite);
	if (rel->rd_rel->relam != extension->table_am && rel->rd_rel->relam != extension->history_am &&
		(rel->rd_rel->relam != extension->adopted_am || OidIsValid(rel->rd_rel->relrewrite)))
		return;
	table = OidIsValid(rel->rd_rel->relrewrite) ? rewritten_table(rel) :
												  *relata_relation(RelationGetRelid(rel));
	if (table.is_companion)
		note_companion(decoded, rel, table, change->action, tuple);

	if (has_ddl && decoded->options->format != RELATA_FORMAT_RELATA)
		note_key(decoded, &table);

	/* After DDL the name that counts is known only at commit. */
	if (table.id == 0 || !(has_ddl || is_wanted(decoded->options, &table)))
		return;
	if (table.has_columns)
		note_tuple(decoded, rel, &table, change->action, tuple);
	else if (OidIsValid(table.history) && change->action != REORDER_BUFFER_CHANGE_DELETE)
		relata_pairs_add(&decoded->pairs, decoded->context, rel, &table, change);
}

/* Note that the transaction truncated a relation, after the tuples collected so far. */
void
relata_decoded_truncate(RelataDecoded *decoded, Oid relid)
{
	Truncation truncation = {relid, decoded->sequence};
	const Truncation *last = decoded->truncations != NIL ? llast(decoded->truncations) : NULL;
	MemoryContext caller;

	if (last != NULL && last->relid == relid && last->sequence == truncation.sequence)
		return;
	caller = MemoryContextSwitchTo(decoded->context);
	decoded->truncations = lappend(decoded->truncations, relata_copy(truncation));
	MemoryContextSwitchTo(caller);
}

/* Did the transaction truncate this tuple's relation after it wrote the tuple? */
bool
relata_decoded_was_truncated(const RelataDecoded *decoded, const RelataSpooled *version)
{
	foreach_ptr(Truncation, truncation, decoded->truncations)
		if (truncation->relid == version->relid &&
			truncation->sequence >= version->sequence)
			return true;
	return false;
}

/* Release a decoded transaction's temporary files, and restore the settings that it pinned. */
void
relata_decoded_end(RelataDecoded *decoded)
{
	if (decoded->spool != NULL)
		relata_spool_end(decoded->spool);
	foreach_ptr(Tuplesortstate, sort, decoded->sorts)
		tuplesort_end(sort);
	relata_decoded_records_end(&decoded->records);
	relata_value_text_end();
}
