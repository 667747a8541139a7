/*-------------------------------------------------------------------------
 * period_trigger.c
 *		Complete the period of the row that a BEFORE trigger returns.
 *
 * No hook lies between a trigger and the constraints, and a partition's triggers are looked up
 * only when a row reaches it.  But the function manager tells us just before it calls a function
 * that we have asked about, and lets us stand in for that call.  We ask about trigger functions
 * alone, and only while a relata table is being written.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "core/catalog/tables.h"
#include "core/table/period.h"
#include "core/table/statement.h"
#include "core/table/write.h"

/* The function that is about to be called. */
static PGFunction intended;

static HeapTuple
complete_row(const TriggerData *trigger, HeapTuple row)
{
	const RelataTable *table = relata_table(RelationGetRelid(trigger->tg_relation));
	TupleDesc desc = RelationGetDescr(trigger->tg_relation);
	const bool nulls[2] = {0};
	Datum values[2];
	int columns[2];
	int count = 0;
	bool isnull;

	if (table == NULL || !table->has_columns)
		return row;
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
	{
		AttrNumber attnum = table->attnums[column];

		if (!heap_attisnull(row, attnum, desc) || TupleDescAttr(desc, attnum - 1)->attgenerated)
			continue;
		if (column == RELATA_VALID_TO)
			values[count] = TimestampTzGetDatum(DT_NOEND);
		else if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
			values[count] = heap_getattr(trigger->tg_trigtuple, attnum, desc, &isnull);
		else
			values[count] = TimestampTzGetDatum(relata_period_now(desc, table->attnums));
		columns[count++] = attnum;
	}
	if (count == 0)
		return row;
	return heap_modify_tuple_by_cols(row, desc, count, columns, values, (bool *) nulls);
}

static Datum
call_and_complete(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;
	Datum result;

	fcinfo->flinfo->fn_addr = intended;
	result = FunctionCallInvoke(fcinfo);
	if (!CALLED_AS_TRIGGER(fcinfo) || fcinfo->isnull ||
		!TRIGGER_FIRED_BEFORE(trigger->tg_event) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		return result;
	if (DatumGetPointer(result) != NULL)
		return PointerGetDatum(complete_row(trigger, (HeapTuple) DatumGetPointer(result)));
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		relata_write_skip_move();
	return result;
}

static bool
may_be_writing(void)
{
	return relata_statements_writing > 0 || IsLogicalWorker();
}

/*
 * For needs_fmgr_hook: is this a trigger function, while a relata table may be
 * being written?
 */
bool
relata_period_trigger_wants(Oid function)
{
	return may_be_writing() && get_func_rettype(function) == TRIGGEROID;
}

/*
 * For fmgr_hook, just before a call: divert it through call_and_complete().
 * The server also calls that hook for any function that is SECURITY DEFINER or
 * has settings, so this may not be a trigger.
 */
void
relata_period_trigger_call(FmgrInfo *function)
{
	if (may_be_writing() && function->fn_addr != call_and_complete)
	{
		intended = function->fn_addr;
		function->fn_addr = call_and_complete;
	}
}
