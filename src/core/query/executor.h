/*-------------------------------------------------------------------------
 * executor.h
 *		Checks on a plan as it starts, which a cached plan must meet each time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_EXECUTOR_H
#define RELATA_QUERY_EXECUTOR_H

#include "hooks.h"

extern void relata_executor_start(RelataExecution *execution);
extern bool relata_executor_check_privileges(RelataPrivilegeCheck *check);

#endif
