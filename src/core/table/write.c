/*-------------------------------------------------------------------------
 * write.c
 *		What INSERT, UPDATE and DELETE mean for a version.
 *
 * The access method calls these around heap's own routines.  They fill the
 * columns of the new tuple, and decide what the journal is told.  A version with
 * the provisional time is this transaction's own, and leaves no history.
 *
 * Callers provide a short-lived memory context.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "replication/logicalworker.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/catalog/mirror.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/provenance/settings.h"
#include "core/table/excluded_write.h"
#include "core/table/given_version.h"
#include "core/table/history.h"
#include "core/table/import_replace.h"
#include "core/table/load.h"
#include "core/table/period.h"
#include "core/table/subscribed.h"
#include "core/table/write.h"

/* A row that has left one partition, and is about to enter another. */
typedef struct Move
{
	uint64 position; /* of its entry in the journal */
	Oid relid;
	uint64 table_id;
	ItemPointerData tid;
	ItemPointerData beside;
	CommandId command;
	RelataVersion old;
	int trigger_depth;
	bool skipped; /* by a trigger on the destination */
} Move;

RelataUnchanged relata_unchanged;

static List *moves = NIL;

static int
trigger_depth(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

/*
 * Return the cache entry of a relation that the access method is writing.
 * Raises an error if it lacks relata's columns.
 */
RelataTable *
relata_write_target(Relation rel)
{
	RelataTable *table = relata_relation(RelationGetRelid(rel));

	if (table == NULL || !(table->has_columns || table->has_companion || table->is_segments))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table \"%s\" lacks the columns of a relata table",
						RelationGetRelationName(rel)),
				 errhint("Create it as a plain table, then call relata.adopt().")));
	return table;
}

/*
 * Check that an ordinary write to the table is allowed: no past time is in
 * force, its history exists, and it is not a mirror.  This also ends its
 * loading state.  Not for rows that are being restored or imported.
 */
void
relata_write_begin(RelataTable *table, Relation rel)
{
	relata_read_context_require_present(table->relid);
	relata_table_require_history(table);
	if (relata_is_mirror(table))
		relata_mirror_refuse(psprintf("write to table \"%s\"", RelationGetRelationName(rel)));
	if (table->loading)
		relata_load_finish(table, rel);
}

/* Raise an error if the version's valid period is empty or inverted. */
void
relata_write_check_period(const char *table_name, const RelataVersion *version)
{
	if (version->valid_from < version->valid_to)
		return;
	ereport(ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg("valid period of a row of table \"%s\" is %s", table_name,
					version->valid_from == version->valid_to ? "empty" : "inverted"),
			 errhint("valid_from must be earlier than valid_to. For a new row it is now, unless "
					 "given.")));
}

static void
refuse_system_column(Relation rel, RelataColumn column)
{
	ereport(ERROR,
			(errcode(ERRCODE_GENERATED_ALWAYS),
			 errmsg("cannot set column \"%s\" of table \"%s\"", relata_columns[column].name,
					RelationGetRelationName(rel)),
			 errdetail("relata assigns it."),
			 IsLogicalWorker() ? errhint("Make the table from the publisher's dump, and publish "
										 "its history; or publish only its own columns.") :
								 errhint("Leave the column out, or use relata.import() to load "
										 "history with its original times.")));
}

/* The first system column that has a value, or RELATA_COLUMN_COUNT. */
static RelataColumn
first_system_column_given(const RelataTable *table, const TupleTableSlot *slot)
{
	RelataColumn column = RELATA_SYSTEM_FROM;

	while (column < RELATA_COLUMN_COUNT && slot->tts_isnull[table->attnums[column] - 1])
		column++;
	return column;
}

/*
 * Refuse an UPDATE that sets a system column.  An UPDATE may carry the system
 * columns along, or have NULL or those of EXCLUDED in their place.
 */
static void
require_system_columns_unchanged(Relation rel, const RelataTable *table, TupleTableSlot *slot,
								 const RelataVersion *old)
{
	const int64 numbers[RELATA_COLUMN_COUNT] = {[RELATA_SYSTEM_FROM] = old->system_from,
												[RELATA_SYSTEM_TO] = old->system_to,
												[RELATA_ROW_ID] = old->row_id};

	for (RelataColumn column = RELATA_SYSTEM_FROM; column < RELATA_COLUMN_COUNT; column++)
	{
		Datum value = slot->tts_values[table->attnums[column] - 1];
		RelataRef origin;

		if (slot->tts_isnull[table->attnums[column] - 1] ||
			(column == RELATA_TAG && relata_tag_is_derivation(value, &origin)))
			continue;
		if (column == RELATA_TAG ? !datum_image_eq(value, relata_tag_encode(&old->tag), false, -1) :
								   DatumGetInt64(value) != numbers[column])
			refuse_system_column(rel, column);
	}
}

