/*-------------------------------------------------------------------------
 * records.c
 *		Erase the provenance records of erased versions.
 *
 * A record's source, method, reason and purpose are free text, and may be about the
 * person whose rows it served.  It goes if it served no other row.  One that others
 * share, like that of a bulk load, stays for them unless it mentions an erased value.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "clock/at_stamp.h"
#include "clock/changes.h"
#include "clock/commit_log.h"
#include "erasure/records.h"
#include "provenance/stored.h"

typedef struct Use
{
	TimestampTz stamp;
	uint32 number;
} Use;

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

RelataRecordUses *
relata_record_uses_begin(uint64 table_id)
{
	RelataRecordUses *uses = palloc0(sizeof(RelataRecordUses));

	uses->table_id = table_id;
	uses->capacity = 64;
	uses->uses = palloc(sizeof(Use) * uses->capacity);
	uses->loaded_at = DT_NOEND;
	return uses;
}

static int
compare_uses(const void *a, const void *b)
{
	const Use *left = a;
	const Use *right = b;

	if (left->stamp != right->stamp)
		return left->stamp < right->stamp ? -1 : 1;
	return (left->number > right->number) - (left->number < right->number);
}

static void
sort_uses(RelataRecordUses *uses)
{
	qsort(uses->uses, uses->count, sizeof(Use), compare_uses);
	uses->count = qunique(uses->uses, uses->count, sizeof(Use), compare_uses);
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
	add_use(uses, version->system_to, version->tag.ended_by);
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
		relata_version_scan_commit(scan, changes->rows.ranges[i].first, changes->rows.ranges[i].last, use.stamp);
		while (!serves && (version = relata_version_scan_next(scan)) != NULL)
			serves = (version->system_from == use.stamp && version->tag.record == use.number) ||
					 (version->system_to == use.stamp && version->tag.ended_by == use.number);
	}
	relata_version_scan_end(scan);
	return serves;
}

/* The RelataChanges of the tables in which versions that remain have this record. */
static List *
sharers(Use use)
{
	RelataCommitScan *scan = relata_commit_scan_one(use.stamp, GetActiveSnapshot());
	List *found = NIL;
	RelataCommit commit;
	ListCell *cell;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
		foreach(cell, relata_changes_decode(commit.changes))
			if (serves_rows(lfirst(cell), use))
				found = lappend(found, lfirst(cell));
	relata_commit_scan_end(scan);
	return found;
}

static void
note_sharer(RelataLoss *loss, uint64 table_id)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, loss->tables)
		if (((const RelataTableLoss *) lfirst(cell))->table->id == table_id)
			return;
	foreach(cell, loss->record_sharers)
		if (*(uint64 *) lfirst(cell) == table_id)
			return;
	caller = MemoryContextSwitchTo(loss->context);
	loss->record_sharers = lappend(loss->record_sharers,
								   memcpy(palloc(sizeof(uint64)), &table_id, sizeof(uint64)));
	MemoryContextSwitchTo(caller);
}

/* Returns how many records it erased. */
static int
review(RelataLoss *loss, uint64 table_id, Use use)
{
	const RelataRecord *record = relata_record_fetch(table_id, use.stamp, use.number, GetActiveSnapshot());
	const char *text = record != NULL ? psprintf("%s\n%s\n%s\n%s", record->source, record->method, record->reason, record->purpose) : "";
	List *tables;
	ListCell *cell;

	if (text[strspn(text, "\n")] == '\0')
		return 0;
	tables = sharers(use);
	if (tables != NIL && !relata_loss_is_mentioned(loss, text))
		return 0;
	foreach(cell, tables)
		note_sharer(loss, ((RelataChanges *) lfirst(cell))->table_id);
	return relata_records_erase(use.stamp, list_make1_int((int) use.number));
}

/* Who else uses this transaction's records is not known yet, so they all go. */
static void
erase_own(TimestampTz stamp, void *numbers)
{
	CommandCounterIncrement();
	relata_records_erase(stamp, numbers);
}

/* Erase the records of a loss's versions.  This is a holder: see holders.c. */
bool
relata_records_clear(RelataLoss *loss)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "relata record review", ALLOCSET_DEFAULT_SIZES);
	int erased = 0;
	List *own = NIL;
	ListCell *cell;

	foreach(cell, loss->tables)
	{
		RelataRecordUses *uses = ((RelataTableLoss *) lfirst(cell))->records;

		if (uses == NULL)
			continue;
		sort_uses(uses);
		for (size_t i = 0; i < uses->count; i++)
		{
			bool is_own = uses->uses[i].stamp == RELATA_PROVISIONAL;

			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(is_own ? TopTransactionContext : scratch);
			if (is_own)
				own = lappend_int(own, (int) uses->uses[i].number);
			else
				erased += review(loss, uses->table_id, uses->uses[i]);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextDelete(scratch);
	if (own != NIL)
	{
		/* This finds nothing yet, but takes the lock, which must not be awaited with a stamp. */
		relata_records_erase(RELATA_PROVISIONAL, own);
		relata_at_stamp(erase_own, own);
	}
	appendStringInfo(&loss->findings, "provenance_records %d\n", erased);
	return erased > 0 || own != NIL;
}
