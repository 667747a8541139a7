/*-------------------------------------------------------------------------
 * planner.c
 *		The planner hook: give each mention of a relata table its meaning.
 *
 * It runs on the rewritten query, so views and policies are already in place and
 * nothing that it does is stored.  For each query level it finds the predicates,
 * decides how each table is read, adjusts the expressions, descends into
 * subqueries, and last of all makes unions of the tables that need history.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/functions.h"
#include "core/catalog/read_context.h"
#include "core/query/barrier.h"
#include "core/query/calls.h"
#include "core/query/expression.h"
#include "core/query/grouping.h"
#include "core/query/own_columns.h"
#include "core/query/planner.h"
#include "core/query/prune.h"
#include "core/query/replan.h"
#include "core/query/row_times.h"
#include "core/query/scan_commits.h"
#include "core/query/screen.h"
#include "core/query/shard.h"
#include "core/query/versions.h"
#include "core/query/with_query.h"
#include "core/segment/relation.h"
#include "core/store/asked_times.h"
#include "core/table/load_companion.h"
#include "upcalls.h"

/* What a query level passes down to those inside it. */
typedef struct Scope
{
	struct Level *level; /* the innermost so far */
	bool live;			 /* a table with no predicate means its live rows */
	bool in_barrier;	 /* and so it does in the functions that are called */
	bool in_policy;
	bool in_erasure; /* is it an argument of relata.forget()? */
	/* may READ COMMITTED run this part again for one row, and need the same? */
	bool rechecked;
	const RelataPredicate *inherited; /* from an enclosing view */
	int inherited_depth;			  /* the level that its times refer to */
	Oid inherited_from;				  /* the view owner who wrote it, or InvalidOid for the user */

	/* Has a time from outside entered a barrier view, if there is one?  See barrier.c. */
	bool settings_past_barrier;
	bool inherited_past_barrier;
	RelataBarrier *barrier; /* the innermost such view */

	PlannerInfo *root;		  /* collects the dependencies of inlined functions */
	RelataPremises *premises; /* collects what the plan takes for granted */
} Scope;

/* An entry of the range table. */
typedef struct Source
{
	RelataPredicate *predicate; /* on this very entry */
	RelataReading *reading;		/* if it is a relata table */
	bool row_consumed;			/* we removed a whole-row reference */
	bool row_used;				/* one remains */
	bool in_own_policy;
	Bitmapset *columns_asked; /* by relata.system_from() and the like, as for selectedCols */
	Node *merge_filter;		  /* its conditions, if it is by itself the source of a MERGE */
} Source;

typedef struct Level
{
	struct Level *parent;
	Query *query;
	List *rtable;		/* the query's, even while that is set aside */
	List *with_queries; /* a copy of its own, before any change */
	int depth;
	bool join_row_used;
	Source *sources; /* by range table index */
} Level;

static void process_query(Query *query, Scope scope);

static bool
has_segments(Oid history, const Scope *scope)
{
	LockRelationOid(history, AccessShareLock);
	if (OidIsValid(relata_segments_relation(history, false)))
		return true;
	scope->premises->uncompacted = list_append_unique_oid(scope->premises->uncompacted, history);
	return false;
}

static AttrNumber
attribute_count(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	AttrNumber natts = RelationGetNumberOfAttributes(rel);

	table_close(rel, NoLock);
	return natts;
}

/*
 * Describe the reading of a history relation that a query names.  NULL if it
 * has no segments.
 */
static RelataReading *
history_reading(Oid history, Index rti, const Scope *scope)
{
	RelataReading reading = {.table = *relata_relation(history),
							 .rti = rti,
							 .natts = attribute_count(history),
							 .with_history = true,
							 .with_segments = true};

	return has_segments(history, scope) ?
			   relata_copy(reading) :
			   NULL;
}

static bool
has_first_rules(const Scope *scope)
{
	scope->premises->shape_used |= RELATA_SHAPE_FIRST_RULES;
	return relata_read_context_has_first_rules();
}

