/*-------------------------------------------------------------------------
 * forget.c
 *		relata.forget(): erase every version of some rows, and their traces.
 *
 * Writers of the table are locked out, and all reading uses new snapshots, so the
 * erasure is complete at any isolation level.  It is as atomic as any other write.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/tables.h"
#include "catalog/text_settings.h"
#include "catalog/viewpoint.h"
#include "compat.h"
#include "erasure/holders.h"
#include "erasure/receipt.h"
#include "erasure/references.h"
#include "erasure/remains.h"
#include "erasure/target.h"
#include "ledger/removal.h"
#include "store/holds.h"
#include "store/removed_rows.h"
#include "table/commit.h"

typedef struct Erasure
{
	MemoryContext context;
	Oid relid; /* the table, or its retired history */
	const RelataStoredTable *table;

	/* What was removed. */
	RelataLoss *loss;
	RelataTableLoss *lost;
	List *node_ids;
} Erasure;

static void
renew_snapshot(void)
{
	CommandCounterIncrement();
	PopActiveSnapshot();
	PushActiveSnapshot(GetLatestSnapshot());
}

/* Rights are checked before the strong lock is asked for. */
static void
lock_table(Erasure *erasure)
{
	const RelataStoredTable *table = relata_target_table(erasure->relid, ACL_SELECT | ACL_DELETE);

	relata_viewpoint_require_present(erasure->relid);
	LockRelationOid(erasure->relid, ShareRowExclusiveLock);
	find_all_inheritors(erasure->relid, ShareRowExclusiveLock, NULL);
	LockRelationOid(table->history, ShareRowExclusiveLock);
	relata_flush_history();
	renew_snapshot();
	erasure->table = relata_stored_table(table->id, GetActiveSnapshot());
}

/* Called in short-lived memory. */
static void
note_version(Erasure *erasure, RelataVersionScan *scan, const RelataVersion *version)
{
	List *node_ids = relata_node_ids(scan);
	MemoryContext caller;
	ListCell *cell;

	relata_mentions_add(erasure->lost->mentions, scan);
	relata_erasure_note_version(erasure->loss, erasure->lost, version);

	caller = MemoryContextSwitchTo(erasure->context);
	foreach(cell, node_ids)
		if (erasure->node_ids == NIL || strcmp(llast(erasure->node_ids), lfirst(cell)) != 0)
			erasure->node_ids = lappend(erasure->node_ids, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(caller);
}

static void
remove_versions(Erasure *erasure, const RelataIdSet *wanted)
{
	MemoryContext scratch = AllocSetContextCreate(erasure->context, "relata erased version", ALLOCSET_DEFAULT_SIZES);
	Snapshot before = RegisterSnapshot(GetActiveSnapshot());
	RelataVersionScan *scan = relata_version_scan_begin(erasure->table, before);
	int level = relata_text_settings_pin();
	RelataRemoval *removal = relata_removal_begin(erasure->table);
	const RelataVersion *version;

	MemoryContextSwitchTo(scratch);
	for (int i = 0; i < wanted->count; i++)
	{
		relata_version_scan_rows(scan, wanted->ranges[i].first, wanted->ranges[i].last);
		for (; (version = relata_version_scan_next(scan)) != NULL; MemoryContextReset(scratch))
		{
			note_version(erasure, scan, version);
			relata_removal_add(removal, scan, version);
			relata_version_scan_remove(scan);
		}
	}
	MemoryContextSwitchTo(erasure->context);
	MemoryContextDelete(scratch);
	relata_removal_end(removal);
	AtEOXact_GUC(true, level);
	relata_version_scan_end(scan);
	relata_id_set_normalize(&erasure->lost->rows);

	renew_snapshot();
	if (OidIsValid(erasure->table->relid))
		relata_references_check(erasure->relid, &erasure->lost->rows, before);
	UnregisterSnapshot(before);
}

PG_FUNCTION_INFO_V1(relata_forget);
Datum
relata_forget(PG_FUNCTION_ARGS)
{
	Erasure erasure = {.context = CurrentMemoryContext, .relid = PG_GETARG_OID(0)};
	Jsonb *key = PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1);
	const char *reason = relata_erasure_reason(PG_ARGISNULL(2) ? NULL : PG_GETARG_TEXT_PP(2));
	RelataIdSet wanted;
	char *receipt;

	if (PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null")));
	PreventCommandIfReadOnly("relata.forget()");
	PushActiveSnapshot(GetLatestSnapshot());
	lock_table(&erasure);
	wanted = relata_target_rows(erasure.table, key, PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
	relata_require_not_held(erasure.table->id, &wanted, relata_target_name(erasure.table));

	erasure.loss = relata_loss_begin(RELATA_LOSS_ROWS);
	erasure.lost = relata_loss_add_table(erasure.loss, erasure.table);
	erasure.node_ids = key != NULL && JB_ROOT_COUNT(key) == 1 ? relata_target_key_values(key) : NIL;
	remove_versions(&erasure, &wanted);
	if (erasure.lost->versions == 0)
		ereport(NOTICE, (errmsg("no row of table \"%s\" matched, so nothing was erased", relata_target_name(erasure.table))));
	else
	{
		relata_holders_clear(erasure.loss);
		if (!PG_ARGISNULL(4) && PG_GETARG_BOOL(4))
			relata_remains_derived(&erasure.loss->findings, erasure.table->id, &erasure.lost->rows);
		else
			appendStringInfoString(&erasure.loss->findings, "derived_unlisted unknown\n");
		relata_remains_edges(&erasure.loss->findings, erasure.relid, erasure.node_ids);
	}
	relata_removed_rows_note(erasure.table->id, &erasure.lost->rows);
	receipt = relata_receipt_issue(erasure.loss, reason, "forget");
	PopActiveSnapshot();
	PG_RETURN_TEXT_P(cstring_to_text(receipt));
}
