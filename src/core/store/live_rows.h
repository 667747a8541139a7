/*-------------------------------------------------------------------------
 * live_rows.h
 *		Make whole versions from the rows of a companion.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_LIVE_ROWS_H
#define RELATA_STORE_LIVE_ROWS_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

typedef struct RelataLiveRows RelataLiveRows;

extern RelataLiveRows *relata_live_rows_open(Oid relid, Snapshot snapshot);
extern TupleDesc relata_live_rows_descriptor(const RelataLiveRows *rows);
extern TupleTableSlot *relata_live_rows_widen(RelataLiveRows *rows, TupleTableSlot *beside);
extern bool relata_live_rows_remove(RelataLiveRows *rows, TupleTableSlot *beside);
extern void relata_live_rows_close(RelataLiveRows *rows);

#endif
