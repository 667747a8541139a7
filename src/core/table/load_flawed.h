/*-------------------------------------------------------------------------
 * load_flawed.h
 *		Restore the rows that the executor would refuse, though a table once held them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_LOAD_FLAWED_H
#define RELATA_TABLE_LOAD_FLAWED_H

#include "nodes/execnodes.h"

typedef struct RelataFlawedLoad RelataFlawedLoad;

extern RelataFlawedLoad *relata_load_flawed_begin(Relation rel);
extern bool relata_load_flawed_take(RelataFlawedLoad *load, TupleTableSlot *row);
extern void relata_load_flawed_watch(PlanState *insert);
extern PlannedStmt *relata_load_flawed_key(PlannedStmt *plan);

#endif
