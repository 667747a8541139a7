/*-------------------------------------------------------------------------
 * key_check.c
 *		Keep the rows of one key apart in valid time.
 *
 * This runs once a statement has stored and indexed its rows, so that it may
 * shift many periods past each other.  As with an exclusion constraint, each
 * writer inserts first and looks afterwards: of two that overlap, at least one
 * finds the other, and waits to learn its fate.
 *
 * Rows that a DELETE has ended are still believed, under an ordinary primary key too.  A
 * period that was stated supersedes theirs, and is then checked again.  A row that is
 * valid "from now", and whose predecessor was deleted a moment after its statement began,
 * is moved to start where that one ended.  A copy supersedes nothing: see relata_copy_periods().
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/clock/clock.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "core/table/key_check.h"
#include "core/table/key_scan.h"
#include "core/table/period.h"
#include "core/table/published.h"
#include "core/table/rewrite.h"
#include "core/table/statement.h"
#include "upcalls.h"

typedef struct KeyCheck
{
	const RelataKey *key;
	List *live; /* RelataKeyScans; this relation's is first */
	RelataKeyScan *history;
	Tuplestorestate *superseding; /* the rows that overlap deleted ones, or NULL */
} KeyCheck;

typedef struct RelationCheck
{
	bool opened;
	bool supersedes; /* or is an overlap with a deleted row an error? */
	Relation rel;	 /* NULL if there is nothing to check */
	RelataTable table;
	TupleTableSlot *slot;
	List *keys; /* of KeyCheck */
} RelationCheck;

/*
 * List the partitions that can have rows with the same key as one in "rel".
 * That is only "rel" itself, unless the period's start is part of the partition key.
 */
List *
relata_key_partitions(Relation rel, const RelataTable *table)
{
	List *own = list_make1_oid(table->relid);
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) RelationGetPartitionQual(rel), 1, &columns);
	if (!bms_is_member(get_attnum(table->relid, relata_table_start_column(table)) -
						   FirstLowInvalidHeapAttributeNumber,
					   columns))
		return own;
	return list_concat_unique_oid(own, relata_table_leaves(table->root, AccessShareLock));
}

static bool
has_columns_of(Relation rel, const RelataKey *key)
{
	for (int i = 0; i < key->ncolumns; i++)
		if (relata_column_in(RelationGetDescr(rel), NameStr(key->columns[i])) == InvalidAttrNumber)
			return false;
	return true;
}

/*
 * A companion has the periods and the key of its table's rows, so it is checked in their place.
 * But a period of the user's own is in the table.
 */
static void
open_relation(RelationCheck *check, const JournalRelation *relation)
{
	const RelataTable *root = relata_table(relation->root);
	const RelataTable *table =
		root != NULL && root->companion == relation->relid ? root : relata_table(relation->relid);
	ListCell *cell;

	check->opened = true;
	if (table == NULL || table->id != relation->table_id)
		return;
	check->table = table->companion == relation->relid ? relata_companion_as_table(table) : *table;
	check->rel = table_open(relation->relid, RowExclusiveLock);
	check->slot = table_slot_create(check->rel, NULL);
	if (check->rel->rd_rel->relfilenode != relation->filenode)
		return;
	foreach(cell, relata_table_keys(relata_table(check->table.root)))
	{
		KeyCheck *key = palloc0_object(KeyCheck);

		key->key = relata_copy_bytes(lfirst(cell), sizeof(RelataKey));
		if (!key->key->timeline && foreach_current_index(cell) > 0)
			continue;
		if (!has_columns_of(check->rel, key->key))
			continue;
		key->history = relata_key_scan_begin(check->table.history, key->key,
											 RelationGetDescr(check->rel));
		if (key->history == NULL)
			continue;
		if (key->key->timeline)
			foreach_oid(relid, relata_key_partitions(check->rel, &check->table))
				key->live = lappend(key->live, relata_key_scan_begin(relid, key->key,
																	 RelationGetDescr(check->rel)));
		check->keys = lappend(check->keys, key);
	}
}

static void
close_relation(RelationCheck *check)
{
	if (check->rel == NULL)
		return;
	foreach_ptr(KeyCheck, key, check->keys)
	{
		relata_key_scan_end(key->history);
		foreach_ptr(RelataKeyScan, scan, key->live)
			relata_key_scan_end(scan);
	}
	ExecDropSingleTupleTableSlot(check->slot);
	table_close(check->rel, NoLock);
}

