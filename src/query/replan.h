/*-------------------------------------------------------------------------
 * replan.h
 *		Plan again if a table has been compacted for the first time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_REPLAN_H
#define RELATA_QUERY_REPLAN_H

#include "executor/execdesc.h"

extern void relata_replan_prepare(PlannedStmt *plan, Query *original, int options, List *histories);
extern void relata_replan_if_compacted(QueryDesc *query);

#endif
