/*-------------------------------------------------------------------------
 * version_scan.c
 *		Read a table's versions, wherever they are stored.  No privileges are checked here.
 *
 * This is for readers that are not SQL queries, such as the ledger, the change
 * feed and erasure.  It returns the live rows, then history, then the segments,
 * all under one snapshot.  reader_privileges.c says what a user may be shown.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/excluded.h"
#include "core/catalog/tables.h"
#include "core/clock/clock.h"
#include "core/store/heap_source.h"
#include "core/store/live_rows.h"
#include "core/store/old_snapshot.h"
#include "core/store/segment_source.h"
#include "core/store/version_scan.h"
#include "core/store/whereabouts.h"
#include "core/table/column_map.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "core/table/published.h"
#include "core/table/rewrite.h"
#include "core/table/shared_values.h"
#include "core/table/write.h"

typedef struct Source
{
	RelataHeapSource *heap;
	RelataLiveRows *rows; /* if the heap is a companion */
	AttrNumber *attnums;  /* by slot; 0 where it has none */
	Bitmapset *excluded;  /* the slots in which its rows have values that are not their versions' */

	RelataReleased *released; /* NULL until a version is removed */

	/* NULL until a version is changed. */
	RelataRewriter *rewriter;
	Bitmapset *emptied; /* the attnums of the change's slots */
} Source;

struct RelataVersionScan
{
	MemoryContext context;
	const RelataStoredTable *table;
	Snapshot snapshot;
	int32 last_slot;
	Oid *types; /* by slot */
	int nsources;
	Source *sources;			   /* history comes last */
	RelataSegmentSource *segments; /* read after it, with its columns; or NULL */

	RelataSelection selection;
	RelataWhereabouts *whereabouts; /* NULL if the partitions are few */
	bool located;					/* are only some of them to be read? */
	Bitmapset *places;				/* if so, which */
	bool at_edge;					/* must it begin or end at the selection's time? */
	int current;
	bool in_segments;
	TupleTableSlot *slot; /* the current version */
	RelataVersion version;

	/* The commit of the last imported version that was asked about. */
	TimestampTz import_from;
	TimestampTz import_commit;
};

static void
open_source(RelataVersionScan *scan, Oid relid, const List *map, BlockNumber live_pages)
{
	Source *source = &scan->sources[scan->nsources++];
	TupleDesc desc;

	source->heap = relata_heap_source_open(relid, scan->snapshot, live_pages);
	source->attnums = palloc0_array(AttrNumber, scan->last_slot + 1);
	if (relata_relation(relid)->is_companion)
		source->rows = relata_live_rows_open(scan->table->relid, scan->snapshot);
	desc = source->rows != NULL ? relata_live_rows_descriptor(source->rows) :
								  RelationGetDescr(source->heap->rel);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		int32 slot = attr->attisdropped ? 0 : relata_column_slot(map, NameStr(attr->attname));

		if (slot == 0 || slot > scan->last_slot)
			continue;
		source->attnums[slot] = attr->attnum;
		if (!source->heap->is_history &&
			relata_column_is_excluded(scan->table->relid, NameStr(attr->attname)))
			source->excluded = bms_add_member(source->excluded, slot);
		scan->types[slot] = getBaseType(attr->atttypid);
	}
}

/* The relations that have relata's columns for the live rows. */
static List *
live_heaps(const RelataStoredTable *table)
{
	List *leaves;

	if (!OidIsValid(table->relid))
		return NIL;
	leaves = relata_table_leaves(table->relid, AccessShareLock);
	if (relata_table(table->relid)->has_companion)
		return list_make1_oid(relata_table(table->relid)->companion);
	return leaves;
}

/*
 * Prepare to read a table's versions from its partitions, history and segments,
 * locking each for reading.  This transaction's pending history is written
 * first.  The snapshot must stay registered or active until the scan ends.
 *
 * Nothing is selected yet: call relata_version_scan_all() or one of its
 * siblings, as often as needed, and then relata_version_scan_next().
 */
