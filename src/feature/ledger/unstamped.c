/*-------------------------------------------------------------------------
 * unstamped.c
 *		Trace the live rows that have lost their stamps to the commits that wrote them.
 *
 * If a row lost its stamp before its commit was sealed, the ledger has no entry for it.  But the
 * commit log, which is sealed, lists the row and counts the live versions that the commit opened.
 * So a row that was planted with the provisional time is told from one that a commit is short of.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/table/write.h"
#include "core/value/text_settings.h"
#include "feature/ledger/removal.h"
#include "feature/ledger/unstamped.h"

/* A commit that wrote some of the rows. */
typedef struct Shortfall
{
	TimestampTz stamp;
	int64 missing; /* live versions that it opened, less those that have been found */
} Shortfall;

typedef void (*ChangesVisitor)(HTAB *hash, TimestampTz stamp, const RelataChanges *changes);

static HTAB *
new_hash(const char *name, Size entry_size)
{
	return relata_hash_create(name, sizeof(int64), entry_size, CurrentMemoryContext);
}

static void
read_commit_log(uint64 table_id, Snapshot snapshot, ChangesVisitor visit, HTAB *hash)
{
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata changes", ALLOCSET_DEFAULT_SIZES);
	RelataCommitScan *scan = relata_commit_scan_seen(DT_NOBEGIN, snapshot);
	RelataCommit commit;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);

		foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit.changes))
			if (changes->table_id == table_id)
				visit(hash, commit.clock.stamp, changes);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	relata_commit_scan_end(scan);
	MemoryContextDelete(row_context);
}

static void
note_listed(HTAB *rows, TimestampTz stamp, const RelataChanges *changes)
{
	for (int i = 0; i < changes->rows.count; i++)
	{
		for (int64 id = changes->rows.ranges[i].first; id <= changes->rows.ranges[i].last; id++)
		{
			RelataUnstampedRow *row = hash_search(rows, &id, HASH_FIND, NULL);

			CHECK_FOR_INTERRUPTS();
			if (row != NULL)
				row->commit = stamp;
		}
	}
}

/*
 * Find the committed live rows of a table that have the provisional time, and
 * the commits that list them.  Returns a hash table of RelataUnstampedRow by
 * row id.  The caller has locked the table.
 */
HTAB *
relata_unstamped_rows(const RelataStoredTable *table, Snapshot snapshot)
{
	HTAB *rows = new_hash("relata unstamped rows", sizeof(RelataUnstampedRow));
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	int settings = relata_text_settings_pin();
	RelataEncoder *encoder = relata_encoder_begin(table);
	const RelataVersion *version;

	Assert(CheckRelationOidLockedByMe(table->history, AccessShareLock, true));
	relata_version_scan_known(scan, 1, PG_INT64_MAX, DT_NOEND);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		RelataUnstampedRow row = {.row_id = version->row_id};

		if (version->system_from != RELATA_PROVISIONAL || !relata_version_scan_is_in_table(scan) ||
			relata_version_scan_is_own(scan))
			continue;
		row.opening = relata_encode_opening(encoder, scan, NULL);
		*(RelataUnstampedRow *) hash_search(rows, &row.row_id, HASH_ENTER, NULL) = row;
	}
	relata_encoder_end(encoder);
	AtEOXact_GUC(true, settings);
	relata_version_scan_end(scan);
	if (hash_get_num_entries(rows) > 0)
		read_commit_log(table->id, snapshot, note_listed, rows);
	return rows;
}

static void
count(HTAB *commits, TimestampTz stamp, int64 versions)
{
	Shortfall *commit = hash_search(commits, &stamp, HASH_FIND, NULL);

	if (commit != NULL)
		commit->missing += versions;
}

static void
count_logged(HTAB *commits, TimestampTz stamp, const RelataChanges *changes)
{
	count(commits, stamp, changes->inserted + changes->updated);
}

/*
 * Count a removed version as one that its commit is not missing.  A trace does
 * not say whether its version was live, so it is taken to have been.
 */
static void
count_removed(const RelataTrace *trace, void *commits)
{
	if (!trace->superseded)
		count(commits, trace->system_from, -1);
}

/*
 * Do the commits account for all rows from relata_unstamped_rows()?  For each,
 * its commit must have logged more live versions than are now found with its
 * stamp.
 */
bool
relata_unstamped_are_missed(const RelataStoredTable *table, Snapshot snapshot, HTAB *rows)
{
	HTAB *commits = new_hash("relata shortfalls", sizeof(Shortfall));
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	const RelataVersion *version;
	const RelataUnstampedRow *row;
	const Shortfall *commit;
	HASH_SEQ_STATUS status;
	bool missed = true;

	hash_seq_init(&status, rows);
	while ((row = hash_seq_search(&status)) != NULL)
		((Shortfall *) hash_search(commits, &row->commit, HASH_ENTER, NULL))->missing = 0;
	read_commit_log(table->id, snapshot, count_logged, commits);
	relata_removed_visit(table->id, DT_NOBEGIN, snapshot, count_removed, commits);
	relata_version_scan_all(scan);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		row = version->system_from == RELATA_PROVISIONAL ?
				  hash_search(rows, &version->row_id, HASH_FIND, NULL) :
				  NULL;
		if (!(version->tag.flags & RELATA_TAG_ENDED))
			count(commits, row != NULL ? row->commit : version->system_from, -1);

		/* Later releases let no tool do this. */
		missed &= row == NULL || !(version->tag.flags & RELATA_TAG_FORMAT_2);
	}
	relata_version_scan_end(scan);
	hash_seq_init(&status, commits);
	while ((commit = hash_seq_search(&status)) != NULL)
		missed &= commit->missing >= 0;
	return missed;
}
