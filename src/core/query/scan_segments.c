/*-------------------------------------------------------------------------
 * scan_segments.c
 *		The scan of a table's compacted versions.
 *
 * Its relation is history, whose columns it gives, but it reads only segments.  Parallel
 * workers each choose the same segments, and take turns at a shared counter.
 *
 * An ordered scan sorts one slice of the versions at a time.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/spin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/nodes.h"
#include "core/base/support.h"
#include "core/query/scan.h"
#include "core/query/scan_segments.h"
#include "core/segment/slices.h"

/* An ordered scan with an equality is sorted whole, if it finds no more versions than this. */
#define FEW_VERSIONS 512

typedef struct Shared
{
	pg_atomic_uint32 next;
	slock_t mutex;
	SegmentCounts counts; /* of the whole scan */
	bool skips_counted;
} Shared;

typedef struct SegmentsState
{
	CustomScanState custom;
	List *expressions;
	ExprContext *filter_context;
	SegmentSet *set; /* opened when the first row is wanted */
	SegmentReader *reader;
	SegmentFilter *filters;
	bool started;
	SegmentCounts counts;
	Shared *shared;

	/* Of an ordered scan. */
	SegmentSlices *slices;
	bool in_slices; /* or is all in the sort? */
	Tuplesortstate *sort;
	TupleTableSlot *sorted;
} SegmentsState;

