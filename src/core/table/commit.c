/*-------------------------------------------------------------------------
 * commit.c
 *		Play the journal: write history, and at commit give everything its stamp.
 *
 * Normally history is written once, at commit, with the final stamp.  If the
 * transaction is about to read history, or to change a table's shape, it is
 * written early with the provisional time, and stamped at commit like any other
 * new tuple.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/at_stamp.h"
#include "core/clock/event_log.h"
#include "core/common/stamp_limit.h"
#include "core/provenance/pending.h"
#include "core/table/commit.h"
#include "core/table/companion.h"
#include "core/table/deleters.h"
#include "core/table/history.h"
#include "core/table/import_replace.h"
#include "core/table/key_check.h"
#include "core/table/period.h"
#include "core/table/stamp.h"
#include "core/table/write.h"

/* A relation of the journal, opened when its first entry is met. */
typedef struct Target
{
	bool opened;
	Relation rel; /* NULL if dropped, or no longer this table */
	RelataTable table;
	bool rewritten;
	bool needs_sweep;
	TupleTableSlot *slot;
	RelataCompanion *companion;
	RelataHistoryWriter *history;
	RelataDependents *generated; /* prepared for the first successor that needs them */
	RelataStamper *stamper;
	RelataChanges *changes;
} Target;

typedef struct Playback
{
	TimestampTz stamp;
	RelataChangeWriter *log; /* NULL before commit */
	Target *targets;
	MemoryContext generated; /* the values of one successor; NULL until needed */
} Playback;

/*
 * Open the relation of a journal entry, once.  Its "rel" stays NULL if it has
 * been dropped or released.
 */
static Target *
open_target(Playback *playback, const JournalRelation *relation)
{
	Target *target = &playback->targets[relation->number];
	RelataTable *table;

	if (target->opened)
		return target;
	target->opened = true;
	table = relata_relation(relation->relid);
	if (table == NULL ||
		(table->is_companion ? table->belongs_to : table->id) != relation->table_id)
		return target;
	target->table = *table;
	target->table.id = relation->table_id;
	target->rel = relation_open(relation->relid, RowExclusiveLock);
	target->rewritten = target->rel->rd_rel->relfilenode != relation->filenode;
	if (playback->log != NULL)
		target->changes = relata_changes_for(playback->log, target->table.id);
	return target;
}

