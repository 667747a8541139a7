/*-------------------------------------------------------------------------
 * reshape.c
 *		Keep old values when an ALTER drops, retypes or fills columns.
 *
 * An ALTER that changes or drops values first closes every live version, as an
 * UPDATE would, so it only ever touches versions of its own transaction.  History
 * then hides each column that the table has lost, under the name of its slot.
 *
 * A table with a companion makes no versions for a column that it drops: the companion keeps those
 * values until each version is closed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/progress.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/excluded.h"
#include "core/catalog/mirror.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/common/owner_sql.h"
#include "core/ddl/added_columns.h"
#include "core/ddl/companion_reshape.h"
#include "core/ddl/conversion.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/history_relation.h"
#include "core/ddl/indexes.h"
#include "core/ddl/needless_checks.h"
#include "core/ddl/dry_run.h"
#include "core/ddl/reshape.h"
#include "core/ddl/virtual_columns.h"
#include "core/provenance/object_names.h"
#include "core/provenance/pending.h"
#include "core/segment/remove.h"
#include "core/store/old_snapshot.h"
#include "core/table/column_map.h"
#include "core/table/companion.h"
#include "core/table/history.h"
#include "core/table/load.h"
#include "core/table/published.h"
#include "core/table/rewrite.h"
#include "core/table/write.h"

struct RelataReshape
{
	RelataTable table;
	List *commands;
	List *map;
	List *attnums; /* of the map's columns */
	List *retypes; /* RelataConversions, for the changes of type that change values */
	List *files;
	bool renewed;
	RelataSavedVersions *saved; /* if the companion cannot be paired afterwards */
};

static List *
files_of(List *relids)
{
	List *files = NIL;

	foreach_oid(relid, relids)
	{
		Relation rel = table_open(relid, AccessShareLock);

		files = lappend_oid(files, rel->rd_rel->relfilenode);
		table_close(rel, NoLock);
	}
	return files;
}

/* The files of the leaves, then that of history, and then that of the companion, if any. */
static List *
all_files(const RelataTable *table)
{
	List *relids = lappend_oid(relata_table_leaves(table->relid, NoLock), table->history);

	return files_of(table->has_companion ? lappend_oid(relids, table->companion) : relids);
}

/* The renewal of the rows of one table or partition. */
typedef struct Renewal
{
	Relation rel;
	RelataTable table;
	List *omitted; /* the names of columns that the closed versions are not to have */
	RelataHistoryWriter *history;
	RelataCompanion *companion;
	RelataRewriter *rewriter; /* if the table has the columns */
} Renewal;

/* WAL leaves out a toasted value that stays.  Have it log those of the named columns. */
static void
fetch_toasted(TupleTableSlot *slot, List *names)
{
	TupleDesc desc = slot->tts_tupleDescriptor;

	slot_getallattrs(slot);
	foreach_ptr(const char, name, names)
	{
		int i = relata_column_in(desc, name) - 1;

		if (!slot->tts_isnull[i] && TupleDescAttr(desc, i)->attlen == -1)
			slot->tts_values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(slot->tts_values[i])));
	}
}

static void
replace_version(const Renewal *renewal, TupleTableSlot *slot, const RelataVersion *version)
{
	if (renewal->companion != NULL)
	{
		relata_companion_update(renewal->companion, slot, version, GetCurrentCommandId(true));
		return;
	}

	/* History has no copy of these. */
	fetch_toasted(slot, renewal->omitted);
	relata_rewriter_update(renewal->rewriter, slot, renewal->table.attnums, version);
	relata_journal_add(renewal->rel, &renewal->table, JOURNAL_OPEN, &slot->tts_tid,
					   GetCurrentCommandId(true));
}

