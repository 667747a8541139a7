/*-------------------------------------------------------------------------
 * adopt.h
 *		relata.adopt(), relata.adopt_schema() and relata.release().
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_ADOPT_H
#define RELATA_DDL_ADOPT_H

#include "datatype/timestamp.h"

/* Where a table that is adopted gets relata's columns. */
typedef enum RelataAdoptedColumns
{
	RELATA_IN_COMPANION,
	RELATA_ADD_COLUMNS,
	RELATA_USE_COLUMNS /* those that it has already, and any others are added */
} RelataAdoptedColumns;

extern void relata_adopt_table(Oid relid, RelataAdoptedColumns columns, const TimestampTz *valid_from,
							   bool reads_current);
extern void relata_release_table(Oid relid);
extern void relata_lock_as_owner(Oid relid);
extern bool relata_parse_reads(const text *reads);

#endif
