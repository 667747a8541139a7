/*-------------------------------------------------------------------------
 * value_repair.c
 *		Read the text that a built-in type prints and its own input function refuses.
 *
 * Operators and casts can make values beyond what the input function takes.  Their text
 * still says what they are.  The text is as a dump or a segment has it: with DateStyle ISO
 * and IntervalStyle postgres.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/cash.h"
#include "utils/date.h"
#include "utils/geo_decls.h"
#include "utils/timestamp.h"

#include "core/value/attempt.h"
#include "core/value/type_parts.h"
#include "core/value/value_repair.h"

/* The calendar repeats after this long. */
#define CYCLE_YEARS 400
#define CYCLE_DAYS 146097

/* The microseconds of [+-]H[:MM[:SS[.FFFFFF]]], with any number of hours. */
static int64
clock_microseconds(const char *text)
{
	const uint64 units[] = {USECS_PER_HOUR, USECS_PER_MINUTE, USECS_PER_SEC};
	bool negative = *text == '-';
	char *at = unconstify(char *, text) + (negative || *text == '+');
	uint64 total = 0;

	for (size_t i = 0; i < lengthof(units) && (i == 0 || *at == ':'); i++)
		total += strtoull(at + (i > 0), &at, 10) * units[i];
	if (*at == '.')
		for (uint64 unit = USECS_PER_SEC / 10; isdigit((unsigned char) *++at); unit /= 10)
			total += (*at - '0') * unit;
	return (int64) (negative ? 0 - total : total);
}

/* AT TIME ZONE takes any interval as a zone. */
static bool
repair_timetz(const char *text, Datum *value)
{
	const char *zone = strpbrk(text, "+-");
	TimeTzADT *time = palloc0_object(TimeTzADT);

	if (zone == NULL)
		return false;
	time->time = clock_microseconds(text);
	time->zone = (int32) - (clock_microseconds(zone) / USECS_PER_SEC);
	*value = PointerGetDatum(time);
	return time->time >= 0 && time->time <= USECS_PER_DAY;
}

/* The least number of microseconds is read as the negation of one that is too large. */
static bool
repair_interval(const char *text, Datum *value)
{
	const char *space = strrchr(text, ' ');
	const char *clock = space != NULL ? space + 1 : text;

	if (strchr(clock, ':') == NULL ||
		!relata_attempt_input(space != NULL ? pnstrdup(text, space - text) : "0", INTERVALOID, -1,
							  value))
		return false;
	DatumGetIntervalP(*value)->time = clock_microseconds(clock);
	return true;
}

/* circle(point, float8) takes a negative radius. */
static bool
repair_circle(const char *text, Datum *value)
{
	const char *radius = strstr(text, "),-");

	if (radius == NULL ||
		!relata_attempt_input(psprintf("%.*s),%s", (int) (radius - text), text, radius + 3),
							  CIRCLEOID, -1, value))
		return false;
	DatumGetCircleP(*value)->radius = -DatumGetCircleP(*value)->radius;
	return true;
}

/* Rounding the last timestamp, or closing a range at the last date, passes the end of time. */
static bool
repair_far_date(const char *text, Oid type, Datum *value)
{
	char *rest;
	long year = strtol(text, &rest, 10);

	if (year <= CYCLE_YEARS || strstr(rest, "BC") != NULL ||
		!relata_attempt_input(psprintf("%ld%s", year - CYCLE_YEARS, rest), type, -1, value))
		return false;
	if (type == DATEOID)
	{
		*value = DateADTGetDatum(DatumGetDateADT(*value) + CYCLE_DAYS);
		return DatumGetDateADT(*value) == DATE_END_JULIAN - POSTGRES_EPOCH_JDATE;
	}
	*value = TimestampGetDatum(
		(Timestamp) ((uint64) DatumGetTimestamp(*value) + CYCLE_DAYS * USECS_PER_DAY));
	return DatumGetTimestamp(*value) == END_TIMESTAMP;
}

static bool
repair(const char *text, Oid type, Datum *value)
{
	switch (type)
	{
		case TIMETZOID:
			return repair_timetz(text, value);
		case INTERVALOID:
			return repair_interval(text, value);
		case CIRCLEOID:
			return repair_circle(text, value);
		default:
			return false;
	}
}

/*
 * Read text that the input function has refused.  The type is no array, composite, range or
 * domain.  False if no value is known that has this text.
 */
bool
relata_value_repair(const char *text, Oid type, Datum *value)
{
	/* These are stored as text, which their constructors do not all check. */
	if (type == XMLOID || type == PG_NODE_TREEOID)
	{
		*value = CStringGetTextDatum(text);
		return true;
	}
	if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return repair_far_date(text, type, value);
	if (!repair(text, type, value))
		return false;

	/* The session that reads a dump can print an interval in another style. */
	return type == INTERVALOID || strcmp(relata_value_output(*value, type), text) == 0;
}

/*
 * Read money as any locale prints it.  A value is a count of the smallest unit, and each
 * locale prints all the digits of that.
 */
Datum
relata_money_read(const char *text)
{
	uint64 units = 0;

	/* Every locale prints a currency symbol, so this was written by hand. */
	if (strspn(text, "0123456789.-") == strlen(text) || strpbrk(text, "0123456789") == NULL)
		return DirectFunctionCall1(cash_in, CStringGetDatum(text));
	for (const char *at = text; *at != '\0'; at++)
		if (*at >= '0' && *at <= '9')
			units = units * 10 + (*at - '0');
	return CashGetDatum((Cash) (strpbrk(text, "-(") != NULL ? 0 - units : units));
}
