/*-------------------------------------------------------------------------
 * key.c
 *		The rows that a key names to the reader of a log.
 *
 * A key names each row of which some version has had it.  Only the versions and the columns that
 * the reader may see count, or it could test guesses at the others.  Nor do those after its
 * system time, or the same call would have another answer later.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/store/key_object.h"
#include "core/store/row_search.h"
#include "feature/log/log.h"

/* One column of the key. */
typedef struct Field
{
	RelataColumn own; /* RELATA_COLUMN_COUNT for one of the user's */
	int32 slot;
	TypeCacheEntry *type;
	Oid collation;
	Datum value;
} Field;

/* History has all of the table's columns, under the same names, and outlives it. */
static Field *
read_field(const RelataLog *log, RelataKeyMember *member)
{
	const RelataRevision *revision = llast(log->table->revisions);
	const RelataRevisionColumn *column = relata_revision_column_named(revision, member->name);
	Oid history = log->table->history;
	Field *field = palloc0_object(Field);
	Oid type;
	int32 typmod;
	Oid input;
	Oid parameter;

	field->own = column != NULL ? RELATA_COLUMN_COUNT : relata_column_named(history, member->name);
	if (column == NULL && field->own >= RELATA_TAG)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of table \"%s\" does not exist", member->name,
						revision->table_name)));
	if (column != NULL && column->excluded)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot find rows by column \"%s\", which history leaves out",
							   member->name),
						errhint("Give the row's primary key.")));
	if (column != NULL ? !relata_reader_sees_column(log->reader, column) :
						 !relata_reader_sees_own_column(log->reader, field->own))
		aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN, revision->table_name, member->name);
	get_atttypetypmodcoll(history, get_attnum(history, member->name), &type, &typmod,
						  &field->collation);
	type = getBaseType(type);
	getTypeInputInfo(type, &input, &parameter);
	field->slot = column != NULL ? column->slot : 0;
	field->type = relata_key_member_equality(member, type);
	field->value = OidInputFunctionCall(input, relata_key_member_text(member, type), parameter, -1);
	return field;
}

static bool
has_field(RelataVersionScan *scan, Field *field)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	const int64 own[] = {version->valid_from, version->valid_to, version->system_from,
						 version->system_to, version->row_id};
	Datum value;
	Oid type;
	bool isnull;

	if (field->own != RELATA_COLUMN_COUNT)
		return own[field->own] == DatumGetInt64(field->value);
	value = relata_version_scan_value(scan, field->slot, &type, &isnull);
	return !isnull && type == field->type->type_id &&
		   DatumGetBool(FunctionCall2Coll(&field->type->eq_opr_finfo, field->collation, value,
										  field->value));
}

static bool
has_fields(RelataVersionScan *scan, const List *fields)
{
	foreach_ptr(Field, field, fields)
		if (!has_field(scan, field))
			return false;
	return true;
}

/* Add the rows of those selected versions that have the key, and that the reader sees. */
static void
add_matches(const RelataLog *log, const List *fields, RelataIdSet *rows)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "relata log key", ALLOCSET_DEFAULT_SIZES);
	const RelataVersion *version;

	MemoryContextSwitchTo(scratch);
	for (; (version = relata_version_scan_next(log->scan)) != NULL; MemoryContextReset(scratch))
	{
		if (version->system_from > log->known || !has_fields(log->scan, fields) ||
			!relata_reader_sees_row(log->reader))
			continue;
		MemoryContextSwitchTo(caller);
		relata_id_set_add(rows, version->row_id, version->row_id);
		MemoryContextSwitchTo(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Return the rows that a key names, or raise an error if the reader may not use it.  This uses the
 * log's scan.  A retired table cannot be queried, so there every version is read.
 */
RelataIdSet
relata_log_rows_with_key(const RelataLog *log, Jsonb *key)
{
	List *fields = NIL;
	RelataIdSet candidates = {0};
	RelataIdSet rows = {0};

	foreach_ptr(RelataKeyMember, member, relata_key_members(key))
		fields = lappend(fields, read_field(log, member));
	if (!OidIsValid(log->table->relid))
	{
		relata_version_scan_all(log->scan);
		add_matches(log, fields, &rows);
	}
	else
	{
		candidates = relata_rows_with_present_key(log->table->relid, key);
		if (relata_reader_sees_all_rows(log->reader) && TIMESTAMP_IS_NOEND(log->known))
			return candidates;
	}
	for (int i = 0; i < candidates.count; i++)
	{
		relata_version_scan_rows(log->scan, candidates.ranges[i].first, candidates.ranges[i].last);
		add_matches(log, fields, &rows);
	}
	relata_id_set_normalize(&rows);
	return rows;
}
