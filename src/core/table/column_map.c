/*-------------------------------------------------------------------------
 * column_map.c
 *		The identities of a table's columns, and where history keeps their values.
 *
 * Attribute numbers change in a dump, so the map goes by name.  It is in the label
 * of the history relation, where it outlives the table.  History keeps the values
 * of a slot that is no longer in the map in a hidden column, named after the slot.
 *
 * A column's id stays the same for its whole life.  A "slot" here is not a
 * TupleTableSlot, but the number of one column of history: a change of type
 * gives the column a new slot, and its old values stay in the old one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tupdesc_details.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/provenance/object_names.h"
#include "core/table/column_map.h"
#include "core/value/text_settings.h"
#include "core/value/value_input.h"

#define HIDDEN_PREFIX "_relata_"

/* How the label spells each RelataColumnPast.  A revision's definition leaves it out. */
static const char *const past_names[] =
	{[RELATA_PAST_NULL] = "null", [RELATA_PAST_DEFAULT] = "default"};

/* Return the name of the history column that keeps a slot which the table no longer has. */
char *
relata_hidden_column_name(int32 slot)
{
	return psprintf(HIDDEN_PREFIX "%d", slot);
}

/* The slot that a column of the table or its history holds; 0 for one of relata's own. */
int32
relata_column_slot(const List *map, const char *name)
{
	const RelataMappedColumn *column = relata_column_map_find(map, name);
	const char *digits = strncmp(name, HIDDEN_PREFIX, strlen(HIDDEN_PREFIX)) == 0 ?
							 name + strlen(HIDDEN_PREFIX) :
							 "";

	if (column != NULL)
		return column->slot;
	return *digits != '\0' && strlen(digits) < 10 &&
				   strspn(digits, "0123456789") == strlen(digits) ?
			   pg_strtoint32(digits) :
			   0;
}

/* The attributes that keep slots which the table no longer has, in history or in a companion. */
List *
relata_hidden_columns(TupleDesc desc)
{
	List *hidden = NIL;

	for (int i = 0; i < desc->natts; i++)
		if (NameStr(TupleDescAttr(desc, i)->attname)[0] == HIDDEN_PREFIX[0] &&
			relata_column_slot(NIL, NameStr(TupleDescAttr(desc, i)->attname)) != 0)
			hidden = lappend(hidden, TupleDescAttr(desc, i));
	return hidden;
}

/* Return the entry of a column map that has this name, or NULL. */
RelataMappedColumn *
relata_column_map_find(const List *map, const char *name)
{
	foreach_ptr(RelataMappedColumn, column, map)
		if (strcmp(column->name, name) == 0)
			return column;
	return NULL;
}

/* The elements of a JSON array, each as a Jsonb. */
List *
relata_json_elements(const char *array)
{
	Jsonb *parsed = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(array)));
	List *elements = NIL;

	for (uint32 i = 0; i < JB_ROOT_COUNT(parsed); i++)
		elements = lappend(elements,
						   JsonbValueToJsonb(getIthJsonbValueFromContainer(&parsed->root, i)));
	return elements;
}

static RelataColumnPast
parse_past(const char *name)
{
	if (name == NULL)
		return RELATA_PAST_AS_STORED;
	return strcmp(name, past_names[RELATA_PAST_DEFAULT]) == 0 ? RELATA_PAST_DEFAULT :
																RELATA_PAST_NULL;
}

/* Is it an id or a slot?  Each takes one column of history, and may index an array. */
static bool
is_number(const char *text)
{
	return text != NULL && pg_strtoint32(text) > 0 && pg_strtoint32(text) <= MaxHeapAttributeNumber;
}

/* Parse one column's JSON object, from a column map or a schema revision. */
RelataMappedColumn
relata_mapped_column_parse(Jsonb *object)
{
	const char *name = JB_ROOT_IS_OBJECT(object) ? relata_label_text(object, "name") : NULL;

	if (name == NULL || !is_number(relata_label_text(object, "id")) ||
		!is_number(relata_label_text(object, "slot")))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("the record of a column of a relata table is damaged"),
				 errhint("Restore the database from a backup.")));
	return (RelataMappedColumn){
		.name = name,
		.id = pg_strtoint32(relata_label_text(object, "id")),
		.slot = pg_strtoint32(relata_label_text(object, "slot")),
		.existing = relata_label_text(object, "existing"),
		.encoding = relata_label_text(object, "encoding"),
		.collation = relata_label_text(object, "collation"),
		.past = parse_past(relata_label_text(object, "past")),
	};
}

/* Append a column as the members of a JSON object.  The caller adds the braces. */
void
relata_mapped_column_print(StringInfo out, const RelataMappedColumn *column)
{
	const char *members[][2] = {{"name", column->name},
								{"existing", column->existing},
								{"encoding", column->encoding},
								{"collation", column->collation}};

	appendStringInfo(out, "\"id\": %d, \"slot\": %d", column->id, column->slot);
	for (size_t i = 0; i < lengthof(members); i++)
	{
		if (members[i][1] == NULL)
			continue;
		appendStringInfo(out, ", \"%s\": ", members[i][0]);
		escape_json(out, members[i][1]);
	}
}

/* Read a history relation's column map: a list of RelataMappedColumn, in the table's order. */
List *
relata_column_map_read(Oid history)
{
	const char *array = relata_label_value(history, "columns");
	List *map = array != NULL ? relata_json_elements(array) : NIL;
	ListCell *cell;

	foreach(cell, map)
	{
		RelataMappedColumn *column = palloc_object(RelataMappedColumn);

		*column = relata_mapped_column_parse(lfirst(cell));
		lfirst(cell) = column;
	}
	return map;
}

