/*-------------------------------------------------------------------------
 * table_ref.c
 *		Translate one item of a FROM list.
 *
 * "t AS OF v" becomes a join of t with a subquery that has no columns and
 * holds the predicate.  That needs no catalog, leaves * and the table's name
 * alone, and filters t before any outer join does.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

/* Skips [ONLY] name [*], if that is what stands here. */
int
dialect_skip_relation(const Translator *tr, int i, Range *name)
{
	bool only = keyword_at(tr, i) == KW_ONLY;
	bool parenthesized = only && kind_at(tr, i + 1) == TOKEN_OPEN;
	const Lexeme *next;

	name->first = i + only + parenthesized;
	name->end = dialect_skip_name(tr, name->first);
	if (range_is_empty(*name))
		return i;
	if (parenthesized)
		return skip_item(tr, i + 1);

	next = &token_at(tr, name->end)->lexeme;
	return *next->start == '*' && next->end == next->start + 1 ? name->end + 1 : name->end;
}

/* Skips [AS] alias, if there is one, and only then sets "name". */
int
dialect_skip_alias(const Translator *tr, int i, Range *name)
{
	int first = keyword_at(tr, i) == KW_AS ? i + 1 : i;

	if (kind_at(tr, first) != TOKEN_NAME || dialect_starts_time_clause(tr, i, true))
		return i;
	*name = (Range){first, dialect_skip_name(tr, first)};
	return name->end;
}

static int
skip_alias_with_columns(const Translator *tr, int i, Range *name)
{
	int next = dialect_skip_alias(tr, i, name);

	return next == i ? i : skip_parentheses(tr, next);
}

static int
skip_tablesample(const Translator *tr, int i)
{
	if (keyword_at(tr, i) != KW_TABLESAMPLE)
		return i;
	i = skip_parentheses(tr, dialect_skip_name(tr, i + 1));
	return keyword_at(tr, i) == KW_REPEATABLE ? skip_parentheses(tr, i + 1) : i;
}

/* Do these parentheses, where a table may stand, hold a query or a join? */
bool
dialect_is_subquery(const Translator *tr, int open)
{
	int i = open + 1;

	for (; kind_at(tr, i) == TOKEN_OPEN; i++)
	{
		int next = skip_item(tr, i);

		if (kind_at(tr, next) != TOKEN_CLOSE)
			return dialect_starts_clause(tr, next) && !dialect_starts_time_clause(tr, next, false);
	}
	return keyword_at(tr, i) == KW_SELECT || keyword_at(tr, i) == KW_WITH ||
		   keyword_at(tr, i) == KW_TABLE ||
		   (keyword_at(tr, i) == KW_VALUES && kind_at(tr, i + 1) == TOKEN_OPEN);
}

/* "name" is the function's, and its arguments follow. */
static int
translate_function(Translator *tr, Range name)
{
	int i = skip_item(tr, name.end);
	int next;
	Range alias;

	if (keyword_at(tr, name.first) == KW_PATHS_BETWEEN && name.end == name.first + 1)
	{
		dialect_edit_before(tr, name.first, name.first);
		dialect_add_text(tr, "relata.");
	}

	if (keywords_at(tr, i, KW_WITH, KW_ORDINALITY))
		i += 2;

	/* Here the list after an alias may have types in it. */
	if (keywords_at(tr, i, KW_AS, KW_OF) && kind_at(tr, i + 2) == TOKEN_OPEN)
		return i;
	next = skip_alias_with_columns(tr, i, &alias);
	if (dialect_starts_time_clause(tr, next, false))
		dialect_refuse(tr, next, SQLSTATE_NOT_SUPPORTED, "cannot apply a time clause to a function",
					   "Set relata.valid_time or relata.system_time to move the tables that it "
					   "reads.");
	return next;
}

/* "name" is empty for a subquery with no alias so far. */
static int
translate_time_clause(Translator *tr, int first, int clause_first, Range name, bool has_alias)
{
	TimeClause clause = dialect_read_time_clause(tr, clause_first);
	Range trailer = {clause.range.end, clause.range.end};
	int made_up_alias = 0;

	if (!has_alias)
		trailer.end = skip_alias_with_columns(tr, trailer.first, &name);
	trailer.end = skip_tablesample(tr, trailer.end);
	if (dialect_starts_time_clause(tr, trailer.end, false))
		dialect_refuse_second_clause(tr, trailer.end);

	dialect_edit_before(tr, first, first);
	dialect_add_text(tr, "(");

	dialect_edit_replace(tr, (Range){clause_first, trailer.end});
	if (range_is_empty(name))
	{
		made_up_alias = ++tr->last_alias;
		dialect_add_alias(tr, made_up_alias);
		dialect_add_text(tr, " ");
	}
	if (!range_is_empty(trailer))
	{
		dialect_add_tokens(tr, trailer);
		dialect_add_text(tr, " ");
	}
	dialect_add_text(tr, "JOIN LATERAL (SELECT WHERE ");
	dialect_add_predicate_call(tr, &clause);
	if (made_up_alias != 0)
		dialect_add_alias(tr, made_up_alias);
	else
		dialect_add_tokens(tr, name);
	dialect_add_predicate_times(tr, &clause);
	dialect_add_text(tr, ") ");
	dialect_add_alias(tr, ++tr->last_alias);
	dialect_add_text(tr, " ON true)");
	return trailer.end;
}

/*
 * Translates the table, subquery or function at "first", but not what is in
 * its parentheses.  Returns the index after as much of it as was understood.
 */
int
dialect_translate_table_ref(Translator *tr, int first)
{
	int body = keyword_at(tr, first) == KW_LATERAL ? first + 1 : first;
	Range name = {0, 0};
	int alias;
	int next;

	if (keywords_at(tr, body, KW_ROWS, KW_FROM) && kind_at(tr, body + 2) == TOKEN_OPEN)
		return translate_function(tr, (Range){body, body + 2});

	if (kind_at(tr, body) == TOKEN_OPEN)
		alias = skip_item(tr, body);
	else
	{
		alias = dialect_skip_relation(tr, body, &name);
		if (alias == body)
			return first;
		if (kind_at(tr, name.end) == TOKEN_OPEN)
			return translate_function(tr, name);
	}

	next = skip_tablesample(tr, skip_alias_with_columns(tr, alias, &name));
	if (!dialect_starts_time_clause(tr, next, false))
		return next;
	if (kind_at(tr, body) == TOKEN_OPEN && !dialect_is_subquery(tr, body))
		dialect_refuse(tr, next, SQLSTATE_NOT_SUPPORTED, "cannot apply a time clause to a join",
					   "Give each table its own clause, or put the join in a subquery.");
	return translate_time_clause(tr, first, next, name, next != alias);
}
