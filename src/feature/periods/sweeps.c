/*-------------------------------------------------------------------------
 * sweeps.c
 *		Coalescing, gaps and step functions: each one pass along a group's periods.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/common/sql_text.h"
#include "feature/periods/periods.h"
#include "feature/periods/subject.h"

typedef struct Sweep
{
	PeriodCall call;
	const char *rows;	   /* a query for since, until, the groups, and any "amount" */
	const char *groups;	   /* c1, c2: each after a comma */
	const char *partition; /* begins a window */
} Sweep;

static Sweep
begin_sweep(FunctionCallInfo fcinfo, const char *computed, const char *summed)
{
	Sweep sweep = {.call = relata_periods_begin(fcinfo, computed)};
	PeriodQuery query = relata_periods_query(&sweep.call, 0);
	StringInfo values = makeStringInfo();
	StringInfo groups = makeStringInfo();

	foreach_ptr(const FormData_pg_attribute, other, sweep.call.others)
	{
		appendStringInfo(values, ", %s AS c%d", relata_periods_value(&query, other),
						 foreach_current_index(other) + 1);
		appendStringInfo(groups, ", c%d", foreach_current_index(other) + 1);
	}
	if (summed != NULL)
		appendStringInfo(values,
						 ", relata_internal.require_finite(%s::pg_catalog.numeric) AS amount",
						 relata_periods_column(&query, summed));
	sweep.rows = relata_periods_rows(&sweep.call, &query, values->data);
	sweep.groups = groups->data;
	sweep.partition = groups->len > 0 ? psprintf("PARTITION BY %s", groups->data + 2) : "";
	return sweep;
}

/* Adds "reach": how far the group's earlier periods go. */
static char *
with_reach(const Sweep *sweep, const char *rows)
{
	return psprintf("SELECT *, pg_catalog.max(until) OVER (%s ORDER BY since ROWS BETWEEN "
					"UNBOUNDED PRECEDING AND 1 PRECEDING) AS reach FROM (%s) p",
					sweep->partition, rows);
}

static Datum
return_in_order(const Sweep *sweep, const char *sql)
{
	return relata_periods_return(&sweep->call,
								 psprintf("%s ORDER BY true::pg_catalog.bool%s, since", sql,
										  sweep->groups));
}

PG_FUNCTION_INFO_V1(relata_coalesce_periods);
/*
 * SQL function relata.coalesce_periods(): merge the periods of equal rows that
 * meet or overlap.
 */
Datum
relata_coalesce_periods(PG_FUNCTION_ARGS)
{
	Sweep sweep = begin_sweep(fcinfo, NULL, NULL);

	return return_in_order(&sweep,
						   psprintf("SELECT pg_catalog.min(since) AS since, pg_catalog.max(until) "
									"AS until%1$s FROM"
									" (SELECT *, pg_catalog.count(*) FILTER (WHERE reach" SQL_LT
									"since) OVER (%2$s ORDER BY since) AS run FROM (%3$s) p) p"
									" GROUP BY run%1$s",
									sweep.groups, sweep.partition, with_reach(&sweep, sweep.rows)));
}

/* Each group gets a period for the time outside a bound, which leaves no gap there. */
static char *
beyond_bound(const Sweep *sweep, int argument)
{
	FunctionCallInfo fcinfo = sweep->call.fcinfo;
	char *bound;

	if (PG_ARGISNULL(argument))
		return "";
	bound = psprintf("%s::%s", relata_time_literal(PG_GETARG_TIMESTAMPTZ(argument)),
					 sweep->call.time_type);
	return psprintf(" UNION ALL SELECT %1$s, %2$s%3$s FROM given GROUP BY ()%3$s",
					argument == 1 ? "'-infinity'" : bound, argument == 1 ? bound : "'infinity'",
					sweep->groups);
}

PG_FUNCTION_INFO_V1(relata_gaps);
/* SQL function relata.gaps(): the periods that no row of a group covers. */
Datum
relata_gaps(PG_FUNCTION_ARGS)
{
	Sweep sweep = begin_sweep(fcinfo, NULL, NULL);
	char *rows = psprintf("WITH given AS (%s) TABLE given%s%s", sweep.rows, beyond_bound(&sweep, 1),
						  beyond_bound(&sweep, 2));

	return return_in_order(&sweep, psprintf("SELECT * FROM (SELECT reach AS since, since AS "
											"until%s FROM (%s) p WHERE reach" SQL_LT "since) p",
											sweep.groups, with_reach(&sweep, rows)));
}

/* The figure is NULL where no row counts, and a step ends where the figure changes. */
static Datum
return_steps(const Sweep *sweep, const char *amount)
{
	return return_in_order(sweep,
						   psprintf("WITH edge AS (SELECT at, sign, sign OPERATOR(pg_catalog.*) "
									"%4$s AS change%1$s"
									"  FROM (%3$s) p, LATERAL (VALUES (since, 1), (until, -1)) e "
									"(at, sign) WHERE %4$s IS NOT NULL),"
									" level AS (SELECT at, CASE WHEN pg_catalog.sum(sign) OVER "
									"so_far" SQL_GT
									"0 THEN pg_catalog.sum(change) OVER so_far END AS figure%1$s"
									"  FROM edge WINDOW so_far AS (%2$s ORDER BY at)),"
									" compared AS (SELECT *, pg_catalog.lag(figure) OVER (%2$s "
									"ORDER BY at) AS before FROM level),"
									" step AS (SELECT at AS since, pg_catalog.lead(at) OVER (%2$s "
									"ORDER BY at) AS until, figure%1$s"
									"  FROM compared WHERE coalesce(figure" SQL_NE
									"before, figure IS NOT NULL OR before IS NOT NULL))"
									" SELECT * FROM step WHERE figure IS NOT NULL",
									sweep->groups, sweep->partition, sweep->rows, amount));
}

PG_FUNCTION_INFO_V1(relata_count_over_time);
/*
 * SQL function relata.count_over_time(): the number of rows in each group, as a
 * step function of time.
 */
Datum
relata_count_over_time(PG_FUNCTION_ARGS)
{
	Sweep sweep = begin_sweep(fcinfo, "count", NULL);

	return return_steps(&sweep, "1");
}

PG_FUNCTION_INFO_V1(relata_sum_over_time);
/*
 * SQL function relata.sum_over_time(): the sum of a column in each group, as a
 * step function of time.
 */
Datum
relata_sum_over_time(PG_FUNCTION_ARGS)
{
	Sweep sweep = begin_sweep(fcinfo, "sum", NameStr(*PG_GETARG_NAME(1)));

	return return_steps(&sweep, "amount");
}
