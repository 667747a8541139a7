/*-------------------------------------------------------------------------
 * rewrite.c
 *		Heap writes of our own, which keep indexes up to date.
 *
 * They run at the end of a statement or a transaction, when the current user may
 * not be the one who wrote the row.  So whatever expressions the table's owner
 * has attached to it run as that owner.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/common/run_as.h"
#include "core/table/dependents.h"
#include "core/table/history_index.h"
#include "core/table/references.h"
#include "core/table/rewrite.h"

/*
 * Open a relation's indexes, for heap writes that bypass the executor.  The
 * caller holds RowExclusiveLock, and keeps the relation open until
 * relata_rewriter_end().
 */
RelataRewriter *
relata_rewriter_begin(Relation rel)
{
	RelataRewriter *rewriter = palloc0_object(RelataRewriter);
	RelataSavedRole saved = relata_run_as_owner(rel);

	rewriter->estate = CreateExecutorState();
	rewriter->info = makeNode(ResultRelInfo);
	rewriter->released = relata_released_begin(rel);
	InitResultRelInfo(rewriter->info, rel, 0, NULL, 0);
	ExecOpenIndices(rewriter->info, false);
	relata_run_as_end(saved);
	for (int i = 0; i < rewriter->info->ri_NumIndices; i++)
		rewriter->runs_code |= relata_index_may_run_code(rewriter->info->ri_IndexRelationDescs[i]);
	if (relata_dependents_of(rel) & RELATA_ON_SYSTEM)
		rewriter->references = relata_references_of(rel, RELATA_ON_SYSTEM);
	return rewriter;
}

/*
 * Error context callback that replaces the detail of a key violation.  The
 * server shows the key if the current role may read it, but here that is the
 * owner, and not the user who gets the error.
 */
static void
hide_key(void *arg)
{
	if (geterrcode() == ERRCODE_UNIQUE_VIOLATION || geterrcode() == ERRCODE_EXCLUSION_VIOLATION)
		errdetail("The row was checked with the times that it would be stored with.");
}

/*
 * Insert a tuple's index entries.  Returns the indexes whose deferred
 * constraints the tuple may violate.
 */
static List *
index_tuple(RelataRewriter *rewriter, TupleTableSlot *slot, bool only_summarizing)
{
	RelataSavedRole saved = {0};
	ErrorContextCallback context = {error_context_stack, hide_key, NULL};
	List *rechecks;

	if (rewriter->runs_code)
	{
		saved = relata_run_as_owner(rewriter->info->ri_RelationDesc);
		error_context_stack = &context;
	}
	slot->tts_tableOid = RelationGetRelid(rewriter->info->ri_RelationDesc);
	rechecks = ExecInsertIndexTuples(rewriter->info, slot, rewriter->estate, false, false, NULL,
									 NIL, only_summarizing);
	error_context_stack = context.previous;
	ResetPerTupleExprContext(rewriter->estate);
	if (rewriter->runs_code)
		relata_run_as_end(saved);
	return rechecks;
}

/* Index a tuple that has just been stored. */
void
relata_rewriter_index(RelataRewriter *rewriter, TupleTableSlot *slot)
{
	list_free(index_tuple(rewriter, slot, false));
}

static void
check_references(const RelataRewriter *rewriter, ItemPointer old_tid, ItemPointer new_tid)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	TupleTableSlot *old = table_slot_create(rel, NULL);
	TupleTableSlot *new = table_slot_create(rel, NULL);

	if (!table_tuple_fetch_row_version(rel, old_tid, SnapshotAny, old) ||
		!table_tuple_fetch_row_version(rel, new_tid, SnapshotAny, new))
		elog(ERROR, "could not fetch a version of \"%s\"", RelationGetRelationName(rel));
	relata_references_recheck(rel, rewriter->references, old, new);
	ExecDropSingleTupleTableSlot(old);
	ExecDropSingleTupleTableSlot(new);
}

static List *
replace_tuple(RelataRewriter *rewriter, ItemPointerData tid, TupleTableSlot *slot)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	TU_UpdateIndexes update_indexes;
	TM_FailureData failure;
	List *rechecks = NIL;

	if (relata_shared_update(rewriter->released, &tid, slot, &failure, &update_indexes) != TM_Ok)
		elog(ERROR, "could not update a version of this transaction's own in \"%s\"",
			 RelationGetRelationName(rel));
	if (update_indexes != TU_None)
		rechecks = index_tuple(rewriter, slot, compat_only_summarizing(update_indexes));
	if (rewriter->references != NIL)
		check_references(rewriter, &tid, &slot->tts_tid);
	return rechecks;
}

/*
 * Replace the slot's tuple, which an earlier command of this transaction wrote,
 * by one with other system columns.  The slot then holds the new tuple.
 */
