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
#include "clock/at_stamp.h"
#include "clock/durable.h"
#include "erasure/receipt.h"
#include "exhibit/terms.h"
#include "ledger/signing.h"
#include "store/own_scan.h"

#define RECEIPT_FORMAT 1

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

/* A label, a JSON string, and "rest" unless that is NULL. */
void
relata_receipt_line(StringInfo out, const char *label, const char *text, const char *rest)
{
	appendStringInfo(out, "%s ", label);
	escape_json(out, text);
	appendStringInfo(out, "%s%s\n", rest != NULL ? " " : "", rest != NULL ? rest : "");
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

/* Returns it signed, and stores it when the transaction commits. */
char *
relata_receipt_issue(const RelataErasureReceipt *receipt)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Datum *values = palloc(sizeof(Datum) * ERASURE_COLUMNS);

	values[ERASURE_ID] = CStringGetTextDatum(receipt->id);
	values[ERASURE_FORMAT] = Int16GetDatum(RECEIPT_FORMAT);
	values[ERASURE_STAMP] = TimestampTzGetDatum(RELATA_PROVISIONAL);
	values[ERASURE_TABLE_ID] = UInt64GetDatum(receipt->table_id);
	values[ERASURE_TABLE_NAME] = CStringGetTextDatum(receipt->table_name);
	values[ERASURE_ROLE] = CStringGetTextDatum(receipt->role);
	values[ERASURE_REASON] = CStringGetTextDatum(receipt->reason);
	values[ERASURE_ROWS] = Int64GetDatum(receipt->rows);
	values[ERASURE_VERSIONS] = Int64GetDatum(receipt->versions);
	values[ERASURE_VACUUM] = CStringGetTextDatum(receipt->vacuum);
	values[ERASURE_FINDINGS] = CStringGetTextDatum(receipt->findings);
	MemoryContextSwitchTo(caller);
	relata_at_stamp(store_receipt, values);
	return sign_receipt(values);
}

/* Take mentions out of the reasons for a table's earlier erasures.  False if there were none. */
bool
relata_receipts_blank(uint64 table_id, RelataMentions *mentions)
{
	RelataOwnScan *scan = relata_own_scan_begin("erasure_log", RowExclusiveLock, NULL, 0, NULL);
	bool changed = false;

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		const char *reason = DatumGetUInt64(scan->values[ERASURE_TABLE_ID]) == table_id ? TextDatumGetCString(scan->values[ERASURE_REASON]) : NULL;
		const char *blanked = reason != NULL ? relata_mentions_blank(mentions, reason) : NULL;

		if (reason == NULL || strcmp(reason, blanked) == 0)
			continue;
		scan->values[ERASURE_REASON] = CStringGetTextDatum(blanked);
		CatalogTupleUpdate(scan->rel, &scan->tuple->t_self, heap_form_tuple(RelationGetDescr(scan->rel), scan->values, scan->nulls));
		changed = true;
	}
	relata_own_scan_end(scan);
	CommandCounterIncrement();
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
