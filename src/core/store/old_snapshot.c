/*-------------------------------------------------------------------------
 * old_snapshot.c
 *		Refuse a snapshot from whose reach DDL has taken a table's rows.
 *
 * A snapshot from before a rewriting ALTER, or the loss of a partition, does not find
 * those rows.  That is so for any table, but here it would change the past.  So such DDL
 * raises a count in the history's label, and a snapshot must see the latest count.
 * VACUUM FULL and CLUSTER keep what old snapshots need.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/stable_time.h"
#include "core/store/old_snapshot.h"

#define COUNT_KEY "rewritten"

/* Our own DDL has built on this commit, which the transaction's snapshot does not see. */
typedef struct Overtaken
{
	Oid history;
	TransactionId commit;
} Overtaken;

static List *overtaken = NIL;
static TransactionId overtaken_in = InvalidTransactionId;

static int64
count_in(Jsonb *label)
{
	const char *count = relata_label_text(label, COUNT_KEY);

	return count != NULL ? pg_strtoint64(count) : 0;
}

static TransactionId
unseen_commit(uint64 table_id, Snapshot snapshot)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata commit",
												  ALLOCSET_DEFAULT_SIZES);
	RelataCommitScan *scan = relata_commit_scan_begin(relata_visible_time_in(snapshot), snapshot);
	TransactionId found = InvalidTransactionId;
	RelataCommit commit;

	while (!TransactionIdIsValid(found) &&
		   relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (TransactionIdIsValid(commit.unseen) && TransactionIdDidCommit(commit.unseen))
			foreach_ptr(RelataChanges, changes, relata_changes_decode(commit.changes))
				found = changes->table_id == table_id ? commit.unseen :
														found;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	relata_commit_scan_end(scan);
	MemoryContextDelete(scratch);
	return found;
}

static void
note_if_overtaken(Oid history)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	Overtaken own = {history, unseen_commit(relata_relation(history)->id, snapshot)};
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (overtaken_in != GetTopTransactionId())
		overtaken = NIL;
	overtaken_in = GetTopTransactionId();
	if (TransactionIdIsValid(own.commit))
		overtaken = lappend(overtaken, relata_copy(own));
	MemoryContextSwitchTo(caller);
	UnregisterSnapshot(snapshot);
}

/*
 * Make snapshots older than this transaction fail when they read the table's
 * past.  Call this from DDL that has rewritten a table or its history, or has
 * taken a partition away.  Takes ShareUpdateExclusiveLock on history.
 */
void
relata_shut_out_old_snapshots(Oid history)
{
	LockRelationOid(history, ShareUpdateExclusiveLock);
	relata_label_set_json(RelationRelationId, history, COUNT_KEY,
						  psprintf(INT64_FORMAT,
								   count_in(relata_label_of(history)) + 1));
	if (IsolationUsesXactSnapshot())
		note_if_overtaken(history);
}

static bool
is_overtaken(Oid history, Snapshot snapshot)
{
	if (overtaken_in != GetTopTransactionIdIfAny())
		overtaken = NIL;
	foreach_ptr(Overtaken, item, overtaken)
		if (item->history == history &&
			XidInMVCCSnapshot(item->commit, snapshot))
			return true;
	return false;
}

/*
 * Does the snapshot see an outdated count in history's label?  Nearly always it
 * sees the transaction that last wrote the label, and then no lookup is needed.
 */
static bool
sees_old_count(Oid history, Snapshot snapshot)
{
	TransactionId writer = relata_relation(history)->labelled_by;

	if (!XidInMVCCSnapshot(writer, snapshot) && !TransactionIdIsCurrentTransactionId(writer))
		return false;
	foreach_ptr(Jsonb, label, relata_labels_seen(history, snapshot, NULL))
		if (count_in(label) != count_in(relata_label_of(history)))
			return true;
	return false;
}

/*
 * Raise a serialization failure if DDL has shut this snapshot out of a table's
 * past.  The caller has locked the table, so that no more such DDL can commit.
 */
void
relata_require_fresh_snapshot(Oid history, Snapshot snapshot)
{
	const RelataTable *table;

	if (!IsMVCCSnapshot(snapshot) ||
		!(is_overtaken(history, snapshot) || sees_old_count(history, snapshot)))
		return;
	table = relata_table_of_history(relata_relation(history));
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not read the past of table \"%s\"",
					get_rel_name(table != NULL ? table->relid : history)),
			 errdetail("It was rewritten, or lost a partition, after the snapshot was taken."),
			 errhint("The transaction might succeed if retried.")));
}
