/*-------------------------------------------------------------------------
 * replay.c
 *		Run a link again, and say what became of its seal.
 *
 * A link that gives its seal again is verified, whatever has happened since.  One
 * that does not is a mismatch only if nothing on record can explain that.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/try.h"
#include "core/query/dialect_rows.h"
#include "core/store/stored_table.h"
#include "feature/exhibit/calls.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/kept.h"
#include "feature/exhibit/replay.h"
#include "feature/exhibit/statement.h"
#include "feature/exhibit/time_limit.h"

const char *const relata_replay_statuses[] = {"verified", "mismatch", "erased",
											  "denied", "unreplayable", "kept"};

static bool
happened_since(const RelataRun *run, const char *kind)
{
	foreach_ptr(RelataBoundTable, table, run->terms->tables)
		if (relata_exhibit_find_event(run->link->stable_time,
									  table->id, kind,
									  NULL) != DT_NOEND)
			return true;
	return false;
}

/* What one list has and the other lacks, or NULL. */
static const char *
first_change(const List *basis, const List *other)
{
	ListCell *cell;

	foreach(cell, basis)
		if (!list_member(other, lfirst(cell)) && strlen(strVal(lfirst(cell))) > RELATA_BASIS_DIGITS)
			return strVal(lfirst(cell)) + RELATA_BASIS_DIGITS + 1;
	return NULL;
}

/* A column that the link reads, and that has since been excluded or included again; or NULL. */
static const char *
changed_exclusion(const RelataTerms *terms, const RelataBoundTable *bound)
{
	const RelataStoredTable *table = relata_stored_table(bound->id, GetActiveSnapshot());

	foreach_ptr(const RelataRevision, then, table != NULL ? table->revisions : NIL)
	{
		for (int i = 0; then->number == bound->revision && i < then->ncolumns; i++)
		{
			const RelataRevisionColumn *now =
				relata_revision_column(llast(table->revisions), then->columns[i].id);

			if (now != NULL && now->excluded != then->columns[i].excluded &&
				relata_statement_uses_column(terms, bound->id, now->id))
				return psprintf("column \"%s\" of table \"%s\" has been %s", now->name, bound->name,
								now->excluded ? "excluded" : "included again");
		}
	}
	return NULL;
}

static RelataReplay
explain_difference(const RelataRun *run)
{
	const char *change = first_change(run->terms->basis, run->basis);

	if (change == NULL)
		change = first_change(run->basis, run->terms->basis);
	if (happened_since(run, "purge") || happened_since(run, "retention"))
		return (RelataReplay){.status = RELATA_ERASED,
							  .detail = "versions of a table that it reads have been removed"};
	if (change != NULL)
		return (RelataReplay){.status = RELATA_UNREPLAYABLE,
							  .detail = psprintf("%s has changed", change)};
	foreach_ptr(const RelataBoundTable, table, run->terms->tables)
		if ((change = changed_exclusion(run->terms, table)) != NULL)
			return (RelataReplay){.status = RELATA_UNREPLAYABLE, .detail = change};
	if (happened_since(run, "import"))
		return (RelataReplay){.status = RELATA_UNREPLAYABLE,
							  .detail = "a past has been imported into a table that it reads"};
	if (run->under_policies || run->terms->under_policies)
		return (RelataReplay){.status = RELATA_DENIED,
							  .detail = "row security may show other rows than it did when the "
										"query was sealed"};
	return (RelataReplay){.status = RELATA_MISMATCH,
						  .detail = "the result is not the one that was sealed"};
}

/*
 * Does an error end the statement, rather than only the replay?  A link's code can raise any
 * error, or bring on a deadlock, so a removal gives way only to a true request to cancel.
 */
static bool
ends_statement(const RelataRun *run, const ErrorData *error)
{
	if (run->time_limit_ms == 0)
		return relata_error_is_transient(error->sqlerrcode);
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED && error->funcname != NULL &&
		   strcmp(error->funcname, "ProcessInterrupts") == 0;
}