static List *
plan_part(const SegmentsState *state, int part)
{
	return list_nth(((const CustomScan *) state->custom.ss.ps.plan)->custom_private, part);
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Is a key made from a value of this type the key of an equal value of the column? */
static bool
keys_agree(const SegmentType *column, const SegmentType *value, Oid collation)
{
	if (column->key != value->key ||
		(OidIsValid(collation) && !get_collation_isdeterministic(collation)))
		return false;
	if (column->oid == value->oid)
		return true;
	return column->key == KEY_STRING ? column->verbatim && value->verbatim :
									   is_integer(column->oid) && is_integer(value->oid);
}

/* Is this filter's one value compared as a timestamptz, whatever its own type? */
static bool
compares_times(const SegmentsState *state, int i)
{
	TupleDesc columns = RelationGetDescr(state->custom.ss.ss_currentRelation);
	int attnum = list_nth_int(plan_part(state, SEGMENT_PLAN_ATTNUMS), i);

	return list_nth_int(plan_part(state, SEGMENT_PLAN_STRATEGIES), i) > 0 &&
		   TupleDescAttr(columns, attnum - 1)->atttypid == TIMESTAMPTZOID;
}

static void
prepare_filter(SegmentsState *state, int i, SegmentFilter *filter)
{
	int strategy = list_nth_int(plan_part(state, SEGMENT_PLAN_STRATEGIES), i);
	Oid type = compares_times(state, i) ?
				   TIMESTAMPTZOID :
				   exprType((Node *) ((ExprState *) list_nth(state->expressions, i))->expr);

	filter->attnum = (AttrNumber) list_nth_int(plan_part(state, SEGMENT_PLAN_ATTNUMS), i);
	filter->strategy = (StrategyNumber) abs(strategy);
	filter->collation = list_nth_oid(plan_part(state, SEGMENT_PLAN_COLLATIONS), i);
	filter->type =
		relata_segment_type(getBaseType(strategy < 0 ? get_base_element_type(type) : type));
	if (!keys_agree(&state->set->layout->columns[filter->attnum - 1].type, &filter->type,
					filter->collation))
		filter->type.key = KEY_NONE;
	if (filter->type.key == KEY_INTEGER)
		return;
	filter->function = palloc_object(FmgrInfo);
	fmgr_info(get_opcode(list_nth_oid(plan_part(state, SEGMENT_PLAN_OPERATORS), i)),
			  filter->function);
}

static SegmentSortKey
sort_key(const SegmentsState *state, int i)
{
	const List *members = list_nth(plan_part(state, SEGMENT_PLAN_ORDER), i);

	return (SegmentSortKey){(AttrNumber) linitial_oid(members), lsecond_oid(members),
							lthird_oid(members) != 0, lfourth_oid(members) != 0};
}

static void
begin_sort(SegmentsState *state)
{
	TupleDesc desc = RelationGetDescr(state->set->history);
	int count = list_length(plan_part(state, SEGMENT_PLAN_ORDER));
	AttrNumber *attnums = palloc_array(AttrNumber, count);
	Oid *operators = palloc_array(Oid, count);
	Oid *collations = palloc_array(Oid, count);
	bool *nulls_first = palloc_array(bool, count);

	for (int i = 0; i < count; i++)
	{
		SegmentSortKey key = sort_key(state, i);
		const TypeCacheEntry *type =
			lookup_type_cache(TupleDescAttr(desc, key.attnum - 1)->atttypid,
							  TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

		attnums[i] = key.attnum;
		operators[i] = key.descending ? type->gt_opr : type->lt_opr;
		collations[i] = key.collation;
		nulls_first[i] = key.nulls_first;
	}
	state->sort = tuplesort_begin_heap(desc, count, attnums, operators, collations, nulls_first,
									   work_mem, NULL, TUPLESORT_NONE);
	state->sorted = ExecInitExtraTupleSlot(state->custom.ss.ps.state, desc, &TTSOpsMinimalTuple);
	state->slices = relata_slices_begin(state->reader, sort_key(state, 0));
}

static void
open_segments(SegmentsState *state)
{
	EState *estate = state->custom.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Bitmapset *attnums = NULL;

	state->set = relata_segments_open(RelationGetRelid(state->custom.ss.ss_currentRelation),
									  estate->es_snapshot);
	if (state->set == NULL)
		elog(ERROR, "segments of \"%s\" have gone since the query was planned",
			 RelationGetRelationName(state->custom.ss.ss_currentRelation));
	foreach_int(number, plan_part(state, SEGMENT_PLAN_COLUMNS))
		attnums = bms_add_member(attnums, number);
	state->reader = relata_segment_reader_begin(state->set, attnums, &state->counts);
	state->filters = palloc0_array(SegmentFilter, list_length(state->expressions));
	for (int i = 0; i < list_length(state->expressions); i++)
		prepare_filter(state, i, &state->filters[i]);
	if (state->expressions != NIL)
		relata_segment_reader_use_cache(state->reader);
	if (plan_part(state, SEGMENT_PLAN_ORDER) != NIL)
		begin_sort(state);
	MemoryContextSwitchTo(caller);
}

static void
set_values(SegmentFilter *filter, Datum value, bool is_array)
{
	ArrayType *array = is_array ? DatumGetArrayTypeP(value) : NULL;
	bool *nulls;
	int count;
	int16 length;
	bool by_value;
	char alignment;

	if (!is_array)
	{
		filter->values = relata_copy(value);
		filter->nvalues = 1;
		return;
	}
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &filter->values,
					  &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			filter->values[filter->nvalues++] = filter->values[i];
}

static void
evaluate_filters(SegmentsState *state)
{
	MemoryContext caller;

	ResetExprContext(state->filter_context);
	caller = MemoryContextSwitchTo(state->filter_context->ecxt_per_tuple_memory);
	for (int i = 0; i < list_length(state->expressions); i++)
	{
		bool isnull;
		ExprState *expression = list_nth(state->expressions, i);
		Datum value = compares_times(state, i) ?
						  TimestampTzGetDatum(relata_scan_evaluate_time(
							  expression, state->filter_context, &isnull)) :
						  ExecEvalExpr(expression, state->filter_context, &isnull);

		state->filters[i].nvalues = 0;
		if (!isnull)
			set_values(&state->filters[i], value,
					   list_nth_int(plan_part(state, SEGMENT_PLAN_STRATEGIES), i) < 0);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Add this process's counts for EXPLAIN to the shared ones.  Every process
 * skips the same segments, so only the first to report counts them.
 */
static void
report_counts(SegmentsState *state)
{
	Shared *shared = state->shared;

	SpinLockAcquire(&shared->mutex);
	shared->counts.read += state->counts.read;
	shared->counts.versions_filtered += state->counts.versions_filtered;
	shared->counts.skipped_by_zone += shared->skips_counted ? 0 : state->counts.skipped_by_zone;
	shared->counts.skipped_by_bloom += shared->skips_counted ? 0 : state->counts.skipped_by_bloom;
	shared->skips_counted = true;
	SpinLockRelease(&shared->mutex);
	state->counts = (SegmentCounts){0};
}

/* In the leader, copy the total counts before the shared memory is released. */
static void
collect_counts(CustomScanState *custom)
{
	SegmentsState *state = (SegmentsState *) custom;

	if (state->shared == NULL || IsParallelWorker())
		return;
	SpinLockAcquire(&state->shared->mutex);
	state->counts = state->shared->counts;
	SpinLockRelease(&state->shared->mutex);
	state->shared = NULL;
}

static bool
is_not_null_test(const Node *clause)
{
	const NullTest *test = (const NullTest *) clause;

	return IsA(clause, NullTest) && test->nulltesttype == IS_NOT_NULL && !test->argisrow &&
		   IsA(test->arg, Var);
}

/*
 * A value that does not read back fails the query, unless other conditions reject its version.
 * It is known not to be null, which is all that min() and max() ask of it before that.
 */
static bool
skips_unread_version(SegmentsState *state)
{
	const Scan *plan = (const Scan *) state->custom.ss.ps.plan;
	ExprContext *context = state->custom.ss.ps.ps_ExprContext;
	TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
	const SegmentText *unread = relata_segment_reader_unread(state->reader);
	Bitmapset *offsets = NULL;
	Bitmapset *attnums = NULL;

	if (unread == NULL)
		return false;
	foreach_ptr(Node, clause, plan->plan.qual)
		if (!is_not_null_test(clause))
			pull_varattnos(clause, plan->scanrelid, &offsets);
	for (int member = -1; (member = bms_next_member(offsets, member)) >= 0;)
		attnums = bms_add_member(attnums, Max(member + FirstLowInvalidHeapAttributeNumber, 0));
	relata_segment_reader_require(state->reader, attnums);
	for (int i = 0; i < state->set->layout->natts; i++)
		slot->tts_isnull[i] &= unread[i].string == NULL;
	context->ecxt_scantuple = slot;
	if (ExecQualAndReset(state->custom.ss.ps.qual, context))
		relata_segment_reader_require(state->reader, bms_make_singleton(0));
	bms_free(offsets);
	bms_free(attnums);
	return true;
}

/* Fetch the reader's next version into the scan's slot, or return false. */
static bool
read_version(SegmentsState *state)
{
	while (relata_segment_reader_next(state->reader, state->custom.ss.ss_ScanTupleSlot))
		if (!skips_unread_version(state))
			return true;
	return false;
}

/* Sort the reader's versions.  Gives up, and returns false, if there are more than "most". */
static bool
sort_versions(SegmentsState *state, int64 most)
{
	ExecClearTuple(state->sorted);
	tuplesort_reset(state->sort);
	for (int64 count = 0; read_version(state); count++)
	{
		if (count == most)
			return false;
		tuplesort_puttupleslot(state->sort, state->custom.ss.ss_ScanTupleSlot);
	}
	tuplesort_performsort(state->sort);
	return true;
}

static bool
sort_next_slice(SegmentsState *state)
{
	return state->in_slices && relata_slices_next(state->slices) &&
		   sort_versions(state, PG_INT64_MAX);
}

static void
start_in_order(SegmentsState *state)
{
	int count = list_length(state->expressions);

	state->in_slices = false;
	if (count > 0 && state->filters->strategy == BTEqualStrategyNumber)
	{
		relata_segment_reader_start(state->reader, state->filters, count);
		if (sort_versions(state, FEW_VERSIONS))
			return;
	}
	state->in_slices = true;
	relata_slices_start(state->slices, state->filters, count,
						linitial_int(plan_part(state, SEGMENT_PLAN_WANTED)));
	sort_next_slice(state);
}

static void
read_version_in_order(SegmentsState *state)
{
	TupleTableSlot *slot = ExecClearTuple(state->custom.ss.ss_ScanTupleSlot);
	int natts = slot->tts_tupleDescriptor->natts;

	while (!tuplesort_gettupleslot(state->sort, true, false, state->sorted, NULL))
		if (!sort_next_slice(state))
			return;
	slot_getallattrs(state->sorted);
	memcpy(slot->tts_values, state->sorted->tts_values, sizeof(Datum) * natts);
	memcpy(slot->tts_isnull, state->sorted->tts_isnull, sizeof(bool) * natts);
	ExecStoreVirtualTuple(slot);
}

static void
start(SegmentsState *state)
{
	if (state->set == NULL)
		open_segments(state);
	evaluate_filters(state);
	relata_segment_reader_share(state->reader, state->shared != NULL ? &state->shared->next : NULL);
	if (state->sort != NULL)
		start_in_order(state);
	else
		relata_segment_reader_start(state->reader, state->filters, list_length(state->expressions));
	state->started = true;
}

static TupleTableSlot *
next_version(ScanState *scan)
{
	SegmentsState *state = (SegmentsState *) scan;
	bool starting = !state->started;

	if (starting)
		start(state);
	if (state->sort != NULL)
		read_version_in_order(state);
	else
		read_version(state);
	if (state->shared != NULL && (starting || state->counts.read > 0))
		report_counts(state);
	return scan->ss_ScanTupleSlot;
}

static void
begin_scan(CustomScanState *custom, EState *estate, int flags)
{
	SegmentsState *state = (SegmentsState *) custom;
	List *values = list_truncate(list_copy(((const CustomScan *) custom->ss.ps.plan)->custom_exprs),
								 list_length(plan_part(state, SEGMENT_PLAN_ATTNUMS)));

	state->expressions = ExecInitExprList(values, &custom->ss.ps);
	state->filter_context = CreateExprContext(estate);
}

static TupleTableSlot *
execute_scan(CustomScanState *custom)
{
	return relata_scan_execute(custom, next_version);
}

static void
rescan(CustomScanState *custom)
{
	((SegmentsState *) custom)->started = false;
	ExecScanReScan(&custom->ss);
}

static void
end_scan(CustomScanState *custom)
{
	SegmentsState *state = (SegmentsState *) custom;

	if (state->set == NULL)
		return;
	if (state->sort != NULL)
	{
		ExecClearTuple(state->sorted);
		tuplesort_end(state->sort);
	}
	relata_segment_reader_end(state->reader);
	relata_segments_close(state->set);
}

static Size
estimate_shared(CustomScanState *custom, ParallelContext *context)
{
	return sizeof(Shared);
}

static void
attach_shared(CustomScanState *custom, shm_toc *toc, void *memory)
{
	((SegmentsState *) custom)->shared = memory;
}

static void
initialize_shared(CustomScanState *custom, ParallelContext *context, void *memory)
{
	Shared *shared = memory;

	pg_atomic_init_u32(&shared->next, 0);
	SpinLockInit(&shared->mutex);
	shared->counts = (SegmentCounts){0};
	shared->skips_counted = false;
	attach_shared(custom, NULL, memory);
}

static void
reinitialize_shared(CustomScanState *custom, ParallelContext *context, void *memory)
{
	pg_atomic_write_u32(&((Shared *) memory)->next, 0);
	((Shared *) memory)->skips_counted = false;
	attach_shared(custom, NULL, memory);
}

static void
explain_order(const SegmentsState *state, ExplainState *explain)
{
	TupleDesc desc = RelationGetDescr(state->custom.ss.ss_currentRelation);
	List *keys = NIL;

	for (int i = 0; i < list_length(plan_part(state, SEGMENT_PLAN_ORDER)); i++)
	{
		SegmentSortKey key = sort_key(state, i);

		keys = lappend(keys,
					   psprintf("%s%s",
								quote_identifier(
									NameStr(TupleDescAttr(desc, key.attnum - 1)->attname)),
								key.descending ? " DESC" : ""));
	}
	if (keys != NIL)
		ExplainPropertyList("Ordered By", keys, explain);
}

static void
explain_scan(CustomScanState *custom, List *ancestors, ExplainState *explain)
{
	const SegmentsState *state = (const SegmentsState *) custom;
	Plan *plan = custom->ss.ps.plan;
	List *conditions = list_copy_tail(((const CustomScan *) plan)->custom_exprs,
									  list_length(state->expressions));

	if (conditions != NIL)
		ExplainPropertyText("Batch Filter",
							deparse_expression((Node *) make_ands_explicit(conditions),
											   set_deparse_context_plan(explain->deparse_cxt, plan,
																		ancestors),
											   explain->verbose, false),
							explain);
	explain_order(state, explain);
	if (!explain->analyze)
		return;
	ExplainPropertyInteger("Segments Read", NULL, state->counts.read, explain);
	ExplainPropertyInteger("Segments Skipped by Zone Map", NULL, state->counts.skipped_by_zone,
						   explain);
	ExplainPropertyInteger("Segments Skipped by Bloom Filter", NULL, state->counts.skipped_by_bloom,
						   explain);
	ExplainPropertyInteger("Rows Removed in Batches", NULL, state->counts.versions_filtered,
						   explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataSegments",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = initialize_shared,
	.ReInitializeDSMCustomScan = reinitialize_shared,
	.InitializeWorkerCustomScan = attach_shared,
	.ShutdownCustomScan = collect_counts,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(SegmentsState), &exec_methods);
}

const CustomScanMethods relata_segment_scan_methods = {.CustomName = "RelataSegments",
													   .CreateCustomScanState = create_state};
