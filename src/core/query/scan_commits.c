/*-------------------------------------------------------------------------
 * scan_commits.c
 *		Show the whole commit log, packs included, to a query of relata.commit_log.
 *
 * The planner is told the size that the table would have if nothing were packed, and chooses its
 * paths.  Each is then replaced by a scan of the log that gives the same rows in the same order.
 * ONLY, which pg_dump says, means the loose rows.  So does a statement that changes or locks them.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_pack.h"
#include "core/query/scan.h"
#include "core/query/scan_commits.h"

#define LOG_COLUMNS 7
#define STAMP_COLUMN 1

/* For estimates.  A pack's content is toasted. */
#define PACKS_PER_PAGE 100
#define ROWS_PER_PAGE 60
#define ENTRIES_PER_PAGE 250

/* The lists in custom_exprs. */
enum
{
	LOWER_BOUNDS,
	UPPER_BOUNDS,
	ARRAYS, /* has one at most */
	KINDS_OF_KEY
};

typedef struct CommitsState
{
	CustomScanState custom;
	List *keys[KINDS_OF_KEY];
	ScanDirection direction;
	RelataCommitScan *scan;
	bool started;

	/* For "stamp = ANY": those that are yet to be looked up, in order. */
	MemoryContext array_context;
	TimestampTz *stamps;
	int nstamps;
} CommitsState;

static bool
reads_commit_log(const RangeTblEntry *rte)
{
	/* The first tests spare other tables a lookup. */
	return rte->rtekind == RTE_RELATION && rte->rellockmode == AccessShareLock &&
		   rte->eref != NULL && list_length(rte->eref->colnames) == LOG_COLUMNS &&
		   rte->relid == relata_extension_relid("commit_log");
}

/* Does this entry of a query that is yet to be planned say ONLY relata.commit_log? */
bool
relata_names_only_loose_commits(const RangeTblEntry *rte)
{
	return !rte->inh && reads_commit_log(rte);
}

/*
 * Note ONLY in such an entry.  The planner forgets it for a table with no children, so it goes in
 * a field that is otherwise for WITH queries.
 */
void
relata_commits_keep_loose(RangeTblEntry *rte)
{
	if (relata_names_only_loose_commits(rte))
		rte->self_reference = true;
}

static bool
includes_packs(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);

	return reads_commit_log(rte) && !rte->self_reference && !rte->inh && rte->tablesample == NULL;
}

/* If a relation is the commit log, add its packs to its size, and keep to plain index scans. */
void
relata_commits_size(PlannerInfo *root, RelOptInfo *rel)
{
	Oid relid = includes_packs(root, rel) ? relata_extension_relid("commit_packs") : InvalidOid;
	Relation packs;
	double rows;

	if (!OidIsValid(relid))
		return;
	packs = table_open(relid, AccessShareLock);
	rows = (double) RelationGetNumberOfBlocks(packs) * PACKS_PER_PAGE * RELATA_PACK_ROWS;
	table_close(packs, AccessShareLock);
	rel->tuples += rows;
	rel->pages += (BlockNumber) (rows / ROWS_PER_PAGE);
	foreach_ptr(IndexOptInfo, index, rel->indexlist)
	{
		index->tuples = rel->tuples;
		index->pages += (BlockNumber) (rows / ENTRIES_PER_PAGE);
		index->amhasgetbitmap = false;
	}
}

static int
compare_stamps(const void *a, const void *b)
{
	return timestamptz_cmp_internal(*(const TimestampTz *) a, *(const TimestampTz *) b);
}

