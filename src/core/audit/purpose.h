/*-------------------------------------------------------------------------
 * purpose.h
 *		Give each statement its purpose, and report the tables that it reads.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_AUDIT_PURPOSE_H
#define RELATA_AUDIT_PURPOSE_H

#include "hooks.h"

extern PlannedStmt *relata_purpose_plan(RelataPlanning *planning);
extern void relata_purpose_start(RelataExecution *execution);
extern void relata_purpose_run(RelataExecution *execution);
extern void relata_purpose_finish(RelataExecution *execution);
extern void relata_purpose_utility(RelataUtility *utility);
extern bool relata_purpose_note_reads(RelataPrivilegeCheck *check);

#endif
