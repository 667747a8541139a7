/*-------------------------------------------------------------------------
 * errand.h
 *		Work that cannot be cut into short runs.
 *
 * A task hands it to a process of its own, which calls the task's "errand" under
 * the same conditions as "run".  These processes have their own limit, so they
 * never keep a task waiting.  However one ends, its task is then requested.
 *
 * An errand runs for a role, and may take for ever.  So one role can use all the
 * places only while no other wants one.  An errand that has to make way is
 * "displaced": it is ended, and its task starts it again later.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_ERRAND_H
#define RELATA_WORKER_ERRAND_H

#include "nodes/pg_list.h"

#include "core/worker/task.h"

typedef struct RelataErrand
{
	int64 argument;
	int64 progress;
	int pid;	  /* 0 until it has started */
	bool is_slow; /* it was launched over a second ago */
} RelataErrand;

typedef enum RelataErrandStart
{
	RELATA_ERRAND_STARTED,
	RELATA_ERRAND_MAKING_ROOM, /* try again in a moment */
	RELATA_ERRAND_NO_ROOM
} RelataErrandStart;

extern RelataErrandStart relata_errand_start(const RelataTask *task, int64 argument, Oid role,
											 bool has_grants);
extern void relata_errand_displace(const RelataTask *task, int64 argument);
extern bool relata_errand_is_displaced(void);
extern void relata_errand_stop(const RelataTask *task, int64 argument);
extern List *relata_errands(const RelataTask *task);
extern const RelataErrand *relata_errand_find(const List *errands, int64 argument);
extern void relata_errand_report(int64 progress);

#endif
