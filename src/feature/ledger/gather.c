/*-------------------------------------------------------------------------
 * gather.c
 *		Gather the entries of some consecutive commits.
 *
 * The commit log lists each commit's rows, so the work is in proportion to what they
 * wrote.  Only a load or a change of type, whose versions are not listed, has its table
 * read whole.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/changes.h"
#include "feature/ledger/converted.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/log_entry.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/table_entries.h"

/* A slice ends with the commit that reaches either. */
#define SLICE_COMMITS 16384
#define SLICE_VERSIONS 500000

/* The most that a commit with a thin leaf opens and closes.  Stored leaves rely on no less. */
#define TRACED_VERSIONS 64

typedef struct Table
{
	RelataTableReading reading; /* starts with the hash key */
	int capacity;
	RelataEntries *entries;
} Table;

typedef struct Slice
{
	MemoryContext context;
	TimestampTz after;
	HTAB *tables;
	int64 versions;
	Size room; /* for more spans */
} Slice;

/* The table that last failed, as by being locked.  It is read first, to waste no other work. */
static uint64 last_failed = 0;

static Table *
table_for(Slice *slice, uint64 table_id)
{
	bool found;
	Table *table = hash_search(slice->tables, &table_id, HASH_ENTER, &found);

	if (!found)
		*table = (Table){.reading = {.table_id = table_id, .after = slice->after}};
	return table;
}

static void
add_span(Slice *slice, Table *table, RelataSpan span)
{
	RelataTableReading *reading = &table->reading;

	if (reading->nspans == table->capacity)
	{
		Size size = sizeof(RelataSpan) * Max(16, 2 * (Size) table->capacity);

		/* So many scattered rows are as soon found by reading them all. */
		reading->whole |= size / 2 > slice->room || !AllocSizeIsValid(size);
		if (reading->whole)
			return;
		slice->room -= size / 2;
		table->capacity = (int) (size / sizeof(RelataSpan));
		reading->spans = reading->spans ? repalloc(reading->spans, size) :
										  MemoryContextAlloc(slice->context, size);
	}
	reading->spans[reading->nspans++] = span;
}

static void
note_changes(Slice *slice, const RelataCommit *commit)
{
	foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit->changes))
	{
		Table *table = table_for(slice, changes->table_id);

		table->reading.whole |= changes->loaded;
		slice->versions += changes->inserted + changes->updated + changes->closed;
		for (int i = 0; i < changes->rows.count; i++)
			add_span(slice, table,
					 (RelataSpan){commit->clock.stamp, commit->clock.stamp,
								  changes->rows.ranges[i].first, changes->rows.ranges[i].last,
								  changes->closed == 0 && changes->updated == 0});
	}
}

/* A redaction seals versions again, and their times do not show it. */
static void
note_redaction(uint64 table_id, TimestampTz stamp, RelataIdRange rows, void *slice)
{
	add_span(slice, table_for(slice, table_id),
			 (RelataSpan){DT_NOBEGIN, DT_NOEND, rows.first, rows.last, false});
}

/*
 * Add the commit log's entries for one slice, and note the rows that they list.
 * Returns the slice's last stamp.
 */
static TimestampTz
read_commits(Slice *slice, RelataEntries *entries, Snapshot snapshot)
{
	MemoryContext row_context = AllocSetContextCreate(slice->context, "relata commit",
													  ALLOCSET_DEFAULT_SIZES);
	RelataCommitScan *scan = relata_commit_scan_seen(slice->after, snapshot);
	TimestampTz last = slice->after;
	RelataCommit commit;

	for (int count = 0; relata_commit_scan_next(scan, ForwardScanDirection, &commit) &&
						relata_entries_want(entries, commit.clock.stamp);
		 count++)
	{
		if (commit.clock.stamp != last &&
			(count >= SLICE_COMMITS || slice->versions >= SLICE_VERSIONS))
			break;
		last = commit.clock.stamp;
		MemoryContextSwitchTo(row_context);
		relata_commit_gather(entries, &commit);
		note_changes(slice, &commit);
		MemoryContextSwitchTo(slice->context);
		MemoryContextReset(row_context);
	}
	relata_commit_scan_end(scan);
	return last;
}

