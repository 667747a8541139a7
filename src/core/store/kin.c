/*-------------------------------------------------------------------------
 * kin.c
 *		The row ids under which one table has kept one row.
 *
 * A portion write cuts pieces from a row, and a restore brings a deleted row back.  Each gets a
 * new row id, and names its source as its origin.  For holds and erasure they are one row.
 *
 * An origin alone proves nothing: INSERT ... SELECT gives one to a new row that is merely like
 * another, and any writer can state one.  So the two versions are compared.
 *
 * Where no stored version has the link, relata.kin_log does: for a version that was removed while
 * other versions of either row stay, and for a piece that names what its row was derived from.
 *
 * Nothing indexes origins.  One scan sorts the table's links by row id.  An origin is nearly
 * always the older row, so a pass down the links and one up them find almost all.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/common/own_scan.h"
#include "core/store/kin.h"
#include "core/store/removed_rows.h"
#include "core/store/row_search.h"
#include "core/value/type_parts.h"

#define LOG_NAME "kin_log"

enum
{
	KIN_TABLE_ID,
	KIN_ROW,
	KIN_SYSTEM_FROM,
	KIN_ORIGIN_ROW,
	KIN_COLUMNS
};

/* A version whose origin is in another row of its table.  Each of these is a bigint. */
enum
{
	LINK_ROW,
	LINK_SYSTEM_FROM,
	LINK_ORIGIN_ROW,
	LINK_ORIGIN_SYSTEM_FROM,
	LINK_IS_PIECE,
	LINK_IS_LOGGED,
	LINK_COLUMNS
};

/* What it takes to compare the two ends of a link. */
struct RelataKinJudge
{
	const RelataStoredTable *table;
	RelataVersionScan *derived;
	RelataVersionScan *origin;
};

typedef struct Search
{
	const RelataStoredTable *table;
	Tuplesortstate *links;
	TupleTableSlot *link;
	const RelataIdSet *given;
	HTAB *added; /* of row ids */
	RelataKinJudge *judge;
} Search;

/* How a version compares with its origin. */
typedef struct Likeness
{
	bool has_key;
	bool same_key;
	bool same_rest;
} Likeness;

/* False if the version has no origin in another row of its table. */
static bool
read_link(const RelataVersion *version, uint64 table_id, int64 *link)
{
	RelataRef origin = relata_version_origin(version, table_id);

	link[LINK_ROW] = version->row_id;
	link[LINK_SYSTEM_FROM] = version->system_from;
	link[LINK_ORIGIN_ROW] = origin.row_id;
	link[LINK_ORIGIN_SYSTEM_FROM] = origin.system_from;
	link[LINK_IS_PIECE] = version->tag.flags & RELATA_TAG_PIECE;
	link[LINK_IS_LOGGED] = false;
	return origin.table_id == table_id && origin.row_id != version->row_id;
}

static void
put_link(Search *search, const int64 *link)
{
	ExecClearTuple(search->link);
	for (int i = 0; i < LINK_COLUMNS; i++)
	{
		search->link->tts_values[i] = Int64GetDatum(link[i]);
		search->link->tts_isnull[i] = false;
	}
	tuplesort_puttupleslot(search->links, ExecStoreVirtualTuple(search->link));
}

static bool
collect_link(RelataVersionScan *scan, void *argument)
{
	Search *search = argument;
	int64 link[LINK_COLUMNS];

	if (read_link(relata_version_scan_current(scan), search->table->id, link))
		put_link(search, link);
	return false;
}

/* The log is missing until the extension is updated. */
static void
collect_logged_links(Search *search)
{
	RelataOwnScan *scan;

	if (!OidIsValid(relata_extension_relid(LOG_NAME)))
		return;
	scan = relata_own_scan_begin(LOG_NAME, AccessShareLock, NULL,
								 KEYS(KEY_INT8(KIN_TABLE_ID + 1, search->table->id)));
	while (relata_own_scan_next(scan, ForwardScanDirection))
	{
		int64 link[LINK_COLUMNS] = {[LINK_ROW] = DatumGetInt64(scan->values[KIN_ROW]),
									[LINK_ORIGIN_ROW] = DatumGetInt64(scan->values[KIN_ORIGIN_ROW]),
									[LINK_IS_LOGGED] = true};

		put_link(search, link);
	}
	relata_own_scan_end(scan);
}

