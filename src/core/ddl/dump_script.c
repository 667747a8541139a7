/*-------------------------------------------------------------------------
 * dump_script.c
 *		Let the script of a dump create and drop what relata otherwise looks after.
 *
 * A dump names each history relation and each index itself, and fails if relata gets there
 * first.  No setting tells its script from any other, so each of its three parts is known by what
 * it has done to the objects:
 *
 * - With --clean it begins by dropping all indexes.  That leaves history "dismantled".
 * - Its definitions label schemas, and declare relata's own columns.  They end with the first
 *   statement that loads or indexes a table.
 * - Its constraints and indexes go to tables that are still loading.  The owner could send the
 *   same statements, so they must be of the kinds that change no value.  The table's first write
 *   records the shape that they leave.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/ddl/companion_relation.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/indexes.h"
#include "core/store/holds.h"
#include "core/table/load_companion.h"

/* What the definitions that this session is running have had so far. */
static List *labelled_schemas = NIL;
static bool has_tables = false;

/*
 * Note that the session is no longer in the definitions of a dump.  From here
 * on, the default access method and adopted schemas apply to new tables again.
 */
void
relata_script_end_definitions(void)
{
	list_free(labelled_schemas);
	labelled_schemas = NIL;
	has_tables = false;
}

static bool
is_our_label(const SecLabelStmt *stmt)
{
	return stmt->provider != NULL && strcmp(stmt->provider, RELATA_LABEL_PROVIDER) == 0 &&
		   relata_may_restore();
}

static void
note_label(const SecLabelStmt *stmt)
{
	MemoryContext caller;
	Oid schema;

	if (stmt->objtype != OBJECT_SCHEMA || !is_our_label(stmt))
		return;
	schema = get_namespace_oid(strVal(stmt->object), true);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	labelled_schemas = list_append_unique_oid(labelled_schemas, schema);
	MemoryContextSwitchTo(caller);
}

/*
 * Track from a utility statement whether the session is running the definitions
 * of a dump.  Call this before each one other than transaction control.  A dump
 * labels its schemas before it creates the extension, so that may not be there
 * yet.
 */
void
relata_script_follow(const Node *stmt)
{
	if (IsA(stmt, CopyStmt) || IsA(stmt, IndexStmt) || !relata_session_has_dump_settings())
		relata_script_end_definitions();
	else if (IsA(stmt, SecLabelStmt))
		note_label((const SecLabelStmt *) stmt);
}

/*
 * Refuse a SECURITY LABEL on retired history that is under a legal hold.  A
 * restore carries on after it fails to replace such history, and its label
 * would then attach the old history to the restored table, whose rows it
 * already has.
 *
 * Nothing in a dump's CREATE TABLE says that a partitioned table has a companion.
 * If its schema has adopted it for that reason, this undoes that.
 */
void
relata_script_check_label(const SecLabelStmt *stmt)
{
	const RelataTable *found;
	RelataTable table;

	if (stmt->objtype != OBJECT_TABLE || !is_our_label(stmt))
		return;
	found = relata_relation(RangeVarGetRelid(makeRangeVarFromNameList((List *) stmt->object),
											 ShareUpdateExclusiveLock, true));
	if (found == NULL)
		return;
	table = *found;
	if (table.retired)
		relata_require_not_held(table.id, NULL, get_rel_name(table.relid));
	if (relata_session_has_dump_settings() && superuser() && table.root == table.relid &&
		OidIsValid(table.history) && !table.loading &&
		relata_table_leaves(table.relid, NoLock) == NIL)
		relata_unenroll(table.relid, table.declares);
}

/* Call this once a CREATE TABLE that declared relata's own columns has run. */
void
relata_script_note_table(void)
{
	has_tables = true;
}

/*
 * Has the session created tables as a dump does?  If so,
 * default_table_access_method may only be left over from the last of them.
 */
bool
relata_script_has_tables(void)
{
	return has_tables;
}

/*
 * Is the session restoring this schema from a dump?  If so, the script says for
 * each table whether it keeps history, and the schema must adopt none.
 */
bool
relata_script_defines_schema(Oid schema)
{
	return list_member_oid(labelled_schemas, schema);
}

