/*-------------------------------------------------------------------------
 * erased_columns.h
 *		What relata.forget_columns() erased, as its receipt tells.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_ERASED_COLUMNS_H
#define RELATA_FEED_ERASED_COLUMNS_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "core/base/id_set.h"

typedef struct RelataColumnErasure
{
	uint64 table_id;
	List *columns;	  /* their names, as C strings */
	RelataIdSet rows; /* the one id 0 stands for all rows */
} RelataColumnErasure;

extern RelataColumnErasure *relata_column_erasure_from_tuple(HeapTuple tuple, TupleDesc desc);
extern List *relata_column_erasures_at(TimestampTz stamp, uint64 table_id, Snapshot snapshot);

#endif
