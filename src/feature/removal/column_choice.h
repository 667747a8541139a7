/*-------------------------------------------------------------------------
 * column_choice.h
 *		The columns that an erasure names, and whether their past can do without them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_COLUMN_CHOICE_H
#define RELATA_REMOVAL_COLUMN_CHOICE_H

#include "nodes/bitmapset.h"
#include "utils/array.h"

#include "core/store/stored_table.h"

typedef struct RelataColumnChoice
{
	List *names; /* C strings, as they were given, each once */
	Bitmapset *ids;
	Bitmapset *slots; /* all in which history may have their values */
} RelataColumnChoice;

extern RelataColumnChoice relata_choose_columns(const RelataStoredTable *table, ArrayType *names);

#endif