static bool
key_is_null(const KeyCheck *key, TupleTableSlot *slot)
{
	for (int i = 0; i < key->history->nkeys && !key->key->nulls_equal; i++)
		if (key->history->sources[i] != InvalidAttrNumber &&
			slot_attisnull(slot, key->history->sources[i]))
			return true;
	return false;
}

/*
 * If a deleted row with the same key ends within this row's period, move this
 * row's start to that end.  Returns true if so; the updated tuple has a journal
 * entry of its own, and is checked in its turn.
 */
static bool
follow_predecessor(RelationCheck *check, const KeyCheck *key, const RelataVersion *version)
{
	RelataVersion moved = *version;
	RelataVersion predecessor;
	int32 precision = relata_period_precision(RelationGetDescr(check->rel), check->table.attnums);

	relata_key_scan_start(key->history, check->slot, version->valid_to);
	if (!relata_key_scan_next(key->history, &predecessor) ||
		predecessor.valid_to <= version->valid_from || predecessor.valid_to >= version->valid_to ||
		predecessor.valid_to > relata_clock_last_ended(check->table.id))
		return false;
	moved.valid_from = relata_time_ceiling(predecessor.valid_to, precision);
	if (moved.valid_from >= moved.valid_to)
		return false;
	CommandCounterIncrement();
	relata_rewrite_period(check->rel, check->slot, check->table.attnums, &moved);
	if (check->table.companion == RelationGetRelid(check->rel))
		relata_announce_moved(check->table.root, check->slot, &moved);
	relata_statement_check_policies(check->rel, check->slot);
	relata_journal_add(check->rel, &check->table, JOURNAL_OPEN | JOURNAL_NEW_KEY | JOURNAL_FROM_NOW,
					   &check->slot->tts_tid, InvalidCommandId);
	return true;
}

static char *
period_text(const RelataTable *table, const RelataVersion *version)
{
	return psprintf("[%s, %s)", relata_period_time_text(&table->period, version->valid_from),
					relata_period_time_text(&table->period, version->valid_to));
}

/*
 * May an error show the current user the periods that overlap?  The other row
 * may be in any partition or in history, so privileges on the root decide.
 * Never in a foreign key's cascade, which runs as the owner but reports to
 * someone else.
 */
static bool
may_see_periods(const RelataTable *table)
{
	const RelataTable *root = relata_table(table->root);

	return relata_may_read_columns(root->relid, relata_table_period_columns(root), GetUserId()) &&
		   !relata_policies_apply(root->relid, GetUserId()) && !InNoForceRLSOperation();
}

static void
report_overlap(RelationCheck *check, const KeyCheck *key, const RelataVersion *version,
			   const RelataVersion *other)
{
	Relation index = ((RelataKeyScan *) linitial(key->live))->index;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	const char *description;

	/* NULL if the user may not read the key. */
	FormIndexDatum(BuildIndexInfo(index), check->slot, NULL, values, nulls);
	description = BuildIndexValueDescription(index, values, nulls);
	if (description != NULL && may_see_periods(&check->table))
		description =
			psprintf("%s is valid in %s, which overlaps %s of another row", description,
					 period_text(&check->table, version), period_text(&check->table, other));
	else if (description != NULL)
		description = psprintf("%s overlaps another row", description);
	ereport(ERROR,
			(errcode(ERRCODE_EXCLUSION_VIOLATION),
			 errmsg("overlapping valid period violates timeline key \"%s\"",
					NameStr(key->key->name)),
			 description == NULL ? 0 : errdetail("Key %s.", description),
			 errhint("Shorten one of the two periods."),
			 errtableconstraint(check->rel, NameStr(key->key->name))));
}

