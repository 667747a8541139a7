/*-------------------------------------------------------------------------
 * columns.c
 *		The columns that relata adds to a table.
 *
 * Columns are matched by name throughout, because dropped columns give a table,
 * its partitions and its history different numbers for the same one.
 *
 * The user may have a column with one of relata's names.  Wherever the two are side by side, as in
 * history, relata's then has its spare name.  So does the valid period of a table that has a period
 * of its own, which is derived from that: see own_period.c.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/base/scan.h"
#include "core/catalog/columns.h"

/*
 * The valid period has defaults for the writers that core/table/period.c cannot reach.  None of
 * these columns is declared NOT NULL, which is checked before the access method has filled them.
 */
const RelataColumnDef relata_columns[RELATA_COLUMN_COUNT] = {
	[RELATA_VALID_FROM] = {"valid_from", "_relata_valid_from", TIMESTAMPTZOID, "relata.valid_from",
						   "pg_catalog.statement_timestamp()"},
	[RELATA_VALID_TO] = {"valid_to", "_relata_valid_to", TIMESTAMPTZOID, "relata.valid_to",
						 "'infinity'"},
	[RELATA_SYSTEM_FROM] = {"system_from", "_relata_system_from", TIMESTAMPTZOID,
							"relata.system_from", NULL},
	[RELATA_SYSTEM_TO] = {"system_to", "_relata_system_to", TIMESTAMPTZOID, "relata.system_to",
						  NULL},
	[RELATA_ROW_ID] = {"_row_id", "_relata_row_id", INT8OID, "relata.row_id", NULL},
	[RELATA_TAG] = {"_relata", "_relata", BYTEAOID, "relata_internal.tag", NULL},
};

/*
 * Return which of relata's columns usually has this name, or RELATA_COLUMN_COUNT.  For a column
 * of a table, ask relata_column_of() instead.
 */
RelataColumn
relata_column_by_name(const char *name)
{
	RelataColumn column = 0;

	while (column < RELATA_COLUMN_COUNT && strcmp(name, relata_columns[column].name) != 0)
		column++;
	return column;
}

static RelataColumn
column_by_spare_name(const char *name)
{
	RelataColumn column = name[0] == '_' ? 0 : RELATA_COLUMN_COUNT;

	while (column < RELATA_COLUMN_COUNT && strcmp(name, relata_columns[column].spare_name) != 0)
		column++;
	return column;
}

/*
 * Return which of relata's columns has this name in a table, its companion or its history; or
 * RELATA_COLUMN_COUNT for a user's column.
 */
RelataColumn
relata_column_of(TupleDesc desc, const char *name)
{
	RelataColumn column = relata_column_by_name(name);

	if (column == RELATA_COLUMN_COUNT || column == RELATA_TAG)
		return column_by_spare_name(name);
	if (relata_column_in(desc, relata_columns[RELATA_TAG].name) == InvalidAttrNumber ||
		relata_column_in(desc, relata_columns[column].spare_name) != InvalidAttrNumber)
		return RELATA_COLUMN_COUNT;
	return column;
}

/* The same, from the catalogs. */
RelataColumn
relata_column_named(Oid relid, const char *name)
{
	RelataColumn column = relata_column_by_name(name);

	if (column == RELATA_COLUMN_COUNT)
		return column_by_spare_name(name);
	return strcmp(name, relata_column_name(relid, column)) == 0 ? column : RELATA_COLUMN_COUNT;
}

/* The name that one of relata's columns has in a relation, or would have beside its columns. */
const char *
relata_column_name(Oid relid, RelataColumn column)
{
	const RelataColumnDef *names = &relata_columns[column];

	if (get_attnum(relid, names->spare_name) != InvalidAttrNumber ||
		(get_attnum(relid, relata_columns[RELATA_TAG].name) == InvalidAttrNumber &&
		 get_attnum(relid, names->name) != InvalidAttrNumber))
		return names->spare_name;
	return names->name;
}

/* Fill attnums[RELATA_COLUMN_COUNT], if all are there with their types.  Otherwise false. */
bool
relata_columns_locate(Oid relid, AttrNumber *attnums)
{
	AttrNumber found[RELATA_COLUMN_COUNT] = {0};
	Oid types[RELATA_COLUMN_COUNT] = {0};

	foreach_catalog_tuple(scan, AttributeRelationId, AttributeRelidNumIndexId, NULL,
						  KEYS(KEY_OID(Anum_pg_attribute_attrelid, relid)))
	{
		Form_pg_attribute attr = scan->form;
		RelataColumn spare = column_by_spare_name(NameStr(attr->attname));
		RelataColumn column = Min(spare, relata_column_by_name(NameStr(attr->attname)));

		/* Beside a spare name, the usual one is the user's. */
		if (column < RELATA_COLUMN_COUNT && (column == spare || found[column] == InvalidAttrNumber))
		{
			found[column] = attr->attnum;
			types[column] = attr->atttypid;
		}
	}
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		if (types[i] != relata_columns[i].type)
			return false;
	memcpy(attnums, found, sizeof(found));
	return true;
}

/* Return the number of the column with this name, or InvalidAttrNumber if there is none. */
AttrNumber
relata_column_in(TupleDesc desc, const char *name)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		if (!attr->attisdropped && namestrcmp(&attr->attname, name) == 0)
			return attr->attnum;
	}
	return InvalidAttrNumber;
}
