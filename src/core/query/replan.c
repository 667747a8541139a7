/*-------------------------------------------------------------------------
 * replan.c
 *		Plan again if what a cached plan took for granted does not hold.
 *
 * A plan for a table that has no segments does not look for any.  Compaction takes no lock
 * that would keep out such a plan, so it may be run under a snapshot in which versions have
 * moved.  And a plan is made for one shape of read context, so that a trigger reads live rows as
 * cheaply as a plain table's, but a function's plan is cached for all its callers.
 *
 * Such a plan therefore carries its query, in an entry of its range table that nothing scans.
 * A plan for another read context is kept for as long as the cached one that it stands in for.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/read_context.h"
#include "core/query/replan.h"
#include "core/segment/relation.h"

#define ENTRY_NAME "*RELATA*"

/* The members of the entry's values_lists. */
enum
{
	CARRIED_UNCOMPACTED,
	CARRIED_OPTIONS,
	CARRIED_SHAPE,
	CARRIED_SHAPE_USED,
	CARRIED_MOVED_PAST_BARRIER,
	CARRIED_AGGREGATES
};

/* It lives in the memory of the cached plan, which the server frees when nothing runs that. */
typedef struct StandIn
{
	const RangeTblEntry *entry; /* of the cached plan */
	PlannedStmt *plan;
	int options;
	List *relations; /* as lock_relations() first listed them */
	dlist_node link;
	MemoryContextCallback cleanup;
} StandIn;

static dlist_head stand_ins = DLIST_STATIC_INIT(stand_ins);

/* Make a plan carry the query that it was made from.  Nothing may add to its range table later. */
void
relata_replan_prepare(PlannedStmt *plan, Query *original, int options,
					  const RelataPremises *premises)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_RESULT;
	rte->eref = makeAlias(ENTRY_NAME, NIL);
	rte->subquery = original;
	rte->values_lists = list_make5(premises->uncompacted, makeInteger(options),
								   makeInteger(premises->shape), makeInteger(premises->shape_used),
								   premises->moved_past_barrier);
	rte->values_lists = lappend(rte->values_lists, premises->aggregates);
	plan->rtable = lappend(plan->rtable, rte);
}

/*
 * Find the range table entry in which a plan carries its query, or NULL.  A
 * parallel worker's copy of the entry carries nothing.
 */
static RangeTblEntry *
entry_of(const PlannedStmt *plan)
{
	RangeTblEntry *rte = plan->rtable != NIL ? llast(plan->rtable) : NULL;

	if (rte == NULL || rte->rtekind != RTE_RESULT || rte->values_lists == NIL)
		return NULL;
	return strcmp(rte->eref->aliasname, ENTRY_NAME) == 0 ? rte : NULL;
}

/* Return the list for relata_barrier_check() that was stored with a plan, or NIL. */
List *
relata_plan_moved_past_barrier(const PlannedStmt *plan)
{
	const RangeTblEntry *entry = entry_of(plan);

	return entry != NULL ? list_nth(entry->values_lists, CARRIED_MOVED_PAST_BARRIER) : NIL;
}

/* Return the list from relata_note_aggregate() that was stored with a plan, or NIL. */
List *
relata_plan_aggregates(const PlannedStmt *plan)
{
	const RangeTblEntry *entry = entry_of(plan);

	return entry != NULL ? list_nth(entry->values_lists, CARRIED_AGGREGATES) : NIL;
}

static int
carried(const RangeTblEntry *entry, int member)
{
	return intVal(list_nth(entry->values_lists, member));
}

static bool
fits(const PlannedStmt *plan, int shape)
{
	const RangeTblEntry *entry = entry_of(plan);

	return entry == NULL ||
		   ((shape ^ carried(entry, CARRIED_SHAPE)) & carried(entry, CARRIED_SHAPE_USED)) == 0;
}

