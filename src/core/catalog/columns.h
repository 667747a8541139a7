/*-------------------------------------------------------------------------
 * columns.h
 *		The columns that relata adds to a table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_COLUMNS_H
#define RELATA_CATALOG_COLUMNS_H

#include "access/tupdesc.h"

/* Those from RELATA_SYSTEM_FROM on are the system columns: no user sets them. */
typedef enum RelataColumn
{
	RELATA_VALID_FROM,
	RELATA_VALID_TO,
	RELATA_SYSTEM_FROM,
	RELATA_SYSTEM_TO,
	RELATA_ROW_ID,
	RELATA_TAG,
	RELATA_COLUMN_COUNT
} RelataColumn;

/* History alone has this column: false for the successor that DELETE leaves. */
#define RELATA_WAS_LIVE_NAME "_relata_live"

typedef struct RelataColumnDef
{
	const char *name;
	Oid type;
	const char *function; /* reads it from either kind of table */
	const char *default_sql;
} RelataColumnDef;

extern const RelataColumnDef relata_columns[RELATA_COLUMN_COUNT];

extern RelataColumn relata_column_by_name(const char *name);
extern bool relata_columns_locate(Oid relid, AttrNumber *attnums);
extern AttrNumber relata_column_in(TupleDesc desc, const char *name);
extern void relata_columns_describe(TupleDesc desc, AttrNumber first);

#endif
