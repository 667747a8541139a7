/*-------------------------------------------------------------------------
 * access_method.c
 *		The table access methods relata, relata_adopted and relata_history.
 *
 * All are heap, with the routines that write wrapped.  Every route to a table
 * passes through those, so no write escapes and no setting can turn them off.
 * Our own writes to history call heap directly.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/loading.h"
#include "core/catalog/mirror.h"
#include "core/clock/clock.h"
#include "core/provenance/object_names.h"
#include "core/table/access_method.h"
#include "core/table/commit.h"
#include "core/table/companion_write.h"
#include "core/table/deleters.h"
#include "core/table/excluded_write.h"
#include "core/table/keyless.h"
#include "core/table/load.h"
#include "core/table/load_companion.h"
#include "core/table/published.h"
#include "core/table/shared_values.h"
#include "core/table/splits.h"
#include "core/table/write.h"
#include "upcalls.h"

static const TableAmRoutine *heap;
static TableAmRoutine table_routine;

/* The executor calls us in memory that lasts for the whole statement. */
static MemoryContext scratch;

/* Heap's index scans that are under way, for which rd_tableam is swapped. */
static List *disguised = NIL;

/* In place of a new tuple's flags for the journal: it is owed a row in the companion. */
#define OWES_COMPANION 0xFF

/* Of the speculative insertion that is under way. */
static uint8 speculative_flags;
static CommandId speculative_command;

static void
leave_scratch(MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	if (caller != scratch)
		MemoryContextReset(scratch);
}

static void
refuse_history_write(Relation rel)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot write to history relation \"%s\"", RelationGetRelationName(rel)),
			 errhint("Write to the table; relata keeps its history.")));
}

/*
 * Is this a complete version that a subscription is applying to a mirror?
 * Being in the apply worker is not enough, as a trigger that runs there may try
 * an ordinary write.
 */
static bool
is_publishers_version(const RelataTable *table, TupleTableSlot *slot)
{
	return relata_mirror_is_applying(table) &&
		   (table->has_companion || !slot_attisnull(slot, table->attnums[RELATA_ROW_ID]));
}

static bool
is_segments(Relation rel)
{
	const RelataTable *table = relata_relation(RelationGetRelid(rel));

	return table != NULL && table->is_segments;
}

/*
 * May rows be inserted into this segments relation from outside?  Only a
 * restore or a superuser's subscription may: the bytes become versions with no
 * check of their times, so the table's owner is not trusted.  From PostgreSQL 16
 * on, a superuser's subscription writes as the table's owner, so we look at the
 * authenticated user; the executor refuses the owner's own SQL.
 */
static bool
may_load_segments(const RelataTable *segments)
{
	return segments->loading && (relata_may_restore() || (relata_mirror_is_applying(segments) &&
														  superuser_arg(GetAuthenticatedUserId())));
}

/*
 * Check a row that is about to be inserted, and fill in relata's columns.
 * Returns the flags for its journal entry, or 0 if it needs none.
 */
static uint8
before_insert(Relation rel, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint8 flags = 0;

	if (OidIsValid(rel->rd_rel->relrewrite))
	{
		relata_load_rewritten(rel, slot);
		relata_names_note_row(slot, false);
	}
	else if (is_segments(rel))
	{
		if (!may_load_segments(relata_relation(RelationGetRelid(rel))))
			refuse_history_write(rel);
		if (!superuser() && !IsLogicalWorker())
			relata_upcalls.check_segment(rel, slot);
	}
	else
	{
		RelataTable *table = relata_write_target(rel);

		if (is_publishers_version(table, slot) ||
			(table->has_companion && relata_load_leaves_companion_alone(table)))
			flags = 0;
		else if (table->has_companion)
		{
			relata_companion_before_write(rel, table, slot);
			flags = OWES_COMPANION;
		}
		else if (!table->is_history)
			flags = relata_write_before_insert(rel, table, slot);
		else if (!relata_load_accept(rel, table, slot))
			refuse_history_write(rel);
		if (table->is_companion)
			relata_keyless_rehash(slot);
		relata_names_note_row(slot, table->loading && relata_importing.table_id == 0);
	}
	leave_scratch(caller);
	return flags;
}