/*
 * Record that two ids belong to one row.  "system_from" is that of the version that had the link,
 * or -infinity if none had.  Call this at most once for each.
 */
void
relata_kin_note(uint64 table_id, int64 row_id, TimestampTz system_from, int64 origin_row_id)
{
	Datum values[KIN_COLUMNS] = {UInt64GetDatum(table_id), Int64GetDatum(row_id),
								 TimestampTzGetDatum(system_from), Int64GetDatum(origin_row_id)};
	bool nulls[KIN_COLUMNS] = {0};

	if (OidIsValid(relata_extension_relid(LOG_NAME)))
		relata_extension_insert(LOG_NAME, values, nulls);
}

/* Put a scan on a version, or if that has expired on another of its row.  NULL if there is none. */
static const RelataVersion *
find_version(RelataVersionScan *scan, int64 row_id, TimestampTz system_from)
{
	const RelataVersion *version;

	relata_version_scan_commit(scan, row_id, row_id, system_from);
	while ((version = relata_version_scan_next(scan)) != NULL)
		if (version->system_from == system_from)
			return version;
	relata_version_scan_rows(scan, row_id, row_id);
	return relata_version_scan_next(scan);
}

static char *
value_text(RelataVersionScan *scan, int32 slot)
{
	Oid type;
	bool isnull;
	Datum value = relata_version_scan_value(scan, slot, &type, &isnull);

	return isnull ? NULL : relata_value_output(value, type);
}

/* Compare the two scans' versions, in the columns that both had and neither has lost. */
static Likeness
compare_versions(const RelataKinJudge *judge)
{
	const RelataRevision *revision = relata_version_scan_revision(judge->derived);
	const RelataRevision *earlier = relata_version_scan_revision(judge->origin);
	Likeness likeness = {.same_key = true, .same_rest = true};

	for (int i = 0; i < revision->ncolumns; i++)
	{
		const RelataRevisionColumn *column = &revision->columns[i];
		const char *new;
		const char *old;
		bool same;

		if (relata_revision_column(earlier, column->id) == NULL || column->excluded ||
			relata_revision_column(earlier, column->id)->excluded ||
			relata_tag_is_erased(&relata_version_scan_current(judge->derived)->tag, column->id) ||
			relata_tag_is_erased(&relata_version_scan_current(judge->origin)->tag, column->id))
			continue;
		new = value_text(judge->derived, column->slot);
		old = value_text(judge->origin, column->slot);
		same = new == NULL || old == NULL ? new == old : strcmp(new, old) == 0;
		likeness.has_key |= column->key_position > 0;
		if (column->key_position > 0)
			likeness.same_key &= same;
		else
			likeness.same_rest &= same;
	}
	return likeness;
}

/* Do the two ends of a link belong to one row? */
static bool
is_same_row(const RelataKinJudge *judge, const int64 *link)
{
	const RelataVersion *derived =
		find_version(judge->derived, link[LINK_ROW], link[LINK_SYSTEM_FROM]);
	const RelataVersion *origin =
		find_version(judge->origin, link[LINK_ORIGIN_ROW], link[LINK_ORIGIN_SYSTEM_FROM]);
	Oid relid = judge->table->relid;
	Likeness likeness;

	if (derived == NULL || origin == NULL)
		return link[LINK_IS_PIECE] != 0;
	likeness = compare_versions(judge);

	/* A trigger may give a piece a key of its own. */
	if (link[LINK_IS_PIECE] != 0)
		return likeness.same_key || likeness.same_rest;

	/* A restore keeps the period.  The periods of a timeline key may be different people's. */
	if (derived->valid_from == origin->valid_from)
		return likeness.has_key ? likeness.same_key : likeness.same_rest;
	return likeness.has_key && likeness.same_key && OidIsValid(relid) &&
		   !relata_table(relid)->has_timeline_key;
}

