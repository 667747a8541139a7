/*-------------------------------------------------------------------------
 * column_choice.h
 *		The columns that an erasure names, and whether their past can do without them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_COLUMN_CHOICE_H
#define RELATA_REMOVAL_COLUMN_CHOICE_H

#include "nodes/bitmapset.h"

#include "core/store/stored_table.h"

typedef struct RelataColumnChoice
{
	List *names; /* C strings, as they were given, each once */
	Bitmapset *ids;
	Bitmapset *slots;	 /* all in which history may have their values */
	Bitmapset *doubtful; /* slots that may have some too, or another column's */
} RelataColumnChoice;

extern RelataColumnChoice relata_choose_columns(const RelataStoredTable *table, List *names);
extern bool relata_has_had_column(const RelataStoredTable *table, const char *name);
extern List *relata_column_names_at(const RelataStoredTable *table, List *names, TimestampTz time);

#endif
