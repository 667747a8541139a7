/*-------------------------------------------------------------------------
 * calls.h
 *		Give a function the viewpoint of the place that calls it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_CALLS_H
#define RELATA_QUERY_CALLS_H

#include "nodes/pathnodes.h"

#include "query/predicate.h"

extern void relata_calls_init(void);
extern bool relata_call_may_read_tables(Node *call);
extern bool relata_call_follows_viewpoint(Node *call);
extern Node *relata_call_in_policy(PlannerInfo *root, Node *call);
extern Node *relata_call_in_barrier(PlannerInfo *root, Node *call);
extern Node *relata_call_under_predicate(PlannerInfo *root, Node *call, RelataPredicateKind kind,
										 List *times, bool past_barrier);

#endif
