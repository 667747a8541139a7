/*-------------------------------------------------------------------------
 * journal.c
 *		What the current transaction has written to relata tables.
 *
 * A write only notes TIDs here.  The dead tuple stays in the heap while the
 * transaction runs, so copying it to history can wait for the stamp.
 *
 * Entries are appended in order, and a rollback to a savepoint cuts off the
 * end.  All but the latest spill to a temporary file.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "compat.h"
#include "core/base/spill.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/table/journal.h"

#define FIRST_CAPACITY 32
#define MEMORY_CAPACITY 32768 /* about a megabyte */

/* The state to go back to if a subtransaction aborts. */
typedef struct Savepoint
{
	SubTransactionId subtransaction;
	uint64 length;
	uint64 marks[JOURNAL_MARK_COUNT];
} Savepoint;

typedef struct Journal
{
	uint64 length;
	uint64 spilled; /* entries before this are in the file */
	int capacity;
	JournalEntry *entries;
	BufFile *file;
	List *relations;
	JournalRelation *last_relation;
	List *savepoints;
	TimestampTz stamp_after;
	bool sealed;
} Journal;

uint64 relata_journal_marks[JOURNAL_MARK_COUNT];
RelataCutting relata_cutting;
int relata_journal_lost_at = 0;
uint64 relata_copying_periods = 0;

static Journal journal = {.stamp_after = DT_NOBEGIN};

static JournalRelation *
find_relation(Relation rel, const RelataTable *table)
{
	JournalRelation *relation;

	/* Most often it is one of the last few. */
	for (int i = list_length(journal.relations) - 1; i >= 0; i--)
	{
		relation = list_nth(journal.relations, i);
		if (relation->relid == RelationGetRelid(rel) &&
			relation->filenode == rel->rd_rel->relfilenode && relation->table_id == table->id)
			return relation;
	}
	relation = palloc0_object(JournalRelation);
	relation->relid = RelationGetRelid(rel);
	relation->filenode = rel->rd_rel->relfilenode;
	relation->number = list_length(journal.relations);
	relation->root = table->root;
	relation->table_id = table->id;
	relation->earliest_from_now = DT_NOEND;
	journal.relations = lappend(journal.relations, relation);
	return relation;
}

static void
make_room(void)
{
	if (journal.capacity < MEMORY_CAPACITY)
	{
		Size size = sizeof(JournalEntry) * Max(FIRST_CAPACITY, journal.capacity * 4);

		journal.entries = journal.entries ? repalloc(journal.entries, size) : palloc(size);
		journal.capacity = (int) (size / sizeof(JournalEntry));
		return;
	}
	relata_spill_write(&journal.file, TopTransactionResourceOwner,
					   sizeof(JournalEntry) * journal.spilled, journal.entries,
					   sizeof(JournalEntry) * journal.capacity);
	journal.spilled = journal.length;
}

/*
 * Append an entry to the journal.  "flags" say what is owed for the tuple at
 * "tid", which is NULL if the entry is about the whole relation.  Raises an
 * error once the transaction has taken its stamp.
 *
 * This also takes RowExclusiveLock on history.  Waiting for that at commit,
 * with a stamp in hand, would hold back the stable time.
 */
void
relata_journal_add(Relation rel, const RelataTable *table, uint8 flags, ItemPointer tid,
				   CommandId command)
{
	JournalRelation *relation = journal.last_relation;
	uint32 record = flags & (JOURNAL_CLOSE | JOURNAL_END) ? relata_record_current() : 0;
	JournalEntry *entry;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (journal.sealed)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				 errmsg("cannot write to table \"%s\" while the transaction commits",
						RelationGetRelationName(rel)),
				 errhint("Write from a deferred trigger instead.")));
	Assert(!relata_clock_has_stamp());
	Assert(CheckRelationLockedByMe(rel, RowExclusiveLock, true));
	Assert(ItemPointerIsValid(tid) || !(flags & (JOURNAL_OPEN | JOURNAL_CLOSE | JOURNAL_END)));
	if (relation == NULL || relation->relid != RelationGetRelid(rel) ||
		relation->filenode != rel->rd_rel->relfilenode || relation->table_id != table->id)
	{
		journal.last_relation = relation = find_relation(rel, table);
		LockRelationOid(table->history, RowExclusiveLock);
	}
	if (table->id == relata_cutting.table_id &&
		(command == relata_cutting.commands[0] || command == relata_cutting.commands[1]))
		flags &= ~(JOURNAL_NEW_KEY | JOURNAL_FROM_NOW);
	if (table->id == relata_copying_periods && !table->has_timeline_key)
		flags &= ~JOURNAL_STATED;
	relation->has_timeline_key |= table->has_timeline_key;
	relation->has_deferred_key |= table->has_deferred_key;
	relation->has_stated |= (flags & JOURNAL_STATED) != 0;
	if (flags & JOURNAL_FROM_NOW)
		relation->earliest_from_now = Min(relation->earliest_from_now,
										  GetCurrentStatementStartTimestamp());
	if (journal.length - journal.spilled == (uint64) journal.capacity)
		make_room();
	MemoryContextSwitchTo(caller);

	entry = &journal.entries[journal.length++ - journal.spilled];
	memset(entry, 0, sizeof(JournalEntry));
	entry->relation = relation;
	entry->now = GetCurrentStatementStartTimestamp();
	entry->command = command;
	entry->record = record;
	entry->flags = flags;
	if (tid != NULL)
		entry->tid = *tid;
	if (flags & (JOURNAL_CLOSE | JOURNAL_END))
		relata_journal_marks[JOURNAL_MARK_LAST_OWED] = journal.length;
	if (flags & JOURNAL_END)
		relata_journal_marks[JOURNAL_MARK_LAST_END] = journal.length;
	if (flags & JOURNAL_NEW_KEY)
		relata_journal_marks[JOURNAL_MARK_LAST_KEY] = journal.length;
	if (flags & JOURNAL_STATED)
		relata_journal_marks[JOURNAL_MARK_LAST_STATED] = journal.length;
}

