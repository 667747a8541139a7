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
#include "clock/event_log.h"
#include "compat.h"
#include "erasure/receipt.h"
#include "erasure/records.h"
#include "erasure/references.h"
#include "erasure/remains.h"
#include "erasure/statistics.h"
#include "erasure/target.h"
#include "exhibit/erase.h"
#include "jobs/erase.h"
#include "ledger/removal.h"
#include "provenance/settings.h"
#include "segment/relation.h"
#include "store/holds.h"
#include "store/removed_rows.h"
#include "table/commit.h"

#define ID_BYTES 16

typedef struct Erasure
{
	MemoryContext context;
	Oid relid; /* the table, or its retired history */
	const RelataStoredTable *table;

	/* What was removed. */
	RelataIdSet rows;
	int64 versions;
	TimestampTz earliest;
	RelataMentions *mentions;
	RelataRecordUses *records;
	List *node_ids;

	StringInfoData findings;
	StringInfoData vacuum;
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

	relata_mentions_add(erasure->mentions, scan);
	relata_record_uses_add(erasure->records, version);
	erasure->versions++;
	erasure->earliest = Min(erasure->earliest, version->system_from);

	caller = MemoryContextSwitchTo(erasure->context);
	relata_id_set_add(&erasure->rows, version->row_id, version->row_id);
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
	relata_id_set_normalize(&erasure->rows);

	renew_snapshot();
	if (OidIsValid(erasure->table->relid))
		relata_references_check(erasure->relid, &erasure->rows, before);
	UnregisterSnapshot(before);
}

/* Erasure only deletes; these relations keep the bytes until they are rewritten. */
static void
needs_vacuum(Erasure *erasure, const char *relation)
{
	if (strstr(erasure->vacuum.data, psprintf(" %s,", relation)) == NULL)
		appendStringInfo(&erasure->vacuum, " %s,", relation);
}

static void
erase_exhibits(Erasure *erasure, uint64 table_id)
{
	ListCell *cell;

	foreach(cell, relata_exhibits_erase_used(table_id, erasure->earliest, relata_mentions_in, erasure->mentions))
	{
		const RelataPin *link = lfirst(cell);

		relata_receipt_line(&erasure->findings, "exhibit", link->exhibit, psprintf("%d", link->seq));
		needs_vacuum(erasure, "relata.exhibit_links");
	}
}

static void
erase_traces(Erasure *erasure)
{
	RelataErasedRecords records = relata_record_uses_erase(erasure->records, erasure->mentions);
	ListCell *cell;

	appendStringInfo(&erasure->findings, "row_ids %s\nprovenance_records %d\n", relata_id_set_text(&erasure->rows), records.count);
	if (records.count > 0 || records.some_at_commit)
		needs_vacuum(erasure, "relata.commit_log");
	if (relata_receipts_blank(erasure->table->id, erasure->mentions))
		needs_vacuum(erasure, "relata.erasure_log");
	relata_jobs_erase(erasure->table->id, &erasure->rows);
	needs_vacuum(erasure, "relata.job_log, relata.job_pages, relata.receipt_log");

	if (OidIsValid(erasure->table->relid))
		relata_statistics_renew(erasure->table->relid);
	relata_statistics_renew(erasure->table->history);

	erase_exhibits(erasure, erasure->table->id);
	foreach(cell, records.other_tables)
		if (*(uint64 *) lfirst(cell) != erasure->table->id)
			erase_exhibits(erasure, *(uint64 *) lfirst(cell));
}

static char *
finish(Erasure *erasure, const char *reason)
{
	char id[2 * ID_BYTES + 1] = {0};
	char bytes[ID_BYTES];
	Oid segments = relata_segments_relation(erasure->table->history, true);
	RelataErasureReceipt receipt = {.id = id,
									.table_id = erasure->table->id,
									.table_name = relata_target_name(erasure->table),
									.role = GetUserNameFromId(GetOuterUserId(), false),
									.reason = relata_mentions_blank(erasure->mentions, reason),
									.rows = relata_id_set_size(&erasure->rows),
									.versions = erasure->versions,
									.findings = erasure->findings.data};

	relata_random(bytes, sizeof(bytes));
	hex_encode(bytes, sizeof(bytes), id);
	needs_vacuum(erasure, relata_qualified_name(erasure->relid));
	needs_vacuum(erasure, relata_qualified_name(erasure->table->history));
	if (OidIsValid(segments))
		needs_vacuum(erasure, relata_qualified_name(segments));
	receipt.vacuum = psprintf("VACUUM FULL%s pg_catalog.pg_statistic, pg_catalog.pg_statistic_ext_data", erasure->vacuum.data);

	relata_removed_rows_note(erasure->table->id, &erasure->rows);
	relata_event(erasure->table->id, erasure->relid, "forget",
				 psprintf("erasure %s: " INT64_FORMAT " versions of " INT64_FORMAT " rows", id, receipt.versions, receipt.rows));
	return relata_receipt_issue(&receipt);
}

static char *
required_reason(FunctionCallInfo fcinfo)
{
	char *reason = PG_ARGISNULL(2) ? relata_settings.reason : text_to_cstring(PG_GETARG_TEXT_PP(2));

	if (*reason == '\0' || strlen(reason) > RELATA_MAX_PROVENANCE_TEXT)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("erasure needs a reason of 1 to %d bytes", RELATA_MAX_PROVENANCE_TEXT),
				 errhint("Give one that does not name the person, such as the number of the request.")));
	return pstrdup(reason);
}

PG_FUNCTION_INFO_V1(relata_forget);
Datum
relata_forget(PG_FUNCTION_ARGS)
{
	Erasure erasure = {.context = CurrentMemoryContext, .relid = PG_GETARG_OID(0), .earliest = DT_NOEND};
	Jsonb *key = PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1);
	const char *reason = required_reason(fcinfo);
	RelataIdSet wanted;
	char *receipt;

	if (PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null")));
	PreventCommandIfReadOnly("relata.forget()");
	PushActiveSnapshot(GetLatestSnapshot());
	lock_table(&erasure);
	wanted = relata_target_rows(erasure.table, key, PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
	relata_require_not_held(erasure.table->id, &wanted, relata_target_name(erasure.table));

	erasure.mentions = relata_mentions_begin(erasure.table);
	erasure.records = relata_record_uses_begin(erasure.table->id);
	erasure.node_ids = key != NULL && JB_ROOT_COUNT(key) == 1 ? relata_target_key_values(key) : NIL;
	initStringInfo(&erasure.findings);
	initStringInfo(&erasure.vacuum);
	remove_versions(&erasure, &wanted);
	if (erasure.versions == 0)
		ereport(NOTICE, (errmsg("no row of table \"%s\" matched, so nothing was erased", relata_target_name(erasure.table))));
	else
	{
		erase_traces(&erasure);
		if (!PG_ARGISNULL(4) && PG_GETARG_BOOL(4))
			relata_remains_derived(&erasure.findings, erasure.table->id, &erasure.rows);
		else
			appendStringInfoString(&erasure.findings, "derived_unlisted unknown\n");
		relata_remains_edges(&erasure.findings, erasure.relid, erasure.node_ids);
	}
	receipt = finish(&erasure, reason);
	PopActiveSnapshot();
	PG_RETURN_TEXT_P(cstring_to_text(receipt));
}
