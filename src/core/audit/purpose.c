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
#include "utils/guc.h"

#include "compat.h"
#include "core/audit/purpose.h"
#include "core/audit/reads.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/provenance/actor.h"
#include "core/provenance/settings.h"

/* What was in force outside a statement. */
typedef struct Outside
{
	const char *purpose;
	RelataStatementText statement;
} Outside;

typedef enum Phase
{
	PHASE_PLAN,
	PHASE_START,
	PHASE_RUN
} Phase;

/* What the statement whose privileges are about to be checked does with its tables. */
typedef enum Use
{
	USE_READ,
	USE_SEARCH, /* a write that returns no rows */
	USE_NOTHING /* it is only explained, or is a parallel worker's share of a plan */
} Use;

static Use next_use = USE_READ;
static Phase last_phase = PHASE_RUN; /* of an outermost statement */

/*
 * Put a statement's purpose in force, saving the previous state in *outside.
 * Returns false, having changed nothing, unless the statement brings a purpose
 * into force.
 */
static bool
enter(RelataStatementText statement, Phase phase, Outside *outside)
{
	const char *stated = relata_extension() != NULL ? relata_text_purpose(statement) : NULL;
	bool outermost = relata_reading_statement.source == NULL;

	if (stated == NULL && (!outermost || relata_purpose() == NULL))
		return false;
	*outside = (Outside){relata_statement_purpose, relata_reading_statement};
	if (outermost && (phase == PHASE_PLAN || (phase == PHASE_START && last_phase != PHASE_PLAN)))
		relata_forget_reads();
	if (outermost)
		last_phase = phase;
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
#define UNDER_PURPOSE(text, node, phase, call) \
	do \
	{ \
		Outside outside; \
\
		if (!enter((RelataStatementText){(text), (node)->stmt_location, (node)->stmt_len}, \
				   (phase), &outside)) \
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
PlannedStmt *
relata_purpose_plan(RelataPlanning *planning)
{
	PlannedStmt *volatile plan = NULL;

	UNDER_PURPOSE(planning->text, planning->query, PHASE_PLAN,
				  plan = relata_planning_run(planning));
	return plan;
}

/* Start a query under its purpose, and note what it does with its tables. */
void
relata_purpose_start(RelataExecution *execution)
{
	QueryDesc *query = execution->query;

	relata_actor_note_statement(query->sourceText, query->plannedstmt);
	if ((execution->flags & EXEC_FLAG_EXPLAIN_ONLY) ||
		(IsParallelWorker() && query->dest->mydest == DestTupleQueue))
		next_use = USE_NOTHING;
	else
		next_use = query->operation == CMD_SELECT || query->plannedstmt->hasReturning ? USE_READ :
																						USE_SEARCH;
	UNDER_PURPOSE(query->sourceText, query->plannedstmt, PHASE_START,
				  relata_execution_run(execution));
}

/*
 * Run a query.  If it is parallel, copy its purpose to relata.purpose first,
 * since workers inherit settings and nothing else of ours.
 */
static void
run_with_workers(RelataExecution *execution)
{
	int guc_level = 0;

	if (execution->query->plannedstmt->parallelModeNeeded && relata_statement_purpose != NULL)
	{
		guc_level = NewGUCNestLevel();
		relata_set_config("relata.purpose", relata_statement_purpose, GUC_ACTION_SAVE);
	}
	relata_execution_run(execution);
	if (guc_level != 0)
		AtEOXact_GUC(true, guc_level);
}

/* Run a query under its purpose. */
void
relata_purpose_run(RelataExecution *execution)
{
	UNDER_PURPOSE(execution->query->sourceText, execution->query->plannedstmt, PHASE_RUN,
				  run_with_workers(execution));
}

/* ExecutorFinish stage: run a statement's AFTER triggers under its purpose. */
void
relata_purpose_finish(RelataExecution *execution)
{
	UNDER_PURPOSE(execution->query->sourceText, execution->query->plannedstmt, PHASE_RUN,
				  relata_execution_run(execution));
}

/* Run a utility statement under its purpose. */
void
relata_purpose_utility(RelataUtility *utility)
{
	relata_actor_note_statement(utility->text, utility->plan);
	next_use = USE_READ;
	UNDER_PURPOSE(utility->text, utility->plan, PHASE_START,
				  relata_utility_run(utility));
}

static const RelataTable *
table_read(const RTEPermissionInfo *needed)
{
	return (needed->requiredPerms & ACL_SELECT) && OidIsValid(needed->relid) ?
			   relata_relation(needed->relid) :
			   NULL;
}

/*
 * Does the plan also read the table with this id?  Finding the table of a
 * history relation is slow, and needless when the plan has both.
 */
static bool
has_table_of(const List *privileges, uint64 table_id)
{
	foreach_ptr(const RTEPermissionInfo, privilege, privileges)
	{
		const RelataTable *table = table_read(privilege);

		if (table != NULL && !table->is_history && table->id == table_id)
			return true;
	}
	return false;
}

/*
 * Permission check stage: once access is allowed, report each relata table that
 * is read.  Whatever needs the privilege to SELECT is a read: COPY TO, and an
 * UPDATE with WHERE too.
 */
bool
relata_purpose_note_reads(RelataPrivilegeCheck *check)
{
	Use use = check->report && relata_extension() != NULL ? next_use : USE_NOTHING;

	if (!relata_privilege_check_run(check))
		return false;
	if (use == USE_NOTHING)
		return true;
	foreach_ptr(const RTEPermissionInfo, privilege, check->privileges)
	{
		const RelataTable *table = table_read(privilege);

		if (table == NULL || (table->is_history && has_table_of(check->privileges, table->id)))
			continue;
		if (use == USE_READ)
			relata_note_read(table->id, table->relid);
		else
			relata_note_search(table->id, table->relid);
	}
	return true;
}
