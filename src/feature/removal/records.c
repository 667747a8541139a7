/*-------------------------------------------------------------------------
 * records.c
 *		Erase the provenance records of erased versions.
 *
 * A record's source, method, reason, purpose, actor and context are free text, and may be about
 * the person whose rows it served.  It goes if it served no other row.  One that others
 * share, like that of a bulk load, stays for them.  Any record at all goes if it mentions
 * an erased value, so the whole commit log is read.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/at_stamp.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/provenance/pending.h"
#include "core/provenance/stored.h"
#include "feature/removal/records.h"

typedef RelataRecordId Use;

struct RelataRecordUses
{
	uint64 table_id;
	Use *uses;
	size_t count;
	size_t capacity;

	/* The commit of the last imported version, which takes a search to find. */
	TimestampTz loaded_at;
	TimestampTz import_stamp;
};

/* Begin to collect which provenance records a table's erased versions used. */
RelataRecordUses *
relata_record_uses_begin(uint64 table_id)
{
	RelataRecordUses *uses = palloc0_object(RelataRecordUses);

	uses->table_id = table_id;
	uses->capacity = 64;
	uses->uses = palloc_array(Use, uses->capacity);
	uses->loaded_at = DT_NOEND;
	return uses;
}

static void
sort_uses(RelataRecordUses *uses)
{
	qsort(uses->uses, uses->count, sizeof(Use), relata_record_id_compare);
	uses->count = qunique(uses->uses, uses->count, sizeof(Use), relata_record_id_compare);
}

static void
add_use(RelataRecordUses *uses, TimestampTz stamp, uint32 number)
{
	if (uses->count == uses->capacity)
	{
		sort_uses(uses);
		uses->capacity = Max(uses->capacity, 2 * uses->count);
		uses->uses = repalloc_huge(uses->uses, sizeof(Use) * uses->capacity);
	}
	if (number != 0)
		uses->uses[uses->count++] = (Use){stamp, number};
}

/* Note the records of the writes that opened and closed a version which is being erased. */
void
relata_record_uses_add(RelataRecordUses *uses, const RelataVersion *version)
{
	bool imported = (version->tag.flags & RELATA_TAG_IMPORTED) != 0;

	if (imported && version->tag.loaded_at != uses->loaded_at)
	{
		uses->loaded_at = version->tag.loaded_at;
		uses->import_stamp = relata_version_commit(version, uses->table_id);
	}
	add_use(uses, imported ? uses->import_stamp : version->system_from, version->tag.record);
	add_use(uses, relata_version_closing_commit(version, uses->table_id), version->tag.ended_by);
}

static bool
serves_rows(const RelataChanges *changes, Use use)
{
	const RelataStoredTable *table = relata_stored_table(changes->table_id, GetActiveSnapshot());
	RelataVersionScan *scan;
	const RelataVersion *version;
	bool serves = false;

	if (table == NULL || changes->loaded)
		return table != NULL;
	scan = relata_version_scan_begin(table, GetActiveSnapshot());
	for (int i = 0; i < changes->rows.count && !serves; i++)
	{
		relata_version_scan_commit(scan, changes->rows.ranges[i].first,
								   changes->rows.ranges[i].last, use.stamp);
		while (!serves && (version = relata_version_scan_next(scan)) != NULL)
			serves = (version->system_from == use.stamp && version->tag.record == use.number) ||
					 (version->system_to == use.stamp && version->tag.ended_by == use.number);
	}
	relata_version_scan_end(scan);
	return serves;
}

/* The RelataChanges of a commit. */
static List *
changes_at(TimestampTz stamp)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, GetActiveSnapshot());
	List *changes = NIL;
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
		changes = list_concat(changes, relata_changes_decode(commit.changes));
	relata_commit_scan_end(scan);
	return changes;
}

static void
note_sharer(RelataLoss *loss, uint64 table_id)
{
	MemoryContext caller;

	if (relata_loss_of_table(loss, table_id) != NULL)
		return;
	foreach_ptr(uint64, sharer, loss->record_sharers)
		if (*sharer == table_id)
			return;
	caller = MemoryContextSwitchTo(loss->context);
	loss->record_sharers = lappend(loss->record_sharers,
								   relata_copy(table_id));
	MemoryContextSwitchTo(caller);
}

