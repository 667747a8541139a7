/*-------------------------------------------------------------------------
 * pending_checks.c
 *		Deferred foreign-key checks that would block DDL.
 *
 * PostgreSQL checks a foreign key on every update of a row that the same transaction
 * wrote, and refuses DDL while such a check is pending.  DROP COLUMN writes every row of a
 * relata table and none of a heap, so a migration could fail here alone.  We run the checks
 * early instead.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/tables.h"
#include "ddl/pending_checks.h"

/* As RangeVars. */
static List *
deferred_foreign_keys(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	List *keys = copyObject(RelationGetFKeyList(rel));
	List *names = NIL;
	ListCell *cell;

	table_close(rel, NoLock);
	foreach(cell, keys)
	{
		HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(lfirst_node(ForeignKeyCacheInfo, cell)->conoid));
		Form_pg_constraint key = (Form_pg_constraint) GETSTRUCT(tuple);

		if (key->condeferred)
			names = lappend(names, makeRangeVar(get_namespace_name(key->connamespace), NameStr(key->conname), -1));
	}
	return names;
}

static void
run_checks(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	ConstraintsSetStmt set = {.type = T_ConstraintsSetStmt};

	if (relata_table(relid) == NULL || !AfterTriggerPendingOnRel(relid))
		return;
	set.constraints = deferred_foreign_keys(relid);
	if (set.constraints == NIL)
		return;
	AfterTriggerSetState(&set);
	set.deferred = true;
	AfterTriggerSetState(&set);
}

/* Before any utility statement. */
void
relata_run_pending_checks(const Node *stmt)
{
	ListCell *cell;

	if (IsA(stmt, AlterTableStmt))
		run_checks(((const AlterTableStmt *) stmt)->relation);
	else if (IsA(stmt, IndexStmt))
		run_checks(((const IndexStmt *) stmt)->relation);
	else if (IsA(stmt, TruncateStmt))
	{
		foreach(cell, ((const TruncateStmt *) stmt)->relations)
			run_checks(lfirst(cell));
	}
	else if (IsA(stmt, DropStmt) && ((const DropStmt *) stmt)->removeType == OBJECT_TABLE)
	{
		foreach(cell, ((const DropStmt *) stmt)->objects)
			run_checks(makeRangeVarFromNameList(lfirst(cell)));
	}
}
