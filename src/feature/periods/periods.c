/*-------------------------------------------------------------------------
 * periods.c
 *		What the functions over a query with periods share.
 *
 * Each wraps the user's query in SQL that sorts it once, so it grows as n log n and
 * spills like any query.  That SQL calls a period [since, until), the other columns
 * c1, c2 and so on, and what it computes "figure".
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "utils/plancache.h"
#include "utils/timestamp.h"

#include "core/catalog/columns.h"
#include "core/catalog/read_context.h"
#include "core/common/sql_text.h"
#include "core/query/dialect_functions.h"
#include "feature/periods/periods.h"

static Oid
result_type(TupleDesc result, const char *name)
{
	AttrNumber attnum = relata_column_in(result, name);

	if (attnum == InvalidAttrNumber)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_COLUMN_DEFINITION),
				 errmsg("column definition list lacks \"%s\"", name),
				 errhint("The list names the columns to go by, and those that the function "
						 "computes.")));
	return TupleDescAttr(result, attnum - 1)->atttypid;
}

/*
 * Begin a call of a function over periods: check its column definition list,
 * set up its result, and connect to SPI.  "computed" names the function's own
 * column, if it has one.
 */
PeriodCall
relata_periods_begin(FunctionCallInfo fcinfo, const char *computed)
{
	PeriodCall call = {.fcinfo = fcinfo};
	Oid time_type;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	call.result = ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc;
	time_type = result_type(call.result, "valid_from");
	if (time_type != result_type(call.result, "valid_to") ||
		(time_type != TIMESTAMPTZOID && time_type != TIMESTAMPOID && time_type != DATEOID))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("valid_from and valid_to have the wrong types in the column definition "
						"list"),
				 errhint("Make both timestamptz, both timestamp, or both date.")));
	if (computed != NULL)
		result_type(call.result, computed);
	call.time_type = format_type_be_qualified(time_type);
	for (int i = 0; i < call.result->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(call.result, i)->attname);

		if (relata_column_by_name(name) > RELATA_VALID_TO &&
			(computed == NULL || strcmp(name, computed) != 0))
			call.others = lappend(call.others, TupleDescAttr(call.result, i));
	}
	return call;
}

/*
 * Check that an argument is a single SELECT, and return its text and columns.
 * It is parsed by itself first, so that its errors point into the text that the
 * user wrote.
 */
PeriodQuery
relata_periods_query(const PeriodCall *call, int argument)
{
	FunctionCallInfo fcinfo = call->fcinfo;
	char *sql = PG_ARGISNULL(argument) ?
					"" :
					relata_native_sql(text_to_cstring(PG_GETARG_TEXT_PP(argument)));
	List *sources = SPI_plan_get_plan_sources(SPI_prepare(sql, 0, NULL));
	const CachedPlanSource *source = list_length(sources) == 1 ? linitial(sources) : NULL;
	const RawStmt *raw = source != NULL ? source->raw_parse_tree : NULL;

	if (raw == NULL || !IsA(raw->stmt, SelectStmt) || source->resultDesc == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("query must be a single SELECT"),
				 errhint("For a whole table, give 'TABLE name'.")));
	sql += raw->stmt_location;
	return (PeriodQuery){raw->stmt_len > 0 ? pnstrdup(sql, raw->stmt_len) : sql,
						 source->resultDesc};
}

/* Return SQL that refers to a column of the user's query.  Raises an error if it has none. */
char *
relata_periods_column(const PeriodQuery *query, const char *name)
{
	if (relata_column_in(query->columns, name) == InvalidAttrNumber)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("query has no column \"%s\"", name),
				 errhint("Columns are matched by name, and a period is valid_from and valid_to. "
						 "Rename them with AS.")));
	return psprintf("q.%s", quote_identifier(name));
}

/* The query's column for one of the result's, in the type of that. */
char *
relata_periods_value(const PeriodQuery *query, const FormData_pg_attribute *attr)
{
	return relata_sql_cast(relata_periods_column(query, NameStr(attr->attname)), attr->atttypid,
						   attr->atttypmod, attr->attcollation);
}

/*
 * A query for since, until and a list of "values", each after a comma.  OFFSET keeps our checks
 * from rows that the user's WHERE drops.
 */
char *
relata_periods_rows(const PeriodCall *call, const PeriodQuery *query, const char *values)
{
	return psprintf("SELECT * FROM (SELECT coalesce(%1$s::%3$s, '-infinity') AS since, "
					"coalesce(%2$s::%3$s, 'infinity') AS until%4$s"
					" FROM (SELECT * FROM (%5$s\n) q OFFSET 0) q OFFSET 0) p WHERE since" SQL_LT
					"until OR relata_internal.refuse_inverted(since, until)",
					relata_periods_column(query, "valid_from"),
					relata_periods_column(query, "valid_to"), call->time_type, values, query->sql);
}

/* Kept apart, so that the compiler sees no variable that an error could clobber. */
static pg_noinline void
return_as_known(const PeriodCall *call, const char *sql)
{
	RELATA_READ_AS(RELATA_READ_KNOWN, relata_sql_return(call->fcinfo, sql, true));
}

/* Return the rows of "sql", and disconnect SPI.  A version that was corrected does not count. */
Datum
relata_periods_return(const PeriodCall *call, const char *sql)
{
	StringInfo list = makeStringInfo();
	int others = 0;

	for (int i = 0; i < call->result->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(call->result, i);
		const char *value = "figure";

		if (list_member_ptr(call->others, attr))
			value = psprintf("c%d", ++others);
		else if (relata_column_by_name(NameStr(attr->attname)) <= RELATA_VALID_TO)
			value = relata_column_by_name(NameStr(attr->attname)) == RELATA_VALID_FROM ? "since" :
																						 "until";
		appendStringInfo(list, ", %s",
						 relata_sql_cast(value, attr->atttypid, attr->atttypmod, InvalidOid));
	}
	return_as_known(call, psprintf("SELECT %s FROM (%s) r", list->data + 2, sql));
	SPI_finish();
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(relata_refuse_inverted);
/*
 * SQL function relata_internal.refuse_inverted(): raise an error if a period
 * ends before it starts, or else return false.
 */
Datum
relata_refuse_inverted(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_TIMESTAMPTZ(0) > PG_GETARG_TIMESTAMPTZ(1))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("query gives an inverted period"),
				 errdetail("It is [%s, %s).", pstrdup(timestamptz_to_str(PG_GETARG_TIMESTAMPTZ(0))),
						   pstrdup(timestamptz_to_str(PG_GETARG_TIMESTAMPTZ(1)))),
				 errhint("valid_from must not be later than valid_to.")));
	PG_RETURN_BOOL(false);
}

PG_FUNCTION_INFO_V1(relata_require_finite);
/*
 * SQL function relata_internal.require_finite(): return a number, unless it is
 * NaN or infinite.  A running sum could never take such a value out again.
 */
Datum
relata_require_finite(PG_FUNCTION_ARGS)
{
	Numeric number = PG_GETARG_NUMERIC(0);

	if (numeric_is_nan(number) || numeric_is_inf(number))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("cannot sum NaN or infinity over time"),
				 errhint("Leave those rows out of the query.")));
	PG_RETURN_NUMERIC(number);
}
