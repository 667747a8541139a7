/*-------------------------------------------------------------------------
 * provenance.c
 *		Translate WITH PROVENANCE and PURPOSE.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/translator.h"

/*
 * Is token i the start of WITH PROVENANCE, and not of a WITH query that is
 * named "provenance"?
 */
bool
dialect_starts_with_provenance(const Translator *tr, int i)
{
	return keywords_at(tr, i, KW_WITH, KW_PROVENANCE) && keyword_at(tr, i + 2) != KW_AS &&
		   kind_at(tr, i + 2) != TOKEN_OPEN;
}

static void
extend_select_list(Translator *tr, int select, int end, int clause)
{
	int first = keyword_at(tr, select + 1) == KW_ALL ? select + 2 : select + 1;
	int i = first;

	while (i < end && !dialect_starts_clause(tr, i))
		i = skip_item(tr, i);
	dialect_edit_after_previous(tr, i, clause);
	dialect_add_text(tr, i == first ? " relata.provenance() AS provenance " :
									  ", relata.provenance() AS provenance");

	/* As in "SELECT (1)FROM t". */
	if (i > first && token_at(tr, i - 1)->lexeme.end == token_at(tr, i)->lexeme.start && i < end)
		dialect_add_text(tr, " ");
}

static void extend_branches(Translator *tr, Range query, int clause);

/* Extends a query that has no set operation outside parentheses. */
static void
extend_branch(Translator *tr, Range branch, int clause)
{
	int body = -1;

	for (int i = branch.first; i < branch.end; i = skip_item(tr, i))
	{
		if (keyword_at(tr, i) == KW_SELECT)
		{
			extend_select_list(tr, i, branch.end, clause);
			return;
		}
		if (dialect_starts_clause(tr, i) && keyword_at(tr, i) != KW_INTO)
			break;

		/* Of the queries in parentheses, those before the last are CTEs. */
		if (kind_at(tr, i) == TOKEN_OPEN && dialect_is_subquery(tr, i))
			body = i;
	}
	if (body < 0)
		dialect_refuse(tr, clause, SQLSTATE_SYNTAX_ERROR, "WITH PROVENANCE needs a SELECT", NULL);
	extend_branches(tr, (Range){body + 1, skip_item(tr, body) - 1}, clause);
}

static void
extend_branches(Translator *tr, Range query, int clause)
{
	int first = query.first;

	for (int i = first; i < query.end; i = skip_item(tr, i))
	{
		Keyword keyword = keyword_at(tr, i);

		if (dialect_starts_with_provenance(tr, i))
			dialect_refuse(tr, clause, SQLSTATE_SYNTAX_ERROR,
						   "a query can have only one WITH PROVENANCE", NULL);
		if (keyword != KW_UNION && keyword != KW_INTERSECT && keyword != KW_EXCEPT)
			continue;

		/* One more column would change which rows these find equal. */
		if (!keywords_at(tr, i, KW_UNION, KW_ALL))
			dialect_refuse(tr, clause, SQLSTATE_NOT_SUPPORTED,
						   "cannot use WITH PROVENANCE on UNION, INTERSECT or EXCEPT",
						   "Use UNION ALL, or ask each query for its own provenance.");
		extend_branch(tr, (Range){first, i}, clause);
		first = i + 2;
	}
	extend_branch(tr, (Range){first, query.end}, clause);
}

/* Translate the WITH PROVENANCE that stands just after the tokens of "query". */
void
dialect_translate_provenance(Translator *tr, Range query)
{
	int clause = query.end;
	Keyword next = keyword_at(tr, clause + 2);

	if (next == KW_UNION || next == KW_INTERSECT || next == KW_EXCEPT)
		dialect_refuse(tr, clause, SQLSTATE_SYNTAX_ERROR,
					   "WITH PROVENANCE must follow the last query of a set operation", NULL);
	extend_branches(tr, query, clause);
	dialect_edit_replace(tr, (Range){clause, clause + 2});
}

/*
 * The literal goes into a comment as it stands, so it must mean the same as a
 * standard string, and must not open or close a comment.
 */
static void
check_purpose(Translator *tr, int i)
{
	static const char hint[] = "Use SET relata.purpose, which takes any text.";
	const Lexeme *literal = &token_at(tr, i)->lexeme;
	bool standard = *literal->start == '\'';

	for (const char *p = literal->start + 1; standard && p < literal->end - 1;
		 p = dialect_next_char(tr->settings, p))
	{
		if ((p[0] == '/' && p[1] == '*') || (p[0] == '*' && p[1] == '/'))
			dialect_refuse(tr, i, SQLSTATE_NOT_SUPPORTED,
						   "a purpose cannot contain \"/*\" or \"*/\"", hint);
		if (*p == '\'')
			standard = *++p == '\'';
		else if (*p == '\\')
			standard = !tr->settings->backslash_escapes;
	}
	if (!standard)
		dialect_refuse(tr, i, SQLSTATE_NOT_SUPPORTED,
					   "a purpose must be one standard string constant", hint);
}

/* Translate a leading PURPOSE into a comment.  Returns where the statement proper starts. */
int
dialect_translate_purpose(Translator *tr, Range statement)
{
	int i = statement.first;

	if (keyword_at(tr, i) != KW_PURPOSE ||
		(kind_at(tr, i + 1) != TOKEN_STRING && kind_at(tr, i + 1) != TOKEN_PARAMETER))
		return i;
	check_purpose(tr, i + 1);
	if (i + 2 >= statement.end || keyword_at(tr, i + 2) == KW_PURPOSE)
		dialect_refuse(tr, i + 2, SQLSTATE_SYNTAX_ERROR, "expected a statement after the purpose",
					   "To set a purpose for the session, use SET relata.purpose.");

	/* It leads the statement, ahead of the user's own comments. */
	dialect_edit_after_previous(tr, i, i);
	dialect_add_text(tr, "/* PURPOSE ");
	dialect_add_tokens(tr, (Range){i + 1, i + 2});
	dialect_add_text(tr, " */");
	dialect_edit_replace(tr, (Range){i, i + 2});
	return i + 2;
}
