/*-------------------------------------------------------------------------
 * time_clause.c
 *		Read AS OF, FOR VALID_TIME and FOR SYSTEM_TIME, and write the predicate.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

/* Is this a list of column aliases, with nothing to continue an expression? */
static bool
is_column_list(const Translator *tr, int open)
{
	int i = open + 1;
	int end = skip_item(tr, open);

	while (kind_at(tr, i) == TOKEN_NAME && kind_at(tr, i + 1) == TOKEN_COMMA)
		i += 2;
	if (kind_at(tr, i) != TOKEN_NAME || i + 2 != end)
		return false;
	return kind_at(tr, end) != TOKEN_OPERATOR && kind_at(tr, end) != TOKEN_TYPECAST &&
		   kind_at(tr, end) != TOKEN_DOT && kind_at(tr, end) != TOKEN_OPEN_BRACKET &&
		   kind_at(tr, end) != TOKEN_NAME && keyword_at(tr, end) != KW_AS;
}

/*
 * Does a time clause start at token i?
 *
 * Where an alias could stand, "AS of" may be one.  Ordinary SQL wins: it is a
 * time clause only if what follows could not follow an alias.
 */
bool
dialect_starts_time_clause(const Translator *tr, int i, bool may_be_alias)
{
	if (keywords_at(tr, i, KW_FOR, KW_SYSTEM_TIME) || keywords_at(tr, i, KW_FOR, KW_VALID_TIME))
		return true;
	if (!keywords_at(tr, i, KW_AS, KW_OF))
		return false;
	if (!may_be_alias)
		return true;
	if (kind_at(tr, i + 2) == TOKEN_OPEN)
		return !is_column_list(tr, i + 2);
	return dialect_starts_expression(tr, i + 2) && keyword_at(tr, i + 2) != KW_SET;
}

/* Refuse the time clause at token i, because its table has one already.  Does not return. */
void
dialect_refuse_second_clause(Translator *tr, int i)
{
	dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR, "a table can have only one time clause",
				   "To name both axes, write FOR VALID_TIME AS OF v FOR SYSTEM_TIME AS OF s.");
}

static int
read_instant(Translator *tr, int i, TimeClause *clause, const char *predicate)
{
	clause->predicate = predicate;
	clause->arguments[0] = dialect_read_expression(tr, i);
	return clause->arguments[0].end;
}

static int
read_period(Translator *tr, int i, TimeClause *clause, Keyword separator)
{
	i = read_instant(tr, i, clause, clause->predicate);
	if (keyword_at(tr, i) != separator)
		dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR, "period has no end",
					   "Write FROM a TO b, or BETWEEN a AND b.");
	clause->arguments[1] = dialect_read_expression(tr, i + 1);
	return clause->arguments[1].end;
}

/* Reads what follows a bare AS OF. */
static int
read_as_of(Translator *tr, int i, TimeClause *clause)
{
	if (keywords_at(tr, i, KW_SYSTEM, KW_TIME))
		return read_instant(tr, i + 2, clause, "as_of_system");
	if (keyword_at(tr, i) == KW_CURRENT && kind_at(tr, i + 1) != TOKEN_DOT)
	{
		clause->predicate = "as_of_current";
		return i + 1;
	}
	return read_instant(tr, i, clause, "as_of");
}

/* Reads what follows FOR SYSTEM_TIME or FOR VALID_TIME. */
static int
read_times(Translator *tr, int i, TimeClause *clause, bool is_system)
{
	if (keywords_at(tr, i, KW_AS, KW_OF))
		return read_instant(tr, i + 2, clause, is_system ? "as_of_system" : "as_of");

	clause->predicate = is_system ? "system_between" : "valid_between";
	switch (keyword_at(tr, i))
	{
		case KW_FROM:
			return read_period(tr, i + 1, clause, KW_TO);
		case KW_BETWEEN:
			if (keyword_at(tr, i + 1) == KW_SYMMETRIC)
				dialect_refuse(tr, i + 1, SQLSTATE_NOT_SUPPORTED,
							   "cannot use BETWEEN SYMMETRIC in a time clause",
							   "Write BETWEEN least(a, b) AND greatest(a, b).");
			clause->includes_upper_end = true;
			return read_period(tr, keyword_at(tr, i + 1) == KW_ASYMMETRIC ? i + 2 : i + 1, clause,
							   KW_AND);
		case KW_ALL:
			clause->all_time = true;
			return i + 1;
		default:
			dialect_refuse(tr, i, SQLSTATE_SYNTAX_ERROR,
						   is_system ?
							   "expected AS OF, FROM, BETWEEN or ALL after FOR SYSTEM_TIME" :
							   "expected AS OF, FROM, BETWEEN or ALL after FOR VALID_TIME",
						   NULL);
	}
}

static TimeClause
read_one_axis(Translator *tr, int i)
{
	TimeClause clause = {.range.first = i};

	if (keyword_at(tr, i) == KW_AS)
		clause.range.end = read_as_of(tr, i + 2, &clause);
	else
		clause.range.end = read_times(tr, i + 2, &clause, keyword_at(tr, i + 1) == KW_SYSTEM_TIME);
	return clause;
}

static bool
is_instant_on(const Translator *tr, int i, Keyword axis)
{
	return keywords_at(tr, i, KW_FOR, axis) && keywords_at(tr, i + 2, KW_AS, KW_OF);
}

/* Reads a clause on one axis, or the two-axis form in either order. */
TimeClause
dialect_read_time_clause(Translator *tr, int i)
{
	TimeClause clause = read_one_axis(tr, i);
	int next = clause.range.end;
	bool valid_first = is_instant_on(tr, i, KW_VALID_TIME) &&
					   is_instant_on(tr, next, KW_SYSTEM_TIME);
	bool system_first = is_instant_on(tr, i, KW_SYSTEM_TIME) &&
						is_instant_on(tr, next, KW_VALID_TIME);

	if (valid_first || system_first)
	{
		Range first = clause.arguments[0];
		Range second = dialect_read_expression(tr, next + 4);

		clause.predicate = "as_of";
		clause.arguments[0] = valid_first ? first : second;
		clause.arguments[1] = valid_first ? second : first;
		clause.range.end = second.end;
	}
	return clause;
}

/* Adds the predicate up to where the caller adds the table's name. */
void
dialect_add_predicate_call(Translator *tr, const TimeClause *clause)
{
	dialect_add_text(tr, "relata.");
	dialect_add_text(tr, clause->predicate);
	dialect_add_text(tr, "(");
}

/* Adds the rest of the predicate. */
void
dialect_add_predicate_times(Translator *tr, const TimeClause *clause)
{
	dialect_add_text(tr, clause->all_time ? ".*, " ALL_TIME : ".*");
	for (int i = 0; i < 2 && !range_is_empty(clause->arguments[i]); i++)
	{
		/* Times are whole microseconds, so [a, b] is [a, b + 1). */
		bool widen = i == 1 && clause->includes_upper_end;

		dialect_add_text(tr, widen ? ", CAST(" : ", ");
		dialect_add_tokens(tr, clause->arguments[i]);
		if (widen)
			dialect_add_text(tr, " AS pg_catalog.timestamptz) OPERATOR(pg_catalog.+) interval '1 "
								 "microsecond'");
	}
	dialect_add_text(tr, ")");
}
