/*-------------------------------------------------------------------------
 * ended_scan.c
 *		Let a portion write find the rows that a DELETE has ended.
 *
 * They are in history, but the statement's WHERE, joins, SET and policies are written
 * for the table.  So each way to scan the table is wrapped in a node that returns the
 * live rows, and then the ended ones in the same shape.  An ended row shows its ctid in
 * history; its tag tells portion_node.c which kind it is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tupconvert.h"
#include "catalog/partition.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/catalog/tables.h"
#include "core/query/own_columns.h"
#include "core/query/scan.h"
#include "core/store/partition_share.h"
#include "core/table/history_index.h"
#include "core/table/history_shape.h"
#include "feature/portion/portion.h"

/* Roughly, in a page of an index of ended rows. */
#define ENTRIES_PER_PAGE 200

/* An index of history's ended rows, and values for its first columns. */
typedef struct Access
{
	Oid index;
	BlockNumber pages;
	List *operators;
	List *values;
} Access;

typedef struct EndedState
{
	CustomScanState custom;
	bool live_done;
	bool started;
	Relation history;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *stored;
	List *values;
	ExprContext *key_context;
	ScanKeyData keys[INDEX_MAX_KEYS];

	/* These wait for the first row, which most scans never find. */
	AttrMap *map;
	ExprState *partition_bounds;
} EndedState;

/*
 * Evaluate the keys, and start the index scan of history.  Returns false if a
 * key is NULL, and so matches nothing.
 */
static bool
start_index_scan(EndedState *state)
{
	ListCell *cell;

	ResetExprContext(state->key_context);
	foreach(cell, state->values)
	{
		bool isnull;

		state->keys[foreach_current_index(cell)].sk_argument =
			ExecEvalExprSwitchContext(lfirst(cell), state->key_context, &isnull);
		if (isnull)
			return false;
	}
	if (state->scan == NULL)
		state->scan = index_beginscan(state->history, state->index,
									  state->custom.ss.ps.state->es_snapshot, NULL,
									  list_length(state->values), 0);
	index_rescan(state->scan, state->keys, list_length(state->values), NULL, 0);
	return true;
}

/*
 * Return the conditions under which an ended row belongs to the leaf being
 * scanned.  It must fit the leaf's bounds, and have been in the table or
 * partition that the statement names.
 */
static List *
conditions_for_leaf(const EndedState *state)
{
	const List *private = ((const CustomScan *) state->custom.ss.ps.plan)->custom_private;
	Relation leaf = state->custom.ss.ss_currentRelation;
	Relation named = table_open(llast_oid(private), NoLock);
	List *bounds = RelationGetPartitionQual(leaf);
	List *share = NIL;

	if (named->rd_rel->relispartition)
		share = map_partition_varattnos(
			relata_partition_share(named, (Expr *) makeBoolConst(false, false), InvalidOid), 1,
			leaf, named);
	table_close(named, NoLock);
	return list_concat(bounds, share);
}

static TupleTableSlot *
next_ended(ScanState *scan)
{
	EndedState *state = (EndedState *) scan;
	Relation rel = scan->ss_currentRelation;
	TupleTableSlot *slot = scan->ss_ScanTupleSlot;

	state->started = state->started || start_index_scan(state);
	while (state->started && index_getnext_slot(state->scan, ForwardScanDirection, state->stored))
	{
		if (state->map == NULL)
		{
			state->map = relata_columns_from_history(state->history, rel);
			state->partition_bounds = ExecPrepareCheck(conditions_for_leaf(state), scan->ps.state);
		}
		execute_attr_map_slot(state->map, state->stored, slot);
		slot->tts_tid = state->stored->tts_tid;
		if (relata_table(RelationGetRelid(rel))->has_companion)
			slot->tts_tid.ip_posid |= RELATA_IN_HISTORY;
		slot->tts_tableOid = RelationGetRelid(rel);
		scan->ps.ps_ExprContext->ecxt_scantuple = slot;
		if (ExecCheck(state->partition_bounds, scan->ps.ps_ExprContext))
			return slot;
		ResetExprContext(scan->ps.ps_ExprContext);
	}
	return ExecClearTuple(slot);
}

