/*-------------------------------------------------------------------------
 * asked_times.c
 *		The system times that a query asks for: waiting until they are settled.
 *
 * A query for a system time before its own start gives the final answer or an error.  Every such
 * time passes kept_time(), which raises the error; that alone keeps the promise.
 *
 * To spare the error where it can, a plan carries those times in an entry of its range table that
 * nothing scans.  Before it starts, it waits for the commits in its way and renews its snapshot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/clock/settled.h"
#include "core/store/asked_times.h"
#include "core/store/horizon.h"

#define ENTRY_NAME "*RELATA TIMES*"

/* A query that is under way.  A cursor may first look at its time long after it was opened. */
typedef struct Running
{
	dlist_node link;
	MemoryContext context;
	MemoryContextCallback ended;
	TimestampTz asked_at;
} Running;

static dlist_head running = DLIST_STATIC_INIT(running);

/*
 * Is this time before the query's start, so that it must be settled?  The
 * statement's start time counts as the present.  So does now() outside a
 * transaction block, where the two differ only by how the protocol dates them.
 */
static bool
is_past(TimestampTz time, TimestampTz asked_at)
{
	return time < asked_at && time != GetCurrentStatementStartTimestamp() &&
		   (time != GetCurrentTransactionStartTimestamp() || IsTransactionBlock());
}

static bool
needs_executor(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN))
		return true;
	return expression_tree_walker(node, needs_executor, context);
}

/* The expression of "(SELECT expression)", or else the node itself. */
static Node *
without_select(Node *node)
{
	const SubLink *link = IsA(node, SubLink) ? (SubLink *) node : NULL;
	const Query *query = link != NULL ? castNode(Query, link->subselect) : NULL;

	if (query == NULL || link->subLinkType != EXPR_SUBLINK || query->rtable != NIL ||
		query->jointree->quals != NULL || query->hasTargetSRFs || query->hasWindowFuncs)
		return node;
	return (Node *) linitial_node(TargetEntry, query->targetList)->expr;
}

/* An expression that gives the time before the query starts, or NULL if there is none. */
static Expr *
known_beforehand(Node *time)
{
	time = without_select(time);
	if (needs_executor(time, NULL) || contain_volatile_functions(time))
		return NULL;
	return expression_planner(copyObjectImpl(time));
}

static void
note_time(const FuncExpr *call, List **asked)
{
	RelataQuestion question = DatumGetInt32(lsecond_node(Const, call->args)->constvalue);
	Expr *time = relata_question_needs_settled(question) ? known_beforehand(lthird(call->args)) :
														   NULL;

	*asked = list_append_unique(*asked, list_make2(copyObjectImpl(linitial(call->args)), time));
}

static bool
collect_times(Node *node, List **asked)
{
	if (node == NULL)
		return false;
	if (relata_is_kept_time(node))
		note_time((FuncExpr *) node, asked);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_times, asked, QTW_IGNORE_JOINALIASES);
	return expression_tree_walker(node, collect_times, asked);
}

/*
 * The times of a query whose predicates have been replaced, and that is yet to be planned.  Each is
 * a list of the table, as a constant, and the time, or NULL if it cannot or need not be waited for.
 */
List *
relata_asked_times(Query *query)
{
	List *asked = NIL;

	collect_times((Node *) query, &asked);
	return asked;
}

/* Keep what relata_asked_times() found with the plan. */
void
relata_asked_times_attach(PlannedStmt *plan, List *asked)
{
	RangeTblEntry *rte;

	if (asked == NIL)
		return;
	rte = makeNode(RangeTblEntry);
	rte->rtekind = RTE_RESULT;
	rte->eref = makeAlias(ENTRY_NAME, NIL);
	rte->values_lists = asked;
	plan->rtable = lappend(plan->rtable, rte);
}

/*
 * Return the list that relata_asked_times_attach() stored, or NIL.  It is among
 * the RTE_RESULT entries at the end of the range table.
 */
static List *
attached_to(const PlannedStmt *plan)
{
	for (int i = list_length(plan->rtable) - 1; i >= 0; i--)
	{
		const RangeTblEntry *rte = list_nth(plan->rtable, i);

		if (rte->rtekind != RTE_RESULT)
			break;
		if (rte->values_lists != NIL && strcmp(rte->eref->aliasname, ENTRY_NAME) == 0)
			return rte->values_lists;
	}
	return NIL;
}

/*
 * Was the snapshot taken for this query alone?  One that another has registered is that of an
 * enclosing query, as in a stable function, unless this is the hidden portal of an EXECUTE.
 * A cursor shows the moment at which it was declared.
 */
static bool
may_renew_snapshot(const QueryDesc *query)
{
	bool opens_portal = ActivePortal != NULL && ActivePortal->status == PORTAL_DEFINED &&
						ActivePortal->sourceText == query->sourceText;

	if (IsolationUsesXactSnapshot() || IsInParallelMode() || RecoveryInProgress() ||
		!ActiveSnapshotSet() || query->snapshot != GetActiveSnapshot() ||
		!IsMVCCSnapshot(query->snapshot))
		return false;
	if (opens_portal && (ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN))
		return false;
	return query->snapshot->regd_count == 1 || (opens_portal && !ActivePortal->visible);
}

