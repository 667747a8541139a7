/*-------------------------------------------------------------------------
 * privileges.c
 *		What a role may read of a relation, and the gate that readers pass.
 *
 * Code that shows a table's values without running a query on it calls
 * relata_check_read() first.  The other functions only answer questions, for
 * code that must choose what to show.
 *
 * A set of columns is as in a range table: attribute numbers less
 * FirstLowInvalidHeapAttributeNumber, where number 0 means the whole row.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/plannodes.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"

/*
 * Has the role all of these privileges on the relation as a whole?  The schema is not considered.
 */
bool
relata_has_table_privileges(Oid relid, Oid role, AclMode privileges)
{
	bool missing = false;

	for (AclMode one = 1; one <= privileges; one <<= 1)
		if ((privileges & one) != 0 &&
			pg_class_aclcheck_ext(relid, role, one, &missing) != ACLCHECK_OK)
			return false;
	return true;
}

/* Has it any of them, on the relation or on a column?  The schema is not considered. */
bool
relata_has_some_privilege(Oid relid, Oid role, AclMode privileges)
{
	AclMode of_columns = privileges & ACL_ALL_RIGHTS_COLUMN;
	bool missing = false;

	if (pg_class_aclcheck_ext(relid, role, privileges, &missing) == ACLCHECK_OK)
		return true;
	return of_columns != 0 &&
		   pg_attribute_aclcheck_all(relid, role, of_columns, ACLMASK_ANY) == ACLCHECK_OK;
}

/* Has it SELECT on the relation, or on this column?  The schema is not considered. */
bool
relata_may_read_column(Oid relid, AttrNumber attnum, Oid role)
{
	bool missing = false;

	if (relata_has_table_privileges(relid, role, ACL_SELECT))
		return true;
	if (attnum == InvalidAttrNumber)
		return pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ALL) == ACLCHECK_OK;
	return pg_attribute_aclcheck_ext(relid, attnum, role, ACL_SELECT, &missing) == ACLCHECK_OK;
}

/*
 * Likewise for one of relata's columns, of a table or a history relation.  A companion's have no
 * grants.  Its times and row ids go with any column, as a time predicate does.  The tag has the
 * secret that keeps values from being guessed, and goes with the table.
 */
bool
relata_may_read_own_column(Oid relid, RelataColumn column, Oid role)
{
	const RelataTable *table = relata_relation(relid);

	if (!table->has_companion)
		return relata_may_read_column(relid, table->attnums[column], role);
	return column == RELATA_TAG ? relata_has_table_privileges(relid, role, ACL_SELECT) :
								  relata_has_some_privilege(relid, role, ACL_SELECT);
}

/* Would the executor let it read these columns?  With none, any one will do. */
bool
relata_may_read_columns(Oid relid, const Bitmapset *columns, Oid role)
{
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber attnum = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if (!relata_may_read_column(relid, attnum, role))
			return false;
	}
	return relata_has_some_privilege(relid, role, ACL_SELECT);
}

/*
 * May it read what history keeps of the relation's dropped columns?  A grant is
 * made on the columns that the grantor sees, so no grant covers these.  They are
 * left to the owner, and to those who may read every column that there ever was.
 */
bool
relata_may_read_dropped_columns(Oid relid, Oid role)
{
	return has_privs_of_role(role, ROLE_PG_READ_ALL_DATA) ||
		   (relata_has_table_privileges(relid, role, ACL_SELECT) &&
			object_ownercheck(RelationRelationId, relid, role));
}

/* The table that left this history behind as it was released, if it still exists. */
Oid
relata_released_table(Oid history)
{
	const RelataTable *table = relata_relation(history);
	Jsonb *label = table != NULL && table->retired ? relata_label_of(history) :
													 NULL;
	const char *schema = relata_label_text(label, "schema");
	const char *name = relata_label_text(label, "released");

	if (schema == NULL || name == NULL || relata_label_flag(label, "released_dropped"))
		return InvalidOid;
	return get_relname_relid(name, get_namespace_oid(schema, true));
}