/* Add a journal entry for a tuple that heap has written, unless "flags" is 0. */
static void
note(Relation rel, uint8 flags, ItemPointer tid, CommandId command)
{
	if (flags != 0)
		relata_journal_add(rel, relata_write_target(rel), flags, tid, command);
}

/* Heap has stored new tuples, which have the same flags from before_insert(). */
static void
after_insert(Relation rel, uint8 flags, TupleTableSlot **slots, int count, CommandId command)
{
	if (flags == OWES_COMPANION)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		relata_companion_after_insert(rel, slots, count, command);
		leave_scratch(caller);
	}
	else
		for (int i = 0; i < count; i++)
			note(rel, flags, &slots[i]->tts_tid, command);
}

static void
relata_tuple_insert(Relation rel, TupleTableSlot *slot, CommandId command, int options,
					BulkInsertState bulk)
{
	uint8 flags = before_insert(rel, slot);

	heap->tuple_insert(rel, slot, command, options, bulk);
	after_insert(rel, flags, &slot, 1, command);
}

static void
relata_multi_insert(Relation rel, TupleTableSlot **slots, int count, CommandId command, int options,
					BulkInsertState bulk)
{
	uint8 *flags = palloc(count);

	for (int i = 0; i < count; i++)
		flags[i] = before_insert(rel, slots[i]);
	heap->multi_insert(rel, slots, count, command, options, bulk);
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && flags[end] == flags[first])
			end++;
		after_insert(rel, flags[first], slots + first, end - first, command);
	}
	pfree(flags);
}

static void
relata_tuple_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId command, int options,
								BulkInsertState bulk, uint32 token)
{
	speculative_flags = before_insert(rel, slot);
	speculative_command = command;
	heap->tuple_insert_speculative(rel, slot, command, options, bulk, token);
}

static void
relata_tuple_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	heap->tuple_complete_speculative(rel, slot, token, succeeded);
	if (succeeded)
		after_insert(rel, speculative_flags, &slot, 1, speculative_command);
	else if (speculative_flags != 0 && speculative_flags != OWES_COMPANION)
	{
		/* The executor will offer this slot again. */
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		relata_version_set(slot, relata_write_target(rel)->attnums, NULL);
		leave_scratch(caller);
	}
}

static RelataWrite
begin_write(Relation rel)
{
	RelataWrite write = {.rel = rel, .table = relata_write_target(rel)};

	if (write.table->is_history)
		refuse_history_write(rel);
	return write;
}

/*
 * Apply a publisher's update of history, or with no slot its deletion.  The mirror may have begun
 * as a physical copy, with values that versions share.
 */
static TM_Result
apply_to_history(Relation rel, ItemPointer tid, TupleTableSlot *slot, TM_FailureData *failure,
				 TU_UpdateIndexes *update_indexes)
{
	RelataReleased *released = relata_released_begin(rel);
	TM_Result result = slot != NULL ?
						   relata_shared_update(released, tid, slot, failure, update_indexes) :
						   relata_shared_delete(released, tid, true, failure);

	relata_released_end(released);
	return result;
}

static TM_Result
relata_tuple_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId command,
					Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
					LockTupleMode *lockmode, TU_UpdateIndexes *update_indexes)
{
	ItemPointerData old_tid = *tid;
	MemoryContext caller;
	RelataWrite write;
	TM_Result result;
	bool plain;

	caller = MemoryContextSwitchTo(scratch);
	if (relata_mirror_is_applying(relata_write_target(rel)))
	{
		if (relata_write_target(rel)->is_companion)
			relata_keyless_rehash(slot);
		leave_scratch(caller);
		if (relata_write_target(rel)->is_history)
			return apply_to_history(rel, tid, slot, failure, update_indexes);
		return heap->tuple_update(rel, tid, slot, command, snapshot, crosscheck, wait, failure,
								  lockmode, update_indexes);
	}
	write = begin_write(rel);
	plain = relata_update_is_plain(&write, &old_tid, slot);
	if (!plain)
	{
		if (write.table->has_companion)
			relata_companion_before_write(rel, write.table, slot);
		else
			relata_write_before_update(&write, &old_tid, slot);
		relata_names_note_row(slot, false);
	}
	leave_scratch(caller);
	result = heap->tuple_update(rel, &old_tid, slot, command, snapshot, crosscheck, wait, failure,
								lockmode, update_indexes);
	if (result == TM_Deleted && !IsolationUsesXactSnapshot())
		relata_refuse_split(rel, old_tid, NULL);
	if (plain)
		return result;
	if (result == TM_Ok && write.table->has_companion)
	{
		MemoryContextSwitchTo(scratch);
		relata_companion_after_update(rel, &old_tid, slot, command);
		leave_scratch(caller);
	}
	else if (result == TM_Ok)
	{
		note(rel, write.old_flags, &old_tid, command);
		note(rel, write.new_flags, &slot->tts_tid, command);
		if (write.counts_as_unchanged && command == relata_unchanged.command)
			relata_unchanged.count++;

		/* An update that changed nothing is still a commit to the table. */
		if (write.new_flags == 0 && !write.only_excluded)
			relata_journal_add(rel, relata_write_target(rel), 0, NULL, command);
	}
	return result;
}

