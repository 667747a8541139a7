/*-------------------------------------------------------------------------
 * progress.c
 *		How far a long command on a table has come, for the view relata.progress.
 *
 * The figures are in the backend's progress counters.  The server has no kind of command for us, so
 * a magic number marks them as ours.  An index build clears them, so each report sets them all.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/progress.h"

#define MAGIC INT64CONST(0x72656c6174615047)

enum
{
	COUNTER_MAGIC,
	COUNTER_TABLE,
	COUNTER_PHASE,
	COUNTER_PAGES_TOTAL,
	COUNTER_PAGES_DONE,
	COUNTER_ROWS_DONE
};

static const struct
{
	const char *command;
	const char *phase;
} names[] = {
	[RELATA_PHASE_ADOPT_LOCK] = {"adopt", "waiting for the table"},
	[RELATA_PHASE_ADOPT_CHECK] = {"adopt", "checking earlier work"},
	[RELATA_PHASE_ADOPT_ROWS] = {"adopt", "beginning rows"},
	[RELATA_PHASE_ADOPT_WAIT] = {"adopt", "waiting for a writer"},
	[RELATA_PHASE_ALTER_CLOSE] = {"alter", "closing versions"},
	[RELATA_PHASE_ALTER_READ] = {"alter", "reading versions"},
	[RELATA_PHASE_ALTER_TABLE] = {"alter", "altering the table"},
	[RELATA_PHASE_ALTER_COMPANION] = {"alter", "writing the companion"},
	[RELATA_PHASE_ALTER_HISTORY] = {"alter", "converting history"},
	[RELATA_PHASE_ALTER_INDEX] = {"alter", "indexing history"},
	[RELATA_PHASE_IMPORT_CHECK] = {"import", "checking the source"},
	[RELATA_PHASE_IMPORT_LOAD] = {"import", "loading versions"},
	[RELATA_PHASE_IMPORT_INDEX] = {"import", "indexing history"},
};

/* The phase whose rows are being counted, if it has a table. */
static RelataProgress counted;

/* Show these figures until the next report.  The caller must end them, after an error too. */
void
relata_progress_report(const RelataProgress *progress)
{
	const int counters[] = {COUNTER_MAGIC, COUNTER_TABLE, COUNTER_PHASE,
							COUNTER_PAGES_TOTAL, COUNTER_PAGES_DONE, COUNTER_ROWS_DONE};
	const int64 values[] = {MAGIC,
							progress->relid,
							progress->phase,
							progress->pages_total,
							progress->pages_done,
							progress->rows_done};

	pgstat_progress_update_multi_param(lengthof(counters), counters, values);
}

/* Begin a phase that counts only rows.  The caller is inside RELATA_WITH_PROGRESS(). */
void
relata_progress_phase(Oid relid, RelataPhase phase)
{
	counted = (RelataProgress){.relid = relid, .phase = phase};
	relata_progress_report(&counted);
}

/* Count a row towards such a phase, if there is one. */
void
relata_progress_count_row(void)
{
	if (!OidIsValid(counted.relid))
		return;
	counted.rows_done++;
	relata_progress_report(&counted);
}

/* Take this backend's row out of the view, if it has one. */
void
relata_progress_end(void)
{
	counted.relid = InvalidOid;
	pgstat_progress_update_param(COUNTER_MAGIC, 0);
}

PG_FUNCTION_INFO_V1(relata_progress_counters);
/*
 * SQL function relata_internal.progress_counters(): behind the view relata.progress.  Each row is
 * shown to the table's owner, and to those who may read all statistics.
 */
Datum
relata_progress_counters(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = relata_return_set(fcinfo, 0);

	for (int i = 1; i <= pgstat_fetch_stat_numbackends(); i++)
	{
		const PgBackendStatus *backend = &pgstat_get_local_beentry_by_index(i)->backendStatus;
		const int64 *counters = backend->st_progress_param;
		Oid relid = (Oid) counters[COUNTER_TABLE];

		if (backend->st_databaseid == MyDatabaseId && counters[COUNTER_MAGIC] == MAGIC &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
			(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
			 object_ownercheck(RelationRelationId, relid, GetUserId())))
		{
			Datum values[] = {Int32GetDatum(backend->st_procpid),
							  ObjectIdGetDatum(relid),
							  CStringGetTextDatum(names[counters[COUNTER_PHASE]].command),
							  CStringGetTextDatum(names[counters[COUNTER_PHASE]].phase),
							  Int64GetDatum(counters[COUNTER_PAGES_TOTAL]),
							  Int64GetDatum(counters[COUNTER_PAGES_DONE]),
							  Int64GetDatum(counters[COUNTER_ROWS_DONE])};

			relata_return_row(result, values, NULL);
		}
	}
	return (Datum) 0;
}
