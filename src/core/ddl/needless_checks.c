/*-------------------------------------------------------------------------
 * needless_checks.c
 *		Spare the foreign-key checks that only our own rewriting of rows would cause.
 *
 * PostgreSQL skips the check of a foreign key when an UPDATE leaves the key alone, unless the same
 * transaction wrote the row: the row's first check may be pending, and passes over a row that has
 * been replaced.  DROP COLUMN writes every row of a relata table and none of a heap.  So a later
 * UPDATE would queue checks, which block further DDL if they are deferred, and which fail on the
 * rows that a NOT VALID key tolerates.
 *
 * If no trigger is pending on a table as a statement starts, none of its rows is owed a check.
 * For that statement we then give each check the condition that the key has changed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "rewrite/prs2lock.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/ddl/needless_checks.h"

/* The last transaction of this session in which DDL has written a table's rows. */
static TransactionId rewritten_in = InvalidTransactionId;

/* Call this when DDL writes rows that it would leave alone in a plain table. */
void
relata_note_rows_rewritten(void)
{
	rewritten_in = GetTopTransactionId();
}

/* The columns of a key in the old or the new row. */
static Expr *
key_row(Relation rel, const ForeignKeyCacheInfo *key, int varno)
{
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	for (int i = 0; i < key->nkeys; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), key->conkey[i] - 1);

		row->args = lappend(row->args, makeVar(varno, attr->attnum, attr->atttypid, attr->atttypmod,
											   attr->attcollation, 0));
		row->colnames = lappend(row->colnames, makeString(pstrdup(NameStr(attr->attname))));
	}
	return (Expr *) row;
}

/* A trigger's WHEN clause, in the form that the catalog has. */
static char *
key_has_changed(Relation rel, const ForeignKeyCacheInfo *key)
{
	List *rows = list_make2(key_row(rel, key, PRS2_OLD_VARNO), key_row(rel, key, PRS2_NEW_VARNO));

	return nodeToString(makeFuncExpr(F_RECORD_IMAGE_NE, BOOLOID, rows, InvalidOid, InvalidOid,
									 COERCE_EXPLICIT_CALL));
}

/*
 * Give each foreign key's update trigger the WHEN condition that the key has
 * changed.  "triggers" is the statement's own copy.
 */
static void
spare_checks(Relation rel, TriggerDesc *triggers)
{
	List *keys = copyObject(RelationGetFKeyList(rel));

	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid != F_RI_FKEY_CHECK_UPD || trigger->tgqual != NULL)
			continue;
		foreach_node(ForeignKeyCacheInfo, key, keys)
			if (key->conoid == trigger->tgconstraint)
				trigger->tgqual = key_has_changed(rel, key);
	}
}

/* Start a query, and put the condition on the checks of the tables that it writes. */
void
relata_needless_checks_start(RelataExecution *execution)
{
	QueryDesc *query = execution->query;
	MemoryContext caller;

	relata_execution_run(execution);
	if (query->estate->es_opened_result_relations == NIL || !TransactionIdIsValid(rewritten_in) ||
		rewritten_in != GetTopTransactionIdIfAny())
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	foreach_ptr(ResultRelInfo, target, query->estate->es_opened_result_relations)
	{
		Oid relid = RelationGetRelid(target->ri_RelationDesc);

		if (target->ri_TrigDesc != NULL && relata_table(relid) != NULL &&
			!AfterTriggerPendingOnRel(relid))
			spare_checks(target->ri_RelationDesc, target->ri_TrigDesc);
	}
	MemoryContextSwitchTo(caller);
}
