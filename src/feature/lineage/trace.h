/*-------------------------------------------------------------------------
 * trace.h
 *		Build the expression that leads from a query's row to the versions behind it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LINEAGE_TRACE_H
#define RELATA_LINEAGE_TRACE_H

#include "nodes/parsenodes.h"

typedef enum RelataTraceKind
{
	RELATA_TRACE_ALL,	/* a trail of every version: see trail.c */
	RELATA_TRACE_ORIGIN /* a relata_internal.derivation() of the first, unless it is a merger */
} RelataTraceKind;

typedef struct RelataLineageTrace
{
	RelataTraceKind kind;
	List *levels; /* the query being traced, and then those around it */
	int mentions; /* of relata tables, so far */
	List *ctes;	  /* those traced so far ... */
	List *cte_columns;
	bool in_view; /* below a view that the first query names ... */
	Oid asker;	  /* ... whose privileges are checked as this role, or else as the current one */
} RelataLineageTrace;

/* These take the first of "levels", and give NULL if no relata table is behind it. */
extern Expr *relata_trace_input(RelataLineageTrace *trace);
extern Expr *relata_trace_output(RelataLineageTrace *trace, Expr *input);

extern void relata_refuse_traced_distinct(void);
extern bool relata_distinct_to_groups(Query *query, List *clauses);

#endif