typedef struct Attempt
{
	void (*work)(RelataRun *run);
	RelataRun *run;
	bool out_of_time;
} Attempt;

static void
work_in_time(void *argument)
{
	Attempt *attempt = argument;

	PG_TRY();
	{
		if (attempt->run->time_limit_ms > 0)
			relata_time_limit_begin(attempt->run->time_limit_ms);
		attempt->work(attempt->run);
		(void) relata_time_limit_end();
	}
	PG_CATCH();
	{
		attempt->out_of_time = relata_time_limit_end();
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/* Do some work for a run.  If it fails, the status says how. */
static RelataReplay
attempt(void (*work)(RelataRun *run), RelataRun *run)
{
	Attempt made = {work, run, false};
	ErrorData *error = relata_try(RELATA_TRY_AND_KEEP, work_in_time, &made);

	if (error == NULL)
		return (RelataReplay){.status = RELATA_VERIFIED};
	if (made.out_of_time)
		return (RelataReplay){.status = RELATA_UNREPLAYABLE, .detail = RELATA_OUT_OF_TIME};
	if (ends_statement(run, error))
		ReThrowError(error);
	if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE)
		return (RelataReplay){.status = RELATA_DENIED, .detail = error->message};
	return (RelataReplay){.status = RELATA_UNREPLAYABLE, .detail = error->message};
}

static RelataReplay
run_again(RelataRun *run)
{
	RelataLink replayed = *run->link;
	RelataReplay replay = attempt(relata_run, run);

	if (replay.status != RELATA_VERIFIED)
		return replay;
	if (strcmp(run->result_digest, run->link->result_digest) != 0)
		replay = explain_difference(run);
	replayed.result_digest = run->result_digest;
	replay.seal = relata_link_seal(&replayed);
	if (relata_basis_is_within(run->basis, run->terms->basis))
		replay.definitions = run->definitions;
	return replay;
}

static void
require_privileges_to_kept(RelataRun *run)
{
	relata_kept_require_privileges(run->terms);
}

/* Stand in for a replay with the stored result, for the reason given. */
static RelataReplay
fetch_kept(RelataRun *run, const char *reason)
{
	RelataReplay replay = attempt(require_privileges_to_kept, run);
	const RelataKeptResult *kept;

	if (replay.status != RELATA_VERIFIED)
		return replay;
	kept = relata_link_kept_result(run->link);
	if (kept == NULL || !relata_kept_is_intact(run->link, kept))
		return (RelataReplay){.status = RELATA_MISMATCH,
							  .detail = "the kept result is not the one that was sealed"};
	return (RelataReplay){.status = RELATA_KEPT, .detail = reason, .kept = kept};
}

/*
 * Run a link again, and return its status.  The caller fills in all of "run"
 * but the terms.  The copies of the result are of use only if the link is
 * verified.  A removal's replay always runs the query; others may get a result
 * that was kept.
 */
RelataReplay
relata_replay(RelataRun run)
{
	const RelataLink *link = run.link;
	bool takes_kept = link->keep_result && run.time_limit_ms == 0;
	const RelataLink *now;
	RelataReplay replay;

	if (!relata_link_is_intact(link, relata_link_fetch(link->exhibit, link->seq - 1, NULL)))
		return (RelataReplay){.status = RELATA_MISMATCH,
							  .detail = "the stored link, or the one before it, has been changed"};
	if (link->terms == NULL)
		return (RelataReplay){.status = RELATA_ERASED,
							  .detail = "rows that it used or named have been erased"};
	run.terms = relata_terms_decode(link->terms);
	run.result_digest = "";
	if (takes_kept && link->replayed_seal != NULL)
		replay = fetch_kept(&run, "rows that it used have been erased, and its result was kept");
	else
	{
		replay = run_again(&run);
		if (takes_kept && replay.status == RELATA_UNREPLAYABLE)
			replay = fetch_kept(&run, replay.detail);
	}
	if (replay.status == RELATA_VERIFIED || replay.status == RELATA_KEPT)
		return replay;

	/* An erasure may have committed between reading the link and reading the rows. */
	now = relata_link_fetch(link->exhibit, link->seq, NULL);
	if (now == NULL ||
		(now->terms != NULL && (now->replayed_seal == NULL) == (link->replayed_seal == NULL)))
		return replay;
	run.link = now;
	return relata_replay(run);
}

/* Fetch a link, or the last if "seq" is NULL.  Raises an error if there is none. */
RelataLink *
relata_link_required(const char *exhibit, const int32 *seq)
{
	RelataLink *link = relata_link_last(exhibit);

	if (link == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("exhibit \"%s\" does not exist", exhibit),
				 errhint("The view relata.exhibits lists them.")));
	if (seq != NULL && (link = relata_link_fetch(exhibit, *seq, NULL)) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("exhibit \"%s\" has no link %d", exhibit, *seq),
				 errhint("The view relata.exhibits lists its links.")));
	return link;
}

