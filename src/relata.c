/*-------------------------------------------------------------------------
 * relata.c
 *		Entry point of the library: defines settings and tasks, and ties the folders together.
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
#include "core/common/stamp_limit.h"
#include "core/ddl/enroll.h"
#include "core/ddl/indexes.h"
#include "core/provenance/pending.h"
#include "core/provenance/settings.h"
#include "core/query/paths.h"
#include "core/segment/set.h"
#include "core/table/access_method.h"
#include "core/worker/task.h"
#include "feature/compaction/task.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/review.h"
#include "feature/feed/watches.h"
#include "feature/foreign_key/foreign_key.h"
#include "feature/jobs/jobs.h"
#include "feature/ledger/sealer.h"
#include "feature/ledger/signing.h"
#include "feature/lineage/plan_provenance.h"
#include "feature/portion/portion.h"
#include "feature/portion/supersede.h"
#include "feature/removal/purge.h"
#include "feature/removal/retention.h"
#include "hooks.h"
#include "upcalls.h"

PG_MODULE_MAGIC;

const RelataUpcalls relata_upcalls = {
	.stored_stable_time = relata_sealed_until,
	.record_actor = relata_record_actor,
	.deletes_portion = relata_portion_deletes,
	.supersede = relata_supersede,
	.close_rows = relata_close_rows,
	.refit_indexes = relata_indexes_refit,
	.check_segment = relata_segment_check_row,
	.foreign_key_using = relata_foreign_key_using,
	.before_reading = relata_plan_provenance,
	.before_release = relata_foreign_key_refuse_release,
	.before_loss = relata_purge_before_drop,
	.verify_more = relata_exhibit_verify,
};

PGDLLEXPORT void _PG_init(void);

/* Initialize the library, which must be in shared_preload_libraries. */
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
	relata_stamp_limit_init();
	relata_access_method_init();
	relata_paths_init();

	relata_ended_scan_init();
	relata_timeline_scan_init();
	relata_portion_node_init();
	relata_worker_init();
	relata_jobs_init();
	relata_watches_init();
	relata_compaction_init();
	relata_signing_init();
	relata_sealer_init();
	relata_review_init();
	relata_retention_init();
	relata_hooks_install();

	/* A misspelt setting would otherwise be accepted.  Names ignore case, but prefixes do not. */
	MarkGUCPrefixReserved("relata");
	MarkGUCPrefixReserved("Relata");
	MarkGUCPrefixReserved("RELATA");
}
