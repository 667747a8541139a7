/*-------------------------------------------------------------------------
 * job_worker.h
 *		Work that cannot be cut into short runs.
 *
 * A task hands it to a process of its own, which calls the task's "job_worker" under
 * the same conditions as "run".  These processes have their own limit, so they
 * never keep a task waiting.  However one ends, its task is then requested.
 *
 * A job worker runs for a role, and may take for ever.  So one role can use all the
 * places only while no other wants one.  A job worker that has to make way is
 * "displaced": it is ended, and its task starts it again later.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_JOB_WORKER_H
#define RELATA_WORKER_JOB_WORKER_H

#include "nodes/pg_list.h"

#include "core/worker/task.h"

typedef struct RelataJobWorker
{
	int64 argument;
	int64 progress;
	int pid;	  /* 0 until it has started */
	bool is_slow; /* it was launched over a second ago */
} RelataJobWorker;

typedef enum RelataJobWorkerStart
{
	RELATA_JOB_WORKER_STARTED,
	RELATA_JOB_WORKER_MAKING_ROOM, /* try again in a moment */
	RELATA_JOB_WORKER_NO_ROOM
} RelataJobWorkerStart;

extern RelataJobWorkerStart relata_job_worker_start(const RelataTask *task, int64 argument,
													Oid role, bool has_grants);
extern void relata_job_worker_displace(const RelataTask *task, int64 argument);
extern bool relata_job_worker_is_displaced(void);
extern void relata_job_worker_stop(const RelataTask *task, int64 argument);
extern List *relata_job_workers(const RelataTask *task);
extern const RelataJobWorker *relata_job_worker_find(const List *job_workers, int64 argument);
extern void relata_job_worker_report(int64 progress);

#endif