static RelataLink *
link_argument(FunctionCallInfo fcinfo)
{
	int32 seq = PG_GETARG_INT32(1);

	relata_refuse_null(PG_ARGISNULL(0), "name of an exhibit");
	return relata_link_required(text_to_cstring(PG_GETARG_TEXT_PP(0)),
								PG_ARGISNULL(1) ? NULL : &seq);
}

static void
report(const ReturnSetInfo *result, const RelataLink *link)
{
	RelataReplay replay = relata_replay((RelataRun){.link = link, .role = GetUserId()});
	Datum values[] = {Int32GetDatum(link->seq),
					  CStringGetTextDatum(link->seal),
					  CStringGetTextDatum(replay.seal != NULL ? replay.seal : ""),
					  CStringGetTextDatum(relata_replay_statuses[replay.status]),
					  CStringGetTextDatum(replay.detail != NULL ? replay.detail : ""),
					  TimestampTzGetDatum(link->system_time)};
	bool nulls[] = {false, false, replay.seal == NULL, false, replay.detail == NULL, false};

	relata_return_row(result, values, nulls);
}

PG_FUNCTION_INFO_V1(relata_explain_replay);
/*
 * SQL function relata.explain_replay(): run a link of an exhibit again, or all
 * of them, and derive its seal.  With no seq, every link.
 */
Datum
relata_explain_replay(PG_FUNCTION_ARGS)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata replay",
												  ALLOCSET_DEFAULT_SIZES);
	const RelataLink *last = link_argument(fcinfo);

	InitMaterializedSRF(fcinfo, 0);
	for (int32 seq = PG_ARGISNULL(1) ? 1 : last->seq; seq <= last->seq; seq++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		report((ReturnSetInfo *) fcinfo->resultinfo, relata_link_required(last->exhibit, &seq));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(relata_exhibit_result);
/*
 * SQL function relata.exhibit_result(): the rows that a link sealed; by
 * default, the last link.
 */
Datum
relata_exhibit_result(PG_FUNCTION_ARGS)
{
	static const int sqlstates[] = {[RELATA_MISMATCH] = ERRCODE_DATA_CORRUPTED,
									[RELATA_ERASED] = ERRCODE_NO_DATA_FOUND,
									[RELATA_DENIED] = ERRCODE_INSUFFICIENT_PRIVILEGE,
									[RELATA_UNREPLAYABLE] =
										ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE};
	const RelataLink *link = link_argument(fcinfo);
	RelataReplay replay;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	replay = relata_replay(
		(RelataRun){.link = link,
					.role = GetUserId(),
					.copies.rows = relata_jsonb_receiver((ReturnSetInfo *) fcinfo->resultinfo)});
	if (replay.status == RELATA_KEPT)
		relata_kept_return_rows(replay.kept, (ReturnSetInfo *) fcinfo->resultinfo);
	else if (replay.status != RELATA_VERIFIED)
		ereport(ERROR,
				(errcode(sqlstates[replay.status]),
				 errmsg("cannot fetch the result of link %d of exhibit \"%s\"", link->seq,
						link->exhibit),
				 errdetail("Its status is \"%s\": %s.", relata_replay_statuses[replay.status],
						   replay.detail)));
	return (Datum) 0;
}
