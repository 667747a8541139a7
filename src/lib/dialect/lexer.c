/*-------------------------------------------------------------------------
 * lexer.c
 *		Split SQL text into tokens, where PostgreSQL would.
 *
 * What matters is to agree with the server on where each string, quoted name
 * and comment ends, so that nothing inside one is ever rewritten.  Whether a
 * token is well formed is left to the server.
 *-------------------------------------------------------------------------
 */
#include "lib/dialect/lexer.h"

#include <string.h>

#include "lib/dialect/psql.h"

/* Return a lexer at the start of "sql".  Both arguments must outlive it. */
Lexer
dialect_lexer(const char *sql, const DialectSettings *settings)
{
	return (Lexer){.settings = settings, .next = sql, .previous = TOKEN_END};
}

/*
 * Steps over one character.  In client encodings such as SJIS a later byte of
 * a character can look like a backslash.
 */
const char *
dialect_next_char(const DialectSettings *settings, const char *text)
{
	if ((unsigned char) *text < 0x80 || settings->char_length == NULL)
		return text + 1;
	return text + strnlen(text, (size_t) settings->char_length(text, settings->encoding));
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
		   (unsigned char) c >= 0x80;
}

static bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool
starts_with(const char *p, const char pair[2])
{
	return p[0] == pair[0] && p[1] == pair[1];
}

static const char *
leave_open(Lexer *lexer, const char *start)
{
	lexer->unterminated = start;
	return start + strlen(start);
}

static const char *
skip_block_comment(Lexer *lexer, const char *start)
{
	const char *p = start + 2;
	size_t depth = 1;

	while (depth > 0)
	{
		if (*p == '\0')
			return leave_open(lexer, start);
		if (starts_with(p, "/*") || starts_with(p, "*/"))
		{
			depth = *p == '/' ? depth + 1 : depth - 1;
			p++;
		}
		p++;
	}
	return p;
}

/* Skips white space and line comments. */
static const char *
skip_space(const char *p)
{
	for (;;)
	{
		if (is_space(*p))
			p++;
		else if (starts_with(p, "--"))
			p += strcspn(p, "\r\n");
		else
			return p;
	}
}

/*
 * Two quoted parts with a line break between them are one string, under the
 * first part's rules for backslashes.  Returns the second's quote, or NULL.
 */
static const char *
find_continuation(const char *after_quote)
{
	const char *p = skip_space(after_quote);
	size_t gap = (size_t) (p - after_quote);

	if (*p == '\'' && (memchr(after_quote, '\n', gap) || memchr(after_quote, '\r', gap)))
		return p;
	return NULL;
}

static const char *
skip_quoted(Lexer *lexer, const char *open, bool backslash_escapes)
{
	const char quote = *open;
	const char *p = open + 1;

	while (*p != '\0')
	{
		if (*p != quote)
		{
			if (*p == '\\' && backslash_escapes && p[1] != '\0')
				p++;
			p = dialect_next_char(lexer->settings, p);
		}
		else if (p[1] == quote)
			p += 2;
		else
		{
			const char *more = quote == '\'' ? find_continuation(p + 1) : NULL;

			if (more == NULL)
				return p + 1;
			p = more + 1;
		}
	}
	return leave_open(lexer, open);
}

static const char *
skip_alphanumeric(const Lexer *lexer, const char *p, bool with_dollars)
{
	while (is_letter(*p) || is_digit(*p) || (with_dollars && *p == '$'))
		p = dialect_next_char(lexer->settings, p);
	return p;
}

static void
lex_dollar(Lexer *lexer, Lexeme *token)
{
	const char *start = token->start;
	const char *p = start + 1;
	size_t tag_length;

	if (is_digit(*p))
	{
		token->kind = TOKEN_PARAMETER;
		token->end = p + strspn(p, "0123456789");
		return;
	}

	p = skip_alphanumeric(lexer, p, false);
	if (*p != '$')
		return;

	token->kind = TOKEN_STRING;
	tag_length = (size_t) (++p - start);
	while ((p = strchr(p, '$')) != NULL && strncmp(p, start, tag_length) != 0)
		p++;
	token->end = p != NULL ? p + tag_length : leave_open(lexer, start);
}

static void
lex_number(Lexeme *token)
{
	static const char digits[] = "0123456789_";
	const char *p = token->start;

	if (p[0] == '0' && p[1] != '\0' && strchr("xXoObB", p[1]))
		p += 2 + strspn(p + 2, "0123456789abcdefABCDEF_");
	else
	{
		p += strspn(p, digits);
		if (*p == '.')
			p += 1 + strspn(p + 1, digits);
		if (*p == 'e' || *p == 'E')
		{
			const char *exponent = p[1] == '+' || p[1] == '-' ? p + 2 : p + 1;

			if (is_digit(*exponent))
				p = exponent + strspn(exponent, digits);
		}
	}
	token->kind = TOKEN_NUMBER;
	token->end = p;
}

