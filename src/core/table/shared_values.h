/*-------------------------------------------------------------------------
 * shared_values.h
 *		Large values that several versions of a row have in common.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_SHARED_VALUES_H
#define RELATA_TABLE_SHARED_VALUES_H

#include "access/tableam.h"

#include "compat.h"
#include "core/table/version.h"

/* The values that a relation's removed tuples have let go of, and others may still have. */
typedef struct RelataReleased RelataReleased;

extern void relata_shared_values_init(void);
extern HeapTuple relata_shared_form(Relation history, HeapTuple tuple,
									const RelataVersion *version);
extern void relata_shared_keep(TupleTableSlot *new, TupleTableSlot *old);
extern void relata_shared_mark(Relation history, ItemPointer tid);

extern RelataReleased *relata_released_begin(Relation rel);
extern TM_Result relata_shared_delete(RelataReleased *released, ItemPointer tid, bool wait,
									  TM_FailureData *failure);
extern TM_Result relata_shared_update(RelataReleased *released, ItemPointer tid,
									  TupleTableSlot *slot, TM_FailureData *failure,
									  TU_UpdateIndexes *update_indexes);
extern void relata_released_end(RelataReleased *released);

#endif
