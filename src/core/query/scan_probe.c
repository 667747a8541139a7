/*-------------------------------------------------------------------------
 * scan_probe.c
 *		Find the version of one key at a system time, without reading the others.
 *
 * History has an index on (key, _relata_live, system_to) for each unique key whose
 * live versions are known never to overlap in system time.  In that index they
 * are in order, so the search can stop at the first that ends after the time
 * asked for.  An index scan cannot know that, and would read all later ones.
 *
 * The successors of deleted rows may overlap, and are read first, in full.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "commands/explain.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/base/scan.h"
#include "core/query/scan.h"
#include "core/query/scan_probe.h"

/*
 * The plan's custom_exprs are the key's values, then the earliest system_to and
 * the latest system_from.  Its custom_private is the index, then the key's operators.
 */
typedef struct ProbeState
{
	CustomScanState custom;
	Relation index;
	IndexScanDesc scan;
	List *expressions;
	ExprContext *key_context;
	int nkeys;
	ScanKey keys;
	TimestampTz latest;
	enum
	{
		PROBE_START,
		PROBE_ENDED,
		PROBE_LIVE,
		PROBE_DONE
	} phase;
} ProbeState;

static bool
evaluate_keys(ProbeState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->key_context->ecxt_per_tuple_memory);
	bool any_null = false;

	ResetExprContext(state->key_context);
	foreach_ptr(ExprState, expression, state->expressions)
	{
		int i = foreach_current_index(expression);
		bool isnull;

		if (i < state->nkeys - 2)
			state->keys[i].sk_argument = ExecEvalExpr(expression, state->key_context, &isnull);
		else if (i == state->nkeys - 2)
			state->keys[i + 1].sk_argument = TimestampTzGetDatum(
				relata_scan_evaluate_time(expression, state->key_context, &isnull));
		else
			state->latest = relata_scan_evaluate_time(expression, state->key_context, &isnull);
		any_null |= isnull;
	}
	MemoryContextSwitchTo(caller);
	return !any_null;
}

static void
next_phase(ProbeState *state)
{
	if (state->phase == PROBE_START && !evaluate_keys(state))
		state->phase = PROBE_LIVE;
	if (++state->phase == PROBE_DONE)
		return;
	if (state->scan == NULL)
		state->scan = index_beginscan(state->custom.ss.ss_currentRelation, state->index,
									  state->custom.ss.ps.state->es_snapshot, NULL, state->nkeys,
									  0);
	state->keys[state->nkeys - 2].sk_argument = BoolGetDatum(state->phase == PROBE_LIVE);
	index_rescan(state->scan, state->keys, state->nkeys, NULL, 0);
}

static TupleTableSlot *
next_version(ScanState *scan)
{
	ProbeState *state = (ProbeState *) scan;
	TupleTableSlot *slot = scan->ss_ScanTupleSlot;
	bool isnull;

	while (state->phase != PROBE_DONE)
	{
		if (state->phase == PROBE_START ||
			!index_getnext_slot(state->scan, ForwardScanDirection, slot))
		{
			next_phase(state);
			continue;
		}
		if (state->phase == PROBE_LIVE &&
			DatumGetTimestampTz(
				slot_getattr(slot, state->index->rd_index->indkey.values[state->nkeys - 1],
							 &isnull)) > state->latest)
			state->phase = PROBE_DONE;
		return slot;
	}
	return ExecClearTuple(slot);
}

static void
begin_probe(CustomScanState *custom, EState *estate, int flags)
{
	ProbeState *state = (ProbeState *) custom;
	const CustomScan *plan = (const CustomScan *) custom->ss.ps.plan;
	int last = list_length(plan->custom_private);

	relata_scan_use_heap_slot(custom);
	state->index = index_open(linitial_oid(plan->custom_private), AccessShareLock);
	state->expressions = ExecInitExprList(plan->custom_exprs, &custom->ss.ps);
	state->key_context = CreateExprContext(estate);
	state->nkeys = last + 1;
	state->keys = palloc_array(ScanKeyData, state->nkeys);
	for (int i = 1; i < last; i++)
	{
		Oid operator= list_nth_oid(plan->custom_private, i);
		Oid left;
		Oid right;

		op_input_types(operator, & left, &right);
		ScanKeyEntryInitialize(&state->keys[i - 1], 0, (AttrNumber) i, BTEqualStrategyNumber, right,
							   state->index->rd_indcollation[i - 1], get_opcode(operator),
							   (Datum) 0);
	}
	state->keys[last - 1] = KEY_EQUAL(last, F_BOOLEQ, (Datum) 0);
	ScanKeyInit(&state->keys[last], (AttrNumber) (last + 1), BTGreaterEqualStrategyNumber,
				F_TIMESTAMPTZ_GE, (Datum) 0);
}

static TupleTableSlot *
execute_probe(CustomScanState *custom)
{
	return relata_scan_execute(custom, next_version);
}