/* Close the slot's version, and open a successor with the same values. */
static void
renew_row(const Renewal *renewal, TupleTableSlot *slot, Snapshot snapshot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	RelataCompanion *companion = renewal->companion;
	RelataVersion version = relata_live_version(companion, &renewal->table, slot, snapshot);
	RelataVersion closed = version;
	bool own = version.system_from == RELATA_PROVISIONAL;
	bool *nulls;

	relata_progress_count_row();
	relata_write_require_stamp(renewal->rel, companion != NULL ? companion->slot : slot, &version);

	/* The table may just have been given a period of its own. */
	relata_version_take_period(&version, &renewal->table, slot);
	if (own && (version.valid_from != closed.valid_from || version.valid_to != closed.valid_to ||
				(companion == NULL && renewal->omitted != NIL)))
		replace_version(renewal, slot, &version);
	if (own)
		return;
	relata_journal_stamp_after(version.system_from);
	closed.system_to = RELATA_PROVISIONAL;
	closed.tag.ended_by = relata_record_current();
	slot_getallattrs(slot);
	nulls = relata_copy_array(slot->tts_isnull, desc->natts);
	foreach_ptr(const char, name, renewal->omitted)
		slot->tts_isnull[relata_column_in(desc, name) - 1] = true;
	relata_history_add(renewal->history, slot, &closed, GetCurrentCommandId(true));
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * desc->natts);

	relata_version_succeed(&version, relata_record_current());
	replace_version(renewal, slot, &version);
}

static void
renew_leaf(Oid leaf, List *omitted, Snapshot snapshot)
{
	Relation rel = table_open(leaf, NoLock);
	Renewal renewal = {.rel = rel, .omitted = omitted};

	if (relata_write_target(rel)->loading)
		relata_load_finish(relata_write_target(rel), rel);
	renewal.table = *relata_write_target(rel);
	renewal.companion = relata_companion_open(rel, RowExclusiveLock);
	renewal.history = relata_history_begin(rel, &renewal.table);
	if (renewal.companion != NULL)
		relata_history_keep_dropped(renewal.history, renewal.companion->slot);
	else
	{
		relata_note_rows_rewritten();
		renewal.rewriter = relata_rewriter_begin(rel);
	}
	foreach_row(rows, rel, snapshot)
		renew_row(&renewal, rows.slot, snapshot);
	relata_history_end(renewal.history);
	relata_companion_close(renewal.companion);
	if (renewal.rewriter != NULL)
		relata_rewriter_end(renewal.rewriter);
	table_close(rel, NoLock);
}

/*
 * Close each live version of a table or partition that is older than this transaction, as an UPDATE
 * that fires no trigger would.  The closed versions get NULL in the columns that "omitted" names.
 */
void
relata_renew_rows(Oid relid, List *omitted)
{
	Snapshot snapshot;

	relata_read_context_require_present(relid);
	relata_progress_phase(relata_table(relid)->root, RELATA_PHASE_ALTER_CLOSE);
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	if (!relata_dry_run_spares_rows())
		foreach_oid(leaf, relata_table_leaves(relid, AccessExclusiveLock))
			renew_leaf(leaf, omitted, snapshot);
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
}

/* Does any live version of a table have a value in this column? */
bool
relata_has_live_values(Oid relid, const char *column)
{
	return !relata_column_is_excluded(relid, column) &&
		   relata_owner_query(relid, "SELECT 1 FROM %s WHERE num_nulls(%s) = 0 LIMIT 1",
							  relata_qualified_name(relid), quote_identifier(column)) != NULL;
}

/* Would this subcommand change or drop values of live rows that are there before it? */
static bool
command_changes_values(Oid relid, const AlterTableCmd *command, const char *text)
{
	if (command->name == NULL || get_attnum(relid, command->name) <= 0)
		return false;
	if (command->subtype == AT_DropColumn)
		return command->behavior == DROP_CASCADE || relata_has_live_values(relid, command->name);
	if (command->subtype == AT_AlterColumnType)
		return !relata_retype_keeps_values(relid, command, text);
	return compat_is_set_expression(command->subtype);
}

