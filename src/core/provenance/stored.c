/*-------------------------------------------------------------------------
 * stored.c
 *		The provenance records of past commits.
 *
 * Nothing here checks the caller's privileges.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/provenance/stored.h"

static bool
lists_table(const RelataCommit *commit, uint64 table_id)
{
	foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit->changes))
		if (changes->table_id == table_id)
			return true;
	return false;
}

/*
 * The RelataRecords of a commit that are stored together with the given one.  An owner can load
 * versions that name any commit, so there are none unless that commit wrote to their table.
 */
List *
relata_records_fetch_near(uint64 table_id, TimestampTz stamp, uint32 number, Snapshot snapshot)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, snapshot);
	List *records = NIL;
	RelataCommit commit;

	while (records == NIL && relata_commit_scan_next(scan, BackwardScanDirection, &commit))
		if (commit.provenance != (Datum) 0 &&
			relata_records_first_number(commit.provenance) <= number &&
			lists_table(&commit, table_id))
			records = relata_records_decode(commit.provenance);
	relata_commit_scan_end(scan);
	return records;
}

/* Return the record with this number from a list of consecutive ones, or NULL. */
RelataRecord *
relata_record_among(const List *records, uint32 number)
{
	int64 index = records != NIL ?
					  (int64) number - ((const RelataRecord *) linitial(records))->number :
					  -1;

	return index >= 0 && index < list_length(records) ? list_nth(records, (int) index) : NULL;
}

/*
 * Fetch the provenance record with this number from a table's commit at
 * "stamp", as the snapshot sees the log.  Returns NULL if it is not there.
 */
RelataRecord *
relata_record_fetch(uint64 table_id, TimestampTz stamp, uint32 number, Snapshot snapshot)
{
	return relata_record_among(relata_records_fetch_near(table_id, stamp, number, snapshot),
							   number);
}

/* Order two RelataRecordIds, for qsort(). */
int
relata_record_id_compare(const void *a, const void *b)
{
	const RelataRecordId *left = a;
	const RelataRecordId *right = b;

	if (left->stamp != right->stamp)
		return left->stamp < right->stamp ? -1 : 1;
	return (left->number > right->number) - (left->number < right->number);
}

static int
erase_in_part(RelataCommitScan *scan, const RelataCommit *commit, const RelataRecordId *ids,
			  size_t count)
{
	StringInfo out = makeStringInfo();
	int erased = 0;

	foreach_ptr(const RelataRecord, record, relata_records_decode(commit->provenance))
	{
		RelataRecordId id = {commit->clock.stamp, record->number};

		if (out->len == 0)
			relata_records_begin(out, record->number);
		if (bsearch(&id, ids, count, sizeof(id), relata_record_id_compare) != NULL &&
			relata_record_free_text(record) != NULL)
		{
			relata_record_encode_erased(out, record);
			erased++;
		}
		else
			appendBinaryStringInfo(out, record->bytes, record->length);
	}
	if (erased > 0)
		relata_commit_scan_set_provenance(scan, pq_endtypsend(out));
	return erased;
}

/*
 * Keep only the digests of some records, which are given in order, and return how many that
 * changed.  One without free text can hold nothing of a row, and stays for the other rows that
 * share it.  This takes relata_commit_log_lock(), unless there are none.
 */
int
relata_records_erase(const RelataRecordId *ids, size_t count)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	RelataCommitScan *scan;
	RelataCommit commit;
	Snapshot snapshot;
	int erased = 0;

	if (count == 0)
		return 0;
	relata_commit_log_lock(true);
	scratch = AllocSetContextCreate(caller, "relata records", ALLOCSET_DEFAULT_SIZES);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	for (size_t i = 0; i < count; i++)
	{
		if (i > 0 && ids[i].stamp == ids[i - 1].stamp)
			continue;
		relata_commit_scan_seek(scan, ids[i].stamp - 1, ids[i].stamp);
		while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
		{
			MemoryContextSwitchTo(scratch);
			erased += erase_in_part(scan, &commit, ids, count);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	CommandCounterIncrement();
	return erased;
}