/* Give the slot the period of the successor that DELETE leaves, and what follows from that. */
static void
shorten_row(Playback *playback, Target *target, const RelataVersion *version)
{
	const TupleConstr *constraints = RelationGetDescr(target->rel)->constr;
	const RelataTable *table = &target->table;
	TupleTableSlot *row = target->slot;
	bool generates = constraints != NULL && constraints->has_generated_stored &&
					 (table->has_columns || relata_has_period(table));
	MemoryContext caller;

	if (!generates && !relata_has_period(table))
		return;
	if (generates && target->generated == NULL)
		target->generated = relata_dependents_begin(target->rel, RELATA_ON_PERIOD);
	if (playback->generated == NULL)
		playback->generated =
			AllocSetContextCreate(CurrentMemoryContext, "relata successor", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(playback->generated);
	caller = MemoryContextSwitchTo(playback->generated);
	slot_getallattrs(row);
	if (table->has_columns)
		row->tts_values[table->attnums[RELATA_VALID_TO] - 1] =
			TimestampTzGetDatum(version->valid_to);
	relata_period_write(&table->period, row->tts_tupleDescriptor, row->tts_values, row->tts_isnull,
						version->valid_from, version->valid_to);
	if (generates)
		relata_dependents_generate_ended(target->generated, row);
	MemoryContextSwitchTo(caller);
}

/* Put the tuple that an entry has displaced in the target's slot, and return its version. */
static RelataVersion
fetch_displaced(Target *target, JournalEntry entry)
{
	const RelataCompanion *companion = target->companion;

	if (!table_tuple_fetch_row_version(target->rel, &entry.tid, SnapshotAny, target->slot) ||
		(companion != NULL && !table_tuple_fetch_row_version(companion->rel, &entry.beside,
															 SnapshotAny, companion->slot)))
		elog(ERROR, "could not fetch a replaced version of \"%s\"",
			 RelationGetRelationName(target->rel));
	if (companion != NULL)
		return relata_version_get(companion->slot, companion->stored.attnums);
	return relata_version_get(target->slot, target->table.attnums);
}

/*
 * Write what one journal entry owes to history, from the dead tuple that it
 * points to.  JOURNAL_CLOSE asks for the old version, with system_to set to the
 * stamp.  JOURNAL_END asks for the successor that DELETE leaves: the same
 * values, valid only until the deletion.
 */
static void
write_history(Playback *playback, Target *target, const JournalEntry *entry)
{
	RelataVersion version;

	/* DDL flushes history before it starts, so only what it calls can get here. */
	if (target->rel == NULL || target->rewritten)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("could not keep the history of a table that was altered while its rows "
						"were being changed"),
				 errhint("Do not write to a table from an event trigger of the command that alters "
						 "it.")));
	if (target->history == NULL)
	{
		/* A stamp in hand must not wait for this lock. */
		Assert(CheckRelationOidLockedByMe(target->table.history, RowExclusiveLock, true));
		target->history = relata_history_begin(target->rel, &target->table);
		target->slot = table_slot_create(target->rel, NULL);
		target->companion = relata_companion_open(target->rel, RowExclusiveLock);
		if (target->companion != NULL)
			relata_history_keep_dropped(target->history, target->companion->slot);
	}
	version = fetch_displaced(target, *entry);
	if (entry->flags & JOURNAL_CLOSE)
	{
		RelataVersion closed = version;
		bool by_import;

		Assert(version.system_from < playback->stamp && version.system_to == DT_NOEND);
		closed.system_to = playback->stamp;
		closed.tag.ended_by = entry->record;
		if (playback->log != NULL)
			relata_deleter_apply(target->table.id, &closed);
		by_import = relata_import_closes(&target->table, &closed);
		relata_history_add(target->history, target->slot, &closed, entry->command);

		/* A row that a publication lacks simply ends there. */
		if (by_import)
			return;
		if (playback->log != NULL)
		{
			/* Heap marks a tuple so for a delete, and for an update of a unique index's columns. */
			HeapTupleHeader header = ExecFetchSlotHeapTuple(target->slot, false, NULL)->t_data;

			target->changes->closed++;
			target->changes->may_free_keys |= (header->t_infomask2 & HEAP_KEYS_UPDATED) != 0;
		}
	}

	/* At a coarse precision, a row may end as it begins.  It then leaves no successor. */
	if (entry->flags & JOURNAL_END)
		version.valid_to = Min(version.valid_to,
							   relata_period_end(target->rel, &target->table, entry->now));
	if ((entry->flags & JOURNAL_END) && version.valid_from < version.valid_to)
	{
		shorten_row(playback, target, &version);
		relata_version_succeed(&version, entry->record);
		version.system_from = playback->stamp;
		version.tag.flags |= RELATA_TAG_ENDED;
		relata_history_add(target->history, target->slot, &version, entry->command);
		if (playback->log != NULL && (version.tag.flags & RELATA_TAG_FIRST))
			target->changes->ended_inserted++;
	}
	if (playback->log != NULL)
		relata_changes_add_row(playback->log, target->changes, version.row_id);
}

/* Have the new tuple of a journal entry stamped, or its whole relation if it was rewritten. */
static void
stamp_entry(Playback *playback, Target *target, const JournalEntry *entry)
{
	target->changes->loaded |= (entry->flags & JOURNAL_LOADED) != 0;

	/* A table may have lost its columns to a companion since, which has an entry of its own. */
	if (!(entry->flags & (JOURNAL_OPEN | JOURNAL_SWEEP)) || target->table.has_companion)
		return;
	if (target->stamper == NULL)
		target->stamper = relata_stamper_begin(target->rel, &target->table, playback->stamp,
											   playback->log);
	if (target->rewritten || (entry->flags & JOURNAL_SWEEP))
		target->needs_sweep = true;
	else
		relata_stamper_add(target->stamper, entry->tid);
}