/*
 * Might these subcommands change the table's columns?  This looks at the
 * statement alone, so that whoever repeats it on a mirror gets the same answer.
 */
static bool
changes_shape(List *commands)
{
	foreach_node(AlterTableCmd, command, commands)
	{
		AlterTableType type = command->subtype;

		if (type == AT_AddColumn || type == AT_DropColumn || type == AT_AlterColumnType ||
			compat_is_set_expression(type))
			return true;
	}
	return false;
}

/* Call this as a table's columns change.  A mirror's may do so only where its publisher's did. */
void
relata_keep_mirrors_in_step(const RelataTable *table)
{
	if (!relata_is_mirror(table))
		relata_announce_reshape(table->id);
	else if (!relata_mirror_is_applying(table))
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot add, drop or retype a column in a mirror"),
				 errhint("Pass the statement to relata.alter_mirror(), to be run at the point "
						 "where the publisher did.")));
}

/* The names of the columns that DROP COLUMN takes, with generated ones that CASCADE reaches. */
static List *
dropped_by(Oid relid, const AlterTableCmd *command)
{
	Relation rel = table_open(relid, NoLock);
	int member = get_attnum(relid, command->name) - FirstLowInvalidHeapAttributeNumber;
	List *names = list_make1(command->name);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		Bitmapset *sources = NULL;

		if (attr->attgenerated && !attr->attisdropped)
			pull_varattnos(build_column_default(rel, i + 1), 1, &sources);
		if (bms_is_member(member, sources))
			names = lappend(names, pstrdup(NameStr(attr->attname)));
	}
	table_close(rel, NoLock);
	return names;
}

/*
 * Save the versions of a table with a companion if the statement drops values that they must keep,
 * or changes or drops a column by which they are paired.  "changed" names those that get new
 * values.
 */
static void
save_versions(RelataReshape *reshape, List *changed)
{
	const RelataTable *table = &reshape->table;
	List *dropped = NIL;
	List *kept = NIL;
	bool unpairs = false;

	foreach_node(AlterTableCmd, command, reshape->commands)
		if (command->subtype == AT_DropColumn && table->root == table->relid &&
			get_attnum(table->root, command->name) > 0)
			dropped = list_concat(dropped, dropped_by(table->root, command));
	foreach_ptr(const char, name, list_concat_copy(changed, dropped))
		unpairs |= get_attnum(table->companion, name) != InvalidAttrNumber;

	/* If any values change, all live versions are this transaction's. */
	foreach_ptr(const char, name, changed == NIL ? dropped : NIL)
		if (relata_column_map_find(reshape->map, name) != NULL &&
			relata_has_live_values(table->root, name))
			kept = list_append_unique_ptr(kept, relata_column_map_find(reshape->map, name));
	if ((unpairs || kept != NIL) && !relata_dry_run_spares_rows())
		reshape->saved = relata_saved_versions_begin(table->root, kept);
}

/*
 * Prepare for an ALTER TABLE with these subcommands: remember the present
 * columns, plan the conversion of old values, and close the live versions if
 * their values will change.  The caller has locked the table, runs the
 * statement, and then calls relata_reshape_finish().
 */
