/*-------------------------------------------------------------------------
 * stand_in.h
 *		Have one statement call a function of ours in place of a trigger's.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PORTION_STAND_IN_H
#define RELATA_PORTION_STAND_IN_H

#include "nodes/execnodes.h"

extern void relata_stand_in(ResultRelInfo *info, int trigger, PGFunction function, void *argument);
extern void *relata_stand_in_argument(FunctionCallInfo fcinfo);
extern Datum relata_stand_in_pass_on(FunctionCallInfo fcinfo);

#endif
