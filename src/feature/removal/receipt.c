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
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/clock/at_stamp.h"
#include "core/clock/clock.h"
#include "core/clock/durable.h"
#include "core/clock/event_log.h"
#include "core/common/own_scan.h"
#include "core/common/role_ref.h"
#include "core/provenance/settings.h"
#include "core/store/owed_vacuum.h"
#include "core/store/own_privileges.h"
#include "feature/exhibit/terms.h"
#include "feature/ledger/signing.h"
#include "feature/removal/receipt.h"
#include "feature/removal/target.h"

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
	ERASURE_OWNER,
	ERASURE_COLUMNS
};

/* Every receipt has these, whenever it was made.  Add new lines to its findings instead. */
static const char *const out_of_reach[] = {
	"dead tuples and index entries in the data files, until the vacuum above has run",
	"the write-ahead log and its archives",
	"backups, dumps and snapshots of the disk",
	"replicas that have not replayed this, and consumers of the change feed or of replication",
	"exported exhibits and proofs, materialized views, and copies in other tables",
	"the server's log, and the purposes in the log of reads"};

/* The labels of findings in format 1. */
static const char *const first_labels[] = {"row_ids", "provenance_records", "exhibit",
										   "derived", "derived_unlisted", "edges",
										   "edges_unlisted", "not_reached"};

/*
 * Choose a receipt's format from its findings.
 *
 * A receipt is in format 2 only if it has a newer line, so that release 1.0 can verify the rest.
 * Such a line may change what the others mean: after "column", the versions counted are not gone.
 */
static int16
format_of(const char *findings)
{
	for (const char *end; (end = strchr(findings, '\n')) != NULL; findings = end + 1)
	{
		const char *label = pnstrdup(findings, strcspn(findings, " \n"));
		bool is_old = false;

		for (size_t i = 0; i < lengthof(first_labels); i++)
			is_old |= strcmp(label, first_labels[i]) == 0;
		if (!is_old)
			return 2;
	}
	return 1;
}

/* Add those lines of the findings that say what was not reached, or all the others. */
static void
append_findings(StringInfo out, const char *findings, bool not_reached)
{
	for (const char *end; (end = strchr(findings, '\n')) != NULL; findings = end + 1)
		if ((strncmp(findings, "not_reached ", strlen("not_reached ")) == 0) == not_reached)
			appendBinaryStringInfo(out, findings, (int) (end + 1 - findings));
}

static char *
sign_receipt(const Datum *values)
{
	TimestampTz stamp = DatumGetTimestampTz(values[ERASURE_STAMP]);
	const char *findings = TextDatumGetCString(values[ERASURE_FINDINGS]);
	StringInfo out = makeStringInfo();

	appendStringInfo(out, "relata receipt v%d\nerasure %s\ncommitted %s\n",
					 DatumGetInt16(values[ERASURE_FORMAT]),
					 TextDatumGetCString(values[ERASURE_ID]),
					 stamp != RELATA_PROVISIONAL ? relata_iso_time(stamp) : "pending");
	relata_receipt_line(out, "database", get_database_name(MyDatabaseId), NULL);
	relata_receipt_line(
		out, "table", TextDatumGetCString(values[ERASURE_TABLE_NAME]),
		psprintf("%016llx", (unsigned long long) DatumGetUInt64(values[ERASURE_TABLE_ID])));
	relata_receipt_line(out, "role", TextDatumGetCString(values[ERASURE_ROLE]), NULL);
	relata_receipt_line(out, "reason", TextDatumGetCString(values[ERASURE_REASON]), NULL);
	appendStringInfo(out, "rows " INT64_FORMAT "\nversions " INT64_FORMAT "\n",
					 DatumGetInt64(values[ERASURE_ROWS]), DatumGetInt64(values[ERASURE_VERSIONS]));
	append_findings(out, findings, false);
	relata_receipt_line(out, "vacuum", TextDatumGetCString(values[ERASURE_VACUUM]), NULL);
	for (size_t i = 0; i < lengthof(out_of_reach); i++)
		relata_receipt_line(out, "not_reached", out_of_reach[i], NULL);
	append_findings(out, findings, true);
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
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("erasure needs a reason of 1 to %d bytes", RELATA_MAX_PROVENANCE_TEXT),
			 errhint(
				 "Give one that does not name the person, such as the number of the request.")));
	return reason;
}

static char *
vacuum_statement(const RelataLoss *loss)
{
	StringInfo out = makeStringInfo();

	foreach_oid(relid, loss->to_vacuum)
		appendStringInfo(out, "%s %s", out->len == 0 ? "VACUUM FULL" : ",",
						 relata_qualified_name(relid));
	return out->data;
}

/* A physical slot keeps WAL, which has every database's rows. */
static void
list_slots(StringInfo out)
{
	List *names = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && (SlotIsPhysical(slot) || slot->data.database == MyDatabaseId))
			names = lappend(names, pstrdup(NameStr(slot->data.name)));
	}
	LWLockRelease(ReplicationSlotControlLock);
	foreach_ptr(const char, name, names)
		relata_receipt_line(out, "slot", name, NULL);
}

