/*-------------------------------------------------------------------------
 * utility.c
 *		Hand each DDL statement to its handler.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/base/mode.h"
#include "core/catalog/extension.h"
#include "core/common/owner_sql.h"
#include "core/common/role_ref.h"
#include "core/ddl/audit_ddl.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/earlier_signatures.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/last_grants.h"
#include "core/ddl/lock.h"
#include "core/ddl/dry_run.h"
#include "core/ddl/owner_restore.h"
#include "core/ddl/swapping_tools.h"
#include "core/ddl/used_types.h"
#include "core/ddl/utility.h"
#include "core/store/dump_copy.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "core/table/statement.h"

RelataDryRun *relata_dry_run = NULL;

/* Replace the utility's statement with a copy that may be modified, and return that. */
void *
relata_utility_edit(RelataUtility *utility)
{
	utility->plan = copyObject(utility->plan);
	utility->read_only_tree = false;
	return utility->plan->utilityStmt;
}

/*
 * Remove the FREEZE option from a COPY.
 *
 * FREEZE needs new storage, which our TRUNCATE does not make, and would show rows before they have
 * their stamp.
 */
static void
ignore_freeze(CopyStmt *stmt)
{
	ListCell *cell;

	foreach(cell, stmt->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "freeze") == 0)
			stmt->options = foreach_delete_current(stmt->options, cell);
}

/*
 * Run COPY FROM, and check its keys.  With no column list, a relata table takes
 * the columns that the user declared.
 */
static void
copy_from(RelataUtility *utility)
{
	CopyStmt *stmt = castNode(CopyStmt, utility->plan->utilityStmt);
	Oid relid = RangeVarGetRelid(stmt->relation, RowExclusiveLock, true);
	const RelataTable *table = relata_table(relid);
	uint64 since = relata_journal_length();

	if (table != NULL)
	{
		stmt = relata_utility_edit(utility);
		ignore_freeze(stmt);
	}
	if (table != NULL && stmt->attlist == NIL)
	{
		Relation rel = table_open(relid, NoLock);

		for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		{
			Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
			RelataColumn column = relata_column_of(RelationGetDescr(rel), NameStr(attr->attname));

			if (!attr->attisdropped && !attr->attgenerated &&
				(column == RELATA_COLUMN_COUNT ||
				 (column <= RELATA_VALID_TO && table->declares[column])))
				stmt->attlist = lappend(stmt->attlist, makeString(pstrdup(NameStr(attr->attname))));
		}
		table_close(rel, NoLock);
	}
	if (!relata_copy_from_dump(stmt, relid, utility->completion))
		relata_utility_run(utility);
	relata_statement_finish(since);
}

static void
create_index(RelataUtility *utility)
{
	const IndexStmt *stmt = castNode(IndexStmt, utility->plan->utilityStmt);
	Oid relid = RangeVarGetRelid(stmt->relation, NoLock, true);
	bool concurrently = stmt->concurrent;
	bool is_key = stmt->unique;

	relata_history_refuse_ddl(relid);
	relata_exclusion_check_index(relid, stmt);
	relata_utility_run(utility);
	if (is_key && !concurrently)
		relata_exclusion_check_table(relid);
	if (relata_table(relid) != NULL)
		relata_script_follow_indexes(relid, false, concurrently);
}

/* The server checks the privilege to each role, so its part comes first. */
static void
drop_owned(RelataUtility *utility)
{
	ListCell *cell;

	relata_drop(utility);
	foreach(cell, castNode(DropOwnedStmt, utility->plan->utilityStmt)->roles)
		if (relata_extension() != NULL)
			relata_role_refs_clear(get_rolespec_oid(lfirst(cell), false));
}

static void
reassign_owned(RelataUtility *utility)
{
	const ReassignOwnedStmt *stmt = castNode(ReassignOwnedStmt, utility->plan->utilityStmt);
	ListCell *cell;

	relata_utility_run(utility);
	foreach(cell, stmt->roles)
		relata_role_refs_reassign(get_rolespec_oid(lfirst(cell), false),
								  get_rolespec_oid(stmt->newrole, false));
}

/* Run a statement that may rename or move "relation", which is NULL for other kinds of object. */
static void
change_name(RelataUtility *utility, const RangeVar *relation, void (*run)(RelataUtility *utility))
{
	Oid relid = relation != NULL ? RangeVarGetRelid(relation, NoLock, true) : InvalidOid;
	const char *schema = get_namespace_name(get_rel_namespace(relid));
	const char *name = get_rel_name(relid);

	run(utility);
	CommandCounterIncrement();
	if (schema != NULL && name != NULL && get_rel_name(relid) != NULL &&
		get_relname_relid(name, get_namespace_oid(schema, true)) != relid)
		relata_grants_follow_table(relid, schema, name);
}

