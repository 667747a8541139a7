/*-------------------------------------------------------------------------
 * changed_columns.c
 *		The columns whose values at an earlier time a restore cannot go back to.
 *
 * A time query shows a default or NULL in a column that was added since.  It also shows NULL where
 * a change of type has made that of a value, and where the value was erased or excluded.  None of
 * these is what the table believed then.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/store/version_scan.h"
#include "core/table/column_map.h"
#include "feature/periods/changed_columns.h"

/* The stamp since which all revisions have kept a column; infinity if the last does not. */
static TimestampTz
kept_since(const List *revisions, int32 id)
{
	TimestampTz since = DT_NOEND;

	for (int i = list_length(revisions) - 1; i >= 0; i--)
	{
		const RelataRevision *revision = list_nth(revisions, i);
		const RelataRevisionColumn *column = relata_revision_column(revision, id);

		if (column == NULL || column->excluded)
			break;
		since = revision->stamp;
	}
	return since;
}

/* All of the table's columns, with what has become of each since a revision. */
static List *
columns_since(const List *revisions, const RelataRevision *then)
{
	const RelataRevision *now = llast(revisions);
	List *changed = NIL;

	for (int i = 0; i < now->ncolumns; i++)
	{
		const RelataRevisionColumn *new = &now->columns[i];
		const RelataRevisionColumn *old = relata_revision_column(then, new->id);
		ChangedColumn *column = palloc_object(ChangedColumn);

		if (old == NULL || old->excluded || new->excluded)
			*column = (ChangedColumn){.name = new->name,
									  .added_at = kept_since(revisions, new->id),
									  .new_slot = new->slot,
									  .id = new->id};
		else
			*column = (ChangedColumn){new->name, DT_NOBEGIN, makeStringInfo(), old->slot, new->slot,
									  new->id, false};
		changed = lappend(changed, column);
	}
	return changed;
}

/* A column that was added or retyped at some time before the table's first revision, or NULL. */
static const char *
changed_before_log(const RelataStoredTable *table)
{
	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table->history))
	{
		const RelataRevisionColumn *first = relata_revision_column(linitial(table->revisions),
																   column->id);

		if (first != NULL && (first->slot != first->id || first->existing != NULL ||
							  column->past != RELATA_PAST_AS_STORED))
			return column->name;
	}
	return NULL;
}

static bool
is_null(RelataVersionScan *scan, int32 slot)
{
	Oid type;
	bool isnull;

	relata_version_scan_value(scan, slot, &type, &isnull);
	return isnull;
}

/*
 * "undated" is a column that changed before the log began.  If a version of that time was not
 * imported, the table was restored from a dump by itself, and we cannot tell which came first.
 */
static void
examine_version(RelataVersionScan *scan, List *changed, const char *undated)
{
	const RelataVersion *version = relata_version_scan_current(scan);

	if (undated != NULL && !(version->tag.flags & RELATA_TAG_IMPORTED))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot restore to a time at which column \"%s\" may not have had its "
						"values",
						undated),
				 errdetail("The table came from a dump without its schema revisions, after that "
						   "column was added or retyped."),
				 errhint("Copy the values that you need from a time query.")));
	foreach_ptr(ChangedColumn, column, changed)
	{
		column->erased |= relata_tag_is_erased(&version->tag, column->id);
		if (column->lost_rows != NULL && column->old_slot != column->new_slot &&
			is_null(scan, column->new_slot) && !is_null(scan, column->old_slot))
			appendStringInfo(column->lost_rows, "," INT64_FORMAT, version->row_id);
	}
}

static void
examine_versions(RelataVersionScan *scan, List *changed, const char *undated)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (; relata_version_scan_next(scan) != NULL; MemoryContextReset(scratch))
		examine_version(scan, changed, undated);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * The ChangedColumns of a locked table since a time.  Lost values are looked for in the rows
 * whose ids the list points to, or in all if it is NIL.
 */
List *
relata_changed_columns(const Subject *subject, TimestampTz time, const List *row_ids)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const RelataStoredTable *table = relata_stored_table(subject->table_id, snapshot);
	const RelataRevision *then = relata_revision_at(table->revisions, time);
	const char *undated = time < then->stamp ? changed_before_log(table) : NULL;
	List *changed = columns_since(table->revisions, then);
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	ListCell *cell;

	for (int i = 0; i < Max(list_length(row_ids), 1); i++)
	{
		const int64 *id = row_ids != NIL ? list_nth(row_ids, i) : NULL;

		relata_version_scan_known(scan, id != NULL ? *id : 1, id != NULL ? *id : PG_INT64_MAX,
								  time);
		examine_versions(scan, changed, undated);
	}
	relata_version_scan_end(scan);
	foreach(cell, changed)
	{
		const ChangedColumn *column = lfirst(cell);

		if (column->lost_rows != NULL && column->lost_rows->len == 0 && !column->erased)
			changed = foreach_delete_current(changed, cell);
	}
	UnregisterSnapshot(snapshot);
	return changed;
}

/*
 * Find a column in a list of ChangedColumn.  NULL if every row can go back to
 * its old value there.
 */
const ChangedColumn *
relata_changed_column(const List *changed, const FormData_pg_attribute *attr)
{
	foreach_ptr(const ChangedColumn, column, changed)
		if (strcmp(column->name, NameStr(attr->attname)) == 0)
			return column;
	return NULL;
}