/* Take from the read context what the query leaves open, and note that the plan depends on that. */
static void
consult_read_context(RelataReading *reading, const RangeTblEntry *rte, const Scope *scope)
{
	TimestampTz time;

	reading->first_rules = has_first_rules(scope);
	reading->mode = RELATA_READ_LIVE;
	if (!rte->inh || reading->written ||
		(reading->on_shards && reading->first_rules && reading->predicate == NULL))
	{
		reading->mode = reading->on_shards ? RELATA_READ_ALL : RELATA_READ_LIVE;
		return;
	}
	if (reading->predicate == NULL && !reading->table.reads_current && !scope->live)
	{
		scope->premises->shape_used |= RELATA_SHAPE_MODE;
		reading->mode = relata_read_context_mode();
	}

	/* A foreign table with the four times may have nothing to do with relata. */
	if (reading->on_shards && reading->mode != RELATA_READ_ALL &&
		!relata_shards_have_relata(rte->relid))
		reading->mode = RELATA_READ_ALL;
	for (int axis = 0; axis < 2; axis++)
	{
		if (scope->in_policy || !relata_reading_leaves_unnamed(reading, axis))
			continue;
		scope->premises->shape_used |= RELATA_SHAPE_AXIS(axis);
		reading->is_set[axis] = relata_read_context_time(axis, &time);
	}
}

/*
 * The role whose privileges on a table or view are checked; InvalidOid for the user, or if it is
 * neither.
 */
static Oid
checked_role(Query *query, RangeTblEntry *rte)
{
	const RTEPermissionInfo *privileges = compat_rte_privileges(query, rte);

	return privileges != NULL ? privileges->checkAsUser : InvalidOid;
}

static RelataReading *
decide_reading(Query *query, Index rti, const RelataPredicate *predicate, const Scope *scope)
{
	RangeTblEntry *rte = rt_fetch(rti, query->rtable);
	const RelataTable *table = relata_table(rte->relid);
	bool written = (int) rti == query->resultRelation || get_parse_rowmark(query, rti) != NULL;
	RelataTable shards;
	bool on_shards = table == NULL && relata_describe_shards(rte->relid, rte->relkind, &shards);
	RelataReading *reading;

	relata_commits_keep_loose(rte);
	if (relata_names_history(rte) && predicate == NULL)
		return history_reading(rte->relid, rti, scope);
	if (!on_shards && (table == NULL || !(table->has_columns || table->has_companion)))
		return NULL;
	if (predicate != NULL && scope->inherited != NULL)
		relata_refuse_second_predicate(rte);
	reading = palloc0_object(RelataReading);
	reading->table = on_shards ? shards : *table;
	reading->on_shards = on_shards;
	reading->shards = on_shards ? rte : NULL;
	reading->shard_user = on_shards ? checked_role(query, rte) : InvalidOid;
	reading->written = written;
	reading->rti = rti;
	reading->predicate = predicate != NULL ? predicate : scope->inherited;
	reading->own_predicate = predicate != NULL;
	reading->rechecked = scope->rechecked;
	reading->for_erasure = scope->in_erasure && !scope->in_policy;
	consult_read_context(reading, rte, scope);
	reading->with_history = rte->inh && !written && !on_shards &&
							relata_reading_needs_history(reading);
	if (written && reading->predicate != NULL &&
		!relata_names_only_valid_time(reading->predicate->kind) &&
		reading->predicate->kind != RELATA_AS_OF_CURRENT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot change or lock past versions of \"%s\"", rte->eref->aliasname),
				 errhint("Join the table to its past under another alias.")));
	if (reading->with_history)
	{
		relata_table_require_history(table);
		relata_load_require_pairs(table);
	}
	reading->with_segments = relata_reading_needs_closed(reading) &&
							 has_segments(reading->table.history, scope);
	reading->natts = reading->table.has_companion ? reading->table.attnums[RELATA_TAG] :
													attribute_count(rte->relid);
	return reading;
}

/*
 * Decide how each table in a jointree is read.  The range table would not do,
 * as rules and ON CONFLICT leave entries there that are not read.
 */
static void
decide_readings(Node *node, const Scope *scope)
{
	Level *level = scope->level;

	check_stack_depth();
	if (node != NULL && IsA(node, RangeTblRef))
	{
		int rti = ((RangeTblRef *) node)->rtindex;

		if (rt_fetch(rti, level->query->rtable)->rtekind == RTE_RELATION)
			level->sources[rti].reading = decide_reading(level->query, rti,
														 level->sources[rti].predicate, scope);
	}
	else if (node != NULL && IsA(node, FromExpr))
	{
		foreach_ptr(Node, from_item, ((FromExpr *) node)->fromlist)
			decide_readings(from_item, scope);
	}
	else if (node != NULL)
	{
		decide_readings(castNode(JoinExpr, node)->larg, scope);
		decide_readings(castNode(JoinExpr, node)->rarg, scope);
	}
}

