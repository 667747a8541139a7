/*-------------------------------------------------------------------------
 * portion_node.c
 *		Run a portion write: the plan node that feeds its ModifyTable.
 *
 * ModifyTable gets the live rows, locked, one portion at a time.  Only when it asks for
 * the next do we learn whether it wrote the last, which a trigger may have prevented,
 * and store the pieces beside it.  Ended rows come after ModifyTable has finished.
 *
 * For a write of whole rows, the node only locks them; see portion_start.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/nodes.h"
#include "core/catalog/keys.h"
#include "core/table/access_method.h"
#include "core/table/journal.h"
#include "core/table/splits.h"
#include "feature/portion/ended_write.h"
#include "feature/portion/matches.h"
#include "feature/portion/portion.h"

typedef enum Phase
{
	PHASE_LIVE,
	PHASE_ENDED,
	PHASE_DONE
} Phase;

typedef struct PortionState
{
	CustomScanState custom;
	bool whole_rows;
	ModifyTableState *modify; /* NULL if we just pass rows on */
	ExecProcNodeMtd run_modify;
	CommandId piece_command;
	Phase phase;
	RelataMatches *matches;
	RelataPieces *pieces;
	RelataEndedWriter *ended;
	RelataCutting cutting;

	RelataMatch last;		   /* the latest portion of the row at hand */
	bool offered;			   /* ModifyTable has it, and may have replaced the row */
	bool replaced;			   /* the row is gone, and we owe what lies outside its portions */
	TimestampTz kept_to;	   /* ... from this time on */
	TransactionId replaced_by; /* if it was live */

	dlist_node link;
	MemoryContextCallback cleanup;
} PortionState;

static dlist_head running = DLIST_STATIC_INIT(running);

/* What is deleted from a portion was never so, and leaves no successor. */
bool
relata_portion_deletes(Relation rel, ItemPointer tid, CommandId command)
{
	dlist_iter iter;

	dlist_foreach(iter, &running)
	{
		PortionState *state = dlist_container(PortionState, link, iter.cur);

		if (state->offered && state->modify->ps.state->es_output_cid == command &&
			state->last.leaf->ri_RelationDesc == rel && ItemPointerEquals(&state->last.tid, tid))
			return true;
	}
	return false;
}

/* Store a piece of the row at hand, and warn those who are waiting for the row. */
static TupleTableSlot *
keep(PortionState *state, TimestampTz from, TimestampTz to)
{
	TupleTableSlot *piece = relata_pieces_keep(state->pieces, from, to);

	if (piece != NULL)
		relata_split_note(state->last.leaf->ri_RelationDesc, &state->last.tid, state->replaced_by);
	return piece;
}

/* Keep what lies between the row's last portion and this one. */
static void
skip_portion(PortionState *state, const RelataMatch *match)
{
	keep(state, state->kept_to, match->from);
	state->kept_to = Max(state->kept_to, match->to);
	state->last = *match;
}

static void
begin_row(PortionState *state, const RelataMatch *match)
{
	state->replaced = true;
	state->kept_to = state->pieces->version.valid_from;
	skip_portion(state, match);
}

static void
finish_row(PortionState *state)
{
	if (state->replaced)
		keep(state, state->kept_to, state->pieces->version.valid_to);
	state->replaced = false;
}

/* Pass over a further portion of the row at hand.  Returns true if it is to be updated. */
static bool
continue_row(PortionState *state, const RelataMatch *match)
{
	bool updates = state->modify->operation == CMD_UPDATE;

	/* As in any UPDATE, the first row that the join gives wins. */
	if (match->from == state->last.from && match->to == state->last.to)
		return false;
	if (updates && match->from < state->kept_to)
		ereport(ERROR,
				(errcode(ERRCODE_CARDINALITY_VIOLATION),
				 errmsg("cannot update overlapping portions of a row in one statement"),
				 errhint("Make sure that the periods which join to any one row do not overlap.")));
	skip_portion(state, match);
	return updates;
}

