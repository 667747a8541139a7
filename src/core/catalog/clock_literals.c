/*-------------------------------------------------------------------------
 * clock_literals.c
 *		Keep the clock time that a literal with no zone gives as a valid time.
 *
 * Valid times are given as timestamptz, so the parser reads such a literal in the session's zone.
 * That will not do for a period of dates or timestamps.  Where summer time begins, '02:30' becomes
 * 03:30.  And in a view, '2021-03-01' is another day for a reader further west.
 *
 * So we look at the literal again, and turn it into a cast of the timestamp.  That is the same real
 * time, and own_period.c takes it as it is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "parser/scanner.h"
#include "parser/scansup.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "core/base/mode.h"
#include "core/catalog/clock_literals.h"
#include "core/catalog/extension.h"
#include "core/catalog/tables.h"

/* The functions that take a valid time. */
static const char *const takers[] = {"as_of", "valid_between", "portion", "upsert"};

typedef struct Walk
{
	const char *text;
	List *queries; /* the innermost first */
} Walk;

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

/* A literal that names its zone reads as the same "time" in any other. */
static bool
has_no_zone(const char *literal, TimestampTz time)
{
	volatile TimestampTz elsewhere;

	RELATA_WITH(session_timezone, pg_tzset_offset(1),
				elsewhere = read_time(timestamptz_in, literal));
	return elsewhere != time;
}

/* Does a literal, which reads as "time", name no zone and a clock time that the session's skips? */
bool
relata_names_skipped_time(const char *literal, TimestampTz time)
{
	return follows_skip(time) && has_no_zone(literal, time) &&
		   read_time(timestamp_in, literal) !=
			   DatumGetTimestamp(
				   DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(time)));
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

/*
 * "by_clock" says that the table is known to have a period with no zone.  For any other only a
 * skipped time is kept, as a view may hide one.  The dialect's BETWEEN adds a microsecond.
 */
static void
keep_argument(Node **place, const char *text, bool by_clock)
{
	Const *given = (Const *) *place;
	const char *literal;
	TimestampTz time;

	if (IsA(*place, NamedArgExpr))
		keep_argument((Node **) &((NamedArgExpr *) *place)->arg, text, by_clock);
	else if (IsA(*place, OpExpr) && ((OpExpr *) *place)->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL)
		keep_argument((Node **) &linitial(((OpExpr *) *place)->args), text, by_clock);
	if (!IsA(*place, Const) || given->consttype != TIMESTAMPTZOID || given->constisnull ||
		given->location < 0)
		return;
	time = DatumGetTimestampTz(given->constvalue);
	if (!(by_clock || follows_skip(time)) || given->location >= (int) strlen(text) ||
		(literal = first_string(text + given->location)) == NULL ||
		!(by_clock ? has_no_zone(literal, time) : relata_names_skipped_time(literal, time)))
		return;
	given->consttype = TIMESTAMPOID;
	given->constvalue = TimestampGetDatum(read_time(timestamp_in, literal));
	*place = (Node *) makeFuncExpr(F_TIMESTAMPTZ_TIMESTAMP, TIMESTAMPTZOID, list_make1(given),
								   InvalidOid, InvalidOid, COERCE_EXPLICIT_CAST);
}

/* Is the table of a predicate, or else that of a portion, one whose period has no zone? */
static bool
goes_by_clock(const FuncExpr *call, const Walk *walk)
{
	const Var *row = linitial(call->args);
	bool is_portion = !IsA(row, Var) || row->varattno != InvalidAttrNumber;
	int level = is_portion ? 0 : (int) row->varlevelsup;
	const Query *query = level < list_length(walk->queries) ? list_nth(walk->queries, level) : NULL;
	int rti = query == NULL ? 0 : is_portion ? query->resultRelation : row->varno;
	const RangeTblEntry *rte = rti > 0 ? rt_fetch(rti, query->rtable) : NULL;
	const RelataTable *table =
		rte != NULL && rte->rtekind == RTE_RELATION ? relata_table(rte->relid) : NULL;

	return table != NULL && (table->period.type == DATEOID || table->period.type == TIMESTAMPOID);
}

static void
keep_in_call(FuncExpr *call, const Walk *walk)
{
	const char *name = relata_extension_function_name(call->funcid);
	bool takes_valid_time = false;
	ListCell *cell;

	for (size_t i = 0; name != NULL && i < lengthof(takers); i++)
		takes_valid_time |= strcmp(name, takers[i]) == 0;
	if (!takes_valid_time)
		return;
	foreach(cell, call->args)
	{
		const NamedArgExpr *named = lfirst(cell);
		int number = IsA(named, NamedArgExpr) ? named->argnumber : foreach_current_index(cell);

		/* That one is a system time. */
		if (strcmp(name, "as_of") != 0 || number != 2)
			keep_argument((Node **) &lfirst(cell), walk->text,
						  strcmp(name, "upsert") != 0 && goes_by_clock(call, walk));
	}
}

static bool
keep_in_calls(Node *node, Walk *walk)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, keep_in_calls,
								 (&(Walk){walk->text, lcons(node, list_copy(walk->queries))}), 0);
	if (IsA(node, FuncExpr))
		keep_in_call((FuncExpr *) node, walk);
	return expression_tree_walker(node, keep_in_calls, walk);
}

/* Is the name of one of the functions before a parenthesis in this text? */
static bool
may_call_taker(const char *start, const char *end)
{
	for (const char *open = start; (open = memchr(open, '(', end - open)) != NULL; open++)
	{
		const char *after = open;

		while (after > start && (scanner_isspace(after[-1]) || after[-1] == '"'))
			after--;
		for (size_t i = 0; i < lengthof(takers); i++)
		{
			ptrdiff_t length = (ptrdiff_t) strlen(takers[i]);

			if (after - start >= length && pg_strncasecmp(after - length, takers[i], length) == 0)
				return true;
		}
	}
	return false;
}

/*
 * Keep the clock times in a statement that has just been analyzed.  "text" is the string that it is
 * part of.  This sees every statement, so it looks for the words before it walks the tree.
 */
void
relata_keep_clock_literals(Query *query, const char *text)
{
	const char *start = text != NULL ? text + Max(query->stmt_location, 0) : "";
	size_t length = text != NULL && query->stmt_len > 0 ? (size_t) query->stmt_len : strlen(start);

	if (query->commandType == CMD_UTILITY)
		query = UtilityContainsQuery(query->utilityStmt);
	if (query != NULL && may_call_taker(start, start + length))
		keep_in_calls((Node *) query, &(Walk){text, NIL});
}