/* The same for a tuple that history is owed.  "beside" is its row in the companion, if any. */
void
relata_journal_add_pair(Relation rel, const RelataTable *table, uint8 flags, ItemPointer tid,
						ItemPointer beside, CommandId command)
{
	relata_journal_add(rel, table, flags, tid, command);
	journal.entries[journal.length - 1 - journal.spilled].beside = *beside;
}

/* Append an entry that owes nothing, and says that the current record has deleted a row. */
void
relata_journal_add_deleter(Relation rel, const RelataTable *table, int64 row_id, CommandId command)
{
	uint32 record = relata_record_current();
	JournalEntry *entry;

	relata_journal_add(rel, table, 0, NULL, command);
	entry = &journal.entries[journal.length - 1 - journal.spilled];
	entry->deleted_row = row_id;
	entry->record = record;
	relata_journal_marks[JOURNAL_MARK_LAST_DELETER] = journal.length;
}

/* Return the number of entries, which is also the position that the next one will have. */
uint64
relata_journal_length(void)
{
	return journal.length;
}

/*
 * Has history yet to be written for some entry?  JOURNAL_MARK_LAST_OWED asks
 * about any version, and JOURNAL_MARK_LAST_END only about the successors that
 * DELETE leaves.  False once the journal is sealed.
 */
bool
relata_journal_owes(JournalMark what)
{
	return !journal.sealed &&
		   relata_journal_marks[what] > relata_journal_marks[JOURNAL_MARK_FLUSHED];
}

/* The JournalRelations, some of which may have lost their entries to a rollback. */
List *
relata_journal_relations(void)
{
	return journal.relations;
}

/* Read from a position to the present end.  Entries may be added meanwhile. */
void
relata_journal_read(JournalReader *reader, uint64 from)
{
	Assert(from <= journal.length);
	reader->next = from;
	reader->end = journal.length;
	reader->nread = reader->used = 0;
}

/* Return the reader's next entry, valid until the next call, or NULL at the end. */
const JournalEntry *
relata_journal_next(JournalReader *reader)
{
	if (reader->next >= reader->end)
		return NULL;
	if (reader->used == reader->nread)
	{
		uint64 count = Min(reader->end - reader->next, lengthof(reader->read));

		CHECK_FOR_INTERRUPTS();
		if (reader->next < journal.spilled)
		{
			count = Min(count, journal.spilled - reader->next);
			relata_spill_read(journal.file, reader->next * sizeof(JournalEntry), reader->read,
							  count * sizeof(JournalEntry));
		}
		else
			memcpy(reader->read, &journal.entries[reader->next - journal.spilled],
				   count * sizeof(JournalEntry));
		reader->nread = (int) count;
		reader->used = 0;
	}
	reader->next++;
	return &reader->read[reader->used++];
}

/*
 * Require the transaction's stamp to be later than "time", which is the system
 * time of a version that it replaces or loads.
 */
void
relata_journal_stamp_after(TimestampTz time)
{
	journal.stamp_after = Max(journal.stamp_after, time);
}

/* Take no more entries.  Returns the time that the stamp must follow. */
TimestampTz
relata_journal_seal(void)
{
	journal.sealed = true;
	return journal.stamp_after;
}

/*
 * Remember the journal's length and marks as a subtransaction starts.  Nothing
 * is saved if the journal is empty, since an abort then just empties it again.
 */
void
relata_journal_begin_subtransaction(void)
{
	MemoryContext caller;
	Savepoint *savepoint;

	if (journal.length == 0)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	savepoint = palloc_object(Savepoint);
	savepoint->subtransaction = GetCurrentSubTransactionId();
	savepoint->length = journal.length;
	memcpy(savepoint->marks, relata_journal_marks, sizeof(savepoint->marks));
	journal.savepoints = lappend(journal.savepoints, savepoint);
	MemoryContextSwitchTo(caller);
}

/* End a subtransaction.  If it aborted, cut the journal back to what it was at the start. */
void
relata_journal_end_subtransaction(SubTransactionId subtransaction, bool committed)
{
	Savepoint start = {0};

	if (journal.savepoints != NIL &&
		((Savepoint *) llast(journal.savepoints))->subtransaction == subtransaction)
	{
		start = *(Savepoint *) llast(journal.savepoints);
		pfree(llast(journal.savepoints));
		journal.savepoints = list_delete_last(journal.savepoints);
	}
	if (committed)
		return;
	Assert(start.length <= journal.length);
	if (relata_journal_marks[JOURNAL_MARK_FLUSHED] > start.marks[JOURNAL_MARK_FLUSHED] &&
		start.marks[JOURNAL_MARK_LAST_OWED] > start.marks[JOURNAL_MARK_FLUSHED])
		relata_journal_lost_at = GetCurrentTransactionNestLevel();
	journal.length = start.length;
	journal.spilled = Min(journal.spilled, start.length);
	journal.last_relation = NULL;
	memcpy(relata_journal_marks, start.marks, sizeof(start.marks));
}

/* Close the temporary file, before a commit.  On abort the resource owner closes it. */
void
relata_journal_close_file(void)
{
	relata_spill_close(&journal.file);
}

/* Empty the journal as the transaction ends.  Its memory goes with the transaction. */
void
relata_journal_reset(void)
{
	journal = (Journal){.stamp_after = DT_NOBEGIN};
	memset(relata_journal_marks, 0, sizeof(relata_journal_marks));
	relata_journal_lost_at = 0;
}
