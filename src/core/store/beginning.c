/*-------------------------------------------------------------------------
 * beginning.c
 *		Where the history of a table that was adopted with rows begins.
 *
 * Such a table was not empty before, but what it held is unknown.  Its system time begins at the
 * adoption's stamp.  Its valid time begins where the adoption made its rows start, unless the user
 * said when they did.  Both are in the label of its history, which every dump of that carries.
 *
 * A label without them is that of a table that was created, or that release 1.0 adopted.  The logs
 * tell which.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/clock/at_stamp.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/event_log.h"
#include "core/common/own_scan.h"
#include "core/store/beginning.h"
#include "core/store/version_scan.h"

/* No adoption is taken to have run for longer, from its statement's start to its commit. */
#define LONGEST_ADOPTION USECS_PER_DAY

typedef struct Beginning
{
	uint64 table_id;
	TransactionId labelled_by;
	bool known[2]; /* by RelataAxis */
	TimestampTz times[2];
} Beginning;

static const char *const keys[] =
	{[RELATA_SYSTEM_AXIS] = "began", [RELATA_VALID_AXIS] = "valid_began"};
static HTAB *beginnings = NULL;

static void
set_label(Oid history, RelataAxis axis, TimestampTz time)
{
	relata_label_set_text(RelationRelationId, history, keys[axis], timestamptz_to_str(time));
}

static bool
get_label(Oid history, RelataAxis axis, TimestampTz *time)
{
	char *text = relata_label_value(history, keys[axis]);

	if (text != NULL)
		*time = DatumGetTimestampTz(OidInputFunctionCall(F_TIMESTAMPTZ_IN, text, InvalidOid, -1));
	return text != NULL;
}

/*
 * At-stamp callback: replace the provisional beginning in a history's label
 * with the stamp.  The history may have been dropped since, or imported into.
 */
static void
stamp_label(TimestampTz stamp, void *argument)
{
	Oid history = *(const Oid *) argument;
	TimestampTz time;

	if (get_label(history, RELATA_SYSTEM_AXIS, &time) && time == RELATA_PROVISIONAL)
		set_label(history, RELATA_SYSTEM_AXIS, stamp);
}

static void
begin_at_stamp(Oid history, TimestampTz valid_from)
{
	Oid *argument = MemoryContextAlloc(TopTransactionContext, sizeof(Oid));

	*argument = history;
	set_label(history, RELATA_SYSTEM_AXIS, RELATA_PROVISIONAL);
	set_label(history, RELATA_VALID_AXIS, valid_from);
	relata_at_stamp(stamp_label, argument);
}

static bool
has_rows(Oid relid)
{
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
		if (relata_has_rows(leaf, GetLatestSnapshot()))
			return true;
	return false;
}

/*
 * Record the beginning of a table that this transaction has just adopted, and has locked whole.
 * "valid_from" is where that made its rows start, or DT_NOBEGIN if the user said when they did.
 */
void
relata_beginning_note(Oid relid, TimestampTz valid_from)
{
	Assert(CheckRelationOidLockedByMe(relid, ShareRowExclusiveLock, true));
	if (relata_table(relid)->adopting || has_rows(relid))
		begin_at_stamp(relata_table(relid)->history, valid_from);
	else
		relata_beginning_clear(relata_table(relid)->history);
}

/*
 * Move the beginning to this transaction, which ends a concurrent adoption.  Until now rows could
 * change and leave no history.  The caller's lock on history keeps out other changes of its label.
 */
void
relata_beginning_advance(Oid history)
{
	TimestampTz valid_from = DT_NOBEGIN;

	get_label(history, RELATA_VALID_AXIS, &valid_from);
	begin_at_stamp(history, valid_from == DT_NOBEGIN ? DT_NOBEGIN : GetCurrentTimestamp());
}

