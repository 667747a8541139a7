/*-------------------------------------------------------------------------
 * added_columns.h
 *		What a column shows in the versions that are older than it.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_ADDED_COLUMNS_H
#define RELATA_DDL_ADDED_COLUMNS_H

#include "nodes/pg_list.h"

#include "core/catalog/tables.h"

typedef struct RelataAddedColumn
{
	const char *name;
	bool varies;		  /* did the live rows get values that are no constant? */
	bool is_drawn;		  /* might the same statement give them others in a mirror? */
	const char *constant; /* the text of the value that all versions show, or NULL */
} RelataAddedColumn;

extern List *relata_added_columns_begin(const RelataTable *table, List *commands, List *old_map);
extern void relata_set_missing_value(Oid relid, const char *name, Datum value);
extern void relata_added_columns_record(const RelataTable *table, List *added);

#endif