static Level *
level_of(const Var *var, const Scope *scope)
{
	Level *level = scope->level;

	for (Index up = var->varlevelsup; up > 0; up--)
		level = level->parent;
	return level;
}

/* The table that a Var reads from, unless that table's policy is what reads. */
static RelataReading *
reading_of(const Var *var, const Scope *scope)
{
	const Source *source = &level_of(var, scope)->sources[var->varno];

	return source->in_own_policy ? NULL : source->reading;
}

static Node *
adjust_var(Var *var, const Scope *scope)
{
	Level *level = level_of(var, scope);
	RelataReading *reading = reading_of(var, scope);

	if (var->varattno == InvalidAttrNumber && !level->sources[var->varno].in_own_policy)
	{
		level->sources[var->varno].row_used = true;
		level->join_row_used |= rt_fetch(var->varno, level->rtable)->rtekind == RTE_JOIN;
	}
	return reading != NULL && reading->with_history ? relata_versions_var(reading, var) :
													  (Node *) var;
}

/* What a call such as relata.system_from(t) stands for; NULL if it is none, or names no table. */
static Node *
column_for_call(const FuncExpr *call, const Scope *scope)
{
	RelataColumn column = relata_column_asked_by(call);
	Var *row = column != RELATA_COLUMN_COUNT ? linitial(call->args) : NULL;
	const RangeTblEntry *rte;
	const RelataReading *reading;
	const RelataTable *table;
	Source *source;
	Expr *value;

	if (row != NULL && IsA(row, NamedArgExpr))
		row = (Var *) ((NamedArgExpr *) row)->arg;
	if (row == NULL || !IsA(row, Var) || row->varattno != InvalidAttrNumber)
		return NULL;
	rte = rt_fetch(row->varno, level_of(row, scope)->rtable);
	/* The second is EXCLUDED, which has no version yet. */
	if (rte->rtekind != RTE_RELATION || rte->relkind == RELKIND_COMPOSITE_TYPE)
		return NULL;
	source = &level_of(row, scope)->sources[row->varno];
	reading = reading_of(row, scope);
	table = reading != NULL ? &reading->table : relata_relation(rte->relid);
	if (table == NULL || table->attnums[column] == InvalidAttrNumber)
		return NULL;

	source->row_consumed |= !source->in_own_policy;
	if (column <= RELATA_VALID_TO && relata_has_period(table) && !source->in_own_policy)
		source->columns_asked = bms_join(source->columns_asked, relata_table_period_columns(table));
	else if (!table->has_companion && !source->in_own_policy)
		source->columns_asked = bms_add_member(
			source->columns_asked, table->attnums[column] - FirstLowInvalidHeapAttributeNumber);
	/* A companion's tag is for those who may read every column, and for provenance. */
	if (table->has_companion && column == RELATA_TAG && call->funcformat != COERCE_SQL_SYNTAX)
		source->row_used |= !source->in_own_policy;
	if (table->has_companion && reading != NULL && reading->with_history)
		value = (Expr *) relata_sibling_var(row, table->attnums[column], call->funcresulttype, -1,
											InvalidOid);
	else
		value = relata_own_column(table, row, column);
	if (column <= RELATA_VALID_TO)
		value = relata_period_real_time_expression(&table->period, value);
	return (Node *) value;
}

/* The times of the predicate on an enclosing view, as seen from this level. */
static List *
inherited_times(const Scope *scope)
{
	List *times = copyObject(scope->inherited->times);

	IncrementVarSublevelsUp((Node *) times, scope->level->depth - scope->inherited_depth, 0);
	return times;
}

static RelataCallPlace
place_of(const Scope *scope)
{
	if (scope->in_policy)
		return RELATA_PLACE_POLICY;
	if ((scope->inherited == NULL && !scope->in_barrier) || has_first_rules(scope))
		return RELATA_PLACE_ORDINARY;
	return scope->inherited != NULL ? RELATA_PLACE_PREDICATE : RELATA_PLACE_BARRIER;
}

