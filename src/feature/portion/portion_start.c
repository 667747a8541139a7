/*-------------------------------------------------------------------------
 * portion_start.c
 *		Start a write to a timeline on rows that are up to date.
 *
 * A statement whose row is split while it waits fails, in core/table/splits.c.  Portion writes,
 * and plain UPDATEs and DELETEs of a timeline, are spared that.  They find and lock all their rows
 * as they start.  If one has changed, they start again with a new snapshot, and leave nothing of
 * the first attempt behind.  The result is that of running after the other writer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "core/table/splits.h"
#include "feature/portion/portion.h"

/* One try at finding and locking a statement's rows. */
typedef struct Attempt
{
	EState *estate;
	List *writes;		 /* of ModifyTableState */
	ResourceOwner owner; /* the statement's, if the attempt has a subtransaction */
	bool abandoned;
} Attempt;

static bool
any_write(const PlannedStmt *statement, bool (*test)(const Plan *plan))
{
	ListCell *cell;

	if (statement->hasModifyingCTE)
	{
		foreach(cell, statement->subplans)
			if (test(lfirst(cell)))
				return true;
	}
	return test(statement->planTree);
}

/*
 * Connect our nodes to their ModifyTableStates, and list those, with the ones
 * in WITH first.  Above READ COMMITTED, writes of whole rows are left alone.
 */
static List *
take_over_writes(const QueryDesc *query, CommandId piece_command)
{
	List *writes = NIL;

	foreach_ptr(PlanState, modify,
				lappend(list_copy(query->estate->es_subplanstates), query->planstate))
	{
		if (modify == NULL ||
			!(IsolationUsesXactSnapshot() ? relata_is_portion_write(modify->plan) :
											relata_has_portion_node(modify->plan)))
			continue;
		relata_portion_take_over(modify, piece_command);
		writes = lappend(writes, modify);
	}
	return writes;
}

/*
 * Can the statement be started again with a new snapshot?  Only at READ COMMITTED, and only if
 * nothing stays of this attempt.  Finding the rows of one write may have run another, in WITH.
 */
static bool
can_start_over(const Attempt *attempt)
{
	foreach_node(ModifyTableState, modify, attempt->estate->es_auxmodifytables)
		if (!modify->fireBSTriggers)
			return false;
	return !IsolationUsesXactSnapshot() &&
		   (attempt->owner != NULL ||
			relata_portion_repeat(linitial(attempt->writes)) != REPEAT_AFTER_UNDO);
}

/*
 * Find and lock the rows of each write, or abandon the attempt if some are out of date.  If it
 * cannot start over, a portion write fails.  A write of whole rows goes on to the usual recheck.
 */
static void
lock_writes(Attempt *attempt)
{
	foreach_ptr(PlanState, modify, attempt->writes)
	{
		if (attempt->abandoned || relata_portion_lock(modify))
			continue;
		attempt->abandoned = can_start_over(attempt);
		if (!attempt->abandoned && relata_is_portion_write(modify->plan))
			relata_portion_conflict();
	}
}

/* The executor outlives the subtransaction, so what it acquires there goes to the outer owner. */
static void
lock_writes_or_undo(void *argument)
{
	Attempt *attempt = argument;

	CurrentResourceOwner = attempt->owner;
	lock_writes(attempt);
	if (attempt->abandoned)
		relata_portion_conflict();
}

/* A rollback would leave the triggers that a write in WITH has queued, so none may run. */
static bool
can_undo(const Attempt *attempt, const QueryDesc *query)
{
	return !IsolationUsesXactSnapshot() &&
		   list_length(attempt->estate->es_auxmodifytables) + (query->operation != CMD_SELECT) == 1;
}

/* Lock the rows of the statement's writes.  Returns false if it must start over. */
static bool
prepare_writes(QueryDesc *query, CommandId piece_command)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	Attempt attempt = {query->estate, .writes = take_over_writes(query, piece_command)};

	if (attempt.writes != NIL &&
		relata_portion_repeat(linitial(attempt.writes)) == REPEAT_AFTER_UNDO &&
		can_undo(&attempt, query))
	{
		ErrorData *error;

		attempt.owner = CurrentResourceOwner;
		error = relata_try(RELATA_TRY_AND_KEEP, lock_writes_or_undo, &attempt);
		if (error != NULL && !attempt.abandoned)
			ReThrowError(error);
	}
	else
		lock_writes(&attempt);
	MemoryContextSwitchTo(caller);
	return !attempt.abandoned;
}

/* Drop an executor that has written nothing, and give the statement a new snapshot. */
static void
start_over(QueryDesc *query)
{
	query->estate->es_auxmodifytables = NIL;
	standard_ExecutorFinish(query);
	standard_ExecutorEnd(query);
	UnregisterSnapshot(query->snapshot);
	PopActiveSnapshot();
	PushActiveSnapshot(GetTransactionSnapshot());
	query->snapshot = RegisterSnapshot(GetActiveSnapshot());
}

/*
 * Reserve a command id for the pieces, and write any pending successors to
 * history.  The statement's scans must not see the pieces, but its updates,
 * which use the next command id, must be able to change them.
 */
static CommandId
before_portion_write(void)
{
	CommandId piece_command = GetCurrentCommandId(true);

	CommandCounterIncrement();
	if (relata_journal_owes(JOURNAL_MARK_LAST_END))
		relata_flush_history();
	return piece_command;
}

/* Start the executor, again and again if need be, until a write has locked all its rows. */
void
relata_portion_start(RelataExecution *execution)
{
	QueryDesc *query = execution->query;

	relata_splits_begin();
	if (!any_write(query->plannedstmt, relata_has_portion_node) ||
		(execution->flags & EXEC_FLAG_EXPLAIN_ONLY) || IsInParallelMode())
	{
		relata_execution_run(execution);
		return;
	}
	for (;;)
	{
		CommandId piece_command = any_write(query->plannedstmt, relata_is_portion_write) ?
									  before_portion_write() :
									  InvalidCommandId;

		relata_execution_run(execution);
		if (prepare_writes(query, piece_command))
			return;
		start_over(query);
	}
}