/* Read on.  Sets *first if the match is of a row that is still whole. */
static bool
next_match(PortionState *state, RelataMatch *match, bool *first)
{
	bool found = relata_matches_next(state->matches, match);

	ResetPerTupleExprContext(state->modify->ps.state);
	*first = !found || !state->replaced || !relata_match_same_row(match, &state->last);
	if (*first)
		finish_row(state);
	return found;
}

static void
settle_offer(PortionState *state)
{
	EState *estate = state->modify->ps.state;
	TupleTableSlot *row = ExecGetReturningSlot(estate, state->last.leaf);
	TM_FailureData failure;

	state->offered = false;
	if (relata_match_lock(&state->last, estate, row, &failure) != TM_SelfModified ||
		failure.cmax != estate->es_output_cid)
		return;
	relata_pieces_find_serials(state->pieces, state->last.leaf);
	state->replaced_by = failure.xmax;
	begin_row(state, &state->last);
}

/* A row that this statement has changed in another way is ModifyTable's to refuse or skip. */
static void
offer(PortionState *state, const RelataMatch *match)
{
	EState *estate = state->modify->ps.state;
	TupleTableSlot *row = ExecGetReturningSlot(estate, match->leaf);
	TM_FailureData failure;

	state->last = *match;
	state->offered = relata_match_lock(match, estate, row, &failure) == TM_Ok;
	if (state->offered)
		relata_pieces_cut(state->pieces, match->leaf, row, NULL);
}

/*
 * Will each piece have its row's timeline keys, and lie within its period?  Then it overlaps
 * nothing, if the row did not.  Whoever writes there meanwhile finds the row, and waits for us.
 */
static bool
only_cuts(const PortionState *state)
{
	const ResultRelInfo *info = state->modify->rootResultRelInfo;
	const TupleConstr *constraints = RelationGetDescr(info->ri_RelationDesc)->constr;
	const RelataTable *table = relata_table(RelationGetRelid(info->ri_RelationDesc));
	const List *assigned = linitial(((CustomScan *) state->custom.ss.ps.plan)->custom_private);

	if (list_length(state->modify->ps.state->es_opened_result_relations) > 1 ||
		info->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION || !table->has_timeline_key ||
		table->has_deferred_key ||
		relata_journal_marks[JOURNAL_MARK_LAST_KEY] > relata_journal_marks[JOURNAL_MARK_CHECKED] ||
		(constraints != NULL && constraints->has_generated_stored) ||
		(info->ri_TrigDesc != NULL &&
		 (info->ri_TrigDesc->trig_insert_before_row || info->ri_TrigDesc->trig_update_before_row)))
		return false;
	foreach_ptr(const RelataKey, key, relata_table_keys(table))
		foreach_node(String, name, assigned)
			if (key->timeline && relata_key_has_column(key, strVal(name)))
				return false;
	return true;
}

static bool
find_and_lock(PortionState *state)
{
	bool current;

	if (state->matches != NULL)
		return true;
	state->matches = relata_matches_find(state->modify, outerPlanState(state),
										 state->custom.ss.ps.ps_ResultTupleSlot);
	current = relata_matches_lock(state->matches,
								  state->whole_rows &&
									  relata_portion_repeat(&state->modify->ps) != REPEAT_UNSEEN);
	relata_matches_rewind(state->matches, false);
	if (!state->whole_rows)
	{
		state->pieces = relata_pieces_begin(state->modify, state->piece_command);
		relata_pieces_keep_references(state->pieces);
		if (only_cuts(state))
			state->cutting = (RelataCutting){state->pieces->table.id,
											 {state->piece_command,
											  state->modify->ps.state->es_output_cid}};
	}
	return current;
}

/* Raise the serialization failure of a portion write whose rows another transaction changed. */
void
relata_portion_conflict(void)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent update"),
					IsolationUsesXactSnapshot() ? 0 :
												  errdetail("A portion write that has other writes "
															"in WITH cannot always start again by "
															"itself."),
					errhint("The transaction might succeed if retried.")));
}

