/*-------------------------------------------------------------------------
 * own_period.c
 *		A valid period that is in columns of the user's own.
 *
 * Those columns stay as the user wrote them.  Each write derives its version's valid_from and
 * valid_to from them, so the rest of relata sees the same versions as on any table.  This file is
 * the only one that converts between the two.
 *
 * The derived times are in "period time".  That is the time itself for a timestamptz.  A timestamp
 * or a date is taken as though it were in UTC, and NULL as an infinity.  So what is stored and
 * sealed depends on no zone.  A real time, such as now or the one that a query asks about, becomes
 * period time by the clock and calendar of the session's zone.
 *
 * For a table with no such period, period time is real time.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/clock_literals.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/own_period.h"

static const char *const label_keys[] = {"period_from", "period_to"};

/* The type of the bounds that a column of this type gives, or InvalidOid if it gives none. */
static Oid
bound_type(Oid column_type)
{
	switch (column_type)
	{
		case DATEOID:
		case DATERANGEOID:
			return DATEOID;
		case TIMESTAMPOID:
		case TSRANGEOID:
			return TIMESTAMPOID;
		case TIMESTAMPTZOID:
		case TSTZRANGEOID:
			return TIMESTAMPTZOID;
		default:
			return InvalidOid;
	}
}

static RelataPeriod
period_of_type(Oid column_type, int32 precision)
{
	return (RelataPeriod){.type = bound_type(column_type),
						  .column_type = column_type,
						  .precision = precision};
}

static RelataPeriod
describe(Oid relid, const char *from, const char *to)
{
	const char *names[] = {from, to};
	RelataPeriod period = {.precision = -1};

	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
	{
		AttrNumber attnum = get_attnum(relid, names[end]);
		int32 typmod;
		Oid collation;

		if (attnum <= 0)
			return (RelataPeriod){0};
		namestrcpy(&period.columns[end], names[end]);
		get_atttypetypmodcoll(relid, attnum, &period.column_type, &typmod, &collation);
		if (typmod >= 0 && (period.precision < 0 || typmod < period.precision))
			period.precision = typmod;
	}
	period.type = bound_type(period.column_type);
	return period;
}

static void
refuse_columns(Oid relid, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			 errmsg("cannot use these columns as the period of table \"%s\"", get_rel_name(relid)),
			 errdetail_internal("%s", detail),
			 errhint("A period is two columns of type date, timestamp or timestamptz, or one range "
					 "of those.")));
}

/* The period that a list of column names stands for.  Raises an error if they cannot be one. */
RelataPeriod
relata_period_of_columns(Oid relid, const List *names)
{
	int count = list_length(names);

	if (count < 1 || count > 2)
		refuse_columns(relid, psprintf("%d columns were named.", count));
	for (int i = 0; i < count; i++)
	{
		const char *name = list_nth(names, i);
		AttrNumber attnum = strlen(name) < NAMEDATALEN ? get_attnum(relid, name) : 0;
		Oid type = get_atttype(relid, attnum);

		if (attnum <= 0)
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_COLUMN),
					 errmsg("column \"%s\" of table \"%s\" does not exist", name,
							get_rel_name(relid))));
		if (type == TIMESTAMPTZOID && relata_column_named(relid, name) != RELATA_COLUMN_COUNT)
			refuse_columns(relid, psprintf("Column \"%s\" is one of relata's.", name));
		if (!OidIsValid(bound_type(type)) || (bound_type(type) == type) != (count == 2))
			refuse_columns(relid,
						   psprintf("Column \"%s\" has type %s.", name, format_type_be(type)));
		if (type != get_atttype(relid, get_attnum(relid, linitial(names))))
			refuse_columns(relid, "Their types differ.");
		if (get_attgenerated(relid, attnum))
			refuse_columns(relid, psprintf("Column \"%s\" is generated.", name));
		if (i > 0 && strcmp(name, linitial(names)) == 0)
			refuse_columns(relid, psprintf("Column \"%s\" was named twice.", name));
	}
	return describe(relid, linitial(names), llast(names));
}

/* The period that a table's label names, if any. */
RelataPeriod
relata_period_of_label(Oid relid, Jsonb *label)
{
	const char *from = relata_label_text(label, label_keys[RELATA_VALID_FROM]);
	const char *to = relata_label_text(label, label_keys[RELATA_VALID_TO]);

	return from != NULL && to != NULL ? describe(relid, from, to) : (RelataPeriod){0};
}

/* Record a table's period.  The caller has kept out writers. */
void
relata_period_to_label(Oid relid, const RelataPeriod *period)
{
	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
		relata_label_set_text(RelationRelationId, relid, label_keys[end],
							  NameStr(period->columns[end]));
}

