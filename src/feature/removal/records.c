/*-------------------------------------------------------------------------
 * records.c
 *		Erase the provenance records of erased versions.
 *
 * A record's source, method, reason, purpose, actor and context are free text, and may be about
 * the person whose rows it served.  It goes if it served no other row.  One that others
 * share, like that of a bulk load, stays for them.  Any record at all goes if it mentions
 * an erased value, so the whole commit log is read.
 *
 * An actor is often a key like 42, which is too short to be a mention: the erasure of invoice 42
 * must not take all that user 42 has done.  So a short key counts only in the records of the erased
 * versions.  Elsewhere it takes the caller's word that the actor is the person.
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
#include "core/provenance/actor.h"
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

static void
note_sharers(RelataLoss *loss, const List *changes)
{
	foreach_ptr(const RelataChanges, change, changes)
		note_sharer(loss, change->table_id);
}

static bool
has_key(const RelataLoss *loss, const RelataRecord *record)
{
	return loss->keys != NULL &&
		   (relata_mentions_in(record->actor, loss->keys, RELATA_ANY_VALUE) ||
			relata_mentions_in(relata_context_words(record->context), loss->keys,
							   RELATA_ANY_VALUE));
}

/* Must the record of an erased version go: has it the row's key, or no other version to serve? */
static bool
goes_with_version(RelataLoss *loss, uint64 table_id, Use use)
{
	const RelataRecord *record =
		relata_record_fetch(table_id, use.stamp, use.number, GetActiveSnapshot());

	if (record == NULL || relata_record_free_text(record) == NULL)
		return false;
	if (has_key(loss, record))
	{
		note_sharers(loss, changes_at(use.stamp));
		return true;
	}
	foreach_ptr(const RelataChanges, changes, changes_at(use.stamp))
		if (serves_rows(changes, use))
			return false;
	return true;
}

static bool
may_be_mention(const RelataLoss *loss, const RelataRecord *record)
{
	const char *text = relata_record_free_text(record);

	return text != NULL &&
		   (relata_loss_names_actor(loss, record->actor) || relata_loss_is_mentioned(loss, text));
}

static bool
concerns_table(const RelataLoss *loss, uint64 table_id, const RelataRecord *record)
{
	if (relata_loss_names_actor(loss, record->actor))
		return relata_loss_reaches(loss, table_id);
	return relata_loss_concerns(loss, table_id, relata_record_free_text(record));
}

/* Does a record of a commit mention the loss?  If so, that commit's tables are noted. */
static bool
is_mention(RelataLoss *loss, TimestampTz stamp, const RelataRecord *record)
{
	bool concerns = false;
	List *changes;

	if (!may_be_mention(loss, record))
		return false;
	changes = changes_at(stamp);
	if (changes == NIL)
		return concerns_table(loss, 0, record);
	foreach_ptr(const RelataChanges, change, changes)
		concerns |= concerns_table(loss, change->table_id, record);
	if (concerns)
		note_sharers(loss, changes);
	return concerns;
}

/* Is the record's actor a key of the erased rows, and may the caller learn that? */
static bool
has_key_as_actor(const RelataLoss *loss, TimestampTz stamp, const RelataRecord *record)
{
	if (loss->keys == NULL || !relata_mentions_has(loss->keys, record->actor))
		return false;
	foreach_ptr(const RelataChanges, change, changes_at(stamp))
		if (relata_loss_reaches(loss, change->table_id))
			return true;
	return false;
}

/*
 * Add the committed records that mention the loss to "doomed", which is sorted.  Returns how many
 * stay though their actor is one of the rows' keys.
 */
static int64
add_mentions(RelataRecordUses *doomed, RelataLoss *loss, MemoryContext scratch)
{
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	size_t count = doomed->count;
	Use *going = memcpy(palloc_extended(sizeof(Use) * count, MCXT_ALLOC_HUGE), doomed->uses,
						sizeof(Use) * count);
	int64 alike = 0;
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		List *records = relata_records_have_free_text(commit.provenance) ?
							relata_records_decode(commit.provenance) :
							NIL;

		foreach_ptr(const RelataRecord, record, records)
		{
			Use use = {commit.clock.stamp, record->number};

			if (is_mention(loss, use.stamp, record))
				add_use(doomed, use.stamp, use.number);
			else if (has_key_as_actor(loss, use.stamp, record))
				alike += bsearch(&use, going, count, sizeof(Use), relata_record_id_compare) == NULL;
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
	return alike;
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
			if (may_be_mention(loss, record))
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
	int64 alike;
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
			else if (goes_with_version(loss, uses->table_id, use))
				add_use(doomed, use.stamp, use.number);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	sort_uses(doomed);
	alike = add_mentions(doomed, loss, scratch);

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
	if (!relata_loss_is_empty(loss) || erased > 0)
		appendStringInfo(&loss->findings, "provenance_records %d\n", erased);
	if (alike > 0)
		appendStringInfo(&loss->findings, "key_as_actor " INT64_FORMAT "\n", alike);
	return erased > 0 || own != NIL;
}
