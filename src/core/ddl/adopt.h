/*-------------------------------------------------------------------------
 * adopt.h
 *		relata.adopt(), relata.adopt_schema() and relata.release().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_ADOPT_H
#define RELATA_DDL_ADOPT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/array.h"

/* Where a table that is adopted gets relata's columns. */
typedef enum RelataAdoptedColumns
{
	RELATA_IN_COMPANION,
	RELATA_IN_COMPANION_LATER, /* which a concurrent adoption fills */
	RELATA_ADD_COLUMNS,
	RELATA_USE_COLUMNS /* those that it has already, and any others are added */
} RelataAdoptedColumns;

extern void relata_adopt_table(Oid relid, RelataAdoptedColumns columns,
							   const TimestampTz *valid_from, const List *period,
							   const List *excluded, bool reads_current);
extern void relata_release_table(Oid relid);
extern void relata_lock_as_owner(Oid relid);
extern bool relata_parse_reads(const text *reads);

/* For adopt_concurrently.c. */
extern void relata_require_arguments(FunctionCallInfo fcinfo, int optional);
extern List *relata_parse_names(ArrayType *array);
extern bool relata_is_being_adopted(Oid relid);
extern List *relata_adoption_prepare(Oid relid, Oid schema);
extern void relata_require_schema_owner(Oid schema);
extern List *relata_schema_tables_to_adopt(Oid schema, List *skip);
extern void relata_schema_set_adoption(Oid schema, bool new_tables, RelataAdoptedColumns columns,
									   bool reads_current);

#endif
