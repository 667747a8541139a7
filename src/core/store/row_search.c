/*-------------------------------------------------------------------------
 * row_search.c
 *		Find the rows of which some version has a key, or passes a test.
 *
 * A key names each row of which any version ever matched.  While its columns are as
 * they always were, a query finds those, by index.  Otherwise every version is read,
 * so that values which an ALTER dropped or converted are found too, as are excluded ones.
 *
 * All reading uses the active snapshot.  No privileges are checked here.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/excluded.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/store/key_object.h"
#include "core/store/row_search.h"
#include "core/table/column_map.h"
#include "core/value/attempt.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"

/* One column of a key. */
typedef struct Field
{
	RelataKeyMember *member;
	List *slots; /* where its values have been stored, the latest last; NIL if there is none */

	/* The value in the type of the latest slot.  "type" is NULL if that cannot compare it. */
	TypeCacheEntry *type;
	Oid collation;
	Datum datum;
} Field;

/* The last name that a column had. */
static const char *
last_name(const List *revisions, int32 id)
{
	for (int r = list_length(revisions) - 1; r >= 0; r--)
	{
		const RelataRevision *revision = list_nth(revisions, r);

		for (int i = 0; i < revision->ncolumns; i++)
			if (revision->columns[i].id == id)
				return revision->columns[i].name;
	}
	return "";
}

/* List the slots of the column that has this name now, and of any that was dropped under it. */
static List *
slots_named(const List *revisions, const char *name)
{
	List *slots = NIL;

	foreach_ptr(const RelataRevision, revision, revisions)
		for (int i = 0; i < revision->ncolumns; i++)
			if (strcmp(last_name(revisions, revision->columns[i].id), name) == 0)
				slots = list_append_unique_int(slots, revision->columns[i].slot);
	return slots;
}

/* The type and collation in which history has a slot.  False if it has no such column. */
static bool
describe_slot(const RelataStoredTable *table, int32 slot, Oid *type, Oid *collation)
{
	AttrNumber attnum = get_attnum(table->history, relata_hidden_column_name(slot));
	int32 typmod;

	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(table->history))
		if (column->slot == slot)
			attnum = get_attnum(table->history, column->name);
	if (attnum != InvalidAttrNumber)
		get_atttypetypmodcoll(table->history, attnum, type, &typmod, collation);
	return attnum != InvalidAttrNumber;
}

/*
 * Parse a key member as a value of its column's type.  If "strict", a value
 * that its column cannot have or compare is an error.
 */
static void
read_value(const RelataStoredTable *table, Field *field, bool strict)
{
	Oid type;
	Oid input;
	Oid parameter;
	char *text;

	if (!describe_slot(table, llast_int(field->slots), &type, &field->collation))
		return;
	text = relata_key_member_text(field->member, type);
	if (strict)
	{
		getTypeInputInfo(type, &input, &parameter);
		field->datum = OidInputFunctionCall(input, text, parameter, -1);
	}
	else if (!OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) ||
			 !relata_attempt_input(text, type, -1, &field->datum))
		return;
	field->type = relata_key_member_equality(field->member, type);
}

/* The Fields of a key.  If the table never had one of its columns: an error, or else NIL. */
static List *
read_fields(const RelataStoredTable *table, Jsonb *key, bool strict)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, relata_key_members(key))
	{
		Field *field = palloc0_object(Field);

		field->member = lfirst(cell);
		field->slots = slots_named(table->revisions, field->member->name);
		if (field->slots == NIL && !strict)
			return NIL;
		if (field->slots == NIL)
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_COLUMN),
					 errmsg("column \"%s\" of table \"%s\" does not exist", field->member->name,
							((const RelataRevision *) llast(table->revisions))->table_name)));
		read_value(table, field, strict);
		fields = lappend(fields, field);
	}
	return fields;
}

/* The set of the ids in an array of bigint. */
RelataIdSet
relata_rows_of_array(ArrayType *array)
{
	RelataIdSet rows = {0};
	Datum *ids;
	bool *nulls;
	int count;

	deconstruct_array(array, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &ids, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i] && DatumGetInt64(ids[i]) > 0)
			relata_id_set_add(&rows, DatumGetInt64(ids[i]), DatumGetInt64(ids[i]));
	relata_id_set_normalize(&rows);
	return rows;
}

/*
 * Return the rows of which some version has a key in the columns that the table has now.  This runs
 * a query as the table's owner.
 */
RelataIdSet
relata_rows_with_present_key(Oid relid, Jsonb *key)
{
	const char *condition = relata_key_condition(relid, key);
	char *ids = relata_owner_query(relid,
								   "SELECT array_agg(DISTINCT %s) FROM %s t WHERE "
								   "relata.all_versions(t.*) AND (%s)",
								   relata_column_sql(relata_table(relid), "t", RELATA_ROW_ID),
								   relata_qualified_name(relid), condition);

	return ids != NULL ? relata_rows_of_array(DatumGetArrayTypeP(
							 OidInputFunctionCall(F_ARRAY_IN, ids, INT8OID, -1))) :
						 (RelataIdSet){0};
}

/*
 * Does the version have the key's value in this slot?  The key need not be
 * valid in a type that the column no longer has, so such slots are compared as
 * text.  So are values that do not read back.
 */