/* Take the valid period from the slot.  A NULL start leaves version's own. */
static void
read_valid_period(Relation rel, const RelataTable *table, TupleTableSlot *slot,
				  RelataVersion *version)
{
	int from = table->attnums[RELATA_VALID_FROM] - 1;
	int to = table->attnums[RELATA_VALID_TO] - 1;

	if (relata_has_period(table))
	{
		relata_version_take_new_period(version, table, rel, slot);
		return;
	}
	if (!slot->tts_isnull[from])
		version->valid_from = DatumGetTimestampTz(slot->tts_values[from]);
	version->valid_to = slot->tts_isnull[to] ? DT_NOEND : DatumGetTimestampTz(slot->tts_values[to]);
	relata_write_check_period(RelationGetRelationName(rel), version);
}

/*
 * Refuse a value for relata's valid period in a table that derives that from its own.  A write may
 * have the defaults, as EXCLUDED does, or the times of either "version" or "other".
 */
static void
require_derived_period(Relation rel, const RelataTable *table, const TupleTableSlot *slot,
					   const RelataVersion *version, const RelataVersion *other)
{
	const TimestampTz allowed[][2] = {{version->valid_from, other->valid_from},
									  {version->valid_to, other->valid_to}};
	const int places[] = {table->attnums[RELATA_VALID_FROM] - 1,
						  table->attnums[RELATA_VALID_TO] - 1};
	const Datum *values = slot->tts_values;

	if (!relata_has_period(table) || table->has_companion ||
		(DatumGetTimestampTz(values[places[0]]) == GetCurrentStatementStartTimestamp() &&
		 DatumGetTimestampTz(values[places[1]]) == DT_NOEND))
		return;
	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
		if (!slot->tts_isnull[places[end]] &&
			DatumGetTimestampTz(values[places[end]]) != allowed[end][0] &&
			DatumGetTimestampTz(values[places[end]]) != allowed[end][1])
			ereport(ERROR,
					(errcode(ERRCODE_GENERATED_ALWAYS),
					 errmsg("cannot set column \"%s\" of table \"%s\"",
							relata_columns[end].spare_name, RelationGetRelationName(rel)),
					 errdetail("relata computes it from the table's period."),
					 errhint("Set column \"%s\" instead.", NameStr(table->period.columns[end]))));
}

/*
 * Round the period to the precision of its columns.  period_plan.c leaves that
 * undone in a statement that might have come from a dump.  Not for a piece,
 * which keeps the times that its row had.
 */
static void
round_period(Relation rel, const RelataTable *table, RelataVersion *version)
{
	TupleDesc desc = RelationGetDescr(rel);

	if (relata_period_precision(desc, table->attnums) < 0)
		return;
	version->valid_from = relata_time_round(
		version->valid_from, TupleDescAttr(desc, table->attnums[RELATA_VALID_FROM] - 1)->atttypmod);
	version->valid_to = relata_time_round(
		version->valid_to, TupleDescAttr(desc, table->attnums[RELATA_VALID_TO] - 1)->atttypmod);
	relata_write_check_period(RelationGetRelationName(rel), version);
}

/*
 * Refuse a generated valid_from that is NULL.  A restore computes it again, and
 * would find no start for the row.
 */
static void
require_generated_start(Relation rel, const RelataTable *table, const TupleTableSlot *slot)
{
	int from = table->attnums[RELATA_VALID_FROM] - 1;

	if (slot->tts_isnull[from] && TupleDescAttr(RelationGetDescr(rel), from)->attgenerated)
		ereport(ERROR,
				(errcode(ERRCODE_NOT_NULL_VIOLATION),
				 errmsg("generated column \"valid_from\" of table \"%s\" is NULL",
						RelationGetRelationName(rel)),
				 errhint("Have its expression give a time for every row."),
				 errtablecol(rel, from + 1)));
}

static bool
holds_time(const TupleTableSlot *slot, AttrNumber attnum, TimestampTz time)
{
	return !slot->tts_isnull[attnum - 1] &&
		   DatumGetTimestampTz(slot->tts_values[attnum - 1]) == time;
}

