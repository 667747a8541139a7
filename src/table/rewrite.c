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

#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/extension.h"
#include "compat.h"
#include "table/rewrite.h"

/* An abort puts the user back by itself. */
RelataSavedUser
relata_become_owner(Relation rel)
{
	RelataSavedUser saved;

	GetUserIdAndSecContext(&saved.user, &saved.context);
	SetUserIdAndSecContext(rel->rd_rel->relowner, saved.context | SECURITY_RESTRICTED_OPERATION);
	return saved;
}

void
relata_restore_user(RelataSavedUser saved)
{
	SetUserIdAndSecContext(saved.user, saved.context);
}

RelataRewriter *
relata_rewriter_begin(Relation rel)
{
	RelataRewriter *rewriter = palloc(sizeof(RelataRewriter));
	RelataSavedUser saved = relata_become_owner(rel);

	rewriter->estate = CreateExecutorState();
	rewriter->info = makeNode(ResultRelInfo);
	InitResultRelInfo(rewriter->info, rel, 0, NULL, 0);
	ExecOpenIndices(rewriter->info, false);
	relata_restore_user(saved);
	return rewriter;
}

/* Returns the indexes whose deferred constraints the tuple may violate. */
static List *
index_tuple(RelataRewriter *rewriter, TupleTableSlot *slot, bool only_summarizing)
{
	RelataSavedUser saved = relata_become_owner(rewriter->info->ri_RelationDesc);
	List *rechecks;

	slot->tts_tableOid = RelationGetRelid(rewriter->info->ri_RelationDesc);
	rechecks = ExecInsertIndexTuples(rewriter->info, slot, rewriter->estate, false, false, NULL, NIL, only_summarizing);
	ResetPerTupleExprContext(rewriter->estate);
	relata_restore_user(saved);
	return rechecks;
}

/* Index a tuple that has just been stored. */
void
relata_rewriter_index(RelataRewriter *rewriter, TupleTableSlot *slot)
{
	list_free(index_tuple(rewriter, slot, false));
}

static List *
replace_tuple(RelataRewriter *rewriter, ItemPointerData tid, TupleTableSlot *slot)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	TU_UpdateIndexes update_indexes;
	TM_FailureData failure;
	LockTupleMode lockmode;

	if (GetHeapamTableAmRoutine()->tuple_update(rel, &tid, slot, GetCurrentCommandId(true), SnapshotSelf, InvalidSnapshot,
												true, &failure, &lockmode, &update_indexes) != TM_Ok)
		elog(ERROR, "could not update a version of this transaction's own in \"%s\"", RelationGetRelationName(rel));
	return update_indexes != TU_None ? index_tuple(rewriter, slot, compat_only_summarizing(update_indexes)) : NIL;
}

/*
 * Replace the slot's tuple, which an earlier command of this transaction wrote,
 * by one with other system columns.  The slot then holds the new tuple.
 */
void
relata_rewriter_update(RelataRewriter *rewriter, TupleTableSlot *slot, const AttrNumber *attnums, const RelataVersion *version)
{
	ItemPointerData tid = slot->tts_tid;

	relata_version_set(slot, attnums, version);
	list_free(replace_tuple(rewriter, tid, slot));
}

/*
 * For updates of just this column, to rows that have passed their constraints.  To check
 * an exclusion again would be to wait for a rival who is waiting for us.
 */
void
relata_rewriter_changes_only(RelataRewriter *rewriter, AttrNumber attnum)
{
	for (int i = 0; i < rewriter->info->ri_NumIndices; i++)
	{
		IndexInfo *index = rewriter->info->ri_IndexRelationInfo[i];
		Bitmapset *columns = NULL;

		pull_varattnos((Node *) list_make2(index->ii_Expressions, index->ii_Predicate), 1, &columns);
		for (int n = 0; n < index->ii_NumIndexKeyAttrs; n++)
			if (index->ii_IndexAttrNumbers[n] == attnum)
				columns = bms_add_member(columns, attnum - FirstLowInvalidHeapAttributeNumber);
		if (!bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns) && !bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns))
			index->ii_ExclusionOps = NULL;
	}
}

/* Those that pass over a row which has been replaced.  A user's own fire for the first tuple. */
static TriggerDesc *
deferrable_checks(const TriggerDesc *all)
{
	TriggerDesc *checks = palloc0(sizeof(TriggerDesc));

	checks->triggers = palloc(sizeof(Trigger) * all->numtriggers);
	for (const Trigger *trigger = all->triggers; trigger < all->triggers + all->numtriggers; trigger++)
		if (trigger->tgdeferrable && (trigger->tgisinternal || relata_extension_function_name(trigger->tgfoid) != NULL))
			checks->triggers[checks->numtriggers++] = *trigger;
	checks->trig_insert_after_row = true;
	return checks;
}

/* As relata_rewriter_update(), for another valid period.  The row must pass its constraints anew. */
void
relata_rewrite_period(Relation rel, TupleTableSlot *slot, const AttrNumber *attnums, const RelataVersion *version)
{
	RelataRewriter *rewriter = relata_rewriter_begin(rel);
	ResultRelInfo *info = rewriter->info;
	TupleConstr *constraints = RelationGetDescr(rel)->constr;
	ItemPointerData tid = slot->tts_tid;
	RelataSavedUser saved = relata_become_owner(rel);
	List *rechecks;

	relata_version_set(slot, attnums, version);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(info, rewriter->estate, slot, CMD_INSERT);
	if (constraints != NULL)
		ExecConstraints(info, slot, rewriter->estate);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(info, slot, rewriter->estate, true);
	relata_restore_user(saved);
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

void
relata_rewriter_end(RelataRewriter *rewriter)
{
	ExecCloseIndices(rewriter->info);
	ExecResetTupleTable(rewriter->estate->es_tupleTable, false);
	FreeExecutorState(rewriter->estate);
}
