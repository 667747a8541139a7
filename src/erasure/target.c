/*-------------------------------------------------------------------------
 * target.c
 *		The table and the rows that an erasure or a legal hold names.
 *
 * A key names each row of which any version ever matched.  While its columns are as
 * they always were, a query finds those, by index.  Otherwise every version is read,
 * so that values which an ALTER dropped or converted are found too.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "catalog/owner_sql.h"
#include "catalog/tables.h"
#include "catalog/type_parts.h"
#include "compat.h"
#include "erasure/target.h"
#include "store/key_object.h"
#include "store/reader_rights.h"

typedef struct Field
{
	RelataKeyMember *member;
	List *slots; /* where its values have been stored, the latest last */

	/* The value in the type of the latest slot, once that is met. */
	TypeCacheEntry *type;
	Datum datum;
} Field;

char *
relata_target_name(const RelataStoredTable *table)
{
	const RelataRevision *last = llast(table->revisions);

	return OidIsValid(table->relid) ? relata_qualified_name(table->relid) : quote_qualified_identifier(last->schema_name, last->table_name);
}

/* The caller must have all these rights, and see every row. */
RelataStoredTable *
relata_target_table(Oid relid, AclMode rights)
{
	const RelataTable *named = relata_relation(relid);
	RelataStoredTable *table;

	if (named != NULL && !named->is_history && named->root != relid)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is a partition", get_rel_name(relid)),
				 errhint("Name the partitioned table, since rows move between partitions.")));
	table = relata_stored_table_named(relid, GetActiveSnapshot());
	if (table == NULL)
		relata_table_require_history(relata_table_required(relid));
	if (table == NULL || !relata_reader_is_admitted(table) || pg_class_aclmask(relid, GetUserId(), rights, ACLMASK_ALL) != rights)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("row security may hide versions of table \"%s\"", get_rel_name(relid)),
				 errhint("Use a role that bypasses its policies.")));
	return table;
}

static List *
read_fields(Jsonb *key)
{
	List *fields = relata_key_members(key);
	ListCell *cell;

	foreach(cell, fields)
	{
		Field *field = palloc0(sizeof(Field));

		field->member = lfirst(cell);
		lfirst(cell) = field;
	}
	return fields;
}

/* As C strings. */
List *
relata_target_key_values(Jsonb *key)
{
	List *values = relata_key_members(key);
	ListCell *cell;

	foreach(cell, values)
		lfirst(cell) = relata_key_member_text(lfirst(cell), TEXTOID);
	return values;
}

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

/* Those of today's column of that name, and of any that was dropped under it. */
static List *
slots_named(const List *revisions, const char *name)
{
	List *slots = NIL;
	ListCell *cell;

	foreach(cell, revisions)
	{
		const RelataRevision *revision = lfirst(cell);

		for (int i = 0; i < revision->ncolumns; i++)
			if (strcmp(last_name(revisions, revision->columns[i].id), name) == 0)
				slots = list_append_unique_int(slots, revision->columns[i].slot);
	}
	return slots;
}

static RelataIdSet
rows_of_array(ArrayType *array)
{
	RelataIdSet rows = {0};
	Datum *ids;
	bool *nulls;
	int count;

	deconstruct_array(array, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &ids, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i] && DatumGetInt64(ids[i]) > 0)
			relata_id_set_add(&rows, DatumGetInt64(ids[i]), DatumGetInt64(ids[i]));
	relata_id_set_normalize(&rows);
	return rows;
}

/* The rows of a table, called t, of which some version meets the condition. */
static RelataIdSet
rows_where(Oid relid, const char *condition)
{
	char *ids = relata_owner_query(
		relid,
		"SELECT array_agg(DISTINCT t._row_id) FROM %s t WHERE relata.all_versions(t.*) AND (%s)",
		relata_qualified_name(relid), condition);

	return ids != NULL ? rows_of_array(DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, ids, INT8OID, -1))) : (RelataIdSet){0};
}

/*
 * The key need not be valid in a type that the column no longer has, so those go by text, as
 * do unread values.
 */
static bool
slot_matches(RelataVersionScan *scan, Field *field, int32 slot)
{
	Oid type;
	bool isnull;
	int encoding;
	Datum value = relata_version_scan_value(scan, slot, &type, &isnull);

	if (isnull)
		return false;
	if (slot != llast_int(field->slots) ||
		relata_version_scan_unread(scan, slot, &encoding) != NULL)
		return strcmp(relata_value_output(value, type), relata_key_member_text(field->member, type)) == 0;
	if (field->type == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(field));
		Oid input;
		Oid parameter;

		getTypeInputInfo(type, &input, &parameter);
		field->datum = OidInputFunctionCall(input, relata_key_member_text(field->member, type), parameter, -1);
		field->type = relata_key_member_equality(field->member, type);
		MemoryContextSwitchTo(caller);
	}
	return DatumGetBool(FunctionCall2Coll(&field->type->eq_opr_finfo, field->type->typcollation, value, field->datum));
}

static bool
version_matches(RelataVersionScan *scan, void *fields)
{
	ListCell *cell;

	foreach(cell, (List *) fields)
	{
		Field *field = lfirst(cell);
		bool matches = false;

		for (int i = 0; i < list_length(field->slots) && !matches; i++)
			matches = slot_matches(scan, field, list_nth_int(field->slots, i));
		if (!matches)
			return false;
	}
	return true;
}

/* The rows of which some version passes the test, which may leak. */
RelataIdSet
relata_rows_passing(const RelataStoredTable *table, bool (*test)(RelataVersionScan *scan, void *argument), void *argument)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata key match", ALLOCSET_DEFAULT_SIZES);
	RelataVersionScan *scan = relata_version_scan_begin(table, GetActiveSnapshot());
	const RelataVersion *version;
	RelataIdSet rows = {0};

	relata_version_scan_all(scan);
	do
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bool matches = (version = relata_version_scan_next(scan)) != NULL && test(scan, argument);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (matches)
			relata_id_set_add(&rows, version->row_id, version->row_id);
	} while (version != NULL);
	relata_version_scan_end(scan);
	MemoryContextDelete(scratch);
	relata_id_set_normalize(&rows);
	return rows;
}

static RelataIdSet
match_key(const RelataStoredTable *table, Jsonb *key)
{
	List *fields = read_fields(key);
	bool by_query = OidIsValid(table->relid);
	ListCell *cell;

	foreach(cell, fields)
	{
		Field *field = lfirst(cell);

		field->slots = slots_named(table->revisions, field->member->name);
		by_query = by_query && list_length(field->slots) <= 1 && strlen(field->member->name) < NAMEDATALEN && get_attnum(table->relid, field->member->name) > 0;
	}
	if (by_query)
		return rows_where(table->relid, relata_key_condition(table->relid, key));
	foreach(cell, fields)
		if (((Field *) lfirst(cell))->slots == NIL)
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_COLUMN),
					 errmsg("column \"%s\" of table \"%s\" does not exist", ((Field *) lfirst(cell))->member->name,
							((const RelataRevision *) llast(table->revisions))->table_name)));
	return relata_rows_passing(table, version_matches, fields);
}

/* One of "key" and "row_ids" is NULL.  The set is normalized; rows in it need not exist. */
RelataIdSet
relata_target_rows(const RelataStoredTable *table, Jsonb *key, ArrayType *row_ids)
{
	if ((key == NULL) == (row_ids == NULL))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("either a key or row_ids must be given, but not both")));
	return key != NULL ? match_key(table, key) : rows_of_array(row_ids);
}
