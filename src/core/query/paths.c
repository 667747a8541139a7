/*-------------------------------------------------------------------------
 * paths.c
 *		Tell the planner what it cannot know about relata tables.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/brin.h"
#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/guc.h"
#include "utils/index_selfuncs.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/query/paths.h"
#include "core/query/row_id_paths.h"
#include "core/query/row_times.h"
#include "core/query/scan_commits.h"
#include "core/query/scan_probe.h"
#include "core/query/scan_recent.h"
#include "core/query/scan_segments.h"
#include "core/query/segment_paths.h"
#include "core/query/statistics_privileges.h"
#include "core/query/time_filter.h"

bool relata_enable_custom_scans = true;

/* Offer the custom scans that suit a relation. */
void
relata_paths_add(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte)
{
	const RelataTable *table = rte->rtekind == RTE_RELATION ? relata_relation(rte->relid) : NULL;

	relata_commits_set_paths(root, rel);
	relata_row_times_plan(root, rel);
	if (table != NULL && table->is_history && relata_is_segments_entry(rte) && !IS_DUMMY_REL(rel))
	{
		relata_segments_set_paths(root, rel);
		return;
	}
	if (table != NULL && table->has_companion && !rte->inh && !IS_DUMMY_REL(rel))
	{
		relata_time_filter_plan(root, rel, rte->relid);
		if (rte->tablesample == NULL && relata_enable_custom_scans)
			relata_row_id_add_path(root, rel, rte->relid);
	}
	if (table == NULL || !table->has_columns || rte->inh || rte->tablesample != NULL ||
		IS_DUMMY_REL(rel) || !relata_enable_custom_scans)
		return;
	if (table->is_history)
		relata_probe_add_paths(rel, table);
	else if (rel->baserestrictinfo != NIL)
		relata_recent_add_path(rel, table);
}

/*
 * Estimate the cost of scanning history's BRIN index on the times.
 *
 * History is appended in order of time, so the matching versions lie together.
 * The planner would believe that only after ANALYZE, and even then prices a bitmap
 * scan as if its tuples were scattered.  So report one tuple for each page to be
 * read, and charge for the others here.
 */
static void
estimate_time_index(PlannerInfo *root, IndexPath *path, double loops, Cost *startup, Cost *total,
					Selectivity *selectivity, double *correlation, double *pages)
{
	const RelOptInfo *rel = path->indexinfo->rel;
	Selectivity share = clauselist_selectivity(root,
											   get_quals_from_indexclauses(path->indexclauses),
											   (int) rel->relid, JOIN_INNER, NULL);

	brincostestimate(root, path, loops, startup, total, selectivity, correlation, pages);
	share = Min(1.0, share + (double) RELATA_HISTORY_PAGES_PER_RANGE / Max(rel->pages, 1));
	*total += share * rel->tuples * cpu_tuple_cost;
	*selectivity = Min(share, share * rel->pages / Max(rel->tuples, 1.0));
}

/* Correct what the planner has read about a relation from the catalogs. */
void
relata_paths_open_relation(PlannerInfo *root, Oid relid, RelOptInfo *rel)
{
	const RelataTable *table = relata_relation(relid);

	relata_guard_statistics(root, rel);
	relata_commits_size(root, rel);
	if (table != NULL && table->is_history &&
		relata_is_segments_entry(planner_rt_fetch(rel->relid, root)))
		relata_segments_size(rel, relid);
	if (table == NULL || !table->is_history)
		return;
	foreach_ptr(IndexOptInfo, index, rel->indexlist)
		if (index->relam == BRIN_AM_OID &&
			index->indexkeys[0] == table->attnums[RELATA_SYSTEM_FROM])
			index->amcostestimate = estimate_time_index;
}

/* The member that is the live table, if "rte" is the union that versions.c made of it. */
static const AppendRelInfo *
live_branch_of(PlannerInfo *root, const RangeTblEntry *rte)
{
	const AppendRelInfo *live = NULL;

	if (rte->rtekind != RTE_SUBQUERY || !rte->inh)
		return NULL;
	foreach_ptr(const AppendRelInfo, member, root->append_rel_list)
	{
		const RangeTblEntry *child = planner_rt_fetch(member->child_relid, root);
		const RelataTable *table;

		if (planner_rt_fetch(member->parent_relid, root) != rte)
			continue;
		table = child->rtekind == RTE_RELATION ? relata_relation(child->relid) : NULL;
		if (table == NULL || (live != NULL && (!table->is_history || child->inFromCl)))
			return NULL;
		if (live != NULL)
			return live;
		live = member;
	}
	return NULL;
}

/*
 * For get_relation_stats_hook: supply the live rows' statistics for a column of
 * a table's union, or return false if the entry is no such union.  A union has
 * none of its own, so joins to it would be guessed at.  Only leakproof
 * operators may look at them.
 */
bool
relata_paths_lend_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attnum,
							 VariableStatData *statistics)
{
	const AppendRelInfo *member = attnum > 0 ? live_branch_of(root, rte) : NULL;
	const Var *column = member != NULL ? list_nth(member->translated_vars, attnum - 1) : NULL;
	const RangeTblEntry *live;

	if (column == NULL || !IsA(column, Var))
		return false;
	live = planner_rt_fetch(member->child_relid, root);
	statistics->statsTuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(live->relid),
											 Int16GetDatum(column->varattno),
											 BoolGetDatum(live->inh));
	statistics->freefunc = ReleaseSysCache;
	statistics->acl_ok = false;
	return true;
}

/*
 * Register the custom scans, so that parallel workers can find them.  Called at
 * library load.
 */
void
relata_paths_init(void)
{
	DefineCustomBoolVariable("relata.enable_custom_scans",
							 "Enables relata's own scans, which tests turn off.",
							 "When off, tables and history are read by PostgreSQL's scans, and "
							 "segments are read whole.",
							 &relata_enable_custom_scans, true, PGC_USERSET,
							 GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	relata_commits_init();
	relata_probe_init();
	relata_recent_init();
	RegisterCustomScanMethods(&relata_segment_scan_methods);
}