/*
 * Give the slot its version.  If that changes its period, the row has passed none of the places
 * that period.c lists, and whatever the executor made of it is done again.  So it is after an
 * "old" version of release 1.0, whose stale generated values an UPDATE would keep.
 */
static void
store_version(Relation rel, const RelataTable *table, TupleTableSlot *slot,
			  const RelataVersion *version, const RelataVersion *old)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	bool may_be_stale = old != NULL && !(old->tag.flags & RELATA_TAG_FORMAT_2) &&
						constraints != NULL && constraints->has_generated_stored;
	bool was_final = relata_has_period(table) ||
					 (holds_time(slot, table->attnums[RELATA_VALID_FROM], version->valid_from) &&
					  holds_time(slot, table->attnums[RELATA_VALID_TO], version->valid_to));

	require_generated_start(rel, table, slot);
	if ((was_final && !may_be_stale) || !(relata_dependents_of(rel) & RELATA_ON_PERIOD))
		relata_version_set(slot, table->attnums, version);
	else
	{
		RelataDependents *dependents = relata_dependents_begin(rel, RELATA_ON_PERIOD);

		relata_version_set_checked(slot, table->attnums, version, dependents);
		relata_dependents_end(dependents);
	}
	relata_history_require_room(rel, table, slot);
}

/*
 * Apply relata.derived_from, which overrides the origin that we inferred.  It
 * is ignored if it would make a version derive from itself.
 */
void
relata_write_apply_stated_origin(RelataVersion *version)
{
	const RelataRef *stated = &relata_settings.derived_from;

	/* A piece holds only what its row had, and holds and erasure find it by that origin. */
	if ((version->tag.flags & RELATA_TAG_PIECE) || relata_version_has_returned(version))
		return;
	if (stated->row_id == 0 ||
		(stated->row_id == version->row_id && stated->system_from == RELATA_PROVISIONAL))
		return;
	version->tag.has_origin = true;
	version->tag.derived_from = *stated;
}

/* The version that follows "old", with the valid period and any origin that the slot asks for. */
static RelataVersion
successor(Relation rel, const RelataTable *table, TupleTableSlot *slot, const RelataVersion *old)
{
	RelataVersion version = *old;
	int tag = table->attnums[RELATA_TAG] - 1;
	RelataRef origin;

	require_system_columns_unchanged(rel, table, slot, old);
	if (relata_import_succeeds(table, old, &version))
		return version;
	read_valid_period(rel, table, slot, &version);
	require_derived_period(rel, table, slot, &version, old);
	relata_version_succeed(&version, relata_record_current());
	if (!slot->tts_isnull[tag] && relata_tag_is_derivation(slot->tts_values[tag], &origin) &&
		origin.system_from != RELATA_PROVISIONAL)
	{
		version.tag.has_origin = true;
		version.tag.derived_from = origin;
	}
	relata_write_apply_stated_origin(&version);
	return version;
}

/* Are the periods of this table's rows meant, or only a by-product of when they were written? */
static bool
states_periods(const RelataTable *table)
{
	return table->has_timeline_key || relata_has_period(table) ||
		   (table->has_columns && table->declares[RELATA_VALID_FROM]);
}

/*
 * The journal's flags for the checks that an update owes.  A row of this transaction may still
 * await its own check, and then its successor is checked instead.
 */
static uint8
key_flags(const RelataTable *table, const RelataVersion *old, const RelataVersion *new,
		  bool new_key)
{
	const uint64 *marks = relata_journal_marks;
	uint64 checked = marks[table->has_deferred_key ? JOURNAL_MARK_DEFERRED : JOURNAL_MARK_CHECKED];
	bool own = old->system_from == RELATA_PROVISIONAL;
	bool owed = table->has_timeline_key ? marks[JOURNAL_MARK_LAST_KEY] > checked :
										  marks[JOURNAL_MARK_LAST_STATED] > checked;

	if (new->valid_from < old->valid_from || new->valid_to > old->valid_to ||
		(new_key && states_periods(table)) ||
		(own && owed && relata_table_start_column(table) != NULL))
		return JOURNAL_NEW_KEY | JOURNAL_STATED;
	if (table->has_timeline_key &&
		(new->valid_from != old->valid_from || new->valid_to != old->valid_to))
		return JOURNAL_NEW_KEY;
	return 0;
}

