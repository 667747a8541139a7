/*-------------------------------------------------------------------------
 * statistics_privileges.c
 *		Keep the statistics of relata's own relations from those who may not read them.
 *
 * Statistics hold samples of values.  PostgreSQL gives them to whoever has a
 * grant on the relation, which is less than core/store/own_privileges.c asks for.  They
 * can be had in two ways: from pg_stats, and through an operator that the
 * planner calls on them.  Both are met as the planner opens a relation, which is
 * after every view and function has been inlined.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/query/statistics_privileges.h"
#include "core/store/own_privileges.h"

/* Filter a scan of pg_statistic, as a policy would. */
static void
filter_catalog(PlannerInfo *root, RangeTblEntry *rte, int varno)
{
	Oid types[] = {OIDOID, INT2OID};
	Oid function = relata_extension_find_function("may_read_statistics", lengthof(types), types);
	List *arguments =
		list_make2(makeVar(varno, Anum_pg_statistic_starelid, OIDOID, -1, InvalidOid, 0),
				   makeVar(varno, Anum_pg_statistic_staattnum, INT2OID, -1, InvalidOid, 0));

	/* The extension's objects may still be those of release 1.0. */
	if (!OidIsValid(function))
		return;
	rte->securityQuals = lappend(rte->securityQuals,
								 list_make1(makeFuncExpr(function, BOOLOID, arguments, InvalidOid,
														 InvalidOid, COERCE_EXPLICIT_CALL)));
	root->qual_security_level = Max(root->qual_security_level,
									(Index) list_length(rte->securityQuals));
}

/*
 * Keep a query from seeing statistics that its user may not: filter a scan of
 * pg_statistic, and check privileges on relata's own relations now instead of
 * at execution.  Call this for each relation that the planner opens, before it
 * estimates anything.
 */
void
relata_guard_statistics(PlannerInfo *root, const RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	const RTEPermissionInfo *needed;
	Oid role;

	if (relata_extension() == NULL)
		return;
	if (rte->relid == StatisticRelationId)
	{
		filter_catalog(root, rte, (int) rel->relid);
		return;
	}
	if (!relata_is_own_relation(rte->relid))
		return;

	/* Refuse now what the executor would.  A role with no grant is shown no samples anyway. */
	needed = compat_rte_privileges(root->parse, rte);
	if (needed == NULL)
		return;
	role = OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId();
	if (relata_has_some_privilege(rte->relid, role, ACL_SELECT))
		relata_check_own_relation(needed, true);
}
