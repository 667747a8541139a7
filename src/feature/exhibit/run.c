/*-------------------------------------------------------------------------
 * run.c
 *		Run the statement of a link at its system time.
 *
 * Adding a link and replaying it take this same path.  The statement runs under
 * the settings of the session that sealed it, so a day or a number is formatted as
 * that user saw it, and it can change neither the database nor the session.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/catalog/read_context.h"
#include "core/common/run_as.h"
#include "core/provenance/settings.h"
#include "feature/exhibit/call_watch.h"
#include "feature/exhibit/calls.h"
#include "feature/exhibit/planning.h"
#include "feature/exhibit/run.h"
#include "feature/exhibit/statement.h"

/* The settings that stable built-in functions depend on.  Stored digests use this order. */
const char *const relata_value_settings[] = {
	"TimeZone", "timezone_abbreviations", "DateStyle", "IntervalStyle", "extra_float_digits",
	"bytea_output", "lc_monetary", "lc_numeric", "lc_time", "default_text_search_config",
	"xmlbinary", "xmloption", "array_nulls", "quote_all_identifiers", NULL};

/* Return the search_path as actual schemas.  "$user" would name another for whoever replays. */
static char *
resolved_search_path(void)
{
	StringInfo path = makeStringInfo();

	foreach_oid(schema, fetch_search_path(false))
		if (!isAnyTempNamespace(schema))
			appendStringInfo(path, "%s, ", quote_identifier(get_namespace_name(schema)));
	appendStringInfoString(path, "pg_temp");
	return path->data;
}

static List *
add_setting(List *settings, const char *name, const char *value)
{
	return lappend(settings, makeString(psprintf("%s=%s", name, value)));
}

/* The session's settings, for RelataTerms. */
List *
relata_run_settings(void)
{
	List *settings = NIL;
	TimestampTz time;

	for (const char *const *name = relata_value_settings; *name != NULL; name++)
		settings = add_setting(settings, *name, GetConfigOption(*name, false, false));
	settings = add_setting(settings, "search_path", resolved_search_path());
	return add_setting(settings, "relata.valid_time",
					   relata_read_context_time(RELATA_VALID_AXIS, &time) ?
						   relata_iso_time(time) :
						   "");
}

static bool
try_setting(const char *name, const char *value)
{
	return set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, DEBUG1,
							 false) != 0;
}

static bool
is_first_format(const RelataRun *run)
{
	return run->link->format == RELATA_LINK_FIRST_FORMAT;
}

/* A locale that this server lacks matters only if the result then differs. */
static void
apply_settings(RelataRun *run)
{
	TimestampTz time;
	ListCell *cell;

	foreach(cell, run->terms->settings)
	{
		char *name = pstrdup(strVal(lfirst(cell)));
		char *equals = strchr(name, '=');

		if (equals == NULL)
			continue;
		*equals = '\0';
		if (!try_setting(name, equals + 1))
			relata_basis_add(&run->basis, psprintf("support for setting %s", name), "");
	}
	try_setting("gin_fuzzy_search_limit", "0");
	if (!is_first_format(run))
		for (const char *const *name = relata_unsealable_plans; *name != NULL; name++)
			try_setting(*name, "off");

	/* Workers would run a function's queries unwatched. */
	try_setting("max_parallel_workers_per_gather", "0");
	try_setting("relata.system_time", relata_iso_time(run->link->system_time));
	if (!relata_read_context_time(RELATA_SYSTEM_AXIS, &time) || time != run->link->system_time)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot run a sealed query within a policy or a command that reads only "
						"the present")));
}

