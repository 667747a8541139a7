/*-------------------------------------------------------------------------
 * scan_recent.c
 *		Find the live rows that were written after some time, through the commit log.
 *
 * The log lists the row ids of each commit, and live rows are indexed by row id.
 * Statistics say little about the last hour, so the scan decides as it runs: it
 * reads the whole table if the log is long, or does not cover every row.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "commands/explain.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "storage/predicate.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/query/scan.h"
#include "core/query/scan_recent.h"
#include "core/table/journal.h"

/* A commit to decode, or a row to look up, costs about this many rows of a scan. */
#define ROWS_PER_LOOKUP 8
#define LEAST_LOOKUPS 1000

typedef struct RecentState
{
	CustomScanState custom;
	ExprState *since;
	Relation index;
	IndexScanDesc index_scan;
	TableScanDesc table_scan;
	bool started;
	bool by_log;
	RelataIdSet rows;
	int next_range;
} RecentState;

static bool
written_by_this_transaction(const RelataTable *table)
{
	foreach_ptr(JournalRelation, relation, relata_journal_relations())
		if (relation->table_id == table->id)
			return true;
	return false;
}

/* Add one commit's rows.  Returns what that spent of the budget, or -1 to give up. */
static int64
collect_commit(RecentState *state, uint64 table_id, List *tables)
{
	int64 lookups = 1;

	foreach_ptr(const RelataChanges, changes, tables)
	{
		if (changes->table_id != table_id)
			continue;
		if (changes->loaded)
			return -1;
		for (int i = 0; i < changes->rows.count; i++)
		{
			relata_id_set_add(&state->rows, changes->rows.ranges[i].first,
							  changes->rows.ranges[i].last);
			lookups += changes->rows.ranges[i].last - changes->rows.ranges[i].first + 1;
		}
	}
	return lookups;
}

static bool
collect_rows(RecentState *state, TimestampTz since)
{
	Relation rel = state->custom.ss.ss_currentRelation;
	RelataTable table = *relata_relation(RelationGetRelid(rel));
	int64 budget = Max((int64) rel->rd_rel->reltuples / ROWS_PER_LOOKUP, LEAST_LOOKUPS);
	int64 most_ranges = Min((int64) work_mem * 1024, (int64) MaxAllocSize) /
						(int64) (4 * sizeof(RelataIdRange));
	MemoryContext scratch = state->custom.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
	RelataCommitScan *log;
	RelataCommit commit;

	if (since == DT_NOBEGIN || table.loading || written_by_this_transaction(&table))
		return false;
	log = relata_commit_scan_seen(since - 1, state->custom.ss.ps.state->es_snapshot);
	while (budget >= 0 && relata_commit_scan_next(log, BackwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		List *tables = relata_changes_decode(commit.changes);
		int64 spent;

		MemoryContextSwitchTo(caller);
		spent = collect_commit(state, table.id, tables);
		MemoryContextReset(scratch);
		budget = spent < 0 || state->rows.count > most_ranges ? -1 : budget - spent;
	}
	relata_commit_scan_end(log);
	relata_id_set_normalize(&state->rows);
	return budget >= 0;
}

static void
start(RecentState *state)
{
	Relation rel = state->custom.ss.ss_currentRelation;
	Snapshot snapshot = state->custom.ss.ps.state->es_snapshot;
	bool isnull;
	TimestampTz since =
		relata_scan_evaluate_time(state->since, state->custom.ss.ps.ps_ExprContext, &isnull);

	/* Any later write to the table is one that this scan would have found. */
	PredicateLockRelation(rel, snapshot);
	state->started = true;
	state->next_range = state->rows.count = 0;
	state->by_log = isnull || collect_rows(state, since);
	if (state->by_log && state->index_scan == NULL)
		state->index_scan = index_beginscan(rel, state->index, snapshot, NULL, 2, 0);
	if (!state->by_log && state->table_scan != NULL)
		table_rescan(state->table_scan, NULL);
	else if (!state->by_log)
		state->table_scan = table_beginscan(rel, snapshot, 0, NULL);
}

static TupleTableSlot *
next_row(ScanState *scan)
{
	RecentState *state = (RecentState *) scan;
	TupleTableSlot *slot = scan->ss_ScanTupleSlot;

	if (!state->started)
		start(state);
	if (!state->by_log)
		return table_scan_getnextslot(state->table_scan, ForwardScanDirection, slot) ? slot : NULL;
	while (state->next_range == 0 ||
		   !index_getnext_slot(state->index_scan, ForwardScanDirection, slot))
	{
		ScanKeyData keys[2];
		RelataIdRange range;

		CHECK_FOR_INTERRUPTS();
		if (state->next_range == state->rows.count)
		{
			state->next_range = state->rows.count = 0;
			return ExecClearTuple(slot);
		}
		range = state->rows.ranges[state->next_range++];
		ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_INT8GE,
					Int64GetDatum(range.first));
		ScanKeyInit(&keys[1], 1, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(range.last));
		index_rescan(state->index_scan, keys, 2, NULL, 0);
	}
	return slot;
}

