/*-------------------------------------------------------------------------
 * executor.h
 *		Checks on a plan as it starts, which a cached plan must meet each time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_EXECUTOR_H
#define RELATA_QUERY_EXECUTOR_H

extern void relata_executor_init(void);

#endif
