/*-------------------------------------------------------------------------
 * skipped_time.c
 *		Clock times that the session's zone skips, as when summer time begins.
 *
 * A period of timestamps can hold such a time.  But valid times are given as timestamptz, and the
 * parser reads '02:30' on that day as 03:30.  So we look at the literal again, and turn it into a
 * cast of the timestamp.  That is the same real time, and own_period.c takes it as it is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scanner.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "core/base/mode.h"
#include "core/catalog/extension.h"
#include "core/catalog/skipped_time.h"

/* The functions that take a valid time. */
static const char *const takers[] = {"as_of", "valid_between", "portion", "upsert"};

/* No zone has skipped more than a day. */
static bool
follows_skip(TimestampTz time)
{
	pg_time_t now = timestamptz_to_time_t(time);
	pg_time_t before = now - SECS_PER_DAY;
	long offset;

	if (TIMESTAMP_NOT_FINITE(time))
		return false;
	offset = pg_localtime(&before, session_timezone)->tm_gmtoff;
	return pg_localtime(&now, session_timezone)->tm_gmtoff > offset;
}

static Timestamp
read_time(PGFunction input, const char *literal)
{
	return DatumGetTimestamp(DirectFunctionCall3(input, CStringGetDatum(literal),
												 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/*
 * Does a literal, which reads as "time", name no zone and a clock time that the session's skips?
 * If so, sets *clock to that.
 */
bool
relata_names_skipped_time(const char *literal, TimestampTz time, Timestamp *clock)
{
	volatile TimestampTz elsewhere;

	if (!follows_skip(time))
		return false;
	*clock = read_time(timestamp_in, literal);
	if (DatumGetTimestampTz(DirectFunctionCall1(timestamp_timestamptz,
												TimestampGetDatum(*clock))) != time ||
		DatumGetTimestamp(DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(time))) ==
			*clock)
		return false;

	/* One that names its zone reads the same in any other. */
	RELATA_WITH(session_timezone, pg_tzset_offset(1),
				elsewhere = read_time(timestamptz_in, literal));
	return elsewhere != time;
}

/* The string constant that some SQL begins with, or NULL. */
static const char *
first_string(const char *sql)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE value;
	YYLTYPE location;

	if (sql[0] != '\'' && sql[0] != '$' && pg_strncasecmp(sql, "e'", 2) != 0)
		return NULL;
	scanner = scanner_init(sql, &extra, &ScanKeywords, ScanKeywordTokens);
	core_yylex(&value, &location, scanner);
	scanner_finish(scanner);
	return value.str;
}

/* The dialect's BETWEEN adds a microsecond to its end. */
static void
keep_argument(Node **place, const char *text)
{
	Const *given = (Const *) *place;
	Const *kept;
	const char *literal;
	Timestamp clock;

	if (IsA(*place, NamedArgExpr))
		keep_argument((Node **) &((NamedArgExpr *) *place)->arg, text);
	else if (IsA(*place, OpExpr) && ((OpExpr *) *place)->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL)
		keep_argument((Node **) &linitial(((OpExpr *) *place)->args), text);
	if (!IsA(*place, Const) || given->consttype != TIMESTAMPTZOID || given->constisnull ||
		given->location < 0 || !follows_skip(DatumGetTimestampTz(given->constvalue)) ||
		given->location >= (int) strlen(text))
		return;
	literal = first_string(text + given->location);
	if (literal == NULL ||
		!relata_names_skipped_time(literal, DatumGetTimestampTz(given->constvalue), &clock))
		return;
	kept = copyObject(given);
	kept->consttype = TIMESTAMPOID;
	kept->constvalue = TimestampGetDatum(clock);
	*place = (Node *) makeFuncExpr(F_TIMESTAMPTZ_TIMESTAMP, TIMESTAMPTZOID, list_make1(kept),
								   InvalidOid, InvalidOid, COERCE_EXPLICIT_CAST);
}

static bool
takes_valid_time(const FuncExpr *call)
{
	const char *name = relata_extension_function_name(call->funcid);

	for (size_t i = 0; name != NULL && i < lengthof(takers); i++)
		if (strcmp(name, takers[i]) == 0)
			return true;
	return false;
}

static bool
keep_in_calls(Node *node, void *text)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, keep_in_calls, text, 0);
	if (IsA(node, FuncExpr) && takes_valid_time((FuncExpr *) node))
		foreach(cell, ((FuncExpr *) node)->args)
			keep_argument((Node **) &lfirst(cell), text);
	return expression_tree_walker(node, keep_in_calls, text);
}

/*
 * In a statement that has just been analyzed, keep the skipped times that are given as valid times.
 * "text" is the string that it is part of.
 */
void
relata_keep_skipped_times(Query *query, const char *text)
{
	long offset;

	if (query->commandType == CMD_UTILITY)
		query = UtilityContainsQuery(query->utilityStmt);

	/* This sees every statement, and most call no function. */
	if (text != NULL && query != NULL && strchr(text, '(') != NULL &&
		!pg_get_timezone_offset(session_timezone, &offset))
		keep_in_calls((Node *) query, unconstify(char *, text));
}