/* Call this before any version is removed.  The snapshot must outlast the judge. */
RelataKinJudge *
relata_kin_judge_begin(const RelataStoredTable *table, Snapshot snapshot)
{
	RelataKinJudge *judge = palloc_object(RelataKinJudge);

	judge->table = table;
	judge->derived = relata_version_scan_begin(table, snapshot);
	judge->origin = relata_version_scan_begin(table, snapshot);
	return judge;
}

/* Keep the link of a version that is about to be removed.  This leaks. */
void
relata_kin_preserve(const RelataKinJudge *judge, const RelataVersion *version)
{
	int64 link[LINK_COLUMNS];

	if (read_link(version, judge->table->id, link) && is_same_row(judge, link))
		relata_kin_note(judge->table->id, version->row_id, version->system_from,
						link[LINK_ORIGIN_ROW]);
}

/* End the judge's version scans, and free it. */
void
relata_kin_judge_end(RelataKinJudge *judge)
{
	relata_version_scan_end(judge->origin);
	relata_version_scan_end(judge->derived);
	pfree(judge);
}

static bool
is_member(const Search *search, int64 row_id)
{
	return relata_id_set_overlaps(search->given, row_id, row_id) ||
		   hash_search(search->added, &row_id, HASH_FIND, NULL) != NULL;
}

/* Go through the sorted links once.  Returns whether that added a row. */
static bool
follow_links(Search *search, bool forward, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	long before = hash_get_num_entries(search->added);

	while (tuplesort_gettupleslot(search->links, forward, false, search->link, NULL))
	{
		int64 link[LINK_COLUMNS];

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(search->link);
		for (int i = 0; i < LINK_COLUMNS; i++)
			link[i] = DatumGetInt64(search->link->tts_values[i]);
		if (is_member(search, link[LINK_ROW]) == is_member(search, link[LINK_ORIGIN_ROW]))
			continue;
		if (link[LINK_IS_LOGGED] || is_same_row(search->judge, link))
		{
			hash_search(search->added, &link[LINK_ROW], HASH_ENTER, NULL);
			hash_search(search->added, &link[LINK_ORIGIN_ROW], HASH_ENTER, NULL);
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	return hash_get_num_entries(search->added) > before;
}

static void
sort_links(Search *search)
{
	TupleDesc desc = CreateTemplateTupleDesc(LINK_COLUMNS);
	AttrNumber attnum = LINK_ROW + 1;
	Oid less = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	for (int i = 0; i < LINK_COLUMNS; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, INT8OID, -1, 0);
	search->link = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	search->links = tuplesort_begin_heap(desc, 1, &attnum, &less, &collation, &nulls_first,
										 work_mem, NULL, TUPLESORT_RANDOMACCESS);
	relata_rows_passing(search->table, NULL, collect_link, search);
	collect_logged_links(search);
	tuplesort_performsort(search->links);
}

/*
 * Add to a normalized set all the ids that its rows have had, or were cut into.  This reads the
 * whole table, with the active snapshot.
 */
void
relata_rows_add_kin(const RelataStoredTable *table, RelataIdSet *rows)
{
	Search search = {.table = table, .given = rows};
	MemoryContext scratch;
	HASH_SEQ_STATUS all;
	const int64 *row_id;
	bool grew;

	if (rows->count == 0 || relata_id_set_size(rows) == PG_INT64_MAX)
		return;
	search.added =
		relata_hash_create("relata kin", sizeof(int64), sizeof(int64), CurrentMemoryContext);
	sort_links(&search);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "relata link", ALLOCSET_DEFAULT_SIZES);
	search.judge = relata_kin_judge_begin(table, GetActiveSnapshot());
	do
	{
		grew = follow_links(&search, true, scratch);
		grew |= follow_links(&search, false, scratch);
	} while (grew);
	relata_kin_judge_end(search.judge);
	ExecDropSingleTupleTableSlot(search.link);
	tuplesort_end(search.links);
	MemoryContextDelete(scratch);

	hash_seq_init(&all, search.added);
	while ((row_id = hash_seq_search(&all)) != NULL)
		relata_id_set_add(rows, *row_id, *row_id);
	hash_destroy(search.added);
	relata_id_set_normalize(rows);
}
