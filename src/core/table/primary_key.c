/*-------------------------------------------------------------------------
 * primary_key.c
 *		A table's whole primary key, now and in its schema revisions.
 *
 * A revision describes the user's columns, and each gives its place in the key.  That leaves out
 * relata's own, such as the valid_from of a timeline key.  So a key that has any of those is also
 * spelled out, in the first column's object.  Release 1.0 did not do that, and its revisions are
 * sealed.  Their key is kept in the label of the history relation, where decoding can read it too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/columns.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/table/column_map.h"
#include "core/table/primary_key.h"
#include "core/value/json_tree.h"

#define WHOLE_KEY "primary_key"
#define LABEL_KEY "early_key"

/* Read a relation's primary key from the catalogs.  This takes no lock on it. */
List *
relata_primary_key(Oid relid)
{
	List *key = NIL;
	HeapTuple tuple;
	Form_pg_index index;
	Oid constraint;

	get_primary_key_attnos(relid, true, &constraint);
	if (!OidIsValid(constraint))
		return NIL;
	tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(get_constraint_index(constraint)));
	if (tuple == NULL)
		return NIL;
	index = (Form_pg_index) GETSTRUCT(tuple);
	for (int i = 0; i < index->indnkeyatts; i++)
		key = lappend(key, get_attname(relid, index->indkey.values[i], false));
	return key;
}

static bool
is_own_column(const char *name)
{
	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
		if (strcmp(name, relata_columns[column].name) == 0)
			return true;
	return false;
}

static bool
has_own_column(const List *key)
{
	foreach_ptr(const char, name, key)
		if (is_own_column(name))
			return true;
	return false;
}

/* Has it the start of a period in the user's own columns?  That has no place of its own either. */
static bool
has_period_start(const List *key, const RelataTable *table)
{
	foreach_ptr(const char, name, key)
		if (relata_has_period(table) && strcmp(name, relata_table_start_column(table)) == 0)
			return true;
	return false;
}

/* Add the key to the open JSON object of a revision's first column, if it must be spelled out. */
void
relata_primary_key_print(StringInfo out, Oid relid)
{
	List *key = relata_primary_key(relid);

	if (!has_own_column(key) && !has_period_start(key, relata_relation(relid)))
		return;
	appendStringInfoString(out, ", \"" WHOLE_KEY "\": [");
	foreach_ptr(const char, name, key)
	{
		appendStringInfoString(out, foreach_current_index(name) > 0 ? ", " : "");
		escape_json(out, name);
	}
	appendStringInfoChar(out, ']');
}

static List *
key_of(Jsonb *object)
{
	List *key = NIL;
	JsonbValue names;

	if (getKeyJsonValueFromContainer(&object->root, WHOLE_KEY, strlen(WHOLE_KEY), &names) == NULL)
		return NIL;
	names = relata_json_unpack(JsonbValueToJsonb(&names));
	for (int i = 0; i < names.val.array.nElems; i++)
		key = lappend(key, pnstrdup(names.val.array.elems[i].val.string.val,
									names.val.array.elems[i].val.string.len));
	return key;
}

static List *
spelled_out(const RelataRevision *revision)
{
	return revision->ncolumns > 0 ? key_of(linitial(relata_json_elements(revision->definition))) :
									NIL;
}

/*
 * Keep a table's key for the revisions that release 1.0 wrote, if they lack part of it.  Call it
 * before the key changes or goes, or a new revision is noted, holding a lock that keeps out DDL.
 */
void
relata_primary_key_keep(Oid relid)
{
	RelataTable table = *relata_table(relid);
	List *revisions;
	StringInfo label;

	if (!OidIsValid(table.history) || !has_own_column(relata_primary_key(relid)) ||
		relata_label_value(table.history, LABEL_KEY) != NULL)
		return;
	revisions = relata_revisions(table.id, SnapshotSelf);
	if (revisions == NIL || spelled_out(llast(revisions)) != NIL)
		return;
	label = makeStringInfo();
	appendStringInfo(label, "{\"until\": %d", ((const RelataRevision *) llast(revisions))->number);
	relata_primary_key_print(label, relid);
	appendStringInfoChar(label, '}');
	relata_label_set_json(RelationRelationId, table.history, LABEL_KEY, label->data);
	CommandCounterIncrement();
}

/* The key that the table had when release 1.0 left it, if this revision is as old; or NIL. */
static List *
early_key(const RelataRevision *revision, const List *revisions, Oid relid, Oid history)
{
	const RelataTable *table = OidIsValid(relid) ? relata_table(relid) : NULL;
	const char *label = OidIsValid(history) ? relata_label_value(history, LABEL_KEY) : NULL;
	Jsonb *kept;

	if (label == NULL)
		return table != NULL && spelled_out(llast(revisions)) == NIL ? relata_primary_key(relid) :
																	   NIL;
	kept = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(label)));
	return revision->number <= pg_strtoint32(relata_label_text(kept, "until")) ? key_of(kept) : NIL;
}

/* Return the primary key that a revision records. */
List *
relata_revision_key(const RelataRevision *revision)
{
	List *key = spelled_out(revision);

	if (key != NIL)
		return key;
	for (int position = 1; position <= INDEX_MAX_KEYS; position++)
		for (int i = 0; i < revision->ncolumns; i++)
			if (revision->columns[i].key_position == position)
				key = lappend(key, pstrdup(revision->columns[i].name));
	return key;
}

/*
 * Like relata_revision_key(), for one of a table's revisions.  Either OID may be invalid.
 * Release 1.0 spelled out no key.  Its revisions are taken to have had those of relata's columns
 * that the table's key had after the last of them.
 */
List *
relata_revision_key_in(const RelataRevision *revision, const List *revisions, Oid relid,
					   Oid history)
{
	List *recorded = relata_revision_key(revision);
	List *early = early_key(revision, revisions, relid, history);
	List *key = NIL;
	int used = 0;

	if (!has_own_column(early) || has_own_column(recorded))
		return recorded;
	foreach_ptr(char, name, early)
	{
		if (!is_own_column(name) && used == list_length(recorded))
			return recorded;
		key = lappend(key, is_own_column(name) ? name : list_nth(recorded, used++));
	}
	return used == list_length(recorded) ? key : recorded;
}
