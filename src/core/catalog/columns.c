/*-------------------------------------------------------------------------
 * columns.c
 *		The columns that relata adds to a table.
 *
 * Columns are matched by name throughout, because dropped columns give a table,
 * its partitions and its history different numbers for the same one.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/catalog/columns.h"

/*
 * The valid period has defaults for the writers that core/table/period.c cannot reach.  None of
 * these columns is declared NOT NULL, which is checked before the access method has filled them.
 */
const RelataColumnDef relata_columns[RELATA_COLUMN_COUNT] = {
	[RELATA_VALID_FROM] = {"valid_from", TIMESTAMPTZOID, "relata.valid_from",
						   "pg_catalog.statement_timestamp()"},
	[RELATA_VALID_TO] = {"valid_to", TIMESTAMPTZOID, "relata.valid_to", "'infinity'"},
	[RELATA_SYSTEM_FROM] = {"system_from", TIMESTAMPTZOID, "relata.system_from", NULL},
	[RELATA_SYSTEM_TO] = {"system_to", TIMESTAMPTZOID, "relata.system_to", NULL},
	[RELATA_ROW_ID] = {"_row_id", INT8OID, "relata.row_id", NULL},
	[RELATA_TAG] = {"_relata", BYTEAOID, "relata_internal.tag", NULL},
};

/*
 * Return which of relata's columns has this name, or RELATA_COLUMN_COUNT for a
 * user's column.
 */
RelataColumn
relata_column_by_name(const char *name)
{
	RelataColumn column = 0;

	while (column < RELATA_COLUMN_COUNT && strcmp(name, relata_columns[column].name) != 0)
		column++;
	return column;
}

/* Fill attnums[RELATA_COLUMN_COUNT]; false unless all are there, with their types. */
bool
relata_columns_locate(Oid relid, AttrNumber *attnums)
{
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
	{
		attnums[i] = get_attnum(relid, relata_columns[i].name);
		if (attnums[i] == InvalidAttrNumber ||
			get_atttype(relid, attnums[i]) != relata_columns[i].type)
			return false;
	}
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

/* Make relata's columns those of a new descriptor, from an attribute number on. */
void
relata_columns_describe(TupleDesc desc, AttrNumber first)
{
	for (int i = 0; i < RELATA_COLUMN_COUNT; i++)
		TupleDescInitEntry(desc, (AttrNumber) (first + i), relata_columns[i].name,
						   relata_columns[i].type, -1, 0);
	/* The tag is read with its page locked, so it must stay out of TOAST. */
	TupleDescAttr(desc, first + RELATA_TAG - 1)->attstorage = TYPSTORAGE_MAIN;
}
