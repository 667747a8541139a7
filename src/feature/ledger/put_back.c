/*-------------------------------------------------------------------------
 * put_back.c
 *		Give versions back what the ledger sealed, where a flaw has lost it.
 *
 * These are the only changes in place to a committed version's values or its system_from.  Each
 * makes the version again what explain.c has shown it to have been.  A row without its stamp that
 * no commit sealed becomes a new version instead.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/clock/clock.h"
#include "core/provenance/pending.h"
#include "core/segment/remove.h"
#include "core/table/flaws.h"
#include "core/table/history_shape.h"
#include "core/table/rewrite.h"
#include "core/table/write.h"
#include "feature/ledger/explain.h"
#include "feature/ledger/gather.h"
#include "feature/ledger/ledger.h"
#include "feature/ledger/put_back.h"
#include "feature/ledger/table_entries.h"
#include "feature/ledger/unstamped.h"

/* A commit whose leaf has been looked at. */
typedef struct Commit
{
	TimestampTz stamp;
	const RelataExplanation *explanation; /* NULL if it needs none, or has none */
} Commit;

typedef struct PutBack
{
	RelataTable table;
	RelataPutBackVisitor visit;
	void *argument;
	MemoryContext context;
	MemoryContext row_context;
	RelataLedger *ledger;
	RelataDating dating;
	RelataFlaws *flaws;
	TupleTableSlot *row; /* in the shape of the table */
	HTAB *commits;
	HTAB *unstamped;
} PutBack;

static const RelataExplanation *
explain_commit(PutBack *work, TimestampTz stamp)
{
	const RelataExplanation *explanation = NULL;
	RelataEntries *entries;
	RelataLeaf found;
	uint64 index;

	if (!relata_ledger_find(work->ledger, stamp, &index))
		return NULL;
	entries = relata_gather_commits(stamp - 1, stamp);
	if (relata_entries_next_leaf(entries, &found, NIL))
	{
		MemoryContext caller = MemoryContextSwitchTo(work->context);
		const RelataLeaf *sealed = relata_ledger_leaf(work->ledger, index);

		if (!merkle_hash_equal(&sealed->hash, &found.hash))
			explanation = relata_explain(sealed, &found);
		MemoryContextSwitchTo(caller);
	}
	relata_entries_end(entries);
	return explanation;
}

/*
 * Return the cached explanation of a commit, or NULL if it has none.  Each
 * commit is explained once, before any version is changed.
 */
static const RelataExplanation *
explanation_of(PutBack *work, TimestampTz stamp)
{
	bool known;
	Commit *commit = hash_search(work->commits, &stamp, HASH_ENTER, &known);

	if (!known)
		commit->explanation = explain_commit(work, stamp);
	return commit->explanation;
}

/* True if the version's sealed values are not its stored ones.  They are then in flaws->work. */
static bool
find_sealed_values(PutBack *work, TupleTableSlot *slot, const RelataVersion *version)
{
	RelataTrace trace = relata_trace(version);
	const RelataExplanation *explanation;
	int variant;

	if (work->flaws->generated == NIL || (version->tag.flags & RELATA_TAG_FORMAT_2) ||
		version->system_from == RELATA_PROVISIONAL)
		return false;
	explanation = explanation_of(work, relata_opening_commit(&work->dating, &trace));
	variant =
		explanation != NULL ? relata_explanation_variant(explanation, work->table.id, version) : 0;
	if (variant == 0)
		return false;
	execute_attr_map_slot(
		relata_columns_by_name(slot->tts_tupleDescriptor, work->row->tts_tupleDescriptor), slot,
		work->row);
	return relata_flaws_is_as_restored(work->flaws, work->row) &&
		   relata_flaws_variant(work->flaws, work->row, variant) &&
		   !relata_flaws_has_variant(work->flaws, work->row);
}

/* Explain the commits that may have lost values.  Returns true if a version in history has. */
static bool
survey(PutBack *work, const RelataStoredTable *table, Snapshot snapshot)
{
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	MemoryContext caller = MemoryContextSwitchTo(work->row_context);
	const RelataVersion *version;
	bool in_history = false;

	relata_version_scan_all(scan);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		if (find_sealed_values(work, relata_version_scan_slot(scan), version))
			in_history |= !relata_version_scan_is_in_table(scan);
		MemoryContextReset(work->row_context);
	}
	MemoryContextSwitchTo(caller);
	relata_version_scan_end(scan);
	return in_history;
}

