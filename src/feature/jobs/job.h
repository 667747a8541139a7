/*-------------------------------------------------------------------------
 * job.h
 *		What the files of durable query jobs share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_JOB_H
#define RELATA_JOBS_JOB_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/array.h"
#include "utils/tuplestore.h"

#include "core/worker/task.h"

/* The assignments that leave a row of relata.job_log with no values. */
#define RELATA_JOB_ERASED \
	"state = 'erased', query = NULL, settings = NULL, error = NULL, sqlstate = NULL, rows = " \
	"NULL, pages = NULL," \
	" bytes = NULL, ended_at = coalesce(ended_at, clock_timestamp())"

typedef struct RelataJob
{
	int64 id;
	Oid role;
	char *state;
	char *query;
	ArrayType *settings;
	TimestampTz system_time;
	TimestampTz stable_time; /* as its run began */
	int32 page_rows;
	int32 attempts;
	int32 format;
	int32 pages;
	int64 bytes;
	int32 sqlstate;
	char *error;
	bool uncommitted; /* its state is this transaction's doing */
} RelataJob;

/* job_schedule.c */
extern const RelataTask relata_job_task;
extern int relata_max_job_result;
extern int relata_max_job_storage;
extern int relata_max_queued_jobs;

/* job_queue.c.  From here on, callers are connected to SPI. */
extern RelataJob *relata_job_fetch(int64 id);
extern RelataJob *relata_job_of_user(int64 id);
extern bool relata_job_is_users(const RelataJob *job);
extern bool relata_job_is_pending(const RelataJob *job);

/* job_submit.c */
extern void relata_job_require_select(const char *sql);

/* job_privileges.c */
extern void relata_job_note_filters(const RelataJob *job, List *reads);
extern void relata_job_check_privileges(const RelataJob *job);

/* job_run.c */
extern void relata_job_run(int64 id);

/* job_settings.c */
extern ArrayType *relata_job_settings_capture(void);
extern void relata_job_settings_apply(ArrayType *settings);

/* job_pages.c */
extern void relata_job_pages_store(RelataJob *job, Tuplestorestate *rows, TupleDesc columns);

#endif