static TransactionId *
copy_xids(const TransactionId *xids, uint32 count)
{
	Size size = sizeof(TransactionId) * count;

	return count > 0 ? memcpy(MemoryContextAlloc(TopTransactionContext, size), xids, size) : NULL;
}

/*
 * Let a snapshot see what has committed since.  It changes in place, as the caller of the executor
 * has it on the stack of active ones.  Its xmin, by which it is registered, is still a lower bound.
 */
static void
renew_snapshot(Snapshot snapshot)
{
	Snapshot latest = GetLatestSnapshot();

	snapshot->xmax = latest->xmax;
	snapshot->xip = copy_xids(latest->xip, latest->xcnt);
	snapshot->xcnt = latest->xcnt;
	snapshot->subxip = copy_xids(latest->subxip, latest->subxcnt);
	snapshot->subxcnt = latest->subxcnt;
	snapshot->suboverflowed = latest->suboverflowed;
}

/*
 * Evaluate a time before the executor starts, with the query's parameters.
 * NULL gives infinity.
 */
static TimestampTz
evaluate(Expr *time, const QueryDesc *query)
{
	const Const *constant = IsA(time, Const) ? (Const *) time : NULL;
	ExprContext *context;
	MemoryContext caller;
	TimestampTz result;
	Datum value;
	bool isnull;

	if (constant != NULL)
		return constant->constisnull ? DT_NOEND : DatumGetTimestampTz(constant->constvalue);
	context = CreateStandaloneExprContext();
	caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	context->ecxt_param_list_info = query->params;
	value = ExecEvalExpr(ExecInitExpr(time, NULL), context, &isnull);
	result = isnull ? DT_NOEND : DatumGetTimestampTz(value);
	MemoryContextSwitchTo(caller);
	FreeExprContext(context, true);
	return result;
}

/*
 * Wait for each commit that keeps a time from being settled, renewing the
 * snapshot after it.  We wait on its transaction's lock, so that deadlock
 * detection and lock_timeout work.
 */
static void
await_time(Oid relid, TimestampTz time, Snapshot snapshot)
{
	const RelataTable *table = relata_table(relid);
	TransactionId holder;

	while (table != NULL &&
		   TransactionIdIsValid(holder = relata_settled(table->id, time, snapshot).holder))
	{
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
		renew_snapshot(snapshot);
	}
}

/*
 * Before the executor starts, and before anything else relies on the query's snapshot: wait for the
 * commits that keep its times from being settled, if it can then see them.  Returns the query's
 * start for relata_asked_times_started(), or DT_NOBEGIN if it has no time to check.
 */
TimestampTz
relata_asked_times_await(QueryDesc *query, int flags)
{
	List *asked = flags & EXEC_FLAG_EXPLAIN_ONLY ? NIL : attached_to(query->plannedstmt);
	TimestampTz asked_at;

	if (asked == NIL)
		return DT_NOBEGIN;
	asked_at = GetCurrentTimestamp();
	if (relata_read_context_is_present() || !may_renew_snapshot(query))
		return asked_at;
	foreach_ptr(const List, pair, asked)
	{
		Oid relid = DatumGetObjectId(linitial_node(Const, pair)->constvalue);
		TimestampTz time = lsecond(pair) != NULL ? evaluate(lsecond(pair), query) : DT_NOEND;

		if (is_past(time, asked_at))
			await_time(relid, time, query->snapshot);
	}
	return asked_at;
}

static void
forget_query(void *argument)
{
	dlist_delete(&((Running *) argument)->link);
}

/* Once the executor has started: remember when the query did, for as long as it runs. */
void
relata_asked_times_started(QueryDesc *query, TimestampTz asked_at)
{
	Running *entry;

	if (asked_at == DT_NOBEGIN)
		return;
	entry = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(Running));
	entry->context = query->estate->es_query_cxt;
	entry->ended = (MemoryContextCallback){.func = forget_query, .arg = entry};
	entry->asked_at = asked_at;
	dlist_push_head(&running, &entry->link);
	MemoryContextRegisterResetCallback(entry->context, &entry->ended);
}

/*
 * Return when the running query that has this es_query_cxt started.  If it is
 * not known, as in a parallel worker, returns the start of the statement.
 */
TimestampTz
relata_query_start(MemoryContext query_context)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &running)
	{
		const Running *entry = dlist_container(Running, link, iterator.cur);

		if (entry->context == query_context)
			return entry->asked_at;
	}
	return GetCurrentStatementStartTimestamp();
}

/*
 * Refuse a past time at which the active snapshot may not have a relata table's final rows.
 * Returns a time up to which there is no need to ask again.
 */
TimestampTz
relata_require_settled(Oid relid, TimestampTz time, TimestampTz asked_at)
{
	RelataSettled settled;

	if (!is_past(time, asked_at))
		return DT_NOBEGIN;
	settled = relata_settled(relata_table(relid)->id, time, GetActiveSnapshot());
	if (time <= settled.until)
		return settled.until;
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not read table \"%s\" at a system time that is not settled",
					get_rel_name(relid)),
			 TransactionIdIsValid(settled.holder) ?
				 errdetail("A transaction with an earlier stamp wrote to it, and had not committed "
						   "when the snapshot was taken.") :
				 errdetail("This server cannot tell that it has received every commit up to that "
						   "time."),
			 errhint(
				 "Retry the transaction, or ask for a time no later than relata.stable_time().")));
}