/* A further portion becomes a row of its own first, so that it is updated like any other. */
static TupleTableSlot *
next_live(PortionState *state)
{
	RelataMatch match;
	bool first;

	if (state->offered)
		settle_offer(state);
	while (next_match(state, &match, &first))
	{
		TupleTableSlot *piece;

		if (first)
			offer(state, &match);
		else if (continue_row(state, &match) &&
				 (piece = keep(state, match.from, match.to)) != NULL)
			relata_matches_redirect(state->matches, &match, piece);
		else
			continue;
		return match.slot;
	}
	return NULL;
}

/*
 * Return the next row for ModifyTable to write.  EvalPlanQual runs a second
 * copy of this node, which has no ModifyTable and just passes its input on.
 */
static TupleTableSlot *
execute_node(CustomScanState *custom)
{
	PortionState *state = (PortionState *) custom;
	RelataMatch match;

	if (state->modify == NULL)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(custom));

		return TupIsNull(row) ? NULL : ExecCopySlot(custom->ss.ps.ps_ResultTupleSlot, row);
	}
	if (!find_and_lock(state) && !state->whole_rows)
		relata_portion_conflict();
	if (!state->whole_rows)
		return next_live(state);
	return relata_matches_next(state->matches, &match) ? match.slot : NULL;
}

static TupleTableSlot *
next_ended(PortionState *state)
{
	RelataMatch match;
	bool first;

	while (next_match(state, &match, &first))
	{
		TupleTableSlot *returned;

		if (state->ended == NULL)
			state->ended = relata_ended_begin(state->pieces,
											  linitial(((CustomScan *) state->custom.ss.ps.plan)
														   ->custom_private));
		if (first ? !relata_ended_fetch(state->ended, match.leaf, &match.tid) :
					!continue_row(state, &match))
			continue;
		if (!relata_ended_prepare(state->ended, match.slot))
		{
			if (!first)
				keep(state, match.from, match.to);
			continue;
		}
		if (first)
		{
			relata_ended_close(state->ended);
			begin_row(state, &match);
		}
		if (state->modify->ps.ps_ExprContext != NULL)
			ResetExprContext(state->modify->ps.ps_ExprContext);
		returned = relata_ended_write(state->ended, match.slot, first);
		if (returned != NULL)
			return returned;
	}
	relata_pieces_finish(state->pieces);
	if (state->ended != NULL)
		relata_ended_end(state->ended);
	state->phase = PHASE_DONE;
	return NULL;
}

/* Return the statement's next RETURNING row: first ModifyTable's, then those of ended rows. */
static TupleTableSlot *
next_result(PlanState *modify)
{
	PortionState *state = (PortionState *) outerPlanState(modify);

	if (state->phase == PHASE_LIVE)
	{
		TupleTableSlot *returned = state->run_modify(modify);

		if (!TupIsNull(returned))
			return returned;
		state->phase = PHASE_ENDED;
		relata_matches_rewind(state->matches, true);
	}
	return state->phase == PHASE_ENDED ? next_ended(state) : NULL;
}

/* An error from within a function has a context of its own, and is left as it is. */
static void
hide_failing_row(void *arg)
{
	const PortionState *state = arg;

	if (error_context_stack != NULL && error_context_stack->arg == arg && state->pieces != NULL)
		relata_pieces_hide_row(state->pieces);
}

/* The ExecProcNode that replaces ModifyTable's.  It keeps errors from showing hidden values. */
static TupleTableSlot *
run_statement(PlanState *modify)
{
	ErrorContextCallback context = {error_context_stack, hide_failing_row, outerPlanState(modify)};
	const RelataCutting *cutting = &((PortionState *) outerPlanState(modify))->cutting;
	TupleTableSlot *volatile result = NULL;

	error_context_stack = &context;
	RELATA_WITH(relata_cutting, *cutting, result = next_result(modify));
	error_context_stack = context.previous;
	return result;
}

static void
forget_running(void *arg)
{
	dlist_delete(&((PortionState *) arg)->link);
}