static void
list_stamps(CommitsState *state, ExprState *array)
{
	bool isnull;
	Datum value = ExecEvalExprSwitchContext(array, state->custom.ss.ps.ps_ExprContext, &isnull);
	MemoryContext caller = MemoryContextSwitchTo(state->array_context);
	Datum *values;
	bool *nulls;
	int count = 0;

	MemoryContextReset(state->array_context);
	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(value), TIMESTAMPTZOID, sizeof(TimestampTz),
						  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &values, &nulls, &count);
	state->stamps = palloc_array(TimestampTz, count);
	for (int i = 0; i < count; i++)
		if (!nulls[i] && !TIMESTAMP_IS_NOBEGIN(DatumGetTimestampTz(values[i])))
			state->stamps[state->nstamps++] = DatumGetTimestampTz(values[i]);
	qsort(state->stamps, state->nstamps, sizeof(TimestampTz), compare_stamps);
	state->nstamps =
		(int) qunique(state->stamps, state->nstamps, sizeof(TimestampTz), compare_stamps);
	MemoryContextSwitchTo(caller);
}

/* Narrow the scan by its keys.  They need not be exact, as all conditions are tested too. */
static void
start(CommitsState *state)
{
	TimestampTz bounds[] = {[LOWER_BOUNDS] = DT_NOBEGIN, [UPPER_BOUNDS] = DT_NOEND};
	bool empty = state->keys[ARRAYS] != NIL;

	for (int kind = LOWER_BOUNDS; kind <= UPPER_BOUNDS; kind++)
	{
		foreach_ptr(ExprState, key, state->keys[kind])
		{
			bool isnull;
			TimestampTz time =
				relata_scan_evaluate_time(key, state->custom.ss.ps.ps_ExprContext, &isnull);

			empty |= isnull;
			bounds[kind] = kind == LOWER_BOUNDS ? Max(bounds[kind], time) : Min(bounds[kind], time);
		}
	}
	state->started = true;
	state->nstamps = 0;
	if (state->keys[ARRAYS] != NIL)
		list_stamps(state, linitial(state->keys[ARRAYS]));
	if (state->scan == NULL)
		state->scan = relata_commit_scan_seen(DT_NOBEGIN, state->custom.ss.ps.state->es_snapshot);
	relata_commit_scan_seek(state->scan,
							empty ? DT_NOEND : Max(bounds[LOWER_BOUNDS], DT_NOBEGIN + 1) - 1,
							bounds[UPPER_BOUNDS]);
}

static TupleTableSlot *
next_row(ScanState *scan)
{
	CommitsState *state = (CommitsState *) scan;
	TupleTableSlot *slot = ExecClearTuple(scan->ss_ScanTupleSlot);
	RelataCommit commit;

	if (!state->started)
		start(state);
	while (!relata_commit_scan_next(state->scan, state->direction, &commit))
	{
		TimestampTz stamp;

		if (state->nstamps == 0)
			return slot;
		state->nstamps--;
		stamp = ScanDirectionIsForward(state->direction) ? *state->stamps++ :
														   state->stamps[state->nstamps];
		relata_commit_scan_seek(state->scan, stamp - 1, stamp);
	}
	relata_commit_deform(&commit, slot->tts_values, slot->tts_isnull);
	slot->tts_tableOid = RelationGetRelid(scan->ss_currentRelation);
	return ExecStoreVirtualTuple(slot);
}

static void
begin_commits(CustomScanState *custom, EState *estate, int flags)
{
	CommitsState *state = (CommitsState *) custom;
	const CustomScan *plan = (const CustomScan *) custom->ss.ps.plan;

	for (int kind = 0; kind < KINDS_OF_KEY; kind++)
		state->keys[kind] = ExecInitExprList(list_nth(plan->custom_exprs, kind), &custom->ss.ps);
	state->direction = (ScanDirection) linitial_int(plan->custom_private);
	state->array_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata stamps", ALLOCSET_SMALL_SIZES);
}

/*
 * A packed row has no TID to be fetched by.  So when a join with a row that another transaction
 * has changed is checked again, the log is scanned again.
 */
static TupleTableSlot *
execute_commits(CustomScanState *custom)
{
	EState *estate = custom->ss.ps.state;
	struct EPQState *recheck = estate->es_epq_active;
	TupleTableSlot *slot;

	estate->es_epq_active = NULL;
	slot = relata_scan_execute(custom, next_row);
	estate->es_epq_active = recheck;
	return slot;
}

