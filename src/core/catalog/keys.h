/*-------------------------------------------------------------------------
 * keys.h
 *		The primary key and unique constraints of a relata table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_KEYS_H
#define RELATA_CATALOG_KEYS_H

#include "nodes/pg_list.h"

typedef struct RelataKey
{
	NameData name; /* of the constraint */
	bool primary;
	bool timeline; /* includes the period's start */
	bool deferred; /* INITIALLY DEFERRED */
	bool nulls_equal;
	int ncolumns; /* not counting that */
	NameData columns[INDEX_MAX_KEYS];
} RelataKey;

extern List *relata_keys_read(Oid relid, const char *start);
extern bool relata_key_has_column(const RelataKey *key, const char *name);

#endif
