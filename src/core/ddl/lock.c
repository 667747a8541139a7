/*-------------------------------------------------------------------------
 * lock.c
 *		Keep LOCK TABLE away from the extension's relations.
 *
 * Whoever may delete from a view may lock it in any mode, and the server then locks all that the
 * view reads with the privileges of its owner.  relata's views belong to a superuser, and read the
 * logs and the system catalogs.  So any role could stop the whole database through one that is
 * open to all, or through a view of its own on top of that.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/ddl/lock.h"

static void check_relation(Oid relid, List **seen);

static bool
check_view_query(Node *node, List **seen)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, check_view_query, seen, QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, check_view_query, seen);
	check_relation(((RangeTblEntry *) node)->relid, seen);
	return false;
}

/*
 * Refuse to lock one of the extension's relations, or a view that leads to one.
 * A view's rule is read from the catalog without opening the view, since that
 * lock would have to be upgraded.
 */
static void
check_relation(Oid relid, List **seen)
{
	HeapTuple rule;
	bool isnull;

	if (!OidIsValid(relid) || list_member_oid(*seen, relid))
		return;
	*seen = lappend_oid(*seen, relid);
	if (relata_is_extension_schema(get_rel_namespace(relid)))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to lock %s", relata_qualified_name(relid)),
				 errdetail("Only superusers may lock it in a mode that holds up other roles."),
				 errhint("Lock the tables that you mean, and not a view that reads relata's.")));
	if (get_rel_relkind(relid) != RELKIND_VIEW)
		return;
	rule = SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(relid),
							   CStringGetDatum(ViewSelectRuleName));
	if (rule != NULL)
		check_view_query(stringToNode(TextDatumGetCString(SysCacheGetAttr(
							 RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull))),
						 seen);
}

static void
check_statement(const LockStmt *stmt)
{
	List *seen = NIL;

	if (stmt->mode <= RowExclusiveLock || superuser())
		return;
	foreach_node(RangeVar, name, stmt->relations)
		check_relation(RangeVarGetRelid(name, NoLock, true), &seen);
}

/* Run a LOCK TABLE.  A view may be replaced until it is locked, so it is checked again then. */
void
relata_lock_tables(RelataUtility *utility)
{
	const LockStmt *stmt = castNode(LockStmt, utility->plan->utilityStmt);

	check_statement(stmt);
	relata_utility_run(utility);
	check_statement(stmt);
}