/* Did it have free text, and serve only versions that are gone? */
static bool
is_orphaned(uint64 table_id, Use use)
{
	const RelataRecord *record =
		relata_record_fetch(table_id, use.stamp, use.number, GetActiveSnapshot());

	if (record == NULL || relata_record_free_text(record) == NULL)
		return false;
	foreach_ptr(const RelataChanges, changes, changes_at(use.stamp))
		if (serves_rows(changes, use))
			return false;
	return true;
}

/* Does a record of a commit mention the loss?  If so, that commit's tables are noted. */
static bool
is_mention(RelataLoss *loss, TimestampTz stamp, const RelataRecord *record)
{
	const char *text = relata_record_free_text(record);
	bool concerns = false;
	List *changes;

	if (text == NULL || !relata_loss_is_mentioned(loss, text))
		return false;
	changes = changes_at(stamp);
	if (changes == NIL)
		return relata_loss_concerns(loss, 0, text);
	foreach_ptr(const RelataChanges, change, changes)
		concerns |=
			relata_loss_concerns(loss, change->table_id, text);
	for (int i = 0; concerns && i < list_length(changes); i++)
		note_sharer(loss, ((const RelataChanges *) list_nth(changes, i))->table_id);
	return concerns;
}

/* Add the committed records that mention the loss to "doomed". */
static void
add_mentions(RelataRecordUses *doomed, RelataLoss *loss, MemoryContext scratch)
{
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		List *records = relata_records_have_free_text(commit.provenance) ?
							relata_records_decode(commit.provenance) :
							NIL;

		foreach_ptr(const RelataRecord, record, records)
			if (is_mention(loss, commit.clock.stamp, record))
				add_use(doomed, commit.clock.stamp, record->number);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
}

static List *
add_own(List *own, uint32 number)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	own = lappend_int(own, (int) number);
	MemoryContextSwitchTo(caller);
	return own;
}

/* Add the numbers of this transaction's records that mention the loss. */
static List *
add_own_mentions(List *own, const RelataLoss *loss, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint32 number = 1;
	const RelataRecord *record;
	List *batch;

	while (batch = relata_pending_records_near(number), relata_record_among(batch, number) != NULL)
	{
		for (; (record = relata_record_among(batch, number)) != NULL; number++)
			if (relata_record_free_text(record) != NULL &&
				relata_loss_is_mentioned(loss, relata_record_free_text(record)))
				own = add_own(own, number);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	return own;
}

/*
 * At-stamp callback: erase these records of this transaction's own.  Which
 * other rows use them was not known when they were chosen, so they all go.
 */
static void
erase_own(TimestampTz stamp, void *numbers)
{
	RelataRecordUses *doomed = relata_record_uses_begin(0);

	foreach_int(number, (List *) numbers)
		add_use(doomed, stamp, number);
	sort_uses(doomed);
	CommandCounterIncrement();
	relata_records_erase(doomed->uses, doomed->count);
}

/* Erase the records that hold traces of a loss.  This is a holder: see holders.c. */
bool
relata_records_clear(RelataLoss *loss)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "relata record review", ALLOCSET_DEFAULT_SIZES);
	RelataRecordUses *doomed = relata_record_uses_begin(0);
	List *own = NIL;
	int erased;

	foreach_ptr(RelataTableLoss, table, loss->tables)
	{
		RelataRecordUses *uses = table->records;

		if (uses == NULL)
			continue;
		sort_uses(uses);
		for (size_t i = 0; i < uses->count; i++)
		{
			Use use = uses->uses[i];

			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(scratch);
			if (use.stamp == RELATA_PROVISIONAL)
				own = add_own(own, use.number);
			else if (is_orphaned(uses->table_id, use))
				add_use(doomed, use.stamp, use.number);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	add_mentions(doomed, loss, scratch);

	/* All at once, so that a pack of commits is written only once. */
	sort_uses(doomed);
	erased = relata_records_erase(doomed->uses, doomed->count);

	/* The erasure's own events will make a record of its actor, who may be the one erased. */
	relata_record_actor();
	own = add_own_mentions(own, loss, scratch);
	MemoryContextDelete(scratch);
	if (own != NIL)
	{
		/* This must not be awaited with a stamp. */
		relata_commit_log_lock(true);
		relata_at_stamp(erase_own, own);
	}
	if (!relata_loss_is_empty(loss))
		appendStringInfo(&loss->findings, "provenance_records %d\n", erased);
	return erased > 0 || own != NIL;
}