/* Is the column with this name one of the period's?  Never, if the table has no such period. */
bool
relata_period_has_column(const RelataPeriod *period, const char *name)
{
	return OidIsValid(period->type) &&
		   (strcmp(name, NameStr(period->columns[RELATA_VALID_FROM])) == 0 ||
			strcmp(name, NameStr(period->columns[RELATA_VALID_TO])) == 0);
}

static TimestampTz
open_end(RelataColumn end)
{
	return end == RELATA_VALID_FROM ? DT_NOBEGIN : DT_NOEND;
}

static TimestampTz
time_of_bound(const RelataPeriod *period, Datum bound)
{
	return DatumGetTimestamp(period->type == DATEOID ? DirectFunctionCall1(date_timestamp, bound) :
													   bound);
}

static Datum
bound_of_time(const RelataPeriod *period, TimestampTz time)
{
	return period->type == DATEOID ? DirectFunctionCall1(timestamp_date, TimestampGetDatum(time)) :
									 TimestampGetDatum(time);
}

static TypeCacheEntry *
range_type(const RelataPeriod *period)
{
	return lookup_type_cache(period->column_type, TYPECACHE_RANGE_INFO);
}

/* Take a range apart.  NULL is open at both ends.  Returns false if it is empty. */
static bool
range_bounds(const RelataPeriod *period, NullableDatum range, RangeBound bounds[2])
{
	bool empty = false;

	bounds[RELATA_VALID_FROM] = (RangeBound){.infinite = true, .lower = true};
	bounds[RELATA_VALID_TO] = (RangeBound){.infinite = true};
	if (!range.isnull)
		range_deserialize(range_type(period), DatumGetRangeTypeP(range.value), &bounds[0],
						  &bounds[1], &empty);
	return !empty;
}

static Datum
form_range(const RelataPeriod *period, RangeBound bounds[2])
{
	return RangeTypePGetDatum(
		range_serialize(range_type(period), &bounds[0], &bounds[1], false, NULL));
}

static AttrNumber
column_of(const RelataPeriod *period, TupleDesc desc, RelataColumn end)
{
	AttrNumber attnum = relata_column_in(desc, NameStr(period->columns[end]));

	if (attnum == InvalidAttrNumber ||
		TupleDescAttr(desc, attnum - 1)->atttypid != period->column_type)
		elog(ERROR, "row lacks column \"%s\" of its period", NameStr(period->columns[end]));
	return attnum;
}

/* One end of the period, from the value of the column that has it. */
static TimestampTz
get_end(const RelataPeriod *period, NullableDatum column, RelataColumn end)
{
	RangeBound bounds[2];

	if (!relata_period_is_range(period))
		return column.isnull ? open_end(end) : time_of_bound(period, column.value);
	if (!range_bounds(period, column, bounds))
		return 0;
	if (bounds[end].infinite)
		return open_end(end);
	if (bounds[end].inclusive != (end == RELATA_VALID_FROM))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("range of a valid period must include its start and not its end"),
				 errhint("Give it the bounds \"[)\".")));
	return time_of_bound(period, bounds[end].val);
}

/*
 * The value of a column with one end of the period set to a time.  A value that means that time
 * already is kept, so NULL stays NULL and infinity stays infinity.
 */
static NullableDatum
set_end(const RelataPeriod *period, NullableDatum column, RelataColumn end, TimestampTz time)
{
	RangeBound bounds[2];

	if (get_end(period, column, end) == time)
		return column;
	if (!relata_period_is_range(period))
		return (NullableDatum){bound_of_time(period, time), false};
	range_bounds(period, column, bounds);
	bounds[end].val = bound_of_time(period, time);
	bounds[end].infinite = time == open_end(end);
	bounds[end].inclusive = end == RELATA_VALID_FROM && !bounds[end].infinite;
	return (NullableDatum){form_range(period, bounds), false};
}

/*
 * Get the period of a row, which has the period's columns under their names.  For an empty range
 * the two times are equal.
 */
void
relata_period_read(const RelataPeriod *period, TupleTableSlot *row, TimestampTz *from,
				   TimestampTz *to)
{
	TimestampTz *times[] = {from, to};

	for (RelataColumn end = RELATA_VALID_FROM; end <= RELATA_VALID_TO; end++)
	{
		NullableDatum column;

		column.value =
			slot_getattr(row, column_of(period, row->tts_tupleDescriptor, end), &column.isnull);
		*times[end] = get_end(period, column, end);
	}
}