static TupleTableSlot *
execute_scan(CustomScanState *custom)
{
	EndedState *state = (EndedState *) custom;
	TupleTableSlot *live = state->live_done ? NULL : ExecProcNode(outerPlanState(custom));

	if (!TupIsNull(live))
		return ExecCopySlot(custom->ss.ps.ps_ResultTupleSlot, live);
	state->live_done = true;
	return relata_scan_execute(custom, next_ended);
}

static void
begin_scan(CustomScanState *custom, EState *estate, int flags)
{
	EndedState *state = (EndedState *) custom;
	const CustomScan *plan = (const CustomScan *) custom->ss.ps.plan;

	outerPlanState(custom) = ExecInitNode(outerPlan(plan), estate, flags);
	state->history =
		table_open(relata_table(RelationGetRelid(custom->ss.ss_currentRelation))->history,
				   AccessShareLock);
	state->index = index_open(linitial_oid(plan->custom_private), AccessShareLock);
	state->stored = table_slot_create(state->history, &estate->es_tupleTable);
	state->values = ExecInitExprList(plan->custom_exprs, &custom->ss.ps);
	state->key_context = CreateExprContext(estate);
	for (int i = 0; i < list_length(state->values); i++)
	{
		Oid equality = list_nth_oid(plan->custom_private, i + 1);
		Oid left;
		Oid right;

		op_input_types(equality, &left, &right);
		ScanKeyEntryInitialize(&state->keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
							   right, state->index->rd_indcollation[i], get_opcode(equality),
							   (Datum) 0);
	}
}

static void
rescan(CustomScanState *custom)
{
	EndedState *state = (EndedState *) custom;

	state->live_done = state->started = false;
	ExecScanReScan(&custom->ss);
	if (outerPlanState(custom)->chgParam == NULL)
		ExecReScan(outerPlanState(custom));
}

static void
end_scan(CustomScanState *custom)
{
	EndedState *state = (EndedState *) custom;

	ExecEndNode(outerPlanState(custom));
	if (state->scan != NULL)
		index_endscan(state->scan);
	index_close(state->index, NoLock);
	table_close(state->history, NoLock);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataEnded",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(EndedState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataEnded",
											   .CreateCustomScanState = create_state};

static Access
match_index(RelOptInfo *rel, Oid relid, Relation index, List *clauses)
{
	Access access = {RelationGetRelid(index), 0, NIL, NIL};

	for (int i = 0;
		 i < IndexRelationGetNumberOfKeyAttributes(index) && list_length(access.values) == i; i++)
	{
		AttrNumber attnum = get_attnum(relid,
									   get_attname(index->rd_index->indrelid,
												   index->rd_index->indkey.values[i], false));
		RelataComparison found;

		foreach_ptr(RestrictInfo, restriction, clauses)
		{
			if (list_length(access.values) == i &&
				relata_scan_match(restriction, rel, attnum, index->rd_opfamily[i],
								  index->rd_indcollation[i], &found) &&
				found.strategy == BTEqualStrategyNumber)
			{
				access.operators = lappend_oid(access.operators, found.operator);
				access.values = lappend(access.values, found.value);
			}
		}
	}
	if (access.values == NIL)
		access.pages = RelationGetNumberOfBlocks(index);
	return access;
}

/* Most indexes are ruled out by this, without the cost of locking them. */
static bool
is_partial(Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool partial = tuple != NULL && !heap_attisnull(tuple, Anum_pg_index_indpred, NULL);

	if (tuple != NULL)
		ReleaseSysCache(tuple);
	return partial;
}