RelataVersionScan *
relata_version_scan_begin(const RelataStoredTable *table, Snapshot snapshot)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata version scan",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RelataVersionScan *scan = palloc0_object(RelataVersionScan);
	List *leaves = live_heaps(table);
	List *map = relata_column_map_read(table->history);
	List *heaps = NIL;
	BlockNumber live_pages = 0;

	if (!IsInParallelMode())
		relata_flush_history();
	scan->context = context;
	scan->table = table;
	scan->snapshot = snapshot;
	scan->last_slot = relata_column_map_last_slot(table->history);
	scan->types = palloc0_array(Oid, scan->last_slot + 1);
	scan->sources = palloc0(sizeof(Source) * (list_length(leaves) + 1));
	foreach_oid(leaf, leaves)
	{
		open_source(scan, leaf, map, 0);
		heaps = lappend(heaps, scan->sources[scan->nsources - 1].heap);
		live_pages += RelationGetNumberOfBlocks(scan->sources[scan->nsources - 1].heap->rel);
	}
	scan->whereabouts = relata_whereabouts_begin(heaps);
	open_source(scan, table->history, map, live_pages);
	relata_require_fresh_snapshot(table->history, snapshot);
	scan->segments = relata_segment_source_open(table->history, snapshot);
	scan->current = scan->nsources;
	MemoryContextSwitchTo(caller);
	return scan;
}

/* End a scan and free it.  Removals and changes of versions in segments are written now. */
void
relata_version_scan_end(RelataVersionScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	for (int i = 0; i < scan->nsources; i++)
	{
		if (scan->sources[i].rewriter != NULL)
			relata_rewriter_end(scan->sources[i].rewriter);
		if (scan->sources[i].released != NULL)
			relata_released_end(scan->sources[i].released);
		if (scan->sources[i].rows != NULL)
			relata_live_rows_close(scan->sources[i].rows);
		relata_heap_source_close(scan->sources[i].heap);
	}
	if (scan->segments != NULL)
		relata_segment_source_close(scan->segments);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scan->context);
}

/* Go on to the first source, from this one on, that can have a selected version. */
static void
start_source(RelataVersionScan *scan, int source)
{
	if (scan->located && source < scan->nsources - 1)
	{
		source = bms_next_member(scan->places, source - 1);
		source = source >= 0 ? source : scan->nsources - 1;
	}
	scan->current = source;
	if (source < scan->nsources)
		relata_heap_source_start(scan->sources[source].heap, &scan->selection);
}

static void
start(RelataVersionScan *scan, RelataSelection selection, bool at_edge)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	selection.first_row = Max(selection.first_row, 1);
	scan->selection = selection;
	scan->at_edge = at_edge;
	scan->in_segments = false;

	/* This transaction's own versions may be newer than what is known of the partitions. */
	scan->located = scan->whereabouts != NULL && selection.latest_from < RELATA_PROVISIONAL &&
					relata_whereabouts_find(scan->whereabouts, selection.first_row,
											selection.last_row, &scan->places);
	start_source(scan, 0);
	MemoryContextSwitchTo(caller);
}

/* Restart the scan, selecting every version of the table. */
void
relata_version_scan_all(RelataVersionScan *scan)
{
	start(scan, (RelataSelection){1, PG_INT64_MAX, DT_NOEND, DT_NOBEGIN, true}, false);
}

/* Restart the scan, selecting all versions of the row ids from "first" to "last". */
void
relata_version_scan_rows(RelataVersionScan *scan, int64 first, int64 last)
{
	start(scan, (RelataSelection){first, last, DT_NOEND, DT_NOBEGIN, false}, false);
}

/* Restart the scan, selecting the versions of those row ids that a commit opened or closed. */
void
relata_version_scan_commit(RelataVersionScan *scan, int64 first, int64 last, TimestampTz stamp)
{
	start(scan, (RelataSelection){first, last, stamp, stamp, false}, true);
}

/*
 * Restart the scan, selecting the versions of those row ids that were opened, closed or known at
 * any time from one to another, both included.
 */
void
relata_version_scan_during(RelataVersionScan *scan, int64 first, int64 last, TimestampTz from,
						   TimestampTz until)
{
	start(scan, (RelataSelection){first, last, until, from, false}, false);
}

/*
 * Restart the scan, selecting the versions of those row ids that were known at
 * a system time.  For infinity, that means those that are still believed.
 */
