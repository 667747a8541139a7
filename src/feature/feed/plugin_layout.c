/*-------------------------------------------------------------------------
 * plugin_layout.c
 *		Where the columns of an event are, in the tuples that WAL has.
 *
 * Attribute numbers never change, so the catalogs as they were at a commit describe
 * every tuple of that transaction that its relation still has.  What is found there is
 * kept until any relation changes.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/excluded.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/table/column_map.h"
#include "core/table/former_names.h"
#include "core/table/primary_key.h"
#include "core/value/value_input.h"
#include "feature/feed/plugin_layout.h"
#include "feature/feed/plugin_value_text.h"

static MemoryContext cache_context = NULL;
static HTAB *tables = NULL;
static uint64 known_at = 0;

static void
set_name(RelataTableLayout *table, const char *qualified)
{
	List *names = NIL;

	if (!SplitIdentifierString(pstrdup(qualified), '.', &names) || list_length(names) != 2)
		elog(ERROR, "could not parse table name \"%s\"", qualified);
	table->qualified = pstrdup(qualified);
	table->schema = linitial(names);
	table->name = lsecond(names);
}

static void
enter_labelled(Oid relid)
{
	const RelataTable *relation = relata_relation(relid);
	RelataTableLayout *table;
	bool found;

	if (relation == NULL || (relation->is_history && !relation->retired) ||
		!OidIsValid(relation->history))
		return;
	table = hash_search(tables, &relation->id, HASH_ENTER, &found);
	*table = (RelataTableLayout){.id = relation->id, .history = relation->history};
	if (!relation->is_history)
	{
		table->relid = relation->root;
		table->key = relata_primary_key(table->relid);
	}
	set_name(table, relation->is_history ?
						relata_label_value(relid, "retired") :
						relata_qualified_name(relid));
}

/*
 * Rebuild the cache of layouts if it is out of date.  That frees them, so none
 * may be in use.
 */
void
relata_layouts_refresh(void)
{
	uint64 began = relata_invalidation_count();
	MemoryContext caller;

	if (known_at == began)
		return;
	if (cache_context == NULL)
		cache_context = AllocSetContextCreate(CacheMemoryContext, "relata layouts",
											  ALLOCSET_DEFAULT_SIZES);
	relata_value_text_pin_settings();
	MemoryContextReset(cache_context);
	caller = MemoryContextSwitchTo(cache_context);
	tables = relata_hash_create("relata layouts", sizeof(uint64), sizeof(RelataTableLayout),
								cache_context);
	foreach_oid(relid, relata_label_relations())
		enter_labelled(relid);
	known_at = relata_invalidation_known_at(began);
	MemoryContextSwitchTo(caller);
}

/* Return the cached layout of a live or retired table, or NULL if nothing is left of it. */
RelataTableLayout *
relata_table_layout(uint64 table_id)
{
	return hash_search(tables, &table_id, HASH_FIND, NULL);
}

/* Make a layout for a table of which only the name is left, in the caller's memory. */
RelataTableLayout *
relata_table_layout_named(uint64 table_id, const char *qualified)
{
	RelataTableLayout *table = palloc0_object(RelataTableLayout);

	table->id = table_id;
	set_name(table, qualified);
	return table;
}

static RelataLayout *
new_layout(Oid relid, int columns)
{
	RelataLayout *layout =
		palloc(offsetof(RelataLayout, columns) + sizeof(RelataLayoutColumn) * (columns + 2));

	layout->relid = relid;
	layout->count = 0;
	return layout;
}

static RelataLayoutColumn *
add_column(RelataLayout *layout, Oid history, const char *name, const char *stored_as)
{
	RelataLayoutColumn *column = &layout->columns[layout->count++];

	*column = (RelataLayoutColumn){.name = name,
								   .attnum = get_attnum(layout->relid, stored_as),
								   .in_history = get_attnum(history, stored_as)};
	column->type = get_atttype(layout->relid, column->attnum);
	initStringInfo(&column->key);
	appendStringInfoChar(&column->key, ',');
	escape_json(&column->key, name);
	appendStringInfoChar(&column->key, ':');
	return column;
}

/* The value for a tuple that is older than the column.  The catalog forgets it at a rewrite. */
const RelataSpooledValue *
relata_layout_missing(const RelataLayoutColumn *column)
{
	static const RelataSpooledValue null = {.json = "null", .length = sizeof("null") - 1};
	FormData_pg_attribute attr = {0};
	RelataSpooledValue *value;
	Datum datum;

	if (column->existing == NULL)
		return &null;
	relata_value_text_pin_settings();
	attr.atttypid = getBaseType(column->type);

	/* It may name an object that has since been renamed, and must not stop the stream. */
	if (relata_value_read(column->existing, attr.atttypid, -1, &datum) != RELATA_READ_WHOLE)
	{
		attr.atttypid = TEXTOID;
		datum = CStringGetTextDatum(column->existing);
	}
	value = palloc_object(RelataSpooledValue);
	*value = relata_spool_value(datum, false, &attr);
	return value;
}

