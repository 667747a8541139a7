/*-------------------------------------------------------------------------
 * timeline_scan.c
 *		Find the live rows of one key that a portion overlaps, and read no others.
 *
 * The key's index has only the periods' starts, so an ordinary scan reads all of the key's rows
 * that start before the portion ends.  But they do not overlap each other.  So this scan goes back
 * from the portion's end, and stops at the first row that starts no later than the portion.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relscan.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/query/paths.h"
#include "core/query/scan.h"
#include "core/table/journal.h"
#include "core/table/key_scan.h"
#include "feature/portion/portion.h"

/*
 * The planner takes the two bounds as unrelated, and so expects a share of the key's rows.  It
 * would then find a prepared statement's generic plan too costly, and plan each execution anew.
 */
#define ROWS_IN_PORTION 2

/* The plan's expressions are these two, and then a value for each column of the key. */
enum
{
	VALUE_FROM,
	VALUE_TO,
	VALUE_KEY
};

typedef struct TimelineState
{
	CustomScanState custom;
	List *values;
	ExprContext *key_context;
	TupleTableSlot *key; /* in the table's shape */
	AttrNumber attnums[INDEX_MAX_KEYS];
	RelataKeyScan *scan;
	bool started;
	bool done;
	TimestampTz stop_at;
} TimelineState;

static TimestampTz
evaluate_time(const TimelineState *state, int which)
{
	bool isnull;

	return DatumGetTimestampTz(ExecEvalExprSwitchContext(list_nth(state->values, which),
														 state->key_context, &isnull));
}

/* Returns false if part of the key is NULL, and so matches nothing. */
static bool
start(TimelineState *state)
{
	/* Rows may overlap until their statement has ended, and a trigger runs before that. */
	bool may_overlap = relata_journal_marks[JOURNAL_MARK_LAST_KEY] >
					   relata_journal_marks[JOURNAL_MARK_CHECKED];

	ResetExprContext(state->key_context);
	for (int i = VALUE_KEY; i < list_length(state->values); i++)
	{
		int place = state->attnums[i - VALUE_KEY] - 1;

		state->key->tts_values[place] = ExecEvalExprSwitchContext(list_nth(state->values, i),
																  state->key_context,
																  &state->key->tts_isnull[place]);
		if (state->key->tts_isnull[place])
			return false;
	}
	state->stop_at = may_overlap ? DT_NOBEGIN : evaluate_time(state, VALUE_FROM);
	relata_key_scan_start(state->scan, state->key, evaluate_time(state, VALUE_TO));
	return true;
}

static TupleTableSlot *
next_row(ScanState *scan)
{
	TimelineState *state = (TimelineState *) scan;
	RelataVersion version;

	if (!state->started)
		state->done = !start(state);
	state->started = true;
	if (state->done || !relata_key_scan_next(state->scan, &version))
	{
		state->done = true;
		return NULL;
	}
	state->done = state->stop_at != DT_NOBEGIN && version.valid_from <= state->stop_at;
	return state->scan->slot;
}

static TupleTableSlot *
execute_scan(CustomScanState *custom)
{
	return relata_scan_execute(custom, next_row);
}

/* A value may be of another type than its column, so its operator is the statement's own. */
static void
use_operator(RelataKeyScan *scan, AttrNumber attnum, Oid equality)
{
	Oid left;
	Oid right;

	op_input_types(equality, &left, &right);
	for (int i = 0; i < scan->nkeys && left != right; i++)
		if (scan->sources[i] == attnum)
			ScanKeyEntryInitialize(&scan->keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
								   right, scan->keys[i].sk_collation, get_opcode(equality),
								   (Datum) 0);
}

static void
begin_scan(CustomScanState *custom, EState *estate, int flags)
{
	TimelineState *state = (TimelineState *) custom;
	const CustomScan *plan = (const CustomScan *) custom->ss.ps.plan;
	Relation rel = custom->ss.ss_currentRelation;
	const RelataKey *key = list_nth(relata_table_keys(relata_table(RelationGetRelid(rel))),
									intVal(linitial(plan->custom_private)));

	relata_scan_use_heap_slot(custom);
	state->values = ExecInitExprList(plan->custom_exprs, &custom->ss.ps);
	state->key_context = CreateExprContext(estate);
	state->key = ExecStoreAllNullTuple(ExecInitExtraTupleSlot(estate, RelationGetDescr(rel),
															  &TTSOpsVirtual));
	state->scan = relata_key_scan_begin(RelationGetRelid(rel), key, RelationGetDescr(rel));
	state->scan->scan->xs_snapshot = estate->es_snapshot;
	for (int i = 0; i < key->ncolumns; i++)
	{
		state->attnums[i] = relata_column_in(RelationGetDescr(rel), NameStr(key->columns[i]));
		use_operator(state->scan, state->attnums[i],
					 list_nth_oid(lsecond(plan->custom_private), i));
	}
}

