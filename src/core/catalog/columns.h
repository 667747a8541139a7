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
	const char *spare_name; /* what it is called where the user has taken that one */
	Oid type;
	const char *function; /* reads it from either kind of table */
	const char *default_sql;
} RelataColumnDef;

extern const RelataColumnDef relata_columns[RELATA_COLUMN_COUNT];

extern RelataColumn relata_column_by_name(const char *name);
extern RelataColumn relata_column_of(TupleDesc desc, const char *name);
extern RelataColumn relata_column_named(Oid relid, const char *name);
extern const char *relata_column_name(Oid relid, RelataColumn column);
extern bool relata_columns_locate(Oid relid, AttrNumber *attnums);
extern AttrNumber relata_column_in(TupleDesc desc, const char *name);

#endif
