/*-------------------------------------------------------------------------
 * portion_start.c
 *		Start a write to a timeline on rows that are up to date.
 *
 * READ COMMITTED's own recheck follows a row to its successor, and would miss the
 * pieces beside that.  So the statement finds and locks all its rows as it starts.  If
 * one has changed, it has changed none itself, and starts again with a new snapshot.
 * Its result is then that of running after the other writer, though its functions have
 * been called twice.  A plain UPDATE or DELETE of a timeline starts here too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "feature/portion/portion.h"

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
 * Can the statement be started again with a new snapshot?  Only at READ
 * COMMITTED, and only if it has written nothing; finding the rows of one write
 * may have run another, in WITH.
 */
static bool
can_start_over(const EState *estate)
{
	foreach_node(ModifyTableState, modify, estate->es_auxmodifytables)
		if (!modify->fireBSTriggers)
			return false;
	return !IsolationUsesXactSnapshot();
}

/*
 * Find and lock the rows of each write in the statement.  Returns false if some
 * are out of date, and the statement must start over.
 *
 * If it cannot start over, a portion write fails with a serialization error.  A
 * write of whole rows goes on, and relies on the executor's usual EvalPlanQual
 * recheck.
 */
static bool
prepare_writes(QueryDesc *query, CommandId piece_command)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	bool current = true;

	foreach_ptr(PlanState, modify, take_over_writes(query, piece_command))
	{
		if (!current || relata_portion_lock(modify))
			continue;
		current = !can_start_over(query->estate);
		if (current && relata_is_portion_write(modify->plan))
			relata_portion_conflict();
	}
	MemoryContextSwitchTo(caller);
	return current;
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
