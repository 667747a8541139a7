/*-------------------------------------------------------------------------
 * receipt.c
 *		The signed receipts of erasures.
 *
 * A receipt is signed before its transaction commits, and says so.  It is stored
 * under the stamp, and can then be fetched again with that in it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/tables.h"
#include "clock/at_stamp.h"
#include "clock/durable.h"
#include "clock/event_log.h"
#include "erasure/receipt.h"
#include "erasure/target.h"
#include "exhibit/terms.h"
#include "ledger/signing.h"
#include "provenance/settings.h"
#include "store/own_scan.h"

#define RECEIPT_FORMAT 1
#define ID_BYTES 16

enum
{
	ERASURE_ID,
	ERASURE_FORMAT,
	ERASURE_STAMP,
	ERASURE_TABLE_ID,
	ERASURE_TABLE_NAME,
	ERASURE_ROLE,
	ERASURE_REASON,
	ERASURE_ROWS,
	ERASURE_VERSIONS,
	ERASURE_VACUUM,
	ERASURE_FINDINGS,
	ERASURE_COLUMNS
};

static const char *const out_of_reach[] = {
	"dead tuples and index entries in the data files, until the vacuum above has run",
	"the write-ahead log and its archives",
	"backups, dumps and snapshots of the disk",
	"replicas that have not replayed this, and consumers of the change feed or of replication",
	"exported exhibits and proofs, materialized views, and copies in other tables",
	"the server's log, and the purposes in the log of reads"};

int64
relata_id_set_size(const RelataIdSet *set)
{
	int64 size = 0;

	for (int i = 0; i < set->count; i++)
		size += set->ranges[i].last - set->ranges[i].first + 1;
	return size;
}

/* Like "3,7-9". */
char *
relata_id_set_text(const RelataIdSet *set)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < set->count; i++)
	{
		appendStringInfo(out, "%s" INT64_FORMAT, i > 0 ? "," : "", set->ranges[i].first);
		if (set->ranges[i].last > set->ranges[i].first)
			appendStringInfo(out, "-" INT64_FORMAT, set->ranges[i].last);
	}
	return out->data;
}

static char *
sign_receipt(const Datum *values)
{
	TimestampTz stamp = DatumGetTimestampTz(values[ERASURE_STAMP]);
	StringInfo out = makeStringInfo();

	appendStringInfo(out, "relata receipt v%d\nerasure %s\ncommitted %s\n", RECEIPT_FORMAT, TextDatumGetCString(values[ERASURE_ID]),
					 stamp != RELATA_PROVISIONAL ? relata_iso_time(stamp) : "pending");
	relata_receipt_line(out, "database", get_database_name(MyDatabaseId), NULL);
	relata_receipt_line(out, "table", TextDatumGetCString(values[ERASURE_TABLE_NAME]),
						psprintf("%016llx", (unsigned long long) DatumGetUInt64(values[ERASURE_TABLE_ID])));
	relata_receipt_line(out, "role", TextDatumGetCString(values[ERASURE_ROLE]), NULL);
	relata_receipt_line(out, "reason", TextDatumGetCString(values[ERASURE_REASON]), NULL);
	appendStringInfo(out, "rows " INT64_FORMAT "\nversions " INT64_FORMAT "\n%s", DatumGetInt64(values[ERASURE_ROWS]),
					 DatumGetInt64(values[ERASURE_VERSIONS]), TextDatumGetCString(values[ERASURE_FINDINGS]));
	relata_receipt_line(out, "vacuum", TextDatumGetCString(values[ERASURE_VACUUM]), NULL);
	for (size_t i = 0; i < lengthof(out_of_reach); i++)
		relata_receipt_line(out, "not_reached", out_of_reach[i], NULL);
	return relata_sign_note(out->data);
}

static void
store_receipt(TimestampTz stamp, void *argument)
{
	Datum *values = argument;
	bool nulls[ERASURE_COLUMNS] = {0};

	values[ERASURE_STAMP] = TimestampTzGetDatum(stamp);
	relata_extension_insert("erasure_log", values, nulls);
}

/* The reason for an erasure: the one given, which may be NULL, or else relata.reason. */
char *
relata_erasure_reason(text *given)
{
	char *reason = given != NULL ? text_to_cstring(given) : pstrdup(relata_settings.reason);

	if (*reason == '\0' || strlen(reason) > RELATA_MAX_PROVENANCE_TEXT)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("erasure needs a reason of 1 to %d bytes", RELATA_MAX_PROVENANCE_TEXT),
				 errhint("Give one that does not name the person, such as the number of the request.")));
	return reason;
}