RelataReshape *
relata_reshape_begin(const RelataTable *table, List *commands, const char *text)
{
	RelataReshape *reshape = palloc0_object(RelataReshape);
	List *changed = NIL;
	List *virtual = NIL;

	*reshape = (RelataReshape){.table = *table,
							   .commands = copyObject(commands),
							   .map = relata_column_map_read(table->history),
							   .files = all_files(table)};
	foreach_ptr(RelataMappedColumn, column, reshape->map)
		reshape->attnums =
			lappend_int(reshape->attnums,
						get_attnum(table->root, column->name));
	foreach_ptr(AlterTableCmd, command, commands)
	{
		RelataConversion *conversion;

		if ((table->root != table->relid && !compat_is_set_expression(command->subtype)) ||
			(table->has_companion && command->subtype == AT_DropColumn) ||
			!command_changes_values(table->relid, command, text))
			continue;
		changed = lappend(changed, command->name);
		if (command->subtype == AT_AlterColumnType)
			reshape->retypes =
				lappend(reshape->retypes,
						relata_conversion_for(table->history, table->root, command, text));
		else if (compat_is_set_expression(command->subtype) &&
				 (conversion = relata_virtual_column_conversion(table->history, table->root,
																command->name)) != NULL)
			virtual = lappend(virtual, conversion);
	}

	/* A mirror gets the new versions from its publisher. */
	reshape->renewed = changed != NIL || relata_is_mirror(table);
	if (changed != NIL && !relata_is_mirror(table))
		relata_renew_rows(table->relid, NIL);
	if (reshape->table.has_companion)
		save_versions(reshape, changed);
	foreach_ptr(const RelataConversion, item, virtual)
		relata_virtual_column_mark_stored(table->root,
										  item->column);
	reshape->retypes = list_concat(reshape->retypes, virtual);
	if (changes_shape(commands))
		relata_keep_mirrors_in_step(&reshape->table);
	return reshape;
}

static bool
is_retyped(const RelataReshape *reshape, const char *name)
{
	foreach_ptr(const RelataConversion, retype, reshape->retypes)
		if (strcmp(retype->column, name) == 0)
			return true;
	return false;
}

/*
 * Rename history's copy of each dropped or retyped column after its slot, and
 * update the column map.  Returns whether there were any.
 */
static bool
hide_lost_columns(RelataReshape *reshape)
{
	Oid history = reshape->table.history;
	List *kept = NIL;
	bool any = false;

	for (int i = 0; i < list_length(reshape->map); i++)
	{
		RelataMappedColumn *column = list_nth(reshape->map, i);
		bool dropped = get_attnum(reshape->table.root, column->name) !=
					   list_nth_int(reshape->attnums, i);

		if (dropped || is_retyped(reshape, column->name))
		{
			relata_owner_ddl(history, "ALTER TABLE %s RENAME %s TO %s",
							 relata_qualified_name(history), quote_identifier(column->name),
							 relata_hidden_column_name(column->slot));
			*column = (RelataMappedColumn){.name = column->name,
										   .id = column->id,
										   .slot = dropped ? 0 :
															 relata_column_map_new_slot(history)};
			any = true;
		}
		if (dropped)
			relata_exclusion_follow(reshape->table.root, column->name, NULL);
		else
			kept = lappend(kept, column);
	}
	if (any)
		relata_column_map_write(history, kept);
	reshape->map = kept;
	return any;
}

/* The names of those RelataAddedColumns whose values the past must not show. */
static List *
filled_columns(const RelataReshape *reshape, List *added)
{
	List *names = NIL;

	foreach_ptr(const RelataAddedColumn, column, added)
		if (column->varies && relata_has_live_values(reshape->table.root, column->name))
			names = lappend(names, pstrdup(column->name));
	return names;
}

/* A mirror finds a row by its replica identity, so it must have the same values there. */
static void
require_findable_rows(Relation rel, List *added)
{
	Bitmapset *identity = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_IDENTITY_KEY);

	foreach_ptr(const RelataAddedColumn, column, added)
	{
		int member = get_attnum(RelationGetRelid(rel), column->name) -
					 FirstLowInvalidHeapAttributeNumber;

		if (column->is_drawn &&
			(rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL || bms_is_member(member, identity)))
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot add column \"%s\" with a volatile default to published table "
							"\"%s\"",
							column->name, RelationGetRelationName(rel)),
					 errdetail("A mirror would draw other values, and finds its rows by them."),
					 errhint("Add the column with no default, and then fill it with UPDATE.")));
	}
}

/*
 * A mirror fills new columns itself, and a new version of a table with a companion does not write
 * the row.  So store each row again, for the mirror to get our values.
 */
