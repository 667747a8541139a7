/*-------------------------------------------------------------------------
 * companion_shape.h
 *		How a table's row is paired with one of its companion, cached for each backend.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_COMPANION_SHAPE_H
#define RELATA_TABLE_COMPANION_SHAPE_H

#include "core/table/history_index.h"

/* The companion of a table with no key has these two. */
#define RELATA_HASH_NAME "_relata_hash"
#define RELATA_PLACE_NAME "_relata_place"

typedef struct RelataKeyColumn
{
	AttrNumber attnum; /* in the companion */
	RegProcedure equal;
	Oid collation;
} RelataKeyColumn;

typedef struct RelataCompanionShape
{
	AttrNumber hash; /* 0 if there is a key; it covers the user's columns before it */
	AttrNumber place;
	int nkeys; /* with no key, these are the hash and the place */
	RelataKeyColumn keys[INDEX_MAX_KEYS];

	/* The indexes on those.  Either is InvalidOid until a restore has made it. */
	Oid companion_index;
	Oid table_index;

	AttrNumber *source; /* the table's column for each of the companion's, or 0 */
	int nindexes;
	RelataHistoryIndex indexes[FLEXIBLE_ARRAY_MEMBER];
} RelataCompanionShape;

extern const RelataCompanionShape *relata_companion_shape(Relation table, Relation companion);

#endif