/* A word, or a quoted token with a prefix such as E or U&. */
static void
lex_word(Lexer *lexer, Lexeme *token)
{
	const char *p = token->start;
	const KeywordEntry *entry;

	if (p[1] == '\'' && strchr("eEnNbBxX", *p))
	{
		bool escapes = strchr("eE", *p) || (strchr("nN", *p) && lexer->settings->backslash_escapes);

		token->kind = TOKEN_STRING;
		token->end = skip_quoted(lexer, p + 1, escapes);
		return;
	}
	if ((*p == 'u' || *p == 'U') && (starts_with(p + 1, "&'") || starts_with(p + 1, "&\"")))
	{
		token->kind = p[2] == '\'' ? TOKEN_STRING : TOKEN_NAME;
		token->end = skip_quoted(lexer, p + 2, false);
		return;
	}

	token->kind = TOKEN_NAME;
	token->end = skip_alphanumeric(lexer, p, true);

	/* After a dot even a reserved word is a name. */
	entry = lexer->previous == TOKEN_DOT ? NULL :
										   dialect_find_keyword(p, (size_t) (token->end - p));
	if (entry == NULL)
		return;
	token->keyword = entry->keyword;
	if (entry->word_class != WORD_NAME)
		token->kind = entry->word_class == WORD_VALUE ? TOKEN_VALUE_WORD : TOKEN_RESERVED;
}

static void
lex_symbol(Lexeme *token)
{
	static const char punctuation[] = "()[],.;";
	static const TokenKind kinds[] = {TOKEN_OPEN, TOKEN_CLOSE, TOKEN_OPEN_BRACKET,
									  TOKEN_CLOSE_BRACKET, TOKEN_COMMA, TOKEN_DOT,
									  TOKEN_SEMICOLON};
	const char *p = token->start;
	const char *mark = strchr(punctuation, *p);

	if (mark != NULL)
		token->kind = kinds[mark - punctuation];
	else if (starts_with(p, "::"))
	{
		token->kind = TOKEN_TYPECAST;
		token->end = p + 2;
	}
	else
	{
		while (*p != '\0' && strchr("+-*/<>=~!@#%^&|`?", *p) && !starts_with(p, "--") &&
			   !starts_with(p, "/*"))
			p++;
		if (p > token->start)
		{
			token->kind = TOKEN_OPERATOR;
			token->end = p;
		}
	}
}

/* Returns the next token, and TOKEN_END for ever once the text is used up. */
Lexeme
dialect_lex(Lexer *lexer)
{
	const char *p = lexer->next;
	const char *before;
	Lexeme token;

	do
	{
		before = p = skip_space(p);
		if (starts_with(p, "/*"))
			p = skip_block_comment(lexer, p);
		else if (*p == '\\' && lexer->settings->psql)
			p = dialect_skip_psql_command(p);
	} while (p != before);

	token = (Lexeme){.kind = TOKEN_OTHER, .keyword = KW_NONE, .start = p, .end = p + 1};
	if (*p == '\0')
	{
		token.kind = TOKEN_END;
		token.end = p;
	}
	else if (lexer->settings->psql && *p == '\\')
	{
		token.kind = TOKEN_SEMICOLON;
		token.end = p[1] == ';' ? p + 2 : p + strcspn(p, "\n");

		/* What is written after it must not become its argument. */
		token.end += p[1] != ';' && *token.end == '\n';
	}
	else if (lexer->settings->psql && *p == ':' && (is_letter(p[1]) || p[1] == '\'' || p[1] == '"'))
	{
		token.kind = p[1] == '\'' ? TOKEN_PARAMETER : TOKEN_NAME;
		token.end = is_letter(p[1]) ? skip_alphanumeric(lexer, p + 1, false) :
									  skip_quoted(lexer, p + 1, false);
	}
	else if (is_letter(*p))
		lex_word(lexer, &token);
	else if (is_digit(*p) || (*p == '.' && is_digit(p[1])))
		lex_number(&token);
	else if (*p == '\'' || *p == '"')
	{
		token.kind = *p == '\'' ? TOKEN_STRING : TOKEN_NAME;
		token.end = skip_quoted(lexer, p, *p == '\'' && lexer->settings->backslash_escapes);
	}
	else if (*p == '$')
		lex_dollar(lexer, &token);
	else
		lex_symbol(&token);

	lexer->next = lexer->settings->psql ? dialect_psql_resume(lexer, &token) : token.end;
	lexer->previous = token.kind;
	return token;
}