void
relata_version_scan_known(RelataVersionScan *scan, int64 first, int64 last, TimestampTz time)
{
	start(scan, (RelataSelection){first, last, time, time == DT_NOEND ? time : time + 1, false},
		  false);
}

static bool
is_selected(const RelataVersionScan *scan)
{
	const RelataVersion *version = &scan->version;
	const RelataSelection *selection = &scan->selection;

	if (selection->sequential)
		return true;
	if (version->row_id < selection->first_row || version->row_id > selection->last_row)
		return false;
	if (scan->at_edge)
		return version->system_from == selection->latest_from ||
			   version->system_to == selection->earliest_to;
	return version->system_from <= selection->latest_from &&
		   version->system_to >= selection->earliest_to;
}

/* Give a companion's row the user's values.  False if the table has lost them. */
static bool
widen(RelataVersionScan *scan)
{
	RelataLiveRows *rows = scan->sources[scan->current].rows;

	if (rows != NULL)
		scan->slot = relata_live_rows_widen(rows, scan->slot);
	return scan->slot != NULL;
}

/*
 * Return the next selected version, in no particular order, or NULL at the end.
 * It is the scan's current version, which the functions below work on, until
 * the next call.
 */
const RelataVersion *
relata_version_scan_next(RelataVersionScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	while (scan->current < scan->nsources)
	{
		RelataHeapSource *heap = scan->sources[scan->current].heap;

		CHECK_FOR_INTERRUPTS();
		if (scan->in_segments)
			scan->slot = relata_segment_source_next(scan->segments);
		else
			scan->slot = relata_heap_source_next(heap) ? heap->slot : NULL;
		if (scan->slot != NULL)
		{
			/* A tag that was compressed is unpacked, and must not pile up here. */
			MemoryContextSwitchTo(caller);
			scan->version = relata_version_get(scan->slot, heap->attnums);
			if (is_selected(scan) && widen(scan))
				return &scan->version;
			MemoryContextSwitchTo(scan->context);
		}
		else if (heap->is_history && scan->segments != NULL && !scan->in_segments)
		{
			scan->in_segments = true;
			relata_segment_source_start(scan->segments, &scan->selection);
		}
		else
			start_source(scan, scan->current + 1);
	}
	MemoryContextSwitchTo(caller);
	return NULL;
}

/* The next row id that has a version; 0 if there is none. */
int64
relata_version_scan_row_after(RelataVersionScan *scan, int64 row_id)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	int64 next = scan->segments != NULL ? relata_segment_source_row_after(scan->segments, row_id) :
										  0;

	for (int i = 0; i < scan->nsources; i++)
	{
		int64 here = relata_heap_source_row_after(scan->sources[i].heap, row_id);

		if (here != 0 && (next == 0 || here < next))
			next = here;
	}
	MemoryContextSwitchTo(caller);
	return next;
}

/* Return the snapshot that the scan reads with. */
Snapshot
relata_version_scan_snapshot(const RelataVersionScan *scan)
{
	return scan->snapshot;
}

/* Return the version that relata_version_scan_next() last returned. */
const RelataVersion *
relata_version_scan_current(const RelataVersionScan *scan)
{
	return &scan->version;
}

/* Is the current version among the live rows, and not in history or a segment? */
bool
relata_version_scan_is_in_table(const RelataVersionScan *scan)
{
	return !scan->sources[scan->current].heap->is_history;
}

/*
 * Was the current version a live row, and not the successor of a deleted one?
 * This reads the column that queries go by, which the tag must agree with.
 */
bool
relata_version_scan_was_live(RelataVersionScan *scan)
{
	const RelataHeapSource *heap = scan->sources[scan->current].heap;

	return !heap->is_history || (!scan->slot->tts_isnull[heap->was_live - 1] &&
								 DatumGetBool(scan->slot->tts_values[heap->was_live - 1]));
}

/*
 * Return the revision that the current version was written in: the one in force
 * at its commit.
 */