static Move *
take_move(const RelataTable *table, const TupleTableSlot *slot)
{
	int row_id = table->attnums[RELATA_ROW_ID] - 1;
	ListCell *cell;

	foreach(cell, moves)
	{
		Move *move = lfirst(cell);

		if (move->table_id == table->id && !slot->tts_isnull[row_id] &&
			DatumGetInt64(slot->tts_values[row_id]) == move->old.row_id)
		{
			moves = list_delete_cell(moves, cell);
			return move;
		}
	}
	return NULL;
}

/*
 * Fill in relata's columns of a row that is about to be inserted.  Normally it
 * begins a new row.  One that has system columns already is either arriving
 * from another partition, or being loaded; otherwise it is refused.
 *
 * Returns the flags for the new tuple's journal entry, or 0 if it needs none.
 */
uint8
relata_write_before_insert(Relation rel, RelataTable *table, TupleTableSlot *slot)
{
	TimestampTz now = relata_period_now(RelationGetDescr(rel), table->attnums);
	RelataVersion version = {.valid_from = now,
							 .valid_to = DT_NOEND,
							 .system_from = RELATA_PROVISIONAL,
							 .system_to = DT_NOEND,
							 .tag.flags = RELATA_TAG_FIRST};
	RelataColumn given;

	slot_getallattrs(slot);
	given = first_system_column_given(table, slot);
	if (given == RELATA_TAG)
		version.tag.has_origin =
			relata_tag_is_derivation(slot->tts_values[table->attnums[RELATA_TAG] - 1],
									 &version.tag.derived_from);
	if (version.tag.has_origin &&
		relata_tag_is_piece(slot->tts_values[table->attnums[RELATA_TAG] - 1]))
		version.tag.flags |= RELATA_TAG_PIECE;
	if (given != RELATA_COLUMN_COUNT && !version.tag.has_origin)
	{
		Move *move = take_move(table, slot);

		if (move != NULL)
		{
			RelataVersion old = move->old;

			pfree(move);
			version = successor(rel, table, slot, &old);
			store_version(rel, table, slot, &version, NULL);
			if (version.system_from != RELATA_PROVISIONAL)
				return 0;
			return JOURNAL_OPEN | JOURNAL_NEW_KEY | key_flags(table, &old, &version, true);
		}
		if (!relata_load_accept(rel, table, slot))
			refuse_system_column(rel, given);
		return 0;
	}

	relata_write_begin(table, rel);
	read_valid_period(rel, table, slot, &version);
	if (!(version.tag.flags & RELATA_TAG_PIECE))
		require_derived_period(rel, table, slot, &version,
							   &(RelataVersion){.valid_from = now, .valid_to = DT_NOEND});
	if (!version.tag.has_origin)
		round_period(rel, table, &version);
	relata_version_begin_row(&version);
	if (relata_id_giver != NULL)
		relata_id_giver->give(relata_id_giver, rel, &version);
	relata_write_apply_stated_origin(&version);
	store_version(rel, table, slot, &version, NULL);

	if (version.tag.flags & RELATA_TAG_PIECE)
		return JOURNAL_OPEN | JOURNAL_NEW_KEY;

	/* A start that is generated, or in a column of the user's, cannot be moved. */
	if (version.valid_from != now || relata_has_period(table) ||
		TupleDescAttr(RelationGetDescr(rel), table->attnums[RELATA_VALID_FROM] - 1)->attgenerated)
		return JOURNAL_OPEN | JOURNAL_NEW_KEY | JOURNAL_STATED;
	return JOURNAL_OPEN | JOURNAL_NEW_KEY | JOURNAL_FROM_NOW;
}

/* Did this transaction store the tuple that a table's slot holds? */
bool
relata_write_is_own(TupleTableSlot *slot)
{
	bool isnull;

	return TransactionIdIsCurrentTransactionId(
		DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &isnull)));
}

/*
 * Refuse to replace or delete a committed row that still has the provisional
 * time, as a tool that copies rows can leave it.  It would be taken for this
 * transaction's own, and be lost from history.
 */
void
relata_write_require_stamp(Relation rel, TupleTableSlot *slot, const RelataVersion *version)
{
	if (version->system_from == RELATA_PROVISIONAL && !relata_write_is_own(slot))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("could not replace a row of table \"%s\" that has lost its system time",
						RelationGetRelationName(rel)),
				 errdetail("The row is committed, and has the provisional time."),
				 errhint("Call relata.repair() on the table.")));
}

/*
 * Fetch the tuple that is about to be updated or deleted, check that it may be,
 * and set write->old.  The caller drops the slot, which pins the page.
 */
