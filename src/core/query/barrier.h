/*-------------------------------------------------------------------------
 * barrier.h
 *		Who may move a security_barrier view into the past.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_BARRIER_H
#define RELATA_QUERY_BARRIER_H

#include "compat.h"

extern List *relata_barrier_note(List *moved, const RTEPermissionInfo *privileges, Oid mover);
extern void relata_barrier_check(const List *moved, int flags);

#endif
