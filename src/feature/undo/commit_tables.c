/*-------------------------------------------------------------------------
 * commit_tables.c
 *		Find the tables that a commit wrote, and decide whether the caller may undo it.
 *
 * Only those who may read the commit log learn more of a stamp than that they cannot use it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/privileges.h"
#include "core/catalog/read_context.h"
#include "core/clock/changes.h"
#include "core/clock/commit_log.h"
#include "core/clock/event_log.h"
#include "core/common/own_scan.h"
#include "core/store/horizon.h"
#include "feature/undo/revert.h"

/* A table's share of a commit, without its rows. */
typedef struct Share
{
	uint64 table_id;
	bool loaded; /* by an import, or it is the first write since a dump was restored */
	bool lists_rows;
	bool began_rows;
	Oid relid; /* the table, its retired history, or InvalidOid */
} Share;

typedef struct LaterCommit
{
	TimestampTz stamp;
	bool cut_rows;
} LaterCommit;

static Share *
find_share(const List *shares, uint64 table_id)
{
	foreach_ptr(Share, share, shares)
		if (share->table_id == table_id)
			return share;
	return NULL;
}

/* Returns false if there is no such commit. */
static bool
read_shares(TimestampTz stamp, List **shares)
{
	RelataCommitScan *scan = relata_commit_scan_one(stamp, GetActiveSnapshot());
	MemoryContext decoded = AllocSetContextCreate(CurrentMemoryContext, "relata commit part",
												  ALLOCSET_DEFAULT_SIZES);
	RelataCommit part;
	bool found = false;

	for (*shares = NIL; relata_commit_scan_next(scan, ForwardScanDirection, &part); found = true)
	{
		MemoryContext caller = MemoryContextSwitchTo(decoded);
		List *tables = relata_changes_decode(part.changes);

		MemoryContextSwitchTo(caller);
		foreach_ptr(const RelataChanges, changes, tables)
		{
			Share *share = find_share(*shares, changes->table_id);

			if (share == NULL)
				*shares = lappend(*shares, share = palloc0_object(Share));
			share->table_id = changes->table_id;
			share->loaded |= changes->loaded;
			share->lists_rows |= changes->rows.count > 0;
			share->began_rows |= changes->inserted > 0 || changes->ended_inserted > 0;
		}
		MemoryContextReset(decoded);
	}
	MemoryContextDelete(decoded);
	relata_commit_scan_end(scan);
	return found;
}

static bool
began_piece(const UndoTable *table, const RelataIdSet *rows, TimestampTz stamp)
{
	RelataVersionScan *scan = relata_version_scan_begin(table->stored, GetActiveSnapshot());
	const RelataVersion *version;
	bool found = false;

	for (int i = 0; i < rows->count && !found; i++)
	{
		relata_version_scan_commit(scan, rows->ranges[i].first, rows->ranges[i].last, stamp);
		while (!found && (version = relata_version_scan_next(scan)) != NULL)
			found = version->system_from == stamp && (version->tag.flags & RELATA_TAG_PIECE);
	}
	relata_version_scan_end(scan);
	return found;
}

/* The pieces need not be listed in the part of the commit that counts them. */
static bool
has_cut_rows(const UndoTable *table, TimestampTz stamp)
{
	RelataCommitScan *scan;
	RelataCommit part;
	const Share *share;
	List *shares;
	bool found = false;

	read_shares(stamp, &shares);
	share = find_share(shares, table->subject.table_id);
	if (share == NULL || share->loaded || !share->began_rows)
		return share == NULL || share->loaded;
	scan = relata_commit_scan_one(stamp, GetActiveSnapshot());
	while (!found && relata_commit_scan_next(scan, ForwardScanDirection, &part))
		foreach_ptr(const RelataChanges, changes, relata_changes_decode(part.changes))
			if (changes->table_id == table->subject.table_id)
				found = began_piece(table, &changes->rows, stamp);
	relata_commit_scan_end(scan);
	return found;
}

/*
 * Might the commit with this stamp, or this transaction, have cut pieces from the table's rows?
 * Leaks into the current memory context.
 */
bool
relata_undo_cut_rows(const UndoTable *table, TimestampTz stamp)
{
	bool known;
	LaterCommit *commit = hash_search(table->later_commits, &stamp, HASH_ENTER, &known);

	if (!known)
		commit->cut_rows = stamp == RELATA_PROVISIONAL || has_cut_rows(table, stamp);
	return commit->cut_rows;
}

static bool
reads_commit_log(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER);
}

static void
deny(TimestampTz stamp)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to revert the commit of %s", timestamptz_to_str(stamp)),
			 errdetail("There is no such commit, or it wrote to a table on which you lack SELECT "
					   "or UPDATE.")));
}

static bool
may_undo_in(Oid relid)
{
	if (!OidIsValid(relid))
		return reads_commit_log();
	return relata_may_use_schema_of(relid, GetUserId()) &&
		   relata_has_table_privileges(relid, GetUserId(), ACL_SELECT) &&
		   (relata_table(relid) == NULL ||
			relata_has_some_privilege(relid, GetUserId(), ACL_UPDATE));
}