static TupleTableSlot *
fetch_old(RelataWrite *write, ItemPointer tid)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(write->rel),
													&TTSOpsBufferHeapTuple);

	relata_write_begin(write->table, write->rel);
	if (!table_tuple_fetch_row_version(write->rel, tid, SnapshotAny, slot))
		elog(ERROR, "could not fetch the version to be replaced");
	write->old = relata_version_get(slot, write->table->attnums);
	if (write->old.system_from != RELATA_PROVISIONAL)
		relata_journal_stamp_after(write->old.system_from);
	relata_write_require_stamp(write->rel, slot, &write->old);
	relata_history_make_room(write->rel, write->table, slot);
	return slot;
}

/* Compare two deformed rows in one column by stored bytes, which needs no equality operator. */
bool
relata_write_column_equal(const TupleTableSlot *old, const TupleTableSlot *new, int i)
{
	Form_pg_attribute attr = TupleDescAttr(old->tts_tupleDescriptor, i);

	if (old->tts_isnull[i] || new->tts_isnull[i])
		return old->tts_isnull[i] && new->tts_isnull[i];

	/* Equal TOAST pointers spare us the fetch. */
	return datumIsEqual(old->tts_values[i], new->tts_values[i], attr->attbyval, attr->attlen) ||
		   datum_image_eq(old->tts_values[i], new->tts_values[i], attr->attbyval, attr->attlen);
}

/* Do two rows of a table have the same bytes in the user's columns? */
bool
relata_write_values_equal(const RelataTable *table, TupleTableSlot *old, TupleTableSlot *new)
{
	slot_getallattrs(old);
	slot_getallattrs(new);
	for (int i = 0; i < old->tts_tupleDescriptor->natts; i++)
	{
		bool ignored = TupleDescAttr(old->tts_tupleDescriptor, i)->attisdropped;

		for (int column = 0; column < RELATA_COLUMN_COUNT; column++)
			ignored |= table->attnums[column] == i + 1;
		if (!ignored && !relata_write_column_equal(old, new, i))
			return false;
	}
	return true;
}

/* Do two rows agree in the columns of all keys, the period's start aside? */
static bool
key_columns_equal(const RelataWrite *write, TupleTableSlot *old, TupleTableSlot *new)
{
	Bitmapset *keys = RelationGetIndexAttrBitmap(write->rel, INDEX_ATTR_BITMAP_KEY);

	slot_getallattrs(old);
	slot_getallattrs(new);
	for (int member = -1; (member = bms_next_member(keys, member)) >= 0;)
	{
		int i = member + FirstLowInvalidHeapAttributeNumber - 1;

		if (!relata_write_column_equal(old, new, i) &&
			strcmp(NameStr(TupleDescAttr(old->tts_tupleDescriptor, i)->attname),
				   relata_table_start_column(write->table)) != 0)
			return false;
	}
	return true;
}

/* The journal's flags for the key checks of "version", which an update makes of write->old. */
uint8
relata_write_key_flags(const RelataWrite *write, const RelataVersion *version, TupleTableSlot *old,
					   TupleTableSlot *new)
{
	return key_flags(write->table, &write->old, version,
					 states_periods(write->table) && !key_columns_equal(write, old, new));
}

/*
 * Make the slot the next version of the row at "tid", before heap updates it.
 * Sets write->old_flags and write->new_flags, which the caller adds to the
 * journal if the update succeeds.  Both are 0 if skip_unchanged applies, and if only
 * excluded columns change in a row that has its stamp.
 */
void
relata_write_before_update(RelataWrite *write, ItemPointer tid, TupleTableSlot *slot)
{
	TupleTableSlot *old_slot = fetch_old(write, tid);
	bool own = write->old.system_from == RELATA_PROVISIONAL;
	RelataVersion version;
	bool same_period;

	slot_getallattrs(slot);
	version = successor(write->rel, write->table, slot, &write->old);
	write->old_flags = own ? 0 : JOURNAL_CLOSE;
	write->new_flags = JOURNAL_OPEN;
	same_period = version.valid_from == write->old.valid_from &&
				  version.valid_to == write->old.valid_to;
	write->new_flags |= relata_write_key_flags(write, &version, old_slot, slot);
	write->counts_as_unchanged = write->table->id == relata_unchanged.table_id && same_period &&
								 relata_write_values_equal(write->table, old_slot, slot);
	if (version.system_from != RELATA_PROVISIONAL)
		write->new_flags = 0;
	else if (same_period && relata_changes_only_excluded(write, old_slot, slot))
	{
		version = write->old;
		write->only_excluded = true;
		if (!own)
			write->old_flags = write->new_flags = 0;
	}
	else if (!own && write->table->skip_unchanged && same_period &&
			 relata_write_values_equal(write->table, old_slot, slot))
	{
		/* The heap still gets its update, for the sake of locks and triggers. */
		version = write->old;
		write->old_flags = write->new_flags = 0;
	}
	ExecDropSingleTupleTableSlot(old_slot);
	store_version(write->rel, write->table, slot, &version,
				  write->new_flags != 0 ? &write->old : NULL);
}

