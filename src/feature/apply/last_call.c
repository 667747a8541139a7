/*-------------------------------------------------------------------------
 * last_call.c
 *		Tell whether a function call is the last thing its transaction does.
 *
 * It is if the client's statement computes one row, from this call and nothing
 * else that could write, and commits next.  In doubt the answer is no.
 *
 * In the extended protocol only the client's next message says whether a commit
 * comes next.  We wait for that message and leave it unread, so the answer
 * follows from the order of the messages and never from their timing.  This assumes
 * what the protocol requires: a client sends Sync or Flush before it awaits a result.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "feature/apply/last_call.h"

/* From libpq/libpq.h, which would make the headers of Kerberos a need of the build. */
extern void pq_startmsgread(void);
extern void pq_endmsgread(void);
extern int pq_peekbyte(void);
extern PGDLLIMPORT WaitEventSet *FeBeWaitSet;
#define FeBeWaitSetSocketPos 0

typedef struct Search
{
	const Node *call;
	bool found;
	int calls; /* itself, and those that equal it */
} Search;

static bool
is_volatile(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

/*
 * Could the expression do anything, but for the call, that a commit would have to cover?
 * The parser repeats the call for each column of (call).*, and the repeats are retries.
 */
static bool
does_more(Node *node, void *context)
{
	Search *search = context;

	if (node == NULL)
		return false;
	if (equal(node, search->call))
	{
		search->found |= node == search->call;
		return ++search->calls > 1 &&
			   contain_volatile_functions((Node *) castNode(FuncExpr, node)->args);
	}
	return check_functions_in_node(node, is_volatile, NULL) ||
		   expression_tree_walker(node, does_more, search);
}

static bool
plan_is_only_call(const PlannedStmt *stmt, const Node *call)
{
	const Plan *plan = stmt->planTree;
	Search search = {.call = call};
	List *expressions;

	if (IsA(plan, Limit))
		plan = plan->lefttree;
	expressions = list_make2(plan->targetlist, plan->qual);
	if (stmt->commandType != CMD_SELECT || stmt->subplans != NIL || plan->lefttree != NULL)
		return false;
	if (IsA(plan, FunctionScan) && list_length(((const FunctionScan *) plan)->functions) == 1)
	{
		const RangeTblFunction *function = linitial(((const FunctionScan *) plan)->functions);

		if (expression_returns_set(function->funcexpr))
			return false;
		expressions = lappend(expressions, function->funcexpr);
	}
	else if (!IsA(plan, Result))
		return false;
	return !does_more((Node *) expressions, &search) && search.found;
}

/*
 * Wait until the client has sent something.  Unlike a read from the client,
 * this can be cancelled.
 */
static void
wait_for_socket(void)
{
	WaitEvent event = {0};

	while (!(event.events & WL_SOCKET_READABLE))
	{
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		ModifyWaitEvent(FeBeWaitSet, FeBeWaitSetSocketPos, WL_SOCKET_READABLE, NULL);
		WaitEventSetWait(FeBeWaitSet, -1, &event, 1, WAIT_EVENT_CLIENT_READ);
		if (event.events & WL_POSTMASTER_DEATH)
			return;
	}
}

/*
 * Is the client's next message a Sync? This peeks at it, waiting if need be.
 *
 * TLS and GSSAPI may hold bytes that the socket does not show.  With those only the read itself
 * can wait, and a cancel takes effect when it ends, as in COPY FROM STDIN.
 */
static bool
sync_comes_next(void)
{
	int message;

	if (whereToSendOutput != DestRemote)
		return false;
	if (!compat_client_has_sent_more() && !MyBEEntry->st_ssl && !MyBEEntry->st_gss)
		wait_for_socket();
	pq_startmsgread();
	message = pq_peekbyte();
	pq_endmsgread();
	CHECK_FOR_INTERRUPTS();
	return message == 'S';
}

/*
 * Is this function call the last thing that its transaction does before it
 * commits?  This may wait for the client, so call it before taking a lock that
 * others could need.
 */
bool
relata_is_last_call(FunctionCallInfo fcinfo)
{
	const Portal portal = ActivePortal;

	if (IsTransactionBlock() || IsSubTransaction() || portal == NULL || portal->queryDesc == NULL ||
		debug_query_string == NULL ||
		!plan_is_only_call(portal->queryDesc->plannedstmt, fcinfo->flinfo->fn_expr))
		return false;

	/* Only a simple query shares its text with its portal.  A function's cursor has other text. */
	return portal->sourceText == debug_query_string ||
		   (strcmp(portal->sourceText, debug_query_string) == 0 && sync_comes_next());
}
