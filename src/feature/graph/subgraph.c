/*-------------------------------------------------------------------------
 * subgraph.c
 *		Load the part of the graph that a search needs.
 *
 * The search goes level by level from both ends, always widening the smaller
 * frontier.  After a levels forward and b backward, with a + b = max_hops,
 * each arc of a short enough path either starts less than a hops from the
 * start or ends less than b hops from the target, and so has been loaded.
 * Where nodes have d edges that reads about d^(n/2) of them, and not d^n.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "feature/graph/subgraph.h"

#define NO_WAY (GRAPH_MAX_HOPS + 1)

typedef struct NodeEntry
{
	const text *id;
	GraphNode *node;
	uint32 hash;
	char status;
} NodeEntry;

static inline bool
ids_equal(const text *a, const text *b)
{
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

#define SH_PREFIX nodes
#define SH_ELEMENT_TYPE NodeEntry
#define SH_KEY_TYPE const text *
#define SH_KEY id
#define SH_HASH_KEY(table, key) \
	hash_bytes((const unsigned char *) VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key))
#define SH_EQUAL(table, a, b) ids_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Search
{
	MemoryContext context;
	size_t memory_limit;
	nodes_hash *nodes;
	GraphNode *origins[2]; /* the start, and the target or NULL */
	List *frontiers[2];	   /* the ids to expand next */

	/* The level being loaded. */
	Heading heading;
	bool is_last;
} Search;

static GraphNode *
find_node(Search *search, const text *id)
{
	NodeEntry *entry = nodes_lookup(search->nodes, id);

	return entry != NULL ? entry->node : NULL;
}

static GraphNode *
intern_node(Search *search, const text *id)
{
	bool found;
	NodeEntry *entry = nodes_insert(search->nodes, id, &found);

	if (!found)
	{
		size_t length = VARSIZE_ANY_EXHDR(id);
		GraphNode *node = MemoryContextAlloc(search->context,
											 sizeof(GraphNode) + VARHDRSZ + length);

		*node = (GraphNode){.id = (text *) (node + 1)};
		SET_VARSIZE(node->id, VARHDRSZ + length);
		memcpy(VARDATA(node->id), VARDATA_ANY(id), length);
		entry->id = node->id;
		entry->node = node;
	}
	return entry->node;
}

static void
reach(Search *search, GraphNode *node, Heading heading)
{
	MemoryContext caller;

	if (node->reached[heading])
		return;
	node->reached[heading] = true;

	/* A path ends at the target, and never comes back to the start. */
	if (search->is_last || node == search->origins[!heading])
		return;
	caller = MemoryContextSwitchTo(search->context);
	search->frontiers[heading] = lappend(search->frontiers[heading], node->id);
	MemoryContextSwitchTo(caller);
}

static void
add_arc(Search *search, GraphNode *near, GraphNode *far, const EdgeRef *edge)
{
	Heading heading = search->heading;
	GraphArc *arc = MemoryContextAlloc(search->context, sizeof(GraphArc));

	arc->edge = *edge;
	arc->ends[heading] = far;
	arc->ends[!heading] = near;
	arc->next[heading] = near->arcs[heading];
	arc->next[!heading] = far->arcs[!heading];
	near->arcs[heading] = far->arcs[!heading] = arc;

	if (MemoryContextMemAllocated(search->context, false) > search->memory_limit)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("the search reaches more of the graph than fits in work_mem"),
						errhint("Lower max_hops, or raise work_mem or hash_mem_multiplier.")));
}

