/*-------------------------------------------------------------------------
 * matches.c
 *		The rows that a portion write will change, found and locked in advance.
 *
 * They are sorted, within work_mem.  That brings together the portions of one row, in
 * order of time, and gives all writers the same order in which to lock rows.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/tables.h"
#include "core/query/own_columns.h"
#include "core/table/splits.h"
#include "core/table/tag.h"
#include "feature/portion/key_lock.h"
#include "feature/portion/matches.h"
#include "feature/portion/portion.h"

struct RelataMatches
{
	ModifyTableState *modify;
	RelataTable table;
	Tuplesortstate *sort; /* NULL if there are none */
	TupleTableSlot *sorted;
	TupleTableSlot *slot;
	RelataKeySet keys;
	bool has[2]; /* any that are live, and ended */
	bool reading_ended;

	/* Columns of the plan. */
	AttrNumber ctid;
	AttrNumber from;
	AttrNumber tag;
};

static bool
is_ended(const RelataMatches *matches, TupleTableSlot *slot)
{
	bool isnull;

	return matches->tag != InvalidAttrNumber &&
		   (relata_tag_decode(slot_getattr(slot, matches->tag, &isnull)).flags &
			RELATA_TAG_ENDED) != 0;
}

static void
begin_sort(RelataMatches *matches, PlanState *plan)
{
	AttrNumber columns[] = {ExecFindJunkAttributeInTlist(plan->plan->targetlist, PORTION_ROW_ID),
							matches->ctid, matches->from};
	Oid operators[] = {Int8LessOperator, TIDLessOperator,
					   relata_time_operator(BTLessStrategyNumber)};
	Oid collations[lengthof(columns)] = {0};
	bool nulls_first[lengthof(columns)] = {0};

	matches->sort = tuplesort_begin_heap(ExecGetResultType(plan),
										 matches->from != InvalidAttrNumber ? 3 : 2, columns,
										 operators, collations, nulls_first, work_mem, NULL,
										 TUPLESORT_RANDOMACCESS);
	matches->sorted = ExecInitExtraTupleSlot(plan->state, ExecGetResultType(plan),
											 &TTSOpsMinimalTuple);
}

/*
 * Run the plan below a ModifyTable to its end, and sort the rows that it finds.
 * Nothing is locked yet.  "slot" is a virtual slot, in which the matches will
 * be returned.
 */
RelataMatches *
relata_matches_find(ModifyTableState *modify, PlanState *plan, TupleTableSlot *slot)
{
	RelataMatches *matches = palloc0_object(RelataMatches);
	List *columns = plan->plan->targetlist;
	Oid relid = RelationGetRelid(modify->rootResultRelInfo->ri_RelationDesc);
	AttrNumber from = ExecFindJunkAttributeInTlist(columns, PORTION_FROM);
	AttrNumber first_key = ExecFindJunkAttributeInTlist(columns, PORTION_KEY);
	const RelataKey *key = from != InvalidAttrNumber ? relata_locking_key(relid) : NULL;

	matches->modify = modify;
	matches->table = *relata_table(relid);
	matches->slot = slot;
	matches->ctid = ExecFindJunkAttributeInTlist(columns, "ctid");
	matches->from = from;
	matches->tag = ExecFindJunkAttributeInTlist(columns, PORTION_TAG);
	for (TupleTableSlot *found = ExecProcNode(plan); !TupIsNull(found); found = ExecProcNode(plan))
	{
		MemoryContext caller;

		if (matches->sort == NULL)
			begin_sort(matches, plan);
		tuplesort_puttupleslot(matches->sort, found);
		caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(plan->state));
		matches->has[is_ended(matches, found)] = true;
		if (key != NULL)
			relata_key_set_add(&matches->keys, found, first_key, key->ncolumns);
		MemoryContextSwitchTo(caller);
		ResetPerTupleExprContext(plan->state);
	}
	if (matches->sort != NULL)
		tuplesort_performsort(matches->sort);
	return matches;
}