/* A time that reaches a function in a barrier view may move the view, as one on a table does. */
static void
guard_call_in_barrier(const Scope *scope)
{
	if (scope->inherited_past_barrier)
		relata_barrier_move(scope->barrier, scope->inherited_from);
	for (int axis = 0; axis < 2; axis++)
	{
		scope->premises->shape_used |= RELATA_SHAPE_AXIS(axis);
		if (relata_read_context_capture(axis).is_set)
			relata_barrier_move(scope->barrier, InvalidOid);
	}
}

/* If the node calls a function, have that read as the tables around it do. */
static Node *
adjust_call(Node *node, const Scope *scope)
{
	RelataCallPlace place;

	if (!relata_call_may_read_tables(node) && !relata_call_follows_read_context(node))
		return node;
	place = place_of(scope);
	if (scope->barrier != NULL && !scope->in_policy && relata_call_follows_read_context(node) &&
		!relata_call_is_definer(node))
		guard_call_in_barrier(scope);
	scope->premises->aggregates = relata_note_aggregate(scope->premises->aggregates, node, place);
	if (place == RELATA_PLACE_ORDINARY)
		return node;
	if (place == RELATA_PLACE_POLICY)
		return relata_call_in_policy(scope->root, node);
	if (place == RELATA_PLACE_BARRIER)
		return relata_call_in_barrier(scope->root, node);
	node = relata_call_under_predicate(scope->root, node, scope->inherited->kind,
									   inherited_times(scope), scope->inherited_past_barrier);
	scope->level->query->hasSubLinks |= checkExprHasSubLink(node);
	return node;
}

static Node *
adjust_expression(Node *node, Scope *scope)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return adjust_var((Var *) node, scope);
	if (IsA(node, Query))
	{
		process_query((Query *) node, *scope);
		return node;
	}
	if (IsA(node, SubLink) && scope->rechecked)
	{
		Scope inner = *scope;

		inner.rechecked = false;
		return adjust_expression(node, &inner);
	}
	if (!scope->in_erasure && relata_is_call_of(node, "forget"))
	{
		Scope inner = *scope;

		inner.in_erasure = true;
		return adjust_expression(node, &inner);
	}
	if (IsA(node, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) node;
		Var *row = relata_is_call_of(call, "is_live") ? linitial(call->args) : NULL;
		Node *column = column_for_call(call, scope);

		if (column != NULL)
			return column;
		if (relata_is_predicate(call) && !relata_is_for_shard(call))
			relata_refuse_misplaced_predicate(call);
		if (row != NULL && IsA(row, Var) && row->varattno == InvalidAttrNumber &&
			reading_of(row, scope) != NULL && !reading_of(row, scope)->on_shards)
		{
			level_of(row, scope)->sources[row->varno].row_consumed = true;
			return relata_versions_is_live(reading_of(row, scope), row);
		}
	}
	node = expression_tree_mutator(node, adjust_expression, scope);
	return adjust_call(node, scope);
}

static List *
adjust_policies(List *policies, Scope scope)
{
	scope.live = scope.in_policy = true;
	scope.inherited = NULL;
	scope.inherited_past_barrier = false;
	return (List *) adjust_expression((Node *) policies, &scope);
}

/* Is it a function in FROM, or several, that a predicate's times can be passed to? */
static bool
calls_only_readers(const RangeTblEntry *rte)
{
	foreach_node(RangeTblFunction, function, rte->functions)
		if (!relata_call_follows_read_context(function->funcexpr))
			return false;
	return rte->rtekind == RTE_FUNCTION;
}

