/*-------------------------------------------------------------------------
 * pending_checks.h
 *		Deferred foreign-key checks that would block DDL.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_PENDING_CHECKS_H
#define RELATA_DDL_PENDING_CHECKS_H

#include "nodes/primnodes.h"

extern void relata_run_pending_checks(const Node *stmt);

#endif