/*
 * Store a column map in a history relation's label.  The caller has an
 * exclusive lock on the table.
 */
void
relata_column_map_write(Oid history, const List *map)
{
	StringInfo array = makeStringInfo();

	appendStringInfoChar(array, '[');
	foreach_ptr(const RelataMappedColumn, column, map)
	{
		appendStringInfoString(array, foreach_current_index(column) > 0 ? ", {" : "{");
		relata_mapped_column_print(array, column);
		if (column->past != RELATA_PAST_AS_STORED)
			appendStringInfo(array, ", \"past\": \"%s\"", past_names[column->past]);
		appendStringInfoChar(array, '}');
	}
	appendStringInfoChar(array, ']');
	relata_label_set_json(RelationRelationId, history, "columns", array->data);
}

/* Return the highest slot number that the table has ever used, or 0. */
int32
relata_column_map_last_slot(Oid history)
{
	const char *text = relata_label_value(history, "last_slot");

	return text != NULL ? pg_strtoint32(text) : 0;
}

static int32
take_slots(Oid history, int32 count)
{
	int32 last = relata_column_map_last_slot(history);

	relata_label_set_json(RelationRelationId, history, "last_slot", psprintf("%d", last + count));
	return last + 1;
}

/* Allocate a slot number that has never been used.  The caller's lock keeps out other DDL. */
int32
relata_column_map_new_slot(Oid history)
{
	return take_slots(history, 1);
}

/*
 * A value's text for the map, which does not depend on the session's settings. The objects that it
 * names are noted, so that a later rename changes no seal.
 */
char *
relata_column_value_text(Oid type, Datum value)
{
	int level = relata_text_settings_pin();
	Oid output;
	bool varlena;
	char *text;

	getTypeOutputInfo(type, &output, &varlena);
	text = OidOutputFunctionCall(output, value);
	relata_names_note_value(value, type, false);
	AtEOXact_GUC(true, level);
	return text;
}

/*
 * The constant with which a column of history was added, in the caller's memory.  The column
 * must have an "existing" value in the map.
 *
 * The catalog has the value itself until history is rewritten or restored from a dump.  After
 * that there is only its text.
 */
Datum
relata_column_default(Relation history, AttrNumber attnum)
{
	TupleDesc desc = RelationGetDescr(history);
	Form_pg_attribute attr = TupleDescAttr(desc, attnum - 1);
	const RelataMappedColumn *column;
	Oid input;
	Oid parameter;
	Datum value;
	int level;

	if (attr->atthasmissing && desc->constr->missing[attnum - 1].am_present)
		return datumCopy(desc->constr->missing[attnum - 1].am_value, attr->attbyval, attr->attlen);
	column = relata_column_map_find(relata_column_map_read(RelationGetRelid(history)),
									NameStr(attr->attname));
	if (column == NULL || column->existing == NULL)
		relata_history_mismatch(RelationGetRelid(history), NameStr(attr->attname));
	level = relata_text_settings_pin();
	getTypeInputInfo(attr->atttypid, &input, &parameter);

	/* The input function says best what is wrong. */
	if (relata_value_read(column->existing, attr->atttypid, -1, &value) == RELATA_READ_FAILED)
		value = OidInputFunctionCall(input, pstrdup(column->existing), parameter, -1);
	AtEOXact_GUC(true, level);
	return value;
}

/* The value that stored rows have in a column that was added without a rewrite. */
static const char *
existing_value(Oid relid, const char *name)
{
	List *leaves = relata_table_leaves(relid, NoLock);
	Relation rel = table_open(leaves != NIL ? linitial_oid(leaves) : relid, NoLock);
	TupleDesc desc = RelationGetDescr(rel);
	int i = relata_column_in(desc, name) - 1;
	const char *text = NULL;

	if (TupleDescAttr(desc, i)->atthasmissing && desc->constr->missing[i].am_present)
		text = relata_column_value_text(TupleDescAttr(desc, i)->atttypid,
										desc->constr->missing[i].am_value);
	table_close(rel, NoLock);
	return text;
}

/*
 * Add each of the user's columns that the map lacks, with a new id and slot.
 * Called after DDL that creates the table or adds columns, with its lock still
 * held.
 */
void
relata_column_map_follow(Oid relid)
{
	Oid history = relata_table(relid)->history;
	Relation rel = table_open(relid, NoLock);
	List *map = relata_column_map_read(history);
	bool is_new = relata_label_value(history, "columns") ==
				  NULL;
	int known = list_length(map);
	int32 slot;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		char *name = pstrdup(NameStr(attr->attname));
		RelataMappedColumn *column;

		if (attr->attisdropped || relata_column_named(relid, name) != RELATA_COLUMN_COUNT ||
			relata_column_map_find(map, name) != NULL)
			continue;
		column = palloc0_object(RelataMappedColumn);
		column->name = name;
		column->existing = is_new ? NULL : existing_value(relid, name);
		column->past = is_new ? RELATA_PAST_AS_STORED : RELATA_PAST_NULL;
		map = lappend(map, column);
	}
	table_close(rel, NoLock);
	if (list_length(map) == known && !is_new)
		return;

	slot = take_slots(history, list_length(map) - known);
	for (int i = known; i < list_length(map); i++, slot++)
		((RelataMappedColumn *) list_nth(map, i))->id =
			((RelataMappedColumn *) list_nth(map, i))->slot = slot;
	relata_column_map_write(history, map);
}