static void
add_period(RelataLayout *layout, Oid history)
{
	for (int i = RELATA_VALID_FROM; i <= RELATA_VALID_TO; i++)
	{
		const char *name = relata_columns[i].name;

		for (int j = 0; j < layout->count; j++)
			if (strcmp(layout->columns[j].name, name) == 0)
				name = relata_columns[i].spare_name;
		add_column(layout, history, name, relata_column_name(history, i));
	}
}

static bool
is_excluded(const RelataTableLayout *table, const char *name)
{
	return relata_column_is_excluded(OidIsValid(table->relid) ? table->relid : table->history,
									 name);
}

/*
 * Return where a table's present columns are in one of its relations.  NULL if
 * the relation is no longer part of it.
 */
const RelataLayout *
relata_layout(RelataTableLayout *table, Oid relid)
{
	const RelataTable *relation;
	RelataLayout *layout;
	MemoryContext caller;
	List *map;

	foreach_ptr(RelataLayout, item, table->relations)
		if (item->relid == relid)
			return item;
	relation = OidIsValid(table->history) ? relata_relation(relid) : NULL;
	if (relation == NULL || relation->id != table->id)
		return NULL;

	caller = MemoryContextSwitchTo(cache_context);
	map = relata_column_map_read(table->history);
	layout = new_layout(relid, list_length(map));
	foreach_ptr(const RelataMappedColumn, column, map)
	{
		RelataLayoutColumn *added;

		if (is_excluded(table, column->name))
			continue;
		added = add_column(layout, table->history, column->name, column->name);
		added->id = column->id;
		added->existing = column->existing;
	}
	add_period(layout, table->history);
	table->relations = lappend(table->relations, layout);
	MemoryContextSwitchTo(caller);
	return layout;
}

/* Work out where an earlier revision's columns are in history, in the caller's memory. */
const RelataLayout *
relata_layout_in_revision(const RelataTableLayout *table, const RelataRevision *revision)
{
	RelataLayout *layout = new_layout(table->history, revision->ncolumns);
	List *map = relata_column_map_read(table->history);

	for (int i = 0; i < revision->ncolumns; i++)
	{
		const char *stored_as = relata_hidden_column_name(revision->columns[i].slot);
		bool excluded = revision->columns[i].excluded;

		foreach_ptr(RelataMappedColumn, column, map)
		{
			if (column->slot == revision->columns[i].slot)
				stored_as = column->name;
			excluded |= column->id == revision->columns[i].id && is_excluded(table, column->name);
		}
		if (!excluded)
			add_column(layout, table->history, revision->columns[i].name, stored_as)->id =
				revision->columns[i].id;
	}
	add_period(layout, table->history);
	return layout;
}

static List *
add_name(List *names, RelataName name)
{
	return lappend(names, memcpy(palloc_object(RelataName), &name, sizeof(name)));
}

static void
list_names(RelataTableLayout *table)
{
	MemoryContext caller = MemoryContextSwitchTo(cache_context);
	List *names = relata_former_names(table->history);

	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table->history))
		names = add_name(names, (RelataName){column->id, NULL, column->name});
	table->names = add_name(names, (RelataName){0, table->schema, table->name});
	MemoryContextSwitchTo(caller);
}

static bool
is_wanted_as(const RelataTableLayout *table, const char *column, const RelataPluginOptions *options)
{
	foreach_ptr(const RelataName, name, table->names)
		if (name->column == 0 &&
			!relata_plugin_wants_column(options, name->schema, name->name, column))
			return false;
	return true;
}

/*
 * Do the options leave a column in the images?  It is left out under every name that it or its
 * table has had, so a rename shows nothing.
 */
bool
relata_layout_wants_column(RelataTableLayout *table, const RelataLayoutColumn *column,
						   const RelataPluginOptions *options)
{
	if (options->excluded_columns == NIL)
		return true;
	if (table->names == NIL)
		list_names(table);
	foreach_ptr(const RelataName, name, table->names)
		if (column->id != 0 && name->column == column->id &&
			!is_wanted_as(table, name->name, options))
			return false;
	return is_wanted_as(table, column->name, options);
}
