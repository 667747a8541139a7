/*-------------------------------------------------------------------------
 * guard.c
 *		Hold DDL to temporal foreign keys.
 *
 * TRUNCATE, and attaching, detaching or dropping a partition, change rows and fire no
 * row trigger.  The journal shows which tables they changed, and we check those whole.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/ddl/adopt.h"
#include "core/store/stored_table.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "feature/foreign_key/foreign_key.h"

/* The server would drop the triggers without a word. */
static void
refuse_dropping_parents(const DropStmt *stmt)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach(cell, stmt->objects)
		dropped = lappend_oid(dropped, RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)),
														NoLock, true));
	foreach_oid(relid, dropped)
	{
		bool may_be_parent = relata_table(relid) != NULL && relata_table(relid)->root == relid &&
							 object_ownercheck(RelationRelationId, relid, GetUserId());
		List *left;

		if (!may_be_parent)
			continue;
		LockRelationOid(relid, AccessExclusiveLock);
		left = relata_table(relid) != NULL ?
				   list_difference_oid(relata_foreign_key_children(relid), dropped) :
				   NIL;
		if (left != NIL)
			ereport(ERROR,
					(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					 errmsg("cannot drop table \"%s\", to which table \"%s\" has a temporal "
							"foreign key",
							get_rel_name(relid), get_rel_name(linitial_oid(left))),
					 errhint("Use DROP ... CASCADE to drop the foreign key too.")));
	}
}

/* The server's CASCADE follows only its own foreign keys, so name the tables that ours lead to. */
static PlannedStmt *
truncate_children_too(const PlannedStmt *plan)
{
	PlannedStmt *copy = copyObjectImpl(plan);
	TruncateStmt *stmt = castNode(TruncateStmt, copy->utilityStmt);
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, stmt->relations)
		relids = list_append_unique_oid(relids, RangeVarGetRelid(lfirst(cell), NoLock, false));
	foreach_oid(relid, relids)
	{
		/* The server refuses this table, and we should not have locked it by then. */
		if (!relata_has_table_privileges(relid, GetUserId(), ACL_TRUNCATE))
			continue;
		if (relata_table(relid) != NULL)
		{
			foreach_oid(child, list_difference_oid(relata_foreign_key_children(relid), relids))
			{
				char *name = get_rel_name(child);

				ereport(NOTICE, (errmsg("truncate cascades to table \"%s\"", name)));
				stmt->relations =
					lappend(stmt->relations,
							makeRangeVar(get_namespace_name(get_rel_namespace(child)), name,
										 -1));
				relids = lappend_oid(relids, child);
			}
		}
		relids = list_concat_unique_oid(relids, heap_truncate_find_FKs(list_make1_oid(relid)));
	}
	return copy;
}

/* A table on either side of a temporal foreign key cannot become a plain one. */
void
relata_foreign_key_refuse_release(Oid relid)
{
	List *triggers = list_concat(relata_foreign_key_triggers(relid, true),
								 relata_foreign_key_triggers(relid, false));

	if (triggers != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg("cannot release table \"%s\", which is part of temporal foreign key \"%s\"",
						get_rel_name(relid),
						((Trigger *) linitial(triggers))->tgargs[ARGUMENT_NAME]),
				 errhint("Drop the key first, with relata.drop_foreign_key().")));
}

static void
validate_table(uint64 table_id, bool gained_rows)
{
	const RelataStoredTable *table = relata_stored_table(table_id, GetActiveSnapshot());

	if (table == NULL || !OidIsValid(table->relid))
		return;
	if (gained_rows)
		relata_foreign_keys_validate(table->relid, NULL, InvalidOid);
	foreach_oid(child, relata_foreign_key_children(table->relid))
		relata_foreign_keys_validate(child, NULL, table->relid);
}

static void
validate_changed_tables(uint64 since, bool gained_rows)
{
	List *changed = NIL;
	JournalReader reader;
	const JournalEntry *entry;

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	relata_journal_read(&reader, since);
	while ((entry = relata_journal_next(&reader)) != NULL)
	{
		bool seen = false;

		foreach_ptr(JournalRelation, relation, changed)
			seen |= relation->table_id == entry->relation->table_id;
		if (seen)
			continue;
		changed = lcons(entry->relation, changed);
		validate_table(entry->relation->table_id, gained_rows);
	}
	PopActiveSnapshot();
}

static bool
changes_partitions(const Node *stmt, AlterTableType how)
{
	return IsA(stmt, AlterTableStmt) && ((const AlterTableStmt *) stmt)->cmds != NIL &&
		   linitial_node(AlterTableCmd, ((const AlterTableStmt *) stmt)->cmds)->subtype == how;
}

/* Run a statement, and check the keys of the tables whose rows it changed with no trigger. */
void
relata_foreign_key_guard(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;
	bool drops = IsA(stmt, DropStmt) && ((const DropStmt *) stmt)->removeType == OBJECT_TABLE;
	bool adds_rows = changes_partitions(stmt, AT_AttachPartition);
	bool removes_rows = drops || IsA(stmt, TruncateStmt) ||
						changes_partitions(stmt, AT_DetachPartition);
	uint64 since = 0;

	/* What earlier statements owe to history would look like this one's work. */
	if ((adds_rows || removes_rows) && relata_extension() != NULL && !XactReadOnly &&
		!IsInParallelMode())
	{
		relata_settle_writes();
		since = relata_journal_length();
		if (drops && ((const DropStmt *) stmt)->behavior == DROP_RESTRICT)
			refuse_dropping_parents((const DropStmt *) stmt);
		if (IsA(stmt, TruncateStmt) && ((const TruncateStmt *) stmt)->behavior == DROP_CASCADE)
			utility->plan = truncate_children_too(utility->plan);
	}
	else
		adds_rows = removes_rows = false;
	relata_utility_run(utility);
	if ((adds_rows || removes_rows) && relata_journal_length() > since)
		validate_changed_tables(since, adds_rows);
}
