/*-------------------------------------------------------------------------
 * column_choice.c
 *		The columns that an erasure names, and whether their past can do without them.
 *
 * A name stands for the column that has it now, and for any that was dropped under it.  Their
 * values may be in several slots, since a change of type keeps the old ones.
 *
 * An erased value reads as NULL.  So a column is refused if that would change which row a past
 * version is, where it belongs or who may see it, or if a column that stays would give it away.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/table/column_map.h"
#include "core/table/column_use.h"
#include "feature/removal/column_choice.h"

static void
refuse(const char *column, const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot erase the past values of column \"%s\"", column),
			 errdetail_internal("%s", detail),
			 errhint("%s", hint)));
}

/* The column as it is now, or as it was when it was dropped.  NULL if no revision has it. */
static const RelataRevisionColumn *
last_seen(const List *revisions, int32 id)
{
	const RelataRevisionColumn *column = NULL;

	for (int i = list_length(revisions) - 1; i >= 0 && column == NULL; i--)
		column = relata_revision_column(list_nth(revisions, i), id);
	return column;
}

/* The slots of the columns with these ids, or for NULL of all, that some revision has. */
static Bitmapset *
revised_slots(const List *revisions, const Bitmapset *ids)
{
	Bitmapset *slots = NULL;

	foreach_ptr(const RelataRevision, revision, revisions)
	{
		for (int i = 0; i < revision->ncolumns; i++)
		{
			const RelataRevisionColumn *column = &revision->columns[i];

			/* A column's id is its first slot. */
			if (ids == NULL || bms_is_member(column->id, ids))
				slots = bms_add_member(bms_add_member(slots, column->id), column->slot);
		}
	}
	return slots;
}

/* A table that was restored by itself has none of its earlier events or revisions. */
static bool
has_all_revisions(const RelataStoredTable *table)
{
	foreach_ptr(const RelataLoggedEvent, event, relata_events_of(table->id))
		if (strcmp(event->kind, "create") == 0 || strcmp(event->kind, "adopt") == 0)
			return true;
	return false;
}

/*
 * A transaction that retypes a column, and then retypes or drops it, leaves a copy of the values
 * in a slot that no revision has.  Nothing reads such a slot or tells whose it was, so all go that
 * could be this column's.  But if revisions are missing, it may be all that is left of another.
 */
static void
add_stray_slots(RelataColumnChoice *choice, const RelataStoredTable *table, int32 id)
{
	const RelataRevisionColumn *present = relata_revision_column(llast(table->revisions), id);
	int32 last = present != NULL ? present->slot : relata_column_map_last_slot(table->history);
	Bitmapset *known = revised_slots(table->revisions, NULL);
	Bitmapset **strays = has_all_revisions(table) ? &choice->slots : &choice->doubtful;

	for (int32 slot = id + 1; bms_is_member(id, known) && slot <= last; slot++)
		if (!bms_is_member(slot, known) && !bms_is_member(slot, choice->slots) &&
			get_attnum(table->history, relata_hidden_column_name(slot)) != InvalidAttrNumber)
			*strays = bms_add_member(*strays, slot);
}

/* A dropped column also goes by its name in history, which tells it from a later namesake. */
static Bitmapset *
ids_named(const RelataStoredTable *table, const char *name)
{
	int32 hidden = relata_column_slot(NIL, name);
	Bitmapset *ids = NULL;

	foreach_ptr(const RelataRevision, revision, table->revisions)
	{
		for (int i = 0; i < revision->ncolumns; i++)
		{
			const RelataRevisionColumn *column = &revision->columns[i];

			if (strcmp(last_seen(table->revisions, column->id)->name, name) == 0 ||
				((column->slot == hidden || column->id == hidden) &&
				 relata_revision_column(llast(table->revisions), column->id) == NULL))
				ids = bms_add_member(ids, column->id);
		}
	}

	/* A table that was restored by itself does not know what its dropped columns were called. */
	if (hidden != 0 && !bms_is_member(hidden, revised_slots(table->revisions, NULL)) &&
		get_attnum(table->history, name) != InvalidAttrNumber)
		ids = bms_make_singleton(hidden);
	return ids;
}

/* Does a name stand for any column of the table, present or dropped? */
bool
relata_has_had_column(const RelataStoredTable *table, const char *name)
{
	return ids_named(table, name) != NULL;
}

/*
 * What the named columns were called at a time.  One that came later goes by its last name, and a
 * name that the table does not know stays as it is.
 */
List *
relata_column_names_at(const RelataStoredTable *table, List *names, TimestampTz time)
{
	const RelataRevision *revision = relata_revision_at(table->revisions, time);
	List *earlier = NIL;

	foreach_ptr(char, name, names)
	{
		Bitmapset *ids = ids_named(table, name);

		if (ids == NULL)
			earlier = lappend(earlier, name);
		for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
		{
			const RelataRevisionColumn *column = relata_revision_column(revision, id);

			if (column == NULL)
				column = last_seen(table->revisions, id);
			if (column != NULL)
				earlier = lappend(earlier, pstrdup(column->name));
		}
	}
	return earlier;
}

