/*-------------------------------------------------------------------------
 * running.h
 *		Give a statement its read context, while it runs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_RUNNING_H
#define RELATA_QUERY_RUNNING_H

extern void relata_running_init(void);
extern List *relata_running_aggregates(MemoryContext query_context);

#endif