static void
close_target(Target *target)
{
	if (target->history != NULL)
	{
		relata_history_end(target->history);
		relata_companion_close(target->companion);
		ExecDropSingleTupleTableSlot(target->slot);
	}
	if (target->generated != NULL)
		relata_dependents_end(target->generated);
	if (target->stamper != NULL)
		relata_stamper_end(target->stamper);
	if (target->rel != NULL)
		relation_close(target->rel, NoLock);
}

static void
count_returns(const Target *targets, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (targets[i].stamper == NULL || !targets[i].table.is_history)
			continue;
		for (int j = 0; j < count; j++)
			if (j != i && targets[j].stamper != NULL && targets[j].changes == targets[i].changes)
				relata_stamper_count_returns(targets[i].stamper, targets[j].stamper);
	}
}

/*
 * Go through the journal, and write the history that has not been written yet.
 * At commit "log" collects the changes, and new tuples are stamped too.  Before
 * that it is NULL, and "stamp" is the provisional time.
 */
static void
play(TimestampTz stamp, RelataChangeWriter *log)
{
	int ntargets = list_length(relata_journal_relations());
	Playback playback = {stamp, log, palloc0_array(Target, ntargets), NULL};
	uint64 flushed = relata_journal_marks[JOURNAL_MARK_FLUSHED];
	JournalReader reader;
	const JournalEntry *entry;

	Assert((log != NULL) == (stamp != RELATA_PROVISIONAL));
	Assert(flushed <= relata_journal_length());
	if (log != NULL)
		relata_deleters_gather();
	relata_journal_read(&reader, log != NULL ? 0 : flushed);
	while ((entry = relata_journal_next(&reader)) != NULL)
	{
		Target *target = open_target(&playback, entry->relation);

		if (reader.next > flushed && (entry->flags & (JOURNAL_CLOSE | JOURNAL_END)))
			write_history(&playback, target, entry);
		if (log != NULL && target->rel != NULL)
			stamp_entry(&playback, target, entry);
	}

	/* A sweep must not find tuples that another stamper has yet to finish. */
	for (int i = 0; i < ntargets; i++)
		if (!playback.targets[i].needs_sweep)
			close_target(&playback.targets[i]);
	for (int i = 0; i < ntargets; i++)
	{
		if (playback.targets[i].needs_sweep)
		{
			relata_stamper_sweep(playback.targets[i].stamper);
			close_target(&playback.targets[i]);
		}
	}
	count_returns(playback.targets, ntargets);
	relata_journal_marks[JOURNAL_MARK_FLUSHED] = relata_journal_length();
}

/*
 * Run "work" in a memory context of its own, with an active snapshot.  TOAST
 * and index expressions need one, and at commit there may be none.
 */
