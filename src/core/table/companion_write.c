/*-------------------------------------------------------------------------
 * companion_write.c
 *		What INSERT, UPDATE and DELETE mean for a table that has a companion.
 *
 * They mean what write.c says, but the row itself is left as the user wrote it.  Its version goes
 * to the companion once heap has done its part, which settles who holds the row.
 *
 * Callers provide a short-lived memory context.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "utils/rel.h"

#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/table/companion_write.h"
#include "core/table/deleters.h"
#include "core/table/excluded_write.h"
#include "core/table/given_version.h"
#include "core/table/history.h"
#include "core/table/import_replace.h"
#include "core/table/journal.h"
#include "core/table/load.h"
#include "core/table/unbegun.h"
#include "core/table/subscribed.h"
#include "core/table/write.h"
#include "upcalls.h"

/* The last tuple that this backend updated or deleted, and the row that it had in the companion. */
static struct
{
	Oid relid;
	ItemPointerData tid;
	ItemPointerData beside;
} displaced;

/* Before the heap changes.  "slot" has the new row, or is NULL for a deletion. */
void
relata_companion_before_write(Relation rel, RelataTable *table, TupleTableSlot *slot)
{
	relata_write_begin(table, rel);
	if (slot != NULL)
		relata_history_require_room(rel, table, slot);
	else
	{
		relata_subscription_note_delete(table->root);
		relata_clock_note_ended(table->id, GetCurrentStatementStartTimestamp());
	}
}

/* Give a new version the origin that its statement or session has named.  "given" may be NULL. */
static void
apply_origin(Relation rel, RelataVersion *version, const RelataVersion *given, bool begins_row)
{
	if (given != NULL && given->tag.has_origin)
	{
		version->tag.has_origin = true;
		version->tag.derived_from = given->tag.derived_from;
		if (version->tag.flags & RELATA_TAG_FIRST)
			version->tag.flags |= given->tag.flags & RELATA_TAG_PIECE;
	}
	if (begins_row && relata_id_giver != NULL)
		relata_id_giver->give(relata_id_giver, rel, version);
	relata_write_apply_stated_origin(version);
}

/* A row with a period of the user's own has its keys checked in the table, which has that. */
static void
note_key(Relation rel, TupleTableSlot *row, uint8 flags, CommandId command)
{
	const RelataTable *table = relata_write_target(rel);

	if (flags != 0 && relata_has_period(table))
		relata_journal_add(rel, table, flags, &row->tts_tid, command);
}

/*
 * Store the versions of rows that heap has just inserted in the companion.
 * Each begins a new row, unless it has moved from another partition.
 */
void
relata_companion_after_insert(Relation rel, TupleTableSlot **slots, int count, CommandId command)
{
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	RelataVersion *versions = palloc_array(RelataVersion, count);

	for (int i = 0; i < count; i++)
	{
		const RelataVersion *given = relata_given_version_take(companion->stored.id, CMD_INSERT);
		bool moves;

		if (given != NULL && given->row_id != 0)
		{
			versions[i] = relata_load_imported(relata_write_target(rel), *given);
			continue;
		}
		moves = relata_write_take_move(companion->stored.id, command, &versions[i]);
		if (!moves)
			versions[i] = relata_version_first(GetCurrentStatementStartTimestamp(), 0);
		else if (relata_import_succeeds(&companion->stored, &versions[i], &versions[i]))
			continue;
		else
			relata_version_succeed(&versions[i], relata_record_current());
		apply_origin(rel, &versions[i], given, !moves);
	}
	relata_companion_insert(companion, slots, versions, count, command);
	for (int i = 0; i < count; i++)
		if (versions[i].system_from == RELATA_PROVISIONAL)
			note_key(rel, slots[i],
					 JOURNAL_NEW_KEY |
						 (versions[i].tag.flags & RELATA_TAG_PIECE ? 0 : JOURNAL_STATED),
					 command);
	relata_companion_close(companion);
}

/*
 * Take the companion's row for a tuple that the command has just displaced, and complete the
 * write.  Returns the tuple, in a slot that the caller drops.
 *
 * Returns NULL for a row that a concurrent adoption has not begun.  Then write->old is a first
 * version for it, which is stored nowhere.
 */