static void
execute(RelataRun *run, Query *query)
{
	PlannedStmt *plan = pg_plan_query(query, run->terms->statement, 0, NULL);
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
	Portal portal = CreateNewPortal();
	TupleDesc columns;

	SetTuplestoreDestReceiverParams(receiver, rows, CurrentMemoryContext, false, NULL, NULL);
	portal->visible = false;
	PortalDefineQuery(portal, NULL, run->terms->statement, CMDTAG_SELECT, list_make1(plan), NULL);
	PortalStart(portal, NULL, 0, GetActiveSnapshot());
	columns = CreateTupleDescCopy(portal->tupDesc);
	PortalRunFetch(portal, FETCH_FORWARD, FETCH_ALL, receiver);
	PortalDrop(portal, false);
	run->result_digest = relata_result_digest(rows, columns, run->link->salt, run->copies);
	tuplestore_end(rows);
}

static RelataWatch
watch_for(const RelataRun *run)
{
	if (run->time_limit_ms > 0)
		return run->role == run->link->author ? RELATA_WATCH_REMOVAL : RELATA_WATCH_STAND_IN;
	if (run->adds || relata_can_act_as_caller(run->link->author))
		return RELATA_WATCH_NOTHING;
	return RELATA_WATCH_STRANGER;
}

static void
prepare_and_execute(RelataRun *run)
{
	RelataPinning pinning = {.system_time = run->link->system_time, .now = run->link->added_at};
	Query *query;

	pinning.breaks_ties = !is_first_format(run);
	run->tables = run->basis = NIL;
	relata_read_context_own_settings();
	apply_settings(run);
	query = relata_statement_analyze(run->terms);
	relata_pin_query(query, &pinning);
	run->basis = list_concat(run->basis, pinning.basis);

	/* A replay runs under its caller's policies, which say nothing of how the link was sealed. */
	run->definitions = list_concat(pinning.definitions, run->adds ? pinning.policies : NIL);
	run->reads_earlier = pinning.reads_earlier;
	run->under_policies = pinning.under_policies;

	/* The tables are locked by now, so no later ALTER can come between. */
	PushActiveSnapshot(GetLatestSnapshot());
	foreach_ptr(const RelataPinnedTable, table, pinning.tables)
		run->tables = lappend(run->tables, relata_statement_bind(table, &run->basis));

	/* Whether a link survives would otherwise tell its author about tables of its choosing. */
	if (watch_for(run) == RELATA_WATCH_STAND_IN &&
		!relata_basis_is_within(run->basis, run->terms->basis))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot replay a changed query in place of the role that sealed it")));
	relata_basis_add(&run->basis, "major version of PostgreSQL", PG_MAJORVERSION);
	if (!run->only_prepare && !is_first_format(run))
		relata_sealed_planning((RelataSealedPlanning){run->terms->statement, run->adds});
	if (!run->only_prepare)
		execute(run, query);
	PopActiveSnapshot();
}

static void
run_watched(RelataRun *run)
{
	RELATA_WITH(relata_watching, watch_for(run), prepare_and_execute(run));
}

/*
 * Run a link's statement as run->role, read-only.  It takes a new snapshot,
 * since the transaction's may be older than the link's system time.
 */
void
relata_run(RelataRun *run)
{
	bool was_read_only = XactReadOnly;
	const char *outer_purpose = relata_statement_purpose;
	RelataSealedPlanning outer_planning = relata_sealed_planning((RelataSealedPlanning){0});
	RelataSavedRole caller = relata_run_as(run->role, RELATA_RUN_OWN_QUERY);
	RelataReadContext outer_read_context;

	PushActiveSnapshot(GetLatestSnapshot());
	XactReadOnly = true;
	relata_statement_purpose = run->purpose != NULL ? run->purpose : outer_purpose;

	outer_read_context = relata_read_context_enter(is_first_format(run) ? RELATA_READ_FIRST_RULES :
																		  RELATA_READ_LIVE);
	PG_TRY();
	{
		run_watched(run);
	}
	PG_FINALLY();
	{
		relata_read_context_leave(&outer_read_context);
		relata_sealed_planning(outer_planning);
		XactReadOnly = was_read_only;
		relata_statement_purpose = outer_purpose;
	}
	PG_END_TRY();
	PopActiveSnapshot();
	relata_run_as_end(caller);
}
