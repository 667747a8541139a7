/*-------------------------------------------------------------------------
 * row_set.h
 *		Some rows of a table that may or may not be a relata table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_ROW_SET_H
#define RELATA_REMOVAL_ROW_SET_H

#include "core/base/id_set.h"
#include "core/store/version_scan.h"

typedef struct RelataRowSet
{
	Oid relid;						/* a whole table, or a retired history */
	const RelataStoredTable *table; /* NULL for a plain table */
	List *leaves;					/* a plain table's */
	RelataIdSet ids;
} RelataRowSet;

/* About one version.  It may leak. */
typedef bool (*RelataRowTest)(TupleTableSlot *row, const RelataVersion *version, void *argument);

extern RelataRowSet relata_row_set_begin(Oid relid);
extern RelataIdSet relata_row_set_search(const RelataRowSet *set, const RelataIdSet *among,
										 RelataRowTest test, void *argument);

#endif
