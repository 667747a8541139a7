/*-------------------------------------------------------------------------
 * key_scan.c
 *		Walk the believed rows of one key, back through valid time.
 *
 * The scan is of one relation: a table, a partition or history.  It uses a dirty
 * snapshot, so it also finds what others have yet to commit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/relscan.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/table/history_index.h"
#include "core/table/key_scan.h"

/* Is it a btree on just the key's columns and the period's start, in any order? */
static bool
index_fits(Relation rel, Relation index, const RelataKey *key, AttrNumber start, bool history)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	int in_key = 0;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		ncolumns != key->ncolumns + 1)
		return false;
	if (history ? !relata_index_is_of_some_believed(index) :
				  !index->rd_index->indisunique ||
					  !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	for (int i = 0; i < ncolumns; i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];
		Form_pg_attribute attr = attnum > 0 ? TupleDescAttr(RelationGetDescr(rel), attnum - 1) :
											  NULL;

		if (attr == NULL || index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] != attr->attcollation ||
			index->rd_opfamily[i] !=
				lookup_type_cache(attr->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
		if (relata_key_has_column(key, NameStr(attr->attname)))
			in_key++;
		else if (attnum != start)
			return false;
	}
	return in_key == key->ncolumns;
}

/* Rule out most indexes without the cost of locking them. */
static bool
may_fit(Oid index_oid, const RelataKey *key, bool history)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_oid));
	bool fits;

	if (tuple == NULL)
		return false;
	fits = ((Form_pg_index) GETSTRUCT(tuple))->indnkeyatts == key->ncolumns + 1 &&
		   heap_attisnull(tuple, Anum_pg_index_indpred, NULL) != history;
	ReleaseSysCache(tuple);
	return fits;
}

static Relation
open_index(Relation rel, const RelataKey *key, AttrNumber start, bool history)
{
	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index;

		if (!may_fit(index_oid, key, history))
			continue;
		index = index_open(index_oid, AccessShareLock);
		if (index_fits(rel, index, key, start, history))
			return index;
		index_close(index, AccessShareLock);
	}
	if (history && !key->timeline)
		return NULL;
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("\"%s\" lacks the index for key \"%s\"", RelationGetRelationName(rel),
					NameStr(key->name)),
			 errhint("Call relata.configure() on the table to make its indexes again.")));
}

/*
 * Prepare to search a relation by a key, taking AccessShareLock on it.  Key
 * values will come from rows with the descriptor "source".  Returns NULL if the
 * relation is history and has no index for the key; for a timeline key that is
 * an error.
 */
RelataKeyScan *
relata_key_scan_begin(Oid relid, const RelataKey *key, TupleDesc source)
{
	RelataKeyScan *scan = palloc0_object(RelataKeyScan);
	const RelataTable *table = &scan->table;

	scan->context = CurrentMemoryContext;
	scan->rel = table_open(relid, AccessShareLock);
	scan->table = *relata_relation(relid);
	scan->start = relata_has_period(table) ? get_attnum(relid, relata_table_start_column(table)) :
											 table->attnums[RELATA_VALID_FROM];
	scan->index = open_index(scan->rel, key, scan->start, table->is_history);
	if (scan->index == NULL)
	{
		table_close(scan->rel, NoLock);
		return NULL;
	}
	scan->nkeys = key->ncolumns + 1;
	for (int i = 0; i < scan->nkeys; i++)
	{
		AttrNumber attnum = scan->index->rd_index->indkey.values[i];
		bool is_time = attnum == scan->start;
		StrategyNumber strategy = is_time ? BTLessStrategyNumber : BTEqualStrategyNumber;
		Oid type = scan->index->rd_opcintype[i];
		Oid operator= get_opfamily_member(scan->index->rd_opfamily[i], type, type,
										  (int16) strategy);

		ScanKeyEntryInitialize(&scan->keys[i], 0, (AttrNumber) (i + 1), strategy, InvalidOid,
							   scan->index->rd_indcollation[i], get_opcode(operator), (Datum) 0);
		if (!is_time)
			scan->sources[i] =
				relata_column_in(source,
								 NameStr(TupleDescAttr(RelationGetDescr(scan->rel), attnum - 1)
											 ->attname));
	}
	InitDirtySnapshot(scan->dirty);
	scan->slot = table_slot_create(scan->rel, NULL);
	scan->scan = index_beginscan(scan->rel, scan->index, &scan->dirty, NULL, scan->nkeys, 0);
	return scan;
}