/*
 * Is this a kind of ALTER TABLE that pg_dump writes?  None drops anything, or
 * changes a value.
 */
static bool
completes_definition(AlterTableType subtype)
{
	switch (subtype)
	{
		case AT_AddConstraint:
		case AT_AddIdentity:
		case AT_AttachPartition:
		case AT_ChangeOwner:
		case AT_ClusterOn:
		case AT_ColumnDefault:
		case AT_DisableRule:
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_EnableAlwaysRule:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaRule:
		case AT_EnableReplicaTrig:
		case AT_EnableRowSecurity:
		case AT_EnableTrigAll:
		case AT_ForceRowSecurity:
		case AT_ReplicaIdentity:
		case AT_SetAccessMethod:
		case AT_SetCompression:
		case AT_SetNotNull:
		case AT_SetOptions:
		case AT_SetStatistics:
		case AT_SetStorage:
			return true;
		default:
			return false;
	}
}

/*
 * Could these subcommands of ALTER TABLE be how a dump finishes the table's definition?  Then
 * they must make no commit, since the logs may be only partly loaded.
 */
bool
relata_script_completes_table(const RelataTable *table, const List *commands)
{
	foreach_node(AlterTableCmd, command, commands)
		if (!completes_definition(command->subtype))
			return false;
	return table->loading && relata_session_has_dump_settings();
}

/* Likewise for one of the relations in the schema of history, which have fewer kinds. */
bool
relata_script_completes_history(const List *commands)
{
	foreach_node(AlterTableCmd, command, commands)
		if (!completes_definition(command->subtype) || command->subtype == AT_AddConstraint ||
			command->subtype == AT_AddIdentity || command->subtype == AT_ColumnDefault ||
			command->subtype == AT_SetAccessMethod)
			return false;
	return true;
}

/*
 * Has a history relation lost its index on row ids, or a relation of segments its only index?
 * relata never leaves them so, and only a superuser can drop those.
 */
bool
relata_script_has_dismantled(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	RelataTable history = *relata_relation(relid);
	bool indexed = false;

	Assert(history.is_history);
	foreach_oid(index_oid, RelationGetIndexList(rel))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		Form_pg_index form = index->rd_index;

		indexed |= history.is_segments ||
				   (!form->indisunique && form->indkey.values[0] == history.attnums[RELATA_ROW_ID]);
		index_close(index, AccessShareLock);
	}
	table_close(rel, AccessShareLock);
	return !indexed;
}

/*
 * Is this how --clean goes on, once it has dropped the indexes of a table's companion?  The table
 * is about to go, so the companion need not follow the loss of its key.
 */
bool
relata_script_dismantles_table(const RelataTable *table, const List *commands)
{
	foreach_node(AlterTableCmd, command, commands)
		if (command->subtype != AT_DropConstraint)
			return false;
	return OidIsValid(table->companion) && relata_session_has_dump_settings() && superuser() &&
		   relata_script_has_dismantled(table->companion);
}

/*
 * Before DDL that looks up every row of a table or partition in its companion, if it has one: make
 * up for what a dump's script has left undone.  The caller has locked the relation.
 */
void
relata_script_prepare_companion(Oid relid)
{
	RelataTable table = *relata_table(relid);

	if (!OidIsValid(table.companion))
		return;
	if (CheckRelationOidLockedByMe(relid, AccessExclusiveLock, true) &&
		relata_script_has_dismantled(table.companion))
		relata_companion_index(table.root);
	relata_load_pair_rows(relid);
}

/*
 * Have history's indexes follow the user's DDL, which may have dropped one of the table's.
 *
 * An index that history lacks only costs time.  One that it should not have can give a wrong
 * answer, so a drop is always followed.
 */
void
relata_script_follow_indexes(Oid relid, bool dropped, bool concurrently)
{
	const RelataTable *table = relata_table(relid);

	if (table == NULL || table->root != relid || !OidIsValid(table->history))
		return;
	if (dropped && relata_script_has_dismantled(table->history))
		relata_indexes_drop_history(table->history);
	else if (dropped || !relata_script_completes_table(table, NIL))
		relata_indexes_update(relid, concurrently);
}