/* Is this a statement that neither reads history by itself nor moves tuples? */
static bool
leaves_tables_alone(const Node *stmt)
{
	switch (nodeTag(stmt))
	{
		case T_CallStmt:
		case T_ClosePortalStmt:
		case T_ConstraintsSetStmt:
		case T_CreateStmt:
		case T_CreateTableAsStmt:
		case T_DeallocateStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_ExplainStmt:
		case T_FetchStmt:
		case T_LockStmt:
		case T_NotifyStmt:
		case T_PrepareStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
			return true;
		case T_CopyStmt:
			return ((const CopyStmt *) stmt)->is_from;
		default:
			return false;
	}
}

static void
dispatch(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;

	if (relata_restore_as_owner(utility))
		return;
	switch (nodeTag(stmt))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
		case T_CreateTableAsStmt:
			RELATA_WITH(relata_creating_table, true,
						IsA(stmt, CreateTableAsStmt) ? relata_create_table_as(utility) :
													   relata_create_table(utility));
			break;
		case T_SecLabelStmt:
			relata_script_check_label((const SecLabelStmt *) stmt);
			relata_utility_run(utility);
			break;
		case T_CreateTrigStmt:
			relata_check_trigger((const CreateTrigStmt *) stmt);
			relata_utility_run(utility);
			break;
		case T_CreatePolicyStmt:
			relata_utility_run(utility);
			relata_exclusion_check_policy(((const CreatePolicyStmt *) stmt)->table,
										  ((const CreatePolicyStmt *) stmt)->policy_name);
			break;
		case T_AlterPolicyStmt:
			relata_utility_run(utility);
			relata_exclusion_check_policy(((const AlterPolicyStmt *) stmt)->table,
										  ((const AlterPolicyStmt *) stmt)->policy_name);
			break;
		case T_AlterTableStmt:
			relata_alter_table(utility);
			break;
		case T_AlterEnumStmt:
			relata_check_enum_change((const AlterEnumStmt *) stmt);
			relata_utility_run(utility);
			break;
		case T_RenameStmt:
			change_name(utility, ((const RenameStmt *) stmt)->relation, relata_rename);
			break;
		case T_AlterObjectSchemaStmt:
			change_name(utility, ((const AlterObjectSchemaStmt *) stmt)->relation,
						relata_set_schema);
			break;
		case T_IndexStmt:
			create_index(utility);
			break;
		case T_DropStmt:
			relata_drop(utility);
			break;
		case T_DropOwnedStmt:
			drop_owned(utility);
			break;
		case T_ReassignOwnedStmt:
			reassign_owned(utility);
			break;
		case T_DropRoleStmt:
			relata_utility_run(utility);
			relata_role_refs_clear_dropped();
			break;
		case T_GrantStmt:
			relata_grant_by_earlier_signature(utility);
			break;
		case T_TruncateStmt:
			relata_truncate(utility);
			break;
		default:
			if (IsA(stmt, CopyStmt) && ((const CopyStmt *) stmt)->is_from)
				copy_from(utility);
			else
				relata_utility_run(utility);
	}
}

/*
 * Run one of relata's own statements out of the sight of event triggers.  They are written for the
 * user's statements, and would run here with our search path and role.  A subcommand fires none,
 * and a state of its own keeps it out of the lists that they get for an enclosing statement.
 */
static void
run_own_statement(RelataUtility *utility)
{
	bool has_state = EventTriggerBeginCompleteQuery();

	utility->context = PROCESS_UTILITY_SUBCOMMAND;
	PG_TRY();
	{
		relata_utility_run(utility);
	}
	PG_FINALLY();
	{
		if (has_state)
			EventTriggerEndCompleteQuery();
	}
	PG_END_TRY();
}

/* Settle the transaction's writes if the statement may need them, and hand it to its handler. */
void
relata_ddl_utility(RelataUtility *utility)
{
	Node *stmt = utility->plan->utilityStmt;
	bool ours = relata_take_own_ddl();

	if (!IsA(stmt, TransactionStmt) && !ours &&
		utility->context != PROCESS_UTILITY_SUBCOMMAND && !creating_extension)
		relata_script_follow(stmt);

	/* ROLLBACK may come in a failed transaction, where the catalogs are closed. */
	if (IsA(stmt, TransactionStmt) || relata_extension() == NULL)
	{
		relata_utility_run(utility);
		return;
	}
	if (!leaves_tables_alone(stmt) && utility->context != PROCESS_UTILITY_SUBCOMMAND &&
		!IsInParallelMode())
		relata_settle_writes();

	/* Where writes are not allowed, the server has the better message.  LOCK is allowed there. */
	if (IsA(stmt, LockStmt))
		relata_lock_tables(utility);
	else if (ours)
		run_own_statement(utility);
	else if (XactReadOnly || IsInParallelMode())
		relata_utility_run(utility);
	else
	{
		List *audited = relata_audit_ddl_begin(stmt);

		dispatch(utility);
		relata_audit_ddl_finish(audited, utility);
	}
}