/* A deleted row is in the way, though there was a chance to supersede it. */
static void
report_deleted(RelationCheck *check, const KeyCheck *key, const RelataVersion *other)
{
	if (check->table.id == relata_copying_periods)
		ereport(ERROR,
				(errcode(ERRCODE_EXCLUSION_VIOLATION),
				 errmsg("overlapping valid period violates timeline key \"%s\"",
						NameStr(key->key->name)),
				 errdetail("A row that is being copied overlaps a deleted row."),
				 errhint(RELATA_COPY_KEY_HINT),
				 errtableconstraint(check->rel, NameStr(key->key->name))));
	if (IsolationUsesXactSnapshot() && other->system_from != RELATA_PROVISIONAL &&
		!table_tuple_satisfies_snapshot(key->history->rel, key->history->slot,
										GetTransactionSnapshot()))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent delete")));
	ereport(ERROR,
			(errcode(ERRCODE_EXCLUSION_VIOLATION),
			 key->key->timeline ?
				 errmsg("overlapping valid period violates timeline key \"%s\"",
						NameStr(key->key->name)) :
				 errmsg("overlapping valid period violates primary key \"%s\"",
						NameStr(key->key->name)),
			 errdetail("It overlaps a deleted row that could not be superseded."),
			 errhint("A policy or a trigger may keep you from updating that row. Start the period "
					 "after its end."),
			 errtableconstraint(check->rel, NameStr(key->key->name))));
}

static void
note_superseding(RelationCheck *check, KeyCheck *key)
{
	MemoryContext caller = MemoryContextSwitchTo(key->history->context);

	if (key->superseding == NULL)
		key->superseding = tuplestore_begin_heap(true, false, work_mem);
	tuplestore_puttupleslot(key->superseding, check->slot);
	MemoryContextSwitchTo(caller);
}

/*
 * Search one relation for a row with this key whose period overlaps the
 * version's.  If there is one, raise an error, or note that it is to be
 * superseded.  If its transaction is in progress, wait for that instead.
 * Returns false if the search must be repeated, as after a wait.
 *
 * The scan goes back through valid time.  Committed live rows do not overlap each
 * other, so the first of them that ends before the version starts also ends the
 * search.  Deleted rows can overlap, as when they are older than the key.
 */
static bool
search_for_overlap(RelationCheck *check, KeyCheck *key, RelataKeyScan *scan,
				   const RelataVersion *version, bool supersedes)
{
	RelataVersion other;

	relata_key_scan_start(scan, check->slot, version->valid_to);
	while (relata_key_scan_next(scan, &other))
	{
		if (scan->rel == check->rel &&
			ItemPointerEquals(&scan->slot->tts_tid, &check->slot->tts_tid))
			continue;
		if (other.valid_to <= version->valid_from)
		{
			if (!TransactionIdIsValid(scan->unsettled) && scan != key->history)
				break;
			continue;
		}
		if (TransactionIdIsValid(scan->unsettled))
		{
			XactLockTableWait(scan->unsettled, scan->rel, &scan->slot->tts_tid,
							  XLTW_RecheckExclusionConstr);
			return false;
		}
		if (scan != key->history)
			report_overlap(check, key, version, &other);
		if (!supersedes)
			report_deleted(check, key, &other);
		note_superseding(check, key);
		return true;
	}
	return relata_key_scan_was_whole(scan);
}

/* Does the row of this entry need its time for itself, though deleted rows of the key have it? */
static bool
claims_time(const RelationCheck *check, const KeyCheck *key, const JournalEntry *entry)
{
	return (entry->flags & JOURNAL_STATED) &&
		   (key->key->timeline || (key->key->primary && check->table.id != relata_copying_periods));
}

/*
 * Check one key of one row against the live rows and then history.  Returns
 * false if it must be repeated.
 *
 * The order matters: a deleted row's successor reaches history only as the
 * deleter commits, and until then the row is found among the live ones.
 */
static bool
check_key(RelationCheck *check, KeyCheck *key, const JournalEntry *entry, bool *replaced)
{
	RelataVersion version = relata_key_version(&check->table, check->slot);

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(RelataKeyScan, scan, key->live)
		if (!search_for_overlap(check, key, scan, &version, false))
			return false;
	if ((entry->flags & JOURNAL_FROM_NOW) &&
		relata_clock_last_ended(check->table.id) > version.valid_from)
		*replaced = follow_predecessor(check, key, &version);
	if (*replaced ||
		!(claims_time(check, key, entry) ||
		  (key->key->timeline && (entry->flags & JOURNAL_FROM_NOW))))
		return true;
	return search_for_overlap(check, key, key->history, &version, check->supersedes);
}

