/*-------------------------------------------------------------------------
 * running.h
 *		Give a statement its read context, while it runs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_RUNNING_H
#define RELATA_QUERY_RUNNING_H

#include "hooks.h"

extern void relata_running_start(RelataExecution *execution);
extern void relata_running_run(RelataExecution *execution);
extern void relata_running_finish(RelataExecution *execution);
extern void relata_running_utility(RelataUtility *utility);
extern List *relata_running_aggregates(MemoryContext query_context);

#endif
