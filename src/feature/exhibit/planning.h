/*-------------------------------------------------------------------------
 * planning.h
 *		Plan a sealed query, and the queries of the functions that it calls.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_PLANNING_H
#define RELATA_EXHIBIT_PLANNING_H

#include "hooks.h"

typedef struct RelataSealedPlanning
{
	const char *statement; /* the sealed one; NULL to plan as usual */
	bool guarded;		   /* see guards.c */
} RelataSealedPlanning;

extern RelataSealedPlanning relata_sealed_planning(RelataSealedPlanning wanted);
extern PlannedStmt *relata_sealed_plan(RelataPlanning *planning);
extern bool relata_sealed_needs_own_plan(Oid function);

/* To be turned off meanwhile; ends with NULL. */
extern const char *const relata_unsealable_plans[];

#endif