static void
begin_recent(CustomScanState *custom, EState *estate, int flags)
{
	RecentState *state = (RecentState *) custom;
	const CustomScan *plan = (const CustomScan *) custom->ss.ps.plan;

	relata_scan_use_heap_slot(custom);
	state->index = index_open(linitial_oid(plan->custom_private), AccessShareLock);
	state->since = ExecInitExpr(linitial(plan->custom_exprs), &custom->ss.ps);
}

static TupleTableSlot *
execute_recent(CustomScanState *custom)
{
	return relata_scan_execute(custom, next_row);
}

static void
rescan_recent(CustomScanState *custom)
{
	((RecentState *) custom)->started = false;
	ExecScanReScan(&custom->ss);
}

static void
end_recent(CustomScanState *custom)
{
	RecentState *state = (RecentState *) custom;

	if (state->index_scan != NULL)
		index_endscan(state->index_scan);
	if (state->table_scan != NULL)
		table_endscan(state->table_scan);
	index_close(state->index, NoLock);
}

static void
explain_recent(CustomScanState *custom, List *ancestors, ExplainState *explain)
{
	const RecentState *state = (const RecentState *) custom;

	ExplainPropertyText("Index", RelationGetRelationName(state->index), explain);
	if (state->started)
		ExplainPropertyText("Rows Found By", state->by_log ? "commit log" : "table scan", explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataRecentRows",
	.BeginCustomScan = begin_recent,
	.ExecCustomScan = execute_recent,
	.EndCustomScan = end_recent,
	.ReScanCustomScan = rescan_recent,
	.ExplainCustomScan = explain_recent,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(RecentState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataRecentRows",
											   .CreateCustomScanState = create_state};

static Plan *
plan_recent(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			List *children)
{
	CustomScan *scan = relata_scan_plan(rel, tlist, clauses, &scan_methods);

	scan->custom_private = linitial(path->custom_private);
	scan->custom_exprs = lsecond(path->custom_private);
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataRecentRows",
											   .PlanCustomPath = plan_recent};

/*
 * Add a path through the commit log, if a restriction gives system_from a lower
 * bound and the table has its index on row ids.  The path is not parallel safe,
 * because only the leader has the journal.
 */
void
relata_recent_add_path(RelOptInfo *rel, const RelataTable *table)
{
	Expr *since = relata_scan_time_bound(rel->baserestrictinfo, rel,
										 table->attnums[RELATA_SYSTEM_FROM], false);
	Cost whole_table = rel->pages * seq_page_cost + rel->tuples * cpu_tuple_cost;
	Cost lookups = (rel->rows + LEAST_LOOKUPS / 100.0) * random_page_cost;

	if (since == NULL || !bms_is_empty(rel->lateral_relids))
		return;
	foreach_ptr(const IndexOptInfo, index, rel->indexlist)
	{
		CustomPath *path;

		if (index->relam != BTREE_AM_OID || index->indexkeys[0] != table->attnums[RELATA_ROW_ID] ||
			index->indpred != NIL || index->hypothetical)
			continue;

		/* At worst it is a sequential scan, so it should win over one. */
		path = relata_scan_path(rel, NULL, Min(lookups, whole_table / 4), &path_methods);
		path->custom_private = list_make2(list_make1_oid(index->indexoid), list_make1(since));
		add_path(rel, &path->path);
		return;
	}
}

/* Register this scan's methods.  Called at library load. */
void
relata_recent_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