static bool
slot_matches(RelataVersionScan *scan, Field *field, int32 slot)
{
	Oid type;
	bool isnull;
	int encoding;
	Datum value = relata_version_scan_stored(scan, slot, &type, &isnull);

	if (isnull)
		return false;
	if (slot != llast_int(field->slots) || field->type == NULL ||
		relata_version_scan_unread(scan, slot, &encoding) != NULL)
		return strcmp(relata_value_output(value, type),
					  relata_key_member_text(field->member, type)) == 0;
	return DatumGetBool(
		FunctionCall2Coll(&field->type->eq_opr_finfo, field->collation, value, field->datum));
}

static bool
has_key(RelataVersionScan *scan, void *fields)
{
	foreach_ptr(Field, field, (List *) fields)
	{
		bool matches = false;

		for (int i = 0; i < list_length(field->slots) && !matches; i++)
			matches = slot_matches(scan, field, list_nth_int(field->slots, i));
		if (!matches)
			return false;
	}
	return true;
}

static bool
has_any_key(RelataVersionScan *scan, void *keys)
{
	ListCell *cell;

	foreach(cell, (List *) keys)
		if (has_key(scan, lfirst(cell)))
			return true;
	return false;
}

/* The rows of which some version passes a test.  "among" is normalized, or NULL for all rows. */
RelataIdSet
relata_rows_passing(const RelataStoredTable *table, const RelataIdSet *among,
					RelataVersionTest test, void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "relata version test", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	RelataVersionScan *scan = relata_version_scan_begin(table, snapshot);
	const RelataVersion *version;
	RelataIdSet rows = {0};

	for (int i = 0; i < (among != NULL ? among->count : 1); i++)
	{
		if (among != NULL)
			relata_version_scan_rows(scan, among->ranges[i].first, among->ranges[i].last);
		else
			relata_version_scan_all(scan);
		do
		{
			bool passes;

			MemoryContextSwitchTo(scratch);
			version = relata_version_scan_next(scan);
			passes = version != NULL && test(scan, argument);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
			if (passes)
				relata_id_set_add(&rows, version->row_id, version->row_id);
		} while (version != NULL);
	}
	relata_version_scan_end(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	relata_id_set_normalize(&rows);
	return rows;
}

/*
 * Return the rows of which some version has a key that the user gave for this
 * table.  This may run a query as the table's owner.
 */
RelataIdSet
relata_rows_with_key(const RelataStoredTable *table, Jsonb *key)
{
	bool by_query = OidIsValid(table->relid);

	foreach_ptr(const RelataKeyMember, member, relata_key_members(key))
	{
		const char *name = member->name;

		by_query = by_query && list_length(slots_named(table->revisions, name)) <= 1 &&
				   !relata_column_is_excluded(table->relid, name) &&
				   (relata_key_member_own(table->relid, member) != RELATA_COLUMN_COUNT ||
					(strlen(name) < NAMEDATALEN && get_attnum(table->relid, name) > 0));
	}
	if (by_query)
		return relata_rows_with_present_key(table->relid, key);
	return relata_rows_passing(table, NULL, has_key, read_fields(table, key, true));
}

/* The rows with one of some keys (Jsonbs), which need not suit the table.  It runs no query. */
RelataIdSet
relata_rows_with_any_key(const RelataStoredTable *table, const RelataIdSet *among, const List *keys)
{
	List *usable = NIL;

	foreach_ptr(Jsonb, label, keys)
	{
		List *fields = read_fields(table, label, false);

		if (fields != NIL)
			usable = lappend(usable, fields);
	}
	return usable != NIL ? relata_rows_passing(table, among, has_any_key, usable) :
						   (RelataIdSet){0};
}

/*
 * Append a member to a JSON object.  "object" is empty, or the text of a JSON
 * object but for its closing brace.
 */
static void
add_member(StringInfo object, const char *name, const char *json)
{
	appendStringInfoChar(object, object->len == 0 ? '{' : ',');
	escape_json(object, name);
	appendStringInfo(object, ":%s", json);
}

static Jsonb *
finish_object(StringInfo object)
{
	appendStringInfoChar(object, '}');
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(object->data)));
}

static int32
column_id_of(const List *revisions, int32 slot)
{
	foreach_ptr(const RelataRevision, revision, revisions)
		for (int i = 0; i < revision->ncolumns; i++)
			if (revision->columns[i].slot == slot)
				return revision->columns[i].id;
	elog(ERROR, "no column has had slot %d", slot);
}

/*
 * The form in which a key can be stored.  Its members are named by column ids, which survive a
 * rename, and its values do not depend on the session's settings.
 */
Jsonb *
relata_key_by_column_ids(const RelataStoredTable *table, Jsonb *key)
{
	List *fields = read_fields(table, key, true);
	StringInfo object = makeStringInfo();
	int level = relata_text_settings_pin();

	foreach_ptr(Field, field, fields)
	{
		StringInfo json = makeStringInfo();

		if (field->type == NULL || field->type->type_id == JSONBOID)
			appendStringInfoString(json, relata_key_member_text(field->member, JSONBOID));
		else
			escape_json(json, relata_value_output(field->datum, field->type->type_id));
		add_member(object, psprintf("%d", column_id_of(table->revisions, llast_int(field->slots))),
				   json->data);
	}
	AtEOXact_GUC(true, level);
	return finish_object(object);
}

/* A stored key, under its columns' latest names.  Use it under relata_text_settings_pin(). */
Jsonb *
relata_key_by_column_names(const RelataStoredTable *table, Jsonb *key)
{
	StringInfo object = makeStringInfo();

	foreach_ptr(RelataKeyMember, member, relata_key_members(key))
		add_member(object, last_name(table->revisions, pg_strtoint32(member->name)),
				   relata_key_member_text(member, JSONBOID));
	return finish_object(object);
}
