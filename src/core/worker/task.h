/*-------------------------------------------------------------------------
 * task.h
 *		Work that a layer wants done in the background.
 *
 * A task runs in a worker that is connected to one database, as the bootstrap
 * superuser, outside any transaction.  It runs when it is requested, when the
 * delay that it last returned is over, and once after anything that may have
 * lost a request: a start, a promotion, a restore, a copy of the database.
 *
 * A run should take seconds, and return 0 if there is more to do, so that other
 * databases get their turn.  It fails by raising an error, and may be ended at
 * any interrupt; either way it runs again.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_TASK_H
#define RELATA_WORKER_TASK_H

#include "access/xact.h"

#define RELATA_MAX_TASKS 8
#define RELATA_TASK_IDLE (-1L)
/* idle, and not to be requested by commits until it has run again */
#define RELATA_TASK_UNUSED (-2L)

typedef struct RelataTask
{
	const char *name;
	/* returns milliseconds until the next run, or RELATA_TASK_IDLE */
	long (*run)(void);
	const int *delay_ms;				/* from a request to the run; NULL for none */
	bool after_commits;					/* requested by every commit that has a stamp */
	void (*job_worker)(int64 argument); /* see job_worker.h */
} RelataTask;

extern void relata_worker_init(void);
extern void relata_task_on_transaction(XactEvent event);
extern void relata_task_register(const RelataTask *task);
extern const RelataTask *relata_task_named(const char *name);
extern void relata_task_request(const RelataTask *task);
extern void relata_task_request_now(const RelataTask *task);
extern void relata_task_begin(void);
extern void relata_task_commit(void);
extern bool relata_task_try(void (*step)(void *argument), void *argument, ErrorData **failure);

#endif
