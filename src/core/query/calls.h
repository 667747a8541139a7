/*-------------------------------------------------------------------------
 * calls.h
 *		Give a function the read context of the place that calls it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_CALLS_H
#define RELATA_QUERY_CALLS_H

#include "nodes/pathnodes.h"

#include "core/query/predicate.h"
#include "hooks.h"

/* Where in a query an expression stands. */
typedef enum RelataCallPlace
{
	RELATA_PLACE_ORDINARY,
	RELATA_PLACE_POLICY,
	RELATA_PLACE_BARRIER,
	RELATA_PLACE_PREDICATE /* in a view or a subquery that has one */
} RelataCallPlace;

extern bool relata_calls_wants(Oid function);
extern void relata_calls_begin(const FmgrInfo *function);
extern void relata_calls_end(bool returned);
extern bool relata_call_may_read_tables(Node *call);
extern bool relata_call_follows_read_context(Node *call);
extern Node *relata_call_in_policy(PlannerInfo *root, Node *call);
extern Node *relata_call_in_barrier(PlannerInfo *root, Node *call);
extern Node *relata_call_under_predicate(PlannerInfo *root, Node *call, RelataPredicateKind kind,
										 List *times, bool past_barrier);
extern bool relata_call_is_definer(Node *call);
extern bool relata_domain_may_read_tables(Oid type);
extern List *relata_note_aggregate(List *noted, Node *node, RelataCallPlace place);
extern bool relata_aggregates_have_marks(const List *noted);

#endif