/* Say that a history is whole, as after an import.  The caller has locked its table exclusively. */
void
relata_beginning_clear(Oid history)
{
	set_label(history, RELATA_SYSTEM_AXIS, DT_NOBEGIN);
	set_label(history, RELATA_VALID_AXIS, DT_NOBEGIN);
}

/* Does a table have an event of this kind, from one time to another? */
static bool
has_event(uint64 table_id, const char *kind, TimestampTz from, TimestampTz until)
{
	bool found = false;
	RelataOwnScan *scan;
	ScanKeyData key;

	ScanKeyInit(&key, EVENT_STAMP + 1, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
				TimestampTzGetDatum(from));
	scan = relata_own_scan_begin("event_log", AccessShareLock, GetActiveSnapshot(), 1, &key);
	while (!found && relata_own_scan_next(scan, ForwardScanDirection) &&
		   DatumGetTimestampTz(scan->values[EVENT_STAMP]) <= until)
		found = DatumGetUInt64(scan->values[EVENT_TABLE_ID]) == table_id &&
				strcmp(TextDatumGetCString(scan->values[EVENT_KIND]), kind) == 0;
	relata_own_scan_end(scan);
	return found;
}

/* Add up the live versions that a commit gave a table.  False if the log lacks the commit. */
static bool
find_changes(uint64 table_id, TimestampTz stamp, RelataChanges *sum)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, GetActiveSnapshot());
	RelataCommit commit;
	bool found = false;

	while (relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		found = true;
		foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit.changes))
		{
			if (changes->table_id != table_id)
				continue;
			sum->loaded |= changes->loaded;
			sum->inserted += changes->inserted + changes->updated;
		}
	}
	relata_commit_scan_end(scan);
	return found;
}

/*
 * Release 1.0 did not record whether valid_from was given.  If it was not, the rows start with the
 * adopting statement: shortly before its stamp, and hardly ever on a whole second.
 */
static TimestampTz
derive_valid_time(const RelataTable *table, TimestampTz stamp)
{
	Snapshot snapshot = GetActiveSnapshot();
	RelataVersionScan *scan = relata_version_scan_begin(relata_stored_table(table->id, snapshot),
														snapshot);
	int64 first = relata_version_scan_row_after(scan, 0);
	TimestampTz time = DT_NOBEGIN;
	const RelataVersion *version;

	relata_version_scan_known(scan, first, first, stamp);
	while ((version = relata_version_scan_next(scan)) != NULL)
	{
		TimestampTz start = version->valid_from;

		if ((version->tag.flags & RELATA_TAG_ADOPTED) && start <= stamp &&
			start > stamp - LONGEST_ADOPTION && start % USECS_PER_SEC != 0)
			time = start;
	}
	relata_version_scan_end(scan);
	return time;
}

/* Find a beginning in the logs.  False if they cannot tell, as in the middle of a restore. */
static bool
derive(const RelataTable *table, RelataAxis axis, TimestampTz *time)
{
	List *revisions = ActiveSnapshotSet() ? relata_revisions(table->id, GetActiveSnapshot()) : NIL;
	RelataChanges changes = {0};
	TimestampTz stamp;

	if (revisions == NIL)
		return false;
	stamp = ((const RelataRevision *) linitial(revisions))->stamp;
	if (!has_event(table->id, "adopt", stamp, stamp))
		return !table->loading || has_event(table->id, "create", stamp, stamp);
	if (!find_changes(table->id, stamp, &changes))
		return false;

	/* Only rows that came with system times can have had older history imported under them. */
	if (changes.loaded ? has_event(table->id, "import", stamp, DT_NOEND) : changes.inserted == 0)
		return true;
	if (axis == RELATA_SYSTEM_AXIS)
		*time = stamp;
	else if (!table->declares[RELATA_VALID_FROM])
		*time = derive_valid_time(table, stamp);
	return true;
}

