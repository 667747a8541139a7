/*-------------------------------------------------------------------------
 * ended_triggers.c
 *		Fire a table's row triggers for a row that a DELETE has ended.
 *
 * The server can fire BEFORE triggers for any row that it is handed, as it does for a foreign
 * table.  But it queues AFTER triggers by the row's place in the table, and an ended row has none.
 * So we keep those rows until all are written, and then pass the triggers off as BEFORE ones.
 *
 * Foreign keys of either kind are for live rows alone, and their triggers are left out.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "core/base/support.h"
#include "feature/portion/ended_triggers.h"
#include "feature/portion/stand_in.h"

/* Copies of one result relation, which have slots of their own and some of its triggers. */
typedef struct Leaf
{
	ResultRelInfo *before;
	ResultRelInfo *after;
	ResultRelInfo *none;
	Tuplestorestate *written; /* for "after": each old row, and then any new one */
} Leaf;

struct RelataEndedTriggers
{
	ModifyTableState *modify;
	EState *estate;
	Leaf leaves[FLEXIBLE_ARRAY_MEMBER]; /* filled on first use */
};

/* Prepare for the ended rows of an UPDATE or DELETE. */
RelataEndedTriggers *
relata_ended_triggers_begin(ModifyTableState *modify)
{
	RelataEndedTriggers *triggers = palloc0(offsetof(RelataEndedTriggers, leaves) +
											sizeof(Leaf) * modify->mt_nrels);

	triggers->modify = modify;
	triggers->estate = modify->ps.state;
	return triggers;
}

static bool
is_users(const Trigger *trigger)
{
	return !OidIsValid(trigger->tgconstraint) ||
		   (!trigger->tgisinternal &&
			strcmp(get_namespace_name(get_func_namespace(trigger->tgfoid)), "relata") != 0);
}

static Datum
call_as_after(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	TriggerData after = *data;

	after.tg_event = (data->tg_event & ~TRIGGER_EVENT_TIMINGMASK) | TRIGGER_EVENT_AFTER;
	fcinfo->context = (Node *) &after;
	relata_stand_in_pass_on(fcinfo);
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newtuple :
																	 data->tg_trigtuple);
}

static ResultRelInfo *
without_triggers(const ResultRelInfo *leaf)
{
	ResultRelInfo *copy = relata_copy(*leaf);

	copy->ri_TrigDesc = NULL;
	copy->ri_TrigOldSlot = copy->ri_TrigNewSlot = NULL;
	copy->ri_TrigInstrument = NULL;
	return copy;
}

/* Copy a result relation with the row triggers of one timing.  Returns NULL if it has none. */
static ResultRelInfo *
with_triggers(const ResultRelInfo *leaf, CmdType operation, int timing)
{
	ResultRelInfo *copy = without_triggers(leaf);
	TriggerDesc *all = copy->ri_TrigDesc = CopyTriggerDesc(leaf->ri_TrigDesc);
	int event = operation == CMD_UPDATE ? TRIGGER_TYPE_UPDATE : TRIGGER_TYPE_DELETE;
	int count = 0;

	if (all == NULL)
		return NULL;
	copy->ri_TrigFunctions = palloc0_array(FmgrInfo, all->numtriggers);
	copy->ri_TrigWhenExprs = palloc0_array(ExprState *, all->numtriggers);
	for (int i = 0; i < all->numtriggers; i++)
	{
		if (!TRIGGER_TYPE_MATCHES(all->triggers[i].tgtype, TRIGGER_TYPE_ROW, timing, event) ||
			!is_users(&all->triggers[i]))
			continue;
		all->triggers[count] = all->triggers[i];
		all->triggers[count].tgtype |= TRIGGER_TYPE_BEFORE;
		if (timing == TRIGGER_TYPE_AFTER)
			relata_stand_in(copy, count, call_as_after, NULL);
		count++;
	}
	all->numtriggers = count;
	return count > 0 ? copy : NULL;
}