/* Find rows with the key of "source", in which NULL equals NULL, that begin before a time. */
void
relata_key_scan_start(RelataKeyScan *scan, TupleTableSlot *source, TimestampTz before)
{
	bool own = relata_has_period(&scan->table);
	Datum limit = own ? relata_period_first_value(&scan->table.period, before) :
						TimestampTzGetDatum(before);
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	for (int i = 0; i < scan->nkeys; i++)
	{
		bool is_time = scan->sources[i] == InvalidAttrNumber;
		bool isnull = false;

		scan->keys[i].sk_argument = is_time ? limit :
											  slot_getattr(source, scan->sources[i], &isnull);
		scan->keys[i].sk_flags = isnull ? SK_ISNULL | SK_SEARCHNULL : 0;
		if (own && is_time &&
			!TupleDescAttr(RelationGetDescr(scan->rel), scan->start - 1)->attnotnull)
			scan->open_start = &scan->keys[i];
	}
	scan->completions = compat_transactions_completed();
	scan->dead = 0;
	index_rescan(scan->scan, scan->keys, scan->nkeys, NULL, 0);
	MemoryContextSwitchTo(caller);
}

static bool
fetch_next(RelataKeyScan *scan)
{
	IndexScanDesc index = scan->scan;

	while (index->xs_heap_continue || index_getnext_tid(index, BackwardScanDirection) != NULL)
	{
		uint64 place = (uint64) ItemPointerGetBlockNumber(&index->xs_heaptid) << 16 |
					   ItemPointerGetOffsetNumber(&index->xs_heaptid);

		if (index_fetch_heap(index, scan->slot))
			return true;
		if (!index->kill_prior_tuple)
			scan->dead = hash_combine64(scan->dead, place);
	}

	/* A NULL start is the earliest of all, but no comparison finds it. */
	if (scan->open_start == NULL)
		return false;
	scan->open_start->sk_flags = SK_ISNULL | SK_SEARCHNULL;
	scan->open_start = NULL;
	index_rescan(index, scan->keys, scan->nkeys, NULL, 0);
	return fetch_next(scan);
}

/*
 * Can the search that has just ended be trusted to have missed no row? If not,
 * repeat it.
 *
 * An update that commits after an index page was read leaves us the dead tuple, and not
 * its successor.  So a search counts only if no transaction ended during it, or if all
 * that it found dead was so in the search before.
 */
bool
relata_key_scan_was_whole(RelataKeyScan *scan)
{
	bool whole = scan->dead == 0 || scan->dead == scan->dead_before ||
				 scan->completions == compat_transactions_completed();

	scan->dead_before = scan->dead;
	return whole;
}

/* A row's version, as far as a key needs it.  A table with a companion gives only the period. */
RelataVersion
relata_key_version(const RelataTable *table, TupleTableSlot *row)
{
	RelataVersion version = {0};

	if (!table->has_companion)
		return relata_version_get(row, table->attnums);
	relata_version_take_period(&version, table, row);
	return version;
}

/*
 * Fetch the next row, in descending order of valid_from, or return false.
 * scan->unsettled is set to the transaction in progress that is inserting or
 * deleting it, if any.
 */
bool
relata_key_scan_next(RelataKeyScan *scan, RelataVersion *version)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	bool found = fetch_next(scan);

	MemoryContextSwitchTo(caller);
	if (!found)
		return false;
	scan->unsettled = TransactionIdIsValid(scan->dirty.xmin) ? scan->dirty.xmin : scan->dirty.xmax;
	*version = relata_key_version(&scan->table, scan->slot);
	return true;
}

/* End the scan.  Its locks are kept until the transaction ends. */
void
relata_key_scan_end(RelataKeyScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->rel, NoLock);
}
