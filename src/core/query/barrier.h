/*-------------------------------------------------------------------------
 * barrier.h
 *		Who may move a security_barrier view into the past.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_BARRIER_H
#define RELATA_QUERY_BARRIER_H

#include "compat.h"

/* What the planner has met so far within a barrier view. */
typedef struct RelataBarrier
{
	struct RelataBarrier *outer;
	List *tables; /* its relata tables, whether or not a time reaches them */
	List *movers; /* the roles whose times reach any */
} RelataBarrier;

extern void relata_barrier_add_table(RelataBarrier *barrier, const RTEPermissionInfo *privileges);
extern void relata_barrier_move(RelataBarrier *barrier, Oid mover);
extern void relata_barrier_note(RelataBarrier *barrier, List **moved,
								const RTEPermissionInfo *privileges, Oid mover);
extern void relata_barrier_finish(const RelataBarrier *barrier, List **moved);
extern void relata_barrier_check(const List *moved, int flags);

#endif