static void
rescan(CustomScanState *custom)
{
	((TimelineState *) custom)->started = false;
	ExecScanReScan(&custom->ss);
}

static void
end_scan(CustomScanState *custom)
{
	relata_key_scan_end(((TimelineState *) custom)->scan);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataTimeline",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(TimelineState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataTimeline",
											   .CreateCustomScanState = create_state};

/* The path has the key's number, its operators and the expressions. */
static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = relata_scan_plan(rel, tlist, clauses, &scan_methods);

	scan->custom_private = list_make2(linitial(path->custom_private),
									  lsecond(path->custom_private));
	scan->custom_exprs = copyObjectImpl(lthird(path->custom_private));
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataTimeline",
											   .PlanCustomPath = plan_scan};

/* Return a bound of the statement's portion, out of the junk column that cuts it to the row. */
static Node *
portion_bound(const PlannerInfo *root, const char *column)
{
	AttrNumber number = ExecFindJunkAttributeInTlist(root->processed_tlist, column);
	const Expr *cut = number != InvalidAttrNumber ?
						  get_tle_by_resno(root->processed_tlist, number)->expr :
						  NULL;

	return cut != NULL && IsA(cut, MinMaxExpr) ? llast(((const MinMaxExpr *) cut)->args) : NULL;
}

/* Another table's column may stand for something else below an outer or a partitionwise join. */
static bool
can_evaluate(PlannerInfo *root, const ParamPathInfo *parameters, List *bounds)
{
	Relids used = pull_varnos(root, (Node *) bounds);

	if (contain_subplans((Node *) bounds) || (parameters != NULL && enable_partitionwise_join))
		return false;
	return bms_is_empty(used) || (parameters != NULL && root->join_info_list == NIL &&
								  bms_is_subset(used, parameters->ppi_req_outer));
}

static bool
find_equality(RelOptInfo *rel, Oid relid, const char *column, const List *clauses,
			  RelataComparison *found)
{
	AttrNumber attnum = get_attnum(relid, column);
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(relid, attnum, &type, &typmod, &collation);
	foreach_ptr(RestrictInfo, clause, clauses)
		if (relata_scan_match(clause, rel, attnum,
							  lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
							  collation, found) &&
			found->strategy == BTEqualStrategyNumber)
			return true;
	return false;
}

/* It costs a page of the index and one of the table, like the cheapest of index scans. */
static void
offer(PlannerInfo *root, RelOptInfo *rel, Oid relid, ParamPathInfo *parameters, List *bounds)
{
	List *clauses = list_concat_copy(rel->baserestrictinfo,
									 parameters ? parameters->ppi_clauses : NIL);

	if (!can_evaluate(root, parameters, bounds))
		return;
	foreach_ptr(const RelataKey, key, relata_table_keys(relata_table(relid)))
	{
		List *values = list_copy(bounds);
		List *operators = NIL;
		RelataComparison found;
		CustomPath *path;

		if (!key->timeline || key->deferred)
			continue;
		while (list_length(operators) < key->ncolumns &&
			   find_equality(rel, relid, NameStr(key->columns[list_length(operators)]), clauses,
							 &found))
		{
			operators = lappend_oid(operators, found.operator);
			values = lappend(values, found.value);
		}
		if (list_length(operators) < key->ncolumns)
			continue;
		path = relata_scan_path(rel, parameters,
								Min(rel->pages, 2) * random_page_cost + cpu_tuple_cost,
								&path_methods);
		path->custom_private = list_make3(makeInteger(foreach_current_index(key)), operators,
										  values);
		path->path.rows = Min(path->path.rows, ROWS_IN_PORTION);
		add_path(rel, &path->path);
		return;
	}
}

/* Offer this scan for the target of a portion write, wherever the whole of a key is known. */
void
relata_timeline_scan_add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti)
{
	Oid relid = planner_rt_fetch(rti, root)->relid;
	List *bounds;

	if (!bms_is_member((int) rti, root->leaf_result_relids) || rel->indexlist == NIL ||
		!relata_enable_custom_scans)
		return;
	bounds = list_make2(portion_bound(root, PORTION_FROM), portion_bound(root, PORTION_TO));
	if (linitial(bounds) == NULL || lsecond(bounds) == NULL || relata_table(relid)->loading)
		return;
	offer(root, rel, relid, NULL, bounds);
	foreach_ptr(ParamPathInfo, parameters, rel->ppilist)
		offer(root, rel, relid, parameters, bounds);
}

/* Register this scan's methods.  Called at library load. */
void
relata_timeline_scan_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