static void
mark_sealed(PutBack *work, TimestampTz stamp)
{
	const RelataExplanation *explanation = explanation_of(work, stamp);

	if (explanation == NULL)
		return;
	foreach_ptr(const RelataUnstamped, sealed, relata_explanation_unstamped(explanation))
	{
		RelataUnstampedRow *row = hash_search(work->unstamped, &sealed->row_id, HASH_FIND, NULL);

		if (row != NULL && sealed->table_id == work->table.id && row->commit == stamp)
			row->sealed = true;
	}
}

/* Find out which of the rows that have lost their stamps were sealed by their commits. */
static void
trace_unstamped(PutBack *work)
{
	HASH_SEQ_STATUS status;
	const RelataUnstampedRow *row;

	hash_seq_init(&status, work->unstamped);
	while ((row = hash_seq_search(&status)) != NULL)
		if (!row->sealed && row->commit != 0)
			mark_sealed(work, row->commit);
}

static void
mend_version(PutBack *work, RelataRewriter *rewriter, TupleTableSlot *slot)
{
	Relation rel = rewriter->info->ri_RelationDesc;
	RelataTable table = *relata_relation(RelationGetRelid(rel));
	RelataVersion version = relata_version_get(slot, table.attnums);
	const RelataUnstampedRow *row = NULL;

	if (version.system_from == RELATA_PROVISIONAL)
	{
		if (table.is_history ||
			(row = hash_search(work->unstamped, &version.row_id, HASH_FIND, NULL)) == NULL)
			return;
		if (row->sealed)
			version.system_from = row->commit;
		else
			relata_version_succeed(&version, relata_record_current());
	}
	else if (find_sealed_values(work, slot, &version))
		relata_flaws_take_variant(work->flaws, slot);
	else
		return;
	relata_rewriter_update(rewriter, slot, table.attnums, &version);
	if (row != NULL && !row->sealed)
		relata_journal_add(rel, &table, JOURNAL_OPEN, &slot->tts_tid, GetCurrentCommandId(true));

	/* A live row with a stale value is yet to get its new version. */
	if (row != NULL || table.is_history)
		work->visit(version.row_id, row != NULL ? RELATA_FLAW_UNSTAMPED : RELATA_FLAW_STALE,
					work->argument);
}

static void
mend_relation(PutBack *work, Oid relid)
{
	Relation rel = table_open(relid, RowExclusiveLock);
	RelataRewriter *rewriter = relata_rewriter_begin(rel);

	foreach_row(rows, rel, GetLatestSnapshot())
		mend_version(work, rewriter, rows.slot);
	relata_rewriter_end(rewriter);
	table_close(rel, NoLock);
}

/*
 * Restore the sealed values and stamps of a table's flawed versions, calling
 * "visit" for those that it changes.  The caller owns the table, and holds an
 * exclusive lock on it and its partitions.
 */
void
relata_put_back(const RelataTable *table, RelataPutBackVisitor visit, void *argument)
{
	Relation rel = table_open(table->relid, NoLock);
	PutBack work = {*table, visit, argument, .context = CurrentMemoryContext};
	Snapshot snapshot;
	const RelataStoredTable *stored = relata_lock_stored_table(table->id, &snapshot);
	bool in_history;

	work.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata put back", ALLOCSET_DEFAULT_SIZES);
	work.ledger = relata_ledger_open();
	work.flaws = relata_flaws_begin(rel);
	work.row = MakeSingleTupleTableSlot(work.flaws->work->tts_tupleDescriptor, &TTSOpsVirtual);
	work.commits = relata_hash_create("relata explained commits", sizeof(TimestampTz),
									  sizeof(Commit), CurrentMemoryContext);
	work.dating = relata_dating(stored->id, stored->revisions);
	work.unstamped = relata_unstamped_rows(stored, snapshot);
	trace_unstamped(&work);
	in_history = work.flaws->generated != NIL && survey(&work, stored, snapshot);
	UnregisterSnapshot(snapshot);
	if (in_history)
	{
		relata_segments_expand(table->history, false);
		mend_relation(&work, table->history);
	}
	foreach_oid(leaf, relata_table_leaves(table->relid, NoLock))
		mend_relation(&work, leaf);
	CommandCounterIncrement();
	relata_flaws_end(work.flaws);
	table_close(rel, NoLock);
}