static TM_Result
relata_tuple_delete(Relation rel, ItemPointer tid, CommandId command, Snapshot snapshot,
					Snapshot crosscheck, bool wait, TM_FailureData *failure, bool moving)
{
	MemoryContext caller;
	RelataWrite write;
	TM_Result result;

	if (relata_mirror_is_applying(relata_write_target(rel)))
	{
		if (relata_write_target(rel)->is_history)
			return apply_to_history(rel, tid, NULL, failure, NULL);
		return heap->tuple_delete(rel, tid, command, snapshot, crosscheck, wait, failure, moving);
	}
	caller = MemoryContextSwitchTo(scratch);
	write = begin_write(rel);
	if (write.table->has_companion)
		relata_companion_before_write(rel, write.table, NULL);
	else
		relata_write_before_delete(&write, tid);
	if (relata_upcalls.deletes_portion(rel, tid, command))
		write.old_flags &= ~JOURNAL_END;
	leave_scratch(caller);
	if (write.old.system_from == RELATA_PROVISIONAL)
		result = relata_delete_own_version(rel, tid, command, failure, moving);
	else
		result = heap->tuple_delete(rel, tid, command, snapshot, crosscheck, wait, failure, moving);
	if (result == TM_Deleted && !IsolationUsesXactSnapshot())
		relata_refuse_split(rel, *tid, NULL);
	if (result == TM_Ok && write.table->has_companion)
	{
		MemoryContextSwitchTo(scratch);
		relata_companion_after_delete(rel, tid, command, moving);
		leave_scratch(caller);
	}
	else if (result == TM_Ok && moving)
		relata_write_note_move(&write, tid, command);
	else if (result == TM_Ok)
	{
		note(rel, write.old_flags, tid, command);
		relata_deleter_note(rel, relata_write_target(rel), &write.old, write.old_flags, command);
	}
	return result;
}

/* The last version of a row that was locked after another transaction had updated it. */
static struct
{
	Oid relid;
	ItemPointerData tid;
} followed;

/*
 * The table of a tuple that the executor is rechecking.  Where a BEFORE trigger's lock has led to
 * the recheck, the server gives the tuple no tableoid.
 */
Oid
relata_table_being_rechecked(ItemPointer tid)
{
	if (!OidIsValid(followed.relid) || !ItemPointerEquals(&followed.tid, tid))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent update"),
				 errhint("The transaction might succeed if retried.")));
	return followed.relid;
}

/*
 * Lock a row, but do not follow it past a split.  SKIP LOCKED is content with some of the rows.
 * So is the check of a foreign key, if the row is still there.  Some releases let MERGE come here
 * above READ COMMITTED too.
 */
static TM_Result
relata_tuple_lock(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
				  CommandId command, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
				  TM_FailureData *failure)
{
	ItemPointerData first = *tid;
	TM_Result result = heap->tuple_lock(rel, tid, snapshot, slot, command, mode, wait, flags,
										failure);

	if (result == TM_Ok && failure->traversed)
	{
		followed.relid = RelationGetRelid(rel);
		followed.tid = *tid;
	}
	if (!(flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION) || wait == LockWaitSkip)
		return result;
	if (result == TM_Deleted)
		relata_refuse_split(rel, first, NULL);
	else if (result == TM_Ok && failure->traversed &&
			 !(mode == LockTupleKeyShare && InNoForceRLSOperation()))
		relata_refuse_split(rel, first, tid);
	return result;
}