/* Put a table's conditions where its predicate stood.  A view's go inside it. */
static void
replace_predicate(RelataPredicate *predicate, Scope *scope)
{
	Query *query = scope->level->query;
	Source *source = &scope->level->sources[predicate->rti];
	const RangeTblEntry *rte = rt_fetch(predicate->rti, query->rtable);
	Node *condition;

	if (rte->rtekind == RTE_RELATION && source->reading == NULL)
		source->reading = decide_reading(query, predicate->rti, predicate, scope);
	if (source->reading != NULL && predicate->in_vain)
	{
		List *unadjusted = copyObject(predicate->times);

		relata_require_own_times(query, predicate);
		predicate->times = (List *) adjust_expression((Node *) predicate->times, scope);
		source->reading->own_predicate = false;
		condition = makeBoolConst(true, false);

		/* The target of a MERGE has no place in FROM.  From 17 on, WHERE chooses its rows. */
		if ((int) predicate->rti == query->resultRelation)
		{
			query->jointree->quals = make_and_qual(
				query->jointree->quals, relata_reading_condition(source->reading, unadjusted));
			query->hasSubLinks |= checkExprHasSubLink(query->jointree->quals);
		}
	}
	else if (source->reading != NULL)
	{
		condition = relata_reading_condition(source->reading, predicate->times);
		IncrementVarSublevelsUp(condition, predicate->levels_down, 0);
	}
	else if (rte->rtekind == RTE_SUBQUERY || calls_only_readers(rte))
	{
		if (scope->inherited != NULL)
			relata_refuse_second_predicate(rte);
		relata_prepare_lateral_predicate(query, predicate);
		predicate->times = (List *) adjust_expression((Node *) predicate->times, scope);
		condition = makeBoolConst(true, false);
	}
	else
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is not a relata table, a view or a subquery",
						rte->eref->aliasname),
				 errhint("Use relata.adopt() on a plain table.")));
	*predicate->place = condition;
	predicate->query->hasSubLinks |= checkExprHasSubLink(condition);
	source->row_consumed = true;
}

/* If a time reaches this mention of a WITH query from outside it, make the mention a subquery. */
static void
separate_with_query(RangeTblEntry *rte, bool has_predicate, const Scope *scope)
{
	const Level *level = scope->level;

	for (Index up = rte->ctelevelsup; up > 0; up--)
		level = level->parent;
	if (!has_predicate && (scope->inherited == NULL || level->depth > scope->inherited_depth))
		return;
	foreach_node(CommonTableExpr, cte, level->with_queries)
	{
		if (strcmp(cte->ctename, rte->ctename) != 0 ||
			(!has_predicate && !relata_may_read_versions(cte->ctequery)))
			continue;
		if (rte->self_reference)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("time predicate cannot reach WITH query \"%s\" from inside it",
							rte->ctename),
					 errhint("Put the predicate where the recursive query is used.")));
		CHECK_FOR_INTERRUPTS();
		relata_with_query_to_subquery(rte, cte);
		return;
	}
}

static void
adjust_range_table_entry(ListCell *cell, Source *source, Scope scope)
{
	RangeTblEntry *rte = lfirst(cell);
	List *policies = rte->securityQuals;
	RelataBarrier barrier = {.outer = scope.barrier};

	source->in_own_policy = true;
	policies = adjust_policies(policies, scope);
	source->in_own_policy = false;
	if (rte->functions != NIL && scope.inherited != NULL && has_first_rules(&scope))
		scope.inherited = NULL;
	if (rte->security_barrier && !has_first_rules(&scope))
		scope.live = scope.in_barrier = true;
	if (source->predicate != NULL && rte->rtekind != RTE_RELATION)
	{
		scope.inherited = source->predicate;
		scope.inherited_depth = scope.level->depth;
		scope.inherited_from = checked_role(scope.level->query, rte);
	}
	if (rte->security_barrier)
	{
		scope.barrier = &barrier;
		scope.settings_past_barrier = true;
		scope.inherited_past_barrier =
			scope.inherited != NULL && scope.inherited->kind != RELATA_AS_OF_CURRENT;
	}
	if (scope.inherited != NULL)
		relata_uninline_if_timed(rte);
	if (rte->rtekind == RTE_SUBQUERY)
		process_query(rte->subquery, scope);
	else if (rte->rtekind != RTE_RELATION || rte->tablesample != NULL)
	{
		rte->securityQuals = NIL;
		lfirst(cell) = rte =
			linitial(range_table_mutator(list_make1(rte), adjust_expression, &scope, 0));
	}
	rte->securityQuals = policies;
	relata_barrier_finish(&barrier, &scope.premises->moved_past_barrier);
}

