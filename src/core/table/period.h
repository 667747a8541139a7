/*-------------------------------------------------------------------------
 * period.h
 *		The valid period that a row gets, at the precision of its columns.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_PERIOD_H
#define RELATA_TABLE_PERIOD_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "core/catalog/tables.h"
#include "hooks.h"

extern int32 relata_period_precision(TupleDesc desc, const AttrNumber *attnums);
extern TimestampTz relata_time_floor(TimestampTz time, int32 precision);
extern TimestampTz relata_time_ceiling(TimestampTz time, int32 precision);
extern TimestampTz relata_time_round(TimestampTz time, int32 precision);
extern TimestampTz relata_period_start(TupleDesc desc, const AttrNumber *attnums, TimestampTz time);
extern TimestampTz relata_period_now(TupleDesc desc, const AttrNumber *attnums);
extern TimestampTz relata_period_end(Relation rel, const RelataTable *table, TimestampTz time);
extern bool relata_period_complete(TupleTableSlot *slot, const AttrNumber *attnums,
								   TimestampTz start);
extern Oid relata_period_fit_function(void);

/* The stages that give a row its period before the executor looks at it. */
extern PlannedStmt *relata_period_plan(RelataPlanning *planning);
extern bool relata_period_trigger_wants(Oid function);
extern void relata_period_trigger_call(FmgrInfo *function);

#endif