/* This backend's note on a table, which is good until the label of its history is written again. */
static Beginning *
note_on(uint64 table_id, TransactionId labelled_by)
{
	Beginning *entry;
	bool found;

	if (beginnings == NULL)
		beginnings = relata_hash_create("relata beginnings", sizeof(uint64), sizeof(Beginning),
										TopMemoryContext);
	entry = hash_search(beginnings, &table_id, HASH_ENTER, &found);
	if (!found || entry->labelled_by != labelled_by)
		*entry = (Beginning){.table_id = table_id, .labelled_by = labelled_by};
	return entry;
}

/*
 * Find where a table's history begins on one axis: in our cache, its label or
 * the logs.  Returns false, with *time set to DT_NOBEGIN, if it is not known
 * yet.
 */
static bool
find_beginning(const RelataTable *table, RelataAxis axis, TimestampTz *time)
{
	const RelataTable *history = OidIsValid(table->history) ? relata_relation(table->history) :
															  NULL;
	Beginning *entry = history != NULL ? note_on(table->id, history->labelled_by) : NULL;

	*time = entry != NULL && entry->known[axis] ? entry->times[axis] : DT_NOBEGIN;
	if (entry == NULL || entry->known[axis])
		return entry != NULL;
	if (!get_label(table->history, axis, time) && !derive(table, axis, time))
		return false;
	entry->times[axis] = *time;
	entry->known[axis] = !TransactionIdIsCurrentTransactionId(entry->labelled_by);
	return true;
}

/* Could a time on this axis be before the table's beginning?  Once false, it stays so. */
bool
relata_may_have_beginning(const RelataTable *table, RelataAxis axis)
{
	TimestampTz beginning;

	if (axis == RELATA_VALID_AXIS &&
		(table->declares[RELATA_VALID_FROM] || relata_has_period(table)))
		return false;
	if (!find_beginning(table, RELATA_SYSTEM_AXIS, &beginning) || beginning != DT_NOBEGIN)
		return true;
	return axis == RELATA_VALID_AXIS &&
		   (!find_beginning(table, axis, &beginning) || beginning != DT_NOBEGIN);
}

/*
 * Say that older history has been put under a table in service.  Its system time is then whole, but
 * what is believed now reaches no further back than it did.  The caller's lock is exclusive.
 */
void
relata_beginning_extend(const RelataTable *table)
{
	TimestampTz valid_from;

	find_beginning(table, RELATA_VALID_AXIS, &valid_from);
	set_label(table->history, RELATA_SYSTEM_AXIS, DT_NOBEGIN);
	set_label(table->history, RELATA_VALID_AXIS, valid_from);
}

/*
 * Refuse a time before a relata table's history began.  -infinity means all that is kept, and to an
 * exhibit of release 1.0 the table was empty before.  Returns a time from which all would pass.
 */
TimestampTz
relata_require_begun(Oid relid, RelataAxis axis, TimestampTz time)
{
	RelataTable table = *relata_table(relid);
	TimestampTz beginning;

	/* Valid time may take longer to find, and begins later only after an import. */
	find_beginning(&table, RELATA_SYSTEM_AXIS, &beginning);
	if (axis == RELATA_VALID_AXIS && relata_has_period(&table))
		return DT_NOBEGIN;
	if (axis == RELATA_VALID_AXIS && (time < beginning || beginning == DT_NOBEGIN))
		find_beginning(&table, axis, &beginning);
	if (time >= beginning || time == DT_NOBEGIN || relata_read_context_has_first_rules())
		return beginning;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 axis == RELATA_SYSTEM_AXIS ?
				 errmsg("cannot read table \"%s\" at a system time before its history began",
						get_rel_name(relid)) :
				 errmsg("cannot read table \"%s\" at a valid time before its history began",
						get_rel_name(relid)),
			 beginning == RELATA_PROVISIONAL ?
				 errdetail("It had rows when this transaction adopted it.") :
				 errdetail("It had rows when it was adopted, at %s.",
						   timestamptz_to_str(beginning)),
			 errhint("Ask for a later time, or from -infinity for all that is kept.")));
}
