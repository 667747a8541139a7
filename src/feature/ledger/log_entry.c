/*-------------------------------------------------------------------------
 * log_entry.c
 *		The entries that come from the logs of commits, events and revisions.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/clock/event_log.h"
#include "core/common/own_scan.h"
#include "core/table/revision.h"
#include "feature/ledger/canonical.h"
#include "feature/ledger/log_entry.h"

/*
 * Return the hash of a provenance record's entry, and append its bytes to
 * "copy" unless that is NULL.  The entry has only the record's digest, which
 * erasure keeps.
 */
MerkleHash
relata_encode_record(const RelataRecord *record, StringInfo copy)
{
	uint8 bytes[1 + 4 + RELATA_RECORD_DIGEST_SIZE] = {MERKLE_ENTRY_RECORD};

	relata_record_digest(record, merkle_put_integer(bytes + 1, 4, record->number));
	if (copy != NULL)
		appendBinaryStringInfo(copy, (char *) bytes, sizeof(bytes));
	return merkle_leaf_hash(bytes, sizeof(bytes));
}

/* Add the entries for one row of the commit log and its records.  Leaks memory. */
void
relata_commit_gather(RelataEntries *entries, const RelataCommit *commit)
{
	bytea *changes = DatumGetByteaPP(commit->changes);
	uint8 header[1 + 4 + 3 * 8] = {MERKLE_ENTRY_LOG};
	uint8 *place = merkle_put_integer(header + 1, 4, commit->part);
	MerkleHasher hasher;

	place = merkle_put_integer(place, 8, commit->clock.watermark);
	place = merkle_put_integer(place, 8, commit->clock.predecessor);
	merkle_put_integer(place, 8, commit->clock.next_row_id);
	merkle_hash_begin_leaf(&hasher);
	merkle_hash_add(&hasher, header, sizeof(header));
	merkle_hash_add(&hasher, VARDATA_ANY(changes), VARSIZE_ANY_EXHDR(changes));
	relata_entries_add(entries,
					   (RelataEntryKey){commit->clock.stamp, 0, MERKLE_ENTRY_LOG, commit->part, 0},
					   merkle_hash_end(&hasher));
	foreach_ptr(const RelataRecord, record, relata_records_decode(commit->provenance))
	{
		relata_entries_add(entries,
						   (RelataEntryKey){commit->clock.stamp, 0, MERKLE_ENTRY_RECORD,
											record->number, 0},
						   relata_encode_record(record, NULL));
	}
}

/* Encode the entry of an event or a revision.  Both are a table, a number and some texts. */
static void
encode_row(StringInfo out, RelataEntryKey key, const Datum *texts, const bool *nulls, int count)
{
	resetStringInfo(out);
	pq_sendbyte(out, key.kind);
	pq_sendint64(out, key.table_id);
	pq_sendint32(out, key.number);
	for (int i = 0; i < count; i++)
	{
		char *value = nulls[i] ? NULL : TextDatumGetCString(texts[i]);

		relata_canonical_append_text(out, value);
		if (value != NULL)
			pfree(value);
	}
}

static RelataOwnScan *
events_begin(TimestampTz after, Snapshot snapshot)
{
	return relata_own_scan_begin("event_log", AccessShareLock, snapshot,
								 KEYS(KEY_AFTER(EVENT_STAMP + 1, after)));
}

static RelataEntryKey
encode_event(StringInfo out, const RelataOwnScan *scan)
{
	RelataEntryKey key = {DatumGetTimestampTz(scan->values[EVENT_STAMP]),
						  DatumGetUInt64(scan->values[EVENT_TABLE_ID]), MERKLE_ENTRY_EVENT,
						  DatumGetInt32(scan->values[EVENT_SEQ]), 0};

	encode_row(out, key, scan->values + EVENT_TABLE_NAME, scan->nulls + EVENT_TABLE_NAME,
			   EVENT_DETAIL - EVENT_TABLE_NAME + 1);
	return key;
}

/* Add the entries of the event log's rows later than "after", as far as they are wanted. */
void
relata_events_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot)
{
	RelataOwnScan *scan = events_begin(after, snapshot);
	StringInfo bytes = makeStringInfo();

	while (relata_own_scan_next(scan, ForwardScanDirection) &&
		   relata_entries_want(entries, DatumGetTimestampTz(scan->values[EVENT_STAMP])))
	{
		RelataEntryKey key = encode_event(bytes, scan);

		relata_entries_add(entries, key, merkle_leaf_hash(bytes->data, bytes->len));
	}
	relata_own_scan_end(scan);
}

/*
 * Find a commit's event with this kind and detail, and put the bytes of its
 * entry in "out".  Returns false if there is none.
 */
bool
relata_encode_event(TimestampTz stamp, const char *kind, const char *detail, StringInfo out)
{
	RelataOwnScan *scan = events_begin(stamp - 1, NULL);
	bool found = false;

	while (!found && relata_own_scan_next(scan, ForwardScanDirection) &&
		   DatumGetTimestampTz(scan->values[EVENT_STAMP]) == stamp)
		found = strcmp(TextDatumGetCString(scan->values[EVENT_KIND]), kind) == 0 &&
				!scan->nulls[EVENT_DETAIL] &&
				strcmp(TextDatumGetCString(scan->values[EVENT_DETAIL]), detail) == 0;
	if (found)
		encode_event(out, scan);
	relata_own_scan_end(scan);
	return found;
}

/*
 * Add the entries of the schema revisions that the wanted commits later than "after" made.
 * Returns the ids of their tables, as pointers to uint64, some perhaps more than once.
 */
List *
relata_revisions_gather(RelataEntries *entries, TimestampTz after, Snapshot snapshot)
{
	Relation log = relata_extension_open("schema_log", AccessShareLock);
	Oid index = relata_extension_relid("schema_log_by_stamp"); /* release 1.0 has none */
	SysScanDesc scan = systable_beginscan(log, index, OidIsValid(index), snapshot,
										  KEYS(KEY_AFTER(REVISION_STAMP + 1, after)));
	StringInfo bytes = makeStringInfo();
	List *tables = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Datum values[REVISION_COLUMNS];
		bool nulls[REVISION_COLUMNS];
		RelataEntryKey key;

		CHECK_FOR_INTERRUPTS();
		heap_deform_tuple(tuple, RelationGetDescr(log), values, nulls);
		key = (RelataEntryKey){DatumGetTimestampTz(values[REVISION_STAMP]),
							   DatumGetUInt64(values[REVISION_TABLE_ID]), MERKLE_ENTRY_REVISION,
							   DatumGetInt32(values[REVISION_NUMBER]), 0};
		if (!relata_entries_want(entries, key.stamp) && scan->irel != NULL)
			break;
		if (!relata_entries_want(entries, key.stamp))
			continue;
		encode_row(bytes, key, values + REVISION_SCHEMA_NAME, nulls + REVISION_SCHEMA_NAME,
				   REVISION_DEFINITION - REVISION_SCHEMA_NAME + 1);
		relata_entries_add(entries, key, merkle_leaf_hash(bytes->data, bytes->len));
		if (tables == NIL || key.table_id != *(uint64 *) llast(tables))
			tables = lappend(tables, relata_copy(key.table_id));
	}
	systable_endscan(scan);
	table_close(log, NoLock);
	return tables;
}