static void
visit_edge(void *context, const text *near_id, const text *far_id, const EdgeRef *edge)
{
	Search *search = context;
	Heading heading = search->heading;
	bool must_meet = search->is_last && search->origins[HEADING_BACKWARD] != NULL;
	GraphNode *near = find_node(search, near_id);
	GraphNode *far;

	/* A column's own equality can be looser than that of ids. */
	if (near == NULL || !near->in_frontier)
		return;

	far = must_meet ? find_node(search, far_id) : intern_node(search, far_id);
	if (far == NULL || far == near || far == search->origins[heading] ||
		(must_meet && !far->reached[!heading]))
		return;
	reach(search, far, heading);

	/* If that end has been expanded, the arc was loaded then. */
	if (!far->expanded[!heading])
		add_arc(search, near, far, edge);
}

static void
expand_frontier(Search *search, List *scans, Heading heading)
{
	List *frontier = search->frontiers[heading];

	foreach_ptr(const text, node, frontier)
		find_node(search, node)->in_frontier = true;
	search->frontiers[heading] = NIL;
	search->heading = heading;
	relata_edge_scans_run(scans, heading, frontier, visit_edge, search);

	foreach_ptr(const text, item, frontier)
	{
		GraphNode *node = find_node(search, item);

		node->in_frontier = false;
		node->expanded[heading] = true;
	}
	list_free(frontier);
}

/* With these distances the caller need not follow an arc that leads nowhere. */
static void
measure_hops_to_target(Search *search, int max_hops)
{
	List *queue = list_make1(search->origins[HEADING_BACKWARD]);
	nodes_iterator iterator;
	NodeEntry *entry;

	nodes_start_iterate(search->nodes, &iterator);
	while ((entry = nodes_iterate(search->nodes, &iterator)) != NULL)
		entry->node->hops_to_target = entry->node == search->origins[HEADING_BACKWARD] ? 0 : NO_WAY;

	foreach_ptr(const GraphNode, node, queue)
	{
		CHECK_FOR_INTERRUPTS();
		for (GraphArc *arc = node->arcs[HEADING_BACKWARD];
			 arc != NULL && node->hops_to_target < max_hops; arc = arc->next[HEADING_BACKWARD])
		{
			GraphNode *previous = arc->ends[HEADING_BACKWARD];

			if (previous->hops_to_target != NO_WAY)
				continue;
			previous->hops_to_target = (int16) (node->hops_to_target + 1);
			queue = lappend(queue, previous);
		}
	}
}

/*
 * Load the edges that can lie on a path of at most max_hops from node "from" to
 * node "to", and return the first node.  A NULL "to" means any node.  "scans"
 * comes from relata_edge_scans().  The graph is allocated under the current
 * memory context, and is limited like a hash table.
 */
GraphNode *
relata_subgraph_load(List *scans, const text *from, const text *to, int max_hops)
{
	Search search = {.memory_limit = get_hash_memory_limit()};

	/* Nothing is freed singly, and small blocks make the limit precise. */
	search.context = GenerationContextCreate(CurrentMemoryContext, "relata subgraph", 0,
											 ALLOCSET_DEFAULT_INITSIZE, (Size) 64 * 1024);
	search.nodes = nodes_create(search.context, 64, NULL);
	search.origins[HEADING_FORWARD] = intern_node(&search, from);
	search.origins[HEADING_BACKWARD] = to != NULL ? intern_node(&search, to) : NULL;
	reach(&search, search.origins[HEADING_FORWARD], HEADING_FORWARD);
	if (to != NULL)
		reach(&search, search.origins[HEADING_BACKWARD], HEADING_BACKWARD);

	for (int level = 1; level <= max_hops; level++)
	{
		bool backward = to != NULL && list_length(search.frontiers[HEADING_BACKWARD]) <
										  list_length(search.frontiers[HEADING_FORWARD]);
		Heading heading = backward ? HEADING_BACKWARD : HEADING_FORWARD;

		/* All that can be reached from that end is loaded. */
		if (search.frontiers[heading] == NIL)
			break;
		search.is_last = level == max_hops;
		expand_frontier(&search, scans, heading);
	}

	if (to != NULL)
		measure_hops_to_target(&search, max_hops);
	return search.origins[HEADING_FORWARD];
}