static void
begin_node(CustomScanState *custom, EState *estate, int flags)
{
	PortionState *state = (PortionState *) custom;

	outerPlanState(custom) = ExecInitNode(outerPlan(custom->ss.ps.plan), estate, flags);
	state->cleanup = (MemoryContextCallback){.func = forget_running, .arg = state};
	dlist_push_head(&running, &state->link);
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &state->cleanup);
}

static void
end_node(CustomScanState *custom)
{
	PortionState *state = (PortionState *) custom;

	if (state->pieces != NULL)
		relata_pieces_end(state->pieces);
	if (state->matches != NULL)
		relata_matches_end(state->matches);
	ExecEndNode(outerPlanState(custom));
}

static void
rescan_node(CustomScanState *custom)
{
	if (outerPlanState(custom)->chgParam == NULL)
		ExecReScan(outerPlanState(custom));
}

static const CustomExecMethods exec_methods = {
	.CustomName = "RelataPortion",
	.BeginCustomScan = begin_node,
	.ExecCustomScan = execute_node,
	.EndCustomScan = end_node,
	.ReScanCustomScan = rescan_node,
};

static Node *
create_state(CustomScan *plan)
{
	return relata_custom_state(sizeof(PortionState), &exec_methods);
}

static const CustomScanMethods scan_methods = {.CustomName = "RelataPortion",
											   .CreateCustomScanState = create_state};

/*
 * Make our plan node, on top of the finished plan that finds the rows.  That
 * plan's first columns are the new values of the columns named in "assigned".
 */
Plan *
relata_portion_node(Plan *matches, List *assigned, RelataRepeat repeat)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;
	ListCell *cell;

	foreach(cell, matches->targetlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		plan->targetlist = lappend(plan->targetlist, entry);
	}
	plan->startup_cost = plan->total_cost = matches->total_cost;
	plan->plan_rows = matches->plan_rows;
	plan->plan_width = matches->plan_width;
	plan->extParam = bms_copy(matches->extParam);
	plan->allParam = bms_copy(matches->allParam);
	outerPlan(plan) = matches;
	node->custom_private = list_make2(assigned, makeInteger(repeat));
	node->methods = &scan_methods;
	return plan;
}

/* Is this plan a ModifyTable with our node directly below it? */
bool
relata_has_portion_node(const Plan *plan)
{
	return plan != NULL && IsA(plan, ModifyTable) && IsA(outerPlan(plan), CustomScan) &&
		   ((const CustomScan *) outerPlan(plan))->methods == &scan_methods;
}

/* Return what was found of the whole statement, when a ModifyTable got our node. */
RelataRepeat
relata_portion_repeat(const PlanState *modify)
{
	return intVal(lsecond(((const CustomScan *) outerPlan(modify->plan))->custom_private));
}

/* Is it also a write of portions, and not of whole rows that our node merely locks? */
bool
relata_is_portion_write(const Plan *plan)
{
	return relata_has_portion_node(plan) &&
		   ExecFindJunkAttributeInTlist(outerPlan(plan)->targetlist, PORTION_FROM) !=
			   InvalidAttrNumber;
}

/*
 * Connect our node to its ModifyTable, which has been initialized and has not
 * yet run.  For a portion write this also replaces the ModifyTable's
 * ExecProcNode, so that ended rows can follow it.  Pieces will be stored under
 * "piece_command".
 */
void
relata_portion_take_over(PlanState *modify, CommandId piece_command)
{
	PortionState *state = (PortionState *) outerPlanState(modify);

	state->modify = (ModifyTableState *) modify;
	state->whole_rows = !relata_is_portion_write(modify->plan);
	state->piece_command = piece_command;
	state->run_modify = modify->ExecProcNodeReal;
	if (!state->whole_rows)
		ExecSetExecProcNode(modify, run_statement);
}

/*
 * Find and lock all rows of a ModifyTable that has been through
 * relata_portion_take_over().  Returns false if those that the statement's
 * snapshot shows are out of date; it must then start again or fail.
 */
bool
relata_portion_lock(PlanState *modify)
{
	return find_and_lock((PortionState *) outerPlanState(modify));
}

/* Register the node, and tell the access method of portion deletes.  Called at library load. */
void
relata_portion_node_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}