/* Holds and exhibits are no change to a table, and are left as they are. */
static void
refuse_events(TimestampTz stamp)
{
	RelataOwnScan *scan = relata_own_scan_begin(
		"event_log", AccessShareLock, NULL,
		KEYS(KEY_EQUAL(EVENT_STAMP + 1, F_TIMESTAMPTZ_EQ, TimestampTzGetDatum(stamp))));

	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		const char *kind = TextDatumGetCString(scan->values[EVENT_KIND]);

		if (DatumGetUInt64(scan->values[EVENT_TABLE_ID]) != 0 && strcmp(kind, "hold") != 0 &&
			strcmp(kind, "release hold") != 0)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot revert the commit of %s", timestamptz_to_str(stamp)),
					 reads_commit_log() ?
						 errdetail("It did more than write rows: its action was \"%s\".", kind) :
						 errdetail("It did more than write rows."),
					 errhint("relata.restore() puts rows back as they were at a time, and "
							 "relata.undrop() brings back a table.")));
	}
	relata_own_scan_end(scan);
}

static bool
is_kept(const Undo *undo, const char *column)
{
	foreach_ptr(const char, name, undo->kept_columns)
		if (strcmp(name, column) == 0)
			return true;
	return false;
}

static void
describe_columns(const Undo *undo, UndoTable *table)
{
	const Subject *subject = &table->subject;
	const RelataRevision *now = llast(table->stored->revisions);
	const RelataRevision *then = relata_revision_at(table->stored->revisions, undo->stamp);

	table->columns = palloc0_array(UndoColumn, list_length(subject->columns));
	foreach_ptr(const FormData_pg_attribute, attr, subject->columns)
	{
		const char *name = NameStr(attr->attname);
		UndoColumn column = {attr, getBaseType(attr->atttypid),
							 .free = attr->attgenerated || is_kept(undo, name),
							 .in_period = relata_subject_in_period(subject, attr)};

		if (column.in_period && !table->has_portions)
			continue;
		if (column.in_period && is_kept(undo, name))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("cannot keep column \"%s\" of table \"%s\"", name,
							get_rel_name(subject->relid)),
					 errdetail("It has the valid period, which the pieces of a row share.")));
		for (int i = 0; i < now->ncolumns; i++)
		{
			const RelataRevisionColumn *old = relata_revision_column(then, now->columns[i].id);

			if (strcmp(now->columns[i].name, name) != 0)
				continue;
			column.id = now->columns[i].id;
			column.free |= now->columns[i].excluded || (old != NULL && old->excluded);
			column.added = old == NULL || old->excluded || now->columns[i].excluded;
			column.retyped = old != NULL && old->slot != now->columns[i].slot;
		}
		table->columns[table->ncolumns++] = column;
	}
}

static void
open_table(Undo *undo, const Share *share)
{
	UndoTable *table;

	if (relata_table(share->relid) == NULL)
	{
		relata_undo_conflict(undo, NO_CHANGE,
							 "the commit wrote to a table that has since been dropped or released");
		return;
	}
	table = palloc0_object(UndoTable);
	table->subject = relata_subject(share->relid, RowExclusiveLock);
	if (table->subject.table_id != share->table_id)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent change of a table")));
	relata_read_context_require_present(share->relid);
	relata_returning_lock(share->relid);
	PushActiveSnapshot(GetLatestSnapshot());
	table->stored = relata_stored_table(share->table_id, GetActiveSnapshot());
	table->has_portions = !table->subject.has_companion || relata_has_period(&table->subject);
	table->began_rows = share->began_rows;
	table->later_commits = hash_create("relata undo commits", 8,
									   &(HASHCTL){.keysize = sizeof(TimestampTz),
												  .entrysize = sizeof(LaterCommit),
												  .hcxt = undo->context},
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	describe_columns(undo, table);
	if (relata_horizon(share->table_id, GetActiveSnapshot()).system_from >= undo->stamp)
		relata_undo_conflict(undo, NO_CHANGE,
							 psprintf("table \"%s\" no longer keeps the history of that time",
									  get_rel_name(share->relid)));
	else
		undo->tables = lappend(undo->tables, table);
	PopActiveSnapshot();
}

static int
compare_shares(const ListCell *a, const ListCell *b)
{
	Oid left = ((const Share *) lfirst(a))->relid;
	Oid right = ((const Share *) lfirst(b))->relid;

	return (left > right) - (left < right);
}

/*
 * Lock and describe the tables in which the commit is to be undone.  Raises an error if the caller
 * may not, or if the commit did more than write rows.
 */
void
relata_undo_open_tables(Undo *undo)
{
	bool knows_commit = reads_commit_log();
	List *shares;

	if (!read_shares(undo->stamp, &shares) && knows_commit)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("there is no commit of %s", timestamptz_to_str(undo->stamp)),
				 errhint("Give its system time exactly, with the microseconds.")));

	/* Before the locks, which would hold up others. */
	foreach_ptr(Share, share, shares)
	{
		share->relid = relata_stored_table_locate(share->table_id);
		if (may_undo_in(share->relid))
			knows_commit = true;
		else if (!list_member_oid(undo->kept_tables, share->relid))
			deny(undo->stamp);
	}
	if (!knows_commit)
		deny(undo->stamp);
	refuse_events(undo->stamp);
	list_sort(shares, compare_shares);
	foreach_ptr(const Share, share, shares)
		if (share->lists_rows && !list_member_oid(undo->kept_tables, share->relid))
			open_table(undo, share);
}
