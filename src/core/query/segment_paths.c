/*-------------------------------------------------------------------------
 * segment_paths.c
 *		Plan the scan of a table's compacted versions.
 *
 * In a table's union, the segments are a second entry for the history relation.  Privileges,
 * policies and conditions then reach them just as they reach history.  The entry's
 * ordinary paths would read the heap, so all are replaced.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/query/paths.h"
#include "core/query/scan.h"
#include "core/query/scan_segments.h"
#include "core/query/segment_paths.h"
#include "core/segment/set.h"

/* In units of cpu_operator_cost: to rule out a segment, to fetch one, and to decode a value. */
#define SKIP_COST 0.1
#define FETCH_COST 800
#define DECODE_COST 0.1

/* For the planner's choice of how many workers. */
#define VERSIONS_PER_PAGE 400

/* The rows that an ordered scan expects to give, if no LIMIT says. */
#define USUAL_LIMIT 100

/* What the planner knows of the segments, in the relation's fdw_private. */
typedef struct SetSize
{
	double segments;
	double eras;
} SetSize;

typedef struct Filter
{
	AttrNumber attnum;
	RelataComparison comparison;
	bool is_array;
	Oid collation;
	RestrictInfo *clause;
} Filter;

/*
 * Is this entry of a history relation the one that versions.c made for its
 * segments?  The parser makes no entry that has an alias and is not in FROM
 * with this lock mode.
 */
bool
relata_is_segments_entry(const RangeTblEntry *rte)
{
	return rte->alias != NULL && !rte->inFromCl && rte->rellockmode == AccessShareLock;
}

/*
 * Replace the planner's size estimates for a segments entry, which describe
 * history's heap, with those of the segments, and hide the heap's indexes.  The
 * relation must have segments.
 */
void
relata_segments_size(RelOptInfo *rel, Oid history)
{
	Snapshot snapshot = RegisterSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() :
															   GetTransactionSnapshot());
	SegmentSet *set = relata_segments_open(history, snapshot);
	SetSize *size = palloc0_object(SetSize);

	size->segments = set->count;
	size->eras = set->last_era;
	rel->fdw_private = size;
	rel->tuples = (double) set->versions;
	rel->pages = (BlockNumber) Min(set->versions / VERSIONS_PER_PAGE, MaxBlockNumber);
	rel->indexlist = rel->statlist = NIL;
	relata_segments_close(set);
	UnregisterSnapshot(snapshot);
}

static Var *
column_in(Node *node, const RelOptInfo *rel)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varno == (int) rel->relid &&
				   ((Var *) node)->varattno > 0 ?
			   (Var *) node :
			   NULL;
}

/*
 * Turn a clause into a filter for segments, or return NULL.  It must be "column
 * op value" or "column op ANY (array)", with a btree operator of the column's
 * type.
 */
