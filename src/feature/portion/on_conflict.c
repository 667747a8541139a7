/*-------------------------------------------------------------------------
 * on_conflict.c
 *		Have ON CONFLICT DO NOTHING skip a row that overlaps another under a timeline key.
 *
 * The key's index finds only an equal start.  So the statement gets one more BEFORE trigger, after
 * the table's own, which looks for a live row that overlaps.  A deleted row is no conflict.
 *
 * A lock on the key makes looking and storing one step, so that of two such statements the second
 * finds the row of the first, and waits for its transaction.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "executor/nodeModifyTable.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/table/key_check.h"
#include "core/table/key_scan.h"
#include "core/table/write.h"
#include "feature/portion/key_lock.h"
#include "feature/portion/portion.h"
#include "feature/portion/stand_in.h"

typedef struct Insert
{
	ModifyTableState *modify;
	ExecProcNodeMtd run_source;
	Oid root;
	List *locked; /* hashes of the keys of the row at hand */
	dlist_node link;
	MemoryContextCallback cleanup;
} Insert;

/* The table, or a partition that a row has reached. */
typedef struct Leaf
{
	Insert *insert;
	ResultRelInfo *info;
} Leaf;

typedef enum Finding
{
	FOUND_NOTHING,
	FOUND_OVERLAP,
	MUST_REPEAT
} Finding;

static dlist_head inserts = DLIST_STATIC_INIT(inserts);

static void
unlock_keys(Insert *insert)
{
	foreach_int(hash, insert->locked)
		relata_key_unlock_insert(insert->root, (uint32) hash);
	list_free(insert->locked);
	insert->locked = NIL;
}

/* Returns false if the key has a NULL, and so conflicts with nothing. */
static bool
lock_key(Insert *insert, const RelataKey *key, TupleTableSlot *row)
{
	MemoryContext caller;
	uint32 hash = 0;

	for (int i = 0; i < key->ncolumns; i++)
	{
		AttrNumber attnum = relata_column_in(row->tts_tupleDescriptor, NameStr(key->columns[i]));

		if (!key->nulls_equal && slot_attisnull(row, attnum))
			return false;
		hash = relata_key_hash(hash, row, attnum);
	}
	relata_key_lock_insert(insert->root, hash);
	caller = MemoryContextSwitchTo(insert->modify->ps.state->es_query_cxt);
	insert->locked = lappend_int(insert->locked, (int) hash);
	MemoryContextSwitchTo(caller);
	return true;
}

/* As for any conflict, a row that is skipped must be one that the transaction could have seen. */
static void
require_visible(const Insert *insert, RelataKeyScan *scan)
{
	if (IsolationUsesXactSnapshot() && !relata_write_is_own(scan->slot) &&
		!table_tuple_satisfies_snapshot(scan->rel, scan->slot,
										insert->modify->ps.state->es_snapshot))
		relata_portion_conflict();
}

static Finding
search(Insert *insert, RelataKeyScan *scan, TupleTableSlot *row, const RelataVersion *version)
{
	RelataVersion other;

	do
	{
		relata_key_scan_start(scan, row, version->valid_to);
		while (relata_key_scan_next(scan, &other))
		{
			bool settled = !TransactionIdIsValid(scan->unsettled);

			if (other.valid_to <= version->valid_from)
			{
				if (settled)
					break;
				continue;
			}
			if (settled)
			{
				require_visible(insert, scan);
				return FOUND_OVERLAP;
			}
			unlock_keys(insert);
			XactLockTableWait(scan->unsettled, scan->rel, &scan->slot->tts_tid, XLTW_InsertIndex);
			return MUST_REPEAT;
		}
	} while (!relata_key_scan_was_whole(scan));
	return FOUND_NOTHING;
}

/* The leaf itself is searched first, and its index tells whether the statement means this key. */
static Finding
search_key(const Leaf *leaf, const RelataKey *key, TupleTableSlot *row,
		   const RelataVersion *version)
{
	Relation rel = leaf->info->ri_RelationDesc;
	const List *arbiters = leaf->info->ri_onConflictArbiterIndexes;
	Finding finding = FOUND_NOTHING;
	bool applies = true;

	foreach_oid(relid, relata_key_partitions(rel, relata_table(RelationGetRelid(rel))))
	{
		RelataKeyScan *scan = relata_key_scan_begin(relid, key, row->tts_tupleDescriptor);

		if (relid == RelationGetRelid(rel))
			applies = scan->index->rd_index->indimmediate &&
					  (arbiters == NIL ||
					   list_member_oid(arbiters, RelationGetRelid(scan->index))) &&
					  lock_key(leaf->insert, key, row);
		if (applies)
			finding = search(leaf->insert, scan, row, version);
		relata_key_scan_end(scan);
		if (!applies || finding != FOUND_NOTHING)
			break;
	}
	return finding;
}

static Finding
search_keys(const Leaf *leaf, TupleTableSlot *row)
{
	const RelataTable *table = relata_table(RelationGetRelid(leaf->info->ri_RelationDesc));
	RelataVersion version = relata_offered_period(table, row);
	Finding finding = FOUND_NOTHING;

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(const RelataKey, key, relata_table_keys(relata_table(leaf->insert->root)))
		if (finding == FOUND_NOTHING && key->timeline && version.valid_from < version.valid_to)
			finding = search_key(leaf, key, row, &version);
	return finding;
}