static int
compare_spans(const void *a, const void *b)
{
	const RelataSpan *left = a;
	const RelataSpan *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

/*
 * Should a span be read with the one before it?  It must if they share a row.  Neighbours are
 * only if that reads little else: rows that different commits updated may each have a long past.
 */
static bool
joins(const RelataSpan *before, const RelataSpan *span)
{
	return span->first <= before->last ||
		   (span->first - 1 == before->last &&
			((before->fresh && span->fresh) ||
			 (before->earliest == span->earliest && before->latest == span->latest)));
}

/* Sort the spans by row, and merge them so that a row is visited once however often it changed. */
static void
merge_spans(RelataTableReading *reading)
{
	RelataSpan *spans = reading->spans;
	int kept = 0;

	if (reading->nspans == 0)
		return;
	qsort(spans, reading->nspans, sizeof(RelataSpan), compare_spans);
	for (int i = 1; i < reading->nspans; i++)
	{
		if (joins(&spans[kept], &spans[i]))
		{
			spans[kept].last = Max(spans[kept].last, spans[i].last);
			spans[kept].earliest = Min(spans[kept].earliest, spans[i].earliest);
			spans[kept].latest = Max(spans[kept].latest, spans[i].latest);
			spans[kept].fresh &= spans[i].fresh;
		}
		else
			spans[++kept] = spans[i];
	}
	reading->nspans = kept + 1;
}

/* Does the table arrive in one of the wanted commits, or have its past converted? */
static bool
revisions_touch_all(const RelataEntries *entries, const List *revisions)
{
	foreach_ptr(const RelataConvertedSlot, slot, relata_converted_slots(revisions))
		if (relata_entries_want(entries,
								slot->revision->stamp))
			return true;
	return relata_entries_want(entries, ((const RelataRevision *) linitial(revisions))->stamp);
}

static void
read_table(void *argument)
{
	Table *table = argument;

	merge_spans(&table->reading);
	relata_table_gather(table->entries, &table->reading);
}

/*
 * Collect the entries of the commits in (after, until], all of which must be
 * stable.  To bound the work, it may cover only the first of them, but at least
 * one if there is any.  Each table is locked only while it is read.  The caller
 * ends the result with relata_entries_end().
 */
RelataEntries *
relata_gather_commits(TimestampTz after, TimestampTz until)
{
	RelataEntries *entries = relata_entries_begin(after, until);
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata ledger slice",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Slice slice = {
		context, after,
		relata_hash_create("relata ledger tables", sizeof(uint64), sizeof(Table), context), 0,
		(Size) work_mem * 1024};
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	HASH_SEQ_STATUS status;
	List *tables = NIL;
	Table *table;
	ListCell *cell;

	relata_entries_stop_at(entries, read_commits(&slice, entries, snapshot));
	relata_events_gather(entries, after, snapshot);
	relata_removals_gather(entries, after, snapshot, note_redaction, &slice);
	foreach_ptr(uint64, table_id, relata_revisions_gather(entries, after, snapshot))
		if (revisions_touch_all(entries, relata_revisions(*table_id, snapshot)))
			table_for(&slice, *table_id)->reading.whole = true;
	UnregisterSnapshot(snapshot);

	hash_seq_init(&status, slice.tables);
	while ((table = hash_seq_search(&status)) != NULL)
		tables = list_insert_nth(
			tables, table->reading.table_id == last_failed ? 0 : list_length(tables), table);
	foreach(cell, tables)
	{
		ErrorData *error;

		table = lfirst(cell);
		table->entries = entries;
		if ((error = relata_apart(read_table, table)) != NULL)
		{
			last_failed = table->reading.table_id;
			ReThrowError(error);
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return entries;
}

/* Note the tables of a row of the commit log, unless its commit is too large for a thin leaf. */
static bool
note_if_small(Slice *slice, const RelataCommit *commit)
{
	const List *tables = relata_changes_decode(commit->changes);
	int64 versions = 0;

	foreach_ptr(const RelataChanges, changes, tables)
		versions += changes->inserted + changes->updated + changes->closed;
	if (commit->part > 0 || versions > TRACED_VERSIONS)
		return false;
	foreach_ptr(const RelataChanges, changes, tables)
		table_for(slice, changes->table_id);
	return true;
}

/*
 * Collect what the commit log, and the traces that were left after a time, give of the commits
 * with some stamps.  That is all of a plain write whose versions are gone.  No table is read or
 * locked.  Large commits are left out: they would save little, and slow their neighbours' proofs.
 * The stamps are in order.  The array is changed, and must stay until relata_entries_end().
 */
RelataEntries *
relata_gather_traced(TimestampTz *stamps, Size count, TimestampTz removed_after)
{
	RelataEntries *entries = relata_entries_begin(stamps[0] - 1, stamps[count - 1]);
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata traced commits",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext row_context = AllocSetContextCreate(context, "relata commit",
													  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Slice slice = {
		context, Max(removed_after, stamps[0] - 1),
		relata_hash_create("relata ledger tables", sizeof(uint64), sizeof(Table), context), 0, 0};
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	HASH_SEQ_STATUS status;
	RelataCommit commit;
	Table *table;
	Size small = 0;

	for (Size i = 0; i < count; i++)
	{
		relata_commit_scan_seek(scan, stamps[i] - 1, stamps[i]);

		/* The last part tells whether there are several. */
		if (!relata_commit_scan_next(scan, BackwardScanDirection, &commit))
			continue;
		MemoryContextSwitchTo(row_context);
		if (note_if_small(&slice, &commit))
		{
			relata_commit_gather(entries, &commit);
			stamps[small++] = stamps[i];
		}
		MemoryContextSwitchTo(context);
		MemoryContextReset(row_context);
	}
	relata_commit_scan_end(scan);
	relata_entries_only(entries, stamps, small);
	hash_seq_init(&status, slice.tables);
	while ((table = hash_seq_search(&status)) != NULL)
		relata_table_gather_traces(entries, &table->reading, snapshot);
	UnregisterSnapshot(snapshot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return entries;
}