static Leaf *
leaf_for(RelataEndedTriggers *triggers, const ResultRelInfo *info)
{
	Leaf *leaf = &triggers->leaves[info - triggers->modify->resultRelInfo];

	if (leaf->none != NULL)
		return leaf;
	leaf->none = without_triggers(info);
	leaf->before = with_triggers(info, triggers->modify->operation, TRIGGER_TYPE_BEFORE);
	leaf->after = with_triggers(info, triggers->modify->operation, TRIGGER_TYPE_AFTER);
	if (leaf->after != NULL)
		leaf->written = tuplestore_begin_heap(false, false, work_mem);
	return leaf;
}

static HeapTuple
as_tuple(EState *estate, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	HeapTuple tuple = ExecCopySlotHeapTuple(row);

	MemoryContextSwitchTo(caller);
	return tuple;
}

static bool
fire(EState *estate, ResultRelInfo *info, TupleTableSlot *old, TupleTableSlot *new)
{
	return new != NULL ? compat_before_update_triggers(estate, info, as_tuple(estate, old), new) :
						 compat_before_delete_triggers(estate, info, as_tuple(estate, old));
}

/*
 * Fire the BEFORE triggers of one of the statement's result relations, which may change "new".
 * That is NULL for a DELETE.  Returns false if the row is to be left alone.
 */
bool
relata_ended_triggers_before(RelataEndedTriggers *triggers, ResultRelInfo *leaf,
							 TupleTableSlot *old, TupleTableSlot *new)
{
	ResultRelInfo *before = leaf_for(triggers, leaf)->before;

	return before == NULL || fire(triggers->estate, before, old, new);
}

/* Keep a row that has been written for its AFTER triggers, and add it to the transition tables. */
void
relata_ended_triggers_after(RelataEndedTriggers *triggers, ResultRelInfo *leaf, TupleTableSlot *old,
							TupleTableSlot *new)
{
	TransitionCaptureState *capture = triggers->modify->mt_transition_capture;
	const Leaf *copies = leaf_for(triggers, leaf);
	EState *estate = triggers->estate;

	if (copies->written != NULL)
	{
		tuplestore_puttupleslot(copies->written, old);
		if (new != NULL)
			tuplestore_puttupleslot(copies->written, new);
	}
	if (capture == NULL)
		return;
	capture->tcs_original_insert_tuple = NULL;
	if (new != NULL)
		ExecARUpdateTriggers(estate, copies->none, NULL, NULL, NULL, as_tuple(estate, old), new,
							 NIL, capture, false);
	else
		ExecARDeleteTriggers(estate, copies->none, NULL, as_tuple(estate, old), capture, false);
}

static void
fire_after(const RelataEndedTriggers *triggers, const Leaf *leaf)
{
	EState *estate = triggers->estate;
	Relation rel = leaf->after->ri_RelationDesc;
	TupleTableSlot *old = ExecInitExtraTupleSlot(estate, RelationGetDescr(rel),
												 &TTSOpsMinimalTuple);
	TupleTableSlot *new = triggers->modify->operation == CMD_UPDATE ?
							  ExecInitExtraTupleSlot(estate, RelationGetDescr(rel),
													 &TTSOpsMinimalTuple) :
							  NULL;

	while (tuplestore_gettupleslot(leaf->written, true, true, old))
	{
		CHECK_FOR_INTERRUPTS();
		if (new != NULL)
			tuplestore_gettupleslot(leaf->written, true, true, new);
		fire(estate, leaf->after, old, new);
		ResetPerTupleExprContext(estate);
	}
	tuplestore_end(leaf->written);
}

/* Fire the AFTER triggers.  All that the statement adds to history must be there. */
void
relata_ended_triggers_end(RelataEndedTriggers *triggers)
{
	for (int i = 0; i < triggers->modify->mt_nrels; i++)
		if (triggers->leaves[i].written != NULL)
			fire_after(triggers, &triggers->leaves[i]);
}