static TupleTableSlot *
take_old(RelataWrite *write, RelataCompanion *companion, ItemPointer tid, CommandId command)
{
	TupleTableSlot *row = table_slot_create(write->rel, NULL);

	if (!table_tuple_fetch_row_version(write->rel, tid, SnapshotAny, row))
		elog(ERROR, "could not fetch the row that was replaced");
	if (!relata_companion_take(companion, row, command))
	{
		if (!companion->stored.adopting)
			relata_companion_refuse_missing(companion);
		if (!relata_unbegun_take(companion, row, command))
		{
			write->old = relata_version_first(companion->stored.adopted_from, RELATA_TAG_ADOPTED);
			ExecDropSingleTupleTableSlot(row);
			return NULL;
		}
	}
	write->old = relata_version_get(companion->slot, companion->stored.attnums);
	write->beside = companion->slot->tts_tid;
	if (write->old.system_from != RELATA_PROVISIONAL)
		relata_journal_stamp_after(write->old.system_from);
	relata_write_require_stamp(write->rel, companion->slot, &write->old);

	displaced.relid = RelationGetRelid(write->rel);
	displaced.tid = *tid;
	displaced.beside = write->beside;
	return row;
}

/*
 * After heap has updated the row at "tid" to "slot", give it its next version
 * in the companion, and journal the old one for history.  With skip_unchanged,
 * a row that is unchanged keeps its version, and so does any that changes only in
 * excluded columns.  One that had not begun does so now.
 */
void
relata_companion_after_update(Relation rel, ItemPointer tid, TupleTableSlot *slot,
							  CommandId command)
{
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	RelataWrite write = {.rel = rel, .table = relata_write_target(rel)};
	TupleTableSlot *old = take_old(&write, companion, tid, command);
	RelataVersion version = write.old;
	bool own = version.system_from == RELATA_PROVISIONAL;
	bool counted =
		write.table->id == relata_unchanged.table_id && command == relata_unchanged.command;
	bool unchanged = old != NULL && (counted || write.table->skip_unchanged) &&
					 relata_write_values_equal(write.table, old, slot);
	bool only_excluded = old != NULL && relata_changes_only_excluded(&write, old, slot);
	bool skipped = only_excluded || (unchanged && !own && write.table->skip_unchanged);

	if (old == NULL)
	{
		relata_companion_insert(companion, &slot, &version, 1, command);
		relata_companion_close(companion);
		return;
	}
	relata_unchanged.count += counted && unchanged;
	if (relata_import_succeeds(write.table, &write.old, &version))
		skipped = false;
	else if (!skipped)
	{
		relata_version_succeed(&version, relata_record_current());
		apply_origin(rel, &version, relata_given_version_take(write.table->id, CMD_UPDATE), false);
		relata_version_take_period(&version, write.table, slot);
		note_key(rel, slot, relata_write_key_flags(&write, &version, old, slot), command);
	}
	else if (own)
		note_key(rel, slot, relata_write_key_flags(&write, &version, old, slot), command);

	/* An update that changed nothing is still a commit to the table, and moves a keyless row. */
	if (!own && !only_excluded)
		relata_journal_add_pair(rel, write.table, skipped ? 0 : JOURNAL_CLOSE, tid, &write.beside,
								command);
	if (!skipped || companion->shape->place != InvalidAttrNumber)
		relata_companion_update(companion, slot, &version, command);
	ExecDropSingleTupleTableSlot(old);
	relata_companion_close(companion);
}

/*
 * After heap has deleted the row at "tid", delete its companion row, and
 * journal what history is owed.  "moving" says that it is on its way to another
 * partition.
 */
void
relata_companion_after_delete(Relation rel, ItemPointer tid, CommandId command, bool moving)
{
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	RelataWrite write = {.rel = rel, .table = relata_write_target(rel)};
	TupleTableSlot *old = take_old(&write, companion, tid, command);

	if (old != NULL)
	{
		ExecDropSingleTupleTableSlot(old);
		relata_companion_delete(companion, command);
	}
	relata_companion_close(companion);
	write.old_flags = relata_write_delete_flags(write.table, &write.old);
	if (relata_upcalls.deletes_portion(rel, tid, command))
		write.old_flags &= ~JOURNAL_END;
	if (moving)
		relata_write_note_move(&write, tid, command);
	else if (write.old_flags != 0)
		relata_journal_add_pair(rel, write.table, write.old_flags, tid, &write.beside, command);
	if (!moving)
		relata_deleter_note(rel, write.table, &write.old, write.old_flags, command);
}

/* As relata_companion_find(), for RETURNING, of a tuple that has just been updated or deleted. */
bool
relata_companion_find_displaced(RelataCompanion *companion, TupleTableSlot *row)
{
	return displaced.relid == RelationGetRelid(companion->table) &&
		   ItemPointerEquals(&displaced.tid, &row->tts_tid) &&
		   table_tuple_fetch_row_version(companion->rel, &displaced.beside, SnapshotAny,
										 companion->slot);
}
