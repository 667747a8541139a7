/*-------------------------------------------------------------------------
 * fill_defaults.c
 *		relata.fill_defaults(): mend the past of the columns that release 1.0 added.
 *
 * Release 1.0 gave a constant default only to the rows that were live.  The versions that were in
 * history have NULL, which is not sealed, since it is outside their own shape.  Exhibits have
 * sealed what they read, though, so a column is left alone if that would change.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/ddl/adopt.h"
#include "core/ddl/history_relation.h"
#include "core/segment/remove.h"
#include "core/store/holds.h"
#include "core/store/old_snapshot.h"
#include "core/store/version_scan.h"
#include "core/table/column_map.h"

/* A column whose default some versions may lack. */
typedef struct Gap
{
	const RelataMappedColumn *column;
	TimestampTz added_at;
	int64 versions;		 /* that lack it */
	const char *exhibit; /* one that reads such a version, or NULL */
	AttrNumber attnum;	 /* in history */
	Datum value;
} Gap;

typedef struct Filling
{
	RelataTable history;
	List *gaps;
} Filling;

static List *
possible_gaps(const RelataStoredTable *table)
{
	List *gaps = NIL;

	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table->history))
	{
		const RelataRevision *first = relata_revision_adding(table->revisions, column->id);
		Gap *gap;

		if (column->existing == NULL || column->past != RELATA_PAST_AS_STORED || first == NULL)
			continue;
		gap = palloc0_object(Gap);
		gap->column = column;
		gap->added_at = first->stamp;
		gaps = lappend(gaps, gap);
	}
	return gaps;
}

static void
count_version(Gap *gap, RelataVersionScan *scan, const List *pins)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	Oid type;
	bool isnull;

	relata_version_scan_value(scan, gap->column->slot, &type, &isnull);
	if (!isnull || relata_tag_is_erased(&version->tag, gap->column->id) ||
		relata_version_scan_revision(scan)->stamp >= gap->added_at)
		return;
	gap->versions++;
	foreach_ptr(const RelataPin, pin, pins)
		if (version->system_from <= pin->to && version->system_to > pin->from)
			gap->exhibit = pin->exhibit;
}

static void
count_versions(const RelataStoredTable *table, List *gaps, Snapshot snapshot)
{
	List *pins = relata_pinned_times(table->id);
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;

	relata_version_scan_all(scan);
	caller = MemoryContextSwitchTo(scratch);
	for (; relata_version_scan_next(scan) != NULL; MemoryContextReset(scratch))
		foreach_ptr(Gap, gap, gaps)
			count_version(gap, scan, pins);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	relata_version_scan_end(scan);
}

/*
 * Select the columns that have versions to fill, and look up their defaults.
 * Warns of those that an exhibit keeps from being filled.
 */
static List *
real_gaps(Oid history, List *gaps)
{
	Relation rel = table_open(history, AccessExclusiveLock);
	List *real = NIL;

	foreach_ptr(Gap, gap, gaps)
	{
		if (gap->exhibit != NULL)
			ereport(WARNING,
					(errmsg("could not fill the past of column \"%s\" in %s", gap->column->name,
							relata_qualified_name(history)),
					 errdetail("Exhibit \"%s\" has sealed versions that lack its default.",
							   gap->exhibit),
					 errhint("Call relata.fill_defaults() once that exhibit is dropped.")));
		else if (gap->versions > 0)
		{
			gap->attnum = get_attnum(history, gap->column->name);
			gap->value = relata_column_default(rel, gap->attnum);
			real = lappend(real, gap);
		}
	}
	table_close(rel, NoLock);
	return real;
}

static void
fill_version(TupleTableSlot *slot, void *argument)
{
	const Filling *filling = argument;
	RelataVersion version = relata_version_get(slot, filling->history.attnums);
	TimestampTz commit = relata_version_commit(&version, filling->history.id);

	foreach_ptr(const Gap, gap, filling->gaps)
	{
		if (commit >= gap->added_at || !slot->tts_isnull[gap->attnum - 1] ||
			relata_tag_is_erased(&version.tag, gap->column->id))
			continue;
		slot->tts_values[gap->attnum - 1] = gap->value;
		slot->tts_isnull[gap->attnum - 1] = false;
	}
}

PG_FUNCTION_INFO_V1(relata_fill_defaults);
/*
 * SQL function relata.fill_defaults(): show the defaults of columns that
 * release 1.0 added in every earlier version.  Returns the number of columns
 * that it has filled.
 */
Datum
relata_fill_defaults(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	const RelataStoredTable *table;
	Snapshot snapshot;
	Filling filling;

	relata_lock_as_owner(relid);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	table = relata_stored_table_named(relid, snapshot);
	filling = (Filling){*relata_relation(table->history), possible_gaps(table)};
	if (filling.gaps != NIL)
		count_versions(table, filling.gaps, snapshot);
	UnregisterSnapshot(snapshot);
	filling.gaps = real_gaps(table->history, filling.gaps);
	if (filling.gaps == NIL)
		PG_RETURN_INT32(0);

	/* A mirror's segments are its publisher's to change. */
	if (!relata_is_mirror(relata_relation(relid)))
		relata_segments_expand(table->history, false);
	relata_history_rewrite(table->history, fill_version, &filling);
	relata_shut_out_old_snapshots(table->history);
	PG_RETURN_INT32(list_length(filling.gaps));
}
