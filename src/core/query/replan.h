/*-------------------------------------------------------------------------
 * replan.h
 *		Plan again if what a cached plan took for granted does not hold.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_REPLAN_H
#define RELATA_QUERY_REPLAN_H

#include "executor/execdesc.h"

/* What a plan takes for granted. */
typedef struct RelataPremises
{
	List *uncompacted;		  /* the history relations that are read as having no segments */
	int shape;				  /* of the read context that it was made in */
	int shape_used;			  /* the bits of that which mattered */
	List *moved_past_barrier; /* see relata_barrier_note() */
	List *aggregates;		  /* see relata_note_aggregate() */
} RelataPremises;

extern void relata_replan_prepare(PlannedStmt *plan, Query *original, int options,
								  const RelataPremises *premises);
extern List *relata_plan_moved_past_barrier(const PlannedStmt *plan);
extern List *relata_plan_aggregates(const PlannedStmt *plan);
extern void relata_replan_for_read_context(QueryDesc *query, int flags);
extern void relata_replan_if_compacted(QueryDesc *query);

#endif