/* The trigger.  As with any conflict, a row is checked before it is skipped. */
static Datum
skip_overlap(PG_FUNCTION_ARGS)
{
	const TriggerData *data = (const TriggerData *) fcinfo->context;
	const Leaf *leaf = relata_stand_in_argument(fcinfo);
	const TupleConstr *constraints = RelationGetDescr(data->tg_relation)->constr;
	EState *estate = leaf->insert->modify->ps.state;
	TupleTableSlot *row = ExecGetTriggerOldSlot(estate, leaf->info);
	Finding finding;

	ExecCopySlot(row, data->tg_trigslot);
	row->tts_tableOid = RelationGetRelid(data->tg_relation);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(leaf->info, estate, row, CMD_INSERT);
	while ((finding = search_keys(leaf, row)) == MUST_REPEAT)
		;
	if (finding == FOUND_NOTHING)
		return PointerGetDatum(data->tg_trigtuple);
	MemoryContextSwitchTo(estate->es_query_cxt);
	ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, leaf->info, row, estate);
	if (constraints != NULL)
		ExecConstraints(leaf->info, row, estate);
	if (data->tg_relation->rd_rel->relispartition)
		ExecPartitionCheck(leaf->info, row, estate, true);
	return PointerGetDatum(NULL);
}

/* Return a copy of an array, with room for one more element, which is zeroed. */
static void *
extend(const void *array, int count, size_t size)
{
	void *longer = palloc0(size * (count + 1));

	return count > 0 ? memcpy(longer, array, size * count) : longer;
}

static void
add_trigger(Insert *insert, ResultRelInfo *info)
{
	int count = info->ri_TrigDesc != NULL ? info->ri_TrigDesc->numtriggers : 0;
	Leaf leaf = {insert, info};

	if (count > 0 && info->ri_TrigFunctions[count - 1].fn_addr == skip_overlap)
		return;
	if (count == 0)
		info->ri_TrigDesc = palloc0_object(TriggerDesc);
	info->ri_TrigDesc->triggers = extend(info->ri_TrigDesc->triggers, count, sizeof(Trigger));
	info->ri_TrigFunctions = extend(info->ri_TrigFunctions, count, sizeof(FmgrInfo));
	info->ri_TrigWhenExprs = extend(info->ri_TrigWhenExprs, count, sizeof(ExprState *));
	if (info->ri_TrigInstrument != NULL)
		info->ri_TrigInstrument = extend(info->ri_TrigInstrument, count, sizeof(Instrumentation));
	else if (insert->modify->ps.state->es_instrument != 0)
		info->ri_TrigInstrument = InstrAlloc(count + 1, 0, false);

	/* The function is never called, but the server looks one up unless it has some. */
	info->ri_TrigDesc->triggers[count] =
		(Trigger){.tgname = pstrdup("relata_on_conflict"),
				  .tgfoid = F_SUPPRESS_REDUNDANT_UPDATES_TRIGGER,
				  .tgtype = TRIGGER_TYPE_ROW | TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT,
				  .tgenabled = TRIGGER_FIRES_ALWAYS};
	info->ri_TrigDesc->numtriggers++;
	info->ri_TrigDesc->trig_insert_before_row = true;
	relata_stand_in(info, count, skip_overlap, relata_copy(leaf));
}

static Insert *
insert_fed_by(const PlanState *source)
{
	dlist_iter iter;

	dlist_foreach(iter, &inserts)
	{
		Insert *insert = dlist_container(Insert, link, iter.cur);

		if (outerPlanState(insert->modify) == source)
			return insert;
	}
	elog(ERROR, "could not find the INSERT that a plan feeds");
}

/* The last row has been stored by now.  A partition is set up only when a row reaches it. */
static TupleTableSlot *
next_row(PlanState *source)
{
	Insert *insert = insert_fed_by(source);
	ModifyTableState *modify = insert->modify;
	ResultRelInfo *info = modify->rootResultRelInfo;
	TupleTableSlot *row;

	unlock_keys(insert);
	row = insert->run_source(source);
	if (TupIsNull(row))
		return row;
	if (modify->mt_partition_tuple_routing != NULL)
		info = ExecFindPartition(modify, info, modify->mt_partition_tuple_routing, row,
								 modify->ps.state);
	add_trigger(insert, info);
	return row;
}

static void
forget_insert(void *arg)
{
	dlist_delete(&((Insert *) arg)->link);
}

static void
watch(PlanState *plan)
{
	ModifyTableState *modify = (ModifyTableState *) plan;
	const RelataTable *table;
	Insert *insert;

	if (plan == NULL || !IsA(plan, ModifyTableState) ||
		((ModifyTable *) plan->plan)->onConflictAction != ONCONFLICT_NOTHING)
		return;
	table = relata_table(RelationGetRelid(modify->rootResultRelInfo->ri_RelationDesc));
	if (table == NULL || !table->has_timeline_key)
		return;
	insert = MemoryContextAlloc(plan->state->es_query_cxt, sizeof(Insert));
	*insert = (Insert){modify, outerPlanState(plan)->ExecProcNodeReal, table->root,
					   .cleanup = {.func = forget_insert, .arg = insert}};
	dlist_push_head(&inserts, &insert->link);
	MemoryContextRegisterResetCallback(plan->state->es_query_cxt, &insert->cleanup);
	ExecSetExecProcNode(outerPlanState(plan), next_row);
}

/* Start the executor, and watch each INSERT ... ON CONFLICT DO NOTHING into a timeline. */
void
relata_on_conflict_start(RelataExecution *execution)
{
	const QueryDesc *query = execution->query;

	relata_execution_run(execution);
	if (query->operation == CMD_INSERT)
		watch(query->planstate);
	foreach_ptr(PlanState, modify, query->estate->es_auxmodifytables)
		watch(modify);
}