/*
 * Return the journal flags for deleting a version.  It is closed in history
 * unless this transaction wrote it.  It leaves a successor if its valid period
 * has begun, and others could have seen the row.
 */
uint8
relata_write_delete_flags(const RelataTable *table, const RelataVersion *version)
{
	bool own = version->system_from == RELATA_PROVISIONAL;
	bool begun = version->valid_from <
				 relata_period_time(&table->period, GetCurrentStatementStartTimestamp());

	return (own ? 0 : JOURNAL_CLOSE) |
		   (begun && relata_version_was_seen(version) ? JOURNAL_END : 0);
}

/*
 * Prepare for heap to delete the row at "tid".  Sets write->old and
 * write->old_flags, which the caller adds to the journal if the delete
 * succeeds.
 */
void
relata_write_before_delete(RelataWrite *write, ItemPointer tid)
{
	ExecDropSingleTupleTableSlot(fetch_old(write, tid));
	relata_subscription_note_delete(write->table->root);
	write->old_flags = relata_write_delete_flags(write->table, &write->old);

	/* Before the heap changes, so that whoever waits for us will know. */
	relata_clock_note_ended(write->table->id, GetCurrentStatementStartTimestamp());
}

/*
 * Journal the delete that is the first half of a move between partitions.  The
 * version is closed, but leaves no successor, and is remembered so that the
 * insert can continue its row.
 */
void
relata_write_note_move(const RelataWrite *write, ItemPointer tid, CommandId command)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Move *move = palloc_object(Move);

	*move = (Move){relata_journal_length(),
				   write->table->relid,
				   write->table->id,
				   *tid,
				   write->beside,
				   command,
				   write->old,
				   trigger_depth(),
				   false};
	relata_journal_add_pair(write->rel, write->table, write->old_flags & JOURNAL_CLOSE, tid,
							&move->beside, command);
	moves = lappend(moves, move);
	MemoryContextSwitchTo(caller);
}

/*
 * For a new row that has no column to bring its row id in: is it the second half of a move?  The
 * executor inserts that straight after the first, and what triggers write has other command ids.
 */
bool
relata_write_take_move(uint64 table_id, CommandId command, RelataVersion *old)
{
	Move *move = moves != NIL ? llast(moves) : NULL;

	if (move == NULL || move->skipped || move->table_id != table_id || move->command != command)
		return false;
	*old = move->old;
	moves = list_delete_last(moves);
	pfree(move);
	return true;
}

/*
 * Treat as deleted each row that has left its partition since journal position
 * "since" and arrived in no other.  That happens when a trigger on the
 * destination skips the insert.
 */
void
relata_write_finish_moves(uint64 since)
{
	while (moves != NIL && ((Move *) llast(moves))->position >= since)
	{
		Move *move = llast(moves);
		Relation rel = table_open(move->relid, NoLock);
		const RelataTable *table = relata_write_target(rel);

		relata_journal_add_pair(rel, table,
								relata_write_delete_flags(table, &move->old) & JOURNAL_END,
								&move->tid, &move->beside, move->command);
		table_close(rel, NoLock);
		moves = list_delete_last(moves);
		pfree(move);
	}
}

/*
 * Forget the unfinished moves from journal position "since" on, as their
 * (sub)transaction ends.
 */
void
relata_write_forget_moves(uint64 since)
{
	while (moves != NIL && ((Move *) llast(moves))->position >= since)
		moves = list_delete_last(moves);
}

/*
 * Call this from a BEFORE INSERT trigger that skips its row.  If that row was
 * moving, the command's next new row must not be taken for it.
 */
void
relata_write_skip_move(void)
{
	if (moves != NIL && ((Move *) llast(moves))->trigger_depth == trigger_depth() - 1)
		((Move *) llast(moves))->skipped = true;
}