/* Lock the relations that a plan reads, and list those that exist, each with its indexes. */
static List *
lock_relations(const PlannedStmt *plan)
{
	List *oids = NIL;

	foreach_ptr(const RangeTblEntry, rte, plan->rtable)
	{
		Relation rel =
			rte->rtekind == RTE_RELATION ? try_relation_open(rte->relid, rte->rellockmode) : NULL;

		if (rel == NULL)
			continue;
		oids = list_concat(lappend_oid(oids, rte->relid), RelationGetIndexList(rel));
		relation_close(rel, NoLock);
	}
	return oids;
}

static void
forget_stand_in(void *arg)
{
	dlist_delete(&((StandIn *) arg)->link);
}

/* Find the plan that was made from this entry for another read context, or NULL. */
static const StandIn *
find_stand_in(const RangeTblEntry *entry, int shape, int options)
{
	dlist_iter iter;

	dlist_foreach(iter, &stand_ins)
	{
		const StandIn *stand_in = dlist_container(StandIn, link, iter.cur);

		if (stand_in->entry == entry && stand_in->options == options && fits(stand_in->plan, shape))
			return stand_in;
	}
	return NULL;
}

/*
 * Keep a plan for another read context for as long as the cached plan lasts.
 * The cached plan takes on its dependencies, so that the server invalidates the
 * two together.
 */
static void
keep_stand_in(PlannedStmt *cached, const PlannedStmt *plan, int options)
{
	RangeTblEntry *entry = entry_of(cached);
	List *relations = lock_relations(plan);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(entry));
	StandIn *stand_in = palloc_object(StandIn);

	*stand_in = (StandIn){entry, copyObjectImpl(plan), options, list_copy(relations),
						  .cleanup = {.func = forget_stand_in, .arg = stand_in}};
	dlist_push_head(&stand_ins, &stand_in->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &stand_in->cleanup);
	cached->relationOids = list_concat_unique_oid(cached->relationOids, plan->relationOids);
	MemoryContextSwitchTo(caller);
}

/* Before the executor starts, give the query a plan that was made for the present read context. */
void
relata_replan_for_read_context(QueryDesc *query, int flags)
{
	const RangeTblEntry *entry = entry_of(query->plannedstmt);
	const StandIn *stand_in;
	PlannedStmt *plan;
	int options;

	if (entry == NULL || fits(query->plannedstmt, relata_read_context_shape()))
		return;

	/* A cursor that does not say SCROLL gets it if the cached plan happens to allow that. */
	options =
		carried(entry, CARRIED_OPTIONS) | ((flags & EXEC_FLAG_BACKWARD) ? CURSOR_OPT_SCROLL : 0);
	stand_in = find_stand_in(entry, relata_read_context_shape(), options);

	/* The server checked the cached plan without these locks, so an index may have gone since. */
	if (stand_in != NULL && equal(lock_relations(stand_in->plan), stand_in->relations))
	{
		query->plannedstmt = stand_in->plan;
		return;
	}
	plan = planner(copyObject(entry->subquery), query->sourceText, options, NULL);
	if (stand_in == NULL)
		keep_stand_in(query->plannedstmt, plan, options);
	query->plannedstmt = plan;
}

/*
 * Plan a query again if its snapshot sees segments for a table that had none
 * when the plan was made.  Call this before the executor starts, once the query
 * has its final snapshot.
 */
void
relata_replan_if_compacted(QueryDesc *query)
{
	const RangeTblEntry *entry = entry_of(query->plannedstmt);

	if (entry == NULL)
		return;
	foreach_oid(relid, (List *) list_nth(entry->values_lists, CARRIED_UNCOMPACTED))
	{
		if (relata_segments_exist_in(relid, query->snapshot))
		{
			query->plannedstmt = planner(copyObject(entry->subquery), query->sourceText,
										 carried(entry, CARRIED_OPTIONS), query->params);
			relata_replan_if_compacted(query);
			return;
		}
	}
}