/* The lines that are stored with a receipt. */
static char *
findings_of(const RelataLoss *loss)
{
	const RelataTableLoss *named = linitial(loss->tables);
	StringInfo out = makeStringInfo();

	if (named->rows.count > 0)
		appendStringInfo(out, "row_ids %s\n", relata_id_set_text(&named->rows));
	appendStringInfoString(out, loss->findings.data);
	if (relata_loss_is_empty(loss) && loss->actors == NIL)
		return out->data;
	list_slots(out);
	relata_receipt_line(
		out, "not_reached",
		"the names of holds, exhibits, streams, channels, roles, applications and other"
		" objects, and the definitions of tables",
		NULL);
	if (!superuser())
		relata_receipt_line(out, "not_reached",
							"free text about tables that this role may not erase from, and in other"
							" roles' jobs that did not read these tables",
							NULL);
	return out->data;
}

/* What a dry run returns in place of a receipt.  It is not signed. */
char *
relata_receipt_preview(RelataLoss *loss)
{
	const RelataTableLoss *named = linitial(loss->tables);
	StringInfo out = makeStringInfo();

	appendStringInfoString(out, "relata dry run: nothing was erased\n");
	relata_receipt_line(out, "table", relata_target_name(named->table), NULL);
	appendStringInfo(out, "rows " INT64_FORMAT "\nversions " INT64_FORMAT "\n%s",
					 relata_id_set_size(&named->rows), named->versions, findings_of(loss));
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
	const char *blanked = relata_loss_blank(loss, reason);
	const char *findings = findings_of(loss);
	char id[2 * ID_BYTES + 1] = {0};
	char bytes[ID_BYTES];
	MemoryContext caller;
	Datum *values;

	relata_random(bytes, sizeof(bytes));
	hex_encode(bytes, sizeof(bytes), id);
	relata_loss_needs_vacuum(loss, named->table->history);
	if (!relata_loss_is_empty(loss) || loss->actors != NIL)
		relata_vacuum_owe(id, loss->to_vacuum);
	foreach_ptr(const RelataTableLoss, lost, loss->tables)
		relata_event(lost->table->id, relata_stored_table_relid(lost->table), event_kind,
					 psprintf("erasure %s: " INT64_FORMAT " versions of " INT64_FORMAT " rows%s",
							  id, lost->versions,
							  relata_id_set_size(&lost->rows) + lost->unlisted_rows,
							  lost->columns != NULL ? psprintf(", in %s", lost->columns) : ""));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	values = palloc_array(Datum, ERASURE_COLUMNS);
	values[ERASURE_ID] = CStringGetTextDatum(id);
	values[ERASURE_FORMAT] = Int16GetDatum(format_of(findings));
	values[ERASURE_STAMP] = TimestampTzGetDatum(RELATA_PROVISIONAL);
	values[ERASURE_TABLE_ID] = UInt64GetDatum(named->table->id);
	values[ERASURE_TABLE_NAME] = CStringGetTextDatum(relata_target_name(named->table));
	values[ERASURE_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false));
	values[ERASURE_REASON] = CStringGetTextDatum(blanked);
	values[ERASURE_ROWS] = Int64GetDatum(relata_id_set_size(&named->rows) + named->unlisted_rows);
	values[ERASURE_VERSIONS] = Int64GetDatum(named->versions);
	values[ERASURE_VACUUM] = CStringGetTextDatum(vacuum_statement(loss));
	values[ERASURE_FINDINGS] = CStringGetTextDatum(findings);
	values[ERASURE_OWNER] = relata_role_ref(GetOuterUserId());
	MemoryContextSwitchTo(caller);
	relata_at_stamp(store_receipt, values);
	return sign_receipt(values);
}

/*
 * May the user fetch this receipt?  Yes if the view relata.erasures shows it,
 * or if the user could have made the erasure.
 */
static bool
may_see_receipt(const RelataOwnScan *erasure)
{
	Oid relid;

	if (relata_user_owns(erasure->nulls[ERASURE_OWNER] ?
							 InvalidOid :
							 DatumGetObjectId(erasure->values[ERASURE_OWNER])) ||
		relata_may_read_all_of(RelationGetRelid(erasure->rel), GetUserId()))
		return true;
	relid = relata_stored_table_locate(DatumGetUInt64(erasure->values[ERASURE_TABLE_ID]));
	return OidIsValid(relid) && relata_may_erase_from(relid);
}

PG_FUNCTION_INFO_V1(relata_erasure_receipt);
/*
 * SQL function relata.erasure_receipt(): the signed receipt of an erasure that
 * has committed.
 */
Datum
relata_erasure_receipt(PG_FUNCTION_ARGS)
{
	RelataOwnScan *scan;
	char *receipt;

	scan = relata_own_scan_begin(
		"erasure_log", AccessShareLock, NULL,
		KEYS(KEY_EQUAL(ERASURE_ID + 1, F_TEXTEQ, PointerGetDatum(PG_GETARG_TEXT_PP(0)))));
	if (!relata_own_scan_next(scan, ForwardScanDirection))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("no erasure with that id has committed"),
				 errhint("The view relata.erasures lists them.")));
	if (!may_see_receipt(scan))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for the receipt of this erasure"),
			 errhint("Ask the role that made it, or one with SELECT and DELETE on its table.")));
	relata_wait_for_durable(DatumGetTimestampTz(scan->values[ERASURE_STAMP]));
	receipt = sign_receipt(scan->values);
	relata_own_scan_end(scan);
	PG_RETURN_TEXT_P(cstring_to_text(receipt));
}
