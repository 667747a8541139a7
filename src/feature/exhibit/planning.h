/*-------------------------------------------------------------------------
 * planning.h
 *		Plan a sealed query, and the queries of the functions that it calls.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_PLANNING_H
#define RELATA_EXHIBIT_PLANNING_H

typedef struct RelataSealedPlanning
{
	const char *statement; /* the sealed one; NULL to plan as usual */
	bool guarded;		   /* see guards.c */
} RelataSealedPlanning;

extern RelataSealedPlanning relata_sealed_planning(RelataSealedPlanning wanted);
extern void relata_sealed_planning_init(void);

/* To be turned off meanwhile; ends with NULL. */
extern const char *const relata_unsealable_plans[];

#endif
