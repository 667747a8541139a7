/*-------------------------------------------------------------------------
 * ended_triggers.h
 *		Fire a table's row triggers for a row that a DELETE has ended.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_ENDED_TRIGGERS_H
#define RELATA_PORTION_ENDED_TRIGGERS_H

#include "nodes/execnodes.h"

typedef struct RelataEndedTriggers RelataEndedTriggers;

extern RelataEndedTriggers *relata_ended_triggers_begin(ModifyTableState *modify);
extern bool relata_ended_triggers_before(RelataEndedTriggers *triggers, ResultRelInfo *leaf,
										 TupleTableSlot *old, TupleTableSlot *new);
extern void relata_ended_triggers_after(RelataEndedTriggers *triggers, ResultRelInfo *leaf,
										TupleTableSlot *old, TupleTableSlot *new);
extern void relata_ended_triggers_end(RelataEndedTriggers *triggers);

#endif