const RelataRevision *
relata_version_scan_revision(RelataVersionScan *scan)
{
	const RelataVersion *version = &scan->version;
	const RelataRevision *first = linitial(scan->table->revisions);

	if (!(version->tag.flags & RELATA_TAG_IMPORTED) || list_length(scan->table->revisions) == 1)
		return relata_revision_at(scan->table->revisions, version->system_from);

	/* If the table was restored by itself, the event of that import is not here. */
	if (version->tag.loaded_at < first->stamp)
		return first;
	if (version->tag.loaded_at < scan->import_from || version->tag.loaded_at >= scan->import_commit)
	{
		scan->import_from = version->tag.loaded_at;
		scan->import_commit = relata_version_commit(version, scan->table->id);
	}
	return relata_revision_at(scan->table->revisions, scan->import_commit);
}

/* Did this transaction store it?  It must not be in a segment. */
bool
relata_version_scan_is_own(RelataVersionScan *scan)
{
	return relata_write_is_own(scan->sources[scan->current].heap->slot);
}

/*
 * Return the current version's tuple.  It has the columns of the relation that
 * it is in, or those of history if it comes from a segment.
 * For a live row with a companion, it has the root's version descriptor, and then any
 * dropped columns that the companion keeps.
 */
TupleTableSlot *
relata_version_scan_slot(RelataVersionScan *scan)
{
	return scan->slot;
}

static AttrNumber
attnum_of(const RelataVersionScan *scan, int32 slot)
{
	return slot > 0 && slot <= scan->last_slot ? scan->sources[scan->current].attnums[slot] :
												 InvalidAttrNumber;
}

/*
 * If the current version is in a segment, and its value in this column slot
 * does not read back, return its stored text and set *encoding.  Otherwise
 * return NULL.
 */
const char *
relata_version_scan_unread(RelataVersionScan *scan, int32 slot, int *encoding)
{
	const SegmentText *unread =
		scan->in_segments ? relata_segment_source_unread(scan->segments) : NULL;
	AttrNumber attnum = attnum_of(scan, slot);

	if (unread == NULL || attnum == InvalidAttrNumber)
		return NULL;
	*encoding = unread[attnum - 1].encoding;
	return unread[attnum - 1].string;
}

/*
 * Return the current version's value in a column slot (see column_map.c), and
 * its type.
 *
 * The value may be toasted.  The type is no domain, and is text for a type of the user's
 * that the table no longer has.  It is text too for a value that does not read back, or
 * bytea if the database's encoding lacks some of its characters.
 */
Datum
relata_version_scan_value(RelataVersionScan *scan, int32 slot, Oid *type, bool *isnull)
{
	Datum value = relata_version_scan_stored(scan, slot, type, isnull);

	*isnull = *isnull || bms_is_member(slot, scan->sources[scan->current].excluded);
	return *isnull ? (Datum) 0 : value;
}

/* The same, but a live row also gives what it now has in an excluded column. */
Datum
relata_version_scan_stored(RelataVersionScan *scan, int32 slot, Oid *type, bool *isnull)
{
	AttrNumber attnum = attnum_of(scan, slot);
	const char *unread;
	int encoding;

	*type = slot > 0 && slot <= scan->last_slot && OidIsValid(scan->types[slot]) ?
				scan->types[slot] :
				TEXTOID;
	*isnull = attnum == InvalidAttrNumber || scan->slot->tts_isnull[attnum - 1];
	if (!*isnull)
		return scan->slot->tts_values[attnum - 1];
	unread = relata_version_scan_unread(scan, slot, &encoding);
	if (unread == NULL)
		return (Datum) 0;
	*type = encoding == GetDatabaseEncoding() ? TEXTOID : BYTEAOID;
	*isnull = false;
	return CStringGetTextDatum(unread);
}

static TM_Result
delete_version(RelataVersionScan *scan, Relation rel)
{
	Source *source = &scan->sources[scan->current];
	ItemPointer tid = &source->heap->slot->tts_tid;
	TM_FailureData failure;

	if (source->rows != NULL && !relata_live_rows_remove(source->rows, source->heap->slot))
		return TM_Deleted;
	if (scan->version.system_from == RELATA_PROVISIONAL)
		return relata_delete_own_version(rel, tid, GetCurrentCommandId(true),
										 &failure, false);
	if (source->released == NULL)
		source->released = relata_released_begin(rel);
	return relata_shared_delete(source->released, tid, true, &failure);
}

/*
 * Remove the current version, leaving no history.  The caller's locks must keep
 * out all who might change it, including compaction.  A version in a segment
 * goes when the scan ends.
 */