static void
check_row(RelationCheck *check, const JournalEntry *entry, bool deferred)
{
	ItemPointerData tid = entry->tid;
	bool replaced = false;

	if (check->keys == NIL ||
		!table_tuple_fetch_row_version(check->rel, &tid, SnapshotSelf, check->slot))
		return;
	foreach_ptr(KeyCheck, key, check->keys)
	{
		if (replaced || key_is_null(key, check->slot))
			continue;
		if (key->key->deferred == deferred)
			while (!check_key(check, key, entry, &replaced))
				;
		else if (check->supersedes && claims_time(check, key, entry))
		{
			/* This is not deferred, as it takes the writer's privileges and fires triggers. */
			RelataVersion version = relata_key_version(&check->table, check->slot);

			while (!search_for_overlap(check, key, key->history, &version, true))
				;
		}
	}
}

static bool
needs_check(const JournalRelation *relation, bool deferred)
{
	if (deferred)
		return relation->has_deferred_key;
	return relation->has_timeline_key || relation->has_stated ||
		   (relation->earliest_from_now < DT_NOEND &&
			relata_clock_last_ended(relation->table_id) > relation->earliest_from_now);
}

/* Make room for the rows that overlap deleted ones.  Returns false if there are none. */
static bool
supersede(RelationCheck *check)
{
	bool any = false;

	foreach_ptr(KeyCheck, key, check->keys)
	{
		if (key->superseding == NULL)
			continue;
		relata_upcalls.supersede(check->rel, key->key, key->superseding);
		tuplestore_end(key->superseding);
		any = true;
	}
	return any;
}

/* Returns true if deleted rows were to be superseded, and the entries must be checked again. */
static bool
check_entries(uint64 since, bool deferred, bool supersedes)
{
	bool again = false;
	int nrelations = list_length(relata_journal_relations());
	RelationCheck *checks = palloc0_array(RelationCheck, nrelations);
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "relata key check",
													  ALLOCSET_DEFAULT_SIZES);
	JournalReader reader;
	const JournalEntry *entry;

	relata_journal_read(&reader, since);
	while ((entry = relata_journal_next(&reader)) != NULL)
	{
		RelationCheck *check = &checks[entry->relation->number];
		MemoryContext caller;

		if (!(entry->flags & JOURNAL_NEW_KEY) || !needs_check(entry->relation, deferred))
			continue;
		if (!entry->relation->has_timeline_key && !(entry->flags & JOURNAL_STATED) &&
			!((entry->flags & JOURNAL_FROM_NOW) &&
			  relata_clock_last_ended(entry->relation->table_id) > entry->now))
			continue;
		if (!check->opened)
		{
			if (relata_journal_owes(JOURNAL_MARK_LAST_END))
				relata_flush_history();
			open_relation(check, entry->relation);
			check->supersedes = supersedes && entry->relation->table_id != relata_copying_periods;
		}
		caller = MemoryContextSwitchTo(row_context);
		check_row(check, entry, deferred);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	for (int i = 0; i < nrelations; i++)
	{
		again |= supersede(&checks[i]);
		close_relation(&checks[i]);
	}
	return again;
}

/*
 * Check the keys of the rows that were journaled from position "since" on: the
 * deferred keys if "deferred", and otherwise the immediate ones.  Raises an
 * error for an overlap, and may wait for other writers.  The rows must have
 * been indexed, and a snapshot must be active.
 */
void
relata_check_keys(uint64 since, bool deferred)
{
	uint64 *mark = &relata_journal_marks[deferred ? JOURNAL_MARK_DEFERRED : JOURNAL_MARK_CHECKED];
	bool leaves_no_gap = since <= *mark;
	bool needed = false;

	foreach_ptr(const JournalRelation, relation, relata_journal_relations())
		needed |= since < relata_journal_length() && needs_check(relation, deferred);

	/* A row that was moved to follow its predecessor comes round again. */
	while (needed && since < relata_journal_length())
	{
		MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata keys",
													  ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		uint64 end = relata_journal_length();

		if (check_entries(since, deferred, !deferred))
			check_entries(since, deferred, false);
		since = end;
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
	if (leaves_no_gap)
		*mark = relata_journal_length();
}
