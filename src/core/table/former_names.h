/*-------------------------------------------------------------------------
 * former_names.h
 *		The names that a table and its columns have given up.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_FORMER_NAMES_H
#define RELATA_TABLE_FORMER_NAMES_H

#include "nodes/pg_list.h"

typedef struct RelataName
{
	int32 column;		/* its id, or 0 for the table */
	const char *schema; /* NULL for a column */
	const char *name;
} RelataName;

extern List *relata_former_names(Oid history);
extern void relata_former_name_add(Oid history, RelataName name);

#endif
