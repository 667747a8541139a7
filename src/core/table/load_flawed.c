/*-------------------------------------------------------------------------
 * load_flawed.c
 *		Restore the rows that the executor would refuse, though a table once held them.
 *
 * While a table is loading, each version that COPY or INSERT reads is shown to us first.  One
 * with a flaw that would stop the restore (see flaws.c) is stored here, where and as it was, and
 * the statement passes over it.  Constraints on other columns hold for it as for any row.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/execPartition.h"
#include "lib/ilist.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/table/flaws.h"
#include "core/table/history_shape.h"
#include "core/table/load.h"
#include "core/table/load_flawed.h"
#include "core/table/period.h"
#include "core/table/rewrite.h"

struct RelataFlawedLoad
{
	RelataFlaws *flaws;
	RelataDependents *on_others;
	TupleTableSlot *row;
	MemoryContext row_context;
	bool warned;
};

/* Stands between an INSERT and its rows. */
typedef struct Watch
{
	const PlanState *source;
	ExecProcNodeMtd next_row;
	RelataFlawedLoad *load;
	dlist_node link;
	MemoryContextCallback cleanup;
} Watch;

static dlist_head watches = DLIST_STATIC_INIT(watches);

/*
 * Prepare to catch flawed rows that are loaded into a relation.  Returns NULL
 * unless it is being restored and can have such rows.  There is no function to
 * end this: it holds only memory, in the current context.
 */
RelataFlawedLoad *
relata_load_flawed_begin(Relation rel)
{
	const RelataTable *table = relata_table(RelationGetRelid(rel));
	RelataFlawedLoad *load;

	if (table == NULL || !table->has_columns || !table->loading || relata_importing.table_id != 0 ||
		relata_dependents_of(rel) == 0)
		return NULL;
	load = palloc0_object(RelataFlawedLoad);
	load->flaws = relata_flaws_begin(rel);
	load->on_others = relata_dependents_begin(rel, RELATA_ON_OTHERS);
	load->row =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	load->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "relata flawed row", ALLOCSET_DEFAULT_SIZES);
	return load;
}

static void
store_in_leaf(Relation rel, TupleTableSlot *row)
{
	RelataRewriter *rewriter = relata_rewriter_begin(rel);
	TupleTableSlot *slot = table_slot_create(rel, &rewriter->estate->es_tupleTable);

	execute_attr_map_slot(relata_columns_by_name(row->tts_tupleDescriptor, RelationGetDescr(rel)),
						  row, slot);
	table_tuple_insert(rel, slot, GetCurrentCommandId(true), 0, NULL);
	relata_rewriter_index(rewriter, slot);
	relata_rewriter_end(rewriter);
}

/*
 * Route a row to its partition, and store it.  Tuple routing wants a
 * ModifyTableState, though not a plan.
 */
static void
store_in_partition(Relation rel, TupleTableSlot *row)
{
	ModifyTableState *insert = makeNode(ModifyTableState);
	EState *estate = insert->ps.state = CreateExecutorState();
	PartitionTupleRouting *routing = ExecSetupPartitionTupleRouting(estate, rel);

	insert->operation = CMD_INSERT;
	insert->mt_nrels = 1;
	insert->resultRelInfo = insert->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(insert->resultRelInfo, rel, 0, NULL, 0);
	store_in_leaf(
		ExecFindPartition(insert, insert->resultRelInfo, routing, row, estate)->ri_RelationDesc,
		row);
	ExecCleanupTupleRouting(insert, routing);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
}

static bool
lacks_required_value(Relation rel, const TupleTableSlot *row)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);

		if (attr->attnotnull && row->tts_isnull[i] &&
			attr->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL)
			return true;
	}
	return false;
}

static bool
take(RelataFlawedLoad *load)
{
	Relation rel = load->flaws->rel;
	const AttrNumber *attnums = load->flaws->attnums;
	TupleTableSlot *row = load->row;

	for (RelataColumn column = RELATA_SYSTEM_FROM; column < RELATA_COLUMN_COUNT; column++)
		if (row->tts_isnull[attnums[column] - 1])
			return false;
	relata_dependents_generate(load->on_others, row);
	relata_period_complete(row, attnums,
						   DatumGetTimestampTz(row->tts_values[attnums[RELATA_SYSTEM_FROM] - 1]));
	if (relata_flaws_variant_as_restored(load->flaws, row))
		relata_flaws_take_variant(load->flaws, row);
	if (!(relata_flaws_find(load->flaws, row) & (RELATA_FLAW_CHECK | RELATA_FLAW_PARTITION)) ||
		lacks_required_value(rel, row))
		return false;
	relata_dependents_require(load->on_others, row);
	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		store_in_partition(rel, row);
	else
		store_in_leaf(rel, row);
	return true;
}

/*
 * Examine a row that is being loaded, before its generated columns are
 * computed.  If it has a flaw that the executor would refuse, store it and
 * return true; the caller must then skip it.
 */
