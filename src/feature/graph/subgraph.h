/*-------------------------------------------------------------------------
 * subgraph.h
 *		The part of the graph that a search needs, in memory.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GRAPH_SUBGRAPH_H
#define RELATA_GRAPH_SUBGRAPH_H

#include "feature/graph/edge_scan.h"

#define GRAPH_MAX_HOPS 1000

/* An edge in one direction.  An undirected edge gives two. */
typedef struct GraphArc
{
	struct GraphNode *ends[2]; /* where it leads, by Heading */
	struct GraphArc *next[2];  /* in the lists of GraphNode.arcs */
	EdgeRef edge;
} GraphArc;

typedef struct GraphNode
{
	text *id;
	GraphArc *arcs[2];	  /* those that lead away from it, by Heading */
	int16 hops_to_target; /* the fewest; above GRAPH_MAX_HOPS if no way */
	bool reached[2];	  /* by Heading */
	bool expanded[2];
	bool in_frontier;
	bool on_path; /* for the caller's use */
} GraphNode;

/*
 * Loads every edge that is on a path of at most "max_hops", and returns the
 * start.  With no "to", every node counts as the target.
 */
extern GraphNode *relata_subgraph_load(List *scans, const text *from, const text *to, int max_hops);

#endif
