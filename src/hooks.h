/*-------------------------------------------------------------------------
 * hooks.h
 *		What a stage of a server hook is given, and how it goes on to the next.
 *
 * A stage that surrounds the server's work gets the hook's arguments in a struct of its own.  It
 * may change them, and calls the struct's _run() function for the later stages and the server.
 * hooks.c lists the stages.  Any folder may include this file.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_HOOKS_H
#define RELATA_HOOKS_H

#include "access/xact.h"
#include "executor/execdesc.h"
#include "tcop/utility.h"

/* The arguments of planner(). */
typedef struct RelataPlanning
{
	PlannedStmt *(*const *later)(struct RelataPlanning *planning);
	Query *query;
	const char *text;
	int options;
	ParamListInfo parameters;
} RelataPlanning;

/* Those of ExecutorStart(), ExecutorRun() or ExecutorFinish(). */
typedef struct RelataExecution
{
	void (*const *later)(struct RelataExecution *execution);
	QueryDesc *query;
	ScanDirection direction; /* these three are ExecutorRun's */
	uint64 count;
	bool once;
	int flags; /* ExecutorStart's */
} RelataExecution;

/* Those of the executor's check of privileges. */
typedef struct RelataPrivilegeCheck
{
	bool (*const *later)(struct RelataPrivilegeCheck *check);
	List *privileges; /* of RTEPermissionInfo */
	bool report;	  /* raise an error, rather than return false? */
	List *range_table;
} RelataPrivilegeCheck;

/* Those of ProcessUtility(). */
typedef struct RelataUtility
{
	void (*const *later)(struct RelataUtility *utility);
	PlannedStmt *plan;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} RelataUtility;

extern PlannedStmt *relata_planning_run(const RelataPlanning *planning);
extern void relata_execution_run(const RelataExecution *execution);
extern bool relata_privilege_check_run(const RelataPrivilegeCheck *check);
extern void relata_utility_run(const RelataUtility *utility);

extern void relata_hooks_install(void);

#endif
