/*-------------------------------------------------------------------------
 * errand.h
 *		Work that cannot be cut into short runs.
 *
 * A task hands it to a process of its own, which calls the task's "errand" under
 * the same conditions as "run".  These processes have their own limit, so they
 * never keep a task waiting.  However one ends, its task is then requested.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_ERRAND_H
#define RELATA_WORKER_ERRAND_H

#include "nodes/pg_list.h"

#include "worker/task.h"

typedef struct RelataErrand
{
	int64 argument;
	int64 progress;
	int pid; /* 0 until it has started */
} RelataErrand;

extern bool relata_errand_start(const RelataTask *task, int64 argument);
extern void relata_errand_stop(const RelataTask *task, int64 argument);
extern List *relata_errands(const RelataTask *task);
extern void relata_errand_report(int64 progress);

#endif