static void
rescan_probe(CustomScanState *custom)
{
	((ProbeState *) custom)->phase = PROBE_START;
	ExecScanReScan(&custom->ss);
}

static void
end_probe(CustomScanState *custom)
{
	ProbeState *state = (ProbeState *) custom;

	if (state->scan != NULL)
		index_endscan(state->scan);
	index_close(state->index, NoLock);
}

static void
explain_probe(CustomScanState *custom, List *ancestors, ExplainState *explain)
{
	ExplainPropertyText("Index", RelationGetRelationName(((ProbeState *) custom)->index), explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataProbe",
	.BeginCustomScan = begin_probe,
	.ExecCustomScan = execute_probe,
	.EndCustomScan = end_probe,
	.ReScanCustomScan = rescan_probe,
	.ExplainCustomScan = explain_probe,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(ProbeState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataProbe",
											   .CreateCustomScanState = create_state};

/* Fill the plan's two lists from the clauses; false if they do not make a probe. */
static bool
match_clauses(RelOptInfo *rel, const IndexOptInfo *index, List *clauses, List **expressions,
			  List **private)
{
	const RelataTable *history = relata_relation(IndexGetRelation(index->indexoid, false));
	Expr *earliest = relata_scan_time_bound(clauses, rel, history->attnums[RELATA_SYSTEM_TO],
											false);
	Expr *latest = relata_scan_time_bound(clauses, rel, history->attnums[RELATA_SYSTEM_FROM], true);

	*expressions = NIL;
	*private = list_make1_oid(index->indexoid);
	for (int i = 0; i < index->nkeycolumns - 2 && list_length(*expressions) == i; i++)
	{
		RelataComparison found;

		foreach_ptr(RestrictInfo, restriction, clauses)
		{
			if (relata_scan_match(restriction, rel, (AttrNumber) index->indexkeys[i],
								  index->opfamily[i], index->indexcollations[i], &found) &&
				found.strategy == BTEqualStrategyNumber)
			{
				*expressions = lappend(*expressions, found.value);
				*private = lappend_oid(*private, found.operator);
				break;
			}
		}
	}
	*expressions = lappend(lappend(*expressions, earliest), latest);
	return earliest != NULL && latest != NULL && list_length(*expressions) == index->nkeycolumns;
}

static Plan *
plan_probe(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		   List *children)
{
	CustomScan *scan = relata_scan_plan(rel, tlist, clauses, &scan_methods);

	if (!match_clauses(rel, list_nth(rel->indexlist, linitial_int(path->custom_private)), clauses,
					   &scan->custom_exprs, &scan->custom_private))
		elog(ERROR, "clauses of a relata probe no longer match its index");
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataProbe",
											   .PlanCustomPath = plan_probe};

static bool
can_probe(const IndexOptInfo *index, const RelataTable *history)
{
	int last = index->nkeycolumns - 1;

	return index->relam == BTREE_AM_OID && last >= 2 && index->indpred == NIL &&
		   !index->hypothetical && index->indexkeys[last] == history->attnums[RELATA_SYSTEM_TO] &&
		   !index->reverse_sort[last] &&
		   index->indexkeys[last - 1] == get_attnum(history->relid, RELATA_WAS_LIVE_NAME);
}

/*
 * The probe reads about one tuple.  It should win even while history is small or
 * unanalyzed, since a cached plan will outlive that.
 */
static Cost
probe_cost(const RelOptInfo *rel, Relids outer)
{
	Cost cost = 2 * random_page_cost;

	foreach_ptr(Path, path, rel->pathlist)
		if (bms_is_subset(PATH_REQ_OUTER(path), outer))
			cost = Min(cost, path->total_cost);
	return cost * 0.9;
}

/*
 * Add a probe path for each index of a history relation that allows one.  Each
 * is tried with the restrictions alone, and with each set of join clauses that
 * an index path already uses.
 */
void
relata_probe_add_paths(RelOptInfo *rel, const RelataTable *history)
{
	List *choices = bms_is_empty(rel->lateral_relids) ? lcons(NULL, list_copy(rel->ppilist)) :
														rel->ppilist;

	foreach_ptr(const IndexOptInfo, index, rel->indexlist)
	{
		if (can_probe(index, history))
		{
			foreach_ptr(ParamPathInfo, parameters, choices)
			{
				List *clauses = list_concat_copy(rel->baserestrictinfo,
												 parameters ? parameters->ppi_clauses : NIL);
				List *expressions;
				List *private;
				CustomPath *path;

				if (!match_clauses(rel, index, clauses, &expressions, &private))
					continue;
				path = relata_scan_path(
					rel, parameters, probe_cost(rel, parameters ? parameters->ppi_req_outer : NULL),
					&path_methods);
				path->path.parallel_safe = rel->consider_parallel;
				path->custom_private = list_make1_int(foreach_current_index(index));
				add_path(rel, &path->path);
			}
		}
	}
}

/* Register the probe's scan methods.  Called at library load. */
void
relata_probe_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