void
relata_rewriter_update(RelataRewriter *rewriter, TupleTableSlot *slot, const AttrNumber *attnums,
					   const RelataVersion *version)
{
	ItemPointerData tid = slot->tts_tid;
	List *rechecks;

	relata_version_set(slot, attnums, version);
	rechecks = replace_tuple(rewriter, tid, slot);
	foreach_oid(recheck, rechecks)
		if (list_member_oid(rewriter->rechecked, recheck))
			relata_references_recheck_index(rewriter->info->ri_RelationDesc, recheck,
											slot);
	list_free(rechecks);
}

/* Store the slot's tuple again, with the values that the slot now has, for subscribers to get. */
void
relata_rewriter_resend(RelataRewriter *rewriter, TupleTableSlot *slot)
{
	ItemPointerData tid = slot->tts_tid;

	ExecForceStoreHeapTuple(
		heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull), slot, true);
	list_free(replace_tuple(rewriter, tid, slot));
}

/*
 * Declare that the rewriter's updates change only this column, in rows that
 * have passed their constraints.
 *
 * Exclusion constraints that do not read the column are then skipped: checking
 * again could wait for a transaction that is waiting for us.  Constraints that
 * do read it are checked at once, even if deferrable.
 */
void
relata_rewriter_changes_only(RelataRewriter *rewriter, AttrNumber attnum)
{
	for (int i = 0; i < rewriter->info->ri_NumIndices; i++)
	{
		IndexInfo *index = rewriter->info->ri_IndexRelationInfo[i];
		Bitmapset *columns = NULL;

		pull_varattnos((Node *) list_make2(index->ii_Expressions, index->ii_Predicate), 1,
					   &columns);
		for (int n = 0; n < index->ii_NumIndexKeyAttrs; n++)
			if (index->ii_IndexAttrNumbers[n] == attnum)
				columns = bms_add_member(columns, attnum - FirstLowInvalidHeapAttributeNumber);
		if (!bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns) &&
			!bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns))
			index->ii_ExclusionOps = NULL;
		else
			rewriter->rechecked = lappend_oid(
				rewriter->rechecked, RelationGetRelid(rewriter->info->ri_IndexRelationDescs[i]));
	}
}

/*
 * Pick out the deferrable constraint triggers, the server's and relata's.  They
 * skip a tuple that has since been updated, so they must be queued again for
 * the new one.  A user's own triggers still fire for the first tuple.
 */
static TriggerDesc *
deferrable_checks(const TriggerDesc *all)
{
	TriggerDesc *checks = palloc0_object(TriggerDesc);

	checks->triggers = palloc_array(Trigger, all->numtriggers);
	for (const Trigger *trigger = all->triggers; trigger < all->triggers + all->numtriggers;
		 trigger++)
		if (trigger->tgdeferrable &&
			(trigger->tgisinternal || relata_extension_function_name(trigger->tgfoid) != NULL))
			checks->triggers[checks->numtriggers++] = *trigger;
	checks->trig_insert_after_row = true;
	return checks;
}

/*
 * As relata_rewriter_update(), for another valid period.  The row must pass its constraints anew.
 */
void
relata_rewrite_period(Relation rel, TupleTableSlot *slot, const AttrNumber *attnums,
					  const RelataVersion *version)
{
	RelataRewriter *rewriter = relata_rewriter_begin(rel);
	ResultRelInfo *info = rewriter->info;
	RelataDependents *dependents = relata_dependents_begin(rel, RELATA_ON_PERIOD);
	ItemPointerData tid = slot->tts_tid;
	List *rechecks;

	relata_version_set_checked(slot, attnums, version, dependents);
	relata_dependents_end(dependents);

	/* The check of a deferrable reference to another table is queued below. */
	rewriter->references = NIL;
	foreach_ptr(Trigger, trigger, relata_references_of(rel, RELATA_ON_PERIOD))
		if (!trigger->tgdeferrable || RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK)
			rewriter->references = lappend(rewriter->references, trigger);
	rechecks = replace_tuple(rewriter, tid, slot);
	if (info->ri_TrigDesc != NULL)
	{
		info->ri_TrigDesc = deferrable_checks(info->ri_TrigDesc);
		CommandCounterIncrement();
		AfterTriggerBeginQuery();
		ExecARInsertTriggers(rewriter->estate, info, slot, rechecks, NULL);
		AfterTriggerEndQuery(rewriter->estate);
		ExecCloseResultRelations(rewriter->estate);
	}
	relata_rewriter_end(rewriter);
}

/* Close the rewriter's indexes, and free its executor state. */
void
relata_rewriter_end(RelataRewriter *rewriter)
{
	relata_released_end(rewriter->released);
	ExecCloseIndices(rewriter->info);
	ExecResetTupleTable(rewriter->estate->es_tupleTable, false);
	FreeExecutorState(rewriter->estate);
}
