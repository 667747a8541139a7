/*-------------------------------------------------------------------------
 * relata.c
 *		Entry point of the library: defines settings and tasks, and installs the hooks.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "core/catalog/invalidation.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/ddl/indexes.h"
#include "core/provenance/settings.h"
#include "core/query/paths.h"
#include "core/table/access_method.h"
#include "core/worker/task.h"
#include "feature/compaction/task.h"
#include "feature/exhibit/events.h"
#include "feature/feed/watches.h"
#include "feature/foreign_key/foreign_key.h"
#include "feature/jobs/jobs.h"
#include "feature/ledger/sealer.h"
#include "feature/ledger/signing.h"
#include "feature/lineage/plan_provenance.h"
#include "feature/portion/portion.h"
#include "feature/removal/purge.h"
#include "feature/removal/retention.h"
#include "feature/replication/replication.h"
#include "hooks.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("relata must be loaded when the server starts"),
				 errhint("Add \"shared_preload_libraries = 'relata'\" to postgresql.conf and "
						 "restart the server.")));

	relata_invalidation_init();
	relata_label_init();
	relata_tables_init();
	relata_read_context_init();

	relata_settings_init();

	relata_access_method_init();

	relata_paths_init();

	relata_indexes_init();

	relata_ended_scan_init();
	relata_portion_node_init();
	relata_foreign_key_guard_init();

	relata_rewrite_init();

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

	relata_hooks_install();

	/* A misspelt setting would otherwise be accepted.  Names ignore case, but prefixes do not. */
	MarkGUCPrefixReserved("relata");
	MarkGUCPrefixReserved("Relata");
	MarkGUCPrefixReserved("RELATA");
}
