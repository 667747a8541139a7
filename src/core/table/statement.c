/*-------------------------------------------------------------------------
 * statement.c
 *		What the start and the end of a statement mean for the journal.
 *
 * A statement that reads history first has it brought up to date.  One that wrote
 * has its keys checked.  Writers that pass neither hook are checked at commit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/mirror.h"
#include "core/table/commit.h"
#include "core/table/dependents.h"
#include "core/table/key_check.h"
#include "core/table/load.h"
#include "core/table/load_companion.h"
#include "core/table/load_flawed.h"
#include "core/table/statement.h"
#include "core/table/write.h"

/* A running statement that may write, and how long the journal was before it. */
typedef struct Running
{
	const QueryDesc *query;
	uint64 since;
	bool to_relata;
	dlist_node link;
	MemoryContextCallback cleanup;
} Running;

int relata_statements_writing = 0;

static dlist_head running = DLIST_STATIC_INIT(running);

static bool
may_write(const QueryDesc *query)
{
	return query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE;
}

/*
 * Might this plan read history?  A parallel plan always counts: a function in
 * it may read history, and could not write what is pending then.
 */
static bool
may_read_history(const PlannedStmt *plan)
{
	foreach_ptr(const RangeTblEntry, rte, plan->rtable)
	{
		const RelataTable *table = rte->rtekind == RTE_RELATION ? relata_relation(rte->relid) :
																  NULL;

		if (table != NULL && table->is_history)
			return true;
	}
	return plan->parallelModeNeeded;
}

static bool
writes_to_relata(const QueryDesc *query)
{
	foreach_node(ResultRelInfo, relation, query->estate->es_opened_result_relations)
		if (relata_table(RelationGetRelid(relation->ri_RelationDesc)) !=
			NULL)
			return true;
	return false;
}

/* A statement could not change rows that were paired under its own command id. */
static void
finish_loading(const QueryDesc *query)
{
	foreach_node(ResultRelInfo, info, query->estate->es_opened_result_relations)
	{
		RelataTable *table = relata_table(RelationGetRelid(info->ri_RelationDesc));

		if (table == NULL || !table->has_companion || !table->loading ||
			!OidIsValid(table->history) || relata_is_mirror(table) ||
			(query->operation == CMD_INSERT && relata_load_leaves_companion_alone(table)))
			continue;
		if (relata_load_finish(table, info->ri_RelationDesc))
			query->estate->es_output_cid = GetCurrentCommandId(true);
	}
}

static void
forget_running(void *arg)
{
	Running *statement = arg;

	dlist_delete(&statement->link);
	relata_statements_writing -= statement->to_relata;
}

/*
 * A read in a subtransaction writes the history of all earlier changes, and its rollback discards
 * that.  So write it again at the first chance outside, or a loop of such reads would take
 * quadratic time and space.  Nothing can be written as a subtransaction starts or aborts.
 */
static inline void
rewrite_lost_history(void)
{
	if (unlikely(relata_journal_lost_at > 0) &&
		GetCurrentTransactionNestLevel() < relata_journal_lost_at && !IsInParallelMode())
		relata_flush_history();
}

/* Any query gives that chance, and so does a fetch from a cursor, as in a FOR loop. */
void
relata_statement_run(RelataExecution *execution)
{
	rewrite_lost_history();
	relata_execution_run(execution);
}

/* So does SAVEPOINT, which has not begun its subtransaction yet. */
void
relata_statement_utility(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;

	if (IsA(stmt, TransactionStmt) && ((TransactionStmt *) stmt)->kind == TRANS_STMT_SAVEPOINT)
		rewrite_lost_history();
	relata_utility_run(utility);
}

/* Bring history up to date for a query that reads it, and keep track of one that writes. */
void
relata_statement_start(RelataExecution *execution)
{
	QueryDesc *query = execution->query;
	Running *statement;

	if (relata_journal_owes(JOURNAL_MARK_LAST_OWED) &&
		!(execution->flags & EXEC_FLAG_EXPLAIN_ONLY) &&
		may_read_history(query->plannedstmt))
		relata_flush_history();
	relata_execution_run(execution);
	if (!may_write(query) || relata_extension() == NULL)
		return;
	if (!(execution->flags & EXEC_FLAG_EXPLAIN_ONLY))
		finish_loading(query);
	statement = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(Running));
	*statement = (Running){query, relata_journal_length(), writes_to_relata(query),
						   .cleanup = {.func = forget_running, .arg = statement}};
	dlist_push_head(&running, &statement->link);
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt, &statement->cleanup);
	relata_statements_writing += statement->to_relata;
	if (statement->to_relata && query->operation == CMD_INSERT)
		relata_load_flawed_watch(query->planstate);
}

/* Check a new row again, by the policies of the statement that has just stored it in "rel". */
void
relata_statement_check_policies(Relation rel, TupleTableSlot *slot)
{
	EState *estate;

	if (dlist_is_empty(&running))
		return;
	estate = dlist_head_element(Running, link, &running)->query->estate;
	foreach_node(ResultRelInfo, info,
				 list_concat_copy(estate->es_opened_result_relations,
								  estate->es_tuple_routing_result_relations))
		if (info->ri_RelationDesc == rel)
			ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, info, slot, estate);
}

/* Does the innermost statement that writes set columns of "rel", and none but these? */
bool
relata_statement_sets_only(Relation rel, const Bitmapset *attnums)
{
	EState *estate;
	bool any = false;

	if (dlist_is_empty(&running))
		return false;
	estate = dlist_head_element(Running, link, &running)->query->estate;
	foreach_node(ResultRelInfo, info,
				 list_concat_copy(estate->es_opened_result_relations,
								  estate->es_tuple_routing_result_relations))
	{
		Bitmapset *set = info->ri_RelationDesc == rel ? ExecGetUpdatedCols(info, estate) : NULL;

		for (int member = -1; (member = bms_next_member(set, member)) >= 0; any = true)
			if (!bms_is_member(member + FirstLowInvalidHeapAttributeNumber, attnums))
				return false;
	}
	return any;
}

/*
 * Finish a statement's writes: settle its moves between partitions, and check
 * its immediate keys.  "since" is the length that the journal had when the
 * statement began.
 */
void
relata_statement_finish(uint64 since)
{
	if (since >= relata_journal_length())
		return;
	relata_write_finish_moves(since);
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	relata_check_keys(since, false);
	PopActiveSnapshot();
}

static bool
any_runs_user_code_on_periods(const List *result_relations)
{
	foreach_node(ResultRelInfo, relation, result_relations)
	{
		Relation rel = relation->ri_RelationDesc;

		if (relata_table(RelationGetRelid(rel)) != NULL &&
			(relata_dependents_of(rel) & RELATA_ON_PERIOD_BY_USER_CODE))
			return true;
	}
	return false;
}

/* Check what a query wrote, once its triggers have run. */
void
relata_statement_end(RelataExecution *execution)
{
	QueryDesc *query = execution->query;
	dlist_iter iter;

	relata_execution_run(execution);
	dlist_foreach(iter, &running)
	{
		const Running *statement = dlist_container(Running, link, iter.cur);

		if (statement->query == query)
		{
			relata_statement_finish(statement->since);

			/* See relata_dependents_generate_ended(). */
			if (relata_journal_owes(JOURNAL_MARK_LAST_END) &&
				any_runs_user_code_on_periods(query->estate->es_opened_result_relations))
				relata_flush_history();
			break;
		}
	}
}