void
relata_version_scan_remove(RelataVersionScan *scan)
{
	const RelataHeapSource *heap = scan->sources[scan->current].heap;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	LockRelation(heap->rel, RowExclusiveLock);
	if (scan->in_segments)
		relata_segment_source_remove(scan->segments);
	else if (delete_version(scan, heap->rel) != TM_Ok)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not remove a version of \"%s\", which has been moved or removed "
						"meanwhile",
						RelationGetRelationName(heap->rel)),
				 errhint("The transaction might succeed if retried.")));
	MemoryContextSwitchTo(caller);
}

/*
 * Raise a serialization failure for a version that is to be changed, but was
 * written or moved after the transaction's snapshot was taken.
 */
void
relata_version_refuse_moved(Relation rel)
{
	const RelataTable *stored = relata_relation(RelationGetRelid(rel));
	const RelataTable *table = stored->is_history ? relata_table_of_history(stored) : NULL;

	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not change a version of \"%s\", which has been written or moved since "
					"the snapshot was taken",
					table != NULL ? get_rel_name(table->relid) : RelationGetRelationName(rel)),
			 errhint("The transaction might succeed if retried.")));
}

static void
begin_changes(Source *source, const RelataVersionChange *change, int32 last_slot)
{
	Relation rel = source->heap->rel;

	LockRelation(rel, RowExclusiveLock);
	CheckCmdReplicaIdentity(rel, CMD_UPDATE);
	source->rewriter = relata_rewriter_begin(rel);
	if (!source->heap->is_history)
		relata_rewriter_changes_only(source->rewriter, source->heap->attnums[RELATA_TAG]);
	for (int32 slot = 1; slot <= last_slot; slot++)
	{
		AttrNumber attnum = source->heap->is_history ?
								source->attnums[slot] :
								relata_column_in(RelationGetDescr(rel),
												 relata_hidden_column_name(slot));

		if (bms_is_member(slot, change->slots) && attnum != InvalidAttrNumber)
			source->emptied = bms_add_member(source->emptied, attnum);
	}
}

static void
change_in_heap(const RelataVersionScan *scan, const RelataVersionChange *change, bool empties)
{
	const Source *source = &scan->sources[scan->current];
	Relation rel = source->heap->rel;
	TupleTableSlot *slot = source->heap->slot;
	RelataVersion version = scan->version;

	/* That snapshot would see the new tuple beside the one that it knows. */
	if (IsolationUsesXactSnapshot() &&
		!table_tuple_satisfies_snapshot(rel, slot, GetTransactionSnapshot()))
		relata_version_refuse_moved(rel);
	relata_write_require_stamp(rel, slot, &version);
	for (int attnum = -1; empties && (attnum = bms_next_member(source->emptied, attnum)) >= 0;)
		slot->tts_isnull[attnum - 1] = true;
	change->retag(&version, empties, change->argument);
	relata_rewriter_update(source->rewriter, slot, source->heap->attnums, &version);
	if (version.system_from == RELATA_PROVISIONAL || version.system_to == RELATA_PROVISIONAL)
	{
		RelataTable stored = source->rows != NULL ?
								 relata_companion_as_table(relata_table(scan->table->relid)) :
								 *relata_relation(RelationGetRelid(rel));

		relata_journal_add(rel, &stored, JOURNAL_OPEN, &slot->tts_tid, GetCurrentCommandId(true));
	}
}

/*
 * Change the current version where it is, making no new version and firing no
 * trigger.  "empties" asks for values to be erased, which a live version loses only in
 * columns that were dropped.  The caller has kept out writers and compaction, and
 * passes the same change throughout the scan.  Leaks into the current memory
 * context.
 */
void
relata_version_scan_change(RelataVersionScan *scan, const RelataVersionChange *change, bool empties)
{
	Source *source = &scan->sources[scan->current];
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	Assert(source->heap->is_history || source->rows != NULL || !empties);
	if (source->rewriter == NULL)
		begin_changes(source, change, scan->last_slot);
	if (scan->in_segments)
		relata_segment_source_change(scan->segments, change, source->emptied, empties);
	MemoryContextSwitchTo(caller);
	if (!scan->in_segments)
		change_in_heap(scan, change, empties);
}