/* Begin to read the matches of live rows, or those of ended ones. */
void
relata_matches_rewind(RelataMatches *matches, bool ended)
{
	matches->reading_ended = ended;
	if (matches->has[ended])
		tuplesort_rescan(matches->sort);
}

/*
 * Fetch the next match of the kind that relata_matches_rewind() chose, or
 * return false.  Its slot is valid until the next call.
 */
bool
relata_matches_next(RelataMatches *matches, RelataMatch *match)
{
	ModifyTableState *modify = matches->modify;
	TupleTableSlot *slot = matches->slot;

	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!matches->has[matches->reading_ended] ||
			!tuplesort_gettupleslot(matches->sort, true, false, matches->sorted, NULL))
			return false;
	} while (is_ended(matches, matches->sorted) != matches->reading_ended);

	ExecCopySlot(slot, matches->sorted);
	*match = (RelataMatch){matches->reading_ended,
						   modify->resultRelInfo,
						   *(ItemPointer) DatumGetPointer(slot->tts_values[matches->ctid - 1]),
						   DT_NOBEGIN,
						   DT_NOEND,
						   slot};
	match->tid.ip_posid &= ~RELATA_IN_HISTORY;
	if (matches->from != InvalidAttrNumber)
	{
		match->from = DatumGetTimestampTz(slot->tts_values[matches->from - 1]);
		match->to = DatumGetTimestampTz(slot->tts_values[matches->from]);
	}
	if (modify->mt_resultOidAttno != InvalidAttrNumber)
		match->leaf = ExecLookupResultRelByOid(modify,
											   DatumGetObjectId(
												   slot->tts_values[modify->mt_resultOidAttno - 1]),
											   false, false);
	return true;
}

/* Are the two matches portions of the same tuple? */
bool
relata_match_same_row(const RelataMatch *a, const RelataMatch *b)
{
	return a->leaf == b->leaf && ItemPointerEquals((ItemPointer) &a->tid, (ItemPointer) &b->tid);
}

/* Have the match name another live row, which has just been stored. */
void
relata_matches_redirect(RelataMatches *matches, RelataMatch *match, TupleTableSlot *row)
{
	ModifyTableState *modify = matches->modify;

	if (ExecLookupResultRelByOid(modify, row->tts_tableOid, true, false) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot update several portions of a row when the statement excludes the "
						"partition of one of them"),
				 errhint("Leave the condition on valid_from out of WHERE, or update one portion at "
						 "a time.")));
	*(ItemPointer) DatumGetPointer(match->slot->tts_values[matches->ctid - 1]) = row->tts_tid;
	if (modify->mt_resultOidAttno != InvalidAttrNumber)
		match->slot->tts_values[modify->mt_resultOidAttno - 1] =
			ObjectIdGetDatum(row->tts_tableOid);
}

static TM_Result
lock_row(Relation rel, ItemPointerData tid, LockTupleMode mode, EState *estate, TupleTableSlot *row,
		 TM_FailureData *failure)
{
	return table_tuple_lock(rel, &tid, estate->es_snapshot, row, estate->es_output_cid, mode,
							LockWaitBlock, 0, failure);
}

/* Lock a live row, and fetch it.  Once we hold the lock, this tells what became of the row. */
TM_Result
relata_match_lock(const RelataMatch *match, EState *estate, TupleTableSlot *row,
				  TM_FailureData *failure)
{
	return lock_row(match->leaf->ri_RelationDesc, match->tid, LockTupleNoKeyExclusive, estate, row,
					failure);
}

/*
 * Lock the last version of a live row.  Returns false if the usual recheck of that version would
 * not do, because the row was split or has left its partition.
 */
static bool
lock_last_version(Relation rel, ItemPointerData first, LockTupleMode mode, EState *estate,
				  TupleTableSlot *row)
{
	ItemPointerData last = first;
	TM_FailureData failure;
	TM_Result result;

	while ((result = lock_row(rel, last, mode, estate, row, &failure)) == TM_Updated)
	{
		if (ItemPointerIndicatesMovedPartitions(&failure.ctid))
			return false;
		last = failure.ctid;
	}
	return !relata_was_split(rel, first, result == TM_Deleted ? NULL : &last);
}