bool
relata_load_flawed_take(RelataFlawedLoad *load, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(load->row_context);
	int natts = load->row->tts_tupleDescriptor->natts;
	bool taken;

	slot_getallattrs(row);
	ExecClearTuple(load->row);
	memcpy(load->row->tts_values, row->tts_values, sizeof(Datum) * natts);
	memcpy(load->row->tts_isnull, row->tts_isnull, sizeof(bool) * natts);
	ExecStoreVirtualTuple(load->row);
	taken = take(load);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(load->row_context);
	if (taken && !load->warned)
		ereport(
			WARNING,
			(errmsg("loading rows into table \"%s\" that break its constraints",
					RelationGetRelationName(load->flaws->rel)),
			 errdetail("They were checked before they had the times that they were stored with."),
			 errhint("Call relata.repair() on the table once the restore is complete.")));
	load->warned |= taken;
	return taken;
}

static void
forget_watch(void *arg)
{
	dlist_delete(&((Watch *) arg)->link);
}

static const Watch *
watch_of(const PlanState *source)
{
	dlist_iter iter;

	dlist_foreach(iter, &watches)
		if (dlist_container(Watch, link, iter.cur)->source == source)
			return dlist_container(Watch, link, iter.cur);
	elog(ERROR, "no load watches this plan");
}

static TupleTableSlot *
next_sound_row(PlanState *source)
{
	const Watch *watch = watch_of(source);

	for (;;)
	{
		TupleTableSlot *row = watch->next_row(source);

		if (TupIsNull(row) || !relata_load_flawed_take(watch->load, row))
			return row;
	}
}

/* Have the rows of an INSERT that is about to run shown to a load, if it needs one. */
void
relata_load_flawed_watch(PlanState *insert)
{
	PlanState *source = outerPlanState(insert);
	MemoryContext caller = MemoryContextSwitchTo(insert->state->es_query_cxt);
	RelataFlawedLoad *load = relata_load_flawed_begin(
		castNode(ModifyTableState, insert)->rootResultRelInfo->ri_RelationDesc);

	if (load != NULL)
	{
		Watch *watch = palloc_object(Watch);

		*watch = (Watch){source, source->ExecProcNodeReal, load,
						 .cleanup = {.func = forget_watch, .arg = watch}};
		dlist_push_head(&watches, &watch->link);
		MemoryContextRegisterResetCallback(CurrentMemoryContext, &watch->cleanup);
		ExecSetExecProcNode(source, next_sound_row);
	}
	MemoryContextSwitchTo(caller);
}

/* The one command of an ALTER TABLE that adds a foreign key; otherwise NULL. */
static Constraint *
added_key(const PlannedStmt *plan)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) plan->utilityStmt;
	const AlterTableCmd *command;

	if (!IsA(alter, AlterTableStmt) || list_length(alter->cmds) != 1)
		return NULL;
	command = linitial(alter->cmds);
	if (command->subtype != AT_AddConstraint || !IsA(command->def, Constraint))
		return NULL;
	return ((Constraint *) command->def)->contype == CONSTR_FOREIGN ? (Constraint *) command->def :
																	  NULL;
}

static bool
is_loading_stamp(const RangeVar *name, List *columns)
{
	const RelataTable *table;

	if (!list_member(columns, makeString(pstrdup(relata_columns[RELATA_SYSTEM_FROM].name))))
		return false;
	table = relata_table(RangeVarGetRelid(name, NoLock, true));
	return table != NULL && table->loading;
}

/* Add the key, and undo that whatever the outcome. */
static void
try_key(void *plan)
{
	standard_ProcessUtility(plan, "", true, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver, NULL);
	ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK), errmsg_internal("foreign key holds")));
}

/*
 * The statement to run in place of this one.  A dump's foreign key to or from system_from is
 * added as NOT VALID if rows break it, as those that were checked with the provisional time do.
 */
PlannedStmt *
relata_load_flawed_key(PlannedStmt *plan)
{
	Constraint *key = added_key(plan);
	ErrorData *error;

	if (key == NULL || key->skip_validation ||
		!(is_loading_stamp(key->pktable, key->pk_attrs) ||
		  is_loading_stamp(castNode(AlterTableStmt, plan->utilityStmt)->relation, key->fk_attrs)))
		return plan;
	error = relata_try(RELATA_TRY_AND_KEEP, try_key, plan);
	if (error->sqlerrcode == ERRCODE_TRANSACTION_ROLLBACK)
		return plan;
	if (error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION)
		ReThrowError(error);
	ereport(WARNING,
			(errmsg("adding foreign key \"%s\" as NOT VALID", error->constraint_name),
			 errdetail("Rows that were checked with the provisional time break it."),
			 errhint("Correct them, and then run ALTER TABLE ... VALIDATE CONSTRAINT.")));
	plan = copyObject(plan);
	key = added_key(plan);
	key->skip_validation = true;
	key->initially_valid = false;
	return plan;
}