/* Give the conditions that have no place of their own to the table's place in FROM. */
static Node *
add_implied_conditions(Node *node, Scope *scope)
{
	Source *source;
	List *times = NIL;
	Node *condition;

	if (node != NULL && IsA(node, FromExpr))
	{
		ListCell *cell;

		foreach(cell, ((FromExpr *) node)->fromlist)
			lfirst(cell) = add_implied_conditions(lfirst(cell), scope);
	}
	else if (node != NULL && IsA(node, JoinExpr))
	{
		((JoinExpr *) node)->larg = add_implied_conditions(((JoinExpr *) node)->larg, scope);
		((JoinExpr *) node)->rarg = add_implied_conditions(((JoinExpr *) node)->rarg, scope);
	}
	if (node == NULL || !IsA(node, RangeTblRef))
		return node;
	source = &scope->level->sources[((RangeTblRef *) node)->rtindex];
	if (source->reading == NULL || source->reading->own_predicate ||
		source->reading->table.is_history)
		return node;
	if (source->predicate != NULL)
		times = source->predicate->times;
	else if (scope->inherited != NULL)
		times = inherited_times(scope);
	condition = relata_reading_condition(source->reading, times);
	scope->level->query->hasSubLinks |= checkExprHasSubLink(condition);

	/* From 17 on, that place takes only a table or a join. */
	if (scope->level->query->commandType == CMD_MERGE &&
		list_member_ptr(scope->level->query->jointree->fromlist, node))
	{
		source->merge_filter = condition;
		return node;
	}
	return condition != NULL ? (Node *) makeFromExpr(list_make1(node), condition) : node;
}

/*
 * If a time reaches this table through a barrier view, have the plan check that
 * whoever chose the time may do so.  See barrier.c.
 */
static void
guard_barrier(const RelataReading *reading, const RTEPermissionInfo *privileges, const Scope *scope)
{
	List **moved = &scope->premises->moved_past_barrier;

	if (scope->inherited != NULL && reading->predicate == scope->inherited &&
		scope->inherited_past_barrier)
		relata_barrier_note(scope->barrier, moved, privileges, scope->inherited_from);
	for (int axis = 0; axis < 2; axis++)
		if (reading->is_set[axis] &&
			(scope->settings_past_barrier || relata_read_context_capture(axis).past_barrier))
			relata_barrier_note(scope->barrier, moved, privileges, InvalidOid);
}

static void
finish_source(const Scope *scope, Index rti)
{
	Level *level = scope->level;
	const Source *source = &level->sources[rti];
	RangeTblEntry *rte = rt_fetch(rti, level->query->rtable);
	RTEPermissionInfo *privileges = compat_rte_privileges(level->query, rte);

	/* The parser took the predicate's argument for a read of every column. */
	if (source->row_consumed && !source->row_used && !level->join_row_used && privileges != NULL)
		privileges->selectedCols =
			bms_del_member(privileges->selectedCols,
						   InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber);
	if (privileges != NULL)
		privileges->selectedCols = bms_add_members(privileges->selectedCols, source->columns_asked);
	if (privileges != NULL && source->reading != NULL)
		privileges->selectedCols =
			bms_join(privileges->selectedCols, relata_reading_compared_columns(source->reading));
	if (privileges != NULL && !scope->in_policy && rte->rtekind == RTE_RELATION &&
		rte->relkind != RELKIND_VIEW)
		relata_barrier_add_table(scope->barrier, privileges);
	if (source->reading != NULL && privileges != NULL)
		guard_barrier(source->reading, privileges, scope);
	if (source->reading != NULL && source->reading->with_history)
	{
		if (level->query->constraintDeps != NIL)
			relata_check_grouping(level->query, source->reading);
		relata_versions_expand(level->query, source->reading);
	}
	if (source->merge_filter != NULL)
		rte->securityQuals = lappend(rte->securityQuals, source->merge_filter);
}

