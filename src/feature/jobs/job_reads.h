/*-------------------------------------------------------------------------
 * job_reads.h
 *		The privileges that a job used, so that they can be checked again.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_JOBS_JOB_READS_H
#define RELATA_JOBS_JOB_READS_H

#include "datatype/timestamp.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#include "hooks.h"

/* A function that was called, or a relation that was read. */
typedef struct RelataJobRead
{
	bool is_function;
	Oid object;
	Oid role;			   /* whose privileges applied; InvalidOid for the submitter's */
	Bitmapset *columns;	   /* as the executor numbers them */
	bool in_usable_schema; /* the submitter could name it, as one behind a view need not */
	uint64 table_id;	   /* of a relata table, or 0 */
	bool filtered;		   /* by row security or a barrier view */
	int64 visible_rows;	   /* if so, a hash of which rows that let through */
	int64 definition;	   /* a hash of that of a view or a definer function, or 0 */
} RelataJobRead;

typedef struct RelataJobReads
{
	MemoryContext context;
	Oid submitter;
	List *list;
} RelataJobReads;

/* A mode: where reads are recorded, or NULL. */
extern RelataJobReads *relata_recording;

/* job_reads.c */
extern bool relata_job_reads_relations(RelataPrivilegeCheck *check);
extern void relata_job_reads_function(Oid function);
extern void relata_job_reads_inlined(Oid function);
extern RelataJobReads *relata_job_reads_new(void);
extern void relata_job_reads_store(const RelataJobReads *reads, int64 job);
extern List *relata_job_reads_load(int64 job);

/* job_privileges.c */
extern int64 relata_job_definition_hash(bool is_function, Oid object);
extern bool relata_job_may_use_schema(Oid relid);

#endif
