/*-------------------------------------------------------------------------
 * statement_text.c
 *		What the text of a statement says about it.
 *
 * Every statement is searched for a purpose, so one that starts with no comment
 * must cost next to nothing.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "parser/scansup.h"

#include "core/provenance/settings.h"
#include "core/provenance/statement_text.h"
#include "lib/dialect/lexer.h"

#define PURPOSE_WORD "PURPOSE"

/*
 * Start the dialect's lexer on text in the server's encoding.  No server
 * encoding has an ASCII byte inside a character.
 */
static Lexer
start_lexer(const char *text)
{
	static const DialectSettings settings[] = {{.backslash_escapes = false},
											   {.backslash_escapes = true}};

	return dialect_lexer(text, &settings[!standard_conforming_strings]);
}

static const char *
skip_space(const char *p)
{
	while (scanner_isspace(*p))
		p++;
	return p;
}

/* Could there be a comment between "first" and the statement before it? */
static bool
may_follow_comment(const char *source, const char *first)
{
	const char *p = first;
	bool new_line = false;

	while (p > source && scanner_isspace(p[-1]))
		new_line |= *--p == '\n';
	if (p == source || p[-1] != ';')
		return p != source;

	/* The semicolon may itself be the end of a comment. */
	while (new_line && --p > source && *p != '\n')
		if (p[0] == '-' && p[-1] == '-')
			return true;
	return false;
}

/* Where a statement's leading comments start.  From 18 on, its location is past them. */
static const char *
start_of_comments(RelataStatementText statement)
{
	const char *first = statement.source + Max(statement.location, 0);
	const char *start = statement.source;
	Lexer lexer;

	if (!may_follow_comment(statement.source, first))
		return first;
	lexer = start_lexer(statement.source);
	for (Lexeme token = dialect_lex(&lexer); token.kind != TOKEN_END && token.start < first;
		 token = dialect_lex(&lexer))
		start = token.end;
	return start;
}

/*
 * Parse the comment that "p" is just inside.  Returns NULL unless all that it
 * holds is a purpose.
 */
static char *
purpose_in_comment(const char *p)
{
	StringInfoData purpose;

	p = skip_space(p);
	if (pg_strncasecmp(p, PURPOSE_WORD, strlen(PURPOSE_WORD)) != 0)
		return NULL;
	p = skip_space(p + strlen(PURPOSE_WORD));
	if (*p++ != '\'')
		return NULL;
	initStringInfo(&purpose);
	while (*p != '\0' && strncmp(p, "*/", 2) != 0 && (*p != '\'' || *++p == '\''))
		appendStringInfoChar(&purpose, *p++);
	if (p[-1] == '\'' && strncmp(skip_space(p), "*/", 2) == 0)
		return purpose.data;
	pfree(purpose.data);
	return NULL;
}

static const char *
skip_block_comment(const char *p)
{
	int depth = 0;

	do
	{
		int step = (strncmp(p, "/*", 2) == 0) - (strncmp(p, "*/", 2) == 0);

		depth += step;
		p += step != 0 ? 2 : 1;
	} while (depth > 0 && *p != '\0');
	return p;
}

/* The query inside COPY or EXPLAIN has no location, and seems to be the whole string. */
static bool
is_last_statement(const char *text)
{
	Lexer lexer = start_lexer(text);
	bool ended = false;
	int depth = 0;

	for (Lexeme token = dialect_lex(&lexer); token.kind != TOKEN_END; token = dialect_lex(&lexer))
	{
		if (ended && token.kind != TOKEN_SEMICOLON)
			return false;
		depth += (token.kind == TOKEN_OPEN) - (token.kind == TOKEN_CLOSE);
		ended = token.kind == TOKEN_SEMICOLON && depth == 0;
	}
	return true;
}

/* The purpose in one of the comments that lead the statement, or NULL. */
char *
relata_text_purpose(RelataStatementText statement)
{
	char *purpose = NULL;
	const char *p;

	if (statement.source == NULL || *statement.source == '\0')
		return NULL;
	for (p = skip_space(start_of_comments(statement)); purpose == NULL; p = skip_space(p))
	{
		if (p[0] == '-' && p[1] == '-')
			p += strcspn(p, "\r\n");
		else if (p[0] == '/' && p[1] == '*')
		{
			purpose = purpose_in_comment(p + 2);
			p = skip_block_comment(p);
		}
		else
			return NULL;
	}
	if (statement.length == 0 && !is_last_statement(p))
	{
		pfree(purpose);
		return NULL;
	}
	if (strlen(purpose) > RELATA_MAX_PROVENANCE_TEXT)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("a purpose cannot be longer than %d bytes", RELATA_MAX_PROVENANCE_TEXT)));
	return purpose;
}

/* Add the insides of the block comments in a stretch that has no token but semicolons. */
static List *
add_comments(List *comments, const char *p, const char *end)
{
	while (p < end)
	{
		const char *start = p;

		if (p[0] == '-' && p[1] == '-')
			p += strcspn(p, "\r\n");
		else if (p[0] != '/' || p[1] != '*')
			p++;
		else if ((p = skip_block_comment(p)) - start > 4)
			comments = lappend(comments, pnstrdup(start + 2, p - start - 4));
	}
	return comments;
}

/* Return copies of the insides of the block comments before and after a statement, in order. */
List *
relata_text_outer_comments(RelataStatementText statement)
{
	const char *first = statement.source + Max(statement.location, 0);
	const char *end = first + (statement.length > 0 ? statement.length : (int) strlen(first));
	const char *start = start_of_comments(statement);
	const char *last = NULL;
	List *comments = NIL;
	Lexer lexer;

	if (memchr(start, '*', end - start) == NULL)
		return NIL;
	lexer = start_lexer(start);
	for (Lexeme token = dialect_lex(&lexer); token.kind != TOKEN_END && token.start < end;
		 token = dialect_lex(&lexer))
	{
		if (token.kind == TOKEN_SEMICOLON)
			continue;
		if (last == NULL)
			comments = add_comments(NIL, start, token.start);
		last = token.end;
	}
	return last != NULL ? add_comments(comments, last, end) : NIL;
}

static bool
is_word(const Lexeme *token, const char *word)
{
	return token->end - token->start == (ptrdiff_t) strlen(word) &&
		   pg_strncasecmp(token->start, word, strlen(word)) == 0;
}

/* The statement with "?" for each literal and no comments, cut to "limit" bytes. */
char *
relata_text_without_literals(RelataStatementText statement, int limit, bool keep_booleans)
{
	const char *start = *statement.source != '\0' ? statement.source + Max(statement.location, 0) :
													"";
	const char *previous = start;
	Lexer lexer = start_lexer(start);
	StringInfoData out;

	initStringInfo(&out);
	while (out.len <= limit)
	{
		Lexeme token = dialect_lex(&lexer);

		if (token.kind == TOKEN_END ||
			(statement.length > 0 ? token.start >= start + statement.length :
									token.kind == TOKEN_SEMICOLON))
			break;
		if (token.start > previous && out.len > 0)
			appendStringInfoChar(&out, ' ');
		if (token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER ||
			(!keep_booleans && (is_word(&token, "true") || is_word(&token, "false"))))
			appendStringInfoChar(&out, '?');
		else
			appendBinaryStringInfo(&out, token.start, (int) (token.end - token.start));
		previous = token.end;
	}
	out.data[pg_mbcliplen(out.data, out.len, limit)] = '\0';
	return out.data;
}