static void
run_with_snapshot(void (*work)(void))
{
	MemoryContext context = AllocSetContextCreate(CurTransactionContext, "relata commit",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	work();
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
play_provisionally(void)
{
	play(RELATA_PROVISIONAL, NULL);
}

/*
 * Write the history that this transaction owes so far, with the provisional
 * time, so that its own reads find it.  Cheap if nothing is owed.  Otherwise it
 * writes, so it cannot be done in parallel mode.
 */
void
relata_flush_history(void)
{
	relata_journal_lost_at = 0;
	if (relata_journal_owes(JOURNAL_MARK_LAST_OWED))
		run_with_snapshot(play_provisionally);
}

/* Finish moves between partitions, and run all key checks still due, deferred ones too. */
static void
finish_checks(void)
{
	relata_write_finish_moves(0);
	relata_check_keys(relata_journal_marks[JOURNAL_MARK_CHECKED], false);
	relata_check_keys(relata_journal_marks[JOURNAL_MARK_DEFERRED], true);
}

/*
 * Run the outstanding key checks, and write the history that is owed.  Call
 * this before DDL that may move or drop tuples, because the journal finds them
 * by TID.  Only stamping is left, which can find its tuples by a scan.
 */
void
relata_settle_writes(void)
{
	if (relata_journal_length() == 0)
		return;
	run_with_snapshot(finish_checks);
	relata_flush_history();
}

/*
 * Write a no-op WAL record with our xid, if the transaction has written no row.
 * A standby must know that the holder of a stamp is running, and learns of an
 * xid only from WAL.
 */
static void
announce_to_standbys(void)
{
	char nothing = 0;

	if (relata_journal_length() > 0 || !XLogStandbyInfoActive())
		return;
	GetTopTransactionId();
	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

/*
 * Finish the key checks, close the journal and take the stamp; or return the
 * one already taken.  The transaction can write no relata table after this.
 */
static RelataStamp
take_stamp(void)
{
	static RelataStamp clock;

	if (!relata_clock_has_stamp())
	{
		finish_checks();
		CommandCounterIncrement();
		announce_to_standbys();
		foreach_ptr(const JournalRelation, relation, relata_journal_relations())
			relata_clock_note_written(relation->table_id);
		clock = relata_clock_take(relata_journal_seal());
	}
	return clock;
}

/*
 * Take the transaction's stamp ahead of pre-commit, and return it.  The caller
 * must know that the commit comes next, since later writes are refused, and
 * must have queued something that makes the commit use a stamp.
 */
TimestampTz
relata_stamp_early(void)
{
	TimestampTz stamp = take_stamp().stamp;

	relata_stamp_limit_open(relata_journal_length());
	relata_stamp_limit_start(GetUserId());
	return stamp;
}

/* All of relata's work at pre-commit: the stamp, history, the commit log and the events. */
static void
stamp_transaction(void)
{
	RelataStamp clock = take_stamp();
	RelataChangeWriter *log;

	relata_stamp_limit_close();
	log = relata_changes_begin(&clock);
	relata_stamp_limit_open(relata_journal_length());
	play(clock.stamp, log);
	relata_stamp_limit_close();
	relata_pending_write(log);
	relata_at_stamp_run(clock.stamp);
	relata_events_write(clock.stamp);
}

/* Stamp a transaction that is about to commit, and forget one that has ended. */
void
relata_commit_on_transaction(XactEvent event)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			if ((relata_journal_length() > 0 && relata_extension() != NULL) ||
				relata_events_pending() || relata_at_stamp_pending())
				run_with_snapshot(stamp_transaction);
			relata_journal_close_file();
			relata_pending_close_file();
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PREPARE:
		case XACT_EVENT_ABORT:
			relata_stamp_limit_close();
			relata_clock_finish(event == XACT_EVENT_COMMIT, event == XACT_EVENT_PREPARE);
			relata_write_forget_moves(0);
			relata_journal_reset();
			relata_events_reset();
			relata_at_stamp_reset();
			relata_pending_reset();
			break;
		default:
			break;
	}
}

/* Forget what a subtransaction wrote, if it aborts. */
void
relata_commit_on_subtransaction(SubXactEvent event, SubTransactionId subtransaction)
{
	if (event == SUBXACT_EVENT_START_SUB)
		relata_journal_begin_subtransaction();
	else if (event == SUBXACT_EVENT_COMMIT_SUB)
		relata_journal_end_subtransaction(subtransaction, true);
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		relata_journal_end_subtransaction(subtransaction, false);
		relata_write_forget_moves(relata_journal_length());
		relata_events_abort_subtransaction(subtransaction);
		relata_at_stamp_abort_subtransaction(subtransaction);
		relata_pending_abort_subtransaction(subtransaction);
	}
}
