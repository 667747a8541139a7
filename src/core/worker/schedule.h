/*-------------------------------------------------------------------------
 * schedule.h
 *		What the files of this layer share: which tasks are due, and who runs them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_WORKER_SCHEDULE_H
#define RELATA_WORKER_SCHEDULE_H

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "core/worker/task.h"
#include "hooks.h"

/* In place of a task's number: the worker only looks for the extension. */
#define SCHEDULE_VISIT (-1)

/* One task in one database. */
typedef struct TaskState
{
	TimestampTz due; /* DT_NOEND if idle */
	bool requested;	 /* another request would change nothing; read without the lock */
	bool forced;	 /* by relata.run_task() */
	bool disabled;	 /* as its last worker found */
	bool unused;	 /* its last run returned RELATA_TASK_UNUSED; read without the lock */
	bool has_worker;
	int failures;	/* in a row */
	uint64 started; /* runs so far */
	uint64 ended;	/* the number of the last run that returned or failed */
	TimestampTz last_success;
	TimestampTz last_failure;
	int sqlstate;
	char error[256];
} TaskState;

typedef struct DatabaseState
{
	Oid database; /* InvalidOid if the entry is free */
	int restorers;
	TimestampTz paused_until;
	TaskState tasks[RELATA_MAX_TASKS];
} DatabaseState;

typedef struct WorkerSlot
{
	Oid database; /* InvalidOid if the slot is free */
	int task;
	int pid;	   /* 0 until the process starts */
	uint32 ticket; /* by which the process finds its slot */
	TimestampTz launched;
	bool is_job_worker;
	int64 argument; /* of the job worker */
	int64 progress;
	Oid role;		 /* for whom the job worker runs */
	bool has_grants; /* that role, in the job worker's database */
	bool displaced;	 /* it has been told to make way */
} WorkerSlot;

typedef struct Schedule
{
	Latch *launcher;
	bool databases_changed;
	bool crowded; /* a task is waiting for a worker */
	uint32 last_ticket;
	DatabaseState *databases; /* relata_max_databases of them */
	WorkerSlot *workers;	  /* max_worker_processes of them */
} Schedule;

/* schedule.c.  The lock guards everything above, and callers hold it. */
extern Schedule *relata_schedule;
extern LWLock *relata_schedule_lock;

extern void relata_schedule_request_memory(void);
extern void relata_schedule_attach_memory(void);
extern DatabaseState *relata_schedule_find(Oid database);
extern DatabaseState *relata_schedule_enter(Oid database);
extern void relata_schedule_at(TaskState *state, TimestampTz due);
extern void relata_schedule_all(Oid database);
extern TimestampTz relata_schedule_due(const DatabaseState *entry, int task);
extern int relata_schedule_count(Oid database, bool job_workers);
extern void relata_schedule_release(WorkerSlot *slot);
extern void relata_schedule_wake_launcher(void);

/* task.c */
extern int relata_max_databases;
extern int relata_max_workers;
extern int relata_max_job_workers;
extern int relata_task_count;
extern const RelataTask *relata_tasks[RELATA_MAX_TASKS];

extern int relata_task_number(const RelataTask *task);
extern bool relata_task_is_disabled(int task);
extern TimestampTz relata_task_time_after(long delay_ms);

/* launcher.c */
extern void relata_launcher_init(void);

/* worker.c */
extern WorkerSlot *relata_worker_slot;

extern bool relata_worker_launch(WorkerSlot wanted);

/* dropped_roles.c */
extern void relata_dropped_roles_init(void);
extern void relata_dropped_roles_request(void);

/* databases.c */
extern void relata_databases_utility(RelataUtility *utility);
extern void relata_databases_on_transaction(XactEvent event);

#endif
