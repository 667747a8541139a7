/*-------------------------------------------------------------------------
 * truncate.c
 *		TRUNCATE, which for a relata table deletes each row.
 *
 * A real truncation would show an older snapshot neither the live rows nor the
 * history that replaced them.  In all else this is TRUNCATE: its privileges, locks,
 * triggers and rules for foreign keys.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/sequence.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/ddl/utility.h"
#include "core/query/shard.h"
#include "core/table/load_companion.h"

static void
require_privilege(const RangeVar *name, Oid relid, Oid old_relid, void *arg)
{
	AclResult result = OidIsValid(relid) ? pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE) :
										   ACLCHECK_OK;

	if (result != ACLCHECK_OK)
		aclcheck_error(result, get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));
}

/*
 * Lock and list every relation that a TRUNCATE reaches.  Those reached by
 * CASCADE are also added to *cascaded.
 */
static List *
relations_reached(const TruncateStmt *stmt, List **cascaded)
{
	List *relids = NIL;
	List *more;

	foreach_ptr(const RangeVar, name, stmt->relations)
	{
		Oid relid = RangeVarGetRelidExtended(name, AccessExclusiveLock, 0, require_privilege, NULL);

		/* The server refuses this one. */
		if (!name->inh && get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
			return NIL;
		relids = list_concat_unique_oid(relids,
										name->inh ?
											find_all_inheritors(relid, AccessExclusiveLock, NULL) :
											list_make1_oid(relid));
	}
	while (stmt->behavior == DROP_CASCADE && (more = heap_truncate_find_FKs(relids)) != NIL)
	{
		foreach_oid(oid, more)
		{
			LockRelationOid(oid, AccessExclusiveLock);
			require_privilege(NULL, oid, InvalidOid, NULL);
		}
		relids = list_concat(relids, more);
		*cascaded = list_concat(*cascaded, more);
	}
	return relids;
}

/* A parallel restore truncates the table that it has just created, and may. */
static bool
must_delete_rows(Oid relid)
{
	const RelataTable *table = relata_table(relid);
	Relation rel;
	bool untouched;

	if (table == NULL || !table->loading)
		return table != NULL;
	rel = table_open(relid, NoLock);

	/* A partition may get its root's row triggers before its rows. */
	untouched = (rel->trigdesc == NULL || !(rel->trigdesc->trig_truncate_before_statement ||
											rel->trigdesc->trig_truncate_after_statement)) &&
				(rel->rd_rel->relkind != RELKIND_RELATION || RelationGetNumberOfBlocks(rel) == 0);
	table_close(rel, NoLock);
	return !untouched;
}

static Relation
open_for_truncation(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	char kind = rel->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) || IsSystemRelation(rel) ||
		RELATION_IS_OTHER_TEMP(rel) ||
		(relata_relation(relid) != NULL && relata_table(relid) == NULL))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot truncate \"%s\" together with a relata table",
						RelationGetRelationName(rel)),
				 errhint("Truncate it in a statement of its own.")));
	CheckTableNotInUse(rel, "TRUNCATE");
	if (relata_table(relid) != NULL)
		relata_read_context_require_present(relid);
	return rel;
}

static void
delete_rows(Relation rel)
{
	relata_load_pair_rows(RelationGetRelid(rel));
	PushActiveSnapshot(GetLatestSnapshot());
	foreach_row(rows, rel, GetActiveSnapshot())
		simple_table_tuple_delete(rel, &rows.slot->tts_tid, rows.snapshot);
	PopActiveSnapshot();
}

/*
 * Raise a serialization failure if the transaction's snapshot still sees rows
 * after we have deleted all.  Those are rows that others replaced after it was
 * taken.
 */
static void
require_none_in_sight(Relation rel)
{
	if (relata_has_rows(RelationGetRelid(rel), GetTransactionSnapshot()))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not truncate table \"%s\", whose rows have changed since this "
						"transaction began",
						RelationGetRelationName(rel)),
				 errhint("The transaction might succeed if retried.")));
}

static void
restart_sequences(Oid relid)
{
	foreach_oid(sequence, getOwnedSequences(relid))
	{
		relata_require_owner(sequence);
		LockRelationOid(sequence, AccessExclusiveLock);
		ResetSequence(sequence);
	}
}

static void
truncate_really(List *rels, bool restart)
{
	List *relids = NIL;
	List *logged = NIL;
	ListCell *cell;

	foreach(cell, rels)
	{
		Relation rel = lfirst(cell);

		relids = lappend_oid(relids, RelationGetRelid(rel));
		if (RelationIsLogicallyLogged(rel))
			logged = lappend_oid(logged, RelationGetRelid(rel));
	}
	if (rels != NIL)
		ExecuteTruncateGuts(rels, relids, logged, DROP_RESTRICT, restart, false);
}

static void
truncate_by_deleting(List *rels, List *really, bool restart)
{
	EState *estate = CreateExecutorState();
	ListCell *cell;

	AfterTriggerBeginQuery();
	foreach(cell, rels)
	{
		ResultRelInfo *info = makeNode(ResultRelInfo);

		InitResultRelInfo(info, lfirst(cell), 0, NULL, 0);
		estate->es_opened_result_relations = lappend(estate->es_opened_result_relations, info);
	}
	foreach(cell, estate->es_opened_result_relations)
		ExecBSTruncateTriggers(estate, lfirst(cell));
	CommandCounterIncrement();
	foreach(cell, rels)
	{
		Relation rel = lfirst(cell);

		if (rel->rd_rel->relkind == RELKIND_RELATION)
			delete_rows(rel);
		if (restart)
			restart_sequences(RelationGetRelid(rel));
	}
	CommandCounterIncrement();
	if (IsolationUsesXactSnapshot())
	{
		foreach(cell, rels)
			if (((Relation) lfirst(cell))->rd_rel->relkind == RELKIND_RELATION)
				require_none_in_sight(lfirst(cell));
	}
	truncate_really(really, restart);
	foreach(cell, estate->es_opened_result_relations)
		ExecASTruncateTriggers(estate, lfirst(cell));
	AfterTriggerEndQuery(estate);
	FreeExecutorState(estate);
}

/*
 * Run TRUNCATE.  If it reaches a relata table, that table's rows are deleted
 * one by one instead.
 */
void
relata_truncate(RelataUtility *utility)
{
	const TruncateStmt *stmt = castNode(TruncateStmt, utility->plan->utilityStmt);
	List *cascaded = NIL;
	List *relids = relations_reached(stmt, &cascaded);
	List *plain = NIL;
	List *rels = NIL;
	List *really = NIL;
	bool involved = false;
	ListCell *cell;

	foreach_oid(relid, relids)
	{
		relata_shards_require_present(relid);
		involved |= must_delete_rows(relid);
		if (relata_table(relid) == NULL)
			plain = lappend_oid(plain, relid);
	}
	if (!involved)
	{
		relata_utility_run(utility);
		return;
	}
	foreach_oid(relid, cascaded)
		ereport(NOTICE,
				(errmsg("truncate cascades to table \"%s\"", get_rel_name(relid))));

	/* The server would not truncate plain tables that a relata table refers to. */
	if (heap_truncate_find_FKs(plain) != NIL)
		plain = NIL;
	foreach_oid(relid, relids)
	{
		rels = lappend(rels, open_for_truncation(relid));
		if (list_member_oid(plain, relid))
			really = lappend(really, llast(rels));
	}
	heap_truncate_check_FKs(rels, false);
	truncate_by_deleting(list_difference_ptr(rels, really), really, stmt->restart_seqs);
	foreach(cell, rels)
		table_close(lfirst(cell), NoLock);
}
