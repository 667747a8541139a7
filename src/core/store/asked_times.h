/*-------------------------------------------------------------------------
 * asked_times.h
 *		The system times that a query asks for: waiting until they are settled.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_ASKED_TIMES_H
#define RELATA_STORE_ASKED_TIMES_H

#include "datatype/timestamp.h"
#include "executor/execdesc.h"

extern List *relata_asked_times(Query *query);
extern void relata_asked_times_attach(PlannedStmt *plan, List *asked);
extern TimestampTz relata_asked_times_await(QueryDesc *query, int flags);
extern void relata_asked_times_started(QueryDesc *query, TimestampTz asked_at);

extern TimestampTz relata_query_start(MemoryContext query_context);
extern TimestampTz relata_require_settled(Oid relid, TimestampTz time, TimestampTz asked_at);

#endif