/*
 * Narrow the period in a row's arrays of values and nulls.  The times must fit the columns: see
 * relata_period_floor().  Does nothing for a table with no period of its own.
 */
void
relata_period_write(const RelataPeriod *period, TupleDesc desc, Datum *values, bool *nulls,
					TimestampTz from, TimestampTz to)
{
	const TimestampTz times[] = {from, to};

	for (int end = 0; OidIsValid(period->type) && end <= RELATA_VALID_TO; end++)
	{
		int i = column_of(period, desc, end) - 1;
		NullableDatum column = set_end(period, (NullableDatum){values[i], nulls[i]}, end,
									   times[end]);

		values[i] = column.value;
		nulls[i] = column.isnull;
	}
}

/* The least value of the period's first column that does not start before a time. */
Datum
relata_period_first_value(const RelataPeriod *period, TimestampTz from)
{
	Datum bound = bound_of_time(period, from);
	RangeBound bounds[] = {{.val = bound, .inclusive = true, .lower = true},
						   {.val = bound, .inclusive = true}};

	return relata_period_is_range(period) ? form_range(period, bounds) : bound;
}

static bool
follows_zone(const RelataPeriod *period)
{
	return period->type == DATEOID || period->type == TIMESTAMPOID;
}

/* Round a period time down to one that the period's columns can hold. */
TimestampTz
relata_period_floor(const RelataPeriod *period, TimestampTz time)
{
	int64 step = period->type == DATEOID ? USECS_PER_DAY : 1;

	if (!OidIsValid(period->type) || TIMESTAMP_NOT_FINITE(time))
		return time;
	for (int32 digits = period->precision; digits >= 0 && digits < MAX_TIMESTAMP_PRECISION;
		 digits++)
		step *= 10;
	return time - (time % step + step) % step;
}

/* The real time at which the session's zone reaches a period time. */
TimestampTz
relata_period_real_time(const RelataPeriod *period, TimestampTz time)
{
	return follows_zone(period) ? DatumGetTimestampTz(DirectFunctionCall1(
									  timestamp_timestamptz, TimestampGetDatum(time))) :
								  time;
}

/* A real time as period time. */
TimestampTz
relata_period_time(const RelataPeriod *period, TimestampTz real)
{
	TimestampTz time;
	TimestampTz day;

	if (!follows_zone(period))
		return real;
	time = DatumGetTimestamp(DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(real)));

	/* Where summer time skips midnight, a date still stands for the start of its day. */
	day = relata_period_floor(period, time);
	return period->type == DATEOID && relata_period_real_time(period, day) == real ? day : time;
}

/* A period time that no zone has passed at this real time, which must be finite. */
TimestampTz
relata_period_latest_time(const RelataPeriod *period, TimestampTz real)
{
	return follows_zone(period) ? real + (MAX_TZDISP_HOUR + 1) * USECS_PER_HOUR : real;
}

/* A period time as the period's columns would show it, for a message. */
char *
relata_period_time_text(const RelataPeriod *period, TimestampTz time)
{
	if (!follows_zone(period))
		return pstrdup(timestamptz_to_str(time));
	return OidOutputFunctionCall(period->type == DATEOID ? F_DATE_OUT : F_TIMESTAMP_OUT,
								 bound_of_time(period, time));
}

/* The same in SQL, for an expression that gives the time. */
char *
relata_period_text_sql(const RelataPeriod *period, const char *time)
{
	if (!follows_zone(period))
		return pstrdup(time);
	return psprintf("(%s AT TIME ZONE 'UTC')::pg_catalog.%s", time,
					period->type == DATEOID ? "date" : "timestamp");
}

