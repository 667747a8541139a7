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
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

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

/* Index a tuple that has just been stored. */
void
relata_rewriter_index(RelataRewriter *rewriter, TupleTableSlot *slot, bool only_summarizing)
{
	RelataSavedUser saved = relata_become_owner(rewriter->info->ri_RelationDesc);

	list_free(ExecInsertIndexTuples(rewriter->info, slot, rewriter->estate, false, false, NULL, NIL, only_summarizing));
	ResetPerTupleExprContext(rewriter->estate);
	relata_restore_user(saved);
}

/*
 * Replace the slot's tuple, which an earlier command of this transaction wrote,
 * by one with other times.  The slot then holds the new tuple.
 */
void
relata_rewriter_update(RelataRewriter *rewriter, TupleTableSlot *slot, const AttrNumber *attnums, const RelataVersion *version)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	TupleConstr *constraints = RelationGetDescr(rel)->constr;
	ItemPointerData tid = slot->tts_tid;
	bool new_period = relata_version_get(slot, attnums).valid_from != version->valid_from;
	TU_UpdateIndexes update_indexes;
	TM_FailureData failure;
	LockTupleMode lockmode;

	relata_version_set(slot, attnums, version);
	if (new_period && constraints != NULL && constraints->has_generated_stored)
	{
		RelataSavedUser saved = relata_become_owner(rel);

		ExecComputeStoredGenerated(rewriter->info, rewriter->estate, slot, CMD_INSERT);
		relata_restore_user(saved);
	}
	if (GetHeapamTableAmRoutine()->tuple_update(rel, &tid, slot, GetCurrentCommandId(true), SnapshotSelf, InvalidSnapshot,
												true, &failure, &lockmode, &update_indexes) != TM_Ok)
		elog(ERROR, "could not update a version of this transaction's own in \"%s\"", RelationGetRelationName(rel));
	if (update_indexes != TU_None)
		relata_rewriter_index(rewriter, slot, compat_only_summarizing(update_indexes));
}

void
relata_rewriter_end(RelataRewriter *rewriter)
{
	ExecCloseIndices(rewriter->info);
	ExecResetTupleTable(rewriter->estate->es_tupleTable, false);
	FreeExecutorState(rewriter->estate);
}