static void
rescan_commits(CustomScanState *custom)
{
	((CommitsState *) custom)->started = false;
	ExecScanReScan(&custom->ss);
}

static void
end_commits(CustomScanState *custom)
{
	if (((CommitsState *) custom)->scan != NULL)
		relata_commit_scan_end(((CommitsState *) custom)->scan);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataCommits",
	.BeginCustomScan = begin_commits,
	.ExecCustomScan = execute_commits,
	.EndCustomScan = end_commits,
	.ReScanCustomScan = rescan_commits,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(CommitsState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataCommits",
											   .CreateCustomScanState = create_state};

/* The array of a condition "stamp = ANY (array)", or NULL. */
static Node *
array_of_stamps(PlannerInfo *root, const RestrictInfo *condition, const RelOptInfo *rel)
{
	const ScalarArrayOpExpr *any = (const ScalarArrayOpExpr *) condition->clause;
	const Var *column;
	Node *array;

	if (!IsA(any, ScalarArrayOpExpr) || !any->useOr || get_opcode(any->opno) != F_TIMESTAMPTZ_EQ)
		return NULL;
	column = linitial(any->args);
	array = lsecond(any->args);
	return IsA(column, Var) && column->varno == (int) rel->relid &&
				   column->varattno == STAMP_COLUMN &&
				   !bms_is_member((int) rel->relid, pull_varnos(root, array)) &&
				   !contain_volatile_functions(array) && !contain_subplans(array) ?
			   array :
			   NULL;
}

static Plan *
plan_commits(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			 List *children)
{
	Oid family = relata_time_family();
	CustomScan *scan = relata_scan_plan(rel, tlist, clauses, &scan_methods);
	List *keys[KINDS_OF_KEY] = {0};

	foreach_node(RestrictInfo, condition, clauses)
	{
		Node *array = array_of_stamps(root, condition, rel);
		RelataComparison found;

		if (array != NULL)
			keys[ARRAYS] = list_make1(array);
		if (!relata_scan_match(condition, rel, STAMP_COLUMN, family, InvalidOid, &found))
			continue;
		if (found.strategy >= BTEqualStrategyNumber)
			keys[LOWER_BOUNDS] = lappend(keys[LOWER_BOUNDS], found.value);
		if (found.strategy <= BTEqualStrategyNumber)
			keys[UPPER_BOUNDS] = lappend(keys[UPPER_BOUNDS], found.value);
	}
	scan->custom_exprs = list_make3(keys[LOWER_BOUNDS], keys[UPPER_BOUNDS], keys[ARRAYS]);
	scan->custom_private = path->custom_private;
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataCommits",
											   .PlanCustomPath = plan_commits};

/* If a relation is the commit log, replace its paths. */
void
relata_commits_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (!includes_packs(root, rel) || IS_DUMMY_REL(rel))
		return;
	foreach(cell, rel->pathlist)
	{
		const Path *old = lfirst(cell);
		CustomPath *path = relata_scan_path(rel, old->param_info, old->total_cost, &path_methods);
		const IndexPath *by_index = IsA(old, IndexPath) ? (const IndexPath *) old : NULL;
		bool backward = by_index != NULL && ScanDirectionIsBackward(by_index->indexscandir);

		/* A superuser may have added an index with another order. */
		if (by_index != NULL &&
			by_index->indexinfo->indexoid == relata_extension_relid("commit_log_pkey"))
			path->path.pathkeys = old->pathkeys;
		path->path.startup_cost = old->startup_cost;
		path->custom_private =
			list_make1_int(backward ? BackwardScanDirection : ForwardScanDirection);
		lfirst(cell) = path;
	}
	rel->partial_pathlist = NIL;
}

/* Register this scan's methods.  Called at library load. */
void
relata_commits_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
