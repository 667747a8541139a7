/*-------------------------------------------------------------------------
 * purpose.c
 *		Give each statement its purpose, and report the tables that it reads.
 *
 * A purpose in a comment holds while its statement is planned and run, and for all
 * that the statement calls.  Cursors take turns, so each hook finds it again in
 * the text.  A statement with no purpose goes straight through.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "tcop/utility.h"

#include "compat.h"
#include "core/audit/purpose.h"
#include "core/audit/reads.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/provenance/settings.h"

/* What was in force outside a statement. */
typedef struct Outside
{
	const char *purpose;
	RelataStatementText statement;
} Outside;

typedef enum Stage
{
	STAGE_PLAN,
	STAGE_START,
	STAGE_RUN
} Stage;

/* What the statement whose privileges are about to be checked does with its tables. */
typedef enum Use
{
	USE_READ,
	USE_SEARCH, /* a write that returns no rows */
	USE_NOTHING /* it is only explained, or is a parallel worker's share of a plan */
} Use;

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorCheckPerms_hook_type next_check;
static ProcessUtility_hook_type next_utility;

static Use next_use = USE_READ;
static Stage last_stage = STAGE_RUN; /* of an outermost statement */

/* Returns false, having changed nothing, unless the statement brings a purpose into force. */
static bool
enter(RelataStatementText statement, Stage stage, Outside *outside)
{
	const char *stated = relata_extension() != NULL ? relata_text_purpose(statement) : NULL;
	bool outermost = relata_reading_statement.source == NULL;

	if (stated == NULL && (!outermost || relata_purpose() == NULL))
		return false;
	*outside = (Outside){relata_statement_purpose, relata_reading_statement};
	if (outermost && (stage == STAGE_PLAN || (stage == STAGE_START && last_stage != STAGE_PLAN)))
		relata_forget_reads();
	if (outermost)
		last_stage = stage;
	if (stated != NULL)
		relata_statement_purpose = stated;
	relata_reading_statement = statement;
	return true;
}

static void
leave(const Outside *outside)
{
	if (relata_statement_purpose != outside->purpose)
		pfree(unconstify(char *, relata_statement_purpose));
	relata_statement_purpose = outside->purpose;
	relata_reading_statement = outside->statement;
}

/* "node" is the Query or PlannedStmt that has the statement's place in "text". */
#define UNDER_PURPOSE(text, node, stage, call) \
	do \
	{ \
		Outside outside; \
\
		if (!enter((RelataStatementText){(text), (node)->stmt_location, (node)->stmt_len}, \
				   (stage), &outside)) \
		{ \
			call; \
			break; \
		} \
		PG_TRY(); \
		{ \
			call; \
		} \
		PG_FINALLY(); \
		{ \
			leave(&outside); \
		} \
		PG_END_TRY(); \
	} while (false)

/* The planner calls stable functions for its estimates. */
static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	PlannedStmt *volatile plan = NULL;

	UNDER_PURPOSE(text, query, STAGE_PLAN, plan = next_planner(query, text, options, parameters));
	return plan;
}

static void
start_executor(QueryDesc *query, int flags)
{
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) ||
		(IsParallelWorker() && query->dest->mydest == DestTupleQueue))
		next_use = USE_NOTHING;
	else
		next_use = query->operation == CMD_SELECT || query->plannedstmt->hasReturning ? USE_READ :
																						USE_SEARCH;
	UNDER_PURPOSE(query->sourceText, query->plannedstmt, STAGE_START, next_start(query, flags));
}

/* Parallel workers are given the settings, and nothing else of ours. */
static void
run_with_workers(COMPAT_EXECUTOR_RUN_PARAMS)
{
	int guc_level = 0;

	if (query->plannedstmt->parallelModeNeeded && relata_statement_purpose != NULL)
	{
		guc_level = NewGUCNestLevel();
		set_config_option("relata.purpose", relata_statement_purpose, PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	}
	next_run(COMPAT_EXECUTOR_RUN_ARGS);
	if (guc_level != 0)
		AtEOXact_GUC(true, guc_level);
}

static void
run_executor(COMPAT_EXECUTOR_RUN_PARAMS)
{
	UNDER_PURPOSE(query->sourceText, query->plannedstmt, STAGE_RUN,
				  run_with_workers(COMPAT_EXECUTOR_RUN_ARGS));
}

static void
finish_executor(QueryDesc *query)
{
	UNDER_PURPOSE(query->sourceText, query->plannedstmt, STAGE_RUN, next_finish(query));
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	next_use = USE_READ;
	UNDER_PURPOSE(text, plan, STAGE_START,
				  next_utility(plan, text, read_only_tree, context, parameters, environment,
							   destination, completion));
}

static const RelataTable *
table_read(const RTEPermissionInfo *needed)
{
	return (needed->requiredPerms & ACL_SELECT) && OidIsValid(needed->relid) ?
			   relata_relation(needed->relid) :
			   NULL;
}

/* Finding the table of a history relation is slow, and needless when the plan has both. */
static bool
has_table_of(const List *privileges, uint64 table_id)
{
	ListCell *cell;

	foreach(cell, privileges)
	{
		const RelataTable *table = table_read(lfirst(cell));

		if (table != NULL && !table->is_history && table->id == table_id)
			return true;
	}
	return false;
}

/* Whatever needs the privilege to SELECT is a read: COPY TO, and an UPDATE with WHERE too. */
static bool
check_privileges(COMPAT_CHECK_PERMS_PARAMS)
{
	Use use = report && relata_extension() != NULL ? next_use : USE_NOTHING;
	ListCell *cell;

	if (next_check != NULL && !next_check(COMPAT_CHECK_PERMS_ARGS))
		return false;
	foreach(cell, use != USE_NOTHING ? privileges : NIL)
	{
		const RelataTable *table = table_read(lfirst(cell));

		if (table == NULL || (table->is_history && has_table_of(privileges, table->id)))
			continue;
		if (use == USE_READ)
			relata_note_read(table->id, table->relid);
		else
			relata_note_search(table->id, table->relid);
	}
	return true;
}

/* Call this after the other layers have set their hooks, so that theirs run under the purpose. */
void
relata_purpose_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_executor;
	next_check = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_privileges;
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
