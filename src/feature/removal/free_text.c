/*-------------------------------------------------------------------------
 * free_text.c
 *		Take erased values out of the free text in relata's own tables.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"
#include "core/clock/event_log.h"
#include "core/common/own_sql.h"
#include "core/provenance/actor.h"
#include "feature/exhibit/terms.h"
#include "feature/removal/free_text.h"

/* What to do with a row whose text concerns a loss. */
typedef void (*Action)(RelataLoss *loss, Relation rel, HeapTuple tuple, int column);

/* What is left of a context, which must stay JSON. */
#define ERASED_CONTEXT "{\"erased\": true}"

static bool
is_column(Relation rel, int column, const char *name)
{
	return namestrcmp(&TupleDescAttr(RelationGetDescr(rel), column - 1)->attname, name) == 0;
}

static bool
concerns(const RelataLoss *loss, uint64 table_id, Relation rel, int column, const char *text)
{
	if (is_column(rel, column, "actor") && relata_loss_names_actor(loss, text))
		return relata_loss_reaches(loss, table_id);
	return relata_loss_concerns(loss, table_id,
								is_column(rel, column, "context") ? relata_context_words(text) :
																	text);
}

/*
 * Go through the rows of a table whose text in a column concerns the loss; with no action, stop
 * at the first.  The table has a column "table_id".  Returns whether there was one.
 */
static bool
find_mentions(RelataLoss *loss, const char *table, const char *column_name, Action action)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "relata free text", ALLOCSET_DEFAULT_SIZES);
	Relation rel = relata_extension_open(table, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(rel);
	int column = get_attnum(RelationGetRelid(rel), column_name);
	int id_column = get_attnum(RelationGetRelid(rel), "table_id");
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan = systable_beginscan(rel, InvalidOid, false, snapshot, 0, NULL);
	bool found = false;
	HeapTuple tuple;

	while ((action != NULL || !found) && (tuple = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		Datum value = heap_getattr(tuple, column, desc, &isnull);

		CHECK_FOR_INTERRUPTS();
		if (isnull)
			continue;
		MemoryContextSwitchTo(scratch);
		if (concerns(loss, DatumGetUInt64(heap_getattr(tuple, id_column, desc, &isnull)), rel,
					 column, TextDatumGetCString(value)))
		{
			found = true;
			if (action != NULL)
				action(loss, rel, tuple, column);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	MemoryContextDelete(scratch);
	return found;
}

static char *
text_in(Relation rel, HeapTuple tuple, int column)
{
	bool isnull;

	return TextDatumGetCString(heap_getattr(tuple, column, RelationGetDescr(rel), &isnull));
}

/*
 * Update one row, replacing the mentions in a column with "[erased]".  A
 * mention with doubled quotes cannot be replaced in place, so then the whole
 * text is.  So is a context, and an actor, who takes the context along.
 */
static void
blank_row(RelataLoss *loss, Relation rel, HeapTuple tuple, int column)
{
	TupleDesc desc = RelationGetDescr(rel);
	const char *blanked = relata_loss_blank(loss, text_in(rel, tuple, column));
	bool is_actor = is_column(rel, column, "actor");
	bool has_quotes = strstr(blanked, "''") != NULL && relata_loss_is_mentioned(loss, blanked);
	int columns[] = {column, is_actor ? get_attnum(RelationGetRelid(rel), "context") : 0};
	Datum values[] = {CStringGetTextDatum(is_column(rel, column, "context") ? ERASED_CONTEXT :
										  is_actor || has_quotes			? "[erased]" :
																			  blanked),
					  CStringGetTextDatum(ERASED_CONTEXT)};
	int count = is_actor && !heap_attisnull(tuple, columns[1], desc) ? 2 : 1;

	CatalogTupleUpdate(
		rel, &tuple->t_self,
		heap_modify_tuple_by_cols(tuple, desc, count, columns, values, (bool[]){false, false}));
}

/*
 * Blank the mentions in one column of an extension table, and return whether
 * there were any.  Two erasures may want the same row, so those that have
 * something to change take a lock first.
 */
static bool
blank_column(RelataLoss *loss, const char *table, const char *column_name)
{
	if (!find_mentions(loss, table, column_name, NULL))
		return false;
	relata_commit_log_lock(true);
	find_mentions(loss, table, column_name, blank_row);
	return true;
}

/* Take mentions out of the reasons for earlier erasures. */
bool
relata_erasure_log_clear(RelataLoss *loss)
{
	return blank_column(loss, "erasure_log", "reason");
}

/* Take mentions out of what readers said of themselves, and what is left of their statements. */
bool
relata_read_log_clear(RelataLoss *loss)
{
	static const char *const columns[] = {"purpose", "statement", "actor", "context"};
	bool changed = false;

	for (size_t i = 0; i < lengthof(columns); i++)
	{
		changed |= blank_column(loss, "read_log", columns[i]);
		CommandCounterIncrement();
	}
	return changed;
}

static void
list_event(RelataLoss *loss, Relation rel, HeapTuple tuple, int column)
{
	bool isnull;
	Datum stamp = heap_getattr(tuple, EVENT_STAMP + 1, RelationGetDescr(rel), &isnull);

	relata_receipt_line(&loss->findings, "event_mentions", text_in(rel, tuple, EVENT_KIND + 1),
						relata_iso_time(DatumGetTimestampTz(stamp)));
}

/*
 * The ledger has sealed the details of events, such as the name of a hold or the text of an
 * ALTER TABLE.  They cannot be changed, so the receipt lists those that are mentions.
 */
bool
relata_events_list(RelataLoss *loss)
{
	find_mentions(loss, "event_log", "detail", list_event);
	return false;
}

/* The text of an int8multirange. */
static char *
multirange_of(const RelataIdSet *rows)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < rows->count; i++)
		appendStringInfo(out, "%s(" INT64_FORMAT "," INT64_FORMAT "]", i > 0 ? "," : "",
						 rows->ranges[i].first - 1, rows->ranges[i].last);
	return psprintf("{%s}", out->data);
}

/*
 * Forget the keys under which relata.materialize() put rows into the loss's tables.  A stream
 * out of those tables drops its own once it gets the forget event, and leaves dead tuples.
 */
bool
relata_stream_keys_clear(RelataLoss *loss)
{
	Relation rel = relata_extension_open("stream_row_log", AccessShareLock);
	bool is_used = RelationGetNumberOfBlocks(rel) > 0;

	table_close(rel, NoLock);
	if (!is_used)
		return false;
	SPI_connect();
	foreach_ptr(const RelataTableLoss, lost, loss->tables)
	{
		relata_bookkeep(
			"UPDATE relata.stream_row_log SET key = NULL"
			" WHERE table_name = $1::regclass AND key IS NOT NULL"
			" AND EXISTS (SELECT FROM relata.stream_log WHERE table_name = $1::regclass)"
			" AND copies[cardinality(copies)] <@ $2::int8multirange",
			ARG_OID(lost->table->relid),
			ARG_TEXT(loss->kind == RELATA_LOSS_TABLE ? "{(,)}" : multirange_of(&lost->rows)));
	}
	SPI_finish();
	return true;
}
