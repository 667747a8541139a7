/*-------------------------------------------------------------------------
 * reshape.c
 *		Keep old values when an ALTER drops, retypes or fills columns.
 *
 * An ALTER that changes or drops values first closes every live version, as an
 * UPDATE would, so it only ever touches versions of its own transaction.  History
 * then hides each column that the table has lost, under the name of its slot.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/mirror.h"
#include "core/catalog/read_context.h"
#include "core/clock/clock.h"
#include "core/common/owner_sql.h"
#include "core/ddl/added_columns.h"
#include "core/ddl/conversion.h"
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
};

static List *
files_of(const RelataTable *table)
{
	List *files = NIL;

	foreach_oid(relid, lappend_oid(relata_table_leaves(table->relid, NoLock), table->history))
	{
		Relation rel = table_open(relid, AccessShareLock);

		files = lappend_oid(files, rel->rd_rel->relfilenode);
		table_close(rel, NoLock);
	}
	return files;
}

/* Close the slot's version, leaving out some columns, and open a successor with the same values. */
static void
renew_row(RelataRewriter *rewriter, RelataHistoryWriter *history, const RelataTable *table,
		  TupleTableSlot *slot, List *omitted)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	RelataVersion version = relata_version_get(slot, table->attnums);
	RelataVersion closed = version;
	bool *nulls = relata_copy_array(slot->tts_isnull, desc->natts);

	relata_write_require_stamp(rewriter->info->ri_RelationDesc, slot, &version);
	if (version.system_from == RELATA_PROVISIONAL)
		return;
	relata_journal_stamp_after(version.system_from);
	closed.system_to = RELATA_PROVISIONAL;
	closed.tag.ended_by = relata_record_current();
	foreach_ptr(const char, name, omitted)
		slot->tts_isnull[relata_column_in(desc, name) - 1] = true;
	relata_history_add(history, slot, &closed, GetCurrentCommandId(true));
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * desc->natts);

	/* WAL leaves out a toasted value that stays, and for these history has no copy. */
	foreach_ptr(const char, name, omitted)
	{
		int i = relata_column_in(desc, name) - 1;

		if (!nulls[i] && TupleDescAttr(desc, i)->attlen == -1)
			slot->tts_values[i] = PointerGetDatum(
				detoast_external_attr((struct varlena *) DatumGetPointer(slot->tts_values[i])));
	}
	relata_version_succeed(&version, relata_record_current());
	relata_rewriter_update(rewriter, slot, table->attnums, &version);
	relata_journal_add(rewriter->info->ri_RelationDesc, table, JOURNAL_OPEN, &slot->tts_tid,
					   GetCurrentCommandId(true));
}

static void
renew_rows(RelataReshape *reshape, List *omitted)
{
	Snapshot snapshot;

	relata_read_context_require_present(reshape->table.relid);
	relata_require_columns(&reshape->table, "change the values of a column of");
	relata_note_rows_rewritten();
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	if (!relata_dry_run_spares_rows())
	{
		foreach_oid(leaf, relata_table_leaves(reshape->table.relid, AccessExclusiveLock))
		{
			Relation rel = table_open(leaf, NoLock);
			RelataTable table;
			RelataRewriter *rewriter;
			RelataHistoryWriter *history;

			if (relata_write_target(rel)->loading)
				relata_load_finish(relata_write_target(rel), rel);
			table = *relata_write_target(rel);
			rewriter = relata_rewriter_begin(rel);
			history = relata_history_begin(rel, &table);
			foreach_row(rows, rel, snapshot)
				renew_row(rewriter, history, &table, rows.slot, omitted);
			relata_history_end(history);
			relata_rewriter_end(rewriter);
			table_close(rel, NoLock);
		}
	}
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	reshape->renewed = true;
}

static bool
has_live_values(Oid relid, const char *column)
{
	return relata_owner_query(relid, "SELECT 1 FROM %s WHERE num_nulls(%s) = 0 LIMIT 1",
							  relata_qualified_name(relid), quote_identifier(column)) != NULL;
}

/* Would this subcommand change or drop values of live rows that are there before it? */
static bool
command_changes_values(Oid relid, const AlterTableCmd *command, const char *text)
{
	if (command->name == NULL || get_attnum(relid, command->name) <= 0)
		return false;
	if (command->subtype == AT_DropColumn)
		return command->behavior == DROP_CASCADE || has_live_values(relid, command->name);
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

static void
keep_mirrors_in_step(const RelataTable *table)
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
	bool changes_values = false;
	List *virtual = NIL;

	*reshape = (RelataReshape){.table = *table,
							   .commands = copyObject(commands),
							   .map = relata_column_map_read(table->history),
							   .files = files_of(table)};
	foreach_ptr(RelataMappedColumn, column, reshape->map)
		reshape->attnums =
			lappend_int(reshape->attnums,
						get_attnum(table->root, column->name));
	foreach_ptr(AlterTableCmd, command, commands)
	{
		RelataConversion *conversion;

		if ((table->root != table->relid && !compat_is_set_expression(command->subtype)) ||
			!command_changes_values(table->relid, command, text))
			continue;
		changes_values = true;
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
	reshape->renewed = relata_is_mirror(table);
	if (changes_values && !reshape->renewed)
		renew_rows(reshape, NIL);
	foreach_ptr(const RelataConversion, item, virtual)
		relata_virtual_column_mark_stored(table->root,
										  item->column);
	reshape->retypes = list_concat(reshape->retypes, virtual);
	if (changes_shape(commands))
		keep_mirrors_in_step(&reshape->table);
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
		if (!dropped)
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
		if (column->varies && has_live_values(reshape->table.root, column->name))
			names = lappend(names, pstrdup(column->name));
	return names;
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
		relata_indexes_drop_history(table->history);
		relata_segments_expand(table->history, true);
	}
	any_hidden = hide_lost_columns(reshape);
	added = relata_added_columns_begin(table, reshape->commands, reshape->map);
	relata_history_follow(table->root);
	relata_added_columns_record(table, added);
	relata_conversions_apply(table->history, conversions);
	if (conversions != NIL)
		relata_names_note_relation(table->root, false);
	if (any_hidden && relata_dry_run == NULL)
	{
		relata_indexes_update(table->root, false);
		relata_history_let_go_of_types(table->history, true);
	}
	if (!reshape->renewed && (filled = filled_columns(reshape, added)) != NIL)
		renew_rows(reshape, filled);
	if (!equal(reshape->files, files_of(table)) && !relata_dry_run_spares_rows())
		relata_shut_out_old_snapshots(table->history);
}