static Access
choose_index(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	Oid relid = planner_rt_fetch(rel->relid, root)->relid;
	Relation history = table_open(relata_table(relid)->history, AccessShareLock);
	Access best = {0};

	foreach_oid(index_oid, RelationGetIndexList(history))
	{
		Relation index;

		if (!is_partial(index_oid))
			continue;
		index = index_open(index_oid, AccessShareLock);
		if (index->rd_index->indisvalid && relata_index_is_of_believed(index))
		{
			Access access = match_index(rel, relid, index, clauses);

			if (!OidIsValid(best.index) || list_length(access.values) > list_length(best.values))
				best = access;
		}
		index_close(index, AccessShareLock);
	}
	if (!OidIsValid(best.index))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("\"%s\" lacks the index of ended rows", RelationGetRelationName(history)),
				 errhint("Call relata.configure() on the table to make its indexes again.")));
	root->glob->relationOids = list_append_unique_oid(root->glob->relationOids,
													  RelationGetRelid(history));
	table_close(history, NoLock);
	return best;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = relata_scan_plan(rel, tlist, clauses, &scan_methods);
	Relation index = index_open(linitial_oid(path->custom_private), AccessShareLock);
	Access access = match_index(rel, planner_rt_fetch(rel->relid, root)->relid, index, clauses);

	index_close(index, NoLock);
	scan->flags = 0;
	scan->custom_private = lappend_oid(lcons_oid(access.index, access.operators),
									   planner_rt_fetch(root->parse->resultRelation, root)->relid);
	scan->custom_exprs = access.values;
	outerPlan(scan) = linitial(children);
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataEnded",
											   .PlanCustomPath = plan_scan};

/*
 * Wrap a path of the live rows in our node.  That does not project, so its
 * columns are the live scan's.
 */
static Path *
wrap(PlannerInfo *root, RelOptInfo *rel, Path *live)
{
	Access access =
		choose_index(root, rel,
					 list_concat_copy(rel->baserestrictinfo,
									  live->param_info ? live->param_info->ppi_clauses : NIL));
	Cost cost = access.values != NIL ? 0 : (access.pages - 1) * ENTRIES_PER_PAGE * cpu_tuple_cost;
	CustomPath *path = relata_scan_path(rel, live->param_info, live->total_cost + cost,
										&path_methods);

	path->flags = 0;
	path->path.rows = live->rows;
	path->custom_paths = list_make1(live);
	path->custom_private = list_make1_oid(access.index);
	return &path->path;
}

static bool
reaches_ended_rows(const PlannerInfo *root)
{
	return root->parse->resultRelation > 0 &&
		   ExecFindJunkAttributeInTlist(root->parse->targetList, PORTION_TAG) != InvalidAttrNumber;
}

/*
 * Make the planner forget a relation's NOT NULL constraints, in a portion write
 * that reaches ended rows.  A row may have ended before its column was made NOT
 * NULL.
 */
void
relata_ended_scan_allow_nulls(PlannerInfo *root, RelOptInfo *rel)
{
	if (reaches_ended_rows(root))
		compat_forget_not_null(rel);
}

/* Wrap each path that scans the target of a portion write. */
void
relata_ended_scan_add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti)
{
	List *live;

	if (!bms_is_member((int) rti, root->leaf_result_relids) || IS_DUMMY_REL(rel) ||
		!reaches_ended_rows(root))
		return;
	live = rel->pathlist;
	rel->pathlist = rel->partial_pathlist = NIL;
	foreach_ptr(Path, path, live)
		add_path(rel, wrap(root, rel, path));

	/* An ended row may share a plain key with a live one, so a join must look on. */
	foreach_ptr(IndexOptInfo, index, rel->indexlist)
		index->unique = false;
	if (rel->top_parent_relids == NULL)
		return;
	foreach_ptr(IndexOptInfo, index, find_base_rel(root, root->parse->resultRelation)->indexlist)
		index->unique = false;
}

/* Register this scan's methods.  Called at library load. */
void
relata_ended_scan_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