/*
 * The history of a released table has grants of its own.  But the table is still there, and
 * what it now denies a role, its past must not give.  Does it let the role read these columns
 * of "history", in all rows?  True for the history's owner, and for any other relation.
 */
bool
relata_released_table_admits(Oid history, const Bitmapset *columns, Oid role)
{
	Oid table = relata_released_table(history);

	if (!OidIsValid(table) || object_ownercheck(RelationRelationId, history, role))
		return true;
	if (relata_policies_apply(table, role))
		return false;
	if (relata_has_table_privileges(table, role, ACL_SELECT))
		return true;
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber attnum = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
		const char *name = get_attname(history, attnum, true);

		/* The table has lost relata's columns, and with them their grants. */
		if (name != NULL && relata_column_named(history, name) != RELATA_COLUMN_COUNT)
			continue;
		if (name == NULL || get_attnum(table, name) == InvalidAttrNumber ||
			!relata_may_read_column(table, get_attnum(table, name), role))
			return false;
	}
	return relata_has_some_privilege(table, role, ACL_SELECT);
}

/* Could it name the relation in a query, and read some column? */
bool
relata_may_read_some(Oid relid, Oid role)
{
	return relata_has_some_privilege(relid, role, ACL_SELECT) &&
		   relata_may_use_schema_of(relid, role) && relata_released_table_admits(relid, NULL, role);
}

/* Could it name the relation in a query, and read every row and column? */
bool
relata_may_read_whole(Oid relid, Oid role)
{
	Bitmapset *whole_row =
		bms_make_singleton(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber);

	return relata_has_table_privileges(relid, role, ACL_SELECT) &&
		   relata_may_use_schema_of(relid, role) && !relata_policies_apply(relid, role) &&
		   relata_released_table_admits(relid, whole_row, role);
}

/* Does row security stand between the role and the relation's rows? */
bool
relata_policies_apply(Oid relid, Oid role)
{
	return check_enable_rls(relid, role, true) == RLS_ENABLED;
}

/* A plan that needs the privilege to read the columns, and reads nothing. */
static PlannedStmt *
plan_empty_read(Oid relid, const Bitmapset *columns, Oid role)
{
	PlannedStmt *plan = makeNode(PlannedStmt);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RTEPermissionInfo *needed;
	Result *nothing = makeNode(Result);

	rte->rtekind = RTE_RELATION;
	rte->relid = relid;
	rte->relkind = get_rel_relkind(relid);
	rte->rellockmode = AccessShareLock;
	rte->eref = makeAlias(get_rel_name(relid), NIL);
	rte->inFromCl = true;
	needed = compat_plan_privileges(plan, rte);
	needed->requiredPerms = ACL_SELECT;
	needed->selectedCols = bms_copy(columns);
	needed->checkAsUser = role == GetUserId() ? InvalidOid : role;

	nothing->resconstantqual = (Node *) list_make1(makeBoolConst(false, false));
	plan->commandType = CMD_SELECT;
	plan->planTree = &nothing->plan;
	plan->rtable = list_make1(rte);
	return plan;
}

/*
 * Raise an error unless the role may read these columns, and tell everyone who
 * listens for reads: the log of purposes, a job, and other extensions.
 *
 * This starts the executor on an empty plan, where ExecCheckPermissions() might
 * seem enough.  But extensions such as pgaudit expect their hook to be called
 * within ExecutorStart, and would take the check for the enclosing statement's.
 *
 * The schema and row security are left to the caller, as the executor leaves
 * them to the parser and the rewriter.  The caller has an active snapshot.
 */
void
relata_check_read(Oid relid, const Bitmapset *columns, Oid role)
{
	char *text = psprintf("SELECT /* through relata */ FROM %s", relata_qualified_name(relid));
	QueryDesc *query;

	Assert(ActiveSnapshotSet());
	query = CreateQueryDesc(plan_empty_read(relid, columns, role), text, GetActiveSnapshot(),
							InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}