static Expr *
constant(Oid type, int32 value)
{
	return (Expr *) makeConst(type, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

static Expr *
call(const char *name, Oid first_type, Oid result_type, List *arguments)
{
	Oid types[4] = {first_type};

	for (int i = 1; i < list_length(arguments); i++)
		types[i] = exprType(list_nth(arguments, i));
	return (Expr *) makeFuncExpr(relata_extension_function(name, list_length(arguments), types),
								 result_type, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* Take the cast off a date or timestamp, also at the end of a BETWEEN, which adds a microsecond. */
static Expr *
as_written(Expr *real)
{
	const FuncExpr *cast = (const FuncExpr *) real;
	const OpExpr *sum = (const OpExpr *) real;
	Expr *clock;

	if (IsA(real, FuncExpr) &&
		(cast->funcid == F_TIMESTAMPTZ_TIMESTAMP || cast->funcid == F_TIMESTAMPTZ_DATE))
		return linitial(cast->args);
	if (!IsA(real, OpExpr) || !relata_is_end_of_between(sum))
		return real;
	clock = as_written(linitial(sum->args));
	if (clock == linitial(sum->args))
		return real;
	return (Expr *) makeFuncExpr(exprType((Node *) clock) == DATEOID ? F_DATE_PL_INTERVAL :
																	   F_TIMESTAMP_PL_INTERVAL,
								 TIMESTAMPOID, list_make2(clock, lsecond(sum->args)), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * An expression for relata_period_time(), and if "floor", for relata_period_floor() of that.  A
 * date or timestamp that was only cast to a real time is taken as it is: the zone may skip it.
 */
Expr *
relata_period_time_expression(const RelataPeriod *period, Expr *real, bool floor)
{
	if (!follows_zone(period) && !(floor && OidIsValid(period->type)))
		return real;
	if (follows_zone(period))
		real = as_written(real);
	return call("period_time", ANYELEMENTOID, TIMESTAMPTZOID,
				list_make4(real, constant(OIDOID, (int32) period->type),
						   constant(INT4OID, period->precision), makeBoolConst(floor, false)));
}

/* An expression for relata_period_real_time(). */
Expr *
relata_period_real_time_expression(const RelataPeriod *period, Expr *time)
{
	if (!follows_zone(period))
		return time;
	return call("real_time", TIMESTAMPTZOID, TIMESTAMPTZOID, list_make1(time));
}

/* An expression for the value of a period's column, with one end set to a period time. */
Expr *
relata_period_value_expression(Expr *column, RelataColumn end, Expr *time)
{
	return call("period_value", ANYELEMENTOID, exprType((Node *) column),
				list_make3(column, makeBoolConst(end == RELATA_VALID_TO, false), time));
}

/*
 * SQL for one end of a row's valid period, in period time.  The table has a period of its own or
 * relata's columns, and "alias" is already quoted.
 */
char *
relata_period_bound_sql(const RelataPeriod *period, const char *alias, RelataColumn end)
{
	if (!OidIsValid(period->type))
		return psprintf("%s.%s", alias, relata_columns[end].name);
	return psprintf("relata_internal.period_bound(%s.%s, %s)", alias,
					quote_identifier(NameStr(period->columns[end])),
					end == RELATA_VALID_TO ? "true" : "false");
}

/* Anyone may call the functions below, so they check the types that they are given. */
static RelataPeriod
require_period_of_type(Oid type, int32 precision)
{
	if (!OidIsValid(bound_type(type)))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("a period is made of dates or times")));
	return period_of_type(type, precision);
}

static RelataColumn
end_asked_for(FunctionCallInfo fcinfo)
{
	return !PG_ARGISNULL(1) && PG_GETARG_BOOL(1) ? RELATA_VALID_TO : RELATA_VALID_FROM;
}

PG_FUNCTION_INFO_V1(relata_period_time_function);
/* SQL function relata_internal.period_time(): see relata_period_time_expression(). */
Datum
relata_period_time_function(PG_FUNCTION_ARGS)
{
	RelataPeriod given = require_period_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0), -1);
	RelataPeriod period = require_period_of_type(PG_GETARG_OID(1), PG_GETARG_INT32(2));
	TimestampTz time = get_end(&given, fcinfo->args[0], RELATA_VALID_FROM);

	if (given.type == TIMESTAMPTZOID && period.type == TIMESTAMPOID)
		relata_refuse_moved_time(fcinfo, 0);
	if (given.type == TIMESTAMPTZOID)
		time = relata_period_time(&period, time);
	PG_RETURN_TIMESTAMPTZ(PG_GETARG_BOOL(3) ? relata_period_floor(&period, time) : time);
}

PG_FUNCTION_INFO_V1(relata_period_bound);
/* SQL function relata_internal.period_bound(): see relata_period_bound_sql(). */
Datum
relata_period_bound(PG_FUNCTION_ARGS)
{
	RelataPeriod period = require_period_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0), -1);

	PG_RETURN_TIMESTAMPTZ(get_end(&period, fcinfo->args[0], end_asked_for(fcinfo)));
}

PG_FUNCTION_INFO_V1(relata_period_value);
/* SQL function relata_internal.period_value(): see relata_period_value_expression(). */
Datum
relata_period_value(PG_FUNCTION_ARGS)
{
	RelataPeriod period = require_period_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0), -1);
	RelataColumn end = end_asked_for(fcinfo);
	NullableDatum column = set_end(&period, fcinfo->args[0], end,
								   PG_ARGISNULL(2) ? open_end(end) : PG_GETARG_TIMESTAMPTZ(2));

	fcinfo->isnull = column.isnull;
	return column.value;
}
