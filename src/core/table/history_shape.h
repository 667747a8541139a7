/*-------------------------------------------------------------------------
 * history_shape.h
 *		How a table's row becomes one of history, cached for each backend.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_HISTORY_SHAPE_H
#define RELATA_TABLE_HISTORY_SHAPE_H

#include "access/attmap.h"

#include "core/table/history_index.h"

typedef struct RelataHistoryShape
{
	AttrNumber was_live;
	AttrNumber *source; /* the live column for each of history's, or 0 */
	int nindexes;
	RelataHistoryIndex indexes[FLEXIBLE_ARRAY_MEMBER];
} RelataHistoryShape;

extern const RelataHistoryShape *relata_history_shape(Relation live, Relation history);
extern AttrMap *relata_columns_by_name(TupleDesc from, TupleDesc to);
extern AttrMap *relata_columns_from_history(Relation history, Relation live);

#endif