static bool
lock_rows(RelataMatches *matches, Relation history, bool may_recheck)
{
	EState *estate = matches->modify->ps.state;
	TupleTableSlot *stored = history != NULL ? table_slot_create(history, &estate->es_tupleTable) :
											   NULL;
	LockTupleMode mode = matches->modify->operation == CMD_DELETE ? LockTupleExclusive :
																	LockTupleNoKeyExclusive;
	RelataMatch match;

	relata_matches_rewind(matches, history != NULL);
	while (relata_matches_next(matches, &match))
	{
		TupleTableSlot *row = match.ended ? stored : ExecGetReturningSlot(estate, match.leaf);
		TM_FailureData failure;
		TM_Result result = lock_row(match.ended ? history : match.leaf->ri_RelationDesc, match.tid,
									mode, estate, row, &failure);
		bool usable = result == TM_Ok || result == TM_SelfModified ||
					  (may_recheck && lock_last_version(match.leaf->ri_RelationDesc, match.tid,
														mode, estate, row));

		ExecClearTuple(row);
		if (!usable)
			return false;
	}
	return true;
}

static bool
is_held(HeapTupleHeader tuple)
{
	TransactionId locker = HeapTupleHeaderGetRawXmax(tuple);
	MultiXactMember *members;
	bool held = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple));

	if (held || (tuple->t_infomask & HEAP_XMAX_INVALID) || HEAP_LOCKED_UPGRADED(tuple->t_infomask))
		return held;
	if (!(tuple->t_infomask & HEAP_XMAX_IS_MULTI))
		return TransactionIdIsCurrentTransactionId(locker);
	for (int i = GetMultiXactIdMembers(locker, &members, false,
									   HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask)) -
				 1;
		 i >= 0; i--)
		held |= TransactionIdIsCurrentTransactionId(members[i].xid);
	return held;
}

/* Has an earlier statement of this transaction written or locked one of the live rows? */
static bool
holds_any_row(RelataMatches *matches)
{
	RelataMatch match;
	bool held = false;

	if (matches->keys.count == 0 || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	relata_matches_rewind(matches, false);
	while (!held && relata_matches_next(matches, &match))
	{
		HeapTupleData tuple = {.t_self = match.tid};
		Buffer buffer;

		if (!heap_fetch(match.leaf->ri_RelationDesc, SnapshotAny, &tuple, &buffer, false))
			continue;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		held = is_held(tuple.t_data);
		UnlockReleaseBuffer(buffer);
	}
	return held;
}

/*
 * Lock the keys of all matches, then the live rows, then the ended ones in
 * history.
 *
 * Returns false if the matches are out of date, because another transaction has
 * changed one of the rows.  At READ COMMITTED they also count as out of date if
 * we had to wait for a key, since its holder may have added rows.
 *
 * With "may_recheck", which is for a write of whole rows, a change that the
 * executor's own recheck can follow does not count.
 */
bool
relata_matches_lock(RelataMatches *matches, bool may_recheck)
{
	Relation history;
	bool current;

	if (relata_key_set_lock(&matches->keys, matches->table.root, !holds_any_row(matches)) &&
		!IsolationUsesXactSnapshot())
		return false;
	if (!lock_rows(matches, NULL, may_recheck))
		return false;
	if (!matches->has[true])
		return true;
	history = table_open(matches->table.history, RowExclusiveLock);
	current = lock_rows(matches, history, false);
	table_close(history, NoLock);
	return current;
}

/* Release the sort of the matches. */
void
relata_matches_end(RelataMatches *matches)
{
	if (matches->sort == NULL)
		return;
	ExecClearTuple(matches->sorted);
	tuplesort_end(matches->sort);
}
