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
 *
 * A client's parameter has been read before we can see it, and nothing tells whether it had a type
 * or a zone.  So it is marked, and refused if its value is one that a skipped time would have.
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

/* What the period of a call's table is made of. */
typedef enum Clock
{
	BY_UNKNOWN,
	BY_REAL_TIME,
	BY_DATE,
	BY_TIMESTAMP
} Clock;

typedef struct Walk
{
	const char *text;
	bool from_client; /* its parameters are not a function's variables, which have types */
	List *queries;	  /* the innermost first */
} Walk;

/* How many seconds the clock was put forward in so many seconds up to a time. */
static long
skipped_within(TimestampTz time, long seconds)
{
	pg_time_t now;
	pg_time_t before;
	long offset;

	if (TIMESTAMP_NOT_FINITE(time))
		return 0;
	now = timestamptz_to_time_t(time - (time % USECS_PER_SEC + USECS_PER_SEC) % USECS_PER_SEC);
	before = now - seconds;
	offset = pg_localtime(&before, session_timezone)->tm_gmtoff;
	return pg_localtime(&now, session_timezone)->tm_gmtoff - offset;
}

/* Would some clock time that the zone skips be read as this?  None has skipped more than a day. */
static bool
follows_skip(TimestampTz time)
{
	long skipped = skipped_within(time, SECS_PER_DAY);

	return skipped > 0 && skipped_within(time, skipped) > 0;
}

/* Does it add one microsecond to a timestamptz, as the dialect does to the end of a BETWEEN? */
bool
relata_is_end_of_between(const OpExpr *sum)
{
	const Const *span = llast(sum->args);

	return sum->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL && IsA(span, Const) && !span->constisnull &&
		   memcmp(DatumGetIntervalP(span->constvalue), &(Interval){.time = 1},
				  sizeof(Interval)) == 0;
}

/* The mark adds nothing, but is a call that planning leaves in place. */
static Node *
marked(Node *parameter)
{
	Const *nothing = makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
							   IntervalPGetDatum(palloc0(sizeof(Interval))), false, false);

	return (Node *) makeFuncExpr(F_TIMESTAMPTZ_PL_INTERVAL, TIMESTAMPTZOID,
								 list_make2(parameter, nothing), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/*
 * Before an argument of a function, which is a timestamptz, is used on a period of timestamps:
 * refuse it if it may have been a skipped time.  That is so for a marked parameter, and for a cast
 * whose timestamp the caller cannot get at.
 */
void
relata_refuse_moved_time(FunctionCallInfo fcinfo, int number)
{
	const FuncExpr *call = (const FuncExpr *) fcinfo->flinfo->fn_expr;
	const Node *given = call != NULL && IsA(call, FuncExpr) ? list_nth(call->args, number) : NULL;
	const OpExpr *sum = (const OpExpr *) given;
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(number);

	if (given == NULL || TIMESTAMP_NOT_FINITE(time))
		return;
	if (IsA(given, OpExpr) && relata_is_end_of_between(sum))
	{
		given = linitial(sum->args);
		time--;
	}
	if (IsA(given, FuncExpr) &&
		(((const FuncExpr *) given)->funcid == F_TIMESTAMPTZ_PL_INTERVAL ||
		 ((const FuncExpr *) given)->funcid == F_TIMESTAMPTZ_TIMESTAMP) &&
		follows_skip(time))
		ereport(ERROR,
				(errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
				 errmsg("valid time is ambiguous for a period of timestamps"),
				 errdetail("It was read as %s, as is an earlier clock time that the zone skips.",
						   timestamptz_to_str(time)),
				 ((const FuncExpr *) given)->funcid == F_TIMESTAMPTZ_TIMESTAMP ?
					 errhint("Write the time as a literal, or set TimeZone to UTC first.") :
					 errhint("Cast the parameter, as in $1::timestamp.")));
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
 * Unless the table is known to have a period with no zone, only a skipped time is kept, as a view
 * may hide one.  The dialect's BETWEEN adds a microsecond.
 */
static void
keep_argument(Node **place, const Walk *walk, Clock clock)
{
	const char *text = walk->text;
	bool by_clock = clock == BY_DATE || clock == BY_TIMESTAMP;
	Const *given = (Const *) *place;
	const char *literal;
	TimestampTz time;

	if (IsA(*place, NamedArgExpr))
		keep_argument((Node **) &((NamedArgExpr *) *place)->arg, walk, clock);
	else if (IsA(*place, OpExpr) && ((OpExpr *) *place)->opfuncid == F_TIMESTAMPTZ_PL_INTERVAL)
		keep_argument((Node **) &linitial(((OpExpr *) *place)->args), walk, clock);
	else if (IsA(*place, Param) && ((Param *) *place)->paramtype == TIMESTAMPTZOID &&
			 walk->from_client && (clock == BY_TIMESTAMP || clock == BY_UNKNOWN))
		*place = marked(*place);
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

/* For the table of a predicate, or else that of a portion. */
static Clock
clock_of(const FuncExpr *call, const Walk *walk)
{
	const Var *row = linitial(call->args);
	bool is_portion = !IsA(row, Var) || row->varattno != InvalidAttrNumber;
	int level = is_portion ? 0 : (int) row->varlevelsup;
	const Query *query = level < list_length(walk->queries) ? list_nth(walk->queries, level) : NULL;
	int rti = query == NULL ? 0 : is_portion ? query->resultRelation :
											   row->varno;
	const RangeTblEntry *rte = rti > 0 ? rt_fetch(rti, query->rtable) : NULL;
	const RelataTable *table =
		rte != NULL && rte->rtekind == RTE_RELATION ? relata_table(rte->relid) : NULL;

	/* A parameter that is marked could not be sent to a shard. */
	if (table == NULL && rte != NULL &&
		(rte->relkind == RELKIND_FOREIGN_TABLE || rte->relkind == RELKIND_PARTITIONED_TABLE))
		return BY_REAL_TIME;
	if (table == NULL)
		return BY_UNKNOWN;
	if (table->period.type == DATEOID)
		return BY_DATE;
	return table->period.type == TIMESTAMPOID ? BY_TIMESTAMP : BY_REAL_TIME;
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
			keep_argument((Node **) &lfirst(cell), walk,
						  strcmp(name, "upsert") == 0 ? BY_UNKNOWN : clock_of(call, walk));
	}
}

static bool
keep_in_calls(Node *node, Walk *walk)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Walk inner = {walk->text, walk->from_client, lcons(node, list_copy(walk->queries))};

		return query_tree_walker((Query *) node, keep_in_calls, &inner, 0);
	}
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
 * Keep the clock times in a statement that has just been analyzed.  This sees every statement, so
 * it looks for the words before it walks the tree.
 */
void
relata_keep_clock_literals(Query *query, const ParseState *state)
{
	const char *text = state->p_sourcetext;
	const char *start = text != NULL ? text + Max(query->stmt_location, 0) : "";
	size_t length = text != NULL && query->stmt_len > 0 ? (size_t) query->stmt_len : strlen(start);

	if (query->commandType == CMD_UTILITY)
		query = UtilityContainsQuery(query->utilityStmt);
	if (query != NULL && may_call_taker(start, start + length))
		keep_in_calls((Node *) query, &(Walk){text, state->p_post_columnref_hook == NULL, NIL});
}