static char *
vacuum_statement(const RelataLoss *loss)
{
	StringInfo out = makeStringInfo();
	ListCell *cell;

	foreach(cell, loss->to_vacuum)
		appendStringInfo(out, "%s %s", out->len == 0 ? "VACUUM FULL" : ",",
						 relata_qualified_name(lfirst_oid(cell)));
	return out->data;
}

/*
 * Finish an erasure whose holders have been cleared: give each of its tables an event of the
 * given kind, and return the signed receipt, which is stored when the transaction commits.
 * A caller adds lines of its own to loss->findings first.
 */
char *
relata_receipt_issue(RelataLoss *loss, const char *reason, const char *event_kind)
{
	const RelataTableLoss *named = linitial(loss->tables);
	const RelataStoredTable *table = named->table;
	const char *blanked = relata_loss_blank(loss, reason);
	char id[2 * ID_BYTES + 1] = {0};
	char bytes[ID_BYTES];
	MemoryContext caller;
	Datum *values;

	relata_random(bytes, sizeof(bytes));
	hex_encode(bytes, sizeof(bytes), id);
	relata_loss_needs_vacuum(loss, table->history);
	relata_event(table->id, OidIsValid(table->relid) ? table->relid : table->history, event_kind,
				 psprintf("erasure %s: " INT64_FORMAT " versions of " INT64_FORMAT " rows", id,
						  named->versions, relata_id_set_size(&named->rows)));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	values = palloc(sizeof(Datum) * ERASURE_COLUMNS);
	values[ERASURE_ID] = CStringGetTextDatum(id);
	values[ERASURE_FORMAT] = Int16GetDatum(RECEIPT_FORMAT);
	values[ERASURE_STAMP] = TimestampTzGetDatum(RELATA_PROVISIONAL);
	values[ERASURE_TABLE_ID] = UInt64GetDatum(table->id);
	values[ERASURE_TABLE_NAME] = CStringGetTextDatum(relata_target_name(table));
	values[ERASURE_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false));
	values[ERASURE_REASON] = CStringGetTextDatum(blanked);
	values[ERASURE_ROWS] = Int64GetDatum(relata_id_set_size(&named->rows));
	values[ERASURE_VERSIONS] = Int64GetDatum(named->versions);
	values[ERASURE_VACUUM] = CStringGetTextDatum(vacuum_statement(loss));
	values[ERASURE_FINDINGS] = CStringGetTextDatum(
		named->versions > 0 ? psprintf("row_ids %s\n%s", relata_id_set_text(&named->rows), loss->findings.data) : loss->findings.data);
	MemoryContextSwitchTo(caller);
	relata_at_stamp(store_receipt, values);
	return sign_receipt(values);
}

/* Take mentions out of the reasons for earlier erasures.  This is a holder: see holders.c. */
bool
relata_erasure_log_clear(RelataLoss *loss)
{
	RelataOwnScan *scan = relata_own_scan_begin("erasure_log", RowExclusiveLock, NULL, 0, NULL);
	bool changed = false;

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		const char *reason = TextDatumGetCString(scan->values[ERASURE_REASON]);
		const char *blanked = relata_loss_blank(loss, reason);

		if (strcmp(reason, blanked) == 0)
			continue;
		scan->values[ERASURE_REASON] = CStringGetTextDatum(blanked);
		CatalogTupleUpdate(scan->rel, &scan->tuple->t_self, heap_form_tuple(RelationGetDescr(scan->rel), scan->values, scan->nulls));
		changed = true;
	}
	relata_own_scan_end(scan);
	return changed;
}

/* Knowing an erasure's id, which is random, is the right to its receipt. */
PG_FUNCTION_INFO_V1(relata_erasure_receipt);
Datum
relata_erasure_receipt(PG_FUNCTION_ARGS)
{
	RelataOwnScan *scan;
	ScanKeyData key;
	char *receipt;

	ScanKeyInit(&key, ERASURE_ID + 1, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(PG_GETARG_TEXT_PP(0)));
	scan = relata_own_scan_begin("erasure_log", AccessShareLock, NULL, 1, &key);
	if (!relata_own_scan_next(scan, ForwardScanDirection))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("no erasure with that id has committed"),
				 errhint("The view relata.erasures lists them.")));
	relata_wait_for_durable(DatumGetTimestampTz(scan->values[ERASURE_STAMP]));
	receipt = sign_receipt(scan->values);
	relata_own_scan_end(scan);
	PG_RETURN_TEXT_P(cstring_to_text(receipt));
}