static void
send_filled_rows(const RelataReshape *reshape, List *added)
{
	List *filled = filled_columns(reshape, added);
	Snapshot snapshot;

	if (filled == NIL || relata_dry_run_spares_rows())
		return;
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach_oid(leaf, relata_table_leaves(reshape->table.relid, NoLock))
	{
		Relation rel = table_open(leaf, NoLock);

		require_findable_rows(rel, added);
		if (rel->rd_rel->relreplident != REPLICA_IDENTITY_FULL)
		{
			RelataRewriter *rewriter = relata_rewriter_begin(rel);

			relata_note_rows_rewritten();
			foreach_row(rows, rel, snapshot)
			{
				fetch_toasted(rows.slot, filled);
				relata_rewriter_resend(rewriter, rows.slot);
			}
			relata_rewriter_end(rewriter);
		}
		table_close(rel, NoLock);
	}
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
}

/* Only a statement that locks the root exclusively can change its key or its columns. */
static void
follow_in_companion(const RelataReshape *reshape, List *added)
{
	const RelataTable *table = &reshape->table;
	List *files = files_of(relata_table_leaves(table->relid, NoLock));
	bool rows_differ = list_difference_oid(files, reshape->files) != NIL &&
					   changes_shape(reshape->commands);

	foreach_ptr(const RelataAddedColumn, column, added)
		rows_differ |= column->varies;
	if (reshape->saved != NULL ||
		(table->root == table->relid &&
		 AlterTableGetLockLevel(reshape->commands) == AccessExclusiveLock))
		relata_companion_reshape(table->root, reshape->saved, rows_differ);

	/* With another key, the companion has other columns. */
	if (!changes_shape(reshape->commands) &&
		llast_oid(all_files(table)) != llast_oid(reshape->files))
		relata_keep_mirrors_in_step(table);
}

/*
 * After the ALTER TABLE has run, make history follow it: hide lost columns, add
 * new ones and convert old values.  Live rows get new versions if the statement
 * filled a column.
 */
void
relata_reshape_finish(RelataReshape *reshape)
{
	const RelataTable *table = &reshape->table;
	List *conversions = relata_dry_run != NULL ? NIL : reshape->retypes;
	List *added;
	List *filled;
	bool any_hidden;

	if (conversions != NIL)
	{
		relata_progress_phase(table->root, RELATA_PHASE_ALTER_HISTORY);
		relata_indexes_drop_history(table->history);
		relata_segments_expand(table->history, true);
	}
	any_hidden = hide_lost_columns(reshape);
	added = relata_added_columns_begin(table, reshape->commands, reshape->map);
	relata_history_follow(table->root);
	relata_added_columns_record(table, added);
	if (table->has_companion)
		follow_in_companion(reshape, added);
	if (conversions != NIL)
		relata_progress_phase(table->root, RELATA_PHASE_ALTER_HISTORY);
	relata_conversions_apply(table->history, conversions);
	if (conversions != NIL)
		relata_names_note_relation(table->root, false);
	if (any_hidden && relata_dry_run == NULL)
	{
		relata_progress_phase(table->root, RELATA_PHASE_ALTER_INDEX);
		relata_indexes_update(table->root, false);
		relata_history_let_go_of_dropped_types(table);
	}
	if (table->has_companion && !relata_is_mirror(table) &&
		GetRelationPublications(table->history) != NIL)
		send_filled_rows(reshape, added);
	filled = reshape->renewed ? NIL : filled_columns(reshape, added);
	if (filled != NIL)
		relata_renew_rows(table->relid, filled);
	if ((reshape->renewed || filled != NIL) && relata_dry_run == NULL)
		relata_announce_versions(table->relid);
	if (!equal(reshape->files, all_files(table)) && !relata_dry_run_spares_rows())
		relata_shut_out_old_snapshots(table->history);
}