/*
 * Relcache callback: keep heap's routines on the relations whose indexes are
 * being built.
 *
 * Heap's index build calls heap_getnext(), which insists that rd_tableam is
 * heap's own, so we swap it for that time.  A rebuild of the relcache entry
 * would put ours back in mid-scan.
 */
static void
keep_disguises(Oid relid)
{
	ListCell *cell;

	foreach(cell, disguised)
		((Relation) lfirst(cell))->rd_tableam = heap;
}

static const TableAmRoutine *
disguise_as_heap(Relation rel)
{
	const TableAmRoutine *own = rel->rd_tableam;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	disguised = lappend(disguised, rel);
	MemoryContextSwitchTo(caller);
	rel->rd_tableam = heap;
	return own;
}

static void
end_disguise(Relation rel, const TableAmRoutine *own)
{
	disguised = list_delete_last(disguised);
	rel->rd_tableam = own;
}

static double
relata_index_build_range_scan(Relation rel, Relation index, IndexInfo *info, bool allow_sync,
							  bool any_visible, bool progress, BlockNumber start,
							  BlockNumber blocks, IndexBuildCallback callback, void *state,
							  TableScanDesc scan)
{
	const TableAmRoutine *own = disguise_as_heap(rel);
	volatile double tuples = 0;

	PG_TRY();
	{
		tuples = heap->index_build_range_scan(rel, index, info, allow_sync, any_visible, progress,
											  start, blocks, callback, state, scan);
	}
	PG_FINALLY();
	{
		end_disguise(rel, own);
	}
	PG_END_TRY();
	return tuples;
}

static void
relata_index_validate_scan(Relation rel, Relation index, IndexInfo *info, Snapshot snapshot,
						   ValidateIndexState *state)
{
	const TableAmRoutine *own = disguise_as_heap(rel);

	PG_TRY();
	{
		heap->index_validate_scan(rel, index, info, snapshot, state);
	}
	PG_FINALLY();
	{
		end_disguise(rel, own);
	}
	PG_END_TRY();
}

/*
 * An apply worker truncates without passing any hook.  Where its table keeps a
 * history of its own, the rows go there first, as with any other TRUNCATE.
 */
static void
relata_set_new_storage(Relation rel, const RelFileLocator *locator, char persistence,
					   TransactionId *freeze, MultiXactId *multi)
{
	const RelataTable *table = IsLogicalWorker() && rel->rd_createSubid == InvalidSubTransactionId ?
								   relata_table(RelationGetRelid(rel)) :
								   NULL;

	if (table != NULL && !relata_is_mirror(table))
	{
		relata_table_require_history(table);
		relata_settle_writes();
		relata_upcalls.close_rows(table->relid, true);
	}
	heap->compat_relation_set_new_storage(rel, locator, persistence, freeze, multi);
}

/* TOAST chunks have no history of their own to keep. */
static Oid
relata_relation_toast_am(Relation rel)
{
	return HEAP_TABLE_AM_OID;
}

/* Build the access method's routines: heap's, with ours for writes.  Called at library load. */
void
relata_access_method_init(void)
{
	heap = GetHeapamTableAmRoutine();
	table_routine = *heap;
	table_routine.tuple_insert = relata_tuple_insert;
	table_routine.multi_insert = relata_multi_insert;
	table_routine.tuple_insert_speculative = relata_tuple_insert_speculative;
	table_routine.tuple_complete_speculative = relata_tuple_complete_speculative;
	table_routine.tuple_update = relata_tuple_update;
	table_routine.tuple_delete = relata_tuple_delete;
	table_routine.tuple_lock = relata_tuple_lock;
	table_routine.index_build_range_scan = relata_index_build_range_scan;
	table_routine.index_validate_scan = relata_index_validate_scan;
	table_routine.compat_relation_set_new_storage = relata_set_new_storage;
	table_routine.relation_toast_am = relata_relation_toast_am;
	scratch = AllocSetContextCreate(TopMemoryContext, "relata write", ALLOCSET_DEFAULT_SIZES);
	relata_invalidation_listen(keep_disguises);
	relata_shared_values_init();
}

PG_FUNCTION_INFO_V1(relata_table_handler);
/*
 * SQL function relata_internal.table_handler(): the handler of relata's table
 * access methods.
 */
Datum
relata_table_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&table_routine);
}
