/*-------------------------------------------------------------------------
 * column_map.h
 *		The identities of a table's columns, and where history keeps their values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COLUMN_MAP_H
#define RELATA_TABLE_COLUMN_MAP_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"
#include "utils/relcache.h"

/* What a column shows in the versions that are older than it. */
typedef enum RelataColumnPast
{
	RELATA_PAST_AS_STORED, /* it is as old as the table, or release 1.0 added it */
	RELATA_PAST_NULL,
	RELATA_PAST_DEFAULT /* its "existing" value, also in a segment that has no field for it */
} RelataColumnPast;

/* One of the user's columns as it is today, or was when the table was retired. */
typedef struct RelataMappedColumn
{
	const char *name;
	int32 id;			   /* survives rename and retype; never used again */
	int32 slot;			   /* names its values; a retype that changes them takes a new one */
	const char *existing;  /* what ADD COLUMN gave the rows that were there, or NULL */
	const char *encoding;  /* NULL unless set */
	const char *collation; /* the descriptor; likewise */
	RelataColumnPast past;
} RelataMappedColumn;

extern List *relata_column_map_read(Oid history);
extern void relata_column_map_write(Oid history, const List *map);
extern RelataMappedColumn *relata_column_map_find(const List *map, const char *name);
extern int32 relata_column_map_last_slot(Oid history);
extern int32 relata_column_map_new_slot(Oid history);
extern void relata_column_map_follow(Oid relid);
extern char *relata_column_value_text(Oid type, Datum value);
extern Datum relata_column_default(Relation history, AttrNumber attnum);

extern char *relata_hidden_column_name(int32 slot);
extern List *relata_hidden_columns(TupleDesc desc);
extern int32 relata_column_slot(const List *map, const char *name);

extern void relata_mapped_column_print(StringInfo out, const RelataMappedColumn *column);
extern RelataMappedColumn relata_mapped_column_parse(Jsonb *object);
extern List *relata_json_elements(const char *array);

#endif