static Bitmapset *
require_ids_named(const RelataStoredTable *table, const char *name)
{
	Bitmapset *ids = ids_named(table, name);
	const RelataTable *live = relata_table(table->relid);

	if ((live != NULL && relata_period_has_column(&live->period, name)) ||
		(ids == NULL && (relata_column_named(table->history, name) != RELATA_COLUMN_COUNT ||
						 strcmp(name, RELATA_WAS_LIVE_NAME) == 0)))
		refuse(name, "It tells a version's period or its row.",
			   "Erase whole rows with relata.forget().");
	if (ids == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of table \"%s\" does not exist", name,
						((const RelataRevision *) llast(table->revisions))->table_name),
				 errhint(
					 "Give a column's present name, or the last one that a dropped column had.")));
	return ids;
}

/* Refuse to erase a column of the table's last revision if a key or a policy uses it. */
static void
require_unused(const RelataStoredTable *table, const RelataRevisionColumn *column)
{
	if (!OidIsValid(table->relid))
	{
		if (column->key_position > 0)
			refuse(column->name, "It was in the primary key of the retired table.",
				   "Erase whole rows with relata.forget(), or all with relata.purge().");
		return;
	}
	foreach_oid(member, find_all_inheritors(table->relid, NoLock, NULL))
	{
		Relation rel = table_open(member, NoLock);
		const char *use = relata_column_use(rel, column->name);

		if (use != NULL)
			refuse(column->name, psprintf("%s uses it, and an erased value reads as NULL.", use),
				   "Drop the column or what uses it first, or erase whole rows with "
				   "relata.forget().");
		table_close(rel, NoLock);
	}
}

static bool
collect_names(Node *node, List **names)
{
	if (node != NULL && IsA(node, ColumnRef) &&
		IsA(llast(castNode(ColumnRef, node)->fields), String))
		*names = lappend(*names, strVal(llast(castNode(ColumnRef, node)->fields)));
	return raw_expression_tree_walker(node, collect_names, names);
}

/* The ids of the revision's columns that the text of an expression names. */
static Bitmapset *
columns_read_by(const RelataRevision *revision, const char *expression)
{
	RawStmt *parsed = linitial(raw_parser(psprintf("SELECT %s", expression), RAW_PARSE_DEFAULT));
	Bitmapset *ids = NULL;
	List *names = NIL;
	ListCell *cell;

	collect_names(parsed->stmt, &names);
	foreach(cell, names)
		for (int i = 0; i < revision->ncolumns; i++)
			if (strcmp(revision->columns[i].name, lfirst(cell)) == 0)
				ids = bms_add_member(ids, revision->columns[i].id);
	return ids;
}

/*
 * A generated column tells of the columns that it was computed from, and follows from them.  The
 * revisions also know those that have since been dropped, or have lost their expression.
 */
static void
require_generated_alike(const RelataStoredTable *table, const RelataRevision *revision,
						const Bitmapset *ids)
{
	foreach_ptr(Jsonb, label, relata_json_elements(revision->definition))
	{
		const char *expression = relata_label_text(label, "generated");
		const RelataRevisionColumn *column =
			last_seen(table->revisions, revision->columns[foreach_current_index(label)].id);
		Bitmapset *sources = expression != NULL ? columns_read_by(revision, expression) : NULL;
		int erased = bms_next_member(bms_intersect(sources, ids), -1);

		if (erased > 0 && !bms_is_member(column->id, ids))
			refuse(last_seen(table->revisions, erased)->name,
				   psprintf("Column \"%s\" was generated from it.", column->name),
				   "Name that column too.");
		if (erased < 0 && sources != NULL && bms_is_member(column->id, ids))
			refuse(column->name, "It was generated from columns that would stay.",
				   "Name the columns that it was generated from too.");
	}
}

/* Find the columns that some C strings name, or refuse them.  The caller has locked out DDL. */
RelataColumnChoice
relata_choose_columns(const RelataStoredTable *table, List *names)
{
	RelataColumnChoice choice = {0};

	foreach_ptr(char, name, names)
	{
		Bitmapset *ids = require_ids_named(table, name);

		if (!bms_is_subset(ids, choice.ids))
			choice.names = lappend(choice.names, name);
		choice.ids = bms_add_members(choice.ids, ids);
	}
	choice.slots = bms_add_members(revised_slots(table->revisions, choice.ids), choice.ids);
	for (int id = -1; (id = bms_next_member(choice.ids, id)) >= 0;)
	{
		const RelataRevisionColumn *present = relata_revision_column(llast(table->revisions), id);

		if (present != NULL)
			require_unused(table, present);
		add_stray_slots(&choice, table, id);
	}
	foreach_ptr(const RelataRevision, revision, table->revisions)
		require_generated_alike(table, revision, choice.ids);
	return choice;
}