static Filter *
match_filter(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause)
{
	const ScalarArrayOpExpr *any = IsA(clause->clause, ScalarArrayOpExpr) ?
									   (ScalarArrayOpExpr *) clause->clause :
									   NULL;
	Filter *filter = palloc_object(Filter);
	RestrictInfo plain = *clause;
	const OpExpr *operation;
	const Var *column;

	if (any != NULL && any->useOr)
	{
		plain.clause = make_opclause(any->opno, BOOLOID, false, linitial(any->args),
									 lsecond(any->args), InvalidOid, any->inputcollid);
		plain.left_relids = clause->clause_relids;
		plain.right_relids = pull_varnos(root, lsecond(any->args));
	}
	operation = (const OpExpr *) plain.clause;
	if (!is_opclause(operation) || list_length(operation->args) != 2)
		return NULL;
	column = column_in(linitial(operation->args), rel) != NULL ?
				 column_in(linitial(operation->args), rel) :
				 column_in(lsecond(operation->args), rel);
	if (column == NULL || !op_strict(operation->opno) ||
		!relata_scan_match(&plain, rel, column->varattno,
						   lookup_type_cache(column->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
						   InvalidOid, &filter->comparison))
		return NULL;
	*filter = (Filter){column->varattno, filter->comparison, any != NULL, operation->inputcollid,
					   clause};
	return filter;
}

/*
 * List the filters that a pattern with a fixed prefix implies, such as LIKE's.  They bound the
 * text's bytes, whatever its collation, and the clause must still be tested.
 */
static List *
match_prefix(PlannerInfo *root, RelOptInfo *rel, const RestrictInfo *clause)
{
	Node *node = (Node *) clause->clause;
	SupportRequestIndexCondition request = {.type = T_SupportRequestIndexCondition,
											.root = root,
											.node = node,
											.opfamily = TEXT_BTREE_FAM_OID,
											.indexcollation = C_COLLATION_OID};
	List *filters = NIL;
	List *bounds;

	if (is_opclause(node))
		request.funcid = ((OpExpr *) node)->opfuncid;
	else if (is_funcclause(node))
		request.funcid = ((FuncExpr *) node)->funcid;
	if (request.funcid != F_TEXTLIKE && request.funcid != F_STARTS_WITH &&
		request.funcid != F_TEXTREGEXEQ)
		return NIL;
	bounds = (List *) DatumGetPointer(
		OidFunctionCall1(get_func_support(request.funcid), PointerGetDatum(&request)));
	foreach_ptr(Expr, bound, bounds)
	{
		Filter *filter = match_filter(root, rel, make_simple_restrictinfo(root, bound));

		if (filter != NULL)
			filters = lappend(filters, filter);
	}
	return filters;
}

/*
 * List the filters that the clauses give.  Equalities come first, as they leave
 * the shortest stretch of a segment for the rest.
 */
static List *
match_filters(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	List *filters = NIL;

	/* No other scan can read segments, so "off" only leaves every condition to the executor. */
	if (!relata_enable_custom_scans)
		return NIL;
	foreach_ptr(RestrictInfo, restriction, clauses)
	{
		Filter *filter = match_filter(root, rel, restriction);

		if (filter != NULL)
			filters = filter->comparison.strategy == BTEqualStrategyNumber ?
						  lcons(filter, filters) :
						  lappend(filters, filter);
		else
			filters = list_concat(filters, match_prefix(root, rel, restriction));
	}
	return filters;
}

static List *
needed_columns(const RelOptInfo *rel, List *tlist, List *quals)
{
	Bitmapset *attributes = NULL;
	List *attnums = NIL;

	pull_varattnos((Node *) list_make3(rel->reltarget->exprs, tlist, quals), rel->relid,
				   &attributes);
	for (int i = -1; (i = bms_next_member(attributes, i)) >= 0;)
		attnums = lappend_int(attnums, i + FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

static int
rows_wanted(const PlannerInfo *root)
{
	return root->limit_tuples > 0 ? (int) Min(root->limit_tuples, PG_INT32_MAX) : USUAL_LIMIT;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan;
	List *values = NIL;
	List *filtered = NIL;
	List *attnums = NIL;
	List *strategies = NIL;
	List *operators = NIL;
	List *collations = NIL;

	foreach_ptr(const Filter, filter, match_filters(root, rel, clauses))
	{
		values = lappend(values, filter->comparison.value);
		filtered = lappend(filtered, filter->clause);
		attnums = lappend_int(attnums, filter->attnum);
		strategies = lappend_int(strategies, filter->is_array ? -filter->comparison.strategy :
																filter->comparison.strategy);
		operators = lappend_oid(operators, filter->comparison.operator);
		collations = lappend_oid(collations, filter->collation);
	}

	/* Filters are exact, so their columns need not be given to a second test. */
	scan = relata_scan_plan(rel, tlist, list_difference_ptr(clauses, filtered),
							&relata_segment_scan_methods);
	scan->custom_exprs = list_concat(values, extract_actual_clauses(filtered, false));
	scan->custom_private = list_make5(needed_columns(rel, tlist, scan->scan.plan.qual), attnums,
									  strategies, operators, collations);
	scan->custom_private = lappend(scan->custom_private, path->custom_private);
	scan->custom_private = lappend(scan->custom_private, list_make1_int(rows_wanted(root)));
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {.CustomName = "RelataSegments",
											   .PlanCustomPath = plan_scan};

/*
 * Estimate how many segments a scan with these filters must read.
 *
 * A value is in one segment of each era if it is a key's, and at worst in all.
 * A system time is in about one era.
 */
static double
segments_to_read(PlannerInfo *root, RelOptInfo *rel, const List *filters)
{
	const SetSize *size = rel->fdw_private;
	const RelataTable *history = relata_relation(planner_rt_fetch(rel->relid, root)->relid);
	double segments = size->segments;
	bool begins_by = false;
	bool ends_after = false;

	foreach_ptr(const Filter, filter, filters)
	{
		int strategy = filter->comparison.strategy;

		if (strategy == BTEqualStrategyNumber)
			segments = Min(segments,
						   size->eras + size->segments *
											clause_selectivity(root, (Node *) filter->clause,
															   (int) rel->relid, JOIN_INNER, NULL));
		begins_by |= filter->attnum == history->attnums[RELATA_SYSTEM_FROM] &&
					 strategy <= BTEqualStrategyNumber;
		ends_after |= filter->attnum == history->attnums[RELATA_SYSTEM_TO] &&
					  strategy >= BTEqualStrategyNumber;
	}
	return begins_by && ends_after ? Min(segments, 2 * segments / Max(size->eras, 1)) : segments;
}

static CustomPath *
make_path(PlannerInfo *root, RelOptInfo *rel, Relids outer)
{
	const SetSize *size = rel->fdw_private;
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	List *clauses = list_concat_copy(rel->baserestrictinfo,
									 parameters != NULL ? parameters->ppi_clauses : NIL);
	List *filters = match_filters(root, rel, clauses);
	double segments = segments_to_read(root, rel, filters);
	double versions = rel->tuples * segments / Max(size->segments, 1);
	CustomPath *path = relata_scan_path(rel, parameters, 0, &path_methods);
	double passing = list_length(filters) == list_length(clauses) ? Min(path->path.rows, versions) :
																	versions;
	double decoded = versions * Min(list_length(filters), 2) +
					 passing * list_length(rel->reltarget->exprs);

	path->path.total_cost = cpu_operator_cost * (SKIP_COST * size->segments +
												 FETCH_COST * segments + DECODE_COST * decoded) +
							(cpu_tuple_cost + rel->baserestrictcost.per_tuple) * passing;
	path->path.parallel_safe = rel->consider_parallel;
	return path;
}

/*
 * If a key of the query's order is a column, in the default order of a type that segments know,
 * return it as the plan lists it.  Otherwise return NIL.
 */
static List *
match_sort_key(const RelOptInfo *rel, const PathKey *key)
{
	if (key->pk_eclass->ec_has_volatile)
		return NIL;
	foreach_ptr(Expr, expression, rel->reltarget->exprs)
	{
		const Var *column = column_in((Node *) expression, rel);

		if (column != NULL &&
			find_ec_member_matching_expr(key->pk_eclass, expression, rel->relids) != NULL &&
			relata_segment_type(column->vartype).key != KEY_NONE &&
			lookup_type_cache(column->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf ==
				key->pk_opfamily)
			return list_make4_oid((Oid) column->varattno, key->pk_eclass->ec_collation,
								  compat_is_descending(key), key->pk_nulls_first);
	}
	return NIL;
}

/*
 * Add a scan in as much of the query's order as it can give, if the query may stop early.  For
 * all rows it is no quicker than a sort.
 */
static void
add_ordered_path(PlannerInfo *root, RelOptInfo *rel)
{
	const Path *unordered = rel->pathlist != NIL ? linitial(rel->pathlist) : NULL;
	List *keys = NIL;
	CustomPath *path;
	double share;

	if (unordered == NULL || root->tuple_fraction <= 0 || !relata_enable_custom_scans)
		return;
	foreach_node(PathKey, wanted, root->query_pathkeys)
	{
		List *key = match_sort_key(rel, wanted);

		if (key == NIL)
			break;
		keys = lappend(keys, key);
	}
	if (keys == NIL)
		return;
	path = make_path(root, rel, rel->lateral_relids);
	path->custom_private = keys;
	path->path.pathkeys = list_truncate(list_copy(root->query_pathkeys), list_length(keys));
	path->path.total_cost +=
		2 * cpu_operator_cost * unordered->rows * log2(Max(unordered->rows, 2));
	share = Min(rows_wanted(root) / Max(unordered->rows, 1), 1);
	path->path.startup_cost = path->path.total_cost * share;
	rel->pathlist = lappend(rel->pathlist, path);
}

/*
 * List the sets of outer relations for which the other branches of the union
 * have paths.  The Append can take values from a join only if every branch has
 * a path with the same parameters.
 */
static List *
parameterizations(PlannerInfo *root, const RelOptInfo *rel)
{
	const AppendRelInfo *own = root->append_rel_array != NULL ? root->append_rel_array[rel->relid] :
																NULL;
	List *choices = list_make1(rel->lateral_relids);

	if (own == NULL)
		return choices;
	foreach_ptr(const AppendRelInfo, member, root->append_rel_list)
	{
		const RelOptInfo *sibling = member->parent_relid == own->parent_relid && member != own ?
										root->simple_rel_array[member->child_relid] :
										NULL;

		if (sibling != NULL)
		{
			foreach_ptr(Path, path, sibling->pathlist)
			{
				Relids outer = bms_union(PATH_REQ_OUTER(path), rel->lateral_relids);
				bool known = false;

				for (int i = 0; i < list_length(choices); i++)
					known |= bms_equal(list_nth(choices, i), outer);
				if (!known)
					choices = lappend(choices, outer);
			}
		}
	}
	return choices;
}

/*
 * Replace all paths of a segments entry with segment scans, including an
 * ordered and a parallel one where they may help.
 */
void
relata_segments_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	int workers = compute_parallel_worker(rel, rel->pages, -1, max_parallel_workers_per_gather);
	ListCell *cell;

	/*
	 * add_path() could drop one for another with fewer parameters, and the planner cannot add any
	 * to ours.
	 */
	rel->pathlist = rel->partial_pathlist = NIL;
	foreach(cell, parameterizations(root, rel))
		rel->pathlist = lappend(rel->pathlist, make_path(root, rel, lfirst(cell)));
	add_ordered_path(root, rel);
	if (rel->consider_parallel && bms_is_empty(rel->lateral_relids) && workers > 0)
	{
		CustomPath *path = make_path(root, rel, NULL);
		double share = workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);

		path->path.parallel_aware = true;
		path->path.parallel_workers = workers;
		path->path.total_cost /= share;
		path->path.rows = clamp_row_est(path->path.rows / share);
		add_partial_path(rel, &path->path);
	}
}
