/*-------------------------------------------------------------------------
 * period.c
 *		The valid period that a row gets, at the precision of its columns.
 *
 * What is stored must be what was routed, checked and computed from.  The executor does those
 * before the access method sees a row, so a NULL is replaced wherever a row can get one:
 *
 * 	in a statement			period_plan.c
 * 	in COPY					copy.c
 * 	in a BEFORE trigger		period_trigger.c
 *
 * A subscription and a generated period pass none of these.  If the access method still has a
 * NULL to replace, it has dependents.c compute and check the row again.
 *
 * A time that relata chooses is rounded down, so that what begins now has begun, and what ends
 * now has ended.  A precision is a typmod: -1 stands for microseconds.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "core/catalog/extension.h"
#include "core/table/period.h"

/* Return the distance between two times of this precision, in microseconds. */
static int64
step_of(int32 precision)
{
	int64 step = 1;

	for (int32 digits = precision; digits >= 0 && digits < MAX_TIMESTAMP_PRECISION; digits++)
		step *= 10;
	return step;
}

/* A companion's columns have the full precision. */
static int32
precision_of(TupleDesc desc, AttrNumber attnum)
{
	return attnum <= desc->natts ? TupleDescAttr(desc, attnum - 1)->atttypmod : -1;
}

/* The coarser precision of the two columns.  A time at which rows meet must fit both. */
int32
relata_period_precision(TupleDesc desc, const AttrNumber *attnums)
{
	int32 from = precision_of(desc, attnums[RELATA_VALID_FROM]);
	int32 to = precision_of(desc, attnums[RELATA_VALID_TO]);

	return step_of(from) > step_of(to) ? from : to;
}

/* The latest time of that precision which is not after this one. */
TimestampTz
relata_time_floor(TimestampTz time, int32 precision)
{
	int64 step = step_of(precision);

	if (step == 1 || TIMESTAMP_NOT_FINITE(time))
		return time;
	return time - (time % step + step) % step;
}

/* The earliest time of that precision which is not before this one. */
TimestampTz
relata_time_ceiling(TimestampTz time, int32 precision)
{
	TimestampTz below = relata_time_floor(time, precision);

	return below == time ? time : below + step_of(precision);
}

/* The nearest time of that precision, as the server's own cast gives it. */
TimestampTz
relata_time_round(TimestampTz time, int32 precision)
{
	return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_scale, TimestampTzGetDatum(time),
												   Int32GetDatum(precision)));
}

/* The valid_from of a row that is to have begun by this time. */
TimestampTz
relata_period_start(TupleDesc desc, const AttrNumber *attnums, TimestampTz time)
{
	return relata_time_floor(time, precision_of(desc, attnums[RELATA_VALID_FROM]));
}

/* The valid_from of a new row that gives none. */
TimestampTz
relata_period_now(TupleDesc desc, const AttrNumber *attnums)
{
	return relata_period_start(desc, attnums, GetCurrentStatementStartTimestamp());
}

/* The valid_to of a row that is deleted at this time. */
TimestampTz
relata_period_end(Relation rel, const RelataTable *table, TimestampTz time)
{
	if (relata_has_period(table))
		return relata_period_floor(&table->period, relata_period_time(&table->period, time));
	return relata_time_floor(time, relata_period_precision(RelationGetDescr(rel), table->attnums));
}

/*
 * Replace a NULL valid_from by "start", and a NULL valid_to by infinity.  Returns whether there
 * was either.  Only the slot's arrays change: if it holds a tuple, the caller forms a new one.
 */
bool
relata_period_complete(TupleTableSlot *slot, const AttrNumber *attnums, TimestampTz start)
{
	const TimestampTz given[] = {[RELATA_VALID_FROM] = start, [RELATA_VALID_TO] = DT_NOEND};
	bool changed = false;

	slot_getallattrs(slot);
	for (RelataColumn column = RELATA_VALID_FROM; column <= RELATA_VALID_TO; column++)
	{
		int i = attnums[column] - 1;

		if (!slot->tts_isnull[i])
			continue;
		slot->tts_values[i] = TimestampTzGetDatum(given[column]);
		slot->tts_isnull[i] = false;
		changed = true;
	}
	return changed;
}

/*
 * Return the OID of relata_internal.fit_time(), or InvalidOid until the
 * extension is updated.
 */
Oid
relata_period_fit_function(void)
{
	const Oid types[] = {TIMESTAMPTZOID, INT4OID};

	return relata_extension_find_function("fit_time", lengthof(types), types);
}

PG_FUNCTION_INFO_V1(relata_fit_time);
/*
 * SQL function relata_internal.fit_time(): round a time to a precision, but
 * never from the past into the future.
 */
Datum
relata_fit_time(PG_FUNCTION_ARGS)
{
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(0);
	TimestampTz rounded = relata_time_round(time, PG_GETARG_INT32(1));
	TimestampTz now = GetCurrentStatementStartTimestamp();

	if (time <= now && rounded > now)
		rounded = relata_time_floor(time, PG_GETARG_INT32(1));
	PG_RETURN_TIMESTAMPTZ(rounded);
}
