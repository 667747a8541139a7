/*-------------------------------------------------------------------------
 * relata.c
 *		Entry point of the library: starts each layer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "audit/purpose.h"
#include "audit/rewrite.h"
#include "catalog/extension.h"
#include "catalog/invalidation.h"
#include "catalog/label.h"
#include "catalog/mirror.h"
#include "catalog/outdated.h"
#include "catalog/tables.h"
#include "catalog/viewpoint.h"
#include "clock/clock.h"
#include "compaction/task.h"
#include "ddl/guard.h"
#include "ddl/utility.h"
#include "decoding/replication.h"
#include "exhibit/events.h"
#include "exhibit/planning.h"
#include "jobs/jobs.h"
#include "ledger/sealer.h"
#include "ledger/signing.h"
#include "lifecycle/purge.h"
#include "lifecycle/retention.h"
#include "provenance/settings.h"
#include "query/calls.h"
#include "query/executor.h"
#include "query/paths.h"
#include "query/planner.h"
#include "query/running.h"
#include "table/access_method.h"
#include "table/commit.h"
#include "table/statement.h"
#include "valid/valid.h"
#include "worker/task.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("relata must be loaded when the server starts"),
				 errhint("Add \"shared_preload_libraries = 'relata'\" to postgresql.conf and restart the server.")));

	relata_invalidation_init();
	relata_extension_init();
	relata_outdated_init();
	relata_label_init();
	relata_tables_init();
	relata_mirror_init();
	relata_viewpoint_init();

	relata_clock_init();
	relata_settings_init();

	relata_access_method_init();
	relata_commit_init();
	relata_statement_init();

	relata_sealed_planning_init(); /* first, so that it sees a query last */
	relata_planner_init();
	relata_calls_init();
	relata_paths_init();
	relata_executor_init();

	relata_utility_init();
	relata_guard_init();

	relata_valid_init();
	relata_running_init();

	relata_rewrite_init();
	relata_purpose_init();

	relata_worker_init();
	relata_jobs_init();
	relata_watches_init();
	relata_compaction_init();
	relata_signing_init();
	relata_sealer_init();
	relata_exhibit_init();
	relata_replication_init();
	relata_purge_init();
	relata_retention_init();

	/* A misspelt setting would otherwise be accepted.  Names ignore case, but prefixes do not. */
	MarkGUCPrefixReserved("relata");
	MarkGUCPrefixReserved("Relata");
	MarkGUCPrefixReserved("RELATA");
}
