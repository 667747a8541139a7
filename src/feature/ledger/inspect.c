/*-------------------------------------------------------------------------
 * inspect.c
 *		Check what a version's entries leave out.
 *
 * Queries also depend on where a version is stored, and on what it holds in columns that
 * were added after it was written.  Both change in honest use, so neither is hashed, but
 * both follow from what is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/bitmapset.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/clock/clock.h"
#include "core/table/column_map.h"
#include "feature/ledger/converted.h"
#include "feature/ledger/inspect.h"

/* One change to the catalog can affect every row. */
#define REPORTS_PER_TABLE 100

typedef struct AddedColumn
{
	const RelataRevisionColumn *column;
	const RelataRevision *revision; /* the first that has it */
	bool everywhere;				/* is its value for existing rows in every earlier version? */
} AddedColumn;

static bool
shows_default_everywhere(const List *map, int32 slot)
{
	foreach_ptr(const RelataMappedColumn, column, map)
		if (column->slot == slot)
			return column->past == RELATA_PAST_DEFAULT;
	return false;
}

static List *
added_columns(const RelataStoredTable *table)
{
	const List *map = relata_column_map_read(table->history);
	Bitmapset *seen = NULL;
	List *added = NIL;

	foreach_ptr(const RelataRevision, revision, table->revisions)
	{
		for (int i = 0; i < revision->ncolumns; i++)
		{
			AddedColumn column = {&revision->columns[i], revision,
								  shows_default_everywhere(map, revision->columns[i].slot)};

			if (foreach_current_index(revision) > 0 && !bms_is_member(column.column->id, seen) &&
				!relata_column_was_retyped(column.column))
				added = lappend(added, relata_copy(column));
			seen = bms_add_member(seen, column.column->id);
		}
	}
	return added;
}

/*
 * Do the table's name and column map agree with its last revision?  Values are
 * hashed by slot, but queries find them by name, so a changed map would go
 * unnoticed otherwise.
 */
static bool
has_last_shape(const RelataStoredTable *table)
{
	const RelataRevision *last = llast(table->revisions);
	const List *map = relata_column_map_read(table->history);

	for (int i = 0; i < last->ncolumns; i++)
		if (relata_column_slot(map, last->columns[i].name) != last->columns[i].slot)
			return false;
	return list_length(map) == last->ncolumns &&
		   (!OidIsValid(table->relid) || strcmp(get_rel_name(table->relid), last->table_name) == 0);
}

/*
 * The rows that stayed live got the column's value for existing rows.  Other versions may have a
 * null instead if that was no constant, if release 1.0 added the column, or if it is gone.
 */
static bool
has_added_value(RelataEncoder *encoder, RelataVersionScan *scan, const AddedColumn *added)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	bool stayed_live = version->system_to > added->revision->stamp &&
					   !(version->tag.flags & RELATA_TAG_ENDED);

	if (relata_tag_is_erased(&version->tag, added->column->id))
		return relata_encoder_value_is(encoder, scan, added->column->slot, NULL);
	return relata_encoder_value_is(encoder, scan, added->column->slot, added->column->existing) ||
		   (!stayed_live && !added->everywhere &&
			relata_encoder_value_is(encoder, scan, added->column->slot, NULL));
}

static void
report(RelataInspection *inspection, const RelataVersion *version, TimestampTz commit,
	   const char *what)
{
	relata_fault(inspection->faults, inspection->reading.table_id, commit, "versions changed",
				 psprintf("A version of row %lld %s.%s", (long long) version->row_id, what,
						  ++inspection->reported == REPORTS_PER_TABLE ?
							  " Further such faults of this table are left out." :
							  ""));
}

static void
inspect_version(RelataTableReading *reading, RelataVersionScan *scan, TimestampTz commit)
{
	RelataInspection *inspection = (RelataInspection *) reading;
	const RelataVersion *version = relata_version_scan_current(scan);
	bool ended = (version->tag.flags & RELATA_TAG_ENDED) != 0;

	if (!inspection->prepared)
	{
		inspection->added = added_columns(reading->table);
		if (!has_last_shape(reading->table))
			relata_fault(inspection->faults, reading->table_id, RELATA_NO_COMMIT, "schema changed",
						 "The table or its columns are not named as its last revision has them.");
	}
	inspection->prepared = true;
	if (inspection->reported >= REPORTS_PER_TABLE)
		return;
	if (relata_version_scan_is_in_table(scan) != (version->system_to == DT_NOEND && !ended) ||
		relata_version_scan_was_live(scan) == ended || version->system_to <= version->system_from ||
		(version->system_to == DT_NOEND && version->tag.ended_by != 0))
	{
		report(inspection, version, commit,
			   "is stored in a way that its times and its tag rule out");
		return;
	}
	foreach_ptr(const AddedColumn, added, inspection->added)
	{
		if (added->revision->stamp != RELATA_PROVISIONAL &&
			added->revision->number > relata_version_scan_revision(scan)->number &&
			!has_added_value(reading->encoder, scan, added))
		{
			report(inspection, version, commit,
				   psprintf("has a value in column \"%s\" that it was never given",
							added->column->name));
			return;
		}
	}
}

/*
 * Set up the reading of a whole table for relata_table_gather(), so that each
 * version is also checked as this file describes.  Faults go to "faults".
 */
RelataInspection
relata_inspection(uint64 table_id, RelataFaults *faults)
{
	return (RelataInspection){.reading = {.table_id = table_id,
										  .after = DT_NOBEGIN,
										  .whole = true,
										  .inspect = inspect_version},
							  .faults = faults};
}