static void
process_query(Query *query, Scope scope)
{
	Level level = {.parent = scope.level,
				   .query = query,
				   .rtable = query->rtable,
				   .with_queries = copyObject(query->cteList),
				   .depth = scope.level ? scope.level->depth + 1 : 0};
	List *checks = query->withCheckOptions;
	List *predicates;
	ListCell *cell;

	check_stack_depth();
	level.sources = palloc0(sizeof(Source) * (list_length(query->rtable) + 1));
	scope.level = &level;
	scope.rechecked |= query->commandType == CMD_MERGE || query->rowMarks != NIL;
	relata_inline_functions(query, scope.root);

	predicates = relata_find_predicates(query);
	foreach(cell, predicates)
	{
		RelataPredicate *predicate = lfirst(cell);

		/* A coordinator that is writing or deciding says so, and asks for no time. */
		if (relata_predicate_shard_rows(predicate) == RELATA_SHARD_ARE_LIVE)
		{
			scope.live = scope.in_barrier = true;
			*predicate->place = makeBoolConst(true, false);
			predicates = foreach_delete_current(predicates, cell);
			continue;
		}
		if (level.sources[predicate->rti].predicate != NULL)
			relata_refuse_second_predicate(rt_fetch(predicate->rti, query->rtable));
		level.sources[predicate->rti].predicate = predicate;
	}
	foreach(cell, query->rtable)
	{
		const Source *source = &level.sources[foreach_current_index(cell) + 1];

		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_CTE)
			separate_with_query(lfirst(cell), source->predicate != NULL, &scope);
	}
	decide_readings((Node *) query->jointree, &scope);
	foreach_ptr(RelataPredicate, predicate, predicates)
		replace_predicate(predicate, &scope);

	/* These two need scopes of their own, and the mutator has no flag to skip them. */
	query->withCheckOptions = query->rtable = NIL;
	query_tree_mutator(query, adjust_expression, &scope, QTW_DONT_COPY_QUERY);
	query->rtable = level.rtable;
	query->withCheckOptions = adjust_policies(checks, scope);
	foreach(cell, query->rtable)
		adjust_range_table_entry(cell, &level.sources[foreach_current_index(cell) + 1], scope);

	add_implied_conditions((Node *) query->jointree, &scope);
	for (int rti = 1; rti <= list_length(query->rtable); rti++)
		finish_source(&scope, rti);
	for (int rti = 1; rti <= list_length(query->rtable); rti++)
		if (level.sources[rti].reading != NULL && level.sources[rti].reading->with_history)
			relata_union_prune(query, rti);
}

static PlannedStmt *
process_and_plan(RelataPlanning *planning)
{
	Query *query = planning->query;
	RelataPremises premises = {0};
	Scope scope = {.premises = &premises};
	Query *original;
	List *asked;
	PlannedStmt *plan;

	if (!relata_needs_processing(query))
		return relata_planning_run(planning);
	original = copyObject(query);
	scope.root = makeNode(PlannerInfo);
	scope.root->glob = makeNode(PlannerGlobal);
	scope.root->parse = query;
	scope.live = relata_writes_or_locks(query);
	premises.shape = relata_read_context_shape();
	relata_upcalls.before_reading(query, scope.root);
	process_query(query, scope);
	if (relata_aggregates_have_marks(premises.aggregates))
		planning->options &= ~CURSOR_OPT_PARALLEL_OK;
	else
		premises.aggregates = NIL;
	asked = relata_asked_times(query);
	plan = asked != NIL ? relata_row_times_run_planner(planning) : relata_planning_run(planning);
	compat_finish_privileges(plan);
	relata_asked_times_attach(plan, asked);
	if (premises.uncompacted != NIL || premises.shape_used != 0 ||
		premises.moved_past_barrier != NIL || premises.aggregates != NIL)
		relata_replan_prepare(plan, original, planning->options, &premises);
	plan->invalItems = list_concat(plan->invalItems, scope.root->glob->invalItems);
	plan->dependsOnRole |= scope.root->glob->dependsOnRole;
	return plan;
}

/*
 * Planner stage: rewrite each mention of a relata table, and run the later
 * stages.  A statement that writes or locks is planned in live mode, because
 * the planner can itself call functions that read tables.
 */
PlannedStmt *
relata_planner_plan(RelataPlanning *planning)
{
	const Query *query = planning->query;
	PlannedStmt *volatile plan = NULL;

	if (relata_extension() == NULL)
		plan = relata_planning_run(planning);
	else if (query->commandType != CMD_SELECT || query->hasModifyingCTE || query->rowMarks != NIL ||
			 !query->canSetTag)
		RELATA_READ_AS(RELATA_READ_LIVE, plan = process_and_plan(planning));
	else
		plan = process_and_plan(planning);
	return plan;
}
