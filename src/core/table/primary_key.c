/*-------------------------------------------------------------------------
 * primary_key.c
 *		A table's whole primary key, now and in its schema revisions.
 *
 * A revision describes the user's columns, and each gives its place in the key.  That leaves out
 * relata's own, such as the valid_from of a timeline key.  So a key that has any of those is also
 * spelled out, in the first column's object.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/columns.h"
#include "core/table/column_map.h"
#include "core/table/primary_key.h"
#include "core/value/json_tree.h"

#define WHOLE_KEY "primary_key"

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

/* Add the key to the open JSON object of a revision's first column, if it must be spelled out. */
void
relata_primary_key_print(StringInfo out, Oid relid)
{
	List *key = relata_primary_key(relid);

	if (!has_own_column(key))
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
spelled_out(const RelataRevision *revision)
{
	List *key = NIL;
	JsonbValue names;
	Jsonb *first;

	if (revision->ncolumns == 0)
		return NIL;
	first = linitial(relata_json_elements(revision->definition));
	if (getKeyJsonValueFromContainer(&first->root, WHOLE_KEY, strlen(WHOLE_KEY), &names) == NULL)
		return NIL;
	names = relata_json_unpack(JsonbValueToJsonb(&names));
	for (int i = 0; i < names.val.array.nElems; i++)
		key = lappend(key, pnstrdup(names.val.array.elems[i].val.string.val,
									names.val.array.elems[i].val.string.len));
	return key;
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
 * Like relata_revision_key(), for one of the revisions of the table "relid", which may be invalid.
 * Release 1.0 spelled out no key.  While it has written all the revisions, they are taken to have
 * had those of relata's columns that the table's key has now.
 */
List *
relata_revision_key_in(const RelataRevision *revision, const List *revisions, Oid relid)
{
	List *recorded = relata_revision_key(revision);
	List *present = OidIsValid(relid) ? relata_primary_key(relid) : NIL;
	List *key = NIL;
	int used = 0;

	if (!has_own_column(present) || has_own_column(recorded) ||
		spelled_out(llast(revisions)) != NIL)
		return recorded;
	foreach_ptr(char, name, present)
	{
		if (!is_own_column(name) && used == list_length(recorded))
			return recorded;
		key = lappend(key, is_own_column(name) ? name : list_nth(recorded, used++));
	}
	return used == list_length(recorded) ? key : recorded;
}
